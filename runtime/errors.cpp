// Python's exceptions as C++'s, and back.
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry {

struct Error::Details {
    std::string type, message, traceback, summary;
};

Error::Error(std::string type, std::string message, std::string traceback) {
    std::string summary = message.empty() ? type : std::string(type).append(": ").append(message);
    details_ = std::make_shared<Details>(
        Details{std::move(type), std::move(message), std::move(traceback), std::move(summary)});
}
Error::~Error() = default;
const std::string& Error::type() const { return details_->type; }
const std::string& Error::message() const { return details_->message; }
const std::string& Error::traceback() const { return details_->traceback; }
const char* Error::what() const noexcept { return details_->summary.c_str(); }

Stopped::Stopped(std::string message) : Error("Stopped", std::move(message)) {}
Stopped::~Stopped() = default;

namespace detail {
namespace {

using namespace py;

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

struct Description {
    std::string type, message;
    int error_number = 0;
    Ref<> original = {};
};

const char* message_of(const std::exception& error) {
    const char* const message = error.what();
    return message != nullptr ? message : "";
}

Description describe(Context& cx, const std::exception_ptr& exception) {
    try {
        std::rethrow_exception(exception);
    } catch (const Error& error) {
        const PassingError passing = std::exchange(cx.state<PassingError>(), {});
        const bool is_same = passing.copy && passing.copy->what() == error.what();
        return {error.type(), error.message(), 0, is_same ? passing.original : Ref<>()};
    } catch (const std::bad_alloc&) {
        return {"MemoryError", ""};
    } catch (const std::system_error& error) {
        const std::error_condition condition = error.code().default_error_condition();
        return {"OSError", message_of(error), condition.category() == std::generic_category() ? condition.value() : 0};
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

std::exception_ptr capture_error(Context& cx) {
    if (!cx.killed) {
        const Ref<> exception = take_error(cx);
        // The news that the limit was reached must get out.
        const std::size_t limit = cx.heap.limit();
        cx.heap.set_limit(std::max(limit, cx.heap.used() + (1 << 20)));
        const Error error(lossless_utf8(*type_of(exception).name),
                          text_or(cx, to_str(cx, exception), "<exception str() failed>"),
                          text_or(cx, format_exception(cx, exception), ""));
        cx.heap.set_limit(limit);
        if (cx.host_frames > 0) cx.state<PassingError>() = {error, exception};
        if (!cx.killed) return std::make_exception_ptr(error);
    }
    cx.raised.reset();
    return std::make_exception_ptr(Stopped(PythonTask::of(cx).why_stopped()));
}

Raised raise_from_host(Context& cx, const std::exception_ptr& exception, const std::string& prefix) {
    const Description described = describe(cx, exception);
    if (cx.killed) return raise_killed(cx);
    if (!described.original.empty()) return restore_error(cx, described.original);
    const Ref<Str> name = TRY(decode_utf8(cx, described.type, "replace"));
    const Ref<Str> message = TRY(decode_utf8(cx, prefix + described.message, "replace"));
    Ref<> type = cx.interpreter.builtins->get_name(*name);
    if (type.empty()) type = TRY(find_attribute(cx, TRY(import_module(cx, "csp")), *name));
    // A group cannot be made from a message alone.
    const bool can_be_made = is_exception_class(type) && !type.as<Type>().is_subtype_of(type_for<BaseExceptionGroup>);
    if (!can_be_made) return raise<RuntimeError>(cx, "{}: {}", *name, *message);
    if (described.error_number == 0) return raise_with(cx, type.as<Type>(), message);
    return raise_object(cx, TRY(call(cx, type, py::Value::small(described.error_number), message)));
}

}  // namespace detail
}  // namespace skerry
