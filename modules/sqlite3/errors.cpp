#include "modules/sqlite3/errors.hpp"

namespace skerry::py::sqlite {
namespace {

struct NamedCode {
    int code;
    const char* name;
};

// clang-format off
#define CODE(name) {SQLITE_##name, "SQLITE_" #name}
constexpr NamedCode result_codes[] = {
    CODE(ABORT), CODE(ABORT_ROLLBACK), CODE(AUTH), CODE(AUTH_USER), CODE(BUSY), CODE(BUSY_RECOVERY),
    CODE(BUSY_SNAPSHOT), CODE(BUSY_TIMEOUT), CODE(CANTOPEN), CODE(CANTOPEN_CONVPATH), CODE(CANTOPEN_DIRTYWAL),
    CODE(CANTOPEN_FULLPATH), CODE(CANTOPEN_ISDIR), CODE(CANTOPEN_NOTEMPDIR), CODE(CANTOPEN_SYMLINK), CODE(CONSTRAINT),
    CODE(CONSTRAINT_CHECK), CODE(CONSTRAINT_COMMITHOOK), CODE(CONSTRAINT_FOREIGNKEY), CODE(CONSTRAINT_FUNCTION),
    CODE(CONSTRAINT_NOTNULL), CODE(CONSTRAINT_PINNED), CODE(CONSTRAINT_PRIMARYKEY), CODE(CONSTRAINT_ROWID),
    CODE(CONSTRAINT_TRIGGER), CODE(CONSTRAINT_UNIQUE), CODE(CONSTRAINT_VTAB), CODE(CORRUPT), CODE(CORRUPT_INDEX),
    CODE(CORRUPT_SEQUENCE), CODE(CORRUPT_VTAB), CODE(DONE), CODE(EMPTY), CODE(ERROR), CODE(ERROR_MISSING_COLLSEQ),
    CODE(ERROR_RETRY), CODE(ERROR_SNAPSHOT), CODE(FORMAT), CODE(FULL), CODE(INTERNAL), CODE(INTERRUPT), CODE(IOERR),
    CODE(IOERR_ACCESS), CODE(IOERR_AUTH), CODE(IOERR_BEGIN_ATOMIC), CODE(IOERR_BLOCKED),
    CODE(IOERR_CHECKRESERVEDLOCK), CODE(IOERR_CLOSE), CODE(IOERR_COMMIT_ATOMIC), CODE(IOERR_CONVPATH),
    CODE(IOERR_CORRUPTFS), CODE(IOERR_DATA), CODE(IOERR_DELETE), CODE(IOERR_DELETE_NOENT), CODE(IOERR_DIR_CLOSE),
    CODE(IOERR_DIR_FSYNC), CODE(IOERR_FSTAT), CODE(IOERR_FSYNC), CODE(IOERR_GETTEMPPATH), CODE(IOERR_LOCK),
    CODE(IOERR_MMAP), CODE(IOERR_NOMEM), CODE(IOERR_RDLOCK), CODE(IOERR_READ), CODE(IOERR_ROLLBACK_ATOMIC),
    CODE(IOERR_SEEK), CODE(IOERR_SHMLOCK), CODE(IOERR_SHMMAP), CODE(IOERR_SHMOPEN), CODE(IOERR_SHMSIZE),
    CODE(IOERR_SHORT_READ), CODE(IOERR_TRUNCATE), CODE(IOERR_UNLOCK), CODE(IOERR_VNODE), CODE(IOERR_WRITE),
    CODE(LOCKED), CODE(LOCKED_SHAREDCACHE), CODE(LOCKED_VTAB), CODE(MISMATCH), CODE(MISUSE), CODE(NOLFS), CODE(NOMEM),
    CODE(NOTADB), CODE(NOTFOUND), CODE(NOTICE), CODE(NOTICE_RECOVER_ROLLBACK), CODE(NOTICE_RECOVER_WAL), CODE(OK),
    CODE(OK_LOAD_PERMANENTLY), CODE(OK_SYMLINK), CODE(PERM), CODE(PROTOCOL), CODE(RANGE), CODE(READONLY),
    CODE(READONLY_CANTINIT), CODE(READONLY_CANTLOCK), CODE(READONLY_DBMOVED), CODE(READONLY_DIRECTORY),
    CODE(READONLY_RECOVERY), CODE(READONLY_ROLLBACK), CODE(ROW), CODE(SCHEMA), CODE(TOOBIG), CODE(WARNING),
    CODE(WARNING_AUTOINDEX)};
#undef CODE
// clang-format on

// An extended code has its primary one in these bits.
constexpr int primary_bits = 0xff;

const char* name_of(int code) {
    for (const NamedCode& known : result_codes) {
        if (known.code == code) return known.name;
    }
    return "unknown";
}

Type& exception_for(int code) {
    switch (code & primary_bits) {
        case SQLITE_INTERNAL:
        case SQLITE_NOTFOUND: return type_for<InternalError>;
        case SQLITE_ABORT:
        case SQLITE_BUSY:
        case SQLITE_CANTOPEN:
        case SQLITE_EMPTY:
        case SQLITE_ERROR:
        case SQLITE_FULL:
        case SQLITE_INTERRUPT:
        case SQLITE_IOERR:
        case SQLITE_LOCKED:
        case SQLITE_PERM:
        case SQLITE_PROTOCOL:
        case SQLITE_READONLY:
        case SQLITE_SCHEMA: return type_for<OperationalError>;
        case SQLITE_TOOBIG: return type_for<DataError>;
        case SQLITE_CONSTRAINT:
        case SQLITE_MISMATCH: return type_for<IntegrityError>;
        case SQLITE_MISUSE:
        case SQLITE_RANGE: return type_for<InterfaceError>;
        default: return type_for<DatabaseError>;
    }
}

Raised raise_described(Context& cx, int code, const char* description) {
    if ((code & primary_bits) == SQLITE_NOMEM) return raise_no_memory(cx);
    const Ref<Str> message = TRY(make_str(cx, description));
    const Ref<Str> name = TRY(make_str(cx, name_of(code)));
    const Ref<> error = TRY(call(cx, exception_for(code), message));
    TRY(set_attribute(cx, error, "sqlite_errorcode"_name, Value::small(code)));
    TRY(set_attribute(cx, error, "sqlite_errorname"_name, name));
    return raise_object(cx, error);
}

void define_errors(ModuleBuilder& module) {
    add_exceptions(module);
    for (const NamedCode& known : result_codes) module.constant(known.name, known.code);
}

const BuiltinError<DatabaseWarning> warning_type{"sqlite3.Warning"};
const BuiltinError<Error> error_type{"sqlite3.Error"};
const BuiltinError<InterfaceError> interface_error_type{"sqlite3.InterfaceError", type_for<Error>};
const BuiltinError<DatabaseError> database_error_type{"sqlite3.DatabaseError", type_for<Error>};
const BuiltinError<DataError> data_error_type{"sqlite3.DataError", type_for<DatabaseError>};
const BuiltinError<OperationalError> operational_error_type{"sqlite3.OperationalError", type_for<DatabaseError>};
const BuiltinError<IntegrityError> integrity_error_type{"sqlite3.IntegrityError", type_for<DatabaseError>};
const BuiltinError<InternalError> internal_error_type{"sqlite3.InternalError", type_for<DatabaseError>};
const BuiltinError<ProgrammingError> programming_error_type{"sqlite3.ProgrammingError", type_for<DatabaseError>};
const BuiltinError<NotSupportedError> not_supported_error_type{"sqlite3.NotSupportedError", type_for<DatabaseError>};
const BuiltinModule errors_module{"_sqlite3", define_errors};

}  // namespace

void add_exceptions(NamespaceBuilder& builder) {
    builder.add("Warning", type_for<DatabaseWarning>);
    builder.add("Error", type_for<Error>);
    builder.add("InterfaceError", type_for<InterfaceError>);
    builder.add("DatabaseError", type_for<DatabaseError>);
    builder.add("DataError", type_for<DataError>);
    builder.add("OperationalError", type_for<OperationalError>);
    builder.add("IntegrityError", type_for<IntegrityError>);
    builder.add("InternalError", type_for<InternalError>);
    builder.add("ProgrammingError", type_for<ProgrammingError>);
    builder.add("NotSupportedError", type_for<NotSupportedError>);
}

Raised raise_code(Context& cx, int code) { return raise_described(cx, code, SQLITE(errstr)(code)); }

Raised raise_failure(Context& cx, sqlite3* handle, int code) {
    const int extended = SQLITE(extended_errcode)(handle);
    const bool is_described = (extended & primary_bits) == (code & primary_bits);
    if (!is_described) return raise_code(cx, code);
    return raise_described(cx, extended, SQLITE(errmsg)(handle));
}

}  // namespace skerry::py::sqlite
