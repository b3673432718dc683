// `fcntl`: the controls of descriptors, and locks on files.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/support/file_locks.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr Size longest_argument = 1024;
constexpr std::size_t largest_request = 16384;  // the most that a request's size field can name

// Any control may change whether the descriptor blocks, which sockets remember.
template <class Control, class Given>
Result<Size> run_control(Context& cx, Control perform, Given given) {
    Result<Size> result = system_call(cx, [&] {
        const WithoutGil released(cx);
        return perform(given);
    });
    ++cx.interpreter.state<DescriptorChanges>().count;
    return result;
}

// The argument is a number, or a struct that the kernel may change. The kernel is given a roomy copy of the struct,
// since it writes as much as the request calls for, however little the caller gave.
template <class Control>
New<> control(Context& cx, Value argument, bool writes_back, Control perform) {
    if (has_index(argument)) {
        const auto number = static_cast<int>(TRY(to_int64(cx, argument)));
        const Size result = TRY(run_control(cx, perform, number));
        return make_int(cx, result);
    }
    const Buffer given = TRY(Buffer::of(cx, argument));
    if (given.size() > longest_argument) return raise<ValueError>(cx, "the argument is too long");
    char copy[largest_request] = {};
    std::memcpy(copy, given.data(), given.size());
    const Size result = TRY(run_control(cx, perform, copy));
    if (!writes_back || given.info().read_only) return make_bytes(cx, {copy, copy + given.size()});
    std::memcpy(given.data(), copy, given.size());
    return make_int(cx, result);
}

// As F_SETLKW.
New<> wait_for_record_lock(Context& cx, int descriptor, Value argument) {
    const Buffer given = TRY(Buffer::of(cx, argument));
    struct flock range {};
    given.view().copy(reinterpret_cast<char*>(&range), sizeof range);
    TRY(acquire_file_lock(cx, true, [&] { return fcntl(descriptor, F_SETLK, &range); }));
    return make_bytes(cx, given.view());
}

New<> control_file(Context& cx, Value file, int command, Value argument) {
    const int descriptor = TRY(descriptor_of(cx, file));
    if (command == F_SETLKW) return wait_for_record_lock(cx, descriptor, argument);
    return control(cx, argument, false, [&](auto given) { return fcntl(descriptor, command, given); });
}

New<> control_device(Context& cx, Value file, Size request, Value argument, bool mutates) {
    const int descriptor = TRY(descriptor_of(cx, file));
    return control(cx, argument, mutates, [&](auto given) { return ioctl(descriptor, request, given); });
}

bool may_wait(int operation) { return (operation & LOCK_NB) == 0; }

Status lock_file(Context& cx, Value file, int operation) {
    const int descriptor = TRY(descriptor_of(cx, file));
    return acquire_file_lock(cx, may_wait(operation), [&] { return flock(descriptor, operation | LOCK_NB); });
}

short record_lock_for(int operation) {
    if (operation == LOCK_UN) return F_UNLCK;
    return (operation & LOCK_SH) != 0 ? F_RDLCK : F_WRLCK;
}

Status lock_range(Context& cx, Value file, int operation, Size length, Size start, short whence) {
    const int descriptor = TRY(descriptor_of(cx, file));
    if ((operation & (LOCK_UN | LOCK_SH | LOCK_EX)) == 0) return raise<ValueError>(cx, "unrecognized lockf argument");
    struct flock range = {
        .l_type = record_lock_for(operation), .l_whence = whence, .l_start = start, .l_len = length, .l_pid = 0};
    return acquire_file_lock(cx, may_wait(operation), [&] { return fcntl(descriptor, F_SETLK, &range); });
}

void define_module(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW,
                     F_GETOWN, F_SETOWN, F_RDLCK, F_WRLCK, F_UNLCK, F_GETPIPE_SZ, F_SETPIPE_SZ, FD_CLOEXEC, LOCK_SH,
                     LOCK_EX, LOCK_NB, LOCK_UN);
    module.function("fcntl(fd, cmd, arg=0, /)", control_file);
    module.function("ioctl(fd, request, arg=0, mutate_flag=True, /)", control_device);
    module.function("flock(fd, operation, /)", lock_file);
    module.function("lockf(fd, cmd, len=0, start=0, whence=0, /)", lock_range);
}

const BuiltinModule fcntl_module{"fcntl", define_module};

}  // namespace
}  // namespace skerry::py
