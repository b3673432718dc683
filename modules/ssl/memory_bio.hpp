// `_ssl.MemoryBIO`: a queue of bytes between a connection and a program that does its own I/O, as asyncio does.
#pragma once

#include <mutex>
#include <string>

#include "eval/object/prelude.hpp"
#include "interp/memory/charge.hpp"

namespace skerry::py::tls {

// A connection uses it without the GIL, so it has a lock of its own, and its bytes lie outside the heap.
struct MemoryBio : Object {
    // These need no GIL.
    Size take(char* target, Size room);
    // False if there is no memory.
    bool put(std::string_view bytes);
    Size pending();
    void end();
    // Whether it is empty, and no more is to come.
    bool is_exhausted();

    // These need the GIL.
    [[nodiscard]] bool has_ended() const { return has_ended_; }
    // MemoryError unless the limit has room for this much more. Call `settle` once it has been put.
    Status reserve(Context& cx, Size size);
    // Makes the charge match what is held.
    void settle(Context& cx);

private:
    std::mutex lock_;
    std::string bytes_;
    std::size_t start_ = 0;  // of what has not been taken
    bool has_ended_ = false;
    interp::Charge charge_;  // guarded by the GIL
};

}  // namespace skerry::py::tls
