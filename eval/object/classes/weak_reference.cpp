#include "eval/object/classes/weak_reference.hpp"

#include <unordered_map>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A list starts with the references that have no callback, since those are shared.
struct WeakLists {
    std::unordered_map<const Object*, WeakReference*> heads;
};

bool is_proxy(Value value) { return is_exactly<WeakProxy>(value) || is_exactly<CallableWeakProxy>(value); }

bool is_shared(const WeakReference& reference) {
    return reference.callback.empty() && !reference.type->has(Type::is_class);
}

// Gives a shared reference if there is one that will do. A new one goes after those, so that callbacks run from the
// newest to the oldest; only the plain `weakref.ref` goes at the very head.
New<WeakReference> attach(Context& cx, Type& type, Value object, Value callback) {
    callback = callback.unless_none();
    WeakReference* before = nullptr;
    for (WeakReference* link = first_weak_reference(cx, object); link != nullptr && is_shared(*link);
         link = link->next) {
        if (link->type == &type && callback.empty() && link->count != 0) return link;
        before = link;
    }
    if (&type == &type_for<WeakReference> && callback.empty()) before = nullptr;
    Ref<WeakReference> made = TRY(make_as<WeakReference>(cx, type));
    WeakReference*& place =
        before != nullptr ? before->next : cx.interpreter.state<WeakLists>().heads[&object.object()];
    made->referent = &object.object();
    made->callback = callback;
    made->previous = before;
    made->next = std::exchange(place, made.get());
    if (made->next != nullptr) made->next->previous = made.get();
    if (!object.object().immortal()) object.object().marks |= Object::weakly_referenced;
    return made;
}

New<WeakReference> refer(Context& cx, Type& type, Value object, Value callback) {
    if (!type_of(object).has(Type::weakly_referenceable)) {
        return raise<TypeError>(cx, "cannot create weak reference to '{}' object", type_name(object));
    }
    return attach(cx, type, object, callback);
}

New<Str> represent(Context& cx, WeakReference& self) {
    const Ref<> object = self.get();
    if (is_proxy(self)) {
        return format_str(cx, "<weakproxy at 0x{:x} to {} at 0x{:x}>", identity_of(self), type_name(object.or_none()),
                          identity_of(object));
    }
    if (object.empty()) return format_str(cx, "<weakref at 0x{:x}; dead>", identity_of(self));
    const Ref<> name = TRY(find_attribute(cx, object, "__name__"_name));
    Ref<Str> suffix = ""_name;
    if (is<Str>(name)) suffix = TRY(format_str(cx, " ({})", name.as<Str>()));
    return format_str(cx, "<weakref at 0x{:x}; to '{}' at 0x{:x}{}>", identity_of(self), type_name(object),
                      identity_of(object), *suffix);
}

// Remembered, so that a reference can still be found in a dict after its object has died.
Result<std::int64_t> hash(Context& cx, WeakReference& self) {
    if (self.cached_hash != -1) return self.cached_hash;
    const Ref<> object = self.get();
    if (object.empty()) return raise<TypeError>(cx, "weak object has gone away");
    self.cached_hash = TRY(hash_of(cx, object));
    return self.cached_hash;
}

New<WeakReference> create(Context& cx, Type& type, Value object, Value callback, Keywords /*for_subclasses*/) {
    return refer(cx, type, object, callback);
}

New<> dereference(Context& cx, WeakReference& self, const Args& args) {
    TRY(refuse_keywords(cx, args, "weakref"_name));
    if (args.count > 0) return raise<TypeError>(cx, "weakref expected 0 arguments, got {}", args.count);
    return self.get().or_none();
}

// A dead reference is equal only to itself.
New<> compare_references(Context& cx, WeakReference& self, Value other, CompareOp op) {
    if (!is<WeakReference>(other) || !is_equality(op)) return not_implemented;
    const Ref<> left = self.get();
    const Ref<> right = other.as<WeakReference>().get();
    if (left.empty() || right.empty()) return equality_answer(op, other == self);
    return compare(cx, left, right, op);
}

void define_reference(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.generic();
    type.constructor("(object, callback=None, /, **kwargs)", create);
    type.method("__init__(object, callback=None, /)", [](Context&, Value, Value, Value) {});
    type.slots.repr = slot<represent>;
    type.slots.hash = slot<hash>;
    type.slots.call = slot<dereference>;
    type.slots.compare = slot<compare_references>;
    type.field("__callback__", &WeakReference::callback);
}

const BuiltinType<WeakReference> reference_type{"weakref.ReferenceType", define_reference};

// Proxies, which pass every operation on to their object.

// The object of a proxy. Any other value stands for itself.
New<> target(Context& cx, Value value) {
    if (!is_proxy(value)) return value;
    const Value object = value.as<WeakReference>().get();
    if (object.empty()) return raise<ReferenceError>(cx, "weakly-referenced object no longer exists");
    return object;
}

template <auto operation, class... Rest>
auto forward(Context& cx, Value self, Rest... rest) -> decltype(operation(cx, self, rest...)) {
    const Ref<> object = TRY(target(cx, self));
    return operation(cx, object, rest...);
}

template <auto operation, BinaryOp op>
New<> forward_binary(Context& cx, Value left, Value right) {
    const Ref<> first = TRY(target(cx, left));
    const Ref<> second = TRY(target(cx, right));
    return operation(cx, op, first, second);
}

template <UnaryOp op>
New<> forward_unary(Context& cx, Value self) {
    const Ref<> object = TRY(target(cx, self));
    return unary_op(cx, op, object);
}

template <NameLiteral name>
New<> forward_method(Context& cx, Value self) {
    const Ref<> object = TRY(target(cx, self));
    return call_method(cx, object, operator""_name<name>());
}

New<> forward_to_float(Context& cx, Value self) {
    const Ref<> object = TRY(target(cx, self));
    return call(cx, type_for<Float>, object);
}

New<> forward_compare(Context& cx, Value self, Value other, CompareOp op) {
    const Ref<> first = TRY(target(cx, self));
    const Ref<> second = TRY(target(cx, other));
    return compare(cx, first, second, op);
}

template <int... ops>
void forward_operators(Slots& slots, std::integer_sequence<int, ops...> /*ops*/) {
    slots.binary = {{forward_binary<binary_op, static_cast<BinaryOp>(ops)>...}};
    slots.in_place = {{forward_binary<in_place_op, static_cast<BinaryOp>(ops)>...}};
    slots.unary = {{forward_unary<UnaryOp::negative>, forward_unary<UnaryOp::positive>, forward_unary<UnaryOp::invert>,
                    forward_unary<UnaryOp::absolute>}};
}

void define_proxy(TypeBuilder& type) {
    Slots& slots = type.slots;
    forward_operators(slots, std::make_integer_sequence<int, binary_op_count>());
    slots.repr = slot<represent>;
    slots.str = forward<to_str>;
    slots.get_attribute = forward<get_attribute, Str&>;
    slots.set_attribute = forward<set_attribute, Str&, Value>;
    slots.truth = forward<is_true>;
    slots.length = forward<length_of>;
    slots.get_item = forward<get_item, Value>;
    slots.set_item = forward<set_item, Value, Value>;
    slots.contains = forward<contains, Value>;
    slots.iterate = forward<iterate>;
    slots.next = forward<step_iterator>;
    slots.to_int = forward<to_int>;
    slots.to_index = forward<to_index>;
    slots.modular_power = forward<power, Value, Value>;
    slots.to_float = forward_to_float;
    slots.compare = forward_compare;
    type.method("__bytes__()", forward_method<"__bytes__">);
    type.method("__reversed__()", forward_method<"__reversed__">);
}

void define_callable_proxy(TypeBuilder& type) {
    define_proxy(type);
    type.slots.call = forward<call_with, const Args&>;
}

const BuiltinType<WeakProxy, WeakReference> proxy_type{"weakref.ProxyType", define_proxy};
const BuiltinType<CallableWeakProxy, WeakReference> callable_proxy_type{"weakref.CallableProxyType",
                                                                        define_callable_proxy};

}  // namespace

void WeakReference::detach() {
    Object* object = std::exchange(referent, nullptr);
    if (object == nullptr) return;
    if (next != nullptr) next->previous = previous;
    if (previous != nullptr) {
        previous->next = next;
    } else if (next != nullptr) {
        interpreter_of(*this).state<WeakLists>().heads[object] = next;
    } else {
        interpreter_of(*this).state<WeakLists>().heads.erase(object);
        if (!object->immortal()) object->marks &= ~Object::weakly_referenced;
    }
    previous = nullptr;
    next = nullptr;
}

void WeakCallbacks::detach_from(Context& cx, Object& object) {
    while (WeakReference* reference = first_weak_reference(cx, object)) {
        reference->detach();
        const bool is_dying_too = reference->count == 0 || (reference->marks & Object::collector_mark) != 0;
        if (reference->callback.empty() || is_dying_too) continue;
        Value(reference).retain();
        *last_ = reference;
        last_ = &reference->next;
    }
}

void WeakCallbacks::run(Context& cx) {
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    while (first_ != nullptr) {
        const auto reference = Ref<WeakReference>::from(Ref<>::adopt(first_));
        first_ = std::exchange(reference->next, nullptr);
        const Ref<> callback = std::move(reference->callback);
        if (cx.interpreter.python_stopped || cx.killed) continue;
        if (call(cx, callback, reference).failed()) report_unraisable(cx, callback);
    }
}

void clear_weak_references(Context& cx, Object& object) {
    WeakCallbacks callbacks;
    callbacks.detach_from(cx, object);
    callbacks.run(cx);
}

New<WeakReference> make_weak_reference(Context& cx, Value object, Value callback) {
    return refer(cx, type_for<WeakReference>, object, callback);
}

New<WeakReference> watch_object(Context& cx, Object& object) { return attach(cx, type_for<WeakReference>, object, {}); }

New<WeakReference> make_weak_proxy(Context& cx, Value object, Value callback) {
    Type& type = is_callable(object) ? type_for<CallableWeakProxy> : type_for<WeakProxy>;
    return refer(cx, type, object, callback);
}

WeakReference* first_weak_reference(Context& cx, Value value) {
    if (!value.is_object()) return nullptr;
    // An immortal object cannot carry the mark, so it is always looked up.
    const Object& object = value.object();
    if (!object.immortal() && (object.marks & Object::weakly_referenced) == 0) return nullptr;
    const auto& heads = cx.interpreter.state<WeakLists>().heads;
    const auto found = heads.find(&object);
    return found == heads.end() ? nullptr : found->second;
}

}  // namespace skerry::py
