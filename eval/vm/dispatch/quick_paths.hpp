// The common cases that the dispatch loop settles without a call. None of them raises, or runs Python code.
#pragma once

#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py {

// Whether 0 <= index < size, in one comparison.
SKERRY_INLINE bool is_index_below(Size index, Size size) {
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size);
}

// Items.

// The item at a small index of an exact list, or null.
SKERRY_INLINE Value* list_slot(Value container, Value key) {
    if (!key.is_small() || !is_exactly<List>(container)) return nullptr;
    const Vector<Ref<>>& items = container.as<List>().items;
    const Size given = key.as_small();
    const Size index = given < 0 ? given + items.size() : given;
    return is_index_below(index, items.size()) ? &items[index] : nullptr;
}

// An item of a built-in sequence, borrowed. Empty if it is not that simple.
SKERRY_INLINE Value quick_item(Value container, Value key) {
    if (const Value* slot = list_slot(container, key)) return *slot;
    if (!key.is_small() || !container.is_object()) return {};
    const Size index = key.as_small();
    if (is_exactly<Tuple>(container)) {
        const auto& tuple = container.as<Tuple>();
        if (!is_index_below(index, tuple.size)) return {};
        return tuple[index];
    }
    if (is_exactly<Bytes>(container)) {
        const auto& bytes = container.as<Bytes>();
        if (!is_index_below(index, bytes.size)) return {};
        return Value::small(static_cast<unsigned char>(bytes.data[index]));
    }
    if (!is_exactly<Str>(container)) return {};
    const auto& text = container.as<Str>();
    if (text.width != 1 || !is_index_below(index, text.length)) return {};
    return latin1_character(text.latin1()[index]);
}

// The same, for a dict.
SKERRY_INLINE Value quick_value(Value container, Value key) {
    if (!is_exactly<Dict>(container)) return {};
    const auto& dict = container.as<Dict>();
    const Size index = dict.find_quickly(key);
    if (index < 0) return {};
    return dict.entries[index].value;
}

// Tests.

// Whether `==` on them is `is`.
SKERRY_INLINE bool is_decided_by_identity(Value left, Value right) {
    if (!left.is_object() || !right.is_object() || left.object().type != right.object().type) return false;
    if (is_exactly<Str>(left)) return left.as<Str>().interned && right.as<Str>().interned;
    return left.object().type->slots.compare == type_for<Object>.slots.compare;
}

enum class Truth : std::uint8_t { no, yes, unknown };

SKERRY_INLINE Truth truth_of_length(Size length) { return length != 0 ? Truth::yes : Truth::no; }

// The truth of None, of the commonest sequences, and of an object that has no say in it.
SKERRY_INLINE Truth quick_truth(Value value) {
    if (!value.is_object()) return value.is_none() ? Truth::no : Truth::unknown;
    const Type& type = *value.object().type;
    if (&type == &type_for<List>) return truth_of_length(value.as<List>().size());
    if (&type == &type_for<Str>) return truth_of_length(value.as<Str>().length);
    if (&type == &type_for<Tuple>) return truth_of_length(value.as<Tuple>().size);
    const bool has_a_say = type.slots.truth != nullptr || type.slots.length != nullptr;
    return has_a_say ? Truth::unknown : Truth::yes;
}

// Native functions. Each gives the owned result, or else is empty.

SKERRY_INLINE Value quick_length(Value container) {
    if (!container.is_object()) return {};
    const Type* type = container.object().type;
    if (type == &type_for<List>) return Value::small(container.as<List>().size());
    if (type == &type_for<Str>) return Value::small(container.as<Str>().length);
    if (type == &type_for<Tuple>) return Value::small(container.as<Tuple>().size);
    if (type == &type_for<Dict>) return Value::small(container.as<Dict>().size);
    if (type == &type_for<Bytes>) return Value::small(container.as<Bytes>().size);
    return {};
}

// Takes the item from its register, if there is room for it.
SKERRY_INLINE Value quick_append(List& list, Value& item) {
    if (list.size() >= list.items.capacity()) return {};
    list.items.push_reserved(Ref<>::adopt(take(item)));
    return none;
}

SKERRY_INLINE Value quick_get(const Dict& dict, Value key, Value fallback) {
    const Size index = dict.find_quickly(key);
    if (index == Dict::unsure) return {};
    if (index < 0) return retained(fallback);
    return retained(dict.entries[index].value);
}

SKERRY_INLINE Value quick_is_instance(Value instance, Value wanted) {
    const Type& type = type_of(instance);
    if (wanted == type) return true_value;
    if (!is_exactly<Type>(wanted)) return {};
    if (type.inherits_from(wanted.as<Type>())) return true_value;
    // Only a class or a proxy can claim another `__class__`.
    const bool may_pretend = type.family == Family::other || type.has(Type::is_class);
    return may_pretend ? Value() : false_value;
}

// A method's `self` is the first of the arguments, and has been checked.
SKERRY_INLINE Value take_shortcut(NativeSpec::Shortcut which, Value* arguments, Size count) {
    using Shortcut = NativeSpec::Shortcut;
    if (which == Shortcut::none) return {};
    if (which == Shortcut::length && count == 1) return quick_length(arguments[0]);
    if (which == Shortcut::append && count == 2) return quick_append(arguments[0].as<List>(), arguments[1]);
    if (which == Shortcut::get && (count == 2 || count == 3)) {
        const Value fallback = count == 3 ? arguments[2] : none;
        return quick_get(arguments[0].as<Dict>(), arguments[1], fallback);
    }
    if (which == Shortcut::is_instance && count == 2) return quick_is_instance(arguments[0], arguments[1]);
    return {};
}

// `type(argument)`, and `int(argument)` of a float.
SKERRY_INLINE Value quick_conversion(const Type& type, Value argument) {
    constexpr double surely_small = 1e15;  // below Value::largest_small
    if (&type == &type_for<Type>) return retained(type_of(argument));
    if (&type != &type_for<Int> || !argument.is_real()) return {};
    const double number = argument.as_real();
    return __builtin_fabs(number) < surely_small ? Value::small(static_cast<Size>(number)) : Value();
}

// What can be called, and how.

// A special method that is written in Python and can be called directly, or null.
SKERRY_INLINE Function* python_method(Context& cx, Value self, const Str& name, Size count) {
    if (!self.is_object() || !self.object().type->has(Type::is_class)) return nullptr;
    const Value found = self.object().type->lookup(cx, name);
    if (!is_exactly<Function>(found) || !can_call_directly(cx, found.as<Function>(), count)) return nullptr;
    return &found.as<Function>();
}

// Whether the object is a type whose metaclass has no `__call__` of its own.
SKERRY_INLINE bool has_usual_call(Value callable) { return callable.object().type->slots.call == call_type; }

// Whether calling the object only makes a plain instance and runs a Python `__init__`.
SKERRY_INLINE bool is_plain_class(Value callable) {
    if (!has_usual_call(callable)) return false;
    const auto& type = callable.as<Type>();
    return type.new_function == type_for<Object>.new_function && is_exactly<Function>(type.init_function) &&
           !type.has(Type::is_abstract) && type.native == &type_for<Object>;
}

// The `__new__` of a built-in type that has no `__init__`, or null.
SKERRY_INLINE const NativeSpec* sole_constructor(const Type& type) {
    const bool suits = type.immortal() && type.init_function == type_for<Object>.init_function &&
                       type.new_function != type_for<Object>.new_function &&
                       is_exactly<NativeFunction>(type.new_function);
    return suits ? constructor_spec(type.new_function) : nullptr;
}

SKERRY_INLINE bool can_resume(const Context& cx, const Generator& generator) {
    return generator.state <= Generator::State::suspended && cx.depth < cx.interpreter.recursion_limit;
}

}  // namespace skerry::py
