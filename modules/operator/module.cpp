// `_operator`: Python's operators as functions. The getters add themselves from getters.cpp.
#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

template <BinaryOp op>
void add_arithmetic(ModuleBuilder& module, const char* plain, const char* in_place) {
    module.function(plain, [](Context& cx, Value left, Value right) { return binary_op(cx, op, left, right); });
    module.function(in_place, [](Context& cx, Value left, Value right) { return in_place_op(cx, op, left, right); });
}

template <CompareOp op>
New<> comparison(Context& cx, Value left, Value right) {
    return compare(cx, left, right, op);
}

template <UnaryOp op>
New<> unary(Context& cx, Value operand) {
    return unary_op(cx, op, operand);
}

template <auto add>
New<> concatenate(Context& cx, Value left, Value right) {
    if (!is_sequence(left)) return raise<TypeError>(cx, "'{}' object can't be concatenated", type_name(left));
    return add(cx, BinaryOp::add, left, right);
}

Result<Size> index_of(Context& cx, Value iterable, Value wanted) {
    const Ref<> iterator = TRY(iterate(cx, iterable));
    for (Size index = 0;; ++index) {
        const Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return raise<ValueError>(cx, "sequence.index(x): x not in sequence");
        if (TRY(same_or_equal(cx, item, wanted))) return index;
    }
}

Result<Size> count_of(Context& cx, Value iterable, Value wanted) {
    Size count = 0;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        const bool is_equal = TRY(same_or_equal(cx, item, wanted));
        if (is_equal) ++count;
        return ok;
    }));
    return count;
}

New<> call_first(Context& cx, const Args& args) {
    if (args.count == 0) return raise<TypeError>(cx, "call expected at least 1 argument, got 0");
    return call_with(cx, args.values[0], args.without_first());
}

void define_module(ModuleBuilder& module) {
    module.doc("Python's operators as functions.");
    add_arithmetic<BinaryOp::add>(module, "add(a, b, /)", "iadd(a, b, /)");
    add_arithmetic<BinaryOp::subtract>(module, "sub(a, b, /)", "isub(a, b, /)");
    add_arithmetic<BinaryOp::multiply>(module, "mul(a, b, /)", "imul(a, b, /)");
    add_arithmetic<BinaryOp::true_divide>(module, "truediv(a, b, /)", "itruediv(a, b, /)");
    add_arithmetic<BinaryOp::floor_divide>(module, "floordiv(a, b, /)", "ifloordiv(a, b, /)");
    add_arithmetic<BinaryOp::remainder>(module, "mod(a, b, /)", "imod(a, b, /)");
    add_arithmetic<BinaryOp::power>(module, "pow(a, b, /)", "ipow(a, b, /)");
    add_arithmetic<BinaryOp::shift_left>(module, "lshift(a, b, /)", "ilshift(a, b, /)");
    add_arithmetic<BinaryOp::shift_right>(module, "rshift(a, b, /)", "irshift(a, b, /)");
    add_arithmetic<BinaryOp::bit_and>(module, "and_(a, b, /)", "iand(a, b, /)");
    add_arithmetic<BinaryOp::bit_or>(module, "or_(a, b, /)", "ior(a, b, /)");
    add_arithmetic<BinaryOp::bit_xor>(module, "xor(a, b, /)", "ixor(a, b, /)");
    add_arithmetic<BinaryOp::matrix_multiply>(module, "matmul(a, b, /)", "imatmul(a, b, /)");
    module.function("lt(a, b, /)", comparison<CompareOp::less>);
    module.function("le(a, b, /)", comparison<CompareOp::less_equal>);
    module.function("eq(a, b, /)", comparison<CompareOp::equal>);
    module.function("ne(a, b, /)", comparison<CompareOp::not_equal>);
    module.function("gt(a, b, /)", comparison<CompareOp::greater>);
    module.function("ge(a, b, /)", comparison<CompareOp::greater_equal>);
    module.function("neg(a, /)", unary<UnaryOp::negative>);
    module.function("pos(a, /)", unary<UnaryOp::positive>);
    module.function("abs(a, /)", unary<UnaryOp::absolute>);
    module.function("inv(a, /)", unary<UnaryOp::invert>);
    module.function("invert(a, /)", unary<UnaryOp::invert>);
    module.function("index(a, /)", to_index);
    module.function("truth(a, /)", [](Context&, bool truth) { return truth; });
    module.function("not_(a, /)", [](Context&, bool truth) { return !truth; });
    module.function("is_(a, b, /)", [](Context&, Value left, Value right) { return left == right; });
    module.function("is_not(a, b, /)", [](Context&, Value left, Value right) { return left != right; });
    module.function("concat(a, b, /)", concatenate<binary_op>);
    module.function("iconcat(a, b, /)", concatenate<in_place_op>);
    module.function("contains(a, b, /)", contains);
    module.function("countOf(a, b, /)", count_of);
    module.function("indexOf(a, b, /)", index_of);
    module.function("getitem(a, b, /)", get_item);
    module.function("setitem(a, b, c, /)", set_item);
    module.function("delitem(a, b, /)",
                    [](Context& cx, Value items, Value key) { return set_item(cx, items, key, {}); });
    module.function("length_hint(obj, default=0, /)", length_hint);
    module.function("call(obj, /, *args, **kwargs)", call_first);
}

const BuiltinModule operator_module{"_operator", define_module};

}  // namespace
}  // namespace skerry::py
