// The compiler's form of a program: basic blocks of nodes in SSA, close to the machine. Python's meaning is spelled out
// in loads, guards, counts and calls by the time a node is made, so a back end needs to know little of it.
//
// A barrier is a node during which any Python code may run, and other frames may use the machine's registers and stack.
// No value lives across one: all that matters is in the frame by then.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "eval/jit/graph/kinds.hpp"
#include "eval/vm/frames/frame.hpp"

namespace skerry::py::jit {

// How a value lies in a machine register. An `integer` has 64 bits, and may be an address. A `natural` is an int of 64
// bits with no sign. A `real` may be a NaN.
enum class Form : std::uint8_t { none, tagged, integer, real, natural };

// In the comments, a to d are the inputs and N is the node's `number`.
// clang-format off
#define SKERRY_OPERATIONS(X) \
    X(constant)      /* N. This and the next two are in no block. */ \
    X(context) \
    X(frame) \
    X(phi) \
    X(load)          /* from a + N, or a + N + b * width. Narrow ones are unsigned. */ \
    X(add) X(subtract) X(multiply) /* of integers or of reals; with a snapshot, it exits on overflow */ \
    X(divide)        /* of reals */ \
    X(floor_divide) X(remainder) /* b is positive */ \
    X(bit_and) X(bit_or) X(bit_xor) X(shift_left) X(shift_right) \
    X(square_root) X(absolute) X(to_real) X(truncate) \
    X(box) X(unbox)  /* nothing is checked */ \
    X(to_natural)    /* of a tagged int; exits if it is no such thing */ \
    X(select)        /* c if the condition holds of a and b, or else d */ \
    X(store)         /* the last input, to where a load would read */ \
    X(increase)      /* adds b to what is at a + N */ \
    X(retain) X(release) \
    X(call)          /* the C++ function N, which runs no Python code */ \
    X(guard)         /* exits unless the condition holds of a and b */ \
    X(guard_field)   /* the same, of what is at a + N, and b */ \
    X(entry)         /* a barrier, where the unit starts */ \
    X(perform)       /* a barrier: the Performer N runs instruction a. Gives 1 if it jumped. */ \
    X(enter)         /* a barrier: runs frame a from address b, with value c. Gives what comes back. */ \
    X(resume)        /* a barrier, where a generator goes on. Gives what it is sent. */ \
    X(jump) \
    X(branch)        /* to the first successor if the condition holds of a and b */ \
    X(exit) \
    X(transfer)      /* goes on in frame a at address b, with value c */ \
    X(depart)        /* to C++, with the two words of a Departure */
// clang-format on

enum class Operation : std::uint8_t {
#define SKERRY_ENUMERATE(name) name,
    SKERRY_OPERATIONS(SKERRY_ENUMERATE)
#undef SKERRY_ENUMERATE
};

// The first six are numbered as CompareOp. They are signed for integers, and as in Python for reals.
// clang-format off
#define SKERRY_CONDITIONS(X) \
    X(less) X(less_equal) X(equal) X(not_equal) X(greater) X(greater_equal) \
    X(below)       /* unsigned */ \
    X(shares_bits) \
    X(is_small) X(is_real) X(is_boolean) X(is_object) \
    X(has_type)    /* a is an object, and b is its type */ \
    X(fits_small)  /* of an integer */ \
    X(is_quiet)    /* no eval breaker is set; it has no inputs */ \
    X(holds_none)  /* no finalizer is waiting; likewise */
// clang-format on

enum class Condition : std::uint8_t {
#define SKERRY_ENUMERATE(name) name,
    SKERRY_CONDITIONS(SKERRY_ENUMERATE)
#undef SKERRY_ENUMERATE
};

struct Block;
struct Node;
struct Snapshot;

using Inputs = boost::container::small_vector<Node*, 3>;

// Where a value is for the whole of its life.
struct Location {
    enum class Kind : std::uint8_t { nowhere, general, floating, stack };

    bool operator==(const Location&) const = default;

    Kind kind = Kind::nowhere;
    std::uint8_t index = 0;
};

// An instruction of some Code, which may have died since.
struct Place {
    bool operator==(const Place&) const = default;

    std::uint32_t serial = 0;
    std::int32_t instruction = 0;
};

// The least and the most that an integer can be.
struct Bounds {
    std::int64_t least = INT64_MIN;
    std::int64_t most = INT64_MAX;
};

struct Node {
    [[nodiscard]] bool is_constant() const { return operation == Operation::constant; }
    [[nodiscard]] bool is_placed() const { return operation > Operation::frame; }
    [[nodiscard]] bool has_effect() const {
        return operation >= Operation::store || operation == Operation::to_natural;
    }
    [[nodiscard]] bool is_barrier() const { return operation >= Operation::entry && operation <= Operation::resume; }
    [[nodiscard]] bool ends_block() const { return operation >= Operation::jump; }

    Operation operation = Operation::constant;
    Form form = Form::none;
    Condition condition = Condition::equal;
    bool is_negated = false;    // the condition must not hold
    bool is_of_object = false;  // input a is known to be an object
    bool is_lasting = false;    // an object that nothing short of a barrier can free
    bool is_immortal = false;
    bool is_used = false;
    std::uint8_t width = sizeof(Value);
    Location location;
    Kinds kinds = kind::any;
    int id = 0;
    int position = 0;
    std::int64_t number = 0;
    Bounds bounds;
    Place origin;  // the instruction that made it
    Inputs inputs;
    const Snapshot* snapshot = nullptr;
    Block* block = nullptr;
};

struct Block {
    int id = 0;
    int loop_depth = 0;
    int first_position = 0;
    std::vector<Node*> phis;  // each has an input for each predecessor
    std::vector<Node*> nodes;
    std::vector<Block*> predecessors;
    std::vector<Block*> successors;  // a block with two is the only predecessor of each
};

enum class ExitReason : std::uint8_t {
    wrong_guess,
    never_ran,
    stale_names,  // a namespace has gained or lost a name
    expected,     // something that the dispatch loop does better
    raised,
    finalizers,
};

// One of the frames that an exit leaves behind. The first is the real one, and the rest were inlined.
struct FrameRecipe {
    std::int32_t first_slot;  // that of register 0. An inlined frame has its function in the one before.
    std::int32_t instruction;
    Frame::Caller caller;
    compile::Register result;
};

// What the frames lack at some point, for the dispatch loop to go on from there.
struct Snapshot {
    struct Entry {
        Node* value;
        std::int32_t slot;
        bool is_owned;
    };

    ExitReason reason = ExitReason::wrong_guess;
    Place blamed;  // for `finalizers`, the instruction that they are shown
    std::vector<FrameRecipe> frames;
    std::vector<Entry> entries;
};

class Graph {
public:
    Node& add_node(Operation operation, Form form);
    Block& add_block(int loop_depth);
    Snapshot& add_snapshot() { return snapshots_.emplace_back(); }
    [[nodiscard]] int node_count() const { return static_cast<int>(nodes_.size()); }
    [[nodiscard]] int block_count() const { return static_cast<int>(blocks_.size()); }

    // Drops the nodes whose results nothing needs, and numbers the positions of the rest.
    void prune();
    // Empty if the graph is well formed, and otherwise what is wrong. It must have been pruned.
    [[nodiscard]] std::string find_fault() const;
    [[nodiscard]] std::string describe() const;

    std::vector<Block*> layout;  // each comes after its predecessors, but for jumps back
    int position_count = 0;

private:
    std::deque<Node> nodes_;
    std::deque<Block> blocks_;
    std::deque<Snapshot> snapshots_;
};

// Calls `action(Node&)` for each input, and for each value of the snapshot.
template <class Action>
void for_each_use(const Node& node, Action action) {
    for (Node* input : node.inputs) action(*input);
    if (node.snapshot == nullptr) return;
    for (const Snapshot::Entry& entry : node.snapshot->entries) action(*entry.value);
}

const char* name_of(ExitReason reason);

}  // namespace skerry::py::jit
