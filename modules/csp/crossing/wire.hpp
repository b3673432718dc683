// The encoding of a parcel.
//
// Each value is a tag and then what the comment lists. Numbers take eight bytes. A value whose tag has the `remembered`
// bit gets the next number as it starts, by which a `repeat` refers to it. An identity is an attached Claim: see
// registry.hpp.
#pragma once

#include <array>
#include <span>

#include "eval/object/prelude.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py::wire {

enum Tag : std::uint8_t {
    immediate,   // the bits of a value that is no object, or of the empty value
    repeat,      // number
    builtin,     // attachment: an immortal object
    big_int,     // signed count of limbs, limbs
    nan,         // bits
    short_name,  // one byte of length, ASCII: an interned str
    str,         // width, length, characters
    shared_str,  // attachment, width, length, whether ASCII
    utf8,        // length, bytes: a str from the host
    bytes,       // length, bytes
    shared_bytes,
    byte_array,
    tuple,  // count, items
    list,
    set,
    frozen_set,
    dict,          // count, keys and values
    channel,       // attachment
    module,        // name
    by_name,       // module name, qualified name
    marker,        // identity
    code,          // attachment, flags and whether of the library, file name, what `replace` changed or empty
    cell,          // contents
    function,      // code, namespace, cells, fields, attributes, globals, submodules
    after_others,  // classes up to an empty value, and then the value itself
    whole_class,   // identity, metaclass, name, bases, skeleton, contents
    definition,    // identity, attachment: a Definition
    instance,      // class, layout, the built-in value or empty, members, attributes
    exception,     // class, layout, fields, traceback, members, attributes
    reduced,       // callable, arguments, then list items, dict items, state and state setter
    lent_view,     // attachments: a Loan and a ViewLayout
    frozen_part,   // attachment: a container that csp.freeze made
    remembered = 0x80,
};

// The longest text that goes as a `short_name`, whose length takes one byte.
constexpr Size longest_short_name = 255;

// The shape of a str, which crosses as one number: the length, three bits of width, and a bit for ASCII.
struct TextForm {
    static constexpr int length_shift = 8;
    static constexpr std::uint64_t width_mask = 0b111;

    static TextForm unpack(std::uint64_t bits) {
        return {static_cast<Size>(bits >> length_shift), static_cast<int>(bits >> 1 & width_mask), (bits & 1) != 0};
    }
    [[nodiscard]] std::uint64_t pack() const { return length << length_shift | width << 1 | (is_ascii ? 1 : 0); }
    [[nodiscard]] Size byte_count() const { return length * width; }

    Size length;
    int width;  // of a character, in bytes
    bool is_ascii;
};

// A class, encoded once for any number of messages.
struct Definition {
    channels::Parcel parcel;
    std::int64_t made_at;
};

// Equal for two classes whose instances hold the same things.
inline Size layout_of(const Type& type) {
    constexpr int members_shift = 32;
    constexpr int size_shift = 8;
    const Size members = Size{type.member_count} << members_shift;
    const Size size = type.instance_size << size_shift;
    const Size family = static_cast<int>(type.family) << 1;
    const Size has_dict = type.has(Type::has_dict) ? 1 : 0;
    return members | size | family | has_dict;
}

// The fields that a built-in exception adds to BaseException, as far as they cross as values.
struct ExceptionFields {
    static constexpr std::size_t most = 8;
    [[nodiscard]] std::span<Ref<>* const> all() const { return {places.data(), count}; }

    std::array<Ref<>*, most> places = {};
    std::size_t count = 0;
};
ExceptionFields own_fields_of(BaseException& error);
// These have a start and an end as well. Null for any other exception.
CodecError* as_codec_error(BaseException& error);

}  // namespace skerry::py::wire
