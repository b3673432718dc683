// The state of the dispatch loop, and the words that its handlers are written in.
//
// A handler is an ordinary function, `Step op_name(Loop& vm)`. It tests its guards, acts, and says which step comes
// next. All of them are inlined into the one function of dispatch.cpp, where the Loop dissolves into machine registers.
// The hazards:
//
// - Never pass the Loop to a function that is not SKERRY_INLINE. It would then live in memory for every opcode.
// - The registers are those of the innermost frame, and change at every call, return, resumption and yield.
// - The frame's own `pc` is stale until `save_pc`. Anything that can raise, or run Python code, needs it first.
// - Releasing a value may run a finalizer, and so a collection. Every register must own its value by then.
// - A plain `Value` that is said to be owned is counted by hand, so nothing may fail before it is stored.
#pragma once

#include "eval/compile/opcodes.hpp"
#include "eval/vm/frames/accelerator.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py::dispatch {

using compile::Instruction;
using compile::Op;
using compile::opcode_count;
using Caller = Frame::Caller;

// Where the loop goes next, as an index into a table of labels. A table has three parts: the opcodes, the opcodes again
// for when a tracer must not see the instruction twice, and the steps that belong to no one opcode.
class Step {
public:
    enum class Shared : std::uint8_t {
        start_frame,   // a frame was entered while the eval breaker was set, or a tracer
        general_call,  // any of the calls with arguments in registers, with no guess about what it calls
        raise,         // the instruction raised the pending exception
        unwind,        // look for a handler of that exception
        leave,         // back to C++, with `Loop::outcome`
        leave_raised,  // back to C++, with the pending exception
        hot_frame,     // a frame was entered whose code has no heat left
        hot_loop,      // the jump back has none left
        run_compiled,  // into machine code, at `Loop::address`, with `Loop::outcome`
    };

    // Lets a handler use TRY.
    SKERRY_INLINE Step(Raised /*raised*/) : Step(Shared::raise) {}
    SKERRY_INLINE Step(Shared step) : index_(2 * opcode_count + static_cast<std::size_t>(step)) {}
    // Starts on an instruction that has this opcode.
    SKERRY_INLINE static Step start(Op op) { return Step(static_cast<std::size_t>(op)); }
    // Treats the instruction in progress as if it had this opcode. That is how a guard falls back.
    SKERRY_INLINE static Step redo_as(Op op) { return Step(opcode_count + static_cast<std::size_t>(op)); }

    [[nodiscard]] SKERRY_INLINE std::size_t index() const { return index_; }

private:
    SKERRY_INLINE explicit Step(std::size_t index) : index_(index) {}

    std::size_t index_;
};

class Loop {
public:
    using Table = const void* const*;

    SKERRY_INLINE Loop(Context& context, Table plain, Table tracing, Table observing)
        : cx(context), plain_table_(plain), tracing_table_(tracing), observing_table_(observing) {
        switch_to(*cx.frame);
        choose_table();
    }

    // Where it is.

    [[nodiscard]] SKERRY_INLINE Frame& frame() const { return reinterpret_cast<Frame*>(registers)[-1]; }
    [[nodiscard]] SKERRY_INLINE const compile::Site& site() const {
        const Code& code = *frame().code;
        return code.block->sites[pc - code.instructions];
    }
    SKERRY_INLINE void switch_to(Frame& innermost) {
        registers = innermost.registers();
        pc = innermost.pc;
    }
    SKERRY_INLINE void save_pc() const { frame().pc = pc; }
    // For the cleaning up that the compiler adds: the frame goes on showing the last line that was its own.
    SKERRY_INLINE void save_pc_if_on_a_line() const {
        if (site().line >= 0) save_pc();
    }

    // The operands. Each gives the register itself.

    [[nodiscard]] SKERRY_INLINE Value& a(Size offset = 0) const { return registers[pc->a + offset]; }
    [[nodiscard]] SKERRY_INLINE Value& b(Size offset = 0) const { return registers[pc->b + offset]; }
    [[nodiscard]] SKERRY_INLINE Value& c() const { return registers[pc->c]; }
    [[nodiscard]] SKERRY_INLINE Value constant() const { return Value::from_bits(pc->word); }
    [[nodiscard]] SKERRY_INLINE bool is_variant() const { return pc->has(Instruction::variant); }

    // An operand as an owned value: a temporary is taken, and a variable gives a new count.
    [[nodiscard]] SKERRY_INLINE Value claim_a() const { return claim(a(), Instruction::consumes_a); }
    [[nodiscard]] SKERRY_INLINE Value claim_b() const { return claim(b(), Instruction::consumes_b); }
    [[nodiscard]] SKERRY_INLINE Value claim_c() const { return claim(c(), Instruction::consumes_c); }

    // Clears an operand that has been used, if it is a temporary.
    SKERRY_INLINE void consume_a() const { consume(a(), Instruction::consumes_a); }
    SKERRY_INLINE void consume_b() const { consume(b(), Instruction::consumes_b); }
    SKERRY_INLINE void consume_c() const { consume(c(), Instruction::consumes_c); }

    // Letting values go. These save `pc` only when an object dies, so that its finalizer sees the right line.

    SKERRY_INLINE void release(Value owned) const {
        if (!owned.is_object() || !owned.object().count_down()) return;
        save_pc();
        destroy(owned.object());
    }
    SKERRY_INLINE void store(Value& slot, Value owned) const { release(std::exchange(slot, owned)); }
    SKERRY_INLINE void store_each(Value* first, Values borrowed) const {
        for (const Value value : borrowed) store(*first++, retained(value));
    }
    SKERRY_INLINE void clear(Value& slot) const { release(take(slot)); }
    SKERRY_INLINE void clear(Value* first, Size count) const {
        for (Size index = 0; index < count; ++index) clear(first[index]);
    }

    // Going on.

    [[nodiscard]] SKERRY_INLINE Step run() const { return Step::start(pc->op); }
    [[nodiscard]] SKERRY_INLINE Step next() { return advance(1); }
    [[nodiscard]] SKERRY_INLINE Step next_after_cache() { return advance(2); }
    [[nodiscard]] SKERRY_INLINE Step jump() { return advance(pc->branch.offset); }
    [[nodiscard]] SKERRY_INLINE Step branch(bool truth) {
        if (truth == pc->has(Instruction::jumps_if_true)) return jump();
        return next();
    }
    // Puts the instruction's result in a, and goes on.
    [[nodiscard]] SKERRY_INLINE Step finish(Value owned) {
        store(a(), owned);
        return next();
    }
    [[nodiscard]] SKERRY_INLINE Step finish_cached(Value owned) {
        store(a(), owned);
        return next_after_cache();
    }

    [[nodiscard]] SKERRY_INLINE Step run_compiled(const void* machine_code, Value owned = {}) {
        address = machine_code;
        outcome = owned;
        return Step::Shared::run_compiled;
    }

    // Tracing. The second table sends every instruction to the tracer first, and the third to the Accelerator.

    [[nodiscard]] SKERRY_INLINE bool is_traced() const { return table_ == tracing_table_; }
    SKERRY_INLINE void start_observing() { table_ = observing_table_; }
    SKERRY_INLINE void choose_table() { table_ = cx.tracing ? tracing_table_ : plain_table_; }
    // After native code, which may have been `sys.settrace`.
    SKERRY_INLINE void notice_new_tracer() {
        if (cx.tracing) [[unlikely]]
            table_ = tracing_table_;
    }
    [[nodiscard]] SKERRY_INLINE const void* label_of(Step step) const { return table_[step.index()]; }

    Context& cx;
    Instruction* pc = nullptr;
    Value* registers = nullptr;
    Value outcome;  // owned, and set only on the way to Shared::leave or Shared::run_compiled
    const void* address = nullptr;

private:
    SKERRY_INLINE Step advance(std::int32_t cells) {
        pc += cells;
        return run();
    }
    SKERRY_INLINE Value claim(Value& operand, Instruction::Flag is_temporary) const {
        return pc->has(is_temporary) ? take(operand) : retained(operand);
    }
    SKERRY_INLINE void consume(Value& operand, Instruction::Flag is_temporary) const {
        if (pc->has(is_temporary)) clear(operand);
    }

    const Table plain_table_;
    const Table tracing_table_;
    const Table observing_table_;
    Table table_ = nullptr;
};

}  // namespace skerry::py::dispatch
