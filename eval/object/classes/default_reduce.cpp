#include "eval/object/classes/default_reduce.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A list, or None. `copyreg` works it out, and leaves it on the class for next time.
New<> member_names(Context& cx, Type& type) {
    Ref<> names = type.dict->get_name("__slotnames__"_name);
    if (names.empty()) {
        const Ref<> find_names = TRY(copyreg_attribute(cx, "_slotnames"_name));
        names = TRY(call(cx, find_names, type));
    }
    if (names.is_none() || is<List>(names)) return names;
    return raise<TypeError>(cx, "{}.__slotnames__ should be a list or None, not {}", type, type_name(names));
}

Status copy_member(Context& cx, Value self, Value name, Dict& members) {
    Str* const attribute = TRY(attribute_name(cx, name));
    const Ref<> value = TRY(find_attribute(cx, self, *attribute));
    if (value.empty()) return ok;
    return members.set(cx, name, value);
}

// What to pass to `__new__`. Each is empty if the class does not say.
struct NewArguments {
    Ref<> positional;  // a tuple
    Ref<> keywords;    // a dict
};

Result<NewArguments> unpack_new_arguments(Context& cx, Value answer) {
    const Tuple* pair = cast<Tuple>(answer);
    if (pair == nullptr) {
        return raise<TypeError>(cx, "__getnewargs_ex__ should return a tuple, not '{}'", type_name(answer));
    }
    if (pair->size != 2) {
        return raise<ValueError>(cx, "__getnewargs_ex__ should return a tuple of len 2, not {}", pair->size);
    }
    const Value positional = (*pair)[0];
    const Value keywords = (*pair)[1];
    if (!is<Tuple>(positional)) {
        return raise<TypeError>(cx, "first item of the tuple returned by __getnewargs_ex__ must be a tuple, not '{}'",
                                type_name(positional));
    }
    if (!is<Dict>(keywords)) {
        return raise<TypeError>(cx, "second item of the tuple returned by __getnewargs_ex__ must be a dict, not '{}'",
                                type_name(keywords));
    }
    return NewArguments{positional, keywords};
}

Result<NewArguments> find_new_arguments(Context& cx, Value self) {
    const Ref<> hook = TRY(find_special(cx, self, "__getnewargs_ex__"_name));
    if (!hook.empty()) {
        const Ref<> pair = TRY(call(cx, hook));
        return unpack_new_arguments(cx, pair);
    }
    const Ref<> simple_hook = TRY(find_special(cx, self, "__getnewargs__"_name));
    if (simple_hook.empty()) return NewArguments{};
    const Ref<> positional = TRY(call(cx, simple_hook));
    if (!is<Tuple>(positional)) {
        return raise<TypeError>(cx, "__getnewargs__ should return a tuple, not '{}'", type_name(positional));
    }
    return NewArguments{positional, {}};
}

// If the state is all that a copy will get, the default one will not do for an object whose struct holds more.
New<> state_for_reduce(Context& cx, Value self, bool is_all) {
    const Ref<> hook = TRY(get_attribute(cx, self, "__getstate__"_name));
    const NativeFunction* native = cast<NativeFunction>(hook);
    const bool is_default = native != nullptr && native->self == self && native->spec->owner == &type_for<Object>;
    if (!is_default) return call(cx, hook);
    const Type& type = type_of(self);
    if (is_all && type.instance_size > sizeof(Object)) return raise<TypeError>(cx, "cannot pickle '{}' object", type);
    return default_state(cx, self);
}

// (type, positional, keywords) for `__newobj_ex__`, and (type, *positional) for `__newobj__`.
New<> arguments_for_maker(Context& cx, Type& type, const NewArguments& given, bool with_keywords) {
    if (with_keywords) return tuple_of(cx, type, given.positional, given.keywords);
    Ref<Tuple> only_type = TRY(tuple_of(cx, type));
    if (given.positional.empty()) return only_type;
    return type_for<Tuple>.slots.concat(cx, only_type, given.positional);
}

New<> list_items(Context& cx, Value self) {
    if (!is<List>(self)) return none;
    return iterate(cx, self);
}

New<> dict_items(Context& cx, Value self) {
    if (!is<Dict>(self)) return none;
    const Ref<> items = TRY(call_method(cx, self, "items"_name));
    return iterate(cx, items);
}

}  // namespace

New<> copyreg_attribute(Context& cx, Str& name) {
    const Ref<> module = TRY(cx.interpreter.program->import_module(cx, "copyreg"_name));
    return get_attribute(cx, module, name);
}

New<> default_state(Context& cx, Value self) {
    const Ref<Type> type = type_of(self);
    Ref<> state = none;
    if (type->has(Type::has_dict)) {
        const Ref<Dict> attributes = TRY(copy_own_attributes(cx, self.object()));
        if (attributes->size > 0) state = attributes;
    }
    if (!type->has(Type::is_class) || type->lookup(cx, "__slots__"_name).empty()) return state;
    const Ref<> names = TRY(member_names(cx, *type));
    if (names.is_none()) return state;
    const Ref<Dict> members = TRY(make<Dict>(cx));
    TRY(for_each(cx, names, [&](const Ref<>& name) { return copy_member(cx, self, name, *members); }));
    if (members->size == 0) return state;
    return tuple_of(cx, state, members);
}

New<> default_reduce(Context& cx, Value self, int protocol) {
    if (protocol < 2) {
        const Ref<> reduce = TRY(copyreg_attribute(cx, "_reduce_ex"_name));
        return call(cx, reduce, self, Value::small(protocol));
    }
    const Ref<Type> type = type_of(self);
    if (type->new_function.empty()) return raise<TypeError>(cx, "cannot pickle '{}' object", *type);
    const NewArguments given = TRY(find_new_arguments(cx, self));
    const bool with_keywords = !given.keywords.empty() && given.keywords.as<Dict>().size > 0;
    const Ref<> maker = TRY(copyreg_attribute(cx, with_keywords ? "__newobj_ex__"_name : "__newobj__"_name));
    const Ref<> arguments = TRY(arguments_for_maker(cx, *type, given, with_keywords));
    const bool state_is_all = given.positional.empty() && !is<List>(self) && !is<Dict>(self);
    const Ref<> state = TRY(state_for_reduce(cx, self, state_is_all));
    const Ref<> items = TRY(list_items(cx, self));
    const Ref<> pairs = TRY(dict_items(cx, self));
    return tuple_of(cx, maker, arguments, state, items, pairs);
}

}  // namespace skerry::py
