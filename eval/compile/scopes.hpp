// Decides where each name of a program lives. There is a Scope for the module and for each class, function, lambda and
// comprehension. All the errors of CPython's symbol table are found here; those of its compiler ('return' outside
// function, 'await' outside async function, assignment to __debug__, misplaced futures) are the code generator's.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "eval/syntax/error.hpp"
#include "eval/syntax/tree.hpp"

namespace skerry::compile {

enum class ScopeKind : std::uint8_t { Module, Class, Function, Lambda, Comprehension, Annotation };

// In a module or a class, Local and ImplicitGlobal names are both looked up by name.
enum class Storage : std::uint8_t { Local, Cell, Free, ExplicitGlobal, ImplicitGlobal };

struct Symbol {
    enum Use : std::uint16_t {
        declared_global = 1 << 0,
        assigned = 1 << 1,  // or deleted
        parameter = 1 << 2,
        declared_nonlocal = 1 << 3,
        read = 1 << 4,
        assigned_in_expression = 1 << 6,  // by `:=`
        imported = 1 << 7,
        annotated = 1 << 8,
        iteration_variable = 1 << 9,
        deleted = 1 << 10,  // by `del`, or at the end of `except ... as name`
        bound = assigned | parameter | imported,
        declared = declared_global | declared_nonlocal,
    };

    [[nodiscard]] bool has(std::uint16_t any_of) const { return (uses & any_of) != 0; }

    std::string_view name;  // mangled
    Storage storage = Storage::ImplicitGlobal;
    std::uint16_t uses = 0;
    syntax::Span declaration = {};  // of its first `global` or `nonlocal` statement
};

struct Scope {
    ScopeKind kind = ScopeKind::Module;
    std::string_view name;        // "f", "<lambda>", "<listcomp>", "<module>"
    std::string_view class_name;  // of the innermost class, this one included: what mangle() takes
    syntax::Span span;
    Scope* parent = nullptr;
    std::vector<Scope*> children;

    std::vector<Symbol> symbols;  // in order of first mention, parameters first
    // As in co_varnames: positional, keyword-only, *args, **kwargs. A comprehension has one, ".0".
    std::vector<std::string_view> parameters;
    std::vector<std::string_view> cell_names;  // sorted; has "__class__" if needs_class_cell, though `symbols` does not
    std::vector<std::string_view> free_names;  // sorted

    bool is_nested = false;     // inside a function (CO_NESTED)
    bool is_generator = false;  // yields, or is a generator expression
    // Is an `async def`, or a comprehension that awaits.
    bool is_coroutine = false;
    bool has_varargs = false;
    bool has_varkeywords = false;
    bool needs_class_cell = false;

    bool is_function() const { return kind != ScopeKind::Module && kind != ScopeKind::Class; }

    // Null if the scope never mentions the name.
    const Symbol* find(std::string_view mangled_name) const;
    Symbol* find(std::string_view mangled_name);
    Symbol& find_or_add(std::string_view mangled_name);

private:
    std::unordered_map<std::string_view, std::uint32_t> index_;  // of `symbols`
};

class Scopes {
public:
    // `flags` are compile()'s, with the module's own futures added. Throws syntax::Error.
    Scopes(syntax::Arena& arena, const syntax::Module& module, std::uint32_t flags, syntax::StackLimit stack);

    const Scope& top() const { return *top_; }
    // For a FunctionDef or ClassDef, and for a Lambda or a comprehension.
    const Scope& of(const syntax::Stmt& node) const { return *by_node_.at(&node); }
    const Scope& of(const syntax::Expr& node) const { return *by_node_.at(&node); }

private:
    friend class ScopeBuilder;

    std::vector<std::unique_ptr<Scope>> all_;
    std::unordered_map<const void*, Scope*> by_node_;
    Scope* top_ = nullptr;
};

// Gives each symbol of a scope and of those within it its storage, once all uses are noted. Throws syntax::Error.
void resolve_storage(Scope& scope, syntax::StackLimit stack);

// The name that an import binds.
std::string_view bound_name(const syntax::Alias& alias);

// `__x` inside class C is `_C__x`. Returns `name` itself, or a text in the arena.
std::string_view mangle(syntax::Arena& arena, std::string_view class_name, std::string_view name);

}  // namespace skerry::compile
