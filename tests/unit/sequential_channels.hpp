// Decides whether a history of operations on two channels is linearizable: whether each can be given one instant
// between its call and its return such that plain sequential channels would have given the same results.
#pragma once

#include <array>
#include <deque>
#include <set>
#include <vector>

#include "channels/channel.hpp"

namespace skerry::channels {

struct Operation {
    enum Kind { transfer, close, measure };
    struct Offer {
        int channel;
        bool sends;
    };

    Kind kind;
    std::vector<Offer> offers;  // several for a select
    Outcome outcome = Outcome::done;
    int chosen = 0;
    std::uint64_t value = 0;  // what was sent, received or measured
    int called = 0, returned = 0;
};

class HistoryChecker {
public:
    HistoryChecker(std::vector<Operation> history, std::array<std::size_t, 2> capacities)
        : history_(std::move(history)), capacities_(capacities) {}

    bool is_linearizable() { return search(0, {}); }

private:
    using Placed = std::uint64_t;                              // a bit for each operation
    using Model = std::pair<std::deque<std::uint64_t>, bool>;  // the buffer, and whether it is closed
    using Models = std::array<Model, 2>;

    [[nodiscard]] std::vector<std::size_t> candidates(Placed placed) const {
        int first_return = INT32_MAX;
        for (std::size_t index = 0; index < history_.size(); ++index) {
            if ((placed >> index & 1) == 0) first_return = std::min(first_return, history_[index].returned);
        }
        std::vector<std::size_t> found;
        for (std::size_t index = 0; index < history_.size(); ++index) {
            if ((placed >> index & 1) == 0 && history_[index].called < first_return) found.push_back(index);
        }
        return found;
    }

    bool apply(const Operation& operation, Models& models) const {
        if (operation.outcome == Outcome::timed_out || operation.outcome == Outcome::interrupted) {
            return std::ranges::none_of(operation.offers, [&](Operation::Offer offer) {
                const auto& [buffer, closed] = models[offer.channel];
                return closed || (offer.sends ? buffer.size() < capacities_[offer.channel] : !buffer.empty());
            });
        }
        const Operation::Offer offer = operation.offers[operation.chosen];
        auto& [buffer, closed] = models[offer.channel];
        if (operation.kind == Operation::close) {
            closed = true;
            return true;
        }
        if (operation.kind == Operation::measure) return operation.value == buffer.size();
        if (operation.outcome == Outcome::closed) return closed && (offer.sends || buffer.empty());
        if (offer.sends) {
            buffer.push_back(operation.value);
            return !closed && buffer.size() <= capacities_[offer.channel];
        }
        if (buffer.empty() || buffer.front() != operation.value) return false;
        buffer.pop_front();
        return true;
    }

    // On a rendezvous, a send and its receive share one instant.
    [[nodiscard]] bool meet(const Operation& send, const Operation& receive, const Models& models) const {
        const auto passes = [](const Operation& each) {
            return each.kind == Operation::transfer && each.outcome == Outcome::done;
        };
        const Operation::Offer out = send.offers[send.chosen];
        const Operation::Offer in = receive.offers[receive.chosen];
        return passes(send) && passes(receive) && out.sends && !in.sends && out.channel == in.channel &&
               capacities_[out.channel] == 0 && !models[out.channel].second && send.value == receive.value;
    }

    bool search(Placed placed, const Models& models) {
        const std::vector<std::size_t> next = candidates(placed);
        if (next.empty()) return true;
        if (!visited_.emplace(placed, models).second) return false;
        for (const std::size_t index : next) {
            const Placed with_it = placed | Placed{1} << index;
            if (Models after = models; apply(history_[index], after) && search(with_it, after)) return true;
            for (const std::size_t other : next) {
                if (meet(history_[index], history_[other], models) && search(with_it | Placed{1} << other, models))
                    return true;
            }
        }
        return false;
    }

    std::vector<Operation> history_;
    std::array<std::size_t, 2> capacities_;
    std::set<std::pair<Placed, Models>> visited_;
};

}  // namespace skerry::channels
