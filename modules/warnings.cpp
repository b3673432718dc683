// `_warnings`: finds where a warning comes from and what the filters say of it. The library's `warnings` shows it.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {
namespace {

struct Settings {
    Ref<> filters, once_registry, default_action;
    Size version = 0;
};

struct Origin {
    Ref<> filename;
    Size line;
    Ref<> module;    // None matches every filter
    Ref<> registry;  // or None
};

// Made on first use, since `warn` may arrive from another interpreter before anything here has imported it.
Result<Settings*> settings_of(Context& cx) {
    auto& settings = cx.interpreter.state<Settings>();
    if (!settings.filters.empty()) return &settings;
    const Ref<List> filters = TRY(make<List>(cx));
    TRY(filters->append(cx, TRY(pack(cx, "default", none, type_for<DeprecationWarning>, "__main__", 0))));
    for (Type* quiet : {&type_for<DeprecationWarning>, &type_for<PendingDeprecationWarning>, &type_for<ImportWarning>,
                        &type_for<ResourceWarning>})
        TRY(filters->append(cx, TRY(pack(cx, "ignore", none, quiet, none, 0))));
    settings.once_registry = TRY(make<Dict>(cx));
    settings.default_action = "default"_name;
    settings.filters = filters;
    return &settings;
}

// What `warnings` holds under that name, or what it held last.
New<> setting(Context& cx, Str& name, Ref<> Settings::*kept) {
    Settings& settings = *TRY(settings_of(cx));
    const Ref<> module = loaded_module(cx, "warnings"_name);
    if (module.empty()) return settings.*kept;
    const Ref<> found = TRY(find_attribute(cx, module, name));
    if (!found.empty()) settings.*kept = found;
    return settings.*kept;
}

Result<bool> matches(Context& cx, Value pattern, Value text) {
    if (pattern.is_none()) return true;
    return is_exactly<Str>(pattern) ? same_or_equal(cx, pattern, text)
                                    : is_true(cx, TRY(call_method(cx, pattern, "match"_name, text)));
}

New<> action_for(Context& cx, Value category, Value text, const Origin& origin) {
    const Ref<> filters = TRY(setting(cx, "filters"_name, &Settings::filters));
    if (!is<List>(filters)) return raise<ValueError>(cx, "_warnings.filters must be a list");
    for (Size index = 0; index < filters.as<List>().size(); ++index) {
        const Ref<> item = filters.as<List>().items[index];
        if (!is<Tuple>(item) || item.as<Tuple>().size != 5)
            return raise<ValueError>(cx, "_warnings.filters item {} isn't a 5-tuple", index);
        const Tuple& filter = item.as<Tuple>();
        const Size line = TRY(to_int64(cx, filter[4]));
        if (TRY(matches(cx, filter[1], text)) && TRY(is_subclass(cx, category, filter[2])) &&
            TRY(matches(cx, filter[3], origin.module)) && (line == 0 || line == origin.line))
            return filter[0];
    }
    return setting(cx, "defaultaction"_name, &Settings::default_action);
}

Result<bool> was_seen(Context& cx, Value registry, Value key, bool notes_it) {
    if (registry.is_none()) return false;
    if (!is<Dict>(registry)) return raise<TypeError>(cx, "'registry' must be a dict or None");
    auto& seen = registry.as<Dict>();
    const Value version = Value::small(cx.interpreter.state<Settings>().version);
    if (seen.get_name("version"_name) != version) {
        seen.clear();
        TRY(seen.set(cx, "version"_name, version));
    }
    if (TRY(is_true(cx, TRY(seen.get(cx, key)).or_none()))) return true;
    if (notes_it) TRY(seen.set(cx, key, true_value));
    return false;
}

Status show(Context& cx, Value message, Value category, const Origin& origin, Value source) {
    const Ref<> module = TRY(import_module(cx, "warnings"));
    const Ref<> display = TRY(find_attribute(cx, module, "_showwarnmsg"_name));
    if (display.empty())
        return write_to_stderr(cx, *TRY(format_str(cx, "{}:{}: {}: {}\n", StrOf{origin.filename}, origin.line,
                                                   type_name(message), StrOf{message})));
    TRY(call(cx, display,
             TRY(call_method(cx, module, "WarningMessage"_name, message, category, origin.filename,
                             TRY(make_int(cx, origin.line)), none, none, source))));
    return ok;
}

Status issue(Context& cx, Value given, Value given_category, const Origin& origin, Value source) {
    // It is `warnings` that turns the -W options into filters.
    const bool has_options = !configuration_of(cx).warn_options.empty();
    if (has_options && loaded_module(cx, "warnings"_name).empty()) TRY(import_module(cx, "warnings"));
    const bool is_instance = type_of(given).is_subtype_of(type_for<Warning>);
    const Ref<> category = is_instance ? Value(type_of(given)) : given_category;
    const Ref<> text = is_instance ? Ref<>(TRY(to_str(cx, given))) : Ref<>(given);
    const Ref<> message = is_instance ? Ref<>(given) : TRY(call(cx, category, given));
    const Ref<> key = TRY(pack(cx, text, category, origin.line));
    if (TRY(was_seen(cx, origin.registry, key, false))) return ok;
    const Ref<> found = TRY(action_for(cx, category, text, origin));
    if (!is<Str>(found)) return raise<TypeError>(cx, "action must be a string, not '{}'", type_name(found));
    const Str& action = found.as<Str>();
    if (action.equals("error")) return raise_object(cx, TRY(to_exception(cx, message)));
    if (action.equals("ignore")) return ok;
    if (!action.equals("always")) TRY(was_seen(cx, origin.registry, key, true));
    if (action.equals("once") || action.equals("module")) {
        const Ref<> registry =
            action.equals("once") ? TRY(setting(cx, "onceregistry"_name, &Settings::once_registry)) : origin.registry;
        if (TRY(was_seen(cx, registry, TRY(pack(cx, text, category, 0)), true))) return ok;
    } else if (!action.equals("always") && !action.equals("default")) {
        return raise<RuntimeError>(cx, "Unrecognized action ({}) in warnings.filters", Repr{action});
    }
    return show(cx, message, category, origin, source);
}

bool is_importer(const Frame& frame) {
    const Str& file = *frame.code->filename;
    if (file.width != 1) return false;
    const std::string_view path = file.latin1();
    return path.find("importlib/_bootstrap") != std::string_view::npos || path.ends_with("_skerry/adapt_importlib.py");
}

Status warn_from_stack(Context& cx, Value message, Value category, Size level, Value source) {
    if (type_of(message).is_subtype_of(type_for<Warning>)) category = type_of(message);
    if (category.is_none()) category = type_for<UserWarning>;
    if (!is<Type>(category) || !category.as<Type>().is_subtype_of(type_for<Warning>))
        return raise<TypeError>(cx, "category must be a Warning subclass, not '{}'", type_name(category));
    const Frame* frame = cx.frame;
    for (const bool skips = frame != nullptr && !is_importer(*frame); level > 1 && frame != nullptr; --level) {
        do frame = frame->back;
        while (skips && frame != nullptr && is_importer(*frame));
    }
    const Ref<Dict> globals = frame != nullptr ? frame->globals : &TRY(sys_module(cx))->dict();
    if (globals->get_name("__warningregistry__"_name).empty())
        TRY(globals->set(cx, "__warningregistry__"_name, TRY(make<Dict>(cx))));
    const Value module = globals->get_name("__name__"_name);
    return issue(cx, message, category,
                 {frame != nullptr ? *frame->code->filename : "sys"_name, frame != nullptr ? frame->line() : 1,
                  is<Str>(module) ? module : Value("<string>"_name), globals->get_name("__warningregistry__"_name)},
                 source);
}

Status warn_explicitly(Context& cx, Value message, Value category, Str& filename, Size line, Value module,
                       Value registry, Value module_globals, Value source) {
    if (!module_globals.is_none() && !is<Dict>(module_globals))
        return raise<TypeError>(cx, "module_globals must be a dict, not '{}'", type_name(module_globals));
    const Ref<> name = !module.unless_none().empty() ? Ref<>(module)
                       : filename.length == 0        ? Ref<>("<unknown>"_name)
                                                     : TRY(call_method(cx, filename, "removesuffix"_name, ".py"_name));
    return issue(cx, message, category, {filename, line, name, registry}, source);
}

Status initialize(Context& cx, Module& module) {
    const Settings& settings = *TRY(settings_of(cx));
    TRY(module.dict().set(cx, "filters"_name, settings.filters));
    TRY(module.dict().set(cx, "_onceregistry"_name, settings.once_registry));
    return module.dict().set(cx, "_defaultaction"_name, settings.default_action);
}

const BuiltinModule warnings_module{
    "_warnings", [](ModuleBuilder& module) {
        module.on_import(initialize);
        module.function("warn(message, category=None, stacklevel=1, source=None)", warn_from_stack);
        module.function(
            "warn_explicit(message, category, filename, lineno, module=<absent>, registry=None, module_globals=None, "
            "source=None)",
            warn_explicitly);
        module.function("_filters_mutated()", [](Context& cx) { ++cx.interpreter.state<Settings>().version; });
    }};

}  // namespace
}  // namespace skerry::py
