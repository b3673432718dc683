#include "modules/csp/stuck/survey.hpp"

#include <algorithm>

#include "channels/channel.hpp"
#include "channels/cycles.hpp"
#include "eval/object/prelude.hpp"
#include "modules/system/signal.hpp"

namespace skerry::py {
namespace {

using channels::Channel;

struct WaitSerials {
    std::uint32_t last = 0;
};

std::vector<const PythonTask*> tasks_of(PythonInterpreter& interpreter) {
    std::vector<const PythonTask*> tasks;
    interpreter.for_each_task([&](interp::Task& entry) {
        const auto& task = static_cast<const PythonTask&>(entry);
        if (!task.ended) tasks.push_back(&task);
    });
    return tasks;
}

// Whether only the program's own tasks can end a wait for it.
bool depends_on_tasks(const WaitTarget& awaited) {
    return std::holds_alternative<target::Send>(awaited) || std::holds_alternative<target::Receive>(awaited) ||
           std::holds_alternative<target::Select>(awaited) || std::holds_alternative<target::Join>(awaited) ||
           std::holds_alternative<target::Lock>(awaited) || std::holds_alternative<target::Queue>(awaited);
}

bool is_suspect(const PythonTask& task) {
    const Waiting* const waiting = Waiting::of(task);
    if (waiting == nullptr || waiting->deadline != interp::never || !task.is_waiting()) return false;
    const bool is_main_of_program = task.kind == PythonTask::Kind::main && task.call_in_progress() != 0;
    if (is_main_of_program && has_signal_handlers()) return false;
    return depends_on_tasks(waiting->target);
}

}  // namespace

Liveness::Liveness() { nodes_.push_back({.is_live = true}); }

Liveness::Node Liveness::add_node() {
    nodes_.emplace_back();
    return static_cast<Node>(nodes_.size() - 1);
}

// Liveness spreads at once, so an edge is kept only while both its ends are dead.
void Liveness::add_edge(Node from, Node to) {
    if (is_live(to)) return;
    if (is_live(from)) {
        spread_from(to);
        return;
    }
    if (edges_.size() == no_edge) throw std::bad_alloc();
    edges_.push_back({to, nodes_[from].first_edge});
    nodes_[from].first_edge = static_cast<std::uint32_t>(edges_.size() - 1);
}

void Liveness::spread_from(Node start) {
    nodes_[start].is_live = true;
    work_.push_back(start);
    while (!work_.empty()) {
        const Node node = work_.back();
        work_.pop_back();
        for (std::uint32_t edge = nodes_[node].first_edge; edge != no_edge; edge = edges_[edge].next) {
            const Node next = edges_[edge].to;
            const bool was_live = std::exchange(nodes_[next].is_live, true);
            if (!was_live) work_.push_back(next);
        }
    }
}

Survey::TaskEntry& Survey::entry_of(const PythonTask& task) {
    const auto [entry, is_new] = tasks_.try_emplace(&task);
    if (is_new) entry->second.node = graph.add_node();
    return entry->second;
}

// A timer sends before it clears its flag. So if that reads as clear, any waiter that the timer woke has moved on.
Survey::ChannelEntry& Survey::entry_of(const Channel& channel) {
    const auto [entry, is_new] = channels_.try_emplace(&channel);
    if (!is_new) return entry->second;
    entry->second.node = graph.add_node();
    entry->second.count = channel.weak_from_this();
    if (channel.has_unseen_user) graph.add_edge(Liveness::outside, entry->second.node);
    return entry->second;
}

void Survey::add_reference(Node holder, const std::shared_ptr<void>& channel) {
    const Channel* const counted = channels::counted_channel(channel);
    if (counted == nullptr) return;
    ChannelEntry& entry = entry_of(*counted);
    ++entry.accounted;
    graph.add_edge(holder, entry.node);
}

bool Survey::add_interpreter(PythonInterpreter& interpreter) {
    if (interpreter.live_tasks <= 0) return false;
    const std::vector<const PythonTask*> tasks = tasks_of(interpreter);
    std::vector<const PythonTask*> suspects;
    for (const PythonTask* task : tasks) {
        if (!is_suspect(*task)) continue;
        const Waiting& waiting = *Waiting::of(*task);
        if (waiting.serial == 0) waiting.serial = ++interpreter.python.state<WaitSerials>().last;
        entry_of(*task).serial = waiting.serial;
        suspects.push_back(task);
    }
    if (suspects.empty()) return false;
    read_heap(*this, interpreter, suspects, tasks);
    return true;
}

void Survey::settle_channels() {
    std::vector<std::pair<const Channel*, Node>> carried;
    const auto add_carried = [&](const Channel* holder, const Channel& held) {
        ChannelEntry& entry = entry_of(held);
        ++entry.accounted;
        carried.emplace_back(holder, entry.node);
    };
    const auto read_counts = [&] {
        for (const auto& [channel, entry] : channels_) {
            const bool is_accounted_for = entry.accounted > 0 && entry.count.use_count() == entry.accounted;
            if (!is_accounted_for) graph.add_edge(Liveness::outside, entry.node);
        }
    };
    channels::survey_carriers(add_carried, read_counts);
    for (const auto& [holder, held] : carried) {
        const auto known = channels_.find(holder);
        graph.add_edge(known != channels_.end() ? known->second.node : Liveness::outside, held);
    }
}

Survey::TaskEntry* Survey::find_unmoved(const PythonTask& task) {
    const auto found = tasks_.find(&task);
    if (found == tasks_.end() || found->second.serial == 0 || graph.is_live(found->second.node)) return nullptr;
    const Waiting* const waiting = Waiting::of(task);
    const bool is_unmoved = waiting != nullptr && waiting->serial == found->second.serial && task.is_waiting();
    return is_unmoved ? &found->second : nullptr;
}

void Survey::confirm(PythonInterpreter& interpreter) {
    for (const PythonTask* task : tasks_of(interpreter)) {
        if (TaskEntry* const entry = find_unmoved(*task)) entry->is_confirmed = true;
    }
}

void Survey::acquit_the_rest() {
    for (const auto& [task, entry] : tasks_) {
        if (!entry.is_confirmed) graph.add_edge(Liveness::outside, entry.node);
    }
}

std::vector<const PythonTask*> Survey::mark_stuck(PythonInterpreter& interpreter) {
    std::vector<const PythonTask*> stuck;
    for (const PythonTask* task : tasks_of(interpreter)) {
        const Waiting* const waiting = Waiting::of(*task);
        if (waiting == nullptr) continue;
        waiting->is_stuck = find_unmoved(*task) != nullptr;
        if (waiting->is_stuck) stuck.push_back(task);
    }
    return stuck;
}

}  // namespace skerry::py
