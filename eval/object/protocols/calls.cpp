// Calling any value, and reading and writing any value's attributes.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Python 3.10 and later record what was looked for, for the "Did you mean" of a traceback.
Raised note_missing_attribute(Context& cx, Value object, Str& name) {
    if (!error_matches(cx, type_for<AttributeError>)) return {};
    auto& error = cx.raised.as<AttributeError>();
    if (error.name.empty() && error.object.empty()) {
        error.name = name;
        error.object = object;
    }
    return {};
}

// The two commonest slots have a form that reports a missing attribute without making an exception.
SKERRY_INLINE New<> look_for_attribute(Context& cx, Value object, Str& name) {
    const auto slot = type_of(object).slots.get_attribute;
    if (slot == generic_get_attribute) return generic_find_attribute(cx, object, name);
    if (slot == get_type_attribute) return find_type_attribute(cx, object.as<Type>(), name);
    return slot(cx, object, name);
}

}  // namespace

New<> call_with(Context& cx, Value callable, const Args& args) {
    const auto slot = type_of(callable).slots.call;
    if (slot == nullptr) return raise<TypeError>(cx, "'{}' object is not callable", type_name(callable));
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " while calling a Python object");
    return slot(cx, callable, args);
}

New<> call_with_first(Context& cx, Value callable, Value first, const Args& args) {
    const Size keyword_count = args.keywords != nullptr ? args.keywords->size : 0;
    const Size total = args.count + keyword_count;
    constexpr Size few = 8;
    if (total < few) {
        Value values[few];
        values[0] = first;
        for (Size index = 0; index < total; ++index) values[index + 1] = args.values[index];
        return call_with(cx, callable, {values, args.count + 1, args.keywords});
    }
    Vector<Value> values;
    TRY(values.reserve(cx, total + 1));
    values.push_reserved(first);
    TRY(values.append(cx, args.values, total));
    return call_with(cx, callable, {values.data(), args.count + 1, args.keywords});
}

Status SpreadArguments::fill(Context& cx, Values positional, Dict* keywords) {
    args = {positional.begin(), positional.size()};
    if (keywords == nullptr || keywords->size == 0) return ok;
    names_ = TRY(allocate_tuple(cx, keywords->size));
    TRY(values_.reserve(cx, positional.size() + keywords->size));
    for (const Value value : positional) values_.push_reserved(value);
    for (Size position = 0; const Dict::Entry* entry = keywords->next(position);) {
        if (!is<Str>(entry->key)) return raise<TypeError>(cx, "keywords must be strings");
        (*names_)[values_.size() - positional.size()] = entry->key;
        values_.push_reserved(entry->value);
    }
    args = {values_.data(), positional.size(), names_.get()};
    return ok;
}

New<> call_unpacked(Context& cx, Value callable, Values positional, Dict* keywords) {
    SpreadArguments spread;
    TRY(spread.fill(cx, positional, keywords));
    return call_with(cx, callable, spread.args);
}

New<> call_method_with(Context& cx, Str& name, const Args& args) {
    const Value self = args.values[0];
    const Type& type = type_of(self);
    if (type.slots.get_attribute == generic_get_attribute) {
        const Ref<> found = type.lookup(cx, name);
        if (!found.empty() && type_of(found).has(Type::binds_as_method)) {
            if (!type.has(Type::has_dict)) return call_with(cx, found, args);
            const Ref<> own = TRY(find_own_attribute(cx, self.object(), name));
            if (own.empty()) return call_with(cx, found, args);
        }
    }
    const Ref<> method = TRY(get_attribute(cx, self, name));
    return call_with(cx, method, args.without_first());
}

New<Dict> keywords_to_dict(Context& cx, const Args& args) {
    Ref<Dict> dict = TRY(make<Dict>(cx));
    if (args.keywords == nullptr) return dict;
    for (Size index = 0; index < args.keywords->size; ++index) {
        TRY(dict->set(cx, (*args.keywords)[index], args.values[args.count + index]));
    }
    return dict;
}

Status refuse_keywords(Context& cx, const Args& args, const Str& callee) {
    if (args.keywords == nullptr || args.keywords->size == 0) return ok;
    return raise<TypeError>(cx, "{}() takes no keyword arguments", callee);
}

New<> bind_found(Context& cx, Value found, Value instance, Type& owner) {
    const auto get = type_of(found).slots.descriptor_get;
    if (get == nullptr) return found;
    // Both are borrowed from a class, which `__get__` may change.
    return get(cx, Ref<>(found), instance, Ref<>(owner));
}

New<> call_found(Context& cx, Value found, Value self, const Args& args) {
    if (type_of(found).has(Type::binds_as_method)) return call_with_first(cx, Ref<>(found), self, args);
    const Ref<> bound = TRY(bind_found(cx, found, self, type_of(self)));
    return call_with(cx, bound, args);
}

New<> find_special(Context& cx, Value object, Str& name) {
    const Value found = type_of(object).lookup(cx, name);
    if (found.empty()) return Value();
    return bind_found(cx, found, object, type_of(object));
}

Result<Str*> attribute_name(Context& cx, Value name) {
    if (!is<Str>(name)) return raise<TypeError>(cx, "attribute name must be string, not '{}'", type_name(name));
    return &name.as<Str>();
}

New<> get_attribute(Context& cx, Value object, Str& name) {
    New<> value = type_of(object).slots.get_attribute(cx, object, name);
    if (value.failed()) return note_missing_attribute(cx, object, name);
    return value;
}

New<> find_attribute(Context& cx, Value object, Str& name) {
    New<> value = look_for_attribute(cx, object, name);
    if (value.failed() && catch_error<AttributeError>(cx)) return Value();
    return value;
}

Status set_attribute(Context& cx, Value object, Str& name, Value value) {
    return type_of(object).slots.set_attribute(cx, object, name, value);
}

// A data descriptor of the class comes first, then the instance's own attribute, then anything else of the class.
New<> generic_find_attribute(Context& cx, Value object, Str& name) {
    Type& type = type_of(object);
    const Ref<> found = type.lookup(cx, name);
    if (!found.empty()) {
        const Slots& slots = type_of(found).slots;
        if (slots.descriptor_set != nullptr && slots.descriptor_get != nullptr) {
            return bind_found(cx, found, object, type);
        }
    }
    if (type.has(Type::has_dict)) {
        Ref<> own = TRY(find_own_attribute(cx, object.object(), name));
        if (!own.empty()) return own;
    }
    if (found.empty()) return Value();
    return bind_found(cx, found, object, type_of(object));
}

New<> generic_get_attribute(Context& cx, Value object, Str& name) {
    Ref<> value = TRY(generic_find_attribute(cx, object, name));
    if (value.empty()) return raise_attribute_error(cx, object, name);
    return value;
}

Status generic_set_attribute(Context& cx, Value object, Str& name, Value value) {
    const Type& type = type_of(object);
    const Ref<> found = type.lookup(cx, name);
    if (!found.empty()) {
        if (const auto set = type_of(found).slots.descriptor_set) return set(cx, found, object, value);
    }
    if (!type.has(Type::has_dict)) {
        if (found.empty()) return raise_attribute_error(cx, object, name);
        return raise<AttributeError>(cx, "'{}' object attribute '{}' is read-only", type, name);
    }
    if (!value.empty()) return set_own_attribute(cx, object.object(), name, value);
    const bool was_there = TRY(delete_own_attribute(cx, object.object(), name));
    if (!was_there) return raise_attribute_error(cx, object, name);
    return ok;
}

New<> call_getattr_hook(Context& cx, Value self, Str& name) {
    const Value hook = type_of(self).lookup(cx, "__getattr__"_name);
    if (hook.empty()) return raise_attribute_error(cx, self, name);
    const Value argument = name;
    return call_found(cx, hook, self, {&argument, 1});
}

New<> get_attribute_or_hook(Context& cx, Value self, Str& name) {
    New<> found = generic_find_attribute(cx, self, name);
    if (!found.failed()) {
        Ref<> value = found.take();
        if (!value.empty()) return value;
    } else if (!catch_error<AttributeError>(cx)) {
        return Raised{};
    }
    return call_getattr_hook(cx, self, name);
}

}  // namespace skerry::py
