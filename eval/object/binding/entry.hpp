// The glue between Python's calling convention and typed C++ functions. An entry is made for each distinct C++
// signature, not for each function, which keeps the code small and the build quick.
#pragma once

#include "eval/object/binding/convert.hpp"

namespace skerry::py {

// A C++ function with its types erased.
struct Bound {
    static constexpr int any_arity = -1;

    NativeEntry entry;
    ErasedFunction function;
    int arity;  // checked against the registered parameter list
};

namespace entries {

struct NoSelf {};

// `self` has been checked, so this only changes its C++ type.
template <class Self>
SKERRY_INLINE Self unchecked(Value self) {
    if constexpr (std::is_reference_v<Self>) {
        return self.as<std::remove_reference_t<Self>>();
    } else {
        return self;
    }
}

template <class Self, class Returned, class... Parameters>
SKERRY_INLINE Returned apply(Context& cx, ErasedFunction function, Value self, Parameters... parameters) {
    if constexpr (std::is_same_v<Self, NoSelf>) {
        const auto typed = reinterpret_cast<Returned (*)(Context&, Parameters...)>(function);
        return typed(cx, parameters...);
    } else {
        const auto typed = reinterpret_cast<Returned (*)(Context&, Self, Parameters...)>(function);
        return typed(cx, unchecked<Self>(self), parameters...);
    }
}

template <class Self, class Returned, class... Parameters>
SKERRY_INLINE New<> invoke(Context& cx, ErasedFunction function, Value self, Parameters... parameters) {
    if constexpr (std::is_void_v<Returned>) {
        apply<Self, void, Parameters...>(cx, function, self, parameters...);
        return none;
    } else {
        return to_python(cx, apply<Self, Returned, Parameters...>(cx, function, self, parameters...));
    }
}

// Past this many parameters, filling in defaults is left to match_arguments, which keeps the entry small.
inline constexpr int most_inline_defaults = 4;

SKERRY_INLINE bool needs_only_defaults(const Signature& signature, const Args& args) {
    return args.keywords == nullptr && args.count >= signature.least_plain_count &&
           args.count <= signature.most_plain_count;
}

// `given` is how many parameters have a positional argument.
SKERRY_INLINE Value argument_or_default(const Signature& signature, const Args& args, Size given, Size index) {
    return index < given ? args.values[index] : signature.parameters[index].fallback;
}

// The index lets an Entry derive from several of the same type.
template <std::size_t index, class T>
struct Held {
    Parameter<T> parameter;
};

template <class Self, class Returned, class Indices, class... Parameters>
struct Entry;

template <class Self, class Returned, std::size_t... indices, class... Parameters>
struct Entry<Self, Returned, std::index_sequence<indices...>, Parameters...> : Held<indices, Parameters>... {
    static constexpr int arity = sizeof...(Parameters);

    // Matches the arguments to the parameters, converts each from left to right, and calls the function.
    static New<> run(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
        const Signature& signature = spec.signature;
        Value matched[arity + 1];  // an array may not be empty
        [[maybe_unused]] const Value* values = args.values;
        if (args.count != signature.direct_count || args.keywords != nullptr) {
            if (arity <= most_inline_defaults && needs_only_defaults(signature, args)) {
                [[maybe_unused]] const Size given = smaller(args.count, signature.positional);
                // NOLINTNEXTLINE(custom-*): a fold is how to do something for each of a pack
                ((matched[indices] = argument_or_default(signature, args, given, indices)), ...);
            } else {
                TRY(match_arguments(cx, spec, args, matched));
            }
            values = matched;
        }
        [[maybe_unused]] Entry held;
        const bool failed =
            (held.Held<indices, Parameters>::parameter.load({cx, spec, args, indices, values[indices]}).failed() ||
             ...);
        if (failed) return Raised{};
        return invoke<Self, Returned, Parameters...>(cx, spec.function, self,
                                                     held.Held<indices, Parameters>::parameter.get()...);
    }
};

template <class Self, class Returned>
struct Entry<Self, Returned, std::index_sequence<0>, const Args&> {
    static constexpr int arity = Bound::any_arity;

    static New<> run(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
        return invoke<Self, Returned, const Args&>(cx, spec.function, self, args);
    }
};

template <class Self, class Returned, class... Parameters>
using EntryFor = Entry<Self, Returned, std::index_sequence_for<Parameters...>, Parameters...>;

template <class Self, class Returned>
New<> get_property(Context& cx, const NativeProperty& property, Value self) {
    return invoke<Self, Returned>(cx, property.getter_function, self);
}

template <class Self>
Status set_property(Context& cx, const NativeProperty& property, Value self, Value value) {
    return apply<Self, Status, Value>(cx, property.setter_function, self, value);
}

template <class Owner, class Field>
Field& field_of(const NativeProperty& property, Value self) {
    return self.as<Owner>().*__builtin_bit_cast(Field Owner::*, property.field);
}

template <class Owner, class Field>
New<> get_field(Context& cx, const NativeProperty& property, Value self) {
    return to_python(cx, field_of<Owner, Field>(property, self));
}

inline Status assign_field(Context& /*cx*/, Ref<>& field, Value value) {
    field = value;
    return ok;
}
Status assign_field(Context& cx, bool& field, Value value);
Status assign_field(Context& cx, Size& field, Value value);

template <class Owner, class Field>
Status set_field(Context& cx, const NativeProperty& property, Value self, Value value) {
    return assign_field(cx, field_of<Owner, Field>(property, self), value);
}

template <auto function>
struct SlotAdapter;

template <class Returned, class Self, class... Rest, Returned (*function)(Context&, Self, Rest...)>
struct SlotAdapter<function> {
    // Converts to a slot with the same parameters, whose return type is `Returned` or can be made from it.
    template <class SlotReturned>
    using Slot = SlotReturned (*)(Context&, Value, Rest...);
    template <class SlotReturned>
    static SlotReturned run(Context& cx, Value self, Rest... rest) {
        return function(cx, unchecked<Self>(self), rest...);
    }
    template <class SlotReturned>
    constexpr operator Slot<SlotReturned>() const {
        return run<SlotReturned>;
    }
};

}  // namespace entries

template <class Returned, class... Parameters>
Bound bind_function(Returned (*function)(Context&, Parameters...)) {
    using Entry = entries::EntryFor<entries::NoSelf, Returned, Parameters...>;
    return {Entry::run, reinterpret_cast<ErasedFunction>(function), Entry::arity};
}

template <class Returned, class Self, class... Parameters>
Bound bind_method(Returned (*function)(Context&, Self, Parameters...)) {
    using Entry = entries::EntryFor<Self, Returned, Parameters...>;
    return {Entry::run, reinterpret_cast<ErasedFunction>(function), Entry::arity};
}

// Fits a function whose self is `T&` to a slot, whose self is a Value:  type.slots.length = slot<length>;
template <auto function>
inline constexpr entries::SlotAdapter<function> slot;

}  // namespace skerry::py
