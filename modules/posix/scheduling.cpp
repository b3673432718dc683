// `posix`: cores, priorities and policies. On Linux, process 0 means the calling thread.
#include "modules/posix/scheduling.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/pinning.hpp"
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
    TRY(pin_to_thread(cx));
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

Result<Size> add_niceness(Context& cx, int increment) {
    if (increment != 0) TRY(pin_to_thread(cx));
    return priority_from<nice>(cx, increment);
}

Status set_priority(Context& cx, int which, int who, int priority) {
    TRY(pin_to_thread(cx));
    return effect_of<setpriority>(cx, static_cast<__priority_which_t>(which), who, priority);
}

void yield_core(Context& cx) {
    const WithoutGil released(cx);
    sched_yield();
}

New<> create_settings(Context& cx, Type& /*type*/, Value priority) {
    return pack_struct_sequence<sched_param>(cx, priority);
}

New<> get_settings(Context& cx, int process) {
    sched_param settings{};
    TRY(effect_of<sched_getparam>(cx, process, &settings));
    return pack_struct_sequence<sched_param>(cx, settings.sched_priority);
}

Status set_settings(Context& cx, int process, Value given) {
    const sched_param settings = TRY(to_policy_settings(cx, given));
    TRY(pin_to_thread(cx));
    return effect_of<sched_setparam>(cx, process, &settings);
}

Status set_policy(Context& cx, int process, int policy, Value given) {
    const sched_param settings = TRY(to_policy_settings(cx, given));
    TRY(pin_to_thread(cx));
    return effect_of<sched_setscheduler>(cx, process, policy, &settings);
}

Result<double> round_robin_interval(Context& cx, int process) {
    timespec interval{};
    TRY(effect_of<sched_rr_get_interval>(cx, process, &interval));
    return static_cast<double>(interval.tv_sec) + static_cast<double>(interval.tv_nsec) / interp::second;
}

// Unlike the other struct sequences, it is made from its one field.
void define_settings(TypeBuilder& type) {
    define_struct_sequence(type, "sched_priority");
    type.constructor("(sched_priority)", create_settings);
    type.method("__reduce__()", [](Context& cx, Tuple& self) { return pack(cx, self.type, pack(cx, self[0])); });
}

void define_policies(ModuleBuilder& module) {
    module.add_type<sched_param>();
    SKERRY_CONSTANTS(module, SCHED_OTHER, SCHED_BATCH, SCHED_IDLE, SCHED_FIFO, SCHED_RR, SCHED_RESET_ON_FORK);
    module.function("sched_get_priority_min(policy)", number_from<sched_get_priority_min, int>);
    module.function("sched_get_priority_max(policy)", number_from<sched_get_priority_max, int>);
    module.function("sched_getscheduler(pid, /)", number_from<sched_getscheduler, int>);
    module.function("sched_setscheduler(pid, policy, param, /)", set_policy);
    module.function("sched_getparam(pid, /)", get_settings);
    module.function("sched_setparam(pid, param, /)", set_settings);
    module.function("sched_rr_get_interval(pid, /)", round_robin_interval);
}

void define(ModuleBuilder& module) {
    define_policies(module);
    SKERRY_CONSTANTS(module, PRIO_PROCESS, PRIO_PGRP, PRIO_USER);
    module.function("sched_getaffinity(pid, /)", get_affinity);
    module.function("sched_setaffinity(pid, mask, /)", set_affinity);
    module.function("nice(increment, /)", add_niceness);
    module.function("getpriority(which, who)", get_priority);
    module.function("setpriority(which, who, priority)", set_priority);
    module.function("sched_yield()", yield_core);
}

const BuiltinType<sched_param, StructSequence> settings_type{"posix.sched_param", type_for<Tuple>, define_settings};
const BuiltinModule scheduling{"posix", define};

}  // namespace

Result<sched_param> to_policy_settings(Context& cx, Value given) {
    if (!is<sched_param>(given)) return raise<TypeError>(cx, "must have a sched_param object");
    const Size priority = TRY(to_int64(cx, given.as<Tuple>()[0]));
    if (!std::in_range<int>(priority)) return raise<OverflowError>(cx, "sched_priority out of range");
    return sched_param{static_cast<int>(priority)};
}

}  // namespace skerry::py
