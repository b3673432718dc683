// `decimal.Decimal`, and the methods by which it takes part in Python's protocols.
#include "modules/decimal/conversion.hpp"
#include "modules/decimal/objects.hpp"
#include "modules/decimal/text.hpp"

namespace skerry::py::decimals {
namespace {

New<Str> to_text(Context& cx, Decimal& self) {
    const bool capitals = TRY(current_context(cx))->capitals;
    return number_to_str(cx, self.number, Notation::scientific, capitals);
}

New<Str> represent(Context& cx, Decimal& self) { return format_str(cx, "Decimal('{}')", *TRY(to_text(cx, self))); }

New<Str> format(Context& cx, Decimal& self, Value specification, Value conventions) {
    if (!is<Str>(specification)) return raise<TypeError>(cx, "format arg must be str");
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return format_decimal(cx, self.number, specification.as<Str>(), conventions, context->settings.rounding,
                          context->capitals);
}

Result<std::int64_t> hash(Context& cx, Decimal& self) {
    if (self.number.is_signaling()) return raise<TypeError>(cx, "Cannot hash a signaling NaN value");
    if (self.number.is_nan()) return hash_identity(self);
    if (self.cached_hash == -1) self.cached_hash = hash_number(self.number);
    return self.cached_hash;
}

template <Rounding rounding>
New<> to_whole(Context& cx, Value self) {
    return number_to_int(cx, self.as<Decimal>().number, rounding);
}

New<> round_to_places(Context& cx, Decimal& self, Value places) {
    if (places.empty()) return to_whole<Rounding::half_even>(cx, self);
    if (!is_int(places)) return raise<TypeError>(cx, "optional arg must be an integer");
    const Number pattern = Number::zero(false, -limit_exponent(TRY(to_int64(cx, places))));
    const Ref<DecimalContext> context = TRY(current_context(cx));
    return evaluate(cx, *context, [&](Operation& op) { return quantize(op, self.number, pattern); });
}

New<> as_complex(Context& cx, Decimal& self) {
    return make_complex(cx, float_value(TRY(number_to_float(cx, self.number))), 0);
}

New<> as_tuple(Context& cx, Decimal& self) {
    const Ref<Tuple> parts = TRY(number_to_parts(cx, self.number));
    return call_with(cx, TRY(decimal_tuple_class(cx)), {parts->begin(), parts->size});
}

New<> reduce(Context& cx, Decimal& self) {
    const Ref<Str> text = TRY(number_to_str(cx, self.number, Notation::scientific, true));
    return tuple_of(cx, self.type, TRY(tuple_of(cx, text)));
}

Size size_in_memory(Context& /*cx*/, Decimal& self) {
    const Natural& coefficient = self.number.coefficient;
    if (coefficient.is_inline()) return sizeof(Decimal);
    return static_cast<Size>(sizeof(Decimal) + sizeof(BoxedInt) + IntView(coefficient.boxed()).size * sizeof(Limb));
}

Value itself(Context& /*cx*/, Value self) { return self; }

void define_decimal(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("An immutable decimal number, made exactly from a str, an int, a float or a (sign, digits, exponent).");
    type.slots.str = slot<to_text>;
    type.slots.repr = slot<represent>;
    type.slots.hash = slot<hash>;
    type.slots.truth = [](Context&, Value self) -> Result<bool> { return !self.as<Decimal>().number.is_zero(); };
    type.slots.to_int = to_whole<Rounding::down>;
    type.slots.to_float = [](Context& cx, Value self) { return number_to_float(cx, self.as<Decimal>().number); };
    type.method("__trunc__()", to_whole<Rounding::down>);
    type.method("__floor__()", to_whole<Rounding::floor>);
    type.method("__ceil__()", to_whole<Rounding::ceiling>);
    type.method("__round__(ndigits=<absent>, /)", round_to_places);
    type.method("__complex__()", as_complex);
    type.method("__format__(format_spec, override=<absent>, /)", format);
    type.method("__reduce__()", reduce);
    type.method("__sizeof__()", size_in_memory);
    type.method("__copy__()", itself);
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
    type.method("canonical()", itself);
    type.method("conjugate()", itself);
    type.property("real", itself);
    type.property("imag", [](Context& cx, Value) { return make_decimal(cx, Number()); });
    type.method("as_tuple()", as_tuple);
    type.method("as_integer_ratio()", [](Context& cx, Decimal& self) { return number_to_ratio(cx, self.number); });
    type.method("adjusted()",
                [](Context&, Decimal& self) { return self.number.is_finite() ? self.number.adjusted() : 0; });
}

const BuiltinType<Decimal> decimal_type{"decimal.Decimal", define_decimal};

}  // namespace
}  // namespace skerry::py::decimals
