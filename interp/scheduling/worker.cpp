// How a Worker schedules its tasks. worker_thread.cpp has the life of its thread.
//
// Boost.Fiber switches the stacks; the queue of ready tasks is ours. A task that finds nothing ready idles on its own
// stack, so Boost's dispatcher runs only to free the stacks of finished fibers, and never sleeps.
#include "interp/scheduling/worker.hpp"

#include <concurrentqueue/concurrentqueue.h>

#include <boost/fiber/algo/algorithm.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/intrusive/set.hpp>

#include "interp/machine.hpp"
#include "interp/memory/stack_meter.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

using Fiber = boost::fibers::context;

// What native code may use between two checks of its depth.
constexpr std::size_t fiber_margin = (SKERRY_SANITIZED ? 160 : 48) * kibibyte;
constexpr std::size_t most_spare_stacks = 256;
// Freeing the stacks of finished fibers takes a switch to the dispatcher, so it is done for this many at a time.
constexpr int fibers_released_together = 16;
constexpr Duration length_of_linger = 2 * microsecond;
// A shorter pause is no time to tidy: work is coming in.
constexpr Duration idleness_before_tidy = 5 * millisecond;

[[gnu::tls_model("initial-exec")]] constinit thread_local const Worker* own_worker = nullptr;

}  // namespace

// The tasks that other threads have woken.
struct Worker::Inbox {
    void put(Task& task) {
        if (woken.enqueue(&task)) return;
        const std::lock_guard lock(overflow_lock);
        overflow.insert(task);
    }
    Task* try_take() {
        Task* task = nullptr;
        if (woken.try_dequeue(task)) return task;
        const std::lock_guard lock(overflow_lock);
        return overflow.take_first();
    }

    moodycamel::ConcurrentQueue<Task*> woken{0};
    SpinLock overflow_lock;
    LinkedList<Task, &Task::in_ready_queue_> overflow;  // for when the queue can get no memory
};

// It lies on the stack of the task that waits, so that parking cannot run out of memory.
struct Worker::Timer : boost::intrusive::set_base_hook<> {
    bool operator<(const Timer& other) const { return deadline < other.deadline; }

    Instant deadline;
    Task& task;
};
struct Worker::Timers : boost::intrusive::multiset<Timer> {};

// Boost asks this which fiber to run next. It announces a new fiber as `awakened`, which is how a task learns its own.
class Worker::Algorithm : public boost::fibers::algo::algorithm {
public:
    explicit Algorithm(Worker* own) : worker(own) { worker->algorithm_ = this; }

    void awakened(Fiber* fiber) noexcept override {
        if (fiber->is_context(boost::fibers::type::dispatcher_context)) {
            dispatcher_ = fiber;
        } else if (worker != nullptr && worker->starting_ != nullptr) {
            worker->starting_->fiber_ = fiber;
            worker->starting_ = nullptr;
        }
    }
    Fiber* pick_next() noexcept override {
        if (worker == nullptr) return std::exchange(dispatcher_, nullptr);
        const bool releases_stacks = worker->unreleased_fibers_ >= fibers_released_together && dispatcher_ != nullptr;
        if (!releases_stacks) return static_cast<Fiber*>(worker->take_ready().fiber_);
        worker->unreleased_fibers_ = 0;
        return std::exchange(dispatcher_, nullptr);
    }
    [[nodiscard]] bool has_ready_fibers() const noexcept override {
        return worker != nullptr && !worker->ready_.empty();
    }
    void suspend_until(const std::chrono::steady_clock::time_point& /*time*/) noexcept override {}
    void notify() noexcept override {}

    Worker* worker;  // null once the thread is ending

private:
    Fiber* dispatcher_ = nullptr;
};

// Hands Boost a stack that has already been found.
class Worker::StackSource {
public:
    StackSource(Worker& worker, char* stack) : worker_(&worker), stack_(stack) {}

    [[nodiscard]] boost::context::stack_context allocate() const {
        boost::context::stack_context context;
        context.size = StackPool::stack_size;
        context.sp = stack_ + StackPool::stack_size;
        return context;
    }
    void deallocate(boost::context::stack_context& /*context*/) const {
        if (own_worker == worker_ && worker_->spare_stacks_.size() < worker_->spare_stacks_.capacity()) {
            worker_->spare_stacks_.push_back(stack_);
        } else {
            worker_->machine_.stacks.give_back(stack_);
        }
    }

private:
    Worker* worker_;
    char* stack_;
};

Worker::Worker(Machine& machine)
    : machine_(machine), inbox_(std::make_unique<Inbox>()), timers_(std::make_unique<Timers>()) {}

Worker::~Worker() { join_thread(); }

void Worker::adopt_thread() { own_worker = this; }

// Boost destroys the algorithm as the thread ends, by when the worker may be serving a host's thread.
void Worker::disown_thread() {
    own_worker = nullptr;
    if (algorithm_ != nullptr) algorithm_->worker = nullptr;
    algorithm_ = nullptr;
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
    return own_worker != nullptr && &own_worker->machine_ == &machine;
}

// Null if there is no memory.
char* Worker::take_stack() {
    if (spare_stacks_.empty()) return machine_.stacks.take();
    char* stack = spare_stacks_.back();
    spare_stacks_.pop_back();
    return stack;
}

bool Worker::start(std::shared_ptr<Task> task, bool is_listed) {
    spare_stacks_.reserve(most_spare_stacks);
    if (algorithm_ == nullptr) boost::fibers::use_scheduling_algorithm<Algorithm>(this);
    char* stack = take_stack();
    if (stack == nullptr) return false;
    if (running_ == first_task_.get()) running_->fiber_ = Fiber::active();
    if (!is_ticked_) machine_.monitor.start_ticking(*this);
    is_ticked_ = true;
    task->worker_ = this;
    if (!is_listed) interpreter_->add_task(*task);
    ++task_count_;
    ready_.insert(*task);
    starting_ = task.get();
    auto body = [this, stack, own = std::move(task)]() mutable {
        run_task(*own, stack + fiber_margin);
        own.reset();
        idle_until_ready();  // Boost is about to ask for the next fiber, so there must be one
        ++unreleased_fibers_;
    };
    boost::fibers::fiber(std::allocator_arg, StackSource(*this, stack), std::move(body)).detach();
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
    if (!machine_.may_spin(is_lent() ? 1 : 0)) return;
    const bool is_due_soon = deadline != never && deadline - now() < Spinner::longest_spin;
    if (is_due_soon || poller.is_watching()) return;
    answer_spinner_.spin_until([&] {
        __builtin_prefetch(mailbox);
        return task.wakeup_.load(std::memory_order_relaxed) == Task::Wakeup::delivered ||
               inbox_count_.load(std::memory_order_relaxed) != 0 || interpreter_->gil.has_waiters();
    });
}

void Worker::linger() const {
    if (!ready_.empty() || interpreter_->gil.has_waiters() || machine_.awake() < 2) return;
    if (machine_.awake() > machine_.cores()) {
        sched_yield();
        return;
    }
    if (!answer_spinner_.pays()) return;
    const Instant end = now() + length_of_linger;
    while (now() < end) relax();
}

void Worker::switch_from(Task& task) {
    if (interpreter_->heap.limit() != Heap::no_limit && task.stack_meter_ != nullptr) [[unlikely]] {
        task.stack_meter_->settle(interpreter_->heap);
    }
    idle_until_ready();
    if (ready_.first() == &task) {
        take_ready();
    } else {
        Fiber::active()->suspend();
    }
}

Task& Worker::take_ready() {
    running_ = ready_.take_first();
    slice_start_ = 0;
    trace_run(running_);
    if (running_->pending() != 0) breaker.set(Request::interrupt);
    return *running_;
}

void Worker::yield() {
    collect_wakeups();
    if (ready_.empty()) return;
    trace_pause(false);
    ready_.insert(*running_);
    switch_from(*running_);
}

// A switch of tasks reads no clock. So a slice is timed from the first tick that finds the task, which on average has
// been running for half a tick by then.
void Worker::on_tick() {
    const Task* const last_ready = ready_.last();
    collect_wakeups();
    fire_timers();
    if (poller.is_watching()) poller.poll(at_once);
    if (slice_start_ == 0) slice_start_ = now() - Monitor::tick / 2;
    if (now() - slice_start_ >= interpreter_->gil.interval()) {
        yield();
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

// The waker adds to the count and then looks at `sleep_`; the sleeper sets that and then looks at the count. All four
// are sequentially consistent, so at least one sees the other. The exchange lets only one waker make the system call.
void Worker::make_ready(Task& task) {
    if (own_worker == this) {
        ready_.insert(task);
        return;
    }
    inbox_->put(task);
    stress::maybe_delay();
    inbox_count_.fetch_add(1);
    stress::maybe_delay();
    if (sleep_.load() == awake) return;
    const std::uint32_t state = sleep_.exchange(awake);
    if (state == on_futex) futex_wake(sleep_);
    if (state == in_poller) poller.ring();
}

void Worker::collect_wakeups() {
    if (inbox_count_.load(std::memory_order_relaxed) == 0) return;
    // A failed try does not prove the queue empty, but the count says how many are coming.
    std::uint32_t left = inbox_count_.exchange(0);
    while (left > 0) {
        if (Task* task = inbox_->try_take()) {
            ready_.insert(*task);
            --left;
        }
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
    for (char* stack : spare_stacks_) machine_.stacks.give_back(stack);
    spare_stacks_.clear();
}

void Worker::sleep_until(Instant deadline) {
    const bool watching = poller.is_watching();
    const bool stalled = deadline == never && !watching;
    // A host's thread counts only while it sleeps, so that a call writes to nothing of the machine's.
    const bool is_host = is_lent();
    if (is_host) ++machine_.employed_;
    machine_.note_sleep(stalled);
    sleep_.store(watching ? in_poller : on_futex);
    stress::maybe_delay();
    if (inbox_count_.load() == 0) {  // see make_ready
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
