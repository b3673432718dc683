// `fcntl`, `os.lockf` and `resource`: the controls of descriptors and of the process.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/posix/usage.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// The argument is a number, or a struct that the kernel may change.
template <class Control>
New<> control(Context& cx, Value argument, bool writes_back, Control perform) {
    const auto run = [&](auto given) {
        Result<Size> result = system_call(cx, [&] {
            const WithoutGil released(cx);
            return perform(given);
        });
        ++cx.interpreter.state<DescriptorChanges>().count;
        return result;
    };
    if (has_index(argument)) return make_int(cx, TRY(run(static_cast<int>(TRY(to_int64(cx, argument))))));
    const Buffer given = TRY(Buffer::of(cx, argument));
    char copy[16384] = {};  // the most that a request's size field can name
    if (given.size() > 1024) return raise<ValueError>(cx, "the argument is too long");
    std::memcpy(copy, given.data(), given.size());
    const Size result = TRY(run(copy));
    if (!writes_back || given.info().read_only) return make_bytes(cx, {copy, copy + given.size()});
    std::memcpy(given.data(), copy, given.size());
    return make_int(cx, result);
}

// The kernel cannot say when a lock comes free, and a thread that waits in it could not be stopped.
template <class Attempt>
Status acquire_lock(Context& cx, int operation, Attempt attempt) {
    while (attempt() != 0) {
        if ((errno != EAGAIN && errno != EACCES) || (operation & LOCK_NB) != 0) return raise_os_error(cx, errno);
        TRY(sleep_until(cx, interp::now() + 2 * interp::millisecond));
    }
    return ok;
}

// As F_SETLKW.
New<> wait_for_record_lock(Context& cx, int descriptor, Value argument) {
    const Buffer given = TRY(Buffer::of(cx, argument));
    struct flock range {};
    given.view().copy(reinterpret_cast<char*>(&range), sizeof range);
    TRY(acquire_lock(cx, 0, [&] { return fcntl(descriptor, F_SETLK, &range); }));
    return make_bytes(cx, given.view());
}

Status lock_range(Context& cx, Value file, int operation, Size length, Size start, short whence) {
    const int descriptor = TRY(descriptor_of(cx, file));
    if ((operation & (LOCK_UN | LOCK_SH | LOCK_EX)) == 0) return raise<ValueError>(cx, "unrecognized lockf argument");
    const short kind = operation == LOCK_UN ? F_UNLCK : (operation & LOCK_SH) != 0 ? F_RDLCK : F_WRLCK;
    struct flock range {
        kind, whence, start, length, 0
    };
    return acquire_lock(cx, operation, [&] { return fcntl(descriptor, F_SETLK, &range); });
}

Status lock_from_position(Context& cx, int descriptor, int command, Size length) {
    if (command != F_LOCK) return effect_of<lockf>(cx, descriptor, command, length);
    return acquire_lock(cx, 0, [&] { return lockf(descriptor, F_TLOCK, length); });
}

void define_os_locks(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, F_LOCK, F_TLOCK, F_ULOCK, F_TEST);
    module.function("lockf(fd, command, length, /)", lock_from_position);
}

void define_fcntl(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW,
                     F_GETOWN, F_SETOWN, F_RDLCK, F_WRLCK, F_UNLCK, F_GETPIPE_SZ, F_SETPIPE_SZ, FD_CLOEXEC, LOCK_SH,
                     LOCK_EX, LOCK_NB, LOCK_UN);
    module.function("fcntl(fd, cmd, arg=0, /)", [](Context& cx, Value file, int command, Value argument) -> New<> {
        const int descriptor = TRY(descriptor_of(cx, file));
        if (command == F_SETLKW) return wait_for_record_lock(cx, descriptor, argument);
        return control(cx, argument, false, [&](auto given) { return fcntl(descriptor, command, given); });
    });
    module.function("ioctl(fd, request, arg=0, mutate_flag=True, /)",
                    [](Context& cx, Value file, Size request, Value argument, bool mutates) -> New<> {
                        const int descriptor = TRY(descriptor_of(cx, file));
                        return control(cx, argument, mutates,
                                       [&](auto given) { return ioctl(descriptor, request, given); });
                    });
    module.function("flock(fd, operation, /)", [](Context& cx, Value file, int operation) -> Status {
        const int descriptor = TRY(descriptor_of(cx, file));
        return acquire_lock(cx, operation, [&] { return flock(descriptor, operation | LOCK_NB); });
    });
    module.function("lockf(fd, cmd, len=0, start=0, whence=0, /)", lock_range);
}

New<> get_usage(Context& cx, int who) {
    rusage used{};
    if (getrusage(static_cast<__rusage_who>(who), &used) != 0) return raise<ValueError>(cx, "invalid who parameter");
    return describe_usage(cx, used);
}

Status set_limit(Context& cx, int resource, Value given) {
    const Ref<Tuple> pair = TRY(to_tuple(cx, given));
    if (pair->size != 2) return raise<ValueError>(cx, "expected a tuple of 2 integers");
    if (resource < 0 || resource >= RLIM_NLIMITS) return raise<ValueError>(cx, "invalid resource specified");
    const rlimit limit{static_cast<rlim_t>(TRY(to_int64(cx, (*pair)[0]))),
                       static_cast<rlim_t>(TRY(to_int64(cx, (*pair)[1])))};
    if (setrlimit(static_cast<__rlimit_resource>(resource), &limit) == 0) return ok;
    return raise<ValueError>(
        cx, errno == EINVAL ? "current limit exceeds maximum limit" : "not allowed to raise maximum limit");
}

void define_resource(ModuleBuilder& module) {
    module.add_type<rusage>();
    module.constant("error", Value(type_for<OSError>));
    module.constant("RLIM_INFINITY", -1);
    SKERRY_CONSTANTS(module, RUSAGE_SELF, RUSAGE_CHILDREN, RUSAGE_THREAD, RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU,
                     RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_RSS, RLIMIT_STACK);
    module.function("getpagesize()", [](Context&) { return getpagesize(); });
    module.function("getrusage(who, /)", get_usage);
    module.function("setrlimit(resource, limits, /)", set_limit);
    module.function("getrlimit(resource, /)", [](Context& cx, int resource) -> New<> {
        rlimit limit{};
        if (getrlimit(static_cast<__rlimit_resource>(resource), &limit) != 0)
            return raise<ValueError>(cx, "invalid resource specified");
        return pack(cx, static_cast<Size>(limit.rlim_cur), static_cast<Size>(limit.rlim_max));
    });
}

const BuiltinType<rusage, StructSequence> usage_type{
    "resource.struct_rusage", type_for<Tuple>, [](TypeBuilder& type) {
        define_struct_sequence(type,
                               "ru_utime ru_stime ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap "
                               "ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw");
    }};
const BuiltinModule os_locks{"posix", define_os_locks};
const BuiltinModule fcntl_module{"fcntl", define_fcntl};
const BuiltinModule resource_module{"resource", define_resource};

}  // namespace

New<> describe_usage(Context& cx, const rusage& used) {
    const auto seconds = [](timeval time) {
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    };
    return pack_struct_sequence<rusage>(cx, seconds(used.ru_utime), seconds(used.ru_stime), used.ru_maxrss,
                                        used.ru_ixrss, used.ru_idrss, used.ru_isrss, used.ru_minflt, used.ru_majflt,
                                        used.ru_nswap, used.ru_inblock, used.ru_oublock, used.ru_msgsnd, used.ru_msgrcv,
                                        used.ru_nsignals, used.ru_nvcsw, used.ru_nivcsw);
}

}  // namespace skerry::py
