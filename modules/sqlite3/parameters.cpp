// From Python to SQLite: adapters, the parameters of statements, and the results of functions.
#include "eval/object/bytes/byte_array.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

// A value as one of SQLite's five kinds.
struct Stored {
    static constexpr int unsupported = 0;

    int kind = unsupported;
    std::int64_t integer = 0;
    double real = 0;
    std::string_view bytes;  // of text or a blob. Never null, which SQLite would take for NULL.
    bool lasts = false;      // the bytes are the value's own, and cannot change

    Utf8 encoded;
    Buffer buffer;
};

Status store_integer(Context& cx, Value value, Stored& stored) {
    Result<std::int64_t> number = to_int64(cx, value);
    if (number.failed()) {
        if (!catch_error<OverflowError>(cx)) return Raised{};
        return raise<OverflowError>(cx, "Python int too large to convert to SQLite INTEGER");
    }
    stored.kind = SQLITE_INTEGER;
    stored.integer = number.take();
    return ok;
}

Status store(Context& cx, Value value, Stored& stored) {
    if (is_int(value)) return store_integer(cx, value, stored);
    if (value.is_none()) {
        stored.kind = SQLITE_NULL;
    } else if (is_float(value)) {
        stored.kind = SQLITE_FLOAT;
        stored.real = float_value(value);
    } else if (is_exactly<Str>(value) && value.as<Str>().ascii) {
        stored.kind = SQLITE_TEXT;
        stored.bytes = value.as<Str>().latin1();
        stored.lasts = true;
    } else if (is<Str>(value)) {
        stored.kind = SQLITE_TEXT;
        stored.encoded = TRY(Utf8::of(cx, value.as<Str>()));
        stored.bytes = stored.encoded.view();
    } else if (has_buffer(value)) {
        stored.kind = SQLITE_BLOB;
        stored.buffer = TRY(Buffer::of(cx, value));
        stored.bytes = stored.buffer.size() > 0 ? stored.buffer.view() : "";
        stored.lasts = is_exactly<Bytes>(value);
    }
    return ok;
}

int bind_stored(sqlite3_stmt* handle, int place, const Stored& stored) {
    const sqlite3_destructor_type keeping = stored.lasts ? SQLITE_STATIC : SQLITE_TRANSIENT;
    const std::string_view bytes = stored.bytes;
    switch (stored.kind) {
        case SQLITE_INTEGER: return SQLITE(bind_int64)(handle, place, stored.integer);
        case SQLITE_FLOAT: return SQLITE(bind_double)(handle, place, stored.real);
        case SQLITE_TEXT: return SQLITE(bind_text64)(handle, place, bytes.data(), bytes.size(), keeping, SQLITE_UTF8);
        case SQLITE_BLOB: return SQLITE(bind_blob64)(handle, place, bytes.data(), bytes.size(), keeping);
        default: return SQLITE(bind_null)(handle, place);
    }
}

// These are not looked up among the adapters until one of them has been given one.
bool is_plain_type(Value type) {
    return type == type_for<Int> || type == type_for<Str> || type == type_for<Float> || type == type_for<NoneType> ||
           type == type_for<Bytes> || type == type_for<Bool> || type == type_for<ByteArray>;
}

Status bind_one(Session& session, Statement& statement, int place, Ref<> value) {
    Context& cx = session.cx;
    if (!is_plain_type(type_of(value)) || cx.interpreter.state<Settings>().adapts_plain_types) {
        Ref<> adapted = TRY(adapt(cx, value, type_for<PrepareProtocol>));
        if (!adapted.empty()) value = std::move(adapted);
    }
    Stored stored;
    TRY(store(cx, value, stored));
    if (stored.kind == Stored::unsupported) {
        return raise<ProgrammingError>(cx, "Error binding parameter {}: type '{}' is not supported", place,
                                       type_name(value));
    }
    if (stored.lasts) TRY(statement.bound.push(cx, value));
    count_with(&session.database().gauge);
    const int code = bind_stored(statement.handle, place, stored);
    count_with(nullptr);
    return session.check(code);
}

Status bind_sequence(Session& session, Statement& statement, int count, Value parameters) {
    Context& cx = session.cx;
    const Tuple* const tuple = is_exactly<Tuple>(parameters) ? &parameters.as<Tuple>() : nullptr;
    const Size supplied = tuple != nullptr ? tuple->size : TRY(length_of(cx, parameters));
    if (supplied != count) {
        return raise<ProgrammingError>(
            cx, "Incorrect number of bindings supplied. The current statement uses {}, and there are {} supplied.",
            count, supplied);
    }
    for (int index = 0; index < count; ++index) {
        Ref<> value = tuple != nullptr ? (*tuple)[index] : TRY(get_item(cx, parameters, Value::small(index)));
        TRY(bind_one(session, statement, index + 1, std::move(value)));
    }
    return ok;
}

Status bind_named(Session& session, Statement& statement, int place, Value parameters) {
    Context& cx = session.cx;
    const char* const marked_name = SQLITE(bind_parameter_name)(statement.handle, place);
    if (marked_name == nullptr) {
        return raise<ProgrammingError>(
            cx, "Binding {} has no name, but you supplied a dictionary (which has only names).", place);
    }
    const Ref<Str> name = TRY(make_str(cx, marked_name + 1));
    New<> value = get_item(cx, parameters, name);
    if (!value.failed()) return bind_one(session, statement, place, value.take());
    if (!catch_error<LookupError>(cx)) return Raised{};
    return raise<ProgrammingError>(cx, "You did not supply a value for binding parameter :{}.", *name);
}

// Calls `owner.name(argument)`. Empty if there is no such method, or it declines with None or TypeError.
New<> ask_to_adapt(Context& cx, Value owner, Str& name, Value argument) {
    const Ref<> method = TRY(find_attribute(cx, owner, name));
    if (method.empty()) return Value();
    New<> answer = call(cx, method, argument);
    if (answer.failed() && catch_error<TypeError>(cx)) return Value();
    const Ref<> adapted = TRY(answer);
    return adapted.unless_none();
}

}  // namespace

Result<Settings*> settings_of(Context& cx) {
    Settings& settings = cx.interpreter.state<Settings>();
    if (settings.adapters.empty()) settings.adapters = TRY(make<Dict>(cx));
    if (settings.converters.empty()) settings.converters = TRY(make<Dict>(cx));
    return &settings;
}

Status register_adapter(Context& cx, Value type, Value adapter) {
    Settings& settings = *TRY(settings_of(cx));
    if (is_plain_type(type)) settings.adapts_plain_types = true;
    const Ref<Tuple> key = TRY(tuple_of(cx, type, type_for<PrepareProtocol>));
    return settings.adapters->set(cx, key, adapter);
}

New<> adapt(Context& cx, Value object, Value protocol) {
    const Settings& settings = *TRY(settings_of(cx));
    const Ref<Tuple> key = TRY(tuple_of(cx, type_of(object), protocol));
    const Ref<> adapter = TRY(settings.adapters->get(cx, key));
    if (!adapter.empty()) return call(cx, adapter, object);
    Ref<> adapted = TRY(ask_to_adapt(cx, protocol, "__adapt__"_name, object));
    if (!adapted.empty()) return adapted;
    return ask_to_adapt(cx, object, "__conform__"_name, protocol);
}

Status bind_parameters(Session& session, Statement& statement, Value parameters) {
    const int count = SQLITE(bind_parameter_count)(statement.handle);
    if (is<Dict>(parameters)) {
        for (int place = 1; place <= count; ++place) TRY(bind_named(session, statement, place, parameters));
        return ok;
    }
    if (is_sequence(parameters)) return bind_sequence(session, statement, count, parameters);
    return raise<ProgrammingError>(session.cx, "parameters are of unsupported type");
}

Status set_result(Context& cx, Database& database, sqlite3_context* target, Value result) {
    Stored stored;
    TRY(store(cx, result, stored));
    if (stored.kind == Stored::unsupported) {
        return raise<ProgrammingError>(cx, "User-defined functions cannot return '{}' values to SQLite",
                                       type_name(result));
    }
    const Counting counting(&database.gauge);
    const char* const data = stored.bytes.data();
    const std::size_t size = stored.bytes.size();
    switch (stored.kind) {
        case SQLITE_INTEGER: SQLITE(result_int64)(target, stored.integer); break;
        case SQLITE_FLOAT: SQLITE(result_double)(target, stored.real); break;
        case SQLITE_TEXT: SQLITE(result_text64)(target, data, size, SQLITE_TRANSIENT, SQLITE_UTF8); break;
        case SQLITE_BLOB: SQLITE(result_blob64)(target, data, size, SQLITE_TRANSIENT); break;
        default: SQLITE(result_null)(target);
    }
    return ok;
}

}  // namespace skerry::py::sqlite
