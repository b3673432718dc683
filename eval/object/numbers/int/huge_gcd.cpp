// The greatest common divisor of huge ints, in less than quadratic time.
//
// The first steps of Euclid's algorithm depend only on the top bits of a pair. So they are found from those bits alone,
// recursively, gathered in a matrix, and then made on the whole pair at once. Such a matrix has a determinant of 1 or
// -1, and so keeps the divisor even where the top bits misled. A poor guess costs only time.
#include "eval/object/numbers/int/huge.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A number, and the factors by which it is made of the two that the reduction began with. Those may be empty.
struct Term {
    Ref<> value;
    Ref<> of_first;
    Ref<> of_second;
};
constexpr Ref<> Term::*parts_of_term[] = {&Term::value, &Term::of_first, &Term::of_second};

// Neither is negative.
struct Pair {
    Term larger;
    Term smaller;
};

// The term that is made of this pair as `recipe` is made of its own.
Status combine(Context& cx, const Pair& pair, const Term& recipe, Term& result) {
    for (const auto part : parts_of_term) {
        if ((pair.larger.*part).empty()) break;
        const Ref<> first = TRY(int_multiply(cx, pair.larger.*part, recipe.of_first));
        TRY(check_interrupts(cx));
        const Ref<> second = TRY(int_multiply(cx, pair.smaller.*part, recipe.of_second));
        TRY(check_interrupts(cx));
        result.*part = TRY(int_add(cx, first, second));
    }
    if (int_sign(result.value) >= 0) return ok;
    for (const auto part : parts_of_term) {
        if (!(result.*part).empty()) result.*part = TRY(int_negate(cx, result.*part));
    }
    return ok;
}

Status take_one_step(Context& cx, Pair& pair) {
    Term next;
    Ref<> quotient;
    TRY(int_divmod(cx, pair.larger.value, pair.smaller.value, &quotient, &next.value));
    for (const auto part : {&Term::of_first, &Term::of_second}) {
        if ((pair.larger.*part).empty()) break;
        const Ref<> taken = TRY(int_multiply(cx, quotient, pair.smaller.*part));
        next.*part = TRY(int_subtract(cx, pair.larger.*part, taken));
    }
    pair.larger = std::exchange(pair.smaller, std::move(next));
    return check_interrupts(cx);
}

// As `reduce`, in registers, for a pair of small Values with no steps behind it.
void reduce_small(Pair& pair, Size target) {
    struct SmallTerm {
        Size value;
        Size of_first;
        Size of_second;
    };
    SmallTerm big{pair.larger.value.as_small(), 1, 0};
    SmallTerm little{pair.smaller.value.as_small(), 0, 1};
    while (little.value >> target != 0) {
        const Size quotient = big.value / little.value;
        const SmallTerm next{big.value - quotient * little.value, big.of_first - quotient * little.of_first,
                             big.of_second - quotient * little.of_second};
        big = std::exchange(little, next);
    }
    pair.larger = {Value::small(big.value), Value::small(big.of_first), Value::small(big.of_second)};
    pair.smaller = {Value::small(little.value), Value::small(little.of_first), Value::small(little.of_second)};
}

Status reduce(Context& cx, Pair& pair, Size target);

// Takes about `gain` bits off the pair, by the steps that its top bits show.
Status take_many_steps(Context& cx, Pair& pair, Size gain) {
    constexpr Size guard_bits = 4;  // keep what was dropped from growing into the result
    const Size top_bits = 2 * gain + guard_bits;
    const Value dropped = Value::small(larger(int_bit_length(pair.larger.value) - top_bits, 0));
    Pair top{{{}, Value::small(1), Value::small(0)}, {{}, Value::small(0), Value::small(1)}};
    top.larger.value = TRY(int_shift_right(cx, pair.larger.value, dropped));
    top.smaller.value = TRY(int_shift_right(cx, pair.smaller.value, dropped));
    if (top.larger.value.is_small()) {
        reduce_small(top, top_bits - gain);
    } else {
        TRY(reduce(cx, top, top_bits - gain));
    }

    Pair next;
    TRY(combine(cx, pair, top.larger, next.larger));
    TRY(combine(cx, pair, top.smaller, next.smaller));
    if (compare_ints(next.larger.value, next.smaller.value) < 0) std::swap(next.larger, next.smaller);
    if (compare_ints(next.larger.value, pair.larger.value) < 0) pair = std::move(next);
    return ok;
}

// Goes on until the smaller number has no more than `target` bits, which is about half of what the larger has.
Status reduce(Context& cx, Pair& pair, Size target) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " in arithmetic");
    const Size most_gain = int_bit_length(pair.larger.value) / 4 + 1;
    const auto is_done = [&] { return int_bit_length(pair.smaller.value) <= target; };
    while (!is_done()) {
        const Size bits = int_bit_length(pair.larger.value);
        const Size gain = smaller(bits - target, most_gain);
        if (bits - int_bit_length(pair.smaller.value) < gain) TRY(take_many_steps(cx, pair, gain));
        // This is what makes progress certain, and it deals with a large quotient.
        if (!is_done()) TRY(take_one_step(cx, pair));
    }
    return ok;
}

}  // namespace

New<> gcd_of_huge(Context& cx, const Ref<>& left, const Ref<>& right) {
    Pair pair;
    pair.larger.value = TRY(int_absolute(cx, left));
    pair.smaller.value = TRY(int_absolute(cx, right));
    if (compare_ints(pair.larger.value, pair.smaller.value) < 0) std::swap(pair.larger, pair.smaller);
    while (int_sign(pair.smaller.value) != 0 && !gcd_bound.admits(IntView(pair.larger.value).size)) {
        TRY(reduce(cx, pair, int_bit_length(pair.larger.value) / 2));
        if (int_sign(pair.smaller.value) != 0) TRY(take_one_step(cx, pair));
    }
    return int_gcd(cx, pair.larger.value, pair.smaller.value);
}

}  // namespace skerry::py
