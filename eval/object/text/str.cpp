// Making, slicing, joining and comparing strings.
#include <bit>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/text/widths.hpp"
#include "eval/syntax/unicode.hpp"
#include "interp/memory/shared_buffer.hpp"

namespace skerry::py {
namespace {

using interp::SharedBuffer;
using text::address_in;
using text::bits_in;
using text::range_of;
using text::width_for;
using text::with_width;
using unicode::largest_ascii;
using unicode::largest_latin1;

// The size of a roomy string's block, with the zero character after it. It follows from the length, so is not stored.
Size roomy_size(Size bytes) { return static_cast<Size>(std::bit_ceil(bytes + sizeof(char32_t))); }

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
    text->interned = false;
    text->roomy = false;
    text->shared = false;
    return text;
}

New<Str> allocate_as(Context& cx, Type& type, Size length, char32_t bits, bool roomy) {
    const int width = width_for(bits);
    if (length > text::longest_str) return raise_no_memory(cx);
    const Size bytes = roomy ? roomy_size(length * width) : (length + 1) * width;
    const bool apart = bytes >= static_cast<Size>(SharedBuffer::worthwhile_size);
    Ref<Str> text = TRY(start_str(cx, type, apart ? 0 : bytes, length, width, bits <= largest_ascii));
    if (apart) text->data = TRY(allocate_shared(cx, bytes));
    text->shared = apart;
    text->roomy = roomy;
    terminate(*text);
    return text;
}

// The usual case of that: an exact str of one byte a character, in one small block.
SKERRY_INLINE New<Str> allocate_narrow(Context& cx, Size length, bool ascii) {
    if (length >= static_cast<Size>(interp::Heap::largest_small - sizeof(Str))) [[unlikely]] {
        return allocate_as(cx, type_for<Str>, length, ascii ? largest_ascii : largest_latin1, false);
    }
    // Lets the compiler drop the allocator's code for a prefix.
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
        if (piece == nullptr) {
            return raise<TypeError>(cx, "sequence item {}: expected str instance, {} found", index,
                                    type_name(pieces[index]));
        }
        const Size added = piece->length + (index > 0 ? separator.length : 0);
        if (__builtin_add_overflow(length, added, &length)) return raise_no_memory(cx);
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

// Whether the block of a str that nobody else refers to can take the tail as it is.
bool has_room_for(const Str& text, const Str& tail) {
    if (!text.roomy || tail.width > text.width) return false;
    const Size needed = roomy_size((text.length + tail.length) * text.width);
    if (needed != roomy_size(text.length * text.width)) return false;
    return !text.shared || SharedBuffer::holding(text.data).unique();
}

// Single quotes, unless double quotes spare an escape and need none.
char32_t choose_quote(const Str& text) {
    bool has_single = false;
    for (Size index = 0; index < text.length; ++index) {
        if (text[index] == '"') return '\'';
        if (text[index] == '\'') has_single = true;
    }
    return has_single ? '"' : '\'';
}

SKERRY_INLINE Status append_quoted(StrBuilder& shown, char32_t character, char32_t quote) {
    const char32_t letter = character == quote ? quote : unicode::escape_letter(character);
    if (letter != 0) {
        TRY(shown.append('\\'));
        return shown.append(letter);
    }
    if (unicode::is_ascii_printable(character) || unicode::is_printable(character)) return shown.append(character);
    return shown.append_escape(character);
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
    if (largest <= largest_latin1) return allocate_narrow(cx, length, largest <= largest_ascii);
    return allocate_as(cx, type_for<Str>, length, largest, false);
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
    if (character <= largest_latin1) return latin1_character(character);
    return make_str(cx, &character, 1, sizeof character);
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
    if (!text.ascii) {
        for (Size index = 0; index < count; ++index) bits |= text[bounds.start + index * bounds.step];
    }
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
    const Ref<List> pieces = TRY(to_list(cx, iterable));
    return join_pieces(cx, separator, pieces->items.values());
}

// A str that is being built up moves to a block whose size is a power of two, and grows in place until that is full.
// Short ones are just copied, which is as quick and wastes nothing.
Status append_to_str(Context& cx, Ref<Str>& text, const Str& tail) {
    constexpr Size longest_copied = 32;
    const Size length = text->length + tail.length;
    const bool alone = text->count == 1 && !text->interned && text.get() != &tail;
    if (alone && has_room_for(*text, tail)) {
        copy_characters(address_in(*text, text->length), text->width, tail.data, tail.width, tail.length);
        text->length = length;
        text->cached_hash = -1;
        text->ascii = text->ascii && tail.ascii;
        terminate(*text);
        return ok;
    }
    const bool roomy = alone && length > longest_copied;
    Ref<Str> grown = TRY(allocate_as(cx, type_for<Str>, length, range_of(*text) | range_of(tail), roomy));
    copy_characters(grown->data, grown->width, text->data, text->width, text->length);
    copy_characters(address_in(*grown, text->length), grown->width, tail.data, tail.width, tail.length);
    text = std::move(grown);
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
    if (left.length == right.length) return 0;
    return left.length < right.length ? -1 : 1;
}

bool is_identifier(const Str& text) {
    for (Size index = 1; index < text.length; ++index) {
        if (!unicode::is_identifier_part(text[index])) return false;
    }
    return text.length > 0 && unicode::is_identifier_start(text[0]);
}

New<Str> repr_of_str(Context& cx, const Str& text) {
    const char32_t quote = choose_quote(text);
    StrBuilder shown(cx);
    TRY(shown.append(quote));
    for (Size index = 0; index < text.length; ++index) TRY(append_quoted(shown, text[index], quote));
    TRY(shown.append(quote));
    return shown.finish();
}

Result<Utf8> Utf8::of(Context& cx, const Str& text, std::string_view errors) {
    Utf8 utf8;
    if (text.ascii) {
        utf8.owner_ = Ref<>(text);
        utf8.view_ = text.latin1();
    } else {
        utf8.owner_ = TRY(encode_utf8(cx, const_cast<Str&>(text), errors));
        utf8.view_ = utf8.owner_.as<Bytes>().view();
    }
    return utf8;
}

}  // namespace skerry::py
