// The type float: its arithmetic, rounding and conversions.
#include <cerrno>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "eval/object/numbers/float_text.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/object/text/locale.hpp"

namespace skerry::py {
namespace {

using Operation = New<> (*)(Context&, double, double);

SKERRY_INLINE Result<double> widen(Context& cx, Value operand) {
    if (is_float(operand)) return float_value(operand);
    return int_to_double(cx, operand);
}

template <Operation operation>
New<> binary(Context& cx, Value left, Value right) {
    if (!is_float(left) && !is_int(left)) return not_implemented;
    if (!is_float(right) && !is_int(right)) return not_implemented;
    const double first = TRY(widen(cx, left));
    const double second = TRY(widen(cx, right));
    return operation(cx, first, second);
}

New<> add(Context& cx, double left, double right) { return make_float(cx, left + right); }
New<> subtract(Context& cx, double left, double right) { return make_float(cx, left - right); }
New<> multiply(Context& cx, double left, double right) { return make_float(cx, left * right); }
New<> divide(Context& cx, double left, double right) {
    if (right == 0) return raise<ZeroDivisionError>(cx, "float division by zero");
    return make_float(cx, left / right);
}
New<> floor_divide(Context& cx, double left, double right) {
    if (right == 0) return raise<ZeroDivisionError>(cx, "float floor division by zero");
    return make_float(cx, floor_quotient(left, right));
}
New<> modulo(Context& cx, double left, double right) {
    if (right == 0) return raise<ZeroDivisionError>(cx, "float modulo");
    return make_float(cx, floor_remainder(left, right));
}
New<> divide_with_remainder(Context& cx, double left, double right) {
    if (right == 0) return raise<ZeroDivisionError>(cx, "float divmod()");
    return pack(cx, floor_quotient(left, right), floor_remainder(left, right));
}

New<> refuse_modulus(Context& cx, Value /*base*/, Value /*exponent*/, Value /*modulus*/) {
    return raise<TypeError>(cx, "pow() 3rd argument not allowed unless all arguments are integers");
}

New<> exact(Context& cx, Value self) {
    if (is_exact_float(self)) return self;
    return make_float(cx, float_value(self));
}

New<> negate(Context& cx, Value self) { return make_float(cx, -float_value(self)); }
New<> absolute(Context& cx, Value self) { return make_float(cx, std::fabs(float_value(self))); }
New<> truncate(Context& cx, Value self) { return int_from_double(cx, float_value(self)); }
New<> round_down(Context& cx, Value self) { return int_from_double(cx, std::floor(float_value(self))); }
New<> round_up(Context& cx, Value self) { return int_from_double(cx, std::ceil(float_value(self))); }

bool is_whole(Context& /*cx*/, Value self) {
    const double number = float_value(self);
    return std::isfinite(number) && std::floor(number) == number;
}

Result<std::int64_t> hash_float(Context& /*cx*/, Value self) {
    const double number = float_value(self);
    return std::isnan(number) ? hash_identity(self) : hash_double(number);
}

New<> compare_floats(Context& /*cx*/, Value self, Value other, CompareOp op) {
    const double number = float_value(self);
    if (is_float(other)) return Value::boolean(holds(op, number, float_value(other)));
    if (!is_int(other)) return not_implemented;
    if (std::isnan(number)) return Value::boolean(op == CompareOp::not_equal);
    return Value::boolean(holds(op, 0, compare_int_with_double(other, number)));
}

// Through decimal text, which is rounded correctly both ways. Scaling by a power of ten would round twice.
New<> round_after_point(Context& cx, double number, int places) {
    FloatText text;
    TRY(text.format(cx, number, {.kind = 'f', .precision = places}));
    double rounded = 0;
    parse_float(text.view(), rounded);
    return make_float(cx, rounded);
}

// As an int. A fraction matters only in that it breaks a tie, so one more digit can stand for it.
New<> round_before_point(Context& cx, double number, Size places) {
    constexpr Value ten = Value::small(10);
    const bool has_fraction = number != std::trunc(number);
    const Ref<> whole = TRY(int_from_double(cx, std::fabs(number)));
    Ref<> tenths = TRY(int_multiply(cx, whole, ten));
    tenths = TRY(int_add(cx, tenths, Value::boolean(has_fraction)));
    tenths = TRY(call_method(cx, tenths, "__round__"_name, Value::small(places - 1)));
    const Ref<> rounded = TRY(int_floor_divide(cx, tenths, ten));
    if (int_bit_length(rounded) > DBL_MAX_EXP) return raise<OverflowError>(cx, "rounded value too large to represent");
    const double magnitude = TRY(int_to_double(cx, rounded));
    return make_float(cx, std::copysign(magnitude, number));
}

New<> round_to(Context& cx, Value self, Value digits) {
    constexpr Size most_places = 323;  // with more, every double rounds to itself
    const double number = float_value(self);
    if (digits.is_none()) return int_from_double(cx, std::nearbyint(number));
    const Size places = TRY(to_clamped_size(cx, digits));
    if (!std::isfinite(number) || places > most_places) return make_float(cx, number);
    if (places < -DBL_MAX_10_EXP) return make_float(cx, std::copysign(0.0, number));
    if (places < 0) return round_before_point(cx, number, places);
    return round_after_point(cx, number, static_cast<int>(places));
}

New<> as_ratio(Context& cx, Value self) {
    double number = float_value(self);
    if (std::isinf(number)) return raise<OverflowError>(cx, "cannot convert Infinity to integer ratio");
    if (std::isnan(number)) return raise<ValueError>(cx, "cannot convert NaN to integer ratio");
    Size doublings = 0;
    for (; number != std::floor(number); ++doublings) number *= 2;
    const Ref<> numerator = TRY(int_from_double(cx, number));
    const Ref<> denominator = TRY(int_shift_left(cx, Value::small(1), Value::small(doublings)));
    return pack(cx, numerator, denominator);
}

New<Str> to_hex(Context& cx, Value self) {
    constexpr int fraction_digits = (DBL_MANT_DIG - 1) / 4;
    const double number = float_value(self);
    if (!std::isfinite(number)) return float_repr(cx, number);
    const int precision = number == 0 ? 1 : fraction_digits;
    char digits[32];
    const auto written = std::to_chars(digits, std::end(digits), std::fabs(number), std::chars_format::hex, precision);
    return format_str(cx, "{}0x{}", std::signbit(number) ? "-" : "", std::string_view(digits, written.ptr));
}

Raised raise_invalid_hex(Context& cx) { return raise<ValueError>(cx, "invalid hexadecimal floating-point string"); }

// strtod tells overflow from underflow, but takes more forms than Python does, which the prefix rules out.
Result<double> read_hex_magnitude(Context& cx, std::string_view digits) {
    if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
    const Ref<Str> prefixed = TRY(format_str(cx, "0x{}", digits));
    char* end = nullptr;
    double number = strtod_l(prefixed->latin1().data(), &end, plain_locale());
    if (end != prefixed->latin1().end()) return raise_invalid_hex(cx);
    // glibc's strtod misrounds subnormals.
    if (!std::isnormal(number)) std::from_chars(digits.begin(), digits.end(), number, std::chars_format::hex);
    if (std::isinf(number)) return raise<OverflowError>(cx, "hexadecimal value too large to represent as a float");
    return number;
}

Result<double> read_hex(Context& cx, Str& source) {
    if (!source.ascii) return raise_invalid_hex(cx);
    const Ref<Str> stripped = TRY(numeral_in_ascii(cx, source));
    std::string_view text = stripped->latin1();
    const bool may_be_inf_or_nan = text.find_first_of("nN") != std::string_view::npos;
    if (double special = 0; may_be_inf_or_nan && parse_float(text, special)) return special;
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    const double magnitude = TRY(read_hex_magnitude(cx, text));
    return negative ? -magnitude : magnitude;
}

New<> from_hex(Context& cx, Type& type, Str& source) {
    const double number = TRY(read_hex(cx, source));
    Ref<> made = TRY(make_float(cx, number));
    if (&type == &type_for<Float>) return made;
    return call(cx, type, made);
}

New<> create(Context& cx, Type& type, Value source) {
    Ref<> number = TRY(to_float(cx, source));
    if (&type == &type_for<Float>) return number;
    return box_float(cx, type, float_value(number));
}

New<> memory_format(Context& cx, Type& /*type*/, Str& c_type) {
    if (c_type.equals("double") || c_type.equals("float")) return "IEEE, little-endian"_name;
    return raise<ValueError>(cx, "__getformat__() argument 1 must be 'double' or 'float'");
}

New<Str> format_by_text(Context& cx, Value self, Str& text) {
    if (text.length == 0) return to_str(cx, self);
    const FormatSpec spec = TRY(FormatSpec::parse(cx, text, self, 0, '>'));
    return format_float(cx, self, float_value(self), spec);
}

void define_slots(Slots& slots) {
    slots.binary[BinaryOp::add] = binary<add>;
    slots.binary[BinaryOp::subtract] = binary<subtract>;
    slots.binary[BinaryOp::multiply] = binary<multiply>;
    slots.binary[BinaryOp::true_divide] = binary<divide>;
    slots.binary[BinaryOp::floor_divide] = binary<floor_divide>;
    slots.binary[BinaryOp::remainder] = binary<modulo>;
    slots.binary[BinaryOp::power] = binary<float_power>;
    slots.binary[BinaryOp::divmod] = binary<divide_with_remainder>;
    slots.modular_power = refuse_modulus;
    slots.unary[UnaryOp::negative] = negate;
    slots.unary[UnaryOp::absolute] = absolute;
    slots.unary[UnaryOp::positive] = exact;
    slots.to_float = exact;
    slots.to_int = truncate;
    slots.compare = compare_floats;
    slots.truth = [](Context&, Value self) -> Result<bool> { return float_value(self) != 0; };
    slots.repr = [](Context& cx, Value self) { return float_repr(cx, float_value(self)); };
    slots.hash = hash_float;
}

void define_float(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::matches_self);
    type.constructor("(x=0.0, /)", create);
    define_slots(type.slots);
    type.property("real", exact);
    type.property("imag", [](Context&, Value) { return 0.0; });
    type.method("conjugate()", exact);
    type.method("__trunc__()", truncate);
    type.method("__floor__()", round_down);
    type.method("__ceil__()", round_up);
    type.method("__round__(ndigits=None, /)", round_to);
    type.method("__getnewargs__()", [](Context& cx, Value self) { return pack(cx, float_value(self)); });
    type.method("is_integer()", is_whole);
    type.method("as_integer_ratio()", as_ratio);
    type.method("hex()", to_hex);
    type.class_method("fromhex(string, /)", from_hex);
    type.class_method("__getformat__(typestr, /)", memory_format);
    type.method("__format__(format_spec, /)", format_by_text);
}

const BuiltinType<Float, BoxedFloat> float_type{"float", define_float};

New<> checked_conversion(Context& cx, UnarySlot slot, Value value) {
    Ref<> result = TRY(slot(cx, value));
    if (is_exact_float(result)) return result;
    if (!is_float(result)) {
        return raise<TypeError>(cx, "{}.__float__ returned non-float (type {})", type_name(value), type_name(result));
    }
    TRY(warn<DeprecationWarning>(
        cx,
        "{}.__float__ returned non-float (type {}).  The ability to return an instance of a strict subclass of "
        "float is deprecated, and may be removed in a future version of Python.",
        type_name(value), type_name(result)));
    return exact(cx, result);
}

}  // namespace

New<> box_float(Context& cx, Type& type, double number) {
    Ref<BoxedFloat> boxed = TRY(make_as<BoxedFloat>(cx, type));
    boxed->value = number;
    return boxed;
}

New<> to_float(Context& cx, Value value) {
    if (is_exact_float(value)) return value;
    if (const UnarySlot slot = type_of(value).slots.to_float) return checked_conversion(cx, slot, value);
    if (has_index(value)) {
        const Ref<> whole = TRY(to_index(cx, value));
        const double number = TRY(int_to_double(cx, whole));
        return Value::real(number);
    }
    if (is<Str>(value) || has_buffer(value)) return float_from_text(cx, value);
    return raise<TypeError>(cx, "float() argument must be a string or a real number, not '{}'", type_name(value));
}

Result<double> to_double_slowly(Context& cx, Value value) {
    if (value.is_small()) return static_cast<double>(value.as_small());
    if (is_float(value)) return float_value(value);
    if (type_of(value).slots.to_float == nullptr && !has_index(value)) {
        return raise<TypeError>(cx, "must be real number, not {}", type_name(value));
    }
    const Ref<> number = TRY(to_float(cx, value));
    return float_value(number);
}

// C's remainder has the sign of the dividend, and Python's that of the divisor.
double floor_remainder(double dividend, double divisor) {
    const double rest = std::fmod(dividend, divisor);
    if (rest == 0) return std::copysign(0.0, divisor);
    const bool signs_differ = (rest < 0) != (divisor < 0);
    return signs_differ ? rest + divisor : rest;
}

// Found from the remainder, which is exact, so that the two agree. The division may land just beside a whole number.
double floor_quotient(double dividend, double divisor) {
    const double rest = std::fmod(dividend, divisor);
    double quotient = (dividend - rest) / divisor;
    if (rest != 0 && (rest < 0) != (divisor < 0)) quotient -= 1;
    if (quotient == 0) return std::copysign(0.0, dividend / divisor);
    const double below = std::floor(quotient);
    return quotient - below > 0.5 ? below + 1 : below;
}

New<> float_power(Context& cx, double base, double exponent) {
    const bool finite = std::isfinite(base) && std::isfinite(exponent);
    if (finite && base == 0 && exponent < 0) {
        return raise<ZeroDivisionError>(cx, "0.0 cannot be raised to a negative power");
    }
    if (finite && base < 0 && exponent != std::floor(exponent)) {
        const Ref<> complex_base = TRY(make_complex(cx, base, 0));
        return binary_op(cx, BinaryOp::power, complex_base, Value::real(exponent));
    }
    const double result = std::pow(base, exponent);
    if (finite && std::isinf(result)) {
        const Ref<> error =
            TRY(call(cx, type_for<OverflowError>, Value::small(ERANGE), "Numerical result out of range"_name));
        return raise_object(cx, error);
    }
    return make_float(cx, result);
}

}  // namespace skerry::py
