// Truth, comparison, text, containers, iteration and class checks, for values of any type.
#include "eval/object/classes/class.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

namespace skerry::py {
namespace {

constexpr CompareOp swapped[] = {CompareOp::greater,   CompareOp::greater_equal, CompareOp::equal,
                                 CompareOp::not_equal, CompareOp::less,          CompareOp::less_equal};

// `__bases__`, if it is a tuple: that is all it takes to pass for a class.
New<Tuple> claimed_bases(Context& cx, Value value) {
    Ref<> bases = TRY(find_attribute(cx, value, "__bases__"_name));
    return Ref<Tuple>::from(is<Tuple>(bases) ? std::move(bases) : Ref<>());
}

Result<bool> claims_to_derive(Context& cx, Value derived, Value base) {
    if (derived == base) return true;
    const RecursionGuard guard(cx);
    TRY(guard.check(" in __issubclass__"));
    const Ref<Tuple> bases = TRY(claimed_bases(cx, derived));
    for (const Value parent : bases.empty() ? Values() : bases->values()) {
        if (TRY(claims_to_derive(cx, parent, base))) return true;
    }
    return false;
}

using ClassCheck = Result<bool> (*)(Context&, Value subject, Value classes);

Result<bool> check_classes(Context& cx, Value subject, Value classes, Str& hook, ClassCheck whole, ClassCheck plain) {
    const RecursionGuard guard(cx);
    TRY(guard.check(&hook == &"__instancecheck__"_name ? " in __instancecheck__" : " in __subclasscheck__"));
    if (const Tuple* members = is<Tuple>(classes)  ? &classes.as<Tuple>()
                               : is<Type>(classes) ? nullptr
                                                   : union_members(classes)) {
        for (const Value member : members->values()) {
            if (TRY(whole(cx, subject, member))) return true;
        }
        return false;
    }
    const Value checker = type_of(classes).lookup(cx, hook);
    if (checker.empty()) return plain(cx, subject, classes);
    return is_true(cx, TRY(call_found(cx, checker, classes, {&subject, 1})));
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
    return slots.length == nullptr || TRY(slots.length(cx, value)) > 0;
}

const char* symbol_of(CompareOp op) {
    static constexpr const char* symbols[] = {"<", "<=", "==", "!=", ">", ">="};
    return symbols[static_cast<int>(op)];
}

New<> compare(Context& cx, Value left, Value right, CompareOp op) {
    if ((left.is_real() && right.is_real()) || (left.is_bool() && right.is_bool()) ||
        (is_exactly<Str>(left) && is_exactly<Str>(right)))
        return Value::boolean(TRY(compare_truth_by_type(cx, left, right, op)));
    const RecursionGuard guard(cx);
    TRY(guard.check(" in comparison"));
    const Type& left_type = type_of(left);
    const Type& right_type = type_of(right);
    const bool right_first = &left_type != &right_type && right.is_object() && right_type.inherits_from(left_type);
    for (const bool reflected : {right_first, !right_first}) {
        const auto slot = type_of(reflected ? right : left).slots.compare;
        if (slot == nullptr) continue;
        Ref<> answer =
            TRY(reflected ? slot(cx, right, left, swapped[static_cast<int>(op)]) : slot(cx, left, right, op));
        if (answer != not_implemented) return answer;
    }
    if (op == CompareOp::equal || op == CompareOp::not_equal)
        return Value::boolean((left == right) == (op == CompareOp::equal));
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
        return is_true(cx, TRY(compare_sequences(cx, left.as<Tuple>().values(), right.as<Tuple>().values(), op)));
    }
    return is_true(cx, TRY(compare(cx, left, right, op)));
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
        TRY(character < 0x80 ? escaped.append(character) : escaped.append_escape(character));
    }
    return escaped.finish();
}

New<Str> format_value(Context& cx, Value value, Str& specification) {
    if (specification.length == 0 && (is_exactly<Str>(value) || value.is_small() || value.is_real()))
        return to_str(cx, value);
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
    if (method.empty() || method.is_none())
        return raise<TypeError>(cx, "type '{}' is not subscriptable", container.as<Type>());
    return call(cx, method, key);
}

Status set_item(Context& cx, Value container, Value key, Value value) {
    if (const auto slot = type_of(container).slots.set_item) return slot(cx, container, key, value);
    if (!value.empty())
        return raise<TypeError>(cx, "'{}' object does not support item assignment", type_name(container));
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
    for (const Ref<> iterator = TRY(started);;) {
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

Result<bool> is_plainly_instance(Context& cx, Value value, Value kind) {
    if (is<Type>(kind)) {
        if (type_of(value).is_subtype_of(kind.as<Type>())) return true;
        const Type& type = type_of(value);
        const bool honest =
            type.slots.get_attribute == generic_get_attribute &&
            (!type.has(Type::is_class) || is_exactly<NativeProperty>(type.lookup(cx, "__class__"_name)));
        if (honest) return false;
    } else if (TRY(claimed_bases(cx, kind)).empty()) {
        return raise<TypeError>(cx, "isinstance() arg 2 must be a type, a tuple of types, or a union");
    }
    const Ref<> claimed = TRY(find_attribute(cx, value, "__class__"_name));
    if (claimed.empty()) return false;
    if (is<Type>(kind)) return is<Type>(claimed) && claimed.as<Type>().is_subtype_of(kind.as<Type>());
    return claims_to_derive(cx, claimed, kind);
}

Result<bool> is_plainly_subclass(Context& cx, Value derived, Value kind) {
    if (is<Type>(derived) && is<Type>(kind)) return derived.as<Type>().is_subtype_of(kind.as<Type>());
    if (TRY(claimed_bases(cx, derived)).empty()) return raise<TypeError>(cx, "issubclass() arg 1 must be a class");
    if (TRY(claimed_bases(cx, kind)).empty()) {
        return raise<TypeError>(cx, "issubclass() arg 2 must be a class, a tuple of classes, or a union");
    }
    return claims_to_derive(cx, derived, kind);
}

Result<bool> is_instance(Context& cx, Value value, Value classes) {
    if (classes == type_of(value)) return true;
    if (is_exactly<Type>(classes)) return is_plainly_instance(cx, value, classes);
    if (is_exactly<Tuple>(classes) && classes.as<Tuple>().size > 0 && classes.as<Tuple>()[0] == type_of(value))
        return true;
    return check_classes(cx, value, classes, "__instancecheck__"_name, is_instance, is_plainly_instance);
}

Result<bool> is_subclass(Context& cx, Value derived, Value classes) {
    if (is_exactly<Type>(classes)) return is_plainly_subclass(cx, derived, classes);
    return check_classes(cx, derived, classes, "__subclasscheck__"_name, is_subclass, is_plainly_subclass);
}

New<Str> represent_call(Context& cx, const Str& name, Values arguments, const Dict* keywords) {
    StrBuilder text(cx);
    TRY(text.append(name));
    TRY(text.append('('));
    std::string_view separator;
    for (const Value argument : arguments) {
        TRY(text.append(std::exchange(separator, ", ")));
        TRY(text.append_repr(argument));
    }
    for (Size position = 0; const Dict::Entry* entry = keywords != nullptr ? keywords->next(position) : nullptr;) {
        const Ref<> key = entry->key, value = entry->value;
        TRY(text.append(*TRY(format_str(cx, "{}{}={}", std::exchange(separator, ", "), StrOf{key}, Repr{value}))));
    }
    TRY(text.append(')'));
    return text.finish();
}

}  // namespace skerry::py
