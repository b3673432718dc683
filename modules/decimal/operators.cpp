// Python's operators on Decimals. They work under the current context.
#include "eval/object/numbers/complex.hpp"
#include "modules/decimal/conversion.hpp"
#include "modules/decimal/objects.hpp"

namespace skerry::py::decimals {
namespace {

const Number& number_in(Value decimal) { return decimal.as<Decimal>().number; }

New<> apply_to_mixed(Context& cx, BinaryOperation operation, Value left, Value right) {
    if (!is_operand(left) || !is_operand(right)) return not_implemented;
    return evaluate_binary(cx, *TRY(current_context(cx)), operation, left, right);
}

template <BinaryOperation operation>
New<> binary_operator(Context& cx, Value left, Value right) {
    if (!is_exactly<Decimal>(left) || !is_exactly<Decimal>(right)) return apply_to_mixed(cx, operation, left, right);
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return evaluate(cx, *context, [&](Operation& op) { return operation(op, number_in(left), number_in(right)); });
}

template <UnaryOperation operation>
New<> unary_operator(Context& cx, Value self) {
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return evaluate_unary(cx, *context, operation, self);
}

New<> divmod_operator(Context& cx, Value left, Value right) {
    if (!is_operand(left) || !is_operand(right)) return not_implemented;
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return evaluate_divmod(cx, *context, left, right);
}

New<> power_operator(Context& cx, Value base, Value exponent, Value modulus) {
    if (!is_operand(base) || !is_operand(exponent)) return not_implemented;
    if (!modulus.is_none() && !is_operand(modulus)) return not_implemented;
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return evaluate_power(cx, *context, base, exponent, modulus);
}

New<> compare_numbers(Context& cx, const Number& left, const Number& right, CompareOp op) {
    if (!left.is_nan() && !right.is_nan()) return Value::boolean(holds(op, TRY(numeric_order(cx, left, right)), 0));
    if (!is_equality(op) || left.is_signaling() || right.is_signaling()) {
        TRY(report(cx, *TRY(current_context(cx)), condition::invalid_operation));
    }
    return Value::boolean(op == CompareOp::not_equal);
}

// A test for equality sets the flag, but is never trapped.
New<> compare_with_double(Context& cx, const Number& left, double right, CompareOp op) {
    const Ref<DecimalContext> context = TRY(current_context(cx));
    context->flags |= condition::float_operation;
    if (!is_equality(op)) TRY(report(cx, *context, condition::float_operation));
    return compare_numbers(cx, left, TRY(number_from_double(cx, right)), op);
}

// Both sides are multiplied by the denominator.
New<> compare_with_rational(Context& cx, Number left, Value right, CompareOp op) {
    const Number numerator = TRY(to_operand(cx, TRY(get_attribute(cx, right, "numerator"_name))));
    const Number denominator = TRY(to_operand(cx, TRY(get_attribute(cx, right, "denominator"_name))));
    if (left.is_finite()) left.coefficient = TRY(product_of(cx, left.coefficient, denominator.coefficient));
    return compare_numbers(cx, left, numerator, op);
}

Result<bool> is_rational(Context& cx, Value value) {
    Ref<>& rational = cx.interpreter.state<ModuleState>().rational_class;
    if (rational.empty()) rational = TRY(import_attribute(cx, "numbers", "Rational"));
    return is_instance(cx, value, Ref<>(rational));
}

New<> compare_operator(Context& cx, Value self, Value other, CompareOp op) {
    const Number& left = number_in(self);
    if (is<Decimal>(other)) return compare_numbers(cx, left, number_in(other), op);
    if (is_int(other)) return compare_numbers(cx, left, TRY(number_from_int(cx, other)), op);
    if (is_float(other)) return compare_with_double(cx, left, float_value(other), op);
    if (const Complex* complex = cast<Complex>(other)) {
        if (!is_equality(op) || complex->value.imaginary != 0) return not_implemented;
        return compare_with_double(cx, left, complex->value.real, op);
    }
    if (other.is_none() || !TRY(is_rational(cx, other))) return not_implemented;
    return compare_with_rational(cx, left, other, op);
}

void define_operators(TypeBuilder& type) {
    Slots& slots = type.slots;
    slots.binary[BinaryOp::add] = binary_operator<add>;
    slots.binary[BinaryOp::subtract] = binary_operator<subtract>;
    slots.binary[BinaryOp::multiply] = binary_operator<multiply>;
    slots.binary[BinaryOp::true_divide] = binary_operator<divide>;
    slots.binary[BinaryOp::floor_divide] = binary_operator<divide_integer>;
    slots.binary[BinaryOp::remainder] = binary_operator<remainder>;
    slots.binary[BinaryOp::power] = binary_operator<raise_to_power>;
    slots.binary[BinaryOp::divmod] = divmod_operator;
    slots.modular_power = power_operator;
    slots.unary[UnaryOp::negative] = unary_operator<minus>;
    slots.unary[UnaryOp::positive] = unary_operator<plus>;
    slots.unary[UnaryOp::absolute] = unary_operator<absolute>;
    slots.compare = compare_operator;
}

const BuiltinMethods<Decimal> operators{define_operators};

}  // namespace

New<> evaluate_unary(Context& cx, DecimalContext& context, UnaryOperation operation, Value operand) {
    const Number number = TRY(to_operand(cx, operand));
    return evaluate(cx, context, [&](Operation& op) { return operation(op, number); });
}

New<> evaluate_binary(Context& cx, DecimalContext& context, BinaryOperation operation, Value left, Value right) {
    const Number first = TRY(to_operand(cx, left));
    const Number second = TRY(to_operand(cx, right));
    return evaluate(cx, context, [&](Operation& op) { return operation(op, first, second); });
}

New<> evaluate_divmod(Context& cx, DecimalContext& context, Value left, Value right) {
    const Number dividend = TRY(to_operand(cx, left));
    const Number divisor = TRY(to_operand(cx, right));
    Operation op(cx, context.settings);
    QuotientAndRemainder result = TRY(divide_with_remainder(op, dividend, divisor));
    TRY(report(cx, context, op.conditions));
    const Ref<> quotient = TRY(make_decimal(cx, std::move(result.quotient)));
    const Ref<> rest = TRY(make_decimal(cx, std::move(result.remainder)));
    return tuple_of(cx, quotient, rest);
}

New<> evaluate_power(Context& cx, DecimalContext& context, Value base, Value exponent, Value modulus) {
    if (modulus.is_none()) return evaluate_binary(cx, context, raise_to_power, base, exponent);
    const Number first = TRY(to_operand(cx, base));
    const Number second = TRY(to_operand(cx, exponent));
    const Number third = TRY(to_operand(cx, modulus));
    return evaluate(cx, context, [&](Operation& op) { return modular_power(op, first, second, third); });
}

}  // namespace skerry::py::decimals
