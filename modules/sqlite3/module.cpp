// `_sqlite3`: its functions and constants. database.hpp says how the rest fits together.
#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/values.hpp"

namespace skerry::py::sqlite {
namespace {

// The factory gets all the arguments, so that a subclass of Connection may take more.
New<> connect(Context& cx, const Args& args) {
    constexpr Size place_of_factory = 5;
    Ref<> factory = type_for<Connection>;
    if (args.count > place_of_factory) {
        factory = args.values[place_of_factory];
    } else if (args.keywords != nullptr) {
        const Ref<Dict> keywords = TRY(keywords_to_dict(cx, args));
        const Value named = keywords->get_name("factory"_name);
        if (!named.empty()) factory = named;
    }
    return call_with(cx, factory, args);
}

New<> adapt_or_raise(Context& cx, Value object, Value given_protocol, Value fallback) {
    const Value protocol = given_protocol.empty() ? Value(type_for<PrepareProtocol>) : given_protocol;
    Ref<> adapted = TRY(adapt(cx, object, protocol));
    if (!adapted.empty()) return adapted;
    if (fallback.empty()) return raise<ProgrammingError>(cx, "can't adapt");
    return fallback;
}

Result<bool> is_complete(Context& cx, const char* statement) {
    TRY(load_library(cx));
    return SQLITE(complete)(statement) != 0;
}

Status add_own_state(Context& cx, Module& module) {
    // In the terms of PEP 249, threads may share everything.
    constexpr int full_thread_safety = 3;
    TRY(load_library(cx));
    const Settings& settings = *TRY(settings_of(cx));
    const Ref<Str> version = TRY(make_str(cx, SQLITE(libversion)()));
    const int thread_safety = SQLITE(threadsafe)() != 0 ? full_thread_safety : 0;
    TRY(module.dict().set(cx, "sqlite_version"_name, version));
    TRY(module.dict().set(cx, "threadsafety"_name, Value::small(thread_safety)));
    TRY(module.dict().set(cx, "adapters"_name, settings.adapters));
    return module.dict().set(cx, "converters"_name, settings.converters);
}

void add_constants(ModuleBuilder& module) {
    module.constant("version", "2.6.0");
    module.constant("PARSE_DECLTYPES", parse_declared_types);
    module.constant("PARSE_COLNAMES", parse_column_names);
    SKERRY_CONSTANTS(module, SQLITE_DENY, SQLITE_IGNORE, SQLITE_CREATE_INDEX, SQLITE_CREATE_TABLE,
                     SQLITE_CREATE_TEMP_INDEX, SQLITE_CREATE_TEMP_TABLE, SQLITE_CREATE_TEMP_TRIGGER,
                     SQLITE_CREATE_TEMP_VIEW, SQLITE_CREATE_TRIGGER, SQLITE_CREATE_VIEW, SQLITE_DELETE,
                     SQLITE_DROP_INDEX, SQLITE_DROP_TABLE, SQLITE_DROP_TEMP_INDEX, SQLITE_DROP_TEMP_TABLE,
                     SQLITE_DROP_TEMP_TRIGGER, SQLITE_DROP_TEMP_VIEW, SQLITE_DROP_TRIGGER, SQLITE_DROP_VIEW,
                     SQLITE_INSERT, SQLITE_PRAGMA, SQLITE_READ, SQLITE_SELECT, SQLITE_TRANSACTION, SQLITE_UPDATE,
                     SQLITE_ATTACH, SQLITE_DETACH, SQLITE_ALTER_TABLE, SQLITE_REINDEX, SQLITE_ANALYZE,
                     SQLITE_CREATE_VTABLE, SQLITE_DROP_VTABLE, SQLITE_FUNCTION, SQLITE_SAVEPOINT, SQLITE_RECURSIVE);
    SKERRY_CONSTANTS(module, SQLITE_LIMIT_LENGTH, SQLITE_LIMIT_SQL_LENGTH, SQLITE_LIMIT_COLUMN, SQLITE_LIMIT_EXPR_DEPTH,
                     SQLITE_LIMIT_COMPOUND_SELECT, SQLITE_LIMIT_VDBE_OP, SQLITE_LIMIT_FUNCTION_ARG,
                     SQLITE_LIMIT_ATTACHED, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, SQLITE_LIMIT_VARIABLE_NUMBER,
                     SQLITE_LIMIT_TRIGGER_DEPTH, SQLITE_LIMIT_WORKER_THREADS);
}

void define_module(ModuleBuilder& module) {
    module.add_types<Blob, Connection, Cursor, PrepareProtocol, Row>();
    module.on_import(add_own_state);
    add_constants(module);
    module.function("connect(*args, **kwargs)", connect);
    module.function("adapt(obj, proto=<absent>, alt=<absent>, /)", adapt_or_raise);
    module.function("complete_statement(statement)", is_complete);
    module.function("register_adapter(type, adapter, /)", register_adapter);
    module.function("register_converter(typename, converter, /)", register_converter);
    module.function("enable_callback_tracebacks(enable, /)", [](Context& cx, int enable) {
        cx.interpreter.state<Settings>().reports_callback_errors = enable != 0;
    });
    module.function("enable_shared_cache(do_enable)",
                    [](Context& cx, int enable) { cx.interpreter.state<Settings>().shares_caches = enable != 0; });
}

void define_protocol(TypeBuilder& type) { type.blank_constructor<PrepareProtocol>(); }

const BuiltinType<PrepareProtocol> protocol_type{"sqlite3.PrepareProtocol", define_protocol};
const BuiltinModule sqlite_module{"_sqlite3", define_module};

}  // namespace
}  // namespace skerry::py::sqlite
