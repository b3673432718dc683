// Making Decimals from other values: exactly by `Decimal()`, and rounded by `Context.create_decimal`.
#include "modules/decimal/conversion.hpp"
#include "modules/decimal/objects.hpp"
#include "modules/decimal/text.hpp"

namespace skerry::py::decimals {
namespace {

Outcome convert(Operation& op, DecimalContext& context, Value value, Syntax syntax) {
    if (is<Str>(value)) return parse_number(op, value.as<Str>(), syntax);
    if (is<Tuple>(value) || is<List>(value)) return number_from_parts(op.cx, value);
    if (!is_float(value)) return to_operand(op.cx, value);
    TRY(report(op.cx, context, condition::float_operation));
    return number_from_double(op.cx, float_value(value));
}

New<> create_exactly(Context& cx, Type& type, Value value, Value given_context) {
    const Ref<DecimalContext> context = TRY(context_or_current(cx, given_context));
    if (&type == &type_for<Decimal> && is_exactly<Decimal>(value)) return value;
    Operation op(cx, context->settings);
    Number number = TRY(convert(op, *context, value, Syntax::lenient));
    if (number.exponent < min_etiny || number.adjusted() > max_emax) number = op.invalid();
    TRY(report(cx, *context, op.conditions));
    return make_as<Decimal>(cx, type, std::move(number));
}

New<> create_rounded(Context& cx, DecimalContext& self, Value value) {
    return evaluate(cx, self, [&](Operation& op) -> Outcome {
        Number number = TRY(convert(op, self, value, Syntax::strict));
        const bool has_payload = number.is_nan() && !number.coefficient.is_zero();
        if (has_payload && number.digits() > op.longest_payload()) return op.invalid(condition::conversion_syntax);
        return fit(op, std::move(number));
    });
}

Outcome convert_float(Context& cx, Value value) {
    if (is_int(value)) return number_from_int(cx, value);
    if (is_float(value)) return number_from_double(cx, float_value(value));
    return raise<TypeError>(cx, "argument must be int or float");
}

New<> from_float(Context& cx, Type& type, Value value) {
    TRY(register_as_number(cx));  // the one way to a Decimal that needs no context
    const Ref<> made = TRY(make_decimal(cx, TRY(convert_float(cx, value))));
    return &type == &type_for<Decimal> ? New<>(made) : call(cx, type, made);
}

New<> from_float_rounded(Context& cx, DecimalContext& self, Value value) {
    return evaluate(cx, self, [&](Operation& op) -> Outcome { return fit(op, TRY(convert_float(cx, value))); });
}

void define_constructors(TypeBuilder& type) {
    type.constructor("(value='0', context=None)", create_exactly);
    type.class_method("from_float(f, /)", from_float);
}

void define_factories(TypeBuilder& type) {
    type.method("create_decimal(num='0', /)", create_rounded);
    type.method("create_decimal_from_float(f, /)", from_float_rounded);
}

const BuiltinMethods<Decimal> constructors{define_constructors};
const BuiltinMethods<DecimalContext> factories{define_factories};

}  // namespace

Outcome to_operand(Context& cx, Value value) {
    if (is_int(value)) return number_from_int(cx, value);
    if (is<Decimal>(value)) return value.as<Decimal>().number;
    return raise<TypeError>(cx, "conversion from {} to Decimal is not supported", type_name(value));
}

}  // namespace skerry::py::decimals
