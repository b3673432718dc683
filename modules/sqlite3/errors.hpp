// The exceptions of PEP 249, and how SQLite's result codes become them.
#pragma once

#include "modules/sqlite3/library.hpp"

namespace skerry::py::sqlite {

struct DatabaseWarning;
struct Error;
struct InterfaceError;
struct DatabaseError;
struct DataError;
struct OperationalError;
struct IntegrityError;
struct InternalError;
struct ProgrammingError;
struct NotSupportedError;

// Both the module and Connection have them as attributes.
void add_exceptions(NamespaceBuilder& builder);

// For a call that gave `code`. The message is the one that it left in `handle`, if it left any.
Raised raise_failure(Context& cx, sqlite3* handle, int code);
Raised raise_code(Context& cx, int code);

inline Status check_code(Context& cx, sqlite3* handle, int code) {
    if (code == SQLITE_OK) return ok;
    return raise_failure(cx, handle, code);
}

}  // namespace skerry::py::sqlite
