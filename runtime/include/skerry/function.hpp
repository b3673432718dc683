// How a C++ callable is made fit for Python to call. For each one the host compiles a single small function, `run`,
// and a constant description of its parameters. The library does the rest: it matches keywords, picks an overload,
// checks the arguments and puts them into Slots.
#pragma once

#include "skerry/convert.hpp"

namespace skerry {

// Marks a slow function, which then runs without the GIL while other tasks and threads go on.
inline constexpr struct ReleaseGil {
} release_gil;

// Names a parameter, so that it can be passed by keyword. `arg("damage") = 10` gives it a default too.
struct arg {
    explicit arg(detail::Text own_name) : name(own_name) {}
    template <class T>
    requires(!std::is_same_v<std::remove_cvref_t<T>, arg>) arg& operator=(const T& value) {
        fallback.emplace(value);
        return *this;
    }

    std::string name;
    std::optional<Value> fallback;
};

// What `help` and Module::stub say of a function, class or module.
struct doc {
    explicit doc(detail::Text own_text) : text(own_text) {}

    std::string text;
};

// As a function's first parameter: a T that belongs to the calling interpreter, made on first use. Python passes
// nothing for it.
template <class T>
struct Local {
    T& operator*() const { return *state; }
    T* operator->() const { return state; }

    T* state;
};

namespace detail {

class Link;

// One of the things that may follow a function in its definition. It borrows.
struct Extra {
    Extra() = default;
    Extra(const arg& own_parameter) : parameter(&own_parameter) {}
    Extra(const doc& own_description) : description(&own_description) {}
    Extra(ReleaseGil /*slow*/) : releases_gil(true) {}
    Extra(std::optional<ReleaseGil> slow) : releases_gil(slow.has_value()) {}
    Extra(std::nullopt_t /*nothing*/) {}

    const arg* parameter = nullptr;
    const doc* description = nullptr;
    bool releases_gil = false;
};
using Extras = std::initializer_list<Extra>;

// Which member of a Slot carries a parameter or a result. Whatever has no way of its own goes as a Value.
enum class Passing : std::uint8_t {
    nothing,
    integer,
    real,
    truth,
    enumerator,  // in `integer`
    text,        // in `items`
    span,        // in `items`
    object,
    pointer,  // in `object`, which may be null
    local,    // in `object`
    owner,
    value,
};

union Slot {
    std::int64_t integer;
    double real;
    bool truth;
    void* object;
    struct {
        void* data;
        std::size_t size;
    } items;
    struct {
        void* object;
        Deleter* deleter;
    } owner;
    const Value* value;
};

struct Parameter {
    Passing passing;
    const Hint* hint;
    int levels = all_levels;
    std::uint8_t bits = 0;  // of an integer
    bool is_signed = false;
    bool is_const = false;                // of an object or a span: the function will not change it
    bool has_virtual_destructor = false;  // of an owner
    char format = 0;                      // of a span
    std::size_t extent = std::dynamic_extent;
    const std::type_info* type = nullptr;  // of an enumerator, object or local
    std::shared_ptr<void> (*make_local)() = nullptr;
};

struct Call {
    const Slot* arguments;
    Value* value;  // takes a result that is passed as one
    Slot result;
    std::size_t converting;  // counts from 1, while a Value is being converted
    // For a constructor: whether Python has subclassed the class, and the object's way back to Python if it has one.
    bool is_for_subclass;
    Link* link;
};

// All that the library knows of a type of callable.
struct Shape {
    void (*run)(void* target, Call& call);
    std::span<const Parameter* const> parameters;
    Passing result;
    const Hint* result_hint;
    std::size_t size;
    std::shared_ptr<void> (*adopt)(void* target);  // moves it to the heap. Null if a copy of its bytes will do.
};

// A callable that is about to be moved into the library.
struct Callee {
    const Shape* shape;
    void* target;
    bool is_missing;
};
using Callees = std::span<const Callee>;

// The type has Skerry's own conversion, for which the library has a quicker way.
template <class T>
concept IsDirect = std::is_same_v<typename Convert<T>::Direct, T>;

template <class T>
inline constexpr bool is_local = false;
template <class T>
inline constexpr bool is_local<Local<T>> = true;

template <class P>
inline constexpr bool is_changeable = std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>>;

template <class P, class Bare = std::remove_cvref_t<P>>
consteval Passing passing_of() {
    if constexpr (is_local<Bare>) {
        return Passing::local;
    } else if constexpr (BoundClass<Bare> || (is_changeable<P> && requires { Convert<Bare>::may_be_bound; })) {
        return Passing::object;
    } else if constexpr (!IsDirect<Bare>) {
        return Passing::value;
    } else if constexpr (std::is_same_v<Bare, bool>) {
        return Passing::truth;
    } else if constexpr (std::is_integral_v<Bare>) {
        return Passing::integer;
    } else if constexpr (std::is_floating_point_v<Bare>) {
        return Passing::real;
    } else if constexpr (std::is_enum_v<Bare>) {
        return Passing::enumerator;
    } else if constexpr (std::is_convertible_v<Bare, std::string_view>) {
        return Passing::text;
    } else if constexpr (std::is_pointer_v<Bare>) {
        return Passing::pointer;
    } else {
        return gives_ownership<Bare> ? Passing::owner : Passing::span;
    }
}

// Brings an argument to a parameter of type P in two steps. `hold` may fail. `pass` runs once all have been held.
template <class P, Passing passing = passing_of<P>(), class Bare = std::remove_cvref_t<P>>
struct Receiver {
    static constexpr Parameter parameter{.passing = passing, .hint = &hint_of<Bare>, .levels = levels_of<Bare>};
    static Bare hold(Call& call, std::size_t index) {
        call.converting = index + 1;
        return call.arguments[index].value->as<Bare>();
    }
    static Bare&& pass(Bare& held) { return std::move(held); }
};

// For what the library has converted already.
struct SlotReceiver {
    static const Slot* hold(Call& call, std::size_t index) { return &call.arguments[index]; }
};

template <class P, class Bare>
struct Receiver<P, Passing::integer, Bare> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::integer,
                                         .hint = &hint_of<Bare>,
                                         .bits = CHAR_BIT * sizeof(Bare),
                                         .is_signed = std::is_signed_v<Bare>};
    static Bare pass(const Slot* held) { return static_cast<Bare>(held->integer); }
};

template <class P, class Bare>
struct Receiver<P, Passing::real, Bare> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::real, .hint = &hint_of<Bare>};
    static Bare pass(const Slot* held) { return static_cast<Bare>(held->real); }
};

template <class P, class Bare>
struct Receiver<P, Passing::truth, Bare> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::truth, .hint = &hint_of<Bare>};
    static bool pass(const Slot* held) { return held->truth; }
};

template <class P, class Bare>
struct Receiver<P, Passing::enumerator, Bare> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::enumerator, .hint = &hint_of<Bare>, .type = &typeid(Bare)};
    static Bare pass(const Slot* held) { return static_cast<Bare>(held->integer); }
};

template <class P, class Bare>
struct Receiver<P, Passing::text, Bare> {
    // Python's text does not end with a zero.
    using Held = std::conditional_t<std::is_pointer_v<Bare>, std::string, Bare>;
    static constexpr Parameter parameter{.passing = Passing::text, .hint = &hint_of<Bare>};
    static Held hold(Call& call, std::size_t index) {
        const auto [data, size] = call.arguments[index].items;
        return {static_cast<const char*>(data), size};
    }
    static decltype(auto) pass(Held& held) {
        if constexpr (std::is_pointer_v<Bare>) {
            return held.c_str();
        } else {
            return std::move(held);
        }
    }
};

template <class P, class Bare>
struct Receiver<P, Passing::span, Bare> : SlotReceiver {
    using Item = typename Bare::element_type;
    static constexpr Parameter parameter{.passing = Passing::span,
                                         .hint = &hint_of<Bare>,
                                         .is_const = std::is_const_v<Item>,
                                         .format = Convert<Bare>::format,
                                         .extent = Bare::extent};
    static Bare pass(const Slot* held) { return Bare(static_cast<Item*>(held->items.data), held->items.size); }
};

template <class P, class Bare>
struct Receiver<P, Passing::object, Bare> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::object,
                                         .hint = &ConvertClass<Bare>::hint,
                                         .is_const = !is_changeable<P>,
                                         .type = &typeid(Bare)};
    static std::conditional_t<std::is_lvalue_reference_v<P>, P, Bare> pass(const Slot* held) {
        constexpr bool can_pass = std::is_lvalue_reference_v<P> || std::is_copy_constructible_v<Bare>;
        static_assert(can_pass, "This class cannot be copied. Take it by reference, or as a std::unique_ptr");
        if constexpr (can_pass) return *static_cast<Bare*>(held->object);
        std::terminate();
    }
};

template <class P, class T>
struct Receiver<P, Passing::pointer, T*> : SlotReceiver {
    static constexpr Parameter parameter{
        .passing = Passing::pointer, .hint = &hint_of<T*>, .is_const = std::is_const_v<T>, .type = &typeid(T)};
    static T* pass(const Slot* held) { return static_cast<T*>(held->object); }
};

template <class P, class T>
struct Receiver<P, Passing::local, Local<T>> : SlotReceiver {
    static std::shared_ptr<void> make() { return own(new T()); }
    static constexpr Parameter parameter{
        .passing = Passing::local, .hint = nullptr, .type = &typeid(T), .make_local = make};
    static Local<T> pass(const Slot* held) { return {static_cast<T*>(held->object)}; }
};

template <class P, class T>
struct Receiver<P, Passing::owner, std::unique_ptr<T>> : SlotReceiver {
    static constexpr Parameter parameter{.passing = Passing::owner,
                                         .hint = &hint_of<std::unique_ptr<T>>,
                                         .is_const = std::is_const_v<T>,
                                         .has_virtual_destructor = std::has_virtual_destructor_v<T>,
                                         .type = &typeid(T)};
    static std::unique_ptr<T> pass(const Slot* held) {
        static_assert(!std::is_lvalue_reference_v<P>, "Take the std::unique_ptr by value, or the object by reference");
        held->owner.deleter->is_released = true;
        return std::unique_ptr<T>(static_cast<T*>(held->owner.object));
    }
};

template <class P>
consteval bool check_parameter() {
    constexpr bool is_sound = !is_changeable<P> || passing_of<P>() == Passing::object;
    static_assert(is_sound,
                  "Python would not see a change to this parameter, since it is a copy. Take it by value or as a "
                  "const reference and return the new value, or take a std::span or a bound class");
    return is_sound;
}

template <class Result, class Bare = std::remove_cvref_t<Result>>
consteval Passing passing_of_result() {
    if constexpr (std::is_void_v<Result>) {
        return Passing::nothing;
    } else if constexpr (std::is_arithmetic_v<Bare>) {
        constexpr bool may_be_large = std::is_unsigned_v<Bare> && sizeof(Bare) >= sizeof(std::int64_t);
        return may_be_large ? Passing::value : passing_of<Bare>();
    } else {
        return Passing::value;
    }
}

template <class Result, class Bare = std::remove_cvref_t<Result>>
void give_result(Call& call, Result&& result) {
    constexpr Passing passing = passing_of_result<Result>();
    constexpr bool is_reference = std::is_lvalue_reference_v<Result>;
    if constexpr (passing == Passing::integer) {
        call.result.integer = static_cast<std::int64_t>(result);
    } else if constexpr (passing == Passing::real) {
        call.result.real = static_cast<double>(result);
    } else if constexpr (passing == Passing::truth) {
        call.result.truth = result;
    } else if constexpr (std::is_same_v<Bare, std::string>) {
        call.value->data.emplace<std::string>(std::forward<Result>(result));
    } else if constexpr (BoundClass<Bare> && is_reference) {
        *call.value = borrowed_value(std::addressof(result));
    } else if constexpr (BoundClass<Bare>) {
        *call.value = shared_value(own(new Bare(std::forward<Result>(result))));
    } else if constexpr (gives_ownership<Bare> && is_reference && requires { result.get(); }) {
        *call.value = borrowed_value(result.get());
    } else {
        *call.value = Value(std::forward<Result>(result));
    }
}

// A tuple that costs little to compile. Its braces make the conversions run from left to right.
template <std::size_t index, class T>
struct HeldArgument {
    T value;
};
template <class... Each>
struct HeldArguments : Each... {};
template <std::size_t index, class P>
using HeldFor = HeldArgument<index, decltype(Receiver<P>::hold(std::declval<Call&>(), 0))>;

// A constructor, as a callable. `Call&` goes before its arguments.
struct Constructs {};

template <class Target, class Result, class Indices, class... Parameters>
struct Runner;
template <class Target, class Result, std::size_t... indices, class... Parameters>
struct Runner<Target, Result, std::index_sequence<indices...>, Parameters...> {
    template <class... Arguments>
    static Result apply(Target& target, Call& call, Arguments&&... arguments) {
        if constexpr (std::is_base_of_v<Constructs, Target>) {
            return target(call, std::forward<Arguments>(arguments)...);
        } else if constexpr (std::is_member_function_pointer_v<Target>) {
            return apply_member(target, std::forward<Arguments>(arguments)...);
        } else {
            return target(std::forward<Arguments>(arguments)...);
        }
    }
    template <class Self, class... Arguments>
    static Result apply_member(Target member, Self& self, Arguments&&... arguments) {
        return (self.*member)(std::forward<Arguments>(arguments)...);
    }
    static void run(void* erased, Call& call) {
        Target& target = *static_cast<Target*>(erased);
        [[maybe_unused]] HeldArguments<HeldFor<indices, Parameters>...> held{
            {Receiver<Parameters>::hold(call, indices)}...};
        call.converting = 0;
        if constexpr (std::is_void_v<Result>) {
            apply(target, call, Receiver<Parameters>::pass(static_cast<HeldFor<indices, Parameters>&>(held).value)...);
        } else {
            give_result<Result>(
                call, apply(target, call,
                            Receiver<Parameters>::pass(static_cast<HeldFor<indices, Parameters>&>(held).value)...));
        }
    }
};

template <class Target>
std::shared_ptr<void> adopt(void* target) {
    return std::make_shared<Target>(std::move(*static_cast<Target*>(target)));
}
template <class Target>
consteval decltype(Shape::adopt) adopter_for() {
    if constexpr (std::is_trivially_copyable_v<Target> && alignof(Target) <= alignof(std::max_align_t)) {
        return nullptr;
    } else {
        return adopt<Target>;
    }
}

template <class... Parameters>
inline constexpr std::array<const Parameter*, sizeof...(Parameters)> parameters_of{&Receiver<Parameters>::parameter...};

template <class Target, class Result, class... Parameters>
inline constexpr Shape shape_of{Runner<Target, Result, std::index_sequence_for<Parameters...>, Parameters...>::run,
                                parameters_of<Parameters...>,
                                passing_of_result<Result>(),
                                &hint_of<std::remove_cvref_t<Result>>,
                                sizeof(Target),
                                adopter_for<Target>()};

template <class Result, class... Parameters>
struct Signature {
    template <class Self>
    using With = Signature<Result, Self, Parameters...>;

    template <class Target>
    static constexpr const Shape* shape() {
        if constexpr ((check_parameter<Parameters>() && ...)) {
            return &shape_of<Target, Result, Parameters...>;
        } else {
            return nullptr;
        }
    }
};

// The signature of a function, or of a member function without its object.
template <class Result, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (*)(Parameters...));
template <class Result, class Owner, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Owner::*)(Parameters...));
template <class Result, class Owner, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Owner::*)(Parameters...) &);
template <class Result, class Owner, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Owner::*)(Parameters...) const);
template <class Result, class Owner, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Owner::*)(Parameters...) const&);

template <class Result, class Owner, class... Parameters>
void require_const(Result (Owner::*)(Parameters...) const);
template <class Result, class Owner, class... Parameters>
void require_const(Result (Owner::*)(Parameters...) const&);

// `Self` is the class that the target is a method of, or void.
template <class Self, class Target>
Callee callee_for(Target& target) {
    if constexpr (std::is_member_function_pointer_v<Target> && !std::is_void_v<Self>) {
        using Object = std::conditional_t < requires { require_const(target); }
        , const Self&, Self& > ;
        using Whole = typename decltype(signature_of(target))::template With<Object>;
        return {Whole::template shape<Target>(), &target, target == nullptr};
    } else if constexpr (std::is_pointer_v<Target> && requires { signature_of(target); }) {
        return {decltype(signature_of(target))::template shape<Target>(), &target, target == nullptr};
    } else if constexpr (requires { signature_of(&Target::operator()); }) {
        bool is_missing = false;
        if constexpr (requires { target.target_type(); }) is_missing = !target;
        return {decltype(signature_of(&Target::operator()))::template shape<Target>(), std::addressof(target),
                is_missing};
    } else {
        static_assert(never<Target>,
                      "Skerry cannot tell this callable's parameters. Give a function, or a lambda with no `auto` "
                      "parameter. A member function goes to `method` or `property`");
        return {};
    }
}

template <class... Targets>
struct Overloads {
    std::tuple<Targets...> targets;
};

template <class Self, class Target>
std::array<Callee, 1> callees_for(Target& target) {
    return {callee_for<Self>(target)};
}
template <class Self, class... Targets>
std::array<Callee, sizeof...(Targets)> callees_for(Overloads<Targets...>& overloads) {
    return std::apply([](Targets&... each) { return std::array{callee_for<Self>(each)...}; }, overloads.targets);
}

// A function that belongs to no module.
SKERRY_API Value make_callback(Callees callees);

// An argument of a Python callback. An object that can be copied is, so that the script may keep it.
template <class T>
decltype(auto) for_callback(T& argument) {
    if constexpr (BoundClass<T> && !std::is_copy_constructible_v<T>) {
        return std::ref(argument);
    } else {
        return argument;
    }
}

}  // namespace detail

// Several callables under one name. A call takes the first whose parameters fit exactly, or else the first that fits.
template <class First, class... More>
detail::Overloads<First, More...> overload(First first, More... more) {
    return {{std::move(first), std::move(more)...}};
}

// A host function becomes a Python callable, and a Python callable a std::function. An empty one becomes None.
template <class Result, class... Parameters>
struct Convert<std::function<Result(Parameters...)>> {
    static constexpr int levels = 0;
    static constexpr detail::Hint hint{"Callable", detail::hints_of<Parameters..., Result>};
    static Value to(std::function<Result(Parameters...)> function) {
        if (!function) return {};
        return detail::make_callback(detail::callees_for<void>(function));
    }
    static std::function<Result(Parameters...)> from(const Value& value) {
        return [target = detail::callable_in(value)](Parameters... arguments) {
            return target.call<Result>(detail::for_callback(arguments)...);
        };
    }
};

}  // namespace skerry
