// The functions of `math` on ints of any size.
#include <optional>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Value zero = Value::small(0);
constexpr Value one = Value::small(1);

// The next function's answer, or with `divides` that over `count` factorial. Nothing unless each step fits 64 bits.
std::optional<std::uint64_t> small_falling_product(Value top, Size count, bool divides) {
    if (!top.is_small()) return std::nullopt;
    std::uint64_t product = 1;
    for (Size taken = 0; taken < count; ++taken) {
        const auto factor = static_cast<std::uint64_t>(top.as_small() - taken);
        if (__builtin_mul_overflow(product, factor, &product)) return std::nullopt;
        if (divides) product /= taken + 1;  // exactly, since the result counts the ways to choose so many
    }
    return product;
}

// top * (top - 1) * ..., with `count` factors. Halving keeps the operands of one size.
New<> falling_product(Context& cx, Value top, Size count) {
    if (count < 2) return count == 0 ? one : top;
    constexpr Size most_small_factors = 20;  // 21! does not fit
    if (count <= most_small_factors) {
        if (const auto product = small_falling_product(top, count, false)) return make_int(cx, *product);
    }
    TRY(check_interrupts(cx));
    const Size half = count / 2;
    const Ref<> upper = TRY(falling_product(cx, top, half));
    const Ref<> distance = TRY(make_int(cx, half));
    const Ref<> middle = TRY(int_subtract(cx, top, distance));
    const Ref<> lower = TRY(falling_product(cx, middle, count - half));
    TRY(check_interrupts(cx));
    return int_multiply(cx, upper, lower);
}

New<> factorial(Context& cx, Value given) {
    const Ref<> n = TRY(to_index(cx, given));
    if (int_sign(n) < 0) return raise<ValueError>(cx, "factorial() not defined for negative values");
    const Size count = TRY(to_int64(cx, n));
    return falling_product(cx, n, count);
}

// The ways to choose k things of n.
New<> choose(Context& cx, Value given_n, Value given_k, bool ordered) {
    const Ref<> n = TRY(to_index(cx, given_n));
    Ref<> k = TRY(to_index(cx, given_k));
    if (int_sign(n) < 0) return raise<ValueError>(cx, "n must be a non-negative integer");
    if (int_sign(k) < 0) return raise<ValueError>(cx, "k must be a non-negative integer");
    const Ref<> rest = TRY(int_subtract(cx, n, k));
    if (int_sign(rest) < 0) return zero;
    // To choose what is left out gives the same answer, and may take fewer factors.
    if (!ordered && compare_ints(rest, k) < 0) k = rest;
    const Size count = TRY(to_int64(cx, k));
    if (const auto ways = small_falling_product(n, count, !ordered)) return make_int(cx, *ways);
    Ref<> sequences = TRY(falling_product(cx, n, count));
    if (ordered) return sequences;
    const Ref<> orders = TRY(factorial(cx, k));
    return int_floor_divide(cx, sequences, orders);
}

New<> combinations(Context& cx, Value n, Value k) { return choose(cx, n, k, /*ordered=*/false); }

New<> permutations(Context& cx, Value n, Value k) {
    if (k.is_none()) return factorial(cx, n);
    return choose(cx, n, k, /*ordered=*/true);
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

New<> square_root(Context& cx, Value given) {
    const Ref<> n = TRY(to_index(cx, given));
    if (int_sign(n) < 0) return raise<ValueError>(cx, "isqrt() argument must be nonnegative");
    return int_square_root(cx, n);
}

void define_functions(ModuleBuilder& module) {
    module.function("gcd(*integers)", greatest_common_divisor);
    module.function("lcm(*integers)", least_common_multiple);
    module.function("isqrt(n, /)", square_root);
    module.function("factorial(n, /)", factorial);
    module.function("comb(n, k, /)", combinations);
    module.function("perm(n, k=None, /)", permutations);
}

const BuiltinModule math_module{"math", define_functions};

}  // namespace
}  // namespace skerry::py
