#include "eval/vm/tasks/safe_points.hpp"

#include <bit>

#include "eval/object/core/held_finalizers.hpp"
#include "eval/object/core/whole_step.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "eval/vm/virtual_machine.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/scheduling/worker.hpp"
#include "interp/simulation/simulation.hpp"

namespace skerry::py {
namespace {

using interp::Request;
namespace interrupt = interp::interrupt;

// See the table in the header.
constexpr interp::Duration patience_of_sources = interp::millisecond / 2;
constexpr interp::Duration patience_of_interrupts = 10 * interp::millisecond;
constexpr interp::Duration patience_of_others = interp::second / 2;

// A run of native code, from when it first sees a request until the next safe point or wait. It keeps the breaker set,
// so that those do not go by unnoticed. An interpreter needs only one, since only one of its threads runs.
struct Stretch {
    // Reading the clock is a system call, so a short stretch never does, and a long one seldom.
    static constexpr std::uint64_t checks_before_clock = 8;
    static constexpr std::uint64_t most_checks_between_readings = 256;
    static constexpr interp::Duration simulated_length_of_check = 100;  // nanoseconds

    void count_check() {
        ++checks;
        if (interp::current_simulation() != nullptr) {
            age += simulated_length_of_check;
            return;
        }
        if (checks < checks_before_clock) return;
        if (checks % most_checks_between_readings != 0 && !std::has_single_bit(checks)) return;
        const interp::Duration time = interp::thread_cpu_time();
        if (checks == checks_before_clock) start = time;
        age = time - start;
    }

    const interp::Worker* worker = nullptr;  // null if there is no stretch
    std::uint64_t checks = 0;
    interp::Duration start = 0;
    interp::Duration age = 0;
    interp::Duration simulated_age = 0;  // how much of that a simulation has been told of
    bool has_met_source = false;
};

void end_stretch(Context& cx) {
    if (Stretch* stretch = cx.interpreter.attachments.find<Stretch>()) stretch->worker = nullptr;
}

void set_stretch(Context& cx, const Stretch& stretch) {
    cx.interpreter.state<Stretch>() = stretch;
    cx.breaker.set(Request::interrupt);
}

// In `sum(map(Fraction, count()))` every stretch ends in the library's code, where a cancel does not land. So a task
// counts the stretches that began at an endless source while it had a cancel that could have landed there.
struct PassedChances {
    static constexpr int most = 64;

    int count = 0;
};

enum class Place : std::uint8_t {
    amid_step,   // no cancel lands
    safe_point,  // one does, outside the library's code
    long_call,   // one does there too: the library expects a call that takes long to raise, as it does a wait
    wait,
};

bool has_cancel(const Context& cx) { return (cx.task->pending() & interrupt::cancel) != 0; }

// In order of urgency. One that raises leaves the rest pending.
Status answer_first_interrupt(Context& cx, Place place) {
    interp::Task& task = *cx.task;
    const bool is_asked_to_stop = task.take_interrupt(interrupt::stop);
    if (is_asked_to_stop && PythonTask::of(cx).is_call_stopped()) task.interrupt(interrupt::kill);
    if ((task.pending() & interrupt::kill) != 0) {
        note_kill(cx);
        return raise_killed(cx);
    }
    if (task.take_interrupt(interrupt::signal)) {
        if (const auto run_handlers = cx.interpreter.state<SignalHook>().run_handlers) TRY(run_handlers(cx));
    }
    // A task that is not at a wait was not stuck after all.
    const bool seemed_stuck = task.take_interrupt(interrupt::deadlock);
    if (seemed_stuck && place == Place::wait) {
        const Ref<Str> report = TRY(describe_tasks(cx, "everything is waiting"));
        return raise_with(cx, type_for<Deadlock>, report);
    }
    if (place == Place::amid_step || !has_cancel(cx)) return ok;
    const bool is_like_wait = place != Place::safe_point;
    if (!cancel_may_land(cx, is_like_wait)) return ok;
    task.take_interrupt(interrupt::cancel);
    if (PassedChances* passed = cx.attachments.find<PassedChances>()) passed->count = 0;
    return raise_with(cx, type_for<Cancelled>);
}

Status answer_interrupts(Context& cx, Place place) {
    end_stretch(cx);
    cx.breaker.take(Request::interrupt);
    const Status status = answer_first_interrupt(cx, place);
    if (cx.task->pending() != 0) cx.breaker.set(Request::interrupt);
    return status;
}

void answer_tick(Context& cx) {
    if (interp::current_simulation() != nullptr) {
        take_simulated_step(cx);
        return;
    }
    const SwitchScope switching(cx);
    cx.task->worker().on_tick();
}

Status answer_requests(Context& cx, Place place) {
    end_stretch(cx);
    if (cx.breaker.has(Request::drop_gil)) {
        const SwitchScope switching(cx);
        cx.task->worker().trace_pause(false);
        cx.interpreter.core->gil.pass_on(cx.task->worker());
    }
    if (cx.breaker.take(Request::tick) && cx.host_frames == 0) answer_tick(cx);
    if (cx.breaker.take(Request::collect)) collect_if_due(cx);
    return cx.breaker.has(Request::interrupt) ? answer_interrupts(cx, place) : ok;
}

bool is_asked_to_switch(const Context& cx) {
    return cx.breaker.has(Request::tick) || cx.breaker.has(Request::drop_gil);
}

// A safe point in native code.
Status give_way(Context& cx, NativePlace place, Stretch stretch) {
    const bool is_long = stretch.age >= patience_of_others;
    if (interp::Simulation* const simulation = interp::current_simulation())
        simulation->work_for(stretch.age - std::exchange(stretch.simulated_age, stretch.age));
    const pthread_t thread = interp::calling_thread();
    TRY(answer_requests(cx, is_long ? Place::long_call : Place::safe_point));
    // What follows a draw is a new step. But a cancel that the library holds back needs the stretch to grow long.
    if (place == NativePlace::endless_source && !has_cancel(cx)) return ok;
    const bool has_other_clock = interp::calling_thread() != thread;
    if (has_other_clock) stretch.start = interp::thread_cpu_time() - stretch.age;
    set_stretch(cx, stretch);
    return ok;
}

bool has_passed_too_many_chances(Context& cx) {
    if (!has_cancel(cx) || !cancel_may_land(cx, false)) return false;
    PassedChances& passed = cx.state<PassedChances>();
    ++passed.count;
    return passed.count >= PassedChances::most;
}

const BuiltinError<Cancelled> cancelled_type{"csp.Cancelled", type_for<BaseException>};
const BuiltinError<Deadlock> deadlock_type{"csp.Deadlock", type_for<RuntimeError>};

}  // namespace

Status at_safe_point(Context& cx) { return answer_requests(cx, Place::safe_point); }

Status VirtualMachine::answer_in_native_code(Context& cx, NativePlace place) const {
    if (!cx.breaker.has(Request::interrupt) && !is_asked_to_switch(cx)) return ok;
    const auto* const held = cx.interpreter.attachments.find<HeldFinalizers>();
    if (held != nullptr && held->is_holding) return ok;
    Stretch& current = cx.interpreter.state<Stretch>();
    if (current.worker != &cx.task->worker()) set_stretch(cx, {.worker = &cx.task->worker()});
    current.count_check();

    const bool at_source = place == NativePlace::endless_source;
    if (at_source && !current.has_met_source) {
        current.has_met_source = true;
        if (has_passed_too_many_chances(cx)) return at_safe_point(cx);
    }
    const std::uint32_t pending = cx.task->pending();
    if (at_source && current.age >= patience_of_sources) return give_way(cx, place, current);
    const bool is_long = current.age >= patience_of_others + WholeStep::extra_time(cx);
    if (is_long && (pending != 0 || is_asked_to_switch(cx))) return give_way(cx, place, current);

    if ((pending & ~interrupt::cancel) == 0) return ok;
    // Clean-up code compares and hashes too, even after a kill, and is not to fail for that.
    if (place == NativePlace::operation && current.age < patience_of_interrupts) return ok;
    return answer_interrupts(cx, Place::amid_step);
}

void VirtualMachine::trace_collection(Context& cx, bool starts) const {
    interp::Lane* const lane = cx.task->worker().lane;
    if (lane == nullptr) return;
    lane->record(starts ? interp::Event::Kind::collect : interp::Event::Kind::collected);
}

Status handle_interrupts(Context& cx) {
    return cx.breaker.has(Request::interrupt) ? answer_interrupts(cx, Place::amid_step) : ok;
}

Status answer_interrupts_at_wait(Context& cx) { return answer_interrupts(cx, Place::wait); }

}  // namespace skerry::py
