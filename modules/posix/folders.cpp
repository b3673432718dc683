// `posix`: listing folders, and the working folder.
#include <dirent.h>
#include <unistd.h>

#include <climits>
#include <memory>

#include "eval/object/prelude.hpp"
#include "modules/posix/files.hpp"

namespace skerry::py {
namespace {

constexpr std::size_t batch_size = 8192;

// A descriptor is opened again, so that listing starts from the top and leaves the caller's position alone.
Result<int> open_folder(Context& cx, const PathOrDescriptor& path) {
    const auto attempt = [&] {
        constexpr int flags = O_DIRECTORY | O_CLOEXEC;
        if (path.is_descriptor()) return openat(path.descriptor, ".", flags);
        return openat(AT_FDCWD, path.c_str(), flags);
    };
    return static_cast<int>(TRY(file_call(cx, attempt, path.given)));
}

// Calls `Status action(Value name, const dirent64&)` for each entry.
template <class Action>
Status for_each_entry(Context& cx, const PathOrDescriptor& path, Action action) {
    const int descriptor = TRY(open_folder(cx, path));
    const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { close(*open); });
    alignas(dirent64) char batch[batch_size];
    const auto read_batch = [&] {
        const Size size = getdents64(descriptor, batch, sizeof batch);
        return size < 0 && errno == ENOENT ? 0 : size;  // a folder that has been removed is empty
    };
    while (true) {
        const Size size = TRY(file_call(cx, read_batch, path.given));
        if (size == 0) return ok;
        for (const char* next = batch; next < batch + size;) {
            const auto& entry = *reinterpret_cast<const dirent64*>(next);
            next += entry.d_reclen;
            const std::string_view spelling = entry.d_name;
            if (spelling == "." || spelling == "..") continue;
            const Ref<> name = TRY(file_name_as(cx, path.wants_bytes, spelling));
            TRY(action(name, entry));
        }
    }
}

New<> list_folder(Context& cx, const PathOrDescriptor& path) {
    Ref<List> names = TRY(make<List>(cx));
    TRY(for_each_entry(cx, path, [&](Value name, const dirent64&) { return names->append(cx, name); }));
    return names;
}

struct DirEntry : Object {
    Ref<> name;
    Ref<> path;
    Ref<Bytes> location;  // `path`, as the system takes it
    BaseFolder folder;
    std::uint64_t inode = 0;
    int kind = 0;  // a DT_ constant
};

New<DirEntry> make_entry(Context& cx, const PathOrDescriptor& folder, Value name, const dirent64& found) {
    std::string location = folder.c_str();
    if (!location.empty() && !location.ends_with('/')) location += '/';
    location += found.d_name;
    Ref<DirEntry> entry = TRY(make<DirEntry>(cx));
    entry->name = name;
    entry->location = TRY(make_bytes(cx, location));
    entry->path = TRY(file_name_as(cx, folder.wants_bytes, location));
    entry->folder = {folder.descriptor, folder.is_descriptor()};
    entry->inode = found.d_ino;
    entry->kind = found.d_type;
    return entry;
}

New<> entry_status(Context& cx, DirEntry& self, bool follow) {
    return file_status(cx, {{self.path, self.location}}, self.folder, follow);
}

// The listing gives the kind for free, unless the file system does not record it or a link must be followed.
template <int kind>
Result<bool> entry_is(Context& cx, DirEntry& self, bool follow) {
    const bool must_ask = self.kind == DT_UNKNOWN || (self.kind == DT_LNK && follow);
    if (!must_ask) return self.kind == kind;
    New<> answer = entry_status(cx, self, follow);
    if (answer.failed() && catch_error<FileNotFoundError>(cx)) return false;
    const Ref<> status = TRY(answer);
    const Size mode = status.as<Tuple>()[0].as_small();
    return IFTODT(mode) == kind;
}

New<Str> entry_repr(Context& cx, Value self) { return format_str(cx, "<DirEntry {}>", Repr{self.as<DirEntry>().name}); }

void define_entry(TypeBuilder& type) {
    type.generic();
    type.field("name", &DirEntry::name);
    type.field("path", &DirEntry::path);
    type.method("__fspath__()", [](Context&, DirEntry& self) { return Value(self.path); });
    type.method("inode()", [](Context&, DirEntry& self) { return self.inode; });
    type.method("stat(*, follow_symlinks=True)", entry_status);
    type.method("is_dir(*, follow_symlinks=True)", entry_is<DT_DIR>);
    type.method("is_file(*, follow_symlinks=True)", entry_is<DT_REG>);
    type.method("is_symlink()", [](Context& cx, DirEntry& self) { return entry_is<DT_LNK>(cx, self, false); });
    type.slots.repr = entry_repr;
}

// The folder is read at once, so nothing stays open.
struct Scan : Object {
    Ref<> entries;  // an iterator; empty once closed
};

New<> scan_folder(Context& cx, const PathOrDescriptor& path) {
    const Ref<List> entries = TRY(make<List>(cx));
    TRY(for_each_entry(cx, path, [&](Value name, const dirent64& found) -> Status {
        const Ref<DirEntry> entry = TRY(make_entry(cx, path, name, found));
        return entries->append(cx, entry);
    }));
    Ref<Scan> scan = TRY(make<Scan>(cx));
    scan->entries = TRY(iterate(cx, entries));
    return scan;
}

New<> next_entry(Context& cx, Value self) {
    const Scan& scan = self.as<Scan>();
    if (scan.entries.empty()) return Value();
    return next_item(cx, scan.entries);
}

void close_scan(Context& /*cx*/, Scan& self, Values /*ignored*/) { self.entries.reset(); }

void define_scan(TypeBuilder& type) {
    type.iterator(next_entry);
    type.method("__enter__()", [](Context&, Value self) { return self; });
    type.method("close(*args)", close_scan);
    type.method("__exit__(*args)", close_scan);
}

template <bool as_bytes>
New<> working_folder(Context& cx) {
    char path[PATH_MAX];
    if (getcwd(path, sizeof path) == nullptr) return raise_os_error(cx, errno);
    return file_name_as(cx, as_bytes, path);
}

Status change_working_folder(Context& cx, const PathOrDescriptor& path) {
    const auto change = [&] { return path.is_descriptor() ? fchdir(path.descriptor) : chdir(path.c_str()); };
    return file_action(cx, change, path.given);
}

void define_folders(ModuleBuilder& module) {
    module.add_type<DirEntry>();
    module.function("listdir(path=None)", list_folder);
    module.function("scandir(path=None)", scan_folder);
    module.function("getcwd()", working_folder<false>);
    module.function("getcwdb()", working_folder<true>);
    module.function("chdir(path)", change_working_folder);
    module.function("fchdir(fd)", effect_of<fchdir, int>);
}

const BuiltinType<DirEntry> entry_type{"posix.DirEntry", define_entry};
const BuiltinType<Scan> scan_type{"posix.ScandirIterator", define_scan};
const BuiltinModule folders{"posix", define_folders};

}  // namespace
}  // namespace skerry::py
