// The keys(), values() and items() of an OrderedDict, and its iterator. What does not depend on the order is left to a
// plain dict's view.
#include "eval/object/protocols/iterators.hpp"
#include "modules/collections/ordered_dict.hpp"

namespace skerry::py {
namespace {

struct OrderedIterator : Object {
    void visit(Visitor& visit) { visit(dict, pair); }

    Ref<OrderedDict> dict;  // empty once exhausted
    Ref<Tuple> pair;        // for next_pair
    std::uint64_t expected_changes;
    KeyOrder::Link coming;
    DictPart part;
    bool backwards;
};

New<> next(Context& cx, OrderedIterator& self) {
    if (self.coming == KeyOrder::ends) self.dict.reset();
    if (self.dict.empty()) return Value();
    const Ref<OrderedDict> dict = self.dict;
    if (dict->order.changes() != self.expected_changes) {
        self.dict.reset();
        return raise<RuntimeError>(cx, "OrderedDict mutated during iteration");
    }
    Ref<> key = dict->order[self.coming].key;
    self.coming = dict->order.step(self.coming, self.backwards);
    if (self.part == DictPart::keys) return key;
    Ref<> value = TRY(dict->get(cx, key));
    if (value.empty()) return raise_key_error(cx, key);
    if (self.part == DictPart::values) return value;
    return next_pair(cx, self.pair, std::move(key), std::move(value));
}

New<> reduce_ordered_iterator(Context& cx, OrderedIterator& self) {
    const Ref<OrderedIterator> twin = TRY(make<OrderedIterator>(cx));
    twin->dict = self.dict;
    twin->expected_changes = self.expected_changes;
    twin->coming = self.coming;
    twin->part = self.part;
    twin->backwards = self.backwards;
    return reduce_iterator(cx, TRY(to_list(cx, twin)));
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next>);
    type.method("__reduce__()", reduce_ordered_iterator);
}

struct OrderedView : Object {
    void visit(Visitor& visit) { visit(dict); }

    Ref<OrderedDict> dict;
    DictPart part;
};

struct OrderedKeys;
struct OrderedValues;
struct OrderedItems;

// An ordered view of keys or items as a plain one. Any other value stays as it is.
New<> without_order(Context& cx, Value value) {
    if (!is_exactly<OrderedKeys>(value) && !is_exactly<OrderedItems>(value)) return value;
    const auto& view = value.as<OrderedView>();
    return make_dict_view(cx, *view.dict, view.part);
}

New<Str> represent(Context& cx, Value self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "..."_name;
    const Ref<List> items = TRY(to_list(cx, self));
    return format_str(cx, "{}({})", *type_of(self).name, Repr{items});
}

// The views of the library's Python class can be pickled and sent to another interpreter, and so can these.
New<> reduce_view(Context& cx, OrderedView& self) {
    constexpr std::string_view methods[] = {"keys", "values", "items"};
    const Ref<> make_caller = TRY(import_attribute(cx, "_operator", "methodcaller"));
    const Ref<Str> method = TRY(make_str(cx, methods[static_cast<int>(self.part)]));
    const Ref<> caller = TRY(call(cx, make_caller, method));
    return pack(cx, caller, tuple_of(cx, self.dict));
}

void define_view(TypeBuilder& type) {
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<OrderedView>().dict->size; };
    type.slots.iterate = [](Context& cx, Value self) {
        const auto& view = self.as<OrderedView>();
        return iterate_in_order(cx, *view.dict, view.part);
    };
    type.slots.repr = represent;
    type.method("__reversed__()",
                [](Context& cx, OrderedView& self) { return iterate_in_order(cx, *self.dict, self.part, true); });
    type.method("__reduce__()", reduce_view);
    type.property("mapping", [](Context& cx, OrderedView& self) { return make_mapping_proxy(cx, self.dict); });
}

template <BinaryOp op>
New<> combine(Context& cx, Value left, Value right) {
    const Ref<> plain_left = TRY(without_order(cx, left));
    const Ref<> plain_right = TRY(without_order(cx, right));
    const Type& plain_type = type_of(plain_left == left ? plain_right : plain_left);
    return plain_type.slots.binary[op](cx, plain_left, plain_right);
}

New<> compare_views(Context& cx, Value self, Value other, CompareOp op) {
    const Ref<> plain = TRY(without_order(cx, self));
    return type_of(plain).slots.compare(cx, plain, TRY(without_order(cx, other)), op);
}

void define_set_view(TypeBuilder& type) {
    define_view(type);
    type.slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
        return contains(cx, TRY(without_order(cx, self)), item);
    };
    type.slots.compare = compare_views;
    type.slots.binary[BinaryOp::subtract] = combine<BinaryOp::subtract>;
    type.slots.binary[BinaryOp::bit_or] = combine<BinaryOp::bit_or>;
    type.slots.binary[BinaryOp::bit_xor] = combine<BinaryOp::bit_xor>;
    type.slots.binary[BinaryOp::bit_and] = combine<BinaryOp::bit_and>;
    type.method("isdisjoint(other, /)", [](Context& cx, Value self, Value other) -> New<> {
        return call_method(cx, TRY(without_order(cx, self)), "isdisjoint"_name, other);
    });
}

// This is the adapter of `collections`. So whoever wants only a deque, as `threading` does, imports no abstract class.
Status register_views(Context& cx, Value /*collections*/) {
    const std::pair<std::string_view, Type*> views[] = {{"KeysView", &type_for<OrderedKeys>},
                                                        {"ValuesView", &type_for<OrderedValues>},
                                                        {"ItemsView", &type_for<OrderedItems>}};
    for (const auto& [name, type] : views) {
        const Ref<> abstract = TRY(import_attribute(cx, "_collections_abc", name));
        TRY(call_method(cx, abstract, "register"_name, type));
    }
    return ok;
}

const BuiltinType<OrderedIterator> iterator_type{"collections.odict_iterator", define_iterator};
const BuiltinType<OrderedKeys, OrderedView> keys_type{"collections.odict_keys", define_set_view};
const BuiltinType<OrderedValues, OrderedView> values_type{"collections.odict_values", define_view};
const BuiltinType<OrderedItems, OrderedView> items_type{"collections.odict_items", define_set_view};
const BuiltinModule collections_module{
    "_collections", [](ModuleBuilder& module) { module.function("adapt(collections, /)", register_views); }};

}  // namespace

New<> iterate_in_order(Context& cx, OrderedDict& dict, DictPart part, bool backwards) {
    Ref<OrderedIterator> iterator = TRY(make<OrderedIterator>(cx));
    iterator->dict = dict;
    iterator->expected_changes = dict.order.changes();
    iterator->coming = dict.order.step(KeyOrder::ends, backwards);
    iterator->part = part;
    iterator->backwards = backwards;
    return iterator;
}

New<> make_ordered_view(Context& cx, OrderedDict& dict, DictPart part) {
    Type* const types[] = {&keys_type.type, &values_type.type, &items_type.type};
    Ref<OrderedView> view = TRY(make_as<OrderedView>(cx, *types[static_cast<int>(part)]));
    view->dict = dict;
    view->part = part;
    return view;
}

}  // namespace skerry::py
