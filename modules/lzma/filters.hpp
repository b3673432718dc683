// liblzma's filters, which Python describes with dicts.
#pragma once

#include <lzma.h>

#include "modules/support/shared_library.hpp"

namespace skerry::py::xz {

extern constinit SharedLibrary liblzma;
#define LIBLZMA(name) SKERRY_FUNCTION_OF(liblzma, name)

struct LzmaError;

// Raises the error that one of the library's codes stands for, if it is one.
Status check(Context& cx, lzma_ret code);
Result<std::uint32_t> to_uint32(Context& cx, Value number);

// The library copies what it needs of a chain as a stream starts.
class FilterChain {
public:
    FilterChain() {
        for (lzma_filter& filter : filters_) filter = {LZMA_VLI_UNKNOWN, nullptr};
    }
    FilterChain(const FilterChain&) = delete;
    FilterChain& operator=(const FilterChain&) = delete;

    // Each of these fills an empty chain.
    Status read(Context& cx, Value specifiers);
    Status read_one(Context& cx, Value specifier) { return read_filter(cx, specifier, 0); }
    Status use_preset(Context& cx, lzma_vli id, std::uint32_t preset);

    [[nodiscard]] const lzma_filter* filters() const { return filters_; }

private:
    union Options {
        lzma_options_lzma lzma;
        lzma_options_delta delta;
        lzma_options_bcj branches;
    };

    Status read_filter(Context& cx, Value specifier, Size index);

    lzma_filter filters_[LZMA_FILTERS_MAX + 1];
    Options options_[LZMA_FILTERS_MAX] = {};
};

// A filter's options as a zip file stores them.
New<Bytes> encode_filter_properties(Context& cx, Value specifier);
New<Dict> decode_filter_properties(Context& cx, lzma_vli id, const Buffer& encoded);

}  // namespace skerry::py::xz
