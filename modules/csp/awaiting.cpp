// The asyncio forms of channels, handles and select. Each makes an Operation, which is a channels::Standby with what
// its result is made from, and gives the coroutine of _skerry/awaiting.py that carries it out.
#include <cerrno>

#include "channels/standby.hpp"
#include "modules/csp/job.hpp"
#include "modules/csp/select.hpp"

namespace skerry::py {
namespace {

using channels::Case;
using channels::Outcome;

struct DoorbellObject : Object {
    std::shared_ptr<channels::Doorbell> doorbell;
};

// The members are destroyed from the last up, so the channels outlive the messages, and those the Standby.
struct Choice {
    explicit Choice(Size count) : cases(count), standby(cases) {}

    interp::Charge charge;
    std::vector<std::shared_ptr<channels::Channel>> held;  // since the collector may clear `given` first
    std::vector<Case> cases;
    channels::Standby standby;
};

enum class Form : std::uint8_t { send, receive, iterate, join, select };

struct Operation : Object {
    void visit(Visitor& visit) { visit(given); }

    Ref<Tuple> given;                // the channel or handle of each case, or None
    std::unique_ptr<Choice> choice;  // null once the result has been given
    channels::Selected selected{Outcome::timed_out};
    Form form = Form::select;
    bool priority = false;
};

bool is_decided(const Operation& self) { return self.selected.outcome != Outcome::timed_out; }

bool attempt(Context& cx, Operation& self, DoorbellObject* bell) {
    if (is_decided(self) || self.choice == nullptr) return true;
    std::uint64_t* const random = source_of_choice(cx, self.priority);
    self.selected = self.choice->standby.attempt(*cx.task, random, bell != nullptr ? bell->doorbell : nullptr);
    return is_decided(self);
}

bool withdraw(Context& /*cx*/, Operation& self) {
    if (!is_decided(self) && self.choice != nullptr) self.selected = self.choice->standby.withdraw();
    return is_decided(self);
}

New<> result_of_join(Context& cx, Handle& handle, Outcome outcome) {
    if (outcome != Outcome::closed) return raise<RuntimeError>(cx, "the job has not finished");
    return join_handle(cx, handle, none);
}

New<> result(Context& cx, Operation& self) {
    withdraw(cx, self);
    const std::unique_ptr<Choice> choice = std::move(self.choice);
    const Ref<Tuple> given = self.given;
    if (choice == nullptr || given.empty()) return raise<RuntimeError>(cx, "the result has been taken already");
    if (self.form == Form::select) return result_of_select(cx, given->values(), choice->cases, self.selected);
    const Outcome outcome = self.selected.outcome;
    if (self.form == Form::join) return result_of_join(cx, (*given)[0].as<Handle>(), outcome);
    if (self.form == Form::iterate && outcome == Outcome::closed) return raise_with(cx, type_for<StopAsyncIteration>);
    const Case& only = choice->cases.front();
    TRY(conclude_operation(cx, outcome, *only.channel, only.sends ? ChannelAction::send : ChannelAction::receive));
    if (only.sends) return none;
    return decode_message(cx, only.message);
}

// For a case that `read_case` has accepted.
Value subject_of(Value given) { return is<Tuple>(given) ? given.as<Tuple>()[0] : given; }

std::shared_ptr<channels::Channel> hold_channel(Value subject) {
    if (is<ChannelObject>(subject)) return subject.as<ChannelObject>().channel;
    if (subject.is_none()) return nullptr;
    return {subject.as<Handle>().job, completion_of(subject)};
}

// The values to be sent are copied now, as in the blocking forms, and not when the coroutine first runs.
New<> start(Context& cx, Form form, Values given, Value timeout, bool priority = false) {
    TRY(deadline_after(cx, timeout));
    const Ref<> perform = TRY(import_attribute(cx, "_skerry.awaiting", "perform"));
    const Ref<Operation> operation = TRY(make<Operation>(cx));
    const Ref<List> subjects = TRY(make<List>(cx));
    auto choice = std::make_unique<Choice>(given.size());
    const std::size_t size = sizeof(Choice) + given.size() * (sizeof(Case) + sizeof(choice->held[0]));
    if (!choice->charge.add(cx.heap, size)) return raise_no_memory(cx);
    for (Size index = 0; index < given.size(); ++index) {
        TRY(read_case(cx, given[index], choice->cases[index]));
        const Value subject = subject_of(given[index]);
        TRY(subjects->append(cx, subject));
        choice->held.push_back(hold_channel(subject));
    }
    choice->standby.ticket = identity_of(operation);
    operation->given = TRY(tuple_from(cx, subjects->items.values()));
    operation->choice = std::move(choice);
    operation->form = form;
    operation->priority = priority;
    return call(cx, perform, operation, timeout);
}

New<> start_one(Context& cx, Form form, Value given, Value timeout = none) {
    return start(cx, form, {&given, 1}, timeout);
}

New<> send_async(Context& cx, ChannelObject& self, Value value, Value timeout) {
    const Ref<Tuple> pair = TRY(tuple_of(cx, self, value));
    return start_one(cx, Form::send, pair, timeout);
}

New<> await_handle(Context& cx, Value self) {
    if (self.as<Handle>().job.get() == cx.task) return raise<RuntimeError>(cx, "a task cannot join itself");
    const Ref<> coroutine = TRY(start_one(cx, Form::join, self));
    return call_method(cx, coroutine, "__await__"_name);
}

New<> select_async(Context& cx, Values given, Value timeout, bool priority) {
    for (const Value each : given) {
        if (is_remote(each)) return select_with_remote(cx, "select_async", given, timeout, priority);
    }
    return start(cx, Form::select, given, timeout, priority);
}

New<> create_doorbell(Context& cx, Type& /*type*/) {
    Ref<DoorbellObject> made = TRY(make<DoorbellObject>(cx));
    made->doorbell = std::make_shared<channels::Doorbell>();
    if (made->doorbell->descriptor() < 0) return raise_os_error(cx, errno);
    return made;
}

New<> answer_doorbell(Context& cx, DoorbellObject& self) {
    Ref<List> tickets = TRY(make<List>(cx));
    for (const std::uint64_t ticket : self.doorbell->answer()) {
        const Ref<> number = TRY(make_int(cx, ticket));
        TRY(tickets->append(cx, number));
    }
    return tickets;
}

void define_operation(TypeBuilder& type) {
    type.method("attempt(doorbell, /)\nTrue if it is decided. If not, it will ring the doorbell, unless that is None.",
                attempt);
    type.method("withdraw()\nTrue if it is too late: the operation has happened.", withdraw);
    type.method("result()\nWhat the blocking form would give or raise. Undecided counts as timed out.", result);
}

void define_doorbell(TypeBuilder& type) {
    type.constructor("()", create_doorbell);
    type.method("fileno()", [](Context&, DoorbellObject& self) { return self.doorbell->descriptor(); });
    type.method("answer()\nThe ids of the operations that have rung.", answer_doorbell);
}

void add_to_channel(TypeBuilder& type) {
    type.method("send_async(value, timeout=None)\nCopies the value now, and gives a coroutine that sends it.",
                send_async);
    type.method(
        "recv_async(timeout=None)\nGives a coroutine that waits for a message.",
        [](Context& cx, ChannelObject& self, Value timeout) { return start_one(cx, Form::receive, self, timeout); });
    type.slots.async_iterate = iterate_self;
    type.slots.async_next = [](Context& cx, Value self) { return start_one(cx, Form::iterate, self); };
}

void add_to_csp(ModuleBuilder& module) {
    module.function("select_async(*cases, timeout=None, priority=False)\nGives a coroutine that does as `select` does.",
                    select_async);
}

const BuiltinType<Operation> operation_type{"_pools.Operation", define_operation};
const BuiltinType<DoorbellObject> doorbell_type{"_pools.Doorbell", define_doorbell};
const BuiltinMethods<ChannelObject> channel_methods{add_to_channel};
const BuiltinMethods<Handle> handle_methods{[](TypeBuilder& type) { type.slots.await = await_handle; }};
const BuiltinModule csp_module{"csp", add_to_csp};
const BuiltinModule pools_module{"_pools", [](ModuleBuilder& module) { module.add_type<DoorbellObject>(); }};

}  // namespace
}  // namespace skerry::py
