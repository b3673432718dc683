// Who could wake whom, as a graph. Its nodes are tasks, interpreters, objects and channels. A node is *live* if it is a
// task that may run again, or something that such a task could use. An edge says that if one node is live, so is
// another: a task leads to what its frames hold, an object to its referents, a channel to the channels in its messages,
// and whatever is waited for to its waiters. The waiters that stay dead are stuck.
//
// Only a *suspect* starts dead: a task that waits, with no deadline, for a channel, a lock or another task. As in the
// cycle collector, the references that the graph accounts for are subtracted from the counts. Whatever has a count left
// is held by someone else, such as a running task, native code or the host, and is taken to be live. So what the survey
// does not understand can hide a stuck task, but cannot accuse one.
//
// The program goes on meanwhile, and only one GIL is held at a time. There are three steps:
//
// 1. `add_interpreter` reads each heap.
// 2. `settle_channels` reads the counts of all channels, while no message that holds one can come or go.
// 3. `confirm` and `acquit_the_rest` make live any suspect that is not still in the same wait.
//
// A suspect that is still dead then has not run since the first step, so what it holds is as it was read. At the second
// step, nobody else had a way to what it waits for. Hence nobody ever will.
#pragma once

#include <unordered_map>
#include <vector>

#include "eval/vm/tasks/wait_target.hpp"

namespace skerry::py {

class Liveness {
public:
    using Node = std::uint32_t;
    static constexpr Node outside = 0;  // always live

    Liveness();

    Node add_node();
    void add_edge(Node from, Node to);
    [[nodiscard]] bool is_live(Node node) const { return nodes_[node].is_live; }

private:
    static constexpr std::uint32_t no_edge = UINT32_MAX;
    struct State {
        std::uint32_t first_edge = no_edge;
        bool is_live = false;
    };
    struct Edge {
        Node to;
        std::uint32_t next;
    };

    void spread_from(Node start);

    std::vector<State> nodes_;
    std::vector<Edge> edges_;
    std::vector<Node> work_;
};

class Survey {
public:
    using Node = Liveness::Node;

    // These need the interpreter's GIL.
    // False if it has no suspect.
    bool add_interpreter(PythonInterpreter& interpreter);
    void confirm(PythonInterpreter& interpreter);
    // Sets Waiting::is_stuck, and gives those tasks.
    std::vector<const PythonTask*> mark_stuck(PythonInterpreter& interpreter);

    void settle_channels();
    void acquit_the_rest();

    // For the reader of a heap.
    Node node_of(const PythonTask& task) { return entry_of(task).node; }
    Node node_of(const channels::Channel& channel) { return entry_of(channel).node; }
    void add_reference(Node holder, const std::shared_ptr<void>& channel);

    Liveness graph;

private:
    struct TaskEntry {
        Node node;
        std::uint32_t serial = 0;  // of its wait; zero unless it is a suspect
        bool is_confirmed = false;
    };
    struct ChannelEntry {
        Node node;
        std::weak_ptr<const channels::Channel> count;  // empty if it has none of its own
        long accounted = 0;
    };

    TaskEntry& entry_of(const PythonTask& task);
    ChannelEntry& entry_of(const channels::Channel& channel);
    // Null unless it is a dead suspect, and still in the same wait.
    TaskEntry* find_unmoved(const PythonTask& task);

    // The keys may have been freed, and are never followed.
    std::unordered_map<const PythonTask*, TaskEntry> tasks_;
    std::unordered_map<const channels::Channel*, ChannelEntry> channels_;
};

// Adds to the survey what the suspects of one interpreter hold, and what they wait for. `tasks` are all that it has.
void read_heap(Survey& survey, PythonInterpreter& interpreter, std::span<const PythonTask* const> suspects,
               std::span<const PythonTask* const> tasks);

}  // namespace skerry::py
