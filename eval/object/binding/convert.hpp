// How C++ parameter and return types map to Python values.
//
//   Parameter              Takes
//   Value                  anything; empty for a default of <absent>
//   bool                   anything, by its truth
//   int, Size and so on    anything with `__index__`, checked for range
//   double                 anything with `__float__` or `__index__`
//   T&                     an instance of the built-in type laid out as T
//   T*                     the same; null for None or <absent>
//   std::string_view       a str, as UTF-8
//   const char*            the same, with no zero character; null for <absent>, and for None if that is the default
//   const Buffer&          a bytes-like object; `const WritableBuffer&` for one that can be written
//   Optional<X>            an X, or nothing for None or <absent>
//   Values                 `*args`
//   Keywords               `**kwargs`
//   const Args&            the whole call, unchecked, as the only parameter; register it as "name(*args, **kwargs)"
//
// A function returns void or Status (None), bool, an integer, double, std::string_view or std::string (UTF-8), a Value,
// T& or T* (borrowed; null gives None), a Ref, or a Result of any of these. An empty Value or Ref gives None.
// A module adds a parameter type by specializing Parameter.
#pragma once

#include "eval/object/binding/signature.hpp"
#include "eval/object/numbers/float.hpp"
#include "eval/object/numbers/int.hpp"
#include "eval/object/protocols/buffer.hpp"
#include "eval/object/protocols/operations.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

template <class T>
struct Optional {
    [[nodiscard]] T value_or(T fallback) const { return given ? value : fallback; }

    T value{};
    bool given = false;
};

struct Keywords {
    Dict* dict;  // a new one, which the function may keep or change; null if there are none
};

// One argument on its way into a parameter.
struct Argument {
    Raised wrong_type(std::string_view expected) const {
        return raise_wrong_argument(cx, spec, index, expected, value);
    }
    [[nodiscard]] bool omitted() const { return value.empty() || value.is_none(); }

    Context& cx;
    const NativeSpec& spec;
    const Args& args;
    int index;
    Value value;
};

// `Status load(const Argument&)` converts, and holds what `get()` then passes.
template <class T>
struct Parameter;

template <class T>
struct HeldParameter {
    SKERRY_INLINE Status hold(Result<T> converted) {
        held = TRY(converted);
        return ok;
    }
    [[nodiscard]] SKERRY_INLINE const T& get() const { return held; }

    T held{};
};

template <>
struct Parameter<Value> : HeldParameter<Value> {
    SKERRY_INLINE Status load(const Argument& argument) { return hold(argument.value); }
};

template <>
struct Parameter<bool> : HeldParameter<bool> {
    Status load(const Argument& argument) { return hold(is_true(argument.cx, argument.value)); }
};

template <>
struct Parameter<double> : HeldParameter<double> {
    Status load(const Argument& argument) { return hold(to_double(argument.cx, argument.value)); }
};

Raised raise_integer_out_of_range(Context& cx, std::int64_t number, bool is_signed);

template <class Integer>
requires std::is_integral_v<Integer>
struct Parameter<Integer> : HeldParameter<Integer> {
    Status load(const Argument& argument) {
        if constexpr (sizeof(Integer) == 8 && std::is_unsigned_v<Integer>) {
            const std::uint64_t number = TRY(to_uint64(argument.cx, argument.value));
            return this->hold(number);
        } else {
            const std::int64_t number = TRY(to_int64(argument.cx, argument.value));
            if (!std::in_range<Integer>(number)) {
                return raise_integer_out_of_range(argument.cx, number, std::is_signed_v<Integer>);
            }
            return this->hold(static_cast<Integer>(number));
        }
    }
};

template <class T>
struct Parameter<T&> {
    Status load(const Argument& argument) {
        held = cast<std::remove_const_t<T>>(argument.value);
        if (held == nullptr) return argument.wrong_type(type_for<std::remove_const_t<T>>.display_name->latin1());
        return ok;
    }
    [[nodiscard]] T& get() const { return *held; }

    T* held = nullptr;
};

template <class T>
struct Parameter<T*> : Parameter<T&> {
    Status load(const Argument& argument) {
        if (argument.omitted()) return ok;
        return Parameter<T&>::load(argument);
    }
    [[nodiscard]] T* get() const { return this->held; }
};

template <>
struct Parameter<std::string_view> : HeldParameter<Utf8> {
    Status load(const Argument& argument);
    [[nodiscard]] std::string_view get() const { return held.view(); }
};

template <>
struct Parameter<const char*> : Parameter<std::string_view> {
    Status load(const Argument& argument);
    [[nodiscard]] const char* get() const { return held.c_str(); }
};

template <>
struct Parameter<const Buffer&> : HeldParameter<Buffer> {
    Status load(const Argument& argument);
};

template <>
struct Parameter<const WritableBuffer&> : HeldParameter<WritableBuffer> {
    Status load(const Argument& argument);
};

template <class T>
struct Parameter<Optional<T>> {
    Status load(const Argument& argument) {
        given = !argument.omitted();
        if (!given) return ok;
        return inner.load(argument);
    }
    [[nodiscard]] Optional<T> get() const { return {inner.get(), given}; }

    Parameter<T> inner;
    bool given = false;
};

template <>
struct Parameter<Values> : HeldParameter<Values> {
    Status load(const Argument& argument) {
        if (argument.args.count > argument.index) held = argument.args.positional().after(argument.index);
        return ok;
    }
};

template <>
struct Parameter<Keywords> : HeldParameter<Ref<Dict>> {
    Status load(const Argument& argument) {
        return hold(unmatched_keywords(argument.cx, argument.spec, argument.args));
    }
    [[nodiscard]] Keywords get() const { return {held.get()}; }
};

template <class T>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<Result<T>> = true;

template <class Returned>
SKERRY_INLINE New<> to_python(Context& cx, Returned&& returned) {
    using T = std::remove_cvref_t<Returned>;
    if constexpr (std::is_same_v<T, Raised>) {
        return returned;
    } else if constexpr (std::is_same_v<T, Status>) {
        TRY(returned);
        return none;
    } else if constexpr (is_result<T>) {
        return to_python(cx, TRY(returned));
    } else if constexpr (std::is_same_v<T, bool>) {
        return Value::boolean(returned);
    } else if constexpr (std::is_integral_v<T>) {
        return make_int(cx, returned);
    } else if constexpr (std::is_enum_v<T>) {
        return make_int(cx, static_cast<std::underlying_type_t<T>>(returned));
    } else if constexpr (std::is_floating_point_v<T>) {
        return make_float(cx, returned);
    } else if constexpr (std::is_convertible_v<Returned, std::string_view>) {
        return make_str(cx, std::string_view(returned));
    } else {
        if (Value(returned).empty()) return none;
        return static_cast<Returned&&>(returned);
    }
}

// A tuple of C++ values, each converted as a return value is: return pack(cx, count, "text", object);
New<Tuple> pack_converted(Context& cx, New<>* items, Size size);
template <class... Items>
New<Tuple> pack(Context& cx, Items&&... items) {
    New<> converted[] = {to_python(cx, static_cast<Items&&>(items))...};
    return pack_converted(cx, converted, sizeof...(Items));
}

}  // namespace skerry::py
