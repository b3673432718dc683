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

New<WeakReference> attach(Context& cx, Type& type, Value object, Value callback) {
    callback = callback.unless_none();
    const auto is_shared = [](const Type& kind, Value function) {
        return function.empty() && !kind.has(Type::is_class);
    };
    WeakReference* before = nullptr;
    for (WeakReference* link = first_weak_reference(cx, object);
         link != nullptr && is_shared(*link->type, link->callback); link = link->next) {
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
    if (!type_of(object).has(Type::weakly_referenceable))
        return raise<TypeError>(cx, "cannot create weak reference to '{}' object", type_name(object));
    return attach(cx, type, object, callback);
}

New<Str> represent(Context& cx, WeakReference& self) {
    const Ref<> object = self.get();
    if (is_proxy(self))
        return format_str(cx, "<weakproxy at 0x{:x} to {} at 0x{:x}>", identity_of(self), type_name(object.or_none()),
                          identity_of(object));
    if (object.empty()) return format_str(cx, "<weakref at 0x{:x}; dead>", identity_of(self));
    const Ref<> name = TRY(find_attribute(cx, object, "__name__"_name));
    const Ref<Str> suffix = TRY(is<Str>(name) ? format_str(cx, " ({})", name.as<Str>()) : New<Str>(""_name));
    return format_str(cx, "<weakref at 0x{:x}; to '{}' at 0x{:x}{}>", identity_of(self), type_name(object),
                      identity_of(object), *suffix);
}

Result<std::int64_t> hash(Context& cx, WeakReference& self) {
    if (self.cached_hash != -1) return self.cached_hash;
    if (self.get().empty()) return raise<TypeError>(cx, "weak object has gone away");
    return self.cached_hash = TRY(hash_of(cx, Ref<>(self.get())));
}

const BuiltinType<WeakReference> reference_type{
    "weakref.ReferenceType", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.generic();
        type.constructor("(object, callback=None, /, **kwargs)",
                         [](Context& cx, Type& kind, Value object, Value callback, Keywords) {
                             return refer(cx, kind, object, callback);
                         });
        type.method("__init__(object, callback=None, /)", [](Context&, Value, Value, Value) {});
        type.slots.repr = slot<represent>;
        type.slots.hash = slot<hash>;
        type.slots.call = [](Context& cx, Value self, const Args& args) -> New<> {
            TRY(refuse_keywords(cx, args, "weakref"_name));
            if (args.count > 0) return raise<TypeError>(cx, "weakref expected 0 arguments, got {}", args.count);
            return self.as<WeakReference>().get().or_none();
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<WeakReference>(other) || !is_equality(op)) return not_implemented;
            const Ref<> left = self.as<WeakReference>().get(), right = other.as<WeakReference>().get();
            if (left.empty() || right.empty()) return Value::boolean((self == other) == (op == CompareOp::equal));
            return compare(cx, left, right, op);
        };
        type.field("__callback__", &WeakReference::callback);
    }};

New<> target(Context& cx, Value value) {
    if (!is_proxy(value)) return value;
    if (value.as<WeakReference>().get().empty())
        return raise<ReferenceError>(cx, "weakly-referenced object no longer exists");
    return value.as<WeakReference>().get();
}

template <auto operation, class... Rest>
auto forward(Context& cx, Value self, Rest... rest) -> decltype(operation(cx, self, rest...)) {
    return operation(cx, TRY(target(cx, self)), rest...);
}

template <auto operation, BinaryOp op>
New<> forward_binary(Context& cx, Value left, Value right) {
    const Ref<> first = TRY(target(cx, left));
    return operation(cx, op, first, TRY(target(cx, right)));
}

template <UnaryOp op>
New<> forward_unary(Context& cx, Value self) {
    return unary_op(cx, op, TRY(target(cx, self)));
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
    slots.to_float = [](Context& cx, Value self) -> New<> { return call(cx, type_for<Float>, TRY(target(cx, self))); };
    slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
        const Ref<> first = TRY(target(cx, self));
        return compare(cx, first, TRY(target(cx, other)), op);
    };
    type.method("__bytes__()", [](Context& cx, Value self) -> New<> {
        return call_method(cx, TRY(target(cx, self)), "__bytes__"_name);
    });
    type.method("__reversed__()", [](Context& cx, Value self) -> New<> {
        return call_method(cx, TRY(target(cx, self)), "__reversed__"_name);
    });
}

const BuiltinType<WeakProxy, WeakReference> proxy_type{"weakref.ProxyType", define_proxy};
const BuiltinType<CallableWeakProxy, WeakReference> callable_proxy_type{
    "weakref.CallableProxyType", [](TypeBuilder& type) {
        define_proxy(type);
        type.slots.call = forward<call_with, const Args&>;
    }};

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
    previous = next = nullptr;
}

void WeakCallbacks::detach_from(Context& cx, Object& object) {
    while (WeakReference* reference = first_weak_reference(cx, object)) {
        reference->detach();
        if (reference->callback.empty() || reference->count == 0 || (reference->marks & Object::collector_mark) != 0)
            continue;
        Value(reference).retain();
        *std::exchange(last_, &reference->next) = reference;
    }
}

void WeakCallbacks::run(Context& cx) {
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    while (first_ != nullptr) {
        const auto reference = Ref<WeakReference>::from(Ref<>::adopt(first_));
        first_ = std::exchange(reference->next, nullptr);
        const Ref<> callback = std::move(reference->callback);
        if (!cx.interpreter.python_stopped && !cx.killed && call(cx, callback, reference).failed())
            report_unraisable(cx, callback);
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
    return refer(cx, is_callable(object) ? type_for<CallableWeakProxy> : type_for<WeakProxy>, object, callback);
}

WeakReference* first_weak_reference(Context& cx, Value value) {
    if (!value.is_object() || (!value.object().immortal() && (value.object().marks & Object::weakly_referenced) == 0))
        return nullptr;
    const auto& heads = cx.interpreter.state<WeakLists>().heads;
    const auto found = heads.find(&value.object());
    return found == heads.end() ? nullptr : found->second;
}

}  // namespace skerry::py
