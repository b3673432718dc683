#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>

#include "eval/object/numbers/float_text.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using Operation = New<> (*)(Context&, double, double);

template <Operation operation>
New<> binary(Context& cx, Value left, Value right) {
    if (!(is_float(left) || is_int(left)) || !(is_float(right) || is_int(right))) return not_implemented;
    const double first = is_float(left) ? float_value(left) : TRY(int_to_double(cx, left));
    return operation(cx, first, is_float(right) ? float_value(right) : TRY(int_to_double(cx, right)));
}

New<> add(Context& cx, double left, double right) { return make_float(cx, left + right); }
New<> subtract(Context& cx, double left, double right) { return make_float(cx, left - right); }
New<> multiply(Context& cx, double left, double right) { return make_float(cx, left * right); }
New<> divide(Context& cx, double left, double right) {
    return right == 0 ? raise<ZeroDivisionError>(cx, "float division by zero") : make_float(cx, left / right);
}
New<> floor_divide(Context& cx, double left, double right) {
    return right == 0 ? raise<ZeroDivisionError>(cx, "float floor division by zero")
                      : make_float(cx, floor_quotient(left, right));
}
New<> modulo(Context& cx, double left, double right) {
    return right == 0 ? raise<ZeroDivisionError>(cx, "float modulo") : make_float(cx, floor_remainder(left, right));
}
New<> divide_with_remainder(Context& cx, double left, double right) {
    if (right == 0) return raise<ZeroDivisionError>(cx, "float divmod()");
    return pack(cx, floor_quotient(left, right), floor_remainder(left, right));
}

New<> exact(Context& cx, Value self) { return is_exact_float(self) ? New<>(self) : make_float(cx, float_value(self)); }
New<> truncate(Context& cx, Value self) { return int_from_double(cx, float_value(self)); }

New<> compare_floats(Context& /*cx*/, Value self, Value other, CompareOp op) {
    const double number = float_value(self);
    if (is_float(other)) return Value::boolean(holds(op, number, float_value(other)));
    if (!is_int(other)) return not_implemented;
    return Value::boolean(std::isnan(number) ? op == CompareOp::not_equal
                                             : holds(op, 0, compare_int_with_double(other, number)));
}

New<> round_to(Context& cx, Value self, Value digits) {
    const double number = float_value(self);
    if (digits.is_none()) return int_from_double(cx, std::nearbyint(number));
    const Size places = TRY(to_clamped_size(cx, digits));
    if (!std::isfinite(number) || places > 323) return make_float(cx, number);
    if (places < -308) return make_float(cx, number * 0);
    double rounded = 0;
    if (places >= 0) {
        FloatText text;
        TRY(text.format(cx, number, {.kind = 'f', .precision = static_cast<int>(places)}));
        parse_float(text.view(), rounded);
        return make_float(cx, rounded);
    }
    // A fraction matters only in that it breaks a tie, so one more digit can stand for it.
    Ref<> whole = TRY(int_multiply(cx, TRY(int_from_double(cx, std::fabs(number))), Value::small(10)));
    whole = TRY(int_add(cx, whole, Value::boolean(number != std::trunc(number))));
    whole = TRY(int_floor_divide(cx, TRY(call_method(cx, whole, "__round__"_name, Value::small(places - 1))),
                                 Value::small(10)));
    if (int_bit_length(whole) > 1024) return raise<OverflowError>(cx, "rounded value too large to represent");
    return make_float(cx, std::copysign(TRY(int_to_double(cx, whole)), number));
}

New<> as_ratio(Context& cx, Value self) {
    double number = float_value(self);
    if (std::isinf(number)) return raise<OverflowError>(cx, "cannot convert Infinity to integer ratio");
    if (std::isnan(number)) return raise<ValueError>(cx, "cannot convert NaN to integer ratio");
    Size doublings = 0;
    for (; number != std::floor(number); ++doublings) number *= 2;
    return pack(cx, int_from_double(cx, number), int_shift_left(cx, Value::small(1), Value::small(doublings)));
}

New<Str> to_hex(Context& cx, Value self) {
    const double number = float_value(self);
    if (!std::isfinite(number)) return float_repr(cx, number);
    char digits[32];
    const char* end =
        std::to_chars(digits, digits + sizeof digits, std::fabs(number), std::chars_format::hex, number == 0 ? 1 : 13)
            .ptr;
    return format_str(cx, "{}0x{}", std::signbit(number) ? "-" : "", std::string_view(digits, end - digits));
}

New<> from_hex(Context& cx, Type& type, Str& source) {
    const Ref<Str> stripped = TRY(numeral_in_ascii(cx, source));
    const std::string_view text = stripped->latin1();
    const bool negative = text.starts_with('-');
    std::string_view digits = text.substr(negative || text.starts_with('+') ? 1 : 0);
    double number = 0;
    if (!source.ascii || !parse_float(text, number) || digits.find_first_of("nN") == std::string_view::npos) {
        if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
        // strtod tells overflow from underflow, but takes more forms than Python does. glibc's misrounds subnormals.
        const Ref<Str> prefixed = TRY(format_str(cx, "0x{}", digits));
        char* end = nullptr;
        static const locale_t plain_locale = newlocale(LC_NUMERIC_MASK, "C", nullptr);
        number = strtod_l(prefixed->latin1().data(), &end, plain_locale);
        if (!std::isnormal(number)) std::from_chars(digits.begin(), digits.end(), number, std::chars_format::hex);
        if (negative) number = -number;
        if (!source.ascii || end != prefixed->latin1().end())
            return raise<ValueError>(cx, "invalid hexadecimal floating-point string");
        if (std::isinf(number)) return raise<OverflowError>(cx, "hexadecimal value too large to represent as a float");
    }
    return &type == &type_for<Float> ? make_float(cx, number) : call(cx, type, TRY(make_float(cx, number)));
}

const BuiltinType<Float, BoxedFloat> float_type{
    "float", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::matches_self);
        type.constructor("(x=0.0, /)", [](Context& cx, Type& kind, Value source) -> New<> {
            Ref<> number = TRY(to_float(cx, source));
            return &kind == &type_for<Float> ? New<>(number) : box_float(cx, kind, float_value(number));
        });
        Slots& slots = type.slots;
        slots.binary = {{binary<add>, binary<subtract>, binary<multiply>, binary<divide>, binary<floor_divide>,
                         binary<modulo>, binary<float_power>}};
        slots.binary[BinaryOp::divmod] = binary<divide_with_remainder>;
        slots.modular_power = [](Context& cx, Value, Value, Value) -> New<> {
            return raise<TypeError>(cx, "pow() 3rd argument not allowed unless all arguments are integers");
        };
        slots.unary[UnaryOp::negative] = [](Context& cx, Value self) { return make_float(cx, -float_value(self)); };
        slots.unary[UnaryOp::absolute] = [](Context& cx, Value self) {
            return make_float(cx, std::fabs(float_value(self)));
        };
        slots.unary[UnaryOp::positive] = slots.to_float = exact;
        slots.to_int = truncate;
        slots.compare = compare_floats;
        slots.truth = [](Context&, Value self) -> Result<bool> { return float_value(self) != 0; };
        slots.repr = [](Context& cx, Value self) { return float_repr(cx, float_value(self)); };
        slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
            return std::isnan(float_value(self)) ? hash_identity(self) : hash_double(float_value(self));
        };
        type.property("real", exact);
        type.property("imag", [](Context&, Value) { return 0.0; });
        type.method("conjugate()", exact);
        type.method("__trunc__()", truncate);
        type.method("__floor__()",
                    [](Context& cx, Value self) { return int_from_double(cx, std::floor(float_value(self))); });
        type.method("__ceil__()",
                    [](Context& cx, Value self) { return int_from_double(cx, std::ceil(float_value(self))); });
        type.method("__round__(ndigits=None, /)", round_to);
        type.method("__getnewargs__()", [](Context& cx, Value self) { return pack(cx, float_value(self)); });
        type.method("is_integer()", [](Context&, Value self) {
            return std::isfinite(float_value(self)) && std::floor(float_value(self)) == float_value(self);
        });
        type.method("as_integer_ratio()", as_ratio);
        type.method("hex()", to_hex);
        type.class_method("fromhex(string, /)", from_hex);
        type.class_method("__getformat__(typestr, /)", [](Context& cx, Type&, Str& kind) -> New<> {
            if (kind.equals("double") || kind.equals("float")) return "IEEE, little-endian"_name;
            return raise<ValueError>(cx, "__getformat__() argument 1 must be 'double' or 'float'");
        });
        type.method("__format__(format_spec, /)", [](Context& cx, Value self, Str& text) -> New<Str> {
            if (text.length == 0) return to_str(cx, self);
            return format_float(cx, self, float_value(self), TRY(FormatSpec::parse(cx, text, self, 0, '>')));
        });
    }};

}  // namespace

New<> box_float(Context& cx, Type& type, double number) {
    Ref<BoxedFloat> boxed = TRY(make_as<BoxedFloat>(cx, type));
    boxed->value = number;
    return boxed;
}

New<> to_float(Context& cx, Value value) {
    if (is_exact_float(value)) return value;
    if (const UnarySlot slot = type_of(value).slots.to_float) {
        const Ref<> result = TRY(slot(cx, value));
        if (!is_float(result))
            return raise<TypeError>(cx, "{}.__float__ returned non-float (type {})", type_name(value),
                                    type_name(result));
        if (!is_exact_float(result)) {
            TRY(warn<DeprecationWarning>(
                cx,
                "{}.__float__ returned non-float (type {}).  The ability to return an instance of a strict subclass of "
                "float is deprecated, and may be removed in a future version of Python.",
                type_name(value), type_name(result)));
        }
        return exact(cx, result);
    }
    if (has_index(value)) return Value::real(TRY(int_to_double(cx, TRY(to_index(cx, value)))));
    if (is<Str>(value) || has_buffer(value)) return float_from_text(cx, value);
    return raise<TypeError>(cx, "float() argument must be a string or a real number, not '{}'", type_name(value));
}

Result<double> to_double_slowly(Context& cx, Value value) {
    if (value.is_small()) return static_cast<double>(value.as_small());
    if (is_float(value)) return float_value(value);
    if (type_of(value).slots.to_float == nullptr && !has_index(value))
        return raise<TypeError>(cx, "must be real number, not {}", type_name(value));
    return float_value(TRY(to_float(cx, value)));
}

double floor_remainder(double dividend, double divisor) {
    const double rest = std::fmod(dividend, divisor);
    return rest == 0 ? std::copysign(0.0, divisor) : (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

double floor_quotient(double dividend, double divisor) {
    const double rest = std::fmod(dividend, divisor);
    const double whole = (dividend - rest) / divisor - (rest != 0 && (rest < 0) != (divisor < 0) ? 1 : 0);
    if (whole == 0) return std::copysign(0.0, dividend / divisor);
    return std::floor(whole) + (whole - std::floor(whole) > 0.5 ? 1 : 0);
}

New<> float_power(Context& cx, double base, double exponent) {
    const bool finite = std::isfinite(base) && std::isfinite(exponent);
    if (finite && base == 0 && exponent < 0)
        return raise<ZeroDivisionError>(cx, "0.0 cannot be raised to a negative power");
    if (finite && base < 0 && exponent != std::floor(exponent))
        return binary_op(cx, BinaryOp::power, TRY(make_complex(cx, base, 0)), Value::real(exponent));
    const double result = std::pow(base, exponent);
    if (finite && std::isinf(result))
        return raise_object(
            cx, TRY(call(cx, type_for<OverflowError>, Value::small(ERANGE), "Numerical result out of range"_name)));
    return make_float(cx, result);
}

}  // namespace skerry::py
