// memoryview, and the consumer's side of the buffer protocol. A view of several dimensions is always contiguous.
#include "eval/object/bytes/memory_view.hpp"

#include "eval/object/numbers/scalar.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"

namespace skerry::py {

struct MemoryView : Object {
    void visit(Visitor& visit) {
        if (visit.clearing() && exports == 0) source = {};
        visit.trace(source.owner());
    }
    [[nodiscard]] char* item(Size index) const { return data + index * stride; }
    [[nodiscard]] Size item_size() const {
        return scalar_size(format[0]) == 0 ? source.info().item_size : scalar_size(format[0]);
    }
    [[nodiscard]] bool contiguous() const { return count <= 1 || stride == item_size(); }

    Buffer source;  // never another view; empty once released
    char* data;
    Size count;  // of items, in all dimensions
    Size stride;
    Vector<Size> shape;  // empty for one dimension
    std::int64_t hash = -1;
    Size exports = 0;
    char format[2] = {};
    bool read_only;
};

namespace {

Result<MemoryView*> live(Context& cx, Value self) {
    if (self.as<MemoryView>().source.owner().empty())
        return raise<ValueError>(cx, "operation forbidden on released memoryview object");
    return &self.as<MemoryView>();
}

New<MemoryView> view_of(Context& cx, Value object) {
    if (!has_buffer(object))
        return raise<TypeError>(cx, "memoryview: a bytes-like object is required, not '{}'", type_name(object));
    const MemoryView* model = is<MemoryView>(object) ? TRY(live(cx, object)) : nullptr;
    Ref<MemoryView> view = TRY(make<MemoryView>(cx));
    view->source = TRY(Buffer::of(cx, model != nullptr ? model->source.owner() : object));
    const BufferInfo& info = view->source.info();
    view->data = model != nullptr ? model->data : info.data;
    view->count = model != nullptr ? model->count : info.size / info.item_size;
    view->stride = model != nullptr ? model->stride : info.item_size;
    view->format[0] = model != nullptr ? model->format[0] : info.format[0];
    view->read_only = model != nullptr ? model->read_only : info.read_only;
    if (model != nullptr) TRY(view->shape.append(cx, model->shape.data(), model->shape.size()));
    return view;
}

New<Bytes> contents_of(Context& cx, Value self) {
    const MemoryView& view = *TRY(live(cx, self));
    const Size size = view.item_size();
    if (view.contiguous()) return make_bytes(cx, {view.data, view.data + view.count * size});
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, view.count * size));
    for (Size index = 0; index < view.count; ++index) std::memcpy(bytes->data + index * size, view.item(index), size);
    return bytes;
}

Result<char> code_of(Context& cx, const MemoryView& view) {
    if (scalar_size(view.format[0]) == 0)
        return raise<NotImplementedError>(cx, "memoryview: format {} not supported", std::string_view(view.format));
    return view.format[0];
}

Result<char*> locate(Context& cx, Value self, Value key) {
    const Values indices = is<Tuple>(key) ? key.as<Tuple>().values() : Values(&key, 1);
    for (const Value index : indices) {
        if (is_exactly<Slice>(index))
            return raise<NotImplementedError>(cx, "multi-dimensional slicing is not implemented");
        if (!has_index(index)) return raise<TypeError>(cx, "memoryview: invalid slice key");
    }
    const MemoryView& view = *TRY(live(cx, self));
    const Size dimensions = larger(view.shape.size(), 1);
    if (indices.size() < dimensions) return raise<NotImplementedError>(cx, "sub-views are not implemented");
    if (indices.size() > dimensions)
        return raise<TypeError>(cx, "cannot index {}-dimension view with {}-element tuple", dimensions, indices.size());
    Size place = 0;
    for (Size dimension = 0; dimension < dimensions; ++dimension) {
        const Size index = TRY(to_subscript(cx, indices[dimension])),
                   extent = view.shape.empty() ? view.count : view.shape[dimension];
        if (index < -extent || index >= extent)
            return raise<IndexError>(cx, "index out of bounds on dimension {}", dimension + 1);
        place = place * extent + (index < 0 ? index + extent : index);
    }
    return TRY(live(cx, self))->item(place);
}

New<> subscript(Context& cx, Value self, Value key) {
    if (!is_exactly<Slice>(key))
        return load_scalar(cx, TRY(code_of(cx, *TRY(live(cx, self)))), TRY(locate(cx, self, key)));
    SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    Ref<MemoryView> part = TRY(view_of(cx, self));
    if (!part->shape.empty()) {
        if (bounds.step != 1)
            return raise<NotImplementedError>(cx, "memoryview: a view of several dimensions takes no step");
        const Size row = part->count / larger(part->shape[0], 1);
        part->count = row * (part->shape[0] = bounds.fit(part->shape[0]));
        part->data = part->item(bounds.start * row);
        return part;
    }
    part->count = bounds.fit(part->count);
    part->data = part->item(bounds.start);
    if (part->count > 1) part->stride *= bounds.step;
    return part;
}

Status assign(Context& cx, Value self, Value key, Value value) {
    const MemoryView& view = *TRY(live(cx, self));
    if (view.read_only || value.empty())
        return raise<TypeError>(cx, view.read_only ? "cannot modify read-only memory" : "cannot delete memory");
    const Size size = view.item_size();
    if (!is_exactly<Slice>(key)) {
        if (is<Tuple>(key)) TRY(locate(cx, self, key));
        char scalar[8];
        if (store_scalar(cx, TRY(code_of(cx, view)), scalar, value).failed()) {
            if (catch_error<TypeError>(cx))
                return raise<TypeError>(cx, "memoryview: invalid type for format '{}'", std::string_view(view.format));
            return catch_error<OverflowError>(cx) ? raise<ValueError>(cx, "memoryview: invalid value for format '{}'",
                                                                      std::string_view(view.format))
                                                  : Raised{};
        }
        std::memcpy(TRY(locate(cx, self, key)), scalar, size);
        return ok;
    }
    const auto target = Ref<MemoryView>::from(TRY(subscript(cx, self, key)));
    const Ref<MemoryView> source = TRY(view_of(cx, value));
    if (!source->shape.empty() || !target->shape.empty())
        return raise<NotImplementedError>(cx, "memoryview slice assignments are currently restricted to ndim = 1");
    if (source->count != target->count || source->format[0] != target->format[0])
        return raise<ValueError>(cx, "memoryview assignment: lvalue and rvalue have different structures");
    if (source->contiguous() && target->contiguous()) {
        std::memmove(target->data, source->data, target->count * size);
        return ok;
    }
    const Ref<Bytes> copy = TRY(contents_of(cx, source));
    for (Size index = 0; index < target->count; ++index)
        std::memcpy(target->item(index), copy->data + index * size, size);
    return ok;
}

New<> items_of(Context& cx, Value self) {
    const MemoryView& view = *TRY(live(cx, self));
    Ref<List> items = TRY(make<List>(cx));
    for (Size index = 0; index < view.count; ++index)
        TRY(items->append(cx, TRY(load_scalar(cx, TRY(code_of(cx, view)), view.item(index)))));
    for (Size dimension = view.shape.size() - 1; dimension > 0; --dimension) {
        const Ref<List> flat = std::exchange(items, TRY(make<List>(cx)));
        for (Size start = 0; start < flat->size(); start += view.shape[dimension])
            TRY(items->append(cx, TRY(list_from(cx, {flat->items.data() + start, view.shape[dimension]}))));
    }
    return items;
}

template <bool as_strides>
New<> extents_of(Context& cx, MemoryView& view) {
    if (view.shape.empty()) return pack(cx, as_strides ? view.stride : view.count);
    Ref<Tuple> extents = TRY(allocate_tuple(cx, view.shape.size()));
    for (Size dimension = extents->size, stride = view.stride; dimension-- > 0; stride *= view.shape[dimension])
        (*extents)[dimension] = Value::small(as_strides ? stride : view.shape[dimension]);
    return extents;
}

Status set_shape(Context& cx, MemoryView& view, Value given) {
    if (!is<List>(given) && !is<Tuple>(given)) return raise<TypeError>(cx, "shape must be a list or a tuple");
    const Ref<Tuple> extents = TRY(to_tuple(cx, given));
    if (extents->size == 0) return raise<NotImplementedError>(cx, "memoryview: a view needs at least one dimension");
    if (extents->size > 64) return raise<ValueError>(cx, "memoryview: number of dimensions must not exceed 64");
    Size product = 1;
    for (const Value extent : extents->values()) {
        if (!is_int(extent)) return raise<TypeError>(cx, "memoryview.cast(): elements of shape must be integers");
        const Size length = TRY(to_int64(cx, extent));
        if (length <= 0) return raise<ValueError>(cx, "memoryview.cast(): elements of shape must be integers > 0");
        if (__builtin_mul_overflow(product, length, &product))
            return raise<ValueError>(cx, "memoryview.cast(): product(shape) > SSIZE_MAX");
        if (extents->size > 1) TRY(view.shape.push(cx, length));
    }
    return product == view.count ? ok : raise<TypeError>(cx, "memoryview: product(shape) * itemsize != buffer size");
}

New<> compare_views(Context& cx, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !has_buffer(other)) return not_implemented;
    for (const Value side : {self, other}) {
        if (is<MemoryView>(side) && side.as<MemoryView>().source.owner().empty())
            return Value::boolean((self == other) == (op == CompareOp::equal));
    }
    const Ref<MemoryView> right = TRY(view_of(cx, other));
    if (right->format[0] == 'B' && self.as<MemoryView>().format[0] == 'B' && right->shape.empty() &&
        self.as<MemoryView>().shape.empty())
        return compare(cx, TRY(contents_of(cx, self)), TRY(contents_of(cx, right)), op);
    return compare(cx, TRY(items_of(cx, self)), TRY(items_of(cx, right)), op);
}

New<> recast(Context& cx, Value self, std::string_view format, Value shape) {
    Ref<MemoryView> view = TRY(view_of(cx, self));
    if (!view->contiguous()) return raise<TypeError>(cx, "memoryview: casts are restricted to C-contiguous views");
    if (format.starts_with('@')) format.remove_prefix(1);
    const Size size = format.size() == 1 ? scalar_size(format[0]) : 0, bytes = view->count * view->item_size();
    if (size == 0)
        return raise<ValueError>(
            cx,
            "memoryview: destination format must be a native single character format prefixed with an optional '@'");
    if (size != 1 && view->item_size() != 1)
        return raise<TypeError>(cx, "memoryview: cannot cast between two non-byte formats");
    if (bytes % size != 0) return raise<TypeError>(cx, "memoryview: length is not a multiple of itemsize");

    view->format[0] = format[0];
    view->count = bytes / size;
    view->stride = size;
    view->shape.clear();
    if (!shape.empty()) TRY(set_shape(cx, *view, shape));
    return view;
}

Status release(Context& cx, MemoryView& self) {
    if (self.exports > 0)
        return raise<BufferError>(cx, "memoryview has {} exported buffer{}", self.exports,
                                  self.exports == 1 ? "" : "s");
    self.source = {};
    return ok;
}

template <auto read>
New<> when_live(Context& cx, Value self) {
    return to_python(cx, read(cx, *TRY(live(cx, self))));
}

const BuiltinType<MemoryView> view_type{
    "memoryview", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable | Type::matches_sequence);
        type.constructor("(object)", [](Context& cx, Type&, Value object) { return view_of(cx, object); });
        Slots& slots = type.slots;
        slots.get_item = subscript;
        slots.set_item = assign;
        slots.compare = compare_views;
        slots.length = [](Context& cx, Value self) -> Result<Size> {
            const MemoryView& view = *TRY(live(cx, self));
            return view.shape.empty() ? view.count : view.shape[0];
        };
        slots.iterate = make_sequence_iterator;
        slots.hash = [](Context& cx, Value self) -> Result<std::int64_t> {
            std::int64_t& hash = self.as<MemoryView>().hash;
            if (hash != -1) return hash;
            if (!TRY(live(cx, self))->read_only) return raise<ValueError>(cx, "cannot hash writable memoryview object");
            return hash = TRY(hash_of(cx, TRY(contents_of(cx, self))));
        };
        slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<{}memory at 0x{:x}>",
                              self.as<MemoryView>().source.owner().empty() ? "released " : "", identity_of(self));
        };
        slots.get_buffer = [](Context& cx, Value self, BufferInfo& info) -> Status {
            MemoryView& view = *TRY(live(cx, self));
            ++view.exports;
            info = {view.data,  view.count * view.item_size(), view.read_only, view.contiguous(), view.item_size(),
                    view.format};
            return ok;
        };
        slots.release_buffer = [](Value self) { --self.as<MemoryView>().exports; };
        type.method("release()", release);
        type.method("__enter__()", when_live<[](Context&, MemoryView& view) { return &view; }>);
        type.method("__exit__(*args)", [](Context& cx, MemoryView& self, Values) { return release(cx, self); });
        type.method("tobytes(order=None)", [](Context& cx, Value self, const char* order) -> New<> {
            if (order != nullptr && *order == 'F' && !self.as<MemoryView>().shape.empty())
                return raise<NotImplementedError>(cx, "memoryview: Fortran order is not supported");
            return contents_of(cx, self);
        });
        type.method("tolist()", items_of);
        type.method("cast(format, shape=<absent>)", recast);
        type.method("hex(sep=<absent>, bytes_per_sep=1)",
                    [](Context& cx, Value self, Value separator, int group) -> New<Str> {
                        return bytes_to_hex(cx, TRY(contents_of(cx, self))->view(), separator, group);
                    });
        type.method("toreadonly()", [](Context& cx, Value self) -> New<> {
            Ref<MemoryView> view = TRY(view_of(cx, self));
            view->read_only = true;
            return view;
        });
        type.property("obj", when_live<[](Context&, MemoryView& view) { return view.source.owner(); }>);
        type.property("nbytes", when_live<[](Context&, MemoryView& view) { return view.count * view.item_size(); }>);
        type.property("readonly", when_live<[](Context&, MemoryView& view) { return view.read_only; }>);
        type.property("itemsize", when_live<[](Context&, MemoryView& view) { return view.item_size(); }>);
        type.property("format", when_live<[](Context&, MemoryView& view) { return std::string_view(view.format); }>);
        type.property("ndim", when_live<[](Context&, MemoryView& view) { return larger(view.shape.size(), 1); }>);
        type.property("shape", when_live<extents_of<false>>);
        type.property("strides", when_live<extents_of<true>>);
        type.property("suboffsets", when_live<[](Context&, MemoryView&) { return &empty_tuple(); }>);
        type.property("f_contiguous",
                      when_live<[](Context&, MemoryView& view) { return view.contiguous() && view.shape.empty(); }>);
        for (const char* name : {"contiguous", "c_contiguous"})
            type.property(name, when_live<[](Context&, MemoryView& view) { return view.contiguous(); }>);
    }};

}  // namespace

New<> make_memory_view(Context& cx, Value object) { return view_of(cx, object); }

Result<Value> describe_view(Context& cx, Value view, ViewLayout& layout) {
    const MemoryView& model = *TRY(live(cx, view));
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
