// How the types of `itertools` are defined. Each tool is a struct with `start`, which takes the constructor's
// arguments, and `next`. One that can be pickled has `reduce`, and `restore` if that gives a state.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::tools {

// The base of the tools that make their items, where the others draw them from another iterator.
struct EndlessSource : Object {};

// `start` is passed only so that the types of its parameters can be deduced.
template <class Tool, class Base, class... Parameters>
void define_with(TypeBuilder& type, std::string_view parameters, Status (Base::* /*start*/)(Context&, Parameters...)) {
    type.flags(Type::subclassable);
    if constexpr (std::is_base_of_v<EndlessSource, Tool>) type.flags(Type::endless_source);
    type.constructor(parameters, [](Context& cx, Type& kind, Parameters... arguments) -> New<> {
        Ref<Tool> made = TRY(make_as<Tool>(cx, kind));
        TRY(made->start(cx, arguments...));
        return made;
    });
    type.iterator([](Context& cx, Value self) { return self.as<Tool>().next(cx); });
    if constexpr (requires { &Tool::reduce; })
        type.method("__reduce__()", [](Context& cx, Tool& self) { return self.reduce(cx); });
    if constexpr (requires { &Tool::restore; }) {
        type.method("__setstate__(state, /)",
                    [](Context& cx, Tool& self, Value state) { return self.restore(cx, state); });
    }
}

template <class Tool, NameLiteral parameters>
void define(TypeBuilder& type) {
    define_with<Tool>(type, parameters.text, &Tool::start);
}

// A state that is a tuple of this many items.
inline Result<Tuple*> parts_of(Context& cx, Value state, Size least, Size most) {
    if (!is<Tuple>(state)) return raise<TypeError>(cx, "state is not a tuple");
    const Size size = state.as<Tuple>().size;
    if (size < least || size > most) return raise<TypeError>(cx, "state has the wrong number of items: {}", size);
    return &state.as<Tuple>();
}

// What remains of an iterator that may have been let go, for a pickle.
inline Value rest_of(Value source) { return source.empty() ? empty_tuple() : source; }

// Lets go of an iterator at its end, and stays there.
inline New<> draw(Context& cx, Ref<>& source) {
    if (source.empty()) return Value();
    Ref<> item = TRY(next_item(cx, Ref<>(source)));
    if (item.empty()) source.reset();
    return item;
}

inline Status check_iterator(Context& cx, Value given) {
    if (type_of(given).slots.next == nullptr) return raise<TypeError>(cx, "Arguments must be iterators.");
    return ok;
}

}  // namespace skerry::py::tools
