#include "modules/system/resource.hpp"

#include <unistd.h>

#include <cerrno>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "modules/support/times.hpp"

namespace skerry::py {
namespace {

New<> get_usage(Context& cx, int who) {
    if (who == RUSAGE_THREAD) TRY(pin_to_thread(cx));
    rusage used{};
    if (getrusage(static_cast<__rusage_who>(who), &used) != 0) return raise<ValueError>(cx, "invalid who parameter");
    return describe_usage(cx, used);
}

Result<__rlimit_resource> known_resource(Context& cx, int number) {
    if (number < 0 || number >= RLIM_NLIMITS) return raise<ValueError>(cx, "invalid resource specified");
    return static_cast<__rlimit_resource>(number);
}

Result<rlimit> to_limits(Context& cx, Value given) {
    const Ref<Tuple> pair = TRY(to_tuple(cx, given));
    if (pair->size != 2) return raise<ValueError>(cx, "expected a tuple of 2 integers");
    const Size soft = TRY(to_int64(cx, (*pair)[0]));
    const Size hard = TRY(to_int64(cx, (*pair)[1]));
    return rlimit{static_cast<rlim_t>(soft), static_cast<rlim_t>(hard)};
}

// Gives the limits as they were. With None, it changes nothing.
New<> exchange_limits(Context& cx, int process, int number, Value given) {
    const __rlimit_resource resource = TRY(known_resource(cx, number));
    rlimit wanted{};
    if (!given.is_none()) wanted = TRY(to_limits(cx, given));
    rlimit earlier{};
    if (prlimit(process, resource, given.is_none() ? nullptr : &wanted, &earlier) == 0)
        return pack(cx, static_cast<Size>(earlier.rlim_cur), static_cast<Size>(earlier.rlim_max));
    if (errno == EINVAL) return raise<ValueError>(cx, "current limit exceeds maximum limit");
    return raise_os_error(cx, errno);
}

New<> get_limit(Context& cx, int number) { return exchange_limits(cx, 0, number, none); }

Status set_limit(Context& cx, int number, Value given) {
    const __rlimit_resource resource = TRY(known_resource(cx, number));
    const rlimit limits = TRY(to_limits(cx, given));
    if (setrlimit(resource, &limits) == 0) return ok;
    if (errno == EINVAL) return raise<ValueError>(cx, "current limit exceeds maximum limit");
    return raise<ValueError>(cx, "not allowed to raise maximum limit");
}

void define_usage(TypeBuilder& type) {
    define_struct_sequence(type,
                           "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap "
                           "ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw");
}

void define_resource(ModuleBuilder& module) {
    module.add_type<rusage>();
    module.constant("error", Value(type_for<OSError>));
    module.constant("RLIM_INFINITY", -1);
    SKERRY_CONSTANTS(module, RUSAGE_SELF, RUSAGE_CHILDREN, RUSAGE_THREAD, RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU,
                     RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_RSS, RLIMIT_STACK,
                     RLIMIT_MSGQUEUE, RLIMIT_NICE, RLIMIT_OFILE, RLIMIT_RTPRIO, RLIMIT_RTTIME, RLIMIT_SIGPENDING);
    module.function("getpagesize()", [](Context&) { return getpagesize(); });
    module.function("getrusage(who, /)", get_usage);
    module.function("setrlimit(resource, limits, /)", set_limit);
    module.function("prlimit(pid, resource, limits=None, /)", exchange_limits);
    module.function("getrlimit(resource, /)", get_limit);
}

const BuiltinType<rusage, StructSequence> usage_type{"resource.struct_rusage", type_for<Tuple>, define_usage};
const BuiltinModule resource_module{"resource", define_resource};

}  // namespace

New<> describe_usage(Context& cx, const rusage& used) {
    return pack_struct_sequence<rusage>(cx, seconds_in(used.ru_utime), seconds_in(used.ru_stime), used.ru_maxrss,
                                        used.ru_ixrss, used.ru_idrss, used.ru_isrss, used.ru_minflt, used.ru_majflt,
                                        used.ru_nswap, used.ru_inblock, used.ru_oublock, used.ru_msgsnd, used.ru_msgrcv,
                                        used.ru_nsignals, used.ru_nvcsw, used.ru_nivcsw);
}

}  // namespace skerry::py
