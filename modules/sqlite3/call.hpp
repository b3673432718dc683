// A call into SQLite that may take long, wait, or call back.
//
// It runs on the task's own stack, with or without the GIL, and changes between the two as it goes: a callback takes
// the GIL, and a stretch without callbacks drops it. SQLite's progress handler is a safe point, and its busy handler
// parks the task. An exception that must reach the caller, such as a cancel, is kept here while SQLite unwinds.
#pragma once

#include <optional>

#include "interp/scheduling/worker.hpp"
#include "modules/sqlite3/database.hpp"

namespace skerry::py::sqlite {

// Whether a call drops the GIL at its start, or only once it proves long or comes to commit.
enum class Pace : std::uint8_t { quick, slow };

class Call {
public:
    Call(Session& session, Pace pace);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    // Must follow, with what SQLite gave. It passes that on, unless an exception has been kept.
    Result<int> finish(int code);

    void drop_gil() {
        if (!released_) released_.emplace(cx);
    }
    void take_gil() { released_.reset(); }
    // Takes the pending exception, to raise it at the end. No callback runs after that.
    void keep_error() {
        failure_ = take_error(cx);
        has_failed = true;
    }

    Context& cx;
    bool has_failed = false;
    bool has_run_python = false;  // since the last tick of the progress handler
    Size steps = 0;               // of SQLite's virtual machine
    interp::Instant busy_deadline = 0;

private:
    const interp::StayOnThread stay_{cx.task->worker()};  // SQLite may hold a mutex while it calls back
    Database& database_;
    Ref<> failure_;
    std::optional<WithoutGil> released_;
};

// `work()` gives a result code of SQLite's, and may touch no object.
template <class Work>
Result<int> run(Session& session, Pace pace, Work work) {
    Call call(session, pace);
    const int code = work();
    return call.finish(code);
}

// Whether Python code in a callback may use the connection.
enum class Reentry : std::uint8_t { allowed, refused };

// Goes round the part of a callback that touches objects.
class InPython {
public:
    InPython(Database& database, Reentry reentry);
    InPython(const InPython&) = delete;
    InPython& operator=(const InPython&) = delete;
    ~InPython();

    // If not, objects may only be released.
    [[nodiscard]] bool may_call() const { return call != nullptr && !call->has_failed; }

    Call* const call;

private:
    Database& database_;
    const Counting uncounted_{nullptr};
    bool was_sealed_ = false;
};

// A safe point in long work. That is like a wait: a cancel lands even if the library's code has asked for the work.
Status give_way(Context& cx);

// RecursionError unless there is enough stack left for those of SQLite's recursions that only its limits bound.
Status check_stack(Context& cx);
// Lowers the limits whose full use would not be safe here.
void fit_limits(Context& cx, Database& database);
// Takes the present limits as those that the program has chosen.
void note_limits(Database& database);
// As sqlite3_limit, for the limits that the program has chosen.
int exchange_limit(Database& database, int category, int limit);

void install_handlers(Database& database);
void install_busy_handler(Database& database);
// Has the program's handler called after about so many steps. An empty one removes it.
void set_progress_handler(Database& database, Value callable, int steps);

// Deals with the exception that a callback has raised. SQLite hears only that it failed.
void absorb_error(Call& call, Value callable);

}  // namespace skerry::py::sqlite
