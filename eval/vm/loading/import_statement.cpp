// What the forms of the import statement add to importing one module by its full name.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

New<Str> resolve_relative(Context& cx, Str& name, Value globals, Size level) {
    if (!is<Dict>(globals))
        return globals.is_none() ? raise<KeyError>(cx, "'__name__' not in globals")
                                 : raise<TypeError>(cx, "globals must be a dict");
    const Dict& names = globals.as<Dict>();
    Ref<> package = names.get_name("__package__"_name).unless_none();
    if (const Value spec = names.get_name("__spec__"_name).unless_none(); package.empty() && !spec.empty())
        package = TRY(get_attribute(cx, spec, "parent"_name));
    if (package.empty()) {
        package = names.get_name("__name__"_name);
        if (package.empty()) return raise<KeyError>(cx, "'__name__' not in globals");
        if (is<Str>(package) && names.get_name("__path__"_name).empty())
            package = TRY(call_method(cx, package, "rpartition"_name, "."_name)).as<Tuple>()[0];
    }
    if (!is<Str>(package)) return raise<TypeError>(cx, "package must be a string");
    std::string base = lossless_utf8(package.as<Str>());
    if (base.empty()) return raise<ImportError>(cx, "attempted relative import with no known parent package");
    for (; level > 1; --level) {
        if (base.find('.') == std::string::npos)
            return raise<ImportError>(cx, "attempted relative import beyond top-level package");
        base.resize(base.rfind('.'));
    }
    return make_str(cx, name.length == 0 ? base : base + "." + lossless_utf8(name));
}

Status import_submodules(Context& cx, Value package, Value names, bool from_all) {
    return for_each(cx, names, [&](const Ref<>& name) -> Status {
        if (!is<Str>(name))
            return raise<TypeError>(cx, "Item in {} must be str, not {}", from_all ? "__all__" : "``from list''",
                                    type_name(name));
        if (name.as<Str>().equals("*")) {
            const Ref<> all = from_all ? Ref<>() : TRY(find_attribute(cx, package, "__all__"_name));
            return all.empty() ? ok : import_submodules(cx, package, all, true);
        }
        if (!TRY(find_attribute(cx, package, name.as<Str>())).empty()) return ok;
        const Ref<Str> full =
            TRY(format_str(cx, "{}.{}", StrOf{TRY(get_attribute(cx, package, "__name__"_name))}, name.as<Str>()));
        if (!import_module(cx, *full).failed()) return ok;
        const Str* missing =
            error_matches(cx, type_for<ModuleNotFoundError>) ? cast<Str>(cx.raised.as<ImportError>().name) : nullptr;
        return missing != nullptr && missing->equals(*full) && loaded_module(cx, *full).empty() ? discard_error(cx)
                                                                                                : Raised{};
    });
}

New<> import_builtin(Context& cx, Value given, Value globals, Value /*locals*/, Value from_list, Size level) {
    if (!is<Str>(given)) return raise<TypeError>(cx, "module name must be a string");
    auto& name = given.as<Str>();
    if (level < 0 || (level == 0 && name.length == 0))
        return raise<ValueError>(cx, level < 0 ? "level must be >= 0" : "Empty module name");
    const Ref<Str> full = level == 0 ? Ref<Str>(name) : TRY(resolve_relative(cx, name, globals, level));
    Ref<> module = TRY(import_module(cx, *full));
    if (TRY(is_true(cx, from_list))) {
        const bool is_package = is_exactly<Module>(module)
                                    ? !module.as<Module>().dict().get_name("__path__"_name).empty()
                                    : !TRY(find_attribute(cx, module, "__path__"_name)).empty();
        if (is_package) TRY(import_submodules(cx, module, from_list, false));
        return module;
    }
    Size first = 0;
    while (first < name.length && name[first] != '.') ++first;
    return first == name.length
               ? New<>(module)
               : import_module(cx, *TRY(substring(cx, *full, 0, full->length - (name.length - first))));
}

const BuiltinModule builtins_module{
    "builtins", [](ModuleBuilder& module) {
        module.function("__import__(name, globals=None, locals=None, fromlist=(), level=0)", import_builtin);
    }};

}  // namespace

New<> import_name(Context& cx, Value builtins, Dict& globals, Value locals, Value name, Value from_list, Value level) {
    New<> importer = get_item(cx, builtins, "__import__"_name);
    if (importer.failed() && catch_error<KeyError>(cx)) return raise<ImportError>(cx, "__import__ not found");
    return call(cx, TRY(importer), name, globals, locals.or_none(), from_list, level);
}

New<> import_from(Context& cx, Value module, Str& name) {
    Ref<> value = TRY(find_attribute(cx, module, name));
    if (!value.empty()) return value;
    Ref<> module_name = TRY(find_attribute(cx, module, "__name__"_name));
    if (!is<Str>(module_name)) module_name = "<unknown module name>"_name;
    // In a circular import, the submodule is not yet an attribute.
    if (const Value submodule = loaded_module(cx, *TRY(format_str(cx, "{}.{}", module_name.as<Str>(), name)));
        !submodule.empty())
        return submodule;
    Str* file = is<Module>(module) ? cast<Str>(module.as<Module>().dict().get_name("__file__"_name)) : nullptr;
    const Ref<Str> where = file != nullptr ? *file : "unknown location"_name;
    const bool is_partial = file != nullptr && TRY(is_being_imported(cx, module));
    const char* pattern =
        is_partial
            ? "cannot import name {} from partially initialized module {} (most likely due to a circular import) ({})"
            : "cannot import name {} from {} ({})";
    return raise_import_error(cx, type_for<ImportError>,
                              *TRY(format_str(cx, pattern, Repr{name}, Repr{module_name}, *where)), module_name,
                              file != nullptr ? Value(where) : Value());
}

Status import_star(Context& cx, Value module, Value locals) {
    Ref<> names = TRY(find_attribute(cx, module, "__all__"_name));
    const bool listed = !names.empty();
    if (!listed) names = TRY(to_list(cx, TRY(get_attribute(cx, module, "__dict__"_name))));
    return for_each(cx, names, [&](const Ref<>& name) -> Status {
        if (!is<Str>(name))
            return raise<TypeError>(cx, "{} in {}.{} must be str, not {}", listed ? "Item" : "Key",
                                    StrOf{TRY(get_attribute(cx, module, "__name__"_name))},
                                    listed ? "__all__" : "__dict__", type_name(name));
        return !listed && name.as<Str>()[0] == '_'
                   ? ok
                   : set_item(cx, locals, name, TRY(get_attribute(cx, module, name.as<Str>())));
    });
}

}  // namespace skerry::py
