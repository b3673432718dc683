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

inline const char* flaw_in_name(std::string_view name) {
    if (name == "None") return "identifier field can't represent 'None' constant";
    if (name == "True") return "identifier field can't represent 'True' constant";
    return flaw_if(name == "False", "identifier field can't represent 'False' constant");
}

inline const char* flaw_in(const syntax::Name& node) { return flaw_in_name(node.id); }

inline const char* flaw_in_capture(std::string_view name) {
    return name == "_" ? "can't capture name '_' in patterns" : flaw_in_name(name);
}

inline bool is_singleton(const syntax::Constant& constant) {
    using enum syntax::Constant::Kind;
    return constant.kind == None || constant.kind == True || constant.kind == False;
}

// What a pattern compares with. The compiler looks further into an operation.
inline const char* flaw_in_value(const syntax::Expr& value) {
    using enum syntax::Constant::Kind;
    if (const auto* literal = value.as_if<syntax::ConstantExpr>()) {
        const syntax::Constant::Kind kind = literal->value.kind;
        const bool is_odd = is_singleton(literal->value) || kind == Ellipsis || kind == Tuple || kind == FrozenSet;
        return flaw_if(is_odd, "unexpected constant inside of a literal pattern");
    }
    const bool is_allowed = value.is<syntax::Attribute>() || value.is<syntax::UnaryOp>() || value.is<syntax::BinOp>() ||
                            value.is<syntax::JoinedStr>();
    return flaw_if(!is_allowed, "patterns may only match literals and attribute lookups");
}

// For a place that is not in a sequence.
inline const char* flaw_in_place(const syntax::Pattern* pattern) {
    return flaw_if(pattern != nullptr && pattern->is<syntax::MatchStar>(), "can't use MatchStar here");
}

inline const char* flaw_in_places(syntax::Patterns patterns) {
    for (const syntax::Pattern* pattern : patterns) {
        if (const char* flaw = flaw_in_place(pattern)) return flaw;
    }
    return nullptr;
}

inline const char* flaw_in(const syntax::MatchCase& node) { return flaw_in_place(node.pattern); }
inline const char* flaw_in(const syntax::MatchValue& node) { return flaw_in_value(*node.value); }
inline const char* flaw_in(const syntax::MatchStar& node) { return flaw_in_capture(node.name); }

inline const char* flaw_in(const syntax::MatchSingleton& node) {
    return flaw_if(!is_singleton(node.value), "{} can only contain None, True and False");
}

inline const char* flaw_in(const syntax::MatchAs& node) {
    const bool lacks_name = node.pattern != nullptr && !syntax::is_present(node.name);
    if (lacks_name) return "{} must specify a target name if a pattern is given";
    if (const char* flaw = flaw_in_place(node.pattern)) return flaw;
    return flaw_in_capture(node.name);
}

inline const char* flaw_in(const syntax::MatchOr& node) {
    return node.patterns.size() < 2 ? "{} requires at least 2 patterns" : flaw_in_places(node.patterns);
}

inline const char* flaw_in(const syntax::MatchMapping& node) {
    if (node.keys.size() != node.patterns.size()) return "{} needs the same number of keys as patterns";
    for (const syntax::Expr* key : node.keys) {
        const auto* literal = key->as_if<syntax::ConstantExpr>();
        if (literal != nullptr && is_singleton(literal->value)) continue;
        if (const char* flaw = flaw_in_value(*key)) return flaw;
    }
    if (const char* flaw = flaw_in_capture(node.rest)) return flaw;
    return flaw_in_places(node.patterns);
}

inline const char* flaw_in(const syntax::MatchClass& node) {
    if (node.kwd_attrs.size() != node.kwd_patterns.size()) return "{} needs the same number of names as patterns";
    const syntax::Expr* owner = node.cls;
    while (owner->is<syntax::Attribute>()) owner = owner->as<syntax::Attribute>().value;
    if (!owner->is<syntax::Name>()) return "{} cls field can only contain Name or Attribute nodes.";
    for (const std::string_view name : node.kwd_attrs) {
        if (const char* flaw = flaw_in_name(name)) return flaw;
    }
    if (const char* flaw = flaw_in_places(node.patterns)) return flaw;
    return flaw_in_places(node.kwd_patterns);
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
    return flaw_if(node.conversion < -1 || node.conversion > 'z', "{} with an unknown conversion");
}

inline const char* flaw_in(const syntax::Arguments& node) {
    const std::size_t positional = node.posonlyargs.size() + node.args.size();
    if (node.defaults.size() > positional) return "more positional defaults than args on {}";
    return flaw_if(node.kw_defaults.size() != node.kwonlyargs.size(),
                   "length of kwonlyargs is not the same as kw_defaults on {}");
}

// A negative position stands for none, so then both ends must have it.
inline Status check_span(Context& cx, const syntax::Span& span) {
    if (span.line > span.end_line)
        return raise<ValueError>(cx, "AST node line range ({}, {}) is not valid", span.line, span.end_line);
    const bool is_half_known =
        (span.line < 0 && span.end_line != span.line) || (span.column < 0 && span.end_column != span.column);
    if (is_half_known) {
        return raise<ValueError>(cx, "AST node column range ({}, {}) for line range ({}, {}) is not valid", span.column,
                                 span.end_column, span.line, span.end_line);
    }
    if (span.line != span.end_line || span.column <= span.end_column) return ok;
    return raise<ValueError>(cx, "line {}, column {}-{} is not a valid range", span.line, span.column, span.end_column);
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
