// The questions about a tree that need no knowledge of scopes.
#include <algorithm>

#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

// The bit that a `from __future__` import sets, which is none for what is always so.
std::uint32_t flag_for_future(std::string_view name, const Span& span) {
    constexpr std::string_view settled[] = {"nested_scopes",  "generators",     "division",         "absolute_import",
                                            "with_statement", "print_function", "unicode_literals", "generator_stop"};
    if (name == "annotations") return flag::future_annotations;
    if (name == "barry_as_FLUFL") return flag::future_barry_as_bdfl;
    if (std::ranges::find(settled, name) != std::end(settled)) return 0;
    if (name == "braces") throw_syntax_error(span, "not a chance");
    throw_syntax_error(span, "future feature " + std::string(name) + " is not defined");
}

const char* describe_constant(const Constant& constant) {
    switch (constant.kind) {
        case Constant::Kind::None: return "None";
        case Constant::Kind::False: return "False";
        case Constant::Kind::True: return "True";
        case Constant::Kind::Ellipsis: return "ellipsis";
        default: return "literal";
    }
}

}  // namespace

const ConstantExpr* find_docstring(Statements body) {
    if (body.empty() || !body[0]->is<ExprStmt>()) return nullptr;
    const auto* constant = body[0]->as<ExprStmt>().value->as_if<ConstantExpr>();
    return constant != nullptr && constant->value.kind == Constant::Kind::Str ? constant : nullptr;
}

Futures find_futures(const Module& module) {
    const Statements body = find_docstring(module.body) != nullptr ? module.body.from(1) : module.body;
    Futures futures;
    for (const Stmt* statement : body) {
        const auto* import = statement->as_if<ImportFrom>();
        if (import == nullptr || import->level != 0 || import->module != "__future__") break;
        for (const Alias* alias : import->names) futures.flags |= flag_for_future(alias->name, statement->span);
        futures.last_line = statement->span.line;
    }
    return futures;
}

ComprehensionParts parts_of_comprehension(const Expr& comprehension) {
    if (const auto* list = comprehension.as_if<ListComp>()) return {list->generators, list->elt, nullptr};
    if (const auto* set = comprehension.as_if<SetComp>()) return {set->generators, set->elt, nullptr};
    if (const auto* dict = comprehension.as_if<DictComp>()) return {dict->generators, dict->key, dict->value};
    const auto& generator = comprehension.as<GeneratorExp>();
    return {generator.generators, generator.elt, nullptr};
}

bool is_singleton(const Expr& expression) {
    if (!expression.is<ConstantExpr>()) return false;
    const Constant::Kind kind = expression.as<ConstantExpr>().value.kind;
    return kind == Constant::Kind::None || kind == Constant::Kind::False || kind == Constant::Kind::True;
}

std::string describe(const Expr& expression) {
    switch (expression.kind) {
        case ExprKind::BoolOp:
        case ExprKind::BinOp:
        case ExprKind::UnaryOp: break;
        case ExprKind::NamedExpr: return "named expression";
        case ExprKind::Lambda: return "lambda";
        case ExprKind::IfExp: return "conditional expression";
        case ExprKind::Dict: return "dict literal";
        case ExprKind::Set: return "set display";
        case ExprKind::ListComp: return "list comprehension";
        case ExprKind::SetComp: return "set comprehension";
        case ExprKind::DictComp: return "dict comprehension";
        case ExprKind::GeneratorExp: return "generator expression";
        case ExprKind::Await: return "await expression";
        case ExprKind::Yield:
        case ExprKind::YieldFrom: return "yield expression";
        case ExprKind::Compare: return "comparison";
        case ExprKind::Call: return "function call";
        case ExprKind::FormattedValue:
        case ExprKind::JoinedStr: return "f-string expression";
        case ExprKind::Constant: return describe_constant(expression.as<ConstantExpr>().value);
        case ExprKind::Attribute: return "attribute";
        case ExprKind::Subscript: return "subscript";
        case ExprKind::Starred: return "starred";
        case ExprKind::Name: return "name";
        case ExprKind::List: return "list";
        case ExprKind::Tuple: return "tuple";
        case ExprKind::Slice: return "slice";
    }
    return "expression";
}

}  // namespace skerry::syntax
