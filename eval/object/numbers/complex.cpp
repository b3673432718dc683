#include "eval/object/numbers/complex.hpp"

#include <cmath>

#include "eval/object/numbers/float_text.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"

namespace skerry::py {
namespace {

using Number = ComplexNumber;

Number number_in(Value self) { return self.as<Complex>().value; }
bool is_zero(Number number) { return number.real == 0 && number.imaginary == 0; }
Number product(Number a, Number b) {
    return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

New<> make_complex_as(Context& cx, Type& type, Number number) {
    Ref<Complex> made = TRY(make_as<Complex>(cx, type));
    made->value = number;
    return made;
}

Result<Number> widen(Context& cx, Value value) {
    if (is<Complex>(value)) return number_in(value);
    return Number{is_float(value) ? float_value(value) : TRY(int_to_double(cx, value)), 0};
}

template <New<> (*operation)(Context&, Number, Number)>
New<> binary(Context& cx, Value left, Value right) {
    for (const Value operand : {left, right}) {
        if (!is<Complex>(operand) && !is_float(operand) && !is_int(operand)) return not_implemented;
    }
    return operation(cx, TRY(widen(cx, left)), TRY(widen(cx, right)));
}

New<> add(Context& cx, Number a, Number b) { return make_complex(cx, a.real + b.real, a.imaginary + b.imaginary); }
New<> subtract(Context& cx, Number a, Number b) { return make_complex(cx, a.real - b.real, a.imaginary - b.imaginary); }
New<> multiply(Context& cx, Number a, Number b) { return make_complex(cx, product(a, b)); }
New<> divide(Context& cx, Number a, Number b) {
    return is_zero(b) ? raise<ZeroDivisionError>(cx, "complex division by zero")
                      : make_complex(cx, complex_quotient(a, b));
}

New<> raise_to(Context& cx, Number base, Number exponent) {
    if (is_zero(base) && (exponent.real < 0 || exponent.imaginary != 0))
        return raise<ZeroDivisionError>(cx, "0.0 to a negative or complex power");
    Number result{1, 0};
    if (exponent.imaginary == 0 && exponent.real == std::floor(exponent.real) && std::fabs(exponent.real) <= 100) {
        for (int bits = static_cast<int>(std::fabs(exponent.real)); bits != 0; bits >>= 1, base = product(base, base)) {
            if ((bits & 1) != 0) result = product(result, base);
        }
        if (exponent.real < 0 && is_zero(result))
            return raise<ZeroDivisionError>(cx, "0.0 to a negative or complex power");
        if (exponent.real < 0) result = complex_quotient({1, 0}, result);
    } else if (is_zero(base)) {
        result = {0, 0};
    } else {
        const double radius = std::hypot(base.real, base.imaginary), angle = std::atan2(base.imaginary, base.real);
        double length = std::pow(radius, exponent.real), phase = angle * exponent.real;
        if (exponent.imaginary != 0) {
            length /= std::exp(angle * exponent.imaginary);
            phase += exponent.imaginary * std::log(radius);
        }
        result = {length * std::cos(phase), length * std::sin(phase)};
    }
    if (std::isinf(result.real) || std::isinf(result.imaginary))
        return raise<OverflowError>(cx, "complex exponentiation");
    return make_complex(cx, result);
}

// One signed term. It is imaginary if a `j` follows, and then its digits may be left out.
bool take_term(std::string_view& text, double& number, bool& imaginary) {
    std::size_t size = parse_float_prefix(text, number);
    const bool bare = size == 0;
    if (bare) {
        number = text.starts_with('-') ? -1 : 1;
        size = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
    }
    imaginary = size < text.size() && (text[size] | 0x20) == 'j';
    text.remove_prefix(size + (imaginary ? 1 : 0));
    return imaginary || !bare;
}

Result<Number> parse(Context& cx, Value source) {
    Ref<Str> ascii = TRY(numeral_without_underscores(cx, source));
    if (ascii->latin1().starts_with('(') && ascii->latin1().ends_with(')'))
        ascii = TRY(numeral_in_ascii(cx, TRY(substring(cx, *ascii, 1, ascii->length - 1))));
    std::string_view text = ascii->latin1();
    double first = 0, second = 0;
    bool imaginary = false;
    if (take_term(text, first, imaginary)) {
        if (text.empty()) return imaginary ? Number{0, first} : Number{first, 0};
        if (!imaginary && (text[0] == '+' || text[0] == '-') && take_term(text, second, imaginary) && imaginary &&
            text.empty())
            return Number{first, second};
    }
    return raise<ValueError>(cx, "complex() arg is a malformed string");
}

bool is_real_number(Value value) { return type_of(value).slots.to_float != nullptr || has_index(value); }

// The result of `__complex__`, or else the value itself.
New<> apply_hook(Context& cx, Value value) {
    const Ref<> hook = TRY(find_special(cx, value, "__complex__"_name));
    if (hook.empty()) return value;
    Ref<> result = TRY(call(cx, hook));
    if (!is<Complex>(result))
        return raise<TypeError>(cx, "__complex__ returned non-complex (type {})", type_name(result));
    if (!is_exactly<Complex>(result))
        TRY(warn<DeprecationWarning>(cx, "__complex__ returned non-complex (type {}).", type_name(result)));
    return result;
}

New<> create(Context& cx, Type& type, Value real, Value imaginary) {
    if (is<Str>(real)) {
        if (!imaginary.empty()) return raise<TypeError>(cx, "complex() can't take second arg if first is a string");
        return make_complex_as(cx, type, TRY(parse(cx, real)));
    }
    if (is<Str>(imaginary)) return raise<TypeError>(cx, "complex() second arg can't be a string");
    if (is_exactly<Complex>(real) && imaginary.empty() && &type == &type_for<Complex>) return real;
    const Ref<> first = TRY(apply_hook(cx, real));
    if (!is<Complex>(first) && !is_real_number(first))
        return raise<TypeError>(cx, "complex() first argument must be a string or a number, not '{}'",
                                type_name(first));
    Number number = is<Complex>(first) ? number_in(first) : Number{float_value(TRY(to_float(cx, first))), 0};
    if (imaginary.empty()) return make_complex_as(cx, type, number);
    if (!is<Complex>(imaginary) && !is_real_number(imaginary))
        return raise<TypeError>(cx, "complex() second argument must be a number, not '{}'", type_name(imaginary));
    const double added = is<Complex>(imaginary) ? number_in(imaginary).real : float_value(TRY(to_float(cx, imaginary)));
    if (is<Complex>(imaginary)) number.real -= number_in(imaginary).imaginary;
    number.imaginary = is<Complex>(first) ? number.imaginary + added : added;
    return make_complex_as(cx, type, number);
}

New<Str> format_with(Context& cx, Value self, const FormatSpec& spec) {
    if (spec.fill == '0') return raise<ValueError>(cx, "Zero padding is not allowed in complex format specifier");
    if (spec.align == '=')
        return raise<ValueError>(cx, "'=' alignment flag is not allowed in complex format specifier");
    if (spec.type == '%') return spec.raise_unknown_type(cx, self);
    const Number number = number_in(self);
    FormatSpec part = spec;
    part.width = -1;
    part.bare_whole_numbers = true;
    const bool only_imaginary = spec.type == 0 && number.real == 0 && !std::signbit(number.real);
    const Ref<Str> real = only_imaginary ? Ref<Str>(""_name) : TRY(format_float(cx, self, number.real, part));
    if (!only_imaginary) part.sign = '+';
    const Ref<Str> imaginary = TRY(format_float(cx, self, number.imaginary, part));
    return pad_str(cx, spec,
                   *TRY(format_str(cx, spec.type == 0 && !only_imaginary ? "({}{}j)" : "{}{}j", *real, *imaginary)));
}

New<> exact(Context& cx, Value self) {
    return is_exactly<Complex>(self) ? New<>(self) : make_complex(cx, number_in(self));
}

const BuiltinType<Complex> complex_type{
    "complex", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.constructor("(real=0, imag=<absent>)", create);
        Slots& slots = type.slots;
        slots.binary = {
            {binary<add>, binary<subtract>, binary<multiply>, binary<divide>, nullptr, nullptr, binary<raise_to>}};
        slots.modular_power = [](Context& cx, Value, Value, Value) -> New<> {
            return raise<ValueError>(cx, "complex modulo");
        };
        slots.unary[UnaryOp::positive] = exact;
        slots.unary[UnaryOp::negative] = [](Context& cx, Value self) {
            return make_complex(cx, -number_in(self).real, -number_in(self).imaginary);
        };
        slots.unary[UnaryOp::absolute] = [](Context& cx, Value self) -> New<> {
            const auto [real, imaginary] = number_in(self);
            const double length = std::hypot(real, imaginary);
            if (std::isinf(length) && std::isfinite(real) && std::isfinite(imaginary))
                return raise<OverflowError>(cx, "absolute value too large");
            return make_float(cx, length);
        };
        slots.truth = [](Context&, Value self) -> Result<bool> { return !is_zero(number_in(self)); };
        slots.repr = [](Context& cx, Value self) { return format_with(cx, self, {}); };
        slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
            const auto part = [&](double value) -> std::uint64_t {
                return std::isnan(value) ? hash_identity(self) : hash_double(value);
            };
            return valid_hash(
                static_cast<std::int64_t>(part(number_in(self).real) + 1000003 * part(number_in(self).imaginary)));
        };
        slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is_equality(op) || !(is<Complex>(other) || is_float(other) || is_int(other))) return not_implemented;
            const auto [real, imaginary] = number_in(self);
            const bool equal = is_int(other)
                                   ? imaginary == 0 && !std::isnan(real) && compare_int_with_double(other, real) == 0
                                   : real == TRY(widen(cx, other)).real && imaginary == TRY(widen(cx, other)).imaginary;
            return Value::boolean(equal == (op == CompareOp::equal));
        };
        type.property("real", [](Context&, Value self) { return number_in(self).real; });
        type.property("imag", [](Context&, Value self) { return number_in(self).imaginary; });
        type.method("conjugate()", [](Context& cx, Value self) {
            return make_complex(cx, number_in(self).real, -number_in(self).imaginary);
        });
        type.method("__complex__()", exact);
        type.method("__getnewargs__()",
                    [](Context& cx, Value self) { return pack(cx, number_in(self).real, number_in(self).imaginary); });
        type.method("__format__(format_spec, /)", [](Context& cx, Value self, Str& text) -> New<Str> {
            return text.length == 0 ? to_str(cx, self)
                                    : format_with(cx, self, TRY(FormatSpec::parse(cx, text, self, 0, '>')));
        });
    }};

}  // namespace

New<> make_complex(Context& cx, double real, double imaginary) {
    return make_complex_as(cx, type_for<Complex>, {real, imaginary});
}

Result<ComplexNumber> to_complex(Context& cx, Value value) {
    const Ref<> number = is<Complex>(value) ? Ref<>(value) : TRY(apply_hook(cx, value));
    return is<Complex>(number) ? number_in(number) : Number{TRY(to_double(cx, number)), 0};
}

// Smith's method, which divides by the larger part first so that nothing overflows needlessly.
ComplexNumber complex_quotient(ComplexNumber dividend, ComplexNumber divisor) {
    if (std::fabs(divisor.real) >= std::fabs(divisor.imaginary)) {
        const double ratio = divisor.imaginary / divisor.real, scale = divisor.real + divisor.imaginary * ratio;
        return {(dividend.real + dividend.imaginary * ratio) / scale,
                (dividend.imaginary - dividend.real * ratio) / scale};
    }
    const double ratio = divisor.real / divisor.imaginary, scale = divisor.real * ratio + divisor.imaginary;
    return {(dividend.real * ratio + dividend.imaginary) / scale, (dividend.imaginary * ratio - dividend.real) / scale};
}

}  // namespace skerry::py
