// `posix`: descriptors, files and folders.
#include <dirent.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <memory>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "interp/clock.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {
namespace {

struct StatResult;
struct TerminalSize;
using Folder = Optional<int>;  // `dir_fd`

int at(Folder folder) { return folder.value_or(AT_FDCWD); }
int link_flag(bool follow) { return follow ? 0 : AT_SYMLINK_NOFOLLOW; }

template <class Call>
Status perform(Context& cx, Call call, Value filename = {}, Value second = {}) {
    TRY(file_call(cx, call, filename, second));
    return ok;
}

New<> name_like(Context& cx, bool as_bytes, std::string_view name) {
    return as_bytes ? New<>(make_bytes(cx, name)) : New<>(decode_file_name(cx, name));
}

New<> status_of(Context& cx, const PathOrDescriptor& path, Folder folder, bool follow) {
    struct stat s {};
    TRY(perform(
        cx,
        [&] {
            return path.descriptor >= 0 ? fstat(path.descriptor, &s)
                                        : fstatat(at(folder), path.c_str(), &s, link_flag(follow));
        },
        path.given));
    const auto seconds = [](timespec time) {
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
    };
    const auto exactly = [&](timespec time) {
        return make_wide_int(cx, static_cast<__int128>(time.tv_sec) * interp::second + time.tv_nsec);
    };
    return pack_struct_sequence<StatResult>(
        cx, s.st_mode, s.st_ino, s.st_dev, s.st_nlink, s.st_uid, s.st_gid, s.st_size, s.st_atime, s.st_mtime,
        s.st_ctime, seconds(s.st_atim), seconds(s.st_mtim), seconds(s.st_ctim), exactly(s.st_atim), exactly(s.st_mtim),
        exactly(s.st_ctim), s.st_blksize, s.st_blocks, s.st_rdev);
}

// Calls `Status action(Value name, const dirent64&)` for each entry.
template <class Action>
Status for_each_entry(Context& cx, const PathOrDescriptor& path, Action action) {
    const int descriptor = static_cast<int>(TRY(file_call(
        cx,
        [&] {
            return openat(path.descriptor >= 0 ? path.descriptor : AT_FDCWD, path.descriptor >= 0 ? "." : path.c_str(),
                          O_DIRECTORY | O_CLOEXEC);
        },
        path.given)));
    const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { close(*open); });
    alignas(dirent64) char batch[8192];
    const auto read_batch = [&] {
        const Size size = getdents64(descriptor, batch, sizeof batch);
        return size < 0 && errno == ENOENT ? 0 : size;  // a folder that has been removed is empty
    };
    while (const Size size = TRY(file_call(cx, read_batch, path.given))) {
        for (const char* next = batch; next < batch + size;) {
            const auto& entry = *reinterpret_cast<const dirent64*>(next);
            const std::string_view name = entry.d_name;
            if (name != "." && name != "..") TRY(action(TRY(name_like(cx, path.wants_bytes, name)), entry));
            next += entry.d_reclen;
        }
    }
    return ok;
}

struct DirEntry : Object {
    Ref<> name, path;
    Ref<Bytes> location;
    Folder folder;
    std::uint64_t inode = 0;
    int kind = 0;
};

New<> entry_status(Context& cx, DirEntry& self, bool follow) {
    return status_of(cx, {{self.path, self.location}}, self.folder, follow);
}

template <int kind>
Result<bool> entry_is(Context& cx, DirEntry& self, bool follow) {
    if (self.kind != DT_UNKNOWN && (self.kind != DT_LNK || !follow)) return self.kind == kind;
    New<> status = entry_status(cx, self, follow);
    if (status.failed() && catch_error<FileNotFoundError>(cx)) return false;
    return IFTODT(TRY(status).as<Tuple>()[0].as_small()) == kind;
}

// The folder is read at once, so nothing stays open.
struct Scan : Object {
    Ref<> entries;
};

New<> scan(Context& cx, const PathOrDescriptor& path) {
    const Ref<List> entries = TRY(make<List>(cx));
    const std::string_view base = path.c_str();
    TRY(for_each_entry(cx, path, [&](Value name, const dirent64& found) -> Status {
        Ref<DirEntry> entry = TRY(make<DirEntry>(cx));
        entry->name = name;
        entry->location =
            TRY(make_bytes(cx, std::string(base) + (base.empty() || base.ends_with('/') ? "" : "/") + found.d_name));
        entry->path = TRY(name_like(cx, path.wants_bytes, entry->location->view()));
        entry->folder = {path.descriptor, path.descriptor >= 0};
        entry->inode = found.d_ino;
        entry->kind = found.d_type;
        return entries->append(cx, entry);
    }));
    Ref<Scan> made = TRY(make<Scan>(cx));
    made->entries = TRY(iterate(cx, entries));
    return made;
}

Status set_times(Context& cx, const PathOrDescriptor& path, Tuple* seconds, Tuple* nanoseconds, Folder folder,
                 bool follow) {
    timespec times[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
    const Tuple* given = seconds != nullptr ? seconds : nanoseconds;
    if (seconds != nullptr && nanoseconds != nullptr)
        return raise<ValueError>(cx, "utime: you may specify either 'times' or 'ns' but not both");
    if (given != nullptr && given->size != 2)
        return raise<TypeError>(cx, "utime: 'times' must be either a tuple of two ints or None");
    for (int index = 0; given != nullptr && index < 2; ++index) {
        const Size time = TRY(to_int64(
            cx, seconds != nullptr
                    ? TRY(to_int(cx, TRY(make_float(cx, std::floor(TRY(to_double(cx, (*given)[index])) * 1e9)))))
                    : (*given)[index]));
        times[index] = {time / interp::second - (time % interp::second < 0 ? 1 : 0),
                        (time % interp::second + interp::second) % interp::second};
    }
    return perform(
        cx,
        [&] {
            return path.descriptor >= 0 ? futimens(path.descriptor, times)
                                        : utimensat(at(folder), path.c_str(), times, link_flag(follow));
        },
        path.given);
}

Status change_mode(Context& cx, const PathOrDescriptor& path, int mode, Folder folder, bool follow) {
    bool is_link = false;  // which has no mode of its own
    const auto change = [&] {
        const int result = path.descriptor >= 0 ? fchmod(path.descriptor, mode)
                                                : fchmodat(at(folder), path.c_str(), mode, link_flag(follow));
        is_link = result != 0 && !follow && errno == ENOTSUP;
        return is_link ? 0 : result;
    };
    TRY(perform(cx, change, path.given));
    return is_link ? raise<NotImplementedError>(cx, "chmod: follow_symlinks unavailable on this platform") : ok;
}

Status change_length(Context& cx, const PathOrDescriptor& path, Size size) {
    const auto change = [&] {
        return path.descriptor >= 0 ? ftruncate(path.descriptor, size) : truncate(path.c_str(), size);
    };
    return perform(cx, change, path.given);
}

Status change_flag(Context& cx, int descriptor, int get, int set, int flag, bool on) {
    const auto flags = static_cast<int>(TRY(system_call(cx, [&] { return fcntl(descriptor, get); })));
    return effect_of<fcntl>(cx, descriptor, set, on ? flags | flag : flags & ~flag);
}

template <bool as_bytes>
New<> working_folder(Context& cx) {
    char path[PATH_MAX];
    return getcwd(path, sizeof path) != nullptr ? name_like(cx, as_bytes, path) : raise_os_error(cx, errno);
}

const BuiltinType<StatResult, StructSequence> stat_type{
    "os.stat_result", type_for<Tuple>, [](TypeBuilder& type) {
        define_struct_sequence(
            type, "st_mode st_ino st_dev st_nlink st_uid st_gid st_size _ _ _",
            "st_atime st_mtime st_ctime st_atime_ns st_mtime_ns st_ctime_ns st_blksize st_blocks st_rdev");
    }};
const BuiltinType<TerminalSize, StructSequence> terminal_type{
    "os.terminal_size", type_for<Tuple>, [](TypeBuilder& type) { define_struct_sequence(type, "columns lines"); }};

const BuiltinType<DirEntry> entry_type{
    "posix.DirEntry", [](TypeBuilder& type) {
        type.generic();
        type.field("name", &DirEntry::name);
        type.field("path", &DirEntry::path);
        type.method("__fspath__()", [](Context&, DirEntry& self) { return Value(self.path); });
        type.method("inode()", [](Context&, DirEntry& self) { return self.inode; });
        type.method("stat(*, follow_symlinks=True)", entry_status);
        type.method("is_dir(*, follow_symlinks=True)", entry_is<DT_DIR>);
        type.method("is_file(*, follow_symlinks=True)", entry_is<DT_REG>);
        type.method("is_symlink()", [](Context& cx, DirEntry& self) { return entry_is<DT_LNK>(cx, self, false); });
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<DirEntry {}>", Repr{self.as<DirEntry>().name});
        };
    }};

const BuiltinType<Scan> scan_type{
    "posix.ScandirIterator", [](TypeBuilder& type) {
        type.iterator([](Context& cx, Value self) {
            return self.as<Scan>().entries.empty() ? New<>(Value()) : next_item(cx, self.as<Scan>().entries);
        });
        type.method("__enter__()", [](Context&, Value self) { return self; });
        for (const char* name : {"close(*args)", "__exit__(*args)"})
            type.method(name, [](Context&, Scan& self, Values) { self.entries.reset(); });
    }};

const BuiltinModule posix_module{
    "posix", [](ModuleBuilder& module) {
        module.add_types<StatResult, TerminalSize, DirEntry>();
        module.constant("error", Value(type_for<OSError>));
        SKERRY_CONSTANTS(module, O_RDONLY, O_WRONLY, O_RDWR, O_APPEND, O_CREAT, O_EXCL, O_TRUNC, O_NONBLOCK, O_NDELAY,
                         O_SYNC, O_DSYNC, O_NOCTTY, O_CLOEXEC, O_DIRECTORY, O_NOFOLLOW, O_TMPFILE, O_PATH, O_ACCMODE,
                         F_OK, R_OK, W_OK, X_OK);
        module.add("_have_functions",
                   pack(module.cx, "HAVE_FACCESSAT", "HAVE_FCHDIR", "HAVE_FCHOWN", "HAVE_FCHOWNAT", "HAVE_FPATHCONF",
                        "HAVE_FSTATVFS", "HAVE_FTRUNCATE", "HAVE_LCHOWN", "HAVE_FCHMOD", "HAVE_FCHMODAT",
                        "HAVE_FDOPENDIR", "HAVE_FEXECVE", "HAVE_FSTATAT", "HAVE_FUTIMENS", "HAVE_LINKAT", "HAVE_LSTAT",
                        "HAVE_MKDIRAT", "HAVE_MKFIFOAT", "HAVE_MKNODAT", "HAVE_OPENAT", "HAVE_READLINKAT",
                        "HAVE_RENAMEAT", "HAVE_SYMLINKAT", "HAVE_UNLINKAT", "HAVE_UTIMENSAT"));
        module.function("fspath(path)", file_system_path);
        module.function("stat(path, *, dir_fd=None, follow_symlinks=True)", status_of);
        module.function("lstat(path, *, dir_fd=None)", [](Context& cx, const Path& path, Folder folder) {
            return status_of(cx, {path}, folder, false);
        });
        module.function("fstat(fd)", [](Context& cx, int descriptor) {
            return descriptor < 0 ? raise_os_error(cx, EBADF) : status_of(cx, {{}, descriptor}, {}, true);
        });
        module.function("access(path, mode, *, dir_fd=None, effective_ids=False, follow_symlinks=True)",
                        [](Context& cx, const Path& path, int mode, Folder folder, bool effective, bool follow) {
                            const int flags = link_flag(follow) | (effective ? AT_EACCESS : 0);
                            return call_on_file(cx, [&] { return faccessat(at(folder), path.c_str(), mode, flags); }) ==
                                   0;
                        });
        module.function("scandir(path=None)", scan);
        module.function("listdir(path=None)", [](Context& cx, const PathOrDescriptor& path) -> New<> {
            Ref<List> names = TRY(make<List>(cx));
            TRY(for_each_entry(cx, path, [&](Value name, const dirent64&) { return names->append(cx, name); }));
            return names;
        });
        module.function("getcwd()", working_folder<false>);
        module.function("getcwdb()", working_folder<true>);
        module.function("chdir(path)", [](Context& cx, const PathOrDescriptor& path) {
            return perform(
                cx, [&] { return path.descriptor >= 0 ? fchdir(path.descriptor) : chdir(path.c_str()); }, path.given);
        });
        module.function("mkdir(path, mode=0o777, *, dir_fd=None)",
                        [](Context& cx, const Path& path, int mode, Folder folder) {
                            return perform(
                                cx, [&] { return mkdirat(at(folder), path.c_str(), mode); }, path.given);
                        });
        module.function("mkfifo(path, mode=0o666, *, dir_fd=None)",
                        [](Context& cx, const Path& path, int mode, Folder folder) {
                            return perform(
                                cx, [&] { return mkfifoat(at(folder), path.c_str(), mode); }, path.given);
                        });
        module.function("mknod(path, mode=0o600, device=0, *, dir_fd=None)",
                        [](Context& cx, const Path& path, int mode, dev_t device, Folder folder) {
                            return perform(
                                cx, [&] { return mknodat(at(folder), path.c_str(), mode, device); }, path.given);
                        });
        module.function("rmdir(path, *, dir_fd=None)", [](Context& cx, const Path& path, Folder folder) {
            return perform(
                cx, [&] { return unlinkat(at(folder), path.c_str(), AT_REMOVEDIR); }, path.given);
        });
        module.function("unlink(path, *, dir_fd=None)", [](Context& cx, const Path& path, Folder folder) {
            return perform(
                cx, [&] { return unlinkat(at(folder), path.c_str(), 0); }, path.given);
        });
        module.function("rename(src, dst, *, src_dir_fd=None, dst_dir_fd=None)",
                        [](Context& cx, const Path& from, const Path& to, Folder first, Folder second) {
                            return perform(
                                cx, [&] { return renameat(at(first), from.c_str(), at(second), to.c_str()); },
                                from.given, to.given);
                        });
        module.alias("remove", "unlink");
        module.alias("replace", "rename");
        module.function("link(src, dst, *, src_dir_fd=None, dst_dir_fd=None, follow_symlinks=True)",
                        [](Context& cx, const Path& from, const Path& to, Folder first, Folder second, bool follow) {
                            return perform(
                                cx,
                                [&] {
                                    return linkat(at(first), from.c_str(), at(second), to.c_str(),
                                                  follow && (first.given || second.given) ? AT_SYMLINK_FOLLOW : 0);
                                },
                                from.given, to.given);
                        });
        module.function("symlink(src, dst, target_is_directory=False, *, dir_fd=None)",
                        [](Context& cx, const Path& from, const Path& to, bool, Folder folder) {
                            return perform(
                                cx, [&] { return symlinkat(from.c_str(), at(folder), to.c_str()); }, from.given,
                                to.given);
                        });
        module.function("readlink(path, *, dir_fd=None)", [](Context& cx, const Path& path, Folder folder) -> New<> {
            char target[PATH_MAX];
            return name_like(
                cx, path.wants_bytes,
                {target, target + TRY(file_call(
                                      cx, [&] { return readlinkat(at(folder), path.c_str(), target, sizeof target); },
                                      path.given))});
        });
        module.function("chmod(path, mode, *, dir_fd=None, follow_symlinks=True)", change_mode);
        module.function("truncate(path, length)", change_length);
        module.function("fchmod(fd, mode)", [](Context& cx, const PathOrDescriptor& file, int mode) {
            return change_mode(cx, file, mode, {}, true);
        });
        module.function("ftruncate(fd, length, /)", change_length);
        module.function("utime(path, times=None, *, ns=<absent>, dir_fd=None, follow_symlinks=True)", set_times);
        module.function("umask(mask, /)", [](Context&, int mask) { return umask(mask); });
        module.function("open(path, flags, mode=0o777, *, dir_fd=None)",
                        [](Context& cx, const Path& path, int flags, int mode, Folder folder) {
                            return open_path(cx, at(folder), path.c_str(), flags, mode, path.given);
                        });
        module.function("close(fd)", [](Context& cx, int descriptor) {
            return close(descriptor) == 0 || errno == EINTR ? ok : raise_os_error(cx, errno);
        });
        module.function("lseek(fd, position, how, /)", [](Context& cx, int descriptor, Size offset, int whence) {
            return system_call(cx, [&] { return lseek(descriptor, offset, whence); });
        });
        module.function("fsync(fd)", [](Context& cx, int descriptor) { return synchronize(cx, fsync, descriptor); });
        module.function("dup(fd, /)", [](Context& cx, int descriptor) {
            return system_call(cx, [&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); });
        });
        module.function("dup2(fd, fd2, inheritable=True)", [](Context& cx, int from, int to, bool inheritable) {
            return system_call(cx, [&] { return inheritable ? dup2(from, to) : dup3(from, to, O_CLOEXEC); });
        });
        module.function("pipe()", [](Context& cx) -> New<> {
            int ends[2];
            TRY(effect_of<pipe2>(cx, +ends, O_CLOEXEC));
            return pack(cx, ends[0], ends[1]);
        });
        module.function("isatty(fd, /)", [](Context&, int descriptor) { return isatty(descriptor) != 0; });
        module.function("get_inheritable(fd, /)", [](Context& cx, int descriptor) -> Result<bool> {
            return (TRY(system_call(cx, [&] { return fcntl(descriptor, F_GETFD); })) & FD_CLOEXEC) == 0;
        });
        module.function("get_blocking(fd, /)", [](Context& cx, int descriptor) -> Result<bool> {
            return (TRY(system_call(cx, [&] { return fcntl(descriptor, F_GETFL); })) & O_NONBLOCK) == 0;
        });
        module.function("set_inheritable(fd, inheritable, /)", [](Context& cx, int descriptor, bool on) {
            return change_flag(cx, descriptor, F_GETFD, F_SETFD, FD_CLOEXEC, !on);
        });
        module.function("set_blocking(fd, blocking, /)", [](Context& cx, int descriptor, bool on) {
            ++cx.interpreter.state<DescriptorChanges>().count;
            return change_flag(cx, descriptor, F_GETFL, F_SETFL, O_NONBLOCK, !on);
        });
        module.function("get_terminal_size(fd=1, /)", [](Context& cx, int descriptor) -> New<> {
            winsize size{};
            TRY(effect_of<ioctl>(cx, descriptor, TIOCGWINSZ, &size));
            return pack_struct_sequence<TerminalSize>(cx, size.ws_col, size.ws_row);
        });
    }};

}  // namespace
}  // namespace skerry::py
