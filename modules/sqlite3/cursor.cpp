// Cursor. It steps one row ahead of what has been fetched, so that a statement ends, and frees its locks, with its
// last row. It holds no session while it runs a row factory or draws parameters from an iterator, which may wait for
// a task that uses the same connection.
#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/statements.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

// Keeps callbacks and other tasks from using the cursor while it lives.
class Occupied {
public:
    explicit Occupied(Cursor& cursor) : cursor_(cursor) { cursor_.is_busy = true; }
    Occupied(const Occupied&) = delete;
    Occupied& operator=(const Occupied&) = delete;
    ~Occupied() { cursor_.is_busy = false; }

private:
    Cursor& cursor_;
};

Status check_idle(Context& cx, const Cursor& self) {
    if (self.is_busy) return raise<ProgrammingError>(cx, "Recursive use of cursors not allowed.");
    return ok;
}

Status check_initialized(Context& cx, const Cursor& self) {
    if (self.connection.empty()) return raise<ProgrammingError>(cx, "Base Cursor.__init__ not called.");
    return ok;
}

Status check_cursor(Context& cx, const Cursor& self) {
    TRY(check_initialized(cx, self));
    if (self.is_closed) return raise<ProgrammingError>(cx, "Cannot operate on a closed cursor.");
    TRY(check_idle(cx, self));
    return check_usable(cx, *self.connection);
}

// The database that the cursor's statement is of. It is not the connection's if that has been initialized again.
Status resume(Session& session, const Cursor& self) {
    Database* const database = self.statement->database;
    if (database == nullptr) return raise_closed(session.cx);
    return session.begin(*database);
}

void abandon_statement(Cursor& self) {
    const Ref<Statement> statement = std::move(self.statement);
    if (!statement.empty()) abandon(*statement);
}

void put_statement_away(Cursor& self) {
    const Ref<Statement> statement = std::move(self.statement);
    put_away(*statement);
}

// Drops the rows that are left.
Status finish_statement(Context& cx, Cursor& self) {
    if (self.statement.empty()) return ok;
    if (self.statement->database == nullptr || !self.statement->database->is_open) {
        abandon_statement(self);
        return ok;
    }
    Session session(cx);
    TRY(resume(session, self));
    const Ref<Statement> statement = std::move(self.statement);
    return finish(session, *statement);
}

void count_changes(const Session& session, Cursor& self) {
    if (self.statement->changes_rows) self.row_count += SQLITE(changes)(session.handle());
}

Status begin_implicit_transaction(Session& session, const Cursor& self) {
    const IsolationLevel* const isolation = self.connection->isolation;
    if (isolation == nullptr || !self.statement->changes_rows || is_in_transaction(session)) return ok;
    return run_script(session, isolation->begin);
}

Status take_for_cursor(Session& session, Cursor& self, Str& sql) {
    self.description.reset();
    self.converters.reset();
    self.statement = TRY(take_statement(session, sql));
    self.row_count = self.statement->changes_rows ? 0 : -1;
    return ok;
}

Status execute_once(Context& cx, Cursor& self, Str& sql, Value parameters) {
    Session session(cx);
    TRY(begin(session, *self.connection));
    TRY(take_for_cursor(session, self, sql));
    Statement& statement = *self.statement;
    TRY(begin_implicit_transaction(session, self));
    TRY(bind_parameters(session, statement, parameters));
    const bool has_row = TRY(step(session, statement, Pace::slow));

    const int detect_types = self.connection->detect_types;
    self.description = TRY(describe(cx, statement, detect_types));
    self.last_row_id = TRY(make_int(cx, static_cast<std::int64_t>(SQLITE(last_insert_rowid)(session.handle()))));
    if (!has_row) {
        count_changes(session, self);
        put_statement_away(self);
    } else if (detect_types != 0) {
        self.converters = TRY(find_converters(cx, statement, detect_types));
    }
    return ok;
}

Status prepare_for_many(Context& cx, Cursor& self, Str& sql) {
    Session session(cx);
    TRY(begin(session, *self.connection));
    TRY(take_for_cursor(session, self, sql));
    if (SQLITE(stmt_readonly)(self.statement->handle) != 0) {
        return raise<ProgrammingError>(cx, "executemany() can only execute DML statements.");
    }
    return begin_implicit_transaction(session, self);
}

Status execute_one_of_many(Context& cx, Cursor& self, Value parameters) {
    Session session(cx);
    TRY(resume(session, self));
    Statement& statement = *self.statement;
    TRY(bind_parameters(session, statement, parameters));
    // The rows of a RETURNING clause are dropped.
    bool has_row = true;
    while (has_row) has_row = TRY(step(session, statement, Pace::quick));
    self.description = TRY(describe(cx, statement, self.connection->detect_types));
    count_changes(session, self);
    rewind(statement);
    return ok;
}

Status execute_each(Context& cx, Cursor& self, Str& sql, Value rows) {
    const Ref<> iterator = TRY(iterate(cx, rows));
    TRY(prepare_for_many(cx, self, sql));
    TRY(for_each(cx, iterator, [&](const Ref<>& parameters) { return execute_one_of_many(cx, self, parameters); }));
    abandon_statement(self);
    return ok;
}

using Execution = Status (*)(Context&, Cursor&, Str& sql, Value parameters);

New<> execute_with(Execution execution, Context& cx, Cursor& self, Str& sql, Value parameters) {
    TRY(check_cursor(cx, self));
    const Occupied occupied(self);
    TRY(finish_statement(cx, self));
    if (!execution(cx, self, sql, parameters).failed()) return self;
    abandon_statement(self);
    self.row_count = -1;
    return Raised{};
}

New<Tuple> take_row(Context& cx, Cursor& self) {
    const Occupied occupied(self);
    Session session(cx);
    TRY(resume(session, self));
    const Ref<> text_factory = self.connection->text_factory.or_none();
    Ref<Tuple> row = TRY(read_row(session, *self.statement, self.converters.get(), text_factory));
    Result<bool> has_more = step(session, *self.statement, Pace::quick);
    if (has_more.failed()) {
        put_statement_away(self);
        self.row_count = -1;
        return Raised{};
    }
    if (!has_more.take()) {
        count_changes(session, self);
        put_statement_away(self);
    }
    return row;
}

// Empty at the end.
New<> next_row(Context& cx, Cursor& self) {
    TRY(check_cursor(cx, self));
    if (self.statement.empty()) return Value();
    Ref<Tuple> row = TRY(take_row(cx, self));
    const Ref<> factory = self.row_factory.or_none();
    if (factory.is_none()) return row;
    if (factory == type_for<Row>) return make_row(cx, type_for<Row>, self, *row);
    return call(cx, factory, self, row);
}

// All of them, unless `most` is positive.
New<List> fetch_rows(Context& cx, Cursor& self, Size most) {
    Ref<List> rows = TRY(make<List>(cx));
    while (true) {
        Ref<> row = TRY(next_row(cx, self));
        if (row.empty()) return rows;
        TRY(rows->append(cx, std::move(row)));
        if (rows->size() == most) return rows;
        // Between rows nothing is half done, and CPython lets other threads run there too.
        if (cx.breaker.any()) TRY(give_way(cx));
    }
}

New<List> fetch_many(Context& cx, Cursor& self, Optional<int> size) {
    return fetch_rows(cx, self, size.given ? size.value : self.array_size);
}

Status close(Context& cx, Cursor& self) {
    TRY(check_idle(cx, self));
    TRY(check_initialized(cx, self));
    TRY(check_usable(cx, *self.connection));
    const Occupied occupied(self);
    TRY(finish_statement(cx, self));
    self.is_closed = true;
    return ok;
}

// A statement with RETURNING commits as it ends, which may have to wait. The destructor could not.
Status finalize(Context& cx, Cursor& self) {
    if (self.is_busy || self.statement.empty() || !self.statement->changes_rows) return ok;
    const Database* const database = self.statement->database;
    if (database == nullptr || database->turn.depth() > 0 || database->shares_cache) return ok;
    const Occupied occupied(self);
    const CancelShield shield(cx);
    return finish_statement(cx, self);
}

Status initialize(Context& cx, Cursor& self, Connection& connection) {
    TRY(check_idle(cx, self));
    const Occupied occupied(self);
    abandon_statement(self);
    self.connection = connection;
    self.description.reset();
    self.last_row_id.reset();
    self.row_factory.reset();
    self.row_count = -1;
    self.array_size = 1;
    return ok;
}

void define_cursor(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::endless_source);
    type.doc("Runs statements on a connection, and gives their rows.");
    type.blank_constructor<Cursor>();
    type.method("__init__(connection, /)", initialize);
    type.method("execute(sql, parameters=(), /)", execute);
    type.method("executemany(sql, seq_of_parameters, /)", execute_many);
    type.method("executescript(sql_script, /)", execute_script);
    type.method("fetchone()", [](Context& cx, Cursor& self) { return next_row(cx, self); });
    type.method("fetchmany(size=<absent>)", fetch_many);
    type.method("fetchall()", [](Context& cx, Cursor& self) { return fetch_rows(cx, self, 0); });
    type.method("close()", close);
    // PEP 249 asks for these two, and lets them do nothing.
    type.method("setinputsizes(sizes, /)", [](Context&, Cursor&, Value) {});
    type.method("setoutputsize(size, column=None, /)", [](Context&, Cursor&, Value, Value) {});
    type.field("connection", &Cursor::connection);
    type.field("description", &Cursor::description);
    type.field("lastrowid", &Cursor::last_row_id);
    type.field("rowcount", &Cursor::row_count);
    type.writable_field("arraysize", &Cursor::array_size);
    type.writable_field("row_factory", &Cursor::row_factory);
    type.iterator(slot<next_row>);
    type.slots.finalize = slot<finalize>;
}

const BuiltinType<Cursor> cursor_type{"sqlite3.Cursor", define_cursor};

}  // namespace

New<Cursor> make_cursor(Context& cx, Connection& connection) {
    TRY(check_usable(cx, connection));
    Ref<Cursor> cursor = TRY(make<Cursor>(cx));
    cursor->connection = connection;
    cursor->row_factory = connection.row_factory;
    return cursor;
}

New<> execute(Context& cx, Cursor& self, Str& sql, Value parameters) {
    return execute_with(execute_once, cx, self, sql, parameters);
}

New<> execute_many(Context& cx, Cursor& self, Str& sql, Value rows) {
    return execute_with(execute_each, cx, self, sql, rows);
}

New<> execute_script(Context& cx, Cursor& self, const char* script) {
    TRY(check_cursor(cx, self));
    Session session(cx);
    TRY(begin(session, *self.connection));
    TRY(check_length(session, script));
    TRY(end_transaction(session, "COMMIT"));
    TRY(run_script(session, script));
    return self;
}

}  // namespace skerry::py::sqlite
