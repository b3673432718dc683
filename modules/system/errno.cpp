// `errno`: the numbers of the system's errors, under the names that the C library gives them.
#include <cerrno>
#include <cstring>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr int last_error = EHWPOISON;

Status list_names(Context& cx, Module& module) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    for (int number = 1; number <= last_error; ++number) {
        const char* const spelling = strerrorname_np(number);
        if (spelling == nullptr) continue;
        const Ref<Str> name = TRY(intern(cx, spelling));
        TRY(names->set(cx, Value::small(number), name));
    }
    return module.dict().set(cx, "errorcode"_name, names);
}

void define_module(ModuleBuilder& module) {
    for (int number = 1; number <= last_error; ++number) {
        if (const char* const name = strerrorname_np(number)) module.constant(name, number);
    }
    // These are second names for numbers that have one already.
    SKERRY_CONSTANTS(module, EWOULDBLOCK, EDEADLOCK, ENOTSUP);
    module.on_import(list_names);
}

const BuiltinModule errno_module{"errno", define_module};

}  // namespace
}  // namespace skerry::py
