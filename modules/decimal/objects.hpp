// The Python objects of `_decimal`, and what the files that define their methods share.
#pragma once

#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {

struct Decimal : Object {
    SKERRY_INLINE explicit Decimal(Number&& value) : number(std::move(value)) {}

    const Number number;
    std::int64_t cached_hash = -1;
};

// A context's flags or traps as a mapping. Instances belong to a class that also derives from MutableMapping.
struct SignalDict : Object {
    // For when its context goes.
    void detach() {
        own_bits = *bits;
        bits = &own_bits;
    }

    Conditions own_bits = 0;
    Conditions* bits = &own_bits;
};

inline constexpr Conditions usual_traps = condition::any_invalid | condition::division_by_zero | condition::overflow;

// `decimal.Context`.
struct DecimalContext : Object {
    ~DecimalContext() {
        if (!flags_dict.empty()) flags_dict->detach();
        if (!traps_dict.empty()) traps_dict->detach();
    }

    Settings settings;
    Conditions flags = 0;
    Conditions traps = usual_traps;
    bool capitals = true;
    // Made when first asked for. They hold no references, so the collector need not know of contexts.
    Ref<SignalDict> flags_dict;
    Ref<SignalDict> traps_dict;
};

// A Decimal can reach an interpreter that has not imported the module, so each of these is made when first needed.
struct ModuleState {
    Ref<> variable;  // the ContextVar that holds the current context
    Ref<DecimalContext> default_context;
    Ref<DecimalContext> basic_context;
    Ref<DecimalContext> extended_context;
    Ref<> tuple_class;
    Ref<Type> signal_dict_class;
    Ref<> rational_class;
    bool is_registered = false;
};

// In signals.cpp.

Raised raise_trapped(Context& cx, Conditions trapped);
// Sets the flags, and raises if any of them is trapped.
SKERRY_INLINE Status report(Context& cx, DecimalContext& context, Conditions conditions) {
    context.flags |= conditions;
    if ((conditions & context.traps) != 0) return raise_trapped(cx, conditions & context.traps);
    return ok;
}
New<List> list_signals(Context& cx, Conditions conditions);
Status append_signal_names(StrBuilder& text, Conditions conditions);
Result<Conditions> signals_in_list(Context& cx, const List& signals);
Result<Conditions> signals_in_mapping(Context& cx, Value mapping);
// Gives `kept`, after making it a mapping of `bits` if it is empty. Both are members of one context.
New<> signal_dict_of(Context& cx, Conditions& bits, Ref<SignalDict>& kept);

// In context_type.cpp.

Result<Rounding> rounding_named(Context& cx, Value name);
New<DecimalContext> copy_context(Context& cx, const DecimalContext& source);

// In module.cpp.

// With `numbers.Number`. It is done before an interpreter has its first context, and so before its first Decimal.
Status register_as_number(Context& cx);
New<DecimalContext> default_context(Context& cx);
New<DecimalContext> current_context(Context& cx);
// For a parameter `context=None`.
New<DecimalContext> context_or_current(Context& cx, Value given);
New<> decimal_tuple_class(Context& cx);

// In construction.cpp.

SKERRY_INLINE New<> make_decimal(Context& cx, Number number) { return make<Decimal>(cx, std::move(number)); }
inline bool is_operand(Value value) { return is<Decimal>(value) || is_int(value); }
// Takes a Decimal or an int, and raises TypeError for any other value.
Outcome to_operand(Context& cx, Value value);

// Runs `Outcome compute(Operation&)` under the context.
template <class Compute>
SKERRY_INLINE New<> evaluate(Context& cx, DecimalContext& context, Compute compute) {
    Operation op(cx, context.settings);
    Number result = TRY(compute(op));
    TRY(report(cx, context, op.conditions));
    return make<Decimal>(cx, std::move(result));
}

// In operators.cpp. The operands are as for to_operand.

New<> evaluate_unary(Context& cx, DecimalContext& context, UnaryOperation operation, Value operand);
New<> evaluate_binary(Context& cx, DecimalContext& context, BinaryOperation operation, Value left, Value right);
New<> evaluate_divmod(Context& cx, DecimalContext& context, Value left, Value right);
New<> evaluate_power(Context& cx, DecimalContext& context, Value base, Value exponent, Value modulus);

}  // namespace skerry::py::decimals
