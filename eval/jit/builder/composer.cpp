#include "eval/jit/builder/composer.hpp"

#include <algorithm>
#include <bit>

namespace skerry::py::jit {
namespace {

using Wide = __int128;

// Looking through more would cost more time than it saves.
constexpr std::size_t most_known = 128;

Known known_test(const Test& test) {
    return {Operation::guard, test.left, test.right, static_cast<std::int64_t>(test.condition)};
}

bool is_within_small(Bounds bounds) { return Value::fits_small(bounds.least) && Value::fits_small(bounds.most); }

struct WideBounds {
    Wide least;
    Wide most;
};

// The narrowest that reach from one power of two to another, and hold both.
WideBounds bits_of_either(Bounds left, Bounds right) {
    const std::int64_t least = std::min(left.least, right.least);
    const auto magnitude = static_cast<std::uint64_t>(std::max({left.most, right.most, least < 0 ? ~least : 0}));
    const Wide limit = Wide{1} << std::bit_width(magnitude);
    return {least < 0 ? -limit : 0, limit - 1};
}

WideBounds bounds_after(Operation operation, Bounds left, Bounds right) {
    switch (operation) {
        case Operation::add: return {Wide{left.least} + right.least, Wide{left.most} + right.most};
        case Operation::subtract: return {Wide{left.least} - right.most, Wide{left.most} - right.least};
        case Operation::multiply: {
            const auto [least, most] = std::minmax({Wide{left.least} * right.least, Wide{left.least} * right.most,
                                                    Wide{left.most} * right.least, Wide{left.most} * right.most});
            return {least, most};
        }
        case Operation::remainder: return {0, std::max<Wide>(Wide{right.most} - 1, 0)};
        case Operation::shift_right:
            if (right.least == right.most && static_cast<std::uint64_t>(right.least) < 64)
                return {left.least >> right.least, left.most >> right.least};
            [[fallthrough]];
        case Operation::floor_divide: return {std::min<Wide>(left.least, 0), std::max<Wide>(left.most, 0)};
        case Operation::bit_and:
            if (left.least >= 0 && right.least >= 0) return {0, std::min(left.most, right.most)};
            if (left.least >= 0 || right.least >= 0) return {0, left.least >= 0 ? left.most : right.most};
            [[fallthrough]];
        case Operation::bit_or:
        case Operation::bit_xor: return bits_of_either(left, right);
        default: return {INT64_MIN, INT64_MAX};
    }
}

std::optional<Wide> fold(Operation operation, Wide left, Wide right) {
    switch (operation) {
        case Operation::add: return left + right;
        case Operation::subtract: return left - right;
        case Operation::multiply: return left * right;
        case Operation::bit_and: return left & right;
        case Operation::bit_or: return left | right;
        case Operation::bit_xor: return left ^ right;
        default: return std::nullopt;
    }
}

}  // namespace

Composer::Composer(Graph& graph)
    : graph_(graph),
      context_(&graph.add_node(Operation::context, Form::integer)),
      frame_(&graph.add_node(Operation::frame, Form::integer)) {}

// Paths.

Path Composer::suspend() {
    if (!is_live()) return {};
    return {std::exchange(block_, &nowhere_), std::move(state_)};
}

void Composer::resume(Path path) {
    block_ = path.block != nullptr ? path.block : &nowhere_;
    state_ = std::move(path.state);
    last_snapshot_ = nullptr;
}

void Composer::end_with(Operation operation, Inputs inputs) {
    if (!is_live()) return;
    add(operation, Form::none, std::move(inputs));
    graph_.layout.push_back(std::exchange(block_, &nowhere_));
}

void Composer::end_with_exit(ExitReason reason) {
    if (!is_live()) return;
    const Snapshot* const wanted = snapshot(reason);
    Block* const last = block_;
    end_with(Operation::exit);
    last->nodes.back()->snapshot = wanted;
}

void Composer::jump_to(Block& target) {
    block_->successors = {&target};
    target.predecessors.push_back(block_);
    end_with(Operation::jump);
}

Node* Composer::add_test(Operation operation, Form form, const Test& test) {
    Node* const node = add(operation, form);
    if (test.left != nullptr) node->inputs.push_back(test.left);
    if (test.right != nullptr) node->inputs.push_back(test.right);
    node->condition = test.condition;
    node->is_negated = test.is_negated;
    node->is_of_object = test.left != nullptr && is_within(kinds_of(test.left), kind::object);
    return node;
}

Path Composer::fork(const Test& test) {
    const std::optional<bool> outcome = decide(test);
    if (!is_live() || outcome == true) return {nullptr, state_};
    if (outcome == false) return {std::exchange(block_, &nowhere_), state_};
    Block* const from = block_;
    add_test(Operation::branch, Form::none, test);
    graph_.layout.push_back(from);
    from->successors = {new_block(), new_block()};
    for (Block* successor : from->successors) successor->predecessors = {from};
    Path other{from->successors[1], state_};
    std::swap(state_, other.state);
    note_outcome(test, false);
    std::swap(state_, other.state);
    block_ = from->successors[0];
    note_outcome(test, true);
    return other;
}

void Composer::guard(const Test& test, ExitReason reason) {
    const std::optional<bool> outcome = decide(test);
    if (!is_live() || outcome == true) return;
    if (outcome == false) {
        end_with_exit(reason);
        return;
    }
    add_test(Operation::guard, Form::none, test)->snapshot = snapshot(reason);
    note_outcome(test, true);
}

void Composer::guard_field(Node* base, Field field, Node* expected, ExitReason reason) {
    if (Node* const contents = recall({Operation::load, base, nullptr, field.offset})) {
        guard({Condition::equal, contents, expected}, reason);
        return;
    }
    if (!is_live()) return;
    Node* const node = add(Operation::guard_field, Form::none, {base, expected}, field.offset);
    node->width = field.width;
    node->snapshot = snapshot(reason);
    note_contents(base, field, expected);
}

// What is known.

Node* Composer::recall(const Known& wanted) const {
    for (auto known = state_.known.rbegin(); known != state_.known.rend(); ++known) {
        if (known->is_about_same(wanted)) return known->result;
    }
    return nullptr;
}

void Composer::remember(const Known& known) {
    if (state_.known.size() == most_known) state_.known.erase(state_.known.begin() + most_known / 2);
    state_.known.push_back(known);
}

void Composer::forget(Aliases aliases) {
    std::erase_if(state_.known, [&](const Known& known) { return (known.aliases & aliases) != 0; });
}

void Composer::note_outcome(const Test& test, bool holds) {
    if (test.left == nullptr) return;
    const bool truth = holds != test.is_negated;
    if (test.exactly != 0) {
        learn(test.left, truth ? test.exactly : ~test.exactly);
        return;
    }
    Known known = known_test(test);
    known.result = integer(truth ? 1 : 0);
    remember(known);
    if (truth && test.condition == Condition::has_type) learn(test.left, kind::other);
    const bool is_identified = truth && test.condition == Condition::equal && test.left->form == Form::tagged;
    if (is_identified && test.right->form == Form::tagged) learn(test.left, kinds_of(test.right));
}

std::optional<bool> Composer::decide_comparison(const Test& test) const {
    const Node& left = *test.left;
    const Node& right = *test.right;
    if (left.form == Form::real || left.form == Form::natural || test.condition > Condition::below) return std::nullopt;
    const Bounds first = bounds_of(&left);
    const Bounds second = bounds_of(&right);
    if (test.condition == Condition::below) {
        if (first.least >= 0 && first.most < second.least) return true;
        return std::nullopt;
    }
    const auto op = static_cast<CompareOp>(test.condition);
    if (&left == &right) return holds(op, 0, 0);
    const bool are_values = left.form == Form::tagged && right.form == Form::tagged;
    if (are_values && is_equality(op) && !may_be(kinds_of(&left), kinds_of(&right))) return holds(op, 0, 1);
    if (first.most < second.least) return holds(op, 0, 1);
    if (first.least > second.most) return holds(op, 1, 0);
    if (left.is_constant() && right.is_constant()) return holds(op, 0, 0);
    return std::nullopt;
}

std::optional<bool> Composer::decide(const Test& test) const {
    if (test.left == nullptr) return std::nullopt;
    std::optional<bool> truth;
    if (test.exactly != 0) {
        const Kinds kinds = kinds_of(test.left);
        if (is_within(kinds, test.exactly) || !may_be(kinds, test.exactly)) truth = may_be(kinds, test.exactly);
    } else if (const Node* const outcome = recall(known_test(test))) {
        truth = outcome->number != 0;
    } else if (test.condition == Condition::has_type) {
        if (!may_be(kinds_of(test.left), kind::other)) truth = false;
    } else {
        truth = decide_comparison(test);
    }
    if (!truth) return std::nullopt;
    return *truth != test.is_negated;
}

// Nodes.

Node* Composer::add(Operation operation, Form form, Inputs inputs, std::int64_t number) {
    Node& node = graph_.add_node(operation, form);
    node.inputs = std::move(inputs);
    node.number = number;
    node.origin = place_;
    node.block = block_;
    if (form == Form::integer || form == Form::natural) node.kinds = kind::integer;
    if (form == Form::real) node.kinds = kind::real | kind::other;
    if (is_live()) block_->nodes.push_back(&node);
    return &node;
}

Node* Composer::pure(Operation operation, Form form, Node* first, Node* second) {
    Known known{operation, first, second, static_cast<std::int64_t>(form)};
    if (Node* const earlier = recall(known)) return earlier;
    known.result = add(operation, form, {first});
    if (second != nullptr) known.result->inputs.push_back(second);
    remember(known);
    return known.result;
}

Node* Composer::intern_constant(Form form, std::int64_t bits, bool is_lasting) {
    Node*& node = constants_[{bits, form, is_lasting}];
    if (node == nullptr) node = &graph_.add_node(Operation::constant, form);
    node->number = bits;
    node->bounds = {bits, bits};
    node->is_lasting = is_lasting;
    return node;
}

Node* Composer::integer(std::int64_t number) {
    Node* const node = intern_constant(Form::integer, number, true);
    node->kinds = Value::fits_small(number) ? kind::small : kind::big;
    return node;
}

Node* Composer::real(double number) {
    Node* const node = intern_constant(Form::real, std::bit_cast<std::int64_t>(number), true);
    node->kinds = kind::real;
    return node;
}

// Two sightings may have one address, if the first has died. Only one can pass its guard, but either may come first.
Node* Composer::unseen_constant(Value value, Kinds kinds, bool is_immortal, bool is_lasting) {
    if (value.is_small()) return integer(value.as_small());
    if (value.is_real()) return real(value.as_real());
    const int count_before = graph_.node_count();
    Node* node = intern_constant(Form::tagged, static_cast<std::int64_t>(value.bits()), is_lasting);
    const bool is_new = graph_.node_count() != count_before;
    node->kinds = is_new ? kinds : node->kinds | kinds;
    node->is_immortal = is_immortal;
    return node;
}

Node* Composer::constant(Value value, bool is_lasting) {
    const bool is_immortal = value.is_object() && value.object().immortal();
    return unseen_constant(value, kind_of(value), is_immortal, is_lasting || is_immortal || !value.is_object());
}

Node* Composer::select(const Test& test, Node* if_so, Node* if_not) {
    if (test.is_negated) return select(!test, if_not, if_so);
    if (const std::optional<bool> outcome = decide(test)) return *outcome ? if_so : if_not;
    Node* const node = add_test(Operation::select, if_so->form, test);
    if (test.right == nullptr) node->inputs.push_back(test.left);
    node->inputs.insert(node->inputs.end(), {if_so, if_not});
    node->kinds = kinds_of(if_so) | kinds_of(if_not);
    const Bounds first = bounds_of(if_so);
    const Bounds second = bounds_of(if_not);
    if (node->form == Form::integer)
        node->bounds = {std::min(first.least, second.least), std::max(first.most, second.most)};
    return node;
}

Node* Composer::to_boolean(const Test& test) { return select(test, constant(true_value), constant(false_value)); }

Node* Composer::call_at(const void* function, Kinds kinds, Inputs arguments) {
    const Form form = kinds != 0 ? Form::tagged : Form::integer;
    Node* const node = add(Operation::call, form, std::move(arguments), reinterpret_cast<std::intptr_t>(function));
    if (kinds != 0) node->kinds = kinds;
    return node;
}

// Integers.

Bounds Composer::bounds_of(const Node* value) const {
    if (value->is_constant() || value->form != Form::integer || kinds_of(value) != kind::small) return value->bounds;
    return {std::max(value->bounds.least, Value::smallest_small), std::min(value->bounds.most, Value::largest_small)};
}

Node* Composer::as_small(Node* value, Bounds bounds) {
    if (value->is_constant()) return value;
    value->kinds = kind::small;
    value->bounds = bounds;
    return value;
}

// Null unless there is a cheaper way.
Node* Composer::simplify(Operation operation, Node* left, Node* right) {
    if (!right->is_constant()) return nullptr;
    const std::int64_t number = right->number;
    if (left->is_constant()) {
        const std::optional<Wide> folded = fold(operation, left->number, number);
        if (folded && *folded == static_cast<std::int64_t>(*folded)) return integer(static_cast<std::int64_t>(*folded));
    }
    if (number == 0 && (operation == Operation::add || operation == Operation::subtract)) return left;
    if (number <= 0 || !std::has_single_bit<std::uint64_t>(number)) return nullptr;
    if (operation == Operation::remainder) return compute(Operation::bit_and, left, integer(number - 1));
    if (operation != Operation::floor_divide) return nullptr;
    return compute(Operation::shift_right, left, integer(std::countr_zero<std::uint64_t>(number)));
}

// A node is shared only with those that come after it on its own paths, where what bounded it still holds.
Node* Composer::compute(Operation operation, Node* left, Node* right, bool may_overflow) {
    if (Node* const simpler = simplify(operation, left, right)) return simpler;
    Known known{operation, left, right, may_overflow ? -1 : 0};
    if (Node* const earlier = recall(known)) return earlier;
    const WideBounds bounds = bounds_after(operation, bounds_of(left), bounds_of(right));
    const bool fits = bounds.least >= INT64_MIN && bounds.most <= INT64_MAX;
    known.result = add(operation, Form::integer, {left, right});
    if (fits) known.result->bounds = {static_cast<std::int64_t>(bounds.least), static_cast<std::int64_t>(bounds.most)};
    if (is_within_small(known.result->bounds)) known.result->kinds = kind::small;
    if (!fits && may_overflow && is_live()) known.result->snapshot = snapshot(ExitReason::wrong_guess);
    remember(known);
    return known.result;
}

// Memory.

Node* Composer::load(Node* base, Field field, Node* index) {
    if (index != nullptr && index->is_constant() && index->number == static_cast<std::int16_t>(index->number)) {
        field.offset += static_cast<std::int32_t>(index->number * field.width);
        index = nullptr;
    }
    const bool is_noted = field.aliases != alias::unnoted;
    if (Node* const earlier = is_noted ? recall({Operation::load, base, index, field.offset}) : nullptr) return earlier;
    Node* const node = add(Operation::load, field.kinds != 0 ? Form::tagged : Form::integer, {base}, field.offset);
    if (index != nullptr) node->inputs.push_back(index);
    node->width = field.width;
    if (field.kinds != 0) node->kinds = field.kinds;
    if (field.is_count) as_small(node, {0, Value::largest_small});
    if (field.width < sizeof(Value)) as_small(node, {0, (std::int64_t{1} << (8 * field.width)) - 1});
    note_contents(base, field, node, index);
    return node;
}

void Composer::note_contents(Node* base, Field field, Node* value, Node* index) {
    if (field.aliases != alias::unnoted) remember({Operation::load, base, index, field.offset, field.aliases, value});
}

void Composer::initialize(Node* base, Field field, Node* value, Node* index) {
    Node* const stored = field.kinds != 0 ? box(value) : value;
    Node* const node = add(Operation::store, Form::none, {base, stored}, field.offset);
    if (index != nullptr) node->inputs = {base, index, stored};
    node->width = field.width;
}

void Composer::store(Node* base, Field field, Node* value, Node* index) {
    if (index != nullptr && index->is_constant() && index->number == static_cast<std::int16_t>(index->number)) {
        field.offset += static_cast<std::int32_t>(index->number * field.width);
        index = nullptr;
    }
    initialize(base, field, value, index);
    forget(field.aliases);
    note_contents(base, field, value, index);
}

// Kinds and forms.

Kinds Composer::kinds_of(const Node* value) const {
    for (const Fact& fact : state_.facts) {
        if (fact.value == value) return fact.kinds & value->kinds;
    }
    return value->kinds;
}

bool Composer::may_be_object(const Node* value) const {
    return value->form == Form::tagged && may_be(kinds_of(value), kind::object);
}

void Composer::learn(Node* value, Kinds kinds) {
    if (is_within(value->kinds, kinds)) return;
    const auto fact = std::ranges::find(state_.facts, value, &Fact::value);
    if (fact == state_.facts.end()) {
        state_.facts.push_back({value, kinds});
    } else {
        fact->kinds &= kinds;
    }
}

// Whether an unboxed number is wide or a NaN does not count here, so it never takes a test.
Test Composer::has_kind(Node* value, Kinds one) {
    if (value->form != Form::tagged) {
        const bool has_it = may_be(one, value->form == Form::integer ? kind::small : kind::real);
        return {Condition::equal, integer(0), integer(has_it ? 0 : 1)};
    }
    switch (one) {
        case kind::empty: return {Condition::equal, value, constant(Value()), one};
        case kind::none: return {Condition::equal, value, constant(none), one};
        case kind::boolean: return {Condition::is_boolean, value, nullptr, one};
        case kind::small: return {Condition::is_small, value, nullptr, one};
        case kind::real: return {Condition::is_real, value, nullptr, one};
        case kind::object: return {Condition::is_object, value, nullptr, one};
        default: return {Condition::has_type, value, constant(type_of_kind(one)), one};
    }
}

Test Composer::is(Node* value, Value immortal) {
    if (value->form != Form::tagged) return {Condition::equal, integer(0), integer(1)};
    if (immortal.is_none() || immortal.empty()) return has_kind(value, kind_of(immortal));
    return {Condition::equal, value, constant(immortal)};
}

Node* Composer::expect(Node* value, Kinds one) {
    guard(has_kind(value, one));
    if (one != kind::small && one != kind::real) return value;
    const Form form = one == kind::small ? Form::integer : Form::real;
    if (!is_live()) return form == Form::integer ? integer(0) : real(0);
    Node* const unboxed = unbox(value, form);
    for (Slot& slot : state_.slots) {
        if (slot.value != value) continue;
        slot.value = unboxed;
        if (slot.hold == Hold::owned) slot.hold = Hold::borrowed;
        last_snapshot_ = nullptr;
    }
    return unboxed;
}

void Composer::narrow(Node* value) {
    if (value->form == Form::tagged) return;
    const Place own_place = std::exchange(place_, value->origin);
    if (value->form == Form::integer) {
        guard({Condition::fits_small, value, nullptr, kind::small});
    } else {
        guard({Condition::equal, value, value, kind::real});
    }
    place_ = own_place;
}

Node* Composer::box(Node* value) {
    if (value->form == Form::tagged) return value;
    const Kinds kinds = value->form == Form::integer ? kind::small : kind::real;
    Node* boxed = nullptr;
    if (value->is_constant()) {
        const Value bits =
            kinds == kind::small ? Value::small(value->number) : Value::real(std::bit_cast<double>(value->number));
        boxed = intern_constant(Form::tagged, static_cast<std::int64_t>(bits.bits()), true);
    } else {
        boxed = add(Operation::box, Form::tagged, {value});
    }
    boxed->kinds = kinds;
    return boxed;
}

// For a tagged value or an integer. What it gives may still be an integer, which is not negative.
Node* Composer::to_natural(Node* value) {
    if (value->form == Form::integer) guard({Condition::greater_equal, value, integer(0)});
    if (value->form != Form::tagged) return value;
    Node* const natural = pure(Operation::to_natural, Form::natural, value);
    if (natural->snapshot == nullptr && is_live()) natural->snapshot = snapshot(ExitReason::wrong_guess);
    return natural;
}

Node* Composer::unbox(Node* value, Form form) {
    if (value->form != Form::tagged) return value;
    if (value->operation == Operation::box) return value->inputs[0];
    const Value bits = Value::from_bits(value->number);
    if (value->is_constant()) return form == Form::integer ? integer(bits.as_small()) : real(bits.as_real());
    Node* const unboxed = pure(Operation::unbox, form, value);
    if (form == Form::integer) return as_small(unboxed);
    unboxed->kinds = kind::real;
    return unboxed;
}

void Composer::retain(Node* value) {
    if (!may_be_object(value) || value->is_immortal) return;
    add(Operation::retain, Form::none, {value})->is_of_object = is_within(kinds_of(value), kind::object);
}

void Composer::release(Node* value) {
    if (!may_be_object(value) || value->is_immortal) return;
    add(Operation::release, Form::none, {value})->is_of_object = is_within(kinds_of(value), kind::object);
}

}  // namespace skerry::py::jit
