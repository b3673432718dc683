#include "eval/vm/tasks/blocking.hpp"

#include <cerrno>
#include <exception>
#include <thread>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py {

Result<interp::Instant> deadline_after(Context& cx, Value seconds) {
    if (seconds.empty() || seconds.is_none()) return interp::never;
    const double time = TRY(to_double(cx, seconds));
    if (!(time >= 0)) return raise<ValueError>(cx, "timeout must be a non-negative number");
    return time == 0    ? interp::at_once
           : time > 4e9 ? interp::never - 1
                        : interp::now() + static_cast<interp::Duration>(__builtin_ceil(time * interp::second));
}

std::uint32_t accepted_interrupts(Context& cx) {
    return interp::interrupt::any & ~(cancel_may_land(cx, true) ? 0 : interp::interrupt::cancel);
}

Status sleep_until(Context& cx, interp::Instant deadline) {
    TRY(block(cx, deadline, interp::interrupted, interp::sleep));
    return ok;
}

Result<bool> wait_in(Context& cx, interp::WaitQueue& queue, interp::Instant deadline) {
    bool has_waited = false;
    const auto attempt = [&](const interp::Wait& wait) {
        return std::exchange(has_waited, true) ? 0 : queue.wait(wait);
    };
    return TRY(block(cx, deadline, interp::interrupted, attempt)) == 0;
}

Result<bool> wait_for_descriptors(Context& cx, const pollfd* wanted, Size count, interp::Instant deadline) {
    const int outcome = TRY(block(cx, deadline, interp::interrupted, [&](const interp::Wait& wait) {
        return cx.task->worker().poller.wait(wait, {wanted, static_cast<std::size_t>(count)});
    }));
    if (outcome > 0) return raise_os_error(cx, outcome);
    return outcome == 0;
}

Result<bool> wait_for_descriptor(Context& cx, int descriptor, short events, interp::Instant deadline) {
    for (pollfd wanted{descriptor, events, 0}; poll(&wanted, 1, 0) <= 0;) {
        if (!TRY(wait_for_descriptors(cx, &wanted, 1, deadline))) return false;
    }
    return true;
}

WithoutGil::WithoutGil(Context& cx) : cx_(cx), switching_(cx) {
    cx_.task->worker().trace_pause(false);
    cx_.interpreter.core->gil.drop(cx_.task->worker());
}

WithoutGil::~WithoutGil() {
    const int saved = errno;
    cx_.interpreter.core->gil.take(cx_.task->worker());
    errno = saved;
}

void run_aside(Context& cx, void (*work)(void*), void* argument) {
    interp::Task& task = *cx.task;
    if (task.worker().runs_one_task()) {
        const WithoutGil released(cx);
        return work(argument);
    }
    const auto work_and_wake = [&] {
        work(argument);
        task.end_wait(0);
    };
    task.begin_wait(0);
    std::thread helper;
    try {
        helper = std::thread(work_and_wake);
    } catch (const std::exception&) {  // no thread, or no memory
        work_and_wake();
    }
    const SwitchScope switching(cx);
    task.park(interp::never - 1);  // a deadline, so that this does not look like a deadlock
    if (helper.joinable()) helper.join();
}

Result<bool> TaskLock::contend(Context& cx, interp::Instant deadline) {
    for (int lost = 0;; lost = 1) {
        passed_over_ += lost;
        Result<bool> woken = wait_in(cx, waiters_, deadline);
        passed_over_ -= lost;
        if (!TRY(woken)) return false;
        if (std::exchange(handed_on_, false) || !std::exchange(held_, true)) return true;
    }
}

}  // namespace skerry::py
