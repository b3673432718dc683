// Ints to and from C++ integers, doubles and bytes.
#include <gmp.h>

#include <cfloat>
#include <cmath>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> checked_conversion(Context& cx, UnarySlot slot, Value value, const char* method) {
    Ref<> result = TRY(slot(cx, value));
    if (is_exact_int(result)) return result;
    if (!is_int(result)) return raise<TypeError>(cx, "{} returned non-int (type {})", method, type_name(result));
    TRY(warn<DeprecationWarning>(cx,
                                 "{} returned non-int (type {}).  The ability to return an instance of a strict "
                                 "subclass of int is deprecated, and may be removed in a future version of Python.",
                                 method, type_name(result)));
    return copy_int_as(cx, type_for<Int>, result);
}

template <class Error>
Result<Size> to_size_or(Context& cx, Value value) {
    if (value.is_small()) return value.as_small();
    Size number = 0;
    const Ref<> index = TRY(to_index(cx, value));
    if (int_fits(index, number)) return number;
    return raise<Error>(cx, "cannot fit '{}' into an index-sized integer", type_name(value));
}

New<> convert_by_truncating(Context& cx, Value method) {
    TRY(warn<DeprecationWarning>(cx, "The delegation of int() to __trunc__ is deprecated."));
    const Ref<> whole = TRY(call(cx, method));
    if (!has_index(whole)) return raise<TypeError>(cx, "__trunc__ returned non-Integral (type {})", type_name(whole));
    return to_index(cx, whole);
}

// One limb's worth of the magnitude, after its lowest `dropped` bits.
Limb bits_above(const IntView& view, Size dropped) {
    const Size first = dropped / limb_bits;
    const Size offset = dropped % limb_bits;
    if (offset == 0) return view.limb(first);
    return (view.limb(first) >> offset) | (view.limb(first + 1) << (limb_bits - offset));
}

// Whether any of the lowest `dropped` bits is set. The magnitude has more than that.
bool has_bits_below(const IntView& view, Size dropped) {
    return dropped > 0 && static_cast<Size>(mpn_scan1(view.limbs, 0)) < dropped;
}

}  // namespace

bool has_index(Value value) { return value.is_small() || type_of(value).slots.to_index != nullptr; }

New<> to_index(Context& cx, Value value) {
    if (value.is_small()) return value;
    if (is_int(value)) return copy_int_as(cx, type_for<Int>, value);
    if (const UnarySlot slot = type_of(value).slots.to_index) return checked_conversion(cx, slot, value, "__index__");
    return raise<TypeError>(cx, "'{}' object cannot be interpreted as an integer", type_name(value));
}

Result<std::int64_t> to_int64_slowly(Context& cx, Value value) {
    std::int64_t number = 0;
    const Ref<> index = TRY(to_index(cx, value));
    if (int_fits(index, number)) return number;
    return raise<OverflowError>(cx, "Python int too large to convert to C long");
}

Result<std::uint64_t> to_uint64(Context& cx, Value value) {
    const Ref<> number = TRY(to_index(cx, value));
    if (int_sign(number) < 0) return raise<OverflowError>(cx, "can't convert negative value to unsigned int");
    if (int_bit_length(number) > limb_bits) {
        return raise<OverflowError>(cx, "Python int too large to convert to C unsigned long");
    }
    return int_low_bits(number);
}

Result<Size> to_clamped_size(Context& cx, Value value) {
    if (value.is_small()) return value.as_small();
    const Ref<> index = TRY(to_index(cx, value));
    Size number = 0;
    if (int_fits(index, number)) return number;
    return int_sign(index) < 0 ? INT64_MIN : INT64_MAX;
}

Result<Size> to_subscript(Context& cx, Value value) { return to_size_or<IndexError>(cx, value); }
Result<Size> to_repeat_count(Context& cx, Value value) { return to_size_or<OverflowError>(cx, value); }

New<> to_int(Context& cx, Value value) {
    if (is_exact_int(value)) return value;
    if (const UnarySlot slot = type_of(value).slots.to_int) return checked_conversion(cx, slot, value, "__int__");
    if (has_index(value)) return to_index(cx, value);
    const Ref<> truncate = TRY(find_special(cx, value, "__trunc__"_name));
    if (!truncate.empty()) return convert_by_truncating(cx, truncate);
    if (is<Str>(value) || has_buffer(value)) return int_from_text(cx, value, 10);
    return raise<TypeError>(cx, "int() argument must be a string, a bytes-like object or a real number, not '{}'",
                            type_name(value));
}

// The limbs of this little-endian machine are filled as bytes, in two's complement, and then negated if need be.
New<> int_from_bytes(Context& cx, std::string_view bytes, bool little_endian, bool is_signed) {
    const Size count = std::ssize(bytes);
    const Size top = little_endian ? count - 1 : 0;
    const bool negative = is_signed && count > 0 && static_cast<std::int8_t>(bytes[top]) < 0;
    const Size size = count / Size{sizeof(Limb)} + 1;
    Ref<BoxedInt> result = TRY(allocate_int(cx, size));
    auto* const target = reinterpret_cast<char*>(result->limbs());
    std::memset(target, negative ? 0xff : 0, size * sizeof(Limb));
    for (Size index = 0; index < count; ++index) target[index] = bytes[little_endian ? index : count - 1 - index];
    if (negative) mpn_neg(result->limbs(), result->limbs(), size);
    return finish_int(cx, std::move(result), size, negative);
}

// The two's complement of a negative number is the magnitude of `~number`, with each bit flipped.
Status int_to_bytes(Context& cx, Value value, void* bytes, Size size, bool little_endian, bool is_signed) {
    constexpr Size limb_bytes = sizeof(Limb);
    const bool negative = int_sign(value) < 0;
    if (negative && !is_signed) return raise<OverflowError>(cx, "can't convert negative int to unsigned");
    const Ref<> flipped = negative ? TRY(int_invert(cx, value)) : Ref<>(value);
    const IntView view(flipped);
    const Size bits_needed = view.bit_length() + (is_signed ? 1 : 0);
    if (view.size > 0 && (bits_needed + 7) / 8 > size) return raise<OverflowError>(cx, "int too big to convert");
    auto* const target = static_cast<std::uint8_t*>(bytes);
    for (Size index = 0; index < size; ++index) {
        const Limb byte = view.limb(index / limb_bytes) >> (index % limb_bytes * 8);
        target[little_endian ? index : size - 1 - index] = negative ? ~byte : byte;
    }
    return ok;
}

double int_to_fraction(Value value, Size& exponent) {
    const IntView view(value);
    // The top 64 bits, with any lower ones folded into the last, round as the whole number does.
    const Size dropped = larger(view.bit_length() - limb_bits, 0);
    Limb top = bits_above(view, dropped);
    if (has_bits_below(view, dropped)) top |= 1;
    int top_exponent = 0;
    const double fraction = std::frexp(static_cast<double>(top), &top_exponent);
    exponent = dropped + top_exponent;
    return view.negative ? -fraction : fraction;
}

Result<double> int_to_double(Context& cx, Value value) {
    if (value.is_small()) return static_cast<double>(value.as_small());
    Size exponent = 0;
    const double fraction = int_to_fraction(value, exponent);
    if (exponent > DBL_MAX_EXP) return raise<OverflowError>(cx, "int too large to convert to float");
    return std::ldexp(fraction, static_cast<int>(exponent));
}

New<> int_from_double(Context& cx, double number) {
    constexpr double within_a_size = 0x1p62;
    if (std::fabs(number) < within_a_size) return make_int(cx, static_cast<Size>(number));
    if (std::isnan(number)) return raise<ValueError>(cx, "cannot convert float NaN to integer");
    if (std::isinf(number)) return raise<OverflowError>(cx, "cannot convert float infinity to integer");
    int exponent = 0;
    const double fraction = std::frexp(number, &exponent);
    const Ref<> mantissa = TRY(make_int(cx, static_cast<Size>(std::ldexp(fraction, DBL_MANT_DIG))));
    return int_shift_left(cx, mantissa, Value::small(exponent - DBL_MANT_DIG));
}

int compare_int_with_double(Value value, double number) {
    if (std::isinf(number)) return number > 0 ? -1 : 1;
    const IntView view(value);
    const Size bits = view.bit_length();
    if (bits > DBL_MAX_EXP) return view.negative ? -1 : 1;
    // Cut to 53 bits, the int is a double. Only a tie is then decided by what was cut off.
    const Size dropped = larger(bits - DBL_MANT_DIG, 0);
    const double magnitude = std::ldexp(static_cast<double>(bits_above(view, dropped)), static_cast<int>(dropped));
    const double cut = view.negative ? -magnitude : magnitude;
    if (cut != number) return cut < number ? -1 : 1;
    return has_bits_below(view, dropped) ? int_sign(value) : 0;
}

}  // namespace skerry::py
