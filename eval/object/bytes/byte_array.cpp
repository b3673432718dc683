#include <algorithm>

#include "eval/object/bytes/bytes_methods.hpp"
#include "eval/object/bytes/bytes_warnings.hpp"
#include "eval/object/bytes/memory_loans.hpp"

namespace skerry::py {
namespace {

struct ByteArrayIterator;

// Pickles older than this have no opcode for bytes.
constexpr int first_protocol_with_bytes = 3;

Status check_resizable(Context& cx, const ByteArray& self) {
    if (self.exports > 0) take_back_loan(cx, self);
    if (self.exports != 0) return raise<BufferError>(cx, "Existing exports of data: object cannot be re-sized");
    return ok;
}

// Whether the block is too small for this many bytes and the zero after them, or wastefully large.
bool needs_new_block(const ByteArray& self, Size new_size) {
    constexpr Size largest_never_shrunk = 256;
    if (self.block == nullptr) return true;
    const Size dropped_from_front = self.data - self.block;
    if (dropped_from_front + new_size >= self.block_size) return true;
    return new_size < self.block_size / 4 && self.block_size > largest_never_shrunk;
}

Status initialize(Context& cx, ByteArray& self, Value source, const char* encoding, const char* errors) {
    const bool is_count = source.is_small() && source.as_small() >= 0;
    if (is_count && encoding == nullptr && errors == nullptr) {
        TRY(self.resize(cx, source.as_small()));
        if (self.size > 0) std::memset(self.data, 0, self.size);
        return ok;
    }
    const Ref<Bytes> contents = TRY(bytes_from_arguments(cx, "bytearray", source, encoding, errors));
    return self.replace(cx, 0, self.size, contents->view());
}

Status delete_extended(Context& cx, ByteArray& self, SliceBounds bounds, Size count) {
    if (count == 0) return ok;
    TRY(check_resizable(cx, self));
    const SliceBounds doomed = bounds.ascending(count);
    Size removed = 0;
    for (Size index = 0; index < self.size; ++index) {
        if (removed < count && index == doomed.at(removed)) {
            ++removed;
        } else {
            self.data[index - removed] = self.data[index];
        }
    }
    return self.resize(cx, self.size - removed);
}

Status assign_slice(Context& cx, ByteArray& self, const Slice& slice, Value value) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    if (!value.empty() && (has_index(value) || is_float(value) || is<Str>(value))) {
        return raise<TypeError>(cx, "can assign only bytes, buffers, or iterables of ints in range(0, 256)");
    }
    const Ref<Bytes> added = TRY(value.empty() ? make_bytes(cx, {}) : collect_bytes(cx, value, "bytearray"));
    const Size count = bounds.fit(self.size);
    if (bounds.step == 1) return self.replace(cx, bounds.start, bounds.start + count, added->view());
    if (added->size == 0) return delete_extended(cx, self, bounds, count);
    if (added->size != count) {
        return raise<ValueError>(cx, "attempt to assign bytes of size {} to extended slice of size {}", added->size,
                                 count);
    }
    for (Size index = 0; index < count; ++index) self.data[bounds.at(index)] = added->data[index];
    return ok;
}

Status assign(Context& cx, ByteArray& self, Value key, Value value) {
    if (is_exactly<Slice>(key)) return assign_slice(cx, self, key.as<Slice>(), value);
    if (!has_index(key))
        return raise<TypeError>(cx, "bytearray indices must be integers or slices, not {}", type_name(key));
    const Size given = TRY(to_subscript(cx, key));
    const char byte = value.empty() ? '\0' : TRY(to_byte(cx, value));
    const Size index = TRY(fit_index(cx, given, self.size, "bytearray index"));
    if (value.empty()) return self.replace(cx, index, index + 1, {});
    self.data[index] = byte;
    return ok;
}

Status extend(Context& cx, ByteArray& self, Value source) {
    if (!has_buffer(source) && !is_iterable(source))
        return raise<TypeError>(cx, "can't extend bytearray with {}", type_name(source));
    const Ref<Bytes> tail = TRY(collect_bytes(cx, source, "bytearray"));
    return self.append(cx, tail->view());
}

New<> concatenate_in_place(Context& cx, ByteArray& self, Value other) {
    if (!has_buffer(other)) return raise<TypeError>(cx, "can't concat {} to {}", type_name(other), type_name(self));
    TRY(extend(cx, self, other));
    return self;
}

New<> repeat_in_place(Context& cx, ByteArray& self, Size times) {
    const Size unit = self.size;
    const Size total = TRY(repeated_size(cx, unit, times));
    TRY(self.resize(cx, total));
    text::fill_repeated(self.data, self.size, self.data, unit);
    return self;
}

Status append(Context& cx, ByteArray& self, Value item) {
    const char byte = TRY(to_byte(cx, item));
    return self.append(cx, {&byte, 1});
}

Status insert(Context& cx, ByteArray& self, Size index, Value item) {
    const char byte = TRY(to_byte(cx, item));
    const Size place = insertion_point(index, self.size);
    return self.replace(cx, place, place, {&byte, 1});
}

Result<int> pop(Context& cx, ByteArray& self, Size given) {
    if (self.size == 0) return raise<IndexError>(cx, "pop from empty bytearray");
    const Size index = TRY(fit_index(cx, given, self.size, "pop index"));
    const int byte = unsigned_byte(self.data[index]);
    TRY(self.replace(cx, index, index + 1, {}));
    return byte;
}

Status remove_first(Context& cx, ByteArray& self, Value item) {
    const char byte = TRY(to_byte(cx, item));
    const auto index = static_cast<Size>(self.view().find(byte));
    if (index < 0) return raise<ValueError>(cx, "value not found in bytearray");
    return self.replace(cx, index, index + 1, {});
}

New<Str> represent(Context& cx, ByteArray& self) {
    const Ref<Str> contents = TRY(repr_of_bytes(cx, self.view(), /*always_escapes_quote=*/true));
    return format_str(cx, "{}({})", *self.type->name, *contents);
}

New<Tuple> arguments_to_rebuild(Context& cx, const ByteArray& self, int protocol) {
    if (self.size == 0) return empty_tuple();
    if (protocol < first_protocol_with_bytes) return pack(cx, decode_latin1(cx, self.view()), "latin-1");
    return pack(cx, make_bytes(cx, self.view()));
}

New<> reduce(Context& cx, ByteArray& self, int protocol) {
    const Ref<Tuple> arguments = TRY(arguments_to_rebuild(cx, self, protocol));
    return pack(cx, self.type, arguments, call_method(cx, self, "__getstate__"_name));
}

Status export_buffer(Context& /*cx*/, ByteArray& self, BufferInfo& info) {
    ++self.exports;
    info = {.data = self.data, .size = self.size, .read_only = false};
    return ok;
}

void define_byte_array(TypeBuilder& type) {
    BytesKind<ByteArray>::define(type);
    type.blank_constructor<ByteArray>();
    type.method("__init__(source=<absent>, encoding=<absent>, errors=<absent>)", initialize);
    Slots& slots = type.slots;
    slots.set_item = slot<assign>;
    slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<ByteArrayIterator>, self); };
    slots.repr = slot<represent>;
    slots.str = [](Context& cx, Value self) -> New<Str> {
        TRY(warn_of_bytes(cx, "str() on a bytearray instance"));
        return represent(cx, self.as<ByteArray>());
    };
    slots.concat_in_place = slot<concatenate_in_place>;
    slots.repeat_in_place = slot<repeat_in_place>;
    slots.get_buffer = slot<export_buffer>;
    slots.release_buffer = [](Value self) { --self.as<ByteArray>().exports; };
    type.method("extend(iterable_of_ints, /)", extend);
    type.method("append(item, /)", append);
    type.method("insert(index, item, /)", insert);
    type.method("pop(index=-1, /)", pop);
    type.method("remove(value, /)", remove_first);
    type.method("clear()", [](Context& cx, ByteArray& self) { return self.resize(cx, 0); });
    type.method("copy()", [](Context& cx, ByteArray& self) { return make_byte_array(cx, self.view()); });
    type.method("reverse()", [](Context&, ByteArray& self) { std::reverse(self.data, self.data + self.size); });
    type.method("__alloc__()", [](Context&, ByteArray& self) { return self.block_size; });
    type.method("__sizeof__()", [](Context&, ByteArray& self) { return sizeof(ByteArray) + self.block_size; });
    type.method("__reduce_ex__(proto=0, /)", reduce);
    type.method("__reduce__()",
                [](Context& cx, ByteArray& self) { return reduce(cx, self, first_protocol_with_bytes - 1); });
}

void define_iterator(TypeBuilder& type) { define_index_iterator(type, BytesKind<ByteArray>::next_byte); }

const BuiltinType<ByteArray> byte_array_type{"bytearray", define_byte_array};
const BuiltinType<ByteArrayIterator, IndexIterator> iterator_type{"bytearray_iterator", define_iterator};

}  // namespace

ByteArray::~ByteArray() {
    if (block != nullptr) interp::Heap::release(block, block_size);
}

Status ByteArray::resize(Context& cx, Size new_size) {
    if (new_size == size) return ok;
    TRY(check_resizable(cx, *this));
    if (new_size > INT64_MAX / 2) return raise_no_memory(cx);
    if (needs_new_block(*this, new_size)) {
        // Growing by half keeps the cost of many appends linear.
        const Size room_to_grow = new_size > size ? size + size / 2 + 8 : 0;
        const Size room = larger(new_size + 1, room_to_grow);
        auto* moved = static_cast<char*>(cx.heap.allocate(room));
        if (moved == nullptr) return raise_no_memory(cx);
        std::memcpy(moved, data, smaller(size, new_size));
        if (block != nullptr) interp::Heap::release(block, block_size);
        block = moved;
        data = moved;
        block_size = room;
    }
    size = new_size;
    data[size] = '\0';
    return ok;
}

Status ByteArray::append(Context& cx, std::string_view tail) { return replace(cx, size, size, tail); }

Status ByteArray::replace(Context& cx, Size start, Size stop, std::string_view contents) {
    const Size growth = static_cast<Size>(contents.size()) - (stop - start);
    const Size tail = size - stop;
    if (growth != 0) TRY(check_resizable(cx, *this));
    const bool shrinks_at_front = growth < 0 && start == 0 && tail > 0;
    if (shrinks_at_front) {
        data -= growth;
        size += growth;
        contents.copy(data, contents.size());
        return ok;
    }
    if (growth > 0) TRY(resize(cx, size + growth));
    if (growth != 0) std::memmove(data + stop + growth, data + stop, tail);
    contents.copy(data + start, contents.size());
    if (growth < 0) TRY(resize(cx, size + growth));
    return ok;
}

New<ByteArray> allocate_byte_array(Context& cx, Size size) {
    Ref<ByteArray> array = TRY(make<ByteArray>(cx));
    TRY(array->resize(cx, size));
    return array;
}

New<> make_byte_array(Context& cx, std::string_view contents) {
    return BytesKind<ByteArray>::from(cx, text::run_of(contents));
}

}  // namespace skerry::py
