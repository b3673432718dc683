// The Python code that SQLite calls: functions, aggregates, collations, the authorizer and the tracer.
#include <memory>
#include <string>

#include "eval/vm/tasks/tasks.hpp"
#include "modules/sqlite3/call.hpp"
#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

// One call of a function, or of a method of an aggregate.
struct Invocation {
    [[nodiscard]] Callback& callback() const { return *static_cast<Callback*>(SQLITE(user_data)(target)); }

    sqlite3_context* target;
    int count = 0;
    sqlite3_value** values = nullptr;
    Str* method = nullptr;
    bool gives_result = true;
    bool is_method_missing = false;
};

void report_failure(Call& call, const Invocation& invocation) {
    sqlite3_context* const target = invocation.target;
    if (error_matches(call.cx, type_for<MemoryError>)) {
        SQLITE(result_error_nomem)(target);
    } else if (error_matches(call.cx, type_for<OverflowError>)) {
        SQLITE(result_error_toobig)(target);
    } else if (invocation.method == nullptr) {
        SQLITE(result_error)(target, "user-defined function raised exception", -1);
    } else {
        const char* const fault = invocation.is_method_missing ? "not defined" : "raised error";
        const char* const name = invocation.method->latin1().data();
        const std::unique_ptr<char, FreeBlock> message(
            SQLITE(mprintf)("user-defined aggregate's '%s' method %s", name, fault));
        SQLITE(result_error)(target, message != nullptr ? message.get() : fault, -1);
    }
    absorb_error(call, invocation.callback().callable);
}

Status apply(Context& cx, Invocation& invocation, Value callable) {
    const Ref<Tuple> arguments = TRY(read_arguments(cx, invocation.count, invocation.values));
    const Ref<> result = TRY(call_with(cx, callable, {arguments->begin(), arguments->size}));
    if (!invocation.gives_result) return ok;
    return set_result(cx, invocation.callback().database, invocation.target, result);
}

Status apply_function(Context& cx, Invocation& invocation) {
    return apply(cx, invocation, invocation.callback().callable.or_none());
}

// SQLite keeps this word for each group of rows. It starts as zero, which is the empty value, and owns a count.
Value* instance_of(const Invocation& invocation, bool creates) {
    const Counting counting(&invocation.callback().database.gauge);
    return static_cast<Value*>(SQLITE(aggregate_context)(invocation.target, creates ? sizeof(Value) : 0));
}

Status apply_method(Context& cx, Invocation& invocation) {
    Value* const instance = instance_of(invocation, true);
    if (instance == nullptr) return raise_no_memory(cx);
    if (instance->empty()) {
        Str* const wanted = std::exchange(invocation.method, &"__init__"_name);
        Ref<> made = TRY(call(cx, invocation.callback().callable.or_none()));
        *instance = made.leak();
        invocation.method = wanted;
    }
    New<> found = get_attribute(cx, *instance, *invocation.method);
    invocation.is_method_missing = found.failed();
    const Ref<> method = TRY(found);
    return apply(cx, invocation, method);
}

void invoke(Invocation invocation, Status (*action)(Context&, Invocation&)) {
    const InPython scope(invocation.callback().database, Reentry::allowed);
    if (!scope.may_call()) {
        SQLITE(result_error_code)(invocation.target, SQLITE_INTERRUPT);
        return;
    }
    Context& cx = scope.call->cx;
    if (or_memory_error(cx, [&] { return action(cx, invocation); }).failed()) report_failure(*scope.call, invocation);
}

void on_function(sqlite3_context* target, int count, sqlite3_value** values) {
    invoke({target, count, values}, apply_function);
}

void on_step(sqlite3_context* target, int count, sqlite3_value** values) {
    invoke({target, count, values, &"step"_name, /*gives_result=*/false}, apply_method);
}

void on_inverse(sqlite3_context* target, int count, sqlite3_value** values) {
    invoke({target, count, values, &"inverse"_name, /*gives_result=*/false}, apply_method);
}

void on_value(sqlite3_context* target) { invoke({.target = target, .method = &"value"_name}, apply_method); }

// Also called to clean up after a statement that has failed or was dropped. A group with no rows gives NULL.
void on_final(sqlite3_context* target) {
    const Invocation invocation{.target = target, .method = &"finalize"_name};
    Value* const instance = instance_of(invocation, false);
    if (instance == nullptr || instance->empty()) return;
    Database& database = invocation.callback().database;
    if (database.call != nullptr) invoke(invocation, apply_method);
    const InPython scope(database, Reentry::refused);
    std::exchange(*instance, Value()).release();
}

Result<int> collate(Context& cx, Value callable, std::string_view left, std::string_view right) {
    const Ref<Str> left_text = TRY(decode_text(cx, left));
    const Ref<Str> right_text = TRY(decode_text(cx, right));
    const Ref<> answer = TRY(call(cx, callable, left_text, right_text));
    if (!has_index(answer)) return 0;
    const Ref<> order = TRY(to_index(cx, answer));
    return int_sign(order);
}

std::string_view view_of(const void* data, int size) {
    if (size == 0) return "";
    return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

// SQLite cannot be told that a comparison failed, and would file a row in the wrong place. So no cancel lands here.
int on_compare(void* argument, int left_size, const void* left, int right_size, const void* right) {
    const Callback& callback = *static_cast<Callback*>(argument);
    const InPython scope(callback.database, Reentry::refused);
    if (!scope.may_call()) return 0;
    Context& cx = scope.call->cx;
    const CancelShield shield(cx);
    Result<int> order = or_memory_error(cx, [&] {
        return collate(cx, callback.callable.or_none(), view_of(left, left_size), view_of(right, right_size));
    });
    if (!order.failed()) return order.take();
    scope.call->keep_error();
    return 0;
}

Result<int> authorize(Context& cx, Value callable, int action, std::initializer_list<const char*> details) {
    Vector<Ref<>> arguments;
    TRY(arguments.push(cx, Value::small(action)));
    for (const char* const detail : details) {
        Ref<> text = none;
        if (detail != nullptr) text = TRY(decode_text(cx, detail));
        TRY(arguments.push(cx, std::move(text)));
    }
    const Ref<> answer = TRY(call_with(cx, callable, {arguments.data(), arguments.size()}));
    if (!is_int(answer)) return SQLITE_DENY;
    const std::int64_t verdict = TRY(to_int64(cx, answer));
    return std::in_range<int>(verdict) ? static_cast<int>(verdict) : SQLITE_DENY;
}

int on_authorize(void* argument, int action, const char* first, const char* second, const char* schema,
                 const char* trigger) {
    Database& database = *static_cast<Database*>(argument);
    // Outside a Call, the only statement that is compiled is the one that reads the timeout.
    if (database.call == nullptr) return SQLITE_OK;
    const InPython scope(database, Reentry::refused);
    if (!scope.may_call()) return SQLITE_DENY;
    Context& cx = scope.call->cx;
    const Ref<> callable = database.authorizer.or_none();
    Result<int> verdict = or_memory_error(cx, [&] {
        return authorize(cx, callable, action, {first, second, schema, trigger});
    });
    if (!verdict.failed()) return verdict.take();
    absorb_error(*scope.call, callable);
    return SQLITE_DENY;
}

Status trace(Context& cx, Value callable, sqlite3_stmt* statement) {
    // There is none if the values would make it too long.
    const std::unique_ptr<char, FreeBlock> expanded(SQLITE(expanded_sql)(statement));
    const char* const sql = expanded != nullptr ? expanded.get() : SQLITE(sql)(statement);
    if (sql == nullptr) return ok;
    const Ref<Str> text = TRY(decode_text(cx, sql));
    TRY(call(cx, callable, text));
    return ok;
}

int on_trace(unsigned /*event*/, void* argument, void* statement, void* /*text*/) {
    Database& database = *static_cast<Database*>(argument);
    const InPython scope(database, Reentry::allowed);
    if (!scope.may_call()) return 0;
    Context& cx = scope.call->cx;
    const Ref<> callable = database.tracer.or_none();
    const auto tell = [&] { return trace(cx, callable, static_cast<sqlite3_stmt*>(statement)); };
    if (or_memory_error(cx, tell).failed()) absorb_error(*scope.call, callable);
    return 0;
}

void retire(void* callback) { static_cast<Callback*>(callback)->is_retired = true; }

// Their finalizers run only once the list is whole again.
void drop_retired(Database& database) {
    std::list<Callback> retired;
    auto next = database.callbacks.begin();
    while (next != database.callbacks.end()) {
        const auto each = next;
        ++next;
        if (each->is_retired) retired.splice(retired.end(), database.callbacks, each);
    }
}

// `install(handle, callback)` hands it to SQLite, and gives the result code. `complaint` replaces SQLite's message.
template <class Install>
Status add_callback(Context& cx, Connection& self, Value callable, const char* complaint, Install install) {
    Session session(cx);
    TRY(begin(session, self));
    Database& database = session.database();
    database.callbacks.push_back({database, callable});
    Callback& callback = database.callbacks.back();
    const int code = install(database.handle, &callback);
    if (code != SQLITE_OK) callback.is_retired = true;
    const bool complains = code != SQLITE_OK && complaint != nullptr;
    const Status status = complains ? Status(raise<OperationalError>(cx, "{}", complaint)) : session.check(code);
    drop_retired(database);
    return status;
}

Status create_function(Context& cx, Connection& self, const char* name, int count, Value function,
                       bool is_deterministic) {
    const int flags = SQLITE_UTF8 | (is_deterministic ? SQLITE_DETERMINISTIC : 0);
    return add_callback(cx, self, function, "Error creating function", [&](sqlite3* handle, Callback* callback) {
        return SQLITE(create_function_v2)(handle, name, count, flags, callback, on_function, nullptr, nullptr, retire);
    });
}

Status create_aggregate(Context& cx, Connection& self, const char* name, int count, Value type) {
    return add_callback(cx, self, type, "Error creating aggregate", [&](sqlite3* handle, Callback* callback) {
        return SQLITE(create_function_v2)(handle, name, count, SQLITE_UTF8, callback, nullptr, on_step, on_final,
                                          retire);
    });
}

Status create_window_function(Context& cx, Connection& self, const char* name, int count, Value type) {
    int code = SQLITE_OK;
    TRY(add_callback(cx, self, type, nullptr, [&](sqlite3* handle, Callback* callback) {
        const auto create = SQLITE(create_window_function);
        if (type.is_none()) {
            code = create(handle, name, count, SQLITE_UTF8, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
        } else {
            code = create(handle, name, count, SQLITE_UTF8, callback, on_step, on_final, on_value, on_inverse, retire);
        }
        if (type.is_none() || code != SQLITE_OK) retire(callback);
        return SQLITE_OK;
    }));
    if (code == SQLITE_OK) return ok;
    return raise<ProgrammingError>(cx, "{}", SQLITE(errstr)(code));
}

Status create_collation(Context& cx, Connection& self, const char* name, Value callable) {
    TRY(check_usable(cx, self));
    if (!callable.is_none() && !is_callable(callable)) return raise<TypeError>(cx, "parameter must be callable");
    return add_callback(cx, self, callable, nullptr, [&](sqlite3* handle, Callback* callback) {
        if (callable.is_none()) {
            retire(callback);
            return SQLITE(create_collation_v2)(handle, name, SQLITE_UTF8, nullptr, nullptr, nullptr);
        }
        callback->database.has_collations = true;
        return SQLITE(create_collation_v2)(handle, name, SQLITE_UTF8, callback, on_compare, retire);
    });
}

Status set_authorizer(Context& cx, Connection& self, Value callable) {
    Session session(cx);
    TRY(begin(session, self));
    Database& database = session.database();
    SQLITE(set_authorizer)(database.handle, callable.is_none() ? nullptr : on_authorize, &database);
    database.authorizer = callable;
    return ok;
}

Status set_tracer(Context& cx, Connection& self, Value callable) {
    Session session(cx);
    TRY(begin(session, self));
    Database& database = session.database();
    SQLITE(trace_v2)(database.handle, SQLITE_TRACE_STMT, callable.is_none() ? nullptr : on_trace, &database);
    database.tracer = callable;
    return ok;
}

Status set_progress(Context& cx, Connection& self, Value callable, int steps) {
    Session session(cx);
    TRY(begin(session, self));
    set_progress_handler(session.database(), callable.unless_none(), steps);
    return ok;
}

void define_callbacks(TypeBuilder& type) {
    type.method("create_function(name, narg, func, *, deterministic=False)", create_function);
    type.method("create_aggregate(name, n_arg, aggregate_class)", create_aggregate);
    type.method("create_window_function(name, num_params, aggregate_class, /)", create_window_function);
    type.method("create_collation(name, callback, /)", create_collation);
    type.method("set_authorizer(authorizer_callback)", set_authorizer);
    type.method("set_trace_callback(trace_callback)", set_tracer);
    type.method("set_progress_handler(progress_handler, n)", set_progress);
}

const BuiltinMethods<Connection> callback_methods{define_callbacks};

}  // namespace
}  // namespace skerry::py::sqlite
