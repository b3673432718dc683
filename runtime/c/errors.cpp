// Errors, and the checks of parameters that lead to them.
#include <cmath>
#include <system_error>

#include "runtime/c/boundary.hpp"

struct skerry_error {
    skerry::Error error;
    skerry_stop stop = SKERRY_STOP_NONE;
    // What to throw if a callback passes the error on, so that it keeps its class. Null for a plain Error.
    std::exception_ptr original = nullptr;
};

namespace skerry::c {
namespace {

// Made beforehand, for when there is no room to make it. It is never freed, since threads may run on during `exit`.
skerry_error* const out_of_memory = new skerry_error{Error("MemoryError", "")};

skerry_stop stop_for(Stopped::Reason reason) {
    switch (reason) {
        case Stopped::Reason::time_limit: return SKERRY_STOP_TIME_LIMIT;
        case Stopped::Reason::interrupted: return SKERRY_STOP_INTERRUPTED;
        case Stopped::Reason::closed: break;
    }
    return SKERRY_STOP_CLOSED;
}

skerry_error* describe_caught() {
    try {
        throw;
    } catch (const Stopped& stopped) {
        return new skerry_error{stopped, stop_for(stopped.reason()), std::current_exception()};
    } catch (const Error& error) {
        return new skerry_error{error};
    } catch (const std::bad_alloc&) {
        return out_of_memory;
    } catch (const std::length_error&) {
        return out_of_memory;
    } catch (const std::system_error& error) {
        return new skerry_error{Error("OSError", error.what())};
    } catch (const std::exception& error) {
        return new skerry_error{Error("RuntimeError", error.what())};
    } catch (...) {
        return new skerry_error{Error("RuntimeError", "a callback threw something that is no std::exception")};
    }
}

}  // namespace

skerry_error* caught_error() noexcept {
    try {
        return describe_caught();
    } catch (const std::bad_alloc&) {
        return out_of_memory;
    }
}

void throw_if_failed(skerry_error* error) {
    if (error == nullptr) return;
    const std::unique_ptr<skerry_error, void (*)(skerry_error*)> owner(error, skerry_error_free);
    if (error->original != nullptr) std::rethrow_exception(error->original);
    throw error->error;
}

void refuse_null(const char* name) { throw Error("ValueError", std::string(name) + " is NULL"); }

void check_flags(unsigned flags, unsigned known) {
    const unsigned unknown = flags & ~known;
    if (unknown != 0) throw Error("ValueError", "unknown flags: " + std::to_string(unknown));
}

std::chrono::nanoseconds duration_of(double seconds) {
    if (std::isnan(seconds)) throw Error("ValueError", "a time cannot be NaN");
    if (seconds >= SKERRY_FOREVER) return std::chrono::nanoseconds::max();
    return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(std::max(seconds, 0.0)));
}

void report_wait(bool has_timed_out, bool* timed_out) {
    if (timed_out != nullptr) {
        *timed_out = has_timed_out;
    } else if (has_timed_out) {
        throw Error("TimeoutError", "timed out");
    }
}

}  // namespace skerry::c

using namespace skerry::c;

skerry_error* skerry_error_new(const char* type, const char* message) {
    try {
        return new skerry_error{skerry::Error(required(type, "the error's type"), message != nullptr ? message : "")};
    } catch (...) {
        return caught_error();
    }
}

void skerry_error_free(skerry_error* error) {
    if (error != out_of_memory) delete error;
}

const char* skerry_error_type(const skerry_error* error) { return error != nullptr ? error->error.type().c_str() : ""; }

const char* skerry_error_message(const skerry_error* error) {
    return error != nullptr ? error->error.message().c_str() : "";
}

const char* skerry_error_traceback(const skerry_error* error) {
    return error != nullptr ? error->error.traceback().c_str() : "";
}

const char* skerry_error_file(const skerry_error* error) { return error != nullptr ? error->error.file().c_str() : ""; }
int skerry_error_line(const skerry_error* error) { return error != nullptr ? error->error.line() : 0; }
skerry_stop skerry_error_stop(const skerry_error* error) { return error != nullptr ? error->stop : SKERRY_STOP_NONE; }
