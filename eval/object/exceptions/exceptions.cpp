// The built-in exception types that add little or nothing to their base, and the names of all of them in `builtins`.
#include "eval/object/exceptions/exceptions.hpp"

#include "eval/object/exceptions/base_exception.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

void plain(TypeBuilder& type) { type.flags(Type::subclassable); }

// A field that `__init__` takes as a keyword argument.
struct KeywordField {
    const Str& keyword;
    Ref<>& field;
};
using KeywordFields = std::initializer_list<KeywordField>;

// Null if there is none.
Ref<>* field_named(KeywordFields fields, const Str& keyword) {
    for (const KeywordField& each : fields) {
        if (each.keyword.equals(keyword)) return &each.field;
    }
    return nullptr;
}

// A field whose keyword is not given becomes empty.
Status initialize_with_keywords(Context& cx, BaseException& self, const Args& args, const char* callee,
                                KeywordFields fields) {
    TRY(initialize_exception(cx, self, {args.values, args.count}));
    for (const KeywordField& each : fields) each.field.reset();
    if (args.keywords == nullptr) return ok;
    for (Size index = 0; index < args.keywords->size; ++index) {
        const Str& keyword = (*args.keywords)[index].as<Str>();
        Ref<>* const field = field_named(fields, keyword);
        if (field == nullptr) {
            return raise<TypeError>(cx, "'{}' is an invalid keyword argument for {}()", keyword, callee);
        }
        *field = args.values[args.count + index];
    }
    return ok;
}

Status initialize_stop_iteration(Context& cx, StopIteration& self, const Args& args) {
    self.value = args.count > 0 ? args.values[0] : none;
    return initialize_exception(cx, self, args);
}

void define_stop_iteration(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_stop_iteration);
    type.writable_field("value", &StopIteration::value);
}

Status initialize_system_exit(Context& cx, SystemExit& self, const Args& args) {
    TRY(initialize_exception(cx, self, args));
    if (args.count > 0) self.code = args.count == 1 ? args.values[0] : Value(self.arguments);
    return ok;
}

void define_system_exit(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_system_exit);
    type.writable_field("code", &SystemExit::code);
}

Status initialize_import_error(Context& cx, ImportError& self, const Args& args) {
    self.message = args.count == 1 ? args.values[0] : Value();
    return initialize_with_keywords(cx, self, args, "ImportError",
                                    {{"name"_name, self.name}, {"path"_name, self.path}});
}

New<Str> describe_import_error(Context& cx, ImportError& self) {
    if (is_exactly<Str>(self.message)) return self.message.as<Str>();
    return describe_exception(cx, self);
}

New<> reduce_import_error(Context& cx, ImportError& self) {
    const Ref<Dict> state = TRY(copy_own_attributes(cx, self));
    if (!self.name.empty()) TRY(state->set(cx, "name"_name, self.name));
    if (!self.path.empty()) TRY(state->set(cx, "path"_name, self.path));
    return reduce_exception_with(cx, self, self.arguments, *state);
}

void define_import_error(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_import_error);
    type.slots.str = slot<describe_import_error>;
    type.method("__reduce__()", reduce_import_error);
    type.writable_field("msg", &ImportError::message);
    type.writable_field("name", &ImportError::name);
    type.writable_field("path", &ImportError::path);
}

Status initialize_attribute_error(Context& cx, AttributeError& self, const Args& args) {
    return initialize_with_keywords(cx, self, args, "AttributeError",
                                    {{"name"_name, self.name}, {"obj"_name, self.object}});
}

void define_attribute_error(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_attribute_error);
    type.writable_field("name", &AttributeError::name);
    type.writable_field("obj", &AttributeError::object);
}

Status initialize_name_error(Context& cx, NameError& self, const Args& args) {
    return initialize_with_keywords(cx, self, args, "NameError", {{"name"_name, self.name}});
}

void define_name_error(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_name_error);
    type.writable_field("name", &NameError::name);
}

// The key is shown by its repr, or an empty string would leave no message at all.
New<Str> describe_key_error(Context& cx, BaseException& self) {
    const Ref<Tuple> arguments = self.arguments;
    if (arguments->size == 1) return to_repr(cx, (*arguments)[0]);
    return describe_exception(cx, self);
}

void define_key_error(TypeBuilder& type) {
    plain(type);
    type.slots.str = slot<describe_key_error>;
}

const BuiltinType<StopIteration> stop_iteration_type{"StopIteration", type_for<Exception>, define_stop_iteration};
const BuiltinType<SystemExit> system_exit_type{"SystemExit", type_for<BaseException>, define_system_exit};
const BuiltinType<ImportError> import_error_type{"ImportError", type_for<Exception>, define_import_error};
const BuiltinType<AttributeError> attribute_error_type{"AttributeError", type_for<Exception>, define_attribute_error};
const BuiltinType<NameError> name_error_type{"NameError", type_for<Exception>, define_name_error};
const BuiltinType<KeyError, BaseException> key_error_type{"KeyError", type_for<LookupError>, define_key_error};

// The exceptions that add nothing to their base: name, base, and the struct that they are laid out as.
// clang-format off
#define PLAIN_EXCEPTIONS(X) \
    X(Exception, BaseException, BaseException) X(GeneratorExit, BaseException, BaseException) \
    X(KeyboardInterrupt, BaseException, BaseException) X(ArithmeticError, Exception, BaseException) \
    X(AssertionError, Exception, BaseException) X(BufferError, Exception, BaseException) \
    X(EOFError, Exception, BaseException) X(LookupError, Exception, BaseException) \
    X(MemoryError, Exception, BaseException) X(ReferenceError, Exception, BaseException) \
    X(RuntimeError, Exception, BaseException) X(StopAsyncIteration, Exception, BaseException) \
    X(SystemError, Exception, BaseException) X(TypeError, Exception, BaseException) \
    X(ValueError, Exception, BaseException) X(Warning, Exception, BaseException) \
    X(FloatingPointError, ArithmeticError, BaseException) X(OverflowError, ArithmeticError, BaseException) \
    X(ZeroDivisionError, ArithmeticError, BaseException) X(IndexError, LookupError, BaseException) \
    X(NotImplementedError, RuntimeError, BaseException) X(RecursionError, RuntimeError, BaseException) \
    X(UnicodeError, ValueError, BaseException) X(BytesWarning, Warning, BaseException) \
    X(DeprecationWarning, Warning, BaseException) X(EncodingWarning, Warning, BaseException) \
    X(FutureWarning, Warning, BaseException) X(ImportWarning, Warning, BaseException) \
    X(PendingDeprecationWarning, Warning, BaseException) X(ResourceWarning, Warning, BaseException) \
    X(RuntimeWarning, Warning, BaseException) X(SyntaxWarning, Warning, BaseException) \
    X(UnicodeWarning, Warning, BaseException) X(UserWarning, Warning, BaseException) \
    X(ModuleNotFoundError, ImportError, ImportError) X(UnboundLocalError, NameError, NameError) \
    X(IndentationError, SyntaxError, SyntaxError) X(TabError, IndentationError, SyntaxError) \
    X(BlockingIOError, OSError, OSError) X(ChildProcessError, OSError, OSError) X(ConnectionError, OSError, OSError) \
    X(FileExistsError, OSError, OSError) X(FileNotFoundError, OSError, OSError) X(InterruptedError, OSError, OSError) \
    X(IsADirectoryError, OSError, OSError) X(NotADirectoryError, OSError, OSError) \
    X(PermissionError, OSError, OSError) X(ProcessLookupError, OSError, OSError) X(TimeoutError, OSError, OSError) \
    X(BrokenPipeError, ConnectionError, OSError) X(ConnectionAbortedError, ConnectionError, OSError) \
    X(ConnectionRefusedError, ConnectionError, OSError) X(ConnectionResetError, ConnectionError, OSError)
// clang-format on

#define DEFINE(Name, Base, Struct) const BuiltinType<Name, Struct> type_of_##Name{#Name, type_for<Base>, plain};
PLAIN_EXCEPTIONS(DEFINE)
#undef DEFINE

void add_exceptions(ModuleBuilder& module) {
#define ADD(Name, Base, Struct) module.add_type<Name>();
    PLAIN_EXCEPTIONS(ADD)
#undef ADD
    module.add_types<BaseException, StopIteration, SystemExit, ImportError, AttributeError, NameError, KeyError,
                     OSError, SyntaxError, UnicodeEncodeError, UnicodeDecodeError, UnicodeTranslateError,
                     BaseExceptionGroup, ExceptionGroup>();
    module.alias("EnvironmentError", "OSError");
    module.alias("IOError", "OSError");
}

const BuiltinModule builtins_module{"builtins", add_exceptions};

}  // namespace
}  // namespace skerry::py
