// Encoding the parts of a program: modules, code, functions and classes. What the receiver can import goes by name.
// The rest goes by value, and a function then takes along just those globals that its code names.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/loading/import.hpp"
#include "interp/clock.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

constexpr int deepest_submodule = 8;

// The module that can be imported under this name, or null.
Module* importable(Context& cx, Value name) {
    if (!is<Str>(name) || name.as<Str>().equals("__main__")) return nullptr;
    return cast<Module>(loaded_module(cx, name.as<Str>()));
}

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

// The skeleton is what the receiver needs to create the class. The contents are set afterwards, since they may lead
// back to it. The descriptors that creating a class makes are in neither.
Status split_namespace(Context& cx, Type& type, Dict& skeleton, Dict& contents) {
    TRY(skeleton.set(cx, "__qualname__"_name, qualified_name_of(type)));
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        const Value item = entry->value;
        const bool is_own_member = is<Member>(item) && item.as<Member>().owner == type;
        if (is_own_member || is<NativeProperty>(item) || !is<Str>(entry->key)) continue;
        const bool shapes_it = entry->key == "__slots__"_name || entry->key == "__module__"_name;
        Dict& target = shapes_it ? skeleton : contents;
        TRY(target.set(cx, Ref<>(entry->key), item));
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
    if (is_exactly<Object>(item)) return marker_object(item);
    if (is<Module>(item)) return module_object(item.as<Module>());
    if (is<Code>(item)) return code_object(item.as<Code>(), CodeUse::running);
    if (is_exactly<MemoryView>(item)) return shared_view(item);
    if (is<Cell>(item)) {
        TRY(start(cell, item, true));
        return value(Ref<>(item.as<Cell>().value));
    }
    if (is<Function>(item)) return function_object(item.as<Function>());
    if (is<Type>(item)) return class_object(item.as<Type>());
    if (TRY(as_global_of_module(item))) return ok;
    return instance_of_class(item);
}

Status Encoder::marker_object(Value item) {
    if (TRY(as_global_of_module(item))) return ok;
    TRY(start(marker, item, true));
    identity(registry().entry_for(item));
    return ok;
}

Status Encoder::module_object(Module& source) {
    const Value name = source.dict().get_name("__name__"_name);
    if (importable(cx_, name) != &source) return refuse(source);
    TRY(start(module, source, true));
    return value(name);
}

Status Encoder::function_object(Function& source) {
    if (TRY(as_importable(source, source.module, *source.qualified_name))) return ok;
    return function_by_value(source);
}

Status Encoder::class_object(Type& type) {
    const Ref<> module_name = TRY(module_name_of(cx_, type));
    if (TRY(as_importable(type, module_name, qualified_name_of(type)))) return ok;
    return class_by_value(type);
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
    const Ref<> parts = TRY(call_method(cx_, qualified_name, "split"_name, "."_name));
    for (const Value name : parts.as<List>().items) {
        found = TRY(find_attribute(cx_, found, name.as<Str>()));
        if (found.empty()) return false;
    }
    if (found != item) return false;
    return named(item, module_name, qualified_name);
}

// A marker such as dataclasses.MISSING. Each type's module is searched once for a message.
Result<bool> Encoder::as_global_of_module(Value item) {
    const Type& type = type_of(item);
    if (!type.has(Type::is_class) || without_globals_ == &type) return false;
    const Value module_name = type.dict->get_name("__module__"_name);
    Module* home = importable(cx_, module_name);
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
    const Ref<Dict> changes = TRY(changes_to(cx_, source, is_whole));
    return part(changes, [] { return ".__code__"; });
}

// So that `xml.etree.ElementTree` works where only `xml` is a global.
Status Encoder::list_submodules(Value package, const Dict& names, List& found, int depth) {
    if (!is<Module>(package) || depth >= deepest_submodule) return ok;
    const Value own_name = package.as<Module>().dict().get_name("__name__"_name);
    if (!is<Str>(own_name)) return ok;
    for (Size position = 0; const Dict::Entry* entry = names.next(position);) {
        const Str& name = entry->key.as<Str>();
        const Value inner = package.as<Module>().dict().get_name(name);
        if (!is<Module>(inner)) continue;
        const Ref<Str> full_name = TRY(format_str(cx_, "{}.{}", own_name.as<Str>(), name));
        if (loaded_module(cx_, *full_name) != inner) continue;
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
    const interp::Instant time = TRY(binding_time(names, name, current));
    number(time);
    TRY(part(current, [&] { return " -> global " + shown(name); }));
    return list_submodules(current, other_names, submodules, 0);
}

Status Encoder::closure(Function& source, const Code& body, const Dict& other_names, List& submodules) {
    const Size first_free = body.variable_count - body.block->free_count;
    for (Size index = 0; index < body.block->free_count; ++index) {
        const Ref<> holder = (*source.closure)[index];
        TRY(list_submodules(holder.as<Cell>().value, other_names, submodules, 0));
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
    return own_attributes(source);
}

// `names` is null if the receiver imports the function's globals.
Status Encoder::function_parts(Function& source, Registry::Entry* names) {
    const Ref<Code> body = source.code;
    const Ref<Dict> wanted = TRY(make<Dict>(cx_));
    const Ref<Dict> other_names = TRY(make<Dict>(cx_));
    if (names != nullptr) TRY(gather_global_names(cx_, *body, *wanted, *other_names));
    const Ref<List> submodules = TRY(make<List>(cx_));
    TRY(closure(source, *body, *other_names, *submodules));
    TRY(function_fields(source));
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
    root_path_at(*source.qualified_name);
    return Raised{};
}

// Encodes the class into a parcel of its own, which later messages share until one of its dependencies changes.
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
    std::shared_ptr<Definition> current;
    if (entry.has_current_definition()) {
        current = entry.definition;
    } else {
        current = TRY(define(type, entry));
    }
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
    const Ref<Dict> skeleton = TRY(make<Dict>(cx_));
    const Ref<Dict> contents = TRY(make<Dict>(cx_));
    TRY(split_namespace(cx_, type, *skeleton, *contents));
    if (dependencies_ != nullptr) dependencies_->push_back({type, {}, {}, version_of(type)});
    TRY(start(whole_class, type, true));
    identity(entry);
    for (const Value each : {Value(type.type), Value(type.name), Value(type.bases), Value(skeleton)}) TRY(value(each));
    const Type* const outer = std::exchange(unfinished_, &type);
    const Status status = entries(*contents, true);
    unfinished_ = outer;
    if (status.failed()) root_path_at(*type.name);
    return status;
}

}  // namespace skerry::py::wire
