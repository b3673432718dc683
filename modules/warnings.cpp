// `_warnings`: finds where a warning comes from and what the filters say of it. The library's `warnings` shows it.
#include "eval/vm/reports/warnings.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {
namespace {

struct Settings {
    Ref<> filters;
    Ref<> once_registry;
    Ref<> default_action;
    Size version = 0;  // changes with the filters, which outdates every registry
};

struct Origin {
    Ref<> filename;
    Size line;
    Ref<> module;    // None matches every filter
    Ref<> registry;  // or None
};

// The places in the tuple of a filter.
namespace place {
enum : std::uint8_t { action, message, category, module, line, count };
}
constexpr int any_line = 0;

// Made on first use, since `warn` may arrive from another interpreter before anything here has imported it.
Result<Settings*> settings_of(Context& cx) {
    auto& settings = cx.interpreter.state<Settings>();
    if (!settings.filters.empty()) return &settings;
    const Ref<List> filters = TRY(make_first_filters(cx));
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

// The pattern is None, a compiled expression, or in the default filters a plain str.
Result<bool> matches(Context& cx, Value pattern, Value text) {
    if (pattern.is_none()) return true;
    if (is_exactly<Str>(pattern)) return same_or_equal(cx, pattern, text);
    const Ref<> match = TRY(call_method(cx, pattern, "match"_name, text));
    return is_true(cx, match);
}

Result<bool> filter_applies(Context& cx, const Tuple& filter, Value category, Value text, const Origin& origin) {
    const Size line = TRY(to_int64(cx, filter[place::line]));
    if (!TRY(matches(cx, filter[place::message], text))) return false;
    if (!TRY(is_subclass(cx, category, filter[place::category]))) return false;
    if (!TRY(matches(cx, filter[place::module], origin.module))) return false;
    return line == any_line || line == origin.line;
}

New<> action_for(Context& cx, Value category, Value text, const Origin& origin) {
    const Ref<> filters = TRY(setting(cx, "filters"_name, &Settings::filters));
    if (!is<List>(filters)) return raise<ValueError>(cx, "_warnings.filters must be a list");
    for (Size index = 0; index < filters.as<List>().size(); ++index) {
        const Ref<> item = filters.as<List>().items[index];
        if (!is<Tuple>(item) || item.as<Tuple>().size != place::count)
            return raise<ValueError>(cx, "_warnings.filters item {} isn't a 5-tuple", index);
        const Tuple& filter = item.as<Tuple>();
        const bool applies = TRY(filter_applies(cx, filter, category, text, origin));
        if (applies) return filter[place::action];
    }
    return setting(cx, "defaultaction"_name, &Settings::default_action);
}

// A registry holds the keys of the warnings that have been shown since the filters last changed.
Result<bool> was_seen(Context& cx, Value registry, Value key, bool notes_it) {
    if (registry.is_none()) return false;
    if (!is<Dict>(registry)) return raise<TypeError>(cx, "'registry' must be a dict or None");
    auto& seen = registry.as<Dict>();
    const Value version = Value::small(cx.interpreter.state<Settings>().version);
    if (seen.get_name("version"_name) != version) {
        seen.clear();
        TRY(seen.set(cx, "version"_name, version));
    }
    const Ref<> entry = TRY(seen.get(cx, key));
    const bool is_noted = TRY(is_true(cx, entry.or_none()));
    if (is_noted) return true;
    if (notes_it) TRY(seen.set(cx, key, true_value));
    return false;
}

// For the actions "once" and "module", which show a text once whatever its line. Notes it too.
Result<bool> was_seen_on_any_line(Context& cx, const Str& action, Value text, Value category, const Origin& origin) {
    Ref<> registry = origin.registry;
    if (action.equals("once")) registry = TRY(setting(cx, "onceregistry"_name, &Settings::once_registry));
    const Ref<Tuple> key = TRY(pack(cx, text, category, any_line));
    return was_seen(cx, registry, key, true);
}

Status show(Context& cx, Value message, Value category, const Origin& origin, Value source) {
    const Ref<> module = TRY(import_module(cx, "warnings"));
    const Ref<> display = TRY(find_attribute(cx, module, "_showwarnmsg"_name));
    if (display.empty()) {
        const Ref<Str> text = TRY(
            format_str(cx, "{}:{}: {}: {}\n", StrOf{origin.filename}, origin.line, type_name(message), StrOf{message}));
        return write_to_stderr(cx, *text);
    }
    const Ref<> line = TRY(make_int(cx, origin.line));
    const Ref<> record = TRY(
        call_method(cx, module, "WarningMessage"_name, message, category, origin.filename, line, none, none, source));
    TRY(call(cx, display, record));
    return ok;
}

// For any action but "error". `key` is for the registry of the warning's own module.
Result<bool> should_show(Context& cx, const Str& action, Value key, Value text, Value category, const Origin& origin) {
    if (action.equals("ignore")) return false;
    if (action.equals("always")) return true;
    TRY(was_seen(cx, origin.registry, key, true));
    if (action.equals("default")) return true;
    if (!action.equals("once") && !action.equals("module"))
        return raise<RuntimeError>(cx, "Unrecognized action ({}) in warnings.filters", Repr{action});
    const bool is_repeated = TRY(was_seen_on_any_line(cx, action, text, category, origin));
    return !is_repeated;
}

// `given` is a Warning, or the text for one of `given_category`.
Status issue(Context& cx, Value given, Value given_category, const Origin& origin, Value source) {
    // It is `warnings` that turns the -W options into filters, and that takes the parent's.
    if (has_waiting_filters(cx) && loaded_module(cx, "warnings"_name).empty()) TRY(import_module(cx, "warnings"));
    const bool is_instance = type_of(given).is_subtype_of(type_for<Warning>);
    const Ref<> category = is_instance ? Value(type_of(given)) : given_category;
    const Ref<> text = is_instance ? Ref<>(TRY(to_str(cx, given))) : Ref<>(given);
    const Ref<> message = is_instance ? Ref<>(given) : TRY(call(cx, category, given));
    const Ref<> key = TRY(pack(cx, text, category, origin.line));
    const bool is_repeated = TRY(was_seen(cx, origin.registry, key, false));
    if (is_repeated) return ok;
    const Ref<> found = TRY(action_for(cx, category, text, origin));
    if (!is<Str>(found)) return raise<TypeError>(cx, "action must be a string, not '{}'", type_name(found));
    const Str& action = found.as<Str>();
    if (action.equals("error")) {
        const Ref<> error = TRY(to_exception(cx, message));
        return raise_object(cx, error);
    }
    const bool is_shown = TRY(should_show(cx, action, key, text, category, origin));
    if (!is_shown) return ok;
    return show(cx, message, category, origin, source);
}

bool is_importer(const Frame& frame) {
    const Str& file = *frame.code->filename;
    if (file.width != 1) return false;
    const std::string_view path = file.latin1();
    return path.find("importlib/_bootstrap") != std::string_view::npos || path.ends_with("_skerry/adapt_importlib.py");
}

// Level 1 is the running frame. The importer's frames do not count, unless the warning is its own. Null past the end.
const Frame* frame_at_level(const Context& cx, Size level) {
    const Frame* frame = cx.frame;
    const bool skips_importer = frame != nullptr && !is_importer(*frame);
    for (; level > 1 && frame != nullptr; --level) {
        frame = frame->back;
        while (skips_importer && frame != nullptr && is_importer(*frame)) frame = frame->back;
    }
    return frame;
}

// A warning from past the end of the stack is put down to `sys`.
New<Dict> globals_of(Context& cx, const Frame* frame) {
    if (frame != nullptr) return Ref<Dict>(frame->globals);
    const auto sys = TRY(sys_module(cx));
    return sys->dict();
}

New<> registry_in(Context& cx, Dict& globals) {
    const Value existing = globals.get_name("__warningregistry__"_name);
    if (!existing.empty()) return existing;
    Ref<Dict> registry = TRY(make<Dict>(cx));
    TRY(globals.set(cx, "__warningregistry__"_name, registry));
    return registry;
}

Status warn_from_stack(Context& cx, Value message, Value category, Size level, Value source) {
    if (type_of(message).is_subtype_of(type_for<Warning>)) category = type_of(message);
    if (category.is_none()) category = type_for<UserWarning>;
    if (!is<Type>(category) || !category.as<Type>().is_subtype_of(type_for<Warning>))
        return raise<TypeError>(cx, "category must be a Warning subclass, not '{}'", type_name(category));
    const Frame* const frame = frame_at_level(cx, level);
    const Ref<Dict> globals = TRY(globals_of(cx, frame));
    const Ref<> registry = TRY(registry_in(cx, *globals));
    Origin origin{"sys"_name, 1, "<string>"_name, registry};
    if (frame != nullptr) {
        origin.filename = *frame->code->filename;
        origin.line = frame->line();
    }
    const Value module = globals->get_name("__name__"_name);
    if (is<Str>(module)) origin.module = module;
    return issue(cx, message, category, origin, source);
}

New<> module_name_for(Context& cx, Value given, Str& filename) {
    if (!given.empty() && !given.is_none()) return given;
    if (filename.length == 0) return "<unknown>"_name;
    return call_method(cx, filename, "removesuffix"_name, ".py"_name);
}

Status warn_explicitly(Context& cx, Value message, Value category, Str& filename, Size line, Value module,
                       Value registry, Value module_globals, Value source) {
    if (!module_globals.is_none() && !is<Dict>(module_globals))
        return raise<TypeError>(cx, "module_globals must be a dict, not '{}'", type_name(module_globals));
    const Ref<> name = TRY(module_name_for(cx, module, filename));
    return issue(cx, message, category, {filename, line, name, registry}, source);
}

Status initialize(Context& cx, Module& module) {
    const Settings& settings = *TRY(settings_of(cx));
    TRY(module.dict().set(cx, "filters"_name, settings.filters));
    TRY(module.dict().set(cx, "_onceregistry"_name, settings.once_registry));
    return module.dict().set(cx, "_defaultaction"_name, settings.default_action);
}

void define_module(ModuleBuilder& module) {
    module.on_import(initialize);
    module.function("warn(message, category=None, stacklevel=1, source=None)", warn_from_stack);
    module.function(
        "warn_explicit(message, category, filename, lineno, module=<absent>, registry=None, module_globals=None, "
        "source=None)",
        warn_explicitly);
    module.function("_filters_mutated()", [](Context& cx) { ++cx.interpreter.state<Settings>().version; });
}

const BuiltinModule warnings_module{"_warnings", define_module};

}  // namespace
}  // namespace skerry::py
