// The buffer behind sys.stdout or sys.stderr. All interpreters of a Runtime write into the same one, which is why each
// write comes out whole, why writes ordered by a channel keep their order, and why output outlives a killed writer.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "eval/object/result.hpp"

namespace skerry::py {

class OutputSink {
public:
    enum class Buffering : std::uint8_t { full, lines, off };

    OutputSink(int own_descriptor, Buffering own_buffering) : descriptor(own_descriptor), buffering(own_buffering) {}
    // For a host that takes the text itself. An exception from it becomes an OSError.
    explicit OutputSink(std::function<void(std::string_view)> taker)
        : descriptor(-1), buffering(Buffering::off), taker_(std::move(taker)) {}

    // These release the GIL to write, and raise OSError.
    Status write(Context& cx, std::string_view bytes);
    Status flush(Context& cx);
    // Gives 0, or the errno of a failure, which drops what was buffered.
    int flush();
    int write_now(std::string_view bytes);

    const int descriptor;
    const Buffering buffering;

private:
    const std::function<void(std::string_view)> taker_;
    std::recursive_mutex
        writing_;  // held while bytes go out, so that they keep their order. Taken before `buffering_`.
    std::mutex buffering_;
    std::string buffer_;
};

}  // namespace skerry::py
