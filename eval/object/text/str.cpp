// Making, slicing, joining and comparing strings.
#include <bit>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"
#include "interp/memory/shared_buffer.hpp"

namespace skerry::py {
namespace {

using interp::SharedBuffer;

int width_for(char32_t bits) { return bits < 0x100 ? 1 : bits < 0x10000 ? 2 : 4; }
char32_t range_of(const Str& text) {
    return text.ascii ? 0x7f : text.width == 1 ? 0xff : text.width == 2 ? 0xffff : 0x1fffff;
}

template <class Action>
decltype(auto) with_width(const void* characters, int width, Action action) {
    if (width == 1) return action(static_cast<std::uint8_t*>(const_cast<void*>(characters)));
    if (width == 2) return action(static_cast<char16_t*>(const_cast<void*>(characters)));
    return action(static_cast<char32_t*>(const_cast<void*>(characters)));
}

// All the characters or-ed together, which is in the same range as the largest.
char32_t bits_in(const void* characters, Size length, int width) {
    if (width == 1)
        return unicode::ascii_prefix_size({static_cast<const char*>(characters), static_cast<std::size_t>(length)}) ==
                       static_cast<std::size_t>(length)
                   ? 0x7f
                   : 0xff;
    return with_width(characters, width, [&](auto* first) {
        char32_t bits = 0;
        for (Size index = 0; index < length; ++index) bits |= first[index];
        return bits;
    });
}

char* address_in(const Str& text, Size index) { return static_cast<char*>(text.data) + index * text.width; }

// The bytes of the block of a roomy string, which follow from its length.
Size roomy_size(Size bytes) { return static_cast<Size>(std::bit_ceil(static_cast<std::uint64_t>(bytes + 4))); }

void terminate(Str& text) {
    with_width(text.data, text.width, [&](auto* first) { first[text.length] = 0; });
}

SKERRY_INLINE New<Str> start_str(Context& cx, Type& type, Size extra, Size length, int width, bool ascii) {
    Ref<Str> text = TRY(make_sized<Str>(cx, type, extra));
    text->length = length;
    text->cached_hash = -1;
    text->data = text.get() + 1;
    text->width = width;
    text->ascii = ascii;
    text->interned = text->roomy = text->shared = false;
    return text;
}

New<Str> allocate_as(Context& cx, Type& type, Size length, char32_t bits, bool roomy) {
    const int width = width_for(bits);
    if (length > INT64_MAX / 16) return raise_no_memory(cx);
    const Size bytes = roomy ? roomy_size(length * width) : (length + 1) * width;
    const bool apart = bytes >= static_cast<Size>(SharedBuffer::worthwhile_size);
    Ref<Str> text = TRY(start_str(cx, type, apart ? 0 : bytes, length, width, bits < 0x80));
    if (apart) text->data = TRY(allocate_shared(cx, bytes));
    text->shared = apart;
    text->roomy = roomy;
    terminate(*text);
    return text;
}

// The usual case of that: an exact str of one byte a character, in one small block.
SKERRY_INLINE New<Str> allocate_narrow(Context& cx, Size length, bool ascii) {
    if (length >= static_cast<Size>(interp::Heap::largest_small - sizeof(Str))) [[unlikely]]
        return allocate_as(cx, type_for<Str>, length, ascii ? 0x7f : 0xff, false);
    if (type_for<Str>.prefix_size != 0) __builtin_unreachable();
    Ref<Str> text = TRY(start_str(cx, type_for<Str>, length + 1, length, 1, ascii));
    reinterpret_cast<char*>(text.get() + 1)[length] = 0;
    return text;
}

New<Str> join_pieces(Context& cx, const Str& separator, Values pieces) {
    if (pieces.size() == 1 && is_exactly<Str>(pieces[0])) return pieces[0].as<Str>();
    Size length = 0;
    char32_t bits = pieces.size() > 1 ? range_of(separator) : 0;
    for (Size index = 0; index < pieces.size(); ++index) {
        const Str* piece = cast<Str>(pieces[index]);
        if (piece == nullptr)
            return raise<TypeError>(cx, "sequence item {}: expected str instance, {} found", index,
                                    type_name(pieces[index]));
        if (__builtin_add_overflow(length, piece->length + (index > 0 ? separator.length : 0), &length))
            return raise_no_memory(cx);
        bits |= range_of(*piece);
    }
    Ref<Str> joined = TRY(allocate_str(cx, length, bits));
    Size filled = 0;
    const auto add = [&](const Str& piece) {
        copy_characters(address_in(*joined, filled), joined->width, piece.data, piece.width, piece.length);
        filled += piece.length;
    };
    for (Size index = 0; index < pieces.size(); ++index) {
        if (index > 0 && separator.length > 0) add(separator);
        add(pieces[index].as<Str>());
    }
    return joined;
}

}  // namespace

Result<char*> allocate_shared(Context& cx, Size size) {
    if (!cx.heap.charge(size)) return raise_no_memory(cx);
    if (SharedBuffer* buffer = SharedBuffer::create(size)) return static_cast<char*>(buffer->data());
    cx.heap.refund(size);
    return raise_no_memory(cx);
}

Result<char*> retain_shared(Context& cx, SharedBuffer& buffer) {
    if (!cx.heap.charge(buffer.size())) return raise_no_memory(cx);
    buffer.retain();
    return static_cast<char*>(buffer.data());
}

void release_shared(const Object& owner, void* data) {
    SharedBuffer& buffer = SharedBuffer::holding(data);
    interpreter_of(owner).heap.refund(buffer.size());
    buffer.release();
}

Str::~Str() {
    if (interned) interpreter_of(*this).names.remove(*this);
    if (shared) release_shared(*this, data);
}

void convert_characters(void* target, int target_width, const void* source, int source_width, Size count) {
    with_width(target, target_width, [&](auto* to) {
        with_width(source, source_width, [&](auto* from) {
            for (Size index = 0; index < count; ++index) to[index] = from[index];
        });
    });
}

New<Str> allocate_str(Context& cx, Size length, char32_t largest) {
    if (length == 0) return ""_name;
    return largest < 0x100 ? allocate_narrow(cx, length, largest < 0x80)
                           : allocate_as(cx, type_for<Str>, length, largest, false);
}

New<Str> make_str(Context& cx, std::string_view utf8) { return decode_utf8(cx, utf8, "surrogatepass"); }

New<Str> make_str(Context& cx, const void* characters, Size length, int width) {
    if (length == 1 && width == 1) return latin1_character(*static_cast<const std::uint8_t*>(characters));
    Ref<Str> text = TRY(allocate_str(cx, length, bits_in(characters, length, width)));
    if (length > 0) copy_characters(text->data, text->width, characters, width, length);
    return text;
}

New<Str> make_ascii_str(Context& cx, std::string_view ascii) {
    if (ascii.size() < 2) return ascii.empty() ? ""_name : latin1_character(ascii[0]);
    Ref<Str> text = TRY(allocate_narrow(cx, std::ssize(ascii), true));
    std::memcpy(text->data, ascii.data(), ascii.size());
    return text;
}

New<Str> make_character(Context& cx, char32_t character) {
    return character < 0x100 ? New<Str>(latin1_character(character)) : make_str(cx, &character, 1, 4);
}

New<Str> share_str(Context& cx, SharedBuffer& buffer, Size length, int width, bool ascii) {
    Ref<Str> text = TRY(start_str(cx, type_for<Str>, 0, length, width, ascii));
    text->data = TRY(retain_shared(cx, buffer));
    text->shared = true;
    return text;
}

New<Str> copy_str_as(Context& cx, Type& type, const Str& text) {
    Ref<Str> copy = TRY(allocate_as(cx, type, text.length, range_of(text), false));
    std::memcpy(copy->data, text.data, text.length * text.width);
    return copy;
}

New<Str> substring(Context& cx, Str& text, Size start, Size stop) {
    if (stop - start == text.length && is_exactly<Str>(text)) return text;
    if (!text.ascii) return make_str(cx, address_in(text, start), stop - start, text.width);
    return make_ascii_str(cx, {address_in(text, start), static_cast<std::size_t>(stop - start)});
}

New<Str> slice_str(Context& cx, Str& text, SliceBounds bounds) {
    const Size count = bounds.fit(text.length);
    if (bounds.step == 1) return substring(cx, text, bounds.start, bounds.start + count);
    char32_t bits = 0;
    for (Size index = 0; index < count && !text.ascii; ++index) bits |= text[bounds.start + index * bounds.step];
    Ref<Str> part = TRY(allocate_str(cx, count, bits));
    part->with_characters([&](auto* target) {
        for (Size index = 0; index < count; ++index) target[index] = text[bounds.start + index * bounds.step];
    });
    return part;
}

New<Str> concat_strs(Context& cx, Values pieces) { return join_pieces(cx, ""_name, pieces); }

New<Str> concat_strs(Context& cx, Str& left, Str& right) {
    if (left.width != 1 || right.width != 1 || left.length == 0) {
        const Value pieces[] = {left, right};
        return concat_strs(cx, {pieces, 2});
    }
    Ref<Str> sum = TRY(allocate_narrow(cx, left.length + right.length, left.ascii && right.ascii));
    std::memcpy(sum->data, left.data, left.length);
    std::memcpy(static_cast<char*>(sum->data) + left.length, right.data, right.length);
    return sum;
}

New<Str> join_strs(Context& cx, Str& separator, Value iterable) {
    if (is_exactly<Tuple>(iterable)) return join_pieces(cx, separator, iterable.as<Tuple>().values());
    if (is_exactly<List>(iterable)) return join_pieces(cx, separator, iterable.as<List>().items.values());
    if (!is_iterable(iterable)) return raise<TypeError>(cx, "can only join an iterable");
    return join_pieces(cx, separator, TRY(to_list(cx, iterable))->items.values());
}

Status append_to_str(Context& cx, Ref<Str>& text, const Str& tail) {
    const Size length = text->length + tail.length;
    const bool alone = text->count == 1 && !text->interned && text.get() != &tail;
    if (!alone || !text->roomy || tail.width > text->width ||
        roomy_size(length * text->width) != roomy_size(text->length * text->width) ||
        (text->shared && !SharedBuffer::holding(text->data).unique())) {
        Ref<Str> grown =
            TRY(allocate_as(cx, type_for<Str>, length, range_of(*text) | range_of(tail), alone && length > 32));
        copy_characters(grown->data, grown->width, text->data, text->width, text->length);
        copy_characters(address_in(*grown, text->length), grown->width, tail.data, tail.width, tail.length);
        text = std::move(grown);
        return ok;
    }
    copy_characters(address_in(*text, text->length), text->width, tail.data, tail.width, tail.length);
    text->length = length;
    text->cached_hash = -1;
    text->ascii = text->ascii && tail.ascii;
    terminate(*text);
    return ok;
}

int compare_strs(const Str& left, const Str& right) {
    const Size common = smaller(left.length, right.length);
    if (left.width == 1 && right.width == 1) {
        if (const int order = std::memcmp(left.data, right.data, common); order != 0) return order;
    } else {
        for (Size index = 0; index < common; ++index) {
            if (left[index] != right[index]) return left[index] < right[index] ? -1 : 1;
        }
    }
    return left.length < right.length ? -1 : left.length > right.length ? 1 : 0;
}

bool is_identifier(const Str& text) {
    for (Size index = 1; index < text.length; ++index) {
        if (!unicode::is_identifier_part(text[index])) return false;
    }
    return text.length > 0 && unicode::is_identifier_start(text[0]);
}

New<Str> repr_of_str(Context& cx, const Str& text) {
    bool has_single = false, has_double = false;
    for (Size index = 0; index < text.length; ++index) {
        has_single = has_single || text[index] == '\'';
        has_double = has_double || text[index] == '"';
    }
    const char32_t quote = has_single && !has_double ? '"' : '\'';
    StrBuilder shown(cx);
    TRY(shown.append(quote));
    for (Size index = 0; index < text.length; ++index) {
        const char32_t c = text[index];
        if (c == quote || c == '\\' || c == '\n' || c == '\r' || c == '\t') {
            TRY(shown.append('\\'));
            TRY(shown.append(c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c));
        } else {
            TRY(c - ' ' < 95 || unicode::is_printable(c) ? shown.append(c) : shown.append_escape(c));
        }
    }
    TRY(shown.append(quote));
    return shown.finish();
}

Result<Utf8> Utf8::of(Context& cx, const Str& text, std::string_view errors) {
    Utf8 utf8;
    utf8.owner_ = text.ascii ? Ref<>(text) : Ref<>(TRY(encode_utf8(cx, const_cast<Str&>(text), errors)));
    utf8.view_ = text.ascii ? text.latin1() : utf8.owner_.as<Bytes>().view();
    return utf8;
}

Status StrBuilder::prepare(Size more, char32_t bits) {
    const int width = static_cast<int>(larger(width_, width_for(bits)));
    if (width != width_ || more > capacity_ - length_) TRY(regrow(more, width));
    bits_ |= bits;
    return ok;
}

Status StrBuilder::regrow(Size more, int width) {
    if (more > INT64_MAX / 16 - length_) return raise_no_memory(cx_);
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
    if (unicode::ascii_prefix_size(utf8) == utf8.size())
        return append_characters(utf8.data(), static_cast<Size>(utf8.size()), 1, 0);
    return append(*TRY(decode_utf8(cx_, utf8, "surrogateescape")));
}

Status StrBuilder::append(const Str& text, Size start, Size stop) {
    const bool known = text.ascii || stop - start == text.length;
    return append_characters(address_in(text, start), stop - start, text.width,
                             known ? range_of(text) : bits_in(address_in(text, start), stop - start, text.width));
}

Status StrBuilder::append_latin1(std::string_view characters) {
    const auto count = static_cast<Size>(characters.size());
    return append_characters(characters.data(), count, 1, bits_in(characters.data(), count, 1));
}

Status StrBuilder::append_repeated(char32_t character, Size times) {
    if (times <= 0) return ok;
    TRY(prepare(times, character));
    with_width(data_, width_, [&](auto* target) {
        for (Size index = 0; index < times; ++index) target[length_ + index] = character;
    });
    length_ += times;
    return ok;
}

Status StrBuilder::append_escape(char32_t character) {
    const int digits = 2 * width_for(character);
    TRY(append_latin1(digits == 2 ? "\\x" : digits == 4 ? "\\u" : "\\U"));
    for (int index = digits; index-- > 0;) TRY(append("0123456789abcdef"[character >> 4 * index & 15]));
    return ok;
}

Status StrBuilder::append_repr(Value value) { return append(*TRY(to_repr(cx_, value))); }

New<Str> StrBuilder::finish() {
    const Size length = std::exchange(length_, 0);
    Ref<Str> text = TRY(allocate_str(cx_, length, std::exchange(bits_, 0)));
    if (length > 0) copy_characters(text->data, text->width, data_, width_, length);
    return text;
}

}  // namespace skerry::py
