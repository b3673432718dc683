// Executable memory for all the interpreters of a Runtime, taken from the system in large blocks.
//
// A piece of code has whole pages to itself. They are writable only while it is copied in, before anything can run it,
// and executable only after that. Neighbours then have the same protection, so the kernel keeps one mapping for a
// block.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace skerry::py::jit {

class Arena {
public:
    using Pages = std::span<std::uint8_t>;

    Arena() = default;
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    static std::size_t rounded(std::size_t size);
    // Empty if the system refuses. Any thread may call these two.
    Pages install(std::span<const std::uint8_t> code);
    void release(Pages pages) noexcept;

private:
    Pages take(std::size_t size);

    std::mutex mutex_;
    std::vector<Pages> blocks_;
    Pages untouched_;
    std::multimap<std::size_t, std::uint8_t*> spare_;  // by size
};

}  // namespace skerry::py::jit
