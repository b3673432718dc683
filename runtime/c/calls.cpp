// Running code, in an interpreter or on a live object, now or as a task. A callback may free the handle that a call
// came through, so nothing here touches that once the call has gone in.
#include "runtime/c/interpreter.hpp"

struct skerry_future {
    // A copy, or a live object.
    std::variant<std::shared_future<skerry::Value>, std::shared_future<skerry::Object>> outcome;
};

namespace skerry::c {
namespace {

bool wants_live(int form) {
    if (form != SKERRY_COPY && form != SKERRY_LIVE)
        throw Error("ValueError", "the form of a result is SKERRY_COPY or SKERRY_LIVE, not " + std::to_string(form));
    return form == SKERRY_LIVE;
}

// Names the type that the C++ API is to give.
template <class T>
using As = std::type_identity<T>;

// Runs `T produce(As<T>)`, with the T that the caller has asked for. `*result` is written last, since an argument may
// lie in the same place.
template <class Produce>
skerry_error* deliver(int form, skerry_value** result, Produce produce) {
    skerry_value* made = nullptr;
    skerry_error* const error = attempt([&] {
        const bool is_live = wants_live(form);
        if (result == nullptr) {
            produce(As<void>());
        } else if (is_live) {
            made = hand_out(produce(As<Object>()));
        } else {
            made = hand_out(produce(As<Value>()));
        }
    });
    if (result != nullptr) *result = made;
    return error;
}

// A reference of our own, in case a callback frees the handle.
Object object_in(const skerry_value* handle) { return borrow_as<Object>(handle, "a live object"); }

template <class T>
bool wait_for(const std::shared_future<T>& future, std::chrono::nanoseconds timeout) {
    if (timeout != std::chrono::nanoseconds::max()) return future.wait_for(timeout) == std::future_status::ready;
    future.wait();
    return true;
}

}  // namespace
}  // namespace skerry::c

using namespace skerry;
using namespace skerry::c;

// ---- In an interpreter

skerry_error* skerry_exec(const skerry_interpreter* interpreter, const char* code, const char* filename) {
    const char* const name = filename != nullptr ? filename : "<string>";
    return attempt([&] { interpreter_in(interpreter).exec(required(code, "code"), name); });
}

skerry_error* skerry_exec_file(const skerry_interpreter* interpreter, const char* path) {
    return attempt([&] { interpreter_in(interpreter).exec_file(required(path, "path")); });
}

skerry_error* skerry_eval(const skerry_interpreter* interpreter, const char* expression, int form,
                          skerry_value** result) {
    return deliver(form, result, [&]<class T>(As<T>) {
        return interpreter_in(interpreter).eval<T>(required(expression, "expression"));
    });
}

skerry_error* skerry_get(const skerry_interpreter* interpreter, const char* name, int form, skerry_value** result) {
    return deliver(form, result,
                   [&]<class T>(As<T>) { return interpreter_in(interpreter).get<T>(required(name, "name")); });
}

skerry_error* skerry_set(const skerry_interpreter* interpreter, const char* name, skerry_value* value) {
    Taken taken(value);
    return attempt([&] { interpreter_in(interpreter).set(required(name, "name"), taken.release()); });
}

skerry_error* skerry_call(const skerry_interpreter* interpreter, const char* name, skerry_value* const* arguments,
                          size_t count, int form, skerry_value** result) {
    TakenArray taken(arguments, count);
    return deliver(form, result, [&]<class T>(As<T>) {
        const Value::List values = taken.release();
        return interpreter_in(interpreter).call<T>(required(name, "name"), Unpacked{values});
    });
}

// ---- On an object

skerry_error* skerry_object_get(const skerry_value* object, const char* attribute, int form, skerry_value** result) {
    return deliver(form, result,
                   [&]<class T>(As<T>) { return object_in(object).get<T>(required(attribute, "attribute")); });
}

skerry_error* skerry_object_set(const skerry_value* object, const char* attribute, skerry_value* value) {
    Taken taken(value);
    return attempt([&] { object_in(object).set(required(attribute, "attribute"), taken.release()); });
}

skerry_error* skerry_object_call(const skerry_value* object, const char* attribute, skerry_value* const* arguments,
                                 size_t count, int form, skerry_value** result) {
    TakenArray taken(arguments, count);
    return deliver(form, result, [&]<class T>(As<T>) {
        const Value::List values = taken.release();
        return object_in(object).call_method<T>(required(attribute, "attribute"), Unpacked{values});
    });
}

const char* skerry_object_type(const skerry_value* object) {
    if (skerry_kind_of(object) != SKERRY_KIND_OBJECT) return nullptr;
    return borrow(object).find<Object>()->type_name().c_str();
}

// ---- As a task

skerry_error* skerry_spawn(const skerry_interpreter* interpreter, const char* name, skerry_value* const* arguments,
                           size_t count, int form, skerry_future** future) {
    TakenArray taken(arguments, count);
    if (future != nullptr) *future = nullptr;
    return attempt([&] {
        const Value::List values = taken.release();
        const auto start = [&]<class T>(As<T>) {
            return interpreter_in(interpreter).spawn<T>(required(name, "name"), Unpacked{values}).share();
        };
        const bool is_live = wants_live(form);
        if (future == nullptr) {
            start(As<void>());
        } else if (is_live) {
            *future = new skerry_future{start(As<Object>())};
        } else {
            *future = new skerry_future{start(As<Value>())};
        }
    });
}

skerry_error* skerry_future_wait(const skerry_future* future, double timeout, bool* timed_out, skerry_value** result) {
    if (result != nullptr) *result = nullptr;
    // Each waiter has its own copy, as a shared_future asks of threads.
    const auto wait = [&](auto outcome) {
        const bool is_ready = wait_for(outcome, duration_of(timeout));
        report_wait(!is_ready, timed_out);
        if (!is_ready) return;
        const auto& value = outcome.get();
        if (result != nullptr) *result = hand_out(value);
    };
    return attempt([&] {
        report_wait(false, timed_out);
        std::visit(wait, required(future, "future")->outcome);
    });
}

void skerry_future_free(skerry_future* future) { delete future; }
