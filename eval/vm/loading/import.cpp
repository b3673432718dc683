// Finding, loading and running modules.
#include "eval/vm/loading/import.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <map>
#include <mutex>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {

class CodeCache {
public:
    compile::SharedCode find(const std::string& path, std::string_view source) {
        const std::lock_guard lock(mutex_);
        const auto found = entries_.find(path);
        return found != entries_.end() && found->second.first == source ? found->second.second : nullptr;
    }
    void add(const std::string& path, std::string_view source, const compile::SharedCode& code) {
        const std::lock_guard lock(mutex_);
        entries_[path] = {std::string(source), code};
    }

private:
    std::mutex mutex_;
    std::map<std::string, std::pair<std::string, compile::SharedCode>> entries_;
};

std::shared_ptr<CodeCache> make_code_cache() { return std::make_shared<CodeCache>(); }

namespace {

struct Adapter {
    std::string_view module;
    std::string_view adapter;
};
constexpr Adapter adapters[] = {
    {"concurrent", "_skerry.adapt_concurrent"}, {"concurrent.futures", "_skerry.adapt_futures"},
    {"importlib", "_skerry.adapt_importlib"},   {"importlib._bootstrap", "_skerry.adapt_bootstrap"},
    {"queue", "_skerry.adapt_queue"},           {"threading", "_skerry.adapt_threading"},
};

struct Importing {
    std::map<std::string, Context*> loaders;      // who is running each module's top level
    std::map<Context*, std::string> waiting_for;  // to find circular waits
    interp::WaitQueue finished;
    Ref<> bridge;  // `_skerry.adapt_importlib`, once it has attached importlib
};

// Waits while another task is importing the module, unless that task is in turn waiting for this one.
Status wait_for_import(Context& cx, const std::string& name) {
    auto& state = cx.interpreter.state<Importing>();
    while (true) {
        auto loader = state.loaders.find(name);
        if (loader == state.loaders.end()) return ok;
        while (loader != state.loaders.end() && loader->second != &cx && state.waiting_for.contains(loader->second))
            loader = state.loaders.find(state.waiting_for[loader->second]);
        if (loader != state.loaders.end() && loader->second == &cx) return ok;
        state.waiting_for[&cx] = name;
        Result<bool> woken = wait_in(cx, state.finished, interp::never);
        state.waiting_for.erase(&cx);
        TRY(woken);
    }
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

struct Location {
    std::string file;                  // empty for a namespace package
    std::vector<std::string> folders;  // of a package
    bool needs_importlib = false;      // it is in no folder, but an archive lies on the path
};

mode_t kind_of_file(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

Location locate(Context& cx, const std::vector<std::string>& path, const std::string& leaf) {
    Location found;
    if (leaf.empty() || leaf.find_first_of(std::string_view("/\0", 2)) != std::string::npos) return found;
    for (const std::string& entry : path) {
        char current[PATH_MAX];
        const bool is_here = entry.empty() || entry == ".";
        const std::string folder = is_here && getcwd(current, sizeof current) != nullptr ? current : entry;
        if (!may_read_source(cx, folder)) continue;
        const std::string base = folder + (folder.ends_with('/') ? "" : "/") + leaf;
        const bool is_folder = kind_of_file(base) == S_IFDIR;
        found.needs_importlib = found.needs_importlib || (!is_folder && errno == ENOTDIR);
        if (is_folder && kind_of_file(base + "/__init__.py") == S_IFREG) return {base + "/__init__.py", {base}};
        if (kind_of_file(base + ".py") == S_IFREG) return {base + ".py", {}};
        if (is_folder) found.folders.push_back(base);
    }
    return found;
}

Result<std::vector<std::string>> search_path(Context& cx, Value package_path) {
    if (package_path.empty() && !has_sys_module(cx)) return configuration_of(cx).path;
    const Ref<> entries =
        package_path.empty() ? Ref<>(TRY(find_sys_attribute(cx, "path"_name)).or_none()) : Ref<>(package_path);
    std::vector<std::string> folders;
    interp::Charge charge;  // one long entry may be listed many times
    const auto add = [&](const Ref<>& entry) -> Status {
        if (!is<Str>(entry)) return ok;
        const Ref<Bytes> folder = TRY(encode_file_name(cx, entry.as<Str>()));
        if (!charge.add(cx.heap, sizeof(std::string) + folder->size)) return raise_no_memory(cx);
        folders.emplace_back(folder->view());
        return ok;
    };
    TRY(for_each(cx, entries, add));
    return folders;
}

Raised raise_not_found(Context& cx, Str& name, std::string_view detail) {
    return raise_import_error(cx, type_for<ModuleNotFoundError>,
                              *TRY(format_str(cx, "No module named {}{}", Repr{name}, detail)), name, {});
}

Status describe_for_importlib(Context& cx, Value module) {
    if (const Value bridge = cx.interpreter.state<Importing>().bridge; !bridge.empty())
        TRY(call_method(cx, bridge, "describe"_name, module));
    return ok;
}

New<List> folders_of(Context& cx, const Location& location) {
    Ref<List> folders = TRY(make<List>(cx));
    for (const std::string& folder : location.folders) TRY(folders->append(cx, TRY(decode_file_name(cx, folder))));
    return folders;
}

Status run_module(Context& cx, Module& module, Str& name, const Location& location) {
    Dict& globals = module.dict();
    if (location.folders.empty()) {
        const Ref<> parts = TRY(call_method(cx, name, "rpartition"_name, "."_name));
        TRY(globals.set(cx, "__package__"_name, parts.as<Tuple>()[0]));
    } else {
        TRY(globals.set(cx, "__path__"_name, TRY(folders_of(cx, location))));
        TRY(globals.set(cx, "__package__"_name, name));
    }
    if (location.file.empty()) return describe_for_importlib(cx, module);
    const Ref<Str> file = TRY(decode_file_name(cx, location.file));
    TRY(globals.set(cx, "__file__"_name, file));
    TRY(globals.set(cx, "__cached__"_name, none));
    TRY(describe_for_importlib(cx, module));
    TRY(globals.set(cx, "__builtins__"_name, cx.interpreter.builtins));
    const Ref<Bytes> source = TRY(read_file(cx, *file));
    if (source.empty()) return raise_os_error(cx, errno, file);
    const Ref<Code> code = TRY(compile_file(cx, source->view(), *file));
    TRY(evaluate(cx, *code, globals, globals));
    return code->in_library ? adapt_module(cx, name, module) : ok;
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
    const Value replacement = loaded_module(cx, name);
    return replacement.empty() ? raise_key_error(cx, name) : New<>(replacement);
}

// Source from the host runs as a package, so that it may have submodules.
Status run_supplied_source(Context& cx, Module& module, Str& name, std::string_view source) {
    Dict& globals = module.dict();
    TRY(globals.set(cx, "__path__"_name, TRY(make<List>(cx))));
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
    const bool is_library_lost = is_top_level && kind_of_file(library + "/os.py") != S_IFREG;
    if (!is_library_lost) return raise_not_found(cx, name, "");
    return raise_not_found(
        cx, name,
        "; the standard library is not in " + library + ". Install Python 3.11's, or name its folder in SKERRY_STDLIB");
}

New<> load_from_path(Context& cx, Str& name, const std::string& leaf, Value package_path) {
    // The adapters must be found whatever a program has done to sys.path.
    const std::vector<std::string> path =
        name.equals("_skerry") ? std::vector{configuration_of(cx).own_library} : TRY(search_path(cx, package_path));
    const Location location = locate(cx, path, leaf);
    if (location.needs_importlib) {
        TRY(import_module(cx, "importlib"));
        return call(cx, TRY(import_attribute(cx, "_skerry.adapt_importlib", "load")), name);
    }
    if (location.file.empty() && location.folders.empty()) return raise_not_on_path(cx, name, package_path.empty());
    return run_new_module(cx, name, [&](Module& module) { return run_module(cx, module, name, location); });
}

Result<bool> has_custom_hooks(Context& cx) {
    const Value bridge = cx.interpreter.state<Importing>().bridge;
    if (bridge.empty()) return false;
    return is_true(cx, TRY(call_method(cx, bridge, "is_customized"_name)));
}

New<> load(Context& cx, Str& name, const std::string& leaf, Value package_path) {
    const bool is_builtin = is_builtin_module(name);
    if (!is_builtin) {
        Ref<> supplied = TRY(load_from_host(cx, name));
        if (!supplied.empty()) return supplied;
    }
    if (!name.equals("_skerry") && TRY(has_custom_hooks(cx)))
        return call_method(cx, cx.interpreter.state<Importing>().bridge, "load"_name, name);
    if (!is_builtin) return load_from_path(cx, name, leaf, package_path);
    if (name.equals("sys")) return enter_module(cx, name, TRY(sys_module(cx)));
    return enter_module(cx, name, TRY(instantiate_builtin_module(cx, name)));
}

// `importlib` looks for these two as it loads, and must not find them. For anyone else, its adapter supplies them.
bool is_bootstrap(const Str& name) {
    return name.equals("_frozen_importlib") || name.equals("_frozen_importlib_external");
}

}  // namespace

Value loaded_module(Context& cx, const Str& name) { return cx.interpreter.modules->get_name(name); }

New<> call_as_importer(Context& cx, Str& name, Value action) {
    const CancelShield shield(cx);
    const std::string text = lossless_utf8(name);
    TRY(wait_for_import(cx, text));
    const Loading loading(cx, text);
    return call(cx, action);
}

Status adapt_module(Context& cx, Str& name, Module& module) {
    Ref<>& bridge = cx.interpreter.state<Importing>().bridge;
    // A later copy of importlib, or a reloading, must not replace the hooks that the program has set.
    if (!bridge.empty() && (name.equals("importlib") || name.equals("importlib._bootstrap"))) return ok;
    for (const Adapter& each : adapters) {
        if (!name.equals(each.module)) continue;
        const Ref<> adapter = TRY(import_module(cx, each.adapter));
        TRY(call_method(cx, adapter, "adapt"_name, module));
        if (each.module != "importlib") continue;
        // In this order, no module that another task imports meanwhile is left out.
        bridge = adapter;
        TRY(call_method(cx, adapter, "describe_all"_name));
    }
    return ok;
}

New<> locate_module(Context& cx, Str& folder, Str& leaf) {
    const std::string place(TRY(encode_file_name(cx, folder))->view());
    const Location location = locate(cx, {place}, lossless_utf8(leaf));
    const Ref<> file = location.file.empty() ? Ref<>(none) : Ref<>(TRY(decode_file_name(cx, location.file)));
    return pack(cx, file, folders_of(cx, location));
}

bool is_library_file(Context& cx, const Str& path) {
    const Configuration& configuration = configuration_of(cx);
    const std::string name = lossless_utf8(path);
    return name.starts_with(configuration.standard_library + "/") || name.starts_with(configuration.own_library + "/");
}

New<Code> compile_file(Context& cx, std::string_view source, Str& path) {
    const Configuration& configuration = configuration_of(cx);
    const std::string key = std::to_string(configuration.flags.optimize) + lossless_utf8(path);
    compile::SharedCode block = configuration.code_cache->find(key, source);
    if (block == nullptr) {
        block = TRY(compile_source(cx, source, true, path))->block;
        configuration.code_cache->add(key, source, block);
    }
    Ref<Code> code = TRY(make_code(cx, std::move(block), path));
    code->in_library = is_library_file(cx, path);
    return code;
}

New<> import_module(Context& cx, Str& name) {
    auto& state = cx.interpreter.state<Importing>();
    if (const Value known = loaded_module(cx, name); state.loaders.empty() && !known.or_none().is_none()) return known;
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const CancelShield shield(cx);
    const std::string text = lossless_utf8(name);
    const std::size_t dot = text.rfind('.');
    Ref<> parent, package_path;
    if (dot != std::string::npos && loaded_module(cx, name).empty())
        parent = TRY(import_module(cx, std::string_view(text).substr(0, dot)));
    if (is_bootstrap(name)) TRY(import_module(cx, "importlib"));
    TRY(wait_for_import(cx, text));
    if (const Value known = loaded_module(cx, name); !known.empty()) {
        if (!known.is_none()) return known;
        return raise_import_error(cx, type_for<ModuleNotFoundError>,
                                  *TRY(format_str(cx, "import of {} halted; None in sys.modules", name)), name, {});
    }
    if (is_bootstrap(name)) return raise_not_found(cx, name, "");
    if (!parent.empty()) {
        package_path = TRY(find_attribute(cx, parent, "__path__"_name));
        if (package_path.empty()) return raise_not_found(cx, name, "; '" + text.substr(0, dot) + "' is not a package");
    }

    const Loading loading(cx, text);
    Ref<> module = TRY(load(cx, name, text.substr(dot + 1), package_path));
    if (!parent.empty())
        TRY(set_attribute(cx, parent, *TRY(intern(cx, std::string_view(text).substr(dot + 1))), module));
    return module;
}

New<> VirtualMachine::import_module(Context& cx, Str& name) const { return py::import_module(cx, name); }

}  // namespace skerry::py
