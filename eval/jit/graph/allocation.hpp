// Register allocation. Each value gets one register or one place on the stack for its whole life, so an exit needs to
// know only which values it wants.
#pragma once

#include <span>

#include "eval/jit/graph/graph.hpp"

namespace skerry::py::jit {

// The registers that a back end leaves free, by its own numbers, in the order in which it likes them used.
struct RegisterFile {
    std::span<const std::uint8_t> general;
    std::span<const std::uint8_t> floating;
    std::uint32_t kept_by_calls;  // a bit for each general register that a C++ function preserves
    int stack_slots;
};

// A set of a graph's positions.
class Positions {
public:
    struct Run {
        int first;
        int last;
    };

    [[nodiscard]] bool contains(int position) const { return meets({position, position}); }
    [[nodiscard]] bool meets(Run run) const;
    void add(Run run);

private:
    std::vector<std::uint64_t> words_;
};

using Runs = boost::container::small_vector<Positions::Run, 4>;

class Allocation {
public:
    // Sets the `location` of every node that gives a value. The graph has been pruned.
    Allocation(const Graph& graph, const RegisterFile& registers);

    [[nodiscard]] bool is_out_of_room() const { return is_out_of_room_; }
    // Null, or what is wrong with the graph.
    [[nodiscard]] const char* fault() const { return fault_; }
    // The registers whose values are needed after this node, apart from its own.
    [[nodiscard]] std::vector<Location> live_across(const Node& node) const;

private:
    struct Use {
        const Block* block;
        int position;
    };
    struct Life {
        Node* value = nullptr;
        boost::container::small_vector<Use, 4> uses;
        Runs runs;
        boost::container::small_vector<const Node*, 2> kin;  // those whose register would save a move
        double weight = 0;
    };

    void note_uses(const Block& block);
    void note_use(Node& value, Use use, double weight);
    void trace(Life& life);
    void extend_to(Life& life, Use use);
    void place(Life& life);
    bool try_location(Life& life, Location location);
    [[nodiscard]] Positions& taken(Location location);

    const RegisterFile& registers_;
    std::vector<Life> lives_;       // by the node's id
    std::vector<int> live_out_of_;  // for each block, the last value that was found to outlive it
    std::vector<Positions> taken_[3];
    Positions barriers_;
    Positions calls_;
    const char* fault_ = nullptr;
    bool is_out_of_room_ = false;
};

}  // namespace skerry::py::jit
