// Builds a unit's graph by going through its bytecode once, with the registers as abstract values.
//
// The frame is brought up to date only where something could look at it: at a barrier, or by an exit. In between, a
// register's value may be unboxed, or have no count of its own. Each instruction is built in four steps:
//
//     1. guards, while an exit can still leave the whole instruction to the dispatch loop;
//     2. its effect;
//     3. `put` and `drop`, which change the slots and note what is dying;
//     4. `go`, which releases those, and exits if that has left a finalizer waiting.
//
// A loop's header needs to know what its body will change. The builder guesses that nothing will, and starts again with
// what it has learnt until the guesses hold. The first round of a small loop is built apart, so that the guards and
// loads which it leaves known are not repeated in the rest.
#pragma once

#include <bit>
#include <functional>
#include <set>

#include "eval/jit/builder/composer.hpp"
#include "eval/jit/engine.hpp"

namespace skerry::py::jit {

// Gives null, or why it cannot be done.
const char* build_graph(Profile& profile, const Start& start, Graph& graph);

// For an operator whose low bits depend only on the low bits of its operands.
std::optional<Operation> wrapping_operation(BinaryOp op);

// How a slot is to be where paths meet.
struct SlotPlan {
    bool operator==(const SlotPlan&) const = default;

    Hold hold = Hold::vacant;
    Form form = Form::none;  // none if it has no node
    bool varies = false;
    Kinds kinds = 0;
};

struct LoopGuess {
    std::vector<SlotPlan> slots;  // empty until the first guess has failed
    Aliases changed = 0;
    bool has_barrier = false;
};

// What one attempt hands on to the next. Scopes are known by numbers that are the same in each.
struct Lessons {
    using Call = std::tuple<int, int, std::uint32_t>;  // the scope, the instruction and the callee's serial

    std::map<Call, int> scopes;
    std::set<Call> not_inlined;
    std::map<std::pair<int, int>, LoopGuess> loops;  // by scope and last instruction
};

class Builder final : public Composer {
public:
    Builder(Profile& profile, Graph& graph, Lessons& lessons) : Composer(graph), lessons_(lessons), root_(profile) {}

    void build(const Start& start);

    bool has_learnt = false;  // so the graph is no good
    const char* refusal = nullptr;

private:
    using Op = compile::Op;
    using Instruction = compile::Instruction;
    using Caller = Frame::Caller;
    using Outcome = std::function<void(const Test&)>;

    struct Arrival {
        Path path;
        int index;   // of the instruction that it waits at
        int number;  // in the order in which they were made
    };

    // The real frame, or one that is inlined.
    struct Scope {
        Scope(Profile& own_profile, Scope* own_parent, int own_base, int own_id);

        Profile& profile;
        const compile::CodeBlock& block;
        Scope* parent;
        int base;  // the slot of register 0
        int id;
        Caller caller = Caller::call;
        int index = 0;  // of the instruction in progress
        int first = 0;  // these two bound the instructions that are compiled
        int last;
        std::vector<Arrival> waiting;
    };

    // Where an argument comes from: a node that is borrowed, or else a register.
    struct Source {
        Node* value = nullptr;
        int reg = 0;
        bool is_taken = true;
    };

    struct Call {
        Profile* callee;
        Source function;
        std::vector<Source> arguments;
        Caller caller = Caller::call;
        const Tuple* keywords = nullptr;
        Node* instance_type = nullptr;  // for a construction, whose first argument is yet to be made
        bool drops_callable = false;
    };

    // One step of a built-in iterator that is known to have an item, before anything has been changed.
    struct Step {
        Node* iterator;
        Kinds kinds;
        Node* position;
        Node* item;
    };

    // slots.cpp: the registers. They are numbered within the innermost scope.
    [[nodiscard]] Slot& slot(int reg) { return state_.slots[scope_->base + reg]; }
    [[nodiscard]] bool may_hold_object(const Slot& slot) const;
    Node* peek(int reg) { return value_in(scope_->base + reg); }
    Node* value_in(int index);
    Node* peek_boxed(int reg);
    Slot take(int reg);
    Slot claim(int reg, bool is_taken);
    void drop(int reg);
    void consume();
    void put(int reg, Slot slot);
    Node* keep(Slot slot);
    void own(Slot& slot);
    void protect_borrowed();
    void release_dying();
    void box_natural(int index);
    void box_operands();
    void narrow_slots();
    void flush(int index);
    void sync();
    void pass_barrier();
    void assume_nothing(int index);
    void overwrite(Node* base, Field field, Node* index, int reg, bool is_taken);
    const Snapshot* snapshot(ExitReason reason) override;

    // merges.cpp
    [[nodiscard]] SlotPlan plan_of(const Slot& slot) const;
    [[nodiscard]] std::vector<SlotPlan> plans_of_path() const;
    void widen(std::vector<SlotPlan>& plans, const std::vector<Slot>& first) const;
    Node* conform(int index, const SlotPlan& plan);
    void conform_and_jump(Block& target, const std::vector<SlotPlan>& plans);
    Block* start_merge(const std::vector<SlotPlan>& plans);
    void adopt_plans(const Block& merge, const std::vector<SlotPlan>& plans);
    void wait_at(int index);
    std::vector<Arrival> take_arrivals(int index);
    bool gather(int index);
    void close_loop(const LoopRange& loop, Block& header, const State& assumed, const std::vector<SlotPlan>& plans);
    void build_loop(const LoopRange& loop);

    // control.cpp
    [[nodiscard]] const Instruction& now() const { return scope_->block.instructions[scope_->index]; }
    [[nodiscard]] Instruction& live() const { return scope_->profile.code.instructions[scope_->index]; }
    [[nodiscard]] const Feedback& seen() const { return scope_->profile.feedback[scope_->index]; }
    [[nodiscard]] bool is_cautious() const { return seen().failures >= Feedback::failures_before_caution; }
    [[nodiscard]] bool is_inlined() const { return scope_->parent != nullptr; }
    [[nodiscard]] bool has_stopped() const { return refusal != nullptr || must_not_inline_; }
    [[nodiscard]] Kinds likely(const Node* value, Kinds seen_kinds) const;
    Node* literal() { return constant(Value::from_bits(live().word), !is_inlined()); }
    Node* function_in_progress();
    void move_to(int index);
    void build_range(int first, int end, int limit);
    void build_round(const LoopRange& loop);
    void build_at(int index);
    bool build_without_feedback();
    bool specialize();
    void build_variable();
    void go(int index);
    void go_on() { go(scope_->index + compile::size_of(now().op)); }
    void finish(Node* value, Hold hold = Hold::borrowed);
    void branch(const Test& test, const std::function<void()>& on_each_path = {});
    bool allow_barrier();
    void save_pc(int cells = 0);
    void perform();
    void note_effects(bool has_jumped);
    void leave();
    void depart(Departure::Kind how, Node* recipient = nullptr, Node* value = nullptr);
    void force_exit();
    void guard_sure(Node* result);
    // Gives the helper's result, once it is known to be neither of the two that are no values.
    Node* checked(Node* result, Kinds kinds, bool may_be_unsure = false);
    // Builds the rest of the instruction once for each kind. `body(Kinds)` must guard the last.
    template <class Body>
    void for_each_kind(Node* value, Kinds kinds, Body body) {
        for (; !std::has_single_bit(kinds); kinds &= ~first_of(kinds)) {
            Path others = fork(has_kind(value, first_of(kinds)));
            if (is_live()) body(first_of(kinds));
            resume(std::move(others));
        }
        if (is_live()) body(kinds);
    }

    // numbers.cpp
    Node* right_operand();
    bool build_arithmetic();
    [[nodiscard]] bool may_stay_wide(int index) const;
    Node* to_integer(Node* value, Kinds kinds);
    Node* to_real(Node* value, Kinds kinds);
    Node* operate_on_integers(BinaryOp op, Node* left, Node* right);
    Node* operate_on_reals(BinaryOp op, Node* left, Node* right);
    Node* call_on_reals(const void* function, Inputs arguments);
    void operate_on_kinds(BinaryOp op, Kinds left_kind, Kinds right_kind);
    bool build_unary();
    bool build_comparison(CompareOp op, const Outcome& outcome);
    void compare_numbers(CompareOp op, Kinds left_kind, Kinds right_kind, const Outcome& outcome);
    void compare_equality(CompareOp op, Node* left, Node* right, const Outcome& outcome);
    bool build_truth(Node* value, Kinds kinds, const Outcome& outcome);
    Test truth_of(Node* value, Kinds one);
    void build_identity();

    // naturals.cpp
    struct Link {
        int index;
        Node* operand;
    };
    bool build_natural_arithmetic();
    std::optional<Link> find_link(int index);
    std::vector<Link> find_chain_to_mask();
    Node* natural_operand(Node* value, Kinds kinds);
    Node* operate_on_naturals(BinaryOp op, Node* left, Node* right);
    void finish_natural(Node* result, int index);

    // names.cpp: globals and attributes
    Node* find_global(std::uint64_t name, bool is_builtin);
    Node* read_global_early(int index);
    [[nodiscard]] Field named_value(std::int32_t offset, const Str& name) const;
    bool build_global(bool stores);
    Node* sighted(const Sighting& sighting);
    void expect_key(Node* object, const Target& target);
    void expect_class(Node* type, std::uint64_t version);
    bool build_attribute();
    bool build_shared_attribute(Node* object);
    void build_target(Node* object, const Target& target);
    Node* read_attribute(Node* object, const Target& target);
    void build_method(Node* object, const Target& target);
    void finish_method(Node* callable, Node* self);
    void write_attribute(Node* object, const Target& target);

    // containers.cpp
    Node* length_of(Node* container, Kinds one);
    Node* index_into(Node* container, Kinds one, Node* key);
    Node* item_of(Node* container, Kinds one, Node* index);
    Node* character_for(Node* code);
    bool build_quiet_item(int sequence, Node* key, Kinds key_kinds);
    bool build_get_item();
    bool build_set_item();
    bool build_slice();
    bool build_membership();
    void append(Node* list, int reg, bool is_taken, const std::function<void()>& then);
    void add_to_set(Node* set, int reg);
    Node* held_finalizers();
    bool try_passing_key();
    bool build_sequence(bool is_tuple);
    bool build_unpack();
    bool build_iterate();
    bool build_for_next();
    Step prepare_step(Node* iterator, Kinds one, std::vector<Path>& ended);
    void commit(const Step& step);
    void step_through(Node* iterator, Kinds one);
    bool build_adapter_step(Node* iterator, const Type& type);
    void step_quietly(Node* iterator, const Type& type);
    void end_for_loop();
    void end_adapter();

    // calls.cpp
    bool build_call();
    [[nodiscard]] Profile* callee_of(const Target& target) const;
    void expect_code(Node* function, const Target& target);
    void call_target(const Target& target, std::vector<Source> arguments);
    bool build_special_method(Caller caller);
    void call_python(Call call);
    bool bind(Call& call);
    std::vector<Slot> pass_arguments(const Call& call);
    [[nodiscard]] bool suits_inlining(const Call& call) const;
    bool try_inlining(const Call& call);
    void guard_depth();
    void call_directly(const Call& call);
    void link(Node* frame);
    Node* unlink();
    void return_from_inlined(std::vector<Slot> results);
    bool try_returning_items();
    void build_return();
    void hand_back(Node* value, Node* back, Node* recipient, Node* return_address);
    bool build_resume(Node* generator);
    void build_yield();
    void build_make_generator();
    void start_resumption();
    bool build_make_function();

    // builtins.cpp. Each is given the registers of the arguments.
    bool build_native_call(Value callable, const std::vector<int>& arguments);
    bool build_quiet_call(const NativeSpec& method, std::string_view parameters, const std::vector<int>& arguments);
    bool build_native_method(const NativeSpec& method, const std::vector<int>& arguments);
    bool build_builtin(std::string_view name, const std::vector<int>& arguments);
    bool build_math(std::string_view name, Node* argument);
    bool build_conversion(const Type& type, Node* argument);
    bool build_range_loop(const std::vector<int>& arguments);
    bool build_extremum(bool is_least, Node* first, Node* second);
    bool build_super_method();
    bool build_divmod(Node* dividend, Node* divisor);
    Node* truncate(Node* number);

    Lessons& lessons_;
    Profile& root_;
    Scope* scope_ = nullptr;
    std::vector<Node*> dying_;
    bool may_skip_unseen_ = true;  // an instruction that has never run is an exit
    bool may_hold_finalizers_ = false;
    bool must_not_inline_ = false;  // an inlined frame has come to a barrier
    int arrivals_ = 0;
    int barriers_ = 0;
    int inlined_instructions_ = 0;
};

}  // namespace skerry::py::jit
