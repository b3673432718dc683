// Builds a str piece by piece, widening its characters as needed.
#pragma once

#include "eval/object/str.hpp"
#include "eval/object/vector.hpp"

namespace skerry::py {

class StrBuilder {
public:
    explicit StrBuilder(Context& cx) : cx_(cx) {}

    Status append(char32_t character);
    Status append(std::string_view utf8);
    Status append(const Str& text) { return append(text, 0, text.length); }
    Status append(const Str& text, Size start, Size stop);
    Status append_repeated(char32_t character, Size times);
    Status append_repr(Value value);

    [[nodiscard]] Size length() const { return bytes_.size() / width_; }
    New<Str> finish();

private:
    Status widen_for(char32_t character);

    Context& cx_;
    Vector<std::uint8_t> bytes_;
    int width_ = 1;
};

}  // namespace skerry::py
