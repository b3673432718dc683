// `datetime.time`.
#include "modules/datetime/clock_methods.hpp"
#include "modules/datetime/iso_parser.hpp"
#include "modules/datetime/text.hpp"

namespace skerry::py::dates {
namespace {

New<> create(Context& cx, Type& type, Value hour, Value minute, Value second, Value microsecond, Value zone,
             Value fold) {
    if (hour.is_object() && second.empty()) {
        Ref<> unpickled = TRY(unpickle_time(cx, type, hour, minute));
        if (!unpickled.empty()) return unpickled;
    }
    const Clock clock = TRY(change_clock(cx, {}, {hour, minute, second, microsecond, fold}));
    TRY(check_zone(cx, zone));
    return make_time(cx, clock, zone, type);
}

New<> replace(Context& cx, Time& self, Value hour, Value minute, Value second, Value microsecond, Value zone,
              Value fold) {
    const Clock clock = TRY(change_clock(cx, self.time.clock, {hour, minute, second, microsecond, fold}));
    if (zone.empty()) zone = self.time.zone;
    TRY(check_zone(cx, zone));
    return make_time(cx, clock, zone, *self.type);
}

New<> from_iso_format(Context& cx, Type& type, Value text) {
    const Parsed parsed = TRY(parse_time(cx, text));
    const Clock clock = parsed.clock;
    if (&type == &type_for<Time>) return make_time(cx, clock, parsed.zone);
    return call(cx, type, Value::small(clock.hour), Value::small(clock.minute), Value::small(clock.second),
                Value::small(clock.microsecond), parsed.zone);
}

New<> compare_times(Context& cx, Value self, Value other, CompareOp op) {
    if (!is<Time>(other)) return not_implemented;
    const auto& left = self.as<Time>();
    const auto& right = other.as<Time>();
    Size difference = since_midnight(left.time.clock) - since_midnight(right.time.clock);
    if (left.time.zone != right.time.zone) {
        const Offset left_offset = TRY(offset_of(cx, left));
        const Offset right_offset = TRY(offset_of(cx, right));
        if (left_offset.has_value() != right_offset.has_value()) {
            if (is_equality(op)) return equality_answer(op, false);
            return raise<TypeError>(cx, "can't compare offset-naive and offset-aware times");
        }
        difference -= left_offset.value_or(0) - right_offset.value_or(0);
    }
    return Value::boolean(holds<Size>(op, difference, 0));
}

Result<std::int64_t> hash(Context& cx, Time& self) {
    if (self.time.cached_hash != -1) return self.time.cached_hash;
    const Offset offset = TRY(offset_of(cx, self));
    return remember_hash(self, since_midnight(self.time.clock) - offset.value_or(0));
}

New<Str> iso_format(Context& cx, Time& self, Str& precision) {
    ShortText text;
    TRY(text.add_clock(cx, self.time.clock, &precision));
    text.add_offset(TRY(offset_of(cx, self)));
    return text.finish(cx);
}

New<Str> to_text(Context& cx, Time& self) {
    if (is_exactly<Time>(self)) return iso_format(cx, self, "auto"_name);
    return expect_str(cx, call_method(cx, self, "isoformat"_name));
}

New<Str> represent(Context& cx, Time& self) { return represent_clock(cx, *self.type, nullptr, self.time); }

New<> format_time(Context& cx, Time& self, Str& pattern) {
    constexpr Day stand_in{1900, 1, 1};
    const Ref<Tuple> fields = TRY(time_fields(cx, stand_in, self.time.clock, -1));
    return format_by_pattern(cx, pattern, fields, &self.time, none);
}

void define_time(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("A time of day: time(hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0).");
    type.constructor("(hour=0, minute=<absent>, second=<absent>, microsecond=0, tzinfo=None, *, fold=0)", create);
    type.class_method("fromisoformat(time_string, /)", from_iso_format);
    define_clock_methods<Time>(type);
    type.method(
        "replace(hour=<absent>, minute=<absent>, second=<absent>, microsecond=<absent>, tzinfo=<absent>, *, "
        "fold=<absent>)",
        replace);
    type.method("isoformat(timespec='auto')", iso_format);
    type.method("strftime(format)", format_time);
    type.method("__format__(format_spec, /)", format_by_specification);
    type.slots.repr = slot<represent>;
    type.slots.str = slot<to_text>;
    type.slots.compare = compare_times;
    type.slots.hash = slot<hash>;
    type.add("min", make_time(type.cx, {}, none));
    type.add("max", make_time(type.cx, clock_at(one_day - 1), none));
}

const BuiltinType<Time> time_type{"datetime.time", define_time};

}  // namespace

New<Time> make_time(Context& cx, Clock clock, Value zone, Type& type) {
    Ref<Time> made = TRY(make_as<Time>(cx, type));
    made->time.clock = clock;
    made->time.zone.start(zone);
    return made;
}

}  // namespace skerry::py::dates
