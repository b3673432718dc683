// What the forms of the import statement add to importing one module by its full name.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

Raised raise_nameless(Context& cx) { return raise<KeyError>(cx, "'__name__' not in globals"); }

// The name of the package that a module with these globals lies in, or is.
New<> package_of(Context& cx, const Dict& globals) {
    const Value declared = globals.get_name("__package__"_name).unless_none();
    if (!declared.empty()) return declared;
    const Ref<> spec = globals.get_name("__spec__"_name).unless_none();
    if (!spec.empty()) return get_attribute(cx, spec, "parent"_name);
    TRY(warn<ImportWarning>(
        cx, "can't resolve package from __spec__ or __package__, falling back on __name__ and __path__"));
    const Ref<> name = globals.get_name("__name__"_name);
    if (name.empty()) return raise_nameless(cx);
    const bool is_package = !globals.get_name("__path__"_name).empty();
    if (is_package || !is<Str>(name)) return name;
    const Ref<> parts = TRY(call_method(cx, name, "rpartition"_name, "."_name));
    return get_item(cx, parts, Value::small(0));
}

New<Str> resolve_relative(Context& cx, Str& name, Value globals, Size level) {
    if (globals.is_none()) return raise_nameless(cx);
    if (!is<Dict>(globals)) return raise<TypeError>(cx, "globals must be a dict");
    const Ref<> package = TRY(package_of(cx, globals.as<Dict>()));
    if (!is<Str>(package)) return raise<TypeError>(cx, "package must be a string");
    std::string full = lossless_utf8(package.as<Str>());
    if (full.empty()) return raise<ImportError>(cx, "attempted relative import with no known parent package");
    for (Size step = 1; step < level; ++step) {
        const std::size_t dot = full.rfind('.');
        if (dot == std::string::npos)
            return raise<ImportError>(cx, "attempted relative import beyond top-level package");
        full.resize(dot);
    }
    if (name.length > 0) full += "." + lossless_utf8(name);
    return make_str(cx, full);
}

// Whether the pending exception says only that there is no module of this name.
bool is_simply_missing(Context& cx, const Str& name) {
    if (!error_matches(cx, type_for<ModuleNotFoundError>)) return false;
    const Str* missing = cast<Str>(cx.raised.as<ImportError>().name);
    return missing != nullptr && missing->equals(name) && loaded_module(cx, name).empty();
}

// A name that is neither an attribute nor a submodule is left for `import_from` to report.
Status import_unless_attribute(Context& cx, Value package, Str& name) {
    const Ref<> attribute = TRY(find_attribute(cx, package, name));
    if (!attribute.empty()) return ok;
    const Ref<> package_name = TRY(get_attribute(cx, package, "__name__"_name));
    const Ref<Str> full = TRY(format_str(cx, "{}.{}", StrOf{package_name}, name));
    if (!import_module(cx, *full).failed()) return ok;
    if (is_simply_missing(cx, *full)) return discard_error(cx);
    return Raised{};
}

// `names` is a from-list, or else the package's `__all__`, in which "*" means nothing more.
Status import_submodules(Context& cx, Value package, Value names, bool from_all) {
    return for_each(cx, names, [&](const Ref<>& name) -> Status {
        if (!is<Str>(name)) {
            if (!from_all) return raise<TypeError>(cx, "Item in ``from list'' must be str, not {}", type_name(name));
            const Ref<> owner = TRY(get_attribute(cx, package, "__name__"_name));
            return raise<TypeError>(cx, "Item in {}.__all__ must be str, not {}", StrOf{owner}, type_name(name));
        }
        if (!name.as<Str>().equals("*")) return import_unless_attribute(cx, package, name.as<Str>());
        if (from_all) return ok;
        const Ref<> all = TRY(find_attribute(cx, package, "__all__"_name));
        if (all.empty()) return ok;
        return import_submodules(cx, package, all, true);
    });
}

Result<bool> is_package(Context& cx, Value module) {
    if (is_exactly<Module>(module)) return !module.as<Module>().dict().get_name("__path__"_name).empty();
    const Ref<> path = TRY(find_attribute(cx, module, "__path__"_name));
    return !path.empty();
}

// `import a.b.c` binds `a`. `full` ends with `name`.
New<> first_module_named(Context& cx, const Str& name, Str& full, Value module) {
    Size dot = 0;
    while (dot < name.length && name[dot] != '.') ++dot;
    if (dot == name.length) return module;
    const Size rest = name.length - dot;
    const Ref<Str> first = TRY(substring(cx, full, 0, full.length - rest));
    return import_module(cx, *first);
}

// Every interpreter that uses a lock imports `threading`, which takes one native name from each of these. They and what
// they import would take five times as long as the rest of it. Empty if the module is imported as usual.
std::string_view stand_in_for(Context& cx, const Str& name) {
    const bool is_os = name.equals("os");
    if (!is_os && !name.equals("functools")) return {};
    if (cx.frame == nullptr || !cx.frame->code->in_library) return {};
    const Str* const importer = cast<Str>(cx.frame->globals->get_name("__name__"_name));
    if (importer == nullptr || !importer->equals("threading")) return {};
    return is_os ? "posix" : "_functools";
}

New<> import_builtin(Context& cx, Value given, Value globals, Value /*locals*/, Value from_list, Size level) {
    if (!is<Str>(given)) return raise<TypeError>(cx, "module name must be a string");
    auto& name = given.as<Str>();
    if (level < 0) return raise<ValueError>(cx, "level must be >= 0");
    if (level == 0 && name.length == 0) return raise<ValueError>(cx, "Empty module name");
    Ref<Str> full = name;
    if (level > 0) full = TRY(resolve_relative(cx, name, globals, level));
    if (const std::string_view lighter = stand_in_for(cx, *full); !lighter.empty()) return import_module(cx, lighter);
    Ref<> module = TRY(import_module(cx, *full));
    const bool has_from_list = TRY(is_true(cx, from_list));
    if (!has_from_list) return first_module_named(cx, name, *full, module);
    if (TRY(is_package(cx, module))) TRY(import_submodules(cx, module, from_list, false));
    return module;
}

void define_import(ModuleBuilder& module) {
    module.function("__import__(name, globals=None, locals=None, fromlist=(), level=0)", import_builtin);
}

const BuiltinModule builtins_module{"builtins", define_import};

Raised raise_cannot_import(Context& cx, Value module, Value module_name, Str& name) {
    Ref<Str> file;
    if (is<Module>(module)) file = cast<Str>(module.as<Module>().dict().get_name("__file__"_name));
    const bool is_partial = !file.empty() && TRY(is_being_imported(cx, module));
    const char* const pattern =
        is_partial
            ? "cannot import name {} from partially initialized module {} (most likely due to a circular import) ({})"
            : "cannot import name {} from {} ({})";
    const Str& where = file.empty() ? "unknown location"_name : *file;
    const Ref<Str> message = TRY(format_str(cx, pattern, Repr{name}, Repr{module_name}, where));
    return raise_import_error(cx, type_for<ImportError>, *message, module_name, file);
}

// `is_listed` if the name comes from `__all__`, and not from the module's dict.
Status import_starred_name(Context& cx, Value module, Value locals, Value name, bool is_listed) {
    if (!is<Str>(name)) {
        const Ref<> module_name = TRY(get_attribute(cx, module, "__name__"_name));
        const char* const pattern =
            is_listed ? "Item in {}.__all__ must be str, not {}" : "Key in {}.__dict__ must be str, not {}";
        return raise<TypeError>(cx, pattern, StrOf{module_name}, type_name(name));
    }
    if (!is_listed && name.as<Str>()[0] == '_') return ok;
    const Ref<> value = TRY(get_attribute(cx, module, name.as<Str>()));
    return set_item(cx, locals, name, value);
}

}  // namespace

New<> import_name(Context& cx, Value builtins, Dict& globals, Value locals, Value name, Value from_list, Value level) {
    New<> found = get_item(cx, builtins, "__import__"_name);
    if (found.failed() && catch_error<KeyError>(cx)) return raise<ImportError>(cx, "__import__ not found");
    const Ref<> importer = TRY(found);
    return call(cx, importer, name, globals, locals.or_none(), from_list, level);
}

New<> import_from(Context& cx, Value module, Str& name) {
    Ref<> value = TRY(find_attribute(cx, module, name));
    if (!value.empty()) return value;
    Ref<> module_name = TRY(find_attribute(cx, module, "__name__"_name));
    if (!is<Str>(module_name)) module_name = "<unknown module name>"_name;
    // In a circular import, the submodule is not yet an attribute.
    const Ref<Str> full = TRY(format_str(cx, "{}.{}", module_name.as<Str>(), name));
    const Value submodule = loaded_module(cx, *full);
    if (!submodule.empty()) return submodule;
    return raise_cannot_import(cx, module, module_name, name);
}

Status import_star(Context& cx, Value module, Value locals) {
    Ref<> names = TRY(find_attribute(cx, module, "__all__"_name));
    const bool is_listed = !names.empty();
    if (!is_listed) {
        const Ref<> contents = TRY(get_attribute(cx, module, "__dict__"_name));
        names = TRY(to_list(cx, contents));
    }
    const auto import_one = [&](const Ref<>& name) { return import_starred_name(cx, module, locals, name, is_listed); };
    return for_each(cx, names, import_one);
}

}  // namespace skerry::py
