// Truth, comparison, hashing, text, containers and iteration, for values of any type.
#include "eval/object/classes/class.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

namespace skerry::py {
namespace {

// For each operator, the one that gives the same answer with the operands exchanged.
constexpr CompareOp swapped[] = {CompareOp::greater,   CompareOp::greater_equal, CompareOp::equal,
                                 CompareOp::not_equal, CompareOp::less,          CompareOp::less_equal};

// Gives not_implemented if the type cannot compare.
SKERRY_INLINE New<> ask_to_compare(Context& cx, Value self, Value other, CompareOp op) {
    const auto slot = type_of(self).slots.compare;
    if (slot == nullptr) return not_implemented;
    return slot(cx, self, other, op);
}

// Apart, so that the usual hash stays a jump to the slot.
[[gnu::noinline]] Result<std::int64_t> hash_after_answering(Context& cx, Value value) {
    TRY(answer_in_native_code(cx, NativePlace::operation));
    return type_of(value).slots.hash(cx, value);
}

SKERRY_INLINE bool strs_hold(const Str& left, const Str& right, CompareOp op) {
    if (is_equality(op)) return left.equals(right) == (op == CompareOp::equal);
    return holds(op, compare_strs(left, right), 0);
}

// A container may hold one long str a million times. The strs are compared first, so they may be borrowed.
[[gnu::noinline]] Result<bool> compare_strs_and_answer(Context& cx, const Str& left, const Str& right, CompareOp op) {
    const bool answer = strs_hold(left, right, op);
    TRY(answer_in_native_code(cx, NativePlace::operation));
    return answer;
}

}  // namespace

Result<bool> is_true_slowly(Context& cx, Value value) {
    if (value.is_small()) return value != Value::small(0);
    if (value.is_none()) return false;
    if (is_exactly<Bytes>(value)) return value.as<Bytes>().size != 0;
    const Slots& slots = type_of(value).slots;
    if (slots.truth != nullptr) return slots.truth(cx, value);
    if (slots.length == nullptr) return true;
    const Size length = TRY(slots.length(cx, value));
    return length > 0;
}

const char* symbol_of(CompareOp op) {
    static constexpr const char* symbols[] = {"<", "<=", "==", "!=", ">", ">="};
    return symbols[static_cast<int>(op)];
}

New<> compare(Context& cx, Value left, Value right, CompareOp op) {
    const bool needs_no_slot = (left.is_real() && right.is_real()) || (left.is_bool() && right.is_bool()) ||
                               (is_exactly<Str>(left) && is_exactly<Str>(right));
    if (needs_no_slot) {
        const bool truth = TRY(compare_truth_by_type(cx, left, right, op));
        return Value::boolean(truth);
    }
    const RecursionGuard guard(cx);
    TRY(guard.check(" in comparison"));
    const Type& left_type = type_of(left);
    const Type& right_type = type_of(right);
    // Each operand is asked in turn. A subclass goes first, so that it can override what its base would say.
    const bool right_first = &left_type != &right_type && right.is_object() && right_type.inherits_from(left_type);
    for (const bool reflected : {right_first, !right_first}) {
        const Value self = reflected ? right : left;
        const Value other = reflected ? left : right;
        const CompareOp asked = reflected ? swapped[static_cast<int>(op)] : op;
        Ref<> answer = TRY(ask_to_compare(cx, self, other, asked));
        if (answer != not_implemented) return answer;
    }
    if (is_equality(op)) return equality_answer(op, left == right);
    return raise<TypeError>(cx, "'{}' not supported between instances of '{}' and '{}'", symbol_of(op), type_name(left),
                            type_name(right));
}

Result<bool> compare_truth_by_type(Context& cx, Value left, Value right, CompareOp op) {
    if (left.is_bool() && right.is_bool()) return holds(op, left.bits(), right.bits());
    if (left.is_real() && right.is_real()) return holds(op, left.as_real(), right.as_real());
    if (is_exactly<Str>(left) && is_exactly<Str>(right)) {
        if (cx.breaker.any()) [[unlikely]]
            return compare_strs_and_answer(cx, left.as<Str>(), right.as<Str>(), op);
        return strs_hold(left.as<Str>(), right.as<Str>(), op);
    }
    if (is_exactly<Tuple>(left) && is_exactly<Tuple>(right)) {
        const RecursionGuard guard(cx);
        TRY(guard.check(" in comparison"));
        const Ref<> answer = TRY(compare_sequences(cx, left.as<Tuple>().values(), right.as<Tuple>().values(), op));
        return is_true(cx, answer);
    }
    const Ref<> answer = TRY(compare(cx, left, right, op));
    return is_true(cx, answer);
}

Result<std::int64_t> hash_by_type(Context& cx, Value value) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " while hashing");
    if (cx.breaker.any()) [[unlikely]]
        return hash_after_answering(cx, value);
    return type_of(value).slots.hash(cx, value);
}

Result<std::int64_t> unhashable(Context& cx, Value self) {
    return raise<TypeError>(cx, "unhashable type: '{}'", type_name(self));
}

New<> iterate_self(Context& /*cx*/, Value self) { return self; }

New<Str> to_repr(Context& cx, Value value) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while getting the repr of an object"));
    return type_of(value).slots.repr(cx, value);
}

New<Str> to_str(Context& cx, Value value) {
    if (is_exactly<Str>(value)) return value.as<Str>();
    if (value.is_small()) return int_to_str(cx, value);
    const RecursionGuard guard(cx);
    TRY(guard.check(" while getting the str of an object"));
    return type_of(value).slots.str(cx, value);
}

New<Str> to_ascii(Context& cx, Value value) {
    Ref<Str> text = TRY(to_repr(cx, value));
    if (text->ascii) return text;
    StrBuilder escaped(cx);
    for (Size index = 0; index < text->length; ++index) {
        const char32_t character = (*text)[index];
        if (character < 0x80) {
            TRY(escaped.append(character));
        } else {
            TRY(escaped.append_escape(character));
        }
    }
    return escaped.finish();
}

New<Str> format_value(Context& cx, Value value, Str& specification) {
    if (specification.length == 0 && (is_exactly<Str>(value) || value.is_small() || value.is_real())) {
        return to_str(cx, value);
    }
    const Value formatter = type_of(value).lookup(cx, "__format__"_name);
    if (formatter.empty()) return raise<TypeError>(cx, "Type {} doesn't define __format__", type_name(value));
    const Value argument = specification;
    Ref<> text = TRY(call_found(cx, formatter, value, {&argument, 1}));
    if (!is<Str>(text)) return raise<TypeError>(cx, "__format__ must return a str, not {}", type_name(text));
    return Ref<Str>::from(std::move(text));
}

ReprGuard::ReprGuard(Context& cx, Value container)
    : cx_(cx), container_(container), outer_(std::exchange(cx.reprs, this)) {}

ReprGuard::~ReprGuard() { cx_.reprs = outer_; }

bool ReprGuard::repeated() const {
    for (const ReprGuard* guard = outer_; guard != nullptr; guard = guard->outer_) {
        if (guard->container_ == container_) return true;
    }
    return false;
}

Result<Size> length_of(Context& cx, Value container) {
    if (const auto slot = type_of(container).slots.length) return slot(cx, container);
    return raise<TypeError>(cx, "object of type '{}' has no len()", type_name(container));
}

Result<Size> length_hint(Context& cx, Value iterable, Size fallback) {
    if (const auto slot = type_of(iterable).slots.length) {
        Result<Size> length = slot(cx, iterable);
        if (!length.failed() || !catch_error<TypeError>(cx)) return length;
    }
    const Ref<> method = TRY(find_special(cx, iterable, "__length_hint__"_name));
    if (method.empty()) return fallback;
    New<> answer = call(cx, method);
    if (answer.failed() && catch_error<TypeError>(cx)) return fallback;
    const Ref<> hint = TRY(answer);
    if (hint == not_implemented) return fallback;
    if (!is_int(hint)) return raise<TypeError>(cx, "__length_hint__ must be an integer, not {}", type_name(hint));
    const Size size = TRY(to_int64(cx, hint));
    if (size < 0) return raise<ValueError>(cx, "__length_hint__() should return >= 0");
    return size;
}

New<> get_item(Context& cx, Value container, Value key) {
    if (const auto slot = type_of(container).slots.get_item) return slot(cx, container, key);
    if (!is<Type>(container)) return raise<TypeError>(cx, "'{}' object is not subscriptable", type_name(container));
    if (container == type_for<Type>) return make_generic_alias(cx, container, key);
    const Ref<> method = TRY(find_attribute(cx, container, "__class_getitem__"_name));
    if (method.empty() || method.is_none()) {
        return raise<TypeError>(cx, "type '{}' is not subscriptable", container.as<Type>());
    }
    return call(cx, method, key);
}

Status set_item(Context& cx, Value container, Value key, Value value) {
    if (const auto slot = type_of(container).slots.set_item) return slot(cx, container, key, value);
    if (!value.empty()) {
        return raise<TypeError>(cx, "'{}' object does not support item assignment", type_name(container));
    }
    const bool by_index = is_sequence(container) && has_index(key);
    return raise<TypeError>(cx, "'{}' object {} support item deletion", type_name(container),
                            by_index ? "doesn't" : "does not");
}

Result<bool> contains(Context& cx, Value container, Value item) {
    if (const auto slot = type_of(container).slots.contains) return slot(cx, container, item);
    New<> started = iterate(cx, container);
    if (started.failed() && catch_error<TypeError>(cx)) {
        return raise<TypeError>(cx, "argument of type '{}' is not iterable", type_name(container));
    }
    const Ref<> iterator = TRY(started);
    while (true) {
        const Ref<> candidate = TRY(next_item(cx, iterator));
        if (candidate.empty()) return false;
        if (TRY(same_or_equal(cx, candidate, item))) return true;
    }
}

bool is_sequence(Value value) {
    const Type& type = type_of(value);
    return type.slots.get_item != nullptr && !type.native->has(Type::matches_mapping) &&
           !type.native->has(Type::keyed_only);
}

bool is_iterable(Value value) { return type_of(value).slots.iterate != nullptr || is_sequence(value); }

New<> iterate(Context& cx, Value iterable) {
    if (const auto slot = type_of(iterable).slots.iterate) {
        Ref<> iterator = TRY(slot(cx, iterable));
        if (type_of(iterator).slots.next != nullptr) return iterator;
        return raise<TypeError>(cx, "iter() returned non-iterator of type '{}'", type_name(iterator));
    }
    if (is_sequence(iterable)) return make_sequence_iterator(cx, iterable);
    return raise<TypeError>(cx, "'{}' object is not iterable", type_name(iterable));
}

New<> step_with_checks(Context& cx, Value iterator) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    const Ref<> held = iterator;
    if (cx.breaker.any()) {
        const bool is_source = type_of(iterator).native->has(Type::endless_source) && cx.items_in_hand == 0;
        TRY(answer_in_native_code(cx, is_source ? NativePlace::endless_source : NativePlace::loop));
    }
    // Only now, since the code that has just run may have changed its class.
    const auto slot = type_of(iterator).slots.next;
    if (slot == nullptr) return raise<TypeError>(cx, "'{}' object is not an iterator", type_name(iterator));
    return slot(cx, iterator);
}

New<Str> represent_call(Context& cx, const Str& name, Values arguments, const Dict* keywords) {
    StrBuilder text(cx);
    TRY(text.append(name));
    TRY(text.append('('));
    std::string_view separator;
    for (const Value argument : arguments) {
        TRY(text.append(separator));
        TRY(text.append_repr(argument));
        separator = ", ";
    }
    if (keywords != nullptr) {
        for (Size position = 0; const Dict::Entry* entry = keywords->next(position);) {
            // Held, since showing one of them may change the dict.
            const Ref<> key = entry->key;
            const Ref<> value = entry->value;
            const Ref<Str> part = TRY(format_str(cx, "{}{}={}", separator, StrOf{key}, Repr{value}));
            TRY(text.append(*part));
            separator = ", ";
        }
    }
    TRY(text.append(')'));
    return text.finish();
}

}  // namespace skerry::py
