// Values on their way between Python and SQLite, and the adapters and converters that programs register for that.
#pragma once

#include "modules/sqlite3/database.hpp"

namespace skerry::py::sqlite {

// The bits of `detect_types`.
inline constexpr int parse_declared_types = 1;
inline constexpr int parse_column_names = 2;

struct PrepareProtocol : Object {};

// One for each interpreter.
struct Settings {
    Ref<Dict> adapters;    // by (type, protocol)
    Ref<Dict> converters;  // by name, in upper case
    bool adapts_plain_types = false;
    bool reports_callback_errors = false;
    bool shares_caches = false;
};
// With its dicts made.
Result<Settings*> settings_of(Context& cx);

Status register_adapter(Context& cx, Value type, Value adapter);
Status register_converter(Context& cx, Str& name, Value converter);
// As PEP 246 has it. Empty if nothing adapts the object.
New<> adapt(Context& cx, Value object, Value protocol);

// From a sequence or a dict.
Status bind_parameters(Session& session, Statement& statement, Value parameters);

// `Cursor.description`. Empty for a statement with no columns.
New<Tuple> describe(Context& cx, Statement& statement, int detect_types);
// A converter, or None, for each column.
New<Tuple> find_converters(Context& cx, const Statement& statement, int detect_types);
// The row that the statement stands on. `converters` may be null.
New<Tuple> read_row(Session& session, const Statement& statement, const Tuple* converters, Value text_factory);

// For user-defined functions.
New<Tuple> read_arguments(Context& cx, int count, sqlite3_value** values);
Status set_result(Context& cx, Database& database, sqlite3_context* target, Value result);

// Strictly, unlike make_str.
New<Str> decode_text(Context& cx, std::string_view utf8);

}  // namespace skerry::py::sqlite
