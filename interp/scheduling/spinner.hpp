// Spinning for another thread's answer, for as long as that pays.
//
// No count of cores shows whether the other thread can run meanwhile: another program may have the rest, or both may
// have been moved to one. Then each spin only keeps it waiting. So a thread whose spins keep missing skips ever more of
// them, and the few that it still tries notice when things change.
#pragma once

#include <algorithm>

#include "interp/scheduling/futex.hpp"

namespace skerry::interp {

class Spinner {
public:
    // Longer than the kernel takes to wake a thread, so that two that answer each other come to spin, not to sleep in
    // turn.
    static constexpr Duration longest_spin = 100 * microsecond;

    // Returns when `done()`, or after the longest spin, or at once.
    template <class Done>
    void spin_until(Done done) {
        if (skips_left_ > 0) {
            --skips_left_;
            return;
        }
        if (done()) return;  // which says nothing of whether spinning pays
        if (spin_hits(done)) {
            misses_ = 0;
        } else {
            note_miss();
        }
    }

    [[nodiscard]] bool pays() const { return misses_ <= misses_forgiven; }

private:
    static constexpr int looks_between_clocks = 64;
    static constexpr int misses_forgiven = 3;
    static constexpr int most_doublings = 8;

    // While spins have been hitting, a quick answer costs no reading of the clock.
    template <class Done>
    bool spin_hits(Done& done) const {
        const bool is_in_doubt = misses_ > 0;
        Instant give_up = is_in_doubt ? now() + longest_spin : never;
        while (!spin_briefly(done)) {
            const Instant time = now();
            give_up = std::min(give_up, time + longest_spin);
            if (time >= give_up) return false;
        }
        // An answer that came while this thread had lost its core is no hit.
        return !is_in_doubt || now() < give_up;
    }

    template <class Done>
    static bool spin_briefly(Done& done) {
        for (int look = 0; look < looks_between_clocks; ++look) {
            relax();
            if (done()) return true;
        }
        return false;
    }

    void note_miss() {
        misses_ = std::min(misses_ + 1, misses_forgiven + most_doublings);
        if (!pays()) skips_left_ = 1 << (misses_ - misses_forgiven);
    }

    int misses_ = 0;  // in a row
    int skips_left_ = 0;
};

}  // namespace skerry::interp
