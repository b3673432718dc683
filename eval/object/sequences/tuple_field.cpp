// The descriptor for a field of a named tuple.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

void define_field(TypeBuilder& type) {
    type.constructor("(index, doc, /)", [](Context& cx, Type&, Size index, Value doc) -> New<> {
        Ref<TupleField> made = TRY(make<TupleField>(cx));
        made->index = index;
        made->doc = doc;
        return made;
    });
    type.writable_field("__doc__", &TupleField::doc);
    type.method("__reduce__()", [](Context& cx, TupleField& self) {
        return pack(cx, self.type, pack(cx, self.index, self.doc.or_none()));
    });
    type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
        const Size index = self.as<TupleField>().index;
        if (instance.empty()) return self;
        if (!is<Tuple>(instance))
            return raise<TypeError>(cx, "descriptor for index '{}' for tuple subclasses doesn't apply to '{}' object",
                                    index, type_name(instance));
        if (index < 0 || index >= instance.as<Tuple>().size) return raise<IndexError>(cx, "tuple index out of range");
        return instance.as<Tuple>()[index];
    };
    type.slots.descriptor_set = [](Context& cx, Value, Value, Value value) -> Status {
        return raise<AttributeError>(cx, "can't {} attribute", value.empty() ? "delete" : "set");
    };
    type.slots.repr = [](Context& cx, Value self) {
        return format_str(cx, "_tuplegetter({}, {})", self.as<TupleField>().index,
                          Repr{Ref<>(self.as<TupleField>().doc.or_none())});
    };
}

const BuiltinType<TupleField> field_type{"_collections._tuplegetter", define_field};

}  // namespace
}  // namespace skerry::py
