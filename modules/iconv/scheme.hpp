// How an encoding turns one character into bytes and back. iconv.cpp has the loops that go through a whole text.
#pragma once

#include <array>

#include "modules/iconv/table.hpp"

namespace skerry::py::multibyte {

// What an encoding remembers between characters. `getstate` shows it, so the bytes mean what they do in CPython.
using State = std::array<std::uint8_t, sizeof(std::uint64_t)>;

// The bytes of a character, after any that select its set.
inline constexpr std::size_t longest_writing = 16;
using Writing = Few<char, longest_writing>;

// What the first `size` bytes come to.
struct Reading {
    enum class Outcome : std::uint8_t { read, illegal, incomplete };

    static Reading of(char32_t character, std::size_t size = 1) { return {Outcome::read, size, {{character}, 1}}; }
    static Reading nothing(std::size_t size) { return {Outcome::read, size, {}}; }
    static Reading illegal(std::size_t size) { return {Outcome::illegal, size, {}}; }
    static Reading incomplete() { return {Outcome::incomplete, 0, {}}; }

    Outcome outcome;
    std::size_t size;
    Decoded characters;
};

class Scheme {
public:
    virtual ~Scheme() = default;

    // Whether the character may share one code with the next.
    [[nodiscard]] virtual bool starts_pair(char32_t /*character*/) const { return false; }
    // Encodes the character or the pair at `position`, and steps over it. Empty, with the state as it was, if it
    // cannot.
    virtual Writing encode(const Str& text, Size& position, State& state) const = 0;
    // `bytes` is not empty. The state changes only if they are read.
    virtual Reading decode(std::string_view bytes, State& state) const = 0;

    [[nodiscard]] virtual State first_state(bool /*decoding*/) const { return {}; }
    // Goes back to ASCII, and gives the bytes that say so.
    virtual Writing reset(State& /*state*/) const { return {}; }
};

// HZ and the ISO 2022 family. Null for any other name.
Result<std::unique_ptr<Scheme>> make_shifting_scheme(Context& cx, std::string_view name);

}  // namespace skerry::py::multibyte
