// Python's bytes. A zero byte follows the last.
#pragma once

#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::interp {
class SharedBuffer;
}

namespace skerry::py {

struct Bytes : Object {
    ~Bytes();

    [[nodiscard]] std::string_view view() const { return {data, static_cast<std::size_t>(size)}; }

    Size size;
    mutable std::int64_t cached_hash;  // -1 until known
    char* data;
    bool shared;  // `data` is a SharedBuffer's; otherwise it follows the struct
};

New<Bytes> make_bytes(Context& cx, std::string_view contents);
// For the caller to fill.
New<Bytes> allocate_bytes(Context& cx, Size size);
// Shortens bytes from allocate_bytes that nobody else has seen.
New<Bytes> truncate_bytes(Context& cx, Ref<Bytes> bytes, Size size);
// Bytes over the buffer of others, which may be another interpreter's. Takes a count on the buffer.
New<Bytes> share_bytes(Context& cx, interp::SharedBuffer& buffer, Size size);

// From anything with `__bytes__`, a buffer, or an iterable of ints.
New<Bytes> to_bytes(Context& cx, Value source);

// bytes.hex(). The separator may be empty.
New<Str> bytes_to_hex(Context& cx, std::string_view bytes, Value separator = {}, int group = 1);

New<> make_byte_array(Context& cx, std::string_view contents);

}  // namespace skerry::py
