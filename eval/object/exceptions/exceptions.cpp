// The built-in exception types, apart from the groups.
#include <cerrno>
#include <cstdio>

#include "eval/object/prelude.hpp"

namespace skerry::py {

New<BaseException> allocate_exception(Context& cx, Type& type, Tuple& arguments) {
    const std::size_t extra = type.instance_size - sizeof(BaseException);
    Ref<BaseException> error = TRY(make_sized<BaseException>(cx, type, extra));
    // A derived struct may put its first field in the base's padding, but every one starts with a Ref, which cannot.
    std::memset(static_cast<void*>(error.get() + 1), 0, extra);
    error->arguments = arguments;
    return error;
}

namespace {

New<> create(Context& cx, Type& type, const Args& args) {
    return allocate_exception(cx, type, *TRY(tuple_from(cx, args.positional())));
}

Status initialize(Context& cx, BaseException& self, const Args& args) {
    TRY(refuse_keywords(cx, args, type_name(self)));
    const Tuple& old = *self.arguments;
    if (old.size == args.count && (old.size == 0 || (old.size == 1 && old[0] == args.values[0]))) return ok;
    self.arguments = TRY(tuple_from(cx, args.positional()));
    return ok;
}

New<Str> describe(Context& cx, BaseException& self) {
    const Ref<Tuple> arguments = self.arguments;
    if (arguments->size == 0) return ""_name;
    return to_str(cx, arguments->size == 1 ? Value((*arguments)[0]) : Value(arguments));
}

New<Str> represent(Context& cx, BaseException& self) {
    const Ref<Tuple> arguments = self.arguments;
    if (arguments->size == 1) return format_str(cx, "{}({})", *self.type->name, Repr{(*arguments)[0]});
    return format_str(cx, "{}{}", *self.type->name, Repr{arguments});
}

New<> reduce_with(Context& cx, BaseException& self, Value arguments, const Dict& state) {
    if (state.size == 0) return tuple_of(cx, self.type, arguments);
    return tuple_of(cx, self.type, arguments, state);
}

Status set_traceback(Context& cx, BaseException& self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "__traceback__ may not be deleted");
    if (!value.is_none() && !is_exactly<Traceback>(value)) {
        return raise<TypeError>(cx, "__traceback__ must be a traceback or None");
    }
    self.traceback = value.unless_none();
    return ok;
}

Status set_link(Context& cx, Ref<>& link, Value value, const char* name) {
    if (value.empty()) return raise<TypeError>(cx, "__{}__ may not be deleted", name);
    if (!value.is_none() && !is<BaseException>(value)) {
        return raise<TypeError>(cx, "exception {} must be None or derive from BaseException", name);
    }
    link = value.unless_none();
    return ok;
}

Status add_note(Context& cx, BaseException& self, Value note) {
    if (!is<Str>(note)) return raise<TypeError>(cx, "note must be a str, not '{}'", type_name(note));
    Ref<> notes = TRY(find_attribute(cx, self, "__notes__"_name));
    if (notes.empty()) {
        notes = TRY(make<List>(cx));
        TRY(set_attribute(cx, self, "__notes__"_name, notes));
    }
    if (!is<List>(notes)) return raise<TypeError>(cx, "Cannot add note: __notes__ is not a list");
    return notes.as<List>().append(cx, note);
}

Status restore_state(Context& cx, BaseException& self, Value state) {
    if (state.is_none()) return ok;
    if (!is<Dict>(state)) return raise<TypeError>(cx, "state is not a dictionary");
    const Ref<Dict> items = TRY(copy_dict(cx, state.as<Dict>()));
    for (Size position = 0; const Dict::Entry* entry = items->next(position);) {
        TRY(set_attribute(cx, self, *TRY(attribute_name(cx, entry->key)), entry->value));
    }
    return ok;
}

const BuiltinType<BaseException> base_exception_type{
    "BaseException", [](TypeBuilder& type) {
        type.doc("Common base class for all exceptions");
        type.flags(Type::subclassable);
        type.instance_dict();
        type.constructor("(*args, **kwargs)", create);
        type.method("__init__(*args, **kwargs)", initialize);
        type.slots.str = slot<describe>;
        type.slots.repr = slot<represent>;
        type.method("__reduce__()", [](Context& cx, BaseException& self) -> New<> {
            return reduce_with(cx, self, self.arguments, *TRY(copy_own_attributes(cx, self)));
        });
        type.method("__setstate__(state, /)", restore_state);
        type.method("add_note(note, /)", add_note);
        type.method("with_traceback(traceback, /)", [](Context& cx, BaseException& self, Value traceback) -> New<> {
            TRY(set_traceback(cx, self, traceback));
            return self;
        });
        type.property(
            "args", [](Context&, BaseException& self) { return Value(self.arguments); },
            [](Context& cx, BaseException& self, Value value) -> Status {
                if (value.empty()) return raise<TypeError>(cx, "args may not be deleted");
                self.arguments = TRY(to_tuple(cx, value));
                return ok;
            });
        type.property(
            "__traceback__", [](Context&, BaseException& self) { return Value(self.traceback); }, set_traceback);
        type.property(
            "__context__", [](Context&, BaseException& self) { return Value(self.context); },
            [](Context& cx, BaseException& self, Value value) -> Status {
                Ref<> earlier;
                TRY(set_link(cx, earlier, value, "context"));
                self.follow(earlier);
                return ok;
            });
        type.property(
            "__cause__", [](Context&, BaseException& self) { return Value(self.cause); },
            [](Context& cx, BaseException& self, Value value) -> Status {
                TRY(set_link(cx, self.cause, value, "cause"));
                self.suppress_context = true;
                return ok;
            });
        type.writable_field("__suppress_context__", &BaseException::suppress_context);
    }};

void plain(TypeBuilder& type) { type.flags(Type::subclassable); }

void with_fields(TypeBuilder& type) {
    plain(type);
    type.constructor("(*args, **kwargs)", create);
}

// Takes the keyword arguments of `names` into `fields`.
Status initialize_named(Context& cx, BaseException& self, const Args& args, const char* callee,
                        std::initializer_list<std::pair<Str*, Ref<>*>> fields) {
    TRY(initialize(cx, self, {args.values, args.count}));
    for (const auto& field : fields) field.second->reset();
    for (Size index = 0; args.keywords != nullptr && index < args.keywords->size; ++index) {
        const Str& keyword = (*args.keywords)[index].as<Str>();
        const auto* field = fields.begin();
        while (field != fields.end() && !field->first->equals(keyword)) ++field;
        if (field == fields.end())
            return raise<TypeError>(cx, "'{}' is an invalid keyword argument for {}()", keyword, callee);
        *field->second = args.values[args.count + index];
    }
    return ok;
}

const BuiltinType<StopIteration> stop_iteration_type{
    "StopIteration", type_for<Exception>, [](TypeBuilder& type) {
        with_fields(type);
        type.method("__init__(*args, **kwargs)", [](Context& cx, StopIteration& self, const Args& args) {
            self.value = args.count > 0 ? args.values[0] : none;
            return initialize(cx, self, args);
        });
        type.writable_field("value", &StopIteration::value);
    }};

const BuiltinType<SystemExit> system_exit_type{
    "SystemExit", type_for<BaseException>, [](TypeBuilder& type) {
        with_fields(type);
        type.method("__init__(*args, **kwargs)", [](Context& cx, SystemExit& self, const Args& args) -> Status {
            TRY(initialize(cx, self, args));
            if (args.count > 0) self.code = args.count == 1 ? args.values[0] : Value(self.arguments);
            return ok;
        });
        type.writable_field("code", &SystemExit::code);
    }};

const BuiltinType<ImportError> import_error_type{
    "ImportError", type_for<Exception>, [](TypeBuilder& type) {
        with_fields(type);
        type.method("__init__(*args, **kwargs)", [](Context& cx, ImportError& self, const Args& args) {
            self.message = args.count == 1 ? args.values[0] : Value();
            return initialize_named(cx, self, args, "ImportError",
                                    {{&"name"_name, &self.name}, {&"path"_name, &self.path}});
        });
        type.slots.str = [](Context& cx, Value self) -> New<Str> {
            const Value message = self.as<ImportError>().message;
            if (is_exactly<Str>(message)) return message.as<Str>();
            return describe(cx, self.as<ImportError>());
        };
        type.method("__reduce__()", [](Context& cx, ImportError& self) -> New<> {
            const Ref<Dict> state = TRY(copy_own_attributes(cx, self));
            if (!self.name.empty()) TRY(state->set(cx, "name"_name, self.name));
            if (!self.path.empty()) TRY(state->set(cx, "path"_name, self.path));
            return reduce_with(cx, self, self.arguments, *state);
        });
        type.writable_field("msg", &ImportError::message);
        type.writable_field("name", &ImportError::name);
        type.writable_field("path", &ImportError::path);
    }};

const BuiltinType<AttributeError> attribute_error_type{
    "AttributeError", type_for<Exception>, [](TypeBuilder& type) {
        with_fields(type);
        type.method("__init__(*args, **kwargs)", [](Context& cx, AttributeError& self, const Args& args) {
            return initialize_named(cx, self, args, "AttributeError",
                                    {{&"name"_name, &self.name}, {&"obj"_name, &self.object}});
        });
        type.writable_field("name", &AttributeError::name);
        type.writable_field("obj", &AttributeError::object);
    }};

const BuiltinType<NameError> name_error_type{
    "NameError", type_for<Exception>, [](TypeBuilder& type) {
        with_fields(type);
        type.method("__init__(*args, **kwargs)", [](Context& cx, NameError& self, const Args& args) {
            return initialize_named(cx, self, args, "NameError", {{&"name"_name, &self.name}});
        });
        type.writable_field("name", &NameError::name);
    }};

const BuiltinType<KeyError, BaseException> key_error_type{
    "KeyError", type_for<LookupError>, [](TypeBuilder& type) {
        plain(type);
        type.slots.str = [](Context& cx, Value self) {
            const Ref<Tuple> arguments = self.as<BaseException>().arguments;
            return arguments->size == 1 ? to_repr(cx, (*arguments)[0]) : describe(cx, self.as<BaseException>());
        };
    }};

Type& type_for_errno(Size number) {
    switch (number) {
        case EAGAIN:
        case EALREADY:
        case EINPROGRESS: return type_for<BlockingIOError>;
        case EPIPE:
        case ESHUTDOWN: return type_for<BrokenPipeError>;
        case ECHILD: return type_for<ChildProcessError>;
        case ECONNABORTED: return type_for<ConnectionAbortedError>;
        case ECONNREFUSED: return type_for<ConnectionRefusedError>;
        case ECONNRESET: return type_for<ConnectionResetError>;
        case EEXIST: return type_for<FileExistsError>;
        case ENOENT: return type_for<FileNotFoundError>;
        case EISDIR: return type_for<IsADirectoryError>;
        case ENOTDIR: return type_for<NotADirectoryError>;
        case EINTR: return type_for<InterruptedError>;
        case EACCES:
        case EPERM: return type_for<PermissionError>;
        case ESRCH: return type_for<ProcessLookupError>;
        case ETIMEDOUT: return type_for<TimeoutError>;
        default: return type_for<OSError>;
    }
}

Status fill_os_error(Context& cx, OSError& self, const Args& args) {
    TRY(initialize(cx, self, args));
    if (args.count < 2 || args.count > 5) return ok;
    self.error_number = args.values[0];
    self.description = args.values[1];
    if (args.count == 2 || args.values[2].is_none()) return ok;
    if (self.type == &type_for<BlockingIOError> && has_index(args.values[2])) {
        self.characters_written = TRY(to_index(cx, args.values[2]));
        return ok;
    }
    self.filename = args.values[2];
    if (args.count == 5) self.second_filename = args.values[4].unless_none();
    self.arguments = TRY(tuple_from(cx, {args.values, 2}));
    return ok;
}

// A subclass with its own `__init__` alone takes its arguments there, since they may not be OSError's.
bool is_filled_by_init(const Type& type) {
    return type.init_function != type_for<OSError>.init_function && type.new_function == type_for<OSError>.new_function;
}

New<> create_os_error(Context& cx, Type& type, const Args& args) {
    const bool by_number = &type == &type_for<OSError> && args.count >= 2 && args.count <= 5 && is_int(args.values[0]);
    Type& chosen = by_number ? type_for_errno(TRY(to_clamped_size(cx, args.values[0]))) : type;
    Ref<> error = TRY(allocate_exception(cx, chosen, empty_tuple()));
    if (!is_filled_by_init(type)) TRY(fill_os_error(cx, error.as<OSError>(), args));
    return error;
}

New<Str> describe_os_error(Context& cx, OSError& self) {
    const Ref<> number = self.error_number, description = self.description, first = self.filename,
                second = self.second_filename;
    if (first.empty() && (number.empty() || description.empty())) return describe(cx, self);
    Ref<Str> text = TRY(format_str(cx, "[Errno {}] {}", StrOf{number.or_none()}, StrOf{description.or_none()}));
    if (first.empty()) return text;
    if (second.empty()) return format_str(cx, "{}: {}", *text, Repr{first});
    return format_str(cx, "{}: {} -> {}", *text, Repr{first}, Repr{second});
}

const BuiltinType<OSError> os_error_type{
    "OSError", type_for<Exception>, [](TypeBuilder& type) {
        plain(type);
        type.constructor("(*args, **kwargs)", create_os_error);
        type.method("__init__(*args, **kwargs)", [](Context& cx, OSError& self, const Args& args) {
            return is_filled_by_init(*self.type) ? fill_os_error(cx, self, args) : ok;
        });
        type.slots.str = slot<describe_os_error>;
        type.method("__reduce__()", [](Context& cx, OSError& self) -> New<> {
            Ref<Tuple> arguments = self.arguments;
            if (arguments->size == 2 && !self.filename.empty()) {
                const Value all[] = {(*arguments)[0], (*arguments)[1], self.filename, none, self.second_filename};
                arguments = TRY(tuple_from(cx, {all, self.second_filename.empty() ? 3 : 5}));
            }
            return reduce_with(cx, self, arguments, *TRY(copy_own_attributes(cx, self)));
        });
        type.writable_field("errno", &OSError::error_number);
        type.writable_field("strerror", &OSError::description);
        type.writable_field("filename", &OSError::filename);
        type.writable_field("filename2", &OSError::second_filename);
        type.property(
            "characters_written",
            [](Context& cx, OSError& self) -> New<> {
                if (self.characters_written.empty()) return raise<AttributeError>(cx, "characters_written");
                return self.characters_written;
            },
            [](Context& cx, OSError& self, Value value) -> Status {
                if (value.empty() && self.characters_written.empty())
                    return raise<AttributeError>(cx, "characters_written");
                self.characters_written = value.empty() ? Ref<>() : TRY(to_index(cx, value));
                return ok;
            });
    }};

Status initialize_syntax_error(Context& cx, SyntaxError& self, const Args& args) {
    TRY(initialize(cx, self, args));
    if (args.count >= 1) self.message = args.values[0];
    if (args.count != 2) return ok;
    const Ref<Tuple> place = TRY(to_tuple(cx, args.values[1]));
    if (place->size == 5) return raise<TypeError>(cx, "end_offset must be provided when end_lineno is provided");
    if (place->size < 4 || place->size > 6) {
        return raise<TypeError>(cx, "function takes at {} arguments ({} given)", place->size < 4 ? "least 4" : "most 6",
                                place->size);
    }
    Size index = 0;
    for (Ref<>* field : {&self.filename, &self.line, &self.offset, &self.text, &self.end_line, &self.end_offset}) {
        *field = index < place->size ? Value((*place)[index++]) : Value();
    }
    return ok;
}

New<Str> describe_syntax_error(Context& cx, SyntaxError& self) {
    Ref<Str> message = TRY(to_str(cx, Ref<>(self.message.or_none())));
    const Ref<> line = self.line;
    const bool has_line = !line.empty() && is_exact_int(line);
    Str* path = cast<Str>(self.filename);
    if (path == nullptr) return has_line ? format_str(cx, "{} (line {})", *message, Repr{line}) : New<Str>(message);
    Size start = path->length;
    while (start > 0 && (*path)[start - 1] != '/') --start;
    const Ref<Str> name = TRY(substring(cx, *path, start, path->length));
    return has_line ? format_str(cx, "{} ({}, line {})", *message, *name, Repr{line})
                    : format_str(cx, "{} ({})", *message, *name);
}

const BuiltinType<SyntaxError> syntax_error_type{"SyntaxError", type_for<Exception>, [](TypeBuilder& type) {
                                                     with_fields(type);
                                                     type.method("__init__(*args, **kwargs)", initialize_syntax_error);
                                                     type.slots.str = slot<describe_syntax_error>;
                                                     type.writable_field("msg", &SyntaxError::message);
                                                     type.writable_field("filename", &SyntaxError::filename);
                                                     type.writable_field("lineno", &SyntaxError::line);
                                                     type.writable_field("offset", &SyntaxError::offset);
                                                     type.writable_field("text", &SyntaxError::text);
                                                     type.writable_field("end_lineno", &SyntaxError::end_line);
                                                     type.writable_field("end_offset", &SyntaxError::end_offset);
                                                     type.writable_field("print_file_and_line",
                                                                         &SyntaxError::print_file_and_line);
                                                 }};

Status initialize_codec_error(Context& cx, CodecError& self, const Args& args) {
    TRY(initialize(cx, self, args));
    const bool decodes = is<UnicodeDecodeError>(self);
    const Size first = is<UnicodeTranslateError>(self) ? 0 : 1;
    if (args.count != first + 4)
        return raise<TypeError>(cx, "function takes exactly {} arguments ({} given)", first + 4, args.count);
    for (const Size index : {Size{0}, decodes ? 0 : first, first + 3}) {
        if (!is<Str>(args.values[index])) {
            return raise<TypeError>(cx, "argument {} must be str, not {}", index + 1, type_name(args.values[index]));
        }
    }
    self.start = TRY(to_int64(cx, args.values[first + 1]));
    self.end = TRY(to_int64(cx, args.values[first + 2]));
    Ref<> object = args.values[first];
    if (decodes && !is<Bytes>(object)) object = TRY(make_bytes(cx, TRY(Buffer::of(cx, object)).view()));
    if (first == 1) self.encoding = args.values[0];
    self.object = object;
    self.reason = args.values[first + 3];
    return ok;
}

New<Str> describe_codec_error(Context& cx, CodecError& self) {
    const Ref<> object = self.object, encoding = self.encoding, reason = self.reason;
    if (object.empty()) return ""_name;
    const bool decodes = is<UnicodeDecodeError>(self);
    const Size length = is<Str>(object) ? object.as<Str>().length : is<Bytes>(object) ? object.as<Bytes>().size : 0;
    char place[96];
    if (self.start < 0 || self.start >= length || self.end != self.start + 1) {
        std::snprintf(place, sizeof place, "%s in position %ld-%ld", decodes ? "bytes" : "characters", self.start,
                      larger(self.end, INT64_MIN + 1) - 1);
    } else if (is<Bytes>(object)) {
        std::snprintf(place, sizeof place, "byte 0x%02x in position %ld", object.as<Bytes>().data[self.start] & 0xff,
                      self.start);
    } else {
        const unsigned code = object.as<Str>()[self.start];
        std::snprintf(place, sizeof place, "character '\\%c%0*x' in position %ld",
                      code < 0x100     ? 'x'
                      : code < 0x10000 ? 'u'
                                       : 'U',
                      code < 0x100     ? 2
                      : code < 0x10000 ? 4
                                       : 8,
                      code, self.start);
    }
    const std::string_view where = place;
    if (is<UnicodeTranslateError>(self))
        return format_str(cx, "can't translate {}: {}", where, StrOf{reason.or_none()});
    return format_str(cx, "'{}' codec can't {} {}: {}", StrOf{encoding.or_none()}, decodes ? "decode" : "encode", where,
                      StrOf{reason.or_none()});
}

void define_codec_error(TypeBuilder& type) {
    with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize_codec_error);
    type.slots.str = slot<describe_codec_error>;
    type.writable_field("encoding", &CodecError::encoding);
    type.writable_field("object", &CodecError::object);
    type.writable_field("reason", &CodecError::reason);
    type.writable_field("start", &CodecError::start);
    type.writable_field("end", &CodecError::end);
}

const BuiltinType<UnicodeEncodeError> encode_error_type{"UnicodeEncodeError", type_for<UnicodeError>,
                                                        define_codec_error};
const BuiltinType<UnicodeDecodeError> decode_error_type{"UnicodeDecodeError", type_for<UnicodeError>,
                                                        define_codec_error};
const BuiltinType<UnicodeTranslateError> translate_error_type{"UnicodeTranslateError", type_for<UnicodeError>,
                                                              define_codec_error};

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

const BuiltinModule builtins_module{
    "builtins", [](ModuleBuilder& module) {
#define ADD(Name, Base, Struct) module.add_type<Name>();
        PLAIN_EXCEPTIONS(ADD)
#undef ADD
        module.add_types<BaseException, StopIteration, SystemExit, ImportError, AttributeError, NameError, KeyError,
                         OSError, SyntaxError, UnicodeEncodeError, UnicodeDecodeError, UnicodeTranslateError,
                         BaseExceptionGroup, ExceptionGroup>();
        module.alias("EnvironmentError", "OSError");
        module.alias("IOError", "OSError");
    }};

}  // namespace
}  // namespace skerry::py
