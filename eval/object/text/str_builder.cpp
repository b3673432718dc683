#include "eval/object/text/str_builder.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/text/widths.hpp"

namespace skerry::py {

using text::address_in;
using text::bits_in;
using text::range_of;
using text::width_for;
using text::with_width;

Status StrBuilder::prepare(Size more, char32_t bits) {
    const int width = static_cast<int>(larger(width_, width_for(bits)));
    if (width != width_ || more > capacity_ - length_) TRY(regrow(more, width));
    bits_ |= bits;
    return ok;
}

Status StrBuilder::regrow(Size more, int width) {
    if (more > text::longest_str - length_) return raise_no_memory(cx_);
    const Size capacity = larger(length_ + more, length_ * 2);
    void* block = cx_.heap.allocate(capacity * width);
    if (block == nullptr) return raise_no_memory(cx_);
    copy_characters(block, width, data_, width_, length_);
    if (data_ != own_room_) interp::Heap::release(data_, capacity_ * width_);
    data_ = static_cast<std::uint8_t*>(block);
    capacity_ = capacity;
    width_ = width;
    return ok;
}

Status StrBuilder::append_characters(const void* characters, Size count, int width, char32_t bits) {
    if (count == 0) return ok;
    TRY(prepare(count, bits));
    copy_characters(data_ + length_ * width_, width_, characters, width, count);
    length_ += count;
    return ok;
}

Status StrBuilder::append(std::string_view utf8) {
    const bool is_ascii = unicode::ascii_prefix_size(utf8) == utf8.size();
    if (is_ascii) return append_characters(utf8.data(), std::ssize(utf8), 1, 0);
    const Ref<Str> decoded = TRY(decode_utf8(cx_, utf8, "surrogateescape"));
    return append(*decoded);
}

Status StrBuilder::append(const Str& text, Size start, Size stop) {
    const char* const first = address_in(text, start);
    const Size count = stop - start;
    // A part may be narrower than the whole.
    const bool is_range_known = text.ascii || count == text.length;
    const char32_t bits = is_range_known ? range_of(text) : bits_in(first, count, text.width);
    return append_characters(first, count, text.width, bits);
}

Status StrBuilder::append_latin1(std::string_view characters) {
    const auto count = static_cast<Size>(characters.size());
    return append_characters(characters.data(), count, 1, bits_in(characters.data(), count, 1));
}

Status StrBuilder::append_repeated(char32_t character, Size times) {
    // `append` comes here for every character once the text is not all ASCII.
    if (times == 1 && length_ < capacity_ && width_for(character) <= width_) {
        with_width(data_, width_, [&](auto* target) { target[length_] = character; });
        ++length_;
        bits_ |= character;
        return ok;
    }
    if (times <= 0) return ok;
    TRY(prepare(times, character));
    with_width(data_, width_, [&](auto* target) {
        for (Size index = 0; index < times; ++index) target[length_ + index] = character;
    });
    length_ += times;
    return ok;
}

Status StrBuilder::append_escape(char32_t character) {
    const int width = width_for(character);
    char letter = 'U';
    if (width == 1) letter = 'x';
    if (width == 2) letter = 'u';
    TRY(append('\\'));
    TRY(append(letter));
    for (int place = 2 * width - 1; place >= 0; --place) {
        const char32_t digit = (character >> (4 * place)) % 16;
        TRY(append("0123456789abcdef"[digit]));
    }
    return ok;
}

Status StrBuilder::append_repr(Value value) {
    const Ref<Str> shown = TRY(to_repr(cx_, value));
    return append(*shown);
}

New<Str> StrBuilder::finish() {
    const Size length = std::exchange(length_, 0);
    const char32_t bits = std::exchange(bits_, 0);
    Ref<Str> text = TRY(allocate_str(cx_, length, bits));
    if (length > 0) copy_characters(text->data, text->width, data_, width_, length);
    return text;
}

}  // namespace skerry::py
