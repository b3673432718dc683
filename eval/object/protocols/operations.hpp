// What Python's operators and protocols do, for values of any type. Any of these may run Python code.
#pragma once

#include "eval/object/core/errors.hpp"
#include "eval/object/core/vector.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

// Calls.
New<> call_with(Context& cx, Value callable, const Args& args);
// Calls with `first` put before the arguments.
New<> call_with_first(Context& cx, Value callable, Value first, const Args& args);
// `*positional, **keywords` as Args. `keywords` may be null.
class SpreadArguments {
public:
    Status fill(Context& cx, Values positional, Dict* keywords);

    Args args;

private:
    Ref<Tuple> names_;
    Vector<Ref<>> values_;
};
// callable(*positional, **keywords). `keywords` may be null.
New<> call_unpacked(Context& cx, Value callable, Values positional, Dict* keywords);
template <class... Arguments>
New<> call(Context& cx, Value callable, const Arguments&... arguments) {
    const Value values[] = {Value(arguments)..., Value()};
    return call_with(cx, callable, {values, sizeof...(Arguments)});
}
// The first value is the receiver. Makes no bound method.
New<> call_method_with(Context& cx, Str& name, const Args& args);
template <class... Arguments>
New<> call_method(Context& cx, Value self, Str& name, const Arguments&... arguments) {
    const Value values[] = {self, Value(arguments)...};
    return call_method_with(cx, name, {values, 1 + sizeof...(Arguments)});
}
// A call's keyword arguments as a new dict.
New<Dict> keywords_to_dict(Context& cx, const Args& args);
inline bool is_callable(Value value) { return type_of(value).slots.call != nullptr; }

// Attributes. A name need not be interned, but is faster so.
Result<Str*> attribute_name(Context& cx, Value name);  // TypeError unless it is a str
New<> get_attribute(Context& cx, Value object, Str& name);
New<> find_attribute(Context& cx, Value object, Str& name);               // empty in place of AttributeError
Status set_attribute(Context& cx, Value object, Str& name, Value value);  // an empty value deletes
// A special method, looked up on the type and bound to the object. Empty if there is none.
New<> find_special(Context& cx, Value object, Str& name);
// Calls what was found on the type of `self` as its method.
New<> call_found(Context& cx, Value found, Value self, const Args& args = {});
// Applies `__get__` to what was found on `owner`. The instance is empty for the class itself.
New<> bind_found(Context& cx, Value found, Value instance, Type& owner);
// The slots of `object` itself.
New<> generic_get_attribute(Context& cx, Value object, Str& name);
New<> generic_find_attribute(Context& cx, Value object, Str& name);  // empty if absent
Status generic_set_attribute(Context& cx, Value object, Str& name, Value value);

// Truth, comparison and hashing.
Result<bool> is_true_slowly(Context& cx, Value value);
inline Result<bool> is_true(Context& cx, Value value) {
    if (value.is_bool()) return value == true_value;
    return is_true_slowly(cx, value);
}
New<> compare(Context& cx, Value left, Value right, CompareOp op);
Result<bool> compare_truth_by_type(Context& cx, Value left, Value right, CompareOp op);
SKERRY_INLINE Result<bool> compare_truth(Context& cx, Value left, Value right, CompareOp op) {
    if (Value::is_small_pair(left, right)) return holds(op, left.bits(), right.bits());
    return compare_truth_by_type(cx, left, right, op);
}
// As containers compare their items: identical values are equal.
inline Result<bool> same_or_equal(Context& cx, Value left, Value right) {
    if (left == right) return true;
    return compare_truth(cx, left, right, CompareOp::equal);
}
Result<std::int64_t> hash_by_type(Context& cx, Value value);
SKERRY_INLINE Result<std::int64_t> hash_of(Context& cx, Value value) {
    if (value.is_small()) return valid_hash(value.as_small());
    if (is_exactly<Str>(value)) return value.as<Str>().hash();
    return hash_by_type(cx, value);
}
// Python's id().
// Most ints take a place in the gap between addresses and floats, so that their ids are small ints too.
inline std::uint64_t identity_of(Value value) {
    constexpr std::uint64_t half = std::uint64_t{1} << 47;
    const bool is_short = value.is_small() && static_cast<std::uint64_t>(value.as_small()) + half < 2 * half;
    return is_short ? 3 * half + value.as_small() : value.bits();
}

// Text. These may give an instance of a subclass of str.
New<Str> to_repr(Context& cx, Value value);
New<Str> to_str(Context& cx, Value value);
New<Str> to_ascii(Context& cx, Value value);
New<Str> format_value(Context& cx, Value value, Str& specification);

// "name(a, b, key=c)". `keywords` may be null.
New<Str> represent_call(Context& cx, const Str& name, Values arguments, const Dict* keywords);

// Lets a container's repr notice that it contains itself.
class ReprGuard {
public:
    ReprGuard(Context& cx, Value container);
    ReprGuard(const ReprGuard&) = delete;
    ReprGuard& operator=(const ReprGuard&) = delete;
    ~ReprGuard();

    [[nodiscard]] bool repeated() const;

private:
    Context& cx_;
    Value container_;
    ReprGuard* outer_;
};

// Arithmetic.
New<> binary_op(Context& cx, BinaryOp op, Value left, Value right);
New<> in_place_op(Context& cx, BinaryOp op, Value left, Value right);
New<> unary_op(Context& cx, UnaryOp op, Value operand);
New<> power(Context& cx, Value base, Value exponent, Value modulus);  // the modulus may be None

Raised raise_unsupported_operands(Context& cx, BinaryOp op, Value left, Value right, bool in_place);
const char* symbol_of(BinaryOp op);
const char* symbol_of(CompareOp op);

// Containers.
Result<Size> length_of(Context& cx, Value container);
Result<Size> length_hint(Context& cx, Value iterable, Size fallback);
New<> get_item(Context& cx, Value container, Value key);
Status set_item(Context& cx, Value container, Value key, Value value);  // an empty value deletes
Result<bool> contains(Context& cx, Value container, Value item);
// Whether it takes integer subscripts, as far as its type tells: it has `__getitem__` and is no dict.
bool is_sequence(Value value);

// Counts a negative subscript from the end. IndexError: "<what> out of range".
inline Result<Size> fit_index(Context& cx, Size index, Size length, const char* what) {
    if (index < 0) index += length;
    if (index < 0 || index >= length) return raise<IndexError>(cx, "{} out of range", what);
    return index;
}
// KeyError(key), even for a tuple.
Raised raise_key_error(Context& cx, Value key);
// For a constructor or `__init__` that takes its call unchecked.
Status refuse_keywords(Context& cx, const Args& args, const Str& callee);

// Iteration.
bool is_iterable(Value value);
New<> iterate(Context& cx, Value iterable);
New<> step_with_checks(Context& cx, Value iterator);
// Empty at the end, or else fails with StopIteration. Checks for interrupts, so that every native loop can be stopped.
SKERRY_INLINE New<> step_iterator(Context& cx, Value iterator) {
    const UnarySlot slot = iterator.is_object() ? iterator.object().type->slots.next : nullptr;
    const bool needs_checks = slot == nullptr || cx.stack_is_low() || cx.breaker.any();
    const UnarySlot step = needs_checks ? step_with_checks : slot;
    return step(cx, iterator);
}
// The same, but StopIteration is caught.
SKERRY_INLINE New<> next_item(Context& cx, Value iterator) {
    New<> item = step_iterator(cx, iterator);
    if (item.failed() && catch_error<StopIteration>(cx)) [[unlikely]]
        return Value();
    return item;
}
// Calls `Status action(Ref<> item)` for each item.
template <class Action>
Status for_each(Context& cx, Value iterable, Action action) {
    const Ref<> iterator = TRY(iterate(cx, iterable));
    while (true) {
        Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return ok;
        TRY(action(std::move(item)));
    }
}

// Classes. These honour `__instancecheck__`, `__subclasscheck__`, tuples and unions.
Result<bool> is_instance(Context& cx, Value value, Value classes);
Result<bool> is_subclass(Context& cx, Value derived, Value classes);
// These do not.
Result<bool> is_plainly_instance(Context& cx, Value value, Value kind);
Result<bool> is_plainly_subclass(Context& cx, Value derived, Value kind);

}  // namespace skerry::py
