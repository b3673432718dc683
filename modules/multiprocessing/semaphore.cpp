// `_multiprocessing`: the semaphore under all the locks that processes share.
//
// The kernel offers no descriptor for a semaphore, so a wait for one is made aside from the thread's other tasks, and
// in slices, between which a cancel or a signal is answered. Of the tasks that wait for one object, only the first
// waits in the kernel.
#include <fcntl.h>
#include <semaphore.h>

#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr int recursive_mutex = 0;
constexpr int plain_semaphore = 1;
constexpr interp::Duration slice = 20 * interp::millisecond;

struct SemLock : Object {
    ~SemLock() {
        if (semaphore == &unnamed) {
            sem_destroy(semaphore);
        } else if (semaphore != SEM_FAILED) {
            sem_close(semaphore);
        }
    }
    void visit(Visitor& visit) { visit(name); }

    sem_t* semaphore = SEM_FAILED;
    sem_t unnamed{};  // with no fork, one that has no name cannot leave the process
    Ref<> name;
    Size kind = plain_semaphore;
    Size most = 0;
    Size count = 0;  // taken through this object, less released
    std::uint64_t owner = 0;
    TaskLock first_waiter;
};

New<SemLock> make_closed(Context& cx, Type& type, int kind, int most) {
    if (kind != recursive_mutex && kind != plain_semaphore) return raise<ValueError>(cx, "unrecognized kind");
    Ref<SemLock> self = TRY(make_as<SemLock>(cx, type));
    self->kind = kind;
    self->most = most;
    return self;
}

New<SemLock> create(Context& cx, Type& type, int kind, int value, int most, Str& name, bool unlinks) {
    Ref<SemLock> self = TRY(make_closed(cx, type, kind, most));
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    const auto initial = static_cast<unsigned>(value);
    if (unlinks) {
        TRY(check_system_result(cx, sem_init(&self->unnamed, 0, initial)));
        self->semaphore = &self->unnamed;
        return self;
    }
    self->semaphore = sem_open(path->data, O_CREAT | O_EXCL, S_IRUSR | S_IWUSR, initial);
    if (self->semaphore == SEM_FAILED) return raise_os_error(cx, errno);
    self->name = name;
    return self;
}

// The handle is an address in the process that sent it, so only the name is of use.
New<SemLock> rebuild(Context& cx, Type& type, Value /*handle*/, int kind, int most, Value name) {
    if (name.is_none()) return raise<ValueError>(cx, "a semaphore that has no name cannot be shared");
    Ref<SemLock> self = TRY(make_closed(cx, type, kind, most));
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    self->semaphore = sem_open(path->data, 0);
    if (self->semaphore == SEM_FAILED) return raise_os_error(cx, errno);
    self->name = name;
    return self;
}

bool is_mine(Context& cx, SemLock& self) { return self.count > 0 && self.owner == PythonTask::of(cx).identity; }

int value_of(Context& /*cx*/, SemLock& self) {
    int value = 0;
    sem_getvalue(self.semaphore, &value);
    return value;
}

// False if the time ran out, or a signal came.
bool take_within(sem_t* semaphore, interp::Duration duration) {
    constexpr interp::Duration second = 1000 * interp::millisecond;
    timespec until{};
    clock_gettime(CLOCK_MONOTONIC, &until);
    const interp::Duration nanoseconds = until.tv_nsec + duration;
    until.tv_sec += nanoseconds / second;
    until.tv_nsec = nanoseconds % second;
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &until) == 0;
}

// No interrupt is answered once the semaphore is taken, so a cancel cannot lose it.
Result<bool> wait_in_slices(Context& cx, SemLock& self, interp::Instant deadline) {
    bool is_taken = sem_trywait(self.semaphore) == 0;
    while (!is_taken) {
        if ((cx.task->pending() & accepted_interrupts(cx)) != 0) TRY(answer_interrupts_at_wait(cx));
        const interp::Duration left = deadline - interp::now();
        if (left <= 0) return false;
        run_aside(cx, [&] { is_taken = take_within(self.semaphore, std::min(left, slice)); });
    }
    return true;
}

Result<bool> wait_for_semaphore(Context& cx, SemLock& self, interp::Instant deadline) {
    const bool is_first = TRY(self.first_waiter.acquire(cx, deadline));
    if (!is_first) return false;
    Result<bool> is_taken = wait_in_slices(cx, self, deadline);
    self.first_waiter.release();
    return is_taken;
}

// A negative timeout is zero.
Result<interp::Instant> deadline_for(Context& cx, Value timeout) {
    if (timeout.is_none()) return interp::never;
    const double seconds = TRY(to_double(cx, timeout));
    if (seconds <= 0) return interp::at_once;
    return deadline_after(cx, timeout);
}

Result<bool> acquire(Context& cx, SemLock& self, bool blocks, Value timeout) {
    const interp::Instant deadline = TRY(deadline_for(cx, timeout));
    const bool is_entered_again = self.kind == recursive_mutex && is_mine(cx, self);
    bool is_taken = is_entered_again || sem_trywait(self.semaphore) == 0;
    if (!is_taken && blocks && deadline != interp::at_once) is_taken = TRY(wait_for_semaphore(cx, self, deadline));
    if (!is_taken) return false;
    ++self.count;
    self.owner = PythonTask::of(cx).identity;
    return true;
}

Status release(Context& cx, SemLock& self) {
    const bool is_recursive = self.kind == recursive_mutex;
    if (is_recursive && !is_mine(cx, self))
        return raise<AssertionError>(cx, "attempt to release recursive lock not owned by thread");
    if (!is_recursive && value_of(cx, self) >= self.most)
        return raise<ValueError>(cx, "semaphore or lock released too many times");
    const bool is_still_held = is_recursive && self.count > 1;
    if (!is_still_held) TRY(check_system_result(cx, sem_post(self.semaphore)));
    --self.count;
    return ok;
}

void define_semaphore(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(kind, value, maxvalue, name, unlink)", create);
    type.class_method("_rebuild(handle, kind, maxvalue, name, /)", rebuild);
    type.method("acquire(block=True, timeout=None)", acquire);
    type.method("release()", release);
    type.method("__enter__()", [](Context& cx, SemLock& self) { return acquire(cx, self, true, none); });
    type.method("__exit__(*args)", [](Context& cx, SemLock& self, Values) { return release(cx, self); });
    type.method("_is_mine()", is_mine);
    type.method("_get_value()", value_of);
    type.method("_is_zero()", [](Context& cx, SemLock& self) { return value_of(cx, self) == 0; });
    type.method("_count()", [](Context&, SemLock& self) { return self.count; });
    type.method("_after_fork()", [](Context&, SemLock& self) { self.count = 0; });
    type.property("handle", [](Context&, SemLock& self) { return reinterpret_cast<Size>(self.semaphore); });
    type.field("kind", &SemLock::kind);
    type.field("maxvalue", &SemLock::most);
    type.field("name", &SemLock::name);
    type.constant("SEM_VALUE_MAX", SEM_VALUE_MAX);
}

Status unlink_semaphore(Context& cx, Str& name) {
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    return check_system_result(cx, sem_unlink(path->data));
}

void define_module(ModuleBuilder& module) {
    module.add_types<SemLock>();
    module.function("sem_unlink(name, /)", unlink_semaphore);
}

const BuiltinType<SemLock> semaphore_type{"_multiprocessing.SemLock", define_semaphore};
const BuiltinModule multiprocessing_module{"_multiprocessing", define_module};

}  // namespace
}  // namespace skerry::py
