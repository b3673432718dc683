// What a Worker does differently while it shares its threads with others.
#include "interp/machine.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/scheduling/worker.hpp"
#include "interp/strands/carriers.hpp"

namespace skerry::interp {
namespace {

// For a simulation, none of whose choices may depend on when a descriptor is ready. So all of it waits, for a while.
int wait_in_place(const Wait& wait, std::span<const pollfd> wanted) {
    constexpr int milliseconds_between_looks = 50;
    if (wanted.empty()) return sleep(wait);
    if ((wait.task.pending() & wait.accepted) != 0) return interrupted;
    std::vector<pollfd> entries(wanted.begin(), wanted.end());
    poll(entries.data(), entries.size(), milliseconds_between_looks);
    return 0;
}

}  // namespace

bool Worker::has_carrier_to_itself() const { return strand_->carrier != nullptr && !strand_->carrier->is_wanted(); }

void Worker::trace_carrier() {
    if (lane == nullptr || strand_->carrier == nullptr || strand_->last_seat == nullptr) return;
    lane->record(Event::Kind::carrier, strand_->last_seat->number);
}

// For a worker that has several tasks. A strand is ticked by way of its seat, so that those that sleep cost nothing.
void Worker::ask_for_ticks() {
    if (!is_carried_) {
        start_ticks();
        return;
    }
    if (strand_->has_tasks.load(std::memory_order_relaxed)) return;
    strand_->has_tasks.store(true);
    machine_.carriers().resume_supervision();
}

// A strand that has lost its seat learns so from a tick, which foreign code may have kept from it. One that is
// simulated needs a tick at all times.
void Worker::end_stay() {
    const Carrier* const carrier = strand_->carrier;
    const bool needs_tick = carrier == nullptr || (carrier->seat() == nullptr && !is_ticked_);
    if (needs_tick) breaker.set(Request::tick);
}

bool Worker::pin() {
    if (!is_carried_ || strand_->carrier == nullptr) return true;
    if (!strand_->carrier->dedicate()) return false;
    is_carried_ = false;
    if (lane != nullptr) lane->record(Event::Kind::carrier, Event::no_carrier);
    thread_ = calling_thread();
    cpu_time_of_others_ = std::max<Duration>(thread_cpu_time() - strand_->time_run(), 0);
    return_lent_thread();
    if (strand_->has_tasks.load(std::memory_order_relaxed)) {
        start_ticks();
    } else {
        stop_ticks();
    }
    return true;
}

void Worker::begin_call(bool is_slow) {
    if (!is_carried_ || strand_->carrier == nullptr) return;
    strand_->is_in_call.store(true, std::memory_order_relaxed);
    if (!is_slow) return;
    if (strand_->carrier->is_wanted()) strand_->carrier->step_aside();
    stop_ticks();
}

void Worker::end_call() {
    if (!is_carried_) return;
    strand_->is_in_call.store(false, std::memory_order_relaxed);
    end_stay();
}

void Worker::return_lent_thread() {
    if (std::exchange(has_lent_thread_, false)) machine_.carriers().take_thread_back();
}

// If the shared poller cannot be had either, the strand keeps its thread unasked.
int Worker::wait_for_descriptors(const Wait& wait, std::span<const pollfd> wanted) {
    if (is_carried_ && strand_->carrier == nullptr) return wait_in_place(wait, wanted);
    const bool holds_no_thread = is_carried_ && !has_lent_thread_ && !poller.is_watching();
    if (holds_no_thread) {
        has_lent_thread_ = machine_.carriers().lend_thread();
        if (!has_lent_thread_ && machine_.shared_poller_.start()) return machine_.shared_poller_.wait(wait, wanted);
    }
    return poller.wait(wait, wanted);
}

}  // namespace skerry::interp
