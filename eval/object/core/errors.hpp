// Raising and catching Python exceptions from C++.
#pragma once

#include <initializer_list>
#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct BaseException : Object {
    void visit(Visitor& visit) {
        visit(arguments);
        visit(traceback);
        visit(context);
        visit(cause);
    }

    // Sets `context` to an exception, or to empty.
    void follow(Value earlier) {
        if (!earlier.empty()) earlier.as<BaseException>().has_been_context = true;
        context = earlier;
    }

    Ref<Tuple> arguments;
    Ref<> traceback;  // each of these three is empty for None
    Ref<> context;
    Ref<> cause;
    bool suppress_context = false;
    bool has_been_context = false;  // until it has, no chain of contexts can lead to it
};

// Tags for raise<T> and catch_error<T>. Those with fields of their own are defined in exceptions.hpp.
struct ArithmeticError;
struct AssertionError;
struct AttributeError;
struct BaseExceptionGroup;
struct BlockingIOError;
struct BrokenPipeError;
struct BufferError;
struct BytesWarning;
struct ChildProcessError;
struct ConnectionAbortedError;
struct ConnectionError;
struct ConnectionRefusedError;
struct ConnectionResetError;
struct DeprecationWarning;
struct EncodingWarning;
struct EOFError;
struct Exception;
struct ExceptionGroup;
struct FileExistsError;
struct FileNotFoundError;
struct FloatingPointError;
struct FutureWarning;
struct GeneratorExit;
struct ImportError;
struct ImportWarning;
struct IndentationError;
struct IndexError;
struct InterruptedError;
struct IsADirectoryError;
struct KeyboardInterrupt;
struct KeyError;
struct LookupError;
struct MemoryError;
struct ModuleNotFoundError;
struct NameError;
struct NotADirectoryError;
struct NotImplementedError;
struct OSError;
struct OverflowError;
struct PendingDeprecationWarning;
struct PermissionError;
struct ProcessLookupError;
struct RecursionError;
struct ReferenceError;
struct ResourceWarning;
struct RuntimeError;
struct RuntimeWarning;
struct StopAsyncIteration;
struct StopIteration;
struct SyntaxError;
struct SyntaxWarning;
struct SystemError;
struct SystemExit;
struct TabError;
struct TimeoutError;
struct TypeError;
struct UnboundLocalError;
struct UnicodeDecodeError;
struct UnicodeEncodeError;
struct UnicodeError;
struct UnicodeTranslateError;
struct UnicodeWarning;
struct UserWarning;
struct ValueError;
struct Warning;
struct ZeroDivisionError;

// In a message, stand for repr(value) and str(value).
struct Repr {
    Value value;
};
struct StrOf {
    Value value;
};

// What fills one `{}` of a message: UTF-8 text, an integer, a Str, a Type (its display name), a Repr or a StrOf.
struct MessagePart {
    enum class Kind : std::uint8_t { text, number, str, repr, str_of };

    MessagePart(std::string_view utf8) : kind(Kind::text), text(utf8) {}
    template <class Integer>
    requires std::is_integral_v<Integer> MessagePart(Integer integer)
        : kind(Kind::number), number(static_cast<std::int64_t>(integer)) {}
    MessagePart(const Str& str) : kind(Kind::str), value(reinterpret_cast<const Object*>(&str)) {}
    MessagePart(const Type& type) : MessagePart(*type.display_name) {}
    MessagePart(Repr repr) : kind(Kind::repr), value(repr.value) {}
    MessagePart(StrOf str) : kind(Kind::str_of), value(str.value) {}

    Kind kind;
    std::string_view text;
    std::int64_t number = 0;
    Value value;
};
using MessageParts = std::initializer_list<MessagePart>;

// Each `{}` takes the next part, and `{:x}` takes a number in hexadecimal. Other braces stand for themselves.
New<Str> format_parts(Context& cx, std::string_view pattern, MessageParts parts);
template <class... Parts>
New<Str> format_str(Context& cx, std::string_view pattern, const Parts&... parts) {
    return format_parts(cx, pattern, {MessagePart(parts)...});
}

// All of these set `__context__` from the exception being handled, and replace any that is pending.
[[gnu::cold]] Raised raise_parts(Context& cx, Type& type, std::string_view pattern, MessageParts parts);
template <class Error, class... Parts>
[[gnu::cold]] Raised raise(Context& cx, std::string_view pattern, const Parts&... parts) {
    return raise_parts(cx, type_for<Error>, pattern, {MessagePart(parts)...});
}
// Raises type(argument), or type() if the argument is empty.
Raised raise_with(Context& cx, Type& type, Value argument = {});
// Raises an instance of BaseException.
Raised raise_object(Context& cx, Value exception);
// Raises the subclass of OSError that belongs to this errno.
Raised raise_os_error(Context& cx, int error_number, Value filename = {}, Value second_filename = {});
// Makes `cause` the `__cause__` and `__context__` of the pending exception.
Raised caused_by(Context& cx, Value cause);

// Starts the unwinding that no handler sees: sets cx.killed, and raises an exception that matches no class.
// Native code that drops errors of any type must pass this one on: use discard_error.
Raised raise_killed(Context& cx);

bool error_matches(const Context& cx, const Type& type);
// If the pending exception is an Error, drops it and returns true.
template <class Error>
bool catch_error(Context& cx) {
    if (!error_matches(cx, type_for<Error>)) return false;
    cx.raised.reset();
    return true;
}
// Drops the pending exception, whatever its class. Fails for a kill.
inline Status discard_error(Context& cx) {
    if (cx.killed) return Raised{};
    cx.raised.reset();
    return ok;
}
inline Ref<BaseException> take_error(Context& cx) { return Ref<BaseException>::from(std::move(cx.raised)); }
// The opposite of take_error: `__context__` is left alone.
inline Raised restore_error(Context& cx, Ref<> exception) {
    cx.raised = std::move(exception);
    return {};
}

// What sys.exception() gives. Borrowed; empty if no handler is running.
Value handled_exception(const Context& cx);

// Keeps the pending exception, if there is one, out of the way of clean-up code.
class ErrorAside {
public:
    explicit ErrorAside(Context& cx) : cx_(cx), saved_(std::move(cx.raised)) {}
    ErrorAside(const ErrorAside&) = delete;
    ErrorAside& operator=(const ErrorAside&) = delete;
    ~ErrorAside() {
        const bool kill_is_pending = cx_.killed && !cx_.raised.empty();
        if (!saved_.empty() && !kill_is_pending) cx_.raised = std::move(saved_);
    }

private:
    Context& cx_;
    Ref<> saved_;
};

// Puts off a cancel while it lives.
class CancelShield {
public:
    explicit CancelShield(Context& cx) : cx_(cx) { ++cx_.cancel_shields; }
    CancelShield(const CancelShield&) = delete;
    CancelShield& operator=(const CancelShield&) = delete;
    ~CancelShield() { --cx_.cancel_shields; }

private:
    Context& cx_;
};

// Every native function that can recurse holds one of these:
//     RecursionGuard guard(cx);
//     TRY(guard.check(" in comparison"));
// A shallow recursion over shared parts can still be endless, so the check also does what check_interrupts does.
class RecursionGuard {
public:
    explicit RecursionGuard(Context& cx) : cx_(cx) { ++cx_.depth; }
    RecursionGuard(const RecursionGuard&) = delete;
    RecursionGuard& operator=(const RecursionGuard&) = delete;
    ~RecursionGuard() { --cx_.depth; }

    Status check(const char* where = "") const {
        if (cx_.depth > cx_.interpreter.recursion_limit || cx_.stack_is_low() || cx_.breaker.any()) [[unlikely]]
            return check_slowly(cx_, where);
        return ok;
    }
    // Raises RecursionError, and runs no Python code to do so.
    static Raised raise_too_deep(Context& cx, const char* where);

private:
    static Status check_slowly(Context& cx, const char* where);

    Context& cx_;
};

}  // namespace skerry::py
