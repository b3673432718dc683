#include "eval/object/numbers/complex.hpp"

#include <cmath>
#include <optional>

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

bool is_operand(Value value) { return is<Complex>(value) || is_float(value) || is_int(value); }

// Needs is_operand.
Result<Number> widen(Context& cx, Value value) {
    if (is<Complex>(value)) return number_in(value);
    if (is_float(value)) return Number{float_value(value), 0};
    const double real = TRY(int_to_double(cx, value));
    return Number{real, 0};
}

template <New<> (*operation)(Context&, Number, Number)>
New<> binary(Context& cx, Value left, Value right) {
    if (!is_operand(left) || !is_operand(right)) return not_implemented;
    const Number first = TRY(widen(cx, left));
    const Number second = TRY(widen(cx, right));
    return operation(cx, first, second);
}

New<> add(Context& cx, Number a, Number b) { return make_complex(cx, a.real + b.real, a.imaginary + b.imaginary); }
New<> subtract(Context& cx, Number a, Number b) { return make_complex(cx, a.real - b.real, a.imaginary - b.imaginary); }
New<> multiply(Context& cx, Number a, Number b) { return make_complex(cx, product(a, b)); }
New<> divide(Context& cx, Number a, Number b) {
    if (is_zero(b)) return raise<ZeroDivisionError>(cx, "complex division by zero");
    return make_complex(cx, complex_quotient(a, b));
}

// By repeated squaring, which is exact for small whole parts where the polar form is not.
Number whole_power(Number base, int exponent) {
    Number result{1, 0};
    for (; exponent != 0; exponent /= 2) {
        if (exponent % 2 != 0) result = product(result, base);
        base = product(base, base);
    }
    return result;
}

Number polar_power(Number base, Number exponent) {
    if (is_zero(base)) return {0, 0};
    const double radius = std::hypot(base.real, base.imaginary);
    const double angle = std::atan2(base.imaginary, base.real);
    double length = std::pow(radius, exponent.real);
    double phase = angle * exponent.real;
    if (exponent.imaginary != 0) {
        length /= std::exp(angle * exponent.imaginary);
        phase += exponent.imaginary * std::log(radius);
    }
    return {length * std::cos(phase), length * std::sin(phase)};
}

Raised raise_power_of_zero(Context& cx) { return raise<ZeroDivisionError>(cx, "0.0 to a negative or complex power"); }

New<> raise_to(Context& cx, Number base, Number exponent) {
    constexpr double largest_by_squaring = 100;
    if (is_zero(base) && (exponent.real < 0 || exponent.imaginary != 0)) return raise_power_of_zero(cx);
    const double magnitude = std::fabs(exponent.real);
    const bool is_whole = exponent.imaginary == 0 && magnitude == std::floor(magnitude);
    const bool by_squaring = is_whole && magnitude <= largest_by_squaring;
    Number result = by_squaring ? whole_power(base, static_cast<int>(magnitude)) : polar_power(base, exponent);
    if (by_squaring && exponent.real < 0) {
        if (is_zero(result)) return raise_power_of_zero(cx);
        result = complex_quotient({1, 0}, result);
    }
    if (std::isinf(result.real) || std::isinf(result.imaginary)) {
        return raise<OverflowError>(cx, "complex exponentiation");
    }
    return make_complex(cx, result);
}

struct Term {
    double value = 0;
    bool is_imaginary = false;
};

bool starts_with_sign(std::string_view text) { return text.starts_with('-') || text.starts_with('+'); }

// One signed term. It is imaginary if a `j` follows, and then its digits may be left out.
std::optional<Term> take_term(std::string_view& text) {
    Term term;
    std::size_t size = parse_float_prefix(text, term.value);
    const bool has_digits = size != 0;
    if (!has_digits) {
        term.value = text.starts_with('-') ? -1 : 1;
        size = starts_with_sign(text) ? 1 : 0;
    }
    text.remove_prefix(size);
    term.is_imaginary = text.starts_with('j') || text.starts_with('J');
    if (!term.is_imaginary && !has_digits) return std::nullopt;
    if (term.is_imaginary) text.remove_prefix(1);
    return term;
}

// One term, or a real one and then an imaginary one.
std::optional<Number> read_terms(std::string_view text) {
    const std::optional<Term> first = take_term(text);
    if (!first) return std::nullopt;
    if (text.empty()) return first->is_imaginary ? Number{0, first->value} : Number{first->value, 0};
    if (first->is_imaginary || !starts_with_sign(text)) return std::nullopt;
    const std::optional<Term> second = take_term(text);
    if (!second || !second->is_imaginary || !text.empty()) return std::nullopt;
    return Number{first->value, second->value};
}

Result<Number> parse(Context& cx, Value source) {
    Ref<Str> ascii = TRY(numeral_without_underscores(cx, source));
    if (ascii->latin1().starts_with('(') && ascii->latin1().ends_with(')')) {
        const Ref<Str> inside = TRY(substring(cx, *ascii, 1, ascii->length - 1));
        ascii = TRY(numeral_in_ascii(cx, inside));
    }
    const std::optional<Number> number = read_terms(ascii->latin1());
    if (!number) return raise<ValueError>(cx, "complex() arg is a malformed string");
    return *number;
}

// The result of `__complex__`, or else the value itself.
New<> apply_hook(Context& cx, Value value) {
    const Ref<> hook = TRY(find_special(cx, value, "__complex__"_name));
    if (hook.empty()) return value;
    Ref<> result = TRY(call(cx, hook));
    if (is_exactly<Complex>(result)) return result;
    if (!is<Complex>(result)) {
        return raise<TypeError>(cx, "__complex__ returned non-complex (type {})", type_name(result));
    }
    TRY(warn<DeprecationWarning>(cx, "__complex__ returned non-complex (type {}).", type_name(result)));
    return result;
}

bool is_number(Value value) {
    return is<Complex>(value) || type_of(value).slots.to_float != nullptr || has_index(value);
}

// Needs is_number.
Result<Number> read_argument(Context& cx, Value value) {
    if (is<Complex>(value)) return number_in(value);
    const Ref<> real = TRY(to_float(cx, value));
    return Number{float_value(real), 0};
}

// real + imaginary * 1j. A part that an argument lacks is left out of the sums, since adding a zero would lose a sign.
Result<Number> combine(Context& cx, Value real, Value imaginary) {
    const Ref<> first = TRY(apply_hook(cx, real));
    if (!is_number(first)) {
        return raise<TypeError>(cx, "complex() first argument must be a string or a number, not '{}'",
                                type_name(first));
    }
    Number number = TRY(read_argument(cx, first));
    if (imaginary.empty()) return number;
    if (!is_number(imaginary)) {
        return raise<TypeError>(cx, "complex() second argument must be a number, not '{}'", type_name(imaginary));
    }
    const Number second = TRY(read_argument(cx, imaginary));
    if (is<Complex>(imaginary)) number.real -= second.imaginary;
    number.imaginary = is<Complex>(first) ? number.imaginary + second.real : second.real;
    return number;
}

New<> create(Context& cx, Type& type, Value real, Value imaginary) {
    if (is<Str>(real)) {
        if (!imaginary.empty()) return raise<TypeError>(cx, "complex() can't take second arg if first is a string");
        const Number parsed = TRY(parse(cx, real));
        return make_complex_as(cx, type, parsed);
    }
    if (is<Str>(imaginary)) return raise<TypeError>(cx, "complex() second arg can't be a string");
    if (is_exactly<Complex>(real) && imaginary.empty() && &type == &type_for<Complex>) return real;
    const Number number = TRY(combine(cx, real, imaginary));
    return make_complex_as(cx, type, number);
}

// Each part is formatted as a float, and the whole is then padded.
New<Str> format_with(Context& cx, Value self, const FormatSpec& spec) {
    if (spec.fill == '0') return raise<ValueError>(cx, "Zero padding is not allowed in complex format specifier");
    if (spec.align == '=') {
        return raise<ValueError>(cx, "'=' alignment flag is not allowed in complex format specifier");
    }
    if (spec.type == '%') return spec.raise_unknown_type(cx, self);
    const Number number = number_in(self);
    FormatSpec part = spec;
    part.width = -1;
    part.bare_whole_numbers = true;
    const bool is_like_repr = spec.type == 0;
    const bool omits_real = is_like_repr && number.real == 0 && !std::signbit(number.real);
    Ref<Str> real = ""_name;
    if (!omits_real) {
        real = TRY(format_float(cx, self, number.real, part));
        part.sign = '+';
    }
    const Ref<Str> imaginary = TRY(format_float(cx, self, number.imaginary, part));
    const char* const layout = is_like_repr && !omits_real ? "({}{}j)" : "{}{}j";
    const Ref<Str> whole = TRY(format_str(cx, layout, *real, *imaginary));
    return pad_str(cx, spec, *whole);
}

New<Str> format_by_text(Context& cx, Value self, Str& text) {
    if (text.length == 0) return to_str(cx, self);
    const FormatSpec spec = TRY(FormatSpec::parse(cx, text, self, 0, '>'));
    return format_with(cx, self, spec);
}

New<> exact(Context& cx, Value self) {
    if (is_exactly<Complex>(self)) return self;
    return make_complex(cx, number_in(self));
}

New<> negate(Context& cx, Value self) { return make_complex(cx, -number_in(self).real, -number_in(self).imaginary); }
New<> conjugate(Context& cx, Value self) { return make_complex(cx, number_in(self).real, -number_in(self).imaginary); }
New<Tuple> parts_of(Context& cx, Value self) { return pack(cx, number_in(self).real, number_in(self).imaginary); }

New<> absolute(Context& cx, Value self) {
    const auto [real, imaginary] = number_in(self);
    const double length = std::hypot(real, imaginary);
    const bool overflows = std::isinf(length) && std::isfinite(real) && std::isfinite(imaginary);
    if (overflows) return raise<OverflowError>(cx, "absolute value too large");
    return make_float(cx, length);
}

Result<std::int64_t> hash_complex(Context& /*cx*/, Value self) {
    constexpr std::uint64_t imaginary_factor = 1000003;  // sys.hash_info.imag
    const auto hash_part = [&](double part) -> std::uint64_t {
        return std::isnan(part) ? hash_identity(self) : hash_double(part);
    };
    const auto [real, imaginary] = number_in(self);
    return valid_hash(static_cast<std::int64_t>(hash_part(real) + imaginary_factor * hash_part(imaginary)));
}

// Needs is_operand. An int is compared exactly, and not as the nearest double.
bool equals(Number number, Value other) {
    if (is<Complex>(other))
        return number.real == number_in(other).real && number.imaginary == number_in(other).imaginary;
    if (number.imaginary != 0) return false;
    if (is_float(other)) return number.real == float_value(other);
    return !std::isnan(number.real) && compare_int_with_double(other, number.real) == 0;
}

New<> compare_with(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !is_operand(other)) return not_implemented;
    const bool is_equal = equals(number_in(self), other);
    return Value::boolean(is_equal == (op == CompareOp::equal));
}

void define_slots(Slots& slots) {
    slots.binary[BinaryOp::add] = binary<add>;
    slots.binary[BinaryOp::subtract] = binary<subtract>;
    slots.binary[BinaryOp::multiply] = binary<multiply>;
    slots.binary[BinaryOp::true_divide] = binary<divide>;
    slots.binary[BinaryOp::power] = binary<raise_to>;
    slots.modular_power = [](Context& cx, Value, Value, Value) -> New<> {
        return raise<ValueError>(cx, "complex modulo");
    };
    slots.unary[UnaryOp::positive] = exact;
    slots.unary[UnaryOp::negative] = negate;
    slots.unary[UnaryOp::absolute] = absolute;
    slots.truth = [](Context&, Value self) -> Result<bool> { return !is_zero(number_in(self)); };
    slots.repr = [](Context& cx, Value self) { return format_with(cx, self, {}); };
    slots.hash = hash_complex;
    slots.compare = compare_with;
}

void define_complex(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(real=0, imag=<absent>)", create);
    define_slots(type.slots);
    type.property("real", [](Context&, Value self) { return number_in(self).real; });
    type.property("imag", [](Context&, Value self) { return number_in(self).imaginary; });
    type.method("conjugate()", conjugate);
    type.method("__complex__()", exact);
    type.method("__getnewargs__()", parts_of);
    type.method("__format__(format_spec, /)", format_by_text);
}

const BuiltinType<Complex> complex_type{"complex", define_complex};

}  // namespace

New<> make_complex(Context& cx, double real, double imaginary) {
    return make_complex_as(cx, type_for<Complex>, {real, imaginary});
}

Result<ComplexNumber> to_complex(Context& cx, Value value) {
    if (is<Complex>(value)) return number_in(value);
    const Ref<> number = TRY(apply_hook(cx, value));
    if (is<Complex>(number)) return number_in(number);
    const double real = TRY(to_double(cx, number));
    return Number{real, 0};
}

// Smith's method, which divides by the larger part first so that nothing overflows needlessly.
ComplexNumber complex_quotient(ComplexNumber dividend, ComplexNumber divisor) {
    if (std::fabs(divisor.real) >= std::fabs(divisor.imaginary)) {
        const double ratio = divisor.imaginary / divisor.real;
        const double scale = divisor.real + divisor.imaginary * ratio;
        return {(dividend.real + dividend.imaginary * ratio) / scale,
                (dividend.imaginary - dividend.real * ratio) / scale};
    }
    const double ratio = divisor.real / divisor.imaginary;
    const double scale = divisor.real * ratio + divisor.imaginary;
    return {(dividend.real * ratio + dividend.imaginary) / scale, (dividend.imaginary * ratio - dividend.real) / scale};
}

}  // namespace skerry::py
