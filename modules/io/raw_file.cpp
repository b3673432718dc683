// io.FileIO: a descriptor as a stream, with no buffer.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "modules/io/streams.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {

struct RawFile : Stream {
    // Only when its interpreter is killed is it still open here.
    ~RawFile() {
        if (descriptor >= 0 && owns) close(descriptor);
    }

    int descriptor = -1;
    char purpose = 'r';  // the letter of the mode
    bool updating = false;
    bool owns = true;
    bool regular = false;  // if so, no call on it can wait for another process
    Size partial_write = 0;
};

bool is_open_raw_file(Value stream) { return is_exactly<RawFile>(stream) && stream.as<RawFile>().descriptor >= 0; }

Size take_partial_write(Value raw) {
    if (!is_exactly<RawFile>(raw)) return 0;
    return std::exchange(raw.as<RawFile>().partial_write, 0);
}

namespace {

constexpr int new_file_mode = 0666;  // less the umask

enum class Use : std::uint8_t { reading, writing };

Result<int> open_descriptor(Context& cx, const RawFile& self) {
    if (self.descriptor < 0) return raise<ValueError>(cx, "I/O operation on closed file");
    return self.descriptor;
}

bool allows(const RawFile& self, Use use) {
    const Use main_use = self.purpose == 'r' ? Use::reading : Use::writing;
    return self.updating || use == main_use;
}

Result<int> descriptor_for(Context& cx, const RawFile& self, Use use) {
    TRY(open_descriptor(cx, self));
    if (allows(self, use)) return self.descriptor;
    return raise_unsupported(cx, use == Use::writing ? "File not open for writing" : "File not open for reading");
}

Status release_descriptor(Context& cx, RawFile& self) {
    const int descriptor = std::exchange(self.descriptor, -1);
    self.closed = true;
    if (descriptor < 0 || !self.owns) return ok;
    if (close(descriptor) != 0 && errno != EINTR) return raise_os_error(cx, errno);
    return ok;
}

int access_flags(const RawFile& self) {
    if (self.updating) return O_RDWR;
    return self.purpose == 'r' ? O_RDONLY : O_WRONLY;
}

int creation_flags(char purpose) {
    switch (purpose) {
        case 'w': return O_CREAT | O_TRUNC;
        case 'a': return O_CREAT | O_APPEND;
        case 'x': return O_CREAT | O_EXCL;
        default: return 0;
    }
}

Result<int> open_by_name(Context& cx, const RawFile& self, Value name, Value opener) {
    const int flags = O_CLOEXEC | access_flags(self) | creation_flags(self.purpose);
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    if (opener.is_none()) {
        const Size descriptor = TRY(open_path(cx, AT_FDCWD, path->data, flags, new_file_mode, name));
        return static_cast<int>(descriptor);
    }
    const Ref<> opened = TRY(call(cx, opener, name, Value::small(flags)));
    if (!is_int(opened)) return raise<TypeError>(cx, "expected integer from opener");
    if (int_sign(opened) < 0) return raise<ValueError>(cx, "opener returned {}", Repr{opened});
    return descriptor_of(cx, opened);
}

Status read_mode(Context& cx, RawFile& self, std::string_view mode) {
    if (mode.find_first_not_of("rwaxb+") != std::string_view::npos)
        return raise<ValueError>(cx, "invalid mode: {}", mode);
    const std::size_t letter = mode.find_first_of("rwax");
    const bool has_one_purpose = letter != std::string_view::npos && letter == mode.find_last_of("rwax");
    if (!has_one_purpose || mode.find('+') != mode.rfind('+'))
        return raise<ValueError>(cx, "Must have exactly one of create/read/write/append mode and at most one plus");
    self.purpose = mode[letter];
    self.updating = mode.find('+') != std::string_view::npos;
    return ok;
}

// Refuses a folder, which the system lets one open for reading.
Result<bool> is_regular_file(Context& cx, int descriptor, Value name) {
    struct stat status {};
    TRY(check_system_result(cx, fstat(descriptor, &status)));
    if (S_ISDIR(status.st_mode)) return raise_os_error(cx, EISDIR, name);
    return S_ISREG(status.st_mode);
}

Status initialize(Context& cx, RawFile& self, Value name, std::string_view mode, bool owns, Value opener) {
    TRY(release_descriptor(cx, self));
    TRY(read_mode(cx, self, mode));
    const bool is_descriptor = is_int(name);
    if (!is_descriptor && !owns) return raise<ValueError>(cx, "Cannot use closefd=False with file name");
    if (is_descriptor && int_sign(name) < 0) return raise<ValueError>(cx, "negative file descriptor");
    const int descriptor = TRY(is_descriptor ? descriptor_of(cx, name) : open_by_name(cx, self, name, opener));
    Result<bool> is_regular = is_regular_file(cx, descriptor, name);
    if (is_regular.failed() && !is_descriptor) close(descriptor);
    self.regular = TRY(is_regular);
    self.descriptor = descriptor;
    self.owns = owns && !is_descriptor;  // a caller's descriptor stays the caller's if this fails
    self.closed = false;
    if (self.purpose == 'a') lseek(descriptor, 0, SEEK_END);
    TRY(set_attribute(cx, self, "name"_name, name));
    self.owns = owns;
    return ok;
}

// None stands for EAGAIN.
New<> count_or_none(Size count) { return count < 0 ? none : Value::small(count); }

// A guess, since the file may change: zero or less if there is none.
Size size_left(const RawFile& self) {
    struct stat status {};
    if (!self.regular || fstat(self.descriptor, &status) != 0) return 0;
    return status.st_size - lseek(self.descriptor, 0, SEEK_CUR);
}

New<> read_to_end(Context& cx, RawFile& self) {
    TRY(descriptor_for(cx, self, Use::reading));
    const Size expected = size_left(self);
    // The extra byte lets the read that finds the end go without more room.
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, expected > 0 ? expected + 1 : default_buffer_size));
    Size filled = 0;
    while (true) {
        // Another task may have closed it meanwhile.
        const int descriptor = TRY(open_descriptor(cx, self));
        const Size count =
            TRY(read_descriptor(cx, descriptor, bytes->data + filled, bytes->size - filled, self.regular));
        if (count < 0 && filled == 0) return none;
        if (count <= 0) return truncate_bytes(cx, std::move(bytes), filled);
        filled += count;
        TRY(check_interrupts(cx));
        if (filled < bytes->size) continue;
        Ref<Bytes> roomier = TRY(allocate_bytes(cx, filled * 2));
        bytes->view().copy(roomier->data, filled);
        bytes = std::move(roomier);
    }
}

New<> read_some(Context& cx, RawFile& self, Optional<Size> size) {
    const int descriptor = TRY(descriptor_for(cx, self, Use::reading));
    if (size.value_or(-1) < 0) return read_to_end(cx, self);
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size.value));
    const Size count = TRY(read_descriptor(cx, descriptor, bytes->data, bytes->size, self.regular));
    if (count < 0) return none;
    return truncate_bytes(cx, std::move(bytes), count);
}

New<> read_into(Context& cx, RawFile& self, const WritableBuffer& target) {
    const int descriptor = TRY(descriptor_for(cx, self, Use::reading));
    const Size count = TRY(read_descriptor(cx, descriptor, target.data(), target.size(), self.regular));
    return count_or_none(count);
}

New<> write_some(Context& cx, RawFile& self, const Buffer& bytes) {
    const int descriptor = TRY(descriptor_for(cx, self, Use::writing));
    Size progress = 0;
    Result<Size> count = write_descriptor(cx, descriptor, bytes.view(), self.regular, &progress);
    self.partial_write = count.failed() ? progress : 0;
    return count_or_none(TRY(count));
}

Result<Size> seek(Context& cx, RawFile& self, Size offset, int whence) {
    const int descriptor = TRY(open_descriptor(cx, self));
    return system_call(cx, [&] { return lseek(descriptor, offset, whence); });
}

Result<Size> tell(Context& cx, RawFile& self) { return seek(cx, self, 0, SEEK_CUR); }

Result<Size> change_length(Context& cx, RawFile& self, Optional<Size> given) {
    const int descriptor = TRY(descriptor_for(cx, self, Use::writing));
    const Size size = given.given ? given.value : TRY(tell(cx, self));
    TRY(file_action(cx, [&] { return ftruncate(descriptor, size); }));
    return size;
}

// The descriptor is let go even if the flush fails.
Status close_file(Context& cx, RawFile& self) {
    const bool flush_failed = self.descriptor >= 0 && call_method(cx, self, "flush"_name).failed();
    const ErrorAside aside(cx);
    TRY(release_descriptor(cx, self));
    if (flush_failed) return Raised{};
    return ok;
}

Result<bool> is_terminal(Context& cx, RawFile& self) {
    const int descriptor = TRY(open_descriptor(cx, self));
    return isatty(descriptor) != 0;
}

Result<bool> is_seekable(Context& cx, RawFile& self) {
    const int descriptor = TRY(open_descriptor(cx, self));
    return lseek(descriptor, 0, SEEK_CUR) >= 0;
}

Size block_size(Context& /*cx*/, RawFile& self) {
    struct stat status {};
    return fstat(self.descriptor, &status) == 0 && status.st_blksize > 1 ? status.st_blksize : default_buffer_size;
}

template <Use use>
Result<bool> is_open_for(Context& cx, RawFile& self) {
    TRY(open_descriptor(cx, self));
    return allows(self, use);
}

Status warn_if_open(Context& cx, RawFile& self, Value source) {
    if (self.descriptor < 0 || !self.owns) return ok;
    const Ref<Str> message = TRY(format_str(cx, "unclosed file {}", Repr{source}));
    return warn_with(cx, type_for<ResourceWarning>, *message, 1, source);
}

const char* mode_of(Context& /*cx*/, RawFile& self) {
    switch (self.purpose) {
        case 'a': return self.updating ? "ab+" : "ab";
        case 'x': return self.updating ? "xb+" : "xb";
        case 'r': return self.updating ? "rb+" : "rb";
        default: return self.updating ? "rb+" : "wb";
    }
}

New<Str> represent(Context& cx, Value value) {
    auto& self = value.as<RawFile>();
    if (self.descriptor < 0) return "<_io.FileIO [closed]>"_name;
    const Ref<> name = TRY(find_attribute(cx, self, "name"_name));
    const char* const label = name.empty() ? "fd" : "name";
    const Value identity = name.empty() ? Value::small(self.descriptor) : Value(name);
    return format_str(cx, "<_io.FileIO {}={} mode='{}' closefd={}>", label, Repr{identity}, mode_of(cx, self),
                      self.owns ? "True" : "False");
}

void define_file(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<RawFile>();
    type.method("__init__(file, mode='r', closefd=True, opener=None)", initialize);
    type.slots.repr = represent;
    type.method("close()", close_file);
    type.method("read(size=-1, /)", read_some);
    type.method("readall()", read_to_end);
    type.method("readinto(buffer, /)", read_into);
    type.method("write(b, /)", write_some);
    type.method("seek(pos, whence=0, /)", seek);
    type.method("tell()", tell);
    type.method("truncate(size=None, /)", change_length);
    type.method("fileno()", [](Context& cx, RawFile& self) { return open_descriptor(cx, self); });
    type.method("isatty()", is_terminal);
    type.method("seekable()", is_seekable);
    type.method("readable()", is_open_for<Use::reading>);
    type.method("writable()", is_open_for<Use::writing>);
    type.method("_dealloc_warn(source, /)", warn_if_open);
    type.property("closed", [](Context&, RawFile& self) { return self.descriptor < 0; });
    type.property("mode", mode_of);
    type.property("_blksize", block_size);
    type.field("closefd", &RawFile::owns);
}

const BuiltinType<RawFile> file_type{"_io.FileIO", type_for<RawStream>, define_file};
const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<RawFile>(); }};

}  // namespace
}  // namespace skerry::py
