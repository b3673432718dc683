// From SQLite to Python: converters, the columns of rows, and the arguments of functions.
#include <string>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// Of text, or else as a blob. SQLite may have to allocate, to convert it.
Result<std::string_view> bytes_of(Context& cx, sqlite3_value* value, bool as_text, Gauge* gauge) {
    const Counting counting(gauge);
    const void* const data = as_text ? SQLITE(value_text)(value) : SQLITE(value_blob)(value);
    const auto size = static_cast<std::size_t>(SQLITE(value_bytes)(value));
    if (data != nullptr) return std::string_view(static_cast<const char*>(data), size);
    if (as_text || size > 0) return raise_no_memory(cx);
    return std::string_view("");
}

New<> read_value(Context& cx, sqlite3_value* value, int kind, Gauge* gauge) {
    switch (kind) {
        case SQLITE_INTEGER: return make_int(cx, static_cast<std::int64_t>(SQLITE(value_int64)(value)));
        case SQLITE_FLOAT: return make_float(cx, SQLITE(value_double)(value));
        case SQLITE_TEXT: return decode_text(cx, TRY(bytes_of(cx, value, true, gauge)));
        case SQLITE_BLOB: return make_bytes(cx, TRY(bytes_of(cx, value, false, gauge)));
        default: return none;
    }
}

Result<std::string_view> column_name(Context& cx, const Statement& statement, int column) {
    const char* const name = SQLITE(column_name)(statement.handle, column);
    if (name == nullptr) return raise_no_memory(cx);
    return std::string_view(name);
}

Raised raise_undecodable(Context& cx, const Statement& statement, int column, std::string_view text) {
    constexpr std::size_t longest_message = 198;
    std::string message = "Could not decode to UTF-8 column '";
    message += TRY(column_name(cx, statement, column));
    message += "' with text '";
    message += text.substr(0, longest_message).substr(0, text.find('\0'));
    message += "'";
    const std::string_view shown = std::string_view(message).substr(0, longest_message);
    const Ref<Bytes> encoded = TRY(make_bytes(cx, shown));
    const Ref<> decoded = TRY(call_method(cx, encoded, "decode"_name, "ascii"_name, "replace"_name));
    return raise_with(cx, type_for<OperationalError>, decoded);
}

New<> make_text(Context& cx, const Statement& statement, int column, std::string_view text, Value factory) {
    if (factory == type_for<Str>) {
        New<Str> decoded = decode_text(cx, text);
        if (decoded.failed() && catch_error<UnicodeDecodeError>(cx)) {
            return raise_undecodable(cx, statement, column, text);
        }
        return decoded;
    }
    Ref<Bytes> bytes = TRY(make_bytes(cx, text));
    if (factory == type_for<Bytes>) return bytes;
    return call(cx, factory, bytes);
}

New<> read_column(Session& session, const Statement& statement, int column, Value converter, Value text_factory) {
    Context& cx = session.cx;
    Gauge* const gauge = &session.database().gauge;
    // SQLite calls such a value unprotected, which matters only on a connection that has a mutex.
    sqlite3_value* const value = SQLITE(column_value)(statement.handle, column);
    const int kind = SQLITE(value_type)(value);
    if (kind == SQLITE_NULL) return none;
    if (!converter.is_none()) {
        const std::string_view stored = TRY(bytes_of(cx, value, false, gauge));
        if (stored.empty()) return none;
        const Ref<Bytes> bytes = TRY(make_bytes(cx, stored));
        return call(cx, converter, bytes);
    }
    if (kind != SQLITE_TEXT) return read_value(cx, value, kind, gauge);
    const std::string_view text = TRY(bytes_of(cx, value, true, gauge));
    return make_text(cx, statement, column, text, text_factory);
}

// "when [date]" gives "when".
std::string_view without_type(std::string_view name) {
    const std::size_t bracket = name.find('[');
    if (bracket == nowhere) return name;
    name = name.substr(0, bracket);
    if (name.ends_with(' ')) name.remove_suffix(1);
    return name;
}

// None if there is no such converter.
New<> converter_named(Context& cx, std::string_view name) {
    const Settings& settings = *TRY(settings_of(cx));
    const Ref<Str> text = TRY(decode_text(cx, name));
    const Ref<> key = TRY(call_method(cx, text, "upper"_name));
    const Ref<> converter = TRY(settings.converters->get(cx, key));
    return converter.or_none();
}

New<> converter_in_name(Context& cx, std::string_view name) {
    const std::size_t end = name.find(']', name.find('['));
    if (end == nowhere) return none;
    const std::size_t start = name.rfind('[', end) + 1;
    return converter_named(cx, name.substr(start, end - start));
}

New<> find_converter(Context& cx, const Statement& statement, int column, int detect_types) {
    if ((detect_types & parse_column_names) != 0) {
        const std::string_view name = TRY(column_name(cx, statement, column));
        Ref<> converter = TRY(converter_in_name(cx, name));
        if (!converter.is_none()) return converter;
    }
    if ((detect_types & parse_declared_types) == 0) return none;
    const char* const declared = SQLITE(column_decltype)(statement.handle, column);
    if (declared == nullptr) return none;
    // Only the first word counts, as in "NUMBER(10)" or "INTEGER UNSIGNED".
    return converter_named(cx, {declared, std::strcspn(declared, " (")});
}

}  // namespace

New<Str> decode_text(Context& cx, std::string_view utf8) { return decode_utf8(cx, utf8, "strict"); }

Status register_converter(Context& cx, Str& name, Value converter) {
    const Settings& settings = *TRY(settings_of(cx));
    const Ref<> key = TRY(call_method(cx, name, "upper"_name));
    return settings.converters->set(cx, key, converter);
}

New<Tuple> describe(Context& cx, Statement& statement, int detect_types) {
    const int count = SQLITE(column_count)(statement.handle);
    if (count == 0) return Ref<Tuple>();
    // A change to the schema may have changed the columns.
    const int version = SQLITE(stmt_status)(statement.handle, SQLITE_STMTSTATUS_REPREPARE, 0);
    if (!statement.description.empty() && statement.described_version == version) return statement.description;
    Ref<Tuple> description = TRY(allocate_tuple(cx, count));
    for (int column = 0; column < count; ++column) {
        std::string_view name = TRY(column_name(cx, statement, column));
        if ((detect_types & parse_column_names) != 0) name = without_type(name);
        const Ref<Str> text = TRY(decode_text(cx, name));
        (*description)[column] = TRY(tuple_of(cx, text, none, none, none, none, none, none));
    }
    statement.description = description;
    statement.described_version = version;
    return description;
}

New<Tuple> find_converters(Context& cx, const Statement& statement, int detect_types) {
    const int count = SQLITE(column_count)(statement.handle);
    Vector<Ref<>> converters;
    TRY(converters.reserve(cx, count));
    for (int column = 0; column < count; ++column) {
        converters.push_reserved(TRY(find_converter(cx, statement, column, detect_types)));
    }
    return tuple_from(cx, converters.values());
}

New<Tuple> read_row(Session& session, const Statement& statement, const Tuple* converters, Value text_factory) {
    const int count = SQLITE(data_count)(statement.handle);
    // A converter could find a half-filled tuple through the collector.
    Vector<Ref<>> values;
    TRY(values.reserve(session.cx, count));
    for (int column = 0; column < count; ++column) {
        const bool may_convert = converters != nullptr && column < converters->size;
        const Value converter = may_convert ? Value((*converters)[column]) : none;
        values.push_reserved(TRY(read_column(session, statement, column, converter, text_factory)));
    }
    if (count == 0) return empty_tuple();
    return fill_tuple<true>(session.cx, values.data(), count);
}

New<Tuple> read_arguments(Context& cx, int count, sqlite3_value** values) {
    Ref<Tuple> arguments = TRY(allocate_tuple(cx, count));
    for (int index = 0; index < count; ++index) {
        sqlite3_value* const value = values[index];
        (*arguments)[index] = TRY(read_value(cx, value, SQLITE(value_type)(value), nullptr));
    }
    return arguments;
}

}  // namespace skerry::py::sqlite
