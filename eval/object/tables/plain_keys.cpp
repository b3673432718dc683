// The look-ups are in dict.cpp and set.cpp, with the probes.
#include "eval/object/tables/plain_keys.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// These keep the work short, since nothing here looks for interrupts.
constexpr int deepest = 3;
constexpr Size longest = 32;

std::int64_t hash_tuple(Context& cx, const Tuple& tuple, int depth);

SKERRY_INLINE std::int64_t hash_within(Context& cx, Value key, int depth) {
    if (key.is_small()) return valid_hash(key.as_small());
    if (!key.is_object()) return type_of_unboxed(key).slots.hash(cx, key).take();
    const Type* const type = key.object().type;
    if (type == &type_for<Str>) return key.as<Str>().hash();
    if (type == &type_for<Tuple>) return hash_tuple(cx, key.as<Tuple>(), depth);
    return type->slots.hash == type_for<Object>.slots.hash ? hash_identity(key) : not_plain;
}

std::int64_t hash_tuple(Context& cx, const Tuple& tuple, int depth) {
    if (depth == deepest || tuple.size > longest) return not_plain;
    TupleHasher hasher;
    for (const Value item : tuple.values()) {
        const std::int64_t item_hash = hash_within(cx, item, depth + 1);
        if (item_hash == not_plain) return not_plain;
        hasher.add(item_hash);
    }
    return hasher.finish(tuple.size);
}

SKERRY_INLINE Answer answer(bool truth) { return truth ? Answer::yes : Answer::no; }

// Whether its `==` leaves all but instances of its own type to the other operand.
SKERRY_INLINE bool keeps_to_itself(Value value) {
    if (!value.is_object()) return value.is_none();
    const Type* const type = value.object().type;
    return type == &type_for<Str> || type == &type_for<Tuple> || type->slots.compare == type_for<Object>.slots.compare;
}

SKERRY_INLINE bool is_unboxed_number(Value value) { return value.is_small() || value.is_real() || value.is_bool(); }

// Exact, since a small int has fewer bits than a float.
SKERRY_INLINE double as_double(Value number) {
    if (number.is_real()) return number.as_real();
    return number.is_small() ? static_cast<double>(number.as_small()) : static_cast<double>(number == true_value);
}

Answer equal_within(Value left, Value right, int depth);

Answer equal_tuples(const Tuple& left, const Tuple& right, int depth) {
    if (depth == deepest || left.size > longest) return Answer::unsure;
    for (Size index = 0; index < smaller(left.size, right.size); ++index) {
        if (left[index] == right[index]) continue;
        const Answer of_items = equal_within(left[index], right[index], depth + 1);
        if (of_items != Answer::yes) return of_items;
    }
    return answer(left.size == right.size);
}

Answer equal_within(Value left, Value right, int depth) {
    if (is_exactly<Str>(left) && is_exactly<Str>(right)) return answer(left.as<Str>().equals(right.as<Str>()));
    if (is_exactly<Tuple>(left) && is_exactly<Tuple>(right))
        return equal_tuples(left.as<Tuple>(), right.as<Tuple>(), depth);
    if (is_unboxed_number(left) && is_unboxed_number(right)) return answer(as_double(left) == as_double(right));
    // A subclass of str or tuple may have taken object's comparison back, and is still compared by the other.
    const auto is_simple = [](Value value) {
        const bool is_derived = value.is_object() && value.object().type->has(Type::is_class);
        if (is_derived && value.object().type->family != Family::other) return false;
        return is_unboxed_number(value) || keeps_to_itself(value);
    };
    return is_simple(left) && is_simple(right) ? answer(left == right) : Answer::unsure;
}

}  // namespace

std::int64_t plain_hash(Context& cx, Value key) { return hash_within(cx, key, 0); }

Answer plain_equal(Value left, Value right) { return equal_within(left, right, 0); }

}  // namespace skerry::py
