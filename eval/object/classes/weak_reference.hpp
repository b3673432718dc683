// Weak references. An object carries only a mark; the references to it are a list that its interpreter finds by the
// object's address. So being weakly referenceable costs an instance nothing, and immortal objects are never written.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct WeakReference : Object {
    ~WeakReference() { detach(); }
    void visit(Visitor& visit) {
        if (visit.clearing()) detach();
        visit(callback);
    }

    // Borrowed; empty once the object has died.
    [[nodiscard]] Value get() const { return referent != nullptr && referent->count != 0 ? Value(referent) : Value(); }
    // Makes this reference dead, without calling its callback.
    void detach();

    Object* referent = nullptr;
    Ref<> callback;  // empty if there is none
    std::int64_t cached_hash = -1;
    WeakReference* previous = nullptr;  // among the references to one object
    WeakReference* next = nullptr;
};

// The callbacks that are due after some objects have died.
class WeakCallbacks {
public:
    // Kills the references to the object. Runs no Python code.
    void detach_from(Context& cx, Object& object);
    void run(Context& cx);

private:
    WeakReference* first_ = nullptr;  // each is owned, and linked through `next`
    WeakReference** last_ = &first_;
};

// Both are laid out as a WeakReference.
struct WeakProxy;
struct CallableWeakProxy;

// weakref.ref(object, callback). The callback may be empty or None.
New<WeakReference> make_weak_reference(Context& cx, Value object, Value callback = {});
// The same, whatever the type says. Not for an immutable object, which may be changed in place under its last
// reference.
New<WeakReference> watch_object(Context& cx, Object& object);
// weakref.proxy(object, callback)
New<WeakReference> make_weak_proxy(Context& cx, Value object, Value callback = {});

// The head of the list of references to a value, which is what `__weakref__` gives. Null if there are none.
WeakReference* first_weak_reference(Context& cx, Value value);

}  // namespace skerry::py
