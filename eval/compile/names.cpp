// Variables: which register each has, and reading, writing and deleting them by name.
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
        const bool is_cell = storage_of(name) == Storage::Cell;
        add(name, is_cell ? Variable::Kind::cell_parameter : Variable::Kind::local);
        note_assigned(registers_[name]);
    }
    for (const Symbol& symbol : scope_.symbols) {
        const bool has_register = scope_.is_function() && symbol.storage == Storage::Local;
        if (has_register && !registers_.contains(symbol.name)) add(symbol.name, Variable::Kind::local);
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
    constexpr Register class_cell = 1;
    if (scope_.needs_class_cell && mangled_name == "__class__") return class_cell;
    return registers_.at(mangled_name);
}

// The register of a variable that instructions may use in place, with no copy.
std::optional<Register> Unit::local_register(const Expr& node) {
    const auto* name = node.as_if<syntax::Name>();
    if (name == nullptr || !scope_.is_function() || name->id == "__debug__") return std::nullopt;
    const Symbol* symbol = scope_.find(mangled(name->id));
    if (symbol == nullptr || symbol->storage != Storage::Local) return std::nullopt;
    // One that `:=` assigns could change between being read and being used.
    if (symbol->has(Symbol::assigned_in_expression)) return std::nullopt;
    return registers_.at(symbol->name);
}

void Unit::check_bound(Register variable) {
    if (variable < assigned_.size() && assigned_[variable]) return;
    emit(Op::check_bound, variable);
    note_assigned(variable);
}

void Unit::note_assigned(Register variable) {
    if (variable >= assigned_.size()) return;
    const Symbol& symbol = *scope_.find(code_->variables[variable].name);
    if (!symbol.has(Symbol::deleted)) assigned_.set(variable);
}

void Unit::check_assignable(std::string_view name) const {
    if (name == "__debug__") fail("cannot assign to __debug__");
}

void Unit::load_name(std::string_view name, Register destination) {
    if (name == "__debug__") {
        load(truth_literal(program_.options.optimize == 0), destination);
        return;
    }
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
        const bool skips_namespace = scope_.is_function() || storage == Storage::ExplicitGlobal;
        const Op op = skips_namespace ? Op::load_global : Op::load_name;
        emit(op, destination, {}, {}, name_index(name, true));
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
        const Op op = storage == Storage::ExplicitGlobal ? Op::store_global : Op::store_name;
        emit(op, value, {}, {}, name_index(name));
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
        emit_clear(registers_.at(name));
    } else {
        const Intrinsic which = storage == Storage::ExplicitGlobal ? Intrinsic::delete_global : Intrinsic::delete_name;
        run_intrinsic(which, {text_literal(name)});
    }
}

}  // namespace skerry::compile
