#include "eval/vm/tasks/tasks.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "interp/machine.hpp"

namespace skerry::py {
namespace {

using Kind = PythonTask::Kind;

// What they count for against the memory limit: while they run, and then for as long as their object lives.
constexpr std::size_t task_cost = std::size_t{8} << 10;
constexpr std::size_t thread_cost = std::size_t{32} << 10;
constexpr std::size_t record_cost = 768;
constexpr interp::Duration grace_after_cancel = interp::second;
// A thread that has not stopped by then is stuck in a native call, and is left behind.
constexpr interp::Duration grace_after_kill = interp::second / 4;

std::size_t running_cost(Kind kind) { return kind == Kind::task ? task_cost : thread_cost; }

Status charge_record(Context& cx, PythonTask& task) {
    return task.charge.add(cx.heap, record_cost + task.name.size()) ? ok : raise_no_memory(cx);
}

struct TaskNumbers {
    std::uint64_t last = 0;
};

// The tasks that a host's thread has started. They wait here for the interpreter's own thread, which a Steward keeps.
struct Arrivals {
    std::vector<std::shared_ptr<PythonTask>> tasks;
    interp::WaitQueue steward;
    bool has_steward = false;
};

class Steward final : public PythonTask {
    void work(Context& cx) override {
        auto& arrivals = cx.interpreter.state<Arrivals>();
        for (bool killed = false; !killed || !arrivals.tasks.empty();) {
            if (arrivals.tasks.empty()) killed = wait_in(cx, arrivals.steward, interp::never).failed();
            for (const std::shared_ptr<PythonTask>& task : std::exchange(arrivals.tasks, {})) {
                const SwitchScope switching(cx);
                // With no memory for a stack, try again when some may have been freed.
                while (!worker().start(task, true)) interp::sleep({*this, interp::now() + 10 * interp::millisecond, 0});
            }
        }
        arrivals.has_steward = false;
    }
};

bool hand_to_steward(Context& cx, const std::shared_ptr<PythonTask>& task) {
    auto& arrivals = cx.interpreter.state<Arrivals>();
    if (!arrivals.has_steward) {
        const auto steward = std::make_shared<Steward>();
        steward->kind = Kind::thread;
        steward->name = "tasks";
        if (start_task(cx, steward).failed()) return false;
        arrivals.has_steward = true;
    }
    cx.interpreter.core->add_task(*task);
    arrivals.tasks.push_back(task);
    arrivals.steward.wake_one();
    return true;
}

// Interrupts the other tasks that `concerned` picks, and waits for them to end.
template <class Pick>
void stop_tasks(Context& cx, Pick concerned, std::uint32_t how, interp::Instant deadline) {
    PythonInterpreter& isolate = PythonInterpreter::of(cx);
    const auto count = [&](bool interrupts) {
        Size found = 0;
        isolate.for_each_task([&](interp::Task& task) {
            auto& other = static_cast<PythonTask&>(task);
            if (&task == cx.task || other.ended || !concerned(other)) return;
            ++found;
            if (interrupts) how == interp::interrupt::cancel ? other.cancel() : other.interrupt(how);
        });
        return found;
    };
    // Counting takes a walk, so it is done again only when as many have ended as were found.
    for (Size left = isolate.live_tasks > 1 ? count(true) : 0; left > 0; left = count(how == interp::interrupt::kill)) {
        for (const std::uint64_t goal = isolate.ended_tasks + left; isolate.ended_tasks < goal;) {
            const SwitchScope switching(cx);
            const int outcome = isolate.task_ended.wait({*cx.task, deadline, 0});
            if (outcome != 0) return;
        }
    }
}

std::vector<std::shared_ptr<PythonTask>> living_children(Context& cx) {
    std::vector<std::shared_ptr<PythonTask>> alive;
    for (const std::weak_ptr<PythonTask>& child : PythonInterpreter::of(cx).children) {
        if (std::shared_ptr<PythonTask> held = child.lock()) alive.push_back(std::move(held));
    }
    return alive;
}

template <class Pick>
void stop_all(Context& cx, Pick concerned, std::uint32_t how, interp::Duration patience) {
    const interp::Instant deadline = interp::now() + patience;
    const std::vector<std::shared_ptr<PythonTask>> children = living_children(cx);
    for (const std::shared_ptr<PythonTask>& child : children)
        how == interp::interrupt::kill ? child->kill_interpreter() : child->cancel();
    stop_tasks(cx, concerned, how, deadline);
    const SwitchScope switching(cx);
    for (const std::shared_ptr<PythonTask>& child : children) child->wait_until_ended({*cx.task, deadline, 0});
}

void describe_interpreter(PythonInterpreter& isolate, std::string& text) {
    text += "\ninterpreter " + std::to_string(isolate.id) + ":";
    isolate.for_each_task([&](interp::Task& entry) {
        const auto& task = static_cast<PythonTask&>(entry);
        if (task.ended) return;
        text += std::string("\n  ") + (task.kind == Kind::thread ? "thread" : "task") + " '" + task.name + "'";
        if (const std::string place = task.describe_place(); !place.empty())
            text.append(" at ").append(place).append(",");
        text += task.activity != nullptr || task.is_waiting() ? " waits " + task.describe_wait() : " is running";
    });
    if (isolate.unjoined_failures != nullptr) isolate.unjoined_failures->describe(text);
}

}  // namespace

void tear_down(Context& cx) {
    ObjectSpace& interpreter = cx.interpreter;
    interpreter.python_stopped = true;
    cx.attachments.clear();
    clear_all_objects(cx);
    interpreter.attachments.clear();
    interpreter.collector.callbacks.reset();
    for (Ref<>* root :
         std::initializer_list<Ref<>*>{&interpreter.builtins, &interpreter.modules, &interpreter.spare_error})
        root->reset();
    // Whoever joins this interpreter must find the room that it took free again.
    cx.heap.close_account();
}

std::string PythonTask::describe_wait() const {
    return activity != nullptr ? activity->describe() : "for a lock, a timer or I/O";
}

// The innermost line that is the program's own.
std::string PythonTask::describe_place() const {
    const Frame* frame = context != nullptr ? context->frame : nullptr;
    if (frame == nullptr) return {};
    while (frame->code->in_library && frame->back != nullptr) frame = frame->back;
    return lossless_utf8(*frame->code->filename).append(", line ").append(std::to_string(frame->line()));
}

void PythonTask::stop_call(const char* reason, std::uint64_t call) {
    if (call == 0 && (call = call_in_progress()) == 0) return;
    reason_.store(reason);
    stopped_call_.store(call);
    interrupt(interp::interrupt::stop);
}

void PythonTask::run(const void* stack_limit) {
    PythonInterpreter& home = *home_;
    const auto give_up = [&] {
        if (kind == Kind::main) home.kill(), starved(home.machine);
    };
    {
        Context cx(home.python, worker().breaker, stack_limit);
        cx.task = this;
        cx.is_one_of_many = kind == Kind::task;
        context = home.python.current = &cx;
        try {
            if (home.python.modules.empty() && set_up_interpreter(cx).failed()) {
                give_up();
            } else {
                work(cx);
            }
        } catch (const std::bad_alloc&) {
            give_up();
        }
        cx.raised.reset();
        cx.attachments.clear();
        if (kind != Kind::main) home.heap.refund(running_cost(kind));
        if (--home.live_tasks == 0) tear_down(cx);
    }
    note_end(home);
    finished();
}

void PythonTask::kill_interpreter() const {
    if (const std::shared_ptr<PythonInterpreter> alive = own_interpreter.lock()) alive->kill();
}

Status start_task(Context& cx, const std::shared_ptr<PythonTask>& task) {
    PythonInterpreter& isolate = PythonInterpreter::of(cx);

    TRY(charge_record(cx, *task));
    if (!cx.heap.charge(running_cost(task->kind))) return raise_no_memory(cx);
    task->home_ = &isolate;
    task->identity = PythonTask::first_identity(isolate) + ++cx.interpreter.state<TaskNumbers>().last;
    if (task->kind == Kind::thread              ? isolate.machine.start_thread(isolate.shared_from_this(), task)
        : PythonTask::of(cx).kind == Kind::host ? hand_to_steward(cx, task)
                                                : cx.task->worker().start(task)) {
        ++isolate.live_tasks;
        ++isolate.tasks_started;
        return ok;
    }
    cx.heap.refund(running_cost(task->kind));
    return task->kind == Kind::thread ? raise<RuntimeError>(cx, "can't start new thread") : raise_no_memory(cx);
}

bool start_main_task(const std::shared_ptr<PythonInterpreter>& isolate, const std::shared_ptr<PythonTask>& main) {
    main->kind = Kind::main;
    if (main->own_interpreter.expired()) main->own_interpreter = isolate;  // a time limit may already be reading it
    main->home_ = isolate.get();
    main->identity = PythonTask::first_identity(*isolate);
    isolate->main_task = main;
    ++isolate->tasks_started;
    return isolate->machine.start_thread(isolate, main);
}

Status start_child(Context& cx, const std::shared_ptr<PythonInterpreter>& isolate,
                   const std::shared_ptr<PythonTask>& main) {
    TRY(require_access(cx, "a new interpreter"));
    TRY(charge_record(cx, *main));
    if (!isolate->heap.count_within(cx.heap, thread_cost + sizeof(PythonInterpreter))) return raise_no_memory(cx);
    std::vector<std::weak_ptr<PythonTask>>& children = PythonInterpreter::of(cx).children;
    if (children.size() == children.capacity()) {
        std::erase_if(children, [](const std::weak_ptr<PythonTask>& child) { return child.expired(); });
        children.reserve(2 * children.size() + 8);
    }
    children.push_back(main);
    isolate->name = main->name;
    isolate->live_tasks = 1;
    isolate->machine.register_interpreter(*isolate);
    return start_main_task(isolate, main) ? ok : raise<RuntimeError>(cx, "can't start new thread");
}

bool end_program(Context& cx) {
    const auto is_task = [](const PythonTask& task) { return task.kind == Kind::task; };
    const auto is_any = [](const PythonTask&) { return true; };
    const CancelShield shield(cx);
    if (!cx.killed) wait_for_threads(cx);
    if (!cx.killed) stop_all(cx, is_task, interp::interrupt::cancel, grace_after_cancel);
    stop_all(cx, is_task, interp::interrupt::kill, grace_after_kill);
    if (!cx.killed) run_exit_functions(cx);
    const bool flushed = cx.killed || flush_standard_streams(cx);
    stop_all(cx, is_any, interp::interrupt::kill, grace_after_kill);
    if (!cx.killed) finalize_modules(cx);
    cx.raised.reset();
    return flushed;
}

New<Str> describe_tasks(Context& cx, std::string_view headline) {
    std::string text(headline);
    {
        const WithoutGil released(cx);
        for (const std::shared_ptr<interp::GilDomain>& each : cx.interpreter.core->machine.interpreters()) {
            auto& isolate = static_cast<PythonInterpreter&>(*each);
            each->gil.inspect([&] { isolate.live_tasks > 0 ? describe_interpreter(isolate, text) : void(); });
        }
    }
    return make_str(cx, text);
}

bool any_task_waits_in_csp(interp::Machine& machine) {
    bool found = false;
    machine.for_each_task([&](interp::Task& task) {
        found = found || static_cast<PythonTask&>(task).in_csp_call.load(std::memory_order_relaxed);
    });
    return found;
}

}  // namespace skerry::py
