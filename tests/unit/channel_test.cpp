// Channels and select, between threads and between tasks.
#include "channels/channel.hpp"

#include <catch2/catch.hpp>
#include <numeric>

#include "tests/unit/harness.hpp"

namespace skerry::channels {
namespace {

using interp::Harness;
using interp::Task;
using Numbers = std::vector<std::uint64_t>;

Outcome send(Channel& channel, std::uint64_t number, const interp::Wait& wait) {
    Message message{number, nullptr};
    return channel.send(message, wait);
}

Outcome try_send(Channel& channel, std::uint64_t number) {
    Message message{number, nullptr};
    return channel.try_send(message);
}

Numbers drain(Channel& channel) {
    Numbers found;
    for (Message message; channel.try_receive(message) == Outcome::done;) found.push_back(message.scalar);
    return found;
}

TEST_CASE("a buffer holds its capacity, in order, and drains after a close") {
    Channel channel(3);
    for (const std::uint64_t number : {1, 2, 3}) CHECK(try_send(channel, number) == Outcome::done);
    CHECK(try_send(channel, 4) == Outcome::timed_out);
    channel.close();
    CHECK(try_send(channel, 5) == Outcome::closed);
    CHECK(drain(channel) == Numbers{1, 2, 3});
    Message message;
    CHECK(channel.try_receive(message) == Outcome::closed);
}

TEST_CASE("blocked senders are served in the order they came") {
    Channel channel(GENERATE(0, 1));
    Harness harness;
    Numbers expected;
    if (try_send(channel, 0) == Outcome::done) expected.push_back(0);
    for (const std::uint64_t number : {1, 2, 3}) {
        harness.spawn_blocked([&, number](Task& self) { send(channel, number, {self}); });
        expected.push_back(number);
    }
    CHECK(drain(channel) == expected);
}

TEST_CASE("blocked receivers are served in the order they came") {
    Channel channel;
    Harness harness;
    Message received[3];
    for (Message& each : received) harness.spawn_blocked([&](Task& self) { channel.receive(each, {self}); });
    for (const std::uint64_t number : {0, 1, 2}) CHECK(try_send(channel, number) == Outcome::done);
    harness.finish();
    CHECK(Numbers{received[0].scalar, received[1].scalar, received[2].scalar} == Numbers{0, 1, 2});
}

TEST_CASE("a close fails every blocked sender, and keeps the buffer") {
    Channel channel(1, GENERATE(true, false));
    Harness harness;
    try_send(channel, 9);
    std::vector<Outcome> outcomes(3);
    for (Outcome& each : outcomes) harness.spawn_blocked([&](Task& self) { each = send(channel, 1, {self}); });
    channel.close();
    harness.finish();
    CHECK(outcomes == std::vector(3, Outcome::closed));
    CHECK(drain(channel) == Numbers{9});
}

TEST_CASE("an interrupted send has had no effect, and keeps its message") {
    Channel channel;
    Harness harness;
    Message message{0, std::make_unique<Parcel>()};
    Outcome outcome{};
    harness.spawn_blocked([&](Task& self) { outcome = channel.send(message, {self}); })
        ->interrupt(interp::interrupt::cancel);
    harness.finish();
    CHECK(outcome == Outcome::interrupted);
    CHECK(message.parcel != nullptr);
    CHECK(drain(channel).empty());
}

TEST_CASE("select picks evenly among ready cases, or else the first") {
    Channel idle;
    Channel left(Channel::unbounded);
    Channel right(Channel::unbounded);
    Harness harness;
    int chosen[4] = {};
    int by_priority = 0;
    harness.spawn([&](Task& self) {
        Case cases[] = {{&idle, false}, {nullptr, false}, {&left, true}, {&right, true}};
        std::uint64_t seed = 1;
        for (int round = 0; round < 10'000; ++round) ++chosen[select(cases, {self}, &seed).index];
        by_priority = select(cases, {self}, nullptr).index;
    });
    harness.finish();
    CHECK(chosen[2] + chosen[3] == 10'000);
    CHECK(std::abs(chosen[2] - 5000) < 200);
    CHECK(by_priority == 2);
}

TEST_CASE("two selects meet in a rendezvous, and perform one case each") {
    Channel one;
    Channel other;
    Harness harness;
    int sent[2] = {};
    int received[2] = {};
    for (const int side : {0, 1}) {
        harness.spawn([&, side](Task& self) {
            std::uint64_t seed = side;
            for (int round = 0; round < 2000; ++round) {
                Case cases[] = {{side == 0 ? &one : &other, true}, {side == 0 ? &other : &one, false}};
                ++(select(cases, {self}, &seed).index == 0 ? sent : received)[side];
            }
        });
    }
    harness.finish();
    CHECK(sent[0] == received[1]);
    CHECK(sent[1] == received[0]);
    CHECK(sent[0] + sent[1] == 2000);
}

TEST_CASE("amid timeouts, every message arrives once and in its sender's order") {
    const auto [capacity, ordered] = GENERATE(
        table<std::size_t, bool>({{0, true}, {4, true}, {4, false}, {130, false}, {Channel::unbounded, false}}));
    constexpr std::uint64_t senders = 3;
    constexpr std::uint64_t each = 3000;
    Channel channel(capacity, ordered);
    Harness harness;
    const auto soon = [](Task& task) { return interp::Wait{task, interp::now() + 2 * interp::microsecond}; };
    std::atomic<std::uint64_t> sending = senders;
    for (std::uint64_t sender = 0; sender < senders; ++sender) {
        harness.spawn([&, sender](Task& self) {
            for (std::uint64_t number = 0; number < each;)
                number += send(channel, sender * each + number, soon(self)) == Outcome::done ? 1 : 0;
            if (--sending == 0) channel.close();
        });
    }
    Numbers received[2];
    for (Numbers& log : received) {
        harness.spawn([&](Task& self) {
            Message message;
            for (Outcome outcome{}; outcome != Outcome::closed;) {
                outcome = channel.receive(message, soon(self));
                if (outcome == Outcome::done) log.push_back(message.scalar);
            }
        });
    }
    harness.finish();

    Numbers all;
    Numbers expected(senders * each);
    for (Numbers& log : received) {
        std::stable_sort(log.begin(), log.end(), [](auto left, auto right) { return left / each < right / each; });
        CHECK(std::is_sorted(log.begin(), log.end()));
        all.insert(all.end(), log.begin(), log.end());
    }
    std::sort(all.begin(), all.end());
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(all == expected);
}

}  // namespace
}  // namespace skerry::channels
