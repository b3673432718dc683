// The Python types of generators and coroutines.
#include <string>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py {
namespace {

using State = Generator::State;

// What `coroutine.__await__()` gives.
struct CoroutineWrapper : Object {
    void visit(Visitor& visit) { visit(coroutine); }

    Ref<Generator> coroutine;
};

Generator& generator_in(Value self) {
    return is_exactly<CoroutineWrapper>(self) ? *self.as<CoroutineWrapper>().coroutine : self.as<Generator>();
}

New<> send(Context& cx, Value self, Value sent) {
    Generator& generator = generator_in(self);
    return as_iterator_step(cx, generator, resume_generator(cx, generator, sent));
}

New<> throw_in(Context& cx, Value self, Value kind, Value value, Value traceback) {
    const Ref<> exception = TRY(exception_to_throw(cx, kind, value, traceback));
    Generator& generator = generator_in(self);
    return as_iterator_step(cx, generator, throw_into_generator(cx, generator, exception));
}

New<> wrap_coroutine(Context& cx, Value self) {
    Ref<CoroutineWrapper> wrapper = TRY(make<CoroutineWrapper>(cx));
    wrapper->coroutine = self.as<Generator>();
    return wrapper;
}

New<Str> repr(Context& cx, Value self) {
    const Str& name = *self.as<Generator>().qualified_name;
    return format_str(cx, "<{} object {} at 0x{:x}>", type_name(self), name, identity_of(self));
}

template <Ref<Str> Generator::*field>
Value get_name(Context& /*cx*/, Generator& self) {
    return self.*field;
}

template <Ref<Str> Generator::*field>
Status set_name(Context& cx, Generator& self, Value value) {
    const char* const attribute = field == &Generator::name ? "__name__" : "__qualname__";
    if (!is<Str>(value)) return raise<TypeError>(cx, "{} must be set to a string object", attribute);
    self.*field = value.as<Str>();
    return ok;
}

New<FrameObject> get_frame(Context& cx, Generator& self) {
    if (self.state == State::finished) return Ref<FrameObject>();
    return frame_object(cx, self.frame());
}

bool is_running(Context& /*cx*/, Generator& self) { return self.state == State::running || self.in_use; }

void define_protocol(TypeBuilder& type) {
    type.method("send(value, /)", send);
    type.method("throw(typ, val=None, tb=None, /)", throw_in);
    type.method("close()", [](Context& cx, Value self) { return close_generator(cx, generator_in(self)); });
}

void define_generator(TypeBuilder& type) {
    define_generator_basics(type, "gi");
    define_protocol(type);
    type.iterator(next_of_generator);
}

void define_coroutine(TypeBuilder& type) {
    define_generator_basics(type, "cr");
    define_protocol(type);
    type.field("cr_origin", &Generator::finalizer);
    type.slots.await = wrap_coroutine;
}

void define_wrapper(TypeBuilder& type) {
    define_protocol(type);
    type.iterator([](Context& cx, Value self) { return next_of_generator(cx, generator_in(self)); });
}

const BuiltinType<Generator> generator_type{"generator", define_generator};
const BuiltinType<Coroutine, Generator> coroutine_type{"coroutine", define_coroutine};
const BuiltinType<CoroutineWrapper> wrapper_type{"coroutine_wrapper", define_wrapper};

}  // namespace

void define_generator_basics(TypeBuilder& type, std::string_view prefix) {
    const auto named = [&](const char* suffix) { return std::string(prefix) + suffix; };
    const char* const delegate_suffix = prefix == "gi" ? "_yieldfrom" : "_await";
    type.flags(Type::weakly_referenceable);
    type.slots.finalize = finalize_generator;
    type.slots.repr = repr;
    type.property("__name__", get_name<&Generator::name>, set_name<&Generator::name>);
    type.property("__qualname__", get_name<&Generator::qualified_name>, set_name<&Generator::qualified_name>);
    type.field(named("_code"), &Generator::code);
    type.property(named("_running"), is_running);
    type.property(named("_suspended"), [](Context&, Generator& self) { return self.state == State::suspended; });
    type.property(named(delegate_suffix), [](Context&, Generator& self) { return self.delegate(); });
    type.property(named("_frame"), get_frame);
}

}  // namespace skerry::py
