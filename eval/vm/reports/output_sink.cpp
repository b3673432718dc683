#include "eval/vm/reports/output_sink.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "interp/descriptors/endpoint.hpp"

namespace skerry::py {
namespace {

constexpr std::size_t buffer_size = 8192;
constexpr int last_patience_in_milliseconds = 500;

}  // namespace

Status OutputSink::write(Context& cx, std::string_view bytes) {
    bool is_full = false;
    std::uint64_t serial = 0;
    try {
        const std::lock_guard lock(buffering_);
        buffer_.append(bytes);
        is_full = buffer_.size() >= buffer_size;
        serial = ++writes_;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
    const bool ends_line = buffering == Buffering::lines && bytes.find_first_of("\n\r") != std::string_view::npos;
    const bool bypasses_buffer = buffering == Buffering::off || bytes.size() >= buffer_size;
    if (!is_full && !ends_line && !bypasses_buffer) return ok;
    const Status flushed = flush(cx);
    if (flushed.failed() && bypasses_buffer) take_back(serial, bytes.size());
    return flushed;
}

Status OutputSink::flush(Context& cx) {
    if (is_empty()) return ok;  // and keep the GIL
    DescriptorWait room(descriptor, POLLOUT);
    while (true) {
        Attempt attempt;
        {
            const WithoutGil released(cx);
            attempt = try_to_flush();
        }
        if (attempt.error == 0) return ok;
        if (attempt.error != EAGAIN) return raise_os_error(cx, attempt.error);
        if (attempt.has_progress) room.note_progress();
        if (room.wait(cx, interp::never).failed()) {
            was_given_up_ = true;
            return Raised{};
        }
    }
}

int OutputSink::write_now(std::string_view bytes) {
    {
        const std::lock_guard lock(buffering_);
        buffer_.append(bytes);
        ++writes_;
    }
    return flush();
}

int OutputSink::flush() {
    while (true) {
        const int error = try_to_flush().error;
        if (error != EAGAIN) return error;
        pollfd writable{descriptor, POLLOUT, 0};
        const bool is_stuck = poll(&writable, 1, last_patience_in_milliseconds) == 0;
        if (is_stuck && was_given_up_) return EAGAIN;
    }
}

bool OutputSink::is_empty() {
    const std::unique_lock idle(writing_, std::try_to_lock);
    if (!idle || !outgoing_.empty()) return false;
    const std::lock_guard lock(buffering_);
    return buffer_.empty();
}

std::string OutputSink::take_buffer() {
    const std::lock_guard lock(buffering_);
    return std::exchange(buffer_, {});
}

OutputSink::Attempt OutputSink::try_to_flush() {
    const std::lock_guard lock(writing_);
    Attempt attempt;
    if (taker_) {
        try {
            const std::string taken = take_buffer();
            if (!taken.empty()) taker_(taken);
        } catch (...) {
            attempt.error = EIO;
        }
        return attempt;
    }
    send_outgoing(attempt);
    if (attempt.error != 0) return attempt;
    outgoing_ = take_buffer();
    send_outgoing(attempt);
    if (attempt.error == 0) was_given_up_ = false;
    return attempt;
}

void OutputSink::send_outgoing(Attempt& attempt) {
    if (outgoing_.empty()) return;
    const interp::Endpoint target(descriptor);
    while (sent_ < outgoing_.size() && attempt.error == 0) {
        const ssize_t written = target.write(std::string_view(outgoing_).substr(sent_));
        if (written >= 0) {
            sent_ += written;
            attempt.has_progress = true;
        } else {
            attempt.error = errno == EINTR ? EAGAIN : errno;
        }
    }
    if (attempt.error == EAGAIN) return;
    std::string().swap(outgoing_);
    sent_ = 0;
}

// As in CPython, what is left of an interrupted write is not kept for a later flush, which would block in its turn. But
// once another write lies behind it, it stays, so that the two do not run into each other.
void OutputSink::take_back(std::uint64_t serial, std::size_t size) {
    if (taker_) return;
    const std::lock_guard writing(writing_);
    const std::lock_guard lock(buffering_);
    if (serial != writes_) return;
    const std::size_t from_buffer = std::min(size, buffer_.size());
    buffer_.resize(buffer_.size() - from_buffer);
    const std::size_t from_outgoing = std::min(size - from_buffer, outgoing_.size() - sent_);
    outgoing_.resize(outgoing_.size() - from_outgoing);
}

}  // namespace skerry::py
