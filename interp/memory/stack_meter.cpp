#include "interp/memory/stack_meter.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace skerry::interp {
namespace {

constexpr std::size_t prepaid_depth = 8 * kibibyte;
// So much below the parked frame is left alone: the switch needs some, and ordinary calls come and go in the rest.
constexpr std::size_t slack = 16 * kibibyte;
// Every stack goes on for at least so much below the lowest address that its task may use.
constexpr std::size_t least_margin = 48 * kibibyte;
// No frame leaves so much untouched.
constexpr std::size_t probed_size = 4096;

// A page that is untouched, or has been given back, reads as zeros.
bool is_touched_below(std::size_t address) {
    const auto* words = reinterpret_cast<const std::uint64_t*>(address - probed_size);
    std::uint64_t bits = 0;
    for (const std::uint64_t word : std::span(words, probed_size / sizeof *words)) bits |= word;
    return bits != 0;
}

}  // namespace

StackMeter::StackMeter(const void* top, const void* lowest)
    : top_(reinterpret_cast<std::uintptr_t>(top)), lowest_(reinterpret_cast<std::uintptr_t>(lowest)) {}

void StackMeter::settle(Heap& heap) {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    // An ExtraStack pays for itself.
    const bool is_on_own_stack = here <= top_ && here + least_margin >= lowest_;
    if (!is_on_own_stack) return;
    const std::size_t depth = top_ - here;
    charge_.overdraw_to(heap, depth - std::min(depth, prepaid_depth));
    if (SKERRY_SANITIZED) return;  // the sanitizers guard what lies below the frame

    const auto page_size = static_cast<std::size_t>(getpagesize());
    const std::size_t first = (lowest_ / page_size + 1) * page_size;
    const std::size_t end = (here - slack) / page_size * page_size;
    if (end > first && is_touched_below(end)) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

}  // namespace skerry::interp
