#include "eval/vm/safe_points.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/blocking.hpp"
#include "eval/vm/frame.hpp"
#include "eval/vm/tasks.hpp"
#include "interp/worker.hpp"

namespace skerry::py {
namespace {

using interp::Request;

enum class Place : std::uint8_t { native_loop, safe_point, wait };

Status answer_interrupts(Context& cx, Place place) {
    namespace interrupt = interp::interrupt;
    interp::Task& task = *cx.task;
    cx.breaker.take(Request::interrupt);
    const auto answer = [&]() -> Status {
        if (task.take_interrupt(interrupt::stop) && PythonTask::of(cx).is_call_stopped())
            task.interrupt(interrupt::kill);
        if ((task.pending() & interrupt::kill) != 0) return raise_killed(cx);
        if (task.take_interrupt(interrupt::signal)) {
            if (const auto run_handlers = cx.interpreter.state<SignalHook>().run_handlers) TRY(run_handlers(cx));
        }
        if (task.take_interrupt(interrupt::deadlock) && place == Place::wait)
            return raise_with(cx, type_for<Deadlock>, TRY(describe_tasks(cx, "everything is waiting")));
        if (place != Place::native_loop && (task.pending() & interrupt::cancel) != 0 &&
            cancel_may_land(cx, place == Place::wait)) {
            task.take_interrupt(interrupt::cancel);
            return raise_with(cx, type_for<Cancelled>);
        }
        return ok;
    };
    const Status status = answer();
    if (task.pending() != 0) cx.breaker.set(Request::interrupt);
    return status;
}

const BuiltinError<Cancelled> cancelled_type{"csp.Cancelled", type_for<BaseException>};
const BuiltinError<Deadlock> deadlock_type{"csp.Deadlock", type_for<RuntimeError>};

}  // namespace

Status at_safe_point(Context& cx) {
    if (cx.breaker.has(Request::drop_gil)) {
        cx.task->worker().trace_pause(false);
        cx.interpreter.core->gil.pass_on(cx.task->worker());
        cx.interpreter.current = &cx;
    }
    if (cx.breaker.take(Request::tick) && cx.host_frames == 0) {
        cx.task->worker().on_tick();
        cx.interpreter.current = &cx;
    }
    if (cx.breaker.take(Request::collect)) collect_if_due(cx);
    return cx.breaker.has(Request::interrupt) ? answer_interrupts(cx, Place::safe_point) : ok;
}

void trace_collection(Context& cx, bool starts) {
    if (interp::Lane* lane = cx.task->worker().lane)
        lane->record(starts ? interp::Event::Kind::collect : interp::Event::Kind::collected);
}

Status handle_interrupts(Context& cx) {
    return cx.breaker.has(Request::interrupt) ? answer_interrupts(cx, Place::native_loop) : ok;
}

Status answer_interrupts_at_wait(Context& cx) { return answer_interrupts(cx, Place::wait); }

}  // namespace skerry::py
