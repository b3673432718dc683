// What the library's `importlib` needs from below: `_imp`. The functions with a leading underscore are for
// Skerry's adapter, and let importlib find what the import statement does.
#include <dirent.h>

#include <cerrno>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/environment.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

// A lock that its holder may take again.
struct ImportLock {
    Status acquire(Context& cx) {
        if (owner != &cx) TRY(lock.acquire(cx));
        owner = &cx;
        ++depth;
        return ok;
    }
    Status release(Context& cx) {
        if (owner != &cx) return raise<RuntimeError>(cx, "not holding the import lock");
        --depth;
        if (depth > 0) return ok;
        owner = nullptr;
        lock.release();
        return ok;
    }

    TaskLock lock;
    const Context* owner = nullptr;
    Size depth = 0;
};

New<> find_in_host(Context& cx, Str& name) {
    const Ref<> found = TRY(configuration_of(cx).importer->find(cx, name));
    return found.or_none();
}

// In a sandbox this reads only what an import could: Python files on the host's search path.
New<Bytes> read_source(Context& cx, Str& path) {
    if (!lossless_utf8(path).ends_with(".py")) TRY(require_access(cx, "reading a file"));
    Ref<Bytes> source = TRY(read_file(cx, path));
    if (source.empty()) return raise_os_error(cx, errno, path);
    return source;
}

// Only the library's code is shared, so that a script cannot fill the cache.
New<Code> code_of_file(Context& cx, Str& path) {
    const Ref<Bytes> source = TRY(read_source(cx, path));
    if (is_library_file(cx, path)) return compile_file(cx, source->view(), path);
    return compile_source(cx, source->view(), true, path);
}

// Names no file that could not be imported.
New<List> modules_in(Context& cx, Str& folder) {
    Ref<List> names = TRY(make<List>(cx));
    const Ref<Bytes> path = TRY(encode_file_name(cx, folder));
    if (!may_read_source(cx, path->view())) return names;
    const auto close_listing = [](DIR* open) { closedir(open); };
    const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(path->data), close_listing);
    if (listing == nullptr) return names;
    while (const dirent* entry = readdir(listing.get())) {
        constexpr std::string_view suffix = ".py";
        std::string_view stem = entry->d_name;
        if (stem.ends_with(suffix)) stem.remove_suffix(suffix.size());
        if (stem.find('.') != std::string_view::npos || stem == "__init__") continue;
        const Ref<Str> name = TRY(decode_file_name(cx, stem));
        const Ref<> location = TRY(locate_module(cx, folder, *name));
        const bool is_importable = !location.as<Tuple>()[0].is_none();
        if (is_importable) TRY(names->append(cx, name));
    }
    return names;
}

New<> create_builtin(Context& cx, Value spec) {
    const Ref<> given_name = TRY(get_attribute(cx, spec, "name"_name));
    const auto name = TRY(attribute_name(cx, given_name));
    // An interpreter has only one `sys`.
    if (name->equals("sys")) return TRY(sys_module(cx));
    return instantiate_builtin_module(cx, given_name.as<Str>());
}

Status change_code_file(Context& cx, Value /*code*/, Str& /*path*/) {
    return raise<NotImplementedError>(cx, "a code object cannot be given another file: use code.replace()");
}

Status raise_not_frozen(Context& cx, Str& name) {
    return raise<ImportError>(cx, "No such frozen object named {}", Repr{name});
}

void define_adapter_support(ModuleBuilder& module) {
    module.function("_call_as_importer(name, action, /)", call_as_importer);
    module.function("_adapt(name, module, /)", adapt_module);
    module.function("_find_in_host(name, /)\nA new module, the source of one, or None.", find_in_host);
    module.function("_locate(folder, leaf, /)", locate_module);
    module.function("_modules_in(folder, /)", modules_in);
    module.function("_read_source(path, /)", read_source);
    module.function("_code_of_file(path, /)", code_of_file);
    module.function("_is_library_file(path, /)", [](Context& cx, Str& path) { return is_library_file(cx, path); });
    module.function("_install_inherited_hooks()", install_inherited_hooks);
    module.function("_is_sandboxed()", [](Context& cx) { return is_sandboxed(cx); });
}

// There are no frozen modules and no extensions.
void define_frozen(ModuleBuilder& module) {
    module.function("is_frozen(name, /)", [](Context&, Str&) { return false; });
    module.function("find_frozen(name, /, *, withdata=False)", [](Context&, Str&, bool) {});
    module.function("get_frozen_object(name, data=None, /)",
                    [](Context& cx, Str& name, Value) { return raise_not_frozen(cx, name); });
    module.function("is_frozen_package(name, /)", raise_not_frozen);
    module.function("init_frozen(name, /)", [](Context&, Str&) {});
    module.function("_override_frozen_modules_for_tests(override, /)", [](Context&, int) {});
    module.function("extension_suffixes()", make<List>);
    module.function("_frozen_module_names()", make<List>);
}

void define_module(ModuleBuilder& module) {
    module.function("acquire_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().acquire(cx); });
    module.function("release_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().release(cx); });
    module.function("lock_held()", [](Context& cx) { return cx.interpreter.state<ImportLock>().depth > 0; });
    module.function("is_builtin(name, /)", [](Context&, Str& name) { return is_builtin_module(name) ? 1 : 0; });
    module.function("create_builtin(spec, /)", create_builtin);
    module.function("exec_builtin(mod, /)", [](Context&, Value) { return 0; });  // creating one completes it
    module.function("_fix_co_filename(code, path, /)", change_code_file);
    module.constant("check_hash_based_pycs", "default");
    define_frozen(module);
    define_adapter_support(module);
}

const BuiltinModule imp_module{"_imp", define_module};

}  // namespace
}  // namespace skerry::py
