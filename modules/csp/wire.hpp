// The encoding of a parcel, and what an interpreter remembers of the classes and namespaces that have crossed.
//
// Each value is a tag and then what the comment lists. Numbers take eight bytes. A value whose tag has the `remembered`
// bit gets the next number as it starts, by which a `repeat` refers to it.
#pragma once

#include <map>
#include <unordered_map>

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
    code,          // attachment, file name, flags, whether of the library
    cell,          // contents
    function,      // code, namespace, cells, fields, attributes, globals, submodules
    after_others,  // classes up to an empty value, and then the value itself
    whole_class,   // identity, metaclass, name, bases, skeleton, contents
    definition,    // identity, attachment: a Definition
    instance,      // class, layout, the built-in value or empty, members, attributes
    exception,     // class, layout, fields, traceback, members, attributes
    reduced,       // callable, arguments, then list items, dict items, state and state setter
    remembered = 0x80,
};

// The same in every interpreter.
struct Identity {
    std::uint64_t interpreter;
    std::uint64_t serial;
    // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the comparison with zero
    auto operator<=>(const Identity&) const = default;
};

// A class, encoded once for any number of messages.
struct Definition {
    channels::Parcel parcel;
    std::int64_t made_at;
};

struct Registry {
    // A class, a marker or a namespace. It is kept for as long as the interpreter lives.
    struct Entry {
        Ref<> object;
        Identity identity;
        // A class: its last definition, and what that depends on.
        std::shared_ptr<Definition> definition = {};
        std::int64_t newest_read = 0;
        Ref<List> dependencies = {};  // triples of a namespace or class, a name or None, and a value or version
        // A namespace: for each name that has crossed, (value, when it was bound, whether by this interpreter).
        Ref<Dict> bindings = {};
    };

    Entry& entry_for(Context& cx, Value object);
    Entry* find(Identity identity);
    Entry& add(Value object, Identity identity);

    std::map<Identity, Entry> entries;
    std::unordered_map<std::uint64_t, Entry*> by_address;
};

// Equal for two classes whose instances hold the same things.
inline Size layout_of(const Type& type) {
    return Size{type.member_count} << 32 | type.instance_size << 8 | static_cast<int>(type.family) << 1 |
           (type.has(Type::has_dict) ? 1 : 0);
}

// The fields of an exception that cross as values.
Size exception_field_count(const Type& type);
Ref<>& exception_field(BaseException& error, Size index);

}  // namespace skerry::py::wire
