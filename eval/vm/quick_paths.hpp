// The common cases that the dispatch loop settles without a call. None of them raises, or runs Python code.
#pragma once

#include "eval/object/class.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/generator.hpp"

namespace skerry::py {

// The item at a small index of an exact list, or null.
SKERRY_INLINE Value* list_slot(Value container, Value key) {
    if (!key.is_small() || !is_exactly<List>(container)) return nullptr;
    const Vector<Ref<>>& items = container.as<List>().items;
    const Size index = key.as_small() < 0 ? key.as_small() + items.size() : key.as_small();
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(items.size()) ? &items[index] : nullptr;
}

// Borrowed; empty if it is not that simple.
SKERRY_INLINE Value quick_item(Value container, Value key) {
    if (const Value* slot = list_slot(container, key)) return *slot;
    if (!key.is_small() || !container.is_object()) return {};
    const auto index = static_cast<std::uint64_t>(key.as_small());
    if (is_exactly<Tuple>(container))
        return index < static_cast<std::uint64_t>(container.as<Tuple>().size)
                   ? Value(container.as<Tuple>()[key.as_small()])
                   : Value();
    if (is_exactly<Bytes>(container))
        return index < static_cast<std::uint64_t>(container.as<Bytes>().size)
                   ? Value::small(container.as<Bytes>().data[index] & 0xff)
                   : Value();
    if (!is_exactly<Str>(container) || container.as<Str>().width != 1 ||
        index >= static_cast<std::uint64_t>(container.as<Str>().length))
        return {};
    return latin1_character(container.as<Str>().latin1()[index]);
}

// The same, for a dict.
SKERRY_INLINE Value quick_value(Value container, Value key) {
    const Size index = is_exactly<Dict>(container) ? container.as<Dict>().find_quickly(key) : -1;
    return index >= 0 ? container.as<Dict>().entries[index].value : Value();
}

// Whether `==` on them is `is`.
SKERRY_INLINE bool is_decided_by_identity(Value left, Value right) {
    if (!left.is_object() || !right.is_object() || left.object().type != right.object().type) return false;
    return is_exactly<Str>(left) ? left.as<Str>().interned && right.as<Str>().interned
                                 : left.object().type->slots.compare == type_for<Object>.slots.compare;
}

// A special method that is written in Python and can be called directly, or null.
SKERRY_INLINE Function* python_method(Context& cx, Value self, const Str& name, Size count) {
    if (!self.is_object() || !self.object().type->has(Type::is_class)) return nullptr;
    const Value found = self.object().type->lookup(cx, name);
    return is_exactly<Function>(found) && can_call_directly(cx, found.as<Function>(), count) ? &found.as<Function>()
                                                                                             : nullptr;
}

// Whether overwriting them releases nothing.
SKERRY_INLINE bool can_fill(const Value* first, Size count) {
    while (count > 0 && !first[count - 1].is_object()) --count;
    return count == 0;
}

// The truth of what has no say in it, or of a list; -1 for anything else.
SKERRY_INLINE int quick_truth(Value value) {
    if (!value.is_object()) return value.is_none() ? 0 : -1;
    const Type& type = *value.object().type;
    if (&type == &type_for<List>) return value.as<List>().size() != 0 ? 1 : 0;
    if (&type == &type_for<Str>) return value.as<Str>().length != 0 ? 1 : 0;
    if (&type == &type_for<Tuple>) return value.as<Tuple>().size != 0 ? 1 : 0;
    return type.slots.truth == nullptr && type.slots.length == nullptr ? 1 : -1;
}

// The owned result of a native call that runs no other code, or empty.
SKERRY_INLINE Value take_shortcut(NativeSpec::Shortcut which, Value* arguments, Size count) {
    using enum NativeSpec::Shortcut;
    if (which == none) return {};
    const Value first = arguments[0];
    if (which == length && count == 1 && first.is_object()) {
        const Type* type = first.object().type;
        return type == &type_for<List>    ? Value::small(first.as<List>().size())
               : type == &type_for<Str>   ? Value::small(first.as<Str>().length)
               : type == &type_for<Tuple> ? Value::small(first.as<Tuple>().size)
               : type == &type_for<Dict>  ? Value::small(first.as<Dict>().size)
               : type == &type_for<Bytes> ? Value::small(first.as<Bytes>().size)
                                          : Value();
    }
    if (which == append && count == 2 && first.as<List>().size() < first.as<List>().items.capacity()) {
        first.as<List>().items.push_reserved(Ref<>::adopt(take(arguments[1])));
        return py::none;
    }
    if (which == get && (count == 2 || count == 3)) {
        const Size index = first.as<Dict>().find_quickly(arguments[1]);
        if (index == Dict::unsure) return {};
        return retained(index >= 0 ? first.as<Dict>().entries[index].value : count == 3 ? arguments[2] : py::none);
    }
    if (which != is_instance || count != 2) return {};
    const Type& type = type_of(first);
    if (arguments[1] == type) return true_value;
    if (!is_exactly<Type>(arguments[1])) return {};
    // Only a class or a proxy can claim another `__class__`.
    return type.inherits_from(arguments[1].as<Type>())                 ? true_value
           : type.family != Family::other && !type.has(Type::is_class) ? false_value
                                                                       : Value();
}

// Whether calling it only makes a plain instance and runs a Python `__init__`.
SKERRY_INLINE bool is_plain_class(Value callable) {
    return callable.object().type->slots.call == call_type &&
           callable.as<Type>().new_function == type_for<Object>.new_function &&
           is_exactly<Function>(callable.as<Type>().init_function) && !callable.as<Type>().has(Type::is_abstract) &&
           callable.as<Type>().native == &type_for<Object>;
}

// The `__new__` of a built-in type that has no `__init__`, or null.
SKERRY_INLINE const NativeSpec* sole_constructor(const Type& type) {
    const bool suits = type.immortal() && type.init_function == type_for<Object>.init_function &&
                       type.new_function != type_for<Object>.new_function &&
                       is_exactly<NativeFunction>(type.new_function);
    return suits ? constructor_spec(type.new_function) : nullptr;
}

// Calls such a type. Its `__new__` may still give an instance of a subclass.
SKERRY_INLINE New<> construct(Context& cx, Type& type, const NativeSpec& constructor, const Args& args) {
    Ref<> made = TRY(constructor.call(cx, type, args));
    if (!made.is_object() || made.object().type->immortal()) return made;
    return initialize_instance(cx, type, std::move(made), args);
}

SKERRY_INLINE bool can_resume(const Context& cx, const Generator& generator) {
    return generator.state <= Generator::State::suspended && cx.depth < cx.interpreter.recursion_limit;
}

}  // namespace skerry::py
