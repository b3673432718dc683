// `_queue`: SimpleQueue, whose `put` never waits and so is safe in a finalizer or a signal handler.
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "eval/vm/tasks/wait_target.hpp"

namespace skerry::py {
namespace {

struct Empty;

// A task that waits for an item. It lies on that task's stack.
struct Getter {
    interp::Task& task;
    Ref<> item;
    interp::Links<Getter> links;
};

// Getters wait only while it is empty, and are handed their items, so that a newcomer cannot overtake them.
//
// The items lie on two stacks. When `outgoing` is empty, `incoming` is turned over onto it, so each item moves once.
struct SimpleQueue : Object {
    void visit(Visitor& visit) {
        incoming.visit(visit);
        outgoing.visit(visit);
    }
    [[nodiscard]] Size size() const { return incoming.size() + outgoing.size(); }

    Vector<Ref<>> incoming;
    Vector<Ref<>> outgoing;  // oldest last
    interp::LinkedList<Getter> getters;
};

Status put(Context& cx, SimpleQueue& self, Value item) {
    offer_switch(cx);
    while (Getter* getter = self.getters.take_first()) {
        if (!getter->task.claim(0)) continue;
        getter->item = item;
        getter->task.wake();
        return ok;
    }
    return self.incoming.push(cx, item);
}

// Gives the item that it was handed. Empty at the deadline, or if items came while it answered an interrupt.
New<> wait_for_item(Context& cx, SimpleQueue& self, interp::Instant deadline) {
    Getter getter{*cx.task, {}, {}};
    const Waiting waiting(cx, target::Queue{&self}, deadline);
    const auto attempt = [&](const interp::Wait& wait) {
        if (self.size() > 0 || wait.expired()) return interp::timed_out;
        self.getters.insert(getter);
        const int outcome = interp::sleep(wait);
        self.getters.remove(getter);
        return outcome;
    };
    TRY(block(cx, deadline, interp::interrupted, attempt));
    return std::move(getter.item);
}

New<> get(Context& cx, SimpleQueue& self, bool blocks, Value timeout) {
    offer_switch(cx);
    interp::Instant deadline = interp::at_once;
    if (blocks) deadline = TRY(deadline_after(cx, timeout));
    if (self.size() == 0) {
        Ref<> item = TRY(wait_for_item(cx, self, deadline));
        if (!item.empty()) return item;
        if (self.size() == 0) return raise_with(cx, type_for<Empty>);
    }
    if (self.outgoing.empty()) {
        TRY(self.outgoing.reserve(cx, self.incoming.size()));
        while (!self.incoming.empty()) self.outgoing.push_reserved(self.incoming.pop());
    }
    return self.outgoing.pop();
}

void define_queue(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.generic();
    type.blank_constructor<SimpleQueue>();
    type.method("put(item, block=True, timeout=None)",
                [](Context& cx, SimpleQueue& self, Value item, Value, Value) { return put(cx, self, item); });
    type.method("put_nowait(item)", put);
    type.method("get(block=True, timeout=None)", get);
    type.method("get_nowait()", [](Context& cx, SimpleQueue& self) { return get(cx, self, false, none); });
    type.method("qsize()", [](Context&, SimpleQueue& self) { return self.size(); });
    type.method("empty()", [](Context&, SimpleQueue& self) { return self.size() == 0; });
}

const BuiltinError<Empty> empty_type{"_queue.Empty"};
const BuiltinType<SimpleQueue> queue_type{"_queue.SimpleQueue", define_queue};
const BuiltinModule queue_module{"_queue", [](ModuleBuilder& module) { module.add_types<Empty, SimpleQueue>(); }};

}  // namespace
}  // namespace skerry::py
