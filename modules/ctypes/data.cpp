// `_CData`: the memory of a C value, its parts, and what must stay alive for the pointers in it.
#include <charconv>

#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

constexpr Size largest_alignment = alignof(long double);

// Zeros, at an address that suits any type.
Result<char*> allocate_zeros(Context& cx, Vector<char>& storage, Size size) {
    if (size > INT64_MAX - largest_alignment) return raise_no_memory(cx);
    TRY(storage.reserve(cx, size + largest_alignment));
    const std::uintptr_t padding = -reinterpret_cast<std::uintptr_t>(storage.data()) % largest_alignment;
    char* const start = storage.data() + padding;
    std::memset(start, 0, size);
    return start;
}

New<CData> make_blank(Context& cx, CType& type) {
    // A metaclass may be called with any bases.
    if (type.native->base != &type_for<CData>) return raise<TypeError>(cx, "{} derives from no ctypes type", type);
    type.is_final = true;
    Ref<CData> made;
    if (type.native == &type_for<FunctionPointer>) {
        made = TRY(make_as<FunctionPointer>(cx, type));
    } else {
        made = TRY(make_as<CData>(cx, type));
    }
    made->size = type.size;
    return made;
}

CData& root_of(CData& part) {
    CData* root = &part;
    while (!root->base.empty()) root = root->base.get();
    return *root;
}

// The object that does the keeping. It has its dict by now, if it has parts.
Result<CData*> keeper_of(Context& cx, CData& part) {
    CData& root = root_of(part);
    if (root.kept.empty() && root.layout().length > 0) {
        root.kept = TRY(make<Dict>(cx));
        root.keeps_by_place = true;
    }
    return &root;
}

void append_index(std::string& key, Size index) {
    char digits[2 * sizeof index];
    const auto written = std::to_chars(digits, std::end(digits), static_cast<std::uint64_t>(index), 16);
    key.append(digits, written.ptr);
}

// The indices that lead from the part up to the root, as in "0:2".
New<Str> key_for(Context& cx, const CData& holder, Size index) {
    std::string key;
    append_index(key, index);
    for (const CData* part = &holder; !part->base.empty(); part = part->base.get()) {
        key += ':';
        append_index(key, part->index);
    }
    return make_ascii_str(cx, key);
}

New<> store_part(Context& cx, CType& type, char* address, Value value);

New<> store_from_tuple(Context& cx, CType& type, char* address, const Tuple& arguments) {
    New<> made = call_unpacked(cx, type, arguments.values(), nullptr);
    if (!made.failed()) return store_part(cx, type, address, made.take());
    if (!error_matches(cx, type_for<Exception>)) return Raised{};
    const Ref<BaseException> cause = take_error(cx);
    return raise<RuntimeError>(cx, "({}) {}: {}", type, *cause->type->name, StrOf{cause});
}

New<> store_instance(Context& cx, CType& type, char* address, CData& source) {
    if (TRY(is_instance(cx, source, type))) {
        std::memmove(address, source.data, smaller(type.size, source.size));
        return kept_by(cx, source);
    }
    const CType& given = source.layout();
    const bool decays = type.kind == Kind::pointer && given.kind == Kind::array && given.element == type.element;
    if (!decays) return raise<TypeError>(cx, "incompatible types, {} instance instead of {} instance", given, type);
    store_address(address, source.data);
    const Ref<> kept = TRY(kept_by(cx, source));
    return tuple_of(cx, kept.or_none(), source);
}

// Gives what must be kept alive, or empty.
New<> store_part(Context& cx, CType& type, char* address, Value value) {
    if (CData* source = cast<CData>(value)) return store_instance(cx, type, address, *source);
    if (type.kind == Kind::simple) return type.scalar.store(cx, address, value);
    if (const Tuple* arguments = cast<Tuple>(value)) {
        const RecursionGuard guard(cx);
        TRY(guard.check());
        return store_from_tuple(cx, type, address, *arguments);
    }
    if (value.is_none() && type.kind == Kind::pointer) {
        store_address(address, nullptr);
        return Value();
    }
    return raise<TypeError>(cx, "expected {} instance, got {}", type, type_name(value));
}

// Once it has been resized, its type no longer describes it.
bool fits_its_type(const CData& self) { return self.size == self.layout().size; }

Status export_buffer(Context& /*cx*/, CData& self, BufferInfo& info) {
    info.data = self.data;
    info.size = self.size;
    info.read_only = false;
    if (!fits_its_type(self)) return ok;
    info.item_size = self.layout().item_size;
    info.format = self.layout().format->data;
    return ok;
}

New<> reduce(Context& cx, CData& self) {
    if (self.layout().has_pointer) return raise<ValueError>(cx, "ctypes objects containing pointers cannot be pickled");
    const Ref<> attributes = TRY(get_attribute(cx, self, "__dict__"_name));
    const Ref<> contents = TRY(make_bytes(cx, {self.data, self.data + self.size}));
    const Ref<> state = TRY(tuple_of(cx, attributes, contents));
    const Ref<> arguments = TRY(tuple_of(cx, self.type, state));
    const Ref<> unpickle = TRY(import_attribute(cx, "_ctypes", "_unpickle"));
    return tuple_of(cx, unpickle, arguments);
}

Status set_state(Context& cx, CData& self, Dict& attributes, const Buffer& contents) {
    std::memmove(self.data, contents.data(), smaller(contents.size(), self.size));
    const Ref<> own = TRY(get_attribute(cx, self, "__dict__"_name));
    if (!is<Dict>(own)) {
        return raise<TypeError>(cx, "{}.__dict__ must be a dictionary, not {}", type_name(self), type_name(own));
    }
    return own.as<Dict>().update(cx, attributes);
}

void define_data(TypeBuilder& type) {
    type.doc("The base of all C values.");
    type.flags(Type::subclassable);
    type.slots.hash = unhashable;
    type.slots.get_buffer = slot<export_buffer>;
    type.method("__reduce__()", reduce);
    type.method("__setstate__(attributes, contents, /)", set_state);
    type.method("__ctypes_from_outparam__()", [](Context&, Value self) { return self; });
    type.field("_b_base_", &CData::base);
    type.field("_objects", &CData::kept);
    type.property("_b_needsfree_", [](Context&, CData& self) { return self.owns_memory ? 1 : 0; });
}

const BuiltinType<CData> data_type{"_ctypes._CData", define_data};

}  // namespace

New<CData> make_data(Context& cx, CType& type) {
    Ref<CData> made = TRY(make_blank(cx, type));
    made->owns_memory = true;
    const bool is_small = type.size <= std::ssize(made->own_room) && type.alignment < largest_alignment;
    made->data = is_small ? made->own_room : TRY(allocate_zeros(cx, made->storage, type.size));
    return made;
}

New<CData> make_data_at(Context& cx, CType& type, char* address, CData* base, Size index) {
    Ref<CData> made = TRY(make_blank(cx, type));
    made->data = address;
    made->base = base;
    made->index = index;
    return made;
}

Status keep_alive(Context& cx, CData& holder, Size index, Value value) {
    if (value.empty()) return ok;
    CData& keeper = *TRY(keeper_of(cx, holder));
    if (!keeper.keeps_by_place) {
        keeper.kept = value;
        return ok;
    }
    const Ref<Str> key = TRY(key_for(cx, holder, index));
    return keeper.kept.as<Dict>().set(cx, key, value);
}

New<> kept_by(Context& cx, CData& holder) { return TRY(keeper_of(cx, holder))->kept; }

New<> get_part(Context& cx, CData& whole, Size index, CType& type, char* address) {
    if (type.unwraps()) return type.scalar.load(cx, address);
    return make_data_at(cx, type, address, &whole, index);
}

Status set_part(Context& cx, CData& whole, Size index, CType& type, char* address, Value value) {
    const Ref<> needed = TRY(store_part(cx, type, address, value));
    return keep_alive(cx, whole, index, needed);
}

Status resize_data(Context& cx, CData& self, Size size) {
    if (size < self.layout().size) return raise<ValueError>(cx, "minimum size is {}", self.layout().size);
    if (!self.owns_memory) return raise<ValueError>(cx, "Memory cannot be resized because this object doesn't own it");
    const bool stays = size <= self.size || (self.data == self.own_room && size <= std::ssize(self.own_room));
    if (!stays) {
        Vector<char> storage;
        char* const moved = TRY(allocate_zeros(cx, storage, size));
        std::memcpy(moved, self.data, self.size);
        self.data = moved;
        self.storage = std::move(storage);
    }
    self.size = size;
    return ok;
}

const Vector<Size>* buffer_shape(Value exporter) {
    const CData* data = cast<CData>(exporter);
    return data != nullptr && fits_its_type(*data) ? &data->layout().shape : nullptr;
}

}  // namespace skerry::py::ctypes
