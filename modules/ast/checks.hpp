// Refuses a node that the parser never makes, and that the code generator therefore does not expect.
#pragma once

#include "eval/object/core/errors.hpp"
#include "modules/ast/fields.hpp"

namespace skerry::py::ast {

// Each of these gives null if all is well. In a message, "{}" stands for the name of the node.

inline const char* flaw_if(bool is_flawed, const char* message) { return is_flawed ? message : nullptr; }

// The lists that may not be empty in any kind of node that has them.
template <class T>
const char* empty_list_in([[maybe_unused]] const T& node) {
    constexpr bool is_root = std::is_same_v<T, InteractiveRoot>;
    if constexpr (!is_root && requires { node.body.empty(); }) return flaw_if(node.body.empty(), "empty body on {}");
    if constexpr (requires { node.targets; }) return flaw_if(node.targets.empty(), "empty targets on {}");
    if constexpr (requires { node.names; }) return flaw_if(node.names.empty(), "empty names on {}");
    if constexpr (requires { node.generators; })
        return flaw_if(node.generators.empty(), "comprehension with no generators");
    return nullptr;
}

// What only one kind of node can get wrong.
template <class T>
const char* flaw_in(const T& /*node*/) {
    return nullptr;
}

inline const char* flaw_in(const syntax::ImportFrom& node) { return flaw_if(node.level < 0, "Negative {} level"); }
inline const char* flaw_in(const syntax::With& node) { return flaw_if(node.items.empty(), "empty items on {}"); }

inline const char* flaw_in(const syntax::Raise& node) {
    return flaw_if(node.exc == nullptr && node.cause != nullptr, "{} with cause but no exception");
}

inline const char* flaw_in(const syntax::BoolOp& node) {
    return flaw_if(node.values.size() < 2, "{} with less than 2 values");
}

inline const char* flaw_in(const syntax::NamedExpr& node) {
    return flaw_if(!node.target->is<syntax::Name>(), "{} with a target that is no name");
}

inline const char* flaw_in(const syntax::Dict& node) {
    return flaw_if(node.keys.size() != node.values.size(), "{} needs the same number of keys as values");
}

inline const char* flaw_in(const syntax::MatchMapping& node) {
    return flaw_if(node.keys.size() != node.patterns.size(), "{} needs the same number of keys as patterns");
}

inline const char* flaw_in(const syntax::MatchClass& node) {
    return flaw_if(node.kwd_attrs.size() != node.kwd_patterns.size(), "{} needs the same number of names as patterns");
}

inline const char* flaw_in(const syntax::Compare& node) {
    if (node.comparators.empty()) return "{} with no comparators";
    return flaw_if(node.ops.size() != node.comparators.size(), "{} has a different number of comparators and operands");
}

inline const char* flaw_in(const syntax::Try& node) {
    if (!node.handlers.empty()) return nullptr;
    if (node.finalbody.empty()) return "{} has neither except handlers nor finalbody";
    return flaw_if(!node.orelse.empty(), "{} has orelse but no except handlers");
}

inline const char* flaw_in(const syntax::FormattedValue& node) {
    return flaw_if(node.conversion > 'z', "{} with an unknown conversion");
}

inline const char* flaw_in(const syntax::Arguments& node) {
    const std::size_t positional = node.posonlyargs.size() + node.args.size();
    if (node.defaults.size() > positional) return "more positional defaults than args on {}";
    return flaw_if(node.kw_defaults.size() != node.kwonlyargs.size(),
                   "length of kwonlyargs is not the same as kw_defaults on {}");
}

inline Status check_context(Context& cx, syntax::Expr* part, syntax::ExprContext wanted) {
    if (part == nullptr) return ok;
    const auto name = [](syntax::ExprContext context) { return names_of(context)[static_cast<int>(context)]; };
    return for_each_kind(part, [&]<class Kind>(std::string_view, auto kind, Kind*) -> Status {
        if (kind != part->kind) return ok;
        if constexpr (requires(Kind node) { node.ctx; }) {
            const syntax::ExprContext found = part->as<Kind>().ctx;
            if (found == wanted) return ok;
            return raise<ValueError>(cx, "expression must have {} context but has {} instead", name(wanted),
                                     name(found));
        }
        if (wanted == syntax::ExprContext::Load) return ok;
        return raise<ValueError>(cx, "expression which can't be assigned to in {} context", name(wanted));
    });
}

// The context that the expressions in this field of the node must have.
template <class T>
syntax::ExprContext context_for([[maybe_unused]] const T& node, std::string_view field) {
    using namespace syntax;
    if constexpr (std::is_same_v<T, Starred> || std::is_same_v<T, syntax::List> || std::is_same_v<T, syntax::Tuple>)
        return node.ctx;
    if (!field.starts_with("target") && field != "optional_vars") return ExprContext::Load;
    return std::is_same_v<T, Delete> ? ExprContext::Del : ExprContext::Store;
}

// Its parts have been checked.
template <class T>
Status check_node(Context& cx, std::string_view name, T& node) {
    const char* flaw = empty_list_in(node);
    if (flaw == nullptr) flaw = flaw_in(node);
    if (flaw != nullptr) {
        const bool is_named = std::string_view(flaw).find("{}") != std::string_view::npos;
        return is_named ? raise<ValueError>(cx, flaw, name) : raise<ValueError>(cx, flaw);
    }
    return fields(node, [&]<class Field>(std::string_view field, Field& value, Need = Need::required) -> Status {
        if constexpr (std::is_same_v<Field, syntax::Expr*>) return check_context(cx, value, context_for(node, field));
        if constexpr (std::is_same_v<Field, syntax::Expressions>) {
            for (syntax::Expr* part : value) TRY(check_context(cx, part, context_for(node, field)));
        }
        return ok;
    });
}

}  // namespace skerry::py::ast
