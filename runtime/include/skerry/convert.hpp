// The conversions that come with Skerry.
#pragma once

#include <algorithm>
#include <climits>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "skerry/value.hpp"

namespace skerry {
namespace detail {

template <class Alternative>
const Alternative& expect(const Value& value, std::string_view what) {
    const Alternative* held = value.find<Alternative>();
    if (held == nullptr) mismatch(what, value);
    return *held;
}

inline const Value::List& items_of(const Value& value) {
    const auto* tuple = value.find<Value::Tuple>();
    return tuple != nullptr ? tuple->items : expect<Value::List>(value, "a list or a tuple");
}

// These take what the quick checks below have refused.
SKERRY_API std::uint64_t to_unusual_integer(const Value& value, int bits, bool is_signed);
SKERRY_API double to_unusual_real(const Value& value);
SKERRY_API const std::shared_ptr<void>& instance_of(const Value& value, const std::type_info& type);
// Throws a TypeError unless the value is a live object that can be called.
SKERRY_API const Object& callable_in(const Value& value);

template <class Alternative>
struct Verbatim {
    static Value to(const Alternative& value) { return {std::in_place, value}; }
};

template <class Map, class Key = typename Map::key_type, class Mapped = typename Map::mapped_type>
struct ConvertMap {
    static constexpr int levels = 1 + std::min(levels_of<Key>, levels_of<Mapped>);
    static Value to(const Map& map) { return {std::in_place, Value::Dict(map.begin(), map.end())}; }
    static Map from(const Value& value) {
        Map map;
        for (const auto& [key, item] : expect<Value::Dict>(value, "a dict"))
            map.emplace(key.template as<Key>(), item.template as<Mapped>());
        return map;
    }
};

template <class Whole, class... Parts>
struct ConvertTuple {
    static constexpr int levels = 1 + std::min({all_levels, levels_of<Parts>...});
    static Value to(const Whole& whole) {
        return std::apply(
            [](const auto&... parts) { return Value(std::in_place, Value::Tuple{Value::List{Value(parts)...}}); },
            whole);
    }
    static Whole from(const Value& value) {
        const Value::List& items = items_of(value);
        if (items.size() != sizeof...(Parts)) {
            throw Error("TypeError",
                        "expected " + std::to_string(sizeof...(Parts)) + " items, not " + std::to_string(items.size()));
        }
        return from_items(items, std::index_sequence_for<Parts...>());
    }

private:
    template <std::size_t... indices>
    static Whole from_items([[maybe_unused]] const Value::List& items, std::index_sequence<indices...> /*all*/) {
        return Whole{items[indices].template as<Parts>()...};
    }
};

}  // namespace detail

// A class with no conversion of its own must be bound by Module::type. This copies it; a std::shared_ptr shares it.
template <class T>
struct Convert {
    static_assert(std::is_class_v<T>, "specialize skerry::Convert for this type");
    static constexpr bool is_bound_class = true;
    static Value to(const T& object) { return detail::make_owned<T>(object); }
    static T from(const Value& value) { return *value.as<std::shared_ptr<T>>(); }
};

template <class T>
struct Convert<std::shared_ptr<T>> {
    static Value to(const std::shared_ptr<T>& object) {
        return object == nullptr ? Value() : Value(std::in_place, detail::Instance{object, &typeid(T)});
    }
    static std::shared_ptr<T> from(const Value& value) {
        return std::static_pointer_cast<T>(detail::instance_of(value, typeid(T)));
    }
};

template <>
struct Convert<Value> {
    static Value from(const Value& value) { return value; }
};

template <>
struct Convert<Value::None> : detail::Verbatim<Value::None> {
    static Value::None from(const Value& value) { return detail::expect<Value::None>(value, "None"); }
};

template <>
struct Convert<std::nullopt_t> {
    static Value to(std::nullopt_t /*nothing*/) { return {}; }
};

template <>
struct Convert<std::nullptr_t> {
    static Value to(std::nullptr_t /*nothing*/) { return {}; }
};

template <>
struct Convert<bool> : detail::Verbatim<bool> {
    static bool from(const Value& value) { return detail::expect<bool>(value, "a bool"); }
};

template <class Integer>
requires std::is_integral_v<Integer>
struct Convert<Integer> {
    using Wide = std::conditional_t<std::is_signed_v<Integer>, std::int64_t, std::uint64_t>;

    static Value to(Integer number) {
        if (std::in_range<std::int64_t>(Wide{number})) return {std::in_place, static_cast<std::int64_t>(number)};
        return {std::in_place, BigInt{false, {static_cast<std::uint64_t>(number)}}};
    }
    static Integer from(const Value& value) {
        const auto* number = value.find<std::int64_t>();
        if (number != nullptr && std::cmp_equal(Wide{static_cast<Integer>(*number)}, *number))
            return static_cast<Integer>(*number);
        constexpr int bits = CHAR_BIT * sizeof(Integer);
        return static_cast<Integer>(detail::to_unusual_integer(value, bits, std::is_signed_v<Integer>));
    }
};

template <class Real>
requires std::is_floating_point_v<Real>
struct Convert<Real> {
    static Value to(Real number) { return {std::in_place, static_cast<double>(number)}; }
    static Real from(const Value& value) {
        if (const auto* number = value.find<double>()) return static_cast<Real>(*number);
        return static_cast<Real>(detail::to_unusual_real(value));
    }
};

// Text is UTF-8.
template <>
struct Convert<std::string> : detail::Verbatim<std::string> {
    static std::string from(const Value& value) { return detail::expect<std::string>(value, "a str"); }
};
template <>
struct Convert<std::string_view> {
    static Value to(std::string_view text) { return {std::in_place, std::string(text)}; }
};
template <>
struct Convert<const char*> {
    static Value to(const char* text) { return text == nullptr ? Value() : Value(std::in_place, std::string(text)); }
};
template <>
struct Convert<char*> : Convert<const char*> {};

template <>
struct Convert<Bytes> : detail::Verbatim<Bytes> {
    static Bytes from(const Value& value) { return detail::expect<Bytes>(value, "bytes"); }
};
template <>
struct Convert<BigInt> : detail::Verbatim<BigInt> {};
template <>
struct Convert<Value::Tuple> : detail::Verbatim<Value::Tuple> {};
template <>
struct Convert<Value::Dict> : detail::Verbatim<Value::Dict> {
    static Value::Dict from(const Value& value) { return detail::expect<Value::Dict>(value, "a dict"); }
};
template <>
struct Convert<AnyChannel> : detail::Verbatim<AnyChannel> {
    static AnyChannel from(const Value& value) { return detail::expect<AnyChannel>(value, "a channel"); }
};
template <>
struct Convert<Object> : detail::Verbatim<Object> {
    static constexpr int levels = 0;
    static Object from(const Value& value) { return detail::expect<Object>(value, "a live object"); }
};

template <class T>
struct Convert<std::vector<T>> {
    static constexpr int levels = 1 + detail::levels_of<T>;
    static Value to(const std::vector<T>& items) { return {std::in_place, Value::List(items.begin(), items.end())}; }
    static std::vector<T> from(const Value& value) {
        const Value::List& given = detail::items_of(value);
        std::vector<T> items;
        items.reserve(given.size());
        for (const Value& item : given) items.push_back(item.as<T>());
        return items;
    }
};

template <class Key, class Mapped>
struct Convert<std::map<Key, Mapped>> : detail::ConvertMap<std::map<Key, Mapped>> {};
template <class Key, class Mapped>
struct Convert<std::unordered_map<Key, Mapped>> : detail::ConvertMap<std::unordered_map<Key, Mapped>> {};
template <class... Parts>
struct Convert<std::tuple<Parts...>> : detail::ConvertTuple<std::tuple<Parts...>, Parts...> {};
template <class First, class Second>
struct Convert<std::pair<First, Second>> : detail::ConvertTuple<std::pair<First, Second>, First, Second> {};

template <class T>
struct Convert<std::optional<T>> {
    static constexpr int levels = detail::levels_of<T>;
    static Value to(const std::optional<T>& maybe) { return maybe ? Value(*maybe) : Value(); }
    static std::optional<T> from(const Value& value) {
        return value.is_none() ? std::nullopt : std::optional<T>(value.as<T>());
    }
};

// Becomes the first alternative that accepts the value.
template <class... Choices>
struct Convert<std::variant<Choices...>> {
    static constexpr int levels = std::min({detail::levels_of<Choices>...});
    static Value to(const std::variant<Choices...>& choice) {
        return std::visit([](const auto& held) { return Value(held); }, choice);
    }
    template <std::size_t index = 0>
    static std::variant<Choices...> from(const Value& value) {
        if constexpr (index == sizeof...(Choices)) {
            detail::mismatch("one of the variant's types", value);
        } else {
            using Choice = std::tuple_element_t<index, std::tuple<Choices...>>;
            try {
                return std::variant<Choices...>(std::in_place_index<index>, value.as<Choice>());
            } catch (const Stopped&) {
                throw;
            } catch (const Error&) {
                // The next may accept it.
            }
            return from<index + 1>(value);
        }
    }
};

}  // namespace skerry
