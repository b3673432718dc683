// Asynchronous generators, and the awaitables that drive them. Such a generator is suspended both by its own `yield`
// and by an `await` within it. A step passes the second kind on to whoever awaits it, and ends at the first.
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

bool is_finished(const Generator& generator) { return generator.state == Generator::State::finished; }

// The event loop's hooks learn of a generator at its first step.
Status apply_hooks(Context& cx, Generator& generator) {
    generator.hooked = true;
    const auto& hooks = cx.state<AsyncGeneratorHooks>();
    generator.finalizer = hooks.finalizer;
    const Ref<> first_iteration = hooks.first_iteration;
    if (!first_iteration.empty()) TRY(call(cx, first_iteration, generator));
    return ok;
}

New<> make_step(Context& cx, Generator& generator, Step::Kind kind, Value argument) {
    if (!generator.hooked) TRY(apply_hooks(cx, generator));
    Type& type = kind == Step::Kind::send ? type_for<AsyncStep> : type_for<ThrowStep>;
    Ref<Step> step = TRY(make_as<Step>(cx, type));
    step->generator.start(generator);
    step->argument.start(argument);
    step->kind = kind;
    return step;
}

New<> end_closing(Context& cx, const Generator& generator, bool has_raised) {
    if (has_raised && !catch_error<GeneratorExit>(cx) && !catch_error<StopAsyncIteration>(cx)) return Raised{};
    if (!is_finished(generator)) return raise<RuntimeError>(cx, "async generator ignored GeneratorExit");
    return raise_stop_iteration(cx, none);
}

// Turns what the generator did into what the step does. Given `has_item`, it sets that and gives an item as it is,
// instead of raising StopIteration.
New<> settle(Context& cx, Step& step, New<> outcome, bool* has_item = nullptr) {
    Generator& generator = *step.generator;
    const bool is_awaiting = !outcome.failed() && !is_finished(generator) && !generator.yielded_item;
    if (is_awaiting) return outcome;
    step.done = true;
    generator.in_use = false;
    if (is_finished(generator)) generator.closed = true;
    if (step.kind == Step::Kind::close) return end_closing(cx, generator, outcome.failed());
    Ref<> item = TRY(outcome);
    if (is_finished(generator)) return raise_with(cx, type_for<StopAsyncIteration>);
    if (has_item == nullptr) return raise_stop_iteration(cx, item);
    *has_item = true;
    return item;
}

Status check_unused(Context& cx, const Step& step) {
    if (!step.done) return ok;
    const char* const makers = step.kind == Step::Kind::send ? "__anext__()/asend()" : "aclose()/athrow()";
    return raise<RuntimeError>(cx, "cannot reuse already awaited {}", makers);
}

New<> begin_sending(Context& cx, Step& step, Value sent, bool* has_item) {
    Generator& generator = *step.generator;
    if (generator.in_use) return raise<RuntimeError>(cx, "asynchronous generator is already running");
    step.started = true;
    generator.in_use = true;
    const Value value = sent.is_none() ? Value(step.argument) : sent;
    return settle(cx, step, resume_generator(cx, generator, value), has_item);
}

New<> begin_throwing(Context& cx, Step& step, Value sent, bool* has_item) {
    Generator& generator = *step.generator;
    const bool closes = step.kind == Step::Kind::close;
    if (generator.in_use) {
        step.done = true;
        return raise<RuntimeError>(cx, "{}(): asynchronous generator is already running", closes ? "aclose" : "athrow");
    }
    if (is_finished(generator) || generator.closed) {
        step.done = true;
        return raise_with(cx, is_finished(generator) ? type_for<StopIteration> : type_for<StopAsyncIteration>);
    }
    if (!sent.is_none()) return raise<RuntimeError>(cx, "can't send non-None value to a just-started coroutine");
    step.started = true;
    generator.in_use = true;
    generator.closed = closes;
    return settle(cx, step, throw_into_generator(cx, generator, step.argument), has_item);
}

New<> advance(Context& cx, Step& step, Value sent, bool* has_item) {
    TRY(check_unused(cx, step));
    if (step.started) return settle(cx, step, resume_generator(cx, *step.generator, sent), has_item);
    if (step.kind == Step::Kind::send) return begin_sending(cx, step, sent, has_item);
    return begin_throwing(cx, step, sent, has_item);
}

New<> send_to_step(Context& cx, Step& step, Value sent) { return advance(cx, step, sent, nullptr); }

New<> throw_into_step(Context& cx, Step& step, Value kind, Value value, Value traceback) {
    TRY(check_unused(cx, step));
    const Ref<> exception = TRY(exception_to_throw(cx, kind, value, traceback));
    return settle(cx, step, throw_into_generator(cx, *step.generator, exception));
}

void define_step(TypeBuilder& type) {
    type.iterator([](Context& cx, Value self) { return send_to_step(cx, self.as<Step>(), none); });
    type.slots.await = iterate_self;
    type.method("send(value, /)", send_to_step);
    type.method("close()", [](Context&, Step& self) { self.done = true; });
    type.method("throw(typ, val=None, tb=None, /)", throw_into_step);
}

New<> asend(Context& cx, Generator& self, Value value) { return make_step(cx, self, Step::Kind::send, value); }

New<> athrow(Context& cx, Generator& self, Value kind, Value value, Value traceback) {
    const Ref<> exception = TRY(exception_to_throw(cx, kind, value, traceback));
    return make_step(cx, self, Step::Kind::throw_in, exception);
}

New<> aclose(Context& cx, Generator& self) {
    const Ref<> exit = TRY(call(cx, type_for<GeneratorExit>));
    return make_step(cx, self, Step::Kind::close, exit);
}

void define_async_generator(TypeBuilder& type) {
    define_generator_basics(type, "ag");
    type.generic();
    type.slots.async_iterate = iterate_self;
    type.slots.async_next = [](Context& cx, Value self) { return asend(cx, self.as<Generator>(), none); };
    type.method("asend(value, /)", asend);
    type.method("athrow(typ, val=None, tb=None, /)", athrow);
    type.method("aclose()", aclose);
}

const BuiltinType<AsyncStep, Step> send_type{"async_generator_asend", define_step};
const BuiltinType<ThrowStep, Step> throw_type{"async_generator_athrow", define_step};
const BuiltinType<AsyncGenerator, Generator> generator_type{"async_generator", define_async_generator};

}  // namespace

New<> advance_async_step(Context& cx, Value step, Value sent, bool& finished) {
    return advance(cx, step.as<Step>(), sent, &finished);
}

}  // namespace skerry::py
