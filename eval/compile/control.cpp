// Branches and loops, and the ways out of them. What leaving a block takes is emitted again at each way out of it.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

// Each level of `finally` multiplies the code within it, so the depth alone does not bound the size.
constexpr std::size_t deepest_blocks = 40;
constexpr std::size_t most_instructions = 1 << 24;

}  // namespace

void Unit::within(Block block, Guard guard, const Action& body) {
    if (blocks_.size() >= deepest_blocks || code_->instructions.size() > most_instructions) {
        fail("too many statically nested blocks");
    }
    block.outside = guard_;
    blocks_.push_back(std::move(block));
    const Setting<Guard> inside(guard_, guard);
    body();
    blocks_.pop_back();
}

// Emits the clean-ups of all but the outermost `remaining` blocks, and then the jump or return. Each clean-up is
// compiled as if outside its own block, so that what it raises, or a `return` in it, does not run it again. If a
// clean-up jumps away, `then` never happens, and `give_up` emits what must happen in its place.
void Unit::leave_blocks(std::size_t remaining, const Action& then, const Action& give_up) {
    const Setting<std::vector<Block>> blocks(blocks_, blocks_);
    const Setting<Guard> guard(guard_, guard_);
    // A tracer sees the statement's own line before those of the clean-ups, and not again after them.
    const auto has_clean_up = [](const Block& block) { return block.leave && !block.is_loop(); };
    const bool cleans_up = std::ranges::any_of(std::span(blocks_).subspan(remaining), has_clean_up);
    if (cleans_up) mark_line();
    while (blocks_.size() > remaining) {
        const Block block = blocks_.back();
        if (block.forbids_leaving) fail("'break', 'continue' and 'return' cannot appear in an except* block");
        blocks_.pop_back();
        guard_ = block.outside;
        const auto here = at(span_);
        const auto quiet = silence(cleans_up && block.is_loop());
        if (!block.leave) continue;
        blocks_.push_back({.outside = guard_, .leave = give_up});
        block.leave();
        blocks_.pop_back();
    }
    const auto quiet = silence(cleans_up);
    then();
    stop();
}

void Unit::leave_loop(bool continues) {
    std::size_t depth = blocks_.size();
    while (depth > 0 && !blocks_[depth - 1].is_loop() && !blocks_[depth - 1].forbids_leaving) --depth;
    if (depth == 0) fail(continues ? "'continue' not properly in loop" : "'break' outside loop");
    const Block& loop = blocks_[depth - 1];
    const Label target = continues ? loop.continue_to : loop.break_to;
    const bool stays_inside = continues && loop.is_loop();
    leave_blocks(stays_inside ? depth : depth - 1, [&] { emit_jump(Op::jump, target); });
}

void Unit::return_statement(const Return& node) {
    if (!scope_.is_function()) fail("'return' outside function");
    if (node.value != nullptr && (code_->flags & async_generator) != 0) fail("'return' with value in async generator");
    const std::optional<Literal> known = node.value != nullptr ? fold(*node.value) : Literal();
    if (known && node.value != nullptr) pass_through(node.value->span);
    if (known) {
        leave_blocks(0, [&] { emit_return_constant(*known); });
        return;
    }
    // A `finally` may assign the variable, so it is copied.
    const Operand value = blocks_.empty() ? operand(*node.value) : fresh(node.value);
    const auto drop_value = [&] { emit_clear(value.reg); };
    leave_blocks(
        0, [&] { emit_return(value); }, drop_value);
}

void Unit::if_statement(const If& node) {
    const Label otherwise = label();
    const Label done = label();
    if (is_constant(*node.test)) mark_line();
    branch(*node.test, false, otherwise);
    statements(node.body);
    if (!node.orelse.empty()) emit_silent_jump(done);
    place(otherwise);
    statements(node.orelse);
    place(done);
}

void Unit::while_loop(const While& node) {
    const Label top = label();
    const Label again = label();
    const Label otherwise = label();
    const Label done = label();
    // A constant test has no instructions, so others stand for its line.
    const bool has_constant_test = is_constant(*node.test);
    if (has_constant_test) mark_line();
    place(top);
    branch(*node.test, false, otherwise);
    within({.break_to = done, .continue_to = again}, guard_, [&] { statements(node.body); });
    place(again);
    span_ = node.test->span;
    if (has_constant_test) {
        emit_jump(Op::loop, top);
    } else {
        emit_silent_jump(top, Op::loop);
    }
    place(otherwise);
    statements(node.orelse);
    place(done);
}

void Unit::start_iteration(const Expr& iterable, bool is_async, Register destination) {
    const auto temporaries = scratch();
    if (is_async) {
        intrinsic(Intrinsic::async_iterate, destination, {&iterable});
        return;
    }
    const Operand source = operand(iterable, destination);
    emit(Op::iterate, destination, source);
}

// A plain loop has its for_next at the bottom, and is entered by a jump to that, so that a turn takes one branch. An
// asynchronous one awaits its item at the top, and is ended by a handler for StopAsyncIteration. `break_to` is none in
// a comprehension, which cannot be left early.
void Unit::for_loop(const Expr& target, Register iterator, bool is_async, Label break_to,
                    const std::function<void(Label)>& body) {
    const auto temporaries = scratch();
    const Span header = span_;
    const Assigned before = assigned_;
    const Label top = label();
    const Label next = label();
    const Label ended = label();
    const std::optional<Register> variable = local_register(target);
    const Register item = variable && !is_async ? *variable : temporary();
    if (is_async) {
        place(top);
        const Setting<Guard> guard(guard_, guarded_by(ended, item));
        intrinsic(Intrinsic::async_next, item, {Operand(iterator)});
        delegate(item, item);
    } else {
        emit_silent_jump(next);
        place(top, before);
    }
    if (is_temporary(item)) {
        assign(target, Operand::spent(item));
    } else {
        note_assigned(item);
    }
    if (break_to == Label::none) {
        body(next);
    } else {
        const auto drop_iterator = [this, iterator] { emit_clear(iterator); };
        within({.leave = drop_iterator, .break_to = break_to, .continue_to = next}, guard_, [&] { body(next); });
    }
    place(next);
    span_ = header;
    if (is_async) {
        emit_silent_jump(top, Op::loop);
        place(ended, before);
        end_async_loop(item, iterator);
        return;
    }
    Instruction& advance = emit_jump(Op::for_next, top, false, iterator);
    advance.a = item;
}

void Unit::end_async_loop(Register exception, Register iterator) {
    const Label finished = label();
    const Register is_the_end = temporary();
    intrinsic(Intrinsic::ends_async_for, is_the_end, {Operand(exception)});
    emit_jump(Op::jump_if, finished, true, is_the_end);
    emit(Op::reraise, {}, exception);
    place(finished);
    emit_clear(exception);
    emit_clear(iterator);
}

void Unit::for_statement(const For& node) {
    const bool is_async = node.kind == StmtKind::AsyncFor;
    if (is_async) check_awaitable("'async for'");
    const Register iterator = temporary();
    const Label done = label();
    start_iteration(*node.iter, is_async, iterator);
    for_loop(*node.target, iterator, is_async, done, [&](Label) { statements(node.body); });
    statements(node.orelse);
    place(done);
}

}  // namespace skerry::compile
