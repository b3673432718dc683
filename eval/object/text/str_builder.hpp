// Builds a str piece by piece, widening its characters as needed. A short one needs no memory but its result.
#pragma once

#include "eval/object/core/vector.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

class StrBuilder {
public:
    explicit StrBuilder(Context& cx) : cx_(cx) {}
    StrBuilder(const StrBuilder&) = delete;
    StrBuilder& operator=(const StrBuilder&) = delete;
    ~StrBuilder() {
        if (data_ != own_room_) interp::Heap::release(data_, capacity_ * width_);
    }

    Status append(char32_t character) {
        const bool is_ascii = character < 0x80;
        if (!is_ascii || width_ != 1 || length_ == capacity_) return append_repeated(character, 1);
        data_[length_++] = static_cast<std::uint8_t>(character);
        return ok;
    }
    Status append(std::string_view utf8);
    Status append(const Str& text) { return append(text, 0, text.length); }
    Status append(const Str& text, Size start, Size stop);
    Status append_latin1(std::string_view characters);
    Status append_repeated(char32_t character, Size times);
    Status append_escape(char32_t character);  // \xhh, \uhhhh or \Uhhhhhhhh
    Status append_repr(Value value);

    [[nodiscard]] Size length() const { return length_; }
    // Leaves the builder empty.
    New<Str> finish();

private:
    static constexpr Size own_room_size = 160;

    // Makes room for `more` characters, none of which has a bit that `bits` lacks.
    Status prepare(Size more, char32_t bits);
    Status regrow(Size more, int width);
    Status append_characters(const void* characters, Size count, int width, char32_t bits);

    Context& cx_;
    std::uint8_t* data_ = own_room_;
    Size length_ = 0;
    Size capacity_ = own_room_size;  // in characters
    char32_t bits_ = 0;              // in the same range as the largest character so far
    int width_ = 1;
    alignas(char32_t) std::uint8_t own_room_[own_room_size];
};

}  // namespace skerry::py
