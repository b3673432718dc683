#include "interp/simulation/schedule.hpp"

#include <algorithm>

namespace skerry::interp {
namespace {

// Spacings are powers of two. Three seeds in four take a short one, since most tests are short.
constexpr std::uint64_t short_spacings = 8;
constexpr std::uint64_t one_long_spacing_in = 4;
constexpr std::uint64_t one_redrawing_in = 3;

bool goes_after(const Strand* left, const Strand* right) { return left->priority < right->priority; }

}  // namespace

Schedule::Schedule(std::uint64_t seed) : dice_(seed) {
    const bool is_long = dice_.below(one_long_spacing_in) == 0;
    const std::uint64_t doublings = dice_.below(short_spacings) + (is_long ? short_spacings : 0);
    longest_gap_ = std::uint64_t{2} << doublings;
    redraws_ = dice_.below(one_redrawing_in) == 0;
    draw_gap();
}

void Schedule::draw_gap() { steps_to_change_ = dice_.below(longest_gap_) + 1; }

void Schedule::give_priority(Strand& strand) { strand.priority = static_cast<std::int64_t>(dice_.next() >> 1); }

// One that has been demoted is left so. Two that keep waking each other would otherwise never let a third run.
void Schedule::put_woken(Strand& strand) {
    if (redraws_ && strand.priority >= 0) give_priority(strand);
    put(strand);
}

void Schedule::put(Strand& strand) {
    ready_.push_back(&strand);
    std::ranges::push_heap(ready_, goes_after);
}

Strand* Schedule::take() {
    if (ready_.empty()) return nullptr;
    std::ranges::pop_heap(ready_, goes_after);
    Strand* const highest = ready_.back();
    ready_.pop_back();
    return highest;
}

bool Schedule::step(Strand& running) {
    --steps_to_change_;
    if (steps_to_change_ == 0) {
        demote(running);
        draw_gap();
    }
    return goes_after(&running, ready_.front());
}

void Schedule::demote(Strand& running) {
    --lowest_;
    running.priority = lowest_;
}

}  // namespace skerry::interp
