// `posix`: listing folders, and the working folder.
#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/posix/files.hpp"
#include "modules/support/owned_descriptor.hpp"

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

// Calls `Status action(const dirent64&)` for the next few entries. False at the end. `path` is for errors.
template <class Action>
Result<bool> read_entries(Context& cx, int descriptor, Value path, Action action) {
    alignas(dirent64) char batch[batch_size];
    const auto read_batch = [&] {
        const Size size = getdents64(descriptor, batch, sizeof batch);
        return size < 0 && errno == ENOENT ? 0 : size;  // a folder that has been removed is empty
    };
    const Size size = TRY(file_call(cx, read_batch, path));
    for (const char* next = batch; next < batch + size;) {
        const auto& entry = *reinterpret_cast<const dirent64*>(next);
        next += entry.d_reclen;
        const std::string_view spelling = entry.d_name;
        if (spelling != "." && spelling != "..") TRY(action(entry));
    }
    return size > 0;
}

New<> list_folder(Context& cx, const PathOrDescriptor& path) {
    Ref<List> names = TRY(make<List>(cx));
    const auto add_name = [&](const dirent64& entry) -> Status {
        const Ref<> name = TRY(file_name_as(cx, path.wants_bytes, entry.d_name));
        return names->append(cx, name);
    };
    const OwnedDescriptor folder(TRY(open_folder(cx, path)));
    while (TRY(read_entries(cx, folder.number, path.given, add_name))) TRY(check_interrupts(cx));
    return names;
}

struct DirEntry : Object {
    Ref<> name;
    Ref<> path;
    Ref<Bytes> location;  // `path`, as the system takes it
    BaseFolder folder;
    std::uint64_t inode = 0;
    int kind = 0;  // a DT_ constant
    // Each is empty until it is asked for. They are the same unless this is a link.
    Ref<> own_status;
    Ref<> target_status;
};

New<DirEntry> make_entry(Context& cx, const PathOrDescriptor& folder, const dirent64& found) {
    std::string location = folder.c_str();
    if (!location.empty() && !location.ends_with('/')) location += '/';
    location += found.d_name;
    Ref<DirEntry> entry = TRY(make<DirEntry>(cx));
    entry->name = TRY(file_name_as(cx, folder.wants_bytes, found.d_name));
    entry->location = TRY(make_bytes(cx, location));
    entry->path = TRY(file_name_as(cx, folder.wants_bytes, location));
    entry->folder = {{folder.descriptor, folder.is_descriptor()}};
    entry->inode = found.d_ino;
    entry->kind = found.d_type;
    return entry;
}

New<> entry_status(Context& cx, DirEntry& self, bool follow) {
    const bool may_be_link = self.kind == DT_LNK || self.kind == DT_UNKNOWN;
    Ref<>& known = follow && may_be_link ? self.target_status : self.own_status;
    if (known.empty()) known = TRY(file_status(cx, {{self.path, self.location}}, self.folder, follow));
    return known;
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

struct Scan : Object {
    ~Scan() { close(); }
    void visit(Visitor& visit) { visit(given); }
    void close() {
        if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
    }

    Ref<> given;  // what `folder` borrows
    PathOrDescriptor folder;
    int descriptor = -1;
    Vector<Ref<DirEntry>> ahead;  // the next is the last
    TaskLock lock;                // held while the descriptor is in use
};

New<> scan_folder(Context& cx, const PathOrDescriptor& path) {
    Ref<Scan> scan = TRY(make<Scan>(cx));
    scan->given = path.given;
    scan->folder = path;
    scan->descriptor = TRY(open_folder(cx, path));
    return scan;
}

Status read_ahead(Context& cx, Scan& self) {
    while (self.ahead.empty() && self.descriptor >= 0) {
        Vector<Ref<DirEntry>> entries;
        const auto add_entry = [&](const dirent64& found) -> Status {
            Ref<DirEntry> entry = TRY(make_entry(cx, self.folder, found));
            return entries.push(cx, std::move(entry));
        };
        const bool has_more = TRY(read_entries(cx, self.descriptor, self.given, add_entry));
        if (!has_more) self.close();
        std::reverse(entries.begin(), entries.end());
        self.ahead = std::move(entries);
    }
    return ok;
}

New<> next_entry(Context& cx, Value value) {
    Scan& self = value.as<Scan>();
    if (self.ahead.empty()) {
        TRY(self.lock.acquire(cx));
        const Status read = read_ahead(cx, self);
        self.lock.release();
        TRY(read);
    }
    if (self.ahead.empty()) return Value();
    return self.ahead.pop();
}

Status close_scan(Context& cx, Scan& self) {
    TRY(self.lock.acquire(cx));
    self.close();
    self.ahead.clear();
    self.lock.release();
    return ok;
}

Status warn_if_open(Context& cx, Scan& self) {
    if (self.descriptor < 0) return ok;
    self.close();
    const Ref<Str> message = TRY(format_str(cx, "unclosed scandir iterator {}", Repr{self}));
    return warn_with(cx, type_for<ResourceWarning>, *message, 1, self);
}

void define_scan(TypeBuilder& type) {
    type.iterator(next_entry);
    type.slots.finalize = slot<warn_if_open>;
    type.method("__enter__()", [](Context&, Value self) { return self; });
    type.method("close()", close_scan);
    type.method("__exit__(*args)", [](Context& cx, Scan& self, Values) { return close_scan(cx, self); });
}

template <bool as_bytes>
New<> working_folder(Context& cx) {
    const std::unique_ptr<char, void (*)(void*)> path(getcwd(nullptr, 0), std::free);
    if (path == nullptr) return raise_os_error(cx, errno);
    return file_name_as(cx, as_bytes, path.get());
}

Status change_working_folder(Context& cx, const PathOrDescriptor& path) {
    const auto change = [&] { return path.is_descriptor() ? fchdir(path.descriptor) : chdir(path.c_str()); };
    return file_action(cx, change, path.given);
}

Status change_to_open_folder(Context& cx, Value file) {
    const int descriptor = TRY(descriptor_of(cx, file));
    return effect_of<fchdir>(cx, descriptor);
}

Status change_root(Context& cx, const Path& path) {
    return file_action(
        cx, [&] { return chroot(path.c_str()); }, path.given);
}

void define_folders(ModuleBuilder& module) {
    module.add_type<DirEntry>();
    module.function("listdir(path=None)", list_folder);
    module.function("scandir(path=None)", scan_folder);
    module.function("getcwd()", working_folder<false>);
    module.function("getcwdb()", working_folder<true>);
    module.function("chdir(path)", change_working_folder);
    module.function("fchdir(fd)", change_to_open_folder);
    module.function("chroot(path)", change_root);
}

const BuiltinType<DirEntry> entry_type{"posix.DirEntry", define_entry};
const BuiltinType<Scan> scan_type{"posix.ScandirIterator", define_scan};
const BuiltinModule folders{"posix", define_folders};

}  // namespace
}  // namespace skerry::py
