// aiter and anext.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py {
namespace {

// What `anext(iterator, default)` gives. It stands in for the iterator's own awaitable, and turns the end of the
// iteration into the default.
struct DefaultedNext : Object {
    void visit(Visitor& visit) {
        visit(awaitable);
        visit(fallback);
    }

    Ref<> awaitable;  // once started, the iterator that awaiting it gave
    Ref<> fallback;
    bool started = false;
};

Status start(Context& cx, DefaultedNext& self) {
    if (self.started) return ok;
    const Ref<> awaitable = self.awaitable;
    self.awaitable = TRY(awaitable_iterator(cx, awaitable));
    self.started = true;
    return ok;
}

New<> forward(Context& cx, DefaultedNext& self, Str& name, Values arguments) {
    TRY(start(cx, self));
    const Ref<> method = TRY(get_attribute(cx, self.awaitable, name));
    New<> result = call_unpacked(cx, method, arguments, nullptr);
    if (result.failed() && catch_error<StopAsyncIteration>(cx)) return raise_stop_iteration(cx, self.fallback);
    return result;
}

// A plain iterator has no `send`, and a coroutine has no `__next__`.
New<> send(Context& cx, DefaultedNext& self, Values arguments) {
    TRY(start(cx, self));
    const bool sends_none = arguments.size() == 1 && arguments[0].is_none();
    if (sends_none && !is_exactly<Coroutine>(self.awaitable)) return forward(cx, self, "__next__"_name, {});
    return forward(cx, self, "send"_name, arguments);
}

New<> throw_in(Context& cx, DefaultedNext& self, Values arguments) {
    return forward(cx, self, "throw"_name, arguments);
}
New<> close(Context& cx, DefaultedNext& self, Values arguments) { return forward(cx, self, "close"_name, arguments); }
New<> next(Context& cx, Value self) { return send(cx, self.as<DefaultedNext>(), Values(&none, 1)); }

void define_defaulted_next(TypeBuilder& type) {
    type.iterator(next);
    type.slots.await = iterate_self;
    type.method("send(*args)", send);
    type.method("throw(*args)", throw_in);
    type.method("close(*args)", close);
}

New<> aiter(Context& cx, Value iterable) {
    const UnarySlot begin = type_of(iterable).slots.async_iterate;
    if (begin == nullptr) return raise<TypeError>(cx, "'{}' object is not an async iterable", type_name(iterable));
    Ref<> iterator = TRY(begin(cx, iterable));
    if (type_of(iterator).slots.async_next == nullptr)
        return raise<TypeError>(cx, "aiter() returned not an async iterator of type '{}'", type_name(iterator));
    return iterator;
}

New<> anext(Context& cx, Value iterator, Value fallback) {
    const UnarySlot step = type_of(iterator).slots.async_next;
    if (step == nullptr) return raise<TypeError>(cx, "'{}' object is not an async iterator", type_name(iterator));
    if (fallback.empty()) return step(cx, iterator);
    Ref<DefaultedNext> made = TRY(make<DefaultedNext>(cx));
    made->awaitable = TRY(step(cx, iterator));
    made->fallback = fallback;
    return made;
}

void define_functions(ModuleBuilder& module) {
    module.function("aiter(async_iterable, /)", aiter);
    module.function("anext(aiterator, default=<absent>, /)", anext);
}

const BuiltinType<DefaultedNext> defaulted_type{"anext_awaitable", define_defaulted_next};
const BuiltinModule builtins_module{"builtins", define_functions};

}  // namespace
}  // namespace skerry::py
