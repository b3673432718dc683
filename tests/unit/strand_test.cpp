// Strands on carriers. ThreadSanitizer runs these too, with delays at the points of hand-over.
#include <unistd.h>

#include <catch2/catch.hpp>
#include <deque>
#include <future>

#include "channels/channel.hpp"
#include "interp/strands/carriers.hpp"
#include "tests/unit/harness.hpp"

namespace skerry::interp {
namespace {

using channels::Channel;
using channels::Message;
using channels::Outcome;

void spawn_strand(Harness& harness, std::function<void(Task&)> body) {
    const auto interpreter = std::make_shared<GilDomain>(*harness.machine);
    const auto task = std::make_shared<FunctionTask>(std::move(body));
    REQUIRE(harness.machine->start_strand(interpreter, task));
}

// As the dispatch loop does at a safe point.
void answer_ticks(Task& task) {
    if (task.worker().breaker.take(Request::tick)) task.worker().on_tick();
}

// Some waits time out, so that timers race with messages.
void relay(Task& task, Channel& source, Channel& target) {
    while (true) {
        Message message;
        const Outcome outcome = source.receive(message, {task, now() + 200 * microsecond});
        if (outcome == Outcome::closed) break;
        if (outcome != Outcome::done) continue;
        ++message.scalar;
        target.send(message, {task});
        answer_ticks(task);
    }
    target.close();
}

TEST_CASE("messages pass along a chain of strands in order, on any number of carriers") {
    constexpr std::uint64_t length = 20;
    constexpr std::uint64_t count = 300;
    std::deque<Channel> links(length + 1);
    std::vector<std::uint64_t> received;
    Harness harness;
    harness.machine->carriers().wanted_seats = GENERATE(1, 2, 16);
    for (std::size_t index = 0; index < length; ++index) {
        spawn_strand(harness, [&, index](Task& task) { relay(task, links[index], links[index + 1]); });
    }
    harness.spawn([&](Task& task) {
        for (std::uint64_t number = 0; number < count; ++number) {
            Message message{number, nullptr};
            links.front().send(message, {task});
        }
        links.front().close();
    });
    spawn_strand(harness, [&](Task& task) {
        Message message;
        while (links.back().receive(message, {task}) == Outcome::done) received.push_back(message.scalar - length);
    });
    harness.finish();
    REQUIRE(received.size() == count);
    for (std::uint64_t number = 0; number < count; ++number) REQUIRE(received[number] == number);
}

TEST_CASE("a strand that keeps its carrier does not hold up one that it waits for") {
    enum class Way : std::uint8_t { computing, blocking, pinned };
    const Way way = GENERATE(Way::computing, Way::blocking, Way::pinned);
    std::promise<void> started;
    std::atomic<bool> is_released = false;
    bool has_ended = false;
    Harness harness;
    harness.machine->carriers().wanted_seats = 1;
    spawn_strand(harness, [&](Task& task) {
        const bool is_set_up = way != Way::pinned || task.worker().pin();
        started.set_value();
        while (way == Way::computing && !is_released) answer_ticks(task);
        is_released.wait(false);
        has_ended = is_set_up;
    });
    started.get_future().wait();
    spawn_strand(harness, [&](Task& task) {
        sleep({task, now() + millisecond});
        is_released = true;
        is_released.notify_all();
    });
    harness.finish();
    CHECK(has_ended);
}

TEST_CASE("more strands wait for a descriptor than may keep a thread") {
    constexpr int count = 30;
    int ends[2] = {};
    REQUIRE(pipe(ends) == 0);
    std::atomic<int> arrived = 0;
    std::atomic<int> served = 0;
    Harness harness;
    harness.machine->carriers().wanted_seats = 2;
    for (int index = 0; index < count; ++index) {
        spawn_strand(harness, [&](Task& task) {
            const pollfd wanted{ends[0], POLLIN, 0};
            ++arrived;
            if (task.worker().wait_for_descriptors({task}, {&wanted, 1}) == 0) ++served;
        });
    }
    while (arrived < count) std::this_thread::yield();
    REQUIRE(write(ends[1], "x", 1) == 1);
    harness.finish();
    CHECK(served == count);
    close(ends[0]);
    close(ends[1]);
}

}  // namespace
}  // namespace skerry::interp
