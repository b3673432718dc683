// The methods of int and bool.
#include <bit>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"

namespace skerry::py {
namespace {

New<> read_in_base(Context& cx, Value source, Value base) {
    constexpr Size largest_base = 36;
    if (source.empty()) return raise<TypeError>(cx, "int() missing string argument");
    const Size radix = TRY(to_clamped_size(cx, base));
    if (radix != 0 && (radix < 2 || radix > largest_base)) {
        return raise<ValueError>(cx, "int() base must be >= 2 and <= 36, or 0");
    }
    const bool is_text = is<Str>(source) || is<Bytes>(source) || is<ByteArray>(source);
    if (!is_text) return raise<TypeError>(cx, "int() can't convert non-string with explicit base");
    return int_from_text(cx, source, static_cast<int>(radix));
}

New<> create(Context& cx, Type& type, Value source, Value base) {
    Ref<> number = Value::small(0);
    if (!base.empty()) {
        number = TRY(read_in_base(cx, source, base));
    } else if (!source.empty()) {
        number = TRY(to_int(cx, source));
    }
    return copy_int_as(cx, type, number);
}

template <BinarySlot operation>
New<> binary(Context& cx, Value left, Value right) {
    if (!is_int(left) || !is_int(right)) return not_implemented;
    return operation(cx, left, right);
}

// A bitwise operation, which gives a bool for two bools.
template <BinarySlot operation>
New<> logical(Context& cx, Value left, Value right) {
    Ref<> result = TRY(binary<operation>(cx, left, right));
    if (!left.is_bool() || !right.is_bool()) return result;
    return Value::boolean(result != Value::small(0));
}

New<> divide_with_remainder(Context& cx, Value left, Value right) {
    Ref<> quotient;
    Ref<> remainder;
    TRY(int_divmod(cx, left, right, &quotient, &remainder));
    return tuple_of(cx, quotient, remainder);
}

New<> modular_power(Context& cx, Value base, Value exponent, Value modulus) {
    if (!is_int(base) || !is_int(exponent) || !is_int(modulus)) return not_implemented;
    return int_modular_power(cx, base, exponent, modulus);
}

New<> compare_with(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is_int(other)) return not_implemented;
    return Value::boolean(holds(op, compare_ints(self, other), 0));
}

New<> exact(Context& cx, Value self) { return copy_int_as(cx, type_for<Int>, self); }

New<> as_float(Context& cx, Value self) {
    const double number = TRY(int_to_double(cx, self));
    return Value::real(number);
}

// A tie goes to the even multiple.
New<> nearest_multiple(Context& cx, Value number, Value unit) {
    Ref<> quotient;
    Ref<> remainder;
    TRY(int_divmod(cx, number, unit, &quotient, &remainder));
    const Ref<> twice_remainder = TRY(int_add(cx, remainder, remainder));
    const int side = compare_ints(twice_remainder, unit);
    const bool rounds_up = side > 0 || (side == 0 && int_low_bits(quotient) % 2 == 1);
    if (rounds_up) quotient = TRY(int_add(cx, quotient, Value::small(1)));
    return int_multiply(cx, quotient, unit);
}

New<> round_to(Context& cx, Value self, Value digits) {
    if (digits.is_none()) return exact(cx, self);
    const Size places = TRY(to_clamped_size(cx, digits));
    if (places >= 0) return exact(cx, self);
    // Spares working out a power of ten that is far larger than the number.
    if (places < -int_bit_length(self)) return Value::small(0);
    const Ref<> zeros = TRY(make_int(cx, -places));
    const Ref<> unit = TRY(int_power(cx, Value::small(10), zeros));
    return nearest_multiple(cx, self, unit);
}

Size count_ones(Context& /*cx*/, Value self) {
    const IntView view(self);
    Size count = 0;
    for (Size index = 0; index < view.size; ++index) count += std::popcount(view.limbs[index]);
    return count;
}

std::size_t size_in_memory(Context& /*cx*/, Value self) { return sizeof(BoxedInt) + IntView(self).size * sizeof(Limb); }

New<Str> format_by_text(Context& cx, Value self, Str& text) {
    if (text.length == 0) return to_str(cx, self);
    const FormatSpec spec = TRY(FormatSpec::parse(cx, text, self, 'd', '>'));
    return format_int(cx, self, spec);
}

Result<bool> is_little_endian(Context& cx, const Str& order) {
    if (order.equals("little")) return true;
    if (order.equals("big")) return false;
    return raise<ValueError>(cx, "byteorder must be either 'little' or 'big'");
}

New<> as_bytes(Context& cx, Value self, Size length, Str& order, bool is_signed) {
    const bool little_endian = TRY(is_little_endian(cx, order));
    if (length < 0) return raise<ValueError>(cx, "length argument must be non-negative");
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, length));
    TRY(int_to_bytes(cx, self, bytes->data, length, little_endian, is_signed));
    return bytes;
}

New<> from_bytes(Context& cx, Type& type, Value source, Str& order, bool is_signed) {
    const bool little_endian = TRY(is_little_endian(cx, order));
    const Ref<Bytes> bytes = TRY(to_bytes(cx, source));
    Ref<> number = TRY(int_from_bytes(cx, bytes->view(), little_endian, is_signed));
    if (&type == &type_for<Int>) return number;
    return call(cx, type, number);
}

void define_slots(Slots& slots) {
    slots.binary[BinaryOp::add] = binary<int_add>;
    slots.binary[BinaryOp::subtract] = binary<int_subtract>;
    slots.binary[BinaryOp::multiply] = binary<int_multiply>;
    slots.binary[BinaryOp::true_divide] = binary<int_true_divide>;
    slots.binary[BinaryOp::floor_divide] = binary<int_floor_divide>;
    slots.binary[BinaryOp::remainder] = binary<int_remainder>;
    slots.binary[BinaryOp::power] = binary<int_power>;
    slots.binary[BinaryOp::shift_left] = binary<int_shift_left>;
    slots.binary[BinaryOp::shift_right] = binary<int_shift_right>;
    slots.binary[BinaryOp::bit_and] = binary<int_and>;
    slots.binary[BinaryOp::bit_or] = binary<int_or>;
    slots.binary[BinaryOp::bit_xor] = binary<int_xor>;
    slots.binary[BinaryOp::divmod] = binary<divide_with_remainder>;
    slots.modular_power = modular_power;
    slots.unary[UnaryOp::negative] = int_negate;
    slots.unary[UnaryOp::positive] = exact;
    slots.unary[UnaryOp::invert] = int_invert;
    slots.unary[UnaryOp::absolute] = int_absolute;
    slots.to_int = exact;
    slots.to_index = exact;
    slots.to_float = as_float;
    slots.truth = [](Context&, Value self) -> Result<bool> { return int_sign(self) != 0; };
    slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return hash_int(self); };
    slots.repr = [](Context& cx, Value self) { return int_to_str(cx, self); };
    slots.compare = compare_with;
}

void define_int(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::variable_size | Type::matches_self);
    type.constructor("(x=<absent>, /, base=<absent>)", create);
    define_slots(type.slots);
    for (const char* name : {"conjugate()", "__trunc__()", "__floor__()", "__ceil__()"}) type.method(name, exact);
    type.property("real", exact);
    type.property("numerator", exact);
    type.property("imag", [](Context&, Value) { return 0; });
    type.property("denominator", [](Context&, Value) { return 1; });
    type.method("as_integer_ratio()", [](Context& cx, Value self) { return pack(cx, exact(cx, self), 1); });
    type.method("__getnewargs__()", [](Context& cx, Value self) { return pack(cx, exact(cx, self)); });
    type.method("__round__(ndigits=None, /)", round_to);
    type.method("__sizeof__()", size_in_memory);
    type.method("bit_length()", [](Context&, Value self) { return int_bit_length(self); });
    type.method("bit_count()", count_ones);
    type.method("__format__(format_spec, /)", format_by_text);
    type.method("to_bytes(length=1, byteorder='big', *, signed=False)", as_bytes);
    type.class_method("from_bytes(bytes, byteorder='big', *, signed=False)", from_bytes);
}

void define_bool(TypeBuilder& type) {
    type.constructor("(x=False, /)", [](Context&, Type&, bool truth) { return truth; });
    type.slots.repr = [](Context&, Value self) -> New<Str> { return self == true_value ? "True"_name : "False"_name; };
    type.slots.binary[BinaryOp::bit_and] = logical<int_and>;
    type.slots.binary[BinaryOp::bit_or] = logical<int_or>;
    type.slots.binary[BinaryOp::bit_xor] = logical<int_xor>;
}

const BuiltinType<Int, BoxedInt> int_type{"int", define_int};
const BuiltinType<Bool, BoxedInt> bool_type{"bool", type_for<Int>, define_bool};

}  // namespace
}  // namespace skerry::py
