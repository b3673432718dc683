// Where an instance keeps its attributes.
//
// An instance of a class has a shape: a small number, in its header, for the sequence of names that it has been given.
// Its values lie in an array in that order, so an inline cache that has seen the type's version and the shape knows
// the index. An instance changes to a real dict for good when someone asks for its `__dict__`, deletes any attribute
// but the last, or outgrows the limits below. Instances of built-in types always use a dict.
//
// The attributes word (object.hpp) points at the array or the dict. With shape 0 it may be null.
#pragma once

#include "eval/object/core/vector.hpp"
#include "eval/object/tables/dict.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

inline constexpr std::uint16_t dict_shape = 0xffff;
inline constexpr Size most_shaped_attributes = 96;
inline constexpr Size most_shapes = 2048;  // for each class

struct Shape {
    Ref<Str> name;  // the last attribute, interned; empty for shape 0
    std::uint16_t size = 0;
    std::uint16_t parent = 0;
    std::uint16_t first_child = 0;  // 0 for none
    std::uint16_t next_sibling = 0;
};

struct ShapeTable {
    // The name's index in instances of that shape, or -1.
    [[nodiscard]] Size index_of(std::uint16_t shape, const Str& name) const;

    Vector<Shape> shapes;
};

// Lies just before the values of a shaped instance. The values past the shape's size are empty.
struct AttributeArray {
    std::uint32_t capacity;
    std::uint32_t is_inline;  // part of the instance's own block

    static AttributeArray& of(void* values) { return static_cast<AttributeArray*>(values)[-1]; }
};

SKERRY_INLINE void*& attribute_word(Object& object) { return reinterpret_cast<void**>(&CollectorLink::of(object))[-1]; }
SKERRY_INLINE Ref<>* shaped_values(Object& object) { return static_cast<Ref<>*>(attribute_word(object)); }

// What `object.__new__` makes: an instance of a class whose only built-in base is `object`, with room in its own
// block for as many attributes as its elders came to have.
New<> make_instance(Context& cx, Type& type);

// These look at the instance alone, never its class, and need a type with has_dict.
New<> find_own_attribute(Context& cx, Object& object, Str& name);  // empty if absent
Status set_own_attribute(Context& cx, Object& object, Str& name, Value value);
Result<bool> delete_own_attribute(Context& cx, Object& object, Str& name);
New<Dict> instance_dict(Context& cx, Object& object);
void replace_instance_dict(Object& object, Dict& dict);
// `__dict__` as a property.
New<> get_instance_dict(Context& cx, Value self);
Status set_instance_dict(Context& cx, Value self, Value value);
// A new dict with the same contents, which leaves the instance its shape.
New<Dict> copy_own_attributes(Context& cx, Object& object);

// For object.cpp. The attributes word is not null.
void visit_attributes(Object& object, Visitor& visit);
void release_attributes(Object& object);

}  // namespace skerry::py
