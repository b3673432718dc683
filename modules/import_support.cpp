// What the library's `importlib` needs from below: `_imp` and `_warnings`.
#include "eval/object/binding/publication.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/blocking.hpp"
#include "eval/vm/configuration.hpp"

namespace skerry::py {
namespace {

struct ImportLock {
    Status acquire(Context& cx) {
        if (owner != &cx) TRY(lock.acquire(cx));
        owner = &cx;
        ++depth;
        return ok;
    }
    Status release(Context& cx) {
        if (owner != &cx) return raise<RuntimeError>(cx, "not holding the import lock");
        if (--depth > 0) return ok;
        owner = nullptr;
        lock.release();
        return ok;
    }

    TaskLock lock;
    const Context* owner = nullptr;
    Size depth = 0;
};

const BuiltinModule imp_module{
    "_imp", [](ModuleBuilder& module) {
        module.function("acquire_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().acquire(cx); });
        module.function("release_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().release(cx); });
        module.function("lock_held()", [](Context& cx) { return cx.interpreter.state<ImportLock>().depth > 0; });
        module.function("is_builtin(name, /)", [](Context&, Str& name) { return is_builtin_module(name) ? 1 : 0; });
        module.function("create_builtin(spec, /)", [](Context& cx, Value spec) -> New<> {
            const Ref<> name = TRY(get_attribute(cx, spec, "name"_name));
            return TRY(attribute_name(cx, name))->equals("sys") ? New<>(TRY(sys_module(cx)))
                                                                : New<>(instantiate_builtin_module(cx, name.as<Str>()));
        });
        module.function("exec_builtin(mod, /)", [](Context&, Value) { return 0; });  // creating one completes it
        // There are no frozen modules and no extensions.
        module.function("is_frozen(name, /)", [](Context&, Str&) { return false; });
        module.function("find_frozen(name, /, *, withdata=False)", [](Context&, Str&, bool) {});
        for (const char* declaration : {"get_frozen_object(name, /)", "is_frozen_package(name, /)"})
            module.function(declaration, [](Context& cx, Str& name) {
                return raise<ImportError>(cx, "No such frozen object named {}", Repr{name});
            });
        module.function("init_frozen(name, /)", [](Context&, Str&) {});
        module.function("_override_frozen_modules_for_tests(override, /)", [](Context&, int) {});
        module.function("extension_suffixes()", make<List>);
        module.function("_frozen_module_names()", make<List>);
        module.function("_fix_co_filename(code, path, /)", [](Context& cx, Value, Str&) -> Status {
            return raise<NotImplementedError>(cx, "a code object cannot be given another file: use code.replace()");
        });
        module.constant("check_hash_based_pycs", "default");
    }};

}  // namespace
}  // namespace skerry::py
