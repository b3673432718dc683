// A count that only one thread adds to at a time, so that adding takes no locked instruction. Any may read it.
#pragma once

#include <atomic>
#include <cstdint>

namespace skerry::interp {

class Tally {
public:
    void add() { count_.store(read() + 1, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t read() const { return count_.load(std::memory_order_relaxed); }

private:
    std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace skerry::interp
