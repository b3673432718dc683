// Where paths meet: after a branch, and at the header of a loop. A plan for each slot is widened until it suits every
// path, and each path is then made to conform to it.
#include <algorithm>

#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {
namespace {

constexpr int longest_peeled_loop = 150;
constexpr int deepest_loop = 20;  // with those that are inlined. It bounds the stack that building takes.

bool keeps_object_in_frame(const SlotPlan& plan) {
    return plan.hold == Hold::stored && may_be(plan.kinds, kind::object);
}

Hold joined_hold(const SlotPlan& left, const SlotPlan& right) {
    if (left.hold == right.hold) return left.hold;
    if (keeps_object_in_frame(left) || keeps_object_in_frame(right)) return Hold::stored;
    if (left.hold == Hold::vacant || right.hold == Hold::vacant) return std::max(left.hold, right.hold);
    return left.hold == Hold::owned || right.hold == Hold::owned ? Hold::owned : Hold::borrowed;
}

SlotPlan join(const SlotPlan& left, const SlotPlan& right, bool have_same_value) {
    SlotPlan joined{joined_hold(left, right), left.form,
                    left.varies || right.varies || !have_same_value || left.form != right.form,
                    left.kinds | right.kinds};
    if (joined.hold == Hold::vacant) return left;
    if (!joined.varies) return joined;
    joined.form = Form::tagged;
    if (joined.kinds == kind::small) joined.form = Form::integer;
    if (joined.kinds == kind::real) joined.form = Form::real;
    if (left.form == Form::natural && right.form == Form::natural) joined.form = Form::natural;
    // What is in the frame is as easily loaded again, unless it would have to be unboxed too.
    const bool is_unboxed_on_both =
        joined.form != Form::tagged && left.form == joined.form && right.form == joined.form;
    if (joined.hold == Hold::stored && !is_unboxed_on_both) joined.form = Form::none;
    return joined;
}

bool has_phi(const SlotPlan& plan) { return plan.varies && plan.form != Form::none; }

// A float that stays in a machine register is not tested on its way.
bool may_be_nan(const SlotPlan& plan) { return plan.form == Form::real && plan.hold != Hold::stored; }

void keep_common(State& merged, const State& other) {
    std::erase_if(merged.known,
                  [&](const Known& known) { return std::ranges::find(other.known, known) == other.known.end(); });
    for (Fact& fact : merged.facts) {
        const auto same = std::ranges::find(other.facts, fact.value, &Fact::value);
        fact.kinds |= same != other.facts.end() ? same->kinds : kind::any;
    }
    std::erase_if(merged.facts, [](const Fact& fact) { return is_within(fact.value->kinds, fact.kinds); });
    merged.barrier = std::max(merged.barrier, other.barrier);
}

}  // namespace

// An unboxed number counts as narrow, since it will be by the time that it is boxed.
SlotPlan Builder::plan_of(const Slot& slot) const {
    if (slot.hold == Hold::vacant) return {Hold::vacant, Form::none, true, kind::unboxed};
    if (slot.value == nullptr) return {slot.hold, Form::none, true, slot.kinds};
    const Form form = slot.value->form;
    if (form == Form::tagged) return {slot.hold, form, false, kinds_of(slot.value)};
    if (form == Form::natural) return {Hold::owned, form, false, kind::integer};
    return {slot.hold, form, false, form == Form::integer ? kind::small : kind::real};
}

std::vector<SlotPlan> Builder::plans_of_path() const {
    std::vector<SlotPlan> plans;
    plans.reserve(state_.slots.size());
    for (const Slot& each : state_.slots) plans.push_back(plan_of(each));
    return plans;
}

// So that they suit this path too. `first` are the slots that they were first made for.
void Builder::widen(std::vector<SlotPlan>& plans, const std::vector<Slot>& first) const {
    for (std::size_t index = 0; index < plans.size(); ++index) {
        const Slot& own = state_.slots[index];
        plans[index] = join(plans[index], plan_of(own), own.value == first[index].value);
    }
}

// Gives the input for the plan's phi, if it has one.
Node* Builder::conform(int index, const SlotPlan& plan) {
    if (plan.form == Form::natural) return plan.varies ? value_in(index) : nullptr;
    box_natural(index);
    const bool must_store = plan.hold == Hold::stored && state_.slots[index].hold != Hold::stored;
    const bool must_be_narrow = must_store || (plan.varies && !may_be_nan(plan));
    if (state_.slots[index].is_pending() && must_be_narrow) narrow(state_.slots[index].value);
    if (must_store) flush(index);
    if (plan.hold == Hold::owned) own(state_.slots[index]);
    if (!has_phi(plan)) return nullptr;
    Node* const value = value_in(index);
    return plan.form == Form::tagged ? box(value) : unbox(value, plan.form);
}

void Builder::conform_and_jump(Block& target, const std::vector<SlotPlan>& plans) {
    std::vector<Node*> inputs;
    for (int index = 0; index < std::ssize(plans); ++index) {
        if (Node* const input = conform(index, plans[index])) inputs.push_back(input);
    }
    if (!is_live()) return;
    for (std::size_t which = 0; which < inputs.size(); ++which) target.phis[which]->inputs.push_back(inputs[which]);
    jump_to(target);
}

Block* Builder::start_merge(const std::vector<SlotPlan>& plans) {
    Block* const merge = new_block();
    for (const SlotPlan& plan : plans) {
        if (!has_phi(plan)) continue;
        Node& phi = graph_.add_node(Operation::phi, plan.form);
        phi.block = merge;
        phi.kinds = plan.kinds;
        phi.origin = place_;
        if (plan.form == Form::integer) as_small(&phi);
        if (may_be_nan(plan)) phi.kinds |= kind::other;
        merge->phis.push_back(&phi);
    }
    return merge;
}

void Builder::adopt_plans(const Block& merge, const std::vector<SlotPlan>& plans) {
    auto phi = merge.phis.begin();
    for (std::size_t index = 0; index < plans.size(); ++index) {
        Slot& each = state_.slots[index];
        each.hold = plans[index].hold;
        each.kinds = plans[index].kinds;
        if (plans[index].varies) each.value = has_phi(plans[index]) ? *phi++ : nullptr;
    }
    last_snapshot_ = nullptr;
}

void Builder::wait_at(int index) {
    scope_->waiting.push_back({suspend(), index, arrivals_});
    ++arrivals_;
}

std::vector<Builder::Arrival> Builder::take_arrivals(int index) {
    std::vector<Arrival> taken;
    for (Arrival& arrival : scope_->waiting) {
        if (arrival.index == index) taken.push_back(std::move(arrival));
    }
    std::erase_if(scope_->waiting, [&](const Arrival& arrival) { return arrival.index == index; });
    return taken;
}

// Joins the paths that wait at this instruction, and goes on from there. False if there are none.
bool Builder::gather(int index) {
    const auto latest = std::ranges::find(scope_->waiting.rbegin(), scope_->waiting.rend(), index, &Arrival::index);
    if (latest == scope_->waiting.rend()) return false;
    move_to(index);
    resume(std::move(latest->path));
    scope_->waiting.erase(std::next(latest).base());
    std::vector<Arrival> arrivals = take_arrivals(index);
    if (arrivals.empty()) return true;
    std::vector<SlotPlan> plans = plans_of_path();
    State merged = state_;
    for (Arrival& other : arrivals) {
        std::swap(state_, other.path.state);
        widen(plans, merged.slots);
        keep_common(merged, state_);
        std::swap(state_, other.path.state);
    }
    Block* const merge = start_merge(plans);
    conform_and_jump(*merge, plans);
    for (Arrival& other : arrivals) {
        resume(std::move(other.path));
        conform_and_jump(*merge, plans);
    }
    resume({merge->predecessors.empty() ? nullptr : merge, std::move(merged)});
    adopt_plans(*merge, plans);
    return is_live();
}

// The paths that have come round to the header either bear its guesses out, or teach better ones.
void Builder::close_loop(const LoopRange& loop, Block& header, const State& assumed,
                         const std::vector<SlotPlan>& plans) {
    LoopGuess& guess = lessons_.loops[{scope_->id, loop.last}];
    for (Arrival& arrival : take_arrivals(loop.header)) {
        move_to(loop.header);
        resume(std::move(arrival.path));
        std::vector<SlotPlan> widened = plans;
        widen(widened, assumed.slots);
        if (widened != plans) {
            has_learnt = true;
            if (guess.slots.empty()) guess.slots = widened;
            for (std::size_t index = 0; index < plans.size(); ++index)
                guess.slots[index] = join(guess.slots[index], widened[index], true);
        }
        if (state_.barrier != assumed.barrier && !std::exchange(guess.has_barrier, true)) has_learnt = true;
        for (const Known& known : assumed.known) {
            if (known.aliases == alias::fixed || std::ranges::find(state_.known, known) != state_.known.end()) continue;
            guess.changed |= known.aliases;
            has_learnt = true;
        }
        if (has_learnt) {
            end_with_exit(ExitReason::expected);
        } else {
            conform_and_jump(header, plans);
        }
    }
}

void Builder::build_loop(const LoopRange& loop) {
    if (loop_depth_ == deepest_loop) {
        refusal = "its loops are nested too deeply";
        return;
    }
    const LoopGuess& guess = lessons_.loops[{scope_->id, loop.last}];
    const bool is_peeled = loop.is_innermost && !guess.has_barrier && loop.last - loop.first <= longest_peeled_loop;
    if (is_peeled) build_round(loop);
    if (has_stopped() || !gather(loop.header)) return;
    std::vector<SlotPlan> plans = plans_of_path();
    for (std::size_t index = 0; index < guess.slots.size(); ++index)
        plans[index] = join(plans[index], guess.slots[index], true);
    ++loop_depth_;
    Block* const header = start_merge(plans);
    conform_and_jump(*header, plans);
    if (!header->predecessors.empty()) {
        block_ = header;
        adopt_plans(*header, plans);
        forget(guess.changed);
        if (guess.has_barrier) {
            state_.known.clear();
            ++barriers_;
            state_.barrier = barriers_;
        }
        const State assumed = state_;
        wait_at(loop.header);
        build_round(loop);
        if (!has_stopped()) close_loop(loop, *header, assumed, plans);
    }
    --loop_depth_;
}

}  // namespace skerry::py::jit
