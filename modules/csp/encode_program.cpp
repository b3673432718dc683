// Encoding the parts of a program: modules, code, functions and classes, by name or by value.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/loading/import.hpp"
#include "interp/clock.hpp"
#include "modules/csp/encoder.hpp"

namespace skerry::py::wire {
namespace {

// The module that can be imported under this name, or null.
Module* importable(Context& cx, Value name) {
    return is<Str>(name) && !name.as<Str>().equals("__main__") ? cast<Module>(loaded_module(cx, name.as<Str>()))
                                                               : nullptr;
}

Status gather_global_names(Context& cx, Code& code, Dict& globals, Dict& all_names) {
    TRY(code.load_tables(cx));
    for (Size index = 0; index < code.names->size; ++index)
        TRY((code.block->names[index].is_global ? globals : all_names).set(cx, (*code.names)[index], none));
    for (const Value constant : code.constants->values()) {
        if (is<Code>(constant)) TRY(gather_global_names(cx, constant.as<Code>(), globals, all_names));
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

}  // namespace

Status Encoder::program_object(Value item) {
    if (is_exactly<Object>(item)) {
        if (TRY(as_global_of_module(item))) return ok;
        TRY(start(marker, item, true));
        identity(registry().entry_for(item));
        return ok;
    }
    if (is<Module>(item)) {
        const Value name = item.as<Module>().dict().get_name("__name__"_name);
        if (!is<Str>(name) || loaded_module(cx_, name.as<Str>()) != item || name.as<Str>().equals("__main__"))
            return refuse(item);
        TRY(start(module, item, true));
        return value(name);
    }
    if (is<Code>(item)) return code_object(item.as<Code>(), CodeUse::running);
    if (is_exactly<MemoryView>(item)) return shared_view(item);
    if (is<Cell>(item)) {
        TRY(start(cell, item, true));
        return value(Ref<>(item.as<Cell>().value));
    }
    if (is<Function>(item))
        return TRY(as_importable(item, item.as<Function>().module, *item.as<Function>().qualified_name))
                   ? ok
                   : function_by_value(item.as<Function>());
    if (is<Type>(item))
        return TRY(as_importable(item, TRY(module_name_of(cx_, item.as<Type>())), qualified_name_of(item.as<Type>())))
                   ? ok
                   : class_by_value(item.as<Type>());
    return TRY(as_global_of_module(item)) ? ok : instance_of_class(item);
}

Result<bool> Encoder::named(Value item, Value module_name, Value name) {
    TRY(start(by_name, item, true));
    TRY(value(module_name));
    TRY(value(name));
    return true;
}

Result<bool> Encoder::as_importable(Value item, Value module_name, Str& qualified_name) {
    Ref<> found = importable(cx_, module_name);
    if (found.empty()) return false;
    for (const Ref<> parts = TRY(call_method(cx_, qualified_name, "split"_name, "."_name));
         const Value name : parts.as<List>().items) {
        if (!found.empty()) found = TRY(find_attribute(cx_, found, name.as<Str>()));
    }
    return found == item && TRY(named(item, module_name, qualified_name));
}

// A marker such as dataclasses.MISSING. Each type's module is searched once for a message.
Result<bool> Encoder::as_global_of_module(Value item) {
    const Type& type = type_of(item);
    const Value module_name = type.has(Type::is_class) ? type.dict->get_name("__module__"_name) : Value();
    Module* home = without_globals_ == &type ? nullptr : importable(cx_, module_name);
    if (home == nullptr) return false;
    without_globals_ = &type;
    for (Size position = 0; const Dict::Entry* entry = home->dict().next(position);) {
        if (&type_of(entry->value) == &type) without_globals_ = nullptr;
        if (entry->value == item) return named(item, module_name, entry->key);
    }
    return false;
}

Status Encoder::code_object(Code& source, CodeUse use) {
    const bool is_whole = use == CodeUse::running;
    TRY(start(code, source, is_whole));
    attach(std::const_pointer_cast<compile::CodeBlock>(source.block));
    number(std::uint64_t{source.flags} << 1 | (source.in_library ? 1 : 0));
    TRY(value(source.filename));
    if (!source.is_replaced) return value({});
    return part(TRY(changes_to(cx_, source, is_whole)), [] { return ".__code__"; });
}

// So that `xml.etree.ElementTree` works where only `xml` is a global.
Status Encoder::list_submodules(Value package, const Dict& names, List& found, int depth) {
    const Value own_name =
        is<Module>(package) && depth < 8 ? package.as<Module>().dict().get_name("__name__"_name) : Value();
    for (Size position = 0; const Dict::Entry* entry = is<Str>(own_name) ? names.next(position) : nullptr;) {
        const Value inner = package.as<Module>().dict().get_name(entry->key.as<Str>());
        if (!is<Module>(inner) ||
            loaded_module(cx_, *TRY(format_str(cx_, "{}.{}", own_name.as<Str>(), entry->key.as<Str>()))) != inner)
            continue;
        TRY(found.append(cx_, inner));
        TRY(list_submodules(inner, names, found, depth + 1));
    }
    return ok;
}

// When the name came to have this value, as far as anyone has seen.
Result<interp::Instant> Encoder::binding_time(Registry::Entry& names, Str& name, Value current) {
    const auto known = names.bindings.find(&name);
    if (known != names.bindings.end() && known->second.value.saw(current)) return known->second.time;
    const interp::Instant time = interp::now();
    Binding binding{name, TRY(Witness::of(cx_, current)), time, true};
    std::swap(names.bindings[&name], binding);
    return time;
}

// Writes the name, the time and the value, which is empty if a global that has crossed before is now deleted.
Status Encoder::global(Registry::Entry& names, Str& name, const Dict& other_names, List& submodules) {
    const Ref<> current = names.object.as<Dict>().get_name(name);
    if (dependencies_ != nullptr) {
        Witness witness = TRY(Witness::of(cx_, current));
        dependencies_->push_back({names.object, name, std::move(witness)});
    }
    if (&name == &"__builtins__"_name) return ok;
    if (current.empty() && !names.bindings.contains(&name)) return ok;
    TRY(value(name));
    number(TRY(binding_time(names, name, current)));
    TRY(part(current, [&] { return " -> global " + shown(name); }));
    return list_submodules(current, other_names, submodules, 0);
}

// `names` is null if the receiver imports the function's globals.
Status Encoder::function_parts(Function& source, Registry::Entry* names) {
    const Ref<Code> body = source.code;
    const Ref<Dict> wanted = TRY(make<Dict>(cx_));
    const Ref<Dict> other_names = TRY(make<Dict>(cx_));
    if (names != nullptr) TRY(gather_global_names(cx_, *body, *wanted, *other_names));
    const Ref<List> submodules = TRY(make<List>(cx_));
    const Size first_free = body->variable_count - body->block->free_count;
    for (Size index = 0; index < body->block->free_count; ++index) {
        const Ref<> holder = (*source.closure)[index];
        TRY(list_submodules(holder.as<Cell>().value, *other_names, *submodules, 0));
        TRY(part(holder, [&] { return " -> variable '" + body->block->variables[first_free + index].name + "'"; }));
    }
    for (const Ref<>& field : {Ref<>(source.name), Ref<>(source.qualified_name), source.module, source.doc})
        TRY(value(field));
    TRY(attribute("__defaults__"_name, Ref<>(source.defaults)));
    TRY(attribute("__kwdefaults__"_name, Ref<>(source.keyword_defaults)));
    TRY(attribute("__annotations__"_name, Ref<>(source.annotations)));
    TRY(entries(*TRY(copy_own_attributes(cx_, source)), true));
    for (Size position = 0; const Dict::Entry* entry = wanted->next(position);)
        TRY(global(*names, entry->key.as<Str>(), *other_names, *submodules));
    TRY(value({}));
    return value(submodules);
}

Status Encoder::function_by_value(Function& source) {
    const Ref<Dict> globals = source.globals;
    const Ref<> globals_name = globals->get_name("__name__"_name);
    Ref<Module> home = importable(cx_, globals_name);
    if (!home.empty() && &home->dict() != globals.get()) home.reset();
    const auto encode = [&]() -> Status {
        TRY(start(function, source, true));
        TRY(value(source.code));
        TRY(value(home));
        if (!home.empty()) return function_parts(source, nullptr);
        Registry::Entry& names = registry().entry_for(globals);
        identity(names);
        TRY(value(is<Str>(globals_name) ? Value(globals_name) : none));
        return function_parts(source, &names);
    };
    if (!encode().failed()) return ok;
    if (!std::exchange(path_is_whole, true)) path.insert(0, lossless_utf8(*source.qualified_name));
    return Raised{};
}

Result<std::shared_ptr<Definition>> Encoder::define(Type& type, Registry::Entry& entry) {
    auto made = std::make_shared<Definition>();
    made->parcel.meter.payer = &cx_.heap;
    std::vector<Dependency> dependencies;
    Encoder inner(cx_, made->parcel, audience_, &dependencies);
    const Status status = inner.value(type);
    path = inner.path;
    culprit = inner.culprit;
    path_is_whole = inner.path_is_whole;
    TRY(status);
    made->parcel.meter.add(made->parcel.shared_size);
    made->made_at = interp::now();
    // One that is kept would pin the memory for longer than the receiver needs it.
    if (inner.has_lent_) return made;
    entry.definition = made;
    entry.dependencies.swap(dependencies);
    return made;
}

Status Encoder::class_by_value(Type& type) {
    Registry::Entry& entry = registry().entry_for(type);
    if (dependencies_ != nullptr || audience_ == Audience::new_interpreter) return whole(type, entry);
    std::shared_ptr<Definition> current = entry.has_current_definition() ? entry.definition : TRY(define(type, entry));
    TRY(start(definition, type, true));
    identity(entry);
    attach(std::move(current));
    return ok;
}

Status Encoder::whole(Type& type, const Registry::Entry& entry) {
    // The bases come first, and may lead back here through the globals of their methods.
    TRY(start(after_others, {}, false));
    TRY(value(Ref<>(type.type)));
    for (const Value base : type.bases->values()) TRY(value(Ref<>(base)));
    TRY(value({}));
    if (number_of(type) >= 0) return value(Ref<>(type));
    const Ref<Dict> skeleton = TRY(make<Dict>(cx_)), contents = TRY(make<Dict>(cx_));
    TRY(skeleton->set(cx_, "__qualname__"_name, qualified_name_of(type)));
    for (Size position = 0; const Dict::Entry* each = type.dict->next(position);) {
        const Value item = each->value;
        if ((is<Member>(item) && item.as<Member>().owner == type) || is<NativeProperty>(item) || !is<Str>(each->key))
            continue;

        const bool shapes_it = each->key == "__slots__"_name || each->key == "__module__"_name;
        TRY((shapes_it ? skeleton : contents)->set(cx_, Ref<>(each->key), item));
    }
    if (dependencies_ != nullptr) dependencies_->push_back({type, {}, {}, version_of(type)});
    TRY(start(whole_class, type, true));
    identity(entry);
    for (const Value each : {Value(type.type), Value(type.name), Value(type.bases), Value(skeleton)}) TRY(value(each));
    const Type* const outer = std::exchange(unfinished_, &type);
    const Status status = entries(*contents, true);
    unfinished_ = outer;
    if (status.failed() && !std::exchange(path_is_whole, true)) path.insert(0, lossless_utf8(*type.name));
    return status;
}

}  // namespace skerry::py::wire
