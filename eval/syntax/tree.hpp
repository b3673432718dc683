// The syntax tree. It has the nodes and fields of Python's `ast`, under the same names, and knows no Python object.
// All of it lives in an Arena. An optional node is null when absent, and an optional text has a null data().
#pragma once

#include <cstdint>
#include <string_view>

#include "eval/syntax/arena.hpp"

namespace skerry::syntax {

// Lines count from 1. Columns count UTF-8 bytes from 0, and the end is exclusive. -1 is unknown.
struct Span {
    static constexpr int unknown = -1;
    static constexpr int end_of_line = 1 << 30;  // only in errors
    int line = 0;
    int column = 0;
    int end_line = 0;
    int end_column = 0;
};

// UTF-8, in normal form KC.
using Identifier = std::string_view;

inline bool is_present(std::string_view text) { return text.data() != nullptr; }

struct Constant {
    enum class Kind : std::uint8_t {
        None,
        False,
        True,
        Ellipsis,
        Int,
        BigInt,
        Float,
        Complex,
        Str,
        Bytes,
        Tuple,
        FrozenSet
    };

    Kind kind = Kind::None;
    std::uint8_t base = 10;    // of a BigInt: 2, 8, 10 or 16
    std::int64_t integer = 0;  // Int
    double real = 0;           // Float, Complex
    double imaginary = 0;      // Complex
    // Str: UTF-8 that may hold surrogates. Bytes. BigInt: bare digits, perhaps after '-', of a value outside int64.
    std::string_view text;
    Sequence<Constant> items;  // Tuple, FrozenSet
};

enum class ExprContext : std::uint8_t { Load, Store, Del };
enum class BooleanOperator : std::uint8_t { And, Or };
enum class Operator : std::uint8_t {
    Add,
    Sub,
    Mult,
    MatMult,
    Div,
    Mod,
    Pow,
    LShift,
    RShift,
    BitOr,
    BitXor,
    BitAnd,
    FloorDiv
};
enum class UnaryOperator : std::uint8_t { Invert, Not, UAdd, USub };
enum class Comparison : std::uint8_t { Eq, NotEq, Lt, LtE, Gt, GtE, Is, IsNot, In, NotIn };

enum class ExprKind : std::uint8_t {
    BoolOp,
    NamedExpr,
    BinOp,
    UnaryOp,
    Lambda,
    IfExp,
    Dict,
    Set,
    ListComp,
    SetComp,
    DictComp,
    GeneratorExp,
    Await,
    Yield,
    YieldFrom,
    Compare,
    Call,
    FormattedValue,
    JoinedStr,
    Constant,
    Attribute,
    Subscript,
    Starred,
    Name,
    List,
    Tuple,
    Slice
};
enum class StmtKind : std::uint8_t {
    FunctionDef,
    AsyncFunctionDef,
    ClassDef,
    Return,
    Delete,
    Assign,
    AugAssign,
    AnnAssign,
    For,
    AsyncFor,
    While,
    If,
    With,
    AsyncWith,
    Match,
    Raise,
    Try,
    TryStar,
    Assert,
    Import,
    ImportFrom,
    Global,
    Nonlocal,
    Expr,
    Pass,
    Break,
    Continue
};
enum class PatternKind : std::uint8_t {
    MatchValue,
    MatchSingleton,
    MatchSequence,
    MatchMapping,
    MatchClass,
    MatchStar,
    MatchAs,
    MatchOr
};

template <class Kind>
struct Node {
    Kind kind{};
    Span span;

    template <class T>
    bool is() const {
        return T::has_kind(kind);
    }
    template <class T>
    T& as() {
        return static_cast<T&>(*this);
    }
    template <class T>
    const T& as() const {
        return static_cast<const T&>(*this);
    }
    template <class T>
    T* as_if() {
        return is<T>() ? static_cast<T*>(this) : nullptr;
    }
    template <class T>
    const T* as_if() const {
        return is<T>() ? static_cast<const T*>(this) : nullptr;
    }
};

struct Expr : Node<ExprKind> {};
struct Stmt : Node<StmtKind> {};
struct Pattern : Node<PatternKind> {};

// Twins with the same fields (For and AsyncFor, Try and TryStar) share a struct, and `kind` tells them apart.
template <class Base, auto own_kind, auto twin_kind = own_kind>
struct NodeOf : Base {
    NodeOf() { this->kind = own_kind; }
    static constexpr bool has_kind(decltype(own_kind) kind) { return kind == own_kind || kind == twin_kind; }
};

using Expressions = Sequence<Expr*>;
using Statements = Sequence<Stmt*>;
using Patterns = Sequence<Pattern*>;

struct Comprehension {
    Expr* target = nullptr;
    Expr* iter = nullptr;
    Expressions ifs;
    int is_async = 0;
};
struct ExceptHandler {
    Span span;
    Expr* type = nullptr;  // optional
    Identifier name;       // optional
    Statements body;
};
struct Arg {
    Span span;
    Identifier arg;
    Expr* annotation = nullptr;  // optional
    std::string_view type_comment;
};
struct Arguments {
    Sequence<Arg*> posonlyargs;
    Sequence<Arg*> args;
    Arg* vararg = nullptr;  // optional
    Sequence<Arg*> kwonlyargs;
    Expressions kw_defaults;  // one for each of kwonlyargs, null where there is no default
    Arg* kwarg = nullptr;     // optional
    Expressions defaults;
};
struct Keyword {
    Span span;
    Identifier arg;  // absent for `**value`
    Expr* value = nullptr;
};
struct Alias {
    Span span;
    Identifier name;    // dotted, or "*"
    Identifier asname;  // optional
};
struct WithItem {
    Expr* context_expr = nullptr;
    Expr* optional_vars = nullptr;
};
struct MatchCase {
    Pattern* pattern = nullptr;
    Expr* guard = nullptr;  // optional
    Statements body;
};

struct BoolOp : NodeOf<Expr, ExprKind::BoolOp> {
    BooleanOperator op{};
    Expressions values;
};
struct NamedExpr : NodeOf<Expr, ExprKind::NamedExpr> {
    Expr* target = nullptr;
    Expr* value = nullptr;
};
struct BinOp : NodeOf<Expr, ExprKind::BinOp> {
    Expr* left = nullptr;
    Operator op{};
    Expr* right = nullptr;
};
struct UnaryOp : NodeOf<Expr, ExprKind::UnaryOp> {
    UnaryOperator op{};
    Expr* operand = nullptr;
};
struct Lambda : NodeOf<Expr, ExprKind::Lambda> {
    Arguments* args = nullptr;
    Expr* body = nullptr;
};
struct IfExp : NodeOf<Expr, ExprKind::IfExp> {
    Expr* test = nullptr;
    Expr* body = nullptr;
    Expr* orelse = nullptr;
};
struct Dict : NodeOf<Expr, ExprKind::Dict> {
    Expressions keys;  // null for `**value`
    Expressions values;
};
struct Set : NodeOf<Expr, ExprKind::Set> {
    Expressions elts;
};
struct ListComp : NodeOf<Expr, ExprKind::ListComp> {
    Expr* elt = nullptr;
    Sequence<Comprehension*> generators;
};
struct SetComp : NodeOf<Expr, ExprKind::SetComp> {
    Expr* elt = nullptr;
    Sequence<Comprehension*> generators;
};
struct DictComp : NodeOf<Expr, ExprKind::DictComp> {
    Expr* key = nullptr;
    Expr* value = nullptr;
    Sequence<Comprehension*> generators;
};
struct GeneratorExp : NodeOf<Expr, ExprKind::GeneratorExp> {
    Expr* elt = nullptr;
    Sequence<Comprehension*> generators;
};
struct Await : NodeOf<Expr, ExprKind::Await> {
    Expr* value = nullptr;
};
struct Yield : NodeOf<Expr, ExprKind::Yield> {
    Expr* value = nullptr;  // optional
};
struct YieldFrom : NodeOf<Expr, ExprKind::YieldFrom> {
    Expr* value = nullptr;
};
struct Compare : NodeOf<Expr, ExprKind::Compare> {
    Expr* left = nullptr;
    Sequence<Comparison> ops;
    Expressions comparators;
};
struct Call : NodeOf<Expr, ExprKind::Call> {
    Expr* func = nullptr;
    Expressions args;
    Sequence<Keyword*> keywords;
};
struct FormattedValue : NodeOf<Expr, ExprKind::FormattedValue> {
    Expr* value = nullptr;
    int conversion = -1;          // or 's', 'r', 'a'
    Expr* format_spec = nullptr;  // optional
};
struct JoinedStr : NodeOf<Expr, ExprKind::JoinedStr> {
    Expressions values;
};
struct ConstantExpr : NodeOf<Expr, ExprKind::Constant> {
    Constant value;
    std::string_view prefix;  // `kind` in Python: "u", or absent
};
struct Attribute : NodeOf<Expr, ExprKind::Attribute> {
    Expr* value = nullptr;
    Identifier attr;
    ExprContext ctx{};
};
struct Subscript : NodeOf<Expr, ExprKind::Subscript> {
    Expr* value = nullptr;
    Expr* slice = nullptr;
    ExprContext ctx{};
};
struct Starred : NodeOf<Expr, ExprKind::Starred> {
    Expr* value = nullptr;
    ExprContext ctx{};
};
struct Name : NodeOf<Expr, ExprKind::Name> {
    Identifier id;
    ExprContext ctx{};
};
struct List : NodeOf<Expr, ExprKind::List> {
    Expressions elts;
    ExprContext ctx{};
};
struct Tuple : NodeOf<Expr, ExprKind::Tuple> {
    Expressions elts;
    ExprContext ctx{};
};
struct Slice : NodeOf<Expr, ExprKind::Slice> {
    Expr* lower = nullptr;  // all three are optional
    Expr* upper = nullptr;
    Expr* step = nullptr;
};

struct FunctionDef : NodeOf<Stmt, StmtKind::FunctionDef, StmtKind::AsyncFunctionDef> {
    Identifier name;
    Arguments* args = nullptr;
    Statements body;
    Expressions decorator_list;
    Expr* returns = nullptr;  // optional
    std::string_view type_comment;
};
struct ClassDef : NodeOf<Stmt, StmtKind::ClassDef> {
    Identifier name;
    Expressions bases;
    Sequence<Keyword*> keywords;
    Statements body;
    Expressions decorator_list;
};
struct Return : NodeOf<Stmt, StmtKind::Return> {
    Expr* value = nullptr;  // optional
};
struct Delete : NodeOf<Stmt, StmtKind::Delete> {
    Expressions targets;
};
struct Assign : NodeOf<Stmt, StmtKind::Assign> {
    Expressions targets;
    Expr* value = nullptr;
    std::string_view type_comment;
};
struct AugAssign : NodeOf<Stmt, StmtKind::AugAssign> {
    Expr* target = nullptr;
    Operator op{};
    Expr* value = nullptr;
};
struct AnnAssign : NodeOf<Stmt, StmtKind::AnnAssign> {
    Expr* target = nullptr;
    Expr* annotation = nullptr;
    Expr* value = nullptr;  // optional
    int simple = 0;
};
struct For : NodeOf<Stmt, StmtKind::For, StmtKind::AsyncFor> {
    Expr* target = nullptr;
    Expr* iter = nullptr;
    Statements body;
    Statements orelse;
    std::string_view type_comment;
};
struct While : NodeOf<Stmt, StmtKind::While> {
    Expr* test = nullptr;
    Statements body;
    Statements orelse;
};
struct If : NodeOf<Stmt, StmtKind::If> {
    Expr* test = nullptr;
    Statements body;
    Statements orelse;
};
struct With : NodeOf<Stmt, StmtKind::With, StmtKind::AsyncWith> {
    Sequence<WithItem*> items;
    Statements body;
    std::string_view type_comment;
};
struct Match : NodeOf<Stmt, StmtKind::Match> {
    Expr* subject = nullptr;
    Sequence<MatchCase*> cases;
};
struct Raise : NodeOf<Stmt, StmtKind::Raise> {
    Expr* exc = nullptr;  // both are optional
    Expr* cause = nullptr;
};
struct Try : NodeOf<Stmt, StmtKind::Try, StmtKind::TryStar> {
    Statements body;
    Sequence<ExceptHandler*> handlers;
    Statements orelse;
    Statements finalbody;
};
struct Assert : NodeOf<Stmt, StmtKind::Assert> {
    Expr* test = nullptr;
    Expr* msg = nullptr;  // optional
};
struct Import : NodeOf<Stmt, StmtKind::Import> {
    Sequence<Alias*> names;
};
struct ImportFrom : NodeOf<Stmt, StmtKind::ImportFrom> {
    Identifier module;  // optional
    Sequence<Alias*> names;
    int level = 0;
};
struct Global : NodeOf<Stmt, StmtKind::Global> {
    Sequence<Identifier> names;
};
struct Nonlocal : NodeOf<Stmt, StmtKind::Nonlocal> {
    Sequence<Identifier> names;
};
struct ExprStmt : NodeOf<Stmt, StmtKind::Expr> {
    Expr* value = nullptr;
};
struct Pass : NodeOf<Stmt, StmtKind::Pass> {};
struct Break : NodeOf<Stmt, StmtKind::Break> {};
struct Continue : NodeOf<Stmt, StmtKind::Continue> {};

struct MatchValue : NodeOf<Pattern, PatternKind::MatchValue> {
    Expr* value = nullptr;
};
struct MatchSingleton : NodeOf<Pattern, PatternKind::MatchSingleton> {
    Constant value;
};
struct MatchSequence : NodeOf<Pattern, PatternKind::MatchSequence> {
    Patterns patterns;
};
struct MatchMapping : NodeOf<Pattern, PatternKind::MatchMapping> {
    Expressions keys;
    Patterns patterns;
    Identifier rest;  // optional
};
struct MatchClass : NodeOf<Pattern, PatternKind::MatchClass> {
    Expr* cls = nullptr;
    Patterns patterns;
    Sequence<Identifier> kwd_attrs;
    Patterns kwd_patterns;
};
struct MatchStar : NodeOf<Pattern, PatternKind::MatchStar> {
    Identifier name;  // optional
};
struct MatchAs : NodeOf<Pattern, PatternKind::MatchAs> {
    Pattern* pattern = nullptr;  // both are optional
    Identifier name;
};
struct MatchOr : NodeOf<Pattern, PatternKind::MatchOr> {
    Patterns patterns;
};

// The modes of compile(): "exec", "single" and "eval".
enum class Mode : std::uint8_t { Module, Interactive, Expression, FunctionType };

// A comment `# type: ignore`, with what follows those words.
struct TypeIgnore {
    int lineno = 0;
    std::string_view tag;
};

struct Module {
    Mode kind = Mode::Module;
    Statements body;             // Module, Interactive
    Expr* expression = nullptr;  // the body of an Expression, or what a FunctionType returns
    Expressions argtypes = {};
    Sequence<TypeIgnore*> type_ignores = {};
};

}  // namespace skerry::syntax
