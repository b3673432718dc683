// Loading and running modules, each by one task at a time.
#include "eval/vm/loading/import.hpp"

#include <cerrno>
#include <map>
#include <span>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/loading/environment.hpp"
#include "eval/vm/loading/import_frames.hpp"
#include "eval/vm/loading/origins.hpp"
#include "eval/vm/loading/search.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/reports/warnings.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {

namespace {

// The library does without a native module if a program has blocked it.
bool has_native(Context& cx, Str& name) {
    const Value loaded = loaded_module(cx, name).unless_none();
    return !loaded.empty() && is<Module>(loaded);
}
bool has_native_json(Context& cx) { return has_native(cx, "_json"_name); }
bool has_native_collections(Context& cx) { return has_native(cx, "_collections"_name); }

struct Adapter {
    std::string_view module;
    std::string_view adapter;
    bool (*is_needed)(Context&) = nullptr;  // null if it always is
};
constexpr Adapter adapters[] = {
    {"collections", "_collections", has_native_collections},
    {"concurrent", "_skerry.adapt_concurrent"},
    {"concurrent.futures", "_skerry.adapt_futures"},
    {"ctypes", "_skerry.adapt_ctypes"},
    {"ensurepip", "_skerry.adapt_ensurepip"},
    {"importlib", "_skerry.adapt_importlib"},
    {"importlib._bootstrap", "_skerry.adapt_bootstrap"},
    {"importlib._bootstrap_external", "_skerry.adapt_external"},
    {"json.encoder", "_json", has_native_json},
    {"logging", "_skerry.adapt_logging"},
    {"multiprocessing.context", "_skerry.adapt_context"},
    {"multiprocessing.pool", "_skerry.adapt_pool"},
    {"platform", "_skerry.adapt_platform"},
    {"queue", "_skerry.adapt_queue"},
    {"sysconfig", "_skerry.adapt_sysconfig"},
    {"threading", "_skerry.adapt_threading"},
    {"warnings", "_skerry.adapt_warnings", has_inherited_filters},
};

struct Importing {
    std::map<std::string, Context*> loaders;      // who is running each module's top level
    std::map<Context*, std::string> waiting_for;  // to find circular waits
    interp::WaitQueue finished;
    Ref<> bridge;  // `_skerry.adapt_importlib`, once it has attached importlib
};

// Whether the task that is importing the module waits, through any number of others, for this one.
bool would_deadlock(Context& cx, const Importing& state, const std::string& name) {
    auto loader = state.loaders.find(name);
    while (loader != state.loaders.end()) {
        if (loader->second == &cx) return true;
        const auto awaited = state.waiting_for.find(loader->second);
        if (awaited == state.waiting_for.end()) return false;
        loader = state.loaders.find(awaited->second);
    }
    return false;
}

// Waits while another task is importing the module. In a circular import, this task goes on with the partial module.
Status wait_for_import(Context& cx, const std::string& name) {
    auto& state = cx.interpreter.state<Importing>();
    while (state.loaders.contains(name) && !would_deadlock(cx, state, name)) {
        state.waiting_for[&cx] = name;
        const Waiting waiting(cx, target::Import{&name});
        Result<bool> woken = wait_in(cx, state.finished, interp::never);
        state.waiting_for.erase(&cx);
        TRY(woken);
    }
    return ok;
}

// Marks this task as the one that runs the module's top level, unless another is that already.
class Loading {
public:
    Loading(Context& cx, const std::string& name)
        : state_(cx.interpreter.state<Importing>()),
          name_(name),
          is_outermost_(state_.loaders.emplace(name, &cx).second) {}
    Loading(const Loading&) = delete;
    Loading& operator=(const Loading&) = delete;
    ~Loading() {
        if (is_outermost_) state_.loaders.erase(name_);
        state_.finished.wake_all();
    }

private:
    Importing& state_;
    const std::string& name_;
    bool is_outermost_;
};

Raised raise_not_found(Context& cx, Str& name, std::string_view detail) {
    const Ref<Str> message = TRY(format_str(cx, "No module named {}{}", Repr{name}, detail));
    return raise_import_error(cx, type_for<ModuleNotFoundError>, *message, name, {});
}

Raised raise_halted(Context& cx, Str& name) {
    const Ref<Str> message = TRY(format_str(cx, "import of {} halted; None in sys.modules", name));
    return raise_import_error(cx, type_for<ModuleNotFoundError>, *message, name, {});
}

Status describe_for_importlib(Context& cx, Value module) {
    const Value bridge = cx.interpreter.state<Importing>().bridge;
    if (!bridge.empty()) TRY(call_method(cx, bridge, "describe"_name, module));
    return ok;
}

// Where `py_compile` would put the file's code. Only importlib ever reads it.
std::string cache_path_for(std::string_view source) {
    const std::size_t name_start = source.rfind('/') + 1;
    const std::string_view stem = source.substr(name_start, source.rfind('.') - name_start);
    std::string path(source.substr(0, name_start));
    return path.append("__pycache__/").append(stem).append(".").append(cache_tag).append(".pyc");
}

Status run_module(Context& cx, Module& module, Str& name, const Location& location) {
    Dict& globals = module.dict();
    if (location.folders.empty()) {
        const Ref<> parts = TRY(call_method(cx, name, "rpartition"_name, "."_name));
        TRY(globals.set(cx, "__package__"_name, parts.as<Tuple>()[0]));
    } else {
        const Ref<List> folders = TRY(folders_of(cx, location));
        TRY(globals.set(cx, "__path__"_name, folders));
        TRY(globals.set(cx, "__package__"_name, name));
    }
    const Ref<Str> file = TRY(decode_file_name(cx, location.file));
    TRY(globals.set(cx, "__file__"_name, file));
    const Ref<Str> cached = TRY(decode_file_name(cx, cache_path_for(location.file)));
    TRY(globals.set(cx, "__cached__"_name, cached));
    TRY(describe_for_importlib(cx, module));
    TRY(globals.set(cx, "__builtins__"_name, cx.interpreter.builtins));
    const Ref<Bytes> source = TRY(read_file(cx, *file));
    if (source.empty()) return raise_os_error(cx, errno, file);
    const Ref<Code> code = TRY(compile_file(cx, source->view(), *file));
    TRY(evaluate(cx, *code, globals, globals));
    if (!code->in_library) return ok;
    return adapt_module(cx, name, module);
}

// If `Status run(Module&)` fails, the import is undone.
template <class Run>
New<> run_new_module(Context& cx, Str& name, Run run) {
    Dict& modules = *cx.interpreter.modules;
    const Ref<Module> module = TRY(make_module(cx, name));
    TRY(modules.set(cx, name, module));
    module->being_imported = true;
    const Status status = run(*module);
    module->being_imported = false;
    if (status.failed()) {
        const ErrorAside aside(cx);
        static_cast<void>(modules.remove(cx, name));
        return Raised{};
    }
    // A module may put another in its own place.
    const Value replacement = loaded_module(cx, name);
    if (replacement.empty()) return raise_key_error(cx, name);
    return replacement;
}

// Source from the host runs as a package, so that it may have submodules.
Status run_supplied_source(Context& cx, Module& module, Str& name, std::string_view source) {
    Dict& globals = module.dict();
    const Ref<List> no_folders = TRY(make<List>(cx));
    TRY(globals.set(cx, "__path__"_name, no_folders));
    TRY(globals.set(cx, "__package__"_name, name));
    TRY(describe_for_importlib(cx, module));
    const Ref<Str> file = TRY(format_str(cx, "<{}>", name));
    const Ref<Code> code = TRY(compile_file(cx, source, *file));
    TRY(evaluate(cx, *code, globals, globals));
    return ok;
}

New<> enter_module(Context& cx, Str& name, Value module) {
    TRY(cx.interpreter.modules->set(cx, name, module));
    TRY(describe_for_importlib(cx, module));
    return module;
}

// Empty if the host has none of that name.
New<> load_from_host(Context& cx, Str& name) {
    const Ref<> found = TRY(configuration_of(cx).importer->find(cx, name));
    if (found.empty()) return found;
    if (!is<Bytes>(found)) return enter_module(cx, name, found);
    const std::string_view source = found.as<Bytes>().view();
    return run_new_module(cx, name, [&](Module& module) { return run_supplied_source(cx, module, name, source); });
}

Raised raise_not_on_path(Context& cx, Str& name, bool is_top_level) {
    const std::string& library = configuration_of(cx).standard_library;
    const bool is_library_lost = is_top_level && !is_regular_file(library + "/os.py");
    if (!is_library_lost) return raise_not_found(cx, name, "");
    return raise_not_found(
        cx, name,
        "; the standard library is not in " + library + ". Install Python 3.11's, or name its folder in SKERRY_STDLIB");
}

// The names that CPython 3.11 gives them.
constexpr const char* extension_suffixes[] = {".cpython-311-x86_64-linux-gnu.so", ".cpython-311-aarch64-linux-gnu.so",
                                              ".abi3.so"};
constexpr const char* compiled_suffixes[] = {".pyc"};

bool has_file(Context& cx, const std::vector<std::string>& path, const std::string& leaf,
              std::span<const char* const> suffixes) {
    if (is_sandboxed(cx)) return false;
    for (const std::string& folder : path) {
        const std::string base = (folder.empty() ? "." : folder) + "/" + leaf;
        for (const char* suffix : suffixes) {
            if (is_regular_file(base + suffix)) return true;
        }
    }
    return false;
}

// These must be found whatever a program has done to sys.path.
bool is_always_own(const Str& name) { return name.equals("_skerry") || name.equals("site"); }

New<> load_by_importlib(Context& cx, Str& name) {
    TRY(import_module(cx, "importlib"));
    const Ref<> load = TRY(import_attribute(cx, "_skerry.adapt_importlib", "load"));
    return without_import_frames(cx, call(cx, load, name));
}

New<> load_from_path(Context& cx, Str& name, const std::string& leaf, Value package_path) {
    const std::vector<std::string> path =
        is_always_own(name) ? std::vector{configuration_of(cx).own_library} : TRY(search_path(cx, package_path));
    const Location location = locate(cx, path, leaf);
    if (location.needs_importlib) return load_by_importlib(cx, name);
    if (!location.file.empty())
        return run_new_module(cx, name, [&](Module& module) { return run_module(cx, module, name, location); });
    // importlib also has what is rare: a namespace package, whose path follows its parent's, and code with no source.
    if (!location.folders.empty() || has_file(cx, path, leaf, compiled_suffixes)) return load_by_importlib(cx, name);
    if (TRY(install_inherited_hooks(cx))) return load_by_importlib(cx, name);
    if (has_file(cx, path, leaf, extension_suffixes))
        return raise_not_found(cx, name, "; it is a C extension, which Skerry cannot load");
    return raise_not_on_path(cx, name, package_path.empty());
}

Result<bool> has_custom_hooks(Context& cx) {
    const Value bridge = cx.interpreter.state<Importing>().bridge;
    if (bridge.empty()) return false;
    const Ref<> answer = TRY(call_method(cx, bridge, "is_customized"_name));
    return is_true(cx, answer);
}

New<> load(Context& cx, Str& name, const std::string& leaf, Value package_path) {
    const bool is_builtin = is_builtin_module(name);
    if (!is_builtin) {
        Ref<> supplied = TRY(load_from_host(cx, name));
        if (!supplied.empty()) return supplied;
        TRY(prepare_for_import(cx, name));
        const Value prepared = loaded_module(cx, name);
        if (!prepared.empty()) return prepared;
    }
    if (!is_always_own(name) && TRY(has_custom_hooks(cx)))
        return without_import_frames(cx, call_method(cx, cx.interpreter.state<Importing>().bridge, "load"_name, name));
    if (!is_builtin) return load_from_path(cx, name, leaf, package_path);
    Ref<> module;
    if (name.equals("sys")) {
        module = TRY(sys_module(cx));
    } else {
        module = TRY(instantiate_builtin_module(cx, name));
    }
    return enter_module(cx, name, module);
}

// `importlib` looks for these two as it loads, and must not find them. For anyone else, its adapter supplies them.
bool is_bootstrap(const Str& name) {
    return name.equals("_frozen_importlib") || name.equals("_frozen_importlib_external");
}

Status attach_to_parent(Context& cx, std::string_view name, Value first_parent, Value module) {
    const std::size_t dot = name.rfind('.');
    const Ref<Str> parent_name = TRY(make_str(cx, name.substr(0, dot)));
    const Ref<Str> attribute = TRY(intern(cx, name.substr(dot + 1)));
    // The module may have put another in its parent's place.
    Ref<> parent = loaded_module(cx, *parent_name).unless_none();
    if (parent.empty()) parent = first_parent;
    const Status status = set_attribute(cx, parent, *attribute, module);
    if (!status.failed() || !catch_error<AttributeError>(cx)) return status;
    return warn<ImportWarning>(cx, "Cannot set an attribute on {} for child module {}", Repr{parent_name},
                               Repr{attribute});
}

// Loads a module that nobody else is loading, and makes it an attribute of its parent, unless that is empty.
New<> load_into_parent(Context& cx, Str& name, const std::string& text, Value parent) {
    const std::size_t dot = text.rfind('.');
    const std::string leaf = text.substr(dot + 1);
    Ref<> package_path;
    if (!parent.empty()) {
        package_path = TRY(find_attribute(cx, parent, "__path__"_name));
        if (package_path.empty()) return raise_not_found(cx, name, "; '" + text.substr(0, dot) + "' is not a package");
    }
    const Loading loading(cx, text);
    Ref<> module = TRY(load(cx, name, leaf, package_path));
    note_origins(cx, name, module);
    if (parent.empty()) return module;
    TRY(attach_to_parent(cx, text, parent, module));
    return module;
}

}  // namespace

Value loaded_module(Context& cx, const Str& name) { return cx.interpreter.modules->get_name(name); }

Result<bool> is_importing_library(Context& cx) {
    for (const auto& [text, loader] : cx.interpreter.state<Importing>().loaders) {
        if (loader != &cx) continue;
        const Ref<Str> name = TRY(decode_file_name(cx, text));
        const Value module = loaded_module(cx, *name);
        if (!is<Module>(module)) continue;
        const Value file = module.as<Module>().dict().get_name("__file__"_name);
        if (is<Str>(file) && is_library_file(cx, file.as<Str>())) return true;
    }
    return false;
}

New<> call_as_importer(Context& cx, Str& name, Value action) {
    const CancelShield shield(cx);
    const std::string text = lossless_utf8(name);
    TRY(wait_for_import(cx, text));
    const Loading loading(cx, text);
    const bool is_new = loaded_module(cx, name).empty();
    Ref<> result = TRY(call(cx, action));
    if (is_new) note_origins(cx, name, loaded_module(cx, name));
    return result;
}

Status adapt_module(Context& cx, Str& name, Module& module) {
    Ref<>& bridge = cx.interpreter.state<Importing>().bridge;
    // A later copy of importlib, or a reloading, must not replace the hooks that the program has set.
    if (!bridge.empty() && (name.equals("importlib") || name.equals("importlib._bootstrap"))) return ok;
    for (const Adapter& each : adapters) {
        if (!name.equals(each.module)) continue;
        if (each.is_needed != nullptr && !each.is_needed(cx)) continue;
        const Ref<> adapter = TRY(import_module(cx, each.adapter));
        TRY(call_method(cx, adapter, "adapt"_name, module));
        if (each.module != "importlib") continue;
        // In this order, no module that another task imports meanwhile is left out.
        bridge = adapter;
        TRY(call_method(cx, adapter, "describe_all"_name));
    }
    return ok;
}

New<> import_module(Context& cx, Str& name) {
    const bool is_any_loading = !cx.interpreter.state<Importing>().loaders.empty();
    const Value ready = loaded_module(cx, name).unless_none();
    if (!is_any_loading && !ready.empty()) return ready;

    const RecursionGuard guard(cx);
    TRY(guard.check());
    const CancelShield shield(cx);
    const std::string text = lossless_utf8(name);
    const std::size_t dot = text.rfind('.');
    Ref<> parent;
    if (dot != std::string::npos && loaded_module(cx, name).empty())
        parent = TRY(import_module(cx, std::string_view(text).substr(0, dot)));
    if (is_bootstrap(name)) TRY(import_module(cx, "importlib"));
    TRY(wait_for_import(cx, text));

    // The parent, or another task, may have imported it by now.
    const Value known = loaded_module(cx, name);
    if (known.is_none()) return raise_halted(cx, name);
    if (!known.empty()) return known;
    if (is_bootstrap(name)) return raise_not_found(cx, name, "");
    return load_into_parent(cx, name, text, parent);
}

New<> VirtualMachine::import_module(Context& cx, Str& name) const { return py::import_module(cx, name); }

}  // namespace skerry::py
