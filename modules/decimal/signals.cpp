// The signals, which are exception classes, and the mappings from them to a context's flags and traps.
#include "eval/object/binding/publication.hpp"
#include "modules/decimal/objects.hpp"

namespace skerry::py::decimals {
namespace {

struct DecimalException;
struct Clamped;
struct ConversionSyntax;
struct DivisionByZero;
struct DivisionImpossible;
struct DivisionUndefined;
struct FloatOperation;
struct Inexact;
struct InvalidContext;
struct InvalidOperation;
struct Overflow;
struct Rounded;
struct Subnormal;
struct Underflow;

struct Signal {
    Type* type;
    Conditions conditions;
};

// Where several are trapped at once, the first is raised.
constexpr Signal signals[] = {
    {&type_for<InvalidOperation>, condition::any_invalid},
    {&type_for<FloatOperation>, condition::float_operation},
    {&type_for<DivisionByZero>, condition::division_by_zero},
    {&type_for<Overflow>, condition::overflow},
    {&type_for<Underflow>, condition::underflow},
    {&type_for<Subnormal>, condition::subnormal},
    {&type_for<Inexact>, condition::inexact},
    {&type_for<Rounded>, condition::rounded},
    {&type_for<Clamped>, condition::clamped},
};
constexpr Size signal_count = std::size(signals);

constexpr Signal kinds_of_invalid[] = {
    {&type_for<InvalidOperation>, condition::invalid_operation},
    {&type_for<ConversionSyntax>, condition::conversion_syntax},
    {&type_for<DivisionImpossible>, condition::division_impossible},
    {&type_for<DivisionUndefined>, condition::division_undefined},
};

Raised raise_unknown_signal(Context& cx) {
    return raise<KeyError>(cx,
                           "valid values for signals are:\n  [InvalidOperation, FloatOperation, DivisionByZero,\n"
                           "   Overflow, Underflow, Subnormal, Inexact, Rounded,\n   Clamped]");
}

Result<Conditions> conditions_of(Context& cx, Value key) {
    for (const Signal& signal : signals) {
        if (key == signal.type) return signal.conditions;
    }
    return raise_unknown_signal(cx);
}

// One condition can set a flag that stands for several. This sets the others, so that flags can be compared.
Conditions whole_signals(Conditions conditions) {
    return (conditions & condition::any_invalid) != 0 ? conditions | condition::any_invalid : conditions;
}

Conditions& bits_of(Value mapping) { return *mapping.as<SignalDict>().bits; }

New<> get_signal(Context& cx, Value self, Value key) {
    const Conditions wanted = TRY(conditions_of(cx, key));
    return Value::boolean((bits_of(self) & wanted) != 0);
}

Status set_signal(Context& cx, Value self, Value key, Value value) {
    if (value.empty()) return raise<ValueError>(cx, "signal keys cannot be deleted");
    const Conditions changed = TRY(conditions_of(cx, key));
    const bool is_set = TRY(is_true(cx, value));
    Conditions& bits = bits_of(self);
    bits = is_set ? bits | changed : bits & ~changed;
    return ok;
}

New<Dict> to_dict(Context& cx, Value self) {
    Ref<Dict> copy = TRY(make<Dict>(cx));
    for (const Signal& signal : signals) TRY(copy->set(cx, signal.type, TRY(get_signal(cx, self, signal.type))));
    return copy;
}

New<> compare_signals(Context& cx, Value self, Value other, CompareOp op) {
    if (!is_equality(op)) return not_implemented;
    Result<Conditions> theirs = signals_in_mapping(cx, other);
    if (theirs.failed() && (catch_error<KeyError>(cx) || catch_error<TypeError>(cx))) return not_implemented;
    const Conditions other_bits = TRY(theirs);
    return Value::boolean(holds(op, whole_signals(bits_of(self)), other_bits));
}

New<Str> represent_signals(Context& cx, Value self) {
    StrBuilder text(cx);
    for (const Signal& signal : signals) {
        TRY(text.append(text.length() == 0 ? "{" : ", "));
        TRY(text.append_repr(signal.type));
        TRY(text.append(':'));
        TRY(text.append_repr(TRY(get_signal(cx, self, signal.type))));
    }
    TRY(text.append('}'));
    return text.finish();
}

void define_signal_dict(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("()", [](Context& cx, Type& made) { return make_as<SignalDict>(cx, made); });
    type.method("copy()", to_dict);
    // Apart from its context, it is only a dict.
    type.method("__reduce__()", [](Context& cx, Value self) -> New<> {
        return tuple_of(cx, type_for<Dict>, TRY(tuple_of(cx, TRY(to_dict(cx, self)))));
    });
    type.slots.length = [](Context&, Value) -> Result<Size> { return signal_count; };
    type.slots.iterate = [](Context& cx, Value) -> New<> { return iterate(cx, TRY(list_signals(cx, ~Conditions{0}))); };
    type.slots.get_item = get_signal;
    type.slots.set_item = set_signal;
    type.slots.compare = compare_signals;
    type.slots.hash = unhashable;
    type.slots.repr = represent_signals;
}

New<Type> make_signal_dict_class(Context& cx) {
    const Ref<> mapping = TRY(import_attribute(cx, "_collections_abc", "MutableMapping"));
    const Ref<Tuple> bases = TRY(tuple_of(cx, type_for<SignalDict>, mapping));
    const Ref<Dict> contents = TRY(make<Dict>(cx));
    TRY(contents->set(cx, "__module__"_name, "abc"_name));
    TRY(contents->set(cx, "__slots__"_name, empty_tuple()));
    const Ref<> made = TRY(call(cx, type_of(mapping), "SignalDict"_name, bases, contents));
    if (!is<Type>(made) || !made.as<Type>().is_subtype_of(type_for<SignalDict>)) {
        return raise<TypeError>(cx, "MutableMapping has been replaced by something that is not a class");
    }
    return made.as<Type>();
}

void define_signal(TypeBuilder& type) { type.flags(Type::subclassable); }

New<Tuple> with_subnormal_at(Context& cx, const Tuple& types, Size index) {
    const Ref<List> longer = TRY(list_from(cx, types.values()));
    TRY(longer->insert(cx, index, type_for<Subnormal>));
    Ref<Tuple> result = TRY(tuple_from(cx, longer->items.values()));
    freeze(result);
    return result;
}

// A definition names at most two bases, and this class has a third.
New<> add_third_base(Context& cx, Type& type) {
    type.bases = TRY(with_subnormal_at(cx, *type.bases, 2)).get();
    type.mro = TRY(with_subnormal_at(cx, *type.mro, 3)).get();
    return "A result was both subnormal and inexact."_name;
}

void define_underflow(TypeBuilder& type) {
    define_signal(type);
    type.add("__doc__", add_third_base(type.cx, type.type));
}

void add_signals(ModuleBuilder& module) {
    module.add_types<DecimalException, Clamped, ConversionSyntax, DivisionByZero, DivisionImpossible, DivisionUndefined,
                     FloatOperation, Inexact, InvalidContext, InvalidOperation, Overflow, Rounded, Subnormal,
                     Underflow>();
}

template <class Tag>
using TwoBased = BuiltinType<Tag, BaseException>;

const BuiltinError<DecimalException> base_type{"decimal.DecimalException", type_for<ArithmeticError>};
const BuiltinError<Clamped> clamped_type{"decimal.Clamped", type_for<DecimalException>};
const BuiltinError<Inexact> inexact_type{"decimal.Inexact", type_for<DecimalException>};
const BuiltinError<Rounded> rounded_type{"decimal.Rounded", type_for<DecimalException>};
const BuiltinError<Subnormal> subnormal_type{"decimal.Subnormal", type_for<DecimalException>};
const BuiltinError<InvalidOperation> invalid_type{"decimal.InvalidOperation", type_for<DecimalException>};
const BuiltinError<ConversionSyntax> syntax_type{"decimal.ConversionSyntax", type_for<InvalidOperation>};
const BuiltinError<DivisionImpossible> impossible_type{"decimal.DivisionImpossible", type_for<InvalidOperation>};
const BuiltinError<InvalidContext> invalid_context_type{"decimal.InvalidContext", type_for<InvalidOperation>};
const TwoBased<DivisionUndefined> undefined_type{"decimal.DivisionUndefined", type_for<InvalidOperation>,
                                                 type_for<ZeroDivisionError>, define_signal};
const TwoBased<DivisionByZero> by_zero_type{"decimal.DivisionByZero", type_for<DecimalException>,
                                            type_for<ZeroDivisionError>, define_signal};
const TwoBased<FloatOperation> float_type{"decimal.FloatOperation", type_for<DecimalException>, type_for<TypeError>,
                                          define_signal};
const TwoBased<Overflow> overflow_type{"decimal.Overflow", type_for<Inexact>, type_for<Rounded>, define_signal};
const TwoBased<Underflow> underflow_type{"decimal.Underflow", type_for<Inexact>, type_for<Rounded>, define_underflow};
const BuiltinType<SignalDict> signal_dict_type{"decimal.SignalDictMixin", define_signal_dict};
const BuiltinModule signals_part{"_decimal", add_signals};

}  // namespace

Raised raise_trapped(Context& cx, Conditions trapped) {
    const Ref<List> causes = TRY(make<List>(cx));
    for (const Signal& kind : kinds_of_invalid) {
        if ((trapped & kind.conditions) != 0) TRY(causes->append(cx, kind.type));
    }
    TRY(causes->extend(cx, TRY(list_signals(cx, trapped & ~condition::any_invalid))));
    const Signal* first = signals;
    while ((first->conditions & trapped) == 0) ++first;
    return raise_with(cx, *first->type, causes);
}

New<List> list_signals(Context& cx, Conditions conditions) {
    Ref<List> listed = TRY(make<List>(cx));
    for (const Signal& signal : signals) {
        if ((conditions & signal.conditions) != 0) TRY(listed->append(cx, signal.type));
    }
    return listed;
}

Status append_signal_names(StrBuilder& text, Conditions conditions) {
    constexpr const Type* as_shown[] = {&type_for<Clamped>, &type_for<InvalidOperation>, &type_for<DivisionByZero>,
                                        &type_for<Inexact>, &type_for<FloatOperation>,   &type_for<Overflow>,
                                        &type_for<Rounded>, &type_for<Subnormal>,        &type_for<Underflow>};
    std::string_view separator;
    for (const Type* type : as_shown) {
        const Signal* signal = signals;
        while (signal->type != type) ++signal;
        if ((conditions & signal->conditions) == 0) continue;
        TRY(text.append(separator));
        TRY(text.append(*type->name));
        separator = ", ";
    }
    return ok;
}

Result<Conditions> signals_in_list(Context& cx, const List& listed) {
    Conditions conditions = 0;
    for (const Value signal : listed.items) conditions |= TRY(conditions_of(cx, signal));
    return conditions;
}

Result<Conditions> signals_in_mapping(Context& cx, Value mapping) {
    if (is<SignalDict>(mapping)) return whole_signals(bits_of(mapping));
    Dict* dict = cast<Dict>(mapping);
    if (dict == nullptr) return raise<TypeError>(cx, "argument must be a signal dict");
    if (dict->size != signal_count) return raise<KeyError>(cx, "invalid signal dict");
    Conditions conditions = 0;
    for (const Signal& signal : signals) {
        const Ref<> value = TRY(dict->get(cx, signal.type));
        if (value.empty()) return raise<KeyError>(cx, "invalid signal dict");
        if (TRY(is_true(cx, value))) conditions |= signal.conditions;
    }
    return conditions;
}

New<> signal_dict_of(Context& cx, Conditions& bits, Ref<SignalDict>& kept) {
    Ref<Type>& type = cx.interpreter.state<ModuleState>().signal_dict_class;
    if (type.empty()) type = TRY(make_signal_dict_class(cx));
    if (kept.empty()) {
        kept = TRY(make_as<SignalDict>(cx, *type));
        kept->bits = &bits;
    }
    return kept;
}

}  // namespace skerry::py::decimals
