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
    remembered = 0x80,
};

// A class, encoded once for any number of messages.
struct Definition {
    channels::Parcel parcel;
    std::int64_t made_at;
};

// Equal for two classes whose instances hold the same things.
inline Size layout_of(const Type& type) {
    return Size{type.member_count} << 32 | type.instance_size << 8 | static_cast<int>(type.family) << 1 |
           (type.has(Type::has_dict) ? 1 : 0);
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
