#include "eval/vm/output_sink.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "eval/vm/blocking.hpp"

namespace skerry::py {

Status OutputSink::write(Context& cx, std::string_view bytes) {
    constexpr std::size_t enough = 8192;
    bool full = false;
    try {
        const std::lock_guard lock(buffering_);
        full = buffer_.append(bytes).size() >= enough;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
    return full || buffering == Buffering::off ||
                   (buffering == Buffering::lines && bytes.find_first_of("\n\r") != std::string_view::npos)
               ? flush(cx)
               : ok;
}

Status OutputSink::flush(Context& cx) {
    // With nothing to write, keep the GIL.
    if (const std::unique_lock idle(writing_, std::try_to_lock); idle && (std::lock_guard(buffering_), buffer_.empty()))
        return ok;
    const int error = (WithoutGil(cx), flush());
    return error == 0 ? ok : raise_os_error(cx, error);
}

int OutputSink::write_now(std::string_view bytes) {
    std::lock_guard{buffering_}, buffer_.append(bytes);
    return flush();
}

int OutputSink::flush() {
    const std::lock_guard lock(writing_);
    const std::string taken = (std::lock_guard(buffering_), std::exchange(buffer_, {}));
    try {
        if (taker_) return taken.empty() ? void() : taker_(taken), 0;
    } catch (...) {
        return EIO;
    }
    for (std::string_view rest = taken; !rest.empty();) {
        const ssize_t written = ::write(descriptor, rest.data(), rest.size());
        pollfd writable{descriptor, POLLOUT, 0};
        if (written >= 0) {
            rest.remove_prefix(written);
        } else if (errno == EAGAIN) {
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

}  // namespace skerry::py
