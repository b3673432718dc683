// The functions of `math` on one or two floats. The C library does the work, and whether there was an error is read
// from the arguments and the result, not from errno.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr double degrees_in_half_turn = 180;

Raised raise_domain(Context& cx) { return raise<ValueError>(cx, "math domain error"); }
Raised raise_range(Context& cx) { return raise<OverflowError>(cx, "math range error"); }

// What an infinite result means, where the argument is finite.
enum class Infinity : bool { is_pole, is_overflow };

template <double (*function)(double), Infinity meaning = Infinity::is_overflow>
Result<double> unary(Context& cx, double x) {
    const double result = function(x);
    if (std::isfinite(result) || std::isnan(x)) return result;
    if (std::isnan(result)) return raise_domain(cx);
    if (std::isinf(x)) return result;
    return meaning == Infinity::is_pole ? raise_domain(cx) : raise_range(cx);
}

template <double (*function)(double, double)>
Result<double> binary(Context& cx, double x, double y) {
    const double result = function(x, y);
    if (std::isnan(result) && !std::isnan(x) && !std::isnan(y)) return raise_domain(cx);
    if (!std::isinf(result) || !std::isfinite(x) || !std::isfinite(y)) return result;
    const bool is_pole = x == 0;  // zero to a negative power
    return is_pole ? raise_domain(cx) : raise_range(cx);
}

// Plain lgamma writes the sign to a variable that all threads share.
double log_gamma(double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
}

template <double (*function)(double)>
Result<double> gamma_like(Context& cx, double x) {
    const bool is_pole = std::isfinite(x) && x <= 0 && x == std::floor(x);
    if (is_pole) return raise_domain(cx);
    return unary<function>(cx, x);
}

// Also takes an int that is too large for a double, as a fraction times a power of two.
template <double (*function)(double)>
Result<double> logarithm(Context& cx, Value x) {
    constexpr Size surely_fitting_bits = 1000;
    if (is_int(x) && int_sign(x) < 0) return raise_domain(cx);
    if (!is_int(x) || int_bit_length(x) < surely_fitting_bits) {
        const double number = TRY(to_double(cx, x));
        return unary<function, Infinity::is_pole>(cx, number);
    }
    Size exponent = 0;
    const double fraction = int_to_fraction(x, exponent);
    if (exponent <= DBL_MAX_EXP) return function(std::ldexp(fraction, static_cast<int>(exponent)));
    return function(fraction) + function(2) * static_cast<double>(exponent);
}

New<> natural_logarithm(Context& cx, Value x) {
    const double result = TRY(logarithm<log>(cx, x));
    return make_float(cx, result);
}

New<> logarithm_in_base(Context& cx, Value x, Value base) {
    Ref<> of_x = TRY(natural_logarithm(cx, x));
    if (base.empty()) return of_x;
    const Ref<> of_base = TRY(natural_logarithm(cx, base));
    return binary_op(cx, BinaryOp::true_divide, of_x, of_base);
}

// By the value's own method, if it has one.
template <double (*function)(double), NameLiteral method>
New<> to_whole(Context& cx, Value x) {
    if (x.is_small()) return x;
    const Value own = is_exact_float(x) ? Value() : type_of(x).lookup(cx, operator""_name<method>());
    if (!own.empty()) return call_found(cx, own, x);
    const double number = TRY(to_double(cx, x));
    return int_from_double(cx, function(number));
}

New<> truncate(Context& cx, Value x) {
    const Value method = type_of(x).lookup(cx, "__trunc__"_name);
    if (method.empty()) return raise<TypeError>(cx, "type {} doesn't define __trunc__ method", type_name(x));
    return call_found(cx, method, x);
}

double unit_in_last_place(Context& /*cx*/, double x) {
    const double magnitude = std::fabs(x);
    if (!std::isfinite(magnitude)) return magnitude;
    if (magnitude == DBL_MAX) return magnitude - std::nextafter(magnitude, 0);
    return std::nextafter(magnitude, HUGE_VAL) - magnitude;
}

New<Tuple> split_off_exponent(Context& cx, double x) {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    return pack(cx, fraction, exponent);
}

New<Tuple> split_at_point(Context& cx, double x) {
    double whole = 0;
    const double fraction = std::modf(x, &whole);
    return pack(cx, fraction, whole);
}

Result<double> scale_by_power_of_two(Context& cx, double x, Value exponent) {
    constexpr Size beyond_any_double = 9999;
    if (!is_int(exponent)) return raise<TypeError>(cx, "Expected an int as second argument to ldexp.");
    const Size power = TRY(to_clamped_size(cx, exponent));
    const double result = std::ldexp(x, static_cast<int>(std::clamp(power, -beyond_any_double, beyond_any_double)));
    if (std::isinf(result) && std::isfinite(x)) return raise_range(cx);
    return result;
}

Result<bool> is_close(Context& cx, double a, double b, double relative, double absolute) {
    if (relative < 0 || absolute < 0) return raise<ValueError>(cx, "tolerances must be non-negative");
    if (a == b) return true;
    if (std::isinf(a) || std::isinf(b)) return false;
    const double scale = std::fmax(std::fabs(a), std::fabs(b));
    return std::fabs(b - a) <= std::fmax(relative * scale, absolute);
}

void add_trigonometry(ModuleBuilder& module) {
    using std::numbers::pi;
    module.function("sin(x, /)", unary<sin>);
    module.function("cos(x, /)", unary<cos>);
    module.function("tan(x, /)", unary<tan>);
    module.function("asin(x, /)", unary<asin>);
    module.function("acos(x, /)", unary<acos>);
    module.function("atan(x, /)", unary<atan>);
    module.function("sinh(x, /)", unary<sinh>);
    module.function("cosh(x, /)", unary<cosh>);
    module.function("tanh(x, /)", unary<tanh>);
    module.function("asinh(x, /)", unary<asinh>);
    module.function("acosh(x, /)", unary<acosh>);
    module.function("atanh(x, /)", unary<atanh, Infinity::is_pole>);
    module.function("atan2(y, x, /)", binary<atan2>);
    module.function("degrees(x, /)", [](Context&, double x) { return x * (degrees_in_half_turn / pi); });
    module.function("radians(x, /)", [](Context&, double x) { return x * (pi / degrees_in_half_turn); });
}

void add_powers_and_special_functions(ModuleBuilder& module) {
    module.function("sqrt(x, /)", unary<sqrt>);
    module.function("cbrt(x, /)", unary<cbrt>);
    module.function("exp(x, /)", unary<exp>);
    module.function("exp2(x, /)", unary<exp2>);
    module.function("expm1(x, /)", unary<expm1>);
    module.function("log1p(x, /)", unary<log1p, Infinity::is_pole>);
    module.function("erf(x, /)", unary<erf>);
    module.function("erfc(x, /)", unary<erfc>);
    module.function("pow(x, y, /)", binary<pow>);
    module.function("log(x, base=<absent>, /)", logarithm_in_base);
    module.function("log2(x, /)", logarithm<log2>);
    module.function("log10(x, /)", logarithm<log10>);
    module.function("gamma(x, /)", gamma_like<tgamma>);
    module.function("lgamma(x, /)", gamma_like<log_gamma>);
}

void add_rounding_and_representation(ModuleBuilder& module) {
    module.function("floor(x, /)", to_whole<floor, "__floor__">);
    module.function("ceil(x, /)", to_whole<ceil, "__ceil__">);
    module.function("trunc(x, /)", truncate);
    module.function("fmod(x, y, /)", binary<fmod>);
    module.function("remainder(x, y, /)", binary<remainder>);
    module.function("fabs(x, /)", unary<fabs>);
    module.function("copysign(x, y, /)", binary<copysign>);
    module.function("frexp(x, /)", split_off_exponent);
    module.function("modf(x, /)", split_at_point);
    module.function("ldexp(x, i, /)", scale_by_power_of_two);
    module.function("nextafter(x, y, /)", [](Context&, double x, double y) { return std::nextafter(x, y); });
    module.function("ulp(x, /)", unit_in_last_place);
    module.function("isfinite(x, /)", [](Context&, double x) { return std::isfinite(x); });
    module.function("isinf(x, /)", [](Context&, double x) { return std::isinf(x); });
    module.function("isnan(x, /)", [](Context&, double x) { return std::isnan(x); });
    module.function("isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0)", is_close);
}

void define_module(ModuleBuilder& module) {
    module.constant("pi", std::numbers::pi);
    module.constant("e", std::numbers::e);
    module.constant("tau", 2 * std::numbers::pi);
    module.constant("inf", HUGE_VAL);
    module.constant("nan", std::nan(""));
    add_trigonometry(module);
    add_powers_and_special_functions(module);
    add_rounding_and_representation(module);
}

const BuiltinModule math_module{"math", define_module};

}  // namespace
}  // namespace skerry::py
