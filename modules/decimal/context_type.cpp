// `decimal.Context`: its settings. Its arithmetic is in methods.cpp.
#include "modules/decimal/objects.hpp"

namespace skerry::py::decimals {
namespace {

// In the order of Rounding.
std::array<Str*, 8> rounding_names() {
    return {&"ROUND_UP"_name,      &"ROUND_DOWN"_name,      &"ROUND_CEILING"_name,   &"ROUND_FLOOR"_name,
            &"ROUND_HALF_UP"_name, &"ROUND_HALF_DOWN"_name, &"ROUND_HALF_EVEN"_name, &"ROUND_05UP"_name};
}

Str& rounding_of(Context& /*cx*/, DecimalContext& self) {
    return *rounding_names()[static_cast<std::size_t>(self.settings.rounding)];
}

Status refuse_deletion(Context& cx, Value value) {
    return value.empty() ? raise<AttributeError>(cx, "context attributes cannot be deleted") : ok;
}

Result<Size> int_within(Context& cx, Value value, Size least, Size most, std::string_view complaint) {
    TRY(refuse_deletion(cx, value));
    if (!is_int(value)) return raise<TypeError>(cx, "an integer is required");
    const Size number = TRY(to_int64(cx, value));
    if (number < least || number > most) return raise<ValueError>(cx, complaint);
    return number;
}

Status set_precision(Context& cx, DecimalContext& self, Value value) {
    self.settings.precision = TRY(int_within(cx, value, 1, max_precision, "valid range for prec is [1, MAX_PREC]"));
    return ok;
}

Status set_emin(Context& cx, DecimalContext& self, Value value) {
    self.settings.emin = TRY(int_within(cx, value, min_emin, 0, "valid range for Emin is [MIN_EMIN, 0]"));
    return ok;
}

Status set_emax(Context& cx, DecimalContext& self, Value value) {
    self.settings.emax = TRY(int_within(cx, value, 0, max_emax, "valid range for Emax is [0, MAX_EMAX]"));
    return ok;
}

Status set_capitals(Context& cx, DecimalContext& self, Value value) {
    self.capitals = TRY(int_within(cx, value, 0, 1, "valid values for capitals are 0 or 1")) == 1;
    return ok;
}

Status set_clamp(Context& cx, DecimalContext& self, Value value) {
    self.settings.clamp = TRY(int_within(cx, value, 0, 1, "valid values for clamp are 0 or 1")) == 1;
    return ok;
}

Status set_rounding(Context& cx, DecimalContext& self, Value value) {
    TRY(refuse_deletion(cx, value));
    self.settings.rounding = TRY(rounding_named(cx, value));
    return ok;
}

New<> flags_of(Context& cx, DecimalContext& self) { return signal_dict_of(cx, self.flags, self.flags_dict); }

New<> traps_of(Context& cx, DecimalContext& self) { return signal_dict_of(cx, self.traps, self.traps_dict); }

template <Conditions DecimalContext::*member>
Status set_signals(Context& cx, DecimalContext& self, Value value) {
    TRY(refuse_deletion(cx, value));
    self.*member = TRY(signals_in_mapping(cx, value));
    return ok;
}

Result<Conditions> signals_in(Context& cx, Value given) {
    return is<List>(given) ? signals_in_list(cx, given.as<List>()) : signals_in_mapping(cx, given);
}

New<DecimalContext> copy_as(Context& cx, Type& type, const DecimalContext& source) {
    Ref<DecimalContext> copy = TRY(make_as<DecimalContext>(cx, type));
    copy->settings = source.settings;
    copy->flags = source.flags;
    copy->traps = source.traps;
    copy->capitals = source.capitals;
    return copy;
}

New<> create(Context& cx, Type& type, const Args& /*args*/) {
    Ref<DecimalContext> made = TRY(copy_as(cx, type, *TRY(default_context(cx))));
    made->flags = 0;
    return made;
}

Status initialize(Context& cx, DecimalContext& self, Value precision, Value rounding, Value emin, Value emax,
                  Value capitals, Value clamp, Value flags, Value traps) {
    if (!precision.is_none()) TRY(set_precision(cx, self, precision));
    if (!rounding.is_none()) TRY(set_rounding(cx, self, rounding));
    if (!emin.is_none()) TRY(set_emin(cx, self, emin));
    if (!emax.is_none()) TRY(set_emax(cx, self, emax));
    if (!capitals.is_none()) TRY(set_capitals(cx, self, capitals));
    if (!clamp.is_none()) TRY(set_clamp(cx, self, clamp));
    if (!traps.is_none()) self.traps = TRY(signals_in(cx, traps));
    if (!flags.is_none()) self.flags = TRY(signals_in(cx, flags));
    return ok;
}

New<Str> represent(Context& cx, DecimalContext& self) {
    const Settings& settings = self.settings;
    StrBuilder text(cx);
    TRY(text.append(*TRY(format_str(
        cx, "Context(prec={}, rounding={}, Emin={}, Emax={}, capitals={}, clamp={}, flags=[", settings.precision,
        rounding_of(cx, self), settings.emin, settings.emax, Size{self.capitals}, Size{settings.clamp}))));
    TRY(append_signal_names(text, self.flags));
    TRY(text.append("], traps=["));
    TRY(append_signal_names(text, self.traps));
    TRY(text.append("])"));
    return text.finish();
}

New<> reduce(Context& cx, DecimalContext& self) {
    const Settings& settings = self.settings;
    const Ref<List> flags = TRY(list_signals(cx, self.flags));
    const Ref<List> traps = TRY(list_signals(cx, self.traps));
    const Ref<Tuple> arguments = TRY(pack(cx, settings.precision, rounding_of(cx, self), settings.emin, settings.emax,
                                          Size{self.capitals}, Size{settings.clamp}, flags, traps));
    return tuple_of(cx, self.type, arguments);
}

void define_context(TypeBuilder& type) {
    using Self = DecimalContext;
    type.flags(Type::subclassable);
    type.doc("The precision, rounding and range that decimal arithmetic keeps to, with its flags and traps.");
    type.constructor("(*args, **kwargs)", create);
    type.method(
        "__init__(prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None)",
        initialize);
    type.property(
        "prec", [](Context&, Self& self) { return self.settings.precision; }, set_precision);
    type.property(
        "Emin", [](Context&, Self& self) { return self.settings.emin; }, set_emin);
    type.property(
        "Emax", [](Context&, Self& self) { return self.settings.emax; }, set_emax);
    type.property(
        "capitals", [](Context&, Self& self) { return Size{self.capitals}; }, set_capitals);
    type.property(
        "clamp", [](Context&, Self& self) { return Size{self.settings.clamp}; }, set_clamp);
    type.property("rounding", rounding_of, set_rounding);
    type.property("flags", flags_of, set_signals<&Self::flags>);
    type.property("traps", traps_of, set_signals<&Self::traps>);
    type.method("Etiny()", [](Context&, Self& self) { return self.settings.etiny(); });
    type.method("Etop()", [](Context&, Self& self) { return self.settings.etop(); });
    type.method("clear_flags()", [](Context&, Self& self) { self.flags = 0; });
    type.method("clear_traps()", [](Context&, Self& self) { self.traps = 0; });
    type.method("copy()", copy_context);
    type.method("__copy__()", copy_context);
    type.method("__reduce__()", reduce);
    type.slots.repr = slot<represent>;
}

void add_context(ModuleBuilder& module) {
    module.add_type<DecimalContext>();
    for (Str* name : rounding_names()) module.add(*name, *name);
}

const BuiltinType<DecimalContext> context_type{"decimal.Context", define_context};
const BuiltinModule context_part{"_decimal", add_context};

}  // namespace

Result<Rounding> rounding_named(Context& cx, Value name) {
    const auto names = rounding_names();
    for (std::size_t index = 0; index < names.size(); ++index) {
        if (name == names[index]) return static_cast<Rounding>(index);
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
        if (is<Str>(name) && name.as<Str>().equals(*names[index])) return static_cast<Rounding>(index);
    }
    return raise<TypeError>(cx,
                            "valid values for rounding are:\n  [ROUND_CEILING, ROUND_FLOOR, ROUND_UP, ROUND_DOWN,\n"
                            "   ROUND_HALF_UP, ROUND_HALF_DOWN, ROUND_HALF_EVEN,\n   ROUND_05UP]");
}

New<DecimalContext> copy_context(Context& cx, const DecimalContext& source) {
    return copy_as(cx, type_for<DecimalContext>, source);
}

}  // namespace skerry::py::decimals
