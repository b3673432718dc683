#include "eval/compile/folding.hpp"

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

std::optional<Literal> combine(Operator op, std::int64_t left, std::int64_t right) {
    std::int64_t result = 1;
    bool failed = false;
    switch (op) {
        case Operator::Add: failed = __builtin_add_overflow(left, right, &result); break;
        case Operator::Sub: failed = __builtin_sub_overflow(left, right, &result); break;
        case Operator::Mult: failed = __builtin_mul_overflow(left, right, &result); break;
        case Operator::BitOr: result = left | right; break;
        case Operator::LShift:
            failed = right < 0 || right > 62 || __builtin_mul_overflow(left, std::int64_t{1} << right, &result);
            break;
        case Operator::Pow:
            for (failed = right < 0 || right > 62; !failed && right > 0; --right)
                failed = __builtin_mul_overflow(result, left, &result);
            break;
        default: failed = true;
    }
    return failed ? std::nullopt : std::optional(integer_literal(result));
}

}  // namespace

Literal literal_of(const Constant& constant) {
    Literal literal{.integer = constant.integer,
                    .real = constant.real,
                    .imaginary = constant.imaginary,
                    .text = std::string(constant.text)};
    constexpr Kind kinds[] = {Kind::none,    Kind::boolean,     Kind::boolean, Kind::ellipsis,
                              Kind::integer, Kind::big_integer, Kind::real,    Kind::complex,
                              Kind::str,     Kind::bytes,       Kind::tuple,   Kind::frozen_set};
    literal.kind = kinds[static_cast<int>(constant.kind)];
    if (literal.kind == Kind::boolean) literal.integer = constant.kind == Constant::Kind::True ? 1 : 0;
    if (literal.kind == Kind::big_integer && constant.base != 10) {
        literal.text.insert(literal.text.starts_with('-') ? 1 : 0, constant.base == 16  ? "0x"
                                                                   : constant.base == 8 ? "0o"
                                                                                        : "0b");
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
    if (const auto* unary = expression.as_if<UnaryOp>(); unary != nullptr && unary->op == UnaryOperator::USub) {
        const std::optional<Literal> operand = fold(*unary->operand, depth + 1);
        return operand ? negate(*operand) : std::nullopt;
    }
    const auto* binary = expression.as_if<BinOp>();
    const std::optional<Literal> right = binary != nullptr ? fold(*binary->right, depth + 1) : std::nullopt;
    const std::optional<Literal> left =
        right && right->kind == Kind::integer ? fold(*binary->left, depth + 1) : std::nullopt;
    return left && right && left->kind == Kind::integer ? combine(binary->op, left->integer, right->integer)
                                                        : std::nullopt;
}

}  // namespace skerry::compile
