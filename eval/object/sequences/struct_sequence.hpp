// The named tuples of built-in modules, such as os.stat_result:
//
//     struct Point;
//     const BuiltinType<Point, StructSequence> point_type{"shapes.point", type_for<Tuple>, [](TypeBuilder& type) {
//         define_struct_sequence(type, "x y", "colour");
//     }};
//     New<Tuple> origin(Context& cx) { return pack_struct_sequence<Point>(cx, 0, 0, "red"); }
#pragma once

#include "eval/object/binding/binding.hpp"
#include "eval/object/sequences/tuple.hpp"

namespace skerry::py {

// After the tuple's own items come the number of hidden fields, as a small int, and then those fields.
struct StructSequence : Tuple {
    ~StructSequence() {
        for (Size index = hidden_count(); index > 0; --index) end()[index].~Ref();
    }
    void visit(Visitor& visit) {
        Tuple::visit(visit);
        for (Size index = hidden_count(); index > 0; --index) visit(end()[index]);
    }

    [[nodiscard]] Size hidden_count() const { return end()->as_small(); }
    // The visible fields, then the hidden ones.
    [[nodiscard]] Ref<>& field(Size index) const { return begin()[index < size ? index : index + 1]; }
};

enum class Constructible : bool { no, yes };

// The names are separated by spaces. Visible fields are the tuple's items, and one called `_` has no attribute; hidden
// fields are only attributes.
void define_struct_sequence(TypeBuilder& type, std::string_view visible, std::string_view hidden = {},
                            Constructible constructible = Constructible::yes);

// From the visible fields, then the hidden ones. Those left out are None.
New<Tuple> make_struct_sequence(Context& cx, Type& type, Values fields);
// The same from C++ values, each converted as a return value is.
template <class Tag, class... Fields>
New<Tuple> pack_struct_sequence(Context& cx, Fields&&... fields) {
    const Ref<Tuple> packed = TRY(pack(cx, static_cast<Fields&&>(fields)...));
    return make_struct_sequence(cx, type_for<Tag>, packed->values());
}

}  // namespace skerry::py
