// The registers, and who has the counts on their values.
#include <algorithm>

#include "eval/compile/operands.hpp"
#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {

bool Builder::may_hold_object(const Slot& slot) const {
    if (slot.hold == Hold::vacant) return false;
    return slot.value != nullptr ? may_be_object(slot.value) : may_be(slot.kinds, kind::object);
}

// Only the real frame, whose base is zero, has slots that are stored.
Node* Builder::value_in(int index) {
    Slot& found = state_.slots[index];
    if (found.hold == Hold::vacant) return constant(Value());
    if (found.value == nullptr) found.value = load(frame_, field::frame_register(index, found.kinds));
    return found.value;
}

Node* Builder::peek_boxed(int reg) {
    Node* const value = peek(reg);
    narrow(value);
    return box(value);
}

// Leaves the register vacant. What it gives is owned or borrowed.
Slot Builder::take(int reg) {
    Slot taken{peek(reg), slot(reg).hold};
    const bool is_object = may_be_object(taken.value);
    if (taken.hold == Hold::stored && is_object) {
        initialize(frame_, field::frame_register(reg), constant(Value()));
        taken.hold = Hold::owned;
    }
    if (!is_object) taken.hold = Hold::borrowed;
    slot(reg) = {};
    last_snapshot_ = nullptr;
    return taken;
}

Slot Builder::claim(int reg, bool is_taken) { return is_taken ? take(reg) : Slot{peek(reg), Hold::borrowed}; }

void Builder::drop(int reg) {
    const Slot taken = take(reg);
    if (taken.hold == Hold::owned) dying_.push_back(taken.value);
}

// Drops whatever the instruction takes and has not yet taken.
void Builder::consume() {
    for (const compile::RegisterUse& use : compile::uses_of(now())) {
        for (int reg = use.first; use.access == compile::Access::take && reg < use.end(); ++reg) drop(reg);
    }
}

void Builder::put(int reg, Slot contents) {
    drop(reg);
    if (!may_be_object(contents.value)) contents.hold = Hold::borrowed;
    slot(reg) = contents;
}

// Gives the value with a count, to be stored somewhere.
Node* Builder::keep(Slot contents) {
    if (contents.hold == Hold::borrowed) retain(contents.value);
    return contents.value;
}

void Builder::own(Slot& contents) {
    if (contents.hold != Hold::borrowed || !may_be_object(contents.value)) return;
    retain(contents.value);
    contents.hold = Hold::owned;
    last_snapshot_ = nullptr;
}

// Before anything that may free an object: a borrowed value needs a count, unless some slot has one on it.
void Builder::protect_borrowed() {
    for (Slot& borrower : state_.slots) {
        if (borrower.hold != Hold::borrowed || !may_be_object(borrower.value) || borrower.value->is_lasting) continue;
        const auto is_lender = [&](const Slot& other) {
            return other.value == borrower.value && other.hold >= Hold::owned;
        };
        if (std::ranges::none_of(state_.slots, is_lender)) own(borrower);
    }
}

void Builder::release_dying() {
    // A count that one slot gives up may simply pass to another.
    std::erase_if(dying_, [&](const Node* value) {
        if (value->is_immortal || !may_be_object(value)) return true;
        const auto is_heir = [&](const Slot& other) { return other.value == value && other.hold == Hold::borrowed; };
        const auto heir = std::ranges::find_if(state_.slots, is_heir);
        if (heir == state_.slots.end()) return false;
        heir->hold = Hold::owned;
        return true;
    });
    last_snapshot_ = nullptr;
    if (dying_.empty()) return;
    protect_borrowed();
    constexpr Kinds harmless =
        kind::unboxed | kind::big | kind::range_iterator;  // they are never watched, and hold nothing
    for (Node* value : std::exchange(dying_, {})) {
        release(value);
        if (!is_within(kinds_of(value), harmless | kind::str)) may_hold_finalizers_ = true;
    }
}

// Only arithmetic knows of naturals. Boxing one may allocate, so it is done in its slot, before anything has happened.
void Builder::box_natural(int index) {
    Node* const value = state_.slots[index].value;
    if (value == nullptr || value->form != Form::natural) return;
    Node* const boxed = checked(call(helper::make_natural, kind::any, {context_, value}), kind::integer);
    state_.slots[index] = {boxed, Hold::owned};
    last_snapshot_ = nullptr;
}

void Builder::box_operands() {
    for (const compile::RegisterUse& use : compile::uses_of(now())) {
        for (int reg = use.first; use.reads() && reg < use.end(); ++reg) box_natural(scope_->base + reg);
    }
}

void Builder::narrow_slots() {
    for (int index = 0; index < std::ssize(state_.slots); ++index) {
        box_natural(index);
        if (state_.slots[index].is_pending()) narrow(state_.slots[index].value);
    }
}

// For a slot of the real frame, whose value has been narrowed.
void Builder::flush(int index) {
    Slot& pending = state_.slots[index];
    if (!pending.is_pending()) return;
    initialize(frame_, field::frame_register(index), keep(pending));
    pending.hold = Hold::stored;
    last_snapshot_ = nullptr;
}

// After narrow_slots.
void Builder::sync() {
    for (int index = 0; index < std::ssize(state_.slots); ++index) flush(index);
}

// No Python code can change the registers of a frame that is running, so their kinds are still known.
void Builder::pass_barrier() {
    for (Slot& each : state_.slots) {
        if (each.value == nullptr) continue;
        if (each.value->is_constant()) {
            // Its class may have let it go, so it is no longer lasting.
            const bool is_counted = may_be_object(each.value) && !each.value->is_immortal;
            if (is_counted)
                each.value = unseen_constant(Value::from_bits(each.value->number), each.value->kinds, false, false);
            continue;
        }
        each.kinds = plan_of(each).kinds;
        each.value = nullptr;
    }
    state_.known.clear();
    state_.facts.clear();
    ++barriers_;
    state_.barrier = barriers_;
    last_snapshot_ = nullptr;
}

// For a way in that the dispatch loop may have come to by any path.
void Builder::assume_nothing(int index) {
    const Code& code = root_.code;
    const Flow::Registers& filled = root_.flow().filled_before(index);
    state_.slots.assign(code.register_count, {});
    for (int reg = 0; reg < code.register_count; ++reg) {
        if (reg < code.variable_count || filled[reg]) state_.slots[reg].hold = Hold::stored;
    }
    pass_barrier();
}

// Puts a register's value in a place that owns its old one. Where only numbers are stored, so it is likely that only
// numbers were. Knowing that saves protecting what is borrowed.
void Builder::overwrite(Node* base, Field field, Node* index, int reg, bool is_taken) {
    Node* const value = peek(reg);
    narrow(value);
    Node* const old = load(base, field, index);
    const compile::OpcodeInfo& info = compile::info_of(now().op);
    Kinds stored = info.payload == compile::Payload::global ? seen().a : seen().b;
    if (now().op == Op::set_item) stored = seen().c;
    const bool is_likely_unboxed = is_within(likely(value, stored), kind::number | kind::boolean);
    if (is_likely_unboxed && !is_cautious() && !seen().has(Feedback::replaces_object))
        guard(!has_kind(old, kind::object));
    store(base, field, keep(claim(reg, is_taken)), index);
    dying_.push_back(old);
}

const Snapshot* Builder::snapshot(ExitReason reason) {
    const Snapshot* const last = last_snapshot_;
    if (last != nullptr && last->reason == reason && last->blamed == place_) return last;
    Snapshot& made = graph_.add_snapshot();
    made.reason = reason;
    made.blamed = place_;
    for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
        // A frame that waits for another stands at the last cell of its instruction.
        const int cells = scope == scope_ ? 1 : compile::size_of(scope->block.instructions[scope->index].op);
        const Scope* const parent = scope->parent;
        const compile::Register result = parent != nullptr ? parent->block.instructions[parent->index].a : 0;
        made.frames.insert(made.frames.begin(), {scope->base, scope->index + cells - 1, scope->caller, result});
    }
    for (int index = 0; index < std::ssize(state_.slots); ++index) {
        const Slot& each = state_.slots[index];
        if (!each.is_pending()) continue;
        const bool is_in_new_frame = index >= root_.code.register_count;
        if (is_in_new_frame && each.value->kinds == kind::empty) continue;
        made.entries.push_back({each.value, index, each.hold == Hold::owned});
    }
    last_snapshot_ = &made;
    return &made;
}

}  // namespace skerry::py::jit
