// An open database, and the rules for using it from many tasks and threads.
//
// SQLite's own lock on a connection knows only threads. A task that parked while it held that would let the thread's
// other tasks in, and a thread that waited for it could not be stopped. So connections are opened without it, and all
// use of one lies within a Session, which holds a lock that knows tasks. Connections that share a cache have one more
// mutex between them, inside SQLite. Their sessions first take a gate, so that an interpreter never contends for it.
//
// Whatever may take long, wait or run a callback is also within a Call (call.hpp). Outside one the GIL is held, and
// SQLite's callbacks do nothing.
//
// A destructor cannot wait for a session. So what it lets go of becomes a chore, which is done at once if the database
// is free, and otherwise by the task that has it. Closing is such a chore too, which makes it safe in a callback.
#pragma once

#include <list>

#include "eval/vm/tasks/blocking.hpp"
#include "interp/memory/charge.hpp"
#include "modules/sqlite3/errors.hpp"

namespace skerry::py::sqlite {

class Call;
struct Database;

// A lock that its holder may take again.
class Turn {
public:
    Status take(Context& cx);
    [[nodiscard]] bool try_take(Context& cx);
    // For clean-up that may not be skipped. No interrupt ends the wait.
    void insist(Context& cx);
    void give_back();

    [[nodiscard]] int depth() const { return depth_; }
    [[nodiscard]] bool is_held_by_other(const Context& cx) const { return lock_.held() && holder_ != &cx; }

private:
    TaskLock lock_;
    const Context* holder_ = nullptr;
    int depth_ = 0;
};

// A compiled statement or an open blob. The database's list has a count on it until its handle is freed.
struct Statement : Object {
    Database* database = nullptr;    // null once its handle is freed
    sqlite3_stmt* handle = nullptr;  // null for a blob, and for SQL that is only blanks and comments
    sqlite3_blob* blob = nullptr;
    interp::Links<Statement> links;

    Ref<Str> key;         // in the cache; empty if it is not there
    Vector<Ref<>> bound;  // the strings and bytes that SQLite reads in place
    Ref<Tuple> description;
    int described_version = 0;  // how often SQLite had compiled it again when `description` was made

    bool is_in_use = false;
    bool changes_rows = false;      // INSERT, UPDATE, DELETE or REPLACE
    bool concerns_timeout = false;  // PRAGMA busy_timeout
};

// A function, aggregate or collation that SQLite has been given.
struct Callback {
    Database& database;
    Ref<> callable;
    bool is_retired = false;  // set by SQLite, perhaps without the GIL
};

// The program's progress handler. SQLite has room for one only, so ours calls it.
struct ProgressHandler {
    Ref<> callable;
    int ticks_between_calls = 0;
    int ticks = 0;
};

// How many of SQLite's limits depend on the stack.
inline constexpr int stack_limit_count = 3;

struct Database : Object {
    void visit(Visitor& visit);

    sqlite3* handle = nullptr;
    bool is_open = false;  // false as soon as closing is asked for
    Turn turn;
    bool shares_cache = false;
    bool is_sealed = false;  // SQLite is in the middle of something, so not even the holder of the turn may use it
    int backups_from = 0;
    int backups_into = 0;
    Call* call = nullptr;           // null while Python code runs
    interp::Links<Database> links;  // in the gate's list of those with chores

    interp::LinkedList<Statement> statements;  // the least recently used first
    interp::LinkedList<Statement> abandoned;
    Ref<Dict> cache;
    Size cache_capacity = 0;

    std::list<Callback> callbacks;
    Ref<> authorizer;
    Ref<> tracer;
    ProgressHandler progress;
    int steps_per_tick = 0;  // of SQLite's virtual machine, between calls of our progress handler
    bool has_collations = false;

    int timeout = 0;  // in milliseconds

    // See fit_limits.
    int chosen_limits[stack_limit_count] = {};
    Size fitted_stack = 0;

    Gauge gauge;
    interp::Charge charge;
    Size charged = 0;

    // As they were after the last Call, for those who ask while another task has the turn.
    bool was_in_transaction = false;
    int known_changes = 0;
};

// Has the database to itself, from `begin` until it is destroyed.
class Session {
public:
    explicit Session(Context& context) : cx(context) {}
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    // ProgrammingError if it is closed by the time that its turn comes.
    Status begin(Database& database);
    // For clean-up. The database may be closed.
    void begin_regardless(Database& database);
    // Begins only if that takes no wait.
    [[nodiscard]] bool try_begin(Database& database);
    // For a database that is about to attach one with a shared cache.
    Status start_sharing();
    // Frees the GIL while the files are closed, if this session comes to do that.
    void close_without_gil() { closes_without_gil_ = true; }

    [[nodiscard]] Database& database() const { return *database_; }
    [[nodiscard]] sqlite3* handle() const { return database_->handle; }
    Status check(int code) const { return check_code(cx, handle(), code); }

    Context& cx;

private:
    void enter(Database& database);
    void do_chores();
    void leave_gate();

    Ref<Database> database_;  // set once it has the turn
    bool has_gate_ = false;
    bool closes_without_gil_ = false;
};

Raised raise_closed(Context& cx);

// These two never wait, and run no callback.
void abandon(Statement& statement);
void abandon(Database& database);

}  // namespace skerry::py::sqlite
