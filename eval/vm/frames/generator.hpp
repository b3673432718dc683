// Generators, coroutines and asynchronous generators. Each is a struct followed by its suspended frame.
#pragma once

#include "eval/compile/opcodes.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {

struct Generator : Object {
    enum class State : std::uint8_t { created, suspended, running, finished };

    ~Generator();
    void visit(Visitor& visit);

    [[nodiscard]] SKERRY_INLINE Frame& frame() { return *reinterpret_cast<Frame*>(this + 1); }
    SKERRY_INLINE static Generator& around(Frame& frame) { return reinterpret_cast<Generator*>(&frame)[-1]; }
    // What it is in `yield from` or `await` of, or empty.
    [[nodiscard]] Value delegate() {
        if (state != State::suspended || frame().pc->op != compile::Op::delegate) return {};
        return frame().registers()[frame().pc->b];
    }

    // Makes its frame the innermost, with `pc` where it stopped. It is created or suspended.
    SKERRY_INLINE void enter(Context& cx, Frame::Caller caller) {
        state = State::running;
        handled.outer = std::exchange(cx.handled, &handled);
        frame().marks &= ~Frame::above_shield;  // it has other callers now
        link_frame(cx, frame(), caller);
    }
    // After that: gives it the owned value that is sent, and moves `pc` to the instruction to run.
    SKERRY_INLINE void receive(Value sent) {
        compile::Instruction*& pc = frame().pc;
        if (pc->op == compile::Op::delegate) {
            store(frame().registers()[pc->b + 1], sent);
            return;
        }
        if (pc->op == compile::Op::yield) store(frame().registers()[pc->a], sent);
        ++pc;
    }
    SKERRY_INLINE void leave(Context& cx, State next) {
        state = next;
        cx.handled = handled.outer;
        cx.frame = std::exchange(frame().back, nullptr);
        --cx.depth;
    }

    HandledException handled;
    Ref<Code> code;
    Ref<Str> name;
    Ref<Str> qualified_name;
    Ref<> finalizer;  // of an asynchronous generator, from sys.set_asyncgen_hooks; for a coroutine, `cr_origin`
    State state = State::created;
    // Only for an asynchronous generator.
    bool yielded_item = false;  // it stopped at a `yield` of its own, not in an `await`
    bool hooked = false;
    bool in_use = false;
    bool closed = false;
};
// Both are laid out as a Generator.
struct Coroutine;
struct AsyncGenerator;

// Those that `yield from` and `await` can drive with no method call.
SKERRY_INLINE bool is_generator_or_coroutine(Value value) {
    return is_exactly<Generator>(value) || is_exactly<Coroutine>(value);
}

// Moves the frame's contents into a new object of the kind that its code asks for.
New<> make_generator(Context& cx, Frame& frame);
// For the dispatch loop, when an exception ends a generator: a StopIteration must not get out.
void convert_stop(Context& cx, const Generator& generator);

// These give what it yields, or what it returns, which its state tells apart.
New<> resume_generator(Context& cx, Generator& generator, Value sent);
New<> throw_into_generator(Context& cx, Generator& generator, Value exception);
Status close_generator(Context& cx, Generator& generator);
// What one of those gave, as the `send` method gives it: a return becomes StopIteration.
New<> as_iterator_step(Context& cx, Generator& generator, New<> step);
// The slots for `next` and for finalizing.
New<> next_of_generator(Context& cx, Value self);
Status finalize_generator(Context& cx, Value self);
// The arguments of `throw`, as an exception.
New<> exception_to_throw(Context& cx, Value kind, Value value, Value traceback);

// What `asend` and `__anext__` give.
struct AsyncStep;
// Its `send`, which sets `finished` and gives the item where that would raise StopIteration.
New<> advance_async_step(Context& cx, Value step, Value sent, bool& finished);

// The iterator that `await value` delegates to.
New<> awaitable_iterator(Context& cx, Value value);

class TypeBuilder;
// The attributes of all three, whose names start with "gi", "cr" or "ag".
void define_generator_basics(TypeBuilder& type, std::string_view prefix);

// sys.set_asyncgen_hooks, for one task.
struct AsyncGeneratorHooks {
    Ref<> first_iteration;
    Ref<> finalizer;
};

}  // namespace skerry::py
