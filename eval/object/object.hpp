// Making objects. What a subclass adds lies before the object, so it is found at the same place whatever the size of
// the built-in struct:
//
//     [member n-1] ... [member 0] [attributes] [CollectorLink] [Object header, the rest of the struct] [items]
//      `-- __slots__ ------------'              `-- if the type can hold references
//
// The attributes word is there if the type has a dict or members. Objects are aligned to 8 bytes.
#pragma once

#include <new>

#include "eval/object/context.hpp"
#include "eval/object/type.hpp"
#include "interp/stress.hpp"

namespace skerry::py {

// The prefix_size that a type needs, given its flags, member_count and visit_instance.
std::uint32_t prefix_size_of(const Type& type);

inline Ref<>& member_of(Object& object, Size index) {
    return reinterpret_cast<Ref<>*>(&CollectorLink::of(object))[-2 - index];
}

// Raises MemoryError, and allocates nothing that it cannot do without.
Raised raise_no_memory(Context& cx);

// The two halves of `make`: room with a cleared prefix (null after raising MemoryError), then the header.
void* allocate_object_slowly(Context& cx, const Type& type, std::size_t size);
inline void* allocate_object(Context& cx, const Type& type, std::size_t size) {
    const std::size_t prefix = type.prefix_size;
    const bool is_usual = size <= interp::Heap::largest_small && prefix <= sizeof(CollectorLink) + sizeof(Value);
    void* block = is_usual ? cx.heap.allocate_quickly(prefix + size) : nullptr;
    if (block == nullptr) [[unlikely]]
        return allocate_object_slowly(cx, type, size);
    *static_cast<void**>(block) = nullptr;  // the attributes word, if there is one
    return static_cast<char*>(block) + prefix;
}
SKERRY_INLINE void start_header(Object& object, Type& type, std::size_t size) {
    object = {1, 0, 0, interp::Heap::class_of(type.prefix_size + size), &type};
}
void request_collection(Context& cx);
SKERRY_INLINE void start_tracking(Context& cx, Object& object) {
    Collector& collector = cx.interpreter.collector;
    collector.track(object);
    if (++collector.generations[0].count > collector.generations[0].threshold || interp::stress::collects())
        [[unlikely]]
        request_collection(cx);
}
inline void start_object(Context& cx, Object& object, Type& type, std::size_t size) {
    start_header(object, type, size);
    if (type.prefix_size == 0) return;
    Value(type).retain();
    start_tracking(cx, object);
}

// An instance of `type`, which is laid out as T, with `extra` bytes after the struct. Members are default-initialized.
template <class T, class... Arguments>
New<T> make_sized(Context& cx, Type& type, std::size_t extra, Arguments&&... arguments) {
    void* room = allocate_object(cx, type, sizeof(T) + extra);
    if (room == nullptr) return Raised{};
    T* object = nullptr;
    if constexpr (sizeof...(Arguments) == 0) {
        object = new (room) T;
    } else {
        object = new (room) T(static_cast<Arguments&&>(arguments)...);
    }
    start_object(cx, *object, type, sizeof(T) + extra);
    return Ref<T>::from(Ref<>::adopt(*object));
}

// For constructors, which may be asked for an instance of a subclass.
template <class T, class... Arguments>
New<T> make_as(Context& cx, Type& type, Arguments&&... arguments) {
    return make_sized<T>(cx, type, 0, static_cast<Arguments&&>(arguments)...);
}

template <class T, class... Arguments>
New<T> make(Context& cx, Arguments&&... arguments) {
    return make_sized<T>(cx, type_for<T>, 0, static_cast<Arguments&&>(arguments)...);
}

// Every reference that the object owns: its struct's, its members, its attributes, and its class.
void visit_object(Object& object, Visitor& visit);

// Runs the type's finalizer unless it has run, keeping any pending exception aside. The caller holds a reference.
void finalize_once(Context& cx, Object& object);

// Kills the weak references to a dying object, then calls their callbacks. Defined with the weak reference types.
void clear_weak_references(Context& cx, Object& object);

}  // namespace skerry::py
