// Asynchronous generators, the awaitables that drive them, and `aiter` and `anext`.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py {
namespace {

// One `asend`, `athrow` or `aclose`.
struct Step : Object {
    enum class Kind : std::uint8_t { send, throw_in, close };
    void visit(Visitor& visit) {
        visit(generator);
        visit(argument);
    }

    Ref<Generator> generator;
    Ref<> argument;
    Kind kind;
    bool started = false;
    bool done = false;
};
struct ThrowStep;

// `anext(iterator, default)`.
struct DefaultedNext : Object {
    void visit(Visitor& visit) {
        visit(awaitable);
        visit(fallback);
    }

    Ref<> awaitable;
    Ref<> fallback;
    bool started = false;
};

New<> make_step(Context& cx, Generator& generator, Step::Kind kind, Value argument) {
    if (!std::exchange(generator.hooked, true)) {
        const auto& hooks = cx.state<AsyncGeneratorHooks>();
        generator.finalizer = hooks.finalizer;
        if (!hooks.first_iteration.empty()) TRY(call(cx, Ref<>(hooks.first_iteration), generator));
    }
    Ref<Step> step = TRY(make_as<Step>(cx, kind == Step::Kind::send ? type_for<AsyncStep> : type_for<ThrowStep>));
    step->generator.start(generator);
    step->argument.start(argument);
    step->kind = kind;
    return step;
}

// An `await` inside the generator passes through. Anything else ends the step. Given `has_item`, it sets that and gives
// the item, instead of raising StopIteration.
New<> settle(Context& cx, Step& step, New<> outcome, bool* has_item = nullptr) {
    Generator& generator = *step.generator;
    const bool finished = generator.state == Generator::State::finished;
    if (!outcome.failed() && !finished && !generator.yielded_item) return outcome;
    step.done = true;
    generator.in_use = false;
    generator.closed = generator.closed || finished;
    if (step.kind != Step::Kind::close) {
        Ref<> item = TRY(outcome);
        if (!finished && has_item != nullptr) return *has_item = true, std::move(item);
        return finished ? raise_with(cx, type_for<StopAsyncIteration>) : raise_stop_iteration(cx, item);
    }
    if (outcome.failed() && !catch_error<GeneratorExit>(cx) && !catch_error<StopAsyncIteration>(cx)) return Raised{};
    return finished ? raise_stop_iteration(cx, none) : raise<RuntimeError>(cx, "async generator ignored GeneratorExit");
}

Status check_unused(Context& cx, const Step& step) {
    return step.done ? raise<RuntimeError>(cx, "cannot reuse already awaited {}",
                                           step.kind == Step::Kind::send ? "__anext__()/asend()" : "aclose()/athrow()")
                     : ok;
}

New<> advance(Context& cx, Step& step, Value sent, bool* has_item) {
    TRY(check_unused(cx, step));
    Generator& generator = *step.generator;
    if (step.started) return settle(cx, step, resume_generator(cx, generator, sent), has_item);
    const bool sends = step.kind == Step::Kind::send;
    if (generator.in_use) {
        step.done = !sends;
        return raise<RuntimeError>(cx, "{}asynchronous generator is already running",
                                   sends                            ? ""
                                   : step.kind == Step::Kind::close ? "aclose(): "
                                                                    : "athrow(): ");
    }
    if (!sends && (generator.state == Generator::State::finished || generator.closed)) {
        step.done = true;
        return raise_with(
            cx, generator.state == Generator::State::finished ? type_for<StopIteration> : type_for<StopAsyncIteration>);
    }
    if (!sends && !sent.is_none())
        return raise<RuntimeError>(cx, "can't send non-None value to a just-started coroutine");
    step.started = generator.in_use = true;
    generator.closed = generator.closed || step.kind == Step::Kind::close;
    return settle(cx, step,
                  sends ? resume_generator(cx, generator, sent.is_none() ? Value(step.argument) : sent)
                        : throw_into_generator(cx, generator, step.argument),
                  has_item);
}

New<> send(Context& cx, Step& step, Value sent) { return advance(cx, step, sent, nullptr); }

void define_step(TypeBuilder& type) {
    type.iterator([](Context& cx, Value self) { return send(cx, self.as<Step>(), none); });
    type.slots.await = iterate_self;
    type.method("send(value, /)", send);
    type.method("close()", [](Context&, Step& self) { self.done = true; });
    type.method("throw(typ, val=None, tb=None, /)",
                [](Context& cx, Step& self, Value kind, Value value, Value traceback) -> New<> {
                    TRY(check_unused(cx, self));
                    return settle(
                        cx, self,
                        throw_into_generator(cx, *self.generator, TRY(exception_to_throw(cx, kind, value, traceback))));
                });
}

const BuiltinType<AsyncStep, Step> send_type{"async_generator_asend", define_step};
const BuiltinType<ThrowStep, Step> throw_type{"async_generator_athrow", define_step};

const BuiltinType<AsyncGenerator, Generator> generator_type{
    "async_generator", [](TypeBuilder& type) {
        define_generator_basics(type, "ag");
        type.generic();
        type.slots.async_iterate = iterate_self;
        type.slots.async_next = [](Context& cx, Value self) {
            return make_step(cx, self.as<Generator>(), Step::Kind::send, none);
        };
        type.method("asend(value, /)", [](Context& cx, Generator& self, Value value) {
            return make_step(cx, self, Step::Kind::send, value);
        });
        type.method("athrow(typ, val=None, tb=None, /)",
                    [](Context& cx, Generator& self, Value kind, Value value, Value traceback) -> New<> {
                        return make_step(cx, self, Step::Kind::throw_in,
                                         TRY(exception_to_throw(cx, kind, value, traceback)));
                    });
        type.method("aclose()", [](Context& cx, Generator& self) -> New<> {
            return make_step(cx, self, Step::Kind::close, TRY(call(cx, type_for<GeneratorExit>)));
        });
    }};

template <NameLiteral method>
New<> forward(Context& cx, DefaultedNext& self, Values arguments) {
    if (!self.started) self.awaitable = TRY(awaitable_iterator(cx, Ref<>(self.awaitable)));
    self.started = true;
    const bool steps = operator""_name<method>().equals("send") && arguments.size() == 1 && arguments[0].is_none() &&
                       !is_exactly<Coroutine>(self.awaitable);
    New<> result =
        call_unpacked(cx, TRY(get_attribute(cx, self.awaitable, steps ? "__next__"_name : operator""_name<method>())),
                      steps ? Values() : arguments, nullptr);
    if (result.failed() && catch_error<StopAsyncIteration>(cx)) return raise_stop_iteration(cx, self.fallback);
    return result;
}

const BuiltinType<DefaultedNext> defaulted_type{
    "anext_awaitable", [](TypeBuilder& type) {
        type.iterator([](Context& cx, Value self) {
            return forward<"send">(cx, self.as<DefaultedNext>(), {&none, 1});
        });
        type.slots.await = iterate_self;
        type.method("send(*args)", forward<"send">);
        type.method("throw(*args)", forward<"throw">);
        type.method("close(*args)", forward<"close">);
    }};

const BuiltinModule builtins_module{
    "builtins", [](ModuleBuilder& module) {
        module.function("aiter(async_iterable, /)", [](Context& cx, Value iterable) -> New<> {
            const UnarySlot start = type_of(iterable).slots.async_iterate;
            if (start == nullptr)
                return raise<TypeError>(cx, "'{}' object is not an async iterable", type_name(iterable));
            Ref<> iterator = TRY(start(cx, iterable));
            if (type_of(iterator).slots.async_next == nullptr)
                return raise<TypeError>(cx, "aiter() returned not an async iterator of type '{}'", type_name(iterator));
            return iterator;
        });
        module.function(
            "anext(aiterator, default=<absent>, /)", [](Context& cx, Value iterator, Value fallback) -> New<> {
                const UnarySlot next = type_of(iterator).slots.async_next;
                if (next == nullptr)
                    return raise<TypeError>(cx, "'{}' object is not an async iterator", type_name(iterator));
                if (fallback.empty()) return next(cx, iterator);
                Ref<DefaultedNext> made = TRY(make<DefaultedNext>(cx));
                made->awaitable = TRY(next(cx, iterator));
                made->fallback = fallback;
                return made;
            });
    }};

}  // namespace

New<> advance_async_step(Context& cx, Value step, Value sent, bool& finished) {
    return advance(cx, step.as<Step>(), sent, &finished);
}

}  // namespace skerry::py
