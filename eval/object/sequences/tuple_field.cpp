// The descriptor for a field of a named tuple.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> create(Context& cx, Type& /*type*/, Size index, Value doc) {
    Ref<TupleField> made = TRY(make<TupleField>(cx));
    made->index = index;
    made->doc = doc;
    return made;
}

New<> reduce(Context& cx, TupleField& self) { return pack(cx, self.type, pack(cx, self.index, self.doc.or_none())); }

New<> read_field(Context& cx, TupleField& self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    if (!is<Tuple>(instance)) {
        return raise<TypeError>(cx, "descriptor for index '{}' for tuple subclasses doesn't apply to '{}' object",
                                self.index, type_name(instance));
    }
    const auto& tuple = instance.as<Tuple>();
    if (self.index < 0 || self.index >= tuple.size) return raise<IndexError>(cx, "tuple index out of range");
    return tuple[self.index];
}

Status refuse_to_write(Context& cx, Value /*self*/, Value /*instance*/, Value value) {
    return raise<AttributeError>(cx, "can't {} attribute", value.empty() ? "delete" : "set");
}

New<Str> represent(Context& cx, TupleField& self) {
    const Ref<> doc = self.doc.or_none();  // held, since its repr may replace it
    return format_str(cx, "_tuplegetter({}, {})", self.index, Repr{doc});
}

void define_field(TypeBuilder& type) {
    type.constructor("(index, doc, /)", create);
    type.writable_field("__doc__", &TupleField::doc);
    type.method("__reduce__()", reduce);
    type.slots.descriptor_get = slot<read_field>;
    type.slots.descriptor_set = refuse_to_write;
    type.slots.repr = slot<represent>;
}

const BuiltinType<TupleField> field_type{"_collections._tuplegetter", define_field};

}  // namespace
}  // namespace skerry::py
