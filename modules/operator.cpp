// `_operator`: Python's operators as functions, and the three kinds of getter.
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
        return count += TRY(same_or_equal(cx, item, wanted)) ? 1 : 0, ok;
    }));
    return count;
}

struct Getter : Object {
    void visit(Visitor& visit) { visit(arguments, keywords, paths); }

    Ref<Tuple> arguments;  // as they were given
    Ref<Dict> keywords;    // of a methodcaller; may be empty
    Ref<Tuple> paths;      // of an attrgetter: each argument as a tuple of interned names
};
struct ItemGetter;
struct AttributeGetter;
struct MethodCaller;

New<Getter> make_getter(Context& cx, Type& type, Values arguments) {
    if (arguments.empty()) return raise<TypeError>(cx, "{} expected 1 argument, got 0", *type.name);
    Ref<Getter> made = TRY(make_as<Getter>(cx, type));
    made->arguments = TRY(tuple_from(cx, arguments));
    return made;
}

New<> make_attribute_getter(Context& cx, Type& type, Values names) {
    Ref<Getter> made = TRY(make_getter(cx, type, names));
    const Ref<List> paths = TRY(make<List>(cx));
    for (const Value name : names) {
        if (!is<Str>(name)) return raise<TypeError>(cx, "attribute name must be a string");
        const Ref<> plain = TRY(intern(cx, name.as<Str>()));
        const Ref<Tuple> path = TRY(to_tuple(cx, TRY(call_method(cx, plain, "split"_name, "."_name))));
        for (Ref<>& part : *path) part = TRY(intern(cx, part.as<Str>()));
        TRY(paths->append(cx, path));
    }
    made->paths = TRY(to_tuple(cx, paths));
    return made;
}

New<> make_method_caller(Context& cx, Type& type, Values arguments, Keywords keywords) {
    if (arguments.empty()) return raise<TypeError>(cx, "methodcaller needs at least one argument, the method name");
    if (!is<Str>(arguments[0])) return raise<TypeError>(cx, "method name must be a string");
    Ref<Getter> made = TRY(make_getter(cx, type, arguments));
    made->keywords = keywords.dict;
    return made;
}

Result<Value> only_argument(Context& cx, Value self, const Args& args) {
    TRY(refuse_keywords(cx, args, *type_of(self).name));
    if (args.count == 1) return args.values[0];
    return raise<TypeError>(cx, "{} expected 1 argument, got {}", *type_of(self).name, args.count);
}

New<> follow_path(Context& cx, Value start, Value path) {
    Ref<> object = start;
    for (const Value name : path.as<Tuple>()) object = TRY(get_attribute(cx, object, name.as<Str>()));
    return object;
}

template <Ref<Tuple> Getter::*keys, BinarySlot get>
New<> call_getter(Context& cx, Value self, const Args& args) {
    const Value subject = TRY(only_argument(cx, self, args));
    const Tuple& wanted = *(self.as<Getter>().*keys);
    if (wanted.size == 1) return get(cx, subject, wanted[0]);
    Ref<Tuple> results = TRY(allocate_tuple(cx, wanted.size));
    for (Size index = 0; index < wanted.size; ++index) (*results)[index] = TRY(get(cx, subject, wanted[index]));
    return results;
}

New<> call_method_caller(Context& cx, Value self, const Args& args) {
    const auto& caller = self.as<Getter>();
    const Ref<> method = TRY(get_attribute(cx, TRY(only_argument(cx, self, args)), (*caller.arguments)[0].as<Str>()));
    return call_unpacked(cx, method, caller.arguments->values().after(1), caller.keywords.get());
}

New<Str> represent(Context& cx, Getter& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return format_str(cx, "{}(...)", *self.type);
    return represent_call(cx, *self.type->display_name, self.arguments->values(), self.keywords.get());
}

New<> reduce(Context& cx, Getter& self) {
    if (self.keywords.empty()) return pack(cx, self.type, self.arguments);
    const Ref<Tuple> bound = TRY(pack(cx, self.type, (*self.arguments)[0]));
    return pack(
        cx, call_unpacked(cx, TRY(import_attribute(cx, "functools", "partial")), bound->values(), self.keywords.get()),
        tuple_from(cx, self.arguments->values().after(1)));
}

void define_getter(TypeBuilder& type, decltype(Slots::call) call_slot) {
    type.slots.call = call_slot;
    type.slots.repr = slot<represent>;
    type.method("__reduce__()", reduce);
}

void define_module(ModuleBuilder& module) {
    module.add_types<ItemGetter, AttributeGetter, MethodCaller>();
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
    module.function("call(obj, /, *args, **kwargs)", [](Context& cx, const Args& args) -> New<> {
        if (args.count == 0) return raise<TypeError>(cx, "call expected at least 1 argument, got 0");
        return call_with(cx, args.values[0], args.without_first());
    });
}

const BuiltinType<ItemGetter, Getter> item_getter_type{"operator.itemgetter", [](TypeBuilder& type) {
                                                           type.constructor("(*items)", make_getter);
                                                           define_getter(type,
                                                                         call_getter<&Getter::arguments, get_item>);
                                                       }};
const BuiltinType<AttributeGetter, Getter> attribute_getter_type{
    "operator.attrgetter", [](TypeBuilder& type) {
        type.constructor("(*attrs)", make_attribute_getter);
        define_getter(type, call_getter<&Getter::paths, follow_path>);
    }};
const BuiltinType<MethodCaller, Getter> method_caller_type{"operator.methodcaller", [](TypeBuilder& type) {
                                                               type.constructor("(*args, **kwargs)",
                                                                                make_method_caller);
                                                               define_getter(type, call_method_caller);
                                                           }};
const BuiltinModule operator_module{"_operator", define_module};

}  // namespace
}  // namespace skerry::py
