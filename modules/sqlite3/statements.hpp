// Compiling, caching, stepping and freeing statements. All of these need a session.
#pragma once

#include "modules/sqlite3/call.hpp"

namespace skerry::py::sqlite {

// One that is in use and has no handle yet.
New<Statement> add_statement(Session& session);
// From the cache, or newly compiled. It is in use until it is put away or abandoned.
New<Statement> take_statement(Session& session, Str& sql);
// True if there is a row.
Result<bool> step(Session& session, Statement& statement, Pace pace);

// Ends a statement that may have rows left, which may commit it and finalize aggregates. Then puts it away.
Status finish(Session& session, Statement& statement);
// Ends it with no wait and no callback. It is freed unless it is in the cache.
void put_away(Statement& statement);
// Makes it ready to be bound again.
void rewind(Statement& statement);
void destroy_handle(Statement& statement);

// DataError if it is over the connection's limit.
Status check_length(Session& session, std::string_view sql);
// Runs each statement, and drops its rows. A zero byte must follow the text.
Status run_script(Session& session, std::string_view script);

inline bool is_in_transaction(const Session& session) { return SQLITE(get_autocommit)(session.handle()) == 0; }
// With COMMIT or ROLLBACK, if one is open.
Status end_transaction(Session& session, std::string_view command);

// Whether a file name, or a statement that holds one, asks for a shared cache.
bool mentions_shared_cache(std::string_view text);

}  // namespace skerry::py::sqlite
