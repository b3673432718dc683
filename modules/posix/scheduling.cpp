// `posix`: cores and priorities. On Linux, process 0 means the calling thread.
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

New<> get_affinity(Context& cx, int process) {
    cpu_set_t allowed;
    TRY(effect_of<sched_getaffinity>(cx, process, sizeof allowed, &allowed));
    Ref<Set> cores = TRY(make<Set>(cx));
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &allowed)) TRY(cores->add(cx, Value::small(core)));
    }
    return cores;
}

Status set_affinity(Context& cx, int process, Value cores) {
    cpu_set_t allowed{};
    TRY(for_each(cx, cores, [&](const Ref<>& item) -> Status {
        const Size core = TRY(to_int64(cx, item));
        if (core < 0) return raise<ValueError>(cx, "negative CPU number");
        if (core >= CPU_SETSIZE) return raise<OverflowError>(cx, "CPU number too large");
        CPU_SET(core, &allowed);
        return ok;
    }));
    return effect_of<sched_setaffinity>(cx, process, sizeof allowed, &allowed);
}

// For the calls whose answer may be -1.
template <auto function, class... Integers>
Result<Size> priority_from(Context& cx, Integers... arguments) {
    errno = 0;
    const Size priority = function(arguments...);
    if (priority == -1 && errno != 0) return raise_os_error(cx, errno);
    return priority;
}

Result<Size> get_priority(Context& cx, int which, int who) {
    return priority_from<getpriority>(cx, static_cast<__priority_which_t>(which), who);
}

Status set_priority(Context& cx, int which, int who, int priority) {
    return effect_of<setpriority>(cx, static_cast<__priority_which_t>(which), who, priority);
}

void yield_core(Context& cx) {
    const WithoutGil released(cx);
    sched_yield();
}

void define(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, PRIO_PROCESS, PRIO_PGRP, PRIO_USER);
    module.function("sched_getaffinity(pid, /)", get_affinity);
    module.function("sched_setaffinity(pid, mask, /)", set_affinity);
    module.function("nice(increment, /)", priority_from<nice, int>);
    module.function("getpriority(which, who)", get_priority);
    module.function("setpriority(which, who, priority)", set_priority);
    module.function("sched_yield()", yield_core);
}

const BuiltinModule scheduling{"posix", define};

}  // namespace
}  // namespace skerry::py
