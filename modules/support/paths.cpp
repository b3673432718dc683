#include "modules/support/paths.hpp"

#include <climits>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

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
    Context& cx = argument.cx;
    held.given = argument.value;
    // Where the default is None, as for `listdir`, None stands for the working folder.
    if (argument.value.is_none() && argument.spec.signature.parameters[argument.index].fallback.is_none())
        held.given = "."_name;
    if (!has_index(held.given)) return load_name(cx, held.given);
    const Ref<> number = TRY(to_index(cx, held.given));
    held.descriptor = TRY(descriptor_of(cx, number));
    return ok;
}

Status Parameter<const PathOrDescriptor&>::load_name(Context& cx, Value given) {
    plain_ = TRY(file_system_path(cx, given));
    held.given = plain_;
    held.wants_bytes = is<Bytes>(plain_);
    held.bytes = TRY(path_as_bytes(cx, plain_));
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
