// C's scalars in memory, by the codes that a simple type has as its `_type_`. No address here need be aligned.
#pragma once

#include <bit>

#include "eval/object/prelude.hpp"

namespace skerry::py::ctypes {

static_assert(std::endian::native == std::endian::little && sizeof(wchar_t) == sizeof(char32_t));

using ScalarBytes = char[sizeof(long double)];

struct Scalar {
    static constexpr std::string_view codes = "cbBhHiIlLdfuzZqQPOv?g";

    // This is also its alignment.
    [[nodiscard]] Size size() const;
    // No two codes have the same low six bits, so this comes down to a test of one bit.
    template <std::size_t size>
    [[nodiscard]] SKERRY_INLINE bool is_among(const char (&some)[size]) const {
        std::uint64_t bits = 0;
        for (std::size_t index = 0; index + 1 < size; ++index) bits |= std::uint64_t{1} << (some[index] % 64);
        return (bits >> (code % 64) & 1) != 0;
    }
    [[nodiscard]] bool is_integer() const { return is_among("bBhHiIlLqQ"); }
    [[nodiscard]] bool is_signed() const { return is_among("bhilqvcu"); }
    [[nodiscard]] bool is_address() const { return is_among("zZPO"); }

    New<> load(Context& cx, const char* address) const;
    // Gives what must live for as long as the C value is used, or empty. An int that is too large is cut to fit.
    New<> store(Context& cx, char* address, Value value) const;

    char code;
    bool is_swapped;  // big-endian
};

// Some of the bits of an integer.
struct BitField {
    New<> load(Context& cx, const char* address) const;
    Status store(Context& cx, char* address, Value value) const;

    Scalar declared{};
    Size unit_size = 0;  // of the integer that holds it, in bytes
    Size shift = 0;
    Size width = 0;
};

inline char* load_address(const char* place) {
    char* address = nullptr;
    std::memcpy(static_cast<void*>(&address), place, sizeof address);
    return address;
}

inline void store_address(char* place, const void* address) {
    std::memcpy(place, static_cast<const void*>(&address), sizeof address);
}

// The low 64 bits of anything with `__index__`.
Result<std::uint64_t> low_bits(Context& cx, Value value);
// An int as an address. TypeError for anything else.
Result<char*> address_from(Context& cx, Value value);
New<> address_as_int(Context& cx, const void* address);

// A `py_object` holds the id of its object, so that `cast(id(x), py_object)` works.
Value value_with_identity(std::uint64_t identity);

// ValueError for what is no character.
New<Str> load_wide_text(Context& cx, const char* address, Size length);
// How many wide characters come before a zero, or `most`.
Size wide_length(const char* address, Size most = INT64_MAX);
// Into `size` bytes, with a zero after it if there is room for one. False if it does not fit.
bool store_wide_text(char* address, Size size, const Str& text);

}  // namespace skerry::py::ctypes
