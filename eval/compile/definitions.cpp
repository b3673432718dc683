// Modules, functions, classes and comprehensions: whatever has code of its own.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

bool has_annotations(Statements body) {
    return std::any_of(body.begin(), body.end(), [](const Stmt* node) {
        if (const auto* loop = node->as_if<For>()) return has_annotations(loop->body) || has_annotations(loop->orelse);
        if (const auto* loop = node->as_if<While>())
            return has_annotations(loop->body) || has_annotations(loop->orelse);
        if (const auto* choice = node->as_if<If>())
            return has_annotations(choice->body) || has_annotations(choice->orelse);
        if (const auto* with = node->as_if<With>()) return has_annotations(with->body);
        const auto in_any = [](auto clauses) {
            return std::any_of(clauses.begin(), clauses.end(),
                               [](const auto* clause) { return has_annotations(clause->body); });
        };
        if (const auto* match = node->as_if<Match>()) return in_any(match->cases);
        const auto* attempt = node->as_if<Try>();
        return attempt == nullptr ? node->is<AnnAssign>()
                                  : has_annotations(attempt->body) || has_annotations(attempt->orelse) ||
                                        has_annotations(attempt->finalbody) || in_any(attempt->handlers);
    });
}

}  // namespace

SharedCode compile_tree(Arena& arena, const Module& module, const Options& options, Warnings& warnings) {
    const Futures futures = find_futures(module);
    const Scopes scopes(arena, module, options.flags | futures.flags, options.stack);
    const Program program{arena,
                          scopes,
                          {options.flags | futures.flags, options.optimize, options.stack},
                          futures.last_line,
                          module.kind == Mode::Interactive,
                          warnings};
    return Unit(program, scopes.top(), nullptr).module(module);
}

Unit::Unit(const Program& program, const Scope& scope, const Unit* parent) : program_(program), scope_(scope) {
    span_ = scope.span;
    code_->name = code_->qualified_name = scope.name;
    if (parent != nullptr && parent->scope_.kind != ScopeKind::Module &&
        parent->storage_of(parent->mangled(scope.name)) != Storage::ExplicitGlobal) {
        const bool in_function = parent->scope_.kind == ScopeKind::Function || parent->scope_.kind == ScopeKind::Lambda;
        code_->qualified_name.insert(0, parent->code_->qualified_name + (in_function ? ".<locals>." : "."));
    }
    code_->first_line = std::max(scope.span.line, 1);
    code_->flags = program.options.flags & (flag::future_annotations | flag::future_barry_as_bdfl);
    if (scope.is_function()) code_->flags |= optimized | new_locals | (scope.is_nested ? nested : 0U);
    code_->flags |= (scope.has_varargs ? takes_rest : 0U) | (scope.has_varkeywords ? takes_keywords : 0U);
    code_->flags |= scope.is_generator   ? (scope.is_coroutine ? async_generator : generator)
                    : scope.is_coroutine ? coroutine
                                         : 0U;
    lay_out_variables();
}

void Unit::begin_code() {
    span_ = {code_->first_line, 0, code_->first_line, 0};
    const auto count = static_cast<int>(code_->variables.size());
    if (code_->free_count > 0) emit(Op::load_closure, count - code_->free_count, {}, code_->free_count);
    for (const std::string_view name : scope_.cell_names) emit(Op::make_cell, cell_of(name));
    if ((code_->flags & (generator | coroutine | async_generator)) != 0) emit(Op::make_generator);
    if (top_level_await_allowed()) emit(Op::nop);  // see end_code
    code_->body_start = static_cast<std::int32_t>(code_->instructions.size());
}

SharedCode Unit::end_code() {
    if (span_.line < 0 || code_->sites.size() > static_cast<std::size_t>(code_->body_start)) {
        auto site = code_->sites.rbegin();
        while (site != code_->sites.rend() && site->line < 0) ++site;
        if (site != code_->sites.rend()) span_ = {site->line, site->column, site->end_line, site->end_column};
    }
    code_->sites.size() > static_cast<std::size_t>(code_->body_start) ? (silence(), emit_return({}, constant({})))
                                                                      : emit_return({}, constant({}));
    if (top_level_await_allowed() && (code_->flags & coroutine) != 0) code_->instructions[0].op = Op::make_generator;
    return finish();
}

void Unit::body_with_namespace(Statements body) {
    if (has_annotations(body)) run_intrinsic(Intrinsic::set_up_annotations, {});
    const ConstantExpr* doc = program_.interactive && scope_.kind == ScopeKind::Module ? nullptr : find_docstring(body);
    if (doc != nullptr && program_.options.optimize < 2) {
        const auto temporaries = scratch();
        span_ = doc->span;
        store_name("__doc__", fresh(doc));
    }
    statements(body.from(doc != nullptr ? 1 : 0));
}

SharedCode Unit::module(const Module& tree) {
    begin_code();
    if (tree.expression != nullptr) {
        span_ = tree.expression->span;
        emit_return(operand(*tree.expression));
    } else {
        body_with_namespace(tree.body);
    }
    return end_code();
}

// The parts so far are in the last temporaries.
void Unit::make_function(Register destination, SharedCode code, Register first_part, int parts) {
    if (code->free_count > 0) {
        const Register closure = temporary();
        for (const Variable& variable : code->variables) {
            if (variable.kind == Variable::Kind::free) fresh(Operand(cell_of(variable.name)));
        }
        emit(Op::build_tuple, closure, closure + 1, code->free_count);
        parts |= with_closure;
    }
    emit(Op::make_function, destination, first_part, parts,
         constant({.kind = Literal::Kind::code, .code = std::move(code)}));
    top_ = first_part;
}

void Unit::annotation(const Expr& node, Register destination) {
    if ((program_.options.flags & flag::future_annotations) != 0)
        return load(text_literal(unparse(node, program_.options.stack)), destination);
    if (const auto* starred = node.as_if<Starred>()) {
        const auto temporaries = scratch();
        emit(Op::unpack, destination, operand(*starred->value), 1);
    } else {
        expression(node, destination);
    }
}

void Unit::function(const Scope& scope, const Arguments& list, const FunctionDef* definition, const Expr* lambda_body,
                    Register destination) {
    const auto first_part = static_cast<Register>(top_);
    int parts = 0;
    const auto add_entry = [&](FunctionPart part, std::string_view name, const Expr* value) {
        if (value == nullptr) return;
        if ((std::exchange(parts, parts | part) & part) == 0) emit(Op::build_dict, temporary());
        const auto temporaries = scratch();
        const Register held = temporary();
        part == with_annotations ? annotation(*value, held) : expression(*value, held);
        emit(Op::set_item, held - 1, fresh(text_literal(mangled(name))), Operand::spent(held));
    };
    if (!list.defaults.empty()) {
        sequence(list.defaults, ExprKind::Tuple, temporary());
        parts |= with_defaults;
    }
    for (std::size_t index = 0; index < list.kwonlyargs.size(); ++index)
        add_entry(with_keyword_defaults, list.kwonlyargs[index]->arg, list.kw_defaults[index]);
    Arg* rest[] = {list.vararg, list.kwarg};
    for (const Sequence<Arg*>& group : {list.args, list.posonlyargs, {rest, 1}, list.kwonlyargs, {rest + 1, 1}}) {
        for (const Arg* parameter : group) {
            if (parameter == nullptr) continue;
            check_assignable(parameter->arg);
            add_entry(with_annotations, parameter->arg, parameter->annotation);
        }
    }
    if (definition != nullptr) add_entry(with_annotations, "return", definition->returns);

    Unit inner(program_, scope, this);
    inner.code_->positional = list.posonlyargs.size() + list.args.size();
    inner.code_->positional_only = list.posonlyargs.size();
    inner.code_->keyword_only = list.kwonlyargs.size();
    if (definition != nullptr && !definition->decorator_list.empty())
        inner.code_->first_line = definition->decorator_list[0]->span.line;
    const ConstantExpr* doc = definition != nullptr ? find_docstring(definition->body) : nullptr;
    inner.constant(doc != nullptr && program_.options.optimize < 2 ? literal_of(doc->value) : Literal());
    inner.begin_code();
    if (definition != nullptr) {
        inner.statements(definition->body.from(doc != nullptr ? 1 : 0));
    } else {
        inner.span_ = lambda_body->span;
        inner.emit_return(inner.operand(*lambda_body));
    }
    make_function(destination, inner.end_code(), first_part, parts);
}

void Unit::class_object(const ClassDef& node, Register destination) {
    Unit inner(program_, program_.scopes.of(node), this);
    if (!node.decorator_list.empty()) inner.code_->first_line = node.decorator_list[0]->span.line;
    inner.begin_code();
    const Operand value = Operand::spent(inner.temporary());
    inner.emit(Op::load_name, value.reg, {}, {}, inner.name_index("__name__"));
    inner.store_name("__module__", value);
    inner.load(text_literal(inner.code_->qualified_name), value.reg);
    inner.store_name("__qualname__", value);
    inner.body_with_namespace(node.body);
    if (inner.scope_.needs_class_cell) {
        inner.store_name("__classcell__", inner.cell_of("__class__"));
        inner.emit_return(inner.cell_of("__class__"));
    }
    const auto temporaries = scratch();
    const Register callable = temporary(), body = temporary();
    intrinsic(Intrinsic::build_class, callable, {});
    make_function(body, inner.end_code(), top_, 0);
    fresh(text_literal(node.name));
    finish_call(destination, callable, 2, false, node.bases, node.keywords);
}

void Unit::decorated(Expressions decorators, std::string_view name, const std::function<void(Register)>& make) {
    const auto first = static_cast<Register>(top_);
    for (const Expr* decorator : decorators) fresh(decorator);
    make(temporary());
    for (std::size_t index = decorators.size(); index-- > 0;) {
        const auto here = at(decorators[index]->span);
        emit(Op::call, first + static_cast<int>(index), first + static_cast<int>(index), 1);
    }
    store_name(name, Operand::spent(first));
}

void Unit::comprehension_loop(Sequence<Comprehension*> clauses, Register iterator, const Action& innermost) {
    program_.options.stack.check();
    for_loop(*clauses[0]->target, iterator, clauses[0]->is_async != 0, Label::none, [&](Label next) {
        for (const Expr* condition : clauses[0]->ifs) branch(*condition, false, next);
        if (clauses.size() == 1) return innermost();
        const Register nested_iterator = temporary();
        start_iteration(*clauses[1]->iter, clauses[1]->is_async != 0, nested_iterator);
        comprehension_loop(clauses.from(1), nested_iterator, innermost);
    });
}

void Unit::comprehension(const Expr& node, Sequence<Comprehension*> clauses, const Expr& element, const Expr* value,
                         Register destination) {
    Unit inner(program_, program_.scopes.of(node), this);
    const bool awaited = inner.scope_.is_coroutine && !node.is<GeneratorExp>();
    if (awaited && !scope_.is_coroutine && !top_level_await_allowed())
        fail("asynchronous comprehension outside of an asynchronous function");
    inner.code_->positional = 1;
    inner.begin_code();
    inner.span_ = node.span;
    const Register result = inner.temporary();
    if (node.is<SetComp>()) inner.intrinsic(Intrinsic::make_set, result, {});
    if (node.is<ListComp>() || node.is<DictComp>())
        inner.emit(node.is<ListComp>() ? Op::build_list : Op::build_dict, result);
    // The loop empties its iterator's register at the end, which a variable must never be.
    inner.comprehension_loop(clauses, inner.fresh(Operand(0)).reg, [&] {
        const Operand item = inner.operand(element);
        if (value != nullptr) {
            inner.emit(Op::set_item, result, item, inner.operand(*value));
        } else {
            make_variant(inner.emit(node.is<ListComp>()  ? Op::list_append
                                    : node.is<SetComp>() ? Op::set_add
                                                         : Op::yield,
                                    result, item),
                         inner.scope_.is_coroutine && node.is<GeneratorExp>());
        }
    });
    if (!node.is<GeneratorExp>()) inner.emit_return(Operand::spent(result));

    const Register callable = temporary();
    make_function(callable, inner.end_code(), top_, 0);
    start_iteration(*clauses[0]->iter, clauses[0]->is_async != 0, temporary());
    emit(Op::call, awaited ? callable : destination, callable, 1);
    if (!awaited) return;
    check_awaitable("asynchronous comprehension");
    await(destination, Operand::spent(callable));
}

}  // namespace skerry::compile
