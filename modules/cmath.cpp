// `cmath`, over the C library, whose special values are the same: both follow Annex G of C99.
#include <cmath>
#include <complex>
#include <numbers>

#include "eval/object/numbers/complex.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

using Number = std::complex<double>;
template <>
struct Parameter<Number> : HeldParameter<Number> {
    Status load(const Argument& argument) {
        const ComplexNumber number = TRY(to_complex(argument.cx, argument.value));
        return hold(Number(number.real, number.imaginary));
    }
};

namespace {

bool is_nan(Number z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
bool is_infinite(Number z) { return std::isinf(z.real()) || std::isinf(z.imag()); }
bool is_finite(Number z) { return !is_nan(z) && !is_infinite(z); }

Raised raise_domain(Context& cx) { return raise<ValueError>(cx, "math domain error"); }
Raised raise_range(Context& cx) { return raise<OverflowError>(cx, "math range error"); }

// What an infinite result means, where the argument is finite.
enum class Infinity : bool { is_pole, is_overflow };

Result<Number> checked(Context& cx, Number argument, Number result, Infinity meaning) {
    if (is_finite(result) || is_nan(argument)) return result;
    if (is_infinite(argument)) {
        if (is_nan(result)) return raise_domain(cx);
        return result;
    }
    const bool overflows = is_infinite(result) && meaning == Infinity::is_overflow;
    return overflows ? raise_range(cx) : raise_domain(cx);
}

template <Number (*function)(const Number&), Infinity meaning = Infinity::is_overflow>
New<> apply(Context& cx, Number z) {
    const Number result = TRY(checked(cx, z, function(z), meaning));
    return make_complex(cx, result.real(), result.imag());
}

New<> logarithm(Context& cx, Number z, Optional<Number> base) {
    const Number top = TRY(checked(cx, z, std::log(z), Infinity::is_pole));
    if (!base.given) return make_complex(cx, top.real(), top.imag());
    const Number bottom = TRY(checked(cx, base.value, std::log(base.value), Infinity::is_pole));
    if (bottom == 0.0) return raise_domain(cx);
    return make_complex(cx, complex_quotient({top.real(), top.imag()}, {bottom.real(), bottom.imag()}));
}

New<> to_polar(Context& cx, Number z) {
    const double radius = std::abs(z);
    if (is_finite(z) && std::isinf(radius)) return raise_range(cx);
    return pack(cx, radius, std::arg(z));
}

// The special cases are those in which the plain products would multiply zero by an infinity, or lose one to a NaN.
New<> from_polar(Context& cx, double radius, double angle) {
    if (std::isinf(angle) && radius != 0 && !std::isnan(radius)) return raise_domain(cx);
    if (!std::isfinite(angle) && radius == 0) return make_complex(cx, 0, 0);
    if (std::isnan(angle) && std::isinf(radius)) return make_complex(cx, INFINITY, NAN);
    if (angle == 0) return make_complex(cx, radius, std::isnan(radius) ? 0 : std::copysign(1, radius) * angle);
    return make_complex(cx, radius * std::cos(angle), radius * std::sin(angle));
}

Result<bool> is_close(Context& cx, Number a, Number b, double relative, double absolute) {
    if (relative < 0 || absolute < 0) return raise<ValueError>(cx, "tolerances must be non-negative");
    if (a == b) return true;
    if (is_infinite(a) || is_infinite(b)) return false;
    const double scale = std::fmax(std::abs(a), std::abs(b));
    return std::abs(a - b) <= std::fmax(relative * scale, absolute);
}

void define_module(ModuleBuilder& module) {
    module.constant("pi", std::numbers::pi);
    module.constant("tau", 2 * std::numbers::pi);
    module.constant("e", std::numbers::e);
    module.constant("inf", INFINITY);
    module.constant("nan", NAN);
    module.add("infj", make_complex(module.cx, 0, INFINITY));
    module.add("nanj", make_complex(module.cx, 0, NAN));
    module.function("sqrt(z, /)", apply<std::sqrt>);
    module.function("exp(z, /)", apply<std::exp>);
    module.function("sin(z, /)", apply<std::sin>);
    module.function("cos(z, /)", apply<std::cos>);
    module.function("tan(z, /)", apply<std::tan>);
    module.function("sinh(z, /)", apply<std::sinh>);
    module.function("cosh(z, /)", apply<std::cosh>);
    module.function("tanh(z, /)", apply<std::tanh>);
    module.function("asin(z, /)", apply<std::asin>);
    module.function("acos(z, /)", apply<std::acos>);
    module.function("atan(z, /)", apply<std::atan, Infinity::is_pole>);
    module.function("asinh(z, /)", apply<std::asinh>);
    module.function("acosh(z, /)", apply<std::acosh>);
    module.function("atanh(z, /)", apply<std::atanh, Infinity::is_pole>);
    module.function("log10(z, /)", apply<std::log10, Infinity::is_pole>);
    module.function("log(z, base=<absent>, /)", logarithm);
    module.function("phase(z, /)", [](Context&, Number z) { return std::arg(z); });
    module.function("polar(z, /)", to_polar);
    module.function("rect(r, phi, /)", from_polar);
    module.function("isnan(z, /)", [](Context&, Number z) { return is_nan(z); });
    module.function("isinf(z, /)", [](Context&, Number z) { return is_infinite(z); });
    module.function("isfinite(z, /)", [](Context&, Number z) { return is_finite(z); });
    module.function("isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0)", is_close);
}

const BuiltinModule cmath_module{"cmath", define_module};

}  // namespace
}  // namespace skerry::py
