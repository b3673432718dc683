// Data on its way between C++ and Python, and handles to what stays in Python.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include "skerry/error.hpp"

namespace skerry {

class Value;

// Specialize it for a type of your own, with `static Value to(const T&)` and `static T from(const Value&)`.
template <class T>
struct Convert;

namespace detail {

struct Access;
struct Function;
struct ObjectState;

// A name or a piece of code, as a parameter. It takes what a std::string_view does, but a null pointer is a ValueError.
class Text {
public:
    Text() = default;
    Text(const char* text) {
        if (text == nullptr) throw Error("ValueError", "expected text, not a null pointer");
        view_ = text;
    }
    Text(const char* start, std::size_t size) : view_(start, size) {}
    template <class Source>
    requires(std::is_convertible_v<const Source&, std::string_view> &&
             !std::is_convertible_v<const Source&, const char*>) Text(const Source& text)
        : view_(text) {}

    operator std::string_view() const { return view_; }

private:
    std::string_view view_;
};

// How many levels of containers a conversion to T copies, before it keeps what it finds as Objects.
inline constexpr int all_levels = 1 << 20;
template <class T>
inline constexpr int levels_of = all_levels;
template <class T>
requires requires { Convert<T>::levels; }
inline constexpr int levels_of<T> = Convert<T>::levels;

// Whether T owns C++ objects that it gives up to Python, and so is converted only as an rvalue.
template <class T>
inline constexpr bool gives_ownership = false;
template <class T, class Destroy>
inline constexpr bool gives_ownership<std::unique_ptr<T, Destroy>> = true;
template <class T>
inline constexpr bool gives_ownership<std::vector<T>> = gives_ownership<T>;

// A C++ object whose class a Module has bound.
struct Instance {
    enum class Hold : std::uint8_t {
        shared,
        borrowed,  // `object` owns nothing
        weak,      // `object` points to a std::weak_ptr<void>
    };

    std::shared_ptr<void> object;
    const std::type_info* type;
    Hold hold = Hold::shared;
    bool is_const = false;
    bool is_polymorphic = false;
    bool operator==(const Instance& other) const { return object == other.object; }
};

// A member of an enumeration that a Module has bound.
struct Enumerator {
    const std::type_info* type;
    std::int64_t number;
    bool is_integer;  // it is not of an `enum class`, and so converts to a number
    bool operator==(const Enumerator& other) const { return *type == *other.type && number == other.number; }
};

// The next four go only towards Python.
struct Set {
    std::vector<Value> items;
    bool operator==(const Set& other) const;
};
// A timedelta, or as a date the time since 1970.
struct Time {
    bool is_date = false;
    std::int64_t seconds = 0;
    std::int64_t nanoseconds = 0;
    bool operator==(const Time&) const = default;
};
struct Path {
    std::string native;
    bool operator==(const Path&) const = default;
};
struct Span {
    void* data;
    std::size_t count;
    char format;  // as in the module `struct`
    bool is_const;
    bool operator==(const Span&) const = default;
};

// Throws a TypeError: "expected <what>, not <the value's type>".
[[noreturn]] SKERRY_API void mismatch(std::string_view what, const Value& value);

// For the handler of an exception that left a destructor, and so has no caller to go to. Writes it to stderr.
SKERRY_API void report_failed_destructor(const std::type_info& type) noexcept;

// Ends an object that Skerry owns, unless that has since been handed to a std::unique_ptr.
struct Deleter {
    void operator()(void* object) const {
        if (!is_released) destroy(object);
    }

    void (*destroy)(void*);
    bool is_released = false;
};

// A destructor which throws does not end the process.
template <class T>
void destroy_as(void* object) {
    try {
        std::default_delete<T>()(static_cast<T*>(object));
    } catch (...) {
        report_failed_destructor(typeid(T));
    }
}

template <class T>
std::shared_ptr<T> own(T* object) {
    return {object, Deleter{destroy_as<T>}};
}

// Converts the result of a call that has lent something, before the loan ends: the result may be a part of it.
struct EarlyResult {
    void (*convert)(const Value& result, void* target);
    void* target;
};

}  // namespace detail

// A live Python object. Any thread may copy, use or destroy it, also after its interpreter has gone; using it then
// throws Stopped.
class SKERRY_API Object {
public:
    template <class T = Value, class... Arguments>
    T call(const Arguments&... arguments) const {
        return call_method<T>({}, arguments...);
    }
    template <class T = Value, class... Arguments>
    T call_method(detail::Text name, const Arguments&... arguments) const;
    template <class T = Value, class... Arguments>
    requires(detail::gives_ownership<Arguments> || ...) T call(Arguments&&... arguments)
    const { return call_method<T>({}, std::forward<Arguments>(arguments)...); }
    template <class T = Value, class... Arguments>
    requires(detail::gives_ownership<Arguments> || ...) T call_method(detail::Text name, Arguments&&... arguments)
    const;
    template <class T = Value>
    T get(detail::Text attribute) const;
    void set(detail::Text attribute, const Value& value) const;
    // A copy of it.
    template <class T>
    T as() const;

    [[nodiscard]] const std::string& type_name() const;
    bool operator==(const Object& other) const;  // Python's `is`

private:
    friend struct detail::Access;
    friend class Value;

    [[nodiscard]] Value invoke(std::string_view name, std::span<const Value> arguments, int levels,
                               const detail::EarlyResult* early) const;
    [[nodiscard]] Value fetch(std::string_view attribute, int levels) const;

    std::shared_ptr<const detail::ObjectState> state_;
};

// A channel whose messages may be of any type. See channel.hpp.
class SKERRY_API AnyChannel {
public:
    void close() const;
    [[nodiscard]] bool closed() const;
    [[nodiscard]] std::size_t size() const;
    // For poll or epoll: readable while a receive would not wait. The channel owns it; do not read from it.
    [[nodiscard]] int descriptor() const;
    bool operator==(const AnyChannel& other) const { return channel_ == other.channel_; }

protected:
    AnyChannel(std::size_t capacity, bool ordered, std::string_view name);

private:
    friend struct detail::Access;
    explicit AnyChannel(std::shared_ptr<void> channel) : channel_(std::move(channel)) {}

    std::shared_ptr<void> channel_;
};

struct Bytes {
    std::string data;
    bool operator==(const Bytes&) const = default;
};

// An int that does not fit std::int64_t.
struct BigInt {
    bool negative = false;
    std::vector<std::uint64_t> magnitude;  // the least significant word first
    bool operator==(const BigInt&) const = default;
};

// Plain data of any shape. What is not plain data is held as an Object.
class Value {
public:
    using None = std::monostate;
    using List = std::vector<Value>;  // sets arrive as lists
    using Dict = std::vector<std::pair<Value, Value>>;
    struct Tuple {
        List items;
        bool operator==(const Tuple& other) const { return items == other.items; }
    };
    using Data = std::variant<None, bool, std::int64_t, double, std::string, Bytes, BigInt, List, Tuple, Dict,
                              AnyChannel, Object, detail::Instance, std::shared_ptr<const detail::Function>,
                              detail::Enumerator, detail::Set, detail::Time, detail::Path, detail::Span>;

    Value() = default;
    template <class T>
    requires(!std::is_same_v<T, Value>) Value(const T& value) : Value(Convert<std::decay_t<const T>>::to(value)) {}
    template <class T>
    requires detail::gives_ownership<T> Value(T&& owner) : Value(Convert<T>::to(std::forward<T>(owner))) {}
    template <class Alternative>
    Value(std::in_place_t /*tag*/, Alternative&& held)
        : data(std::in_place_type<std::decay_t<Alternative>>, std::forward<Alternative>(held)) {}

    // Converts it, or throws a TypeError or an OverflowError.
    template <class T>
    T as() const {
        if constexpr (!std::is_void_v<T>) {
            // A live object is copied out of its interpreter first, unless T takes it as it is.
            constexpr bool needs_copy = detail::levels_of<T> != 0 && !std::is_same_v<T, Value>;
            const Object* live = needs_copy ? find<Object>() : nullptr;
            if (live == nullptr) return Convert<T>::from(*this);
            return Convert<T>::from(live->fetch({}, detail::levels_of<T>));
        }
    }
    // Null unless it holds exactly this one of Data's alternatives.
    template <class Alternative>
    [[nodiscard]] const Alternative* find() const {
        return std::get_if<Alternative>(&data);
    }
    [[nodiscard]] bool is_none() const {
        if (const auto* live = find<Object>()) return live->type_name() == "NoneType";
        return find<None>() != nullptr;
    }
    // An entry of a dict. Throws a KeyError.
    SKERRY_API const Value& operator[](detail::Text key) const;
    bool operator==(const Value& other) const { return data == other.data; }

    Data data;
};

// As the only argument of a call, it stands for all of these, as `*values` does in Python.
struct Unpacked {
    std::span<const Value> values;
};

namespace detail {

inline bool Set::operator==(const Set& other) const { return items == other.items; }

// A result that nobody wants is not copied.
inline constexpr int no_result = -1;
template <>
inline constexpr int levels_of<void> = no_result;

template <class... Arguments>
std::array<Value, sizeof...(Arguments)> to_values(const Arguments&... arguments) {
    return {Value(arguments)...};
}
inline std::span<const Value> to_values(const Unpacked& arguments) { return arguments.values; }

// Makes a call through `Value invoke(const EarlyResult*)`, and gives its result as a T.
template <class T, class Invoke>
T result_of(const Invoke& invoke) {
    constexpr bool is_plain = std::is_scalar_v<T> || std::is_same_v<T, Value> || std::is_same_v<T, Object>;
    if constexpr (is_plain || !std::is_move_constructible_v<T>) {
        return invoke(nullptr).template as<T>();
    } else {
        std::optional<T> converted;
        const auto convert = [](const Value& result, void* target) {
            static_cast<std::optional<T>*>(target)->emplace(result.as<T>());
        };
        const EarlyResult early{convert, &converted};
        const Value result = invoke(&early);
        if (converted) return std::move(*converted);
        return result.as<T>();
    }
}

}  // namespace detail

template <class T, class... Arguments>
T Object::call_method(detail::Text name, const Arguments&... arguments) const {
    const auto values = detail::to_values(arguments...);
    return detail::result_of<T>([&](auto early) { return invoke(name, values, detail::levels_of<T>, early); });
}
template <class T, class... Arguments>
requires(detail::gives_ownership<Arguments> || ...) T Object::call_method(detail::Text name, Arguments&&... arguments)
const { return call_method<T>(name, Value(std::forward<Arguments>(arguments))...); }
template <class T>
T Object::get(detail::Text attribute) const {
    return fetch(attribute, detail::levels_of<T>).template as<T>();
}
template <class T>
T Object::as() const {
    return get<T>({});
}

}  // namespace skerry
