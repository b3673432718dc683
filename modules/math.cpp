#include <cfloat>
#include <cmath>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Value zero = Value::small(0), one = Value::small(1);

Raised raise_domain(Context& cx) { return raise<ValueError>(cx, "math domain error"); }
Raised raise_range(Context& cx) { return raise<OverflowError>(cx, "math range error"); }

// An infinity from a finite argument is an overflow, unless the function has poles.
template <double (*function)(double), bool has_poles = false>
Result<double> unary(Context& cx, double x) {
    const double result = function(x);
    if (std::isfinite(result) || std::isnan(x) || (std::isinf(result) && std::isinf(x))) return result;
    return std::isnan(result) || has_poles ? raise_domain(cx) : raise_range(cx);
}

template <double (*function)(double, double)>
Result<double> binary(Context& cx, double x, double y) {
    const double result = function(x, y);
    if (std::isnan(result) && !std::isnan(x) && !std::isnan(y)) return raise_domain(cx);
    if (std::isinf(result) && std::isfinite(x) && std::isfinite(y)) return x == 0 ? raise_domain(cx) : raise_range(cx);
    return result;
}

double log_gamma(double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
}

template <double (*function)(double)>
Result<double> gamma_like(Context& cx, double x) {
    return std::isfinite(x) && x <= 0 && x == std::floor(x) ? raise_domain(cx) : unary<function>(cx, x);
}

template <double (*function)(double)>
Result<double> logarithm(Context& cx, Value x) {
    if (!is_int(x) || int_bit_length(x) < 1000 || int_sign(x) < 0)
        return is_int(x) && int_sign(x) < 0 ? raise_domain(cx) : unary<function, true>(cx, TRY(to_double(cx, x)));
    Size exponent = 0;
    const double fraction = int_to_fraction(x, exponent);
    return exponent <= DBL_MAX_EXP ? function(std::ldexp(fraction, static_cast<int>(exponent)))
                                   : function(fraction) + function(2) * static_cast<double>(exponent);
}

template <double (*function)(double), NameLiteral method>
New<> to_whole(Context& cx, Value x) {
    if (x.is_small()) return x;
    const Value own = is_exact_float(x) ? Value() : type_of(x).lookup(cx, operator""_name<method>());
    return own.empty() ? int_from_double(cx, function(TRY(to_double(cx, x)))) : call_found(cx, own, x);
}

// Shewchuk's algorithm: the sum so far is kept exactly, as doubles that do not overlap.
Result<double> exact_sum(Context& cx, Value iterable) {
    Vector<double> partials;
    double special = 0, infinities = 0;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        double x = TRY(to_double(cx, item));
        special += std::isfinite(x) ? 0 : x;
        infinities += std::isinf(x) ? x : 0;
        if (!std::isfinite(x)) return ok;
        Size kept = 0;
        for (double y : partials) {
            if (std::fabs(x) < std::fabs(y)) std::swap(x, y);
            const double high = x + y, low = y - (high - x);
            if (low != 0) partials[kept++] = low;
            x = high;
        }
        partials.set_size(kept);
        return !std::isfinite(x) ? raise<OverflowError>(cx, "intermediate overflow in fsum")
               : x != 0          ? partials.push(cx, x)
                                 : ok;
    }));
    if (special != 0)
        return std::isnan(infinities) ? raise<ValueError>(cx, "-inf + inf in fsum") : Result<double>(special);
    double high = 0, low = 0;
    while (!partials.empty() && low == 0) {
        const double x = high, y = partials.pop();
        high = x + y;
        low = y - (high - x);
    }
    // At a tie, what is left below decides the rounding.
    const bool tips = !partials.empty() && (low < 0) == (partials.back() < 0) && high + 2 * low - high == 2 * low;
    return tips ? high + 2 * low : high;
}

// The extended precision leaves no room for overflow, and nearly none for rounding.
class Norm {
public:
    void add(double x) {
        infinite_ = infinite_ || std::isinf(x);
        squares_ += static_cast<long double>(x) * x;
    }
    [[nodiscard]] double value() const { return infinite_ ? HUGE_VAL : static_cast<double>(std::sqrt(squares_)); }

private:
    long double squares_ = 0;
    bool infinite_ = false;
};

Result<double> distance(Context& cx, Value from, Value to) {
    const Ref<Tuple> first = TRY(to_tuple(cx, from)), second = TRY(to_tuple(cx, to));
    if (first->size != second->size)
        return raise<ValueError>(cx, "both points must have the same number of dimensions");
    Norm norm;
    for (Size index = 0; index < first->size; ++index)
        norm.add(TRY(to_double(cx, (*first)[index])) - TRY(to_double(cx, (*second)[index])));
    return norm.value();
}

// top * (top - 1) * ..., with `count` factors. Halving keeps the operands of one size.
New<> falling_product(Context& cx, Value top, Size count) {
    if (count < 2) return count == 0 ? one : top;
    TRY(check_interrupts(cx));
    const Ref<> upper = TRY(falling_product(cx, top, count / 2));
    const Ref<> middle = TRY(int_subtract(cx, top, TRY(make_int(cx, count / 2))));
    const Ref<> lower = TRY(falling_product(cx, middle, count - count / 2));
    TRY(check_interrupts(cx));
    return int_multiply(cx, upper, lower);
}

New<> factorial(Context& cx, Value given) {
    const Ref<> n = TRY(to_index(cx, given));
    if (int_sign(n) < 0) return raise<ValueError>(cx, "factorial() not defined for negative values");
    return falling_product(cx, n, TRY(to_int64(cx, n)));
}

New<> choose(Context& cx, Value given_n, Value given_k, bool ordered) {
    const Ref<> n = TRY(to_index(cx, given_n));
    Ref<> k = TRY(to_index(cx, given_k));
    if (int_sign(n) < 0 || int_sign(k) < 0)
        return raise<ValueError>(cx, "{} must be a non-negative integer", int_sign(n) < 0 ? "n" : "k");
    const Ref<> rest = TRY(int_subtract(cx, n, k));
    if (int_sign(rest) < 0) return zero;
    if (!ordered && compare_ints(rest, k) < 0) k = rest;
    Ref<> product = TRY(falling_product(cx, n, TRY(to_int64(cx, k))));
    return ordered ? New<>(product) : int_floor_divide(cx, product, TRY(factorial(cx, k)));
}

New<> greatest_common_divisor(Context& cx, Values numbers) {
    Ref<> result = zero;
    for (const Value given : numbers) {
        TRY(check_interrupts(cx));
        const Ref<> number = TRY(to_index(cx, given));
        result = TRY(int_gcd(cx, result, number));
    }
    return result;
}

New<> least_common_multiple(Context& cx, Values numbers) {
    Ref<> result = one;
    for (const Value given : numbers) {
        TRY(check_interrupts(cx));
        const Ref<> number = TRY(to_index(cx, given));
        const Ref<> common = TRY(int_gcd(cx, result, number));
        if (common == zero) continue;  // both are zero
        const Ref<> missing = TRY(int_floor_divide(cx, number, common));
        result = TRY(int_multiply(cx, result, missing));
    }
    return int_absolute(cx, result);
}

Result<bool> is_close(Context& cx, double a, double b, double relative, double absolute) {
    if (relative < 0 || absolute < 0) return raise<ValueError>(cx, "tolerances must be non-negative");
    return a == b || (!std::isinf(a) && !std::isinf(b) &&
                      std::fabs(b - a) <= std::fmax(relative * std::fmax(std::fabs(a), std::fabs(b)), absolute));
}

const BuiltinModule math_module{
    "math", [](ModuleBuilder& module) {
        for (const auto& [name, number] :
             {std::pair("pi", M_PI), {"e", M_E}, {"tau", 2 * M_PI}, {"inf", HUGE_VAL}, {"nan", __builtin_nan("")}})
            module.constant(name, number);
        using Unary = Result<double> (*)(Context&, double);
        for (const auto& [name, function] :
             std::initializer_list<std::pair<const char*, Unary>>{{"acos(x, /)", unary<acos>},
                                                                  {"acosh(x, /)", unary<acosh>},
                                                                  {"asin(x, /)", unary<asin>},
                                                                  {"asinh(x, /)", unary<asinh>},
                                                                  {"atan(x, /)", unary<atan>},
                                                                  {"atanh(x, /)", unary<atanh, true>},
                                                                  {"cbrt(x, /)", unary<cbrt>},
                                                                  {"cos(x, /)", unary<cos>},
                                                                  {"cosh(x, /)", unary<cosh>},
                                                                  {"erf(x, /)", unary<erf>},
                                                                  {"erfc(x, /)", unary<erfc>},
                                                                  {"exp(x, /)", unary<exp>},
                                                                  {"exp2(x, /)", unary<exp2>},
                                                                  {"expm1(x, /)", unary<expm1>},
                                                                  {"fabs(x, /)", unary<fabs>},
                                                                  {"log1p(x, /)", unary<log1p, true>},
                                                                  {"sin(x, /)", unary<sin>},
                                                                  {"sinh(x, /)", unary<sinh>},
                                                                  {"sqrt(x, /)", unary<sqrt>},
                                                                  {"tan(x, /)", unary<tan>},
                                                                  {"tanh(x, /)", unary<tanh>},
                                                                  {"gamma(x, /)", gamma_like<tgamma>},
                                                                  {"lgamma(x, /)", gamma_like<log_gamma>}})
            module.function(name, function);
        module.function("atan2(y, x, /)", binary<atan2>);
        module.function("copysign(x, y, /)", binary<copysign>);
        module.function("fmod(x, y, /)", binary<fmod>);
        module.function("pow(x, y, /)", binary<pow>);
        module.function("remainder(x, y, /)", binary<remainder>);
        module.function("nextafter(x, y, /)", [](Context&, double x, double y) { return std::nextafter(x, y); });
        module.function("ulp(x, /)", [](Context&, double x) {
            x = std::fabs(x);
            return !std::isfinite(x) ? x : x == DBL_MAX ? x - std::nextafter(x, 0) : std::nextafter(x, HUGE_VAL) - x;
        });
        module.function("degrees(x, /)", [](Context&, double x) { return x * (180 / M_PI); });
        module.function("radians(x, /)", [](Context&, double x) { return x * (M_PI / 180); });
        module.function("isfinite(x, /)", [](Context&, double x) { return std::isfinite(x); });
        module.function("isinf(x, /)", [](Context&, double x) { return std::isinf(x); });
        module.function("isnan(x, /)", [](Context&, double x) { return std::isnan(x); });
        module.function("isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0)", is_close);
        module.function("log2(x, /)", logarithm<log2>);
        module.function("log10(x, /)", logarithm<log10>);
        module.function("log(x, base=<absent>, /)", [](Context& cx, Value x, Value base) -> New<> {
            Ref<> natural = TRY(make_float(cx, TRY(logarithm<log>(cx, x))));
            return base.empty() ? New<>(natural)
                                : binary_op(cx, BinaryOp::true_divide, natural,
                                            TRY(make_float(cx, TRY(logarithm<log>(cx, base)))));
        });
        module.function("floor(x, /)", to_whole<floor, "__floor__">);
        module.function("ceil(x, /)", to_whole<ceil, "__ceil__">);
        module.function("trunc(x, /)", [](Context& cx, Value x) {
            const Value method = type_of(x).lookup(cx, "__trunc__"_name);
            return method.empty() ? raise<TypeError>(cx, "type {} doesn't define __trunc__ method", type_name(x))
                                  : call_found(cx, method, x);
        });
        module.function("frexp(x, /)", [](Context& cx, double x) {
            int exponent = 0;
            const double fraction = std::frexp(x, &exponent);
            return pack(cx, fraction, exponent);
        });
        module.function("modf(x, /)", [](Context& cx, double x) {
            const double fraction = std::modf(x, &x);
            return pack(cx, fraction, x);
        });
        module.function("ldexp(x, i, /)", [](Context& cx, double x, Value exponent) -> Result<double> {
            if (!is_int(exponent)) return raise<TypeError>(cx, "Expected an int as second argument to ldexp.");
            const double result =
                std::ldexp(x, static_cast<int>(larger(smaller(TRY(to_clamped_size(cx, exponent)), 9999), -9999)));
            return std::isinf(result) && std::isfinite(x) ? raise_range(cx) : Result<double>(result);
        });
        module.function("fsum(seq, /)", exact_sum);
        module.function("dist(p, q, /)", distance);
        module.function("hypot(*coordinates)", [](Context& cx, Values coordinates) -> Result<double> {
            Norm norm;
            for (const Value coordinate : coordinates) norm.add(TRY(to_double(cx, coordinate)));
            return norm.value();
        });
        module.function("prod(iterable, /, *, start=1)", [](Context& cx, Value iterable, Value start) -> New<> {
            Ref<> product = start;
            TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
                product = TRY(binary_op(cx, BinaryOp::multiply, product, item));
                return ok;
            }));
            return product;
        });
        module.function("gcd(*integers)", greatest_common_divisor);
        module.function("lcm(*integers)", least_common_multiple);
        module.function("isqrt(n, /)", [](Context& cx, Value given) -> New<> {
            const Ref<> n = TRY(to_index(cx, given));
            return int_sign(n) < 0 ? raise<ValueError>(cx, "isqrt() argument must be nonnegative")
                                   : int_square_root(cx, n);
        });
        module.function("factorial(n, /)", factorial);
        module.function("comb(n, k, /)", [](Context& cx, Value n, Value k) { return choose(cx, n, k, false); });
        module.function("perm(n, k=None, /)", [](Context& cx, Value n, Value k) {
            return k.is_none() ? factorial(cx, n) : choose(cx, n, k, true);
        });
    }};

}  // namespace
}  // namespace skerry::py
