// `posix`: reading and changing what is recorded about a file, such as its mode, owner, times and length.
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cmath>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "interp/clock.hpp"
#include "modules/posix/files.hpp"
#include "modules/support/ids.hpp"

namespace skerry::py {
namespace {

struct StatResult;
struct FileSystemFacts;

double in_seconds(timespec time) {
    constexpr double nanosecond = 1e-9;
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * nanosecond;
}

New<> in_nanoseconds(Context& cx, timespec time) {
    return make_wide_int(cx, static_cast<__int128>(time.tv_sec) * interp::second + time.tv_nsec);
}

New<> describe_status(Context& cx, const struct stat& file) {
    return pack_struct_sequence<StatResult>(
        cx, file.st_mode, file.st_ino, file.st_dev, file.st_nlink, file.st_uid, file.st_gid, file.st_size,
        file.st_atime, file.st_mtime, file.st_ctime, in_seconds(file.st_atim), in_seconds(file.st_mtim),
        in_seconds(file.st_ctim), in_nanoseconds(cx, file.st_atim), in_nanoseconds(cx, file.st_mtim),
        in_nanoseconds(cx, file.st_ctim), file.st_blksize, file.st_blocks, file.st_rdev);
}

New<> link_status(Context& cx, const Path& path, BaseFolder folder) { return file_status(cx, {path}, folder, false); }

New<> descriptor_status(Context& cx, int descriptor) {
    if (descriptor < 0) return raise_os_error(cx, EBADF);
    return file_status(cx, {{}, descriptor}, {}, true);
}

New<> file_system_facts(Context& cx, const PathOrDescriptor& path) {
    struct statvfs facts {};
    const auto ask = [&] {
        if (path.is_descriptor()) return fstatvfs(path.descriptor, &facts);
        return statvfs(path.c_str(), &facts);
    };
    TRY(file_action(cx, ask, path.given));
    return pack_struct_sequence<FileSystemFacts>(cx, facts.f_bsize, facts.f_frsize, facts.f_blocks, facts.f_bfree,
                                                 facts.f_bavail, facts.f_files, facts.f_ffree, facts.f_favail,
                                                 facts.f_flag, facts.f_namemax, facts.f_fsid);
}

bool has_access(Context& cx, const Path& path, int mode, BaseFolder folder, bool effective, bool follow) {
    const int flags = link_flag(follow) | (effective ? AT_EACCESS : 0);
    const auto ask = [&] { return faccessat(base_descriptor(folder), path.c_str(), mode, flags); };
    return call_on_file(cx, ask) == 0;
}

// The whole seconds go by way of a Python int, which gives the errors for a NaN, an infinity and too large a number.
Result<timespec> time_from_seconds(Context& cx, Value given) {
    if (!is_float(given)) return timespec{TRY(to_int64(cx, given)), 0};
    const double seconds = TRY(to_double(cx, given));
    const double whole = std::floor(seconds);
    const Ref<> rounded = TRY(make_float(cx, whole));
    const Ref<> integer = TRY(to_int(cx, rounded));
    const Size count = TRY(to_int64(cx, integer));
    const auto nanoseconds = static_cast<Size>((seconds - whole) * interp::second);
    return timespec{count, smaller(nanoseconds, interp::second - 1)};
}

Result<timespec> time_from_nanoseconds(Context& cx, Value given) {
    const Ref<> divide = TRY(find_builtin(cx, "divmod"_name));
    const Ref<> answer = TRY(call(cx, divide, given, Value::small(interp::second)));
    const Tuple* parts = cast<Tuple>(answer);
    if (parts == nullptr || parts->size != 2) {
        return raise<TypeError>(cx, "{}.__divmod__() must return a 2-tuple, not {}", type_name(given),
                                type_name(answer));
    }
    const Size seconds = TRY(to_int64(cx, (*parts)[0]));
    const Size nanoseconds = TRY(to_int64(cx, (*parts)[1]));
    return timespec{seconds, nanoseconds};
}

Result<timespec> parse_time(Context& cx, Value given, bool is_in_seconds) {
    return is_in_seconds ? time_from_seconds(cx, given) : time_from_nanoseconds(cx, given);
}

// For the functions that take only a descriptor.
Result<PathOrDescriptor> open_file(Context& cx, int descriptor) {
    if (descriptor < 0) return raise_os_error(cx, EBADF);
    return PathOrDescriptor{{}, descriptor};
}

// Calls a function that takes a path or a descriptor, and then the rest.
template <auto function, class... Rest>
New<> on_descriptor(Context& cx, int descriptor, Rest... rest) {
    const PathOrDescriptor file = TRY(open_file(cx, descriptor));
    return to_python(cx, function(cx, file, rest...));
}

Status change_times(Context& cx, const PathOrDescriptor& path, Tuple* seconds, Tuple* nanoseconds, BaseFolder folder,
                    bool follow) {
    if (seconds != nullptr && nanoseconds != nullptr)
        return raise<ValueError>(cx, "utime: you may specify either 'times' or 'ns' but not both");
    timespec times[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};  // of access, and of modification
    const bool is_in_seconds = seconds != nullptr;
    if (const Tuple* given = is_in_seconds ? seconds : nanoseconds) {
        if (given->size != 2) return raise<TypeError>(cx, "utime: 'times' must be either a tuple of two ints or None");
        times[0] = TRY(parse_time(cx, (*given)[0], is_in_seconds));
        times[1] = TRY(parse_time(cx, (*given)[1], is_in_seconds));
    }
    const auto change = [&] {
        if (path.is_descriptor()) return futimens(path.descriptor, times);
        return utimensat(base_descriptor(folder), path.c_str(), times, link_flag(follow));
    };
    return file_action(cx, change, path.given);
}

Status change_mode(Context& cx, const PathOrDescriptor& path, int mode, BaseFolder folder, bool follow) {
    bool is_link = false;  // which has no mode of its own
    const auto change = [&] {
        const int result = path.is_descriptor()
                               ? fchmod(path.descriptor, mode)
                               : fchmodat(base_descriptor(folder), path.c_str(), mode, link_flag(follow));
        is_link = result != 0 && !follow && errno == ENOTSUP;
        return is_link ? 0 : result;
    };
    TRY(file_action(cx, change, path.given));
    if (is_link) return raise<NotImplementedError>(cx, "chmod: follow_symlinks unavailable on this platform");
    return ok;
}

Status change_descriptor_mode(Context& cx, const PathOrDescriptor& file, int mode) {
    return change_mode(cx, file, mode, {}, true);
}

Status change_owner(Context& cx, const PathOrDescriptor& path, Id user, Id group, BaseFolder folder, bool follow) {
    const auto change = [&] {
        if (path.is_descriptor()) return fchown(path.descriptor, user, group);
        return fchownat(base_descriptor(folder), path.c_str(), user, group, link_flag(follow));
    };
    return file_action(cx, change, path.given);
}

Status change_descriptor_owner(Context& cx, const PathOrDescriptor& file, Id user, Id group) {
    return change_owner(cx, file, user, group, {}, true);
}

Status change_link_owner(Context& cx, const Path& path, Id user, Id group) {
    return change_owner(cx, {path}, user, group, {}, false);
}

Status change_length(Context& cx, const PathOrDescriptor& path, Size size) {
    const auto change = [&] {
        if (path.is_descriptor()) return ftruncate(path.descriptor, size);
        return truncate(path.c_str(), size);
    };
    return file_action(cx, change, path.given);
}

// One that a program has made from ten numbers has only the whole seconds.
template <Size which>
Value precise_time(Context& /*cx*/, Value status) {
    const auto& self = status.as<StructSequence>();
    constexpr Size first_whole = 7;
    const Value precise = self.field(self.size + which);
    return precise.is_none() ? Value(self.field(first_whole + which)) : precise;
}

void define_status(TypeBuilder& type) {
    define_struct_sequence(
        type, "st_mode st_ino st_dev st_nlink st_uid st_gid st_size _ _ _",
        "st_atime st_mtime st_ctime st_atime_ns st_mtime_ns st_ctime_ns st_blksize st_blocks st_rdev");
    type.property("st_atime", precise_time<0>);
    type.property("st_mtime", precise_time<1>);
    type.property("st_ctime", precise_time<2>);
}

void define_file_system_facts(TypeBuilder& type) {
    define_struct_sequence(type, "f_bsize f_frsize f_blocks f_bfree f_bavail f_files f_ffree f_favail f_flag f_namemax",
                           "f_fsid");
}

void define_metadata(ModuleBuilder& module) {
    module.add_types<StatResult, FileSystemFacts>();
    SKERRY_CONSTANTS(module, F_OK, R_OK, W_OK, X_OK, ST_RDONLY, ST_NOSUID, ST_APPEND, ST_MANDLOCK, ST_NOATIME, ST_NODEV,
                     ST_NODIRATIME, ST_NOEXEC, ST_RELATIME, ST_SYNCHRONOUS, ST_WRITE);
    module.function("stat(path, *, dir_fd=None, follow_symlinks=True)", file_status);
    module.function("lstat(path, *, dir_fd=None)", link_status);
    module.function("fstat(fd)", descriptor_status);
    module.function("statvfs(path)", file_system_facts);
    module.function("fstatvfs(fd, /)", on_descriptor<file_system_facts>);
    module.function("access(path, mode, *, dir_fd=None, effective_ids=False, follow_symlinks=True)", has_access);
    module.function("utime(path, times=None, *, ns=<absent>, dir_fd=None, follow_symlinks=True)", change_times);
    module.function("chmod(path, mode, *, dir_fd=None, follow_symlinks=True)", change_mode);
    module.function("fchmod(fd, mode)", on_descriptor<change_descriptor_mode, int>);
    module.function("chown(path, uid, gid, *, dir_fd=None, follow_symlinks=True)", change_owner);
    module.function("fchown(fd, uid, gid)", on_descriptor<change_descriptor_owner, Id, Id>);
    module.function("lchown(path, uid, gid)", change_link_owner);
    module.function("truncate(path, length)", change_length);
    module.function("ftruncate(fd, length, /)", on_descriptor<change_length, Size>);
    module.function("umask(mask, /)", [](Context&, int mask) { return umask(mask); });
}

const BuiltinType<StatResult, StructSequence> status_type{"os.stat_result", type_for<Tuple>, define_status};
const BuiltinType<FileSystemFacts, StructSequence> facts_type{"os.statvfs_result", type_for<Tuple>,
                                                              define_file_system_facts};
const BuiltinModule metadata{"posix", define_metadata};

}  // namespace

New<> file_status(Context& cx, const PathOrDescriptor& path, BaseFolder folder, bool follow) {
    struct stat status {};
    const auto ask = [&] {
        if (path.is_descriptor()) return fstat(path.descriptor, &status);
        return fstatat(base_descriptor(folder), path.c_str(), &status, link_flag(follow));
    };
    TRY(file_action(cx, ask, path.given));
    return describe_status(cx, status);
}

}  // namespace skerry::py
