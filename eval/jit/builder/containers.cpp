// Subscripts, displays and iteration.
#include <algorithm>

#include "eval/jit/builder/builder.hpp"
#include "eval/jit/runtime/performers.hpp"

namespace skerry::py::jit {
namespace {

constexpr Kinds sequences = kind::list | kind::tuple | kind::str | kind::bytes | kind::byte_array;
constexpr Kinds stepped_iterators =
    kind::range_iterator | kind::list_iterator | kind::tuple_iterator | kind::str_iterator;
constexpr Aliases all_of_dicts = alias::keys | alias::values_in_dicts;

bool is_one_of(Kinds kinds, Kinds allowed) { return std::has_single_bit(kinds) && is_within(kinds, allowed); }

Kinds sequence_of(Kinds iterator) {
    if (iterator == kind::str_iterator) return kind::str;
    return iterator == kind::list_iterator ? kind::list : kind::tuple;
}

Kinds iterator_of(Kinds container) {
    if (container == kind::str) return kind::str_iterator;
    if (container == kind::list) return kind::list_iterator;
    return container == kind::tuple ? kind::tuple_iterator : kind::other;
}

}  // namespace

// Subscripts. `one` is the container's kind, which has been checked.

Node* Builder::length_of(Node* container, Kinds one) {
    switch (one) {
        case kind::list: return load(container, field::list_size);
        case kind::tuple: return load(container, field::tuple_size);
        case kind::str: return load(container, field::count(offsetof(StrFields, length)));
        case kind::bytes: return load(container, field::count(offsetof(Bytes, size)));
        case kind::byte_array: return load(container, field::count(offsetof(ByteArray, size), alias::sizes));
        case kind::dict: return load(container, field::count(offsetof(Dict, size), alias::keys));
        default: return load(container, field::count(offsetof(AnySet, size), alias::keys));
    }
}

Node* Builder::index_into(Node* container, Kinds one, Node* key) {
    Node* index = expect(key, kind::small);
    Node* const length = length_of(container, one);
    if (seen().has(Feedback::negative_index))
        index = select({Condition::less, index, integer(0)}, compute(Operation::add, index, length), index);
    guard({Condition::below, index, length});
    return index;
}

Node* Builder::item_of(Node* container, Kinds one, Node* index) {
    if (one == kind::list) return load(load(container, field::list_data), field::list_item, index);
    if (one == kind::tuple) return load(container, field::tuple_item(), index);
    if (one == kind::bytes) {
        Node* const data = load(container, field::raw(offsetof(Bytes, data)));
        return load(data, field::raw(0, alias::fixed, 1), index);
    }
    if (one == kind::byte_array) {
        Node* const data = load(container, field::raw(offsetof(ByteArray, data), alias::sizes));
        return load(data, field::raw(0, alias::items, 1), index);
    }
    guard_field(container, field::str_width, integer(1));
    Node* const code =
        load(load(container, field::raw(offsetof(StrFields, data))), field::raw(0, alias::fixed, 1), index);
    return character_for(code);
}

// For a code in Latin-1.
Node* Builder::character_for(Node* code) {
    Node* const character = load(address(helper::latin1_characters()), field::value(0, kind::str), code);
    character->is_immortal = true;
    character->is_lasting = true;
    return character;
}

Node* Builder::held_finalizers() {
    protect_borrowed();
    may_hold_finalizers_ = true;
    return address(root_.engine.held);
}

// A subscript of an array, a deque or frozen data, to read or to write.
bool Builder::build_quiet_item(int sequence, Node* key, Kinds key_kinds) {
    const std::vector<Target>& targets = seen().targets;
    if (targets.size() != 1 || targets[0].way != Target::Way::native || seen().has(Feedback::unusual)) return false;
    const bool stores = now().op == Op::set_item;
    const Kinds stored = stores ? likely(peek(now().c), seen().c) : kind::small;
    if (stored != kind::small && stored != kind::real) return false;
    const Kinds index_kind = likely(key, key_kinds);
    const bool is_by_name = index_kind == kind::str && helper::has_quiet_keys(targets[0].found.value.as<Type>());
    if (index_kind != kind::small && !is_by_name) return false;
    Node* const container = peek_boxed(sequence);
    guard({Condition::has_type, container, constant(targets[0].found.value)});
    Node* const index = expect(key, index_kind);
    narrow(index);
    if (!stores) {
        finish(checked(call(helper::get_quiet_item, kind::any, {context_, container, box(index)}), kind::value),
               Hold::owned);
        return true;
    }
    expect(peek(now().c), stored);
    Node* const number = peek_boxed(now().c);
    checked(call(helper::set_quiet_item, kind::any, {context_, container, box(index), number, held_finalizers()}),
            kind::none);
    consume();
    go_on();
    return true;
}

bool Builder::build_get_item() {
    Node* const container = peek(now().b);
    Node* const key = right_operand();
    const Kinds kinds = likely(container, seen().b);
    if (kinds == kind::other) return build_quiet_item(now().b, key, seen().c) || build_special_method(Caller::call);
    if (seen().has(Feedback::unusual)) return false;
    if (kinds == kind::dict) {
        expect(container, kind::dict);
        narrow(key);
        Node* const found = call(helper::find_value, kind::any, {context_, container, box(key)});
        guard_sure(found);
        guard(!is(found, Value()));
        finish(found);
        return true;
    }
    if (!is_only(kinds, sequences) || likely(key, seen().c) != kind::small) return false;
    for_each_kind(container, kinds, [&](Kinds one) {
        expect(container, one);
        finish(item_of(container, one, index_into(container, one, key)));
    });
    return true;
}

bool Builder::build_set_item() {
    const Instruction& at = now();
    Node* const container = peek(at.a);
    const Kinds one = likely(container, seen().a);
    if (one == kind::other) return build_quiet_item(at.a, peek(at.b), seen().b);
    const bool has_index = likely(peek(at.b), seen().b) == kind::small;
    if (one == kind::dict && !seen().has(Feedback::unusual)) {
        expect(container, one);
        Node* const key = peek_boxed(at.b);
        Node* const value = peek_boxed(at.c);
        checked(call(helper::set_value, kind::any, {context_, container, key, value, held_finalizers()}), kind::none,
                true);
        forget(all_of_dicts);
    } else if (one == kind::list && has_index) {
        Node* const index = index_into(expect(container, one), one, peek(at.b));
        overwrite(load(container, field::list_data), field::list_item, index, at.c, at.has(Instruction::consumes_c));
    } else if (one == kind::byte_array && has_index && likely(peek(at.c), seen().c) == kind::small) {
        Node* const index = index_into(expect(container, one), one, peek(at.b));
        Node* const byte = expect(peek(at.c), kind::small);
        guard({Condition::below, byte, integer(UINT8_MAX + 1)});
        store(load(container, field::raw(offsetof(ByteArray, data), alias::sizes)), field::raw(0, alias::items, 1),
              byte, index);
    } else {
        return false;
    }
    consume();
    go_on();
    return true;
}

bool Builder::build_slice() {
    const Instruction& at = now();
    Node* const sequence = peek(at.b);
    const Kinds one = likely(sequence, seen().b);
    if (!is_one_of(one, kind::list | kind::tuple | kind::str | kind::bytes)) return false;
    Inputs arguments{context_, expect(sequence, one)};
    for (int bound = 0; bound < 3; ++bound) arguments.push_back(peek_boxed(at.c + bound));
    finish(checked(call(helper::slice, kind::any, std::move(arguments)), one, true), Hold::owned);
    return true;
}

bool Builder::build_membership() {
    if (seen().has(Feedback::unusual)) return false;
    Node* const item = peek_boxed(now().b);
    Node* const answer = call(helper::contains, kind::any, {context_, peek_boxed(now().c), item});
    guard_sure(answer);
    branch(is(answer, true_value));
    return true;
}

// Displays.

// `then` ends the instruction, once for a list that had room and once for one that had none.
void Builder::append(Node* list, int reg, bool is_taken, const std::function<void()>& then) {
    narrow(peek(reg));
    Node* const size = load(list, field::list_size);
    const auto add_item = [&] {
        initialize(load(list, field::list_data), field::list_item, keep(claim(reg, is_taken)), size);
        store(list, field::list_size, as_small(compute(Operation::add, size, integer(1)), {1, Value::largest_small}));
        then();
    };
    Path has_room = fork({Condition::equal, size, load(list, field::list_capacity)});
    checked(call(helper::grow_list, kind::any, {context_, list}), kind::none);
    forget(alias::sizes);
    add_item();
    resume(std::move(has_room));
    add_item();
}

void Builder::add_to_set(Node* set, int reg) {
    Node* const outcome = call(helper::add_to_set, kind::any, {context_, set, peek_boxed(reg)});
    checked(outcome, kind::none, true);
    forget(alias::keys);
}

// At a build_tuple: `table[x, y]` and `(x, y) in table` make no tuple. The two instructions are built as one.
bool Builder::try_passing_key() {
    const Instruction& at = now();
    const int next_index = scope_->index + 1;
    const Instruction& next = scope_->block.instructions[next_index];
    const Feedback& lookup = scope_->profile.feedback[next_index];
    const bool is_subscript =
        next.op == Op::get_item && next.c == at.a && next.has(Instruction::consumes_c) && lookup.b == kind::dict;
    const bool is_search = next.op == Op::jump_in && next.b == at.a && next.has(Instruction::consumes_b);
    if (at.c < 2 || at.c > 3 || (!is_subscript && !is_search) || lookup.has(Feedback::unusual) || is_cautious())
        return false;
    box_natural(scope_->base + (is_subscript ? next.b : next.c));
    Inputs arguments{context_, is_subscript ? expect(peek(next.b), kind::dict) : peek_boxed(next.c)};
    for (int index = 0; index < 3; ++index)
        arguments.push_back(index < at.c ? peek_boxed(at.b + index) : constant(Value()));
    Node* const answer = is_subscript ? call(helper::find_value_of_items, kind::any, std::move(arguments))
                                      : call(helper::contains_items, kind::any, std::move(arguments));
    guard_sure(answer);
    if (is_subscript) guard(!is(answer, Value()));
    // The items are dropped on each path, with what the second instruction takes.
    const auto drop_items = [&] {
        for (int reg = at.b; reg < at.b + at.c; ++reg) drop(reg);
    };
    move_to(next_index);
    if (is_subscript) {
        drop_items();
        finish(answer);
    } else {
        branch(is(answer, true_value), drop_items);
    }
    return true;
}

bool Builder::build_sequence(bool is_tuple) {
    const Instruction& at = now();
    if (is_tuple && at.c == 0) {
        finish(constant(empty_tuple()));
        return true;
    }
    if (is_tuple && (try_returning_items() || try_passing_key())) return true;
    if (at.c > helper::most_items) return false;
    Inputs arguments{context_};
    for (int reg = at.b; reg < at.b + at.c; ++reg) {
        arguments.push_back(peek_boxed(reg));
        own(slot(reg));
    }
    const void* const maker = is_tuple ? helper::tuple_maker(at.c) : helper::list_maker(at.c);
    Node* const made = checked(call_at(maker, kind::any, std::move(arguments)), is_tuple ? kind::tuple : kind::list);
    note_contents(made, is_tuple ? field::tuple_size : field::list_size, integer(at.c));
    for (int index = 0; index < at.c; ++index) {
        const Slot item = take(at.b + index);
        if (is_tuple) note_contents(made, field::tuple_item(index), item.value);
    }
    finish(made, Hold::owned);
    return true;
}

bool Builder::build_unpack() {
    const Instruction& at = now();
    Node* const source = peek(at.b);
    const Kinds kinds = likely(source, seen().b);
    if (!is_only(kinds, kind::tuple | kind::list)) return false;
    for_each_kind(source, kinds, [&](Kinds one) {
        guard_field(expect(source, one), one == kind::list ? field::list_size : field::tuple_size, integer(at.c));
        consume();
        for (int index = 0; index < at.c; ++index)
            put(at.a + index, {item_of(source, one, integer(index)), Hold::borrowed});
        go_on();
    });
    return true;
}

// Iteration.

bool Builder::build_iterate() {
    Node* const source = peek(now().b);
    const Kinds kinds = likely(source, seen().b);
    constexpr Kinds own_iterators = stepped_iterators | kind::generator;
    constexpr int most_kinds = 2;
    if (!is_only(kinds, sequences | kind::dict | kind::set | own_iterators) || std::popcount(kinds) > most_kinds)
        return false;
    for_each_kind(source, kinds, [&](Kinds one) {
        expect(source, one);
        if (may_be(one, own_iterators)) {
            finish(source);
            return;
        }
        const Kinds made = iterator_of(one);
        Node* const iterator = checked(call(helper::make_iterator, kind::any, {context_, source}), made);
        if (made != kind::other) {
            note_contents(iterator, field::iterator_sequence(one), source);
            note_contents(iterator, field::iterator_index, integer(0));
        }
        finish(iterator, Hold::owned);
    });
    return true;
}

// The path on which the iterator has run out is added to `ended`.
Builder::Step Builder::prepare_step(Node* iterator, Kinds one, std::vector<Path>& ended) {
    expect(iterator, one);
    if (one == kind::range_iterator) {
        Node* const remaining = load(iterator, field::range_remaining);
        ended.push_back(fork({Condition::not_equal, remaining, integer(0)}));
        Node* const next = load(iterator, field::range_next);
        learn(next, kind::small);
        return {iterator, one, remaining, next};
    }
    Node* const sequence = load(iterator, field::iterator_sequence(sequence_of(one)));
    guard(!is(sequence, Value()), ExitReason::expected);
    Node* const index = load(iterator, field::iterator_index);
    ended.push_back(fork({Condition::less, index, length_of(sequence, sequence_of(one))}));
    return {iterator, one, index, item_of(sequence, sequence_of(one), index)};
}

void Builder::commit(const Step& step) {
    if (step.kinds != kind::range_iterator) {
        store(step.iterator, field::iterator_index, compute(Operation::add, step.position, integer(1)));
        return;
    }
    store(step.iterator, field::range_next, compute(Operation::add, step.item, load(step.iterator, field::range_step)));
    store(step.iterator, field::range_remaining, compute(Operation::subtract, step.position, integer(1)));
}

void Builder::end_for_loop() {
    drop(now().b);
    go_on();
}

void Builder::step_through(Node* iterator, Kinds one) {
    std::vector<Path> ended;
    const Step step = prepare_step(iterator, one, ended);
    commit(step);
    put(now().a, {step.item, Hold::borrowed});
    go(scope_->index + now().branch.offset);
    resume(std::move(ended[0]));
    if (one != kind::range_iterator) {
        const Field walked = field::iterator_sequence(sequence_of(one));
        dying_.push_back(load(iterator, walked));
        store(iterator, walked, constant(Value()));
    }
    end_for_loop();
}

// `for a, b in enumerate(...)` and `zip(...)`, with no pair.
bool Builder::build_adapter_step(Node* iterator, const Type& type) {
    const int body = scope_->index + now().branch.offset;
    const Instruction& unpack = scope_->block.instructions[body];
    const bool is_zip = &type == &type_for<Zip>;
    const bool unpacks_pair =
        unpack.op == Op::unpack && unpack.c == 2 && unpack.b == now().a && unpack.has(Instruction::consumes_b);
    if (!unpacks_pair || seen().failures > 1 || !is_one_of(seen().a, stepped_iterators) ||
        (is_zip && !is_one_of(seen().c, stepped_iterators)))
        return false;
    guard({Condition::has_type, box(iterator), constant(type)});
    std::vector<Path> ended;
    Node* items[2] = {};
    if (is_zip) {
        Node* const sources = load(iterator, field::value(offsetof(Zip, sources), kind::tuple));
        guard_field(sources, field::tuple_size, integer(2));
        Node* const first = load(sources, field::tuple_item(0));
        Node* const second = load(sources, field::tuple_item(1));
        guard({Condition::not_equal, first, second});
        const Step steps[] = {prepare_step(first, seen().a, ended), prepare_step(second, seen().c, ended)};
        for (const Step& step : steps) commit(step);
        items[0] = steps[0].item;
        items[1] = steps[1].item;
    } else {
        const Field counter = field::value(offsetof(Enumerate, index), kind::value, alias::iterators);
        items[0] = expect(load(iterator, counter), kind::small);
        Node* const successor = compute(Operation::add, items[0], integer(1));
        narrow(successor);
        const Step step =
            prepare_step(load(iterator, field::value(offsetof(Enumerate, source), kind::value)), seen().a, ended);
        commit(step);
        store(iterator, counter, successor);
        items[1] = step.item;
    }
    put(unpack.a, {items[0], Hold::borrowed});
    put(unpack.a + 1, {items[1], Hold::borrowed});
    go(body + 1);
    for (Path& path : ended) {
        resume(std::move(path));
        end_adapter();
    }
    return true;
}

// How an adapter ends is left to its own code.
void Builder::end_adapter() {
    if (!allow_barrier()) return;
    sync();
    Node* const outcome = add(Operation::perform, Form::integer, {address(&live())},
                              reinterpret_cast<std::intptr_t>(performer_for(Op::for_next)));
    pass_barrier();
    // An interrupt's handler may have given the sequence more items.
    Path has_ended = fork({Condition::not_equal, outcome, integer(0)});
    note_effects(true);
    const int own_index = std::exchange(scope_->index, scope_->index + now().branch.offset);
    end_with_exit(ExitReason::expected);
    scope_->index = own_index;
    resume(std::move(has_ended));
    note_effects(false);
    go_on();
}

void Builder::step_quietly(Node* iterator, const Type& type) {
    guard({Condition::has_type, box(iterator), constant(type)});
    Node* const item = checked(call(helper::next_item, kind::any, {context_, iterator, held_finalizers()}), kind::any);
    Path has_ended = fork(!is(item, Value()));
    put(now().a, {item, Hold::owned});
    go(scope_->index + now().branch.offset);
    resume(std::move(has_ended));
    may_hold_finalizers_ = true;
    end_for_loop();
}

bool Builder::build_for_next() {
    Node* const iterator = peek(now().b);
    const Kinds kinds = likely(iterator, seen().b);
    const bool has_wide_text = may_be(kinds, kind::str_iterator) && is_cautious();
    if (is_only(kinds, stepped_iterators) && !has_wide_text) {
        for_each_kind(iterator, kinds, [&](Kinds one) { step_through(iterator, one); });
        return true;
    }
    if (kinds == kind::generator) return build_resume(iterator);
    if (kinds != kind::other || seen().targets.size() != 1 || seen().has(Feedback::unusual)) return false;
    const auto& type = seen().targets[0].found.value.as<Type>();
    if (&type == &type_for<Enumerate> || &type == &type_for<Zip>) return build_adapter_step(iterator, type);
    if (!helper::is_quiet_iterator(type)) return false;
    step_quietly(iterator, type);
    return true;
}

}  // namespace skerry::py::jit
