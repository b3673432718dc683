// Making objects. What a subclass adds lies before the object, so it is found at the same place whatever the size of
// the built-in struct:
//
//     [member n-1] ... [member 0] [attributes] [CollectorLink] [Object header, the rest of the struct] [items]
//      `-- __slots__ ------------'              `-- if the type can hold references
//
// The attributes word is there if the type has a dict or members. Objects are aligned to 8 bytes.
#pragma once

#include <new>

#include "eval/object/core/context.hpp"
#include "eval/object/core/type.hpp"
#include "interp/stress.hpp"

namespace skerry::py {

// The prefix_size that a type needs, given its flags, member_count and visit_instance.
std::uint32_t prefix_size_of(const Type& type);

inline Ref<>& member_of(Object& object, Size index) {
    return reinterpret_cast<Ref<>*>(&CollectorLink::of(object))[-2 - index];
}

// Raises MemoryError, and allocates nothing that it cannot do without.
Raised raise_no_memory(Context& cx);

// The two halves of making an object: room with a cleared prefix, then the header.
class ObjectRoom {
public:
    SKERRY_INLINE ObjectRoom(Context& cx, std::size_t prefix, std::size_t size)
        : prefix_(prefix), size_class_(interp::Heap::class_of(prefix + size)) {
        const bool is_usual = size <= interp::Heap::largest_small && prefix <= sizeof(CollectorLink) + sizeof(Value);
        void* block = is_usual ? cx.heap.allocate_quickly(prefix + size) : nullptr;
        if (block == nullptr) [[unlikely]] {
            address = allocate_slowly(cx, prefix, size);
            return;
        }
        *static_cast<void**>(block) = nullptr;  // the attributes word, if there is one
        address = static_cast<char*>(block) + prefix;
        if (address == nullptr) __builtin_unreachable();
    }

    // The collector does not know of the object yet.
    SKERRY_INLINE void start_header(Object& object, Type& type) const {
        // As one word, because a load that spans several narrow stores has to wait for them.
        struct Counts {
            std::int32_t count;
            std::uint16_t shape;
            std::uint8_t marks;
            std::uint8_t size_class;
        };
        const auto word = __builtin_bit_cast(std::uint64_t, Counts{1, 0, 0, size_class_});
        __builtin_memcpy(static_cast<void*>(&object), &word, sizeof word);
        object.type = &type;
    }
    [[nodiscard]] SKERRY_INLINE bool is_collected() const { return prefix_ != 0; }

    void* address;  // null after raising MemoryError

private:
    static void* allocate_slowly(Context& cx, std::size_t prefix, std::size_t size);

    std::size_t prefix_;
    std::uint8_t size_class_;
};

void request_collection(Context& cx);
SKERRY_INLINE void start_tracking(Context& cx, Object& object) {
    Collector& collector = cx.interpreter.collector;
    collector.track(object);
    Collector::Generation& young = collector.generations[0];
    ++young.count;
    if (young.count > young.threshold || interp::stress::collects()) [[unlikely]]
        request_collection(cx);
}

// An instance of `type`, which is laid out as T, with `extra` bytes after the struct. Members are default-initialized.
template <class T, class... Arguments>
SKERRY_INLINE New<T> make_sized(Context& cx, Type& type, std::size_t extra, Arguments&&... arguments) {
    const ObjectRoom room(cx, type.prefix_size, sizeof(T) + extra);
    if (room.address == nullptr) return Raised{};
    T* object = nullptr;
    if constexpr (sizeof...(Arguments) == 0) {
        object = new (room.address) T;
    } else {
        object = new (room.address) T(static_cast<Arguments&&>(arguments)...);
    }
    room.start_header(*object, type);
    if (room.is_collected()) {
        type.hold();
        start_tracking(cx, *object);
    }
    return Ref<T>::from(Ref<>::adopt(*object));
}

// For constructors, which may be asked for an instance of a subclass.
template <class T, class... Arguments>
New<T> make_as(Context& cx, Type& type, Arguments&&... arguments) {
    return make_sized<T>(cx, type, 0, static_cast<Arguments&&>(arguments)...);
}

template <class T, class... Arguments>
SKERRY_INLINE New<T> make(Context& cx, Arguments&&... arguments) {
    return make_sized<T>(cx, type_for<T>, 0, static_cast<Arguments&&>(arguments)...);
}

// Every reference that the object owns: its struct's, its members, its attributes, and its class.
void visit_object(Object& object, Visitor& visit);

// Runs the type's finalizer unless it has run, keeping any pending exception aside. The caller holds a reference.
void finalize_once(Context& cx, Object& object);

// Kills the weak references to a dying object, then calls their callbacks. Defined with the weak reference types.
void clear_weak_references(Context& cx, Object& object);

}  // namespace skerry::py
