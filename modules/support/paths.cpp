#include "modules/support/paths.hpp"

#include <climits>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// The functions of `os` have words of their own for a wrong path, and still take any buffer for one.
New<> plain_path_for(const Argument& argument, Value given, bool takes_descriptors) {
    Context& cx = argument.cx;
    if (is<Str>(given) || is<Bytes>(given)) return given;
    const bool is_of_os = argument.spec.module != nullptr && argument.spec.module->equals("posix");
    if (!is_of_os || !TRY(find_special(cx, given, "__fspath__"_name)).empty()) return file_system_path(cx, given);
    const auto& parameter = argument.spec.signature.parameters[argument.index];
    const char* kinds = takes_descriptors ? "string, bytes, os.PathLike or integer" : "string, bytes or os.PathLike";
    if (parameter.fallback.is_none()) {
        kinds =
            takes_descriptors ? "string, bytes, os.PathLike, integer or None" : "string, bytes, os.PathLike or None";
    }
    const Ref<Str> complaint = TRY(
        format_str(cx, "{}: {} should be {}, not {}", *argument.spec.name, parameter.name, kinds, type_name(given)));
    if (!has_buffer(given)) return raise_with(cx, type_for<TypeError>, complaint);
    TRY(warn_with(cx, type_for<DeprecationWarning>, *complaint));
    return to_bytes(cx, given);
}

Result<int> descriptor_for_path(Context& cx, Value given) {
    const Size number = TRY(to_clamped_size(cx, given));
    if (number > INT_MAX) return raise<OverflowError>(cx, "fd is greater than maximum");
    if (number < INT_MIN) return raise<OverflowError>(cx, "fd is less than minimum");
    // In a path, a negative one stands for none. No process can have the greatest open, so the error is the same.
    return number < 0 ? INT_MAX : static_cast<int>(number);
}

}  // namespace

New<> file_system_path(Context& cx, Value path) {
    if (is<Str>(path) || is<Bytes>(path)) return path;
    const Ref<> method = TRY(find_special(cx, path, "__fspath__"_name));
    if (method.empty())
        return raise<TypeError>(cx, "expected str, bytes or os.PathLike object, not {}", type_name(path));
    Ref<> result = TRY(call(cx, method));
    if (is<Str>(result) || is<Bytes>(result)) return result;
    return raise<TypeError>(cx, "expected {}.__fspath__() to return str or bytes, not {}", type_name(path),
                            type_name(result));
}

New<Str> path_as_str(Context& cx, Value path) {
    const Ref<> plain = TRY(file_system_path(cx, path));
    if (is<Str>(plain)) return plain.as<Str>();
    return decode_file_name(cx, plain.as<Bytes>().view());
}

New<Bytes> path_as_bytes(Context& cx, Value path) {
    const Ref<> plain = TRY(file_system_path(cx, path));
    Ref<Bytes> bytes = is<Str>(plain) ? TRY(encode_file_name(cx, plain.as<Str>())) : Ref<Bytes>(plain.as<Bytes>());
    if (bytes->view().find('\0') != std::string_view::npos) return raise<ValueError>(cx, "embedded null byte");
    return bytes;
}

Status Parameter<const PathOrDescriptor&>::load(const Argument& argument) {
    if (!has_index(argument.value)) return load_name(argument, true);
    held.given = argument.value;
    held.descriptor = TRY(descriptor_for_path(argument.cx, argument.value));
    return ok;
}

Status Parameter<const PathOrDescriptor&>::load_name(const Argument& argument, bool takes_descriptors) {
    // Where the default is None, as for `listdir`, None stands for the working folder.
    const bool is_default = takes_descriptors && argument.value.is_none() &&
                            argument.spec.signature.parameters[argument.index].fallback.is_none();
    const Value given = is_default ? Value("."_name) : argument.value;
    plain_ = TRY(plain_path_for(argument, given, takes_descriptors));
    held.given = has_buffer(given) ? given : Value(plain_);
    held.wants_bytes = is<Bytes>(plain_);
    held.bytes = TRY(path_as_bytes(argument.cx, plain_));
    return ok;
}

Result<int> descriptor_of(Context& cx, Value file) {
    const Ref<> method = is_int(file) ? Ref<>() : TRY(find_attribute(cx, file, "fileno"_name));
    const Ref<> number = method.empty() ? Ref<>(file) : TRY(call(cx, method));
    if (!is_int(number)) {
        if (method.empty()) return raise<TypeError>(cx, "argument must be an int, or have a fileno() method.");
        return raise<TypeError>(cx, "fileno() returned a non-integer");
    }
    const Size descriptor = TRY(to_int64(cx, number));
    if (descriptor < 0) return raise<ValueError>(cx, "file descriptor cannot be a negative integer ({})", descriptor);
    if (descriptor > INT_MAX) return raise<OverflowError>(cx, "fd is greater than maximum");
    return static_cast<int>(descriptor);
}

}  // namespace skerry::py
