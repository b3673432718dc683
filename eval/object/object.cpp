#include "eval/object/object.hpp"

#include <cstring>

#include "eval/object/attributes.hpp"
#include "eval/object/errors.hpp"
#include "eval/object/tuple.hpp"
#include "eval/object/upcalls.hpp"

namespace skerry::py {
namespace {

// Past this depth a dying container waits in a list, so that freeing a long chain needs little stack.
constexpr int deepest_destroy = 40;

char* block_of(const Object& object) {
    return const_cast<char*>(reinterpret_cast<const char*>(&object)) - object.type->prefix_size;
}

// Gives finalizers and weak-reference callbacks their turn. False if the object came back to life.
[[gnu::noinline]] bool say_farewell(Interpreter& interpreter, Object& object) {
    Context& cx = *interpreter.current;
    if (object.type->slots.finalize != nullptr && (object.marks & Object::finalized) == 0) {
        object.count = 1;
        if (object.type->prefix_size != 0) interpreter.collector.track(object);
        finalize_once(cx, object);
        if (object.immortal() || --object.count != 0) return false;
        Collector::untrack(object);
    }
    if ((object.marks & Object::weakly_referenced) != 0) clear_weak_references(cx, object);
    return true;
}

SKERRY_INLINE void dismantle(interp::Heap& heap, Object& object) {
    if ((object.type->slots.finalize != nullptr && (object.marks & Object::finalized) == 0) ||
        (object.marks & Object::weakly_referenced) != 0) [[unlikely]] {
        if (!say_farewell(*static_cast<Interpreter*>(heap.client()), object)) return;
    }
    // Read only now: a finalizer may have assigned `__class__`.
    Type& type = *object.type;
    char* block = block_of(object);
    const std::uint8_t size_class = object.size_class;
    if (type.prefix_size > sizeof(CollectorLink)) {
        for (Size index = 0; index < type.member_count; ++index) member_of(object, index).reset();
        if (attribute_word(object) != nullptr) release_attributes(object);
    }
    if (&type == &type_for<Tuple>) {
        for (const Value item : static_cast<Tuple&>(object).values()) item.release();
    } else if (type.destruct != nullptr) {
        type.destruct(object);
    }
    heap.release_in_class(block, size_class);
    type.drop();
}

}  // namespace

[[gnu::noinline]] static void destroy_in_general(Object& object);

Type& type_of_unboxed(Value value) {
    if (value.is_small()) return type_for<Int>;
    if (value.is_real()) return type_for<Float>;
    if (value.is_bool()) return type_for<Bool>;
    if (value == not_implemented) return type_for<NotImplementedType>;
    return value == ellipsis ? type_for<EllipsisType> : type_for<NoneType>;
}

Interpreter& interpreter_of(const Object& object) {
    return *static_cast<Interpreter*>(interp::Heap::owner_of(block_of(object), object.size_class).client());
}

std::uint32_t prefix_size_of(const Type& type) {
    if (type.has(Type::has_dict) || type.member_count > 0) {
        return sizeof(CollectorLink) + (1 + type.member_count) * sizeof(Value);
    }
    return type.visit_instance != nullptr || type.has(Type::is_class) ? sizeof(CollectorLink) : 0;
}

void* allocate_object_slowly(Context& cx, const Type& type, std::size_t size) {
    auto* block =
        static_cast<char*>(size <= interp::Heap::no_limit ? cx.heap.allocate(type.prefix_size + size) : nullptr);
    if (block == nullptr) [[unlikely]] {
        static_cast<void>(raise_no_memory(cx));
        return nullptr;
    }
    std::memset(block, 0, type.prefix_size);
    return block + type.prefix_size;
}

void request_collection(Context& cx) {
    const Collector& collector = cx.interpreter.collector;
    if (collector.enabled && collector.generations[0].threshold != 0 && !cx.breaker.has(interp::Request::collect))
        cx.breaker.set(interp::Request::collect);
}

void destroy(Object& object) {
    const Type& type = *object.type;
    const bool is_leaf = object.marks == 0 &&
                         (&type == &type_for<Int> || (&type == &type_for<Str> && !static_cast<Str&>(object).interned &&
                                                      !static_cast<Str&>(object).shared));
    if (!is_leaf) return destroy_in_general(object);
    interp::Heap::owner_of(&object, object.size_class).release_in_class(&object, object.size_class);
}

void destroy_in_general(Object& object) {
    interp::Heap& heap = interp::Heap::owner_of(block_of(object), object.size_class);
    if (object.type->prefix_size == 0) {
        dismantle(heap, object);
        return;
    }
    auto& interpreter = *static_cast<Interpreter*>(heap.client());
    Context& cx = *interpreter.current;
    Size& young_count = interpreter.collector.generations[0].count;
    young_count -= young_count > 0 && (object.marks & Object::tracked) != 0 ? 1 : 0;
    Collector::untrack(object);
    if (cx.destroy_depth >= deepest_destroy) [[unlikely]] {
        CollectorLink::of(object).next = std::exchange(cx.postponed, &CollectorLink::of(object));
        return;
    }
    ++cx.destroy_depth;
    for (Object* dying = &object;;) {
        dismantle(heap, *dying);
        if (cx.postponed == nullptr || cx.destroy_depth > 1) break;
        dying = &std::exchange(cx.postponed, cx.postponed->next)->object();
    }
    --cx.destroy_depth;
}

void visit_object(Object& object, Visitor& visit) {
    const Type& type = *object.type;
    visit.trace(type);
    if (type.prefix_size > sizeof(CollectorLink)) {
        for (Size index = 0; index < type.member_count; ++index) visit(member_of(object, index));
        if (attribute_word(object) != nullptr) visit_attributes(object, visit);
    }
    if (type.visit_instance != nullptr) type.visit_instance(object, visit);
}

void finalize_once(Context& cx, Object& object) {
    const auto finalize = object.type->slots.finalize;
    if (finalize == nullptr || (object.marks & Object::finalized) != 0) return;
    object.marks |= Object::finalized;
    if (cx.interpreter.python_stopped || cx.killed) return;
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    if (finalize(cx, object).failed()) report_unraisable(cx, object);
}

}  // namespace skerry::py
