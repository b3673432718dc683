// What frozen containers have in common, and their place in the csp module.
#include <string>

#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::frozen {
namespace {

// The hold that this interpreter received last, while that lives. Parts of one region often come in a stream, and they
// then share it.
struct LatestHold {
    Hold* hold = nullptr;
};

bool is_same_region(const std::shared_ptr<void>& one, const std::shared_ptr<void>& other) {
    return !one.owner_before(other) && !other.owner_before(one);
}

struct Iterator : Object {
    Ref<Proxy> proxy;
    ElementAt element_at;
    Size remaining;
    bool is_reversed;
};

New<> next(Context& cx, Iterator& self) {
    if (self.remaining == 0) return Value();
    const Size index = self.is_reversed ? self.remaining - 1 : self.proxy->node->size - self.remaining;
    --self.remaining;
    return self.element_at(cx, *self.proxy, index);
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next>);
    type.method("__length_hint__()", [](Context&, Iterator& self) { return self.remaining; });
}

Raised refuse_change(Context& cx, Value self) {
    return raise<TypeError>(cx, "a {} cannot be changed; csp.thaw gives a copy that can", type_name(self));
}

New<Str> represent(Context& cx, Value self) {
    const Ref<> copy = TRY(thaw(cx, self));
    return format_str(cx, "csp.freeze({})", Repr{copy});
}

// It hashes as its original does, if that did.
Result<std::int64_t> hash(Context& cx, Value self) {
    const Kind kind = self.as<Proxy>().node->kind;
    if (kind != Kind::tuple && kind != Kind::frozen_set) return unhashable(cx, self);
    const Ref<> copy = TRY(thaw(cx, self));
    return hash_of(cx, copy);
}

New<> reduce(Context& cx, Value self) {
    const Ref<> maker = TRY(import_attribute(cx, "csp", "freeze"));
    const Ref<> copy = TRY(thaw(cx, self));
    const Ref<Tuple> arguments = TRY(tuple_of(cx, copy));
    return tuple_of(cx, maker, arguments);
}

void define_module(ModuleBuilder& module) {
    module.add_types<Mapping, Sequence, Set>();
    module.function("freeze(value, /)\nA deep, read-only copy of plain data, which all interpreters read in place.",
                    freeze);
    module.function("thaw(frozen, /)\nAn ordinary copy of frozen data, with the original types.", thaw);
}

const BuiltinType<Hold> hold_type{"csp._FrozenHold", nullptr};
const BuiltinType<Iterator> iterator_type{"csp._FrozenIterator", define_iterator};
const BuiltinModule csp_module{"csp", define_module};

}  // namespace

New<> make_iterator(Context& cx, Proxy& proxy, ElementAt element_at, bool is_reversed) {
    Ref<Iterator> iterator = TRY(make<Iterator>(cx));
    iterator->proxy = proxy;
    iterator->element_at = element_at;
    iterator->remaining = proxy.node->size;
    iterator->is_reversed = is_reversed;
    return iterator;
}

void define_container(TypeBuilder& type, std::initializer_list<std::string_view> changes) {
    type.flags(Type::weakly_referenceable);
    type.generic();
    type.slots.repr = represent;
    type.slots.hash = hash;
    type.slots.set_item = [](Context& cx, Value self, Value, Value) -> Status { return refuse_change(cx, self); };
    type.method("__reduce__()", reduce);
    type.method("__copy__()", [](Context&, Value self) { return self; });
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
    for (const std::string_view name : changes) {
        const std::string_view declaration = type.keep(std::string(name) + "(*args, **kwargs)");
        type.method(declaration,
                    [](Context& cx, Value self, const Args&) -> Status { return refuse_change(cx, self); });
    }
}

Hold::~Hold() {
    auto* const latest = interpreter_of(*this).attachments.find<LatestHold>();
    if (latest != nullptr && latest->hold == this) latest->hold = nullptr;
}

New<> receive(Context& cx, const std::shared_ptr<void>& shared_node) {
    const Item item(*static_cast<const Node*>(shared_node.get()));
    Hold*& latest = cx.interpreter.state<LatestHold>().hold;
    if (latest != nullptr && is_same_region(latest->region, shared_node)) return read(cx, *latest, item);
    const Ref<Hold> hold = TRY(make<Hold>(cx));
    hold->region = shared_node;
    latest = hold.get();
    return read(cx, *hold, item);
}

}  // namespace skerry::py::frozen
