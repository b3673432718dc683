#include "modules/csp/crossing/descent.hpp"

namespace skerry::py::wire {
namespace {

// Each stack is twice as deep as the last, up to a point: ThreadSanitizer follows only so many frames on one.
constexpr std::size_t first_depth = 256 * interp::kibibyte;
constexpr Size most_doublings = 3;
// With less than this left, it is the caller that has recursed too deeply, perhaps through messages within messages.
constexpr Size least_room = 8 * interp::kibibyte;

}  // namespace

Status Descent::run_below(const char* where, void (*work)(void*), void* argument) {
    const Size room = static_cast<const char*>(floor_) - static_cast<const char*>(cx_.stack_limit);
    if (room < least_room) return RecursionGuard::raise_too_deep(cx_, where);
    if (stacks_in_use_ == stacks_.size()) {
        const std::size_t depth = first_depth << smaller(std::ssize(stacks_), most_doublings);
        stacks_.push_back(std::make_unique<interp::ExtraStack>(cx_.heap, depth));
    }

    struct Return {
        ~Return() {
            descent.floor_ = floor;
            descent.cx_.stack_limit = limit;
            --descent.stacks_in_use_;
        }

        Descent& descent;
        const void* floor;
        const void* limit;
    };
    const Return afterwards{*this, floor_, cx_.stack_limit};
    interp::ExtraStack& stack = *stacks_[stacks_in_use_];
    ++stacks_in_use_;
    floor_ = stack.floor();
    cx_.stack_limit = stack.limit();
    stack.run(work, argument);
    return ok;
}

}  // namespace skerry::py::wire
