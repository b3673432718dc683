// io.FileIO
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
    bool regular = false;
    Size partial_write = 0;
};

Size take_partial_write(Value raw) {
    return is_exactly<RawFile>(raw) ? std::exchange(raw.as<RawFile>().partial_write, 0) : 0;
}

namespace {

Result<int> open_descriptor(Context& cx, const RawFile& self) {
    if (self.descriptor < 0) return raise<ValueError>(cx, "I/O operation on closed file");
    return self.descriptor;
}

bool can(const RawFile& self, bool write) { return self.updating || (self.purpose != 'r') == write; }

Result<int> descriptor_for(Context& cx, const RawFile& self, bool write) {
    TRY(open_descriptor(cx, self));
    if (!can(self, write))
        return raise_unsupported(cx, write ? "File not open for writing" : "File not open for reading");
    return self.descriptor;
}

Status close_file(Context& cx, RawFile& self) {
    const int descriptor = std::exchange(self.descriptor, -1);
    self.closed = true;
    return descriptor >= 0 && self.owns && close(descriptor) != 0 && errno != EINTR ? raise_os_error(cx, errno) : ok;
}

Result<int> open_by_name(Context& cx, const RawFile& self, Value name, Value opener) {
    const int access = self.updating ? O_RDWR : self.purpose == 'r' ? O_RDONLY : O_WRONLY;
    const int flags = O_CLOEXEC | access |
                      (self.purpose == 'r' ? 0
                                           : O_CREAT | (self.purpose == 'w'   ? O_TRUNC
                                                        : self.purpose == 'a' ? O_APPEND
                                                                              : O_EXCL));
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    if (opener.is_none()) return static_cast<int>(TRY(open_path(cx, AT_FDCWD, path->data, flags, 0666, name)));
    const Ref<> opened = TRY(call(cx, opener, name, Value::small(flags)));
    if (!is_int(opened)) return raise<TypeError>(cx, "expected integer from opener");
    return int_sign(opened) < 0 ? raise<ValueError>(cx, "opener returned {}", Repr{opened}) : descriptor_of(cx, opened);
}

Status initialize(Context& cx, RawFile& self, Value name, std::string_view mode, bool owns, Value opener) {
    TRY(close_file(cx, self));
    const std::size_t letter = mode.find_first_of("rwax");
    if (mode.find_first_not_of("rwaxb+") != std::string_view::npos)
        return raise<ValueError>(cx, "invalid mode: {}", mode);
    if (letter == std::string_view::npos || letter != mode.find_last_of("rwax") || mode.find('+') != mode.rfind('+')) {
        return raise<ValueError>(cx, "Must have exactly one of create/read/write/append mode and at most one plus");
    }
    self.purpose = mode[letter];
    self.updating = mode.find('+') != std::string_view::npos;
    if (!is_int(name) && !owns) return raise<ValueError>(cx, "Cannot use closefd=False with file name");
    if (is_int(name) && int_sign(name) < 0) return raise<ValueError>(cx, "negative file descriptor");
    const int descriptor = TRY(is_int(name) ? descriptor_of(cx, name) : open_by_name(cx, self, name, opener));
    struct stat status {};
    if (const int error = fstat(descriptor, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0; error != 0) {
        if (!is_int(name)) close(descriptor);
        return raise_os_error(cx, error, error == EISDIR ? name : Value());
    }
    self.descriptor = descriptor;
    self.owns = owns && !is_int(name);  // a caller's descriptor stays the caller's if this fails
    self.closed = false;
    self.regular = S_ISREG(status.st_mode);
    if (self.purpose == 'a') lseek(descriptor, 0, SEEK_END);
    TRY(set_attribute(cx, self, "name"_name, name));
    self.owns = owns;
    return ok;
}

New<> count_or_none(Size count) { return count < 0 ? none : Value::small(count); }

New<> read_to_end(Context& cx, RawFile& self) {
    const int descriptor = TRY(descriptor_for(cx, self, false));
    struct stat status {};
    const Size expected =
        self.regular && fstat(descriptor, &status) == 0 ? status.st_size - lseek(descriptor, 0, SEEK_CUR) : 0;
    // The extra byte lets the read that finds the end go without more room.
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, expected > 0 ? expected + 1 : default_buffer_size));
    for (Size filled = 0;;) {
        const Size count = TRY(read_descriptor(cx, TRY(open_descriptor(cx, self)), bytes->data + filled,
                                               bytes->size - filled, self.regular));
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
    const int descriptor = TRY(descriptor_for(cx, self, false));
    if (size.value_or(-1) < 0) return read_to_end(cx, self);
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size.value));
    const Size count = TRY(read_descriptor(cx, descriptor, bytes->data, bytes->size, self.regular));
    return count < 0 ? New<>(none) : New<>(truncate_bytes(cx, std::move(bytes), count));
}

New<> write_some(Context& cx, RawFile& self, const Buffer& bytes) {
    const int descriptor = TRY(descriptor_for(cx, self, true));
    Size progress = 0;
    Result<Size> count = write_descriptor(cx, descriptor, bytes.view(), self.regular, &progress);
    self.partial_write = count.failed() ? progress : 0;
    return count_or_none(TRY(count));
}

Result<Size> seek(Context& cx, RawFile& self, Size offset, int whence) {
    const int descriptor = TRY(open_descriptor(cx, self));
    return system_call(cx, [&] { return lseek(descriptor, offset, whence); });
}

const char* mode_of(Context& /*cx*/, RawFile& self) {
    if (self.purpose == 'a' || self.purpose == 'x')
        return self.purpose == 'a' ? (self.updating ? "ab+" : "ab") : self.updating ? "xb+" : "xb";
    return self.updating ? "rb+" : self.purpose == 'r' ? "rb" : "wb";
}

const BuiltinType<RawFile> file_type{
    "_io.FileIO", type_for<RawStream>, [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<RawFile>();
        type.method("__init__(file, mode='r', closefd=True, opener=None)", initialize);
        type.slots.repr = [](Context& cx, Value value) -> New<Str> {
            auto& self = value.as<RawFile>();
            if (self.descriptor < 0) return "<_io.FileIO [closed]>"_name;
            const Ref<> name = TRY(find_attribute(cx, self, "name"_name));
            return format_str(cx, "<_io.FileIO {}={} mode='{}' closefd={}>", name.empty() ? "fd" : "name",
                              Repr{name.empty() ? Value::small(self.descriptor) : Value(name)}, mode_of(cx, self),
                              self.owns ? "True" : "False");
        };
        type.method("close()", [](Context& cx, RawFile& self) -> New<> {
            New<> flushed = self.descriptor >= 0 ? call_method(cx, self, "flush"_name) : New<>(none);
            const ErrorAside aside(cx);
            TRY(close_file(cx, self));
            return flushed.failed() ? Raised{} : New<>(none);
        });
        type.method("read(size=-1, /)", read_some);
        type.method("readall()", read_to_end);
        type.method("readinto(buffer, /)", [](Context& cx, RawFile& self, const WritableBuffer& target) -> New<> {
            return count_or_none(TRY(
                read_descriptor(cx, TRY(descriptor_for(cx, self, false)), target.data(), target.size(), self.regular)));
        });
        type.method("write(b, /)", write_some);
        type.method("seek(pos, whence=0, /)", seek);
        type.method("tell()", [](Context& cx, RawFile& self) { return seek(cx, self, 0, SEEK_CUR); });
        type.method("truncate(size=None, /)", [](Context& cx, RawFile& self, Optional<Size> given) -> Result<Size> {
            const int descriptor = TRY(descriptor_for(cx, self, true));
            const Size size = given.given ? given.value : TRY(seek(cx, self, 0, SEEK_CUR));
            return size + TRY(file_call(cx, [&] { return ftruncate(descriptor, size); }));
        });
        type.method("fileno()", [](Context& cx, RawFile& self) { return open_descriptor(cx, self); });
        type.method("isatty()", [](Context& cx, RawFile& self) -> Result<bool> {
            return isatty(TRY(open_descriptor(cx, self))) != 0;
        });
        type.method("seekable()", [](Context& cx, RawFile& self) -> Result<bool> {
            return lseek(TRY(open_descriptor(cx, self)), 0, SEEK_CUR) >= 0;
        });
        type.method("readable()", [](Context& cx, RawFile& self) -> Result<bool> {
            return TRY(open_descriptor(cx, self)) >= 0 && can(self, false);
        });
        type.method("writable()", [](Context& cx, RawFile& self) -> Result<bool> {
            return TRY(open_descriptor(cx, self)) >= 0 && can(self, true);
        });
        type.method("_dealloc_warn(source, /)", [](Context& cx, RawFile& self, Value source) -> Status {
            return self.descriptor >= 0 && self.owns
                       ? warn_with(cx, type_for<ResourceWarning>,
                                   *TRY(format_str(cx, "unclosed file {}", Repr{source})), 1, source)
                       : ok;
        });
        type.property("closed", [](Context&, RawFile& self) { return self.descriptor < 0; });
        type.property("mode", mode_of);
        type.field("closefd", &RawFile::owns);
    }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<RawFile>(); }};

}  // namespace
}  // namespace skerry::py
