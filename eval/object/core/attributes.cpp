#include "eval/object/core/attributes.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Size most_inline_attributes = 40;

std::size_t array_bytes(Size capacity) { return sizeof(AttributeArray) + capacity * sizeof(Value); }

Dict& dict_of(Object& object) { return *static_cast<Dict*>(attribute_word(object)); }

Size shaped_size(const Object& object) {
    return object.shape == 0 ? 0 : object.type->shapes->shapes[object.shape].size;
}

// For an object that is not dict-shaped. -1 if it has no such attribute.
SKERRY_INLINE Size shaped_index(const Object& object, const Str& name) {
    return object.shape == 0 ? -1 : object.type->shapes->index_of(object.shape, name);
}

SKERRY_INLINE Ref<>* start_array(void* room, Size capacity, bool is_inline) {
    auto* array = new (room) AttributeArray{static_cast<std::uint32_t>(capacity), is_inline ? 1U : 0U};
    auto* values = reinterpret_cast<Ref<>*>(array + 1);
    for (Size index = 0; index < capacity; ++index) new (values + index) Ref<>(Ref<>::adopt(opaque_empty()));
    return values;
}

void free_array(void* values) {
    AttributeArray& array = AttributeArray::of(values);
    if (array.is_inline == 0) interp::Heap::release(&array, array_bytes(array.capacity));
}

Status make_room_for(Context& cx, Object& object, Size index) {
    Ref<>* old = shaped_values(object);
    if (old != nullptr && index < AttributeArray::of(old).capacity) return ok;
    const Size spare = larger(2, index / 2);
    // An odd number of values and the array's header fill a block whose size is a multiple of 16.
    const Size capacity = larger(index + 1 + spare, object.type->inline_attributes) | 1;
    void* room = cx.heap.allocate(array_bytes(capacity));
    if (room == nullptr) return raise_no_memory(cx);
    attribute_word(object) = start_array(room, capacity, false);
    if (old == nullptr) return ok;
    std::memcpy(attribute_word(object), old, index * sizeof(Value));
    free_array(old);
    return ok;
}

// The shape that follows this one with one more name; 0 if that would pass a limit.
Result<std::uint16_t> next_shape(Context& cx, Type& type, std::uint16_t from, Str& name) {
    Vector<Shape>& shapes = type.shapes->shapes;
    if (shapes.empty()) TRY(shapes.push(cx, {}));
    for (std::uint16_t child = shapes[from].first_child; child != 0; child = shapes[child].next_sibling) {
        if (shapes[child].name.get() == &name) return child;
    }
    const auto size = static_cast<std::uint16_t>(shapes[from].size + 1);
    if (size > most_shaped_attributes || shapes.size() >= most_shapes) return std::uint16_t{0};
    const auto added = static_cast<std::uint16_t>(shapes.size());
    TRY(shapes.push(cx, {name, size, from, 0, shapes[from].first_child}));
    shapes[from].first_child = added;
    if (size <= most_inline_attributes && size > type.inline_attributes) type.inline_attributes = size;
    return added;
}

}  // namespace

Size ShapeTable::index_of(std::uint16_t shape, const Str& name) const {
    for (; shape != 0; shape = shapes[shape].parent) {
        const Str& known = *shapes[shape].name;
        if (&known == &name || (!name.interned && known.equals(name))) return shapes[shape].size - 1;
    }
    return -1;
}

New<> make_instance(Context& cx, Type& type) {
    const Size capacity = type.inline_attributes;
    const std::size_t extra = capacity == 0 ? 0 : array_bytes(capacity);
    Ref<Object> object = TRY(make_sized<Object>(cx, type, extra));
    if (capacity != 0) attribute_word(*object) = start_array(object.get() + 1, capacity, true);
    return object;
}

New<> find_own_attribute(Context& cx, Object& object, Str& name) {
    if (object.shape == dict_shape) return Ref<Dict>(dict_of(object))->get(cx, name);
    const Size index = shaped_index(object, name);
    return index < 0 ? Value() : Value(shaped_values(object)[index]);
}

Status set_own_attribute(Context& cx, Object& object, Str& name, Value value) {
    Ref<Str> key = name;
    if (name.type == &type_for<Str>) key = TRY(intern(cx, name));
    if (object.shape != dict_shape && object.type->shapes != nullptr && key->interned) {
        if (const Size index = object.type->shapes->index_of(object.shape, *key); index >= 0) {
            shaped_values(object)[index] = value;
            return ok;
        }
        const std::uint16_t shape = TRY(next_shape(cx, *object.type, object.shape, *key));
        if (shape != 0) {
            const Size index = shaped_size(object);
            TRY(make_room_for(cx, object, index));
            object.shape = shape;
            shaped_values(object)[index] = value;
            return ok;
        }
    }
    const Ref<Dict> dict = TRY(instance_dict(cx, object));
    return dict->set(cx, key, value);
}

Result<bool> delete_own_attribute(Context& cx, Object& object, Str& name) {
    if (object.shape != dict_shape) {
        const Size index = shaped_index(object, name);
        if (index < 0) return false;
        if (index == shaped_size(object) - 1) {
            object.shape = object.type->shapes->shapes[object.shape].parent;
            shaped_values(object)[index].reset();
            return true;
        }
    }
    const Ref<Dict> dict = TRY(instance_dict(cx, object));
    const Ref<> removed = TRY(dict->remove(cx, name));
    return !removed.empty();
}

New<Dict> copy_own_attributes(Context& cx, Object& object) {
    if (object.shape == dict_shape) return copy_dict(cx, dict_of(object));
    Ref<Dict> dict = TRY(make<Dict>(cx));
    if (object.shape == 0) return dict;
    const Vector<Shape>& shapes = object.type->shapes->shapes;
    // A shape leads back through its names from last to first, and the dict needs them from first to last.
    Str* names[most_shaped_attributes];
    for (std::uint16_t shape = object.shape; shape != 0; shape = shapes[shape].parent) {
        names[shapes[shape].size - 1] = shapes[shape].name.get();
    }
    const Size size = shaped_size(object);
    TRY(dict->reserve(cx, size));
    for (Size index = 0; index < size; ++index) TRY(dict->set(cx, names[index], shaped_values(object)[index]));
    return dict;
}

New<Dict> instance_dict(Context& cx, Object& object) {
    if (object.shape != dict_shape) {
        const Ref<Dict> dict = TRY(copy_own_attributes(cx, object));
        replace_instance_dict(object, *dict);
    }
    return dict_of(object);
}

void replace_instance_dict(Object& object, Dict& dict) {
    Value(dict).retain();
    void* old = std::exchange(attribute_word(object), &dict);
    const bool had_dict = object.shape == dict_shape;
    object.shape = dict_shape;
    if (had_dict) {
        Value(static_cast<Dict*>(old)).release();
    } else if (old != nullptr) {
        for (Size index = 0; index < AttributeArray::of(old).capacity; ++index) static_cast<Ref<>*>(old)[index].reset();
        free_array(old);
    }
}

// A metaclass may inherit this property from a plain class, though its instances keep their dicts elsewhere.
New<> get_instance_dict(Context& cx, Value self) {
    if (is<Type>(self)) return make_mapping_proxy(cx, self.as<Type>().dict);
    return instance_dict(cx, self.object());
}

Status set_instance_dict(Context& cx, Value self, Value value) {
    if (is<Module>(self) || is<Type>(self)) return raise<AttributeError>(cx, "readonly attribute");
    if (value.empty() && !type_of(self).has(Type::is_class)) return raise<TypeError>(cx, "cannot delete __dict__");
    Ref<> dict = value;
    if (dict.empty()) dict = TRY(make<Dict>(cx));
    if (!is<Dict>(dict)) {
        return raise<TypeError>(cx, "__dict__ must be set to a dictionary, not a '{}'", type_name(value));
    }
    replace_instance_dict(self.object(), dict.as<Dict>());
    return ok;
}

void visit_attributes(Object& object, Visitor& visit) {
    if (visit.clearing()) {
        release_attributes(object);
    } else if (object.shape == dict_shape) {
        visit.trace(dict_of(object));
    } else {
        for (Size index = shaped_size(object) - 1; index >= 0; --index) visit.trace(shaped_values(object)[index]);
    }
}

// The object is left with no attributes before any is released, since a finalizer may look at it.
void release_attributes(Object& object) {
    const bool has_dict = object.shape == dict_shape;
    const Size size = has_dict ? 0 : shaped_size(object);
    void* word = std::exchange(attribute_word(object), nullptr);
    object.shape = 0;
    if (has_dict) {
        Value(static_cast<Dict*>(word)).release();
        return;
    }
    for (Size index = 0; index < size; ++index) static_cast<Value*>(word)[index].release();
    free_array(word);
}

}  // namespace skerry::py
