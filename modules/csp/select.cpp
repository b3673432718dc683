// csp.select: turns Python's cases into those of channels/, and the one that was performed into a result. A handle
// takes part as the channel that is closed when its job ends.
#include "modules/csp/select.hpp"

#include <array>

#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/simulated.hpp"

namespace skerry::py {
namespace {

using channels::Case;
using channels::Outcome;

constexpr Size few_cases = 3;

struct ClosedMarker;
// The base of a cluster's channels, which are written in Python.
struct Remote;

struct SelectState {
    std::uint64_t random = draw_weak_seed();
};

Value closed_marker() { return type_for<ClosedMarker>.dict->get_name("instance"_name); }

Result<channels::Selected> perform_one(Context& cx, std::span<Case> cases, interp::Instant deadline, bool priority) {
    const InCspCall waiting(cx, target::Select{cases.data(), cases.size()}, deadline);
    channels::Selected selected{};
    const auto attempt = [&](const interp::Wait& wait) {
        selected = channels::select(cases, wait, source_of_choice(cx, priority));
        return selected.outcome;
    };
    TRY(block(cx, deadline, Outcome::interrupted, attempt));
    return selected;
}

// What `select` gives with the index of the case that it performed.
New<> value_of_case(Context& cx, Value given, const Case& chosen, Outcome outcome) {
    if (chosen.sends) {
        TRY(conclude_operation(cx, outcome, *chosen.channel, ChannelAction::send));
        return none;
    }
    if (outcome == Outcome::closed) return completion_of(given) != nullptr ? given : closed_marker();
    TRY(conclude_operation(cx, outcome, *chosen.channel, ChannelAction::receive));
    return decode_message(cx, chosen.message);
}

New<> select(Context& cx, Values given, Value timeout, bool priority) {
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    interp::Charge for_cases;
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    if (is_limited && !for_cases.add(cx.heap, given.size() * sizeof(Case))) return raise_no_memory(cx);
    // The usual select allocates nothing.
    std::array<Case, few_cases> few;
    std::vector<Case> many(given.size() > few_cases ? given.size() : 0);
    const std::span<Case> cases(many.empty() ? few.data() : many.data(), given.size());
    for (Size index = 0; index < given.size(); ++index) {
        if (is_remote(given[index])) return select_with_remote(cx, "select", given, timeout, priority);
        TRY(read_case(cx, given[index], cases[index]));
    }
    offer_switch(cx);
    const channels::Selected selected = TRY(perform_one(cx, cases, deadline, priority));
    return result_of_select(cx, given, cases, selected);
}

void define_marker(TypeBuilder& type) {
    type.slots.repr = [](Context&, Value) -> New<Str> { return "csp.CLOSED"_name; };
    type.add("instance", make_as<Object>(type.cx, type.type));
}

void define_remote(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Object>();
}

void define_module(ModuleBuilder& module) {
    module.constant("CLOSED", closed_marker());
    module.function(
        "select(*cases, timeout=None, priority=False)\nPerforms exactly one case, and returns (index, value).", select);
}

const BuiltinType<ClosedMarker, Object> marker_type{"csp._Closed", define_marker};
const BuiltinType<Remote, Object> remote_type{"_pools.Remote", define_remote};
const BuiltinModule csp_module{"csp", define_module};
const BuiltinModule pools_module{"_pools", [](ModuleBuilder& module) { module.add_type<Remote>(); }};

}  // namespace

bool is_remote(Value given) {
    return !is<ChannelObject>(given) && given.is_object() && given.object().type->native == &type_for<Remote>;
}

New<> select_with_remote(Context& cx, const char* form, Values given, Value timeout, bool priority) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.cluster.selecting", form));
    const Ref<Tuple> cases = TRY(tuple_from(cx, given));
    return call(cx, implementation, cases, timeout, Value::boolean(priority));
}

Status read_case(Context& cx, Value given, Case& entry) {
    const Tuple* pair = cast<Tuple>(given);
    if (pair != nullptr && pair->size == 2 && is<ChannelObject>((*pair)[0])) {
        entry.sends = true;
        entry.channel = (*pair)[0].as<ChannelObject>().channel.get();
        entry.message = TRY(encode_for_channel(cx, *entry.channel, (*pair)[1]));
        return ok;
    }
    const ChannelObject* source = cast<ChannelObject>(given);
    entry.sends = false;
    entry.channel = source != nullptr ? source->channel.get() : completion_of(given);
    if (entry.channel != nullptr || given.is_none()) return ok;
    if (pair != nullptr && pair->size == 2 && is_remote((*pair)[0]))
        return raise<TypeError>(cx, "a select can receive from a cluster's channel, but cannot send on one");
    return raise<TypeError>(cx, "a case must be a channel, a (channel, value) pair, a handle or None, not {}",
                            type_name(given));
}

std::uint64_t* source_of_choice(Context& cx, bool priority) {
    return priority ? nullptr : &cx.interpreter.state<SelectState>().random;
}

New<> result_of_select(Context& cx, Values given, std::span<const Case> cases, channels::Selected selected) {
    if (selected.outcome == Outcome::timed_out) return raise<TimeoutError>(cx, "timed out waiting in a select");
    const int index = selected.index;
    return pack(cx, index, value_of_case(cx, given[index], cases[index], selected.outcome));
}

}  // namespace skerry::py
