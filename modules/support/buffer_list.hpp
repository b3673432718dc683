// The buffers of a call that scatters or gathers, such as readv or sendmsg.
#pragma once

#include <sys/uio.h>

#include <span>

#include "eval/object/core/vector.hpp"
#include "eval/object/protocols/buffer.hpp"

namespace skerry::py {

class BufferList {
public:
    // Pins each item of the iterable while this lives.
    Status fill(Context& cx, Value items, bool writable);
    // Memory that the caller keeps alive.
    Status add(Context& cx, char* data, Size size);
    // Leaves out the first `count` bytes, which have been transferred.
    void advance(Size count);

    [[nodiscard]] std::span<iovec> pieces() const { return {pieces_.begin() + first_, pieces_.end()}; }
    [[nodiscard]] Size size() const { return size_; }

private:
    Vector<Buffer> pinned_;
    Vector<iovec> pieces_;
    Size first_ = 0;
    Size size_ = 0;
};

}  // namespace skerry::py
