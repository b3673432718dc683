// The buffer behind sys.stdout or sys.stderr. All interpreters of a Runtime write into the same one, which is why each
// write comes out whole, why writes ordered by a channel keep their order, and why output outlives a killed writer.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace skerry::py {

class OutputSink {
public:
    // Takes a host's output in place of a descriptor. Calls come one at a time, under the writer's GIL.
    class Receiver {
    public:
        virtual ~Receiver() = default;
        virtual void receive(std::string_view bytes) = 0;
    };

    // A receiver must outlive the sink. With one nothing is buffered, and the descriptor is only what `fileno` reports.
    explicit OutputSink(int descriptor, Receiver* receiver = nullptr) : descriptor_(descriptor), receiver_(receiver) {}

    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] bool has_receiver() const { return receiver_ != nullptr; }

    // Never waits. Returns whether enough is now buffered that the caller should drain it.
    bool append(std::string_view bytes);
    // Writes as much as the descriptor takes without waiting. Returns 0 once the buffer is empty, EAGAIN if the caller
    // should wait for the descriptor and try again, or the errno of a failure, which drops what was buffered.
    int drain();
    // Drains it all, blocking the calling thread if need be. Returns 0 or an errno.
    int flush();

private:
    const int descriptor_;
    Receiver* const receiver_;
    std::mutex mutex_;  // guards the rest, and is never held across a wait
    std::string buffer_;
    std::size_t written_ = 0;  // how much of the buffer is already out
};

}  // namespace skerry::py
