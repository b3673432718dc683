// `_thread`. To Python code a task is a cheap thread, so all of this is for each task.
#include <unistd.h>

#include "eval/object/classes/closure.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "modules/thread/thread_local.hpp"

namespace skerry::py {
namespace {

constexpr double longest_timeout = 9223372036;

struct Lock : Object {
    TaskLock lock;
    bool locked = false;  // false also while it is on its way to a waiter, as on CPython
};

struct ReentrantLock : Lock {
    std::uint64_t owner = 0;
    Size depth = 0;
};

struct Threads {
    Size count = 0;
    Size stack_size = 0;
};

std::uint64_t own_identity(Context& cx) { return PythonTask::of(cx).identity; }

Result<bool> acquire_by(Context& cx, Lock& self, interp::Instant deadline) {
    return TRY(self.lock.acquire(cx, deadline)) && (self.locked = true);
}

Result<bool> acquire(Context& cx, Lock& self, bool blocking, double timeout) {
    if (timeout == -1) return acquire_by(cx, self, blocking ? interp::never : interp::at_once);
    if (!blocking) return raise<ValueError>(cx, "can't specify a timeout for a non-blocking call");
    if (timeout < 0) return raise<ValueError>(cx, "timeout value must be positive");
    if (timeout > longest_timeout) return raise<OverflowError>(cx, "timeout value is too large");
    return acquire_by(cx, self, TRY(deadline_after(cx, TRY(make_float(cx, timeout)))));
}

Status release(Context& cx, Lock& self) {
    if (!std::exchange(self.locked, false)) return raise<RuntimeError>(cx, "release unlocked lock");
    self.lock.release();
    return ok;
}

const BuiltinType<Lock> lock_type{
    "_thread.lock", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable);
        for (const char* name : {"acquire(blocking=True, timeout=-1)", "acquire_lock(blocking=True, timeout=-1)"})
            type.method(name, acquire);
        for (const char* name : {"release()", "release_lock()"}) type.method(name, release);
        for (const char* name : {"locked()", "locked_lock()"})
            type.method(name, [](Context&, Lock& self) { return self.locked; });
        type.method("__enter__()", [](Context& cx, Lock& self) { return acquire_by(cx, self, interp::never); });
        type.method("__exit__(*args)", [](Context& cx, Lock& self, Values) { return release(cx, self); });
        type.method("_at_fork_reinit()", [](Context& cx, Lock& self) { return self.locked ? release(cx, self) : ok; });
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<{}locked _thread.lock object at 0x{:x}>", self.as<Lock>().locked ? "" : "un",
                              identity_of(self));
        };
    }};

bool is_owned(Context& cx, ReentrantLock& self) { return self.depth > 0 && self.owner == own_identity(cx); }

Result<bool> enter(Context& cx, ReentrantLock& self, bool blocking, double timeout) {
    if (!is_owned(cx, self) && !TRY(acquire(cx, self, blocking, timeout))) return false;
    self.owner = own_identity(cx);
    ++self.depth;
    return true;
}

Status leave(Context& cx, ReentrantLock& self) {
    if (!is_owned(cx, self)) return raise<RuntimeError>(cx, "cannot release un-acquired lock");
    if (--self.depth == 0) self.lock.release();
    return ok;
}

const BuiltinType<ReentrantLock> reentrant_type{
    "_thread.RLock", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable | Type::subclassable);
        type.blank_constructor<ReentrantLock>();
        for (const char* name : {"acquire(blocking=True, timeout=-1)", "__enter__(blocking=True, timeout=-1)"})
            type.method(name, enter);
        type.method("release()", leave);
        type.method("__exit__(*args)", [](Context& cx, ReentrantLock& self, Values) { return leave(cx, self); });
        type.method("_is_owned()", is_owned);
        type.method("_release_save()", [](Context& cx, ReentrantLock& self) -> New<> {
            if (self.depth == 0) return raise<RuntimeError>(cx, "cannot release un-acquired lock");
            self.lock.release();
            return pack(cx, std::exchange(self.depth, 0), self.owner);
        });
        // A condition must get its lock back whatever happens, or its `with` would release one that it does not hold.
        type.method("_acquire_restore(state, /)", [](Context& cx, ReentrantLock& self, Tuple& state) -> Status {
            if (state.size != 2) return raise<TypeError>(cx, "the state must be a pair");
            const Size depth = TRY(to_int64(cx, state[0]));
            const std::uint64_t owner = TRY(to_uint64(cx, state[1]));
            const CancelShield shield(cx);
            TRY(self.lock.acquire(cx));
            self.depth = depth;
            self.owner = owner;
            return ok;
        });
        type.slots.repr = [](Context& cx, Value value) {
            const auto& self = value.as<ReentrantLock>();
            return format_str(cx, "<{}locked {} object owner={} count={} at 0x{:x}>", self.depth > 0 ? "" : "un",
                              type_name(self), self.depth > 0 ? self.owner : 0, self.depth, identity_of(self));
        };
    }};

struct Sentinel {
    ~Sentinel() {
        if (!held.empty() && std::exchange(held->locked, false)) held->lock.release();
    }

    Ref<Lock> held;
};

// What a task must undo as it ends. Whoever joins it finds its thread-locals gone.
struct Belongings {
    ~Belongings() {
        if (!sentinel.held.empty()) forget_thread_locals(*interpreter_of(*sentinel.held).current);
    }

    Sentinel sentinel;
};

class ThreadJob final : public PythonTask {
public:
    Ref<Tuple> call;   // the function, its arguments and its keywords
    Ref<Lock> notice;  // released however the thread ends

private:
    void work(Context& cx) override {
        const Sentinel ending{std::move(notice)};
        const Ref<Tuple> parts = std::move(call);
        ++cx.interpreter.state<Threads>().count;
        if (call_unpacked(cx, (*parts)[0], (*parts)[1].as<Tuple>().values(), cast<Dict>((*parts)[2])).failed() &&
            !catch_error<SystemExit>(cx)) {
            report_unraisable(cx, (*parts)[0], "Exception ignored in thread started by");
        }
        --cx.interpreter.state<Threads>().count;
    }
};

Result<std::uint64_t> start_thread(Context& cx, Value function, Value arguments, Value keywords, Lock* notice) {
    if (!is_callable(function)) return raise<TypeError>(cx, "first arg must be callable");
    if (!is<Tuple>(arguments)) return raise<TypeError>(cx, "2nd arg must be a tuple");
    if (!keywords.empty() && !is<Dict>(keywords)) return raise<TypeError>(cx, "optional 3rd arg must be a dictionary");
    TRY(require_access(cx, "a new thread"));
    const auto job = std::make_shared<ThreadJob>();
    job->kind = PythonTask::Kind::thread;
    job->call = TRY(tuple_of(cx, function, arguments, keywords.or_none()));
    job->notice = notice;
    // A threading.Thread starts through a method of its own.
    const Ref<> name = is<BoundMethod>(function)
                           ? TRY(find_attribute(cx, function.as<BoundMethod>().self, "_name"_name))
                           : TRY(find_attribute(cx, function, "__name__"_name));
    job->name = is<Str>(name) ? lossless_utf8(name.as<Str>()) : "thread";
    TRY(start_task(cx, job));
    return job->identity;
}

// Waits until the lock is free, and leaves it so. No exception can come between taking it and letting it go.
Result<bool> pass_through(Context& cx, Lock& lock, bool blocking, double timeout) {
    if (!lock.locked) return true;
    if (!TRY(acquire(cx, lock, blocking, timeout))) return false;
    TRY(release(cx, lock));
    return true;
}

// Raises a pending cancel here, if a wait would.
Status answer_cancel(Context& cx) {
    const bool is_pending = (cx.task->pending() & interp::interrupt::cancel) != 0;
    return is_pending ? answer_interrupts_at_wait(cx) : ok;
}

New<> call_uncancelled(Context& cx, Value function, Values arguments) {
    const CancelShield shield(cx);
    return call_unpacked(cx, function, arguments, nullptr);
}

// None for a thread, and for a host's call.
New<> own_task_name(Context& cx) {
    const PythonTask& task = PythonTask::of(cx);
    if (task.kind != PythonTask::Kind::task) return none;
    return make_str(cx, task.name);
}

const BuiltinModule thread_module{
    "_thread", [](ModuleBuilder& module) {
        module.add_type<ReentrantLock>();
        module.constant("LockType", Value(type_for<Lock>));
        module.constant("error", Value(type_for<RuntimeError>));
        module.constant("TIMEOUT_MAX", longest_timeout);
        module.function("start_new_thread(function, args, kwargs=<absent>, /)",
                        [](Context& cx, Value function, Value arguments, Value keywords) {
                            return start_thread(cx, function, arguments, keywords, nullptr);
                        });
        module.function("allocate_lock()", make<Lock>);
        module.function("exit()", [](Context& cx) { return raise_with(cx, type_for<SystemExit>); });
        module.alias("start_new", "start_new_thread");
        module.alias("allocate", "allocate_lock");
        module.function("get_ident()", own_identity);
        module.function("get_native_id()", [](Context&) { return gettid(); });
        module.function("_count()", [](Context& cx) { return cx.interpreter.state<Threads>().count; });
        module.function("_set_sentinel()", [](Context& cx) -> New<> {
            return cx.state<Belongings>().sentinel.held = TRY(make<Lock>(cx));
        });
        // For the adapter of `threading`.
        module.function("_start_with_notice(function, lock, /)", [](Context& cx, Value function, Lock& notice) {
            return start_thread(cx, function, empty_tuple(), Value(), &notice);
        });
        module.function("_pass_through(lock, blocking, timeout, /)", pass_through);
        module.function("_answer_cancel()", answer_cancel);
        module.function("_call_uncancelled(function, /, *args)", call_uncancelled);
        module.function("_task_name()", own_task_name);
        module.constant("_Cancelled", Value(type_for<Cancelled>));
        module.function("_main_ident()", [](Context& cx) { return own_identity(cx) >> 32 << 32; });
        module.function("_is_task()", [](Context& cx) { return PythonTask::of(cx).kind >= PythonTask::Kind::task; });
        // Every thread has the same large stack, so the request is only remembered.
        module.function("stack_size(size=0, /)", [](Context& cx, Size size) -> Result<Size> {
            if (size < 0 || (size > 0 && size < 32768)) return raise<ValueError>(cx, "size not valid: {} bytes", size);
            return std::exchange(cx.interpreter.state<Threads>().stack_size, size);
        });
    }};

}  // namespace
}  // namespace skerry::py
