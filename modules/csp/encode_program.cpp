// Encoding the parts of a program: modules, code, functions and classes, by name or by value.
#include "eval/object/class.hpp"
#include "eval/object/descriptors.hpp"
#include "eval/vm/import.hpp"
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

}  // namespace

Status Encoder::program_object(Value item) {
    if (is_exactly<Object>(item)) {
        if (TRY(as_global_of_module(item))) return ok;
        TRY(start(marker, item, true));
        identity(registry().entry_for(cx_, item));
        return ok;
    }
    if (is<Module>(item)) {
        const Value name = item.as<Module>().dict().get_name("__name__"_name);
        if (!is<Str>(name) || loaded_module(cx_, name.as<Str>()) != item || name.as<Str>().equals("__main__"))
            return refuse(item);
        TRY(start(module, item, true));
        return value(name);
    }
    if (is<Code>(item)) return code_object(item.as<Code>());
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

Status Encoder::code_object(Code& source) {
    TRY(start(code, source, true));
    attach(std::const_pointer_cast<compile::CodeBlock>(source.block));
    number(std::uint64_t{source.flags} << 1 | (source.in_library ? 1 : 0));
    return value(source.filename);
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

Status Encoder::depend_on(Value holder, Value name, Value state) {
    for (const Value each : {holder, name, state.or_none()})
        TRY(dependencies_ != nullptr ? dependencies_->append(cx_, each) : ok);
    return ok;
}

// When the name came to have this value, as far as anyone has seen.
New<> Encoder::binding_time(Registry::Entry& names, Value name, Value current) {
    if (names.bindings.empty()) names.bindings = TRY(make<Dict>(cx_));
    const Value known = names.bindings->get_name(name.as<Str>());
    if (!known.empty() && known.as<Tuple>()[0] == current) return known.as<Tuple>()[1];
    Ref<> time = TRY(make_int(cx_, interp::now()));
    TRY(names.bindings->set(cx_, name, TRY(tuple_of(cx_, current, time, true_value))));
    return time;
}

Status Encoder::function_by_value(Function& source) {
    const Ref<Dict> globals = source.globals, wanted = TRY(make<Dict>(cx_)), other_names = TRY(make<Dict>(cx_));
    const Value globals_name = globals->get_name("__name__"_name);
    Module* home = importable(cx_, globals_name);
    if (home != nullptr && &home->dict() != globals.get()) home = nullptr;
    TRY(start(function, source, true));
    TRY(value(source.code));
    TRY(value(home));
    if (home == nullptr) {
        identity(registry().entry_for(cx_, globals));
        TRY(value(is<Str>(globals_name) ? globals_name : none));
        TRY(gather_global_names(cx_, *source.code, *wanted, *other_names));
    }
    const auto encode_parts = [&]() -> Status {
        const Ref<List> submodules = TRY(make<List>(cx_));
        for (Size index = 0; index < source.code->block->free_count; ++index) {
            TRY(list_submodules((*source.closure)[index].as<Cell>().value, *other_names, *submodules, 0));
            TRY(part((*source.closure)[index], [&] {
                return " -> variable '" +
                       source.code->block->variables[source.code->variable_count - source.closure->size + index].name +
                       "'";
            }));
        }
        for (const Ref<>& field : {Ref<>(source.name), Ref<>(source.qualified_name), source.module, source.doc})
            TRY(value(field));
        TRY(attribute("__defaults__"_name, Ref<>(source.defaults)));
        TRY(attribute("__kwdefaults__"_name, Ref<>(source.keyword_defaults)));
        TRY(attribute("__annotations__"_name, Ref<>(source.annotations)));
        TRY(entries(*TRY(copy_own_attributes(cx_, source)), true));
        for (Size position = 0; const Dict::Entry* entry = wanted->next(position);) {
            const Ref<> current = globals->get_name(entry->key.as<Str>());
            TRY(depend_on(globals, entry->key, current));
            if (current.empty() || entry->key == "__builtins__"_name) continue;
            TRY(value(entry->key));
            TRY(value(TRY(binding_time(registry().entry_for(cx_, globals), entry->key, current))));
            TRY(part(current, [&] { return " -> global " + shown(entry->key); }));
            TRY(list_submodules(current, *other_names, *submodules, 0));
        }
        TRY(value({}));
        return value(submodules);
    };
    if (!encode_parts().failed()) return ok;
    if (!std::exchange(path_is_whole, true)) path.insert(0, lossless_utf8(*source.qualified_name));
    return Raised{};
}

bool Encoder::is_current(const Registry::Entry& entry) {
    if (entry.definition == nullptr) return false;
    const Values all = entry.dependencies->items.values();
    for (Size index = 0; index < all.size(); index += 3) {
        const Value now = is<Type>(all[index]) ? Value::small(static_cast<Size>(all[index].as<Type>().version >> 16))
                                               : all[index].as<Dict>().get_name(all[index + 1].as<Str>()).or_none();
        if (now != all[index + 2]) return false;
    }
    return true;
}

Status Encoder::class_by_value(Type& type) {
    Registry::Entry& entry = registry().entry_for(cx_, type);
    if (dependencies_ != nullptr || audience_ == Audience::new_interpreter) return whole(type, entry);
    if (!is_current(entry)) {
        const auto made = std::make_shared<Definition>();
        const Ref<List> dependencies = TRY(make<List>(cx_));
        Encoder inner(cx_, made->parcel, audience_, dependencies.get());
        const Status status = inner.value(type);
        path = inner.path;
        culprit = inner.culprit;
        path_is_whole = inner.path_is_whole;
        TRY(status);
        made->made_at = interp::now();
        entry.definition = made;
        entry.dependencies = dependencies;
    }
    TRY(start(definition, type, true));
    identity(entry);
    attach(entry.definition);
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
    TRY(depend_on(type, none, Value::small(static_cast<Size>(type.version >> 16))));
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
