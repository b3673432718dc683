// Numbers that follow from a seed, and are the same on every platform, which those of <random>'s distributions are not.
#pragma once

#include <cstdint>

namespace skerry::interp {

// Steele, Lea and Flood's SplitMix64.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed) {}

    static std::uint64_t scramble(std::uint64_t bits) {
        constexpr std::uint64_t first_factor = 0xbf58476d1ce4e5b9;
        constexpr std::uint64_t second_factor = 0x94d049bb133111eb;
        constexpr int first_shift = 30;
        constexpr int second_shift = 27;
        constexpr int last_shift = 31;
        bits = (bits ^ (bits >> first_shift)) * first_factor;
        bits = (bits ^ (bits >> second_shift)) * second_factor;
        return bits ^ (bits >> last_shift);
    }

    std::uint64_t next() {
        constexpr std::uint64_t golden_step = 0x9e3779b97f4a7c15;
        state_ += golden_step;
        return scramble(state_);
    }
    std::uint64_t below(std::uint64_t bound) { return next() % bound; }

private:
    std::uint64_t state_;
};

}  // namespace skerry::interp
