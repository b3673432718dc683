// Encoding code and functions. One that the receiver cannot import goes by value, and takes along just those globals
// that its code names.
#include "eval/object/classes/class.hpp"
#include "interp/clock.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

constexpr int deepest_submodule = 8;

// Sorts the names that the code and the code inside it use. The two dicts serve as ordered sets.
Status gather_global_names(Context& cx, Code& code, Dict& globals, Dict& other_names) {
    TRY(code.load_tables(cx));
    for (Size index = 0; index < code.names->size; ++index) {
        Dict& names = code.block->names[index].is_global ? globals : other_names;
        TRY(names.set(cx, (*code.names)[index], none));
    }
    for (const Value constant : code.constants->values()) {
        if (is<Code>(constant)) TRY(gather_global_names(cx, constant.as<Code>(), globals, other_names));
    }
    return ok;
}

// The keyword arguments of `replace` that make this code from its block. A traceback runs nothing, so needs no tables.
New<Dict> changes_to(Context& cx, const Code& code, bool with_tables) {
    Ref<Dict> changes = TRY(make<Dict>(cx));
    TRY(changes->set(cx, "co_name"_name, code.name));
    TRY(changes->set(cx, "co_qualname"_name, code.qualified_name));
    TRY(changes->set(cx, "co_firstlineno"_name, Value::small(code.first_line)));
    if (!with_tables) return changes;
    TRY(changes->set(cx, "co_consts"_name, code.constants));
    TRY(changes->set(cx, "co_names"_name, code.names));
    return changes;
}

// So that `xml.etree.ElementTree` works where only `xml` is a global.
Status list_submodules(Context& cx, Value package, const Dict& names, List& found, int depth) {
    if (!is<Module>(package) || depth >= deepest_submodule) return ok;
    for (Size position = 0; const Dict::Entry* entry = names.next(position);) {
        const Ref<> inner = TRY(submodule_of(cx, package.as<Module>(), entry->key.as<Str>()));
        if (inner.empty()) continue;
        TRY(found.append(cx, inner));
        TRY(list_submodules(cx, inner, names, found, depth + 1));
    }
    return ok;
}

// So that `Plugin.__subclasses__()` finds the classes that nothing names. `found` holds them by their ids.
Status list_descendants(Context& cx, Type& type, Dict& found) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<List> children = TRY(subclasses_of(cx, type));
    for (const Value child : children->items) {
        const Value key = Value::small(static_cast<Size>(identity_of(child)));
        const Ref<> known = TRY(found.get(cx, key));
        if (!known.empty()) continue;
        TRY(found.set(cx, key, child));
        TRY(list_descendants(cx, child.as<Type>(), found));
    }
    return ok;
}

// Adds what code that uses these names of attributes may reach from the value, and which would not cross with it.
Status list_companions(Context& cx, Value item, const Dict& names, List& found) {
    if (is<Module>(item)) return list_submodules(cx, item, names, found, 0);
    if (!is<Type>(item) || item.object().immortal() || names.get_name("__subclasses__"_name).empty()) return ok;
    const Ref<Dict> descendants = TRY(make<Dict>(cx));
    TRY(list_descendants(cx, item.as<Type>(), *descendants));
    for (Size position = 0; const Dict::Entry* entry = descendants->next(position);)
        TRY(found.append(cx, entry->value));
    return ok;
}

// The module that these are the globals of, if the receiver can import it.
Module* home_of(Context& cx, Dict& globals) {
    Module* const home = importable(cx, globals.get_name("__name__"_name));
    return home != nullptr && &home->dict() == &globals ? home : nullptr;
}

// Its cache would otherwise take along every class that it has been called with.
Status empty_dispatch_cache(Context& cx, Function& source) {
    const Code& body = *source.code;
    if (!body.in_library || !body.qualified_name->equals("singledispatch.<locals>.wrapper")) return ok;
    const Ref<> clear = TRY(find_own_attribute(cx, source, "_clear_cache"_name));
    if (!clear.empty()) TRY(call(cx, clear));
    return ok;
}

// These say how a module was loaded, or are the receiver's own.
bool stays_with_module(Value name) {
    return name == "__builtins__"_name || name == "__loader__"_name || name == "__spec__"_name;
}

}  // namespace

Status Encoder::function_object(Function& source) {
    if (TRY(as_importable(source, source.module, *source.qualified_name))) return ok;
    if (TRY(as_singleton(source))) return ok;
    TRY(empty_dispatch_cache(cx_, source));
    if (!function_by_value(source).failed()) return ok;
    root_path_at(*source.qualified_name);
    return Raised{};
}

Status Encoder::code_object(Code& source, CodeUse use) {
    const bool is_whole = use == CodeUse::running;
    TRY(start(code, source, is_whole));
    attach(std::const_pointer_cast<compile::CodeBlock>(source.block));
    number(std::uint64_t{source.flags} << 1 | (source.in_library ? 1 : 0));
    TRY(value(source.filename));
    if (!source.is_replaced) return value({});
    const Ref<Dict> changes = TRY(changes_to(cx_, source, is_whole));
    return part(changes, [] { return ".__code__"; });
}

// When the name came to have this value, as far as anyone has seen.
Result<interp::Instant> Encoder::binding_time(Registry::Entry& names, Str& name, Value current) {
    const auto known = names.bindings.find(&name);
    if (known != names.bindings.end() && known->second.value.saw(current)) return known->second.time;
    const interp::Instant time = interp::real_now();
    Binding binding{name, TRY(Witness::of(cx_, current)), time, true};
    std::swap(names.bindings[&name], binding);
    return time;
}

// `__package__` is for relative imports.
Status Encoder::namespace_identity(Dict& globals) {
    identity(registry().entry_for(globals));
    for (Str* const key : {&"__name__"_name, &"__package__"_name}) {
        const Value text = globals.get_name(*key);
        TRY(value(is_exactly<Str>(text) ? text : none));
    }
    return ok;
}

// Writes the name, the time and the value, which is empty if a global that has crossed before is now deleted.
Status Encoder::global(Registry::Entry& names, Str& name) {
    const Ref<> current = names.object.as<Dict>().get_name(name);
    if (dependencies_ != nullptr) {
        Witness witness = TRY(Witness::of(cx_, current));
        dependencies_->push_back({names.object, name, std::move(witness)});
    }
    if (&name == &"__builtins__"_name) return ok;
    if (current.empty() && !names.bindings.contains(&name)) return ok;
    TRY(value(name));
    const interp::Instant time = TRY(binding_time(names, name, current));
    number(time);
    if (!module_alone(current).failed()) return ok;
    return note_step([&] { return " -> global " + shown(name); });
}

Status Encoder::globals_and_companions(Function& source) {
    const Ref<Dict> wanted = TRY(make<Dict>(cx_));
    const Ref<Dict> other_names = TRY(make<Dict>(cx_));
    TRY(gather_global_names(cx_, *Ref<Code>(source.code), *wanted, *other_names));
    const Ref<List> companions = TRY(make<List>(cx_));
    Registry::Entry& names = registry().entry_for(source.globals);
    for (Size position = 0; const Dict::Entry* entry = wanted->next(position);) {
        Str& name = entry->key.as<Str>();
        TRY(global(names, name));
        TRY(list_companions(cx_, Ref<>(source.globals->get_name(name)), *other_names, *companions));
    }
    TRY(value({}));

    const Values cells = source.closure.empty() ? Values() : source.closure->values();
    for (const Value holder : cells)
        TRY(list_companions(cx_, Ref<>(holder.as<Cell>().value), *other_names, *companions));
    // A method may ask its `cls`.
    if (open_class_ != nullptr) TRY(list_companions(cx_, open_class_->type, *other_names, *companions));
    for (const Value companion : companions->items) {
        // A subclass that cannot cross is left out, since the code may well not need it.
        TRY(is<Type>(companion) ? value_or_repr(companion) : module_alone(companion));
    }
    return value({});
}

Status Encoder::closure(Function& source, const Code& body) {
    const Size first_free = body.variable_count - body.block->free_count;
    for (Size index = 0; index < body.block->free_count; ++index) {
        const Ref<> holder = (*source.closure)[index];
        TRY(part(holder, [&] { return " -> variable '" + body.block->variables[first_free + index].name + "'"; }));
    }
    return ok;
}

Status Encoder::function_fields(Function& source) {
    for (const Ref<>& field : {Ref<>(source.name), Ref<>(source.qualified_name), source.module, source.doc})
        TRY(value(field));
    TRY(attribute("__defaults__"_name, Ref<>(source.defaults)));
    TRY(attribute("__kwdefaults__"_name, Ref<>(source.keyword_defaults)));
    TRY(attribute("__annotations__"_name, Ref<>(source.annotations)));
    return own_attributes(source, Parts::needed);
}

Status Encoder::function_by_value(Function& source) {
    const Ref<Code> body = source.code;
    const Ref<Module> home = home_of(cx_, *source.globals);
    TRY(start(function, source, true));
    TRY(value(body));
    TRY(module_alone(home));
    if (home.empty()) TRY(namespace_identity(*source.globals));
    TRY(closure(source, *body));
    TRY(function_fields(source));

    const bool brings_globals = home.empty() && !puts_off_globals_;
    flag(brings_globals);
    if (brings_globals) return globals_and_companions(source);
    if (!home.empty()) return ok;
    return late_functions_.push(cx_, source);
}

// Writes the globals that were put off, from that place in the list on.
Status Encoder::late_globals_from(Size first) {
    for (Size index = first; index < late_functions_.size(); ++index) {
        const Ref<Function> source = late_functions_[index];
        flag(true);
        TRY(namespace_identity(*source->globals));
        if (!globals_and_companions(*source).failed()) continue;
        root_path_at(*source->qualified_name);
        return Raised{};
    }
    flag(false);
    return late_functions_.resize(cx_, first);
}

// A module that the program has made or loaded for itself is a namespace with all its globals. The script's own would
// take along far too much.
Status Encoder::loose_module(Module& source) {
    const Ref<Dict> globals = source.dict();
    const Str* const name = cast<Str>(globals->get_name("__name__"_name));
    if (!is_exactly<Module>(source) || name == nullptr || name->equals("__main__")) return refuse(source);
    TRY(start(module_copy, source, true));
    TRY(namespace_identity(*globals));
    Registry::Entry& names = registry().entry_for(globals);
    const Ref<List> keys = TRY(to_list(cx_, globals));
    for (const Value key : keys->items) {
        if (!is_exactly<Str>(key)) continue;
        const Ref<Str> interned = TRY(intern(cx_, key.as<Str>()));
        if (!stays_with_module(interned)) TRY(global(names, *interned));
    }
    return value({});
}

}  // namespace skerry::py::wire
