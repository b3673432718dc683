// The choice among statements, and the simple ones.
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
        case StmtKind::AsyncFunctionDef:
            definition(node, node.as<FunctionDef>().decorator_list, node.as<FunctionDef>().name);
            break;
        case StmtKind::ClassDef: definition(node, node.as<ClassDef>().decorator_list, node.as<ClassDef>().name); break;
        case StmtKind::Return: return_statement(node.as<Return>()); break;
        case StmtKind::Delete:
            for (const Expr* target : node.as<Delete>().targets) delete_target(*target);
            return;
        case StmtKind::Assign: assignment(node.as<Assign>()); break;
        case StmtKind::AugAssign: augmented_assignment(node.as<AugAssign>()); break;
        case StmtKind::AnnAssign: annotated_assignment(node.as<AnnAssign>()); break;
        case StmtKind::For:
        case StmtKind::AsyncFor: for_statement(node.as<For>()); break;
        case StmtKind::While: while_loop(node.as<While>()); break;
        case StmtKind::If: if_statement(node.as<If>()); break;
        case StmtKind::With:
        case StmtKind::AsyncWith: with_statement(node.as<With>(), 0); break;
        case StmtKind::Match: match_statement(node.as<Match>()); break;
        case StmtKind::Raise: raise_statement(node.as<Raise>()); break;
        case StmtKind::Try:
        case StmtKind::TryStar: try_statement(node.as<Try>()); break;
        case StmtKind::Assert: assertion(node.as<Assert>()); break;
        case StmtKind::Import: import(node.as<Import>()); break;
        case StmtKind::ImportFrom: import_from(node.as<ImportFrom>()); break;
        case StmtKind::Expr: expression_statement(node.as<ExprStmt>()); break;
        case StmtKind::Pass: mark_line(); break;
        case StmtKind::Break:
        case StmtKind::Continue: leave_loop(node.is<Continue>()); break;
        case StmtKind::Global:
        case StmtKind::Nonlocal: return;
    }
}

void Unit::expression_statement(const ExprStmt& node) {
    if (prints_expressions()) {
        run_intrinsic(Intrinsic::print_expression, {node.value});
        return;
    }
    evaluate_and_drop(*node.value);
}

void Unit::evaluate_and_drop(const Expr& node) {
    if (node.is<ConstantExpr>()) {
        mark_line();
        return;
    }
    const auto temporaries = scratch();
    const Operand value = fresh(&node);
    emit_clear(value.reg);
}

void Unit::assignment(const Assign& node) {
    if (node.targets.size() == 1) {
        assign_from(*node.targets[0], *node.value);
        return;
    }
    const Operand value = fresh(node.value);
    for (const Expr* target : node.targets) {
        const bool is_last = target == node.targets.back();
        assign(*target, is_last ? value : value.borrowed());
    }
}

// The owner of an attribute or item, and the key, are evaluated once, and serve both to read and to write.
void Unit::augmented_assignment(const AugAssign& node) {
    if (local_register(*node.target)) {
        const Operand variable = operand(*node.target);
        arithmetic(node.op, variable.reg, variable, *node.value, true);
        return;
    }
    const auto* attribute = node.target->as_if<Attribute>();
    const auto* item = node.target->as_if<Subscript>();
    Operand owner;
    Operand key;
    if (attribute != nullptr) owner = operand(*attribute->value);
    if (item != nullptr) {
        owner = operand(*item->value);
        key = operand(*item->slice);
    }
    const Operand value = Operand::spent(temporary());
    span_ = node.target->span;
    if (attribute != nullptr) {
        emit_attribute(Op::get_attribute, value.reg, owner.borrowed(), *attribute);
    } else if (item != nullptr) {
        emit(Op::get_item, value.reg, owner.borrowed(), key.borrowed());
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

// An annotation with no value does all of an assignment but the store.
void Unit::evaluate_target(const Expr& target) {
    if (const auto* name = target.as_if<syntax::Name>()) {
        check_assignable(name->id);
    } else if (const auto* attribute = target.as_if<Attribute>()) {
        check_assignable(attribute->attr);
        evaluate_and_drop(*attribute->value);
    } else if (const auto* item = target.as_if<Subscript>()) {
        evaluate_and_drop(*item->value);
        evaluate_and_drop(*item->slice);
    }
}

void Unit::annotated_assignment(const AnnAssign& node) {
    if (node.value != nullptr) {
        assign_from(*node.target, *node.value);
    } else {
        evaluate_target(*node.target);
    }
    if (scope_.is_function()) return;
    const Register value = temporary();
    annotation(*node.annotation, value);
    const auto* name = node.target->as_if<syntax::Name>();
    if (node.simple == 0 || name == nullptr) {
        emit_clear(value);
        return;
    }
    const Register annotations = temporary();
    emit(Op::load_name, annotations, {}, {}, name_index("__annotations__"));
    const Operand key = fresh(text_literal(mangled(name->id)));
    emit(Op::set_item, Operand::spent(annotations), key, Operand::spent(value));
}

void Unit::raise_statement(const Raise& node) {
    if (node.exc == nullptr) {
        emit_variant(true, Op::reraise);
    } else if (node.cause == nullptr) {
        run_intrinsic(Intrinsic::raise, {node.exc});
    } else {
        run_intrinsic(Intrinsic::raise, {node.exc, node.cause});
    }
    stop();
}

void Unit::assertion(const Assert& node) {
    const auto* tuple = node.test->as_if<Tuple>();
    if (tuple != nullptr && !tuple->elts.empty()) warn("assertion is always true, perhaps remove parentheses?");
    if (program_.options.optimize > 0) return;
    const Label holds = label();
    branch(*node.test, true, holds);
    const auto here = at(node.test->is<Compare>() ? node.test->span : node.span);
    if (node.msg != nullptr) {
        run_intrinsic(Intrinsic::fail_assertion, {node.msg});
    } else {
        run_intrinsic(Intrinsic::fail_assertion, {});
    }
    stop();
    place(holds);
}

// Importing a.b.c gives a. With `as`, the rest of the path is then followed from there.
void Unit::import(const Import& node) {
    const Register module = temporary();
    for (const Alias* alias : node.names) {
        intrinsic(Intrinsic::import_name, module, {text_literal(mangled(alias->name)), Literal(), integer_literal(0)});
        std::string_view rest = alias->name;
        while (is_present(alias->asname) && rest.find('.') != std::string_view::npos) {
            rest.remove_prefix(rest.find('.') + 1);
            const std::string_view step = rest.substr(0, rest.find('.'));
            intrinsic(Intrinsic::import_from, module, {Operand::spent(module), text_literal(step)});
        }
        store_name(bound_name(*alias), Operand::spent(module));
    }
}

void Unit::import_from(const ImportFrom& node) {
    if (node.module == "__future__" && node.level == 0 && node.span.line > program_.last_future_line) {
        fail("from __future__ imports must occur at the beginning of the file");
    }
    Literal names{.kind = Literal::Kind::tuple};
    for (const Alias* alias : node.names) names.items.push_back(text_literal(alias->name));
    const Register module = temporary();
    const Register value = temporary();
    intrinsic(Intrinsic::import_name, module, {text_literal(mangled(node.module)), names, integer_literal(node.level)});
    for (const Alias* alias : node.names) {
        if (alias->name == "*") {
            run_intrinsic(Intrinsic::import_star, {Operand::spent(module)});
            return;
        }
        intrinsic(Intrinsic::import_from, value, {Operand(module), text_literal(mangled(alias->name))});
        store_name(bound_name(*alias), Operand::spent(value));
    }
    emit_clear(module);
}

}  // namespace skerry::compile
