// `posix`: reading and writing through descriptors.
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "interp/descriptors/nudge.hpp"
#include "modules/support/buffer_list.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {
namespace {

// Turns the -1 that stands for EAGAIN into its exception.
Result<Size> unless_blocked(Context& cx, Result<Size> transferred) {
    const Size count = TRY(transferred);
    if (count < 0) return raise_os_error(cx, EAGAIN);
    return count;
}

template <class Transfer>
Result<Size> on_file(Context& cx, Size size, Transfer transfer) {
    return system_call(cx, [&] { return call_on_file(cx, transfer, size); });
}

New<> read_bytes(Context& cx, int descriptor, Size size) {
    if (size < 0) return raise_os_error(cx, EINVAL);
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    const Size count = TRY(unless_blocked(cx, read_descriptor(cx, descriptor, bytes->data, size)));
    return truncate_bytes(cx, std::move(bytes), count);
}

Result<Size> write_bytes(Context& cx, int descriptor, std::string_view bytes) {
    return unless_blocked(cx, write_descriptor(cx, descriptor, bytes));
}

Result<Size> write_buffer(Context& cx, int descriptor, const Buffer& bytes) {
    return write_bytes(cx, descriptor, bytes.view());
}

New<> read_at(Context& cx, int descriptor, Size size, Size offset) {
    if (size < 0) return raise_os_error(cx, EINVAL);
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    const Size count = TRY(on_file(cx, size, [&] { return pread(descriptor, bytes->data, size, offset); }));
    return truncate_bytes(cx, std::move(bytes), count);
}

Result<Size> write_at(Context& cx, int descriptor, const Buffer& bytes, Size offset) {
    return on_file(cx, bytes.size(), [&] { return pwrite(descriptor, bytes.data(), bytes.size(), offset); });
}

Result<Size> read_scattered(Context& cx, int descriptor, Value buffers) {
    BufferList list;
    TRY(list.fill(cx, buffers, true));
    return unless_blocked(cx, read_descriptor(cx, descriptor, list));
}

// The pieces are joined, so that a long write to a pipe parks as any other does.
Result<Size> write_gathered(Context& cx, int descriptor, Value buffers) {
    BufferList list;
    TRY(list.fill(cx, buffers, false));
    if (list.pieces().size() > IOV_MAX) return raise_os_error(cx, EINVAL);
    // Unlike write, writev sends no empty datagram.
    if (list.size() == 0) return number_from<writev>(cx, descriptor, list.pieces().data(), 0);
    Vector<char> joined;
    TRY(joined.reserve(cx, list.size()));
    for (const iovec& piece : list.pieces()) {
        const std::string_view bytes(static_cast<const char*>(piece.iov_base), piece.iov_len);
        bytes.copy(joined.end(), bytes.size());
        joined.set_size(joined.size() + std::ssize(bytes));
    }
    return write_bytes(cx, descriptor, {joined.begin(), joined.end()});
}

template <auto transfer, bool fills>
Result<Size> vector_at(Context& cx, int descriptor, Value buffers, Size offset, int flags) {
    // To the kernel -1 means the current position, where a pipe would block the thread.
    if (offset == -1) TRY(number_from<lseek>(cx, descriptor, 0, SEEK_CUR));
    BufferList list;
    TRY(list.fill(cx, buffers, fills));
    const auto count = static_cast<int>(smaller(std::ssize(list.pieces()), INT_MAX));
    return on_file(cx, list.size(), [&] { return transfer(descriptor, list.pieces().data(), count, offset, flags); });
}

// The system takes a null pointer for the descriptor's own position.
off_t* position_from(Optional<off_t>& offset) { return offset.given ? &offset.value : nullptr; }

Result<Size> send_file(Context& cx, int target, int source, Optional<off_t> offset, Size count) {
    if (count < 0) return raise_os_error(cx, EINVAL);
    return unless_blocked(cx, send_from_file(cx, target, source, position_from(offset), count));
}

Result<Size> copy_range(Context& cx, int source, int target, Size count, Optional<off_t> from, Optional<off_t> to) {
    if (count < 0) return raise<ValueError>(cx, "negative value for 'count' parameter");
    const auto copy = [&] { return copy_file_range(source, position_from(from), target, position_from(to), count, 0); };
    return on_file(cx, count, copy);
}

// The kernel does not say which end it would have waited for, so each is waited for in turn.
Result<Size> splice_bytes(Context& cx, int source, int target, Size count, Optional<off_t> from, Optional<off_t> to,
                          unsigned flags) {
    if (count < 0) return raise<ValueError>(cx, "negative value for 'count' parameter");
    const bool may_wait =
        (flags & SPLICE_F_NONBLOCK) == 0 && !interp::is_nonblocking(source) && !interp::is_nonblocking(target);
    const auto attempt = [&] {
        const interp::CallLimit limit;  // the flag does not hold for an end that is a socket
        return splice(source, position_from(from), target, position_from(to), count, flags | SPLICE_F_NONBLOCK);
    };
    while (true) {
        const Size moved = call_on_file(cx, attempt);
        if (moved >= 0) return moved;
        const bool would_block = errno == EINTR || (errno == EAGAIN && may_wait);
        if (!would_block) return raise_os_error(cx, errno);
        TRY(check_interrupts(cx));
        if (!interp::is_ready(source, POLLIN)) TRY(wait_for_descriptor(cx, source, POLLIN));
        if (!interp::is_ready(target, POLLOUT)) TRY(wait_for_descriptor(cx, target, POLLOUT));
    }
}

// For the calls that give their error as the result.
template <auto function, class... Rest>
Status on_range(Context& cx, int descriptor, Size offset, Size size, Rest... rest) {
    TRY(on_file(cx, size, [&] {
        errno = function(descriptor, offset, size, rest...);
        return errno == 0 ? 0 : -1;
    }));
    return ok;
}

Result<Size> open_event_counter(Context& cx, unsigned start, Optional<int> flags) {
    return number_from<eventfd>(cx, start, flags.value_or(EFD_CLOEXEC));
}

Result<eventfd_t> read_event_counter(Context& cx, int descriptor) {
    eventfd_t count = 0;
    char* const target = reinterpret_cast<char*>(&count);
    TRY(unless_blocked(cx, read_descriptor(cx, descriptor, target, sizeof count)));
    return count;
}

Status add_to_event_counter(Context& cx, int descriptor, eventfd_t count) {
    const std::string_view bytes(reinterpret_cast<const char*>(&count), sizeof count);
    TRY(write_bytes(cx, descriptor, bytes));
    return ok;
}

void define_events(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, EFD_CLOEXEC, EFD_NONBLOCK, EFD_SEMAPHORE);
    module.function("eventfd(initval, flags=<absent>)", open_event_counter);
    module.function("eventfd_read(fd)", read_event_counter);
    module.function("eventfd_write(fd, value)", add_to_event_counter);
}

void define_transfers(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, RWF_APPEND, RWF_DSYNC, RWF_HIPRI, RWF_NOWAIT, RWF_SYNC, POSIX_FADV_NORMAL,
                     POSIX_FADV_SEQUENTIAL, POSIX_FADV_RANDOM, POSIX_FADV_NOREUSE, POSIX_FADV_WILLNEED,
                     POSIX_FADV_DONTNEED, SPLICE_F_MOVE, SPLICE_F_NONBLOCK, SPLICE_F_MORE);
    module.function("read(fd, length, /)", read_bytes);
    module.function("write(fd, data, /)", write_buffer);
    module.function("pread(fd, length, offset, /)", read_at);
    module.function("pwrite(fd, buffer, offset, /)", write_at);
    module.function("readv(fd, buffers, /)", read_scattered);
    module.function("writev(fd, buffers, /)", write_gathered);
    module.function("preadv(fd, buffers, offset, flags=0, /)", vector_at<preadv2, true>);
    module.function("pwritev(fd, buffers, offset, flags=0, /)", vector_at<pwritev2, false>);
    module.function("sendfile(out_fd, in_fd, offset, count)", send_file);
    module.function("copy_file_range(src, dst, count, offset_src=None, offset_dst=None)", copy_range);
    module.function("splice(src, dst, count, offset_src=None, offset_dst=None, flags=0)", splice_bytes);
    module.function("posix_fallocate(fd, offset, length, /)", on_range<posix_fallocate>);
    module.function("posix_fadvise(fd, offset, length, advice, /)", on_range<posix_fadvise, int>);
}

const BuiltinModule transfers{"posix", define_transfers};
const BuiltinModule events{"posix", define_events};

}  // namespace
}  // namespace skerry::py
