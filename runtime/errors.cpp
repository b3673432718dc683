// Python's exceptions as C++'s, and back.
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry {

struct Error::Details {
    std::string type;
    std::string message;
    std::string traceback;
    std::string summary;
    std::string file;
    int line;
};

Error::Error(std::string type, std::string message, std::string traceback, std::string file, int line) {
    std::string summary = message.empty() ? type : std::string(type).append(": ").append(message);
    details_ = std::make_shared<Details>(
        Details{std::move(type), std::move(message), std::move(traceback), std::move(summary), std::move(file), line});
}
Error::~Error() = default;
const std::string& Error::type() const { return details_->type; }
const std::string& Error::message() const { return details_->message; }
const std::string& Error::traceback() const { return details_->traceback; }
const std::string& Error::file() const { return details_->file; }
int Error::line() const { return details_->line; }
const char* Error::what() const noexcept { return details_->summary.c_str(); }

Stopped::Stopped(std::string message, Reason reason, std::string traceback, std::string file, int line)
    : Error("Stopped", std::move(message), std::move(traceback), std::move(file), line), reason_(reason) {}
Stopped::~Stopped() = default;

namespace detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Str;

// The exception that last went to host code which Python had called. If that lets it out, it goes on as itself.
struct PassingError {
    std::optional<Error> copy;
    Ref<> original;
};

std::string text_or(Context& cx, New<Str> text, const char* fallback) {
    if (!text.failed()) return lossless_utf8(*text.take());
    cx.raised.reset();
    return fallback;
}

// What a C++ exception is to become in Python.
struct Description {
    std::string type;
    std::string message;
    int error_number = 0;
    Ref<> original = {};
    const Exception* bound = nullptr;
};

const char* message_of(const std::exception& error) {
    const char* const message = error.what();
    return message != nullptr ? message : "";
}

// Empty unless a module has bound its class, or a base of that.
std::optional<Description> describe_bound(Context& cx, const std::exception_ptr& exception) {
    const std::type_info* const type = exception.__cxa_exception_type();
    // Skerry's own keep their meaning, even if the host has bound std::exception.
    if (*type == typeid(Error) || *type == typeid(Stopped)) return std::nullopt;
    const Exception* const bound = catalogue_of(cx)->find_exception(*type);
    if (bound == nullptr) return std::nullopt;
    try {
        std::rethrow_exception(exception);
    } catch (...) {
        return Description{bound->name, bound->message_if_handling().value_or(""), 0, {}, bound};
    }
}

Description describe(Context& cx, const std::exception_ptr& exception) {
    if (std::optional<Description> bound = describe_bound(cx, exception)) return std::move(*bound);
    try {
        std::rethrow_exception(exception);
    } catch (const Error& error) {
        const PassingError passing = std::exchange(cx.state<PassingError>(), {});
        // Copies of an Error share their text, so its address tells whether this is the one that was passed.
        const bool is_same = passing.copy && passing.copy->what() == error.what();
        return {error.type(), error.message(), 0, is_same ? passing.original : Ref<>()};
    } catch (const std::bad_alloc&) {
        return {"MemoryError", ""};
    } catch (const std::system_error& error) {
        const std::error_condition condition = error.code().default_error_condition();
        const bool is_errno = condition.category() == std::generic_category();
        return {"OSError", message_of(error), is_errno ? condition.value() : 0};
    } catch (const std::out_of_range& error) {
        return {"IndexError", message_of(error)};
    } catch (const std::invalid_argument& error) {
        return {"ValueError", message_of(error)};
    } catch (const std::domain_error& error) {
        return {"ValueError", message_of(error)};
    } catch (const std::overflow_error& error) {
        return {"OverflowError", message_of(error)};
    } catch (const std::exception& error) {
        return {"RuntimeError", message_of(error)};
    } catch (...) {
        return {"RuntimeError", "the host threw something that is no std::exception"};
    }
}

struct Place {
    std::string file;
    int line = 0;
};

// A SyntaxError names a place in the code that could not be compiled.
Place place_of(py::Value exception) {
    if (const auto* syntax = py::cast<py::SyntaxError>(exception)) {
        if (py::is<Str>(syntax->filename) && syntax->line.is_small())
            return {lossless_utf8(syntax->filename.as<Str>()), static_cast<int>(syntax->line.as_small())};
    }
    const auto* entry = py::cast<py::Traceback>(exception.as<py::BaseException>().traceback);
    if (entry == nullptr) return {};
    while (!entry->next.empty()) entry = entry->next.get();
    return {lossless_utf8(*entry->frame->frame->code->filename), std::max(entry->line, 0)};
}

Stopped to_stopped(Context& cx) {
    const std::string message = py::PythonTask::of(cx).why_stopped();
    const auto* const place = cx.attachments.find<py::KilledAt>();
    if (place == nullptr || place->stack.empty()) return Stopped(message, reason_for_stop(cx));
    const std::string traceback = "Traceback (most recent call last):\n" + place->stack + "Stopped: " + message + "\n";
    return Stopped(message, reason_for_stop(cx), traceback, place->file, std::max(place->line, 0));
}

Error to_error(Context& cx, py::Value exception) {
    // The news that the limit was reached must get out.
    constexpr std::size_t room_for_report = std::size_t{1} << 20;
    const std::size_t limit = cx.heap.limit();
    cx.heap.set_limit(std::max(limit, cx.heap.used() + room_for_report));
    std::string type = lossless_utf8(*type_of(exception).name);
    std::string traceback = text_or(cx, format_exception(cx, exception), "");
    std::string message = text_or(cx, to_str(cx, exception), "<exception str() failed>");
    cx.heap.set_limit(limit);
    Place place = place_of(exception);
    return {std::move(type), std::move(message), std::move(traceback), std::move(place.file), place.line};
}

}  // namespace

void report_failed_destructor(const std::type_info& type) noexcept {
    const char* message = "no std::exception";
    try {
        throw;
    } catch (const std::exception& error) {
        message = message_of(error);  // our caller's handler keeps it alive
    } catch (...) {
        // There is nothing more to say of it.
    }
    std::fprintf(stderr, "Exception ignored in the destructor of %s: %s\n", name_of_type(type).c_str(), message);
}

Stopped::Reason reason_for_stop(Context& cx) {
    const std::string_view why = py::PythonTask::of(cx).why_stopped();
    if (why == call_passed_its_limit) return Stopped::Reason::time_limit;
    return why == call_was_interrupted ? Stopped::Reason::interrupted : Stopped::Reason::closed;
}

std::exception_ptr capture_error(Context& cx) {
    if (!cx.killed) {
        const Ref<> exception = take_error(cx);
        const Error error = to_error(cx, exception);
        if (cx.host_frames > 0) cx.state<PassingError>() = {error, exception};
        // Describing it ran Python code, which may have been stopped.
        if (!cx.killed) return std::make_exception_ptr(error);
    }
    cx.raised.reset();
    return std::make_exception_ptr(to_stopped(cx));
}

py::Raised raise_from_host(Context& cx, const std::exception_ptr& exception, const std::string& prefix,
                           const std::string& suffix) {
    const Description described = describe(cx, exception);
    if (cx.killed) return raise_killed(cx);
    if (!described.original.empty()) return restore_error(cx, described.original);
    const Ref<Str> name = TRY(decode_utf8(cx, described.type, "replace"));
    const Ref<Str> message = TRY(decode_utf8(cx, prefix + described.message + suffix, "replace"));
    if (described.bound != nullptr) return raise_with(cx, *TRY(exception_class(cx, *described.bound)), message);
    const Ref<> type = TRY(find_error_class(cx, *name));
    // A group cannot be made from a message alone.
    const bool can_be_made =
        is_exception_class(type) && !type.as<py::Type>().is_subtype_of(py::type_for<py::BaseExceptionGroup>);
    if (!can_be_made) return py::raise<py::RuntimeError>(cx, "{}: {}", *name, *message);
    if (described.error_number == 0) return raise_with(cx, type.as<py::Type>(), message);
    const Ref<> error = TRY(call(cx, type, py::Value::small(described.error_number), message));
    return raise_object(cx, error);
}

}  // namespace detail
}  // namespace skerry
