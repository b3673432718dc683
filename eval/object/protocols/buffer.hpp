// The buffer protocol: direct access to the memory of bytes, bytearray, memoryview and array.
#pragma once

#include <string_view>

#include "eval/object/core/type.hpp"

namespace skerry::py {

// What a get_buffer slot fills in. Until release_buffer, the exporter must neither move nor resize the memory.
struct BufferInfo {
    char* data = nullptr;  // the first item
    Size size = 0;         // in bytes
    bool read_only = true;
    bool contiguous = true;  // false only for a memoryview with a step
    Size item_size = 1;
    const char* format = "B";
};

inline bool has_buffer(Value value) { return type_of(value).slots.get_buffer != nullptr; }

// The contiguous bytes of an object, pinned while this lives. They may be used with the GIL released.
class Buffer {
public:
    Buffer() = default;
    Buffer(Buffer&&) noexcept = default;
    Buffer& operator=(Buffer&& other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap(info_, other.info_);
        return *this;
    }
    ~Buffer() {
        if (owner_.empty()) return;
        if (const auto release = type_of(owner_).slots.release_buffer) release(owner_);
    }

    // TypeError: "a bytes-like object is required, not 'x'".
    static Result<Buffer> of(Context& cx, Value object);
    static Result<Buffer> writable(Context& cx, Value object);

    [[nodiscard]] char* data() const { return info_.data; }
    [[nodiscard]] Size size() const { return info_.size; }
    [[nodiscard]] std::string_view view() const { return {info_.data, static_cast<std::size_t>(info_.size)}; }
    [[nodiscard]] const BufferInfo& info() const { return info_; }
    [[nodiscard]] Value owner() const { return owner_; }

private:
    Ref<> owner_;
    BufferInfo info_;
};

// As a parameter type, asks for memory that can be written.
struct WritableBuffer : Buffer {};

}  // namespace skerry::py
