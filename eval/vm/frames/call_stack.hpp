// A task's stack of frames, and the steps of calling and returning that the dispatch loop shares with native callers.
#pragma once

#include "eval/object/core/errors.hpp"
#include "eval/vm/frames/frame.hpp"

namespace skerry::py {

SKERRY_INLINE void store(Value& reg, Value owned) { std::exchange(reg, owned).release(); }
SKERRY_INLINE Value take(Value& reg) { return std::exchange(reg, Value()); }
SKERRY_INLINE Value retained(Value value) {
    value.retain();
    return value;
}
SKERRY_INLINE void clear(Value* first, Size count) {
    for (Size index = 0; index < count; ++index) take(first[index]).release();
}

// The code is prepared and there is room. Takes over a count on the function. The caller sets every register.
SKERRY_INLINE Frame* place_frame(Context& cx, Function& function, Code& code) {
    auto* frame = reinterpret_cast<Frame*>(cx.frames_top);
    cx.frames_top += code.frame_size;
    ++code.count;
    frame->function = &function;
    frame->code = &code;
    frame->globals = function.globals.get();
    frame->pc = code.instructions;
    frame->marks = 0;
    return frame;
}

SKERRY_INLINE void link_frame(Context& cx, Frame& frame, Frame::Caller caller) {
    frame.back = std::exchange(cx.frame, &frame);
    frame.caller = caller;
    ++cx.depth;
}

SKERRY_INLINE void unlink_frame(Context& cx, const Frame& frame) {
    cx.frame = frame.back;
    --cx.depth;
}

// How many `empty_registers` clears in one round.
inline constexpr Size registers_at_a_time = 4;

// The code is prepared.
SKERRY_INLINE bool has_room_to_call(const Context& cx, const Code& code) {
    const Size needed = code.frame_size + registers_at_a_time * Size{sizeof(Value)};
    return needed <= cx.frames_end - cx.frames_top && cx.depth < cx.interpreter.recursion_limit;
}

// After `has_room_to_call`, since it may run past the frame's end.
SKERRY_INLINE void empty_registers(Frame& frame, const Code& code, Size first) {
    Value* reg = frame.registers() + first;
    const Value* const end = frame.registers() + code.register_count;
    do {
        // Word by word: a wider store that straddles two pages is slow.
        auto* const words = reinterpret_cast<volatile std::uint64_t*>(reg);
        for (Size index = 0; index < registers_at_a_time; ++index) words[index] = 0;
        reg += registers_at_a_time;
    } while (reg < end);
}

// Whether a call with this many positional arguments needs only its defaults filled in, and there is room for it.
SKERRY_INLINE bool can_call_directly(const Context& cx, const Function& function, Size count) {
    const Code& code = *function.code;
    const Size missing = code.direct_count - count;
    if (missing == 0) return has_room_to_call(cx, code);
    const bool has_defaults = missing > 0 && !function.defaults.empty() && missing <= function.defaults->size;
    return has_defaults && has_room_to_call(cx, code);
}

// After that: places the frame, and sets its registers from `count` on. Takes over a count on the function.
SKERRY_INLINE Frame* place_direct_call(Context& cx, Function& function, Size count) {
    Code& code = *function.code;
    Frame* frame = place_frame(cx, function, code);
    empty_registers(*frame, code, count);
    for (Size index = count; index < code.direct_count; ++index)
        frame->registers()[index] = retained(function.defaults->end()[index - code.direct_count]);
    return frame;
}

// Copies a frame with its registers to where there is room for both, unlinked. The copy takes over all that it owns.
SKERRY_INLINE Frame& copy_frame(void* place, const Frame& frame) {
    Frame& copy = *static_cast<Frame*>(__builtin_memcpy(place, &frame, frame.code->frame_size));
    copy.back = nullptr;
    return copy;
}

// A frame with empty registers, not yet linked. Checks the recursion limit.
Result<Frame*> push_frame(Context& cx, Function& function);
// The same, with the arguments bound.
Result<Frame*> push_call(Context& cx, Function& function, Value first, const Args& args);
// Gives back the top frame's memory. It owns nothing any more.
void free_frame(Context& cx, Frame& frame);
// Releases all that an unlinked frame owns, or hands it to its FrameObject if someone still holds that.
void end_frame(Context& cx, Frame& frame);
void visit_frame(const Frame& frame, Visitor& visit);

// Runs the innermost frame, from its `pc`, until it returns or yields. With `throwing`, the pending exception is raised
// there first.
New<> run_frame(Context& cx, bool throwing = false);

// A frame that has ended at this instruction, with no variables: what a traceback from another interpreter shows.
New<FrameObject> make_ended_frame(Context& cx, Code& code, Size instruction);
// Adds the frame to the pending exception's traceback.
void record_traceback(Context& cx, Frame& frame);

}  // namespace skerry::py
