// `try` and `with`. Entering either costs nothing: each instruction's Site names the handler that covers it.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

// The type, the exception and the traceback.
constexpr int exit_argument_count = 3;

}  // namespace

// Runs `body` and then `after`. `leave` is what `break`, `continue` and `return` must do to get out of the body.
//
// If the body raises, `handle` runs with that as the exception being handled: it ends by jumping to the label to
// swallow it, or falls through to raise it again. The exception lies in the first free register, and the one handled
// before it in the next. Every way out of `handle` puts that one back, so a second handler covers it, with the third
// register.
void Unit::protect(const Action& body, Action leave, const Action& after,
                   const std::function<void(Register, Label)>& handle) {
    const auto temporaries = scratch();
    const Label handler = label();
    const Label failed_again = label();
    const Label swallowed = label();
    const Label done = label();
    const Assigned before = assigned_;
    within({.leave = std::move(leave)}, guarded_by(handler, next_temporary()), body);
    after();
    emit_silent_jump(done);

    place(handler, before);
    span_ = nowhere;
    const Register exception = temporary();
    const Register previous = temporary();
    const Register second_exception = temporary();
    emit(Op::enter_handler, exception, previous);
    const Action restore = [this, exception] {
        const auto quiet = silence();
        emit(Op::leave_handler, exception);
    };
    within({.leave = restore}, guarded_by(failed_again, second_exception), [&] {
        handle(exception, swallowed);
        const auto quiet = silence();
        emit(Op::reraise, {}, exception);
    });
    stop();

    place(failed_again, before);
    span_ = nowhere;
    restore();
    emit(Op::reraise, {}, second_exception);
    stop();

    place(swallowed);
    restore();
    place(done);
}

void Unit::try_statement(const Try& node) {
    mark_line();
    if (node.finalbody.empty()) {
        try_except(node);
        return;
    }
    const Action finally = [&] {
        const Setting<bool> shield(guard_.shielded, true);
        statements(node.finalbody);
    };
    protect([&] { try_except(node); }, finally, finally, [&](Register, Label) { finally(); });
}

// All of a `try` but its `finally`.
void Unit::try_except(const Try& node) {
    if (node.handlers.empty()) {
        statements(node.body);
        return;
    }
    const auto body = [&] { statements(node.body); };
    const auto otherwise = [&] { statements(node.orelse); };
    protect(body, {}, otherwise, [&](Register exception, Label done) {
        if (node.kind == StmtKind::TryStar) {
            except_star_clauses(node, exception, done);
            return;
        }
        except_clauses(node, exception, done);
    });
}

// The name of `except ... as name` is deleted on every way out. It is set first, in case the body has deleted it.
void Unit::handler_body(const ExceptHandler& handler, Register exception) {
    if (!is_present(handler.name)) {
        statements(handler.body);
        return;
    }
    const auto temporaries = scratch();
    store_name(handler.name, exception);
    const Action unbind = [&] {
        const auto for_none = scratch();
        const auto quiet = silence();
        store_name(handler.name, fresh(Literal()));
        delete_name(handler.name);
    };
    const Label failed = label();
    const Label done = label();
    const Assigned before = assigned_;
    within({.leave = unbind}, guarded_by(failed, next_temporary()), [&] { statements(handler.body); });
    unbind();
    emit_silent_jump(done);

    place(failed, before);
    const auto here = at(nowhere);
    const Register second_exception = temporary();
    unbind();
    emit(Op::reraise, {}, second_exception);
    stop();
    place(done);
}

void Unit::except_clauses(const Try& node, Register exception, Label done) {
    for (const ExceptHandler* handler : node.handlers) {
        const auto temporaries = scratch();
        span_ = handler->span;
        const Label next = label();
        if (handler->type != nullptr) {
            const Operand classes = operand(*handler->type);
            emit_jump(Op::jump_matches, next, false, exception, classes);
        } else {
            if (handler != node.handlers.back()) fail("default 'except:' must be last");
            mark_line();
        }
        handler_body(*handler, exception);
        emit_silent_jump(done);
        place(next);
    }
    span_ = node.handlers.back()->span;
}

// Every clause gets its turn, and splits its own part off what is left of the group. What the clauses raise is put in a
// list, with what none of them took, and at the end that is made into one exception, or None.
void Unit::except_star_clauses(const Try& node, Register exception, Label done) {
    const Register raised = temporary();
    const Register match = temporary();
    const Register rest = temporary();
    emit(Op::build_list, raised);
    load(Operand(exception), rest);
    for (const ExceptHandler* handler : node.handlers) {
        const auto temporaries = scratch();
        span_ = handler->span;
        const Label next = label();
        const Label failed = label();
        const Register result = temporary();
        intrinsic(Intrinsic::split_group, result, {Operand(rest), handler->type});
        emit(Op::unpack, match, Operand::spent(result), rest - match + 1);
        emit_jump(Op::jump_none, next, true, match);
        const Assigned before = assigned_;
        within({.forbids_leaving = true}, guarded_by(failed, result), [&] { handler_body(*handler, match); });
        emit_silent_jump(next);
        place(failed, before);
        const auto quiet = silence();
        emit(Op::list_append, raised, Operand::spent(result));
        place(next);
    }
    const auto quiet = silence();
    emit(Op::list_append, raised, Operand::spent(rest));
    intrinsic(Intrinsic::combine_group, exception, {Operand(exception), Operand::spent(raised)});
    emit_clear(match);
    emit_jump(Op::jump_none, done, true, exception);
}

// Calls a method of a context manager, and leaves the result in its place. `origin` is its name in `async with`.
void Unit::call_manager(const With& node, Op op, Register callable, int count, const char* origin) {
    const Setting<bool> shield(guard_.shielded, true);
    emit(op, callable, callable, count);
    if (node.kind == StmtKind::AsyncWith) await(callable, Operand::spent(callable), origin);
}

void Unit::exit_normally(const With& node, Register exit) {
    const auto temporaries = scratch();
    span_ = node.span;
    const Register callable = fresh(Operand::spent(exit)).reg;
    for (int count = 0; count < exit_argument_count; ++count) fresh(Literal());
    call_manager(node, Op::call, callable, exit_argument_count, "__aexit__");
    emit_clear(callable);
}

void Unit::exit_with_exception(const With& node, Register exit, Register exception, Label swallowed) {
    span_ = node.span;
    const Register callable = fresh(Operand::spent(exit)).reg;
    intrinsic(Intrinsic::exit_arguments, temporary(), {Operand(exception)});
    call_manager(node, Op::call_unpacked, callable, 0, "__aexit__");
    emit_jump(Op::jump_if, swallowed, true, Operand::spent(callable));
}

// Each item is a `with` of its own around the rest. After a kill, the VM looks for `__exit__` two registers below the
// handler's exception, so nothing may come between them but the result of `__enter__`.
void Unit::with_statement(const With& node, std::size_t index) {
    if (index == node.items.size()) {
        statements(node.body);
        return;
    }
    const bool is_async = node.kind == StmtKind::AsyncWith;
    span_ = node.span;
    if (is_async) check_awaitable("'async with'");
    const WithItem& item = *node.items[index];
    const Register exit = temporary();
    const Register entered = temporary();
    const Operand manager = operand(*item.context_expr, exit);
    emit_variant(is_async, Op::prepare_with, exit, manager);
    call_manager(node, Op::call, entered, 0, "__aenter__");
    const Action body = [&] {
        const auto temporaries = scratch();
        if (item.optional_vars != nullptr) {
            assign(*item.optional_vars, Operand::spent(entered));
        } else {
            emit_clear(entered);
        }
        with_statement(node, index + 1);
    };
    const Action leave = [&] { exit_normally(node, exit); };
    protect(body, leave, leave,
            [&](Register exception, Label swallowed) { exit_with_exception(node, exit, exception, swallowed); });
}

}  // namespace skerry::compile
