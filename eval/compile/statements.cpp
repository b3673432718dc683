// The simple statements.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

void Unit::statements(Statements body) {
    for (const Stmt* node : body) statement(*node);
}

void Unit::statement(const Stmt& node) {
    program_.options.stack.check();
    span_ = node.span;
    const auto temporaries = scratch();
    switch (node.kind) {
        case StmtKind::FunctionDef:
        case StmtKind::AsyncFunctionDef: {
            const auto& definition = node.as<FunctionDef>();
            return decorated(definition.decorator_list, definition.name, [&](Register made) {
                function(program_.scopes.of(node), *definition.args, &definition, nullptr, made);
            });
        }
        case StmtKind::ClassDef:
            return decorated(node.as<ClassDef>().decorator_list, node.as<ClassDef>().name,
                             [&](Register made) { class_object(node.as<ClassDef>(), made); });
        case StmtKind::Return: return return_statement(node.as<Return>());
        case StmtKind::Delete:
            for (const Expr* target : node.as<Delete>().targets) delete_target(*target);
            return;
        case StmtKind::Assign: return assignment(node.as<Assign>());
        case StmtKind::AugAssign: return augmented_assignment(node.as<AugAssign>());
        case StmtKind::AnnAssign: return annotated_assignment(node.as<AnnAssign>());
        case StmtKind::For:
        case StmtKind::AsyncFor: return for_statement(node.as<For>());
        case StmtKind::While: return while_loop(node.as<While>());
        case StmtKind::If: return if_statement(node.as<If>());
        case StmtKind::With:
        case StmtKind::AsyncWith: return with_statement(node.as<With>(), 0);
        case StmtKind::Match: return match_statement(node.as<Match>());
        case StmtKind::Raise: {
            const auto& raise = node.as<Raise>();
            if (raise.exc == nullptr) {
                make_variant(emit(Op::reraise));
            } else {
                raise.cause != nullptr ? run_intrinsic(Intrinsic::raise, {raise.exc, raise.cause})
                                       : run_intrinsic(Intrinsic::raise, {raise.exc});
            }
            return stop();
        }
        case StmtKind::Try:
        case StmtKind::TryStar: return try_statement(node.as<Try>());
        case StmtKind::Assert: return assertion(node.as<Assert>());
        case StmtKind::Import: return import(node.as<Import>());
        case StmtKind::ImportFrom: return import_from(node.as<ImportFrom>());
        case StmtKind::Expr:
            if (program_.interactive && scope_.kind == ScopeKind::Module)
                return run_intrinsic(Intrinsic::print_expression, {node.as<ExprStmt>().value});
            return evaluate_and_drop(*node.as<ExprStmt>().value);
        case StmtKind::Pass: emit(Op::nop); return;
        case StmtKind::Break:
        case StmtKind::Continue: return leave_loop(node.is<Continue>());
        case StmtKind::Global:
        case StmtKind::Nonlocal: return;
    }
}

void Unit::evaluate_and_drop(const Expr& node) {
    const auto temporaries = scratch();
    if (node.is<ConstantExpr>()) {
        emit(Op::nop);
    } else {
        emit(Op::clear, fresh(&node).reg, {}, 1);
    }
}

void Unit::assignment(const Assign& node) {
    if (node.targets.size() == 1) return assign_from(*node.targets[0], *node.value);
    const Operand value = fresh(node.value);
    for (const Expr* target : node.targets) assign(*target, target == node.targets.back() ? value : Operand(value.reg));
}

void Unit::augmented_assignment(const AugAssign& node) {
    if (local_register(*node.target)) {
        const Operand variable = operand(*node.target);
        return arithmetic(node.op, variable.reg, variable, *node.value, true);
    }
    const auto* attribute = node.target->as_if<Attribute>();
    const auto* item = node.target->as_if<Subscript>();
    const Operand owner = attribute != nullptr ? operand(*attribute->value)
                          : item != nullptr    ? operand(*item->value)
                                               : Operand();
    const Operand key = item != nullptr ? operand(*item->slice) : Operand();
    const Operand value = Operand::spent(temporary());
    span_ = node.target->span;
    if (attribute != nullptr) {
        emit_attribute(Op::get_attribute, value.reg, owner.reg, *attribute);
    } else if (item != nullptr) {
        emit(Op::get_item, value.reg, owner.reg, key.reg);
    } else {
        expression(*node.target, value.reg);
    }
    span_ = node.span;
    arithmetic(node.op, value.reg, value, *node.value, true);
    span_ = node.target->span;
    if (attribute != nullptr) {
        emit_attribute(Op::set_attribute, owner, value, *attribute);
    } else if (item != nullptr) {
        emit(Op::set_item, owner, key, value);
    } else {
        assign(*node.target, value);
    }
}

void Unit::annotated_assignment(const AnnAssign& node) {
    const auto* name = node.target->as_if<syntax::Name>();
    if (node.value != nullptr) {
        assign_from(*node.target, *node.value);
    } else if (name != nullptr) {
        check_assignable(name->id);
    } else if (const auto* attribute = node.target->as_if<Attribute>()) {
        check_assignable(attribute->attr);
        evaluate_and_drop(*attribute->value);
    } else if (const auto* item = node.target->as_if<Subscript>()) {
        evaluate_and_drop(*item->value);
        evaluate_and_drop(*item->slice);
    }
    if (scope_.is_function()) return;
    const Register value = temporary();
    annotation(*node.annotation, value);
    if (node.simple == 0 || name == nullptr) {
        emit(Op::clear, value, {}, 1);
        return;
    }
    const Register annotations = temporary();
    emit(Op::load_name, annotations, {}, {}, name_index("__annotations__"));
    emit(Op::set_item, Operand::spent(annotations), fresh(text_literal(mangled(name->id))), Operand::spent(value));
}

void Unit::assertion(const Assert& node) {
    if (const auto* tuple = node.test->as_if<Tuple>(); tuple != nullptr && !tuple->elts.empty()) {
        program_.warnings.push_back(
            {Warning::Kind::Syntax, "assertion is always true, perhaps remove parentheses?", span_});
    }
    if (program_.options.optimize > 0) return;
    const Label holds = label();
    branch(*node.test, true, holds);
    const auto here = at(node.test->is<Compare>() ? node.test->span : node.span);
    node.msg != nullptr ? run_intrinsic(Intrinsic::fail_assertion, {node.msg})
                        : run_intrinsic(Intrinsic::fail_assertion, {});
    stop();
    place(holds);
}

void Unit::import(const Import& node) {
    const Register module = temporary();
    for (const Alias* alias : node.names) {
        intrinsic(Intrinsic::import_name, module, {text_literal(mangled(alias->name)), Literal(), integer_literal(0)});
        for (std::string_view rest = alias->name;
             is_present(alias->asname) && rest.find('.') != std::string_view::npos;) {
            rest.remove_prefix(rest.find('.') + 1);
            intrinsic(Intrinsic::import_from, module,
                      {Operand::spent(module), text_literal(rest.substr(0, rest.find('.')))});
        }
        store_name(is_present(alias->asname) ? alias->asname : alias->name.substr(0, alias->name.find('.')),
                   Operand::spent(module));
    }
}

void Unit::import_from(const ImportFrom& node) {
    if (node.module == "__future__" && node.level == 0 && node.span.line > program_.last_future_line)
        fail("from __future__ imports must occur at the beginning of the file");
    Literal names{.kind = Literal::Kind::tuple};
    for (const Alias* alias : node.names) names.items.push_back(text_literal(alias->name));
    const Register module = temporary(), value = temporary();
    intrinsic(Intrinsic::import_name, module, {text_literal(mangled(node.module)), names, integer_literal(node.level)});
    for (const Alias* alias : node.names) {
        if (alias->name == "*") return run_intrinsic(Intrinsic::import_star, {Operand::spent(module)});
        intrinsic(Intrinsic::import_from, value, {Operand(module), text_literal(mangled(alias->name))});
        store_name(is_present(alias->asname) ? alias->asname : alias->name, Operand::spent(value));
    }
    emit(Op::clear, module, {}, 1);
}

}  // namespace skerry::compile
