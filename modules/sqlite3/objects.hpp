// The objects that programs see.
#pragma once

#include "modules/sqlite3/database.hpp"

namespace skerry::py::sqlite {

struct IsolationLevel {
    std::string_view name;
    std::string_view begin;  // the statement that starts a transaction
};

struct Connection : Object {
    ~Connection() {
        if (!database.empty()) abandon(*database);
    }
    void visit(Visitor& visit) {
        visit.trace(database);
        visit(row_factory, text_factory);
    }

    Ref<Database> database;                     // empty before `__init__`
    const IsolationLevel* isolation = nullptr;  // null for autocommit
    int detect_types = 0;
    bool checks_thread = false;
    std::uint64_t creator = 0;  // as `threading.get_ident` gives it
    Ref<> row_factory;
    Ref<> text_factory;
};

// ProgrammingError unless it is open, and this task may use it.
Status check_usable(Context& cx, const Connection& connection);
// The same, and then begins the session.
Status begin(Session& session, const Connection& connection);

struct Cursor : Object {
    ~Cursor() {
        if (!statement.empty()) abandon(*statement);
    }
    void visit(Visitor& visit) { visit(connection, description, converters, row_factory); }

    Ref<Connection> connection;  // empty before `__init__`
    Ref<Statement> statement;    // between calls, it stands on a row that has not been fetched
    Ref<Tuple> description;
    Ref<Tuple> converters;
    Ref<> row_factory;
    Ref<> last_row_id;
    Size row_count = -1;
    Size array_size = 1;
    bool is_closed = false;
    bool is_busy = false;
};

New<Cursor> make_cursor(Context& cx, Connection& connection);
// These give the cursor.
New<> execute(Context& cx, Cursor& self, Str& sql, Value parameters);
New<> execute_many(Context& cx, Cursor& self, Str& sql, Value rows);
New<> execute_script(Context& cx, Cursor& self, const char* script);

struct Row : Object {
    // A cycle through a row passes through something mutable too, so its tuples can stay in place.
    void visit(Visitor& visit) {
        visit.trace(values);
        visit.trace(description);
    }

    Ref<Tuple> values;
    Ref<Tuple> description;
};

New<Row> make_row(Context& cx, Type& type, Cursor& cursor, Tuple& values);

struct Blob : Object {
    ~Blob() {
        if (!statement.empty()) abandon(*statement);
    }
    // The connection stays, for the checks that every method begins with.
    void visit(Visitor& visit) { visit.trace(connection); }

    Ref<Connection> connection;
    Ref<Statement> statement;  // empty once it is closed
    Size size = 0;
    Size offset = 0;
};

}  // namespace skerry::py::sqlite
