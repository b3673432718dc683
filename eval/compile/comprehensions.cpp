// A comprehension is a function of one parameter, the iterator of its first clause, and is called at once.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

void Unit::comprehension_loop(Sequence<Comprehension*> clauses, Register iterator, const Action& innermost) {
    program_.options.stack.check();
    const Comprehension& clause = *clauses[0];
    for_loop(*clause.target, iterator, clause.is_async != 0, Label::none, [&](Label next) {
        for (const Expr* condition : clause.ifs) branch(*condition, false, next);
        const Sequence<Comprehension*> rest = clauses.from(1);
        if (rest.empty()) {
            innermost();
            return;
        }
        const Register nested_iterator = temporary();
        start_iteration(*rest[0]->iter, rest[0]->is_async != 0, nested_iterator);
        comprehension_loop(rest, nested_iterator, innermost);
    });
}

void Unit::comprehension_item(const Expr& node, Register result) {
    const ComprehensionParts parts = parts_of_comprehension(node);
    const Operand item = operand(*parts.element);
    if (node.is<DictComp>()) {
        const Operand value = operand(*parts.value);
        emit(Op::set_item, result, item, value);
    } else if (node.is<GeneratorExp>()) {
        emit_variant(scope_.is_coroutine, Op::yield, result, item);
    } else {
        emit(node.is<ListComp>() ? Op::list_append : Op::set_add, result, item);
    }
}

void Unit::comprehension_body(const Expr& node) {
    code_->positional = 1;
    begin_code();
    span_ = node.span;
    const Register result = temporary();
    if (node.is<ListComp>()) emit(Op::build_list, result);
    if (node.is<SetComp>()) intrinsic(Intrinsic::make_set, result, {});
    if (node.is<DictComp>()) emit(Op::build_dict, result);
    // The loop empties its iterator's register at the end, which a variable must never be.
    constexpr Register parameter = 0;
    const Register iterator = fresh(Operand(parameter)).reg;
    comprehension_loop(parts_of_comprehension(node).clauses, iterator, [&] { comprehension_item(node, result); });
    if (!node.is<GeneratorExp>()) emit_return(Operand::spent(result));
}

void Unit::comprehension(const Expr& node, Register destination) {
    Unit inner(program_, program_.scopes.of(node), this);
    const bool awaited = inner.scope_.is_coroutine && !node.is<GeneratorExp>();
    if (awaited && !scope_.is_coroutine && !top_level_await_allowed()) {
        fail("asynchronous comprehension outside of an asynchronous function");
    }
    inner.comprehension_body(node);
    const Register callable = temporary();
    make_function(callable, inner.end_code(), next_temporary(), 0);
    const Comprehension& first = *parts_of_comprehension(node).clauses[0];
    start_iteration(*first.iter, first.is_async != 0, temporary());
    emit(Op::call, awaited ? callable : destination, callable, 1);
    if (!awaited) return;
    check_awaitable("asynchronous comprehension");
    await(destination, Operand::spent(callable));
}

}  // namespace skerry::compile
