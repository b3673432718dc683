#include "eval/object/core/disposal.hpp"

#include "eval/object/core/attributes.hpp"
#include "eval/object/core/held_finalizers.hpp"

namespace skerry::py {
namespace {

using disposal::block_of;

// Gives finalizers and weak-reference callbacks their turn. False if the object came back to life.
[[gnu::noinline]] bool say_farewell(ObjectSpace& interpreter, Object& object) {
    Context& cx = *interpreter.current;
    if (disposal::awaits_finalizer(object)) {
        // The finalizer gets an object that is alive in every way. If it keeps a reference, the object stays so.
        object.count = 1;
        if (object.type->prefix_size != 0) interpreter.collector.track(object);
        finalize_once(cx, object);
        if (!object.count_down()) return false;
        Collector::untrack(object);
    }
    if ((object.marks & Object::weakly_referenced) != 0) clear_weak_references(cx, object);
    return true;
}

SKERRY_INLINE void release_prefix(const Type& type, Object& object) {
    if (type.prefix_size <= sizeof(CollectorLink)) return;
    for (Size index = 0; index < type.member_count; ++index) member_of(object, index).reset();
    if (attribute_word(object) != nullptr) release_attributes(object);
}

SKERRY_INLINE void dismantle(ObjectSpace& interpreter, Object& object) {
    if (disposal::is_watched(object) && !say_farewell(interpreter, object)) return;
    // Read only now: a finalizer may have assigned `__class__`.
    Type& type = *object.type;
    const std::uint8_t size_class = object.size_class;
    release_prefix(type, object);
    if (type.destruct != nullptr) type.destruct(object);
    interpreter.heap.release_in_class(block_of(object, type.prefix_size), size_class);
    type.drop();
}

// With no memory to note it, the object is leaked, since its finalizer may not run now.
bool is_held_back(ObjectSpace& interpreter, Object& object) {
    auto* const held = interpreter.attachments.find<HeldFinalizers>();
    if (held == nullptr || !held->is_holding) return false;
    object.count = 1;
    try {
        held->objects.push_back(&object);
        held->has_any = true;
    } catch (const std::bad_alloc&) {
        object.hold();
    }
    return true;
}

}  // namespace

void HeldFinalizers::release() {
    has_any = false;
    // A finalizer may hold others in its turn.
    std::vector<Object*> dying = std::exchange(objects, {});
    for (Object* object : dying) object->drop();
    dying.clear();
    if (objects.empty()) objects = std::move(dying);
}

void destroy(Object& object) { object.type->dispose(object); }

void disposal::finish_postponed(Context& cx) {
    ++cx.destroy_depth;
    while (cx.postponed != nullptr) {
        Object& object = cx.postponed->object();
        cx.postponed = cx.postponed->next;
        dismantle(cx.interpreter, object);
    }
    --cx.destroy_depth;
}

void dispose_in_general(Object& object) {
    ObjectSpace& interpreter = interpreter_of(object);
    if (disposal::is_watched(object) && is_held_back(interpreter, object)) return;
    if (object.type->prefix_size == 0) {
        dismantle(interpreter, object);
        return;
    }
    Context& cx = *interpreter.current;
    disposal::forget(interpreter.collector, object);
    if (cx.destroy_depth >= disposal::deepest) [[unlikely]] {
        CollectorLink::of(object).next = std::exchange(cx.postponed, &CollectorLink::of(object));
        return;
    }
    ++cx.destroy_depth;
    dismantle(interpreter, object);
    --cx.destroy_depth;
    if (cx.destroy_depth == 0 && cx.postponed != nullptr) disposal::finish_postponed(cx);
}

void dispose_instance(Object& object) {
    if (disposal::is_watched(object)) [[unlikely]] {
        dispose_in_general(object);
        return;
    }
    Type& type = *object.type;
    disposal::free_container(object, type.prefix_size, [&] {
        release_prefix(type, object);
        type.drop();
    });
}

}  // namespace skerry::py
