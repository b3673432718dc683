// memoryview, and the consumer's side of the buffer protocol. A view of several dimensions is always contiguous.
#include "eval/object/bytes/memory_view.hpp"

#include <algorithm>

#include "eval/object/bytes/lease.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"

namespace skerry::py {

struct MemoryView : Object {
    void visit(Visitor& visit) {
        if (visit.clearing() && exports == 0) source = {};
        if (lease() == nullptr) visit.trace(source.owner());
    }
    [[nodiscard]] char* item(Size index) const { return data + index * stride; }
    [[nodiscard]] Size item_size() const {
        return scalar_size(format[0]) == 0 ? source.info().item_size : scalar_size(format[0]);
    }
    [[nodiscard]] const char* whole_format() const { return format[0] == 0 ? source.info().format : format; }
    [[nodiscard]] bool contiguous() const { return count <= 1 || stride == item_size(); }
    [[nodiscard]] Size size_in_bytes() const { return count * item_size(); }
    [[nodiscard]] Lease* lease() const {
        return is_exactly<Lease>(source.owner()) ? &source.owner().as<Lease>() : nullptr;
    }
    [[nodiscard]] bool released() const { return source.owner().empty() || (lease() != nullptr && lease()->has_ended); }
    [[nodiscard]] bool is_flat() const { return shape.empty(); }
    [[nodiscard]] Size dimensions() const { return is_one_item ? 0 : larger(shape.size(), 1); }
    [[nodiscard]] Size extent(Size dimension) const { return is_flat() ? count : shape[dimension]; }

    Buffer source;  // never another view; empty once released
    char* data;
    Size count;  // of items, in all dimensions
    Size stride;
    Vector<Size> shape;  // empty for one dimension
    std::int64_t hash = -1;
    Size exports = 0;
    char format[2] = {};       // empty if the exporter's is more than one code can say
    bool is_one_item = false;  // with no dimension
    bool read_only;
};

namespace {

// Any Python code may release a view, so this is asked again after whatever may have run some.
Status check_live(Context& cx, const MemoryView& view) {
    if (view.released()) return raise<ValueError>(cx, "operation forbidden on released memoryview object");
    return ok;
}

New<MemoryView> copy_view(Context& cx, const MemoryView& model) {
    TRY(check_live(cx, model));
    Ref<MemoryView> view = TRY(make<MemoryView>(cx));
    view->source = TRY(Buffer::of(cx, model.source.owner()));
    view->data = model.data;
    view->count = model.count;
    view->stride = model.stride;
    view->format[0] = model.format[0];
    view->is_one_item = model.is_one_item;
    view->read_only = model.read_only;
    TRY(view->shape.append(cx, model.shape.data(), model.shape.size()));
    return view;
}

Status take_shape(Context& cx, MemoryView& view, const Vector<Size>& shape) {
    // Items that have no size may be more than can be counted.
    view.count = 1;
    for (const Size extent : shape) {
        if (__builtin_mul_overflow(view.count, extent, &view.count)) return raise_no_memory(cx);
    }
    view.is_one_item = shape.empty();
    return shape.size() > 1 ? view.shape.append(cx, shape.data(), shape.size()) : ok;
}

New<MemoryView> view_of(Context& cx, Value object) {
    if (!has_buffer(object))
        return raise<TypeError>(cx, "memoryview: a bytes-like object is required, not '{}'", type_name(object));
    if (is<MemoryView>(object)) return copy_view(cx, object.as<MemoryView>());
    Ref<MemoryView> view = TRY(make<MemoryView>(cx));
    view->source = TRY(Buffer::of(cx, object));
    const BufferInfo& info = view->source.info();
    view->data = info.data;
    view->count = info.size / larger(info.item_size, 1);
    view->stride = info.item_size;
    const Size size_of_code = scalar_size(info.format[0]);
    const bool is_one_code = info.format[1] == 0 && (size_of_code == 0 || size_of_code == info.item_size);
    if (is_one_code) view->format[0] = info.format[0];
    view->read_only = info.read_only;
    const auto* const shaped = cx.interpreter.attachments.find<ShapedExporters>();
    const Vector<Size>* const shape = shaped != nullptr ? shaped->shape_of(object) : nullptr;
    if (shape != nullptr) TRY(take_shape(cx, *view, *shape));
    return view;
}

New<Bytes> contents_of(Context& cx, MemoryView& view) {
    TRY(check_live(cx, view));
    const Size size = view.item_size();
    if (view.contiguous()) return make_bytes(cx, {view.data, view.data + view.count * size});
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, view.count * size));
    for (Size index = 0; index < view.count; ++index) std::memcpy(bytes->data + index * size, view.item(index), size);
    return bytes;
}

Result<char> code_of(Context& cx, const MemoryView& view) {
    if (scalar_size(view.format[0]) != 0) return view.format[0];
    const std::string_view format = view.whole_format();
    if (format.size() > 1) return raise<NotImplementedError>(cx, "memoryview: unsupported format {}", format);
    return raise<NotImplementedError>(cx, "memoryview: format {} not supported", format);
}

Status check_indices(Context& cx, Values indices) {
    for (const Value index : indices) {
        if (is_exactly<Slice>(index))
            return raise<NotImplementedError>(cx, "multi-dimensional slicing is not implemented");
        if (!has_index(index)) return raise<TypeError>(cx, "memoryview: invalid slice key");
    }
    return ok;
}

// The address of the item that an index, or a tuple of them, picks.
Result<char*> locate(Context& cx, const MemoryView& view, Value key) {
    const Values indices = is<Tuple>(key) ? key.as<Tuple>().values() : Values(&key, 1);
    TRY(check_indices(cx, indices));
    TRY(check_live(cx, view));
    const Size dimensions = view.dimensions();
    if (indices.size() < dimensions) return raise<NotImplementedError>(cx, "sub-views are not implemented");
    if (indices.size() > dimensions)
        return raise<TypeError>(cx, "cannot index {}-dimension view with {}-element tuple", dimensions, indices.size());
    Size place = 0;
    for (Size dimension = 0; dimension < dimensions; ++dimension) {
        const Size index = TRY(to_subscript(cx, indices[dimension]));
        const Size extent = view.extent(dimension);
        if (index < -extent || index >= extent)
            return raise<IndexError>(cx, "index out of bounds on dimension {}", dimension + 1);
        place = place * extent + (index < 0 ? index + extent : index);
    }
    TRY(check_live(cx, view));
    return view.item(place);
}

New<MemoryView> slice_view(Context& cx, const MemoryView& view, const Slice& slice) {
    if (view.is_one_item) return raise<TypeError>(cx, "invalid indexing of 0-dim memory");
    SliceBounds bounds = TRY(slice.bounds(cx));
    Ref<MemoryView> part = TRY(copy_view(cx, view));
    if (part->is_flat()) {
        part->count = bounds.fit(part->count);
        part->data = part->item(bounds.start);
        if (part->count > 1) part->stride *= bounds.step;
        return part;
    }
    if (bounds.step != 1)
        return raise<NotImplementedError>(cx, "memoryview: a view of several dimensions takes no step");
    const Size row_length = part->count / larger(part->shape[0], 1);
    const Size rows = bounds.fit(part->shape[0]);
    part->shape[0] = rows;
    part->count = rows * row_length;
    part->data = part->item(bounds.start * row_length);
    return part;
}

New<> subscript(Context& cx, MemoryView& self, Value key) {
    if (is_exactly<Slice>(key)) return slice_view(cx, self, key.as<Slice>());
    TRY(check_live(cx, self));
    const char code = TRY(code_of(cx, self));
    const char* const item = TRY(locate(cx, self, key));
    return load_scalar(cx, code, item);
}

// Puts a failure of store_scalar in memoryview's own words.
Raised reword_bad_item(Context& cx, const MemoryView& view) {
    const std::string_view format = view.format;
    if (catch_error<TypeError>(cx)) return raise<TypeError>(cx, "memoryview: invalid type for format '{}'", format);
    if (catch_error<OverflowError>(cx))
        return raise<ValueError>(cx, "memoryview: invalid value for format '{}'", format);
    return Raised{};
}

// The value is converted first and stored after, since converting it may release the view.
Status assign_item(Context& cx, const MemoryView& view, Value key, Value value) {
    if (is<Tuple>(key)) TRY(locate(cx, view, key));  // a bad tuple is reported before a bad value
    const char code = TRY(code_of(cx, view));
    char scalar[sizeof(std::int64_t)];
    if (store_scalar(cx, code, scalar, value).failed()) return reword_bad_item(cx, view);
    char* const item = TRY(locate(cx, view, key));
    std::memcpy(item, scalar, view.item_size());
    return ok;
}

Status assign_slice(Context& cx, const MemoryView& view, const Slice& slice, Value value) {
    const Size size = view.item_size();
    const Ref<MemoryView> target = TRY(slice_view(cx, view, slice));
    const Ref<MemoryView> source = TRY(view_of(cx, value));
    if (!source->is_flat() || !target->is_flat())
        return raise<NotImplementedError>(cx, "memoryview slice assignments are currently restricted to ndim = 1");
    const bool has_same_items =
        std::strcmp(source->whole_format(), target->whole_format()) == 0 && source->item_size() == size;
    if (source->count != target->count || !has_same_items)
        return raise<ValueError>(cx, "memoryview assignment: lvalue and rvalue have different structures");
    if (source->contiguous() && target->contiguous()) {
        std::memmove(target->data, source->data, target->count * size);
        return ok;
    }
    const Ref<Bytes> copy = TRY(contents_of(cx, *source));  // since the two may overlap
    for (Size index = 0; index < target->count; ++index)
        std::memcpy(target->item(index), copy->data + index * size, size);
    return ok;
}

Status assign(Context& cx, MemoryView& self, Value key, Value value) {
    TRY(check_live(cx, self));
    if (self.read_only) return raise<TypeError>(cx, "cannot modify read-only memory");
    if (value.empty()) return raise<TypeError>(cx, "cannot delete memory");
    if (is_exactly<Slice>(key)) return assign_slice(cx, self, key.as<Slice>(), value);
    return assign_item(cx, self, key, value);
}

New<List> group_into_rows(Context& cx, const List& items, Size row_length) {
    Ref<List> rows = TRY(make<List>(cx));
    for (Size start = 0; start < items.size(); start += row_length) {
        Ref<List> row = TRY(list_from(cx, {items.items.data() + start, row_length}));
        TRY(rows->append(cx, std::move(row)));
    }
    return rows;
}

// Makes one flat list, and then nests it from the last dimension outwards.
New<> items_of(Context& cx, MemoryView& view) {
    TRY(check_live(cx, view));
    Ref<List> items = TRY(make<List>(cx));
    for (Size index = 0; index < view.count; ++index) {
        const char code = TRY(code_of(cx, view));
        Ref<> item = TRY(load_scalar(cx, code, view.item(index)));
        TRY(items->append(cx, std::move(item)));
    }
    for (Size dimension = view.dimensions() - 1; dimension > 0; --dimension)
        items = TRY(group_into_rows(cx, *items, view.shape[dimension]));
    return items;
}

New<> shape_of(Context& cx, MemoryView& view) {
    Ref<Tuple> extents = TRY(allocate_tuple(cx, view.dimensions()));
    for (Size dimension = 0; dimension < extents->size; ++dimension)
        (*extents)[dimension] = Value::small(view.extent(dimension));
    return extents;
}

New<> strides_of(Context& cx, MemoryView& view) {
    if (view.dimensions() == 1) return pack(cx, view.stride);
    Ref<Tuple> strides = TRY(allocate_tuple(cx, view.dimensions()));
    Size stride = view.stride;
    for (Size dimension = strides->size - 1; dimension >= 0; --dimension) {
        (*strides)[dimension] = Value::small(stride);
        stride *= view.extent(dimension);
    }
    return strides;
}

Status set_shape(Context& cx, MemoryView& view, Value given) {
    constexpr Size most_dimensions = 64;
    if (!is<List>(given) && !is<Tuple>(given)) return raise<TypeError>(cx, "shape must be a list or a tuple");
    const Ref<Tuple> extents = TRY(to_tuple(cx, given));
    if (extents->size == 0) return raise<NotImplementedError>(cx, "memoryview: a view needs at least one dimension");
    if (extents->size > most_dimensions)
        return raise<ValueError>(cx, "memoryview: number of dimensions must not exceed {}", most_dimensions);
    Size product = 1;
    for (const Value extent : extents->values()) {
        if (!is_int(extent)) return raise<TypeError>(cx, "memoryview.cast(): elements of shape must be integers");
        const Size length = TRY(to_int64(cx, extent));
        if (length <= 0) return raise<ValueError>(cx, "memoryview.cast(): elements of shape must be integers > 0");
        if (__builtin_mul_overflow(product, length, &product))
            return raise<ValueError>(cx, "memoryview.cast(): product(shape) > SSIZE_MAX");
        if (extents->size > 1) TRY(view.shape.push(cx, length));
    }
    if (product != view.count) return raise<TypeError>(cx, "memoryview: product(shape) * itemsize != buffer size");
    return ok;
}

bool is_plain_bytes(const MemoryView& view) { return view.format[0] == 'B' && view.is_flat(); }

// A copy whose items can be read, if they are numbers in this machine's byte order. Empty if they are not.
New<MemoryView> comparable_view(Context& cx, const MemoryView& view) {
    Ref<MemoryView> copy = TRY(copy_view(cx, view));
    if (view.format[0] != 0) return copy;
    const std::string_view format = view.whole_format();
    const bool is_native = format.size() == 2 && format[0] == '<' && scalar_size(format[1]) == view.item_size();
    if (!is_native) return Ref<MemoryView>();
    copy->format[0] = format[1];
    return copy;
}

// Views compare by the values of their items. A released one equals only itself.
New<> compare_views(Context& cx, MemoryView& self, Value other, CompareOp op) {
    if (!is_equality(op) || !has_buffer(other)) return not_implemented;
    if (self.released() || (is<MemoryView>(other) && other.as<MemoryView>().released())) {
        const bool is_same = other == self;
        return Value::boolean(is_same == (op == CompareOp::equal));
    }
    const Ref<MemoryView> right = TRY(view_of(cx, other));
    if (is_plain_bytes(self) && is_plain_bytes(*right)) {
        const Ref<Bytes> left_bytes = TRY(contents_of(cx, self));
        const Ref<Bytes> right_bytes = TRY(contents_of(cx, *right));
        return compare(cx, left_bytes, right_bytes, op);
    }
    const Ref<MemoryView> left_numbers = TRY(comparable_view(cx, self));
    const Ref<MemoryView> right_numbers = TRY(comparable_view(cx, *right));
    if (left_numbers.empty() || right_numbers.empty()) return equality_answer(op, false);
    const Ref<> left_items = TRY(items_of(cx, *left_numbers));
    const Ref<> right_items = TRY(items_of(cx, *right_numbers));
    return compare(cx, left_items, right_items, op);
}

New<> recast(Context& cx, MemoryView& self, std::string_view format, Value shape) {
    Ref<MemoryView> view = TRY(copy_view(cx, self));
    if (!view->contiguous()) return raise<TypeError>(cx, "memoryview: casts are restricted to C-contiguous views");
    if (format.starts_with('@')) format.remove_prefix(1);
    const Size size = format.size() == 1 ? scalar_size(format[0]) : 0;
    const Size bytes = view->size_in_bytes();
    if (size == 0) {
        return raise<ValueError>(
            cx,
            "memoryview: destination format must be a native single character format prefixed with an optional '@'");
    }
    if (size != 1 && view->item_size() != 1)
        return raise<TypeError>(cx, "memoryview: cannot cast between two non-byte formats");
    if (bytes % size != 0) return raise<TypeError>(cx, "memoryview: length is not a multiple of itemsize");

    view->format[0] = format[0];
    view->count = bytes / size;
    view->stride = size;
    view->shape.clear();
    view->is_one_item = false;
    if (!shape.empty()) TRY(set_shape(cx, *view, shape));
    return view;
}

Status release(Context& cx, MemoryView& self) {
    if (self.exports > 0) {
        return raise<BufferError>(cx, "memoryview has {} exported buffer{}", self.exports,
                                  self.exports == 1 ? "" : "s");
    }
    self.source = {};
    return ok;
}

Result<Size> length(Context& cx, MemoryView& self) {
    TRY(check_live(cx, self));
    return self.extent(0);
}

Result<std::int64_t> hash(Context& cx, MemoryView& self) {
    if (self.hash != -1) return self.hash;
    TRY(check_live(cx, self));
    if (!self.read_only) return raise<ValueError>(cx, "cannot hash writable memoryview object");
    const Ref<Bytes> contents = TRY(contents_of(cx, self));
    self.hash = TRY(hash_of(cx, contents));
    return self.hash;
}

New<Str> represent(Context& cx, MemoryView& self) {
    return format_str(cx, "<{}memory at 0x{:x}>", self.released() ? "released " : "", identity_of(self));
}

Status export_buffer(Context& cx, MemoryView& self, BufferInfo& info) {
    TRY(check_live(cx, self));
    if (Lease* lease = self.lease()) lease->enter(cx);
    ++self.exports;
    info = {self.data, self.size_in_bytes(), self.read_only, self.contiguous(), self.item_size(), self.whole_format()};
    return ok;
}

void end_export(Value self) {
    auto& view = self.as<MemoryView>();
    --view.exports;
    if (Lease* lease = view.lease()) lease->leave(*interpreter_of(view).current);
}

New<> contents_in_order(Context& cx, MemoryView& self, const char* order) {
    if (order != nullptr && *order == 'F' && !self.is_flat())
        return raise<NotImplementedError>(cx, "memoryview: Fortran order is not supported");
    return contents_of(cx, self);
}

New<Str> to_hex(Context& cx, MemoryView& self, Value separator, int group) {
    const Ref<Bytes> contents = TRY(contents_of(cx, self));
    return bytes_to_hex(cx, contents->view(), separator, group);
}

New<> to_read_only(Context& cx, MemoryView& self) {
    Ref<MemoryView> view = TRY(copy_view(cx, self));
    view->read_only = true;
    return view;
}

template <auto read>
New<> when_live(Context& cx, MemoryView& self) {
    TRY(check_live(cx, self));
    return to_python(cx, read(cx, self));
}

// A built-in type that only passes another object's memory on, as PickleBuffer does, gives that object as `_exporter`.
New<> underlying_object(Context& cx, MemoryView& view) {
    if (view.lease() != nullptr) return none;
    const Value owner = view.source.owner();
    const Value relay = type_of(owner).native->dict->get_name("_exporter"_name);
    if (relay.empty()) return owner;
    return bind_found(cx, relay, owner, type_of(owner));
}

void define_properties(TypeBuilder& type) {
    type.property("obj", when_live<underlying_object>);
    type.property("nbytes", when_live<[](Context&, MemoryView& view) { return view.size_in_bytes(); }>);
    type.property("readonly", when_live<[](Context&, MemoryView& view) { return view.read_only; }>);
    type.property("itemsize", when_live<[](Context&, MemoryView& view) { return view.item_size(); }>);
    type.property("format",
                  when_live<[](Context&, MemoryView& view) { return std::string_view(view.whole_format()); }>);
    type.property("ndim", when_live<[](Context&, MemoryView& view) { return view.dimensions(); }>);
    type.property("shape", when_live<shape_of>);
    type.property("strides", when_live<strides_of>);
    type.property("suboffsets", when_live<[](Context&, MemoryView&) { return &empty_tuple(); }>);
    type.property("f_contiguous",
                  when_live<[](Context&, MemoryView& view) { return view.contiguous() && view.is_flat(); }>);
    for (const char* name : {"contiguous", "c_contiguous"})
        type.property(name, when_live<[](Context&, MemoryView& view) { return view.contiguous(); }>);
}

void define_view(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::matches_sequence);
    type.constructor("(object)", [](Context& cx, Type&, Value object) { return view_of(cx, object); });
    Slots& slots = type.slots;
    slots.get_item = slot<subscript>;
    slots.set_item = slot<assign>;
    slots.compare = slot<compare_views>;
    slots.length = slot<length>;
    slots.iterate = make_sequence_iterator;
    slots.hash = slot<hash>;
    slots.repr = slot<represent>;
    slots.get_buffer = slot<export_buffer>;
    slots.release_buffer = end_export;
    type.method("release()", release);
    type.method("__enter__()", when_live<[](Context&, MemoryView& view) { return &view; }>);
    type.method("__exit__(*args)", [](Context& cx, MemoryView& self, Values) { return release(cx, self); });
    type.method("tobytes(order=None)", contents_in_order);
    type.method("tolist()", items_of);
    type.method("cast(format, shape=<absent>)", recast);
    type.method("hex(sep=<absent>, bytes_per_sep=1)", to_hex);
    type.method("toreadonly()", to_read_only);
    define_properties(type);
}

const BuiltinType<MemoryView> view_type{"memoryview", define_view};

Status export_leased(Context& /*cx*/, Lease& self, BufferInfo& info) {
    info = self.memory;
    return ok;
}

const BuiltinType<Lease> lease_type{"lease", [](TypeBuilder& type) { type.slots.get_buffer = slot<export_leased>; }};

}  // namespace

// A Buffer is nearly always released by the task that took it.
void Lease::leave(Context& cx) {
    const auto own = std::ranges::find(users, cx.task);
    users.erase(own != users.end() ? own : users.begin());
}

bool is_leased(Value object) { return is<MemoryView>(object) && object.as<MemoryView>().lease() != nullptr; }

New<> outlast_lease(Context& cx, Value object) {
    if (!is_leased(object)) return object;
    return contents_of(cx, object.as<MemoryView>());
}

New<> make_memory_view(Context& cx, Value object) { return view_of(cx, object); }

Result<Value> describe_view(Context& cx, Value view, ViewLayout& layout) {
    const auto& model = view.as<MemoryView>();
    TRY(check_live(cx, model));
    layout.offset = model.data - model.source.data();
    layout.count = model.count;
    layout.stride = model.stride;
    layout.shape.assign(model.shape.begin(), model.shape.end());
    layout.format = model.format[0];
    layout.read_only = model.read_only;
    return model.source.owner();
}

New<> make_view_like(Context& cx, Value exporter, const ViewLayout& layout) {
    Ref<MemoryView> view = TRY(view_of(cx, exporter));
    view->data += layout.offset;
    view->count = layout.count;
    view->stride = layout.stride;
    for (const Size extent : layout.shape) TRY(view->shape.push(cx, extent));
    view->format[0] = layout.format;
    view->read_only = layout.read_only;
    return view;
}

Result<Buffer> Buffer::of(Context& cx, Value object) {
    if (!has_buffer(object))
        return raise<TypeError>(cx, "a bytes-like object is required, not '{}'", type_name(object));
    Buffer buffer;
    TRY(type_of(object).slots.get_buffer(cx, object, buffer.info_));
    buffer.owner_ = object;
    if (!buffer.info_.contiguous) return raise<BufferError>(cx, "memoryview: underlying buffer is not C-contiguous");
    return buffer;
}

Result<Buffer> Buffer::writable(Context& cx, Value object) {
    Buffer buffer = TRY(of(cx, object));
    if (buffer.info_.read_only) return raise<BufferError>(cx, "Object is not writable.");
    return buffer;
}

}  // namespace skerry::py
