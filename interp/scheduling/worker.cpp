// How a Worker schedules its tasks. worker_thread.cpp has the life of its job and of its thread, and worker_strand.cpp
// what it does differently as a strand.
//
// Boost.Context switches the stacks, straight from one task to the next. A task that finds nothing ready idles on its
// own stack.
#include "interp/scheduling/worker.hpp"

#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/intrusive/set.hpp>

#include "interp/machine.hpp"
#include "interp/memory/lent_stack.hpp"
#include "interp/memory/stack_meter.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/simulation/current.hpp"
#include "interp/strands/carriers.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

using Fiber = boost::context::fiber;

// What native code may use between two checks of its depth.
constexpr std::size_t fiber_margin = (SKERRY_SANITIZED ? 160 : 48) * kibibyte;
constexpr std::size_t most_spare_stacks = 256;
constexpr Duration length_of_linger = 2 * microsecond;
// A shorter pause is no time to tidy: work is coming in.
constexpr Duration idleness_before_tidy = 5 * millisecond;

[[gnu::tls_model("initial-exec")]] constinit thread_local Worker* own_worker = nullptr;

Fiber& fiber_at(void* place) { return *static_cast<Fiber*>(place); }

// For the task that has just been switched to. A task that has ended leaves no fiber.
void keep_departed(Fiber departed, void* place) {
    if (departed) fiber_at(place) = std::move(departed);
}

}  // namespace

// It lies on the stack of the task that waits, so that parking cannot run out of memory.
struct Worker::Timer : boost::intrusive::set_base_hook<> {
    bool operator<(const Timer& other) const { return deadline < other.deadline; }

    Instant deadline;
    Task& task;
};
struct Worker::Timers : boost::intrusive::multiset<Timer> {};

// Hands Boost a stack that has already been found. Boost gives it back from the next task's stack.
class Worker::StackSource : public LentStack {
public:
    StackSource(Worker& worker, LentStack stack) : LentStack(stack), worker_(&worker) {}

    void deallocate(boost::context::stack_context& /*context*/) const {
        if (worker_->spare_stacks_.size() < worker_->spare_stacks_.capacity()) {
            worker_->spare_stacks_.push_back(bottom);
        } else {
            worker_->machine_.task_stacks.give_back(bottom);
        }
    }

private:
    Worker* worker_;
};

Worker::Worker(Machine& machine, std::size_t number)
    : machine_(machine),
      number_(number),
      strand_(std::make_unique<Strand>(*this)),
      timers_(std::make_unique<Timers>()) {}

Worker::~Worker() { join_thread(); }

SKERRY_THREAD_BOUND Worker* Worker::current() { return own_worker; }

SKERRY_THREAD_BOUND void Worker::set_current(Worker* worker) { own_worker = worker; }

std::size_t Worker::number_of_caller() {
    const Worker* const own = current();
    return own != nullptr ? own->number_ : std::hash<std::thread::id>()(std::this_thread::get_id());
}

void Worker::run_task(Task& task, const void* stack_limit) {
    if (task.pending() != 0) breaker.set(Request::interrupt);
    StackMeter meter(__builtin_frame_address(0), stack_limit);
    task.stack_meter_ = &meter;
    task.run(stack_limit);
    task.stack_meter_ = nullptr;
    trace_run(nullptr);
    interpreter_->remove_task(task);
    --task_count_;
    if (task_count_ == 0 && draining_) first_task_->end_wait(0);
}

bool Worker::is_own_thread_of(const Machine& machine) {
    const Worker* const own = current();
    return own != nullptr && &own->machine_ == &machine;
}

// Null if there is no memory.
char* Worker::take_stack() {
    if (spare_stacks_.empty()) return machine_.task_stacks.take();
    char* stack = spare_stacks_.back();
    spare_stacks_.pop_back();
    return stack;
}

void Worker::free_spare_stacks() {
    for (char* stack : std::exchange(spare_stacks_, {})) machine_.task_stacks.give_back(stack);
}

bool Worker::start(std::shared_ptr<Task> task, bool is_listed) {
    if (current_simulation() != nullptr) return machine_.start_strand(held_interpreter_, std::move(task));
    // Each task that is alive may leave a stack, and that must not run out of memory.
    spare_stacks_.reserve(std::min(std::bit_ceil(task_count_ + spare_stacks_.size()), most_spare_stacks));
    char* const stack = take_stack();
    if (stack == nullptr) return false;
    ask_for_ticks();
    Task& started = *task;
    started.worker_.store(this, std::memory_order_release);
    if (!is_listed) interpreter_->add_task(started);
    ++task_count_;
    ready_.insert(started);

    auto body = [this, stack, own = std::move(task)](Fiber&& departed) mutable {
        keep_departed(std::move(departed), departed_fiber_);
        run_task(*own, stack + fiber_margin);
        own.reset();
        idle_until_ready();
        return std::move(fiber_at(take_ready().fiber_));
    };
    // Until it first runs, its fiber lies above its stack.
    const std::size_t depth = machine_.task_stacks.stack_size - cache_line;
    const StackSource source(*this, {stack, depth});
    started.fiber_ = new (stack + depth) Fiber(std::allocator_arg, StackSource(source), std::move(body));
    return true;
}

// Races with Task::wake for the task's word. If the waker is first, this acquires what it handed over, and the task
// just goes on. Otherwise the waker finds `suspended`, and makes the task ready. False if the waker was first.
bool Worker::mark_suspended(Task& task) {
    std::uint32_t expected = Task::Wakeup::awaited;
    if (task.wakeup_.load(std::memory_order_acquire) != expected) return false;
    return task.wakeup_.compare_exchange_strong(expected, Task::Wakeup::suspended, std::memory_order_acq_rel);
}

void Worker::park(Task& task, Instant deadline, const void* mailbox) {
    stress::maybe_delay();
    trace_pause(true);
    if (ready_.empty()) spin(task, deadline, mailbox);
    if (!mark_suspended(task)) {
        trace_run(&task);
        return;
    }
    if (deadline == never) {
        switch_from(task);
        return;
    }
    Timer timer{{}, deadline, task};
    timers_->insert(timer);
    switch_from(task);
    if (timer.is_linked()) timers_->erase(timers_->iterator_to(timer));
}

// Keeps the GIL, unless another thread wants it. The loads only end the spin, and are made again in order afterwards.
void Worker::spin(const Task& task, Instant deadline, const void* mailbox) {
    if (is_carried_ && !has_carrier_to_itself()) return;
    if (!machine_.may_spin(is_lent() ? 1 : 0)) return;
    const bool is_due_soon = deadline != never && deadline - now() < Spinner::longest_spin;
    if (is_due_soon || poller.is_watching()) return;
    const auto is_over = [&] {
        __builtin_prefetch(mailbox);
        return task.wakeup_.load(std::memory_order_relaxed) == Task::Wakeup::delivered ||
               inbox_.load(std::memory_order_relaxed) != nullptr || interpreter_->gil.has_waiters();
    };
    if (!is_carried_) {
        answer_spinner_.spin_until(is_over);
    } else {
        strand_->carrier->spin_until(is_over);
    }
}

void Worker::linger() const {
    if (is_carried_ && !has_carrier_to_itself()) return;
    if (!ready_.empty() || interpreter_->gil.has_waiters() || machine_.awake() < 2) return;
    if (machine_.awake() > machine_.cores()) {
        sched_yield();
        return;
    }
    const Spinner& spinner = is_carried_ ? strand_->carrier->answer_spinner : answer_spinner_;
    if (!spinner.pays()) return;
    const Instant end = now() + length_of_linger;
    while (now() < end) relax();
}

void Worker::switch_from(Task& task) {
    if (interpreter_->heap.limit() != Heap::no_limit && task.stack_meter_ != nullptr) [[unlikely]] {
        task.stack_meter_->settle(interpreter_->heap);
    }
    idle_until_ready();
    Task& next = take_ready();
    if (&next == &task) return;
    Fiber own;
    task.fiber_ = &own;
    departed_fiber_ = &own;
    Fiber departed = std::move(fiber_at(next.fiber_)).resume();
    keep_departed(std::move(departed), departed_fiber_);
}

Task& Worker::take_ready() {
    running_ = ready_.take_first();
    slice_start_ = 0;
    trace_run(running_);
    if (running_->pending() != 0) breaker.set(Request::interrupt);
    return *running_;
}

void Worker::yield() {
    yield_to_tasks();
    if (is_carried_) strand_->scheduler->yield(*strand_);
}

void Worker::yield_to_tasks() {
    collect_wakeups();
    if (ready_.empty()) return;
    trace_pause(false);
    ready_.insert(*running_);
    switch_from(*running_);
}

void Worker::on_tick() {
    if (is_carried_) strand_->scheduler->answer_tick(*strand_);
    if (!runs_one_task()) tick_tasks();
}

// A switch of tasks reads no clock. So a slice is timed from the first tick that finds the task, which on average has
// been running for half a tick by then.
void Worker::tick_tasks() {
    const Task* const last_ready = ready_.last();
    collect_wakeups();
    fire_timers();
    if (poller.is_watching()) poller.poll(at_once);
    if (slice_start_ == 0) slice_start_ = now() - Monitor::tick / 2;
    if (now() - slice_start_ >= interpreter_->gil.interval()) {
        yield_to_tasks();
        return;
    }
    Task* const woken = last_ready != nullptr ? ready_.after(*last_ready) : ready_.first();
    if (woken == nullptr || interpreter_->gil.policy != Gil::Policy::responsive) return;
    if (now() >= next_favour_) favour_from(*woken);
}

// Runs the tasks from this one on, and then the rest of the running task's slice. They may not do that again for as
// long as they took.
void Worker::favour_from(Task& woken) {
    trace_pause(false);
    Task& running = *running_;
    ready_.insert(running);
    // Turn the queue from the back until `woken` leads it.
    const Task* moved = nullptr;
    while (moved != &woken) {
        Task& last = *ready_.last();
        ready_.remove(last);
        ready_.insert(last, ready_.first());
        moved = &last;
    }
    const Instant start = now();
    const Instant slice_start = slice_start_;
    next_favour_ = never;
    switch_from(running);
    const Duration taken = now() - start;
    next_favour_ = start + 2 * taken;
    slice_start_ = slice_start + taken;
}

// The waker adds to the inbox and then looks at `sleep_`; the sleeper sets that and then looks at the inbox. All four
// are sequentially consistent, so at least one sees the other.
void Worker::make_ready(Task& task) {
    if (current() == this) {
        ready_.insert(task);
        return;
    }
    Task*& earlier = task.in_ready_queue_.next;
    earlier = inbox_.load(std::memory_order_relaxed);
    while (!inbox_.compare_exchange_weak(earlier, &task)) continue;
    stress::maybe_delay();
    end_sleep();
}

// The exchange lets only one waker act.
void Worker::end_sleep() {
    if (sleep_.load() == awake) return;
    const std::uint32_t state = sleep_.exchange(awake);
    if (state == off_thread) strand_->scheduler->make_ready(*strand_);
    if (state == on_futex) futex_wake(sleep_);
    if (state == in_poller) poller.ring();
}

// Each goes before the one that was woken after it.
void Worker::collect_wakeups() {
    if (inbox_.load(std::memory_order_relaxed) == nullptr) return;
    Task* later = nullptr;
    Task* task = inbox_.exchange(nullptr);
    while (task != nullptr) {
        Task* const earlier = task->in_ready_queue_.next;
        ready_.insert(*task, later);
        later = task;
        task = earlier;
    }
}

Instant Worker::next_timer() const { return timers_->empty() ? never : timers_->begin()->deadline; }

void Worker::fire_timers() {
    if (timers_->empty()) return;
    const Instant time = now();
    while (next_timer() <= time) {
        Task& task = timers_->begin()->task;
        timers_->erase(timers_->begin());
        task.end_wait(timed_out);
    }
}

void Worker::idle_until_ready() {
    collect_wakeups();
    if (!ready_.empty()) return;
    const Heap& heap = interpreter_->heap;
    if (heap.may_hold_surplus()) {
        const Instant time_to_tidy = std::max(heap.next_tidy(), now() + idleness_before_tidy);
        sleep_until_ready(time_to_tidy);
        if (!ready_.empty()) return;
        tidy();
    }
    sleep_until_ready(never);
}

void Worker::sleep_until_ready(Instant latest) {
    const GilReleased released(*this);
    do {
        sleep_until(std::min(latest, next_timer()));
        fire_timers();
        collect_wakeups();
    } while (ready_.empty() && (latest == never || now() < latest));
}

void Worker::tidy() {
    Heap& heap = interpreter_->heap;
    // Another of the interpreter's threads may have been first.
    if (now() >= heap.next_tidy()) heap.tidy();
    for (char* stack : spare_stacks_) machine_.task_stacks.give_back(stack);
    spare_stacks_.clear();
}

void Worker::sleep_until(Instant deadline) {
    if (!is_carried_) {
        sleep_on_thread(deadline);
        return;
    }
    if (!poller.is_watching()) return_lent_thread();
    const bool has_waited = strand_->scheduler->wait(*strand_, deadline);
    if (has_waited) return;
    strand_->stop_timing();
    sleep_on_thread(deadline);
    strand_->start_timing();
}

void Worker::sleep_on_thread(Instant deadline) {
    const bool watching = poller.is_watching();
    const bool stalled = deadline == never && !watching;
    // A host's thread counts only while it sleeps, so that a call writes to nothing of the machine's.
    const bool is_host = is_lent();
    if (is_host) ++machine_.employed_;
    machine_.note_sleep(stalled);
    sleep_.store(watching ? in_poller : on_futex);
    stress::maybe_delay();
    if (!has_wakeups()) {  // see make_ready
        if (watching) {
            poller.poll(deadline);
        } else {
            futex_wait(sleep_, on_futex, deadline);
        }
    }
    sleep_.store(awake);
    machine_.note_waking(stalled);
    if (is_host) --machine_.employed_;
    if (is_ticked_) machine_.monitor.resume_ticking();
}

}  // namespace skerry::interp
