// Refuses a node that the parser never makes, and that the code generator therefore does not expect.
#pragma once

#include "eval/vm/loading/ast_fields.hpp"

namespace skerry::py::ast {

// Null if all is well. "{}" stands for the name of the node.
template <class T>
const char* flaw_in([[maybe_unused]] const T& node) {
    using namespace syntax;
    constexpr bool is_root = std::is_same_v<T, InteractiveRoot>;
    if constexpr (!is_root && requires { node.body.empty(); }) {
        if (node.body.empty()) return "empty body on {}";
    }
    if constexpr (requires { node.targets; }) return node.targets.empty() ? "empty targets on {}" : nullptr;
    if constexpr (requires { node.names; }) {
        if (node.names.empty()) return "empty names on {}";
    }
    if constexpr (requires { node.generators; })
        return node.generators.empty() ? "comprehension with no generators" : nullptr;
    if constexpr (std::is_same_v<T, ImportFrom>) return node.level < 0 ? "Negative {} level" : nullptr;
    if constexpr (std::is_same_v<T, With>) return node.items.empty() ? "empty items on {}" : nullptr;
    if constexpr (std::is_same_v<T, Raise>)
        return node.exc == nullptr && node.cause != nullptr ? "{} with cause but no exception" : nullptr;
    if constexpr (std::is_same_v<T, BoolOp>) return node.values.size() < 2 ? "{} with less than 2 values" : nullptr;
    if constexpr (std::is_same_v<T, NamedExpr>)
        return node.target->template is<Name>() ? nullptr : "{} with a target that is no name";
    if constexpr (std::is_same_v<T, syntax::Dict>)
        return node.keys.size() != node.values.size() ? "{} needs the same number of keys as values" : nullptr;
    if constexpr (std::is_same_v<T, MatchMapping>)
        return node.keys.size() != node.patterns.size() ? "{} needs the same number of keys as patterns" : nullptr;
    if constexpr (std::is_same_v<T, MatchClass>)
        return node.kwd_attrs.size() != node.kwd_patterns.size() ? "{} needs the same number of names as patterns"
                                                                 : nullptr;
    if constexpr (std::is_same_v<T, Compare>) {
        if (node.comparators.empty()) return "{} with no comparators";
        return node.ops.size() != node.comparators.size() ? "{} has a different number of comparators and operands"
                                                          : nullptr;
    }
    if constexpr (std::is_same_v<T, Try>) {
        if (node.handlers.empty() && node.finalbody.empty()) return "{} has neither except handlers nor finalbody";
        return node.handlers.empty() && !node.orelse.empty() ? "{} has orelse but no except handlers" : nullptr;
    }
    if constexpr (std::is_same_v<T, FormattedValue>)
        return node.conversion > 'z' ? "{} with an unknown conversion" : nullptr;
    if constexpr (std::is_same_v<T, Arguments>) {
        if (node.defaults.size() > node.posonlyargs.size() + node.args.size())
            return "more positional defaults than args on {}";
        return node.kw_defaults.size() != node.kwonlyargs.size()
                   ? "length of kwonlyargs is not the same as kw_defaults on {}"
                   : nullptr;
    }
    return nullptr;
}

inline Status check_context(Context& cx, syntax::Expr* part, syntax::ExprContext wanted) {
    if (part == nullptr) return ok;
    const auto name = [](syntax::ExprContext context) { return names_of(context)[static_cast<int>(context)]; };
    return for_each_kind(part, [&]<class Kind>(std::string_view, auto kind, Kind*) -> Status {
        if (kind != part->kind) return ok;
        if constexpr (requires(Kind node) { node.ctx; }) {
            const syntax::ExprContext found = part->as<Kind>().ctx;
            return found == wanted ? ok
                                   : raise<ValueError>(cx, "expression must have {} context but has {} instead",
                                                       name(wanted), name(found));
        }
        return wanted == syntax::ExprContext::Load
                   ? ok
                   : raise<ValueError>(cx, "expression which can't be assigned to in {} context", name(wanted));
    });
}

// Its parts have been checked.
template <class T>
Status check_node(Context& cx, std::string_view name, T& node) {
    using namespace syntax;
    if (const char* flaw = flaw_in(node)) {
        const bool is_named = std::string_view(flaw).find("{}") != std::string_view::npos;
        return is_named ? raise<ValueError>(cx, flaw, name) : raise<ValueError>(cx, flaw);
    }
    return fields(node, [&]<class Field>(std::string_view field, Field& value, Need = Need::required) -> Status {
        ExprContext wanted = ExprContext::Load;
        if (field.starts_with("target") || field == "optional_vars")
            wanted = std::is_same_v<T, Delete> ? ExprContext::Del : ExprContext::Store;
        if constexpr (std::is_same_v<T, Starred> || std::is_same_v<T, syntax::List> || std::is_same_v<T, syntax::Tuple>)
            wanted = node.ctx;
        if constexpr (std::is_same_v<Field, Expr*>) return check_context(cx, value, wanted);
        if constexpr (std::is_same_v<Field, Expressions>) {
            for (Expr* part : value) TRY(check_context(cx, part, wanted));
        }
        return ok;
    });
}

}  // namespace skerry::py::ast
