// The conversions that come with Skerry. Those of `detail::Standard` are reached through the primary template of
// Convert, so a host may specialize Convert for the same types, even partially, and its own conversion is then used.
#pragma once

#include <algorithm>
#include <chrono>
#include <climits>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "skerry/value.hpp"

namespace skerry {
namespace detail {

// A Python type, as signatures and stubs write it. The name "|" joins the parts as a union.
struct Hint {
    constexpr Hint(const char* own_name, std::span<const Hint* const> own_parts = {})
        : name(own_name), parts(own_parts) {}
    constexpr Hint(const char* given, const char* accepted) : name(given), accepted_name(accepted) {}
    constexpr explicit Hint(const std::type_info& type) : bound(&type) {}

    const char* name = nullptr;
    const char* accepted_name = nullptr;  // as a parameter, if that takes more
    std::span<const Hint* const> parts;
    const std::type_info* bound = nullptr;  // a class or enumeration, whose Module has its name
};

template <class T>
inline constexpr Hint hint_of{"Any"};
template <class T>
requires requires { Hint(Convert<T>::hint); }
inline constexpr Hint hint_of<T> = Convert<T>::hint;
template <>
inline constexpr Hint hint_of<void>{"None"};
template <class... Parts>
inline constexpr std::array<const Hint*, sizeof...(Parts)> hints_of{&hint_of<std::remove_cvref_t<Parts>>...};

template <class T>
inline constexpr bool never = false;

template <class Alternative>
const Alternative& expect(const Value& value, std::string_view what) {
    const Alternative* held = value.find<Alternative>();
    if (held == nullptr) mismatch(what, value);
    return *held;
}

inline const Value::List& items_of(const Value& value) {
    if (const auto* set = value.find<Set>()) return set->items;
    const auto* tuple = value.find<Value::Tuple>();
    return tuple != nullptr ? tuple->items : expect<Value::List>(value, "a list or a tuple");
}

// These take what the quick checks below have refused.
SKERRY_API std::uint64_t to_unusual_integer(const Value& value, int bits, bool is_signed);
SKERRY_API double to_unusual_real(const Value& value);
SKERRY_API std::int64_t number_of_enumerator(const Value& value, const std::type_info& type);
SKERRY_API Time time_in(const Value& value, bool is_date);
SKERRY_API std::string path_in(const Value& value);
// These give the object as a `type`, which may be a base of its own. One that is lent cannot be shared.
SKERRY_API std::shared_ptr<void> share_instance(const Value& value, const std::type_info& type, bool is_const);
SKERRY_API std::weak_ptr<void> watch_instance(const Value& value, const std::type_info& type, bool is_const);
// The object stays alive while `use` runs.
SKERRY_API void use_instance(const Value& value, const std::type_info& type, bool is_const,
                             const std::function<void(void*)>& use);
// Throws a TypeError unless the value is a live object that can be called.
SKERRY_API const Object& callable_in(const Value& value);

template <class Alternative>
struct Verbatim {
    static Value to(const Alternative& value) { return {std::in_place, value}; }
};

template <class Map, class Key = typename Map::key_type, class Mapped = typename Map::mapped_type>
struct ConvertMap {
    static constexpr int levels = 1 + std::min(levels_of<Key>, levels_of<Mapped>);
    static constexpr Hint hint{"dict", hints_of<Key, Mapped>};
    static Value to(const Map& map) { return {std::in_place, Value::Dict(map.begin(), map.end())}; }
    static Map from(const Value& value) {
        Map map;
        for (const auto& [key, item] : expect<Value::Dict>(value, "a dict"))
            map.emplace(key.template as<Key>(), item.template as<Mapped>());
        return map;
    }
};

inline void check_count(const Value::List& items, std::size_t wanted) {
    if (items.size() == wanted) return;
    throw Error("TypeError", "expected " + std::to_string(wanted) + " items, not " + std::to_string(items.size()));
}

template <class Whole, class... Parts>
struct ConvertTuple {
    static constexpr int levels = 1 + std::min({all_levels, levels_of<Parts>...});
    static constexpr Hint hint{"tuple", hints_of<Parts...>};
    static Value to(const Whole& whole) {
        return std::apply(
            [](const auto&... parts) { return Value(std::in_place, Value::Tuple{Value::List{Value(parts)...}}); },
            whole);
    }
    static Whole from(const Value& value) {
        const Value::List& items = items_of(value);
        check_count(items, sizeof...(Parts));
        return from_items(items, std::index_sequence_for<Parts...>());
    }

private:
    template <std::size_t... indices>
    static Whole from_items([[maybe_unused]] const Value::List& items, std::index_sequence<indices...> /*all*/) {
        return Whole{items[indices].template as<Parts>()...};
    }
};

template <class T>
Value instance_value(std::shared_ptr<void> object, Instance::Hold hold) {
    return {std::in_place, Instance{std::move(object), &typeid(T), hold, std::is_const_v<T>, std::is_polymorphic_v<T>}};
}

template <class T>
Value shared_value(std::shared_ptr<T> object) {
    if (object == nullptr) return {};
    return instance_value<T>(std::const_pointer_cast<std::remove_const_t<T>>(std::move(object)),
                             Instance::Hold::shared);
}

template <class T>
Value borrowed_value(T* object) {
    if (object == nullptr) return {};
    void* const address = const_cast<std::remove_const_t<T>*>(object);
    return instance_value<T>({std::shared_ptr<void>(), address}, Instance::Hold::borrowed);
}

// The compiler names T in the line before the message. The members keep it from finding further errors.
template <class T>
struct Unsupported {
    static_assert(never<T>,
                  "Skerry cannot convert this type. Specialize skerry::Convert for it, or use a number, text, a "
                  "container, a std::span of numbers, or a class or enumeration that a Module binds");
    static Value to(const T& /*value*/) { return {}; }
    static T from(const Value& /*value*/) { std::terminate(); }
};

// A class with no conversion of its own must be bound by Module::type. This copies it.
template <class T>
struct ConvertClass {
    static constexpr bool is_bound_class = true;
    static constexpr Hint hint{typeid(T)};
    static Value to(const T& object) {
        static_assert(std::is_copy_constructible_v<T>,
                      "This class cannot be copied. Pass std::ref(object), a std::shared_ptr or a std::unique_ptr");
        if constexpr (std::is_copy_constructible_v<T>) return shared_value(own(new T(object)));
        return {};
    }
    static T from(const Value& value) {
        static_assert(std::is_copy_constructible_v<T>,
                      "This class cannot be copied. Ask for a std::shared_ptr, a pointer or a skerry::Object");
        std::optional<T> copy;
        if constexpr (std::is_copy_constructible_v<T>)
            use_instance(value, typeid(T), true, [&](void* object) { copy.emplace(*static_cast<const T*>(object)); });
        return std::move(*copy);
    }
};

template <class T>
struct Standard : std::conditional_t<std::is_class_v<T>, ConvertClass<T>, Unsupported<T>> {};

template <class T>
concept BoundClass = std::is_class_v<T> && requires {
    Convert<std::remove_const_t<T>>::is_bound_class;
};

template <class T>
requires std::is_enum_v<T>
struct Standard<T> {
    using Direct = T;
    static constexpr Hint hint{typeid(T)};
    static Value to(T member) {
        return {std::in_place,
                Enumerator{&typeid(T), static_cast<std::int64_t>(member), std::is_convertible_v<T, int>}};
    }
    static T from(const Value& value) { return static_cast<T>(number_of_enumerator(value, typeid(T))); }
};

template <BoundClass T>
struct Standard<T*> {
    using Direct = T*;
    static constexpr Hint hint{"|", hints_of<T, void>};
    static Value to(T* object) { return borrowed_value(object); }
    static T* from(const Value& value) {
        void* found = nullptr;
        if (!value.is_none()) use_instance(value, typeid(T), std::is_const_v<T>, [&](void* object) { found = object; });
        return static_cast<T*>(found);
    }
};

template <class T>
struct Standard<std::reference_wrapper<T>> : Unsupported<std::reference_wrapper<T>> {};
template <BoundClass T>
struct Standard<std::reference_wrapper<T>> {
    static constexpr Hint hint{typeid(T)};
    static Value to(std::reference_wrapper<T> object) { return borrowed_value(std::addressof(object.get())); }
    static std::reference_wrapper<T> from(const Value& value) {
        if (value.is_none()) mismatch("an object", value);
        return *Standard<T*>::from(value);
    }
};

template <class T>
struct Standard<std::weak_ptr<T>> {
    static constexpr Hint hint{typeid(T)};
    static Value to(const std::weak_ptr<T>& object) {
        const std::shared_ptr<void> alive = std::const_pointer_cast<std::remove_const_t<T>>(object.lock());
        return instance_value<T>(std::make_shared<std::weak_ptr<void>>(alive), Instance::Hold::weak);
    }
    static std::weak_ptr<T> from(const Value& value) {
        return std::static_pointer_cast<T>(watch_instance(value, typeid(T), std::is_const_v<T>).lock());
    }
};

template <class T, class Destroy>
struct Standard<std::unique_ptr<T, Destroy>> {
    using Owner = std::unique_ptr<T, Destroy>;
    using Direct = std::unique_ptr<T>;
    static constexpr Hint hint{typeid(T)};
    static Value to(Owner&& object) {
        if constexpr (std::is_same_v<Owner, Direct> && !std::is_const_v<T>) {
            return object == nullptr ? Value() : shared_value(own(object.release()));
        } else {
            return shared_value(std::shared_ptr<T>(std::move(object)));
        }
    }
    static Value to(const Owner& /*object*/) {
        static_assert(never<Owner>, "A std::unique_ptr cannot be copied. Pass std::move(owner) or std::ref(*owner)");
        return {};
    }
    static Owner from(const Value& /*value*/) {
        static_assert(never<Owner>,
                      "Only a host function's own parameter can be a std::unique_ptr. Ask for a std::shared_ptr");
        return {};
    }
};

// The letter of the module `struct` for such items, or zero if it has none.
template <class Item>
constexpr char format_of() {
    if (std::is_same_v<Item, bool>) return '?';
    if (std::is_same_v<Item, float>) return 'f';
    if (std::is_same_v<Item, double>) return 'd';
    if (std::is_same_v<Item, std::byte> || std::is_same_v<Item, char>) return 'B';
    if (!std::is_integral_v<Item>) return 0;
    if (sizeof(Item) == sizeof(std::int8_t)) return std::is_signed_v<Item> ? 'b' : 'B';
    if (sizeof(Item) == sizeof(std::int16_t)) return std::is_signed_v<Item> ? 'h' : 'H';
    if (sizeof(Item) == sizeof(std::int32_t)) return std::is_signed_v<Item> ? 'i' : 'I';
    if (sizeof(Item) == sizeof(std::int64_t)) return std::is_signed_v<Item> ? 'q' : 'Q';
    return 0;
}

template <class Item, std::size_t extent>
struct Standard<std::span<Item, extent>> : Unsupported<std::span<Item, extent>> {};
template <class Item, std::size_t extent>
requires(format_of<std::remove_const_t<Item>>() != 0) struct Standard<std::span<Item, extent>> {
    using Direct = std::span<Item, extent>;
    static constexpr char format = format_of<std::remove_const_t<Item>>();
    static constexpr Hint hint{"memoryview", std::is_const_v<Item> ? "ReadableBuffer" : "WriteableBuffer"};
    static Value to(Direct items) {
        void* const data = const_cast<std::remove_const_t<Item>*>(items.data());
        return {std::in_place, Span{data, items.size(), format, std::is_const_v<Item>}};
    }
    static Direct from(const Value& /*value*/) {
        static_assert(never<Direct>, "Only a host function's own parameter can be a std::span. Ask for a std::vector");
        std::terminate();
    }
};

// A Module may also bind this or an array as a class, and then a function may take its instances.
template <class Whole, class Item = typename Whole::value_type>
struct ConvertSet {
    static constexpr bool may_be_bound = true;
    static constexpr int levels = 1 + levels_of<Item>;
    static constexpr Hint hint{"set", hints_of<Item>};
    static Value to(const Whole& items) { return {std::in_place, Set{Value::List(items.begin(), items.end())}}; }
    static Whole from(const Value& value) {
        if (value.find<Instance>() != nullptr) return ConvertClass<Whole>::from(value);
        Whole items;
        for (const Value& item : items_of(value)) items.insert(item.as<Item>());
        return items;
    }
};
template <class Item, class... Rest>
struct Standard<std::set<Item, Rest...>> : ConvertSet<std::set<Item, Rest...>> {};
template <class Item, class... Rest>
struct Standard<std::unordered_set<Item, Rest...>> : ConvertSet<std::unordered_set<Item, Rest...>> {};

template <class Item, std::size_t size>
struct Standard<std::array<Item, size>> {
    using Whole = std::array<Item, size>;
    static constexpr bool may_be_bound = true;
    static constexpr int levels = 1 + levels_of<Item>;
    static constexpr Hint hint{"list", hints_of<Item>};
    static Value to(const Whole& items) { return {std::in_place, Value::List(items.begin(), items.end())}; }
    static Whole from(const Value& value) {
        if (value.find<Instance>() != nullptr) return ConvertClass<Whole>::from(value);
        const Value::List& given = items_of(value);
        check_count(given, size);
        if constexpr (std::is_default_constructible_v<Item>) {
            Whole items{};
            std::ranges::transform(given, items.begin(), [](const Value& item) { return item.as<Item>(); });
            return items;
        } else {
            return from_items(given, std::make_index_sequence<size>());
        }
    }

private:
    template <std::size_t... indices>
    static Whole from_items(const Value::List& given, std::index_sequence<indices...> /*all*/) {
        return {given[indices].template as<Item>()...};
    }
};

template <class Duration>
Value time_value(Duration duration, bool is_date) {
    using namespace std::chrono;
    const bool fits = abs(duration_cast<std::chrono::duration<double>>(duration)) < seconds::max();
    if (!fits) throw Error("OverflowError", "the duration is too long for Python");
    const auto whole = duration_cast<seconds>(duration);
    return {std::in_place, Time{is_date, whole.count(), duration_cast<nanoseconds>(duration - whole).count()}};
}

template <class Duration>
Duration duration_in(const Value& value, bool is_date) {
    using namespace std::chrono;
    using Rough = duration<double>;
    const Time time = time_in(value, is_date);
    const seconds whole(time.seconds);
    const nanoseconds rest(time.nanoseconds);
    const Rough rough = Rough(whole) + Rough(rest);
    if (rough < Rough(Duration::min()) || rough >= Rough(Duration::max()))
        throw Error("OverflowError", "the time does not fit the host's type");
    return duration_cast<Duration>(whole) + duration_cast<Duration>(rest);
}

template <class Count, class Period>
struct Standard<std::chrono::duration<Count, Period>> {
    using Duration = std::chrono::duration<Count, Period>;
    static constexpr Hint hint{"datetime.timedelta", "datetime.timedelta | float"};
    static Value to(Duration duration) { return time_value(duration, false); }
    static Duration from(const Value& value) { return duration_in<Duration>(value, false); }
};

// Only the system's clock has a calendar. The time of another is a timedelta from its start.
template <class Clock, class Duration>
struct Standard<std::chrono::time_point<Clock, Duration>> {
    using Point = std::chrono::time_point<Clock, Duration>;
    static constexpr bool is_date = std::is_same_v<Clock, std::chrono::system_clock>;
    static constexpr Hint hint{is_date ? "datetime.datetime" : "datetime.timedelta"};
    static Value to(Point point) { return time_value(point.time_since_epoch(), is_date); }
    static Point from(const Value& value) { return Point(duration_in<Duration>(value, is_date)); }
};

template <>
struct Standard<std::filesystem::path> {
    static constexpr int levels = 0;
    static constexpr Hint hint{"pathlib.Path", "str | os.PathLike[str]"};
    static Value to(const std::filesystem::path& path) { return {std::in_place, Path{path.native()}}; }
    static std::filesystem::path from(const Value& value) { return path_in(value); }
};

}  // namespace detail

template <class T>
struct Convert : detail::Standard<T> {};

template <class T>
struct Convert<std::shared_ptr<T>> {
    static constexpr detail::Hint hint{typeid(T)};
    static Value to(const std::shared_ptr<T>& object) { return detail::shared_value(object); }
    static std::shared_ptr<T> from(const Value& value) {
        return std::static_pointer_cast<T>(detail::share_instance(value, typeid(T), std::is_const_v<T>));
    }
};

template <>
struct Convert<Value> {
    static Value from(const Value& value) { return value; }
};

template <>
struct Convert<Value::None> : detail::Verbatim<Value::None> {
    static constexpr detail::Hint hint{"None"};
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
    using Direct = bool;
    static constexpr detail::Hint hint{"bool"};
    static bool from(const Value& value) { return detail::expect<bool>(value, "a bool"); }
};

template <class Integer>
requires std::is_integral_v<Integer>
struct Convert<Integer> {
    using Direct = Integer;
    static constexpr detail::Hint hint{"int"};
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
    using Direct = Real;
    static constexpr detail::Hint hint{"float"};
    static Value to(Real number) { return {std::in_place, static_cast<double>(number)}; }
    static Real from(const Value& value) {
        if (const auto* number = value.find<double>()) return static_cast<Real>(*number);
        return static_cast<Real>(detail::to_unusual_real(value));
    }
};

// Text is UTF-8.
template <>
struct Convert<std::string> : detail::Verbatim<std::string> {
    using Direct = std::string;
    static constexpr detail::Hint hint{"str"};
    static std::string from(const Value& value) { return detail::expect<std::string>(value, "a str"); }
};
template <>
struct Convert<std::string_view> {
    using Direct = std::string_view;
    static constexpr detail::Hint hint{"str"};
    static Value to(std::string_view text) { return {std::in_place, std::string(text)}; }
};
template <>
struct Convert<const char*> {
    using Direct = const char*;
    static constexpr detail::Hint hint{"str"};
    static Value to(const char* text) { return text == nullptr ? Value() : Value(std::in_place, std::string(text)); }
};
template <>
struct Convert<char*> : Convert<const char*> {};

template <>
struct Convert<Bytes> : detail::Verbatim<Bytes> {
    static constexpr detail::Hint hint{"bytes"};
    static Bytes from(const Value& value) { return detail::expect<Bytes>(value, "bytes"); }
};
template <>
struct Convert<BigInt> : detail::Verbatim<BigInt> {
    static constexpr detail::Hint hint{"int"};
};
template <>
struct Convert<Value::Tuple> : detail::Verbatim<Value::Tuple> {};
template <>
struct Convert<Value::Dict> : detail::Verbatim<Value::Dict> {
    static Value::Dict from(const Value& value) { return detail::expect<Value::Dict>(value, "a dict"); }
};
template <>
struct Convert<AnyChannel> : detail::Verbatim<AnyChannel> {
    static constexpr detail::Hint hint{"csp.Channel[Any]"};
    static AnyChannel from(const Value& value) { return detail::expect<AnyChannel>(value, "a channel"); }
};
template <>
struct Convert<Object> : detail::Verbatim<Object> {
    static constexpr int levels = 0;
    static Object from(const Value& value) { return detail::expect<Object>(value, "a live object"); }
};

template <class T>
struct Convert<std::vector<T>> {
    static constexpr detail::Hint hint{"list", detail::hints_of<T>};
    static constexpr int levels = 1 + detail::levels_of<T>;
    static Value to(const std::vector<T>& items) { return {std::in_place, Value::List(items.begin(), items.end())}; }
    static Value to(std::vector<T>&& items) requires detail::gives_ownership<T> {
        return {std::in_place, Value::List(std::move_iterator(items.begin()), std::move_iterator(items.end()))};
    }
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
    static constexpr detail::Hint hint{"|", detail::hints_of<T, void>};
    static constexpr int levels = detail::levels_of<T>;
    static Value to(const std::optional<T>& maybe) { return maybe ? Value(*maybe) : Value(); }
    static std::optional<T> from(const Value& value) {
        return value.is_none() ? std::nullopt : std::optional<T>(value.as<T>());
    }
};

// Becomes the first alternative that accepts the value.
template <class... Choices>
struct Convert<std::variant<Choices...>> {
    static constexpr detail::Hint hint{"|", detail::hints_of<Choices...>};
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
