// The `mmap` module, and the making, resizing and closing of a mapping.
#include "modules/mmap/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py::mapped {

void Mapping::close() {
    watch.reset();
    if (data != nullptr) munmap(std::exchange(data, nullptr), size);
    if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
    charge.clear();
}

Raised Mapping::raise_damaged(Context& cx) const {
    has_reported_damage = true;
    const Ref<> message = TRY(make_str(cx, "the mapped file was truncated, or could not be read or written"));
    const Ref<> error = TRY(call(cx, type_for<OSError>, Value::small(EIO), message));
    return raise_object(cx, error);
}

namespace {

constexpr int read_and_write = PROT_READ | PROT_WRITE;

Status choose_access(Context& cx, Mapping& self, int access) {
    if (access != ACCESS_DEFAULT && (self.flags != MAP_SHARED || self.protection != read_and_write)) {
        return raise<ValueError>(cx, "mmap can't specify both access and flags, prot.");
    }
    if (access < ACCESS_DEFAULT || access > ACCESS_COPY) return raise<ValueError>(cx, "mmap invalid access parameter.");
    self.access = static_cast<Access>(access);
    if (access == ACCESS_READ) self.protection = PROT_READ;
    if (access == ACCESS_COPY) self.flags = MAP_PRIVATE;
    if ((self.protection & read_and_write) == read_and_write) return ok;
    self.access = (self.protection & PROT_WRITE) != 0 ? ACCESS_WRITE : ACCESS_READ;
    return ok;
}

// A length of zero asks for the rest of the file.
Result<Size> fit_to_file(Context& cx, int descriptor, Size length, Size offset) {
    struct stat status {};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return length;
    const Size rest = status.st_size - offset;
    if (length > 0 && length > rest) return raise<ValueError>(cx, "mmap length is greater than file size");
    if (length > 0) return length;
    if (status.st_size == 0) return raise<ValueError>(cx, "cannot mmap an empty file");
    if (rest <= 0) return raise<ValueError>(cx, "mmap offset is greater than file size");
    return rest;
}

bool is_anonymous(const Mapping& self) { return (self.flags & MAP_ANONYMOUS) != 0; }

// The pages of a shared file can be given back to it, but others can only be kept.
Status charge_for(Context& cx, Mapping& self, Size size) {
    const bool is_copied = (self.flags & MAP_SHARED) == 0 && (self.protection & PROT_WRITE) != 0;
    const bool is_charged = is_anonymous(self) || is_copied;
    if (is_charged && !self.charge.add(cx.heap, size)) return raise_no_memory(cx);
    return ok;
}

Result<char*> map_memory(Context& cx, const Mapping& self, Size size) {
    void* address = nullptr;
    {
        const WithoutGil released(cx);
        address = mmap(nullptr, size, self.protection, self.flags & ~MAP_FIXED, self.descriptor, self.offset);
    }
    if (address == MAP_FAILED) return raise_os_error(cx, errno);
    return static_cast<char*>(address);
}

New<Mapping> create(Context& cx, Type& type, int descriptor, Size length, int flags, int protection, int access,
                    Size offset) {
    if (length < 0) return raise<OverflowError>(cx, "memory mapped length must be positive");
    if (offset < 0) return raise<OverflowError>(cx, "memory mapped offset must be positive");
    Ref<Mapping> made = TRY(make_as<Mapping>(cx, type));
    made->flags = flags;
    made->protection = protection;
    made->offset = offset;
    TRY(choose_access(cx, *made, access));
    if (descriptor == -1) {
        made->flags |= MAP_ANONYMOUS;
    } else {
        length = TRY(fit_to_file(cx, descriptor, length, offset));
        made->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        if (made->descriptor < 0) return raise_os_error(cx, errno);
        made->watch = std::make_unique<FaultWatch>(made->protection);
    }
    TRY(charge_for(cx, *made, length));
    const Pin pin(*made);  // another thread could find it through the collector
    made->data = TRY(map_memory(cx, *made, length));
    made->size = length;
    if (made->watch != nullptr) made->watch->cover(made->data, length);
    return made;
}

Status close_mapping(Context& cx, Mapping& self) {
    if (self.exports > 0) return raise<BufferError>(cx, "cannot close exported pointers exist");
    // What was read or written through a buffer may have been wrong, and this is the last chance to say so.
    const Status status = self.has_reported_damage ? ok : self.check_intact(cx);
    self.close();
    return status;
}

// MAP_FAILED, with errno, on failure. It keeps the GIL, so that nobody sees the memory move.
void* remap(Mapping& self, Size size) {
    if (self.descriptor >= 0 && ftruncate(self.descriptor, self.offset + size) != 0) return MAP_FAILED;
    const bool is_shared_memory = is_anonymous(self) && (self.flags & MAP_SHARED) != 0;
    if (!is_shared_memory || size <= self.size) return mremap(self.data, self.size, size, MREMAP_MAYMOVE);
    // Linux would extend the addresses but not the memory behind them, and touching the new ones would be fatal.
    void* const address = mmap(nullptr, size, self.protection, self.flags & ~MAP_FIXED, -1, 0);
    if (address == MAP_FAILED) return address;
    std::memcpy(address, self.data, self.size);
    munmap(self.data, self.size);
    return address;
}

Status resize(Context& cx, Mapping& self, Size size) {
    TRY(self.check_open(cx));
    TRY(self.check_intact(cx));
    if (self.exports > 0) return raise<BufferError>(cx, "mmap can't resize with extant buffers exported.");
    if (self.access == ACCESS_READ || self.access == ACCESS_COPY) {
        return raise<TypeError>(cx, "mmap can't resize a readonly or copy-on-write memory map.");
    }
    if (size < 0 || size > INT64_MAX - self.offset) return raise<ValueError>(cx, "new size out of range");
    if (size == 0) return raise_os_error(cx, EINVAL);  // before the file is cut from under the mapping
    if (size > self.size) TRY(charge_for(cx, self, size - self.size));
    if (self.watch != nullptr) self.watch->cover(nullptr, 0);
    void* const address = remap(self, size);
    const int error_number = errno;
    if (address != MAP_FAILED) {
        self.data = static_cast<char*>(address);
        self.size = size;
    }
    if (self.watch != nullptr) self.watch->cover(self.data, self.size);
    self.charge.shrink_to(self.size);
    if (address == MAP_FAILED) return raise_os_error(cx, error_number);
    return ok;
}

Result<Size> size_of_file(Context& cx, Mapping& self) {
    TRY(self.check_open(cx));
    struct stat status {};
    if (fstat(self.descriptor, &status) != 0) return raise_os_error(cx, errno);
    return status.st_size;
}

Status flush(Context& cx, Mapping& self, Size start, Optional<Size> given_count) {
    TRY(self.check_open(cx));
    TRY(self.check_intact(cx));
    const Size count = given_count.value_or(self.size);
    if (!self.holds(start, count)) return raise<ValueError>(cx, "flush values out of range");
    if (self.access == ACCESS_READ || self.access == ACCESS_COPY) return ok;
    const Pin pin(self);
    char* const first = self.data + start;
    int error_number = 0;
    run_aside(cx, [&] { error_number = msync(first, count, MS_SYNC) == 0 ? 0 : errno; });
    if (error_number != 0) return raise_os_error(cx, error_number);
    return ok;
}

Status advise(Context& cx, Mapping& self, int option, Size start, Optional<Size> given_length) {
    TRY(self.check_open(cx));
    const Size length = given_length.value_or(self.size);
    if (start < 0 || start >= self.size) return raise<ValueError>(cx, "madvise start out of bounds");
    if (length < 0) return raise<ValueError>(cx, "madvise length invalid");
    if (length > INT64_MAX - start) return raise<OverflowError>(cx, "madvise length too large");
    const Pin pin(self);
    char* const first = self.data + start;
    const Size count = smaller(length, self.size - start);
    return file_action(cx, [&] { return madvise(first, count, option); });
}

New<Str> represent(Context& cx, Mapping& self) {
    constexpr const char* access_names[] = {"ACCESS_DEFAULT", "ACCESS_READ", "ACCESS_WRITE", "ACCESS_COPY"};
    if (self.data == nullptr) return format_str(cx, "<{} closed=True>", *self.type);
    return format_str(cx, "<{} closed=False, access={}, length={}, pos={}, offset={}>", *self.type,
                      access_names[self.access], self.size, self.position, self.offset);
}

New<> enter(Context& cx, Mapping& self) {
    TRY(self.check_open(cx));
    return Value(self);
}

void define_mapping(TypeBuilder& type) {
    static_assert(MAP_SHARED == 1 && read_and_write == 3);
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.constructor("(fileno, length, flags=1, prot=3, access=0, offset=0)", create);
    type.slots.repr = slot<represent>;
    type.property("closed", [](Context&, Mapping& self) { return self.data == nullptr; });
    type.method("close()", close_mapping);
    type.method("__enter__()", enter);
    type.method("__exit__(*args)", [](Context& cx, Mapping& self, Values) { return close_mapping(cx, self); });
    type.method("resize(newsize, /)", resize);
    type.method("size()", size_of_file);
    type.method("flush(offset=0, size=<absent>, /)", flush);
    type.method("madvise(option, start=0, length=<absent>, /)", advise);
    define_contents(type);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Mapping>();
    module.add("error", type_for<OSError>);
    for (const char* name : {"PAGESIZE", "ALLOCATIONGRANULARITY"}) module.constant(name, sysconf(_SC_PAGESIZE));
    SKERRY_CONSTANTS(module, ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY, PROT_READ, PROT_WRITE, PROT_EXEC,
                     MAP_SHARED, MAP_PRIVATE, MAP_ANON, MAP_ANONYMOUS, MAP_DENYWRITE, MAP_EXECUTABLE, MAP_POPULATE,
                     MAP_STACK, MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTNEED, MADV_FREE,
                     MADV_REMOVE, MADV_DONTFORK, MADV_DOFORK, MADV_MERGEABLE, MADV_UNMERGEABLE, MADV_HUGEPAGE,
                     MADV_NOHUGEPAGE, MADV_DONTDUMP, MADV_DODUMP, MADV_HWPOISON);
}

const BuiltinType<Mapping> mapping_type{"mmap.mmap", define_mapping};
const BuiltinModule mmap_module{"mmap", define_module};

}  // namespace
}  // namespace skerry::py::mapped
