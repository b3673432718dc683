// `datetime.tzinfo` and `datetime.timezone`, and how the other types ask a zone about themselves.
#include "modules/datetime/text.hpp"

namespace skerry::py::dates {
namespace {

constexpr std::string_view offset_rule =
    "offset must be a timedelta strictly between -timedelta(hours=24) and timedelta(hours=24)";

bool is_valid_offset(const Delta& offset) { return offset.total() > -one_day && offset.total() < one_day; }

// Needs is_valid_offset.
Size length_of_offset(const Delta& offset) { return static_cast<Size>(offset.total()); }

template <NameLiteral name>
Status refuse(Context& cx, Value /*self*/, Value /*moment*/) {
    return raise<NotImplementedError>(cx, "a tzinfo subclass must implement {}()", std::string_view(name.text));
}

Result<DateTime*> argument_of_fromutc(Context& cx, Value zone, Value given) {
    DateTime* moment = cast<DateTime>(given);
    if (moment == nullptr) return raise<TypeError>(cx, "fromutc: argument must be a datetime");
    if (moment->time.zone != zone) return raise<ValueError>(cx, "fromutc: dt.tzinfo is not self");
    return moment;
}

// Right for any zone whose standard offset never changes: go to standard time, and ask there whether it is summer.
New<> convert_by_rules(Context& cx, Value self, Value given) {
    const DateTime& moment = *TRY(argument_of_fromutc(cx, self, given));
    const Offset offset = TRY(offset_in(cx, self, moment));
    if (!offset) return raise<ValueError>(cx, "fromutc: non-None utcoffset() result required");
    Ref<Delta> saving = TRY(ask_zone(cx, self, "dst"_name, moment));
    if (saving.empty()) return raise<ValueError>(cx, "fromutc: non-None dst() result required");

    const Size instant = moment.instant() + *offset - length_of_offset(*saving);
    Ref<> standard = TRY(datetime_at(cx, *moment.type, instant, self));
    saving = TRY(ask_zone(cx, self, "dst"_name, standard));
    if (saving.empty()) return raise<ValueError>(cx, "fromutc: tz.dst() gave inconsistent results; cannot convert");
    if (saving->total() == 0) return standard;
    return datetime_at(cx, *moment.type, instant + length_of_offset(*saving), self);
}

void define_tzinfo(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("The base of time zones. A subclass defines utcoffset, dst and tzname.");
    type.blank_constructor<TzInfo>();
    type.method("tzname(dt, /)", refuse<"tzname">);
    type.method("utcoffset(dt, /)", refuse<"utcoffset">);
    type.method("dst(dt, /)", refuse<"dst">);
    type.method("fromutc(dt, /)", convert_by_rules);
}

New<> allocate_timezone(Context& cx, Type& type, Delta& offset, Str* name) {
    Ref<Timezone> made = TRY(make_as<Timezone>(cx, type));
    made->offset = offset;
    made->name = name;
    return made;
}

New<> create_timezone(Context& cx, Type& type, Delta& offset, Value name) {
    if (!name.empty() && !is<Str>(name)) {
        const Str& given = name.is_none() ? "None"_name : type_name(name);
        return raise<TypeError>(cx, "timezone() argument 2 must be str, not {}", given);
    }
    return make_timezone(cx, offset, cast<Str>(name), type);
}

New<> constant_timezone(Context& cx, Size offset) {
    return allocate_timezone(cx, type_for<Timezone>, *TRY(make_delta(cx, 0, 0, offset)), nullptr);
}

Status check_moment(Context& cx, std::string_view method, Value moment) {
    if (moment.is_none() || is<DateTime>(moment)) return ok;
    return raise<TypeError>(cx, "{}(dt) argument must be a datetime instance or None, not {}", method,
                            type_name(moment));
}

New<Str> name_of(Context& cx, Timezone& self) {
    if (!self.name.empty()) return self.name;
    const Size offset = length_of_offset(*self.offset);
    if (offset == 0) return "UTC"_name;
    ShortText text;
    text.add("UTC");
    text.add_offset(offset);
    return text.finish(cx);
}

New<Str> represent(Context& cx, Timezone& self) {
    if (Value(self) == utc_zone()) return "datetime.timezone.utc"_name;
    if (self.name.empty()) return format_str(cx, "{}({})", *self.type, Repr{self.offset});
    return format_str(cx, "{}({}, {})", *self.type, Repr{self.offset}, Repr{self.name});
}

New<> convert_by_offset(Context& cx, Timezone& self, Value given) {
    const DateTime& moment = *TRY(argument_of_fromutc(cx, self, given));
    return datetime_at(cx, *moment.type, moment.instant() + length_of_offset(*self.offset), self);
}

New<> compare_timezones(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !is<Timezone>(other)) return not_implemented;
    return equality_answer(op, self.as<Timezone>().offset->total() == other.as<Timezone>().offset->total());
}

void define_timezone(TypeBuilder& type) {
    // CPython's C class is final. The library's Python class is not, and pickles of its subclasses must load.
    type.flags(Type::subclassable);
    type.doc("A time zone at a fixed offset from UTC.");
    type.constructor("(offset, name=<absent>)", create_timezone);
    type.method("tzname(dt, /)", [](Context& cx, Timezone& self, Value moment) -> New<> {
        TRY(check_moment(cx, "tzname", moment));
        return name_of(cx, self);
    });
    type.method("utcoffset(dt, /)", [](Context& cx, Timezone& self, Value moment) -> New<> {
        TRY(check_moment(cx, "utcoffset", moment));
        return self.offset;
    });
    type.method("dst(dt, /)", [](Context& cx, Value, Value moment) { return check_moment(cx, "dst", moment); });
    type.method("fromutc(dt, /)", convert_by_offset);
    type.slots.repr = slot<represent>;
    type.slots.str = slot<name_of>;
    type.slots.compare = compare_timezones;
    type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
        return hash_count(length_of_offset(*self.as<Timezone>().offset));
    };
    type.add("utc", constant_timezone(type.cx, 0));
    type.add("min", constant_timezone(type.cx, one_minute - one_day));
    type.add("max", constant_timezone(type.cx, one_day - one_minute));
}

const BuiltinType<TzInfo> tzinfo_type{"datetime.tzinfo", define_tzinfo};
const BuiltinType<Timezone> timezone_type{"datetime.timezone", type_for<TzInfo>, define_timezone};

}  // namespace

Status check_zone(Context& cx, Value zone) {
    if (zone.is_none() || is<TzInfo>(zone)) return ok;
    return raise<TypeError>(cx, "tzinfo argument must be None or of a tzinfo subclass, not type '{}'", type_name(zone));
}

Value utc_zone() { return type_for<Timezone>.dict->get_name("utc"_name); }

New<> make_timezone(Context& cx, Delta& offset, Str* name, Type& type) {
    if (name == nullptr && offset.total() == 0) return utc_zone();
    if (!is_valid_offset(offset)) return raise<ValueError>(cx, "{}, not {}.", offset_rule, Repr{offset});
    return allocate_timezone(cx, type, offset, name);
}

New<Delta> ask_zone(Context& cx, Value zone, Str& method, Value moment) {
    if (zone.is_none()) return Ref<Delta>();
    // A zone's method may be native too, and lead back here with no Python frame between.
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<> answer = TRY(call_method(cx, zone, method, moment));
    if (answer.is_none()) return Ref<Delta>();
    if (!is<Delta>(answer))
        return raise<TypeError>(cx, "tzinfo.{}() must return None or timedelta, not '{}'", method, type_name(answer));
    if (!is_valid_offset(answer.as<Delta>())) return raise<ValueError>(cx, "{}.", offset_rule);
    return answer.as<Delta>();
}

Result<Offset> offset_in(Context& cx, Value zone, Value moment) {
    if (zone.is_none()) return Offset();
    if (is_exactly<Timezone>(zone)) return Offset(length_of_offset(*zone.as<Timezone>().offset));
    const Ref<Delta> offset = TRY(ask_zone(cx, zone, "utcoffset"_name, moment));
    if (offset.empty()) return Offset();
    return Offset(length_of_offset(*offset));
}

New<Str> name_in(Context& cx, Value zone, Value moment) {
    if (zone.is_none()) return Ref<Str>();
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<> answer = TRY(call_method(cx, zone, "tzname"_name, moment));
    if (answer.is_none()) return Ref<Str>();
    if (!is<Str>(answer))
        return raise<TypeError>(cx, "tzinfo.tzname() must return None or a string, not '{}'", type_name(answer));
    return answer.as<Str>();
}

New<> from_utc(Context& cx, Type& type, Size instant, Value zone) {
    const bool is_in_range = is_valid_ordinal(instant / one_day);
    if (is_in_range && is_exactly<Timezone>(zone))
        return datetime_at(cx, type, instant + length_of_offset(*zone.as<Timezone>().offset), zone);
    const Ref<> in_utc = TRY(datetime_at(cx, type, instant, zone));
    const RecursionGuard guard(cx);
    TRY(guard.check());
    return call_method(cx, zone, "fromutc"_name, in_utc);
}

}  // namespace skerry::py::dates
