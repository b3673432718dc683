// Each step of the GIL's protocol, on a clock that moves only when the test says so.
#include "interp/scheduling/gil.hpp"

#include <catch2/catch.hpp>
#include <thread>
#include <vector>

namespace skerry::interp {
namespace {

constexpr Duration interval = 5 * millisecond;

// A thread that takes the GIL when asked. The test drops it on that thread's behalf.
struct Contender : ThreadState {
    ~Contender() {
        if (thread.joinable()) thread.join();
    }
    [[nodiscard]] bool asked_to_drop() const { return breaker.has(Request::drop_gil); }

    std::thread thread;
    std::atomic<bool> holds = false;
    std::atomic<int> steps = 0;  // grows each time that it falls asleep or gets the GIL
    std::atomic<Instant> deadline = never;
    std::atomic<std::mutex*> guard = nullptr;
};

class Stage : public GilClock {
public:
    explicit Stage(Gil::Policy policy = Gil::Policy::classic) { gil.policy = policy; }

    [[nodiscard]] Instant read() const override { return time_; }
    bool spin(ThreadState& /*thread*/, std::unique_lock<std::mutex>& /*lock*/) const override { return false; }
    void sleep(ThreadState& thread, std::unique_lock<std::mutex>& lock, Instant deadline) const override {
        auto& contender = static_cast<Contender&>(thread);
        contender.deadline = deadline;
        contender.guard = lock.mutex();
        step(contender);
        thread.turn.wait(lock);
    }

    // Returns once the contender holds the GIL or sleeps for it.
    void take(Contender& contender) {
        if (contender.thread.joinable()) contender.thread.join();
        const int before = contender.steps;
        contender.thread = std::thread([&] {
            gil.take(contender);
            contender.holds = true;
            step(contender);
        });
        contender.steps.wait(before);
    }
    void drop(Contender& holder) {
        holder.holds = false;
        gil.drop(holder);
    }
    void hand_over(Contender& holder, Contender& next) {
        drop(holder);
        next.thread.join();
    }
    // Returns once the waiter has looked at the new time, and sleeps again.
    void pass(Duration time, Contender& waiter) {
        std::unique_lock lock(*waiter.guard);
        time_ += time;
        const int before = waiter.steps;
        waiter.turn.notify_one();
        lock.unlock();
        waiter.steps.wait(before);
    }
    void pass(Duration time) { time_ += time; }

    Gil gil{this};

private:
    static void step(Contender& contender) {
        ++contender.steps;
        contender.steps.notify_all();
    }

    std::atomic<Instant> time_ = second;
};

TEST_CASE("a lone thread takes a free GIL at once, and is never asked to drop it") {
    Stage stage;
    Contender only;
    stage.take(only);
    stage.pass(100 * interval);
    CHECK(only.holds);
    CHECK_FALSE(only.asked_to_drop());
    stage.drop(only);
    stage.take(only);
    CHECK(stage.gil.counters().switch_number == 1);
}

TEST_CASE("a waiter asks for the GIL only after a whole interval") {
    Stage stage;
    Contender holder;
    Contender waiter;
    stage.take(holder);
    stage.take(waiter);
    CHECK(waiter.deadline == stage.read() + interval);
    stage.pass(interval - 1, waiter);
    CHECK_FALSE(holder.asked_to_drop());
    stage.pass(1, waiter);
    CHECK(holder.asked_to_drop());
    CHECK_FALSE(waiter.holds);

    stage.hand_over(holder, waiter);
    CHECK_FALSE(holder.asked_to_drop());
    const Gil::Counters counters = stage.gil.counters();
    CHECK(counters.switch_number == 2);
    CHECK(counters.forced_switches == 1);
    CHECK(counters.waited == interval);
}

TEST_CASE("a drop that nobody asked for wakes the waiter, and is no forced switch") {
    Stage stage;
    Contender holder;
    Contender waiter;
    stage.take(holder);
    stage.take(waiter);
    stage.hand_over(holder, waiter);
    CHECK(waiter.holds);
    CHECK(stage.gil.counters().forced_switches == 0);
}

TEST_CASE("a thread that was forced to drop cannot win the GIL straight back") {
    Stage stage;
    Contender holder;
    Contender waiter;
    stage.take(holder);
    stage.take(waiter);
    stage.pass(interval, waiter);
    stage.drop(holder);
    stage.take(holder);
    waiter.thread.join();
    CHECK(waiter.holds);
    CHECK_FALSE(holder.holds);
    stage.hand_over(waiter, holder);
}

TEST_CASE("a thread that has just got the GIL has a whole interval, however long another has waited") {
    Stage stage;
    Contender first;
    Contender second;
    Contender third;
    stage.take(first);
    stage.take(second);
    stage.take(third);
    stage.pass(interval, second);
    stage.hand_over(first, second);
    stage.pass(interval - 1, third);
    CHECK_FALSE(second.asked_to_drop());
    stage.pass(1, third);
    CHECK(second.asked_to_drop());
    stage.hand_over(second, third);
}

TEST_CASE("busy threads get the GIL in the order they came") {
    Stage stage;
    std::vector<Contender> ring(4);
    for (Contender& each : ring) stage.take(each);
    for (std::size_t turn = 0; turn < 15; ++turn) {
        Contender& holder = ring[turn % 4];
        Contender& next = ring[(turn + 1) % 4];
        stage.pass(interval, next);
        CHECK(holder.asked_to_drop());
        stage.hand_over(holder, next);
        if (turn < 12) stage.take(holder);
    }
    CHECK(stage.gil.counters().forced_switches == 15);
}

TEST_CASE("a new interval applies to a thread that already waits, and is at least a microsecond") {
    Stage stage;
    Contender holder;
    Contender waiter;
    stage.take(holder);
    stage.take(waiter);
    stage.gil.set_interval(0);
    CHECK(stage.gil.interval() == microsecond);
    stage.pass(microsecond, waiter);
    CHECK(holder.asked_to_drop());
    stage.hand_over(holder, waiter);
}

TEST_CASE("under the responsive policy a thread back from I/O asks at once, and goes ahead of busy ones") {
    Stage stage(Gil::Policy::responsive);
    Contender holder;
    Contender busy;
    Contender quick;
    holder.was_forced = true;
    busy.was_forced = true;
    stage.take(holder);
    stage.take(busy);
    CHECK_FALSE(holder.asked_to_drop());
    stage.take(quick);
    CHECK(holder.asked_to_drop());
    stage.hand_over(holder, quick);
    CHECK_FALSE(busy.holds);
    stage.hand_over(quick, busy);
}

TEST_CASE("under the responsive policy threads that take turns pass a busy one for only an interval") {
    Stage stage(Gil::Policy::responsive);
    Contender busy;
    Contender quick[3];
    busy.was_forced = true;
    stage.take(quick[0]);
    stage.take(busy);
    stage.take(quick[1]);
    stage.pass(interval);
    stage.take(quick[2]);
    stage.hand_over(quick[0], quick[1]);
    stage.hand_over(quick[1], busy);
    CHECK_FALSE(quick[2].holds);
    stage.hand_over(busy, quick[2]);
}

TEST_CASE("under the responsive policy a thread that computes between its sleeps loses the privilege") {
    Stage stage(Gil::Policy::responsive);
    Contender greedy;
    Contender busy;
    busy.was_forced = true;
    stage.take(greedy);
    stage.pass(2 * interval);
    stage.drop(greedy);
    stage.take(busy);
    stage.take(greedy);
    CHECK_FALSE(busy.asked_to_drop());
    stage.hand_over(busy, greedy);
}

TEST_CASE("an inspection that runs out of memory lets go of the GIL") {
    Stage stage;
    CHECK_THROWS_AS(stage.gil.inspect([] { throw std::bad_alloc(); }), std::bad_alloc);
    Contender next;
    stage.take(next);
    CHECK(next.holds);
}

}  // namespace
}  // namespace skerry::interp
