// `_queue`: SimpleQueue, whose `put` never waits and so is safe in a finalizer or a signal handler.
#include "eval/object/prelude.hpp"
#include "eval/vm/blocking.hpp"

namespace skerry::py {
namespace {

struct Empty;

struct SimpleQueue : Object {
    void visit(Visitor& visit) {
        incoming.visit(visit);
        outgoing.visit(visit);
    }
    [[nodiscard]] Size size() const { return incoming.size() + outgoing.size(); }

    Vector<Ref<>> incoming;
    Vector<Ref<>> outgoing;  // oldest last
    interp::WaitQueue getters;
};

Status put(Context& cx, SimpleQueue& self, Value item) {
    TRY(self.incoming.push(cx, item));
    self.getters.wake_one();
    return ok;
}

New<> get(Context& cx, SimpleQueue& self, bool blocks, Value timeout) {
    const interp::Instant deadline = blocks ? TRY(deadline_after(cx, timeout)) : interp::at_once;
    while (self.size() == 0) {
        if (!TRY(wait_in(cx, self.getters, deadline)) && self.size() == 0) return raise_with(cx, type_for<Empty>);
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
