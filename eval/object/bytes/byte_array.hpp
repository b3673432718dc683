// Python's bytearray. A zero byte follows the last. Removing bytes from the front only moves `data`, so that one
// serves as a queue. make_byte_array is in bytes.hpp.
#pragma once

#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct ByteArray : Object {
    ~ByteArray();

    [[nodiscard]] std::string_view view() const { return {data, static_cast<std::size_t>(size)}; }
    // These raise BufferError while the memory is exported. New bytes are not initialized.
    Status resize(Context& cx, Size new_size);
    Status append(Context& cx, std::string_view tail);                              // which lies elsewhere
    Status replace(Context& cx, Size start, Size stop, std::string_view contents);  // which lie elsewhere

    Size size = 0;
    char* data = const_cast<char*>("");  // within the block, if there is one
    char* block = nullptr;
    Size block_size = 0;
    Size exports = 0;
};

// For the caller to fill.
New<ByteArray> allocate_byte_array(Context& cx, Size size);

}  // namespace skerry::py
