#include "modules/ssl/memory_bio.hpp"

#include <algorithm>

#include "modules/ssl/errors.hpp"

namespace skerry::py::tls {
namespace {

// An empty queue keeps no more room than this.
constexpr std::size_t most_spare_room = 512 * std::size_t{1024};

New<> create_bio(Context& cx, Type& type) { return make_as<MemoryBio>(cx, type); }

New<> read_bytes(Context& cx, MemoryBio& self, Size size) {
    const Size pending = self.pending();
    if (size < 0 || size > pending) size = pending;
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    const Size count = self.take(bytes->data, size);
    self.settle(cx);
    return truncate_bytes(cx, std::move(bytes), count);
}

Result<Size> write_bytes(Context& cx, MemoryBio& self, const Buffer& bytes) {
    if (self.has_ended()) return raise<SslError>(cx, "cannot write() after write_eof()");
    TRY(self.reserve(cx, bytes.size()));
    const bool is_put = self.put(bytes.view());
    self.settle(cx);
    if (!is_put) return raise_no_memory(cx);
    return bytes.size();
}

void define_bio(TypeBuilder& type) {
    type.constructor("()", create_bio);
    type.method("read(size=-1, /)", read_bytes);
    type.method("write(b, /)", write_bytes);
    type.method("write_eof()", [](Context&, MemoryBio& self) { self.end(); });
    type.property("pending", [](Context&, MemoryBio& self) { return self.pending(); });
    type.property("eof", [](Context&, MemoryBio& self) { return self.is_exhausted(); });
}

const BuiltinType<MemoryBio> bio_type{"_ssl.MemoryBIO", define_bio};
const BuiltinModule ssl_module{"_ssl", [](ModuleBuilder& module) { module.add_type<MemoryBio>(); }};

}  // namespace

Size MemoryBio::take(char* target, Size room) {
    const std::lock_guard held(lock_);
    const std::size_t count = bytes_.copy(target, room, start_);
    start_ += count;
    // Moving the rest only once as much has been taken keeps the cost linear.
    if (start_ >= bytes_.size() - start_) {
        bytes_.erase(0, start_);
        start_ = 0;
    }
    if (bytes_.empty() && bytes_.capacity() > most_spare_room) std::string().swap(bytes_);
    return static_cast<Size>(count);
}

bool MemoryBio::put(std::string_view bytes) {
    const std::lock_guard held(lock_);
    try {
        bytes_.append(bytes);
    } catch (const std::bad_alloc&) {
        return false;
    }
    return true;
}

Size MemoryBio::pending() {
    const std::lock_guard held(lock_);
    return static_cast<Size>(bytes_.size() - start_);
}

void MemoryBio::end() {
    const std::lock_guard held(lock_);
    has_ended_ = true;
}

bool MemoryBio::is_exhausted() {
    const std::lock_guard held(lock_);
    return has_ended_ && start_ == bytes_.size();
}

Status MemoryBio::reserve(Context& cx, Size size) {
    std::unique_lock held(lock_);
    const std::size_t needed = bytes_.size() + size;
    const std::size_t capacity = bytes_.capacity();
    held.unlock();
    if (needed <= capacity) return ok;
    const std::size_t growth = std::max(needed - capacity, capacity);  // a string at least doubles
    if (!charge_.add(cx.heap, growth)) return raise_no_memory(cx);
    return ok;
}

void MemoryBio::settle(Context& cx) {
    const std::lock_guard held(lock_);
    charge_.overdraw_to(cx.heap, bytes_.capacity());
}

}  // namespace skerry::py::tls
