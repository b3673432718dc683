// The methods of int and bool.
#include <bit>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"

namespace skerry::py {
namespace {

New<> create(Context& cx, Type& type, Value source, Value base) {
    if (source.empty() && !base.empty()) return raise<TypeError>(cx, "int() missing string argument");
    if (base.empty()) return copy_int_as(cx, type, source.empty() ? Ref<>(Value::small(0)) : TRY(to_int(cx, source)));
    const Size radix = TRY(to_clamped_size(cx, base));
    if (radix != 0 && (radix < 2 || radix > 36))
        return raise<ValueError>(cx, "int() base must be >= 2 and <= 36, or 0");
    if (!is<Str>(source) && !is<Bytes>(source) && !is<ByteArray>(source))
        return raise<TypeError>(cx, "int() can't convert non-string with explicit base");
    return copy_int_as(cx, type, TRY(int_from_text(cx, source, static_cast<int>(radix))));
}

template <BinarySlot operation>
New<> binary(Context& cx, Value left, Value right) {
    return is_int(left) && is_int(right) ? operation(cx, left, right) : New<>(not_implemented);
}

template <BinarySlot operation>
New<> logical(Context& cx, Value left, Value right) {
    Ref<> result = TRY(binary<operation>(cx, left, right));
    return left.is_bool() && right.is_bool() ? Value::boolean(result != Value::small(0)) : Value(result);
}

New<> divide_with_remainder(Context& cx, Value left, Value right) {
    Ref<> quotient, remainder;
    TRY(int_divmod(cx, left, right, &quotient, &remainder));
    return tuple_of(cx, quotient, remainder);
}

New<> exact(Context& cx, Value self) { return copy_int_as(cx, type_for<Int>, self); }

New<> round_to(Context& cx, Value self, Value digits) {
    const Ref<> places = digits.is_none() ? Ref<>(Value::small(0)) : TRY(to_index(cx, digits));
    if (int_sign(places) >= 0) return exact(cx, self);
    if (TRY(to_clamped_size(cx, places)) < -int_bit_length(self)) return Value::small(0);
    const Ref<> unit = TRY(int_power(cx, Value::small(10), TRY(int_negate(cx, places))));
    Ref<> quotient, remainder;
    TRY(int_divmod(cx, self, unit, &quotient, &remainder));
    const int side = compare_ints(TRY(int_add(cx, remainder, remainder)), unit);
    const bool up = side > 0 || (side == 0 && int_low_bits(quotient) % 2 == 1);
    return int_multiply(cx, TRY(int_add(cx, quotient, Value::boolean(up))), unit);
}

Result<bool> is_little_endian(Context& cx, const Str& order) {
    if (!order.equals("little") && !order.equals("big"))
        return raise<ValueError>(cx, "byteorder must be either 'little' or 'big'");
    return order.equals("little");
}

const BuiltinType<Int, BoxedInt> int_type{
    "int", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::variable_size | Type::matches_self);
        type.constructor("(x=<absent>, /, base=<absent>)", create);
        Slots& slots = type.slots;
        slots.binary = {{binary<int_add>, binary<int_subtract>, binary<int_multiply>, binary<int_true_divide>,
                         binary<int_floor_divide>, binary<int_remainder>, binary<int_power>, binary<int_shift_left>,
                         binary<int_shift_right>, binary<int_and>, binary<int_or>, binary<int_xor>, nullptr,
                         binary<divide_with_remainder>}};
        slots.unary = {{int_negate, exact, int_invert, int_absolute}};
        slots.modular_power = [](Context& cx, Value base, Value exponent, Value modulus) {
            return is_int(base) && is_int(exponent) && is_int(modulus) ? int_modular_power(cx, base, exponent, modulus)
                                                                       : New<>(not_implemented);
        };
        slots.to_int = slots.to_index = exact;
        slots.to_float = [](Context& cx, Value self) -> New<> { return Value::real(TRY(int_to_double(cx, self))); };
        slots.truth = [](Context&, Value self) -> Result<bool> { return int_sign(self) != 0; };
        slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return hash_int(self); };
        slots.repr = [](Context& cx, Value self) { return int_to_str(cx, self); };
        slots.compare = [](Context&, Value self, Value other, CompareOp op) -> New<> {
            return is_int(other) ? Value::boolean(holds(op, compare_ints(self, other), 0)) : not_implemented;
        };
        for (const char* name : {"conjugate()", "__trunc__()", "__floor__()", "__ceil__()"}) type.method(name, exact);
        type.property("real", exact);
        type.property("numerator", exact);
        type.property("imag", [](Context&, Value) { return 0; });
        type.property("denominator", [](Context&, Value) { return 1; });
        type.method("as_integer_ratio()", [](Context& cx, Value self) { return pack(cx, exact(cx, self), 1); });
        type.method("__getnewargs__()", [](Context& cx, Value self) { return pack(cx, exact(cx, self)); });
        type.method("__round__(ndigits=None, /)", round_to);
        type.method("__sizeof__()",
                    [](Context&, Value self) { return sizeof(BoxedInt) + IntView(self).size * sizeof(Limb); });
        type.method("bit_length()", [](Context&, Value self) { return int_bit_length(self); });
        type.method("bit_count()", [](Context&, Value self) {
            const IntView view(self);
            Size count = 0;
            for (Size index = 0; index < view.size; ++index) count += std::popcount(view.limbs[index]);
            return count;
        });
        type.method("__format__(format_spec, /)", [](Context& cx, Value self, Str& text) -> New<Str> {
            if (text.length == 0) return to_str(cx, self);
            return format_int(cx, self, TRY(FormatSpec::parse(cx, text, self, 'd', '>')));
        });
        type.method("to_bytes(length=1, byteorder='big', *, signed=False)",
                    [](Context& cx, Value self, Size length, Str& order, bool is_signed) -> New<> {
                        const bool little_endian = TRY(is_little_endian(cx, order));
                        if (length < 0) return raise<ValueError>(cx, "length argument must be non-negative");
                        Ref<Bytes> bytes = TRY(allocate_bytes(cx, length));
                        TRY(int_to_bytes(cx, self, bytes->data, length, little_endian, is_signed));
                        return bytes;
                    });
        type.class_method("from_bytes(bytes, byteorder='big', *, signed=False)",
                          [](Context& cx, Type& kind, Value source, Str& order, bool is_signed) -> New<> {
                              const bool little_endian = TRY(is_little_endian(cx, order));
                              Ref<> number =
                                  TRY(int_from_bytes(cx, TRY(to_bytes(cx, source))->view(), little_endian, is_signed));
                              return &kind == &type_for<Int> ? New<>(number) : call(cx, kind, number);
                          });
    }};

const BuiltinType<Bool, BoxedInt> bool_type{"bool", type_for<Int>, [](TypeBuilder& type) {
                                                type.constructor("(x=False, /)",
                                                                 [](Context&, Type&, bool truth) { return truth; });
                                                type.slots.repr = [](Context&, Value self) -> New<Str> {
                                                    return self == true_value ? "True"_name : "False"_name;
                                                };
                                                type.slots.binary[BinaryOp::bit_and] = logical<int_and>;
                                                type.slots.binary[BinaryOp::bit_or] = logical<int_or>;
                                                type.slots.binary[BinaryOp::bit_xor] = logical<int_xor>;
                                            }};

}  // namespace
}  // namespace skerry::py
