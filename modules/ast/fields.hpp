// The nodes of the syntax tree as Python's `ast` names them, with their fields in its order.
#pragma once

#include <span>

#include "eval/object/core/result.hpp"
#include "eval/syntax/tree.hpp"

namespace skerry::py::ast {

enum class Need : std::uint8_t { required, optional, with_gaps };

struct ModuleRoot {
    syntax::Statements body;
    syntax::Sequence<syntax::TypeIgnore*> type_ignores;
};
struct InteractiveRoot {
    syntax::Statements body;
};
struct ExpressionRoot {
    syntax::Expr* body = nullptr;
};
struct FunctionTypeRoot {
    syntax::Expressions argtypes;
    syntax::Expr* returns = nullptr;
};

// fields(node, visit) calls `Status visit(name, field, need)` for each field.
// for_each_kind(Base*, visit) calls `Status visit(name, kind, Struct*)` for each kind of statement, expression or
// pattern.
// clang-format off
#define NODE(Struct, list) Status fields([[maybe_unused]] Struct& node, [[maybe_unused]] auto visit) { list return ok; }
#define PART(Struct, name, list) NODE(syntax::Struct, list) inline const char* name_of(syntax::Struct* /*node*/) { return name; }
#define FIELD(name) TRY(visit(#name, node.name));
#define MAYBE(name) TRY(visit(#name, node.name, Need::optional));
#define GAPPED(name) TRY(visit(#name, node.name, Need::with_gaps));
#define KIND(Family, name, Struct) TRY(visit(#name, syntax::Family::name, static_cast<syntax::Struct*>(nullptr)));

NODE(ModuleRoot, FIELD(body) FIELD(type_ignores))
NODE(InteractiveRoot, FIELD(body))
NODE(ExpressionRoot, FIELD(body))
NODE(FunctionTypeRoot, FIELD(argtypes) FIELD(returns))
PART(TypeIgnore, "TypeIgnore", FIELD(lineno) FIELD(tag))
PART(Comprehension, "comprehension", FIELD(target) FIELD(iter) FIELD(ifs) FIELD(is_async))
PART(ExceptHandler, "ExceptHandler", MAYBE(type) MAYBE(name) FIELD(body))
PART(Arguments, "arguments", FIELD(posonlyargs) FIELD(args) MAYBE(vararg) FIELD(kwonlyargs) GAPPED(kw_defaults) MAYBE(kwarg) FIELD(defaults))
PART(Arg, "arg", FIELD(arg) MAYBE(annotation) MAYBE(type_comment))
PART(Keyword, "keyword", MAYBE(arg) FIELD(value))
PART(Alias, "alias", FIELD(name) MAYBE(asname))
PART(WithItem, "withitem", FIELD(context_expr) MAYBE(optional_vars))
PART(MatchCase, "match_case", FIELD(pattern) MAYBE(guard) FIELD(body))

NODE(syntax::FunctionDef, FIELD(name) FIELD(args) FIELD(body) FIELD(decorator_list) MAYBE(returns) MAYBE(type_comment))
NODE(syntax::ClassDef, FIELD(name) FIELD(bases) FIELD(keywords) FIELD(body) FIELD(decorator_list))
NODE(syntax::Return, MAYBE(value))
NODE(syntax::Delete, FIELD(targets))
NODE(syntax::Assign, FIELD(targets) FIELD(value) MAYBE(type_comment))
NODE(syntax::AugAssign, FIELD(target) FIELD(op) FIELD(value))
NODE(syntax::AnnAssign, FIELD(target) FIELD(annotation) MAYBE(value) FIELD(simple))
NODE(syntax::For, FIELD(target) FIELD(iter) FIELD(body) FIELD(orelse) MAYBE(type_comment))
NODE(syntax::While, FIELD(test) FIELD(body) FIELD(orelse))
NODE(syntax::If, FIELD(test) FIELD(body) FIELD(orelse))
NODE(syntax::With, FIELD(items) FIELD(body) MAYBE(type_comment))
NODE(syntax::Match, FIELD(subject) FIELD(cases))
NODE(syntax::Raise, MAYBE(exc) MAYBE(cause))
NODE(syntax::Try, FIELD(body) FIELD(handlers) FIELD(orelse) FIELD(finalbody))
NODE(syntax::Assert, FIELD(test) MAYBE(msg))
NODE(syntax::Import, FIELD(names))
NODE(syntax::ImportFrom, MAYBE(module) FIELD(names) MAYBE(level))
NODE(syntax::Global, FIELD(names))
NODE(syntax::Nonlocal, FIELD(names))
NODE(syntax::ExprStmt, FIELD(value))
NODE(syntax::Pass, )
NODE(syntax::Break, )
NODE(syntax::Continue, )
Status for_each_kind(syntax::Stmt* /*family*/, auto visit) {
    KIND(StmtKind, FunctionDef, FunctionDef) KIND(StmtKind, AsyncFunctionDef, FunctionDef) KIND(StmtKind, ClassDef, ClassDef)
    KIND(StmtKind, Return, Return) KIND(StmtKind, Delete, Delete) KIND(StmtKind, Assign, Assign)
    KIND(StmtKind, AugAssign, AugAssign) KIND(StmtKind, AnnAssign, AnnAssign) KIND(StmtKind, For, For)
    KIND(StmtKind, AsyncFor, For) KIND(StmtKind, While, While) KIND(StmtKind, If, If)
    KIND(StmtKind, With, With) KIND(StmtKind, AsyncWith, With) KIND(StmtKind, Match, Match)
    KIND(StmtKind, Raise, Raise) KIND(StmtKind, Try, Try) KIND(StmtKind, TryStar, Try)
    KIND(StmtKind, Assert, Assert) KIND(StmtKind, Import, Import) KIND(StmtKind, ImportFrom, ImportFrom)
    KIND(StmtKind, Global, Global) KIND(StmtKind, Nonlocal, Nonlocal) KIND(StmtKind, Expr, ExprStmt)
    KIND(StmtKind, Pass, Pass) KIND(StmtKind, Break, Break) KIND(StmtKind, Continue, Continue)
    return ok;
}

NODE(syntax::BoolOp, FIELD(op) FIELD(values))
NODE(syntax::NamedExpr, FIELD(target) FIELD(value))
NODE(syntax::BinOp, FIELD(left) FIELD(op) FIELD(right))
NODE(syntax::UnaryOp, FIELD(op) FIELD(operand))
NODE(syntax::Lambda, FIELD(args) FIELD(body))
NODE(syntax::IfExp, FIELD(test) FIELD(body) FIELD(orelse))
NODE(syntax::Dict, GAPPED(keys) FIELD(values))
NODE(syntax::Set, FIELD(elts))
NODE(syntax::ListComp, FIELD(elt) FIELD(generators))
NODE(syntax::SetComp, FIELD(elt) FIELD(generators))
NODE(syntax::DictComp, FIELD(key) FIELD(value) FIELD(generators))
NODE(syntax::GeneratorExp, FIELD(elt) FIELD(generators))
NODE(syntax::Await, FIELD(value))
NODE(syntax::Yield, MAYBE(value))
NODE(syntax::YieldFrom, FIELD(value))
NODE(syntax::Compare, FIELD(left) FIELD(ops) FIELD(comparators))
NODE(syntax::Call, FIELD(func) FIELD(args) FIELD(keywords))
NODE(syntax::FormattedValue, FIELD(value) FIELD(conversion) MAYBE(format_spec))
NODE(syntax::JoinedStr, FIELD(values))
NODE(syntax::ConstantExpr, FIELD(value) TRY(visit("kind", node.prefix, Need::optional));)
NODE(syntax::Attribute, FIELD(value) FIELD(attr) FIELD(ctx))
NODE(syntax::Subscript, FIELD(value) FIELD(slice) FIELD(ctx))
NODE(syntax::Starred, FIELD(value) FIELD(ctx))
NODE(syntax::Name, FIELD(id) FIELD(ctx))
NODE(syntax::List, FIELD(elts) FIELD(ctx))
NODE(syntax::Tuple, FIELD(elts) FIELD(ctx))
NODE(syntax::Slice, MAYBE(lower) MAYBE(upper) MAYBE(step))
Status for_each_kind(syntax::Expr* /*family*/, auto visit) {
    KIND(ExprKind, BoolOp, BoolOp) KIND(ExprKind, NamedExpr, NamedExpr) KIND(ExprKind, BinOp, BinOp)
    KIND(ExprKind, UnaryOp, UnaryOp) KIND(ExprKind, Lambda, Lambda) KIND(ExprKind, IfExp, IfExp)
    KIND(ExprKind, Dict, Dict) KIND(ExprKind, Set, Set) KIND(ExprKind, ListComp, ListComp)
    KIND(ExprKind, SetComp, SetComp) KIND(ExprKind, DictComp, DictComp) KIND(ExprKind, GeneratorExp, GeneratorExp)
    KIND(ExprKind, Await, Await) KIND(ExprKind, Yield, Yield) KIND(ExprKind, YieldFrom, YieldFrom)
    KIND(ExprKind, Compare, Compare) KIND(ExprKind, Call, Call) KIND(ExprKind, FormattedValue, FormattedValue)
    KIND(ExprKind, JoinedStr, JoinedStr) KIND(ExprKind, Constant, ConstantExpr) KIND(ExprKind, Attribute, Attribute)
    KIND(ExprKind, Subscript, Subscript) KIND(ExprKind, Starred, Starred) KIND(ExprKind, Name, Name)
    KIND(ExprKind, List, List) KIND(ExprKind, Tuple, Tuple) KIND(ExprKind, Slice, Slice)
    return ok;
}

NODE(syntax::MatchValue, FIELD(value))
NODE(syntax::MatchSingleton, FIELD(value))
NODE(syntax::MatchSequence, FIELD(patterns))
NODE(syntax::MatchMapping, FIELD(keys) FIELD(patterns) MAYBE(rest))
NODE(syntax::MatchClass, FIELD(cls) FIELD(patterns) FIELD(kwd_attrs) FIELD(kwd_patterns))
NODE(syntax::MatchStar, MAYBE(name))
NODE(syntax::MatchAs, MAYBE(pattern) MAYBE(name))
NODE(syntax::MatchOr, FIELD(patterns))
Status for_each_kind(syntax::Pattern* /*family*/, auto visit) {
    KIND(PatternKind, MatchValue, MatchValue) KIND(PatternKind, MatchSingleton, MatchSingleton) KIND(PatternKind, MatchSequence, MatchSequence)
    KIND(PatternKind, MatchMapping, MatchMapping) KIND(PatternKind, MatchClass, MatchClass) KIND(PatternKind, MatchStar, MatchStar)
    KIND(PatternKind, MatchAs, MatchAs) KIND(PatternKind, MatchOr, MatchOr)
    return ok;
}

#undef NODE
#undef PART
#undef FIELD
#undef MAYBE
#undef GAPPED
#undef KIND
// clang-format on

// The name that the abstract grammar gives to each type of field. For a family, that is also its base class.
template <class Part>
const char* sort_of(Part* part) {
    return name_of(part);
}
inline const char* sort_of(syntax::Stmt* /*any*/) { return "stmt"; }
inline const char* sort_of(syntax::Expr* /*any*/) { return "expr"; }
inline const char* sort_of(syntax::Pattern* /*any*/) { return "pattern"; }
inline const char* sort_of(syntax::ExceptHandler* /*any*/) { return "excepthandler"; }
inline const char* sort_of(syntax::TypeIgnore* /*any*/) { return "type_ignore"; }
inline const char* sort_of(syntax::ExprContext /*any*/) { return "expr_context"; }
inline const char* sort_of(syntax::BooleanOperator /*any*/) { return "boolop"; }
inline const char* sort_of(syntax::Operator /*any*/) { return "operator"; }
inline const char* sort_of(syntax::UnaryOperator /*any*/) { return "unaryop"; }
inline const char* sort_of(syntax::Comparison /*any*/) { return "cmpop"; }
inline const char* sort_of(const syntax::Constant& /*any*/) { return "constant"; }
inline const char* sort_of(std::string_view /*any*/) { return "identifier"; }
inline const char* sort_of(int /*any*/) { return "int"; }
template <class Item>
const char* sort_of(syntax::Sequence<Item> /*any*/) {
    return sort_of(Item());
}

inline std::span<const std::string_view> names_of(syntax::ExprContext /*any*/) {
    static constexpr std::string_view names[] = {"Load", "Store", "Del"};
    return names;
}
inline std::span<const std::string_view> names_of(syntax::BooleanOperator /*any*/) {
    static constexpr std::string_view names[] = {"And", "Or"};
    return names;
}
inline std::span<const std::string_view> names_of(syntax::Operator /*any*/) {
    static constexpr std::string_view names[] = {"Add",    "Sub",    "Mult",  "MatMult", "Div",    "Mod",     "Pow",
                                                 "LShift", "RShift", "BitOr", "BitXor",  "BitAnd", "FloorDiv"};
    return names;
}
inline std::span<const std::string_view> names_of(syntax::UnaryOperator /*any*/) {
    static constexpr std::string_view names[] = {"Invert", "Not", "UAdd", "USub"};
    return names;
}
inline std::span<const std::string_view> names_of(syntax::Comparison /*any*/) {
    static constexpr std::string_view names[] = {"Eq", "NotEq", "Lt", "LtE", "Gt", "GtE", "Is", "IsNot", "In", "NotIn"};
    return names;
}

}  // namespace skerry::py::ast
