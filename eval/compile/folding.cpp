#include "eval/compile/folding.hpp"

#include "eval/syntax/literal_text.hpp"

namespace skerry::compile {
namespace {

using namespace syntax;
using Kind = Literal::Kind;

// Each node of a long chain is asked in turn, so the search must be short for the whole to stay linear.
constexpr int deepest_fold = 12;

std::optional<Literal> negate(Literal value) {
    if (value.kind == Kind::integer && value.integer != INT64_MIN) return integer_literal(-value.integer);
    if (value.kind != Kind::real && value.kind != Kind::complex) return std::nullopt;
    value.real = -value.real;
    if (value.kind == Kind::complex) value.imaginary = -value.imaginary;
    return value;
}

// Any larger shift or exponent overflows, unless the result is too dull to be worth folding.
constexpr std::int64_t largest_exponent = 62;

std::optional<std::int64_t> product(std::int64_t left, std::int64_t right) {
    std::int64_t result = 0;
    if (__builtin_mul_overflow(left, right, &result)) return std::nullopt;
    return result;
}

std::optional<std::int64_t> power(std::int64_t base, std::int64_t exponent) {
    std::optional<std::int64_t> result = 1;
    for (std::int64_t step = 0; result && step < exponent; ++step) result = product(*result, base);
    return result;
}

std::optional<std::int64_t> combine(Operator op, std::int64_t left, std::int64_t right) {
    const bool is_exponent = right >= 0 && right <= largest_exponent;
    std::int64_t result = 0;
    switch (op) {
        case Operator::Add:
            if (__builtin_add_overflow(left, right, &result)) return std::nullopt;
            return result;
        case Operator::Sub:
            if (__builtin_sub_overflow(left, right, &result)) return std::nullopt;
            return result;
        case Operator::Mult: return product(left, right);
        case Operator::BitOr: return left | right;
        case Operator::LShift: return is_exponent ? product(left, std::int64_t{1} << right) : std::nullopt;
        case Operator::Pow: return is_exponent ? power(left, right) : std::nullopt;
        default: return std::nullopt;
    }
}

std::optional<std::int64_t> fold_integer(const Expr& expression, int depth) {
    const std::optional<Literal> value = fold(expression, depth);
    if (!value || value->kind != Kind::integer) return std::nullopt;
    return value->integer;
}

// The right operand goes first: chains lean to the left, so it is the quicker to fail.
std::optional<Literal> fold_binary(const BinOp& node, int depth) {
    const std::optional<std::int64_t> right = fold_integer(*node.right, depth + 1);
    if (!right) return std::nullopt;
    const std::optional<std::int64_t> left = fold_integer(*node.left, depth + 1);
    if (!left) return std::nullopt;
    const std::optional<std::int64_t> result = combine(node.op, *left, *right);
    if (!result) return std::nullopt;
    return integer_literal(*result);
}

std::optional<Literal> fold_unary(const UnaryOp& node, int depth) {
    if (node.op != UnaryOperator::USub) return std::nullopt;
    const std::optional<Literal> operand = fold(*node.operand, depth + 1);
    return operand ? negate(*operand) : std::nullopt;
}

Kind kind_of(const Constant& constant) {
    switch (constant.kind) {
        case Constant::Kind::None: return Kind::none;
        case Constant::Kind::False:
        case Constant::Kind::True: return Kind::boolean;
        case Constant::Kind::Ellipsis: return Kind::ellipsis;
        case Constant::Kind::Int: return Kind::integer;
        case Constant::Kind::BigInt: return Kind::big_integer;
        case Constant::Kind::Float: return Kind::real;
        case Constant::Kind::Complex: return Kind::complex;
        case Constant::Kind::Str: return Kind::str;
        case Constant::Kind::Bytes: return Kind::bytes;
        case Constant::Kind::Tuple: return Kind::tuple;
        case Constant::Kind::FrozenSet: return Kind::frozen_set;
    }
    return Kind::none;
}

}  // namespace

Literal literal_of(const Constant& constant) {
    Literal literal{.kind = kind_of(constant),
                    .integer = constant.integer,
                    .real = constant.real,
                    .imaginary = constant.imaginary,
                    .text = std::string(constant.text)};
    if (literal.kind == Kind::boolean) literal.integer = constant.kind == Constant::Kind::True ? 1 : 0;
    if (literal.kind == Kind::big_integer) {
        const std::size_t after_sign = literal.text.starts_with('-') ? 1 : 0;
        literal.text.insert(after_sign, base_prefix(constant.base));
    }
    for (const Constant& item : constant.items) literal.items.push_back(literal_of(item));
    return literal;
}

std::optional<Literal> fold_items(Expressions items, Kind kind, int depth) {
    Literal literal{.kind = kind};
    for (const Expr* item : items) {
        std::optional<Literal> value = fold(*item, depth + 1);
        if (!value) return std::nullopt;
        literal.items.push_back(std::move(*value));
    }
    return literal;
}

std::optional<Literal> fold(const Expr& expression, int depth) {
    if (const auto* constant = expression.as_if<ConstantExpr>()) return literal_of(constant->value);
    if (depth > deepest_fold) return std::nullopt;
    if (const auto* tuple = expression.as_if<Tuple>()) return fold_items(tuple->elts, Kind::tuple, depth);
    if (const auto* unary = expression.as_if<UnaryOp>()) return fold_unary(*unary, depth);
    if (const auto* binary = expression.as_if<BinOp>()) return fold_binary(*binary, depth);
    return std::nullopt;
}

bool is_constant(const Expr& expression) { return fold(expression).has_value(); }

}  // namespace skerry::compile
