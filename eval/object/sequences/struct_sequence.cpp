#include "eval/object/sequences/struct_sequence.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// The names of all the fields, in order.
const Tuple& field_names(const Type& type) { return type.native->dict->get_name("_field_names"_name).as<Tuple>(); }
Size visible_count(const Type& type) { return type.native->dict->get_name("n_sequence_fields"_name).as_small(); }

New<> create(Context& cx, Type& type, Value sequence, Dict* named) {
    if (!is_iterable(sequence)) return raise<TypeError>(cx, "constructor requires a sequence");
    const Ref<List> fields = TRY(to_list(cx, sequence));
    const Tuple& names = field_names(type);
    const Size least = visible_count(type), given = fields->size();
    if (given < least || given > names.size) {
        const char* limit = least == names.size ? "a" : given < least ? "an at least" : "an at most";
        return raise<TypeError>(cx, "{}() takes {} {}-sequence ({}-sequence given)", type, limit,
                                given < least ? least : names.size, given);
    }
    for (const Value name : named != nullptr ? names.values().after(given) : Values())
        TRY(fields->append(cx, named->get_name(name.as<Str>()).or_none()));
    return make_struct_sequence(cx, type, fields->items.values());
}

New<Str> represent(Context& cx, StructSequence& self) {
    const Tuple& names = field_names(*self.type);
    const Ref<List> parts = TRY(make<List>(cx));
    for (Size index = 0, hidden = self.size; index < self.size; ++index) {
        // A field without a name borrows that of the hidden one which refines it.
        const Size named = names[index].as<Str>().equals("_") ? hidden++ : index;
        TRY(parts->append(cx, TRY(format_str(cx, "{}={}", names[named].as<Str>(), Repr{self[index]}))));
    }
    return format_str(cx, "{}({})", *self.type, *TRY(join_strs(cx, ", "_name, parts)));
}

New<> reduce(Context& cx, StructSequence& self) {
    const Tuple& names = field_names(*self.type);
    const Ref<Dict> hidden = TRY(make<Dict>(cx));
    for (Size index = self.size; index < names.size; ++index) TRY(hidden->set(cx, names[index], self.field(index)));
    return tuple_of(cx, self.type, TRY(tuple_of(cx, TRY(tuple_from(cx, self.values())), hidden)));
}

Status add_fields(TypeBuilder& type, std::string_view text, List& names) {
    while (!text.empty()) {
        const std::string_view name = text.substr(0, text.find(' '));
        text.remove_prefix(smaller(name.size() + 1, text.size()));
        if (name != "_") {
            type.add_field(
                name,
                [](Context&, const NativeProperty& property, Value self) -> New<> {
                    return self.as<StructSequence>().field(property.field);
                },
                nullptr, names.size());
        }
        TRY(names.append(type.cx, TRY(make_str(type.cx, name))));
    }
    return ok;
}

}  // namespace

void define_struct_sequence(TypeBuilder& type, std::string_view visible, std::string_view hidden,
                            Constructible constructible) {
    type.add("_field_names", [&]() -> New<> {
        const Ref<List> names = TRY(make<List>(type.cx));
        TRY(add_fields(type, visible, *names));
        Size named = 0;
        while (named < names->size() && !names->items[named].as<Str>().equals("_")) ++named;
        type.add("__match_args__", tuple_from(type.cx, {names->items.data(), named}));
        type.constant("n_sequence_fields", names->size());
        type.constant("n_unnamed_fields", names->size() - named);
        TRY(add_fields(type, hidden, *names));
        type.constant("n_fields", names->size());
        return tuple_from(type.cx, names->items.values());
    }());
    type.slots.repr = slot<represent>;
    type.method("__reduce__()", reduce);
    if (constructible == Constructible::yes) {
        type.constructor("(sequence, dict=None)", create);
    } else {
        type.constructor("(*args, **kwargs)", [](Context& cx, Type& made, const Args&) {
            return raise<TypeError>(cx, "cannot create '{}' instances", made);
        });
    }
}

New<Tuple> make_struct_sequence(Context& cx, Type& type, Values fields) {
    const Size total = field_names(type).size;
    Ref<Tuple> made = TRY(allocate_tuple(cx, total + 1, type));
    made->size = visible_count(type);
    *made->end() = Value::small(total - made->size);
    for (Size index = 0; index < total; ++index)
        made.as<StructSequence>().field(index) = index < fields.size() ? fields[index] : none;
    return made;
}

}  // namespace skerry::py
