// Starting and running tasks. shutdown.cpp ends an interpreter, and task_report.cpp describes its tasks.
#include "eval/vm/tasks/tasks.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/machine.hpp"

namespace skerry::py {
namespace {

using Kind = PythonTask::Kind;

// What they count for against the memory limit: while they run, and then for as long as their object lives.
constexpr std::size_t task_cost = 8 * interp::kibibyte;
constexpr std::size_t thread_cost = 32 * interp::kibibyte;
constexpr std::size_t record_cost = 768;
constexpr interp::Duration rest_without_stack = 10 * interp::millisecond;
constexpr std::size_t least_children_between_sweeps = 8;

std::size_t running_cost(Kind kind) { return kind == Kind::task ? task_cost : thread_cost; }

Status charge_record(Context& cx, PythonTask& task) {
    if (!task.charge.add(cx.heap, record_cost + task.name.size())) return raise_no_memory(cx);
    return ok;
}

Status raise_no_thread(Context& cx) { return raise<RuntimeError>(cx, "can't start new thread"); }

struct TaskNumbers {
    std::uint64_t last = 0;
    // Errands come in such numbers that they take the identities of those that have ended. There is room for them all.
    std::vector<std::uint64_t> spare;
    std::size_t given_to_errands = 0;
};

// The tasks that a host's thread has started. They wait here for the interpreter's own thread, which a Steward keeps.
struct Arrivals {
    std::vector<std::shared_ptr<PythonTask>> tasks;
    interp::WaitQueue steward;
    bool has_steward = false;
};

class Steward final : public PythonTask {
    // Even after a kill it starts those that have arrived, since they are counted as live and must come to an end.
    void work(Context& cx) override {
        auto& arrivals = cx.interpreter.state<Arrivals>();
        const Waiting idle(cx, target::Other{"for tasks that the host starts"});
        bool is_killed = false;
        while (!is_killed || !arrivals.tasks.empty()) {
            if (arrivals.tasks.empty()) is_killed = wait_in(cx, arrivals.steward, interp::never).failed();
            const std::vector<std::shared_ptr<PythonTask>> arrived = std::exchange(arrivals.tasks, {});
            for (const std::shared_ptr<PythonTask>& task : arrived) start_here(cx, task);
        }
        arrivals.has_steward = false;
    }

    // With no memory for a stack, it tries again when some may have been freed.
    void start_here(Context& cx, const std::shared_ptr<PythonTask>& task) {
        const SwitchScope switching(cx);
        while (!worker().start(task, true)) {
            interp::sleep({*this, interp::now() + rest_without_stack, interp::interrupt::none});
        }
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

// False if there is no thread or stack for it.
bool give_to_worker(Context& cx, const std::shared_ptr<PythonTask>& task) {
    PythonInterpreter& interpreter = PythonInterpreter::of(cx);
    if (task->kind == Kind::thread) return interpreter.machine.start_thread(interpreter.shared_from_this(), task);
    if (PythonTask::of(cx).kind == Kind::host) return hand_to_steward(cx, task);
    return cx.task->worker().start(task);
}

// Those that have ended are swept out whenever the list has doubled, which costs a constant time for each child.
void remember_child(Context& cx, const std::shared_ptr<PythonTask>& main) {
    std::vector<std::weak_ptr<PythonTask>>& children = PythonInterpreter::of(cx).children;
    if (children.size() == children.capacity()) {
        std::erase_if(children, [](const std::weak_ptr<PythonTask>& child) { return child.expired(); });
        children.reserve(2 * children.size() + least_children_between_sweeps);
    }
    children.push_back(main);
}

}  // namespace

// The reason is stored before the call's number, and that before the interrupt, so a task that sees one finds the rest.
void PythonTask::stop_call(const char* reason, std::uint64_t call) {
    if (call == 0) call = call_in_progress();
    if (call == 0) return;
    reason_.store(reason);
    stopped_call_.store(call);
    interrupt(interp::interrupt::stop);
}

// The first task to run sets the interpreter up. False if there was no memory for that, or none that `work` could do
// without.
bool PythonTask::try_work(Context& cx) {
    try {
        const bool is_new = cx.interpreter.modules.empty();
        if (is_new && set_up_interpreter(cx).failed()) return false;
        work(cx);
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

// Does what start_task would have, now that it has the GIL. False if it has come too late, or there is no memory.
bool PythonTask::admit_errand(PythonInterpreter& home) {
    if (home.live_tasks == 0) return false;
    const ExitFunctions* const ending = home.python.attachments.find<ExitFunctions>();
    if (ending != nullptr && ending->finalizing) return false;
    try {
        auto& numbers = home.python.state<TaskNumbers>();
        if (numbers.spare.empty()) {
            numbers.spare.reserve(numbers.given_to_errands + 1);
            ++numbers.given_to_errands;
            ++numbers.last;
            numbers.spare.push_back(first_identity(home) + numbers.last);
        }
        if (!home.heap.charge(running_cost(kind))) return false;
        identity = numbers.spare.back();
        numbers.spare.pop_back();
    } catch (const std::bad_alloc&) {
        return false;
    }
    ++home.live_tasks;
    return true;
}

void PythonTask::run(const void* stack_limit) {
    PythonInterpreter& home = *home_;
    if (is_errand && !admit_errand(home)) {
        note_end(home);
        finished();
        return;
    }
    {
        Context cx(home.python, worker().breaker, stack_limit);
        cx.task = this;
        cx.is_one_of_many = kind == Kind::task;
        context = &cx;
        home.python.current = &cx;

        const bool has_worked = try_work(cx);
        if (!has_worked && kind == Kind::main) {
            home.kill();
            starved(home.machine);
        }

        cx.raised.reset();
        cx.attachments.clear();
        if (kind != Kind::main) home.heap.refund(running_cost(kind));
        if (is_errand) home.python.state<TaskNumbers>().spare.push_back(identity);
        --home.live_tasks;
        if (home.live_tasks == 0) tear_down(cx);
    }
    note_end(home);
    finished();
}

void PythonTask::kill_interpreter() const {
    if (const std::shared_ptr<PythonInterpreter> alive = own_interpreter.lock()) alive->kill();
}

Status start_task(Context& cx, const std::shared_ptr<PythonTask>& task) {
    PythonInterpreter& interpreter = PythonInterpreter::of(cx);
    // The GIL's protocol is one between OS threads, and a thread inherits from the one that starts it.
    if (task->kind == Kind::thread) TRY(pin_to_thread(cx));
    TRY(charge_record(cx, *task));
    if (!cx.heap.charge(running_cost(task->kind))) return raise_no_memory(cx);

    auto& numbers = cx.interpreter.state<TaskNumbers>();
    ++numbers.last;
    task->identity = PythonTask::first_identity(interpreter) + numbers.last;
    task->home_ = &interpreter;
    if (!give_to_worker(cx, task)) {
        cx.heap.refund(running_cost(task->kind));
        if (task->kind == Kind::thread) return raise_no_thread(cx);
        return raise_no_memory(cx);
    }
    ++interpreter.live_tasks;
    ++interpreter.tasks_started;
    return ok;
}

void make_main_task(const std::shared_ptr<PythonInterpreter>& interpreter, const std::shared_ptr<PythonTask>& main) {
    main->kind = Kind::main;
    // If it is set, a time limit may already be reading it.
    if (main->own_interpreter.expired()) main->own_interpreter = interpreter;
    main->home_ = interpreter.get();
    main->identity = PythonTask::first_identity(*interpreter);
    interpreter->main_task = main;
    ++interpreter->tasks_started;
}

bool start_main_task(const std::shared_ptr<PythonInterpreter>& interpreter, const std::shared_ptr<PythonTask>& main) {
    make_main_task(interpreter, main);
    return interpreter->machine.start_thread(interpreter, main);
}

bool start_errand(const std::shared_ptr<PythonInterpreter>& interpreter, const std::shared_ptr<PythonTask>& task) {
    if (interpreter == nullptr) return false;
    task->kind = Kind::thread;
    task->is_errand = true;
    task->home_ = interpreter.get();
    return interpreter->machine.start_thread(interpreter, task);
}

Status start_child(Context& cx, const std::shared_ptr<PythonInterpreter>& child,
                   const std::shared_ptr<PythonTask>& main) {
    TRY(require_access(cx, "a new interpreter"));
    TRY(charge_record(cx, *main));
    if (!child->heap.count_within(cx.heap, thread_cost + sizeof(PythonInterpreter))) return raise_no_memory(cx);
    remember_child(cx, main);
    child->name = main->name;
    child->live_tasks = 1;
    child->machine.register_interpreter(*child);
    make_main_task(child, main);
    if (!child->machine.start_strand(child, main)) return raise_no_thread(cx);
    return ok;
}

New<> call_stored(Context& cx, Tuple& call) {
    const Value function = call[0];
    const Values arguments = call[1].as<Tuple>().values();
    Dict* const keywords = cast<Dict>(call[2]);
    return call_unpacked(cx, function, arguments, keywords);
}

}  // namespace skerry::py
