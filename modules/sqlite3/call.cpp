#include "modules/sqlite3/call.hpp"

#include "eval/vm/tasks/tasks.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

// A step of SQLite's virtual machine takes some tens of nanoseconds.
constexpr int usual_steps_per_tick = 200;
constexpr Size steps_of_long_call = 1000;

constexpr interp::Duration longest_nap = 16 * interp::millisecond;

// Some of SQLite's recursions allocate nothing, so the gauge cannot stop them. JSON at its fixed limit of depth fits in
// this and the stack's margin. The others have limits that can be lowered.
constexpr Size least_stack = Size{160} << 10;

struct StackLimit {
    int category;
    Size stack_per_unit;  // what Debian's build takes on x86-64, rounded up
};
constexpr StackLimit stack_limits[stack_limit_count] = {
    {SQLITE_LIMIT_EXPR_DEPTH, 400}, {SQLITE_LIMIT_COMPOUND_SELECT, 640}, {SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 96}};
// The limits are set again only when the stack that is left has changed by so much.
constexpr Size stack_step = Size{16} << 10;

constexpr int go_on = 0;
constexpr int stop = 1;

Size stack_left(const Context& cx) {
    const auto here = reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
    return here - reinterpret_cast<std::intptr_t>(cx.stack_limit);
}

void answer_requests(Database& database) {
    const InPython scope(database, Reentry::allowed);
    Context& cx = scope.call->cx;
    if (or_memory_error(cx, [&] { return give_way(cx); }).failed()) scope.call->keep_error();
}

Result<bool> asks_to_stop(Context& cx, Value callable) {
    const Ref<> answer = TRY(call(cx, callable));
    return is_true(cx, answer);
}

int call_progress_handler(Database& database) {
    const InPython scope(database, Reentry::allowed);
    Context& cx = scope.call->cx;
    const Ref<> callable = database.progress.callable;
    Result<bool> stops = or_memory_error(cx, [&] { return asks_to_stop(cx, callable); });
    if (!stops.failed()) return stops.take() ? stop : go_on;
    absorb_error(*scope.call, callable);
    return stop;
}

bool is_handler_due(ProgressHandler& progress) {
    if (progress.ticks_between_calls == 0) return false;
    ++progress.ticks;
    if (progress.ticks < progress.ticks_between_calls) return false;
    progress.ticks = 0;
    return true;
}

int on_progress(void* argument) {
    Database& database = *static_cast<Database*>(argument);
    Call* const call = database.call;
    if (call == nullptr) return go_on;
    if (call->has_failed) return stop;
    if (is_handler_due(database.progress) && call_progress_handler(database) == stop) return stop;
    call->steps += database.steps_per_tick;
    if (call->steps < steps_of_long_call) return go_on;
    // A query that keeps calling Python would only have to take the GIL back.
    const bool is_calling_python = call->has_run_python;
    if (call->cx.breaker.any()) answer_requests(database);
    if (call->has_failed) return stop;
    call->has_run_python = false;
    if (!is_calling_python) call->drop_gil();
    return go_on;
}

// Nothing tells when a file's lock comes free, so it is tried again after naps that grow longer.
int on_busy(void* argument, int earlier_tries) {
    constexpr int give_up = 0;
    constexpr int try_again = 1;
    Database& database = *static_cast<Database*>(argument);
    Call* const call = database.call;
    if (call == nullptr || call->has_failed) return give_up;
    const interp::Instant now = interp::now();
    if (earlier_tries == 0) call->busy_deadline = now + database.timeout * interp::millisecond;
    if (now >= call->busy_deadline) return give_up;
    const interp::Duration nap = smaller((earlier_tries + 1) * interp::millisecond, longest_nap);
    {
        const InPython scope(database, Reentry::refused);
        const auto take_nap = [&] { return sleep_until(call->cx, smaller(now + nap, call->busy_deadline)); };
        if (or_memory_error(call->cx, take_nap).failed()) call->keep_error();
    }
    if (call->has_failed) return give_up;
    call->drop_gil();
    return try_again;
}

// A commit waits for the disk. And a statement whose callback was cut short is rolled back instead.
int on_commit(void* argument) {
    Call* const call = static_cast<Database*>(argument)->call;
    if (call == nullptr) return go_on;
    if (call->has_failed) return stop;
    call->drop_gil();
    return go_on;
}

bool must_reach_caller(const Context& cx) {
    return cx.killed || error_matches(cx, type_for<Cancelled>) || error_matches(cx, type_for<KeyboardInterrupt>);
}

}  // namespace

Call::Call(Session& session, Pace pace) : cx(session.cx), database_(session.database()) {
    database_.call = this;
    database_.gauge.ran_out_of_stack = false;
    count_with(&database_.gauge);
    if (pace == Pace::slow) drop_gil();
}

Result<int> Call::finish(int code) {
    take_gil();
    count_with(nullptr);
    database_.call = nullptr;
    if (database_.handle != nullptr) {
        database_.was_in_transaction = SQLITE(get_autocommit)(database_.handle) == 0;
        database_.known_changes = SQLITE(total_changes)(database_.handle);
    }
    if (has_failed) return restore_error(cx, std::move(failure_));
    if (code == SQLITE_NOMEM && database_.gauge.ran_out_of_stack) {
        return RecursionGuard::raise_too_deep(cx, " in an SQL statement");
    }
    return code;
}

InPython::InPython(Database& database, Reentry reentry) : call(database.call), database_(database) {
    if (call != nullptr) {
        call->take_gil();
        call->has_run_python = true;
    }
    database.call = nullptr;
    was_sealed_ = database.is_sealed;
    if (reentry == Reentry::refused) database.is_sealed = true;
}

InPython::~InPython() {
    database_.is_sealed = was_sealed_;
    database_.call = call;
    if (call != nullptr) fit_limits(call->cx, database_);
}

Status give_way(Context& cx) {
    TRY(at_safe_point(cx));
    if (cx.task->pending() == 0) return ok;
    return answer_interrupts_at_wait(cx);
}

Status check_stack(Context& cx) {
    if (stack_left(cx) >= least_stack) return ok;
    return RecursionGuard::raise_too_deep(cx, " before an SQL statement");
}

void fit_limits(Context& cx, Database& database) {
    // SQLite's sorting threads would call a collation with no Context.
    if (database.has_collations) SQLITE(limit)(database.handle, SQLITE_LIMIT_WORKER_THREADS, 0);
    const Size room = larger(stack_left(cx) / stack_step, 1) * stack_step;
    if (room == database.fitted_stack) return;
    database.fitted_stack = room;
    for (int index = 0; index < stack_limit_count; ++index) {
        const StackLimit& limit = stack_limits[index];
        const Size fitting = smaller(room / limit.stack_per_unit, database.chosen_limits[index]);
        SQLITE(limit)(database.handle, limit.category, static_cast<int>(fitting));
    }
}

void note_limits(Database& database) {
    for (int index = 0; index < stack_limit_count; ++index) {
        database.chosen_limits[index] = SQLITE(limit)(database.handle, stack_limits[index].category, -1);
    }
    database.fitted_stack = 0;
}

int exchange_limit(Database& database, int category, int limit) {
    for (int index = 0; index < stack_limit_count; ++index) {
        SQLITE(limit)(database.handle, stack_limits[index].category, database.chosen_limits[index]);
    }
    const int earlier = SQLITE(limit)(database.handle, category, limit);
    note_limits(database);
    return earlier;
}

void install_busy_handler(Database& database) { SQLITE(busy_handler)(database.handle, on_busy, &database); }

void install_handlers(Database& database) {
    install_busy_handler(database);
    set_progress_handler(database, {}, 0);
    SQLITE(commit_hook)(database.handle, on_commit, &database);
}

void set_progress_handler(Database& database, Value callable, int steps) {
    const bool is_wanted = !callable.empty() && steps > 0;
    const int ticks_between_calls = is_wanted ? (steps - 1) / usual_steps_per_tick + 1 : 0;
    database.steps_per_tick = is_wanted ? steps / ticks_between_calls : usual_steps_per_tick;
    SQLITE(progress_handler)(database.handle, database.steps_per_tick, on_progress, &database);
    database.progress.ticks_between_calls = ticks_between_calls;
    database.progress.ticks = 0;
    database.progress.callable = callable;
}

void absorb_error(Call& call, Value callable) {
    Context& cx = call.cx;
    if (must_reach_caller(cx)) {
        call.keep_error();
        return;
    }
    const Settings* const settings = cx.interpreter.attachments.find<Settings>();
    if (settings != nullptr && settings->reports_callback_errors) {
        report_unraisable(cx, callable);
    } else {
        cx.raised.reset();
    }
}

}  // namespace skerry::py::sqlite
