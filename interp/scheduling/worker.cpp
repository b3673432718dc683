// Boost.Fiber switches the stacks; the queue of ready tasks is ours. A task that finds nothing ready idles on its own
// stack, so Boost's dispatcher runs only to free the stacks of finished fibers, and never sleeps.
#include "interp/scheduling/worker.hpp"

#include <concurrentqueue/concurrentqueue.h>
#include <sys/mman.h>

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

constexpr std::size_t thread_stack_size = std::size_t{16} << 20;
// What native code may use between two checks of its depth, and for a thread also its thread-local storage.
constexpr std::size_t fiber_margin = std::size_t{SKERRY_SANITIZED ? 160 : 48} << 10;
constexpr std::size_t thread_margin = std::size_t{1} << 20;
constexpr std::size_t most_spare_stacks = 256;
// Only the end of a thread frees all that it holds: its stack, and what mimalloc keeps for it.
constexpr Duration longest_without_job = second;
// A shorter pause is no time to tidy: work is coming in.
constexpr Duration idleness_before_tidy = 5 * millisecond;

[[gnu::tls_model("initial-exec")]] constinit thread_local const Worker* own_worker = nullptr;

// A thread that got its stack but no room for its allocator would die before it could say so.
bool has_room_for_thread() {
    constexpr std::size_t needed = thread_stack_size + (std::size_t{64} << 20);
    void* room = mmap(nullptr, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, needed) == 0;
}

}  // namespace

struct Worker::Inbox {
    void put(Task& task) {
        if (woken.enqueue(&task)) return;
        const std::lock_guard lock(overflow_lock);
        overflow.insert(task);
    }
    Task* try_take() {
        if (Task* task = nullptr; woken.try_dequeue(task)) return task;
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

class Worker::Algorithm : public boost::fibers::algo::algorithm {
public:
    explicit Algorithm(Worker* own) : worker(own) { worker->algorithm_ = this; }

    void awakened(Fiber* fiber) noexcept override {
        if (fiber->is_context(boost::fibers::type::dispatcher_context)) {
            dispatcher_ = fiber;
        } else if (worker != nullptr && worker->starting_ != nullptr) {
            std::exchange(worker->starting_, nullptr)->fiber_ = fiber;
        }
    }
    Fiber* pick_next() noexcept override {
        if (worker == nullptr) return std::exchange(dispatcher_, nullptr);
        if (worker->unreleased_fibers_ < 16 || dispatcher_ == nullptr)
            return static_cast<Fiber*>(worker->take_ready().fiber_);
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

Worker::~Worker() {
    if (joinable_) pthread_join(thread_, nullptr);
}

bool Worker::create_thread() {
    if (std::exchange(joinable_, false)) pthread_join(thread_, nullptr);
    if (!has_room_for_thread()) return false;
    const auto serve_as = [](void* self) -> void* {
        static_cast<Worker*>(self)->serve();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, thread_stack_size);
    has_thread_ = pthread_create(&thread_, &attributes, serve_as, this) == 0;
    pthread_attr_destroy(&attributes);
    joinable_ = has_thread_;
    return has_thread_;
}

// The idle thread runs `first_task_`, or ends if there is none.
void Worker::call_thread() {
    assigned_.store(1);
    futex_wake(assigned_);
}

bool Worker::assign(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    if (task == nullptr) {
        call_thread();
        return true;
    }
    // A trait such as a low priority cannot be undone, so an idle thread that differs makes way for a new one.
    const ThreadTraits inherited = ThreadTraits::of_this_thread();
    if (has_thread_ && traits_ != inherited) {
        has_thread_ = false;
        call_thread();
    }
    if (!has_thread_ && !create_thread()) return false;
    traits_ = inherited;
    task->worker_ = this;
    interpreter->add_task(*task);
    interpreter_ = interpreter.get();
    held_interpreter_ = std::move(interpreter);
    first_task_ = std::move(task);
    call_thread();
    return true;
}

// False if the thread is to end.
bool Worker::wait_for_job() {
    Instant deadline = now() + longest_without_job;
    while (assigned_.exchange(0) == 0) {
        if (now() >= deadline) {
            if (machine_.retire(*this)) return false;
            deadline = never;  // it is about to be called
        }
        futex_wait(assigned_, 0, deadline);
    }
    return first_task_ != nullptr;
}

void Worker::serve() {
    own_worker = this;
    const char* const stack_limit = static_cast<char*>(__builtin_frame_address(0)) - thread_stack_size + thread_margin;
    const auto is_called = [&] { return assigned_.load(std::memory_order_relaxed) != 0; };
    Spinner job_spinner;
    while (true) {
        if (machine_.has_spare_core()) job_spinner.spin_until(is_called);
        if (!wait_for_job()) break;
        run_job(stack_limit);
        if (!machine_.finish_job(*this, traits_.is_thread_as_new())) break;
    }
    // The next thread of this worker starts only after joining this one.
    own_worker = nullptr;
    if (algorithm_ != nullptr) std::exchange(algorithm_, nullptr)->worker = nullptr;
    for (char* stack : std::exchange(spare_stacks_, {})) machine_.stacks.give_back(stack);
    if (!std::exchange(has_left_surplus_, false)) return;
    machine_.pages.cool();
    return_free_memory();
}

void Worker::begin_lane(const std::string& name) {
    lane = machine_.recorder != nullptr ? machine_.recorder->add_lane({interpreter_->id, interpreter_->name, name})
                                        : nullptr;
    cpu_mark = machine_.ledger != nullptr ? thread_cpu_time() : -1;
}

void Worker::record_pause(bool waits) {
    if (lane->is_full()) return lane->record(Event::Kind::pause);
    lane->record(Event::Kind::pause, waits ? lane->label(running_->describe_wait()) : 0,
                 lane->label(running_->describe_place()));
}

void Worker::run_job(const void* stack_limit) {
    Task& task = *first_task_;
    running_ = &task;
    task_count_ = 1;
    was_forced = false;
    debt = 0;
    answer_spinner_ = {};
    begin_lane(task.name);
    interpreter_->gil.take(*this);
    trace_run(&task);
    run_task(task, stack_limit);
    for (draining_ = true; task_count_ > 0;) sleep({task, never, 0});
    draining_ = false;
    if (interpreter_->heap.may_hold_surplus()) has_left_surplus_ = true;
    interpreter_->gil.drop(*this);
    if (std::exchange(is_ticked_, false)) machine_.monitor.stop_ticking(*this);
    poller.close();
    held_interpreter_.reset();
    first_task_.reset();
}

void Worker::run_task(Task& task, const void* stack_limit) {
    if (task.pending() != 0) breaker.set(Request::interrupt);
    StackMeter meter(__builtin_frame_address(0), stack_limit);
    task.stack_meter_ = &meter;
    task.run(stack_limit);
    task.stack_meter_ = nullptr;
    trace_run(nullptr);
    interpreter_->remove_task(task);
    if (--task_count_ == 0 && draining_) first_task_->end_wait(0);
}

bool Worker::is_own_thread_of(const Machine& machine) {
    return own_worker != nullptr && &own_worker->machine_ == &machine;
}

bool Worker::start(std::shared_ptr<Task> task, bool is_listed) {
    spare_stacks_.reserve(most_spare_stacks);
    if (algorithm_ == nullptr) boost::fibers::use_scheduling_algorithm<Algorithm>(this);
    char* stack = spare_stacks_.empty() ? machine_.stacks.take() : spare_stacks_.back();
    if (stack == nullptr) return false;
    if (!spare_stacks_.empty()) spare_stacks_.pop_back();
    if (running_ == first_task_.get()) running_->fiber_ = Fiber::active();
    if (!std::exchange(is_ticked_, true)) machine_.monitor.start_ticking(*this);
    task->worker_ = this;
    if (!is_listed) interpreter_->add_task(*task);
    ++task_count_;
    ready_.insert(*task);
    starting_ = task.get();
    boost::fibers::fiber(std::allocator_arg, StackSource(*this, stack), [this, stack, own = std::move(task)]() mutable {
        run_task(*own, stack + fiber_margin);
        own.reset();
        idle_until_ready();
        ++unreleased_fibers_;
    }).detach();
    return true;
}

void Worker::park(Task& task, Instant deadline, const void* mailbox) {
    stress::maybe_delay();
    trace_pause(true);
    if (ready_.empty()) spin(task, deadline, mailbox);
    std::uint32_t expected = Task::Wakeup::awaited;
    if (task.wakeup_.load(std::memory_order_acquire) != expected ||
        !task.wakeup_.compare_exchange_strong(expected, Task::Wakeup::suspended, std::memory_order_acq_rel))
        return trace_run(&task);
    if (deadline == never) return switch_from(task);
    Timer timer{{}, deadline, task};
    timers_->insert(timer);
    switch_from(task);
    if (timer.is_linked()) timers_->erase(timers_->iterator_to(timer));
}

// Keeps the GIL, unless another thread wants it.
void Worker::spin(const Task& task, Instant deadline, const void* mailbox) {
    if (!machine_.may_spin(held_interpreter_ == nullptr ? 1 : 0) ||
        (deadline != never && deadline - now() < Spinner::longest_spin) || poller.is_watching())
        return;
    answer_spinner_.spin_until([&] {
        __builtin_prefetch(mailbox);
        return task.wakeup_.load(std::memory_order_relaxed) == Task::Wakeup::delivered ||
               inbox_count_.load(std::memory_order_relaxed) != 0 || interpreter_->gil.has_waiters();
    });
}

void Worker::linger() const {
    if (!ready_.empty() || interpreter_->gil.has_waiters() || machine_.awake() < 2) return;
    if (machine_.awake() > machine_.cores()) return void(sched_yield());
    if (!answer_spinner_.pays()) return;
    for (const Instant end = now() + 2 * microsecond; now() < end;) relax();
}

void Worker::switch_from(Task& task) {
    if (interpreter_->heap.limit() != Heap::no_limit && task.stack_meter_ != nullptr) [[unlikely]]
        task.stack_meter_->settle(interpreter_->heap);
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

void Worker::on_tick() {
    const Task* const last_ready = ready_.last();
    collect_wakeups();
    fire_timers();
    if (poller.is_watching()) poller.poll(at_once);
    if (slice_start_ == 0) slice_start_ = now() - Monitor::tick / 2;
    if (now() - slice_start_ >= interpreter_->gil.interval()) return yield();
    Task* const woken = last_ready != nullptr ? ready_.after(*last_ready) : ready_.first();
    if (woken != nullptr && interpreter_->gil.policy == Gil::Policy::responsive && now() >= next_favour_)
        favour_from(*woken);
}

// Runs the tasks from this one on, and then the rest of the running task's slice. They may not do that again for as
// long as they took.
void Worker::favour_from(Task& woken) {
    trace_pause(false);
    Task& running = *running_;
    ready_.insert(running);
    for (const Task* moved = nullptr; moved != &woken;) {
        Task& last = *ready_.last();
        ready_.remove(last);
        ready_.insert(last, ready_.first());
        moved = &last;
    }
    const Instant start = now(), slice_start = slice_start_;
    next_favour_ = never;
    switch_from(running);
    const Duration taken = now() - start;
    next_favour_ = start + 2 * taken;
    slice_start_ = slice_start + taken;
}

// The waker adds to the count and then looks at `sleep_`; the sleeper sets that and then looks at the count.
void Worker::make_ready(Task& task) {
    if (own_worker == this) return ready_.insert(task);
    inbox_->put(task);
    stress::maybe_delay();
    inbox_count_.fetch_add(1);
    stress::maybe_delay();
    const std::uint32_t state = sleep_.load() == awake ? awake : sleep_.exchange(awake);
    if (state == on_futex) futex_wake(sleep_);
    if (state == in_poller) poller.ring();
}

void Worker::collect_wakeups() {
    if (inbox_count_.load(std::memory_order_relaxed) == 0) return;
    // A failed try does not prove the queue empty, but the count says how many are coming.
    for (std::uint32_t left = inbox_count_.exchange(0); left > 0;) {
        if (Task* task = inbox_->try_take()) {
            ready_.insert(*task);
            --left;
        }
    }
}

void Worker::fire_timers() {
    for (const Instant time = timers_->empty() ? 0 : now(); !timers_->empty() && timers_->begin()->deadline <= time;) {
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
        sleep_until_ready(std::max(heap.next_tidy(), now() + idleness_before_tidy));
        if (!ready_.empty()) return;
        tidy();
    }
    sleep_until_ready(never);
}

void Worker::sleep_until_ready(Instant latest) {
    const GilReleased released(*this);
    do {
        sleep_until(timers_->empty() ? latest : std::min(latest, timers_->begin()->deadline));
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
    const bool watching = poller.is_watching(), stalled = deadline == never && !watching;
    // A host's thread counts only while it sleeps, so that a call writes to nothing of the machine's.
    const bool is_lent = held_interpreter_ == nullptr;
    if (is_lent) ++machine_.employed_;
    machine_.note_sleep(stalled);
    sleep_.store(watching ? in_poller : on_futex);
    stress::maybe_delay();
    if (inbox_count_.load() == 0) watching ? poller.poll(deadline) : futex_wait(sleep_, on_futex, deadline);
    sleep_.store(awake);
    machine_.note_waking(stalled);
    if (is_lent) --machine_.employed_;
    if (is_ticked_) machine_.monitor.resume_ticking();
}

}  // namespace skerry::interp
