// `yield`, `yield from` and `await`.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

bool Unit::top_level_await_allowed() const {
    return scope_.kind == ScopeKind::Module && (program_.options.flags & flag::allow_top_level_await) != 0;
}

// A module that is allowed to await becomes a coroutine by doing so.
void Unit::check_awaitable(const char* what) {
    if (top_level_await_allowed()) code_->flags |= coroutine;
    if ((code_->flags & (coroutine | async_generator)) == 0) fail(what + std::string(" outside async function"));
}

void Unit::await_expression(const Await& node, Register destination) {
    if (!scope_.is_function() && !top_level_await_allowed()) fail("'await' outside function");
    check_awaitable("'await'");
    await(destination, node.value);
}

// `origin` names the method that gave the value, for the error if it cannot be awaited.
void Unit::await(Register destination, const Source& value, const char* origin) {
    const auto temporaries = scratch();
    const Register iterator = temporary();
    intrinsic(Intrinsic::awaitable, iterator, {value, origin != nullptr ? text_literal(origin) : Literal()});
    delegate(destination, iterator);
}

// The iterator is in the last temporary. The next gets the first value to send, which is None.
void Unit::delegate(Register destination, Register iterator) {
    const auto temporaries = scratch();
    fresh(Literal());
    emit(Op::delegate, destination, iterator);
}

void Unit::yield(const Expr& node, Register destination) {
    if (!scope_.is_function()) fail("'yield' outside function");
    if (const auto* plain = node.as_if<Yield>()) {
        const Operand value = plain->value != nullptr ? operand(*plain->value) : fresh(Literal());
        emit_variant(scope_.is_coroutine, Op::yield, destination, value);
        return;
    }
    if (scope_.is_coroutine) fail("'yield from' inside async function");
    const Register iterator = temporary();
    intrinsic(Intrinsic::yield_from_iterator, iterator, {node.as<YieldFrom>().value});
    delegate(destination, iterator);
}

}  // namespace skerry::compile
