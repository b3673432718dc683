// `_thread`. To Python code a task is a cheap thread, so all of this is for each task.
#include <unistd.h>

#include "eval/object/classes/closure.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/thread/lock.hpp"
#include "modules/thread/thread_local.hpp"

namespace skerry::py {
namespace {

constexpr Size least_stack_size = 32768;

struct Threads {
    Size count = 0;
    Size stack_size = 0;
};

// Releases a lock as it goes, which is how `threading` learns that a thread has ended.
struct Sentinel {
    ~Sentinel() {
        if (!held.empty()) held->unlock();
    }

    Ref<ThreadLock> held;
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
    Ref<Tuple> call;         // the function, its arguments and its keywords
    Ref<ThreadLock> notice;  // released however the thread ends

private:
    void work(Context& cx) override {
        const Sentinel ending{std::move(notice)};
        const OwnCall started(*this, std::move(call));
        ++cx.interpreter.state<Threads>().count;
        const bool has_raised = call_stored(cx, *started.parts).failed();
        if (has_raised && !catch_error<SystemExit>(cx)) {
            const Value function = (*started.parts)[0];
            report_unraisable(cx, function, "Exception ignored in thread started by");
        }
        --cx.interpreter.state<Threads>().count;
    }
};

// A threading.Thread starts through a method of its own, and has the name. Empty if there is none.
New<> find_thread_name(Context& cx, Value function) {
    if (is<BoundMethod>(function)) return find_attribute(cx, function.as<BoundMethod>().self, "_name"_name);
    return find_attribute(cx, function, "__name__"_name);
}

Result<std::uint64_t> start_thread(Context& cx, Value function, Value arguments, Value keywords, ThreadLock* notice) {
    if (!is_callable(function)) return raise<TypeError>(cx, "first arg must be callable");
    if (!is<Tuple>(arguments)) return raise<TypeError>(cx, "2nd arg must be a tuple");
    if (!keywords.empty() && !is<Dict>(keywords)) return raise<TypeError>(cx, "optional 3rd arg must be a dictionary");
    TRY(require_access(cx, "a new thread"));
    const auto job = std::make_shared<ThreadJob>();
    job->kind = PythonTask::Kind::thread;
    job->call = TRY(tuple_of(cx, function, arguments, keywords.or_none()));
    job->notice = notice;
    const Ref<> name = TRY(find_thread_name(cx, function));
    job->name = is<Str>(name) ? lossless_utf8(name.as<Str>()) : "thread";
    TRY(start_task(cx, job));
    return job->identity;
}

Result<std::uint64_t> start_new_thread(Context& cx, Value function, Value arguments, Value keywords) {
    return start_thread(cx, function, arguments, keywords, nullptr);
}

Result<std::uint64_t> start_with_notice(Context& cx, Value function, ThreadLock& notice) {
    return start_thread(cx, function, empty_tuple(), Value(), &notice);
}

New<> set_sentinel(Context& cx) {
    Ref<ThreadLock> lock = TRY(make<ThreadLock>(cx));
    cx.state<Belongings>().sentinel.held = lock;
    return lock;
}

// Every thread has the same large stack, so the request is only remembered.
Result<Size> exchange_stack_size(Context& cx, Size size) {
    const bool is_valid = size == 0 || size >= least_stack_size;
    if (!is_valid) return raise<ValueError>(cx, "size not valid: {} bytes", size);
    return std::exchange(cx.interpreter.state<Threads>().stack_size, size);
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

// A host's call counts as one.
bool is_task(Context& cx) {
    const PythonTask::Kind kind = PythonTask::of(cx).kind;
    return kind == PythonTask::Kind::task || kind == PythonTask::Kind::host;
}

// `threading` notes the id of every thread that it meets, and of the first as it is imported. That is no reason to give
// an interpreter a thread of its own, so it gets None, and its adapter asks again if the program does.
New<> native_id(Context& cx) {
    const bool is_only_noted = cx.frame != nullptr && cx.frame->code->name->equals("_set_native_id");
    if (is_only_noted && cx.task->worker().is_carried()) return none;
    TRY(pin_to_thread(cx));
    return Value::small(gettid());
}

Result<pid_t> pinned_native_id(Context& cx) {
    TRY(pin_to_thread(cx));
    return pinned_thread(cx);
}

void define_module(ModuleBuilder& module) {
    module.constant("error", Value(type_for<RuntimeError>));
    module.function("start_new_thread(function, args, kwargs=<absent>, /)", start_new_thread);
    module.alias("start_new", "start_new_thread");
    module.function("exit()", [](Context& cx) { return raise_with(cx, type_for<SystemExit>); });
    module.function("get_ident()", [](Context& cx) { return PythonTask::of(cx).identity; });
    module.function("get_native_id()", native_id);
    module.function("stack_size(size=0, /)", exchange_stack_size);
    module.function("_count()", [](Context& cx) { return cx.interpreter.state<Threads>().count; });
    module.function("_set_sentinel()", set_sentinel);

    // For the adapter of `threading`.
    module.function("_start_with_notice(function, lock, /)", start_with_notice);
    module.function("_answer_cancel()", answer_cancel);
    module.function("_call_uncancelled(function, /, *args)", call_uncancelled);
    module.function("_task_name()", own_task_name);
    module.constant("_Cancelled", Value(type_for<Cancelled>));
    module.function("_main_ident()", [](Context& cx) { return PythonTask::of(cx).identity_of_main_task(); });
    module.function("_pinned_native_id()", pinned_native_id);
    module.function("_is_task()", is_task);
}

const BuiltinModule thread_module{"_thread", define_module};

}  // namespace
}  // namespace skerry::py
