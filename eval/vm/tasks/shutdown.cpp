// The end of an interpreter: its threads are waited for, its tasks and children are stopped, `atexit` runs, the streams
// are flushed, finalizers run, and at last its objects are freed.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/wait_target.hpp"

namespace skerry::py {
namespace {

constexpr interp::Duration grace_after_cancel = interp::second;
// A thread that has not stopped by then is stuck in a native call, and is left behind.
constexpr interp::Duration grace_after_kill = interp::second / 4;

enum class Whom : std::uint8_t { tasks, tasks_and_threads };
enum class Means : std::uint8_t { none, cancel, kill };

// Interrupts those of the interpreter's other tasks that have not ended, and counts them.
Size interrupt_others(Context& cx, Whom whom, Means means) {
    Size found = 0;
    PythonInterpreter::of(cx).for_each_task([&](interp::Task& task) {
        auto& other = static_cast<PythonTask&>(task);
        if (&task == cx.task || other.ended) return;
        if (whom == Whom::tasks && other.kind != PythonTask::Kind::task) return;
        ++found;
        if (means == Means::cancel) other.cancel();
        if (means == Means::kill) other.interrupt(interp::interrupt::kill);
    });
    return found;
}

// Until so many more tasks have ended, whichever they are. False at the deadline.
bool wait_for_ends(Context& cx, Size count, interp::Instant deadline) {
    PythonInterpreter& interpreter = PythonInterpreter::of(cx);
    const std::uint64_t goal = interpreter.ended_tasks + count;
    const Waiting waiting(cx, target::Other{"for its other tasks to end"}, deadline);
    const SwitchScope switching(cx);
    while (interpreter.ended_tasks < goal) {
        const int outcome = interpreter.task_ended.wait({*cx.task, deadline, interp::interrupt::none});
        if (outcome != 0) return false;
    }
    return true;
}

// Counting takes a walk, so it is done again only when as many have ended as were found. A kill is repeated then, for
// tasks that have started meanwhile. A cancel is not, since that would cut short the clean-up that it began.
void stop_tasks(Context& cx, Whom whom, Means means, interp::Instant deadline) {
    const bool is_alone = PythonInterpreter::of(cx).live_tasks <= 1;
    if (is_alone) return;
    const Means later_means = means == Means::kill ? Means::kill : Means::none;
    Size left = interrupt_others(cx, whom, means);
    while (left > 0) {
        if (!wait_for_ends(cx, left, deadline)) return;
        left = interrupt_others(cx, whom, later_means);
    }
}

std::vector<std::shared_ptr<PythonTask>> living_children(Context& cx) {
    std::vector<std::shared_ptr<PythonTask>> alive;
    for (const std::weak_ptr<PythonTask>& child : PythonInterpreter::of(cx).children) {
        if (std::shared_ptr<PythonTask> held = child.lock()) alive.push_back(std::move(held));
    }
    return alive;
}

// Stops the child interpreters too. All are told before any is waited for, so they share one period of grace.
void stop_all(Context& cx, Whom whom, Means means) {
    const interp::Duration grace = means == Means::kill ? grace_after_kill : grace_after_cancel;
    const interp::Instant deadline = interp::now() + grace;
    const std::vector<std::shared_ptr<PythonTask>> children = living_children(cx);
    for (const std::shared_ptr<PythonTask>& child : children) {
        if (means == Means::kill) {
            child->kill_interpreter();
        } else {
            child->cancel();
        }
    }
    stop_tasks(cx, whom, means, deadline);
    const SwitchScope switching(cx);
    for (const std::shared_ptr<PythonTask>& child : children) {
        const Waiting waiting(cx, target::Join{child.get()}, deadline);
        child->wait_until_ended({*cx.task, deadline, interp::interrupt::none});
    }
}

// Flushes the stream of that name in `sys`, or the sink if there is none. `stream` is set to it, for a report.
Status flush_stream(Context& cx, Str& name, OutputSink& sink, Ref<>& stream) {
    if (has_sys_module(cx)) stream = TRY(find_sys_attribute(cx, name));
    if (stream.or_none().is_none()) return sink.flush(cx);
    const Ref<> closed = TRY(find_attribute(cx, stream, "closed"_name));
    if (!closed.empty()) {
        const bool is_closed = TRY(is_true(cx, closed));
        if (is_closed) return ok;
    }
    TRY(call_method(cx, stream, "flush"_name));
    return ok;
}

bool flush_standard_output(Context& cx) {
    Ref<> stream;
    const Status status = flush_stream(cx, "stdout"_name, *configuration_of(cx).standard_output, stream);
    if (status.failed()) report_unraisable(cx, stream);
    return !status.failed();
}

// There is nowhere to report a failure.
void flush_standard_error(Context& cx) {
    Ref<> stream;
    const Status status = flush_stream(cx, "stderr"_name, *configuration_of(cx).standard_error, stream);
    if (status.failed()) static_cast<void>(discard_error(cx));
}

// Oldest first. One for which the list has no room is left out.
void list_objects_with_finalizers(Context& cx, Vector<Ref<Object>>& found) {
    for (int generation = Collector::generation_count - 1; generation >= 0; --generation) {
        CollectorLink& objects = cx.interpreter.collector.generations[generation].objects;
        for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
            Object& object = link->object();
            if (object.type->slots.finalize == nullptr) continue;
            if (found.push(cx, object).failed()) cx.raised.reset();
        }
    }
}

}  // namespace

void wait_for_threads(Context& cx) {
    const Ref<> threading = loaded_module(cx, "threading"_name);
    if (threading.empty()) return;
    if (call_method(cx, threading, "_shutdown"_name).failed()) report_unraisable(cx, threading);
}

void run_exit_functions(Context& cx) {
    auto* functions = cx.interpreter.attachments.find<ExitFunctions>();
    if (functions == nullptr) return;
    while (!functions->entries.empty() && !cx.killed) {
        const Ref<Tuple> entry = functions->entries.pop();
        const Value function = (*entry)[0];
        if (call_stored(cx, *entry).failed()) report_unraisable(cx, function, "Exception ignored in atexit callback");
    }
}

bool flush_standard_streams(Context& cx) {
    const bool flushed = flush_standard_output(cx);
    flush_standard_error(cx);
    return flushed;
}

// Nothing is taken apart first, so every finalizer finds its globals whole.
void finalize_modules(Context& cx) {
    cx.interpreter.state<ExitFunctions>().finalizing = true;
    unfreeze_objects(cx);
    Vector<Ref<Object>> pending;
    list_objects_with_finalizers(cx, pending);
    // Files close last, since other finalizers may write to them, and newest first, so a text file before its buffer.
    for (const Ref<Object>& object : pending) {
        if (!object->type->native->has(Type::finalized_last)) finalize_once(cx, *object);
    }
    while (!pending.empty()) {
        const Ref<Object> newest = pending.pop();
        finalize_once(cx, *newest);
    }
}

// A kill may come at any step, and then only the steps that run no Python code are left.
bool end_program(Context& cx) {
    const CancelShield shield(cx);
    if (!cx.killed) wait_for_threads(cx);
    if (!cx.killed) stop_all(cx, Whom::tasks, Means::cancel);
    stop_all(cx, Whom::tasks, Means::kill);
    if (!cx.killed) run_exit_functions(cx);
    const bool flushed = cx.killed || flush_standard_streams(cx);
    stop_all(cx, Whom::tasks_and_threads, Means::kill);
    if (!cx.killed) finalize_modules(cx);
    cx.raised.reset();
    return flushed;
}

void tear_down(Context& cx) {
    ObjectSpace& interpreter = cx.interpreter;
    interpreter.python_stopped = true;
    cx.attachments.clear();
    clear_all_objects(cx);
    interpreter.attachments.clear();
    interpreter.collector.callbacks.reset();
    interpreter.builtins.reset();
    interpreter.modules.reset();
    interpreter.spare_error.reset();
    // Whoever joins this interpreter must find the room that it took free again.
    cx.heap.close_account();
}

}  // namespace skerry::py
