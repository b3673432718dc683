// `posix`: opening, copying and closing descriptors, and their flags and locks.
#include <linux/memfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/posix/files.hpp"
#include "modules/support/file_locks.hpp"

namespace skerry::py {
namespace {

Result<Size> open_file(Context& cx, const Path& path, int flags, int mode, BaseFolder folder) {
    return open_path(cx, base_descriptor(folder), path.c_str(), flags, mode, path.given);
}

Result<Size> open_memory_file(Context& cx, const Path& name, unsigned flags) {
    return number_from<memfd_create>(cx, name.c_str(), flags);
}

New<> open_pipe(Context& cx, int flags) {
    int ends[2];
    TRY(effect_of<pipe2>(cx, +ends, flags));
    return pack(cx, ends[0], ends[1]);
}

// Linux has let go of the descriptor even if a signal interrupts the call, so it must not be repeated.
Status close_descriptor(Context& cx, int descriptor) {
    if (close(descriptor) != 0 && errno != EINTR) return raise_os_error(cx, errno);
    return ok;
}

void close_descriptors(Context& /*cx*/, int first, int end) {
    if (first >= 0 && first < end) close_range(first, end - 1, 0);
}

Result<Size> duplicate(Context& cx, int descriptor) { return number_from<fcntl>(cx, descriptor, F_DUPFD_CLOEXEC, 0); }

Result<Size> duplicate_to(Context& cx, int from, int to, bool inheritable) {
    if (inheritable) return number_from<dup2>(cx, from, to);
    return number_from<dup3>(cx, from, to, O_CLOEXEC);
}

// `get` and `set` are the commands of fcntl(2) for the word that holds the flag.
template <int get, int flag>
Result<bool> lacks_flag(Context& cx, int descriptor) {
    const Size flags = TRY(number_from<fcntl>(cx, descriptor, get));
    return (flags & flag) == 0;
}

Status change_flag(Context& cx, int descriptor, int get, int set, int flag, bool on) {
    const auto flags = static_cast<int>(TRY(number_from<fcntl>(cx, descriptor, get)));
    const int changed = on ? flags | flag : flags & ~flag;
    return effect_of<fcntl>(cx, descriptor, set, changed);
}

Status set_inheritable(Context& cx, int descriptor, bool inheritable) {
    return change_flag(cx, descriptor, F_GETFD, F_SETFD, FD_CLOEXEC, !inheritable);
}

Status set_blocking(Context& cx, int descriptor, bool blocks) {
    ++cx.interpreter.state<DescriptorChanges>().count;
    return change_flag(cx, descriptor, F_GETFL, F_SETFL, O_NONBLOCK, !blocks);
}

Status lock_from_position(Context& cx, int descriptor, int command, Size length) {
    if (command != F_LOCK) return effect_of<lockf>(cx, descriptor, command, length);
    return acquire_file_lock(cx, true, [&] { return lockf(descriptor, F_TLOCK, length); });
}

template <auto call>
Status write_to_disk(Context& cx, Value file) {
    const int descriptor = TRY(descriptor_of(cx, file));
    return synchronize(cx, call, descriptor);
}

void write_all_to_disk(Context& cx) {
    run_aside(cx, [] { sync(); });
}

void define_descriptors(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, O_RDONLY, O_WRONLY, O_RDWR, O_APPEND, O_CREAT, O_EXCL, O_TRUNC, O_NONBLOCK, O_NDELAY,
                     O_SYNC, O_DSYNC, O_NOCTTY, O_CLOEXEC, O_DIRECTORY, O_NOFOLLOW, O_TMPFILE, O_PATH, O_ACCMODE,
                     O_DIRECT, O_NOATIME, O_ASYNC, O_LARGEFILE, SEEK_DATA, SEEK_HOLE, MFD_CLOEXEC, MFD_ALLOW_SEALING,
                     F_LOCK, F_TLOCK, F_ULOCK, F_TEST, O_FSYNC, O_RSYNC);
    SKERRY_CONSTANTS(module, MFD_HUGETLB, MFD_HUGE_SHIFT, MFD_HUGE_MASK, MFD_HUGE_64KB, MFD_HUGE_512KB, MFD_HUGE_1MB,
                     MFD_HUGE_2MB, MFD_HUGE_8MB, MFD_HUGE_16MB, MFD_HUGE_32MB, MFD_HUGE_256MB, MFD_HUGE_512MB,
                     MFD_HUGE_1GB, MFD_HUGE_2GB, MFD_HUGE_16GB);
    module.function("open(path, flags, mode=0o777, *, dir_fd=None)", open_file);
    module.function("memfd_create(name, flags=1)", open_memory_file);
    module.function("pipe()", [](Context& cx) { return open_pipe(cx, O_CLOEXEC); });
    module.function("pipe2(flags, /)", open_pipe);
    module.function("close(fd)", close_descriptor);
    module.function("closerange(fd_low, fd_high, /)", close_descriptors);
    module.function("dup(fd, /)", duplicate);
    module.function("dup2(fd, fd2, inheritable=True)", duplicate_to);
    module.function("get_inheritable(fd, /)", lacks_flag<F_GETFD, FD_CLOEXEC>);
    module.function("set_inheritable(fd, inheritable, /)", set_inheritable);
    module.function("get_blocking(fd, /)", lacks_flag<F_GETFL, O_NONBLOCK>);
    module.function("set_blocking(fd, blocking, /)", set_blocking);
    module.function("lseek(fd, position, how, /)", number_from<lseek, int, Size, int>);
    module.function("lockf(fd, command, length, /)", lock_from_position);
    module.function("fsync(fd)", write_to_disk<fsync>);
    module.function("fdatasync(fd)", write_to_disk<fdatasync>);
    module.function("sync()", write_all_to_disk);
}

const BuiltinModule descriptors{"posix", define_descriptors};

}  // namespace
}  // namespace skerry::py
