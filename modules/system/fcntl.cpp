// `fcntl`: the controls of descriptors, and locks on files.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/support/file_locks.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr Size longest_argument = 1024;
constexpr Size largest_request = 16384;  // the most that a request's size field can name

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
    const Ref<> bytes = is<Str>(argument) ? Ref<>(TRY(encode_str(cx, argument.as<Str>(), "utf-8"))) : Ref<>(argument);
    const Buffer given = TRY(Buffer::of(cx, bytes));
    const bool is_changed_in_place = writes_back && !given.info().read_only;
    if (given.size() > longest_argument && !is_changed_in_place)
        return raise<ValueError>(cx, "the argument is too long");
    Vector<char> room;
    TRY(room.resize(cx, larger(given.size() + 1, largest_request)));
    char* const copy = room.data();
    std::memcpy(copy, given.data(), given.size());
    const Size result = TRY(run_control(cx, perform, copy));
    if (!is_changed_in_place) return make_bytes(cx, {copy, copy + given.size()});
    std::memcpy(given.data(), copy, given.size());
    return make_int(cx, result);
}

// `command` is the one that does not wait.
New<> wait_for_record_lock(Context& cx, int descriptor, int command, Value argument) {
    const Buffer given = TRY(Buffer::of(cx, argument));
    struct flock range {};
    given.view().copy(reinterpret_cast<char*>(&range), sizeof range);
    TRY(acquire_file_lock(cx, true, [&] { return fcntl(descriptor, command, &range); }));
    return make_bytes(cx, given.view());
}

New<> control_file(Context& cx, Value file, int command, Value argument) {
    const int descriptor = TRY(descriptor_of(cx, file));
    if (command == F_SETLKW) return wait_for_record_lock(cx, descriptor, F_SETLK, argument);
    if (command == F_OFD_SETLKW) return wait_for_record_lock(cx, descriptor, F_OFD_SETLK, argument);
    return control(cx, argument, false, [&](auto given) { return fcntl(descriptor, command, given); });
}

New<> control_device(Context& cx, Value file, Size request, Value argument, bool mutates) {
    const int descriptor = TRY(descriptor_of(cx, file));
    const auto code = static_cast<unsigned>(request);
    return control(cx, argument, mutates, [&](auto given) { return ioctl(descriptor, code, given); });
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
    SKERRY_CONSTANTS(module, DN_ACCESS, DN_ATTRIB, DN_CREATE, DN_DELETE, DN_MODIFY, DN_MULTISHOT, DN_RENAME, FASYNC,
                     F_ADD_SEALS, F_EXLCK, F_GETLEASE, F_GETLK64, F_GETSIG, F_GET_SEALS, F_NOTIFY, F_OFD_GETLK,
                     F_OFD_SETLK, F_OFD_SETLKW, F_SEAL_GROW, F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_WRITE, F_SETLEASE,
                     F_SETLK64, F_SETLKW64, F_SETSIG, F_SHLCK, LOCK_MAND, LOCK_READ, LOCK_RW, LOCK_WRITE);
    module.function("fcntl(fd, cmd, arg=0, /)", control_file);
    module.function("ioctl(fd, request, arg=0, mutate_flag=True, /)", control_device);
    module.function("flock(fd, operation, /)", lock_file);
    module.function("lockf(fd, cmd, len=0, start=0, whence=0, /)", lock_range);
}

const BuiltinModule fcntl_module{"fcntl", define_module};

}  // namespace
}  // namespace skerry::py
