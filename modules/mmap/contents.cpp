// A mapping as a file, as a sequence of bytes and as a buffer.
#include <sys/mman.h>

#include <cstdio>

#include "eval/object/text/search.hpp"
#include "modules/mmap/mapping.hpp"

namespace skerry::py::mapped {
namespace {

Status check_readable(Context& cx, const Mapping& self) {
    TRY(self.check_open(cx));
    TRY(self.check_intact(cx));
    if ((self.protection & (PROT_READ | PROT_WRITE)) != 0) return ok;
    return raise<TypeError>(cx, "mmap can't read a memory map made without PROT_READ.");
}

Status check_writable(Context& cx, const Mapping& self) {
    TRY(self.check_open(cx));
    TRY(self.check_intact(cx));
    if (self.access != ACCESS_READ) return ok;
    return raise<TypeError>(cx, "mmap can't modify a readonly memory map.");
}

template <auto access>
struct Checked;
template <class Outcome, class... Parameters, Outcome (*access)(Context&, Mapping&, Parameters...)>
struct Checked<access> {
    static Outcome run(Context& cx, Mapping& self, Parameters... parameters) {
        Outcome outcome = access(cx, self, parameters...);
        if (!outcome.failed()) TRY(self.check_intact(cx));
        return outcome;
    }
};
// The same function, which fails if it has itself run into damage. It would otherwise give zeros.
template <auto access>
constexpr auto checked = &Checked<access>::run;

std::string_view unread_part(const Mapping& self) {
    return {self.data + smaller(self.position, self.size), self.data + self.size};
}

New<Bytes> take(Context& cx, Mapping& self, std::size_t most) {
    Ref<Bytes> taken = TRY(make_bytes(cx, unread_part(self).substr(0, most)));
    self.position += taken->size;
    return taken;
}

New<Bytes> read(Context& cx, Mapping& self, Optional<Size> count) {
    TRY(check_readable(cx, self));
    const Size most = count.value_or(-1);
    return take(cx, self, most < 0 ? self.size : most);
}

New<Bytes> read_line(Context& cx, Mapping& self) {
    TRY(check_readable(cx, self));
    const std::size_t end = unread_part(self).find('\n');
    return take(cx, self, end == std::string_view::npos ? end : end + 1);
}

Result<int> read_byte(Context& cx, Mapping& self) {
    TRY(check_readable(cx, self));
    if (self.position >= self.size) return raise<ValueError>(cx, "read byte out of range");
    return static_cast<std::uint8_t>(self.data[self.position++]);
}

Result<Size> write(Context& cx, Mapping& self, const Buffer& bytes) {
    TRY(check_writable(cx, self));
    if (!self.holds(self.position, bytes.size())) return raise<ValueError>(cx, "data out of range");
    if (bytes.size() > 0) std::memmove(self.data + self.position, bytes.data(), bytes.size());
    self.position += bytes.size();
    return bytes.size();
}

Status write_byte(Context& cx, Mapping& self, std::uint8_t byte) {
    TRY(check_writable(cx, self));
    if (self.position >= self.size) return raise<ValueError>(cx, "write byte out of range");
    self.data[self.position++] = static_cast<char>(byte);
    return ok;
}

Status move_bytes(Context& cx, Mapping& self, Size target, Size source, Size count) {
    TRY(check_writable(cx, self));
    if (!self.holds(target, count) || !self.holds(source, count)) {
        return raise<ValueError>(cx, "source, destination, or count out of range");
    }
    std::memmove(self.data + target, self.data + source, count);
    return ok;
}

Status seek(Context& cx, Mapping& self, Size distance, int whence) {
    TRY(self.check_open(cx));
    if (whence < SEEK_SET || whence > SEEK_END) return raise<ValueError>(cx, "unknown seek type");
    const Size origins[] = {0, self.position, self.size};
    const Size origin = origins[whence];
    if (distance < -origin || distance > self.size - origin) return raise<ValueError>(cx, "seek out of range");
    self.position = origin + distance;
    return ok;
}

Result<Size> tell(Context& cx, Mapping& self) {
    TRY(self.check_open(cx));
    return self.position;
}

// A mapping may be far larger than memory, so it is searched in overlapping parts, with interrupts answered between.
template <bool backwards>
Result<Size> find(Context& cx, Mapping& self, const Buffer& wanted, Optional<Size> from, Optional<Size> to) {
    constexpr Size least_step = Size{1} << 24;
    TRY(check_readable(cx, self));
    SliceBounds bounds{from.value_or(self.position), to.value_or(self.size), 1};
    bounds.fit(self.size);
    const Pin pin(self);
    const text::ByteRun whole = text::run_of({self.data, self.data + self.size});
    const text::ByteRun needle = text::run_of(wanted.view());
    const Size step = larger(least_step, needle.size);
    const Size span = bounds.stop - bounds.start;
    for (Size done = 0; done + needle.size <= span; done += step) {
        if (done > 0) TRY(check_interrupts(cx));
        const Size size = smaller(step + needle.size, span - done);
        const Size start = backwards ? bounds.stop - done - size : bounds.start + done;
        const text::ByteRun part = whole.slice(start, start + size);
        const Size found = backwards ? text::find_last(part, needle) : text::find(part, needle);
        if (found >= 0) return start + found;
    }
    return -1;
}

Result<Size> length(Context& cx, Mapping& self) {
    TRY(self.check_open(cx));
    return self.size;
}

bool is_index(Value key) { return type_of(key).slots.to_index != nullptr; }

New<> get_slice(Context& cx, Mapping& self, const Slice& slice) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    TRY(check_readable(cx, self));
    const Size count = bounds.fit(self.size);
    if (bounds.step == 1) return make_bytes(cx, std::string_view(self.data + bounds.start, count));
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, count));
    for (Size nth = 0; nth < count; ++nth) bytes->data[nth] = self.data[bounds.at(nth)];
    return bytes;
}

New<> get_subscript(Context& cx, Mapping& self, Value key) {
    TRY(self.check_open(cx));
    if (is<Slice>(key)) return get_slice(cx, self, key.as<Slice>());
    if (!is_index(key)) return raise<TypeError>(cx, "mmap indices must be integers");
    const Size subscript = TRY(to_subscript(cx, key));
    TRY(check_readable(cx, self));
    const Size index = TRY(fit_index(cx, subscript, self.size, "mmap index"));
    return Value::small(static_cast<std::uint8_t>(self.data[index]));
}

Status set_slice(Context& cx, Mapping& self, const Slice& slice, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "mmap object doesn't support slice deletion");
    SliceBounds bounds = TRY(slice.bounds(cx));
    const Buffer bytes = TRY(Buffer::of(cx, value));
    TRY(self.check_open(cx));
    const Size count = bounds.fit(self.size);
    if (count != bytes.size()) return raise<IndexError>(cx, "mmap slice assignment is wrong size");
    if (bounds.step == 1 && count > 0) {
        std::memmove(self.data + bounds.start, bytes.data(), count);
        return ok;
    }
    for (Size nth = 0; nth < count; ++nth) self.data[bounds.at(nth)] = bytes.data()[nth];
    return ok;
}

Status set_subscript(Context& cx, Mapping& self, Value key, Value value) {
    TRY(check_writable(cx, self));
    if (is<Slice>(key)) return set_slice(cx, self, key.as<Slice>(), value);
    if (!is_index(key)) return raise<TypeError>(cx, "mmap indices must be integer");
    const Size subscript = TRY(to_subscript(cx, key));
    TRY(fit_index(cx, subscript, self.size, "mmap index"));  // and again once the value has been converted
    if (value.empty()) return raise<TypeError>(cx, "mmap doesn't support item deletion");
    if (!is_index(value)) return raise<TypeError>(cx, "mmap item value must be an int");
    const Size byte = TRY(to_clamped_size(cx, value));
    TRY(self.check_open(cx));
    const Size index = TRY(fit_index(cx, subscript, self.size, "mmap index"));
    if (byte < 0 || byte > UINT8_MAX) return raise<ValueError>(cx, "mmap item value must be in range(0, 256)");
    self.data[index] = static_cast<char>(byte);
    return ok;
}

Status export_buffer(Context& cx, Mapping& self, BufferInfo& info) {
    TRY(check_readable(cx, self));
    info.data = self.data;
    info.size = self.size;
    info.read_only = self.access == ACCESS_READ;
    ++self.exports;
    return ok;
}

// Unlike subscripting, iteration gives bytes of length one.
struct MappingIterator : Object {
    void visit(Visitor& visit) { visit(mapping); }

    Ref<Mapping> mapping;
    Size index = 0;
};

New<> iterate_mapping(Context& cx, Mapping& self) {
    Ref<MappingIterator> made = TRY(make<MappingIterator>(cx));
    made->mapping = Ref<Mapping>::from(Ref<>(Value(self)));
    return made;
}

New<> next_byte(Context& cx, MappingIterator& self) {
    if (self.mapping.empty()) return Value();
    const Mapping& mapping = *self.mapping;
    TRY(check_readable(cx, mapping));
    if (self.index >= mapping.size) return Value();
    const char byte = mapping.data[self.index++];
    TRY(mapping.check_intact(cx));
    return make_bytes(cx, {&byte, 1});
}

const BuiltinType<MappingIterator> iterator_type{"mmap.iterator",
                                                 [](TypeBuilder& type) { type.iterator(slot<next_byte>); }};

}  // namespace

void define_contents(TypeBuilder& type) {
    type.method("read(n=None, /)", checked<read>);
    type.method("readline()", checked<read_line>);
    type.method("read_byte()", checked<read_byte>);
    type.method("write(bytes, /)", checked<write>);
    type.method("write_byte(byte, /)", checked<write_byte>);
    type.method("move(dest, src, count, /)", checked<move_bytes>);
    type.method("seek(pos, whence=0, /)", seek);
    type.method("tell()", tell);
    type.method("find(sub, start=<absent>, end=<absent>, /)", checked<find<false>>);
    type.method("rfind(sub, start=<absent>, end=<absent>, /)", checked<find<true>>);
    type.slots.length = slot<length>;
    type.slots.get_item = slot<checked<get_subscript>>;
    type.slots.set_item = slot<checked<set_subscript>>;
    type.slots.iterate = slot<iterate_mapping>;
    type.slots.get_buffer = slot<export_buffer>;
    type.slots.release_buffer = [](Value self) { --self.as<Mapping>().exports; };
}

}  // namespace skerry::py::mapped
