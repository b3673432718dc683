// What the compressors and decompressors of `_bz2` and `_lzma` share, which is all but the call of the library.
#pragma once

#include <optional>

#include "modules/support/pump.hpp"

namespace skerry::py {

struct Coder : Object {
    // Calls the library once, and says whether the stream has ended. With `finishes`, a compressor is to end it.
    using Advance = Result<bool> (*)(Context&, Coder&, PumpStep&, bool finishes);

    // Goes round the library's work.
    class Unlocked {
    public:
        Unlocked(Context& cx, Coder& coder) : cx_(cx), coder_(coder), released_(std::in_place, cx) {
            coder_.unlocked = this;
        }
        Unlocked(const Unlocked&) = delete;
        Unlocked& operator=(const Unlocked&) = delete;
        ~Unlocked() { coder_.unlocked = nullptr; }

        void take_gil() { released_.reset(); }
        void drop_gil() { released_.emplace(cx_); }

    private:
        Context& cx_;
        Coder& coder_;
        std::optional<WithoutGil> released_;
    };

    // The library's allocator, whose first argument is the Coder. A decompressor learns from its input how much memory
    // it needs, so these may be called without the GIL, which they then take for the moment.
    static void* allocate(void* coder, std::size_t count, std::size_t size);
    static void release(void* coder, void* block);

    Advance advance = nullptr;
    Type* error_once_broken = &type_for<ValueError>;
    TaskLock lock;  // held throughout a call
    Unlocked* unlocked = nullptr;
    bool at_end = false;
    bool is_broken = false;  // a call failed half way, so that some of the stream is lost

    // Only for a decompressor.
    bool needs_input = true;
    Vector<char> backlog;  // input that was left when the output reached its limit
    Size backlog_start = 0;
    Ref<Bytes> unused;  // what followed the end of the stream
};

void define_compressor_methods(TypeBuilder& type);
void define_decompressor_methods(TypeBuilder& type);

}  // namespace skerry::py
