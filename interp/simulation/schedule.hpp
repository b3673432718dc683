// Which strand of a simulation runs. This follows PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, 2010): each has
// a random priority, the highest that is ready runs, and at a few random steps the one that is running drops to the
// bottom. A choice at every step would seldom let one strand get far ahead, which many bugs need.
//
// PCT spreads those steps over the length of the run, which is not known here. So each seed draws its own spacing, from
// 2 steps to 65,536. That also ends any loop that spins until another strand has acted.
#pragma once

#include <vector>

#include "interp/simulation/dice.hpp"
#include "interp/strands/strand.hpp"

namespace skerry::interp {

class Schedule {
public:
    explicit Schedule(std::uint64_t seed);

    // Makes room for so many strands, so that `put` cannot fail.
    void reserve(std::size_t strands) { ready_.reserve(strands); }
    void give_priority(Strand& strand);
    void put_woken(Strand& strand);
    void put(Strand& strand);
    // Null if none is ready.
    Strand* take();
    [[nodiscard]] bool is_empty() const { return ready_.empty(); }

    // For the strand that is running, while another is ready. Whether it must make way.
    bool step(Strand& running);
    void demote(Strand& running);

private:
    void draw_gap();

    Dice dice_;
    std::uint64_t longest_gap_ = 0;
    bool redraws_ = false;  // a strand gets a new priority whenever it is woken
    std::uint64_t steps_to_change_ = 0;
    std::int64_t lowest_ = 0;     // drawn priorities are above zero
    std::vector<Strand*> ready_;  // a heap
};

}  // namespace skerry::interp
