// The functions of `math` that reduce many numbers to one.
#include <cmath>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A sum as the nearest double, and what that lacks.
struct SplitSum {
    double high;
    double low;
};

// Exact, if the first has no smaller a magnitude than the second.
SplitSum add_exactly(double big, double little) {
    const double high = big + little;
    return {high, little - (high - big)};
}

// Shewchuk's algorithm. The sum so far is kept exactly, as doubles that rise in magnitude and have no bit place in
// common. A new term is added to each in turn: what rounding loses stays behind, and the rest is carried upwards.
class ExactSum {
public:
    Status add(Context& cx, double term) {
        if (!std::isfinite(term)) {
            non_finite_ += term;
            if (std::isinf(term)) infinities_ += term;
            return ok;
        }
        Size kept = 0;
        for (double partial : partials_) {
            if (std::fabs(term) < std::fabs(partial)) std::swap(term, partial);
            const SplitSum sum = add_exactly(term, partial);
            term = sum.high;
            if (sum.low == 0) continue;
            partials_[kept] = sum.low;
            ++kept;
        }
        partials_.set_size(kept);
        if (!std::isfinite(term)) return raise<OverflowError>(cx, "intermediate overflow in fsum");
        if (term == 0) return ok;
        return partials_.push(cx, term);
    }

    Result<double> finish(Context& cx) {
        if (std::isnan(infinities_)) return raise<ValueError>(cx, "-inf + inf in fsum");
        if (non_finite_ != 0) return non_finite_;
        SplitSum sum{0, 0};
        while (!partials_.empty() && sum.low == 0) sum = add_exactly(sum.high, partials_.pop());
        if (partials_.empty()) return sum.high;
        // The last addition rounded. If that was a tie, what is left below decides it.
        const double other_way = sum.high + 2 * sum.low;
        const bool was_tie = other_way - sum.high == 2 * sum.low;
        const bool leans_other_way = (sum.low < 0) == (partials_.back() < 0);
        return was_tie && leans_other_way ? other_way : sum.high;
    }

private:
    Vector<double> partials_;
    double non_finite_ = 0;  // the sum of the infinities and NaNs
    double infinities_ = 0;
};

Result<double> exact_sum(Context& cx, Value iterable) {
    ExactSum sum;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        const double term = TRY(to_double(cx, item));
        return sum.add(cx, term);
    }));
    return sum.finish(cx);
}

New<> product_of(Context& cx, Value iterable, Value start) {
    Ref<> product = start;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        product = TRY(binary_op(cx, BinaryOp::multiply, product, item));
        return ok;
    }));
    return product;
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

Result<double> hypotenuse(Context& cx, Values coordinates) {
    Norm norm;
    for (const Value given : coordinates) {
        const double coordinate = TRY(to_double(cx, given));
        norm.add(coordinate);
    }
    return norm.value();
}

Result<double> distance(Context& cx, Value from, Value to) {
    const Ref<Tuple> first = TRY(to_tuple(cx, from));
    const Ref<Tuple> second = TRY(to_tuple(cx, to));
    if (first->size != second->size) {
        return raise<ValueError>(cx, "both points must have the same number of dimensions");
    }
    Norm norm;
    for (Size index = 0; index < first->size; ++index) {
        const double start = TRY(to_double(cx, (*first)[index]));
        const double end = TRY(to_double(cx, (*second)[index]));
        norm.add(start - end);
    }
    return norm.value();
}

void define_functions(ModuleBuilder& module) {
    module.function("fsum(seq, /)", exact_sum);
    module.function("prod(iterable, /, *, start=1)", product_of);
    module.function("hypot(*coordinates)", hypotenuse);
    module.function("dist(p, q, /)", distance);
}

const BuiltinModule math_module{"math", define_functions};

}  // namespace
}  // namespace skerry::py
