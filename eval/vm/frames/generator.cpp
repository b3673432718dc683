#include "eval/vm/frames/generator.hpp"

#include <string>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

using State = Generator::State;

// What `coroutine.__await__()` gives.
struct CoroutineWrapper : Object {
    void visit(Visitor& visit) { visit(coroutine); }

    Ref<Generator> coroutine;
};

const char* kind_of(const Generator& generator) {
    return is_exactly<Coroutine>(generator)        ? "coroutine"
           : is_exactly<AsyncGenerator>(generator) ? "async generator"
                                                   : "generator";
}

Status check_resumable(Context& cx, const Generator& generator) {
    if (generator.state == State::running) return raise<ValueError>(cx, "{} already executing", kind_of(generator));
    if (generator.state == State::finished && is_exactly<Coroutine>(generator))
        return raise<RuntimeError>(cx, "cannot reuse already awaited coroutine");
    return cx.depth >= cx.interpreter.recursion_limit || cx.stack_is_low() ? RecursionGuard::raise_too_deep(cx, "")
                                                                           : ok;
}

SKERRY_INLINE New<> resume(Context& cx, Generator& generator, Value sent) {
    if (generator.state != State::suspended || cx.depth >= cx.interpreter.recursion_limit || cx.stack_is_low()) {
        TRY(check_resumable(cx, generator));
        if (generator.state == State::finished) return none;
        if (generator.state == State::created && !sent.is_none())
            return raise<TypeError>(cx, "can't send non-None value to a just-started {}", kind_of(generator));
    }
    generator.enter(cx, Frame::Caller::native);
    generator.receive(retained(sent));
    return run_frame(cx);
}

void abandon(Generator& generator) {
    if (std::exchange(generator.state, State::finished) != State::finished)
        end_frame(*interpreter_of(generator).current, generator.frame());
}

// Raises the pending exception where the generator stopped.
New<> raise_inside(Context& cx, Generator& generator) {
    if (generator.state == State::finished) return Raised{};
    generator.enter(cx, Frame::Caller::native);
    if (!generator.handled.exception.empty() && !cx.killed) static_cast<void>(raise_object(cx, take_error(cx)));
    return run_frame(cx, true);
}

Status close_delegate(Context& cx, Value delegate) {
    if (is_exactly<Generator>(delegate) || is_exactly<Coroutine>(delegate))
        return close_generator(cx, delegate.as<Generator>());
    New<> found = find_attribute(cx, delegate, "close"_name);
    if (found.failed()) {
        report_unraisable(cx, delegate);
    } else if (const Ref<> close = found.take(); !close.empty()) {
        TRY(call(cx, close));
    }
    return ok;
}

// The generator counts as running while its delegate does.
template <class Action>
auto on_behalf(Context& cx, Generator& generator, Action action) {
    generator.enter(cx, Frame::Caller::native);
    auto result = action();
    generator.leave(cx, State::suspended);
    return result;
}

New<> as_iterator_step(Context& cx, Generator& generator, New<> step) {
    Ref<> value = TRY(step);
    return generator.state == State::finished ? raise_stop_iteration(cx, value) : New<>(value);
}

Generator& generator_in(Value self) {
    return is_exactly<CoroutineWrapper>(self) ? *self.as<CoroutineWrapper>().coroutine : self.as<Generator>();
}

New<> next(Context& cx, Value self) {
    Generator& generator = generator_in(self);
    Ref<> value = TRY(resume(cx, generator, none));
    if (generator.state != State::finished) return value;
    return value.is_none() ? New<>(Value()) : raise_stop_iteration(cx, value);
}

void define_protocol(TypeBuilder& type) {
    type.method("send(value, /)", [](Context& cx, Value self, Value sent) {
        return as_iterator_step(cx, generator_in(self), resume_generator(cx, generator_in(self), sent));
    });
    type.method("throw(typ, val=None, tb=None, /)",
                [](Context& cx, Value self, Value kind, Value value, Value traceback) -> New<> {
                    return as_iterator_step(cx, generator_in(self),
                                            throw_into_generator(cx, generator_in(self),
                                                                 TRY(exception_to_throw(cx, kind, value, traceback))));
                });
    type.method("close()", [](Context& cx, Value self) { return close_generator(cx, generator_in(self)); });
}

Status finalize(Context& cx, Value self) {
    auto& generator = self.as<Generator>();
    if (generator.state == State::created && is_exactly<Coroutine>(self)) {
        TRY(call(cx, TRY(import_attribute(cx, "warnings", "_warn_unawaited_coroutine")), self));
        return ok;
    }
    if (generator.state != State::suspended) return ok;
    if (generator.finalizer.empty() || generator.closed || is_exactly<Coroutine>(self)) {
        const bool has_clean_up = generator.frame().site().handler >= 0 || !generator.delegate().empty();
        return has_clean_up ? close_generator(cx, generator) : ok;
    }
    TRY(call(cx, generator.finalizer, self));
    return ok;
}

New<> describe_origin(Context& cx, const Frame* frame) {
    const Ref<List> places = TRY(make<List>(cx));
    for (; frame != nullptr && places->size() < cx.origin_depth; frame = frame->back)
        TRY(places->append(cx, TRY(pack(cx, frame->code->filename, frame->line(), frame->code->name))));
    return to_tuple(cx, places);
}

template <Ref<Str> Generator::*field>
Status set_name(Context& cx, Generator& self, Value value) {
    if (!is<Str>(value))
        return raise<TypeError>(cx, "{} must be set to a string object",
                                field == &Generator::name ? "__name__" : "__qualname__");
    self.*field = value.as<Str>();
    return ok;
}

const BuiltinType<Generator> generator_type{"generator", [](TypeBuilder& type) {
                                                define_generator_basics(type, "gi");
                                                define_protocol(type);
                                                type.iterator(next);
                                            }};

const BuiltinType<Coroutine, Generator> coroutine_type{"coroutine", [](TypeBuilder& type) {
                                                           define_generator_basics(type, "cr");
                                                           define_protocol(type);
                                                           type.field("cr_origin", &Generator::finalizer);
                                                           type.slots.await = [](Context& cx, Value self) -> New<> {
                                                               Ref<CoroutineWrapper> wrapper =
                                                                   TRY(make<CoroutineWrapper>(cx));
                                                               wrapper->coroutine = self.as<Generator>();
                                                               return wrapper;
                                                           };
                                                       }};

const BuiltinType<CoroutineWrapper> wrapper_type{"coroutine_wrapper", [](TypeBuilder& type) {
                                                     define_protocol(type);
                                                     type.iterator(next);
                                                 }};

}  // namespace

void define_generator_basics(TypeBuilder& type, std::string_view prefix) {
    const auto named = [&](const char* suffix) { return std::string(prefix) + suffix; };
    type.flags(Type::weakly_referenceable);
    type.slots.finalize = finalize;
    type.slots.repr = [](Context& cx, Value self) {
        return format_str(cx, "<{} object {} at 0x{:x}>", type_name(self), *self.as<Generator>().qualified_name,
                          identity_of(self));
    };
    type.property(
        "__name__", [](Context&, Generator& self) { return Value(self.name); }, set_name<&Generator::name>);
    type.property(
        "__qualname__", [](Context&, Generator& self) { return Value(self.qualified_name); },
        set_name<&Generator::qualified_name>);
    type.field(named("_code"), &Generator::code);
    type.property(named("_running"),
                  [](Context&, Generator& self) { return self.state == State::running || self.in_use; });
    type.property(named("_suspended"), [](Context&, Generator& self) { return self.state == State::suspended; });
    type.property(named(prefix == "gi" ? "_yieldfrom" : "_await"),
                  [](Context&, Generator& self) { return self.delegate(); });
    type.property(named("_frame"), [](Context& cx, Generator& self) {
        return self.state == State::finished ? New<FrameObject>(Ref<FrameObject>()) : frame_object(cx, self.frame());
    });
}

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
    const std::uint32_t flags = frame.code->block->flags;
    Type& type = (flags & compile::coroutine) != 0         ? type_for<Coroutine>
                 : (flags & compile::async_generator) != 0 ? type_for<AsyncGenerator>
                                                           : type_for<Generator>;
    Ref<> origin;
    if (cx.origin_depth > 0 && &type == &type_for<Coroutine>) [[unlikely]]
        origin = TRY(describe_origin(cx, frame.back));
    Ref<Generator> generator = TRY(make_sized<Generator>(cx, type, frame.code->frame_size));
    generator->finalizer.start(origin);
    generator->code.start(*frame.code);
    generator->name.start(frame.function->name);
    generator->qualified_name.start(frame.function->qualified_name);
    Frame& moved =
        *static_cast<Frame*>(std::memcpy(static_cast<void*>(&generator->frame()), &frame, frame.code->frame_size));
    moved.back = nullptr;
    moved.marks = (frame.marks & Frame::has_object) | Frame::in_generator;
    if ((frame.marks & Frame::has_object) != 0) frame.object->frame = &moved;
    return generator;
}

void convert_stop(Context& cx, const Generator& generator) {
    const bool stops_async = is_exactly<AsyncGenerator>(generator) && error_matches(cx, type_for<StopAsyncIteration>);
    if (!stops_async && !error_matches(cx, type_for<StopIteration>)) return;
    const Ref<> cause = take_error(cx);
    static_cast<void>(
        raise<RuntimeError>(cx, "{} raised Stop{}Iteration", kind_of(generator), stops_async ? "Async" : ""));
    static_cast<void>(caused_by(cx, cause));
}

New<> resume_generator(Context& cx, Generator& generator, Value sent) { return resume(cx, generator, sent); }

New<> throw_into_generator(Context& cx, Generator& generator, Value exception) {
    TRY(check_resumable(cx, generator));
    const Ref<> delegate = generator.delegate();
    const bool is_native = is_exactly<Generator>(delegate) || is_exactly<Coroutine>(delegate);
    if (!delegate.empty() && is<GeneratorExit>(exception) && !is_exactly<AsyncGenerator>(generator)) {
        if (on_behalf(cx, generator, [&] { return close_delegate(cx, delegate); }).failed())
            return raise_inside(cx, generator);
    } else if (const Ref<> method =
                   delegate.empty() || is_native ? delegate : TRY(find_attribute(cx, delegate, "throw"_name));
               !method.empty()) {
        TRY(check_resumable(cx, generator));
        if (generator.delegate() != delegate)
            return throw_into_generator(cx, generator, exception);  // the look-up resumed it
        New<> step = on_behalf(cx, generator, [&] {
            return is_native ? as_iterator_step(cx, delegate.as<Generator>(),
                                                throw_into_generator(cx, delegate.as<Generator>(), exception))
                             : call(cx, method, exception);
        });
        generator.yielded_item = false;
        if (!step.failed()) return step;
        if (!error_matches(cx, type_for<StopIteration>)) return raise_inside(cx, generator);
        Ref<> value = TRY(take_stop_value(cx));
        generator.enter(cx, Frame::Caller::native);
        Frame& frame = generator.frame();
        clear(frame.registers() + frame.pc->b, 2);
        store(frame.registers()[frame.pc++->a], value.leak());
        return run_frame(cx);
    }
    static_cast<void>(restore_error(cx, exception));
    return raise_inside(cx, generator);
}

Status close_generator(Context& cx, Generator& generator) {
    if (generator.state == State::created) abandon(generator);
    if (generator.state == State::finished) return ok;
    TRY(check_resumable(cx, generator));
    const Ref<> delegate = generator.delegate();
    if (delegate.empty() || !on_behalf(cx, generator, [&] { return close_delegate(cx, delegate); }).failed())
        static_cast<void>(raise_with(cx, type_for<GeneratorExit>));
    if (raise_inside(cx, generator).failed()) return catch_error<GeneratorExit>(cx) ? ok : Raised{};
    return generator.state == State::finished ? ok
                                              : raise<RuntimeError>(cx, "{} ignored GeneratorExit", kind_of(generator));
}

New<> exception_to_throw(Context& cx, Value kind, Value value, Value traceback) {
    if (!traceback.is_none() && !is_exactly<Traceback>(traceback))
        return raise<TypeError>(cx, "throw() third argument must be a traceback object");
    Ref<> exception = kind;
    if (is_exception_class(kind)) {
        const Values arguments =
            is<Tuple>(value) ? value.as<Tuple>().values() : Values(&value, value.is_none() ? 0 : 1);
        exception = type_of(value).is_subtype_of(kind.as<Type>()) ? Ref<>(value)
                                                                  : TRY(call_unpacked(cx, kind, arguments, nullptr));
        if (!is<BaseException>(exception))
            return raise<TypeError>(cx, "calling {} should have returned an instance of BaseException, not {}",
                                    Repr{kind}, type_name(exception));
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
    const auto is_coroutine = [](Value candidate) {
        return is_exactly<Coroutine>(candidate) ||
               (is_exactly<Generator>(candidate) &&
                (candidate.as<Generator>().code->flags & compile::iterable_coroutine) != 0);
    };
    if (is_coroutine(value)) return value;
    const UnarySlot await = type_of(value).slots.await;
    if (await == nullptr)
        return raise<TypeError>(cx, "object {} can't be used in 'await' expression", type_name(value));
    Ref<> iterator = TRY(await(cx, value));
    if (is_coroutine(iterator)) return raise<TypeError>(cx, "__await__() returned a coroutine");
    if (type_of(iterator).slots.next == nullptr)
        return raise<TypeError>(cx, "__await__() returned non-iterator of type '{}'", type_name(iterator));
    return iterator;
}

}  // namespace skerry::py
