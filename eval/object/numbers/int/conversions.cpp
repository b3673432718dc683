// Ints to and from C++ integers, doubles, text and bytes.
#include <gmp.h>

#include <charconv>
#include <cmath>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/numbers/int/digits.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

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
    if (int_fits(TRY(to_index(cx, value)), number)) return number;
    return raise<Error>(cx, "cannot fit '{}' into an index-sized integer", type_name(value));
}

int digit_of(char character) {
    if (unicode::is_ascii_digit(character)) return character - '0';
    return unicode::is_ascii_letter(character) ? (character | 0x20) - 'a' + 10 : 99;
}

// False if the text is malformed.
bool take_base_prefix(std::string_view& text, int& base) {
    const char letter = text.size() > 1 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
    const int named = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
    if (named != 0 && (base == 0 || base == named)) {
        base = named;
        text.remove_prefix(text.size() > 2 && text[2] == '_' ? 3 : 2);
    } else if (base == 0) {
        base = 10;
        if (text.starts_with('0') && text.find_first_not_of("0_") != std::string_view::npos) return false;
    }
    return !text.empty() && !text.starts_with('_') && !text.ends_with('_') && text.find("__") == std::string_view::npos;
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
    if (int_fits(TRY(to_index(cx, value)), number)) return number;
    return raise<OverflowError>(cx, "Python int too large to convert to C long");
}

Result<std::uint64_t> to_uint64(Context& cx, Value value) {
    const Ref<> number = TRY(to_index(cx, value));
    if (int_sign(number) < 0) return raise<OverflowError>(cx, "can't convert negative value to unsigned int");
    if (int_bit_length(number) > 64)
        return raise<OverflowError>(cx, "Python int too large to convert to C unsigned long");
    return int_low_bits(number);
}

Result<Size> to_clamped_size(Context& cx, Value value) {
    if (value.is_small()) return value.as_small();
    const Ref<> index = TRY(to_index(cx, value));
    Size number = 0;
    return int_fits(index, number) ? number : int_sign(index) < 0 ? INT64_MIN : INT64_MAX;
}

Result<Size> to_subscript(Context& cx, Value value) { return to_size_or<IndexError>(cx, value); }
Result<Size> to_repeat_count(Context& cx, Value value) { return to_size_or<OverflowError>(cx, value); }

New<> to_int(Context& cx, Value value) {
    if (is_exact_int(value)) return value;
    if (const UnarySlot slot = type_of(value).slots.to_int) return checked_conversion(cx, slot, value, "__int__");
    if (has_index(value)) return to_index(cx, value);
    if (const Ref<> truncate = TRY(find_special(cx, value, "__trunc__"_name)); !truncate.empty()) {
        TRY(warn<DeprecationWarning>(cx, "The delegation of int() to __trunc__ is deprecated."));
        const Ref<> whole = TRY(call(cx, truncate));
        if (!has_index(whole))
            return raise<TypeError>(cx, "__trunc__ returned non-Integral (type {})", type_name(whole));
        return to_index(cx, whole);
    }
    if (is<Str>(value) || has_buffer(value)) return int_from_text(cx, value, 10);
    return raise<TypeError>(cx, "int() argument must be a string, a bytes-like object or a real number, not '{}'",
                            type_name(value));
}

New<Str> numeral_in_ascii(Context& cx, Value text) {
    Ref<Str> source = is<Str>(text) ? Ref<Str>(text.as<Str>()) : Ref<Str>();
    if (source.empty()) {
        const Buffer bytes = TRY(Buffer::of(cx, text));
        source = TRY(make_str(cx, bytes.data(), bytes.size(), 1));
    }
    const auto is_blank = [&](Size index) {
        return is<Str>(text) ? unicode::is_space((*source)[index]) : unicode::is_ascii_space((*source)[index]);
    };
    Size start = 0, stop = source->length;
    while (start < stop && is_blank(start)) ++start;
    while (start < stop && is_blank(stop - 1)) --stop;
    if (source->ascii) return substring(cx, *source, start, stop);
    StrBuilder ascii(cx);
    for (; start < stop; ++start) {
        const char32_t character = (*source)[start];
        const int digit = character < 0x80 ? -1 : unicode::decimal_value(character);
        TRY(ascii.append(digit >= 0 ? '0' + digit : character < 0x80 ? character : is_blank(start) ? ' ' : '?'));
    }
    return ascii.finish();
}

New<> int_from_text(Context& cx, Value text, int base) {
    Ref<> number = TRY(parse_int(cx, TRY(numeral_in_ascii(cx, text))->latin1(), base));
    if (!number.empty()) return number;
    const Ref<Str> shown =
        TRY(to_repr(cx, is<Str>(text) ? Ref<>(text) : Ref<>(TRY(make_bytes(cx, TRY(Buffer::of(cx, text)).view())))));
    return raise<ValueError>(cx, "invalid literal for int() with base {}: {}", base,
                             *TRY(substring(cx, *shown, 0, smaller(shown->length, 200))));
}

New<> parse_int(Context& cx, std::string_view text, int base) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (!take_base_prefix(text, base)) return Value();
    Size count = 0;
    Limb low = 0;
    for (const char character : text) {
        if (character == '_') continue;
        if (digit_of(character) >= base) return Value();
        low = low * base + digit_of(character);
        ++count;
    }
    if (count <= (base <= 10 ? 18 : 12)) return make_int(cx, static_cast<Size>(negative ? -low : low));
    const int limit =
        count > IntDigitLimit::lowest && (base & (base - 1)) != 0 ? cx.interpreter.state<IntDigitLimit>().digits : 0;
    if (limit != 0 && count > limit) {
        return raise<ValueError>(cx,
                                 "Exceeds the limit ({} digits) for integer string conversion: value has {} digits; "
                                 "use sys.set_int_max_str_digits() to increase the limit",
                                 limit, count);
    }
    Vector<Digit> digits;
    TRY(digits.reserve(cx, count));
    for (const char character : text) {
        if (character != '_') digits.push_reserved(digit_of(character));
    }
    return int_from_digits(cx, {digits.begin(), digits.end()}, base, negative);
}

New<Str> int_to_str(Context& cx, Value value, int base) {
    const IntView view(value);
    if (view.size <= 1) {
        char digits[66];
        digits[0] = '-';
        const char* end = std::to_chars(digits + 1, digits + sizeof digits, view.limb(0), base).ptr;
        return make_ascii_str(cx, {digits + (view.negative ? 0 : 1), end});
    }
    const int limit = base == 10 && view.size > 30 ? cx.interpreter.state<IntDigitLimit>().digits : 0;
    const auto refuse = [&] {
        return raise<ValueError>(cx,
                                 "Exceeds the limit ({} digits) for integer string conversion; use "
                                 "sys.set_int_max_str_digits() to increase the limit",
                                 limit);
    };
    if (limit != 0 && view.bit_length() / 4 > limit) return refuse();
    const Size room = room_for_digits(view.bit_length(), base);
    Vector<Digit> digits;
    TRY(digits.reserve(cx, room + 1));
    Digit* start = digits.data() + 1;  // after a place for the sign
    Digit* const end = start + room;
    TRY(write_digits(cx, value, base, {start, end}));
    while (*start == 0) ++start;
    if (limit != 0 && end - start > limit) return refuse();
    for (Digit* digit = start; digit != end; ++digit) *digit = "0123456789abcdef"[*digit];
    if (view.negative) *--start = '-';
    return make_str(cx, start, end - start, 1);
}

New<> int_from_bytes(Context& cx, std::string_view bytes, bool little_endian, bool is_signed) {
    const auto count = static_cast<Size>(bytes.size());
    const bool negative = is_signed && count > 0 && (bytes[little_endian ? count - 1 : 0] & 0x80) != 0;
    const Size size = count / 8 + 1;
    Ref<BoxedInt> result = TRY(allocate_int(cx, size));
    auto* target = static_cast<char*>(std::memset(result->limbs(), negative ? 0xff : 0, size * sizeof(Limb)));
    for (Size index = 0; index < count; ++index) target[index] = bytes[little_endian ? index : count - 1 - index];
    if (negative) mpn_neg(result->limbs(), result->limbs(), size);
    return finish_int(cx, std::move(result), size, negative);
}

Status int_to_bytes(Context& cx, Value value, void* bytes, Size size, bool little_endian, bool is_signed) {
    const bool negative = int_sign(value) < 0;
    if (negative && !is_signed) return raise<OverflowError>(cx, "can't convert negative int to unsigned");
    const Ref<> flipped = negative ? TRY(int_invert(cx, value)) : Ref<>(value);
    const IntView view(flipped);
    if (view.size > 0 && (view.bit_length() + (is_signed ? 8 : 7)) / 8 > size)
        return raise<OverflowError>(cx, "int too big to convert");
    for (Size index = 0; index < size; ++index) {
        static_cast<unsigned char*>(bytes)[little_endian ? index : size - 1 - index] =
            view.limb(index / 8) >> index % 8 * 8 ^ (negative ? 0xff : 0);
    }
    return ok;
}

double int_to_fraction(Value value, Size& exponent) {
    const IntView view(value);
    // The top 64 bits, with any lower ones folded into the last, round as the whole number does.
    const Size dropped = larger(view.bit_length() - limb_bits, 0);
    const Size first = dropped / limb_bits, offset = dropped % limb_bits;
    Limb top = view.limb(first) >> offset;
    if (offset != 0)
        top |= view.limb(first + 1) << (limb_bits - offset) | (view.limb(first) << (limb_bits - offset) != 0 ? 1 : 0);
    for (Size index = 0; index < first; ++index) top |= view.limbs[index] != 0 ? 1 : 0;
    int top_exponent = 0;
    const double fraction = std::frexp(static_cast<double>(top), &top_exponent);
    exponent = dropped + top_exponent;
    return view.negative ? -fraction : fraction;
}

Result<double> int_to_double(Context& cx, Value value) {
    if (value.is_small()) return static_cast<double>(value.as_small());
    Size exponent = 0;
    const double fraction = int_to_fraction(value, exponent);
    if (exponent > 1024) return raise<OverflowError>(cx, "int too large to convert to float");
    return std::ldexp(fraction, static_cast<int>(exponent));
}

New<> int_from_double(Context& cx, double number) {
    if (std::fabs(number) < 0x1p62) return make_int(cx, static_cast<Size>(number));
    if (std::isnan(number)) return raise<ValueError>(cx, "cannot convert float NaN to integer");
    if (std::isinf(number)) return raise<OverflowError>(cx, "cannot convert float infinity to integer");
    int exponent = 0;
    const auto mantissa = static_cast<Size>(std::ldexp(std::frexp(number, &exponent), 53));
    return int_shift_left(cx, TRY(make_int(cx, mantissa)), Value::small(exponent - 53));
}

int compare_int_with_double(Value value, double number) {
    if (std::isinf(number)) return number > 0 ? -1 : 1;
    const IntView view(value);
    const Size bits = view.bit_length();
    if (bits > 1024) return view.negative ? -1 : 1;
    // Cut to 53 bits, the int is a double. Only a tie is then decided by what was cut off.
    const Size dropped = larger(bits - 53, 0), first = dropped / limb_bits, offset = dropped % limb_bits;
    const Limb top = view.limb(first) >> offset | (offset != 0 ? view.limb(first + 1) << (limb_bits - offset) : 0);
    const double cut = std::ldexp(static_cast<double>(top), static_cast<int>(dropped)) * (view.negative ? -1 : 1);
    if (cut != number) return cut < number ? -1 : 1;
    return bits > 0 && static_cast<Size>(mpn_scan1(view.limbs, 0)) < dropped ? int_sign(value) : 0;
}

}  // namespace skerry::py
