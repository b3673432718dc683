// The built-in functions on values, and the names of the built-in types.
#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/numbers/complex.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/protocols/simulated_hash.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/vm/dispatch/fast_arithmetic.hpp"

namespace skerry::py {
namespace {

// Whether some item's truth is `wanted`.
Result<bool> find_truth(Context& cx, Value iterable, bool wanted) {
    const Ref<> iterator = TRY(iterate(cx, iterable));
    while (true) {
        const Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return false;
        const bool truth = TRY(is_true(cx, item));
        if (truth == wanted) return true;
    }
}

Result<bool> any_is_true(Context& cx, Value iterable) { return find_truth(cx, iterable, true); }

Result<bool> all_are_true(Context& cx, Value iterable) {
    const bool has_false = TRY(find_truth(cx, iterable, false));
    return !has_false;
}

// `min` and `max`. Of items that rank alike, the first wins.
template <CompareOp better>
New<> extreme(Context& cx, Values arguments, Value key, Value fallback) {
    const char* name = better == CompareOp::less ? "min" : "max";
    if (arguments.empty()) return raise<TypeError>(cx, "{} expected at least 1 argument, got 0", name);
    if (arguments.size() > 1 && !fallback.empty())
        return raise<TypeError>(cx, "Cannot specify a default for {}() with multiple positional arguments", name);
    if (arguments.size() == 2 && key.is_none()) {
        const bool second_wins = TRY(compare_truth(cx, arguments[1], arguments[0], better));
        return second_wins ? arguments[1] : arguments[0];
    }
    Ref<> best;
    Ref<> best_rank;
    const auto consider = [&](const Ref<>& item) -> Status {
        Ref<> rank = key.is_none() ? item : TRY(call(cx, key, item));
        const bool wins = best.empty() || TRY(compare_truth(cx, rank, best_rank, better));
        if (!wins) return ok;
        best = item;
        best_rank = std::move(rank);
        return ok;
    };
    if (arguments.size() == 1) {
        TRY(for_each(cx, arguments[0], consider));
    } else {
        for (const Value item : arguments) TRY(consider(item));
    }
    if (!best.empty()) return best;
    if (fallback.empty()) return raise<ValueError>(cx, "{}() arg is an empty sequence", name);
    return fallback;
}

New<> sum(Context& cx, Value iterable, Value start) {
    if (is<Str>(start)) return raise<TypeError>(cx, "sum() can't sum strings [use ''.join(seq) instead]");
    if (is<Bytes>(start) || is<ByteArray>(start))
        return raise<TypeError>(cx, "sum() can't sum {} [use b''.join(seq) instead]", *type_of(start).native);
    Ref<> total = start;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        const Value quick = fast::add(total, item);
        total = quick.empty() ? TRY(binary_op(cx, BinaryOp::add, total, item)) : Ref<>(quick);
        return ok;
    }));
    return total;
}

New<> sorted(Context& cx, Value iterable, Value key, Size reverse) {
    Ref<List> list = TRY(to_list(cx, iterable));
    TRY(list->sort(cx, key, reverse != 0));
    return list;
}

New<> make_iterator(Context& cx, Value source, Value sentinel) {
    if (sentinel.empty()) return iterate(cx, source);
    if (!is_callable(source)) return raise<TypeError>(cx, "iter(v, w): v must be callable");
    return make_callable_iterator(cx, source, sentinel);
}

New<> next_or_default(Context& cx, Value iterator, Value fallback) {
    // With no default, the iterator's own StopIteration is let through, since it may carry a value.
    Ref<> item = TRY(fallback.empty() ? step_iterator(cx, iterator) : next_item(cx, iterator));
    if (!item.empty()) return item;
    if (fallback.empty()) return raise_stop_iteration(cx, none);
    return fallback;
}

New<> absolute(Context& cx, Value number) {
    if (number.is_small()) return make_int(cx, larger(number.as_small(), -number.as_small()));
    if (number.is_real()) return Value::real(__builtin_fabs(number.as_real()));
    return unary_op(cx, UnaryOp::absolute, number);
}

New<> quotient_and_remainder(Context& cx, Value left, Value right) {
    return binary_op(cx, BinaryOp::divmod, left, right);
}

New<> round_number(Context& cx, Value number, Value digits) {
    const Value method = type_of(number).lookup(cx, "__round__"_name);
    if (method.empty()) return raise<TypeError>(cx, "type {} doesn't define __round__ method", type_name(number));
    const Size argument_count = digits.is_none() ? 0 : 1;
    return call_found(cx, method, number, {&digits, argument_count});
}

template <char32_t base>
New<Str> in_base(Context& cx, Value number) {
    const Ref<> integer = TRY(to_index(cx, number));
    return format_int(cx, integer, {.alternate = true, .type = base});
}

Raised raise_not_a_character(Context& cx, Size length) {
    return raise<TypeError>(cx, "ord() expected a character, but string of length {} found", length);
}

Result<Size> code_of(Context& cx, Value given) {
    if (const Str* text = cast<Str>(given)) {
        if (text->length != 1) return raise_not_a_character(cx, text->length);
        return Size{(*text)[0]};
    }
    if (!is<Bytes>(given) && !is<ByteArray>(given))
        return raise<TypeError>(cx, "ord() expected string of length 1, but {} found", type_name(given));
    const Buffer bytes = TRY(Buffer::of(cx, given));
    if (bytes.size() != 1) return raise_not_a_character(cx, bytes.size());
    return static_cast<unsigned char>(*bytes.data());
}

New<Str> character_of(Context& cx, int code) {
    if (code < 0 || code > static_cast<int>(unicode::largest))
        return raise<ValueError>(cx, "chr() arg not in range(0x110000)");
    return make_character(cx, code);
}

New<> get_named(Context& cx, Value object, Value given_name, Value fallback) {
    const auto name = TRY(attribute_name(cx, given_name));
    if (fallback.empty()) return get_attribute(cx, object, *name);
    Ref<> value = TRY(find_attribute(cx, object, *name));
    if (value.empty()) return fallback;
    return value;
}

Result<bool> has_named(Context& cx, Value object, Value given_name) {
    const auto name = TRY(attribute_name(cx, given_name));
    const Ref<> value = TRY(find_attribute(cx, object, *name));
    return !value.empty();
}

Status set_named(Context& cx, Value object, Value given_name, Value value) {
    const auto name = TRY(attribute_name(cx, given_name));
    return set_attribute(cx, object, *name, value);
}

Status delete_named(Context& cx, Value object, Value name) { return set_named(cx, object, name, Value()); }

void define_names(ModuleBuilder& module) {
    module.doc("Built-in functions, types and exceptions.");
    module.add_types<Object, Type, Bool, Int, Float, Complex, Str, Bytes, ByteArray, MemoryView, Tuple, List, Dict, Set,
                     FrozenSet, Range, Slice, Enumerate, Filter, Map, Reversed, Zip, Property, StaticMethod,
                     ClassMethod, Super>();
    module.constant("None", none);
    module.constant("True", true);
    module.constant("False", false);
    module.constant("Ellipsis", ellipsis);
    module.constant("NotImplemented", not_implemented);
    module.constant("__debug__", true);
}

void define_for_iterables(ModuleBuilder& module) {
    module.function("all(iterable, /)", all_are_true);
    module.function("any(iterable, /)", any_is_true);
    module.function("min(*args, key=None, default=<absent>)", extreme<CompareOp::less>);
    module.function("max(*args, key=None, default=<absent>)", extreme<CompareOp::greater>);
    module.function("sum(iterable, /, start=0)", sum);
    module.function("sorted(iterable, /, *, key=None, reverse=False)", sorted);
    module.function("iter(object, sentinel=<absent>, /)", make_iterator);
    module.function("next(iterator, default=<absent>, /)", next_or_default);
}

void define_for_numbers_and_text(ModuleBuilder& module) {
    module.function("abs(x, /)", absolute);
    module.function("divmod(x, y, /)", quotient_and_remainder);
    module.function("pow(base, exp, mod=None)", power);
    module.function("round(number, ndigits=None)", round_number);
    module.function("bin(number, /)", in_base<'b'>);
    module.function("oct(number, /)", in_base<'o'>);
    module.function("hex(number, /)", in_base<'x'>);
    module.function("ord(c, /)", code_of);
    module.function("chr(i, /)", character_of);
}

void define_for_any_object(ModuleBuilder& module) {
    module.function("ascii(obj, /)", to_ascii);
    module.function("repr(obj, /)", to_repr);
    module.function("callable(obj, /)", [](Context&, Value value) { return is_callable(value); });
    module.function("format(value, format_spec='', /)", format_value);
    module.function("hash(obj, /)", [](Context& cx, Value value) -> Result<std::int64_t> {
        const std::int64_t real = TRY(hash_of(cx, value));
        return shown_hash(value, real);
    });
    module.function("id(obj, /)", [](Context&, Value value) { return identity_of(value); });
    module.function("len(obj, /)", length_of);
    module.shortcut(NativeSpec::Shortcut::length);
    module.function("isinstance(obj, class_or_tuple, /)", is_instance);
    module.shortcut(NativeSpec::Shortcut::is_instance);
    module.function("issubclass(cls, class_or_tuple, /)", is_subclass);
    module.function("getattr(object, name, default=<absent>, /)", get_named);
    module.function("hasattr(obj, name, /)", has_named);
    module.function("setattr(obj, name, value, /)", set_named);
    module.function("delattr(obj, name, /)", delete_named);
}

void define_functions(ModuleBuilder& module) {
    define_names(module);
    define_for_iterables(module);
    define_for_numbers_and_text(module);
    define_for_any_object(module);
}

const BuiltinModule builtins_module{"builtins", define_functions};

}  // namespace
}  // namespace skerry::py
