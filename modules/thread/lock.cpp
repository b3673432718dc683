// The locks of `_thread`: the plain one, which anybody may release, and the reentrant one, which a task owns.
#include "modules/thread/lock.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "eval/vm/tasks/wait_target.hpp"

namespace skerry::py {
namespace {

// In seconds.
constexpr double longest_timeout = 9223372036;
constexpr double no_timeout = -1;

struct ReentrantLock : ThreadLock {
    std::uint64_t owner = 0;  // zero for none
    Size depth = 0;
};

// The library makes a lock for each wait on a condition. Such a wait is known by the library's function instead.
New<ThreadLock> allocate_lock(Context& cx) {
    Ref<ThreadLock> made = TRY(make<ThreadLock>(cx));
    if (cx.frame != nullptr && !cx.frame->code->in_library) made->origin = origin_here(cx);
    return made;
}

New<> create_reentrant_lock(Context& cx, Type& type, const Args& /*args*/) {
    Ref<ReentrantLock> made = TRY(make_as<ReentrantLock>(cx, type));
    made->origin = origin_here(cx);
    return made;
}

Result<bool> take(Context& cx, ThreadLock& self, interp::Instant deadline) {
    if (!self.lock.held()) return self.lock.acquire(cx, deadline);
    target::Lock awaited{&self, &self.lock, &self.origin};
    if (const auto* reentrant = cast<ReentrantLock>(Value(self))) awaited.owner = &reentrant->owner;
    const Waiting waiting(cx, awaited, deadline);
    return self.lock.acquire(cx, deadline);
}

Result<bool> acquire_by(Context& cx, ThreadLock& self, interp::Instant deadline) {
    offer_switch(cx);
    const bool is_acquired = TRY(take(cx, self, deadline));
    if (is_acquired) self.locked = true;
    return is_acquired;
}

Result<bool> acquire(Context& cx, ThreadLock& self, bool blocking, double timeout) {
    if (timeout == no_timeout) return acquire_by(cx, self, blocking ? interp::never : interp::at_once);
    if (!blocking) return raise<ValueError>(cx, "can't specify a timeout for a non-blocking call");
    if (timeout < 0) return raise<ValueError>(cx, "timeout value must be positive");
    if (timeout > longest_timeout) return raise<OverflowError>(cx, "timeout value is too large");
    const Ref<> seconds = TRY(make_float(cx, timeout));
    const interp::Instant deadline = TRY(deadline_after(cx, seconds));
    return acquire_by(cx, self, deadline);
}

Status release(Context& cx, ThreadLock& self) {
    if (!self.unlock()) return raise<RuntimeError>(cx, "release unlocked lock");
    offer_switch(cx);
    return ok;
}

bool is_locked(Context& /*cx*/, ThreadLock& self) { return self.locked; }

// Waits until the lock is free, and leaves it so. No exception can come between taking it and letting it go.
Result<bool> pass_through(Context& cx, ThreadLock& lock, bool blocking, double timeout) {
    if (!lock.locked) return true;
    const bool is_acquired = TRY(acquire(cx, lock, blocking, timeout));
    if (is_acquired) lock.unlock();
    return is_acquired;
}

New<Str> lock_repr(Context& cx, Value self) {
    const char* const state = self.as<ThreadLock>().locked ? "locked" : "unlocked";
    return format_str(cx, "<{} _thread.lock object at 0x{:x}>", state, identity_of(self));
}

void define_lock(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable);
    type.method("acquire(blocking=True, timeout=-1)", acquire);
    type.method("acquire_lock(blocking=True, timeout=-1)", acquire);
    type.method("release()", release);
    type.method("release_lock()", release);
    type.method("locked()", is_locked);
    type.method("locked_lock()", is_locked);
    type.method("__enter__()", [](Context& cx, ThreadLock& self) { return acquire_by(cx, self, interp::never); });
    type.method("__exit__(*args)", [](Context& cx, ThreadLock& self, Values) { return release(cx, self); });
    type.method("_at_fork_reinit()", [](Context&, ThreadLock& self) { self.unlock(); });
    type.slots.repr = lock_repr;
}

bool is_owned(Context& cx, ReentrantLock& self) { return self.depth > 0 && self.owner == PythonTask::of(cx).identity; }

Raised raise_not_acquired(Context& cx) { return raise<RuntimeError>(cx, "cannot release un-acquired lock"); }

Result<bool> enter(Context& cx, ReentrantLock& self, bool blocking, double timeout) {
    if (!is_owned(cx, self)) {
        const bool is_acquired = TRY(acquire(cx, self, blocking, timeout));
        if (!is_acquired) return false;
    }
    self.owner = PythonTask::of(cx).identity;
    ++self.depth;
    return true;
}

Status leave(Context& cx, ReentrantLock& self) {
    if (!is_owned(cx, self)) return raise_not_acquired(cx);
    --self.depth;
    if (self.depth > 0) return ok;
    self.owner = 0;
    self.lock.release();
    offer_switch(cx);
    return ok;
}

// For a condition that is about to wait: lets go at every depth, and gives the state to restore.
New<> release_and_save(Context& cx, ReentrantLock& self) {
    if (self.depth == 0) return raise_not_acquired(cx);
    const Size depth = self.depth;
    const std::uint64_t owner = std::exchange(self.owner, 0);
    self.depth = 0;
    self.lock.release();
    return pack(cx, depth, owner);
}

// A condition must get its lock back whatever happens, or its `with` would release one that it does not hold.
Status acquire_and_restore(Context& cx, ReentrantLock& self, Tuple& state) {
    if (state.size != 2) return raise<TypeError>(cx, "the state must be a pair");
    const Size depth = TRY(to_int64(cx, state[0]));
    const std::uint64_t owner = TRY(to_uint64(cx, state[1]));
    const CancelShield shield(cx);
    TRY(take(cx, self, interp::never));
    self.depth = depth;
    self.owner = owner;
    return ok;
}

New<Str> reentrant_repr(Context& cx, Value value) {
    const auto& self = value.as<ReentrantLock>();
    const bool is_held = self.depth > 0;
    const char* const state = is_held ? "locked" : "unlocked";
    const std::uint64_t owner = is_held ? self.owner : 0;
    return format_str(cx, "<{} {} object owner={} count={} at 0x{:x}>", state, type_name(self), owner, self.depth,
                      identity_of(self));
}

void define_reentrant_lock(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::subclassable);
    type.constructor("(*args, **kwargs)", create_reentrant_lock);
    type.method("acquire(blocking=True, timeout=-1)", enter);
    type.method("__enter__(blocking=True, timeout=-1)", enter);
    type.method("release()", leave);
    type.method("__exit__(*args)", [](Context& cx, ReentrantLock& self, Values) { return leave(cx, self); });
    type.method("_is_owned()", is_owned);
    type.method("_release_save()", release_and_save);
    type.method("_acquire_restore(state, /)", acquire_and_restore);
    type.slots.repr = reentrant_repr;
}

void define_module(ModuleBuilder& module) {
    module.add_type<ReentrantLock>();
    module.constant("LockType", Value(type_for<ThreadLock>));
    module.constant("TIMEOUT_MAX", longest_timeout);
    module.function("allocate_lock()", allocate_lock);
    module.alias("allocate", "allocate_lock");
    // For the adapter of `threading`.
    module.function("_pass_through(lock, blocking, timeout, /)", pass_through);
}

const BuiltinType<ThreadLock> lock_type{"_thread.lock", define_lock};
const BuiltinType<ReentrantLock> reentrant_type{"_thread.RLock", define_reentrant_lock};
const BuiltinModule thread_module{"_thread", define_module};

}  // namespace
}  // namespace skerry::py
