// The buffer behind sys.stdout or sys.stderr. All interpreters of a Runtime write into the same one, which is why each
// write comes out whole, why writes ordered by a channel keep their order, and why output outlives a killed writer.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "eval/object/core/result.hpp"

namespace skerry::py {

class OutputSink {
public:
    enum class Buffering : std::uint8_t { full, lines, off };

    OutputSink(int own_descriptor, Buffering own_buffering) : descriptor(own_descriptor), buffering(own_buffering) {}
    // For a host that takes the text itself. An exception from it becomes an OSError.
    explicit OutputSink(std::function<void(std::string_view)> taker)
        : descriptor(-1), buffering(Buffering::off), taker_(std::move(taker)) {}

    // These release the GIL to write, park the task while the descriptor is full, and raise OSError.
    Status write(Context& cx, std::string_view bytes);
    Status flush(Context& cx);
    // Gives 0, or the errno of a failure, which drops what was being written. Nothing can interrupt these, so if a
    // task's wait for room was interrupted, they wait only while the reader keeps reading, and then give EAGAIN.
    int flush();
    int write_now(std::string_view bytes);

    const int descriptor;
    const Buffering buffering;

private:
    struct Attempt {
        int error = 0;  // EAGAIN if some is left
        bool has_progress = false;
    };

    bool is_empty();
    std::string take_buffer();
    Attempt try_to_flush();
    void send_outgoing(Attempt& attempt);
    void take_back(std::uint64_t serial, std::size_t size);

    const std::function<void(std::string_view)> taker_;
    std::atomic<bool> was_given_up_ = false;

    // Held while bytes go out, so that they keep their order, but never while waiting for room. Taken before
    // `buffering_`.
    std::recursive_mutex writing_;
    std::string outgoing_;  // comes before `buffer_`
    std::size_t sent_ = 0;  // of `outgoing_`

    std::mutex buffering_;
    std::string buffer_;
    std::uint64_t writes_ = 0;
};

}  // namespace skerry::py
