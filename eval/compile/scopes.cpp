// Decides where names live, once scope_builder.cpp has noted their uses.
//
// A scope's own symbols are settled on the way in, since a name is free only if a function around it binds it. On the
// way out, each name that a child leaves free either makes a cell of this scope's variable, or is free here too, so
// that the cell can be handed down through this scope.
#include "eval/compile/scopes.hpp"

#include <set>
#include <utility>

namespace skerry::compile {

using namespace syntax;

namespace {

// Whether a function around the scope has a variable of this name.
bool is_bound_outside(const Scope& scope, std::string_view name) {
    for (const Scope* outer = scope.parent; outer != nullptr; outer = outer->parent) {
        if (outer->kind == ScopeKind::Class && name == "__class__") return true;
        if (!outer->is_function()) continue;
        const Symbol* symbol = outer->find(name);
        if (symbol == nullptr || symbol->storage == Storage::ImplicitGlobal) continue;
        return symbol->storage != Storage::ExplicitGlobal;
    }
    return false;
}

void check_nonlocal(const Scope& scope, const Symbol& symbol) {
    if (symbol.has(Symbol::declared_global)) {
        throw_syntax_error(symbol.declaration, "name " + quote(symbol.name) + " is nonlocal and global");
    }
    if (scope.parent == nullptr) {
        throw_syntax_error(symbol.declaration, "nonlocal declaration not allowed at module level");
    }
    if (!is_bound_outside(scope, symbol.name)) {
        throw_syntax_error(symbol.declaration, "no binding for nonlocal " + quote(symbol.name) + " found");
    }
}

Storage storage_for(const Scope& scope, const Symbol& symbol) {
    if (symbol.has(Symbol::declared_nonlocal)) {
        check_nonlocal(scope, symbol);
        return Storage::Free;
    }
    if (symbol.has(Symbol::declared_global)) return Storage::ExplicitGlobal;
    if (symbol.has(Symbol::bound)) return Storage::Local;
    return is_bound_outside(scope, symbol.name) ? Storage::Free : Storage::ImplicitGlobal;
}

// Makes a cell for a name that is free in a child, if the name is this scope's own.
bool provide_cell(Scope& scope, std::string_view name) {
    if (scope.kind == ScopeKind::Class && name == "__class__") {
        scope.needs_class_cell = true;
        return true;
    }
    Symbol* symbol = scope.find(name);
    if (!scope.is_function() || symbol == nullptr) return false;
    if (symbol->storage == Storage::Local) symbol->storage = Storage::Cell;
    return symbol->storage == Storage::Cell;
}

}  // namespace

void resolve_storage(Scope& scope, StackLimit stack) {
    stack.check();
    std::set<std::string_view> free;
    for (Symbol& symbol : scope.symbols) {
        symbol.storage = storage_for(scope, symbol);
        if (symbol.storage == Storage::Free) free.insert(symbol.name);
    }
    std::set<std::string_view> cells;
    for (Scope* child : scope.children) {
        resolve_storage(*child, stack);
        for (const std::string_view name : child->free_names) {
            auto& group = provide_cell(scope, name) ? cells : free;
            group.insert(name);
        }
    }
    scope.cell_names.assign(cells.begin(), cells.end());
    scope.free_names.assign(free.begin(), free.end());
}

const Symbol* Scope::find(std::string_view mangled_name) const {
    const auto found = index_.find(mangled_name);
    return found == index_.end() ? nullptr : &symbols[found->second];
}

Symbol* Scope::find(std::string_view mangled_name) {
    return const_cast<Symbol*>(std::as_const(*this).find(mangled_name));
}

Symbol& Scope::find_or_add(std::string_view mangled_name) {
    const auto [place, added] = index_.try_emplace(mangled_name, symbols.size());
    if (added) symbols.push_back({mangled_name});
    return symbols[place->second];
}

std::string_view bound_name(const Alias& alias) {
    if (is_present(alias.asname)) return alias.asname;
    return alias.name.substr(0, alias.name.find('.'));
}

std::string_view mangle(Arena& arena, std::string_view class_name, std::string_view name) {
    const std::size_t start = class_name.find_first_not_of('_');
    if (start == std::string_view::npos) return name;
    const bool is_private = name.starts_with("__") && !name.ends_with("__");
    if (!is_private || name.find('.') != std::string_view::npos) return name;
    std::string text = "_";
    text += class_name.substr(start);
    text += name;
    return arena.copy(text);
}

}  // namespace skerry::compile
