#include "eval/object/sequences/struct_sequence.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// The names of all the fields, in order.
const Tuple& field_names(const Type& type) { return type.native->dict->get_name("_field_names"_name).as<Tuple>(); }
Size visible_count(const Type& type) { return type.native->dict->get_name("n_sequence_fields"_name).as_small(); }

Raised raise_wrong_length(Context& cx, Type& type, Size given) {
    const Size least = visible_count(type);
    const Size most = field_names(type).size;
    const bool is_short = given < least;
    const char* limit = is_short ? "an at least" : "an at most";
    if (least == most) limit = "a";
    return raise<TypeError>(cx, "{}() takes {} {}-sequence ({}-sequence given)", type, limit, is_short ? least : most,
                            given);
}

// Hidden fields that the sequence does not reach are taken from `named`, if there is one.
New<> create(Context& cx, Type& type, Value sequence, Dict* named) {
    if (!is_iterable(sequence)) return raise<TypeError>(cx, "constructor requires a sequence");
    const Ref<List> fields = TRY(to_list(cx, sequence));
    const Tuple& names = field_names(type);
    const Size given = fields->size();
    if (given < visible_count(type) || given > names.size) return raise_wrong_length(cx, type, given);
    if (named != nullptr) {
        for (const Value name : names.values().after(given)) {
            const Value field = named->get_name(name.as<Str>());
            TRY(fields->append(cx, field.or_none()));
        }
    }
    return make_struct_sequence(cx, type, fields->items.values());
}

New<> refuse_to_create(Context& cx, Type& type, const Args& /*args*/) {
    return raise<TypeError>(cx, "cannot create '{}' instances", type);
}

New<Str> represent(Context& cx, StructSequence& self) {
    const Tuple& names = field_names(*self.type);
    const Ref<List> parts = TRY(make<List>(cx));
    Size next_hidden = self.size;
    for (Size index = 0; index < self.size; ++index) {
        Value name = names[index];
        // A field without a name borrows that of the hidden one which refines it.
        if (name.as<Str>().equals("_")) {
            name = names[next_hidden];
            ++next_hidden;
        }
        Ref<Str> part = TRY(format_str(cx, "{}={}", name.as<Str>(), Repr{self[index]}));
        TRY(parts->append(cx, std::move(part)));
    }
    const Ref<Str> joined = TRY(join_strs(cx, ", "_name, parts));
    return format_str(cx, "{}({})", *self.type, *joined);
}

New<> reduce(Context& cx, StructSequence& self) {
    const Tuple& names = field_names(*self.type);
    const Ref<Dict> hidden = TRY(make<Dict>(cx));
    for (Size index = self.size; index < names.size; ++index) TRY(hidden->set(cx, names[index], self.field(index)));
    const Ref<Tuple> visible = TRY(tuple_from(cx, self.values()));
    return pack(cx, self.type, tuple_of(cx, visible, hidden));
}

New<> get_field(Context& /*cx*/, const NativeProperty& property, Value self) {
    return self.as<StructSequence>().field(property.field);
}

Status add_fields(TypeBuilder& type, std::string_view text, List& names) {
    while (!text.empty()) {
        const std::string_view name = text.substr(0, text.find(' '));
        text.remove_prefix(smaller(name.size() + 1, text.size()));
        if (name != "_") type.add_field(name, get_field, nullptr, names.size());
        Ref<Str> stored = TRY(make_str(type.cx, name));
        TRY(names.append(type.cx, std::move(stored)));
    }
    return ok;
}

// Adds the fields and the attributes that count them, and gives their names.
New<> define_fields(TypeBuilder& type, std::string_view visible, std::string_view hidden) {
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
}

}  // namespace

void define_struct_sequence(TypeBuilder& type, std::string_view visible, std::string_view hidden,
                            Constructible constructible) {
    type.add("_field_names", define_fields(type, visible, hidden));
    type.slots.repr = slot<represent>;
    type.method("__reduce__()", reduce);
    if (constructible == Constructible::yes) {
        type.constructor("(sequence, dict=None)", create);
    } else {
        type.constructor("(*args, **kwargs)", refuse_to_create);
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
