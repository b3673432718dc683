// The arithmetic and the ordering of timedeltas. It is exact, and a result is rounded once, with a half going to even.
#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {
namespace {

Raised raise_zero_divisor(Context& cx) { return raise<ZeroDivisionError>(cx, "integer division or modulo by zero"); }

bool are_deltas(Value left, Value right) { return is<Delta>(left) && is<Delta>(right); }
New<> total_as_int(Context& cx, Value delta) { return make_wide_int(cx, delta.as<Delta>().total()); }

template <int sign>
New<> add(Context& cx, Value left, Value right) {
    if (!are_deltas(left, right)) return not_implemented;
    const auto& first = left.as<Delta>();
    const auto& second = right.as<Delta>();
    return make_delta(cx, first.days + Size{sign} * second.days, first.seconds + sign * second.seconds,
                      first.microseconds + sign * second.microseconds);
}

New<> with_sign(Context& cx, Value self, Size sign) {
    const auto& delta = self.as<Delta>();
    return make_delta(cx, sign * delta.days, sign * delta.seconds, sign * delta.microseconds);
}

// The timedelta nearest to a quotient of exact ints.
New<> nearest_delta(Context& cx, Value dividend, Value divisor) {
    const Ref<> parts = TRY(binary_op(cx, BinaryOp::divmod, dividend, divisor));
    Ref<> quotient = parts.as<Tuple>()[0];
    const Value remainder = parts.as<Tuple>()[1];
    const Ref<> doubled = TRY(binary_op(cx, BinaryOp::add, remainder, remainder));
    // The remainder has the divisor's sign.
    const Ref<> excess = TRY(binary_op(cx, BinaryOp::subtract, doubled, divisor));
    const int past_half = int_sign(excess) * int_sign(divisor);
    const bool is_odd = (IntView(quotient).limb(0) & 1) != 0;
    if (past_half > 0 || (past_half == 0 && is_odd))
        quotient = TRY(binary_op(cx, BinaryOp::add, quotient, Value::small(1)));
    return delta_from_int(cx, quotient);
}

New<> scale(Context& cx, Value delta, Value numerator, Value denominator) {
    const Ref<> product = TRY(binary_op(cx, BinaryOp::multiply, TRY(total_as_int(cx, delta)), numerator));
    return nearest_delta(cx, product, denominator);
}

// A float's numerator and denominator, as exact ints. A subclass may give anything.
New<Tuple> ratio_of(Context& cx, Value number) {
    const Ref<> ratio = TRY(call_method(cx, number, "as_integer_ratio"_name));
    const Tuple* parts = cast<Tuple>(ratio);
    if (parts == nullptr) {
        return raise<TypeError>(cx, "unexpected return type from as_integer_ratio(): expected tuple, got '{}'",
                                type_name(ratio));
    }
    if (parts->size != 2) return raise<ValueError>(cx, "as_integer_ratio() must return a 2-tuple");
    const Ref<> numerator = TRY(to_index(cx, (*parts)[0]));
    const Ref<> denominator = TRY(to_index(cx, (*parts)[1]));
    return tuple_of(cx, numerator, denominator);
}

New<> multiply(Context& cx, Value left, Value right) {
    const bool is_left = is<Delta>(left);
    const Value delta = is_left ? left : right;
    const Value factor = is_left ? right : left;
    // A total has at most 67 bits, and a small int 50.
    if (factor.is_small()) return delta_from_total(cx, delta.as<Delta>().total() * factor.as_small());
    if (is_int(factor)) return scale(cx, delta, TRY(to_index(cx, factor)), Value::small(1));
    if (!is_float(factor)) return not_implemented;
    const Ref<Tuple> ratio = TRY(ratio_of(cx, factor));
    return scale(cx, delta, (*ratio)[0], (*ratio)[1]);
}

New<> true_divide(Context& cx, Value left, Value right) {
    if (!is<Delta>(left)) return not_implemented;
    if (is<Delta>(right)) return divide_to_float(cx, left.as<Delta>().total(), right.as<Delta>().total());
    if (is_int(right)) return scale(cx, left, Value::small(1), TRY(to_index(cx, right)));
    if (!is_float(right)) return not_implemented;
    const Ref<Tuple> ratio = TRY(ratio_of(cx, right));
    return scale(cx, left, (*ratio)[1], (*ratio)[0]);
}

New<> whole_quotient(Context& cx, Value left, Value right) {
    if (!is<Delta>(left)) return not_implemented;
    if (is_int(right)) {
        const Ref<> divisor = TRY(to_index(cx, right));
        const Ref<> quotient = TRY(binary_op(cx, BinaryOp::floor_divide, TRY(total_as_int(cx, left)), divisor));
        return delta_from_int(cx, quotient);
    }
    if (!is<Delta>(right)) return not_implemented;
    const Wide divisor = right.as<Delta>().total();
    if (divisor == 0) return raise_zero_divisor(cx);
    return make_wide_int(cx, floor_divide(left.as<Delta>().total(), divisor));
}

New<> remainder_of(Context& cx, Value left, Value right) {
    if (!are_deltas(left, right)) return not_implemented;
    const Wide divisor = right.as<Delta>().total();
    if (divisor == 0) return raise<ZeroDivisionError>(cx, "integer modulo by zero");
    return delta_from_total(cx, floor_modulo(left.as<Delta>().total(), divisor));
}

New<> quotient_and_remainder(Context& cx, Value left, Value right) {
    if (!are_deltas(left, right)) return not_implemented;
    const Ref<> quotient = TRY(whole_quotient(cx, left, right));
    const Ref<> remainder = TRY(remainder_of(cx, left, right));
    return tuple_of(cx, quotient, remainder);
}

New<> compare_deltas(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is<Delta>(other)) return not_implemented;
    return Value::boolean(holds(op, self.as<Delta>().total(), other.as<Delta>().total()));
}

void define_operators(TypeBuilder& type) {
    Slots& slots = type.slots;
    slots.binary[BinaryOp::add] = add<1>;
    slots.binary[BinaryOp::subtract] = add<-1>;
    slots.binary[BinaryOp::multiply] = multiply;
    slots.binary[BinaryOp::true_divide] = true_divide;
    slots.binary[BinaryOp::floor_divide] = whole_quotient;
    slots.binary[BinaryOp::remainder] = remainder_of;
    slots.binary[BinaryOp::divmod] = quotient_and_remainder;
    slots.unary[UnaryOp::positive] = [](Context& cx, Value self) { return with_sign(cx, self, 1); };
    slots.unary[UnaryOp::negative] = [](Context& cx, Value self) { return with_sign(cx, self, -1); };
    slots.unary[UnaryOp::absolute] = [](Context& cx, Value self) {
        return with_sign(cx, self, self.as<Delta>().days < 0 ? -1 : 1);
    };
    slots.compare = compare_deltas;
    slots.truth = [](Context&, Value self) -> Result<bool> { return self.as<Delta>().total() != 0; };
    slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
        return hash_count(static_cast<Size>(self.as<Delta>().total()));
    };
}

const BuiltinMethods<Delta> delta_operators{define_operators};

}  // namespace

New<> divide_to_float(Context& cx, Wide dividend, Wide divisor) {
    constexpr Wide exact_limit = Wide{1} << 53;
    const auto is_exact = [](Wide number) { return number >= -exact_limit && number <= exact_limit; };
    const auto narrow = [](Wide number) { return static_cast<double>(static_cast<Size>(number)); };
    if (divisor != 0 && is_exact(dividend) && is_exact(divisor)) return Value::real(narrow(dividend) / narrow(divisor));
    const Ref<> left = TRY(make_wide_int(cx, dividend));
    const Ref<> right = TRY(make_wide_int(cx, divisor));
    return binary_op(cx, BinaryOp::true_divide, left, right);
}

}  // namespace skerry::py::dates
