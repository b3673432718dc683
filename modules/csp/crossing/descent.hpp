// Lets the encoder and the decoder recurse as deeply as memory allows. They use a little of the task's own stack, and
// then go on upon extra ones, which last until the message is done.
#pragma once

#include <memory>
#include <vector>

#include "eval/object/prelude.hpp"
#include "interp/memory/extra_stack.hpp"

namespace skerry::py::wire {

class Descent {
public:
    // Half of what is left stays for the Python code that may be called, such as a `__reduce__` or an import.
    explicit Descent(Context& cx) : cx_(cx) {
        const auto* here = static_cast<const char*>(__builtin_dwarf_cfa());
        const Size left = here - static_cast<const char*>(cx.stack_limit);
        floor_ = here - smaller(left / 2, most_of_own_stack);
    }

    [[nodiscard]] SKERRY_INLINE bool is_at_floor() const { return __builtin_dwarf_cfa() < floor_; }

    // Calls `Status work()` on the next stack. `where` is for a RecursionError.
    template <class Work>
    Status go_below(const char* where, Work work) {
        Status status = ok;
        auto note_status = [&] { status = work(); };
        const auto call_erased = [](void* erased) { (*static_cast<decltype(note_status)*>(erased))(); };
        TRY(run_below(where, call_erased, &note_status));
        return status;
    }

private:
    static constexpr Size most_of_own_stack = 128 * interp::kibibyte;

    Status run_below(const char* where, void (*work)(void*), void* argument);

    Context& cx_;
    const void* floor_;
    std::vector<std::unique_ptr<interp::ExtraStack>> stacks_;
    std::size_t stacks_in_use_ = 0;
};

}  // namespace skerry::py::wire
