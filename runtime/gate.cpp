#include "runtime/gate.hpp"

#include <cxxabi.h>

#include <algorithm>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/first_chunk.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/host_thread.hpp"
#include "eval/vm/tasks/last_stack.hpp"

namespace skerry::detail {

using py::Context;
using py::Status;

[[gnu::tls_model("initial-exec")]] constinit thread_local Context* InHostCode::caller = nullptr;
constinit thread_local DirectCall* DirectCall::innermost = nullptr;
constinit thread_local const AwaitedBy* AwaitedBy::innermost = nullptr;

namespace {

// The first word of the ABI's exception globals.
void*& exceptions_being_caught() { return *reinterpret_cast<void**>(abi::__cxa_get_globals()); }

}  // namespace

bool DirectCall::consume(const LinkState& link, std::string_view name) {
    if (innermost == nullptr || innermost->link_ != &link || innermost->name_ != name) return false;
    innermost->link_ = nullptr;
    return true;
}

BackInPython::BackInPython()
    : caller_(std::exchange(InHostCode::caller, nullptr)),
      direct_call_(std::exchange(DirectCall::innermost, nullptr)),
      being_caught_(std::exchange(exceptions_being_caught(), nullptr)) {
    if (caller_ != nullptr) stay_.emplace(caller_->task->worker());
}

BackInPython::~BackInPython() {
    InHostCode::caller = caller_;
    DirectCall::innermost = direct_call_;
    exceptions_being_caught() = being_caught_;
}

int AwaitedBy::count(const interp::GilDomain* interpreter) {
    int found = 0;
    for (const AwaitedBy* mark = innermost; mark != nullptr; mark = mark->outer_) {
        if (mark->interpreter_ == interpreter) ++found;
    }
    return found;
}

// Serves one call at a time, from any of the host's threads. Between calls it counts as a task that has ended.
class Gate::Visitor final : public py::PythonTask {
public:
    explicit Visitor(py::PythonInterpreter& interpreter) : interpreter_(interpreter) {
        kind = Kind::host;
        name = "host";
        ended = true;
        interpreter_.machine.lend_worker(interpreter_, *this);
    }
    ~Visitor() override { interpreter_.machine.take_back(*this); }

    SKERRY_INLINE Context& arrive() {
        if (!own_context) [[unlikely]] {
            own_context.emplace(interpreter_.python, worker().breaker, nullptr);
            own_context->task = this;
        }
        Context& cx = *own_context;
        if (cx.frame_chunk == nullptr) py::keep_first_chunk(cx);
        cx.stack_limit = py::host_stack_limit();
        context = &cx;
        interpreter_.python.current = &cx;
        ended = false;
        ++interpreter_.live_tasks;
        // Another thread's `threading.local` values must not show.
        const std::uint64_t own = first_identity(interpreter_) + py::host_thread_number();
        const bool is_other_thread = identity != own;
        identity = own;
        if (is_other_thread) cx.attachments.clear();
        return cx;
    }
    SKERRY_INLINE void leave(bool is_closing) {
        Context& cx = *own_context;
        if (cx.killed || pending() != 0) [[unlikely]] {
            cx.own_handled.exception.reset();
            take_interrupt(interp::interrupt::any);
            cx.killed = false;
            static_cast<void>(py::stack_at_kill(cx));
        }
        if (is_closing) cx.attachments.clear();
        --interpreter_.live_tasks;
        if (interpreter_.live_tasks == 0) py::tear_down(cx);
        if (is_closing || interpreter_.live_tasks == 0) own_context.reset();
        note_end(interpreter_);
    }

    bool is_first = false;
    std::optional<Context> own_context;
    // Of a call with a limit of its own. It is stored before the call is counted, and read after that count.
    std::atomic<interp::Instant> deadline = interp::never;
    std::uint64_t seen_call = 0;  // by the monitor, and since when
    interp::Instant seen_at = 0;

private:
    void work(Context& /*cx*/) override {}

    py::PythonInterpreter& interpreter_;
};

// Keeps the gate for as long as its interpreter has objects.
struct Gate::Holder {
    ~Holder() {
        if (gate != nullptr) gate->seal();
    }

    std::shared_ptr<Gate> gate;
};

Gate::Gate(std::shared_ptr<interp::Machine> machine, std::shared_ptr<py::PythonInterpreter> interpreter,
           interp::Duration own_time_limit)
    : time_limit(own_time_limit), machine_(std::move(machine)), interpreter_(std::move(interpreter)) {}

Gate::~Gate() = default;

Gate& Gate::of(Context& cx) {
    std::shared_ptr<Gate>& gate = cx.interpreter.state<Holder>().gate;
    if (gate == nullptr) {
        py::PythonInterpreter& own = py::PythonInterpreter::of(cx);
        auto shared = std::static_pointer_cast<py::PythonInterpreter>(own.shared_from_this());
        gate = std::make_shared<Gate>(own.machine.shared_from_this(), std::move(shared), 0);
    }
    return *gate;
}

void Gate::seal() {
    closing_ = true;
    // A finalizer may come back to the table, so that is emptied before any runs.
    std::vector<py::Ref<>> dying = std::exchange(objects_, {});
    dying.clear();
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Visitor>& visitor : visitors_) {
        if (visitor->ended) visitor->own_context.reset();
    }
}

// The host's hold counts as a task, so the interpreter's objects outlast each call.
void Gate::open() {
    enter([&](Context& cx) -> Status {
        TRY(py::set_up_interpreter(cx));
        cx.interpreter.state<Holder>().gate = shared_from_this();
        ++interpreter_->live_tasks;
        return py::ok;
    });
}

// The end of a program waits for its threads and tasks. That cannot be done from one of them, nor from code that one
// of them may be waiting for.
void Gate::close() {
    const bool is_awaited = AwaitedBy::count(interpreter_.get()) > 0;
    Context* const caller = InHostCode::caller;
    if (caller == nullptr || caller->interpreter.core != interpreter_.get()) {
        enter([&](Context& cx) -> Status {
            shut_down(cx, !is_awaited);
            return py::ok;
        });
        return;
    }
    // `enter` would refuse a call that is being stopped, and the interpreter would stay for ever.
    if (caller->interpreter.python_stopped) return;
    const BackInPython back;
    const py::ErrorAside aside(*caller);
    const bool is_host_call = py::PythonTask::of(*caller).kind == py::PythonTask::Kind::host;
    shut_down(*caller, is_host_call && !is_awaited);
}

void Gate::shut_down(Context& cx, bool can_wait) {
    if (closing_) return;
    closing_ = true;
    interpreter_->for_each_task([&](interp::Task& task) {
        const bool is_host_call = static_cast<py::PythonTask&>(task).kind == py::PythonTask::Kind::host;
        if (is_host_call && &task != cx.task) task.interrupt(interp::interrupt::kill);
    });
    // A program that was killed joins no threads, and runs no more Python.
    if (!can_wait) cx.killed = true;
    py::end_program(cx);
    interpreter_->kill();
    --interpreter_->live_tasks;
}

void Gate::interrupt() {
    interpreter_->for_each_task(
        [](interp::Task& task) { static_cast<py::PythonTask&>(task).stop_call(call_was_interrupted); });
}

SKERRY_INLINE Gate::Visitor& Gate::borrow_visitor() {
    if (Visitor* spare = spare_.exchange(nullptr, std::memory_order_acquire)) return *spare;
    return borrow_another_visitor();
}

Gate::Visitor& Gate::borrow_another_visitor() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
        idle_.reserve(visitors_.size() + 1);  // so that giving it back cannot fail
        Visitor& made = *visitors_.emplace_back(std::make_shared<Visitor>(*interpreter_));
        made.is_first = visitors_.size() == 1;
        return made;
    }
    Visitor& visitor = *idle_.back();
    idle_.pop_back();
    return visitor;
}

// Only its borrower can fill the place of the first, so that needs no exchange.
SKERRY_INLINE void Gate::give_back(Visitor& visitor) {
    if (visitor.is_first) {
        spare_.store(&visitor, std::memory_order_release);
        return;
    }
    const std::lock_guard lock(mutex_);
    idle_.push_back(&visitor);
}

SKERRY_INLINE std::exception_ptr Gate::perform(const Errand& errand, Context& cx) {
    try {
        if (!errand.entry(errand.action, cx).failed()) return nullptr;
    } catch (...) {
        return std::current_exception();
    }
    return capture_error(cx);
}

std::exception_ptr Gate::visit(const Errand& errand) {
    std::shared_ptr<Gate> last_hold;
    Visitor& visitor = borrow_visitor();
    std::exception_ptr failure;
    interpreter_->gil.take(visitor.worker());
    if (closing_) {
        failure = std::make_exception_ptr(Stopped("the interpreter is closed"));
    } else {
        Context& cx = visitor.arrive();
        const interp::Instant deadline = errand.own_limit != 0 ? interp::now() + errand.own_limit : interp::never;
        visitor.deadline.store(deadline, std::memory_order_relaxed);
        visitor.begin_call();
        visitor.worker().begin_visit();
        if (errand.own_limit != 0 || time_limit != 0) start_clock(visitor);
        release_forgotten();
        failure = perform(errand, cx);
        visitor.end_call();
        visitor.worker().end_visit();
        // The Interpreter may have been destroyed meanwhile. Then only the Holder keeps us, and it may go as we leave.
        if (closing_) last_hold = shared_from_this();
        visitor.leave(closing_);
    }
    interpreter_->gil.drop(visitor.worker());
    give_back(visitor);
    return failure;
}

// A stop ends a whole task, so a call with a limit of its own gets a Visitor even inside the same interpreter.
std::exception_ptr Gate::enter_from_host_code(Context& caller, const Errand& errand) {
    const BackInPython back;
    const bool is_own = caller.interpreter.core == interpreter_.get();
    if (is_own && (caller.interpreter.python_stopped || caller.killed))
        return std::make_exception_ptr(Stopped("the interpreter is being stopped", reason_for_stop(caller)));
    if (!is_own || errand.own_limit != 0) {
        std::exception_ptr failure;
        run_host_aside(caller, [&] { failure = visit(errand); });
        return failure;
    }
    const py::ErrorAside aside(caller);
    return perform(errand, caller);
}

void Gate::send(const Errand& errand) {
    if (errand.own_limit < 0) throw Stopped(call_passed_its_limit, Stopped::Reason::time_limit);
    Context* const caller = InHostCode::caller;
    const std::exception_ptr failure = caller == nullptr ? visit(errand) : enter_from_host_code(*caller, errand);
    if (failure != nullptr) std::rethrow_exception(failure);
}

void Gate::start_clock(Visitor& visitor) {
    const interp::Instant deadline = visitor.deadline.load(std::memory_order_relaxed);
    if (deadline == interp::never) {
        watch_the_time();
        return;
    }
    const std::lock_guard lock(mutex_);
    watch_deadline(deadline);
}

// A call arms no timer. While any is in progress the monitor samples their numbers, and stops one that stays too long.
// A call counts itself and then reads `watching_`; the monitor clears that and then reads the counts.
void Gate::watch_the_time() {
    constexpr int looks_per_limit = 20;
    constexpr interp::Duration longest_period = 50 * interp::millisecond;
    const bool was_watching = watching_.exchange(true);
    if (was_watching) return;
    const interp::Duration period = std::clamp(time_limit / looks_per_limit, interp::millisecond, longest_period);
    machine_->monitor.set_time_limit(interp::now() + period, [weak = weak_from_this()] {
        if (const std::shared_ptr<Gate> gate = weak.lock()) gate->look_at_the_time();
    });
}

void Gate::look_at_the_time() {
    watching_.exchange(false);
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Visitor>& visitor : visitors_) {
        const std::uint64_t call = visitor->call_in_progress();
        if (call == 0 || visitor->deadline.load(std::memory_order_relaxed) != interp::never) continue;
        if (visitor->seen_call != call) {
            visitor->seen_call = call;
            visitor->seen_at = interp::now();
        }
        if (interp::now() - visitor->seen_at >= time_limit) visitor->stop_call(call_passed_its_limit, call);
        watch_the_time();
    }
}

// A limit of a call's own may be a small part of a frame, so it is kept to exactly. One alarm serves all such calls,
// and one that ends in time leaves it set, so a host that calls often seldom wakes the monitor. Needs the mutex.
void Gate::watch_deadline(interp::Instant deadline) {
    if (deadline >= next_alarm_) return;
    next_alarm_ = deadline;
    machine_->monitor.set_time_limit(deadline, [weak = weak_from_this(), deadline] {
        if (const std::shared_ptr<Gate> gate = weak.lock()) gate->look_at_deadlines(deadline);
    });
}

void Gate::look_at_deadlines(interp::Instant alarm) {
    const std::lock_guard lock(mutex_);
    if (alarm != next_alarm_) return;  // an earlier one took its place
    next_alarm_ = interp::never;
    for (const std::shared_ptr<Visitor>& visitor : visitors_) {
        const std::uint64_t call = visitor->call_in_progress();
        if (call == 0) continue;
        const interp::Instant deadline = visitor->deadline.load(std::memory_order_relaxed);
        if (deadline <= interp::now()) {
            visitor->stop_call(call_passed_its_limit, call);
        } else {
            watch_deadline(deadline);
        }
    }
}

std::size_t Gate::keep(py::Ref<> value) {
    if (free_slots_.empty()) {
        objects_.push_back(std::move(value));
        return objects_.size() - 1;
    }
    const std::size_t slot = free_slots_.back();
    free_slots_.pop_back();
    objects_[slot] = std::move(value);
    return slot;
}

// A destructor must not wait for a GIL, so the object goes at the next call.
void Gate::forget(std::size_t slot) {
    const std::lock_guard lock(mutex_);
    forgotten_.push_back(slot);
    has_forgotten_.store(true, std::memory_order_relaxed);
}

void Gate::release_slots() {
    has_forgotten_.store(false, std::memory_order_relaxed);
    std::vector<std::size_t> slots;
    {
        const std::lock_guard lock(mutex_);
        slots.swap(forgotten_);
    }
    for (const std::size_t slot : slots) {
        const py::Ref<> dying = std::move(objects_[slot]);
        free_slots_.push_back(slot);
    }
}

}  // namespace skerry::detail
