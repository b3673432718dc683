#include "eval/vm/tasks/blocking.hpp"

#include <cerrno>
#include <cmath>
#include <exception>
#include <optional>
#include <thread>

#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py {
namespace {

// Over a century. Much more could overflow an Instant.
constexpr double most_seconds = 4e9;

// Whether the task has said that it waits for this lock, as it does for those of `_thread`.
bool is_declared(Context& cx, const TaskLock& lock) {
    const Waiting* const waiting = Waiting::of(PythonTask::of(cx));
    const auto* const declared = waiting != nullptr ? std::get_if<target::Lock>(&waiting->target) : nullptr;
    return declared != nullptr && declared->lock == &lock;
}

}  // namespace

Result<interp::Instant> deadline_after(Context& cx, Value seconds) {
    if (seconds.empty() || seconds.is_none()) return interp::never;
    const double time = TRY(to_double(cx, seconds));
    if (!(time >= 0)) return raise<ValueError>(cx, "timeout must be a non-negative number");
    if (time == 0) return interp::at_once;
    if (time > most_seconds) return interp::distant_future;
    const auto length = static_cast<interp::Duration>(std::ceil(time * interp::second));
    return interp::now() + length;
}

std::uint32_t accepted_interrupts(Context& cx) {
    if (cancel_may_land(cx, true)) return interp::interrupt::any;
    return interp::interrupt::any & ~interp::interrupt::cancel;
}

Status sleep_until(Context& cx, interp::Instant deadline) {
    const Waiting waiting(cx, target::Timer{}, deadline);
    TRY(block(cx, deadline, interp::interrupted, interp::sleep));
    return ok;
}

Result<bool> wait_in(Context& cx, interp::WaitQueue& queue, interp::Instant deadline) {
    bool has_waited = false;
    const auto attempt = [&](const interp::Wait& wait) {
        if (has_waited) return 0;
        has_waited = true;
        return queue.wait(wait);
    };
    const int outcome = TRY(block(cx, deadline, interp::interrupted, attempt));
    return outcome == 0;
}

Result<bool> wait_for_descriptors(Context& cx, const pollfd* wanted, Size count, interp::Instant deadline) {
    if (count > 0) TRY(require_replayable(cx, "a wait for a pipe, a socket or a terminal"));
    const std::span<const pollfd> entries(wanted, static_cast<std::size_t>(count));
    const Waiting waiting(cx, target::Descriptors{wanted, entries.size()}, deadline);
    const auto attempt = [&](const interp::Wait& wait) {
        return cx.task->worker().wait_for_descriptors(wait, entries);
    };
    const int outcome = TRY(block(cx, deadline, interp::interrupted, attempt));
    if (outcome > 0) return raise_os_error(cx, outcome);
    return outcome == 0;
}

Result<bool> wait_for_descriptor(Context& cx, int descriptor, short events, interp::Instant deadline) {
    const pollfd wanted{descriptor, events, 0};
    while (!interp::is_ready(descriptor, events)) {
        const bool is_in_time = TRY(wait_for_descriptors(cx, &wanted, 1, deadline));
        if (!is_in_time) return false;
    }
    return true;
}

WithoutGil::WithoutGil(Context& cx, bool is_slow) : cx_(cx), switching_(cx) {
    cx_.task->worker().trace_pause(false);
    cx_.interpreter.core->gil.drop(cx_.task->worker());
    cx_.task->worker().begin_call(is_slow);
}

WithoutGil::~WithoutGil() {
    const int saved = errno;
    cx_.interpreter.core->gil.take(cx_.task->worker());
    cx_.task->worker().end_call();
    errno = saved;
}

void run_aside(Context& cx, void (*work)(void*), void* argument) {
    interp::Task& task = *cx.task;
    if (task.worker().runs_one_task()) {
        const WithoutGil released(cx, true);
        const interp::SimulationScope real_world(nullptr);  // the work may call into other interpreters
        work(argument);
        return;
    }
    const auto work_and_wake = [&] {
        work(argument);
        task.end_wait(0);
    };
    task.begin_wait(interp::interrupt::none);  // the work uses this task's stack, so nothing may cut the wait short
    std::thread helper;
    try {
        helper = std::thread(work_and_wake);
    } catch (const std::exception&) {  // no thread, or no memory
        work_and_wake();
    }
    const Waiting waiting(cx, target::Other{"for a slow call on another thread"});
    const SwitchScope switching(cx);
    task.park(interp::distant_future);
    if (helper.joinable()) helper.join();
}

Result<bool> TaskLock::contend(Context& cx, interp::Instant deadline) {
    std::optional<Waiting> waiting;
    if (!is_declared(cx, *this)) waiting.emplace(cx, target::Other{"for an object that another task is using"});
    bool has_lost = false;
    while (true) {
        if (has_lost) ++passed_over_;
        Result<bool> waited = wait_in(cx, waiters_, deadline);
        if (has_lost) --passed_over_;
        const bool was_woken = TRY(waited);
        if (!was_woken) return false;
        if (handed_on_) {
            handed_on_ = false;
            return true;
        }
        if (try_take()) return true;
        has_lost = true;
    }
}

}  // namespace skerry::py
