#include <algorithm>

#include "eval/object/bytes/bytes_methods.hpp"
#include "eval/object/bytes/memory_loans.hpp"

namespace skerry::py {
namespace {

struct ByteArrayIterator;

Status check_resizable(Context& cx, const ByteArray& self) {
    if (self.exports > 0) take_back_loan(cx, self);
    return self.exports == 0 ? ok : raise<BufferError>(cx, "Existing exports of data: object cannot be re-sized");
}

Status assign_slice(Context& cx, ByteArray& self, const Slice& slice, Value value) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    if (!value.empty() && (has_index(value) || is_float(value) || is<Str>(value))) {
        return raise<TypeError>(cx, "can assign only bytes, buffers, or iterables of ints in range(0, 256)");
    }
    const Ref<Bytes> added = TRY(value.empty() ? make_bytes(cx, {}) : collect_bytes(cx, value, "bytearray"));
    const Size count = bounds.fit(self.size);
    if (bounds.step == 1) return self.replace(cx, bounds.start, bounds.start + count, added->view());
    if (added->size > 0) {
        if (added->size != count)
            return raise<ValueError>(cx, "attempt to assign bytes of size {} to extended slice of size {}", added->size,
                                     count);
        for (Size index = 0; index < count; ++index) self.data[bounds.start + index * bounds.step] = added->data[index];
        return ok;
    }
    if (count == 0) return ok;
    TRY(check_resizable(cx, self));
    if (bounds.step < 0) bounds = {bounds.start + (count - 1) * bounds.step, 0, -bounds.step};
    Size kept = 0;
    for (Size index = 0; index < self.size; ++index) {
        const Size removed = index - kept;
        if (removed == count || index != bounds.start + removed * bounds.step) self.data[kept++] = self.data[index];
    }
    return self.resize(cx, kept);
}

Status assign(Context& cx, ByteArray& self, Value key, Value value) {
    if (is_exactly<Slice>(key)) return assign_slice(cx, self, key.as<Slice>(), value);
    if (!has_index(key))
        return raise<TypeError>(cx, "bytearray indices must be integers or slices, not {}", type_name(key));
    Size index = TRY(to_subscript(cx, key));
    const char byte = value.empty() ? '\0' : TRY(to_byte(cx, value));
    index = TRY(fit_index(cx, index, self.size, "bytearray index"));
    if (value.empty()) return self.replace(cx, index, index + 1, {});
    self.data[index] = byte;
    return ok;
}

Status extend(Context& cx, ByteArray& self, Value source) {
    if (!has_buffer(source) && !is_iterable(source))
        return raise<TypeError>(cx, "can't extend bytearray with {}", type_name(source));
    return self.append(cx, TRY(collect_bytes(cx, source, "bytearray"))->view());
}

New<> reduce(Context& cx, ByteArray& self, int protocol) {
    Ref<> arguments =
        TRY(protocol < 3 ? pack(cx, decode_latin1(cx, self.view()), "latin-1") : pack(cx, make_bytes(cx, self.view())));
    if (self.size == 0) arguments = empty_tuple();
    return pack(cx, self.type, arguments, call_method(cx, self, "__getstate__"_name));
}

const BuiltinType<ByteArray> byte_array_type{
    "bytearray", [](TypeBuilder& type) {
        BytesKind<ByteArray>::define(type);
        type.blank_constructor<ByteArray>();
        type.method("__init__(source=<absent>, encoding=<absent>, errors=<absent>)",
                    [](Context& cx, ByteArray& self, Value source, const char* encoding, const char* errors) -> Status {
                        if (source.is_small() && source.as_small() >= 0 && encoding == nullptr && errors == nullptr) {
                            TRY(self.resize(cx, source.as_small()));
                            if (self.size > 0) std::memset(self.data, 0, self.size);
                            return ok;
                        }
                        const Ref<Bytes> contents =
                            TRY(bytes_from_arguments(cx, "bytearray", source, encoding, errors));
                        return self.replace(cx, 0, self.size, contents->view());
                    });
        Slots& slots = type.slots;
        slots.set_item = slot<assign>;
        slots.iterate = [](Context& cx, Value self) {
            return make_index_iterator(cx, type_for<ByteArrayIterator>, self);
        };
        slots.repr = slots.str = [](Context& cx, Value self) -> New<Str> {
            return format_str(cx, "{}({})", *type_of(self).name, *TRY(repr_of_bytes(cx, self.as<ByteArray>().view())));
        };
        slots.concat_in_place = [](Context& cx, Value self, Value other) -> New<> {
            if (!has_buffer(other))
                return raise<TypeError>(cx, "can't concat {} to {}", type_name(other), type_name(self));
            TRY(extend(cx, self.as<ByteArray>(), other));
            return self;
        };
        slots.repeat_in_place = [](Context& cx, Value value, Size times) -> New<> {
            auto& self = value.as<ByteArray>();
            const Size unit = self.size;
            TRY(self.resize(cx, TRY(repeated_size(cx, unit, times))));
            text::fill_repeated(self.data, self.size, self.data, unit);
            return self;
        };
        slots.get_buffer = [](Context&, Value self, BufferInfo& info) {
            ++self.as<ByteArray>().exports;
            info = {self.as<ByteArray>().data, self.as<ByteArray>().size, false};
            return ok;
        };
        slots.release_buffer = [](Value self) { --self.as<ByteArray>().exports; };
        type.method("extend(iterable_of_ints, /)", extend);
        type.method("append(item, /)", [](Context& cx, ByteArray& self, Value item) -> Status {
            const char byte = TRY(to_byte(cx, item));
            return self.append(cx, {&byte, 1});
        });
        type.method("insert(index, item, /)", [](Context& cx, ByteArray& self, Size index, Value item) -> Status {
            const char byte = TRY(to_byte(cx, item));
            index = index < 0 ? larger(index + self.size, 0) : smaller(index, self.size);
            return self.replace(cx, index, index, {&byte, 1});
        });
        type.method("pop(index=-1, /)", [](Context& cx, ByteArray& self, Size index) -> Result<int> {
            if (self.size == 0) return raise<IndexError>(cx, "pop from empty bytearray");
            index = TRY(fit_index(cx, index, self.size, "pop index"));
            const int byte = self.data[index] & 0xff;
            TRY(self.replace(cx, index, index + 1, {}));
            return byte;
        });
        type.method("remove(value, /)", [](Context& cx, ByteArray& self, Value item) -> Status {
            const char byte = TRY(to_byte(cx, item));
            const auto index = static_cast<Size>(self.view().find(byte));
            return index < 0 ? raise<ValueError>(cx, "value not found in bytearray")
                             : self.replace(cx, index, index + 1, {});
        });
        type.method("clear()", [](Context& cx, ByteArray& self) { return self.resize(cx, 0); });
        type.method("copy()", [](Context& cx, ByteArray& self) { return make_byte_array(cx, self.view()); });
        type.method("reverse()", [](Context&, ByteArray& self) { std::reverse(self.data, self.data + self.size); });
        type.method("__alloc__()", [](Context&, ByteArray& self) { return self.block_size; });
        type.method("__sizeof__()", [](Context&, ByteArray& self) { return sizeof(ByteArray) + self.block_size; });
        type.method("__reduce_ex__(proto=0, /)", reduce);
        type.method("__reduce__()", [](Context& cx, ByteArray& self) { return reduce(cx, self, 2); });
    }};

const BuiltinType<ByteArrayIterator, IndexIterator> iterator_type{
    "bytearray_iterator", [](TypeBuilder& type) { define_index_iterator(type, BytesKind<ByteArray>::next_byte); }};

}  // namespace

ByteArray::~ByteArray() {
    if (block != nullptr) interp::Heap::release(block, block_size);
}

Status ByteArray::resize(Context& cx, Size new_size) {
    if (new_size == size) return ok;
    TRY(check_resizable(cx, *this));
    if (new_size > INT64_MAX / 2) return raise_no_memory(cx);
    if (block == nullptr || data - block + new_size >= block_size || (new_size < block_size / 4 && block_size > 256)) {
        const Size room = larger(new_size + 1, new_size > size ? size + size / 2 + 8 : 0);
        auto* moved = static_cast<char*>(cx.heap.allocate(room));
        if (moved == nullptr) return raise_no_memory(cx);
        std::memcpy(moved, data, smaller(size, new_size));
        if (block != nullptr) interp::Heap::release(block, block_size);
        data = block = moved;
        block_size = room;
    }
    size = new_size;
    data[size] = '\0';
    return ok;
}

Status ByteArray::append(Context& cx, std::string_view tail) { return replace(cx, size, size, tail); }

Status ByteArray::replace(Context& cx, Size start, Size stop, std::string_view contents) {
    const Size growth = static_cast<Size>(contents.size()) - (stop - start), tail = size - stop;
    if (growth != 0) TRY(check_resizable(cx, *this));
    if (growth < 0 && start == 0 && tail > 0) {
        data -= growth;
        size += growth;
        contents.copy(data, contents.size());
        return ok;
    }
    if (growth > 0) TRY(resize(cx, size + growth));
    if (growth != 0) std::memmove(data + stop + growth, data + stop, tail);
    contents.copy(data + start, contents.size());
    return growth < 0 ? resize(cx, size + growth) : ok;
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
