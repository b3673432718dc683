// Connection: opening and closing, transactions, cursors and limits.
#include <strings.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "eval/vm/tasks/tasks.hpp"
#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/statements.hpp"
#include "modules/sqlite3/values.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py::sqlite {
namespace {

constexpr IsolationLevel isolation_levels[] = {
    {"", "BEGIN "}, {"DEFERRED", "BEGIN DEFERRED"}, {"IMMEDIATE", "BEGIN IMMEDIATE"}, {"EXCLUSIVE", "BEGIN EXCLUSIVE"}};

Result<const IsolationLevel*> find_isolation_level(Context& cx, Value name) {
    if (name.is_none()) return static_cast<const IsolationLevel*>(nullptr);
    if (!is<Str>(name)) return raise<TypeError>(cx, "isolation_level must be str or None");
    const Utf8 text = TRY(Utf8::of(cx, name.as<Str>()));
    if (text.view().find('\0') != std::string_view::npos) return raise<ValueError>(cx, "embedded null character");
    for (const IsolationLevel& level : isolation_levels) {
        if (strcasecmp(text.c_str(), level.name.data()) == 0) return &level;
    }
    return raise<ValueError>(cx, "isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'");
}

Status check_initialized(Context& cx, const Connection& self) {
    if (!self.database.empty()) return ok;
    return raise<ProgrammingError>(cx, "Base Connection.__init__ not called.");
}

Status check_open(Context& cx, const Connection& self) {
    TRY(check_initialized(cx, self));
    if (!self.database->is_open) return raise_closed(cx);
    return ok;
}

// A task counts as a thread. Tasks are preempted, so two that shared a connection would mix their transactions.
Status check_thread(Context& cx, const Connection& self) {
    const std::uint64_t user = PythonTask::of(cx).identity;
    if (!self.checks_thread || user == self.creator) return ok;
    return raise<ProgrammingError>(cx,
                                   "SQLite objects created in a thread can only be used in that same thread. The "
                                   "object was created in thread id {} and this is thread id {}.",
                                   self.creator, user);
}

int to_milliseconds(double seconds) {
    if (std::isnan(seconds)) return 0;
    return static_cast<int>(std::clamp<double>(seconds * 1000, 0, INT_MAX));
}

Status open_files(Context& cx, Database& database, const Bytes& path, bool is_uri) {
    const bool shares_by_default = cx.interpreter.state<Settings>().shares_caches;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (is_uri) flags |= SQLITE_OPEN_URI;
    flags |= shares_by_default ? SQLITE_OPEN_SHAREDCACHE : SQLITE_OPEN_PRIVATECACHE;
    database.shares_cache = shares_by_default || mentions_shared_cache(path.view());
    // Until the end, so that the session closes a handle that could not be opened.
    database.is_open = true;
    Session session(cx);
    TRY(session.begin(database));
    database.is_open = false;
    const auto open = [&] { return SQLITE(open_v2)(path.data, &database.handle, flags, nullptr); };
    const int code = TRY(run(session, Pace::slow, open));
    TRY(session.check(code));
    note_limits(database);
    install_handlers(database);
    database.is_open = true;
    return ok;
}

Status initialize(Context& cx, Connection& self, Value name, double timeout, int detect_types, Value isolation_level,
                  int checks_thread, Value /*factory*/, int cached_statements, bool is_uri) {
    const Ref<Bytes> path = TRY(path_as_bytes(cx, name));
    const IsolationLevel* const isolation = TRY(find_isolation_level(cx, isolation_level));
    TRY(load_library(cx));
    Ref<Database> database = TRY(make<Database>(cx));
    database->cache = TRY(make<Dict>(cx));
    database->cache_capacity = cached_statements;
    database->timeout = to_milliseconds(timeout);
    TRY(open_files(cx, *database, *path, is_uri));

    const Ref<Database> earlier = std::exchange(self.database, database);
    self.isolation = isolation;
    self.detect_types = detect_types;
    self.checks_thread = checks_thread != 0;
    self.creator = PythonTask::of(cx).identity;
    self.row_factory = none;
    self.text_factory = type_for<Str>;
    if (!earlier.empty()) abandon(*earlier);
    return ok;
}

Status close(Context& cx, Connection& self) {
    TRY(check_thread(cx, self));
    TRY(check_initialized(cx, self));
    const Ref<Database> database = self.database;
    if (!database->is_open) return ok;
    Session session(cx);
    // It is refused if another task has closed it first, or from a callback. Neither stands in the way of closing.
    if (session.begin(*database).failed() && !catch_error<ProgrammingError>(cx)) return Raised{};
    session.close_without_gil();
    database->is_open = false;
    return ok;
}

Status end_with(Context& cx, Connection& self, std::string_view command) {
    Session session(cx);
    TRY(begin(session, self));
    return end_transaction(session, command);
}

Status commit(Context& cx, Connection& self) { return end_with(cx, self, "COMMIT"); }
Status roll_back(Context& cx, Connection& self) { return end_with(cx, self, "ROLLBACK"); }

New<> enter(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    return self;
}

// A cancel that stopped this would leave the transaction open, and the database locked.
Status roll_back_shielded(Context& cx, Connection& self) {
    const CancelShield shield(cx);
    return roll_back(cx, self);
}

Result<bool> leave(Context& cx, Connection& self, Value type, Value error, Value traceback) {
    const bool has_succeeded = type.is_none() && error.is_none() && traceback.is_none();
    if (!has_succeeded) {
        TRY(roll_back_shielded(cx, self));
        return false;
    }
    if (!commit(cx, self).failed()) return false;
    if (cx.killed) return Raised{};
    Ref<BaseException> failure = take_error(cx);
    if (!roll_back_shielded(cx, self).failed()) return restore_error(cx, std::move(failure));
    if (!cx.killed && cx.raised != failure) cx.raised.as<BaseException>().follow(failure);
    return Raised{};
}

New<> get_isolation_level(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    if (self.isolation == nullptr) return none;
    return make_str(cx, self.isolation->name);
}

Status set_isolation_level(Context& cx, Connection& self, Value name) {
    if (name.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    self.isolation = TRY(find_isolation_level(cx, name));
    if (self.isolation == nullptr) return commit(cx, self);
    return ok;
}

Result<bool> get_in_transaction(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    const Database& database = *self.database;
    if (database.turn.is_held_by_other(cx)) return database.was_in_transaction;
    return SQLITE(get_autocommit)(database.handle) == 0;
}

Result<int> get_total_changes(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    const Database& database = *self.database;
    if (database.turn.is_held_by_other(cx)) return database.known_changes;
    return SQLITE(total_changes)(database.handle);
}

// SQLite allows this from any thread, so it takes no session.
Status interrupt(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    SQLITE(interrupt)(self.database->handle);
    return ok;
}

New<> open_cursor(Context& cx, Connection& self, Value factory) {
    if (factory.empty()) return make_cursor(cx, self);
    TRY(check_usable(cx, self));
    Ref<> made = TRY(call(cx, factory, self));
    if (!is<Cursor>(made)) return raise<TypeError>(cx, "factory must return a cursor, not {}", type_name(made));
    if (!self.row_factory.or_none().is_none()) made.as<Cursor>().row_factory = self.row_factory;
    return made;
}

New<> execute_on_new_cursor(Context& cx, Connection& self, Str& sql, Value parameters) {
    const Ref<Cursor> cursor = TRY(make_cursor(cx, self));
    return execute(cx, *cursor, sql, parameters.empty() ? Value(empty_tuple()) : parameters);
}

New<> execute_many_on_new_cursor(Context& cx, Connection& self, Str& sql, Value rows) {
    const Ref<Cursor> cursor = TRY(make_cursor(cx, self));
    return execute_many(cx, *cursor, sql, rows);
}

New<> execute_script_on_new_cursor(Context& cx, Connection& self, const char* script) {
    const Ref<Cursor> cursor = TRY(make_cursor(cx, self));
    return execute_script(cx, *cursor, script);
}

// Calling a connection only checks a statement, and puts it in the cache.
New<> compile_statement(Context& cx, Connection& self, const Args& args) {
    Session session(cx);
    TRY(begin(session, self));
    TRY(refuse_keywords(cx, args, type_name(self)));
    if (args.count != 1 || !is<Str>(args.values[0])) return raise<TypeError>(cx, "a connection takes one str");
    Ref<Statement> statement = TRY(take_statement(session, args.values[0].as<Str>()));
    put_away(*statement);
    return statement;
}

New<> iterate_dump(Context& cx, Connection& self) {
    TRY(check_open(cx, self));
    const Ref<> dump = TRY(import_attribute(cx, "sqlite3.dump", "_iterdump"));
    return call(cx, dump, self);
}

// Gives the limit as it was. A negative one changes nothing.
Result<int> set_limit(Context& cx, Connection& self, int category, int limit) {
    Session session(cx);
    TRY(begin(session, self));
    const int earlier = exchange_limit(session.database(), category, limit);
    if (earlier < 0) return raise<ProgrammingError>(cx, "'category' is out of bounds");
    return earlier;
}

Status enable_extensions(Context& cx, Connection& self, int enable) {
    Session session(cx);
    TRY(begin(session, self));
    return session.check(SQLITE(enable_load_extension)(session.handle(), enable));
}

Status load_extension(Context& cx, Connection& self, const char* name) {
    Session session(cx);
    TRY(begin(session, self));
    char* complaint = nullptr;
    const int code = SQLITE(load_extension)(session.handle(), name, nullptr, &complaint);
    const std::unique_ptr<char, FreeBlock> owned(complaint);
    if (code == SQLITE_OK) return ok;
    return raise<OperationalError>(cx, "{}", complaint != nullptr ? complaint : SQLITE(errstr)(code));
}

void define_connection(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("An open SQLite database.");
    type.blank_constructor<Connection>();
    type.method(
        "__init__(database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True, "
        "factory=<absent>, cached_statements=128, uri=False)",
        initialize);
    type.method("close()", close);
    type.method("commit()", commit);
    type.method("rollback()", roll_back);
    type.method("__enter__()", enter);
    type.method("__exit__(type, value, traceback, /)", leave);
    type.method("interrupt()", interrupt);
    type.method("cursor(factory=<absent>)", open_cursor);
    type.method("execute(sql, parameters=<absent>, /)", execute_on_new_cursor);
    type.method("executemany(sql, parameters, /)", execute_many_on_new_cursor);
    type.method("executescript(sql_script, /)", execute_script_on_new_cursor);
    type.method("iterdump()", iterate_dump);
    type.method("setlimit(category, limit, /)", set_limit);
    type.method("getlimit(category, /)",
                [](Context& cx, Connection& self, int category) { return set_limit(cx, self, category, -1); });
    type.method("enable_load_extension(enable, /)", enable_extensions);
    type.method("load_extension(name, /)", load_extension);
    type.property("isolation_level", get_isolation_level, set_isolation_level);
    type.property("in_transaction", get_in_transaction);
    type.property("total_changes", get_total_changes);
    type.writable_field("row_factory", &Connection::row_factory);
    type.writable_field("text_factory", &Connection::text_factory);
    type.slots.call = slot<compile_statement>;
    add_exceptions(type);
}

const BuiltinType<Connection> connection_type{"sqlite3.Connection", define_connection};

}  // namespace

Status check_usable(Context& cx, const Connection& connection) {
    TRY(check_thread(cx, connection));
    return check_open(cx, connection);
}

Status begin(Session& session, const Connection& connection) {
    TRY(check_usable(session.cx, connection));
    return session.begin(*connection.database);
}

}  // namespace skerry::py::sqlite
