// The two-way bridge between slots and special methods. Each row of the table names a method and its slot, the
// function that fills the slot of a class by calling the method, and the wrapper that exposes a built-in slot.
#include <cstddef>

#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/simulated_hash.hpp"

namespace skerry::py {
namespace {

// From slots to methods.

// Empty if the type has no such method.
template <class... Arguments>
New<> try_special(Context& cx, Value self, Str& name, const Arguments&... arguments) {
    const Ref<> found = type_of(self).lookup(cx, name);
    if (found.empty()) return found;
    const Value values[] = {self, Value(arguments)...};
    const Args args{values, 1 + sizeof...(Arguments)};
    if (type_of(found).has(Type::binds_as_method)) return call_with(cx, found, args);
    return call_found(cx, found, self, args.without_first());
}

template <class... Arguments>
New<> call_special(Context& cx, Value self, Str& name, const Arguments&... arguments) {
    Ref<> result = TRY(try_special(cx, self, name, arguments...));
    if (result.empty()) return raise_with(cx, type_for<AttributeError>, name);
    return result;
}

New<> call_operator(Context& cx, Value self, Str& name, Value other) {
    Ref<> result = TRY(try_special(cx, self, name, other));
    if (result.empty()) return not_implemented;
    return result;
}

template <NameLiteral name>
New<> class_unary(Context& cx, Value self) {
    return call_special(cx, self, operator""_name<name>());
}

template <NameLiteral name>
New<> class_in_place(Context& cx, Value self, Value other) {
    return call_operator(cx, self, operator""_name<name>(), other);
}

// All classes share the slot `own`, so it is called only once where both operands have it, and must then try both.
// The left's method goes first, unless the right's class derives from the left's and overrides the reflected method.
New<> apply_binary(Context& cx, Value left, Value right, BinaryOp op, BinarySlot own, Str& name, Str& reflected) {
    const Type& left_type = type_of(left);
    const Type& right_type = type_of(right);
    bool try_right = &left_type != &right_type && right_type.slots.binary[op] == own;
    if (left_type.slots.binary[op] == own) {
        if (try_right && right_type.inherits_from(left_type) &&
            right_type.lookup(cx, reflected) != left_type.lookup(cx, reflected)) {
            Ref<> answer = TRY(call_operator(cx, right, reflected, left));
            if (answer != not_implemented) return answer;
            try_right = false;
        }
        Ref<> answer = TRY(call_operator(cx, left, name, right));
        if (answer != not_implemented) return answer;
    }
    if (!try_right) return not_implemented;
    return call_operator(cx, right, reflected, left);
}

template <BinaryOp op, NameLiteral name, NameLiteral reflected>
New<> class_binary(Context& cx, Value left, Value right) {
    Str& method = operator""_name<name>();
    Str& reflected_method = operator""_name<reflected>();
    return apply_binary(cx, left, right, op, class_binary<op, name, reflected>, method, reflected_method);
}

New<> class_modular_power(Context& cx, Value base, Value exponent, Value modulus) {
    if (type_of(base).slots.modular_power != class_modular_power) return not_implemented;
    return call_special(cx, base, "__pow__"_name, exponent, modulus);
}

template <NameLiteral name>
New<Str> class_text(Context& cx, Value self) {
    Ref<> text = TRY(call_special(cx, self, operator""_name<name>()));
    if (!is<Str>(text)) {
        return raise<TypeError>(cx, "{} returned non-string (type {})", operator""_name<name>(), type_name(text));
    }
    return Ref<Str>::from(std::move(text));
}

New<> class_call(Context& cx, Value self, const Args& args) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while calling a Python object"));
    return call_found(cx, type_of(self).lookup(cx, "__call__"_name).or_none(), self, args);
}

New<> class_get_attribute(Context& cx, Value self, Str& name) {
    New<> value = call_special(cx, self, "__getattribute__"_name, name);
    if (!value.failed()) return value;
    const bool has_hook = !type_of(self).lookup(cx, "__getattr__"_name).empty();
    if (!has_hook || !catch_error<AttributeError>(cx)) return Raised{};
    return call_getattr_hook(cx, self, name);
}

Status store_special(Context& cx, Value self, Str& setter, Str& deleter, Value key, Value value) {
    if (value.empty()) {
        TRY(call_special(cx, self, deleter, key));
    } else {
        TRY(call_special(cx, self, setter, key, value));
    }
    return ok;
}

Status class_set_attribute(Context& cx, Value self, Str& name, Value value) {
    return store_special(cx, self, "__setattr__"_name, "__delattr__"_name, name, value);
}

Status class_descriptor_set(Context& cx, Value self, Value instance, Value value) {
    return store_special(cx, self, "__set__"_name, "__delete__"_name, instance, value);
}

Status class_set_item(Context& cx, Value self, Value key, Value value) {
    return store_special(cx, self, "__setitem__"_name, "__delitem__"_name, key, value);
}

New<> class_descriptor_get(Context& cx, Value self, Value instance, Value owner) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<> method = type_of(self).lookup(cx, "__get__"_name).or_none();
    return call(cx, method, self, instance.or_none(), owner.or_none());
}

Result<std::int64_t> class_hash(Context& cx, Value self) {
    const Ref<> hash = TRY(call_special(cx, self, "__hash__"_name));
    if (!is_int(hash)) return raise<TypeError>(cx, "__hash__ method should return an integer");
    std::int64_t number = 0;
    const std::int64_t shown = int_fits(hash, number) ? valid_hash(number) : hash_int(hash);
    return interp::current_simulation() == nullptr ? shown : resolve_alias(shown);
}

New<> class_compare(Context& cx, Value self, Value other, CompareOp op) {
    Str* const names[] = {&"__lt__"_name, &"__le__"_name, &"__eq__"_name,
                          &"__ne__"_name, &"__gt__"_name, &"__ge__"_name};
    return call_operator(cx, self, *names[static_cast<int>(op)], other);
}

Result<bool> class_truth(Context& cx, Value self) {
    const Ref<> truth = TRY(call_special(cx, self, "__bool__"_name));
    if (!truth.is_bool()) return raise<TypeError>(cx, "__bool__ should return bool, returned {}", type_name(truth));
    return truth == true_value;
}

Result<Size> class_length(Context& cx, Value self) {
    const Ref<> answer = TRY(call_special(cx, self, "__len__"_name));
    const Ref<> length = TRY(to_index(cx, answer));
    if (int_sign(length) < 0) return raise<ValueError>(cx, "__len__() should return >= 0");
    return to_repeat_count(cx, length);
}

New<> class_get_item(Context& cx, Value self, Value key) { return call_special(cx, self, "__getitem__"_name, key); }

Result<bool> class_contains(Context& cx, Value self, Value item) {
    if (type_of(self).lookup(cx, "__contains__"_name).is_none()) {
        return raise<TypeError>(cx, "'{}' object is not a container", type_name(self));
    }
    const Ref<> answer = TRY(call_special(cx, self, "__contains__"_name, item));
    return is_true(cx, answer);
}

New<> class_iterate(Context& cx, Value self) {
    if (type_of(self).lookup(cx, "__iter__"_name).is_none()) {
        return raise<TypeError>(cx, "'{}' object is not iterable", type_name(self));
    }
    return call_special(cx, self, "__iter__"_name);
}

Status class_finalize(Context& cx, Value self) {
    const Ref<> method = type_of(self).lookup(cx, "__del__"_name);
    if (!method.empty() && call_found(cx, method, self).failed()) report_unraisable(cx, method);
    return ok;
}

// From methods to slots. `spec.function` is the slot.

template <class Slot>
Slot slot_in(const NativeSpec& spec) {
    return reinterpret_cast<Slot>(spec.function);
}

Status expect(Context& cx, const NativeSpec& spec, const Args& args, Size least, Size most) {
    if (args.keywords != nullptr && args.keywords->size > 0) {
        return raise<TypeError>(cx, "wrapper {}() takes no keyword arguments", *spec.name);
    }
    if (args.count >= least && args.count <= most) return ok;
    const Size bound = args.count < least ? least : most;
    const char* limit = "";
    if (least != most) limit = args.count < least ? "at least " : "at most ";
    const char* const plural = bound == 1 ? "" : "s";
    return raise<TypeError>(cx, "expected {}{} argument{}, got {}", limit, bound, plural, args.count);
}

template <class Returned>
New<> wrap_unary(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 0, 0));
    const auto slot = slot_in<Returned (*)(Context&, Value)>(spec);
    return to_python(cx, slot(cx, self));
}

New<> wrap_hash(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 0, 0));
    const auto slot = slot_in<Result<std::int64_t> (*)(Context&, Value)>(spec);
    const std::int64_t real = TRY(slot(cx, self));
    return to_python(cx, shown_hash(self, real));
}

template <class Returned>
New<> wrap_binary(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 1));
    const auto slot = slot_in<Returned (*)(Context&, Value, Value)>(spec);
    return to_python(cx, slot(cx, self, args.values[0]));
}

New<> wrap_reflected(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 1));
    return slot_in<BinarySlot>(spec)(cx, args.values[0], self);
}

template <bool reflected>
New<> wrap_power(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 2));
    const Value base = reflected ? args.values[0] : self;
    const Value exponent = reflected ? self : args.values[0];
    if (args.count == 1 || args.values[1].is_none()) return slot_in<BinarySlot>(spec)(cx, base, exponent);
    const auto slot = spec.owner->slots.modular_power;
    if (slot == nullptr) return not_implemented;
    return slot(cx, base, exponent, args.values[1]);
}

New<> wrap_repeat(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 1));
    const Size times = TRY(to_repeat_count(cx, args.values[0]));
    return slot_in<decltype(Slots::repeat)>(spec)(cx, self, times);
}

template <CompareOp op>
New<> wrap_compare(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 1));
    return slot_in<decltype(Slots::compare)>(spec)(cx, self, args.values[0], op);
}

New<> wrap_next(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 0, 0));
    Ref<> item = TRY(slot_in<UnarySlot>(spec)(cx, self));
    if (item.empty()) return raise_stop_iteration(cx, none);
    return item;
}

New<> wrap_call(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    return slot_in<decltype(Slots::call)>(spec)(cx, self, args);
}

New<> wrap_get_attribute(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 1));
    Str* const name = TRY(attribute_name(cx, args.values[0]));
    return slot_in<decltype(Slots::get_attribute)>(spec)(cx, self, *name);
}

// A method that stores takes two arguments. One that deletes takes one, and gives its slot an empty value.
Value value_to_store(const Args& args) { return args.count == 2 ? args.values[1] : Value(); }

template <int count>
New<> wrap_set_attribute(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, count, count));
    const auto slot = slot_in<decltype(Slots::set_attribute)>(spec);
    // `object.__setattr__` must not get round the checks of a built-in base, such as those that keep `int` immutable.
    if (type_of(self).native->slots.set_attribute != slot) {
        return raise<TypeError>(cx, "can't apply this {} to {} object", *spec.name, type_name(self));
    }
    Str* const name = TRY(attribute_name(cx, args.values[0]));
    return to_python(cx, slot(cx, self, *name, value_to_store(args)));
}

template <int count>
New<> wrap_store(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, count, count));
    const auto slot = slot_in<decltype(Slots::set_item)>(spec);
    return to_python(cx, slot(cx, self, args.values[0], value_to_store(args)));
}

New<> wrap_descriptor_get(Context& cx, const NativeSpec& spec, Value self, const Args& args) {
    TRY(expect(cx, spec, args, 1, 2));
    const Value instance = args.values[0].unless_none();
    const Value owner = args.count == 2 ? args.values[1].unless_none() : Value();
    if (instance.empty() && owner.empty()) return raise<TypeError>(cx, "__get__(None, None) is invalid");
    return slot_in<decltype(Slots::descriptor_get)>(spec)(cx, self, instance, owner);
}

// The rows of one slot are adjacent.
struct Row {
    std::size_t offset;
    ErasedFunction for_class;  // null where classes use another slot for the method
    std::string_view declaration;
    NativeEntry wrapper;  // null if built-in types do not show the method
    Str* name;
};

ErasedFunction& slot_at(Slots& slots, std::size_t offset) {
    return *reinterpret_cast<ErasedFunction*>(reinterpret_cast<char*>(&slots) + offset);
}

template <class Function>
ErasedFunction erased(Function* function) {
    return reinterpret_cast<ErasedFunction>(function);
}

// clang-format off
#define ROW(offset, function, name, parameters, wrapper) {offset, function, name parameters, wrapper, &name ""_name}
#define SLOT(slot, function, ...) ROW(offsetof(Slots, slot), erased(function), __VA_ARGS__)
#define AT(array, op) (offsetof(Slots, array) + static_cast<int>(op) * sizeof(ErasedFunction))
#define UNARY(offset, name) ROW(offset, erased(class_unary<name>), name, "()", wrap_unary<New<>>)
#define BINARY_WITH(op, word, parameters, forward, backward) \
    ROW(AT(binary, BinaryOp::op), erased(class_binary<BinaryOp::op, "__" word "__", "__r" word "__">), "__" word "__", parameters, forward), \
    ROW(AT(binary, BinaryOp::op), erased(class_binary<BinaryOp::op, "__" word "__", "__r" word "__">), "__r" word "__", parameters, backward)
#define IN_PLACE(op, word) ROW(AT(in_place, BinaryOp::op), erased(class_in_place<"__i" word "__">), "__i" word "__", "(value, /)", wrap_binary<New<>>)
#define BINARY(op, word) BINARY_WITH(op, word, "(value, /)", wrap_binary<New<>>, wrap_reflected), IN_PLACE(op, word)
#define COMPARE(op, name) SLOT(compare, class_compare, name, "(value, /)", wrap_compare<CompareOp::op>)

const Row rows[] = {
    SLOT(repr, class_text<"__repr__">, "__repr__", "()", wrap_unary<New<Str>>),
    SLOT(hash, class_hash, "__hash__", "()", wrap_hash),
    SLOT(call, class_call, "__call__", "(*args, **kwargs)", wrap_call),
    SLOT(str, class_text<"__str__">, "__str__", "()", wrap_unary<New<Str>>),
    SLOT(get_attribute, class_get_attribute, "__getattribute__", "(name, /)", wrap_get_attribute),
    SLOT(get_attribute, class_get_attribute, "__getattr__", "(name, /)", nullptr),
    SLOT(set_attribute, class_set_attribute, "__setattr__", "(name, value, /)", wrap_set_attribute<2>),
    SLOT(set_attribute, class_set_attribute, "__delattr__", "(name, /)", wrap_set_attribute<1>),
    COMPARE(less, "__lt__"), COMPARE(less_equal, "__le__"), COMPARE(equal, "__eq__"),
    COMPARE(not_equal, "__ne__"), COMPARE(greater, "__gt__"), COMPARE(greater_equal, "__ge__"),
    SLOT(iterate, class_iterate, "__iter__", "()", wrap_unary<New<>>),
    SLOT(next, class_unary<"__next__">, "__next__", "()", wrap_next),
    SLOT(descriptor_get, class_descriptor_get, "__get__", "(instance, owner=None, /)", wrap_descriptor_get),
    SLOT(descriptor_set, class_descriptor_set, "__set__", "(instance, value, /)", wrap_store<2>),
    SLOT(descriptor_set, class_descriptor_set, "__delete__", "(instance, /)", wrap_store<1>),
    SLOT(finalize, class_finalize, "__del__", "()", wrap_unary<Status>),
    SLOT(truth, class_truth, "__bool__", "()", wrap_unary<Result<bool>>),
    SLOT(length, class_length, "__len__", "()", wrap_unary<Result<Size>>),
    SLOT(get_item, class_get_item, "__getitem__", "(key, /)", wrap_binary<New<>>),
    SLOT(set_item, class_set_item, "__setitem__", "(key, value, /)", wrap_store<2>),
    SLOT(set_item, class_set_item, "__delitem__", "(key, /)", wrap_store<1>),
    SLOT(contains, class_contains, "__contains__", "(key, /)", wrap_binary<Result<bool>>),
    UNARY(offsetof(Slots, await), "__await__"), UNARY(offsetof(Slots, async_iterate), "__aiter__"),
    UNARY(offsetof(Slots, async_next), "__anext__"), UNARY(offsetof(Slots, to_int), "__int__"),
    UNARY(offsetof(Slots, to_float), "__float__"), UNARY(offsetof(Slots, to_index), "__index__"),
    UNARY(AT(unary, UnaryOp::negative), "__neg__"), UNARY(AT(unary, UnaryOp::positive), "__pos__"),
    UNARY(AT(unary, UnaryOp::invert), "__invert__"), UNARY(AT(unary, UnaryOp::absolute), "__abs__"),
    BINARY(add, "add"), BINARY(subtract, "sub"), BINARY(multiply, "mul"), BINARY(true_divide, "truediv"),
    BINARY(floor_divide, "floordiv"), BINARY(remainder, "mod"), BINARY(shift_left, "lshift"),
    BINARY(shift_right, "rshift"), BINARY(bit_and, "and"), BINARY(bit_or, "or"), BINARY(bit_xor, "xor"),
    BINARY(matrix_multiply, "matmul"), BINARY_WITH(divmod, "divmod", "(value, /)", wrap_binary<New<>>, wrap_reflected),
    BINARY_WITH(power, "pow", "(value, mod=None, /)", wrap_power<false>, wrap_power<true>), IN_PLACE(power, "pow"),
    SLOT(modular_power, class_modular_power, "__pow__", "(value, /)", nullptr),
    ROW(offsetof(Slots, concat), nullptr, "__add__", "(value, /)", wrap_binary<New<>>),
    ROW(offsetof(Slots, concat_in_place), nullptr, "__iadd__", "(value, /)", wrap_binary<New<>>),
    ROW(offsetof(Slots, repeat), nullptr, "__mul__", "(value, /)", wrap_repeat),
    ROW(offsetof(Slots, repeat), nullptr, "__rmul__", "(value, /)", wrap_repeat),
    ROW(offsetof(Slots, repeat_in_place), nullptr, "__imul__", "(value, /)", wrap_repeat),
};
// clang-format on

// Null unless `found` is a built-in type's own wrapper for the row, and fit for instances of `type`.
const NativeSpec* wrapper_for(const Type& type, const Row& row, Value found) {
    if (!is_exactly<SlotWrapper>(found)) return nullptr;
    const NativeSpec* spec = found.as<NativeMethod>().spec;
    const bool fits = spec->name == row.name && type.is_subtype_of(*spec->owner);
    return fits ? spec : nullptr;
}

// Chooses for the rows of one slot. Where every method that the type has wraps the same built-in function, that is the
// slot, and calls skip the methods. Otherwise it is the function that calls them. Null if the type has none of them.
ErasedFunction choose_slot(Context& cx, const Type& type, const Row* first, const Row* last) {
    ErasedFunction chosen = nullptr;
    for (const Row* row = first; row != last; ++row) {
        const Value found = type.lookup(cx, *row->name);
        if (found.empty()) continue;
        if (found.is_none() && row->offset == offsetof(Slots, hash)) return erased(unhashable);
        const NativeSpec* spec = wrapper_for(type, *row, found);
        if (spec == nullptr) {
            const bool only_hook = row->name == &"__getattr__"_name && chosen == erased(generic_get_attribute);
            return only_hook ? erased(get_attribute_or_hook) : row->for_class;
        }
        const ErasedFunction own = slot_at(spec->owner->slots, row->offset);
        if (chosen != nullptr && chosen != own) return row->for_class;
        chosen = own;
    }
    return chosen;
}

bool may_be_special(const Str& name) {
    constexpr Size shortest = std::string_view("__x__").size();
    return name.length >= shortest && name[0] == '_' && name[1] == '_';
}

bool is_row_for(const Row& row, const Str& name) {
    return &name == row.name || (!name.interned && name.equals(*row.name));
}

}  // namespace

void derive_slots(Context& cx, Type& type, const Str* name) {
    if (name != nullptr && !may_be_special(*name)) return;
    type.init_function = type.lookup(cx, "__init__"_name);
    type.new_function = type.native->new_function.empty() ? Value() : type.lookup(cx, "__new__"_name);
    const Row* last = rows;
    for (const Row* first = rows; first != std::end(rows); first = last) {
        bool concerned = name == nullptr;
        for (; last != std::end(rows) && last->offset == first->offset; ++last) {
            concerned = concerned || is_row_for(*last, *name);
        }
        if (concerned) slot_at(type.slots, first->offset) = choose_slot(cx, type, first, last);
    }
}

void add_slot_wrappers(TypeBuilder& type) {
    if (type.slots.compare != nullptr && type.slots.hash == nullptr) type.slots.hash = unhashable;
    if (type.slots.hash == unhashable) type.constant("__hash__", none);
    for (const Row& row : rows) {
        const ErasedFunction function = slot_at(type.slots, row.offset);
        if (function == nullptr || row.wrapper == nullptr || !type.type.dict->get_name(*row.name).empty()) continue;
        type.add_method(type_for<SlotWrapper>, row.declaration, {row.wrapper, function, Bound::any_arity});
    }
}

void inherit_slots(Type& type, const Type& base) {
    for (std::size_t offset = 0; offset < sizeof(Slots); offset += sizeof(ErasedFunction)) {
        ErasedFunction& own = slot_at(type.slots, offset);
        if (own == nullptr) own = slot_at(const_cast<Slots&>(base.slots), offset);
    }
}

}  // namespace skerry::py
