// Running a generator from native code: sending, throwing and closing. generator_types.cpp has their Python faces.
#include "eval/vm/frames/generator.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/accelerator.hpp"
#include "eval/vm/frames/tracing.hpp"

namespace skerry::py {
namespace {

using State = Generator::State;

const char* kind_of(const Generator& generator) {
    if (is_exactly<Coroutine>(generator)) return "coroutine";
    return is_exactly<AsyncGenerator>(generator) ? "async generator" : "generator";
}

SKERRY_INLINE bool is_too_deep(const Context& cx) {
    return cx.depth >= cx.interpreter.recursion_limit || cx.stack_is_low();
}

Status check_resumable(Context& cx, const Generator& generator) {
    if (generator.state == State::running) return raise<ValueError>(cx, "{} already executing", kind_of(generator));
    if (generator.state == State::finished && is_exactly<Coroutine>(generator))
        return raise<RuntimeError>(cx, "cannot reuse already awaited coroutine");
    if (is_too_deep(cx)) return RecursionGuard::raise_too_deep(cx, "");
    return ok;
}

SKERRY_INLINE New<> resume(Context& cx, Generator& generator, Value sent) {
    if (generator.state != State::suspended || is_too_deep(cx)) {
        TRY(check_resumable(cx, generator));
        if (generator.state == State::finished) return none;
        if (generator.state == State::created && !sent.is_none())
            return raise<TypeError>(cx, "can't send non-None value to a just-started {}", kind_of(generator));
    }
    generator.enter(cx, Frame::Caller::native);
    const void* const address = resumption_after(*generator.frame().pc);
    if (address != nullptr && may_skip_dispatch(cx)) return run_compiled_frame(cx, address, retained(sent));
    generator.receive(retained(sent));
    return run_frame(cx);
}

// Ends it without running any more of it.
void abandon(Generator& generator) {
    if (generator.state == State::finished) return;
    generator.state = State::finished;
    end_frame(*interpreter_of(generator).current, generator.frame());
}

// Raises the pending exception where the generator stopped.
New<> raise_inside(Context& cx, Generator& generator) {
    if (generator.state == State::finished) return Raised{};
    generator.enter(cx, Frame::Caller::native);
    // Raising it anew gives it, as its context, the exception that the generator was handling.
    if (!generator.handled.exception.empty() && !cx.killed) static_cast<void>(raise_object(cx, take_error(cx)));
    if (cx.tracing && !cx.killed) trace_throw(cx);
    return run_frame(cx, true);
}

// The generator counts as running while its delegate does.
template <class Action>
auto on_behalf(Context& cx, Generator& generator, Action action) {
    generator.enter(cx, Frame::Caller::native);
    auto result = action();
    generator.leave(cx, State::suspended);
    return result;
}

Status close_iterator(Context& cx, Value iterator) {
    if (is_generator_or_coroutine(iterator)) return close_generator(cx, iterator.as<Generator>());
    New<> found = find_attribute(cx, iterator, "close"_name);
    if (found.failed()) {
        report_unraisable(cx, iterator);
        return ok;
    }
    const Ref<> close = found.take();
    if (!close.empty()) TRY(call(cx, close));
    return ok;
}

Status close_delegate(Context& cx, Generator& generator, Value delegate) {
    return on_behalf(cx, generator, [&] { return close_iterator(cx, delegate); });
}

// The delegate has returned this value, so the generator goes on after its `yield from`.
New<> resume_after_delegate(Context& cx, Generator& generator, Ref<> value) {
    generator.enter(cx, Frame::Caller::native);
    Frame& frame = generator.frame();
    clear(frame.registers() + frame.pc->b, 2);
    Value& result = frame.registers()[frame.pc->a];
    ++frame.pc;
    store(result, value.leak());
    return run_frame(cx);
}

// `thrower` is the delegate's `throw` method, or the delegate itself if it is a generator or coroutine.
New<> throw_into_delegate(Context& cx, Generator& generator, Value delegate, Value thrower, Value exception) {
    New<> step = on_behalf(cx, generator, [&]() -> New<> {
        if (!is_generator_or_coroutine(delegate)) return call(cx, thrower, exception);
        auto& inner = delegate.as<Generator>();
        return as_iterator_step(cx, inner, throw_into_generator(cx, inner, exception));
    });
    generator.yielded_item = false;
    if (!step.failed()) return step;
    if (!error_matches(cx, type_for<StopIteration>)) return raise_inside(cx, generator);
    Ref<> returned = TRY(take_stop_value(cx));
    return resume_after_delegate(cx, generator, std::move(returned));
}

// A coroutine's `cr_origin`: the innermost frames that led to its making.
New<> describe_origin(Context& cx, const Frame* innermost) {
    const Ref<List> places = TRY(make<List>(cx));
    for (const Frame* frame = innermost; frame != nullptr && places->size() < cx.origin_depth; frame = frame->back) {
        const Ref<Tuple> place = TRY(pack(cx, frame->code->filename, frame->line(), frame->code->name));
        TRY(places->append(cx, place));
    }
    return to_tuple(cx, places);
}

Type& generator_type_for(const Code& code) {
    if ((code.block->flags & compile::coroutine) != 0) return type_for<Coroutine>;
    if ((code.block->flags & compile::async_generator) != 0) return type_for<AsyncGenerator>;
    return type_for<Generator>;
}

// `value` is an instance already, a tuple of arguments, None for no arguments, or the one argument.
New<> instantiate_for_throw(Context& cx, Type& kind, const Value& value) {
    if (type_of(value).is_subtype_of(kind)) return value;
    Values arguments(&value, value.is_none() ? 0 : 1);
    if (is<Tuple>(value)) arguments = value.as<Tuple>().values();
    Ref<> exception = TRY(call_unpacked(cx, kind, arguments, nullptr));
    if (is<BaseException>(exception)) return exception;
    return raise<TypeError>(cx, "calling {} should have returned an instance of BaseException, not {}", Repr{kind},
                            type_name(exception));
}

// A generator counts if `types.coroutine` has marked it.
bool acts_as_coroutine(Value value) {
    if (is_exactly<Coroutine>(value)) return true;
    return is_exactly<Generator>(value) && (value.as<Generator>().code->flags & compile::iterable_coroutine) != 0;
}

}  // namespace

Generator::~Generator() { abandon(*this); }

void Generator::visit(Visitor& visit) {
    if (visit.clearing()) abandon(*this);
    visit(handled.exception);
    visit(finalizer);
    visit.trace(code);
    if (state == State::finished) return;
    visit_frame(frame(), visit);
    if ((frame().marks & Frame::has_object) != 0) visit.trace(frame().object);
}

New<> make_generator(Context& cx, Frame& frame) {
    Type& type = generator_type_for(*frame.code);
    Ref<> origin;
    if (cx.origin_depth > 0 && &type == &type_for<Coroutine>) [[unlikely]]
        origin = TRY(describe_origin(cx, frame.back));
    Ref<Generator> generator = TRY(make_sized<Generator>(cx, type, frame.code->frame_size));
    generator->finalizer.start(origin);
    generator->code.start(*frame.code);
    generator->name.start(frame.function->name);
    generator->qualified_name.start(frame.function->qualified_name);
    Frame& moved = copy_frame(&generator->frame(), frame);
    moved.marks = (frame.marks & Frame::has_object) | Frame::in_generator;
    if ((frame.marks & Frame::has_object) != 0) frame.object->frame = &moved;
    return generator;
}

void convert_stop(Context& cx, const Generator& generator) {
    const bool stops_async = is_exactly<AsyncGenerator>(generator) && error_matches(cx, type_for<StopAsyncIteration>);
    if (!stops_async && !error_matches(cx, type_for<StopIteration>)) return;
    const Ref<> cause = take_error(cx);
    const char* const stop = stops_async ? "StopAsyncIteration" : "StopIteration";
    static_cast<void>(raise<RuntimeError>(cx, "{} raised {}", kind_of(generator), stop));
    static_cast<void>(caused_by(cx, cause));
}

New<> resume_generator(Context& cx, Generator& generator, Value sent) { return resume(cx, generator, sent); }

New<> as_iterator_step(Context& cx, Generator& generator, New<> step) {
    Ref<> value = TRY(step);
    if (generator.state == State::finished) return raise_stop_iteration(cx, value);
    return value;
}

New<> next_of_generator(Context& cx, Value self) {
    auto& generator = self.as<Generator>();
    Ref<> value = TRY(resume(cx, generator, none));
    if (generator.state != State::finished) return value;
    if (value.is_none()) return Value();
    return raise_stop_iteration(cx, value);
}

// The exception goes to the innermost delegate that can take it. GeneratorExit closes the delegate instead, except in
// an asynchronous generator, whose delegate may still have to await.
New<> throw_into_generator(Context& cx, Generator& generator, Value exception) {
    TRY(check_resumable(cx, generator));
    const Ref<> delegate = generator.delegate();
    const bool closes = is<GeneratorExit>(exception) && !is_exactly<AsyncGenerator>(generator);
    if (!delegate.empty() && closes) {
        if (close_delegate(cx, generator, delegate).failed()) return raise_inside(cx, generator);
    } else if (!delegate.empty()) {
        Ref<> thrower = delegate;
        if (!is_generator_or_coroutine(delegate)) thrower = TRY(find_attribute(cx, delegate, "throw"_name));
        if (!thrower.empty()) {
            // The look-up may have resumed the generator.
            TRY(check_resumable(cx, generator));
            if (generator.delegate() != delegate) return throw_into_generator(cx, generator, exception);
            return throw_into_delegate(cx, generator, delegate, thrower, exception);
        }
    }
    static_cast<void>(restore_error(cx, exception));
    return raise_inside(cx, generator);
}

Status close_generator(Context& cx, Generator& generator) {
    if (generator.state == State::created) abandon(generator);
    if (generator.state == State::finished) return ok;
    TRY(check_resumable(cx, generator));
    // What a delegate raises as it closes takes the place of GeneratorExit.
    const Ref<> delegate = generator.delegate();
    const bool has_raised = !delegate.empty() && close_delegate(cx, generator, delegate).failed();
    if (!has_raised) static_cast<void>(raise_with(cx, type_for<GeneratorExit>));
    if (raise_inside(cx, generator).failed()) {
        if (!catch_error<GeneratorExit>(cx)) return Raised{};
        return ok;
    }
    if (generator.state == State::finished) return ok;
    return raise<RuntimeError>(cx, "{} ignored GeneratorExit", kind_of(generator));
}

Status finalize_generator(Context& cx, Value self) {
    auto& generator = self.as<Generator>();
    const bool is_coroutine = is_exactly<Coroutine>(self);
    if (generator.state == State::created && is_coroutine) {
        const Ref<> warn_unawaited = TRY(import_attribute(cx, "warnings", "_warn_unawaited_coroutine"));
        TRY(call(cx, warn_unawaited, self));
        return ok;
    }
    if (generator.state != State::suspended) return ok;
    const bool has_hook = !is_coroutine && !generator.finalizer.empty() && !generator.closed;
    if (has_hook) {
        TRY(call(cx, generator.finalizer, self));
        return ok;
    }
    const bool has_clean_up = generator.frame().site().handler >= 0 || !generator.delegate().empty();
    if (!has_clean_up) return ok;
    return close_generator(cx, generator);
}

New<> exception_to_throw(Context& cx, Value kind, Value value, Value traceback) {
    if (!traceback.is_none() && !is_exactly<Traceback>(traceback))
        return raise<TypeError>(cx, "throw() third argument must be a traceback object");
    Ref<> exception = kind;
    if (is_exception_class(kind)) {
        exception = TRY(instantiate_for_throw(cx, kind.as<Type>(), value));
    } else if (!is<BaseException>(kind)) {
        return raise<TypeError>(cx, "exceptions must be classes or instances deriving from BaseException, not {}",
                                type_name(kind));
    } else if (!value.is_none()) {
        return raise<TypeError>(cx, "instance exception may not have a separate value");
    }
    if (!traceback.is_none()) exception.as<BaseException>().traceback = traceback;
    return exception;
}

New<> awaitable_iterator(Context& cx, Value value) {
    if (acts_as_coroutine(value)) return value;
    const UnarySlot await = type_of(value).slots.await;
    if (await == nullptr)
        return raise<TypeError>(cx, "object {} can't be used in 'await' expression", type_name(value));
    Ref<> iterator = TRY(await(cx, value));
    if (acts_as_coroutine(iterator)) return raise<TypeError>(cx, "__await__() returned a coroutine");
    if (type_of(iterator).slots.next == nullptr)
        return raise<TypeError>(cx, "__await__() returned non-iterator of type '{}'", type_name(iterator));
    return iterator;
}

}  // namespace skerry::py
