// `posix`: sessions, terminals, and facts about the system.
#include <fcntl.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sysexits.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {
namespace {

struct FileSystemFacts;

Status change_owner(Context& cx, const PathOrDescriptor& path, Size user, Size group, Optional<int> folder,
                    bool follow) {
    TRY(file_call(
        cx,
        [&] {
            return path.descriptor >= 0 ? fchown(path.descriptor, user, group)
                                        : fchownat(folder.value_or(AT_FDCWD), path.c_str(), user, group,
                                                   follow ? 0 : AT_SYMLINK_NOFOLLOW);
        },
        path.given));
    return ok;
}

New<> file_system_facts(Context& cx, const PathOrDescriptor& path) {
    struct statvfs s {};
    TRY(file_call(
        cx, [&] { return path.descriptor >= 0 ? fstatvfs(path.descriptor, &s) : statvfs(path.c_str(), &s); },
        path.given));
    return pack_struct_sequence<FileSystemFacts>(cx, s.f_bsize, s.f_frsize, s.f_blocks, s.f_bfree, s.f_bavail,
                                                 s.f_files, s.f_ffree, s.f_favail, s.f_flag, s.f_namemax, s.f_fsid);
}

New<> name_from(Context& cx, int error, const char* name) {
    return error != 0 ? raise_os_error(cx, error) : New<>(decode_file_name(cx, name));
}

void define_facts(ModuleBuilder& module) {
    module.add_type<FileSystemFacts>();
    SKERRY_CONSTANTS(module, EX_OK, EX_USAGE, EX_DATAERR, EX_NOINPUT, EX_NOUSER, EX_NOHOST, EX_UNAVAILABLE, EX_SOFTWARE,
                     EX_OSERR, EX_OSFILE, EX_CANTCREAT, EX_IOERR, EX_TEMPFAIL, EX_PROTOCOL, EX_NOPERM, EX_CONFIG,
                     ST_RDONLY, ST_NOSUID, GRND_NONBLOCK, GRND_RANDOM, SEEK_DATA, SEEK_HOLE, MFD_CLOEXEC,
                     MFD_ALLOW_SEALING, O_DIRECT, O_NOATIME, O_ASYNC, O_LARGEFILE);
    module.function("major(device, /)", [](Context&, dev_t device) { return major(device); });
    module.function("minor(device, /)", [](Context&, dev_t device) { return minor(device); });
    module.function("makedev(major, minor, /)", [](Context&, int high, int low) { return makedev(high, low); });
    module.function("device_encoding(fd)",
                    [](Context&, int descriptor) { return isatty(descriptor) != 0 ? &"utf-8"_name : nullptr; });
    module.function("sched_yield()", [](Context& cx) { WithoutGil{cx}, sched_yield(); });
    module.function("getrandom(size, flags=0)", [](Context& cx, Size size, int flags) -> New<> {
        if (size < 0) return raise_os_error(cx, EINVAL);
        Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
        return truncate_bytes(cx, bytes, TRY(number_from<getrandom>(cx, bytes->data, size, flags)));
    });
}

void define_actions(ModuleBuilder& module) {
    module.function("chown(path, uid, gid, *, dir_fd=None, follow_symlinks=True)", change_owner);
    module.function("fchown(fd, uid, gid)", [](Context& cx, const PathOrDescriptor& file, Size user, Size group) {
        return change_owner(cx, file, user, group, {}, true);
    });
    module.function("lchown(path, uid, gid)", [](Context& cx, const Path& path, Size user, Size group) {
        return change_owner(cx, {path}, user, group, {}, false);
    });
    module.function("statvfs(path)", file_system_facts);
    module.function("fstatvfs(fd, /)", file_system_facts);
    module.function("fchdir(fd)", effect_of<fchdir, int>);
    module.function("fdatasync(fd)",
                    [](Context& cx, int descriptor) { return synchronize(cx, fdatasync, descriptor); });
    module.function("closerange(fd_low, fd_high, /)", [](Context&, int low, int high) {
        if (low >= 0 && low < high) close_range(low, high - 1, 0);
    });
    module.function("pipe2(flags, /)", [](Context& cx, int flags) -> New<> {
        int ends[2];
        TRY(effect_of<pipe2>(cx, +ends, flags));
        return pack(cx, ends[0], ends[1]);
    });
    module.function("openpty()", [](Context& cx) -> New<> {
        int ends[2];
        TRY(effect_of<openpty>(cx, ends + 0, ends + 1, nullptr, nullptr, nullptr));
        for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
        return pack(cx, ends[0], ends[1]);
    });
    module.function("ttyname(fd, /)", [](Context& cx, int descriptor) {
        char name[PATH_MAX];
        return name_from(cx, ttyname_r(descriptor, name, sizeof name), name);
    });
    module.function("ctermid()", [](Context& cx) {
        char name[L_ctermid];
        return decode_file_name(cx, ctermid(name));
    });
    module.function("getlogin()", [](Context& cx) {
        char name[LOGIN_NAME_MAX];
        return name_from(cx, getlogin_r(name, sizeof name), name);
    });
    module.function("getloadavg()", [](Context& cx) -> New<> {
        double loads[3];
        TRY(effect_of<getloadavg>(cx, +loads, 3));
        return pack(cx, loads[0], loads[1], loads[2]);
    });
    module.function("setpgrp()", effect_of<setpgrp>);
    module.function("sync()", [](Context& cx) { run_aside(cx, [] { sync(); }); });
    module.function("memfd_create(name, flags=1)", [](Context& cx, const Path& name, unsigned flags) {
        return number_from<memfd_create>(cx, name.c_str(), flags);
    });
    module.function("getpgrp()", number_from<getpgrp>);
    module.function("getpgid(pid)", number_from<getpgid, int>);
    module.function("setpgid(pid, pgrp, /)", effect_of<setpgid, int, int>);
    module.function("getsid(pid, /)", number_from<getsid, int>);
    module.function("setsid()", effect_of<setsid>);
    module.function("tcgetpgrp(fd, /)", number_from<tcgetpgrp, int>);
    module.function("tcsetpgrp(fd, pgid, /)", effect_of<tcsetpgrp, int, int>);
    module.function("abort()", [](Context&) { std::abort(); });
}

const BuiltinType<FileSystemFacts, StructSequence> facts_type{
    "os.statvfs_result", type_for<Tuple>, [](TypeBuilder& type) {
        define_struct_sequence(
            type, "f_bsize f_frsize f_blocks f_bfree f_bavail f_files f_ffree f_favail f_flag f_namemax", "f_fsid");
    }};
const BuiltinModule facts{"posix", define_facts};
const BuiltinModule actions{"posix", define_actions};

}  // namespace
}  // namespace skerry::py
