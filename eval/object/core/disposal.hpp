// Freeing an object whose count has reached zero. Each type has a `dispose` function. Those for one layout do the usual
// case with no look at the type, and leave the rest to dispose_in_general.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

void dispose_in_general(Object& object);
// For a class whose only built-in base is `object`.
void dispose_instance(Object& object);

namespace disposal {

// Past this depth a dying container waits in a list, so that freeing a long chain needs little stack.
inline constexpr int deepest = 40;

void finish_postponed(Context& cx);

SKERRY_INLINE char* block_of(Object& object, std::size_t prefix) { return reinterpret_cast<char*>(&object) - prefix; }

SKERRY_INLINE bool awaits_finalizer(const Object& object) {
    return object.type->slots.finalize != nullptr && (object.marks & Object::finalized) == 0;
}

// Whether a finalizer or a weak reference must hear of it.
SKERRY_INLINE bool is_watched(const Object& object) {
    return (object.marks & Object::weakly_referenced) != 0 || awaits_finalizer(object);
}

SKERRY_INLINE void forget(Collector& collector, Object& object) {
    if ((object.marks & Object::tracked) == 0) return;
    Collector::untrack(object);
    Size& young_count = collector.generations[0].count;
    if (young_count > 0) --young_count;
}

// For an object with a CollectorLink, which nobody watches. `release_contents()` may free others.
template <class Release>
SKERRY_INLINE void free_container(Object& object, std::size_t prefix, Release release_contents) {
    char* const block = block_of(object, prefix);
    const std::uint8_t size_class = object.size_class;
    interp::Heap& heap = interp::Heap::owner_of(block, size_class);
    auto& interpreter = *static_cast<ObjectSpace*>(heap.client());
    Context& cx = *interpreter.current;
    if (cx.destroy_depth >= deepest) [[unlikely]] {
        dispose_in_general(object);
        return;
    }
    forget(interpreter.collector, object);
    ++cx.destroy_depth;
    release_contents();
    heap.release_in_class(block, size_class);
    --cx.destroy_depth;
    if (cx.destroy_depth == 0 && cx.postponed != nullptr) [[unlikely]]
        finish_postponed(cx);
}

}  // namespace disposal

// For a built-in type whose instances are laid out as T.
template <class T>
void dispose_as(Object& object) {
    const std::size_t prefix = object.type->prefix_size;
    if constexpr (requires { &T::visit; }) {
        const bool has_attributes =
            prefix > sizeof(CollectorLink) && *reinterpret_cast<void**>(disposal::block_of(object, prefix)) != nullptr;
        if (disposal::is_watched(object) || has_attributes) [[unlikely]] {
            dispose_in_general(object);
            return;
        }
        disposal::free_container(object, prefix, [&] { static_cast<T&>(object).~T(); });
    } else {
        if (disposal::is_watched(object) || prefix != 0) [[unlikely]] {
            dispose_in_general(object);
            return;
        }
        const std::uint8_t size_class = object.size_class;
        static_cast<T&>(object).~T();
        interp::Heap::owner_of(&object, size_class).release_in_class(&object, size_class);
    }
}

}  // namespace skerry::py
