// The built-in functions on values, and the names of the built-in types.
#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/numbers/complex.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/vm/dispatch/fast_arithmetic.hpp"

namespace skerry::py {
namespace {

// Whether some item's truth is `wanted`.
Result<bool> find_truth(Context& cx, Value iterable, bool wanted) {
    for (const Ref<> iterator = TRY(iterate(cx, iterable));;) {
        const Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty() || TRY(is_true(cx, item)) == wanted) return !item.empty();
    }
}

template <CompareOp better>
New<> extreme(Context& cx, Values arguments, Value key, Value fallback) {
    const char* name = better == CompareOp::less ? "min" : "max";
    if (arguments.empty()) return raise<TypeError>(cx, "{} expected at least 1 argument, got 0", name);
    if (arguments.size() > 1 && !fallback.empty())
        return raise<TypeError>(cx, "Cannot specify a default for {}() with multiple positional arguments", name);
    if (arguments.size() == 2 && key.is_none())
        return TRY(compare_truth(cx, arguments[1], arguments[0], better)) ? arguments[1] : arguments[0];
    Ref<> best, best_rank;
    const auto consider = [&](const Ref<>& item) -> Status {
        Ref<> rank = key.is_none() ? item : TRY(call(cx, key, item));
        if (!best.empty() && !TRY(compare_truth(cx, rank, best_rank, better))) return ok;
        best = item;
        best_rank = std::move(rank);
        return ok;
    };
    if (arguments.size() == 1) TRY(for_each(cx, arguments[0], consider));
    for (const Value item : arguments.size() == 1 ? Values() : arguments) TRY(consider(item));
    if (best.empty() && fallback.empty()) return raise<ValueError>(cx, "{}() arg is an empty sequence", name);
    return best.empty() ? fallback : Value(best);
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

template <char32_t base>
New<Str> in_base(Context& cx, Value number) {
    return format_int(cx, TRY(to_index(cx, number)), {.alternate = true, .type = base});
}

Result<Size> code_of(Context& cx, Value text) {
    if (!is<Str>(text) && !is<Bytes>(text) && !is<ByteArray>(text))
        return raise<TypeError>(cx, "ord() expected string of length 1, but {} found", type_name(text));
    const Size length = is<Str>(text) ? text.as<Str>().length : TRY(Buffer::of(cx, text)).size();
    if (length != 1) return raise<TypeError>(cx, "ord() expected a character, but string of length {} found", length);
    return is<Str>(text) ? Size{text.as<Str>()[0]} : *TRY(Buffer::of(cx, text)).data() & 0xff;
}

const BuiltinModule builtins_module{
    "builtins", [](ModuleBuilder& module) {
        module.doc("Built-in functions, types and exceptions.");
        module.add_types<Object, Type, Bool, Int, Float, Complex, Str, Bytes, ByteArray, MemoryView, Tuple, List, Dict,
                         Set, FrozenSet, Range, Slice, Enumerate, Filter, Map, Reversed, Zip, Property, StaticMethod,
                         ClassMethod, Super>();
        module.constant("None", none);
        module.constant("True", true);
        module.constant("False", false);
        module.constant("Ellipsis", ellipsis);
        module.constant("NotImplemented", not_implemented);
        module.constant("__debug__", true);
        module.function("abs(x, /)", [](Context& cx, Value number) -> New<> {
            if (number.is_small()) return make_int(cx, larger(number.as_small(), -number.as_small()));
            if (number.is_real()) return Value::real(__builtin_fabs(number.as_real()));
            return unary_op(cx, UnaryOp::absolute, number);
        });
        module.function("all(iterable, /)", [](Context& cx, Value iterable) -> Result<bool> {
            return !TRY(find_truth(cx, iterable, false));
        });
        module.function("any(iterable, /)", [](Context& cx, Value iterable) { return find_truth(cx, iterable, true); });
        module.function("ascii(obj, /)", to_ascii);
        module.function("repr(obj, /)", to_repr);
        module.function("bin(number, /)", in_base<'b'>);
        module.function("oct(number, /)", in_base<'o'>);
        module.function("hex(number, /)", in_base<'x'>);
        module.function("callable(obj, /)", [](Context&, Value value) { return is_callable(value); });
        module.function("ord(c, /)", code_of);
        module.function("chr(i, /)", [](Context& cx, int code) {
            return code < 0 || code > static_cast<int>(unicode::largest)
                       ? raise<ValueError>(cx, "chr() arg not in range(0x110000)")
                       : make_character(cx, code);
        });
        module.function("divmod(x, y, /)", [](Context& cx, Value left, Value right) {
            return binary_op(cx, BinaryOp::divmod, left, right);
        });
        module.function("pow(base, exp, mod=None)", power);
        module.function("format(value, format_spec='', /)", format_value);
        module.function("hash(obj, /)", hash_of);
        module.function("id(obj, /)", [](Context&, Value value) { return identity_of(value); });
        module.function("len(obj, /)", length_of);
        module.shortcut(NativeSpec::Shortcut::length);
        module.function("isinstance(obj, class_or_tuple, /)", is_instance);
        module.shortcut(NativeSpec::Shortcut::is_instance);
        module.function("issubclass(cls, class_or_tuple, /)", is_subclass);
        module.function("getattr(object, name, default=<absent>, /)",
                        [](Context& cx, Value object, Value name, Value fallback) -> New<> {
                            if (fallback.empty()) return get_attribute(cx, object, *TRY(attribute_name(cx, name)));
                            const Ref<> value = TRY(find_attribute(cx, object, *TRY(attribute_name(cx, name))));
                            return value.empty() ? fallback : Value(value);
                        });
        module.function("hasattr(obj, name, /)", [](Context& cx, Value object, Value name) -> Result<bool> {
            return !TRY(find_attribute(cx, object, *TRY(attribute_name(cx, name)))).empty();
        });
        module.function("setattr(obj, name, value, /)",
                        [](Context& cx, Value object, Value name, Value value) -> Status {
                            return set_attribute(cx, object, *TRY(attribute_name(cx, name)), value);
                        });
        module.function("delattr(obj, name, /)", [](Context& cx, Value object, Value name) -> Status {
            return set_attribute(cx, object, *TRY(attribute_name(cx, name)), {});
        });
        module.function("iter(object, sentinel=<absent>, /)", [](Context& cx, Value source, Value sentinel) -> New<> {
            if (sentinel.empty()) return iterate(cx, source);
            return is_callable(source) ? make_callable_iterator(cx, source, sentinel)
                                       : raise<TypeError>(cx, "iter(v, w): v must be callable");
        });
        module.function("next(iterator, default=<absent>, /)",
                        [](Context& cx, Value iterator, Value fallback) -> New<> {
                            Ref<> item = TRY(fallback.empty() ? step_iterator(cx, iterator) : next_item(cx, iterator));
                            return !item.empty()      ? New<>(item)
                                   : fallback.empty() ? raise_stop_iteration(cx, none)
                                                      : New<>(fallback);
                        });
        module.function("min(*args, key=None, default=<absent>)", extreme<CompareOp::less>);
        module.function("max(*args, key=None, default=<absent>)", extreme<CompareOp::greater>);
        module.function("sum(iterable, /, start=0)", sum);
        module.function("round(number, ndigits=None)", [](Context& cx, Value number, Value digits) -> New<> {
            const Value method = type_of(number).lookup(cx, "__round__"_name);
            if (method.empty())
                return raise<TypeError>(cx, "type {} doesn't define __round__ method", type_name(number));
            return call_found(cx, method, number, {&digits, digits.is_none() ? 0 : 1});
        });
        module.function("sorted(iterable, /, *, key=None, reverse=False)",
                        [](Context& cx, Value iterable, Value key, Size reverse) -> New<> {
                            Ref<List> list = TRY(to_list(cx, iterable));
                            TRY(list->sort(cx, key, reverse != 0));
                            return list;
                        });
    }};

}  // namespace
}  // namespace skerry::py
