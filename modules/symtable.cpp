// `_symtable`: the compiler's scopes, in the form that the library's `symtable` reads.
#include "eval/compile/scopes.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/source.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

using compile::Scope;
using compile::ScopeKind;
using compile::Storage;
using compile::Symbol;

// A symbol is an int: how it is used, and above that where it lives.
enum Use : std::uint16_t {
    DEF_GLOBAL = Symbol::declared_global,
    DEF_LOCAL = Symbol::assigned,
    DEF_PARAM = Symbol::parameter,
    DEF_NONLOCAL = Symbol::declared_nonlocal,
    USE = Symbol::read,
    DEF_FREE = 1 << 5,
    DEF_FREE_CLASS = 1 << 6,
    DEF_IMPORT = Symbol::imported,
    DEF_ANNOT = Symbol::annotated,
    DEF_BOUND = Symbol::bound,
};
constexpr int shown_uses = DEF_GLOBAL | DEF_BOUND | DEF_NONLOCAL | USE | DEF_ANNOT;
constexpr int SCOPE_OFF = 11;
constexpr int SCOPE_MASK = 15;
enum Place : std::uint8_t { LOCAL = 1, GLOBAL_EXPLICIT, GLOBAL_IMPLICIT, FREE, CELL };
enum BlockType : std::uint8_t { TYPE_FUNCTION, TYPE_CLASS, TYPE_MODULE };

struct Entry : Object {
    void visit(Visitor& visit) {
        visit(symbols);
        visit(children);
    }

    Ref<Str> name;
    Ref<Dict> symbols;
    Ref<List> children;
    int block_type = TYPE_FUNCTION;
    int line = 0;
    bool is_nested = false;
};

Place place_of(Storage storage) {
    switch (storage) {
        case Storage::Local: return LOCAL;
        case Storage::Cell: return CELL;
        case Storage::Free: return FREE;
        case Storage::ExplicitGlobal: return GLOBAL_EXPLICIT;
        case Storage::ImplicitGlobal: break;
    }
    return GLOBAL_IMPLICIT;
}

std::string_view name_of(const Scope& scope) {
    if (scope.kind == ScopeKind::Module) return "top";
    return scope.name.starts_with('<') ? scope.name.substr(1, scope.name.size() - 2) : scope.name;
}

New<Dict> symbols_of(Context& cx, const Scope& scope) {
    Ref<Dict> symbols = TRY(make<Dict>(cx));
    const auto add = [&](std::string_view name, int uses, Place place) -> Status {
        const Ref<Str> key = TRY(make_str(cx, name));
        return symbols->set(cx, key, Value::small(uses | place << SCOPE_OFF));
    };
    for (const Symbol& symbol : scope.symbols)
        TRY(add(symbol.name, symbol.uses & shown_uses, place_of(symbol.storage)));
    // Those that it only hands on to a scope within it.
    for (const std::string_view name : scope.free_names) {
        if (scope.find(name) == nullptr) TRY(add(name, 0, FREE));
    }
    return symbols;
}

New<Entry> describe(Context& cx, const Scope& scope) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " during compilation");
    Ref<Entry> entry = TRY(make<Entry>(cx));
    entry->name = TRY(make_str(cx, name_of(scope)));
    if (!scope.is_function()) entry->block_type = scope.kind == ScopeKind::Class ? TYPE_CLASS : TYPE_MODULE;
    entry->line = scope.span.line;
    entry->is_nested = scope.is_nested;
    entry->symbols = TRY(symbols_of(cx, scope));
    entry->children = TRY(make<List>(cx));
    for (const Scope* child : scope.children) {
        const Ref<Entry> inner = TRY(describe(cx, *child));
        TRY(entry->children->append(cx, inner));
    }
    return entry;
}

Result<syntax::Mode> mode_named(Context& cx, std::string_view name) {
    if (name == "exec") return syntax::Mode::Module;
    if (name == "eval") return syntax::Mode::Expression;
    if (name == "single") return syntax::Mode::Interactive;
    return raise<ValueError>(cx, "symtable() arg 3 must be 'exec' or 'eval' or 'single'");
}

New<Entry> make_table(Context& cx, Value source, Value path, std::string_view mode_name) {
    const Ref<Str> filename = TRY(path_as_str(cx, path));
    const CompileRequest request{TRY(mode_named(cx, mode_name))};
    const Ref<Bytes> bytes = TRY(source_bytes(cx, source, "symtable() arg 1 must be a string or bytes object"));
    syntax::Arena arena;
    const syntax::Module& tree = *TRY(parse_source(cx, arena, bytes->view(), !is<Str>(source), *filename, request));
    const auto scopes = TRY(find_scopes(cx, arena, tree, *filename));
    return describe(cx, scopes->top());
}

void define_entry(TypeBuilder& type) {
    type.field("name", &Entry::name);
    type.field("symbols", &Entry::symbols);
    type.field("children", &Entry::children);
    type.field("type", &Entry::block_type);
    type.field("lineno", &Entry::line);
    type.field("nested", &Entry::is_nested);
    type.property("id", [](Context&, Entry& self) { return identity_of(self); });
    type.slots.repr = [](Context& cx, Value self) {
        const Entry& entry = self.as<Entry>();
        return format_str(cx, "<symtable entry {}({}), line {}>", *entry.name, identity_of(self), entry.line);
    };
}

void define_module(ModuleBuilder& module) {
    module.function("symtable(source, filename, startstr, /)", make_table);
    SKERRY_CONSTANTS(module, USE, DEF_GLOBAL, DEF_NONLOCAL, DEF_LOCAL, DEF_PARAM, DEF_FREE, DEF_FREE_CLASS, DEF_IMPORT,
                     DEF_BOUND, DEF_ANNOT, SCOPE_OFF, SCOPE_MASK, LOCAL, GLOBAL_EXPLICIT, GLOBAL_IMPLICIT, FREE, CELL,
                     TYPE_FUNCTION, TYPE_CLASS, TYPE_MODULE);
}

const BuiltinType<Entry> entry_type{"_symtable.Entry", define_entry};
const BuiltinModule symtable_module{"_symtable", define_module};

}  // namespace
}  // namespace skerry::py
