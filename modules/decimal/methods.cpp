// The named operations. Most are methods twice over: `x.name(y, context=None)` and `context.name(x, y)`.
#include "modules/decimal/objects.hpp"
#include "modules/decimal/text.hpp"

namespace skerry::py::decimals {
namespace {

using Test = bool (Number::*)() const;
// What a number is under a context. It signals nothing.
using Description = New<> (*)(Context&, const DecimalContext&, const Number&);

Outcome copy_unchanged(Operation& /*op*/, const Number& number) { return number; }

Outcome copy_absolute(Operation& /*op*/, const Number& number) { return number.with_sign(false); }

Outcome copy_negated(Operation& /*op*/, const Number& number) { return number.with_sign(!number.negative); }

Outcome copy_sign(Operation& /*op*/, const Number& number, const Number& source) {
    return number.with_sign(source.negative);
}

New<> is_normal(Context& /*cx*/, const DecimalContext& context, const Number& number) {
    return Value::boolean(number.is_finite() && !number.is_zero() && number.adjusted() >= context.settings.emin);
}

New<> is_subnormal(Context& /*cx*/, const DecimalContext& context, const Number& number) {
    return Value::boolean(number.is_finite() && !number.is_zero() && number.adjusted() < context.settings.emin);
}

New<> class_of(Context& cx, const DecimalContext& context, const Number& number) {
    if (number.is_nan()) return number.is_quiet() ? "NaN"_name : "sNaN"_name;
    std::string_view name = number.adjusted() < context.settings.emin ? "Subnormal" : "Normal";
    if (number.is_zero()) name = "Zero";
    if (number.is_infinite()) name = "Infinity";
    return format_str(cx, number.negative ? "-{}" : "+{}", name);
}

template <Notation notation>
New<> to_text(Context& cx, const DecimalContext& context, const Number& number) {
    return number_to_str(cx, number, notation, context.capitals);
}

New<> radix(Context& cx, Value /*self*/) { return make_decimal(cx, Number::of(10)); }

Result<bool> same_quantum(Context& cx, DecimalContext& /*context*/, Value left, Value right) {
    const Number first = TRY(to_operand(cx, left));
    const Number second = TRY(to_operand(cx, right));
    if (first.is_nan()) return second.is_nan();
    return first.kind == second.kind && first.exponent == second.exponent;
}

New<> fused_multiply_add(Context& cx, DecimalContext& context, Value left, Value right, Value addend) {
    const Number first = TRY(to_operand(cx, left));
    const Number second = TRY(to_operand(cx, right));
    const Number third = TRY(to_operand(cx, addend));
    return evaluate(cx, context, [&](Operation& op) { return multiply_add(op, first, second, third); });
}

// The methods of Decimal.

template <UnaryOperation operation>
New<> unary(Context& cx, Value self, Value context) {
    return evaluate_unary(cx, *TRY(context_or_current(cx, context)), operation, self);
}

template <BinaryOperation operation>
New<> binary(Context& cx, Value self, Value other, Value context) {
    return evaluate_binary(cx, *TRY(context_or_current(cx, context)), operation, self, other);
}

template <Test test>
bool passes(Context& /*cx*/, Decimal& self) {
    return (self.number.*test)();
}

template <Description description>
New<> describe(Context& cx, Decimal& self, Value context) {
    return description(cx, *TRY(context_or_current(cx, context)), self.number);
}

template <UnaryOperation operation>
New<> with_rounding(Context& cx, Decimal& self, Value rounding, Value given_context) {
    const Ref<DecimalContext> context = TRY(context_or_current(cx, given_context));
    return evaluate(cx, *context, [&](Operation& op) -> Outcome {
        if (!rounding.is_none()) op.rounding = TRY(rounding_named(cx, rounding));
        return operation(op, self.number);
    });
}

New<> quantize_with_rounding(Context& cx, Decimal& self, Value pattern, Value rounding, Value given_context) {
    const Ref<DecimalContext> context = TRY(context_or_current(cx, given_context));
    return evaluate(cx, *context, [&](Operation& op) -> Outcome {
        if (!rounding.is_none()) op.rounding = TRY(rounding_named(cx, rounding));
        if (is_exactly<Decimal>(pattern)) return quantize(op, self.number, pattern.as<Decimal>().number);
        return quantize(op, self.number, TRY(to_operand(cx, pattern)));
    });
}

void define_decimal_arithmetic(TypeBuilder& type) {
    type.method("exp(context=None)", unary<exponential>);
    type.method("ln(context=None)", unary<natural_logarithm>);
    type.method("log10(context=None)", unary<common_logarithm>);
    type.method("sqrt(context=None)", unary<square_root>);
    type.method("logb(context=None)", unary<exponent_of>);
    type.method("logical_invert(context=None)", unary<logical_invert>);
    type.method("next_minus(context=None)", unary<next_minus>);
    type.method("next_plus(context=None)", unary<next_plus>);
    type.method("normalize(context=None)", unary<normalize>);
    type.method("compare(other, context=None)", binary<compare_quietly>);
    type.method("compare_signal(other, context=None)", binary<compare_signal>);
    type.method("compare_total(other, context=None)", binary<compare_total>);
    type.method("compare_total_mag(other, context=None)", binary<compare_total_magnitude>);
    type.method("copy_sign(other, context=None)", binary<copy_sign>);
    type.method("max(other, context=None)", binary<maximum>);
    type.method("max_mag(other, context=None)", binary<maximum_magnitude>);
    type.method("min(other, context=None)", binary<minimum>);
    type.method("min_mag(other, context=None)", binary<minimum_magnitude>);
    type.method("next_toward(other, context=None)", binary<next_toward>);
    type.method("remainder_near(other, context=None)", binary<remainder_near>);
    type.method("logical_and(other, context=None)", binary<logical_and>);
    type.method("logical_or(other, context=None)", binary<logical_or>);
    type.method("logical_xor(other, context=None)", binary<logical_xor>);
    type.method("rotate(other, context=None)", binary<rotate>);
    type.method("scaleb(other, context=None)", binary<scale_by>);
    type.method("shift(other, context=None)", binary<shift>);
    type.method("to_integral(rounding=None, context=None)", with_rounding<to_integral_value>);
    type.method("to_integral_value(rounding=None, context=None)", with_rounding<to_integral_value>);
    type.method("to_integral_exact(rounding=None, context=None)", with_rounding<to_integral_exact>);
    type.method("quantize(exp, rounding=None, context=None)", quantize_with_rounding);
    type.method("fma(other, third, context=None)",
                [](Context& cx, Value self, Value other, Value third, Value context) -> New<> {
                    return fused_multiply_add(cx, *TRY(context_or_current(cx, context)), self, other, third);
                });
    type.method("copy_abs()",
                [](Context& cx, Decimal& self) { return make_decimal(cx, self.number.with_sign(false)); });
    type.method("copy_negate()", [](Context& cx, Decimal& self) {
        return make_decimal(cx, self.number.with_sign(!self.number.negative));
    });
}

void define_decimal_queries(TypeBuilder& type) {
    type.method("is_finite()", passes<&Number::is_finite>);
    type.method("is_infinite()", passes<&Number::is_infinite>);
    type.method("is_nan()", passes<&Number::is_nan>);
    type.method("is_qnan()", passes<&Number::is_quiet>);
    type.method("is_snan()", passes<&Number::is_signaling>);
    type.method("is_signed()", passes<&Number::is_signed>);
    type.method("is_zero()", passes<&Number::is_zero>);
    type.method("is_normal(context=None)", describe<is_normal>);
    type.method("is_subnormal(context=None)", describe<is_subnormal>);
    type.method("number_class(context=None)", describe<class_of>);
    type.method("to_eng_string(context=None)", describe<to_text<Notation::engineering>>);
    type.method("is_canonical()", [](Context&, Decimal&) { return true; });
    type.method("radix()", radix);
    type.method("same_quantum(other, context=None)",
                [](Context& cx, Value self, Value other, Value context) -> Result<bool> {
                    return same_quantum(cx, *TRY(context_or_current(cx, context)), self, other);
                });
}

// The methods of Context.

template <UnaryOperation operation>
New<> unary_in(Context& cx, DecimalContext& self, Value operand) {
    return evaluate_unary(cx, self, operation, operand);
}

template <BinaryOperation operation>
New<> binary_in(Context& cx, DecimalContext& self, Value left, Value right) {
    return evaluate_binary(cx, self, operation, left, right);
}

template <Test test>
Result<bool> passes_in(Context& cx, DecimalContext& /*self*/, Value operand) {
    const Number number = TRY(to_operand(cx, operand));
    return (number.*test)();
}

template <Description description>
New<> describe_in(Context& cx, DecimalContext& self, Value operand) {
    return description(cx, self, TRY(to_operand(cx, operand)));
}

New<> canonical(Context& cx, DecimalContext& /*self*/, Value operand) {
    if (!is<Decimal>(operand)) return raise<TypeError>(cx, "argument must be a Decimal");
    return operand;
}

void define_context_arithmetic(TypeBuilder& type) {
    type.method("exp(x, /)", unary_in<exponential>);
    type.method("ln(x, /)", unary_in<natural_logarithm>);
    type.method("log10(x, /)", unary_in<common_logarithm>);
    type.method("sqrt(x, /)", unary_in<square_root>);
    type.method("logb(x, /)", unary_in<exponent_of>);
    type.method("logical_invert(x, /)", unary_in<logical_invert>);
    type.method("next_minus(x, /)", unary_in<next_minus>);
    type.method("next_plus(x, /)", unary_in<next_plus>);
    type.method("normalize(x, /)", unary_in<normalize>);
    type.method("abs(x, /)", unary_in<absolute>);
    type.method("minus(x, /)", unary_in<minus>);
    type.method("plus(x, /)", unary_in<plus>);
    type.method("_apply(x, /)", unary_in<apply>);
    type.method("to_integral(x, /)", unary_in<to_integral_value>);
    type.method("to_integral_value(x, /)", unary_in<to_integral_value>);
    type.method("to_integral_exact(x, /)", unary_in<to_integral_exact>);
    type.method("copy_abs(x, /)", unary_in<copy_absolute>);
    type.method("copy_negate(x, /)", unary_in<copy_negated>);
    type.method("copy_decimal(x, /)", unary_in<copy_unchanged>);
    type.method("add(x, y, /)", binary_in<add>);
    type.method("subtract(x, y, /)", binary_in<subtract>);
    type.method("multiply(x, y, /)", binary_in<multiply>);
    type.method("divide(x, y, /)", binary_in<divide>);
    type.method("divide_int(x, y, /)", binary_in<divide_integer>);
    type.method("remainder(x, y, /)", binary_in<remainder>);
    type.method("quantize(x, y, /)", binary_in<quantize>);
    type.method("compare(x, y, /)", binary_in<compare_quietly>);
    type.method("compare_signal(x, y, /)", binary_in<compare_signal>);
    type.method("compare_total(x, y, /)", binary_in<compare_total>);
    type.method("compare_total_mag(x, y, /)", binary_in<compare_total_magnitude>);
    type.method("copy_sign(x, y, /)", binary_in<copy_sign>);
    type.method("max(x, y, /)", binary_in<maximum>);
    type.method("max_mag(x, y, /)", binary_in<maximum_magnitude>);
    type.method("min(x, y, /)", binary_in<minimum>);
    type.method("min_mag(x, y, /)", binary_in<minimum_magnitude>);
    type.method("next_toward(x, y, /)", binary_in<next_toward>);
    type.method("remainder_near(x, y, /)", binary_in<remainder_near>);
    type.method("logical_and(x, y, /)", binary_in<logical_and>);
    type.method("logical_or(x, y, /)", binary_in<logical_or>);
    type.method("logical_xor(x, y, /)", binary_in<logical_xor>);
    type.method("rotate(x, y, /)", binary_in<rotate>);
    type.method("scaleb(x, y, /)", binary_in<scale_by>);
    type.method("shift(x, y, /)", binary_in<shift>);
    type.method("divmod(x, y, /)", evaluate_divmod);
    type.method("power(a, b, modulo=None)", evaluate_power);
    type.method("fma(x, y, z, /)", fused_multiply_add);
}

void define_context_queries(TypeBuilder& type) {
    type.method("is_finite(x, /)", passes_in<&Number::is_finite>);
    type.method("is_infinite(x, /)", passes_in<&Number::is_infinite>);
    type.method("is_nan(x, /)", passes_in<&Number::is_nan>);
    type.method("is_qnan(x, /)", passes_in<&Number::is_quiet>);
    type.method("is_snan(x, /)", passes_in<&Number::is_signaling>);
    type.method("is_signed(x, /)", passes_in<&Number::is_signed>);
    type.method("is_zero(x, /)", passes_in<&Number::is_zero>);
    type.method("is_normal(x, /)", describe_in<is_normal>);
    type.method("is_subnormal(x, /)", describe_in<is_subnormal>);
    type.method("number_class(x, /)", describe_in<class_of>);
    type.method("to_eng_string(x, /)", describe_in<to_text<Notation::engineering>>);
    type.method("to_sci_string(x, /)", describe_in<to_text<Notation::scientific>>);
    type.method("canonical(x, /)", canonical);
    type.method("is_canonical(x, /)", [](Context& cx, DecimalContext& self, Value operand) -> Result<bool> {
        TRY(canonical(cx, self, operand));
        return true;
    });
    type.method("radix()", radix);
    type.method("same_quantum(x, y, /)", same_quantum);
}

const BuiltinMethods<Decimal> decimal_arithmetic{define_decimal_arithmetic};
const BuiltinMethods<Decimal> decimal_queries{define_decimal_queries};
const BuiltinMethods<DecimalContext> context_arithmetic{define_context_arithmetic};
const BuiltinMethods<DecimalContext> context_queries{define_context_queries};

}  // namespace
}  // namespace skerry::py::decimals
