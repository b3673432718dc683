#include "modules/paths.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "eval/object/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/blocking.hpp"

namespace skerry::py {
namespace {

template <class Transfer>
Result<Size> transfer(Context& cx, int descriptor, short event, bool is_regular, Transfer move_bytes) {
    if (!is_regular && descriptor >= 0 && (fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0)
        TRY(wait_for_descriptor(cx, descriptor, event));
    bool would_block = false;
    const Size count = TRY(system_call(cx, [&] {
        const WithoutGil released(cx);
        const Size moved = move_bytes();
        would_block = moved < 0 && errno == EAGAIN;
        return would_block ? 0 : moved;
    }));
    return would_block ? -1 : count;
}

}  // namespace

Result<Size> open_path(Context& cx, int folder, const char* path, int flags, int mode, Value filename) {
    for (bool has_no_reader = false;; TRY(sleep_until(cx, interp::now() + 2 * interp::millisecond))) {
        const Size descriptor = TRY(system_call(
            cx,
            [&] {
                const WithoutGil released(cx);
                struct stat status {};
                const bool is_pipe = (flags & (O_NONBLOCK | O_PATH)) == 0 && fstatat(folder, path, &status, 0) == 0 &&
                                     S_ISFIFO(status.st_mode);
                const int opened = openat(folder, path, flags | O_CLOEXEC | (is_pipe ? O_NONBLOCK : 0), mode);
                has_no_reader = is_pipe && opened < 0 && errno == ENXIO;
                if (is_pipe && opened >= 0) fcntl(opened, F_SETFL, flags);
                return has_no_reader ? 0 : opened;
            },
            filename));
        if (!has_no_reader) return descriptor;
    }
}

Status synchronize(Context& cx, int (*call)(int), int descriptor) {
    int error = 0;
    run_aside(cx, [&] { error = call(descriptor) == 0 ? 0 : errno; });
    return error == 0 ? ok : raise_os_error(cx, error);
}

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
    return is<Str>(plain) ? New<Str>(plain.as<Str>()) : decode_file_name(cx, plain.as<Bytes>().view());
}

New<Bytes> path_as_bytes(Context& cx, Value path) {
    const Ref<> plain = TRY(file_system_path(cx, path));
    Ref<Bytes> bytes = is<Str>(plain) ? TRY(encode_file_name(cx, plain.as<Str>())) : Ref<Bytes>(plain.as<Bytes>());
    if (bytes->view().find('\0') != std::string_view::npos) return raise<ValueError>(cx, "embedded null byte");
    return bytes;
}

Status Parameter<const Path&>::load(const Argument& argument) {
    Context& cx = argument.cx;
    held.given = argument.value;
    if (argument.value.is_none() && argument.spec.signature.parameters[argument.index].fallback.is_none())
        held.given = "."_name;
    if (has_index(held.given)) {
        held.descriptor = TRY(descriptor_of(cx, TRY(to_index(cx, held.given))));
        return ok;
    }
    plain = TRY(file_system_path(cx, held.given));
    held.given = plain;
    held.wants_bytes = is<Bytes>(plain);
    held.bytes = TRY(path_as_bytes(cx, plain));
    return ok;
}

Result<int> descriptor_of(Context& cx, Value file) {
    const Ref<> method = is_int(file) ? Ref<>() : TRY(find_attribute(cx, file, "fileno"_name));
    const Ref<> number = method.empty() ? Ref<>(file) : TRY(call(cx, method));
    if (!is_int(number))
        return raise<TypeError>(cx, method.empty() ? "argument must be an int, or have a fileno() method."
                                                   : "fileno() returned a non-integer");
    const Size descriptor = TRY(to_int64(cx, number));
    if (descriptor < 0) return raise<ValueError>(cx, "file descriptor cannot be a negative integer ({})", descriptor);
    if (descriptor > INT_MAX) return raise<OverflowError>(cx, "fd is greater than maximum");
    return static_cast<int>(descriptor);
}

Result<Size> read_descriptor(Context& cx, int descriptor, char* target, Size size, bool is_regular) {
    return transfer(cx, descriptor, POLLIN, is_regular || size == 0, [&] { return read(descriptor, target, size); });
}

Result<Size> write_descriptor(Context& cx, int descriptor, std::string_view bytes, bool is_regular) {
    // A pipe that is ready takes PIPE_BUF bytes without blocking, and perhaps no more.
    const bool in_pieces = !is_regular && bytes.size() > PIPE_BUF && lseek(descriptor, 0, SEEK_CUR) < 0;
    Size total = 0;
    do {
        const std::string_view piece = bytes.substr(total, in_pieces ? PIPE_BUF : bytes.size());
        const Size written = TRY(transfer(cx, descriptor, POLLOUT, is_regular,
                                          [&] { return write(descriptor, piece.data(), piece.size()); }));
        if (written < 0) return total > 0 ? total : -1;
        total += written;
    } while (in_pieces && total < static_cast<Size>(bytes.size()));
    return total;
}

}  // namespace skerry::py
