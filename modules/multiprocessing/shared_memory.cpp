// `_posixshmem`: named blocks of memory, for `multiprocessing.shared_memory` and the resource tracker.
#include <sys/mman.h>

#include "eval/object/prelude.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

Result<Size> open_block(Context& cx, Str& name, int flags, int mode) {
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    const auto attempt = [&] { return shm_open(path->data, flags, mode); };
    return system_call(cx, attempt, name);
}

Status unlink_block(Context& cx, Str& name) {
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    const auto attempt = [&] { return shm_unlink(path->data); };
    TRY(system_call(cx, attempt, name));
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.function("shm_open(path, flags, mode=511)", open_block);
    module.function("shm_unlink(path)", unlink_block);
}

const BuiltinModule shared_memory_module{"_posixshmem", define_module};

}  // namespace
}  // namespace skerry::py
