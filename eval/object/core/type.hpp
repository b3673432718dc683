// Types, and how to ask what a value is. A built-in type is `type_for<T>`, where T is the C++ struct of its instances
// or a bare tag. Built-in types are immortal and shared by all interpreters; classes live in one interpreter's heap.
#pragma once

#include "eval/object/core/collector.hpp"
#include "eval/object/core/slots.hpp"

namespace skerry::py {

// Tags for the types whose values are not always objects.
struct Int;
struct Bool;
struct Float;
struct NoneType;
struct NotImplementedType;
struct EllipsisType;

struct BaseException;
struct BoxedFloat;
struct BoxedInt;
struct ByteArray;
struct Bytes;
struct ClassData;
struct Module;
struct ShapeTable;

// The common built-in bases, so that `is<Dict>` need not search the MRO.
enum class Family : std::uint8_t {
    other,
    integer,
    real,
    str,
    bytes,
    byte_array,
    tuple,
    list,
    dict,
    type,
    exception,
    module
};

template <class T>
inline constexpr Family family_of = Family::other;
template <>
inline constexpr Family family_of<BoxedInt> = Family::integer;
template <>
inline constexpr Family family_of<BoxedFloat> = Family::real;
template <>
inline constexpr Family family_of<Str> = Family::str;
template <>
inline constexpr Family family_of<Bytes> = Family::bytes;
template <>
inline constexpr Family family_of<ByteArray> = Family::byte_array;
template <>
inline constexpr Family family_of<Tuple> = Family::tuple;
template <>
inline constexpr Family family_of<List> = Family::list;
template <>
inline constexpr Family family_of<Dict> = Family::dict;
template <>
inline constexpr Family family_of<Type> = Family::type;
template <>
inline constexpr Family family_of<BaseException> = Family::exception;
template <>
inline constexpr Family family_of<Module> = Family::module;

// Holds counted raw pointers where other structs hold Refs, so that built-in types need no destructor at exit.
struct Type : Object {
    enum Flag : std::uint32_t {
        subclassable = 1U << 0,
        has_dict = 1U << 1,  // instances take arbitrary attributes
        weakly_referenceable = 1U << 2,
        is_class = 1U << 3,  // made at run time; instances hold a count on it
        is_abstract = 1U << 4,
        matches_sequence = 1U << 5,  // in a `match` statement
        matches_mapping = 1U << 6,
        matches_self = 1U << 7,     // `case int(x)` binds the subject itself
        binds_as_method = 1U << 8,  // `obj.f(x)` may be called as `f(obj, x)`, with no bound method
        variable_size = 1U << 9,    // instances have items after the struct, so subclasses take no `__slots__`
        keyed_only = 1U << 10,      // has `__getitem__`, but is not to be iterated through it
        finalized_last = 1U << 11,  // when the interpreter ends: a file
        endless_source = 1U << 14,  // an iterator that walks no container, so that memory does not bound its length
    };

    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
    [[nodiscard]] bool is_subtype_of(const Type& other) const { return this == &other || inherits_from(other); }
    [[nodiscard]] bool inherits_from(const Type& other) const;
    // Searches the MRO, and runs no Python code. Borrowed; empty if there is no such attribute.
    [[nodiscard]] Value lookup(Context& cx, const Str& attribute) const;

    // Changes whenever this type or a base does, and is never reused: what inline caches check.
    std::uint64_t version;
    std::uint32_t flags;
    Family family;
    std::uint8_t inline_attributes;  // how many attributes a new plain instance has room for
    std::uint32_t member_count;      // `__slots__` of this class and its bases
    std::uint32_t prefix_size;       // the bytes before an instance: see object.hpp. Zero if not collected.
    std::uint32_t instance_size;     // of the C++ struct

    void (*dispose)(Object&);                   // see disposal.hpp
    void (*destruct)(Object&);                  // null if trivial
    void (*visit_instance)(Object&, Visitor&);  // the struct's own references; null if it has none
    Type* native;                               // the nearest built-in type along `base`, perhaps this one

    // `__new__` and `__init__`, as lookup gives them. Borrowed; an empty new_function forbids instances.
    Value new_function;
    Value init_function;
    Slots slots;

    Str* name;
    Str* display_name;  // for messages: "collections.deque" for a built-in type, and `name` for a class
    Type* base;         // the base that gives the layout; null for `object`
    Tuple* bases;
    Tuple* mro;
    Dict* dict;
    ShapeTable* shapes;     // null for built-in types, whose instances keep a plain dict
    ClassData* class_data;  // null for built-in types
};

template <class T>
inline constinit Type type_for{};

Type& type_of_unboxed(Value value);

SKERRY_INLINE Type& type_of(Value value) { return value.is_object() ? *value.object().type : type_of_unboxed(value); }

// Whether the value is an object laid out as T: an instance of its type or of a subtype. For numbers see int.hpp
// and float.hpp.
template <class T>
SKERRY_INLINE bool is(Value value) {
    if (!value.is_object()) return false;
    if constexpr (family_of<T> != Family::other) {
        return value.object().type->family == family_of<T>;
    } else {
        return value.object().type->is_subtype_of(type_for<T>);
    }
}

template <class T>
SKERRY_INLINE bool is_exactly(Value value) {
    return value.is_object() && value.object().type == &type_for<T>;
}

// Null unless is<T>.
template <class T>
SKERRY_INLINE T* cast(Value value) {
    return is<T>(value) ? &value.as<T>() : nullptr;
}

// The type's name, for a message.
inline const Str& type_name(Value value) { return *type_of(value).display_name; }

}  // namespace skerry::py
