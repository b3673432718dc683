// The loop that drives a compression library: bounded steps, between which the output grows and interrupts are
// answered.
#pragma once

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"

namespace skerry::py {

// What one call of the library works on. The call lowers the two sizes to what it has left.
struct PumpStep {
    char* input;
    Size input_size;
    char* output;
    Size room;
    bool has_last_input;
};

// `Result<bool> run(PumpStep&)` says whether the stream has ended. This leaves in `input` what was not taken, and
// stops at `most` bytes of output.
template <class Run>
New<Bytes> pump_in_steps(Context& cx, std::string_view& input, Size largest_input, Size most, Run run) {
    constexpr Size least_room = 16384;
    constexpr Size largest_room = Size{1} << 20;
    Vector<char> output;
    bool has_more = true;
    while (has_more) {
        TRY(check_interrupts(cx));
        TRY(output.make_room(cx, smaller(least_room, most - output.size())));
        const Size offered = smaller(std::ssize(input), largest_input);
        const Size room = smaller(smaller(output.capacity(), most) - output.size(), largest_room);
        PumpStep step{const_cast<char*>(input.data()), offered, output.end(), room, offered == std::ssize(input)};
        const bool has_ended = TRY(run(step));
        input.remove_prefix(offered - step.input_size);
        output.set_size(output.size() + room - step.room);
        has_more = !has_ended && output.size() < most && (!input.empty() || step.room == 0);
    }
    return make_bytes(cx, {output.begin(), output.end()});
}

// Releases the lock of a stream, which the caller has acquired.
class HeldStream {
public:
    explicit HeldStream(TaskLock& lock) : lock_(lock) {}
    HeldStream(const HeldStream&) = delete;
    HeldStream& operator=(const HeldStream&) = delete;
    ~HeldStream() { lock_.release(); }

private:
    TaskLock& lock_;
};

}  // namespace skerry::py
