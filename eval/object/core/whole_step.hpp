// Keeps work on a large container one step, where other threads would otherwise get in after a fixed time (see
// vm/tasks/safe_points.hpp). The extra time is ample for ordinary items, and still ends if their comparisons are
// endless.
#pragma once

#include "eval/object/core/context.hpp"
#include "interp/clock.hpp"

namespace skerry::py {

class WholeStep {
public:
    WholeStep(Context& cx, Size items) {
        if (items < fewest_items) return;
        allowance_ = &cx.state<Allowance>();
        added_ = smaller(items, most_items) * time_for_each;
        allowance_->time += added_;
    }
    WholeStep(const WholeStep&) = delete;
    WholeStep& operator=(const WholeStep&) = delete;
    ~WholeStep() {
        if (allowance_ != nullptr) allowance_->time -= added_;
    }

    // For all the steps that the task is inside.
    static interp::Duration extra_time(const Context& cx) {
        const Allowance* allowance = cx.attachments.find<Allowance>();
        return allowance != nullptr ? allowance->time : 0;
    }

private:
    struct Allowance {
        interp::Duration time = 0;
    };
    static constexpr Size fewest_items = 10'000;       // fewer fit in the fixed time
    static constexpr Size most_items = Size{1} << 32;  // so that the time cannot overflow
    static constexpr int slowdown = SKERRY_SANITIZED ? 20 : 1;
    static constexpr interp::Duration time_for_each = slowdown * 5 * interp::microsecond;

    Allowance* allowance_ = nullptr;
    interp::Duration added_ = 0;
};

}  // namespace skerry::py
