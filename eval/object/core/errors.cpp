#include "eval/object/core/errors.hpp"

#include <cerrno>
#include <charconv>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// How far past its limit a heap may go to report that it is at its limit.
constexpr std::size_t room_for_errors = 32768;

// In hexadecimal a number is unsigned, since it is an address or a character.
Status append_number(StrBuilder& text, std::int64_t number, int base) {
    char digits[sizeof "-9223372036854775808"];
    char* const limit = digits + sizeof digits;
    const std::to_chars_result written = base == 10
                                             ? std::to_chars(digits, limit, number)
                                             : std::to_chars(digits, limit, static_cast<std::uint64_t>(number), base);
    return text.append_latin1({digits, written.ptr});
}

Status append_part(Context& cx, StrBuilder& text, const MessagePart& part, int base) {
    switch (part.kind) {
        case MessagePart::Kind::text: return text.append(part.text);
        case MessagePart::Kind::str: return text.append(part.value.as<Str>());
        case MessagePart::Kind::repr: return text.append_repr(part.value);
        case MessagePart::Kind::number: return append_number(text, part.number, base);
        case MessagePart::Kind::str_of: break;
    }
    const Ref<Str> shown = TRY(to_str(cx, part.value));
    return text.append(*shown);
}

// Cuts the chain where it would lead back to `error`. The chain may already hold a cycle of its own, so `slow` follows
// at half speed, and the walk ends if it is lapped (Floyd's method).
void cut_chain_before(BaseException& error, Value first) {
    Value slow = first;
    bool move_slow = false;
    for (Value link = first; !link.empty(); move_slow = !move_slow) {
        Ref<>& next = link.as<BaseException>().context;
        if (next == error) next.reset();
        link = next;
        if (link == slow) break;
        if (move_slow) slow = slow.as<BaseException>().context;
    }
}

void set_context(BaseException& error, Value context) {
    if (context == error) return;
    if (error.has_been_context) cut_chain_before(error, context);
    error.follow(context);
}

// type(message), without running `__init__`.
New<BaseException> allocate_with_message(Context& cx, Type& type, Str& message) {
    const Ref<Tuple> arguments = TRY(tuple_of(cx, message));
    return allocate_exception(cx, type, *arguments);
}

Value number_or_none(Size number) { return number < 0 ? none : Value::small(number); }

}  // namespace

New<Str> format_parts(Context& cx, std::string_view pattern, MessageParts parts) {
    constexpr std::string_view plain = "{}";
    constexpr std::string_view hexadecimal = "{:x}";
    StrBuilder text(cx);
    for (const MessagePart& part : parts) {
        const std::size_t plain_at = pattern.find(plain);
        const std::size_t hexadecimal_at = pattern.find(hexadecimal);
        const bool is_plain = plain_at < hexadecimal_at;
        const std::size_t start = is_plain ? plain_at : hexadecimal_at;
        const std::string_view field = is_plain ? plain : hexadecimal;
        TRY(text.append(pattern.substr(0, start)));
        TRY(append_part(cx, text, part, is_plain ? 10 : 16));
        pattern.remove_prefix(start + field.size());
    }
    TRY(text.append(pattern));
    return text.finish();
}

Raised raise_parts(Context& cx, Type& type, std::string_view pattern, MessageParts parts) {
    if (cx.killed) return raise_killed(cx);
    cx.raised.reset();
    const Ref<Str> message = TRY(format_parts(cx, pattern, parts));
    return raise_with(cx, type, message);
}

Raised raise_with(Context& cx, Type& type, Value argument) {
    const Values arguments(&argument, argument.empty() ? 0 : 1);
    if (type.has(Type::is_class) || type.init_function != type_for<BaseException>.init_function) {
        const Ref<> made = TRY(call_with(cx, type, {arguments.begin(), arguments.size()}));
        const Ref<> error = TRY(to_exception(cx, made));
        return raise_object(cx, error);
    }
    // BaseException's own `__init__` would only store the arguments again.
    const Ref<Tuple> tuple = TRY(tuple_from(cx, arguments));
    const Ref<> error = TRY(allocate_exception(cx, type, *tuple));
    return raise_object(cx, error);
}

Raised raise_object(Context& cx, Value exception) {
    Ref<> held = exception;
    const Value context = handled_exception(cx);
    if (!context.empty()) set_context(exception.as<BaseException>(), context);
    return restore_error(cx, std::move(held));
}

Raised raise_no_memory(Context& cx) {
    const std::size_t limit = cx.heap.limit();
    if (limit < interp::Heap::no_limit - room_for_errors) cx.heap.set_limit(limit + room_for_errors);
    // Try the block first, because a failure inside allocate_exception would come back here.
    const std::size_t size = type_for<MemoryError>.prefix_size + sizeof(BaseException);
    Ref<> error = cx.interpreter.spare_error;
    if (void* block = cx.heap.allocate(size)) {
        interp::Heap::release(block, size);
        error = allocate_exception(cx, type_for<MemoryError>, empty_tuple()).take();
    } else if (!error.empty()) {
        error.as<BaseException>().traceback.reset();
    }
    cx.heap.set_limit(limit);
    if (error.empty()) return {};
    return raise_object(cx, error);
}

Raised raise_os_error(Context& cx, int error_number, Value filename, Value second_filename) {
    char room[128];
    const char* const text = error_number == 0 ? "Error" : strerror_r(error_number, room, sizeof room);
    const Ref<Str> description = TRY(make_str(cx, text));
    // OSError(errno, strerror[, filename[, winerror, filename2]])
    const Value values[] = {Value::small(error_number), description, filename, none, second_filename};
    Size count = std::ssize(values);
    if (second_filename.empty()) count = 3;
    if (filename.empty()) count = 2;
    const Ref<> error = TRY(call_with(cx, type_for<OSError>, {values, count}));
    return raise_object(cx, error);
}

Raised caused_by(Context& cx, Value cause) {
    auto& error = cx.raised.as<BaseException>();
    if (cx.killed || cause == error) return {};
    error.cause = cause;
    error.follow(cause);
    error.suppress_context = true;
    return {};
}

Raised raise_killed(Context& cx) {
    cx.killed = true;
    return restore_error(cx, cx.interpreter.spare_error);
}

bool error_matches(const Context& cx, const Type& type) {
    return !cx.killed && !cx.raised.empty() && cx.raised.object().type->is_subtype_of(type);
}

Value handled_exception(const Context& cx) {
    for (const HandledException* link = cx.handled; link != nullptr; link = link->outer) {
        if (!link->exception.empty()) return link->exception;
    }
    return {};
}

Raised RecursionGuard::raise_too_deep(Context& cx, const char* where) {
    return raise<RecursionError>(cx, "maximum recursion depth exceeded{}", where);
}

Status RecursionGuard::check_slowly(Context& cx, const char* where) {
    if (cx.depth > cx.interpreter.recursion_limit || cx.stack_is_low()) return raise_too_deep(cx, where);
    return answer_in_native_code(cx, NativePlace::operation);
}

Raised raise_key_error(Context& cx, Value key) { return raise_with(cx, type_for<KeyError>, key); }

Raised raise_stop_iteration(Context& cx, Value value) {
    Ref<Tuple> arguments = empty_tuple();
    if (!value.is_none()) arguments = TRY(tuple_of(cx, value));
    const Ref<> error = TRY(allocate_exception(cx, type_for<StopIteration>, *arguments));
    error.as<StopIteration>().value = value;
    return raise_object(cx, error);
}

New<> take_stop_value(Context& cx) {
    if (!error_matches(cx, type_for<StopIteration>)) return Raised{};
    const Ref<> error = take_error(cx);
    return error.as<StopIteration>().value.or_none();
}

Raised raise_attribute_error(Context& cx, Value object, Str& name) {
    const Ref<Str> message = TRY(format_str(cx, "'{}' object has no attribute '{}'", type_name(object), name));
    const Ref<> error = TRY(allocate_with_message(cx, type_for<AttributeError>, *message));
    error.as<AttributeError>().name = name;
    error.as<AttributeError>().object = object;
    return raise_object(cx, error);
}

Raised raise_name_error(Context& cx, Type& type, Str& message, Value name) {
    const Ref<> error = TRY(allocate_with_message(cx, type, message));
    error.as<NameError>().name = name;
    return raise_object(cx, error);
}

Raised raise_import_error(Context& cx, Type& type, Str& message, Value name, Value path) {
    const Ref<> error = TRY(allocate_with_message(cx, type, message));
    error.as<ImportError>().message = message;
    error.as<ImportError>().name = name;
    error.as<ImportError>().path = path;
    return raise_object(cx, error);
}

Raised raise_syntax_error(Context& cx, Type& type, Str& message, const SyntaxErrorPlace& place) {
    const Ref<> details =
        TRY(tuple_of(cx, place.filename.or_none(), number_or_none(place.line), number_or_none(place.offset),
                     place.text.or_none(), number_or_none(place.end_line), number_or_none(place.end_offset)));
    const Ref<> error = TRY(call(cx, type, message, details));
    return raise_object(cx, error);
}

New<CodecError> make_codec_error(Context& cx, Type& type, std::string_view encoding, Value object, Size start, Size end,
                                 std::string_view reason) {
    const Ref<Tuple> arguments = TRY(pack(cx, encoding, object, start, end, reason));
    const bool takes_encoding = &type != &type_for<UnicodeTranslateError>;
    const Values values = arguments->values().after(takes_encoding ? 0 : 1);
    Ref<> error = TRY(call_with(cx, type, {values.begin(), values.size()}));
    return Ref<CodecError>::from(std::move(error));
}

New<BaseException> to_exception(Context& cx, Value value) {
    if (is<BaseException>(value)) return value.as<BaseException>();
    if (!is_exception_class(value)) return raise<TypeError>(cx, "exceptions must derive from BaseException");
    Ref<> made = TRY(call(cx, value));
    if (is<BaseException>(made)) return Ref<BaseException>::from(std::move(made));
    return raise<TypeError>(cx, "calling {} should have returned an instance of BaseException, not {}", Repr{value},
                            Repr{type_of(made)});
}

Result<bool> exception_matches(Context& cx, Value exception, Value classes) {
    bool matches = false;
    const Values kinds = is<Tuple>(classes) ? classes.as<Tuple>().values() : Values(&classes, 1);
    // A match does not end the loop, since a wrong item is an error wherever it stands.
    for (const Value kind : kinds) {
        if (!is_exception_class(kind)) {
            return raise<TypeError>(cx, "catching classes that do not inherit from BaseException is not allowed");
        }
        matches = matches || type_of(exception).is_subtype_of(kind.as<Type>());
    }
    return matches;
}

}  // namespace skerry::py
