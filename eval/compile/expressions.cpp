#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

// Longer displays and calls are built piece by piece, so that frames stay small.
constexpr std::size_t most_in_registers = 32;

bool has_starred(Expressions items) {
    return std::any_of(items.begin(), items.end(), [](const Expr* item) { return item->is<Starred>(); });
}

// As CompareOp numbers them; -1 for `is` and `in`.
int rich_index(Comparison op) {
    constexpr int indices[] = {2, 3, 0, 1, 4, 5, -1, -1, -1, -1};
    return indices[static_cast<int>(op)];
}

Op after(Op op, int distance) { return static_cast<Op>(static_cast<int>(op) + distance); }

}  // namespace

void Unit::load(const Source& source, Register destination) {
    if (source.expression != nullptr) {
        expression(*source.expression, destination);
    } else if (source.literal) {
        emit(Op::load_constant, destination, {}, {}, constant(*source.literal));
    } else if (source.operand.reg != destination) {
        emit(Op::move, destination, source.operand);
    }
}

Operand Unit::fresh(const Source& source) {
    const Register reg = temporary();
    load(source, reg);
    return Operand::spent(reg);
}

Operand Unit::operand(const Expr& node, std::optional<Register> usable) {
    if (const std::optional<Register> variable = local_register(node)) {
        const auto here = at(node.span);
        check_bound(*variable);
        return *variable;
    }
    if (!usable || !is_temporary(*usable)) return fresh(&node);
    expression(node, *usable);
    return Operand::spent(*usable);
}

void Unit::intrinsic(Intrinsic which, Register destination, std::initializer_list<Source> arguments) {
    const auto temporaries = scratch();
    const int first = top_;
    for (const Source& argument : arguments) fresh(argument);
    emit(Op::intrinsic, destination, first, static_cast<int>(arguments.size()), static_cast<std::uint64_t>(which));
}

void Unit::run_intrinsic(Intrinsic which, std::initializer_list<Source> arguments) {
    const auto temporaries = scratch();
    intrinsic(which, temporary(), arguments);
}

void Unit::expression(const Expr& node, Register destination) {
    program_.options.stack.check();
    const auto here = at(node.span);
    const auto temporaries = scratch();
    if (std::optional<Literal> value = fold(node)) return load(std::move(*value), destination);
    switch (node.kind) {
        case ExprKind::Name: return load_name(node.as<syntax::Name>().id, destination);
        case ExprKind::Attribute:
            emit_attribute(Op::get_attribute, destination, operand(*node.as<Attribute>().value, destination),
                           node.as<Attribute>());
            return;
        case ExprKind::Subscript:
            return subscript(destination, operand(*node.as<Subscript>().value, destination),
                             *node.as<Subscript>().slice);
        case ExprKind::BinOp:
            return arithmetic(node.as<BinOp>().op, destination, operand(*node.as<BinOp>().left, destination),
                              *node.as<BinOp>().right, false);
        case ExprKind::UnaryOp: {
            const auto& unary = node.as<UnaryOp>();
            if (unary.op == UnaryOperator::Not)
                return truth_value(destination, [&](Label if_false) { branch(node, false, if_false); });
            emit(Op::unary, destination, operand(*unary.operand, destination),
                 unary.op == UnaryOperator::USub   ? 0
                 : unary.op == UnaryOperator::UAdd ? 1
                                                   : 2);
            return;
        }
        case ExprKind::IfExp: {
            const Label otherwise = label(), done = label();
            branch(*node.as<IfExp>().test, false, otherwise);
            expression(*node.as<IfExp>().body, destination);
            emit_jump(Op::jump, done);
            place(otherwise);
            expression(*node.as<IfExp>().orelse, destination);
            return place(done);
        }
        case ExprKind::Call: return call(node.as<Call>(), destination);
        case ExprKind::Tuple: return sequence(node.as<Tuple>().elts, node.kind, destination);
        case ExprKind::List: return sequence(node.as<List>().elts, node.kind, destination);
        case ExprKind::Set: return sequence(node.as<Set>().elts, node.kind, destination);
        case ExprKind::Slice: {
            const auto part = [](const Expr* bound) { return bound != nullptr ? Source(bound) : Source(Literal()); };
            return intrinsic(Intrinsic::make_slice, destination,
                             {part(node.as<Slice>().lower), part(node.as<Slice>().upper), part(node.as<Slice>().step)});
        }
        case ExprKind::Lambda:
            return function(program_.scopes.of(node), *node.as<Lambda>().args, nullptr, node.as<Lambda>().body,
                            destination);
        case ExprKind::ListComp:
            return comprehension(node, node.as<ListComp>().generators, *node.as<ListComp>().elt, nullptr, destination);
        case ExprKind::SetComp:
            return comprehension(node, node.as<SetComp>().generators, *node.as<SetComp>().elt, nullptr, destination);
        case ExprKind::GeneratorExp:
            return comprehension(node, node.as<GeneratorExp>().generators, *node.as<GeneratorExp>().elt, nullptr,
                                 destination);
        case ExprKind::DictComp:
            return comprehension(node, node.as<DictComp>().generators, *node.as<DictComp>().key,
                                 node.as<DictComp>().value, destination);
        case ExprKind::JoinedStr: return joined_string(node.as<JoinedStr>(), destination);
        case ExprKind::FormattedValue: {
            const auto& field = node.as<FormattedValue>();
            const Operand value = operand(*field.value, destination);
            make_variant(emit(Op::format, destination, value,
                              field.format_spec != nullptr ? operand(*field.format_spec) : Operand(),
                              std::max(field.conversion, 0)),
                         field.format_spec != nullptr);
            return;
        }
        case ExprKind::Await:
            if (!scope_.is_function() && !top_level_await_allowed()) fail("'await' outside function");
            check_awaitable("'await'");
            return await(destination, node.as<Await>().value);
        case ExprKind::Yield:
        case ExprKind::YieldFrom: return yield(node, destination);
        case ExprKind::Starred: fail("can't use starred expression here");
        case ExprKind::Compare:
            if (node.as<Compare>().ops.size() == 1) return comparison(node.as<Compare>(), destination);
            [[fallthrough]];
        default: {
            const Register built = is_temporary(destination) ? destination : temporary();
            in_steps(node, built);
            load(Operand::spent(built), destination);
        }
    }
}

// The expressions that write to their destination before they are done.
void Unit::in_steps(const Expr& node, Register destination) {
    if (const auto* display = node.as_if<Dict>()) return dict(*display, destination);
    if (const auto* chain = node.as_if<Compare>()) return comparison(*chain, destination);
    if (const auto* named = node.as_if<NamedExpr>()) {
        expression(*named->value, destination);
        return assign(*named->target, destination);
    }
    const auto& all = node.as<BoolOp>();
    const Label done = label();
    for (const Expr* value : all.values) {
        expression(*value, destination);
        if (value != all.values.back()) emit_jump(Op::jump_if, done, all.op == BooleanOperator::Or, destination);
    }
    place(done);
}

void Unit::arithmetic(Operator op, Register destination, Operand left, const Expr& right, bool in_place) {
    constexpr Op ops[] = {Op::add,       Op::subtract, Op::multiply,    Op::matrix_multiply, Op::true_divide,
                          Op::remainder, Op::power,    Op::shift_left,  Op::shift_right,     Op::bit_or,
                          Op::bit_xor,   Op::bit_and,  Op::floor_divide};
    const Op general = ops[static_cast<int>(op)];
    const std::optional<Literal> known = fold(right);
    make_variant(known ? emit(after(general, 1), destination, left, {}, constant(*known))
                       : emit(general, destination, left, operand(right)),
                 in_place);
}

// Gives the first of three new temporaries.
Register Unit::slice_bounds(const Slice& slice) {
    const auto first = static_cast<Register>(top_);
    for (const Expr* bound : {slice.lower, slice.upper, slice.step})
        fresh(bound != nullptr ? Source(bound) : Source(Literal()));
    return first;
}

void Unit::subscript(Register destination, Operand container, const Expr& key) {
    if (const auto* slice = key.as_if<Slice>()) {
        emit(Op::get_slice, destination, container, slice_bounds(*slice));
    } else if (const std::optional<Literal> known = fold(key)) {
        emit(Op::get_item_constant, destination, container, {}, constant(*known));
    } else {
        emit(Op::get_item, destination, container, operand(key));
    }
}

void Unit::truth_value(Register destination, const std::function<void(Label)>& test) {
    const Label if_false = label(), done = label();
    test(if_false);
    load(truth_literal(true), destination);
    emit_jump(Op::jump, done);
    place(if_false);
    load(truth_literal(false), destination);
    place(done);
}

void Unit::branch(const Expr& condition, bool if_true, Label target) {
    program_.options.stack.check();
    const auto here = at(condition.span);
    const auto temporaries = scratch();
    if (const auto* unary = condition.as_if<UnaryOp>(); unary != nullptr && unary->op == UnaryOperator::Not)
        return branch(*unary->operand, !if_true, target);
    if (const auto* chain = condition.as_if<Compare>()) return branch_on_chain(*chain, if_true, target);
    if (const auto* all = condition.as_if<BoolOp>()) {
        const bool decisive = all->op == BooleanOperator::Or;
        const Label skip = label();
        for (const Expr* value : all->values) {
            const bool last = value == all->values.back();
            branch(*value, last ? if_true : decisive, last || decisive == if_true ? target : skip);
        }
        return place(skip);
    }
    const std::optional<Literal> known = fold(condition);
    if (!known || (known->kind != Literal::Kind::boolean && known->kind != Literal::Kind::integer)) {
        emit_jump(Op::jump_if, target, if_true, operand(condition));
    } else if ((known->integer != 0) == if_true) {
        emit_jump(Op::jump, target);
    }
}

void Unit::branch_on(Comparison op, Operand left, Operand right, bool if_true, Label target) {
    if (rich_index(op) >= 0) {
        emit_jump(after(Op::jump_less, 2 * rich_index(op)), target, if_true, left, right);
    } else {
        emit_jump(op <= Comparison::IsNot ? Op::jump_is : Op::jump_in, target,
                  if_true == (op == Comparison::Is || op == Comparison::In), left, right);
    }
}

void Unit::branch_on(Comparison op, Operand left, const Expr& right, bool if_true, Label target) {
    std::optional<Literal> known = fold(right);
    if (op >= Comparison::In && right.is<List>()) known = fold_items(right.as<List>().elts, Literal::Kind::tuple);
    if (op >= Comparison::In && right.is<Set>()) known = fold_items(right.as<Set>().elts, Literal::Kind::frozen_set);
    if (known && known->kind == Literal::Kind::none && (op == Comparison::Is || op == Comparison::IsNot)) {
        emit_jump(Op::jump_none, target, if_true == (op == Comparison::Is), left);
    } else if (known && known->kind == Literal::Kind::integer && std::in_range<std::int32_t>(known->integer) &&
               rich_index(op) >= 0) {
        emit_jump(after(Op::jump_less_small, 2 * rich_index(op)), target, if_true, left).branch.number =
            static_cast<std::int32_t>(known->integer);
    } else {
        branch_on(op, left, known ? fresh(*known) : operand(right), if_true, target);
    }
}

void Unit::branch_on_chain(const Compare& chain, bool if_true, Label target) {
    const auto is_literal = [](const Expr* side) {
        const std::optional<Literal> known = fold(*side);
        return known && known->kind > Literal::Kind::boolean;
    };
    const std::size_t last = chain.ops.size() - 1;
    for (std::size_t index = 0; index <= last; ++index) {
        const bool negated = chain.ops[index] == Comparison::IsNot;
        if ((negated || chain.ops[index] == Comparison::Is) &&
            (is_literal(index == 0 ? chain.left : chain.comparators[index - 1]) ||
             is_literal(chain.comparators[index]))) {
            program_.warnings.push_back({Warning::Kind::Syntax,
                                         negated ? R"("is not" with a literal. Did you mean "!="?)"
                                                 : R"("is" with a literal. Did you mean "=="?)",
                                         span_});
        }
    }
    const Label failed = label(), done = label();
    const int first = top_;
    Operand left = operand(*chain.left);
    for (std::size_t index = 0; index < last; ++index) {
        const Operand right = operand(*chain.comparators[index]);
        branch_on(chain.ops[index], std::exchange(left, right), Operand(right.reg), false, failed);
    }
    branch_on(chain.ops[last], left, *chain.comparators[last], if_true, target);
    if (last == 0) return;
    emit_jump(Op::jump, done);
    place(failed);
    emit(Op::clear, first, {}, top_ - first);
    if (!if_true) emit_jump(Op::jump, target);
    place(done);
}

void Unit::comparison(const Compare& chain, Register destination) {
    if (chain.ops.size() == 1 && rich_index(chain.ops[0]) < 0)
        return truth_value(destination, [&](Label if_false) { branch_on_chain(chain, false, if_false); });
    const Label done = label();
    const int first = top_;
    Operand left = operand(*chain.left);
    for (std::size_t index = 0; index < chain.ops.size(); ++index) {
        const bool last = index + 1 == chain.ops.size();
        const Operand right = operand(*chain.comparators[index]), used = last ? right : Operand(right.reg);
        if (rich_index(chain.ops[index]) >= 0) {
            emit(Op::compare, destination, left, used, rich_index(chain.ops[index]));
        } else {
            truth_value(destination, [&](Label if_false) { branch_on(chain.ops[index], left, used, false, if_false); });
        }
        if (!last) emit_jump(Op::jump_if, done, false, destination);
        left = right;
    }
    place(done);
    if (chain.ops.size() > 1) emit(Op::clear, first, {}, top_ - first);
}

// The first `given_count` items are already in the last temporaries, from `given`.
void Unit::sequence(Expressions items, ExprKind kind, Register destination, Register given, int given_count) {
    const auto temporaries = scratch();
    const bool is_set = kind == ExprKind::Set;
    const int first = given_count > 0 ? given : top_;
    const std::optional<Literal> known =
        items.size() > 8 && given_count == 0 ? fold_items(items, Literal::Kind::tuple) : std::nullopt;
    const bool at_once = !known && items.size() <= most_in_registers && !has_starred(items);
    for (const Expr* item : at_once ? items : Expressions()) fresh(item);
    const int count = top_ - first;
    const Register built = at_once ? destination : temporary();
    emit(is_set                               ? Op::intrinsic
         : at_once && kind == ExprKind::Tuple ? Op::build_tuple
                                              : Op::build_list,
         built, first, count, is_set ? static_cast<int>(Intrinsic::make_set) : 0);
    if (at_once) return;
    const Intrinsic extend = is_set ? Intrinsic::set_update : Intrinsic::list_extend;
    if (known) intrinsic(extend, built, {Operand(built), *known});
    for (const Expr* item : known ? Expressions() : items) {
        const auto for_item = scratch();
        if (const auto* starred = item->as_if<Starred>()) {
            intrinsic(extend, built, {Operand(built), starred->value});
        } else {
            emit(is_set ? Op::set_add : Op::list_append, built, operand(*item));
        }
    }
    kind == ExprKind::Tuple ? intrinsic(Intrinsic::to_tuple, destination, {Operand::spent(built)})
                            : load(Operand::spent(built), destination);
}

void Unit::dict(const Dict& node, Register destination) {
    std::size_t index = 0;
    const int first = top_;
    for (; index < node.keys.size() && node.keys[index] != nullptr && 2 * index < most_in_registers; ++index) {
        fresh(node.keys[index]);
        fresh(node.values[index]);
    }
    emit(Op::build_dict, destination, first, top_ - first);
    for (; index < node.keys.size(); ++index) {
        top_ = first;
        if (node.keys[index] == nullptr) {
            intrinsic(Intrinsic::dict_update, destination, {Operand(destination), node.values[index]});
        } else {
            const Operand key = operand(*node.keys[index]);
            emit(Op::set_item, destination, key, operand(*node.values[index]));
        }
    }
}

void Unit::joined_string(const JoinedStr& node, Register destination) {
    if (node.values.size() == 1) return expression(*node.values[0], destination);
    const int first = top_;
    for (const Expr* part : node.values) {
        if (top_ - first == 8 * most_in_registers)
            emit(Op::build_string, first, first, std::exchange(top_, first + 1) - first);
        fresh(part);
    }
    emit(Op::build_string, destination, first, top_ - first);
}

void Unit::call(const Call& node, Register destination) {
    const auto* method = node.func->as_if<Attribute>();
    const bool unpacks = has_starred(node.args) || node.args.size() + node.keywords.size() > 8 * most_in_registers ||
                         std::any_of(node.keywords.begin(), node.keywords.end(),
                                     [](const Keyword* keyword) { return !is_present(keyword->arg); });
    // The call may start in its own destination, if no temporary lies above that.
    const Register callable = is_temporary(destination) && destination + 1 == top_ ? destination : temporary();
    if (method == nullptr || unpacks) {
        expression(*node.func, callable);
        return finish_call(destination, callable, 0, false, node.args, node.keywords);
    }
    emit_attribute(Op::get_method, callable, operand(*method->value, callable), *method);
    temporary();
    const Site& named = code_->sites.back();
    const auto here = at({named.line, named.column, span_.end_line, span_.end_column});
    finish_call(destination, callable, 0, true, node.args, node.keywords);
}

void Unit::finish_call(Register destination, Register callable, int given, bool is_method, Expressions arguments,
                       Sequence<Keyword*> keywords) {
    Literal names{.kind = Literal::Kind::tuple};
    std::unordered_map<std::string_view, int> seen;
    for (const Keyword* keyword : keywords) {
        if (!is_present(keyword->arg)) continue;
        const auto here = at(keyword->span);
        check_assignable(keyword->arg);
        if (seen[keyword->arg]++ > 0) fail("keyword argument repeated: " + std::string(keyword->arg));
        names.items.push_back(text_literal(keyword->arg));
    }
    if (!has_starred(arguments) && names.items.size() == keywords.size() &&
        arguments.size() + keywords.size() <= 8 * most_in_registers) {
        for (const Expr* argument : arguments) fresh(argument);
        for (const Keyword* keyword : keywords) fresh(keyword->value);
        const int count = given + static_cast<int>(arguments.size() + keywords.size());
        const Op op = !keywords.empty() ? Op::call_keywords : is_method ? Op::call_method : Op::call;
        return make_variant(emit(op, destination, callable, count, keywords.empty() ? 0 : constant(names)),
                            is_method && !keywords.empty());
    }
    if (given == 0 && arguments.size() == 1 && arguments[0]->is<Starred>()) {
        fresh(arguments[0]->as<Starred>().value);
    } else {
        sequence(arguments, ExprKind::Tuple, given > 0 ? callable + 1 : temporary(), callable + 1, given);
        top_ = callable + 2;
    }
    const Register merged = temporary();
    const bool lone_mapping = keywords.size() == 1 && names.items.empty();
    if (lone_mapping) expression(*keywords[0]->value, merged);
    if (!lone_mapping && !keywords.empty()) emit(Op::build_dict, merged);
    for (const Keyword* keyword : lone_mapping ? Sequence<Keyword*>() : keywords) {
        const auto temporaries = scratch();
        const Operand part =
            fresh(is_present(keyword->arg) ? Source(text_literal(keyword->arg)) : Source(keyword->value));
        if (is_present(keyword->arg))
            emit(Op::build_dict, part.reg, part.reg, fresh(keyword->value).reg + 1 - part.reg);
        intrinsic(Intrinsic::merge_keywords, merged, {Operand(merged), part, Operand(callable)});
    }
    make_variant(emit(Op::call_unpacked, destination, callable), !keywords.empty());
}

void Unit::check_awaitable(const char* what) {
    if (top_level_await_allowed()) code_->flags |= coroutine;
    if ((code_->flags & (coroutine | async_generator)) == 0) fail(what + std::string(" outside async function"));
}

void Unit::await(Register destination, const Source& value, const char* origin) {
    const auto temporaries = scratch();
    const Register iterator = temporary();
    intrinsic(Intrinsic::awaitable, iterator, {value, origin != nullptr ? text_literal(origin) : Literal()});
    delegate(destination, iterator);
}

// The iterator is in the last temporary.
void Unit::delegate(Register destination, Register iterator) {
    const auto temporaries = scratch();
    fresh(Literal());
    emit(Op::delegate, destination, iterator);
}

void Unit::yield(const Expr& node, Register destination) {
    if (!scope_.is_function()) fail("'yield' outside function");
    if (const auto* plain = node.as_if<Yield>()) {
        return make_variant(
            emit(Op::yield, destination, plain->value != nullptr ? operand(*plain->value) : fresh(Literal())),
            scope_.is_coroutine);
    }
    if (scope_.is_coroutine) fail("'yield from' inside async function");
    const Register iterator = temporary();
    intrinsic(Intrinsic::yield_from_iterator, iterator, {node.as<YieldFrom>().value});
    delegate(destination, iterator);
}

}  // namespace skerry::compile
