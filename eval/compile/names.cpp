// Variables, and the targets of assignment and `del`.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

void Unit::lay_out_variables() {
    const auto add = [&](std::string_view name, Variable::Kind kind) {
        registers_[name] = temporary();
        code_->variables.push_back({std::string(name), kind});
    };
    if (!scope_.is_function()) add("", Variable::Kind::hidden);
    for (const std::string_view name : scope_.parameters) {
        add(name, storage_of(name) == Storage::Cell ? Variable::Kind::cell_parameter : Variable::Kind::local);
        note_assigned(registers_[name]);
    }
    for (const Symbol& symbol : scope_.symbols) {
        if (scope_.is_function() && symbol.storage == Storage::Local && !registers_.contains(symbol.name))
            add(symbol.name, Variable::Kind::local);
    }
    for (const std::string_view name : scope_.cell_names) {
        if (!registers_.contains(name)) add(name, Variable::Kind::cell);
    }
    for (const std::string_view name : scope_.free_names) add(name, Variable::Kind::free);
    code_->free_count = scope_.free_names.size();
}

Storage Unit::storage_of(std::string_view mangled_name) const {
    const Symbol* symbol = scope_.find(mangled_name);
    return symbol != nullptr ? symbol->storage : Storage::ImplicitGlobal;
}

// A class may have `__class__` both as its own cell, just after the namespace, and as a free variable.
Register Unit::cell_of(std::string_view mangled_name) const {
    return scope_.needs_class_cell && mangled_name == "__class__" ? 1 : registers_.at(mangled_name);
}

std::optional<Register> Unit::local_register(const Expr& node) {
    const auto* name = node.as_if<syntax::Name>();
    const Symbol* symbol = name != nullptr && scope_.is_function() ? scope_.find(mangled(name->id)) : nullptr;
    // One that `:=` assigns could change between being read and being used.
    if (symbol == nullptr || symbol->storage != Storage::Local ||
        (symbol->uses & Symbol::assigned_in_expression) != 0 || name->id == "__debug__")
        return std::nullopt;
    return registers_.at(symbol->name);
}

void Unit::check_bound(Register variable) {
    if (variable < assigned_.size() && assigned_[variable]) return;
    emit(Op::check_bound, variable);
    note_assigned(variable);
}

void Unit::note_assigned(Register variable) {
    if (variable < assigned_.size() && (scope_.find(code_->variables[variable].name)->uses & Symbol::deleted) == 0)
        assigned_.set(variable);
}

void Unit::check_assignable(std::string_view name) const {
    if (name == "__debug__") fail("cannot assign to __debug__");
}

void Unit::load_name(std::string_view name, Register destination) {
    if (name == "__debug__") return load(truth_literal(program_.options.optimize == 0), destination);
    name = mangled(name);
    const Storage storage = storage_of(name);
    if (storage == Storage::Free && !scope_.is_function()) {
        intrinsic(Intrinsic::load_class_variable, destination, {text_literal(name), Operand(registers_.at(name))});
    } else if (storage == Storage::Cell || storage == Storage::Free) {
        emit(Op::load_cell, destination, registers_.at(name));
    } else if (storage == Storage::Local && scope_.is_function()) {
        check_bound(registers_.at(name));
        load(Operand(registers_.at(name)), destination);
    } else {
        emit(scope_.is_function() || storage == Storage::ExplicitGlobal ? Op::load_global : Op::load_name, destination,
             {}, {}, name_index(name, true));
    }
}

void Unit::store_name(std::string_view name, Operand value) {
    check_assignable(name);
    name = mangled(name);
    const Storage storage = storage_of(name);
    if (storage == Storage::Cell || storage == Storage::Free) {
        emit(Op::store_cell, registers_.at(name), value);
    } else if (storage == Storage::Local && scope_.is_function()) {
        load(value, registers_.at(name));
        note_assigned(registers_.at(name));
    } else {
        emit(storage == Storage::ExplicitGlobal ? Op::store_global : Op::store_name, value, {}, {}, name_index(name));
    }
}

void Unit::delete_name(std::string_view name) {
    if (name == "__debug__") fail("cannot delete __debug__");
    name = mangled(name);
    const Storage storage = storage_of(name);
    if (storage == Storage::Cell || storage == Storage::Free) {
        run_intrinsic(Intrinsic::delete_cell, {Operand(registers_.at(name))});
    } else if (storage == Storage::Local && scope_.is_function()) {
        check_bound(registers_.at(name));
        emit(Op::clear, registers_.at(name), {}, 1);
    } else {
        run_intrinsic(storage == Storage::ExplicitGlobal ? Intrinsic::delete_global : Intrinsic::delete_name,
                      {text_literal(name)});
    }
}

Instruction& Unit::emit_attribute(Op op, Operand a, Operand b, const Attribute& node) {
    // In a chain of several lines, the attribute belongs to the line that has its name.
    const Span& whole = node.span;
    const auto here = at(whole.line == whole.end_line
                             ? whole
                             : Span{whole.end_line, std::max(whole.end_column - static_cast<int>(node.attr.size()), 0),
                                    whole.end_line, whole.end_column});
    if (op == Op::set_attribute) check_assignable(node.attr);
    return emit(op, a, b, {}, name_index(mangled(node.attr)));
}

void Unit::assign(const Expr& target, Operand value) {
    program_.options.stack.check();
    const auto here = at(target.span);
    const auto temporaries = scratch();
    switch (target.kind) {
        case ExprKind::Name: return store_name(target.as<syntax::Name>().id, value);
        case ExprKind::Attribute:
            emit_attribute(Op::set_attribute, operand(*target.as<Attribute>().value), value, target.as<Attribute>());
            return;
        case ExprKind::Subscript: {
            const Operand container = operand(*target.as<Subscript>().value);
            const Expr& key = *target.as<Subscript>().slice;
            key.is<Slice>() ? emit(Op::set_slice, container, value, slice_bounds(key.as<Slice>()))
                            : emit(Op::set_item, container, operand(key), value);
            return;
        }
        case ExprKind::Tuple: return unpack(target.as<Tuple>().elts, value);
        case ExprKind::List: return unpack(target.as<List>().elts, value);
        default: fail("starred assignment target must be in a list or tuple");
    }
}

void Unit::assign_from(const Expr& target, const Expr& value) {
    const auto temporaries = scratch();
    if (const std::optional<Register> variable = local_register(target)) {
        expression(value, *variable);
        return note_assigned(*variable);
    }
    const auto* targets = target.as_if<Tuple>();
    const auto* values = value.as_if<Tuple>();
    bool pairwise = targets != nullptr && values != nullptr && targets->elts.size() == values->elts.size();
    for (std::size_t index = 0; pairwise && index < targets->elts.size(); ++index)
        pairwise = !targets->elts[index]->is<Starred>() && !values->elts[index]->is<Starred>();
    if (!pairwise) return assign(target, operand(value));
    const int first = top_;
    for (const Expr* item : values->elts) fresh(item);
    for (std::size_t index = 0; index < targets->elts.size(); ++index)
        assign(*targets->elts[index], Operand::spent(first + index));
}

void Unit::unpack(Expressions targets, Operand value) {
    std::optional<std::size_t> star;
    // Variables in consecutive registers, as `for a, b in ...` usually has, are filled directly.
    const std::optional<Register> direct = targets.empty() ? std::nullopt : local_register(*targets[0]);
    bool consecutive = direct.has_value();
    for (std::size_t index = 0; index < targets.size(); ++index) {
        if (targets[index]->is<Starred>() && std::exchange(star, index))
            fail("multiple starred expressions in assignment");
        consecutive = consecutive && local_register(*targets[index]) == *direct + index;
    }
    if (star >= 256) fail("too many expressions in star-unpacking assignment");
    const Register first = consecutive ? *direct : temporary(targets.size() + (targets.empty() ? 1 : 0));
    emit(star ? Op::unpack_starred : Op::unpack, first, value, static_cast<int>(targets.size()), star.value_or(0));
    for (std::size_t index = 0; index < targets.size(); ++index) {
        if (consecutive) {
            note_assigned(first + index);
        } else {
            assign(index == star ? *targets[index]->as<Starred>().value : *targets[index],
                   Operand::spent(first + index));
        }
    }
}

void Unit::delete_target(const Expr& target) {
    program_.options.stack.check();
    const auto here = at(target.span);
    if (const auto* name = target.as_if<syntax::Name>()) return delete_name(name->id);
    if (const auto* node = target.as_if<Attribute>())
        return run_intrinsic(Intrinsic::delete_attribute, {node->value, text_literal(mangled(node->attr))});
    if (const auto* node = target.as_if<Subscript>())
        return run_intrinsic(Intrinsic::delete_item, {node->value, node->slice});
    if (!target.is<Tuple>() && !target.is<List>()) fail("cannot delete this expression");
    for (const Expr* item : target.is<Tuple>() ? target.as<Tuple>().elts : target.as<List>().elts) delete_target(*item);
}

}  // namespace skerry::compile
