// Random histories across interpreters, threads and tasks, checked against sequential channels. SKERRY_EFFORT
// multiplies their number. A sanitized build also delays threads inside the operations: see interp/stress.hpp.
#include <catch2/catch.hpp>
#include <random>

#include "tests/unit/harness.hpp"
#include "tests/unit/sequential_channels.hpp"

namespace skerry::channels {
namespace {

using interp::Task;

constexpr int actors = 5, steps = 12;

class Experiment {
public:
    explicit Experiment(unsigned seed)
        : capacities{sizes[seed % 4], sizes[seed / 4 % 4]},
          seed_(seed),
          channels_{Channel(capacities[0]), Channel(capacities[1])} {}

    // Actors 0 and 1 are tasks on one thread, 2 is another thread of their interpreter, and 3 and 4 have their own.
    std::vector<Operation> run(interp::Harness& harness) {
        for (int actor = 0; actor < actors; ++actor)
            tasks_[actor] = std::make_shared<interp::FunctionTask>([this, actor](Task& self) { act(self, actor); });
        const auto shared = std::make_shared<interp::GilDomain>(*harness.machine);
        for (const int actor : {0, 2, 3, 4}) {
            REQUIRE(harness.machine->start_thread(
                actor < 3 ? shared : std::make_shared<interp::GilDomain>(*harness.machine), tasks_[actor]));
        }
        while (finished_.load() < actors) std::this_thread::yield();
        return history_;
    }

    const std::array<std::size_t, 2> capacities;

private:
    static constexpr std::size_t sizes[] = {0, 1, 3, Channel::unbounded};

    void act(Task& self, int actor) {
        if (actor == 0 && !self.worker().start(tasks_[1])) std::abort();
        std::mt19937_64 random(seed_ * actors + actor);
        for (int step = 0; step < steps; ++step) {
            if (random() % 8 == 0) tasks_[random() % actors]->interrupt(interp::interrupt::cancel);
            Operation& operation = history_[actor * steps + step];
            const auto draw = random() % 100;
            operation.kind = Operation::transfer;
            if (draw < 10) operation.kind = draw < 2 ? Operation::close : Operation::measure;
            for (int count = draw < 70 ? 1 : 3; count > 0; --count)
                operation.offers.push_back({static_cast<int>(random() % 2), random() % 2 == 0});
            operation.value = actor * steps + step + 1;
            operation.called = clock_++;
            perform(operation,
                    {self, random() % 3 == 0 ? interp::at_once
                                             : interp::now() + static_cast<int>(random() % 300) * interp::microsecond},
                    random());
            operation.returned = clock_++;
            if (operation.outcome == Outcome::interrupted) self.take_interrupt(interp::interrupt::cancel);
        }
        ++finished_;
    }

    void perform(Operation& operation, const interp::Wait& wait, std::uint64_t random) {
        Channel& first = channels_[operation.offers[0].channel];
        if (operation.kind == Operation::close) {
            first.close();
            return;
        }
        if (operation.kind == Operation::measure) {
            operation.value = first.size();
            return;
        }
        std::vector<Case> cases;
        for (const Operation::Offer offer : operation.offers) {
            cases.push_back(
                {.channel = &channels_[offer.channel], .sends = offer.sends, .message = {operation.value, nullptr}});
        }
        const Selected selected = cases.size() > 1 ? select(cases, wait, &random)
                                                   : Selected{cases[0].sends ? first.send(cases[0].message, wait)
                                                                             : first.receive(cases[0].message, wait)};
        operation.outcome = selected.outcome;
        operation.chosen = selected.index;
        if (!cases[selected.index].sends) operation.value = cases[selected.index].message.scalar;
    }

    unsigned seed_;
    Channel channels_[2];
    std::shared_ptr<Task> tasks_[actors];
    std::vector<Operation> history_{std::size_t{actors} * steps};
    std::atomic<int> clock_ = 0, finished_ = 0;
};

Operation transfer(bool sends, std::uint64_t value, int called, Outcome outcome = Outcome::done) {
    return {Operation::transfer, {{0, sends}}, outcome, 0, value, called, called + 1};
}

TEST_CASE("the checker refuses reordered, doubled and lost messages, and a rendezvous that never met") {
    const auto holds = [](std::size_t capacity, std::vector<Operation> history) {
        return HistoryChecker(std::move(history), {capacity, 0}).is_linearizable();
    };
    CHECK(holds(2, {transfer(true, 1, 0), transfer(true, 2, 2), transfer(false, 1, 4)}));
    CHECK_FALSE(holds(2, {transfer(true, 1, 0), transfer(true, 2, 2), transfer(false, 2, 4)}));
    CHECK_FALSE(holds(2, {transfer(true, 1, 0), transfer(false, 1, 2), transfer(false, 1, 4)}));
    CHECK_FALSE(holds(2, {transfer(true, 1, 0), transfer(false, 0, 2, Outcome::timed_out)}));
    CHECK(holds(0, {transfer(true, 1, 0), transfer(false, 1, 0)}));
    CHECK_FALSE(holds(0, {transfer(true, 1, 0), transfer(false, 1, 2)}));
}

TEST_CASE("random histories are linearizable") {
    const char* effort = std::getenv("SKERRY_EFFORT");
    interp::Harness harness;
    std::set<Outcome> seen;
    for (unsigned seed = 0; seed < 1000 * (effort != nullptr ? std::stod(effort) : 1); ++seed) {
        INFO("seed " << seed);
        Experiment experiment(seed);
        const std::vector<Operation> history = experiment.run(harness);
        for (const Operation& operation : history) seen.insert(operation.outcome);
        REQUIRE(HistoryChecker(history, experiment.capacities).is_linearizable());
    }
    CHECK(seen == std::set{Outcome::done, Outcome::closed, Outcome::timed_out, Outcome::interrupted});
}

}  // namespace
}  // namespace skerry::channels
