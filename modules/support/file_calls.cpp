#include "modules/support/file_calls.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "interp/descriptors/nudge.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/support/buffer_list.hpp"
#include "modules/support/owned_descriptor.hpp"

namespace skerry::py {
namespace {

constexpr Size long_transfer = 1 << 20;
constexpr interp::Instant slow_call = interp::millisecond / 2;
constexpr interp::Instant cost_of_moving = interp::millisecond / 20;
constexpr Size most_calls_moved = 1000;
constexpr interp::Duration look_for_reader_every = 2 * interp::millisecond;
constexpr interp::Duration look_for_interrupts_every = 50 * interp::millisecond;

struct FileSpeed {
    Size calls_to_move = 0;
};

bool has_other_tasks(Context& cx) { return !cx.task->worker().runs_one_task(); }

using Kind = interp::Endpoint::Kind;

// One call on a pipe, a socket or a device, which lasts as long as the kernel would have let it.
class Transfer {
public:
    Transfer(const interp::Endpoint& endpoint, short events)
        : endpoint_(endpoint), events_(events), wait_(endpoint.descriptor, events) {}

    // Repeats `attempt()` until it moves something. Gives -1 if the call ends first. After some progress an error only
    // ends it, and is left for the next call to find.
    template <class Attempt>
    Result<Size> step(Context& cx, bool has_progress, Attempt attempt) {
        wait_.note_progress();
        while (true) {
            Size moved = 0;
            {
                const WithoutGil released(cx);
                moved = attempt();
            }
            if (moved >= 0) return moved;
            const bool would_block = errno == EAGAIN || errno == EINTR;
            if (!would_block && !has_progress) return raise_os_error(cx, errno);
            if (!would_block) return -1;
            const bool may_be_ready = TRY(wait(cx, has_progress));
            if (!may_be_ready) return -1;
        }
    }

    // Repeats `attempt(total)` until all is written, or the call ends. Gives -1 if nothing could be.
    template <class Attempt>
    Result<Size> write_all(Context& cx, Size size, Size& total, Attempt attempt) {
        while (true) {
            const auto write_rest = [&] { return attempt(total); };
            const Size written = TRY(step(cx, total > 0, write_rest));
            if (written < 0) return total > 0 ? total : -1;
            total += written;
            if (written == 0 || total == size) return total;
            TRY(check_interrupts(cx));
        }
    }

    [[nodiscard]] bool has_timed_out() const { return has_timed_out_; }

private:
    // False if the call is to end.
    Result<bool> wait(Context& cx, bool has_progress) {
        if (deadline_ == interp::at_once) {
            const interp::Duration patience = endpoint_.patience(events_);
            if (patience == 0) return false;
            deadline_ = deadline_in(patience);
        }
        const DescriptorWait::Outcome outcome = TRY(wait_.wait(cx, deadline_, has_progress));
        has_timed_out_ = outcome == DescriptorWait::Outcome::timed_out;
        return outcome == DescriptorWait::Outcome::may_be_ready;
    }

    const interp::Endpoint& endpoint_;
    short events_;
    DescriptorWait wait_;
    interp::Instant deadline_ = interp::at_once;  // until the first wait
    bool has_timed_out_ = false;
};

// Gives -1 for EAGAIN, which some files under /proc and /sys do give.
template <class Call>
Result<Size> transfer_on_file(Context& cx, Size size, Call call) {
    while (true) {
        const Size moved = call_on_file(cx, call, size);
        if (moved >= 0 || errno == EAGAIN) return moved;
        if (errno != EINTR) return raise_os_error(cx, errno);
        TRY(check_interrupts(cx));
    }
}

Result<Size> read_pieces(Context& cx, int descriptor, std::span<iovec> targets, Size size) {
    const interp::Endpoint source(descriptor);
    if (source.kind == Kind::file || size == 0) {
        const auto count = static_cast<int>(smaller(std::ssize(targets), INT_MAX));
        return transfer_on_file(cx, size, [&] { return readv(descriptor, targets.data(), count); });
    }
    Transfer transfer(source, POLLIN);
    const Size count = TRY(transfer.step(cx, false, [&] { return source.read(targets); }));
    const bool terminal_timed_out = transfer.has_timed_out() && source.kind == Kind::device;
    return terminal_timed_out ? 0 : count;
}

// There is no flag for not waiting, but what is ready takes PIPE_BUF bytes.
ssize_t send_piece(int target, int source, off_t* offset, Size size) {
    if (!interp::is_ready(target, POLLOUT)) {
        errno = EAGAIN;
        return -1;
    }
    return sendfile(target, source, offset, smaller(size, PIPE_BUF));
}

// Opening one waits for its other end, and nothing but that call can tell when the other end comes. So the call is made
// aside, and cut short now and then to let interrupts in. Where there are no nudges to do that, a writer tries again
// and again, and a reader waits at its first read.
struct NamedPipe {
    // Gives -1 and an errno, which is EINTR if it was cut short, and ENXIO if it could not be.
    int open_for_a_while(Context& cx) const {
        int opened = -1;
        int error = ENXIO;
        run_aside(cx, [&] {
            const interp::CallLimit limit(look_for_interrupts_every);
            if (!limit.holds()) return;
            opened = openat(folder, path, flags, mode);
            error = errno;
        });
        errno = error;
        return opened;
    }

    [[nodiscard]] int open_at_once() const {
        const int opened = openat(folder, path, flags | O_NONBLOCK, mode);
        if (opened >= 0) fcntl(opened, F_SETFL, flags);
        return opened;
    }

    Result<Size> open_to_write(Context& cx) const {
        while (true) {
            int opened = open_at_once();
            if (opened < 0 && errno == ENXIO) opened = open_for_a_while(cx);
            if (opened >= 0) return opened;
            if (errno != EINTR && errno != ENXIO) return raise_os_error(cx, errno, filename);
            if (errno == ENXIO) TRY(sleep_until(cx, interp::now() + look_for_reader_every));
            TRY(answer_interrupts_at_wait(cx));
        }
    }

    // `reader` is open throughout, so it notices a writer that comes and goes between two calls.
    Status wait_for_writer(Context& cx, int reader) const {
        while (!interp::is_ready(reader, POLLIN)) {
            const OwnedDescriptor second_reader(open_for_a_while(cx));
            if (second_reader.number >= 0 || errno != EINTR) break;
            TRY(answer_interrupts_at_wait(cx));
        }
        return ok;
    }

    Result<Size> open_to_read(Context& cx) const {
        const int opened = open_at_once();
        if (opened < 0) return raise_os_error(cx, errno, filename);
        const Status waited = wait_for_writer(cx, opened);
        if (waited.failed()) close(opened);
        TRY(waited);
        return opened;
    }

    int folder;
    const char* path;
    int flags;
    int mode;
    Value filename;
};

}  // namespace

Size call_on_file(Context& cx, Size (*call)(void*), void* argument, Size bytes) {
    if (!has_other_tasks(cx)) {
        const WithoutGil released(cx);
        return call(argument);
    }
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
    bool must_meet = false;
    const auto attempt = [&] {
        struct stat status {};
        const bool may_block = (flags & (O_NONBLOCK | O_PATH | O_RDWR)) == 0;
        must_meet = may_block && fstatat(folder, path, &status, 0) == 0 && S_ISFIFO(status.st_mode);
        return must_meet ? 0 : openat(folder, path, flags | O_CLOEXEC, mode);
    };
    const Size descriptor = TRY(file_call(cx, attempt, filename));
    if (!must_meet) return descriptor;
    const NamedPipe pipe{folder, path, flags | O_CLOEXEC, mode, filename};
    return (flags & O_WRONLY) != 0 ? pipe.open_to_write(cx) : pipe.open_to_read(cx);
}

Status synchronize(Context& cx, int (*call)(int), int descriptor) {
    int error = 0;
    run_aside(cx, [&] { error = call(descriptor) == 0 ? 0 : errno; });
    if (error != 0) return raise_os_error(cx, error);
    return ok;
}

Result<Size> read_descriptor(Context& cx, int descriptor, char* target, Size size, bool is_regular) {
    if (is_regular || size == 0) return transfer_on_file(cx, size, [&] { return read(descriptor, target, size); });
    iovec whole{target, static_cast<std::size_t>(size)};
    return read_pieces(cx, descriptor, {&whole, 1}, size);
}

Result<Size> read_descriptor(Context& cx, int descriptor, const BufferList& targets) {
    return read_pieces(cx, descriptor, targets.pieces(), targets.size());
}

Result<Size> write_descriptor(Context& cx, int descriptor, std::string_view bytes, bool is_regular, Size* progress) {
    const Size size = std::ssize(bytes);
    const auto write_to_file = [&] { return write(descriptor, bytes.data(), bytes.size()); };
    if (is_regular) return transfer_on_file(cx, size, write_to_file);
    const interp::Endpoint target(descriptor);
    if (target.kind == Kind::file) return transfer_on_file(cx, size, write_to_file);
    Size total = 0;
    const auto write_rest = [&](Size done) { return target.write(bytes.substr(done)); };
    Result<Size> result = Transfer(target, POLLOUT).write_all(cx, size, total, write_rest);
    if (progress != nullptr) *progress = total;
    return result;
}

Result<Size> send_from_file(Context& cx, int target, int source, off_t* offset, Size size) {
    const interp::Endpoint endpoint(target);
    const bool is_file = endpoint.kind == Kind::file;
    if (is_file || size == 0 || interp::is_nonblocking(target))
        return transfer_on_file(cx, is_file ? size : 0, [&] { return sendfile(target, source, offset, size); });
    Size total = 0;
    const auto send_rest = [&](Size done) { return send_piece(target, source, offset, size - done); };
    return Transfer(endpoint, POLLOUT).write_all(cx, size, total, send_rest);
}

}  // namespace skerry::py
