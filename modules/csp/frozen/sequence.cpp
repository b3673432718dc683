// csp.FrozenSequence, which a list or tuple becomes.
#include "eval/object/sequences/sequences.hpp"
#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::frozen {
namespace {

New<> element_at(Context& cx, const Proxy& self, Size index) {
    return read(cx, *self.hold, self.node->contents<Item>()[index]);
}

// An ordinary list or tuple, as the original was, of elements that are still frozen.
New<> slice_of(Context& cx, const Proxy& self, SliceBounds bounds) {
    const Size count = bounds.fit(self.node->size);
    Ref<List> elements = TRY(make<List>(cx));
    TRY(elements->items.reserve(cx, count));
    for (Size nth = 0; nth < count; ++nth) {
        TRY(check_interrupts(cx));
        Ref<> element = TRY(element_at(cx, self, bounds.at(nth)));
        TRY(elements->append(cx, std::move(element)));
    }
    if (self.node->kind == Kind::list) return elements;
    return to_tuple(cx, elements);
}

New<> subscript(Context& cx, Value proxy, Value key) {
    const auto& self = proxy.as<Proxy>();
    if (key.is_small() || has_index(key)) {
        const Size given = key.is_small() ? key.as_small() : TRY(to_subscript(cx, key));
        const Size index = TRY(fit_index(cx, given, self.node->size, "frozen sequence index"));
        return element_at(cx, self, index);
    }
    if (!is_exactly<Slice>(key))
        return raise<TypeError>(cx, "frozen sequence indices must be integers or slices, not {}", type_name(key));
    const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    return slice_of(cx, self, bounds);
}

// It compares as its original does, so a frozen list equals no tuple.
New<> compare_sequence(Context& cx, Value proxy, Value other, CompareOp op) {
    const auto& self = proxy.as<Proxy>();
    if (is_exactly<Sequence>(other)) {
        if (other.as<Proxy>().node == self.node) return Value::boolean(holds(op, 0, 0));
    } else if (!(self.node->kind == Kind::list ? is<List>(other) : is<Tuple>(other))) {
        return not_implemented;
    }
    const Size other_size = TRY(length_of(cx, other));
    if (is_equality(op) && other_size != self.node->size) return equality_answer(op, false);
    const Ref<> elements = TRY(slice_of(cx, self, {0, self.node->size, 1}));
    return compare(cx, elements, other, op);
}

// -1 if it is not within the bounds.
Result<Size> find(Context& cx, const Proxy& self, Value wanted, SliceBounds bounds) {
    bounds.fit(self.node->size);
    for (Size index = bounds.start; index < bounds.stop; ++index) {
        TRY(check_interrupts(cx));
        const Ref<> element = TRY(element_at(cx, self, index));
        if (TRY(same_or_equal(cx, element, wanted))) return index;
    }
    return Size{-1};
}

Result<Size> index_of(Context& cx, Value self, Value wanted, Bounded start, Bounded stop) {
    const Size index = TRY(find(cx, self.as<Proxy>(), wanted, {start.value, stop.value, 1}));
    if (index < 0) return raise<ValueError>(cx, "{} is not in the frozen sequence", Repr{wanted});
    return index;
}

Result<Size> count_of(Context& cx, Value self, Value wanted) {
    Size count = 0;
    TRY(for_each(cx, self, [&](const Ref<>& element) -> Status {
        if (TRY(same_or_equal(cx, element, wanted))) ++count;
        return ok;
    }));
    return count;
}

Result<bool> has_element(Context& cx, Value self, Value wanted) {
    const Size index = TRY(find(cx, self.as<Proxy>(), wanted, {0, INT64_MAX, 1}));
    return index >= 0;
}

void define_sequence(TypeBuilder& type) {
    define_collection<element_at>(type, "Sequence");
    define_container(type, {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"});
    type.doc("A list or tuple that csp.freeze has made read-only.");
    type.flags(Type::matches_sequence);
    type.slots.get_item = subscript;
    type.slots.compare = compare_sequence;
    type.slots.contains = has_element;
    type.method("index(value, start=0, stop=sys.maxsize, /)", index_of);
    type.method("count(value, /)", count_of);
}

const BuiltinType<Sequence, Proxy> sequence_type{"csp.FrozenSequence", define_sequence};

}  // namespace
}  // namespace skerry::py::frozen
