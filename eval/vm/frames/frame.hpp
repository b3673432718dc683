// Frames. A running call is a Frame, followed by its registers, on its task's stack of frames or inside a generator.
// Each register owns its value or is empty. Python code sees a frame through a FrameObject, made on demand, which takes
// the frame's contents over if it outlives the call.
#pragma once

#include "eval/vm/frames/function.hpp"

namespace skerry::py {

struct FrameObject;

struct Frame {
    // Who takes the result: the instruction at `back->pc`, or C++ code.
    // For the last three that instruction is in machine code, at `return_address`.
    static constexpr std::uint8_t compiled_bit = 8;
    enum class Caller : std::uint8_t {
        call,
        construct,
        iterate,
        delegate,
        native,
        operate,  // an operator, whose method was inlined until an exit
        compiled_call = call | compiled_bit,
        compiled_construct = construct | compiled_bit,
        compiled_iterate = iterate | compiled_bit,
    };
    enum Mark : std::uint8_t {
        has_object = 1 << 0,
        opens_chunk = 1 << 1,
        in_generator = 1 << 2,
        above_shield = 1 << 3,  // one of its callers is known to hold a cancel back: see cancel_may_land
    };

    // The dispatch loop can always stand in for machine code that waits for a frame.
    SKERRY_INLINE static Caller as_interpreted(Caller caller) {
        return static_cast<Caller>(static_cast<std::uint8_t>(caller) & ~compiled_bit);
    }

    [[nodiscard]] SKERRY_INLINE Value* registers() const {
        return reinterpret_cast<Value*>(const_cast<Frame*>(this) + 1);
    }
    // f_lasti and tb_lasti are twice this.
    [[nodiscard]] Size instruction() const { return pc - code->instructions; }
    [[nodiscard]] int line() const { return code->line_of(instruction()); }  // -1 for none
    [[nodiscard]] bool is_function() const { return (code->block->flags & compile::optimized) != 0; }
    // Of a module or class body. Register 0 is empty where that is the globals.
    [[nodiscard]] Value name_space() const { return registers()[0].empty() ? Value(globals) : registers()[0]; }
    [[nodiscard]] const compile::Site& site() const { return code->block->sites[instruction()]; }

    Frame* back;               // null for the outermost, and for one that is not running
    Function* function;        // owned
    Code* code;                // owned
    Dict* globals;             // the function's
    compile::Instruction* pc;  // the instruction in progress, stored before anything that can look
    FrameObject* object;       // owned, and valid only with has_object
    Caller caller;
    std::uint8_t marks;
    compile::Register result;  // the register of `back` that takes the result
    const void* return_address;
};

struct FrameObject : Object {
    ~FrameObject();
    void visit(Visitor& visit);

    Frame* frame = nullptr;  // always readable: once the call has ended, a copy that follows this struct
    bool ended = false;
    bool trace_lines = true;
    bool trace_opcodes = false;
    std::int32_t traced_instruction = -1;  // the last that the tracer saw
    std::int32_t shown_line = 0;           // f_lineno, unless it is zero
    Ref<> trace;                           // f_trace; empty for None
    Ref<FrameObject> back;                 // once it has ended
    Ref<Dict> locals;                      // the last snapshot of a function's variables
};

struct Traceback : Object {
    void visit(Visitor& visit) {
        visit(next);
        visit(frame);
    }

    Ref<Traceback> next;  // towards where it was raised
    Ref<FrameObject> frame;
    std::int32_t last_instruction = 0;  // tb_lasti. Python code can make one with any number.
    std::int32_t line = 0;              // -1 for none
    bool is_known_first = false;        // no traceback has ever had it as its `next`, so it cannot be part of a loop
};

// A line or column as Python code sees it.
inline Value line_or_none(int line) { return line < 0 ? none : Value::small(line); }

// The innermost frame is `cx.frame`, which may be null.
New<FrameObject> frame_object(Context& cx, Frame& frame);
// f_back; empty for None.
New<FrameObject> frame_before(Context& cx, FrameObject& object);
// f_locals and locals(): the namespace of a module or class body, or a function's snapshot brought up to date.
New<> frame_locals(Context& cx, Frame& frame);
// After a trace function has run: gives the variables what it put in the snapshot.
void write_locals_back(FrameObject& object);

// Whether the task's frames allow a cancel to be raised now. It also looks at `cx.cancel_shields`.
bool cancel_may_land(const Context& cx, bool at_wait);

}  // namespace skerry::py
