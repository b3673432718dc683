// The encoding of a parcel.
//
// Each value is a tag and then what the comment lists. Numbers take eight bytes. A value whose tag has the `remembered`
// bit gets the next number as it starts, by which a `repeat` refers to it. An identity is an attached Claim: see
// registry.hpp. A namespace is an identity, `__name__` and `__package__`. Globals are a name, a time and a value for
// each, up to an empty value.
//
// Some objects can be created only from other values, which may lead back to them, as a function's globals do to the
// cache that wraps it. The object is then written a second time, within the first, and by now those values exist. So
// they are followed by "built?": one byte, and if that is set, the number of the inner copy and nothing more.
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
    module,        // name, the names of submodules or empty
    module_copy,   // namespace, globals
    by_name,       // module name, qualified name
    marker,        // identity
    code,          // attachment, flags and whether of the library, file name, what `replace` changed or empty
    cell,          // contents
    function,      // code, module or namespace, cells, fields, attributes, and perhaps globals and companions
    after_others,  // classes up to an empty value, and then the value itself
    whole_class,   // identity, metaclass, name, bases, skeleton, hashing, methods, globals, the rest, registrations
    definition,    // identity, attachment: a Definition
    instance,      // class, layout, built-in value or empty, built?, a descriptor's fields, members, attributes, items
    exception,     // class, layout, built?, arguments, fields, links, members, attributes
    trace,         // the code, instruction and line of each frame, up to an empty value
    reduced,       // callable, arguments, built?, then list items, dict items, state and state setter
    singular,      // the same, with an identity after built?
    decimal,       // exponent, a DecimalForm, the coefficient as a number or as a value
    date,          // a Day, as a number
    time_of_day,   // a Clock, zone
    date_time,     // a Clock, zone, a Day
    time_delta,    // seconds, four bytes of microseconds
    time_zone,     // offset in microseconds, name or empty
    open_socket,   // class, layout, built?, attachment: a ParkedSocket, members, attributes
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

struct DecimalForm {
    std::uint8_t kind;
    bool is_negative;
    bool fits_word;
};

// A socket while it is in a message, which closes the descriptor whether or not anyone has received it.
struct ParkedSocket {
    ParkedSocket(int own_family, int own_kind, int own_protocol, double own_timeout)
        : family(own_family), kind(own_kind), protocol(own_protocol), timeout(own_timeout) {}
    ParkedSocket(const ParkedSocket&) = delete;
    ParkedSocket& operator=(const ParkedSocket&) = delete;
    ~ParkedSocket();

    int family;
    int kind;
    int protocol;
    double timeout;
    int descriptor = -1;
};

// A class, encoded once for any number of messages.
struct Definition {
    channels::Parcel parcel;
    std::int64_t made_at;
};

// Whether it is `property`, `staticmethod` or `classmethod`, or derives from one.
bool is_descriptor(const Type& type);

// Equal for two classes whose instances hold the same things.
inline Size layout_of(const Type& type) {
    constexpr int members_shift = 32;
    constexpr int size_shift = 8;
    const Size members = Size{type.member_count} << members_shift;
    const Size size = type.instance_size << size_shift;
    const Size family = static_cast<int>(type.family) << 1;
    const Size has_dict = type.has(Type::has_dict) ? 1 : 0;
    const Size descriptor = is_descriptor(type) ? Size{1} << (size_shift - 1) : 0;
    return members | size | descriptor | family | has_dict;
}

// The fields of a built-in struct, as far as they cross as values.
struct Fields {
    static constexpr std::size_t most = 8;
    [[nodiscard]] std::span<Ref<>* const> all() const { return {places.data(), count}; }

    std::array<Ref<>*, most> places = {};
    std::size_t count = 0;
};
// Those that it adds to BaseException.
Fields own_fields_of(BaseException& error);
// These have a start and an end as well. Null for any other exception.
CodecError* as_codec_error(BaseException& error);

Fields fields_of_descriptor(Object& descriptor);

}  // namespace skerry::py::wire
