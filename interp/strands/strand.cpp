#include "interp/strands/strand.hpp"

#include <cxxabi.h>

#include "interp/machine.hpp"
#include "interp/memory/lent_stack.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

// As on a thread: what native code may use between two checks of its depth.
constexpr std::size_t margin = mebibyte;

// It is read at every switch, and this clock takes a fifth of the time of the fine one.
Instant coarse_now() { return read_clock(CLOCK_MONOTONIC_COARSE); }

// It lets go of the GIL, but runs no native code meanwhile. So this is a wait, and not a mere pause.
void trace_giving_way(Lane& lane, const Task& task) {
    constexpr std::string_view words = "for its turn to run";
    const LabelKey key(std::hash<std::string_view>()(words));
    const Label target = lane.label(key, [&] { return std::string(words); });
    lane.record(Event::Kind::pause, target, task.label_pause(lane, false).place);
}

}  // namespace

void Strand::begin(Scheduler& own_scheduler, char* stack) {
    scheduler = &own_scheduler;
    carrier = nullptr;
    has_tasks.store(false, std::memory_order_relaxed);
    is_roused_.store(false, std::memory_order_relaxed);
    is_busy = false;
    slice_used = 0;
    stack_ = stack;
    time_run_ = 0;
    const auto body = [this](Fiber&& first_scheduler) {
        scheduler_side_ = std::move(first_scheduler);
        worker.run_job(stack_ + margin);
        departure_ = Departure::ends;
        return std::move(scheduler_side_);
    };
    own_side_ = Fiber(std::allocator_arg, LentStack{stack, worker.machine_.strand_stacks.stack_size}, body);
}

void Strand::exchange_exceptions() {
    auto* const of_thread = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
    std::swap(*of_thread, exceptions_);
}

// This runs on the scheduler's own stack, which never changes thread.
Strand::Departure Strand::run() {
    Worker* const outer = Worker::current();  // the caller of a simulation
    Worker::set_current(&worker);
    if (worker.cpu_mark != ThreadState::not_counted) worker.cpu_mark = thread_cpu_time();
    start_timing();
    exchange_exceptions();
    own_side_ = std::move(own_side_).resume();
    exchange_exceptions();
    stop_timing();
    Worker::set_current(outer);
    return departure_;
}

void Strand::depart(Departure departure) {
    worker.stop_ticks();
    departure_ = departure;
    scheduler_side_ = std::move(scheduler_side_).resume();
    if (carrier != nullptr) worker.trace_carrier();
}

void Strand::wait_until(Instant time) {
    deadline = time;
    depart(Departure::waits);
    // Whatever roused it is about to be looked at. The exchange acquires that, so a rouse that it clears is not lost.
    if (is_roused_.load(std::memory_order_relaxed)) is_roused_.exchange(false);
}

void Strand::yield() {
    if (worker.lane != nullptr) trace_giving_way(*worker.lane, *worker.running_);
    {
        const GilReleased released(worker);
        depart(Departure::yields);
    }
    worker.trace_run(worker.running_);
}

// The strand counts as asleep only now that its registers are saved, or a waker could take it up too soon. For the
// order of the store and the loads, see Worker::make_ready.
void Strand::fall_asleep() {
    worker.sleep_.store(Worker::off_thread);
    stress::maybe_delay();
    if (worker.has_wakeups() || is_roused_.load()) worker.end_sleep();
}

void Strand::rouse() {
    is_roused_.store(true);
    worker.end_sleep();
}

// A stack that was used only briefly is shallow, and the next strand may as well have its pages.
void Strand::end() {
    Machine& machine = worker.machine_;
    if (time_run_ == 0) {
        machine.strand_stacks.give_back_warm(stack_);
    } else {
        machine.strand_stacks.give_back(stack_);
    }
    worker.free_spare_stacks();
    machine.finish_job(worker, false);
}

Duration Strand::time_run() const { return time_run_ + coarse_now() - running_since_; }

void Strand::start_timing() { running_since_ = coarse_now(); }

}  // namespace skerry::interp
