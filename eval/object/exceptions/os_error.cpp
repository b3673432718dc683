// OSError(errno, strerror[, filename[, winerror[, filename2]]]), which makes an instance of the subclass that belongs
// to the errno. With any other number of arguments it is an ordinary exception.
#include <cerrno>

#include "eval/object/exceptions/base_exception.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Size least_arguments = 2;
constexpr Size most_arguments = 5;

bool has_errno(const Args& args) { return args.count >= least_arguments && args.count <= most_arguments; }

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

Status fill(Context& cx, OSError& self, const Args& args) {
    TRY(initialize_exception(cx, self, args));
    if (!has_errno(args)) return ok;
    self.error_number = args.values[0];
    self.description = args.values[1];
    if (args.count == least_arguments) return ok;
    const Value detail = args.values[2];
    if (detail.is_none()) return ok;
    if (self.type == &type_for<BlockingIOError> && has_index(detail)) {
        self.characters_written = TRY(to_index(cx, detail));
        return ok;
    }
    self.filename = detail;
    if (args.count == most_arguments) self.second_filename = args.values[most_arguments - 1].unless_none();
    // The file names are left out of `args`, so that it can be unpacked as a pair.
    self.arguments = TRY(tuple_from(cx, {args.values, least_arguments}));
    return ok;
}

// A subclass with its own `__init__` alone takes its arguments there, since they may not be OSError's.
bool is_filled_by_init(const Type& type) {
    return type.init_function != type_for<OSError>.init_function && type.new_function == type_for<OSError>.new_function;
}

New<> create(Context& cx, Type& type, const Args& args) {
    Type* chosen = &type;
    if (&type == &type_for<OSError> && has_errno(args) && is_int(args.values[0])) {
        const Size number = TRY(to_clamped_size(cx, args.values[0]));
        chosen = &type_for_errno(number);
    }
    Ref<> error = TRY(allocate_exception(cx, *chosen, empty_tuple()));
    if (!is_filled_by_init(type)) TRY(fill(cx, error.as<OSError>(), args));
    return error;
}

Status initialize(Context& cx, OSError& self, const Args& args) {
    if (!is_filled_by_init(*self.type)) return ok;
    return fill(cx, self, args);
}

New<Str> describe(Context& cx, OSError& self) {
    // Held, since showing one field may assign another.
    const Ref<> number = self.error_number;
    const Ref<> description = self.description;
    const Ref<> first = self.filename;
    const Ref<> second = self.second_filename;
    if (first.empty() && (number.empty() || description.empty())) return describe_exception(cx, self);
    Ref<Str> text = TRY(format_str(cx, "[Errno {}] {}", StrOf{number.or_none()}, StrOf{description.or_none()}));
    if (first.empty()) return text;
    if (second.empty()) return format_str(cx, "{}: {}", *text, Repr{first});
    return format_str(cx, "{}: {} -> {}", *text, Repr{first}, Repr{second});
}

// Puts back the file names that `fill` took out of the arguments.
New<> reduce(Context& cx, OSError& self) {
    Ref<Tuple> arguments = self.arguments;
    if (arguments->size == least_arguments && !self.filename.empty()) {
        const Value all[] = {(*arguments)[0], (*arguments)[1], self.filename, none, self.second_filename};
        const Size count = self.second_filename.empty() ? least_arguments + 1 : most_arguments;
        arguments = TRY(tuple_from(cx, {all, count}));
    }
    const Ref<Dict> state = TRY(copy_own_attributes(cx, self));
    return reduce_exception_with(cx, self, arguments, *state);
}

New<> get_characters_written(Context& cx, OSError& self) {
    if (self.characters_written.empty()) return raise<AttributeError>(cx, "characters_written");
    return self.characters_written;
}

Status set_characters_written(Context& cx, OSError& self, Value value) {
    if (!value.empty()) {
        self.characters_written = TRY(to_index(cx, value));
        return ok;
    }
    if (self.characters_written.empty()) return raise<AttributeError>(cx, "characters_written");
    self.characters_written.reset();
    return ok;
}

void define_os_error(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", create);
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.str = slot<describe>;
    type.method("__reduce__()", reduce);
    type.writable_field("errno", &OSError::error_number);
    type.writable_field("strerror", &OSError::description);
    type.writable_field("filename", &OSError::filename);
    type.writable_field("filename2", &OSError::second_filename);
    type.property("characters_written", get_characters_written, set_characters_written);
}

const BuiltinType<OSError> os_error_type{"OSError", type_for<Exception>, define_os_error};

}  // namespace
}  // namespace skerry::py
