// SyntaxError(msg, (filename, lineno, offset, text[, end_lineno, end_offset])).
#include "eval/object/exceptions/base_exception.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status set_place(Context& cx, SyntaxError& self, const Tuple& place) {
    constexpr Size without_end = 4;
    constexpr Size with_end = 6;
    if (place.size < without_end) {
        return raise<TypeError>(cx, "function takes at least {} arguments ({} given)", without_end, place.size);
    }
    if (place.size > with_end) {
        return raise<TypeError>(cx, "function takes at most {} arguments ({} given)", with_end, place.size);
    }
    if (place.size == with_end - 1) {
        return raise<TypeError>(cx, "end_offset must be provided when end_lineno is provided");
    }
    Ref<>* const fields[] = {&self.filename, &self.line, &self.offset, &self.text, &self.end_line, &self.end_offset};
    for (Size index = 0; index < with_end; ++index) *fields[index] = index < place.size ? Value(place[index]) : Value();
    return ok;
}

Status initialize(Context& cx, SyntaxError& self, const Args& args) {
    TRY(initialize_exception(cx, self, args));
    if (args.count >= 1) self.message = args.values[0];
    if (args.count != 2) return ok;
    const Ref<Tuple> place = TRY(to_tuple(cx, args.values[1]));
    return set_place(cx, self, *place);
}

New<Str> without_folders(Context& cx, Str& path) {
    Size start = path.length;
    while (start > 0 && path[start - 1] != '/') --start;
    return substring(cx, path, start, path.length);
}

New<Str> describe(Context& cx, SyntaxError& self) {
    Ref<Str> message = TRY(to_str(cx, Ref<>(self.message.or_none())));
    const Ref<> line = self.line;
    const bool has_line = !line.empty() && is_exact_int(line);
    if (is<Str>(self.filename)) {
        const Ref<Str> name = TRY(without_folders(cx, self.filename.as<Str>()));
        if (has_line) return format_str(cx, "{} ({}, line {})", *message, *name, Repr{line});
        return format_str(cx, "{} ({})", *message, *name);
    }
    if (has_line) return format_str(cx, "{} (line {})", *message, Repr{line});
    return message;
}

void define_syntax_error(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.str = slot<describe>;
    type.writable_field("msg", &SyntaxError::message);
    type.writable_field("filename", &SyntaxError::filename);
    type.writable_field("lineno", &SyntaxError::line);
    type.writable_field("offset", &SyntaxError::offset);
    type.writable_field("text", &SyntaxError::text);
    type.writable_field("end_lineno", &SyntaxError::end_line);
    type.writable_field("end_offset", &SyntaxError::end_offset);
    type.writable_field("print_file_and_line", &SyntaxError::print_file_and_line);
}

const BuiltinType<SyntaxError> syntax_error_type{"SyntaxError", type_for<Exception>, define_syntax_error};

}  // namespace
}  // namespace skerry::py
