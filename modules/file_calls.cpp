#include "modules/file_calls.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/blocking.hpp"
#include "interp/worker.hpp"
#include "modules/buffer_list.hpp"

namespace skerry::py {
namespace {

constexpr Size long_transfer = 1 << 20;
constexpr interp::Instant slow_call = interp::millisecond / 2;
constexpr interp::Instant cost_of_moving = interp::millisecond / 20;
constexpr Size most_calls_moved = 1000;

struct FileSpeed {
    Size calls_to_move = 0;
};

bool has_other_tasks(Context& cx) { return !cx.task->worker().runs_one_task(); }

// Only a thread with other tasks gains by finding out.
bool proves_regular(Context& cx, int descriptor) {
    struct stat status {};
    return has_other_tasks(cx) && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

// A call on anything but a file stays on this thread, or another task could use up the readiness that it waited for.
template <class Transfer>
Result<Size> transfer(Context& cx, int descriptor, short event, bool is_regular, Size size, Transfer move_bytes) {
    if (!is_regular && descriptor >= 0 && (fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0)
        TRY(wait_for_descriptor(cx, descriptor, event));
    bool would_block = false;
    const Size count = TRY(system_call(cx, [&] {
        const Size moved = is_regular ? call_on_file(cx, move_bytes, size) : (WithoutGil(cx), move_bytes());
        would_block = moved < 0 && errno == EAGAIN;
        return would_block ? 0 : moved;
    }));
    return would_block ? -1 : count;
}

}  // namespace

Size call_on_file(Context& cx, Size (*call)(void*), void* argument, Size bytes) {
    if (!has_other_tasks(cx)) return WithoutGil(cx), call(argument);
    Size result = 0;
    int error = 0;
    interp::Instant taken = 0;
    const auto timed_call = [&] {
        const interp::Instant start = interp::now();
        result = call(argument);
        error = errno;
        taken = interp::now() - start;
    };
    Size& calls_to_move = cx.interpreter.state<FileSpeed>().calls_to_move;
    if (bytes >= long_transfer) {
        run_aside(cx, timed_call);
    } else if (calls_to_move > 0) {
        --calls_to_move;
        run_aside(cx, timed_call);
    } else {
        const WithoutGil released(cx);
        timed_call();
    }
    if (bytes < long_transfer && taken >= slow_call)
        calls_to_move = std::min(calls_to_move + taken / cost_of_moving, most_calls_moved);
    errno = error;
    return result;
}

Result<Size> open_path(Context& cx, int folder, const char* path, int flags, int mode, Value filename) {
    bool has_no_reader = false;
    const auto attempt = [&] {
        struct stat status {};
        const bool is_pipe =
            (flags & (O_NONBLOCK | O_PATH)) == 0 && fstatat(folder, path, &status, 0) == 0 && S_ISFIFO(status.st_mode);
        const int opened = openat(folder, path, flags | O_CLOEXEC | (is_pipe ? O_NONBLOCK : 0), mode);
        has_no_reader = is_pipe && opened < 0 && errno == ENXIO;
        if (is_pipe && opened >= 0) fcntl(opened, F_SETFL, flags);
        return has_no_reader ? 0 : opened;
    };
    while (true) {
        const Size descriptor = TRY(file_call(cx, attempt, filename));
        if (!has_no_reader) return descriptor;
        TRY(sleep_until(cx, interp::now() + 2 * interp::millisecond));
    }
}

Status synchronize(Context& cx, int (*call)(int), int descriptor) {
    int error = 0;
    run_aside(cx, [&] { error = call(descriptor) == 0 ? 0 : errno; });
    return error == 0 ? ok : raise_os_error(cx, error);
}

Result<Size> read_descriptor(Context& cx, int descriptor, char* target, Size size, bool is_regular) {
    return transfer(cx, descriptor, POLLIN, is_regular || size == 0 || proves_regular(cx, descriptor), size,
                    [&] { return read(descriptor, target, size); });
}

Result<Size> read_descriptor(Context& cx, int descriptor, const BufferList& targets) {
    const auto count = static_cast<int>(smaller(std::ssize(targets.pieces()), INT_MAX));
    return transfer(cx, descriptor, POLLIN, targets.size() == 0 || proves_regular(cx, descriptor), targets.size(),
                    [&] { return readv(descriptor, targets.pieces().data(), count); });
}

Result<Size> write_descriptor(Context& cx, int descriptor, std::string_view bytes, bool is_regular) {
    // A pipe that is ready takes PIPE_BUF bytes without blocking, and perhaps no more.
    const bool in_pieces = !is_regular && bytes.size() > PIPE_BUF && lseek(descriptor, 0, SEEK_CUR) < 0;
    is_regular = is_regular || proves_regular(cx, descriptor);
    Size total = 0;
    do {
        const std::string_view piece = bytes.substr(total, in_pieces ? PIPE_BUF : bytes.size());
        const Size written = TRY(transfer(cx, descriptor, POLLOUT, is_regular, static_cast<Size>(piece.size()),
                                          [&] { return write(descriptor, piece.data(), piece.size()); }));
        if (written < 0) return total > 0 ? total : -1;
        total += written;
    } while (in_pieces && total < static_cast<Size>(bytes.size()));
    return total;
}

}  // namespace skerry::py
