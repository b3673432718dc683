#include "eval/object/binding/convert.hpp"

#include "eval/object/sequences/tuple.hpp"

namespace skerry::py {

Raised raise_integer_out_of_range(Context& cx, std::int64_t number, bool is_signed) {
    if (number < 0 && !is_signed) return raise<OverflowError>(cx, "can't convert negative value to unsigned int");
    return raise<OverflowError>(cx, "Python int too large to convert to C {}int", is_signed ? "" : "unsigned ");
}

Status Parameter<std::string_view>::load(const Argument& argument) {
    if (!is<Str>(argument.value)) return argument.wrong_type("str");
    return hold(Utf8::of(argument.cx, argument.value.as<Str>()));
}

Status Parameter<const char*>::load(const Argument& argument) {
    const Value fallback = argument.spec.signature.parameters[argument.index].fallback;
    // A default is known to be ASCII with no zero character.
    if (is_exactly<Str>(argument.value) && argument.value == fallback) {
        held = Utf8::of_ascii(argument.value.as<Str>());
        return ok;
    }
    const bool takes_none = fallback.is_none();
    if (argument.value.empty() || (takes_none && argument.value.is_none())) return ok;
    if (!is<Str>(argument.value)) return argument.wrong_type(takes_none ? "str or None" : "str");
    TRY(Parameter<std::string_view>::load(argument));
    if (held.view().find('\0') != std::string_view::npos) {
        return raise<ValueError>(argument.cx, "embedded null character");
    }
    return ok;
}

Status Parameter<const Buffer&>::load(const Argument& argument) {
    if (argument.value.empty()) return ok;
    return hold(Buffer::of(argument.cx, argument.value));
}

Status Parameter<const WritableBuffer&>::load(const Argument& argument) {
    Result<Buffer> buffer = Buffer::writable(argument.cx, argument.value);
    if (buffer.failed()) {
        if (!catch_error<TypeError>(argument.cx) && !catch_error<BufferError>(argument.cx)) return Raised{};
        return argument.wrong_type("read-write bytes-like object");
    }
    static_cast<Buffer&>(held) = buffer.take();
    return ok;
}

New<Tuple> pack_converted(Context& cx, New<>* items, Size size) {
    for (Size index = 0; index < size; ++index) {
        if (items[index].failed()) return Raised{};
    }
    Ref<Tuple> tuple = TRY(allocate_tuple(cx, size));
    for (Size index = 0; index < size; ++index) (*tuple)[index] = items[index].take();
    return tuple;
}

}  // namespace skerry::py
