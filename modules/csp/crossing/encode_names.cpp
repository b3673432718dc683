// Encoding by name what the receiver has of its own, or will have once it has imported a module.
#include "eval/object/classes/class.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/origins.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

// Whether it is built in, standard or installed, and so no part of the program itself.
bool is_library(Context& cx, const Str& module_name) {
    Module* const module = cast<Module>(loaded_module(cx, module_name));
    const Str* const file = cast<Str>(module->dict().get_name("__file__"_name));
    if (file == nullptr || is_library_file(cx, *file)) return true;
    const std::string path = lossless_utf8(*file);
    return path.find("/site-packages/") != std::string::npos || path.find("/dist-packages/") != std::string::npos;
}

std::string top_package(const Str& module_name) {
    const std::string name = lossless_utf8(module_name);
    return name.substr(0, name.find('.'));
}

// A module also holds values that merely passed through it, such as a pattern from the cache of `re`. And the program's
// own modules hold data that it may have changed since. Both are better copied.
bool is_singleton(Context& cx, Value item, const Str& holder) {
    if (is_exactly<Function>(item) || is_exactly<BoundMethod>(item)) return is_library(cx, holder);
    const Type& type = type_of(item);
    const Str* const home = cast<Str>(type.dict->get_name("__module__"_name));
    if (home == nullptr || !type.has(Type::is_class)) return false;
    if (home->equals(holder)) return true;
    return top_package(*home) == top_package(holder) && is_library(cx, holder);
}

// "stdout" or "stdout.buffer" and the like, for a stream that the interpreter started with. Empty for anything else.
New<Str> name_of_standard_stream(Context& cx, Value item) {
    if (!type_of(item).has(Type::finalized_last)) return Ref<Str>();
    for (const char* const name : {"stdin", "stdout", "stderr"}) {
        const Ref<Str> original_name = TRY(format_str(cx, "__{}__", name));
        const Ref<> stream = TRY(find_sys_attribute(cx, *original_name));
        if (stream.empty()) continue;
        if (stream == item) return make_str(cx, name);
        const Ref<> buffer = TRY(find_attribute(cx, stream, "buffer"_name));
        if (buffer == item) return format_str(cx, "{}.buffer", *original_name);
    }
    return Ref<Str>();
}

// Adds the names of those that have been imported, each before its own.
Status list_all_submodules(Context& cx, Module& package, List& found) {
    if (package.dict().get_name("__path__"_name).empty()) return ok;
    const RecursionGuard guard(cx);
    TRY(guard.check());
    for (Size position = 0; const Dict::Entry* entry = package.dict().next(position);) {
        if (!is<Module>(entry->value) || !is<Str>(entry->key)) continue;
        const Ref<> inner = TRY(submodule_of(cx, package, entry->key.as<Str>()));
        if (inner.empty()) continue;
        TRY(found.append(cx, inner.as<Module>().dict().get_name("__name__"_name)));
        TRY(list_all_submodules(cx, inner.as<Module>(), found));
    }
    return ok;
}

}  // namespace

Module* importable(Context& cx, Value name) {
    if (!is<Str>(name) || name.as<Str>().equals("__main__")) return nullptr;
    return cast<Module>(loaded_module(cx, name.as<Str>()));
}

New<> submodule_of(Context& cx, Module& package, const Str& name) {
    Module* const inner = cast<Module>(package.dict().get_name(name));
    if (inner == nullptr) return Value();
    const Str* const outer_name = cast<Str>(package.dict().get_name("__name__"_name));
    const Str* const inner_name = cast<Str>(inner->dict().get_name("__name__"_name));
    if (outer_name == nullptr || inner_name == nullptr) return Value();
    const Ref<Str> full_name = TRY(format_str(cx, "{}.{}", *outer_name, name));
    const bool is_submodule = inner_name->equals(*full_name) && loaded_module(cx, *full_name) == inner;
    return is_submodule ? Value(inner) : Value();
}

// Nothing tells how a package that is sent as a value will be used, so it takes along all that has been imported of it.
// For a function's global, see globals_and_companions.
Status Encoder::module_object(Module& source) {
    const Ref<> name = source.dict().get_name("__name__"_name);
    if (importable(cx_, name) != &source) return loose_module(source);
    const Ref<List> submodules = TRY(make<List>(cx_));
    TRY(list_all_submodules(cx_, source, *submodules));
    TRY(start(module, source, true));
    TRY(value(name));
    return value(submodules);
}

Status Encoder::module_alone(Value item) {
    if (!is<Module>(item)) return value(item);
    const Value name = item.as<Module>().dict().get_name("__name__"_name);
    if (importable(cx_, name) != &item.object()) return value(item);
    TRY(start(module, item, false));
    TRY(value(name));
    return value({});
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

// For what matters by its identity, such as a marker: the module's own code would not know a copy.
Result<bool> Encoder::as_made_by_import(Value item) {
    const ObjectOrigin* const origin = origin_of(cx_, item);
    if (origin == nullptr) return false;
    return named(item, origin->module_name, origin->name);
}

Result<bool> Encoder::as_singleton(Value item) {
    const ObjectOrigin* const origin = origin_of(cx_, item);
    if (origin == nullptr || !is_singleton(cx_, item, *origin->module_name)) return false;
    return named(item, origin->module_name, origin->name);
}

// For what cannot be copied. A lock in one of the program's own modules is refused like any other, since the program
// may rely on there being only one.
Status Encoder::by_name_or_refuse(Value item) {
    const ObjectOrigin* const origin = origin_of(cx_, item);
    if (origin != nullptr && is_library(cx_, *origin->module_name)) {
        TRY(named(item, origin->module_name, origin->name));
        return ok;
    }
    const Ref<Str> stream_name = TRY(name_of_standard_stream(cx_, item));
    if (stream_name.empty()) return refuse(item);
    TRY(named(item, "sys"_name, stream_name));
    return ok;
}

}  // namespace skerry::py::wire
