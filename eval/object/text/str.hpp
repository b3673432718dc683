// Python's str. Every character of a string has the same width, the narrowest of 1, 2 and 4 bytes that holds them all,
// so indexing is O(1) and equal strings have equal bytes. A zero character follows the last.
#pragma once

#include <string_view>

#include "eval/object/protocols/hash.hpp"
#include "eval/object/sequences/slice.hpp"

namespace skerry::interp {
class SharedBuffer;
}

namespace skerry::py {

// The fields apart from the destructor, so that a static name needs none.
struct StrFields : Object {
    Size length;
    mutable std::int64_t cached_hash;  // -1 until known
    void* data;
    std::uint8_t width;
    bool ascii;
    bool interned;  // equal interned strings are one object; only an exact str is interned
    bool roomy;     // its block has space to grow: see append_to_str
    bool shared;    // `data` is a SharedBuffer's; otherwise it follows the struct
};

struct Str : StrFields {
    ~Str();

    char32_t operator[](Size index) const {
        if (width == 1) return static_cast<const std::uint8_t*>(data)[index];
        return width == 2 ? static_cast<const char16_t*>(data)[index] : static_cast<const char32_t*>(data)[index];
    }
    // Calls action(pointer), with a pointer to uint8_t, char16_t or char32_t.
    template <class Action>
    decltype(auto) with_characters(Action action) const {
        if (width == 1) return action(static_cast<std::uint8_t*>(data));
        if (width == 2) return action(static_cast<char16_t*>(data));
        return action(static_cast<char32_t*>(data));
    }
    // Only for a width of 1. It is UTF-8 only if `ascii`.
    [[nodiscard]] std::string_view latin1() const {
        return {static_cast<const char*>(data), static_cast<std::size_t>(length)};
    }
    [[nodiscard]] std::int64_t hash() const {
        if (cached_hash == -1) cached_hash = hash_bytes(data, length * width);
        return cached_hash;
    }
    [[nodiscard]] bool equals(const Str& other) const {
        return this == &other || (length == other.length && width == other.width &&
                                  __builtin_memcmp(data, other.data, length * width) == 0);
    }
    [[nodiscard]] bool equals(std::string_view ascii_text) const { return ascii && latin1() == ascii_text; }
};

// From UTF-8, in which surrogates may be encoded like any other character. Raises UnicodeDecodeError.
New<Str> make_str(Context& cx, std::string_view utf8);
// From characters of this width, which need not be the narrowest.
New<Str> make_str(Context& cx, const void* characters, Size length, int width);
New<Str> make_ascii_str(Context& cx, std::string_view ascii);
New<Str> make_character(Context& cx, char32_t character);
// For the caller to fill. `largest` must be in the same range (ASCII, Latin-1, 16 bits, more) as the largest character.
New<Str> allocate_str(Context& cx, Size length, char32_t largest);
// A str over the buffer of another, which may be another interpreter's. Takes a count on the buffer.
New<Str> share_str(Context& cx, interp::SharedBuffer& buffer, Size length, int width, bool ascii);
// The contents of a large str or bytes. Each interpreter that holds them counts them against its limit.
Result<char*> allocate_shared(Context& cx, Size size);
Result<char*> retain_shared(Context& cx, interp::SharedBuffer& buffer);
void release_shared(const Object& owner, void* data);
// The same characters as an instance of exactly this type.
New<Str> copy_str_as(Context& cx, Type& type, const Str& text);

New<Str> substring(Context& cx, Str& text, Size start, Size stop);  // 0 <= start <= stop <= length
New<Str> slice_str(Context& cx, Str& text, SliceBounds bounds);
New<Str> concat_strs(Context& cx, Values pieces);  // each piece is a str
New<Str> concat_strs(Context& cx, Str& left, Str& right);
// `text += tail`, in place and in amortized constant time for each character where `text` is the only reference.
Status append_to_str(Context& cx, Ref<Str>& text, const Str& tail);
New<Str> join_strs(Context& cx, Str& separator, Value iterable);
int compare_strs(const Str& left, const Str& right);  // negative, zero or positive
bool is_identifier(const Str& text);

New<Str> repr_of_str(Context& cx, const Str& text);
// Copies characters between any two widths. They must fit the target's.
void convert_characters(void* target, int target_width, const void* source, int source_width, Size count);
inline void copy_characters(void* target, int target_width, const void* source, int source_width, Size count) {
    if (target_width == source_width) {
        __builtin_memcpy(target, source, count * source_width);
    } else {
        convert_characters(target, target_width, source, source_width, count);
    }
}

// The one exact str with these characters.
New<Str> intern(Context& cx, Str& text);
New<Str> intern(Context& cx, std::string_view utf8);

// The immortal strings of one Latin-1 character.
Str& latin1_character(std::uint8_t character);

// A str as UTF-8, with a zero byte after it. ASCII is not copied.
class Utf8 {
public:
    Utf8() = default;
    // Raises UnicodeEncodeError for a surrogate.
    static Result<Utf8> of(Context& cx, const Str& text, std::string_view errors = {});
    // Borrows the text.
    static Utf8 of_ascii(const Str& text) {
        Utf8 utf8;
        utf8.view_ = text.latin1();
        return utf8;
    }
    // Encodes surrogates like any other character, so that make_str gives the same string back.
    static Result<Utf8> with_surrogates(Context& cx, const Str& text) { return of(cx, text, "surrogatepass"); }

    [[nodiscard]] std::string_view view() const { return view_; }
    [[nodiscard]] const char* c_str() const { return view_.data(); }

private:
    Ref<> owner_;
    std::string_view view_;
};

// What "text"_name is made of. Each literal is one static Str, entered in the built-in name table at publication.
struct StaticName {
    struct Registration {
        explicit Registration(StaticName& name);
    };

    StrFields fields;
    StaticName* next;
};

template <std::size_t size>
struct NameLiteral {
    constexpr NameLiteral(const char (&literal)[size]) {
        for (std::size_t index = 0; index < size; ++index) text[index] = literal[index];
    }
    char text[size] = {};
};

template <NameLiteral literal>
struct StaticNameFor {
    static inline constinit StaticName name{{
                                                {Object::immortal_count, 0, 0, 0, &type_for<Str>},
                                                /*length=*/sizeof literal.text - 1,
                                                /*cached_hash=*/-1,
                                                /*data=*/const_cast<char*>(literal.text),
                                                /*width=*/1,
                                                /*ascii=*/true,
                                                /*interned=*/true,
                                                /*roomy=*/false,
                                                /*shared=*/false,
                                            },
                                            /*next=*/nullptr};
    static inline const StaticName::Registration registration{name};
};

// An interned, immortal str for an ASCII literal, at no cost at run time: get_attribute(cx, file, "close"_name).
template <NameLiteral literal>
SKERRY_INLINE Str& operator""_name() {
    static_cast<void>(&StaticNameFor<literal>::registration);
    return *reinterpret_cast<Str*>(&StaticNameFor<literal>::name);
}

}  // namespace skerry::py
