#include "modules/sqlite3/statements.hpp"

#include <strings.h>

namespace skerry::py::sqlite {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

std::string_view after(std::string_view text, std::string_view mark, std::size_t start) {
    const std::size_t place = text.find(mark, start);
    return text.substr(place == nowhere ? text.size() : place + mark.size());
}

std::string_view skip_blanks_and_comments(std::string_view sql) {
    while (true) {
        const std::size_t start = sql.find_first_not_of(" \t\f\n\r");
        sql.remove_prefix(start == nowhere ? sql.size() : start);
        if (sql.starts_with("--")) {
            sql = after(sql, "\n", 2);
        } else if (sql.starts_with("/*")) {
            sql = after(sql, "*/", 2);
        } else {
            return sql;
        }
    }
}

bool starts_with_word(std::string_view sql, std::string_view word) {
    return sql.size() >= word.size() && strncasecmp(sql.data(), word.data(), word.size()) == 0;
}

bool changes_rows(std::string_view sql) {
    return starts_with_word(sql, "insert") || starts_with_word(sql, "update") || starts_with_word(sql, "delete") ||
           starts_with_word(sql, "replace");
}

bool concerns_timeout(std::string_view sql) {
    if (!starts_with_word(sql, "pragma")) return false;
    for (std::string_view rest = sql; !rest.empty() && rest.front() != ';'; rest.remove_prefix(1)) {
        if (starts_with_word(rest, "busy_timeout")) return true;
    }
    return false;
}

// `PRAGMA busy_timeout` reads the time from SQLite's own busy handler, and installs that one, which sleeps the whole
// thread. So SQLite has its own for as long as such a statement takes, and then ours takes over the time.
class TimeoutLoan {
public:
    TimeoutLoan(Database& database, bool is_needed) : database_(database), is_needed_(is_needed) {
        if (is_needed) SQLITE(busy_timeout)(database.handle, database.timeout);
    }
    TimeoutLoan(const TimeoutLoan&) = delete;
    TimeoutLoan& operator=(const TimeoutLoan&) = delete;
    ~TimeoutLoan() {
        if (!is_needed_) return;
        sqlite3_stmt* query = nullptr;
        SQLITE(prepare_v2)(database_.handle, "PRAGMA busy_timeout", -1, &query, nullptr);
        if (query != nullptr && SQLITE(step)(query) == SQLITE_ROW) database_.timeout = SQLITE(column_int)(query, 0);
        SQLITE(finalize)(query);
        install_busy_handler(database_);
    }

private:
    Database& database_;
    bool is_needed_;
};

// The name of the file may be in a parameter.
Status prepare_for_attaching(Session& session, const Statement& statement) {
    const bool has_parameters = SQLITE(bind_parameter_count)(statement.handle) > 0;
    if (has_parameters || mentions_shared_cache(SQLITE(sql)(statement.handle))) return session.start_sharing();
    return ok;
}

// Compiles the first statement of `sql`, and leaves the rest there.
Status compile(Session& session, Statement& statement, std::string_view& sql) {
    TRY(check_stack(session.cx));
    fit_limits(session.cx, session.database());
    const std::string_view start = skip_blanks_and_comments(sql);
    statement.changes_rows = changes_rows(start);
    statement.concerns_timeout = concerns_timeout(start);
    const TimeoutLoan loan(session.database(), statement.concerns_timeout);
    sqlite3* const handle = session.handle();
    const char* rest = nullptr;
    // With the zero byte counted, SQLite does not copy the text.
    const int size = static_cast<int>(sql.size()) + 1;
    const auto prepare = [&] { return SQLITE(prepare_v2)(handle, sql.data(), size, &statement.handle, &rest); };
    const int code = TRY(run(session, Pace::slow, prepare));
    TRY(session.check(code));
    sql.remove_prefix(rest - sql.data());
    if (starts_with_word(start, "attach")) return prepare_for_attaching(session, statement);
    return ok;
}

Status compile_only_one(Session& session, Statement& statement, Str& text) {
    Context& cx = session.cx;
    const Utf8 encoded = TRY(Utf8::of(cx, text));
    std::string_view sql = encoded.view();
    TRY(check_length(session, sql));
    if (sql.find('\0') != nowhere) return raise<ProgrammingError>(cx, "the query contains a null character");
    TRY(compile(session, statement, sql));
    if (skip_blanks_and_comments(sql).empty()) return ok;
    return raise<ProgrammingError>(cx, "You can only execute one statement at a time.");
}

Status evict_oldest(Context& cx, Database& database) {
    Statement* oldest = database.statements.first();
    while (oldest != nullptr && oldest->key.empty()) oldest = oldest->links.next;
    if (oldest == nullptr) return ok;
    TRY(database.cache->remove(cx, oldest->key));
    oldest->key.reset();
    if (!oldest->is_in_use) destroy_handle(*oldest);
    return ok;
}

Status remember(Context& cx, Database& database, Statement& statement, Str& key) {
    // There is one already if a cursor is still reading from that.
    if (database.cache_capacity <= 0 || database.cache->find_name(key) >= 0) return ok;
    if (database.cache->size >= database.cache_capacity) TRY(evict_oldest(cx, database));
    TRY(database.cache->set(cx, key, statement));
    statement.key = key;
    return ok;
}

Status compile_and_remember(Session& session, Statement& statement, Str& sql) {
    TRY(compile_only_one(session, statement, sql));
    // Hashing or releasing an instance of a subclass could run Python code.
    Ref<Str> key = sql;
    if (!is_exactly<Str>(sql)) key = TRY(copy_str_as(session.cx, type_for<Str>, sql));
    return remember(session.cx, session.database(), statement, *key);
}

Status run_first(Session& session, Statement& statement, std::string_view& script) {
    TRY(compile(session, statement, script));
    bool has_row = TRY(step(session, statement, Pace::slow));
    while (has_row) {
        TRY(check_interrupts(session.cx));
        has_row = TRY(step(session, statement, Pace::quick));
    }
    return ok;
}

const BuiltinType<Statement> statement_type{"sqlite3.Statement", [](TypeBuilder&) {}};

}  // namespace

bool mentions_shared_cache(std::string_view text) { return text.find("cache=shared") != nowhere; }

Status check_length(Session& session, std::string_view sql) {
    if (std::ssize(sql) <= SQLITE(limit)(session.handle(), SQLITE_LIMIT_SQL_LENGTH, -1)) return ok;
    return raise<DataError>(session.cx, "query string is too large");
}

New<Statement> add_statement(Session& session) {
    Ref<Statement> statement = TRY(make<Statement>(session.cx));
    statement->database = &session.database();
    statement->is_in_use = true;
    statement->hold();
    session.database().statements.insert(*statement);
    return statement;
}

New<Statement> take_statement(Session& session, Str& sql) {
    Database& database = session.database();
    const Value cached = database.cache->get_name(sql);
    if (!cached.empty() && !cached.as<Statement>().is_in_use) {
        auto& statement = cached.as<Statement>();
        statement.is_in_use = true;
        database.statements.remove(statement);
        database.statements.insert(statement);
        return statement;
    }
    Ref<Statement> statement = TRY(add_statement(session));
    if (!compile_and_remember(session, *statement, sql).failed()) return statement;
    put_away(*statement);
    return Raised{};
}

Result<bool> step(Session& session, Statement& statement, Pace pace) {
    sqlite3_stmt* const handle = statement.handle;
    if (handle == nullptr) return false;
    TRY(check_stack(session.cx));
    fit_limits(session.cx, session.database());
    const TimeoutLoan loan(session.database(), statement.concerns_timeout);
    const int code = TRY(run(session, pace, [handle] { return SQLITE(step)(handle); }));
    if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
    return raise_failure(session.cx, session.handle(), code);
}

void rewind(Statement& statement) {
    if (statement.handle == nullptr) return;
    const Counting counting(&statement.database->gauge);
    SQLITE(reset)(statement.handle);
    SQLITE(clear_bindings)(statement.handle);
    while (!statement.bound.empty()) statement.bound.pop();
}

void destroy_handle(Statement& statement) {
    Database& database = *std::exchange(statement.database, nullptr);
    database.statements.remove(statement);
    {
        const Counting counting(&database.gauge);
        SQLITE(finalize)(std::exchange(statement.handle, nullptr));
        SQLITE(blob_close)(std::exchange(statement.blob, nullptr));
    }
    statement.drop();
}

void put_away(Statement& statement) {
    rewind(statement);
    statement.is_in_use = false;
    if (statement.key.empty()) destroy_handle(statement);
}

Status finish(Session& session, Statement& statement) {
    sqlite3_stmt* const handle = statement.handle;
    const Result<int> ended = run(session, Pace::quick, [handle] { return SQLITE(reset)(handle); });
    put_away(statement);
    if (ended.failed()) return Raised{};
    return ok;
}

Status run_script(Session& session, std::string_view script) {
    while (true) {
        const Ref<Statement> statement = TRY(add_statement(session));
        const Status status = run_first(session, *statement, script);
        put_away(*statement);
        if (status.failed() || script.empty()) return status;
        TRY(check_interrupts(session.cx));
    }
}

Status end_transaction(Session& session, std::string_view command) {
    if (!is_in_transaction(session)) return ok;
    return run_script(session, command);
}

}  // namespace skerry::py::sqlite
