// Branches, loops, `try` and `with`. What leaving a block takes is emitted again at each way out of it.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

void Unit::within(Block block, Guard guard, const Action& body) {
    constexpr std::size_t deepest = 40;
    if (blocks_.size() >= deepest || code_->instructions.size() > 1 << 24) fail("too many statically nested blocks");
    block.outside = guard_;
    blocks_.push_back(std::move(block));
    const Setting<Guard> inside(guard_, guard);
    body();
    blocks_.pop_back();
}

void Unit::leave_blocks(std::size_t remaining, const Action& then) {
    const Setting<std::vector<Block>> blocks(blocks_, blocks_);
    const Setting<Guard> guard(guard_, guard_);
    // The statement's own line comes before those of the clean-ups.
    const bool cleans_up = std::any_of(blocks_.begin() + static_cast<std::ptrdiff_t>(remaining), blocks_.end(),
                                       [](const Block& block) { return block.leave && block.break_to == Label::none; });
    if (cleans_up) emit(Op::nop);
    while (blocks_.size() > remaining) {
        const Block block = blocks_.back();
        if (block.forbids_leaving) fail("'break', 'continue' and 'return' cannot appear in an except* block");
        blocks_.pop_back();
        guard_ = block.outside;
        const auto here = at(span_);
        if (block.leave) cleans_up&& block.break_to != Label::none ? (silence(), block.leave()) : block.leave();
    }
    cleans_up ? (silence(), then()) : then();
    stop();
}

void Unit::leave_loop(bool continues) {
    std::size_t depth = blocks_.size();
    while (depth > 0 && blocks_[depth - 1].break_to == Label::none && !blocks_[depth - 1].forbids_leaving) --depth;
    if (depth == 0) fail(continues ? "'continue' not properly in loop" : "'break' outside loop");
    const Block loop = blocks_[depth - 1];
    leave_blocks(continues && !loop.forbids_leaving ? depth : depth - 1,
                 [&] { emit_jump(Op::jump, continues ? loop.continue_to : loop.break_to); });
}

void Unit::return_statement(const Return& node) {
    if (!scope_.is_function()) fail("'return' outside function");
    if (node.value != nullptr && (code_->flags & async_generator) != 0) fail("'return' with value in async generator");
    if (const std::optional<Literal> known = node.value != nullptr ? fold(*node.value) : Literal()) {
        return leave_blocks(0, [&] { emit_return({}, constant(*known)); });
    }
    // A `finally` may assign the variable, so it is copied.
    const Operand value = blocks_.empty() ? operand(*node.value) : fresh(node.value);
    leave_blocks(0, [&] { emit_return(value); });
}

void Unit::if_statement(const If& node) {
    const Label otherwise = label(), done = label();
    if (fold(*node.test)) emit(Op::nop);
    branch(*node.test, false, otherwise);
    statements(node.body);
    if (!node.orelse.empty()) emit_silent_jump(done);
    place(otherwise);
    statements(node.orelse);
    place(done);
}

void Unit::while_loop(const While& node) {
    const Label top = label(), again = label(), otherwise = label(), done = label();
    const bool is_constant = fold(*node.test).has_value();
    if (is_constant) emit(Op::nop);
    place(top);
    branch(*node.test, false, otherwise);
    within({{}, {}, done, again}, guard_, [&] { statements(node.body); });
    place(again);
    span_ = node.test->span;
    is_constant ? emit_jump(Op::loop, top) : (silence(), emit_jump(Op::loop, top));
    place(otherwise);
    statements(node.orelse);
    place(done);
}

void Unit::start_iteration(const Expr& iterable, bool is_async, Register destination) {
    const auto temporaries = scratch();
    if (is_async) return intrinsic(Intrinsic::async_iterate, destination, {&iterable});
    emit(Op::iterate, destination, operand(iterable, destination));
}

void Unit::for_loop(const Expr& target, Register iterator, bool is_async, Label break_to,
                    const std::function<void(Label)>& body) {
    const auto temporaries = scratch();
    const Span header = span_;
    const Assigned before = assigned_;
    const Label top = label(), next = label(), ended = label();
    const std::optional<Register> variable = local_register(target);
    const Register item = variable && !is_async ? *variable : temporary();
    if (is_async) {
        place(top);
        const Setting<Guard> guard(guard_, {ended, item, guard_.shielded});
        intrinsic(Intrinsic::async_next, item, {Operand(iterator)});
        delegate(item, item);
    } else {
        emit_silent_jump(next);
        place(top, before);
    }
    is_temporary(item) ? assign(target, Operand::spent(item)) : note_assigned(item);
    const Action drop_iterator = [this, iterator] { emit(Op::clear, iterator, {}, 1); };
    break_to == Label::none ? body(next) : within({{}, drop_iterator, break_to, next}, guard_, [&] { body(next); });
    place(next);
    span_ = header;
    if (!is_async) {
        emit_jump(Op::for_next, top, false, iterator).a = item;
        return;
    }
    silence(), emit_jump(Op::loop, top);
    place(ended, before);
    const Label finished = label();
    const Register answer = temporary();
    intrinsic(Intrinsic::ends_async_for, answer, {Operand(item)});
    emit_jump(Op::jump_if, finished, true, answer);
    emit(Op::reraise, {}, item);
    place(finished);
    emit(Op::clear, item, {}, 1);
    drop_iterator();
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

// Runs `body` and then `after`. If the body raises, `handle` runs with that as the exception being handled: it ends
// by jumping to `done` to swallow it, or falls through to raise it again.
void Unit::protect(const Action& body, Action leave, const Action& after,
                   const std::function<void(Register, Label)>& handle) {
    const auto temporaries = scratch();
    const Label handler = label(), failed_again = label(), swallowed = label(), done = label();
    const Assigned before = assigned_;
    const auto exception = static_cast<Register>(top_);
    within({{}, std::move(leave)}, {handler, exception, guard_.shielded}, body);
    after();
    emit_silent_jump(done);

    place(handler, before);
    span_ = {-1, -1, -1, -1};
    const Register second = temporary(3) + 2;
    emit(Op::enter_handler, exception, exception + 1);
    const Action restore = [this, exception] { silence(), emit(Op::leave_handler, exception); };
    within({{}, restore}, {failed_again, second, guard_.shielded}, [&] {
        handle(exception, swallowed);
        silence(), emit(Op::reraise, {}, exception);
    });
    stop();
    place(failed_again, before);
    span_ = {-1, -1, -1, -1};
    restore();
    emit(Op::reraise, {}, second);
    stop();
    place(swallowed);
    restore();
    place(done);
}

void Unit::try_statement(const Try& node) {
    emit(Op::nop);
    const Action inner = [&] {
        if (node.handlers.empty()) return statements(node.body);
        protect([&] { statements(node.body); }, {}, [&] { statements(node.orelse); },
                [&](Register exception, Label done) {
                    node.kind == StmtKind::TryStar ? except_star_clauses(node, exception, done)
                                                   : except_clauses(node, exception, done);
                });
    };
    if (node.finalbody.empty()) return inner();
    const Action finally = [&] {
        const Setting<bool> shield(guard_.shielded, true);
        statements(node.finalbody);
    };
    protect(inner, finally, finally, [&](Register, Label) { finally(); });
}

void Unit::handler_body(const ExceptHandler& handler, Register exception) {
    if (!is_present(handler.name)) return statements(handler.body);
    const auto temporaries = scratch();
    store_name(handler.name, exception);
    const Action unbind = [&] {
        const auto for_none = scratch();
        const auto quiet = silence();
        store_name(handler.name, fresh(Literal()));
        delete_name(handler.name);
    };
    const Label failed = label(), done = label();
    const Assigned before = assigned_;
    const auto second = static_cast<Register>(top_);
    within({{}, unbind}, {failed, second, guard_.shielded}, [&] { statements(handler.body); });
    unbind();
    emit_silent_jump(done);
    place(failed, before);
    const auto nowhere = at({-1, -1, -1, -1});
    temporary();
    unbind();
    emit(Op::reraise, {}, second);
    stop();
    place(done);
}

void Unit::except_clauses(const Try& node, Register exception, Label done) {
    for (const ExceptHandler* handler : node.handlers) {
        const auto temporaries = scratch();
        span_ = handler->span;
        const Label next = label();
        if (handler->type == nullptr && handler != node.handlers.back()) fail("default 'except:' must be last");
        handler->type != nullptr ? emit_jump(Op::jump_matches, next, false, exception, operand(*handler->type))
                                 : emit(Op::nop);
        handler_body(*handler, exception);
        emit_silent_jump(done);
        place(next);
    }
    span_ = node.handlers.back()->span;
}

void Unit::except_star_clauses(const Try& node, Register exception, Label done) {
    const Register raised = temporary(), match = temporary(), rest = temporary();
    emit(Op::build_list, raised);
    load(Operand(exception), rest);
    for (const ExceptHandler* handler : node.handlers) {
        const auto temporaries = scratch();
        span_ = handler->span;
        const Label next = label(), failed = label();
        const Register result = temporary();
        intrinsic(Intrinsic::split_group, result, {Operand(rest), handler->type});
        emit(Op::unpack, match, Operand::spent(result), 2);
        emit_jump(Op::jump_none, next, true, match);
        const Assigned before = assigned_;
        within({.outside = {}, .leave = {}, .forbids_leaving = true}, {failed, result, guard_.shielded},
               [&] { handler_body(*handler, match); });
        emit_silent_jump(next);
        place(failed, before);
        silence(), emit(Op::list_append, raised, Operand::spent(result));
        place(next);
    }
    const auto quiet = silence();
    emit(Op::list_append, raised, Operand::spent(rest));
    intrinsic(Intrinsic::combine_group, exception, {Operand(exception), Operand::spent(raised)});
    emit(Op::clear, match, {}, 1);
    emit_jump(Op::jump_none, done, true, exception);
}

void Unit::with_statement(const With& node, std::size_t index) {
    if (index == node.items.size()) return statements(node.body);
    const bool is_async = node.kind == StmtKind::AsyncWith;
    span_ = node.span;
    if (is_async) check_awaitable("'async with'");
    const WithItem& item = *node.items[index];
    const Register exit = temporary(), entered = temporary();
    make_variant(emit(Op::prepare_with, exit, operand(*item.context_expr, exit)), is_async);
    const auto call_shielded = [&](Op op, Register callable, int count, const char* origin) {
        const Setting<bool> shield(guard_.shielded, true);
        emit(op, callable, callable, count);
        if (is_async) await(callable, Operand::spent(callable), origin);
    };
    call_shielded(Op::call, entered, 0, "__aenter__");
    const Action leave = [&] {
        const auto temporaries = scratch();
        span_ = node.span;
        const Register callable = fresh(Operand::spent(exit)).reg;
        for (int count = 0; count < 3; ++count) fresh(Literal());
        call_shielded(Op::call, callable, 3, "__aexit__");
        emit(Op::clear, callable, {}, 1);
    };
    const Action body = [&] {
        const auto temporaries = scratch();
        item.optional_vars != nullptr ? assign(*item.optional_vars, Operand::spent(entered))
                                      : void(emit(Op::clear, entered, {}, 1));
        with_statement(node, index + 1);
    };
    protect(body, leave, leave, [&](Register exception, Label done) {
        span_ = node.span;
        const Register callable = fresh(Operand::spent(exit)).reg;
        intrinsic(Intrinsic::exit_arguments, temporary(), {Operand(exception)});
        call_shielded(Op::call_unpacked, callable, 0, "__aexit__");
        emit_jump(Op::jump_if, done, true, Operand::spent(callable));
    });
}

}  // namespace skerry::compile
