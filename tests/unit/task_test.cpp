// Parking, timers, interrupts and the scheduler.
#include <poll.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <future>

#include "tests/unit/harness.hpp"

namespace skerry::interp {
namespace {

TEST_CASE("tasks run in the order they were started, and a thread waits for all of its own") {
    Harness harness;
    std::vector<int> order;
    harness.spawn([&](Task& main) {
        for (int number = 1; number <= 3; ++number) go(main, [&, number](Task&) { order.push_back(number); });
        order.push_back(0);
    });
    harness.finish();
    CHECK(order == std::vector{0, 1, 2, 3});
}

TEST_CASE("a wait has one outcome: the first claim's") {
    Harness harness;
    int outcome = 0;
    const auto task = harness.spawn_blocked([&](Task& self) { outcome = sleep({self}); });
    CHECK(task->claim(7));
    CHECK_FALSE(task->claim(8));
    task->interrupt(interrupt::cancel);
    task->wake();
    harness.finish();
    CHECK(outcome == 7);
}

TEST_CASE("an interrupt ends only a wait that accepts it, and stays pending for the next") {
    Harness harness;
    int shielded = 0;
    int open = 0;
    const auto task = harness.spawn_blocked([&](Task& self) {
        shielded = sleep({self, never, interrupt::kill});
        open = sleep({self});
    });
    task->interrupt(interrupt::cancel);
    task->end_wait(1);
    harness.finish();
    CHECK(shielded == 1);
    CHECK(open == interrupted);
}

TEST_CASE("timers fire in the order of their deadlines") {
    Harness harness;
    std::vector<int> order;
    harness.spawn([&](Task& main) {
        const Instant start = now();
        for (const int step : {3, 1, 2}) {
            go(main, [&, step, start](Task& self) {
                if (sleep({self, start + step * millisecond}) == timed_out) order.push_back(step);
            });
        }
    });
    harness.finish();
    CHECK(order == std::vector{1, 2, 3});
}

TEST_CASE("a wait queue wakes its tasks in the order they came") {
    Harness harness;
    WaitQueue queue;
    std::vector<int> order;
    bool woke_one_too_many = true;
    harness.spawn([&](Task& main) {
        for (int number = 0; number < 3; ++number) {
            go(main, [&, number](Task& self) {
                if (queue.wait({self}) == 0) order.push_back(number);
            });
        }
        main.worker().yield();
        queue.wake_all();
        woke_one_too_many = queue.wake_one();
    });
    harness.finish();
    CHECK(order == std::vector{0, 1, 2});
    CHECK_FALSE(woke_one_too_many);
}

TEST_CASE("a task that never waits is preempted for one that is ready") {
    Harness harness;
    bool other_ran = false;
    bool seen = false;
    harness.spawn([&](Task& main) {
        go(main, [&](Task&) { other_ran = true; });
        while (!other_ran) {
            if (main.worker().breaker.take(Request::tick)) main.worker().on_tick();
        }
        seen = true;
    });
    harness.finish();
    CHECK(seen);
}

TEST_CASE("waiting for a descriptor parks only that task") {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    Harness harness;
    int outcome = -9;
    ssize_t written = 0;
    harness.spawn([&](Task& main) {
        go(main, [&](Task&) { written = write(ends[1], "x", 1); });
        const pollfd wanted{ends[0], POLLIN, 0};
        outcome = main.worker().poller.wait({main}, {&wanted, 1});
    });
    harness.finish();
    CHECK(written == 1);
    CHECK(outcome == 0);
    for (const int end : ends) close(end);
}

TEST_CASE("killing an interpreter interrupts its tasks, and those that start later") {
    Harness harness;
    int early = 0;
    int late = 0;
    const auto task = harness.spawn_blocked([&](Task& main) {
        early = sleep({main});
        go(main, [&](Task& self) { late = sleep({self}); });
    });
    task->worker().interpreter().shared_from_this()->kill();
    harness.finish();
    CHECK(early == interrupted);
    CHECK(late == interrupted);
}

TEST_CASE("the monitor reports when every thread waits for another") {
    Harness harness;
    std::promise<void> stalled;
    const auto task = harness.spawn_blocked([](Task& self) { sleep({self}); });
    harness.machine->monitor.on_stall([&] {
        stalled.set_value();
        task->end_wait(0);
    });
    harness.machine->monitor.nudge();
    stalled.get_future().wait();
    harness.finish();
    CHECK_FALSE(task->is_waiting());
}

}  // namespace
}  // namespace skerry::interp
