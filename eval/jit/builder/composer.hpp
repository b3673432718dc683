// The lower half of the builder: it adds nodes to one path through the graph, and knows what holds on that path.
//
// Optimisation happens here, as nodes are asked for. Constants are folded. A load, a sum or a guard that the path has
// already had is not made again, until a store or a barrier may have changed the answer. A test whose outcome follows
// from the kinds or the bounds of its operands is no test. So there are no later passes but the one that drops what is
// unused.
#pragma once

#include <map>
#include <optional>

#include "eval/jit/builder/fields.hpp"

namespace skerry::py::jit {

// Who has the count on the value of a register. What is in the frame's memory always owns its value.
enum class Hold : std::uint8_t {
    vacant,    // an empty temporary. Here and for the next two, the frame has no object in its place.
    borrowed,  // nobody need have: it is unboxed, or something else keeps it alive for now
    owned,     // the machine code has
    stored,    // the frame has, and the node, if there is one, only saves a load
};

// A register of the frame, or of one that is inlined.
struct Slot {
    // Whether it has a value that the frame has not.
    [[nodiscard]] bool is_pending() const { return hold == Hold::borrowed || hold == Hold::owned; }

    Node* value = nullptr;
    Hold hold = Hold::vacant;
    Kinds kinds = kind::any;  // only for one with no node
};

struct Test {
    Test operator!() const { return {condition, left, right, exactly, !is_negated}; }

    Condition condition;
    Node* left = nullptr;
    Node* right = nullptr;
    Kinds exactly = 0;  // if not zero, the condition holds for just these kinds of `left`
    bool is_negated = false;
};

// A node that need not be made again, or a test whose outcome is known.
struct Known {
    bool operator==(const Known&) const = default;
    [[nodiscard]] bool is_about_same(const Known& other) const {
        return first == other.first && number == other.number && operation == other.operation && second == other.second;
    }

    Operation operation;
    Node* first;
    Node* second;
    std::int64_t number;
    Aliases aliases = alias::fixed;
    Node* result = nullptr;
};

struct Fact {
    const Node* value;
    Kinds kinds;
};

struct State {
    std::vector<Slot> slots;
    std::vector<Known> known;
    std::vector<Fact> facts;
    int barrier = 0;  // a number for the latest that may have been passed
};

// A path that is waiting to go on. Its block has no end yet, or is null if it cannot be taken. Even then it has
// slots, for the code that is thrown away.
struct Path {
    Block* block = nullptr;
    State state;
};

class Composer {
public:
    explicit Composer(Graph& graph);
    virtual ~Composer() = default;

protected:
    // Paths. What is added to one that has ended is thrown away.
    [[nodiscard]] bool is_live() const { return block_ != &nowhere_; }
    Block* new_block() { return &graph_.add_block(loop_depth_); }
    Path suspend();
    void resume(Path path);
    void end_with(Operation operation, Inputs inputs = {});
    void end_with_exit(ExitReason reason);
    void jump_to(Block& target);
    // Goes on where the test holds, and gives the other path.
    Path fork(const Test& test);
    void guard(const Test& test, ExitReason reason = ExitReason::wrong_guess);
    void guard_field(Node* base, Field field, Node* expected, ExitReason reason = ExitReason::wrong_guess);
    virtual const Snapshot* snapshot(ExitReason reason) = 0;

    // Nodes.
    Node* add(Operation operation, Form form, Inputs inputs = {}, std::int64_t number = 0);
    Node* pure(Operation operation, Form form, Node* first, Node* second = nullptr);
    Node* integer(std::int64_t number);
    Node* real(double number);
    Node* address(const void* pointer) { return integer(reinterpret_cast<std::intptr_t>(pointer)); }
    // For a value that is alive now. It is `lasting` if nothing short of a barrier can free it.
    Node* constant(Value value, bool is_lasting = true);
    Node* unseen_constant(Value value, Kinds kinds, bool is_immortal, bool is_lasting);
    Node* select(const Test& test, Node* if_so, Node* if_not);
    Node* to_boolean(const Test& test);
    // The kinds are zero for a result that is no Python value.
    template <class Function>
    Node* call(Function* function, Kinds kinds, Inputs arguments) {
        return call_at(reinterpret_cast<const void*>(function), kinds, std::move(arguments));
    }
    Node* call_at(const void* function, Kinds kinds, Inputs arguments);

    // Integers. With `may_overflow`, the code exits if the result does not fit 64 bits.
    Node* compute(Operation operation, Node* left, Node* right, bool may_overflow = false);
    [[nodiscard]] Bounds bounds_of(const Node* value) const;
    static Node* as_small(Node* value, Bounds bounds = {Value::smallest_small, Value::largest_small});

    // Memory.
    Node* load(Node* base, Field field, Node* index = nullptr);
    void store(Node* base, Field field, Node* value, Node* index = nullptr);
    // For memory that no load has been remembered from.
    void initialize(Node* base, Field field, Node* value, Node* index = nullptr);
    void note_contents(Node* base, Field field, Node* value, Node* index = nullptr);
    void forget(Aliases aliases);

    // Kinds and forms.
    [[nodiscard]] Kinds kinds_of(const Node* value) const;
    [[nodiscard]] bool may_be_object(const Node* value) const;
    void learn(Node* value, Kinds kinds);
    // For one kind, but not `other` or `singleton`; or for kind::object.
    Test has_kind(Node* value, Kinds one);
    Test is(Node* value, Value immortal);
    // Guards that it has this one kind. An int or a float is given unboxed.
    Node* expect(Node* value, Kinds one);
    // Guards that an unboxed number can be boxed with no allocation. Do it before the instruction has any effect.
    void narrow(Node* value);
    // After that.
    Node* box(Node* value);
    Node* unbox(Node* value, Form form);
    Node* to_natural(Node* value);
    void retain(Node* value);
    void release(Node* value);

    Graph& graph_;
    Block nowhere_;
    Block* block_ = &nowhere_;
    State state_;
    int loop_depth_ = 0;
    Place place_;                              // of the instruction in progress
    const Snapshot* last_snapshot_ = nullptr;  // null once a slot has changed
    Node* const context_;
    Node* const frame_;

private:
    [[nodiscard]] std::optional<bool> decide(const Test& test) const;
    [[nodiscard]] std::optional<bool> decide_comparison(const Test& test) const;
    [[nodiscard]] Node* recall(const Known& wanted) const;
    void remember(const Known& known);
    void note_outcome(const Test& test, bool holds);
    Node* add_test(Operation operation, Form form, const Test& test);
    Node* simplify(Operation operation, Node* left, Node* right);
    Node* intern_constant(Form form, std::int64_t bits, bool is_lasting);

    std::map<std::tuple<std::int64_t, Form, bool>, Node*> constants_;
};

}  // namespace skerry::py::jit
