// The rare and the failing cases of the conversions in skerry/convert.hpp, which are kept out of the host's own code.
#include <cxxabi.h>

#include <algorithm>
#include <cmath>

#include "runtime/values.hpp"

namespace skerry {
namespace detail {
namespace {

constexpr int bits_per_word = 64;

// Rounds once. The top two words hold more bits than a double, so the rest matter only as to whether any is set.
double nearest_double(std::span<const std::uint64_t> words) {
    while (!words.empty() && words.back() == 0) words = words.first(words.size() - 1);
    if (words.size() < 2) return words.empty() ? 0 : static_cast<double>(words[0]);
    const std::span<const std::uint64_t> rest = words.first(words.size() - 2);
    const bool has_remainder = std::ranges::any_of(rest, [](std::uint64_t word) { return word != 0; });
    const std::uint64_t second = words[rest.size()] | (has_remainder ? 1 : 0);
    const auto top = static_cast<unsigned __int128>(words.back()) << bits_per_word | second;
    return std::scalbln(static_cast<double>(top), static_cast<long>(rest.size()) * bits_per_word);
}

std::string describe(const Value& value) {
    if (const auto* instance = value.find<Instance>()) return name_of_type(*instance->type);
    if (const auto* member = value.find<Enumerator>()) return name_of_type(*member->type);
    if (const auto* object = value.find<Object>()) return object->type_name();
    // In the order of Value::Data.
    constexpr const char* names[] = {"None", "bool",  "int",    "float",   "str",   "bytes", "int",
                                     "list", "tuple", "dict",   "Channel", "",      "",      "function",
                                     "",     "set",   "a time", "a path",  "a span"};
    static_assert(std::size(names) == std::variant_size_v<Value::Data>);
    return names[value.data.index()];
}

bool is_integer_member(const Value& value) {
    const auto* member = value.find<Enumerator>();
    return member != nullptr && member->is_integer;
}

[[noreturn]] void refuse_integer(std::string subject, int bits, bool is_signed) {
    subject += is_signed ? " does not fit a signed integer of " : " does not fit an unsigned integer of ";
    subject += std::to_string(bits);
    subject += " bits";
    throw Error("OverflowError", std::move(subject));
}

}  // namespace

std::string name_of_type(const std::type_info& type) {
    char* const demangled = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
    if (demangled == nullptr) return type.name();
    const std::unique_ptr<char, void (*)(void*)> owner(demangled, std::free);
    return demangled;
}

void mismatch(std::string_view what, const Value& value) {
    throw Error("TypeError", std::string("expected ").append(what).append(", not ").append(describe(value)));
}

std::uint64_t to_unusual_integer(const Value& value, int bits, bool is_signed) {
    if (const bool* truth = value.find<bool>()) return *truth ? 1 : 0;
    if (is_integer_member(value)) return to_unusual_integer(value.find<Enumerator>()->number, bits, is_signed);
    if (const auto* number = value.find<std::int64_t>()) {
        if (!fits_integer(*number, bits, is_signed)) refuse_integer(std::to_string(*number), bits, is_signed);
        return *number;
    }
    const auto& big = expect<BigInt>(value, "an int");
    const bool wants_whole_word = bits == bits_per_word && !is_signed;
    const bool is_one_word = !big.negative && big.magnitude.size() == 1;
    if (!wants_whole_word || !is_one_word) refuse_integer("the int", bits, is_signed);
    return big.magnitude[0];
}

double to_unusual_real(const Value& value) {
    if (value.find<std::int64_t>() != nullptr || value.find<bool>() != nullptr || is_integer_member(value))
        return static_cast<double>(value.as<std::int64_t>());
    const auto& big = expect<BigInt>(value, "a float");
    const double magnitude = nearest_double(big.magnitude);
    if (std::isinf(magnitude)) throw Error("OverflowError", "int too large to convert to float");
    return big.negative ? -magnitude : magnitude;
}

std::int64_t number_of_enumerator(const Value& value, const std::type_info& type) {
    const auto* member = value.find<Enumerator>();
    if (member == nullptr || *member->type != type) mismatch(name_of_type(type), value);
    return member->number;
}

const Object& callable_in(const Value& value) {
    const auto* object = value.find<Object>();
    if (object == nullptr || !Access::state_of(*object).is_callable) mismatch("a callable", value);
    return *object;
}

}  // namespace detail

const Value& Value::operator[](detail::Text wanted) const {
    const std::string_view key = wanted;
    for (const auto& [name, item] : detail::expect<Dict>(*this, "a dict")) {
        const auto* text = name.find<std::string>();
        if (text != nullptr && *text == key) return item;
    }
    throw Error("KeyError", std::string(key));
}

}  // namespace skerry
