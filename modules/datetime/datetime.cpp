// `datetime.datetime`: making one, and converting it to other forms and zones.
#include "modules/datetime/clock_methods.hpp"
#include "modules/datetime/iso_parser.hpp"
#include "modules/datetime/local_time.hpp"
#include "modules/datetime/text.hpp"

namespace skerry::py::dates {
namespace {

New<> create(Context& cx, Type& type, Value year, Value month, Value day, Value hour, Value minute, Value second,
             Value microsecond, Value zone, Value fold) {
    if (day.empty()) {
        Ref<> unpickled = TRY(unpickle_datetime(cx, type, year, month));
        if (!unpickled.empty()) return unpickled;
    }
    const Day date = TRY(read_day(cx, {year, month, day}));
    const Clock clock = TRY(change_clock(cx, {}, {hour, minute, second, microsecond, fold}));
    TRY(check_zone(cx, zone));
    return make_datetime(cx, date, clock, zone, type);
}

New<> replace(Context& cx, DateTime& self, Value year, Value month, Value day, Value hour, Value minute, Value second,
              Value microsecond, Value zone, Value fold) {
    const Day date = TRY(change_day(cx, self.date, {year, month, day}));
    const Clock clock = TRY(change_clock(cx, self.time.clock, {hour, minute, second, microsecond, fold}));
    if (zone.empty()) zone = self.time.zone;
    TRY(check_zone(cx, zone));
    return make_datetime(cx, date, clock, zone, *self.type);
}

// In local time if the zone is None.
New<> at_timestamp(Context& cx, Type& type, Timestamp timestamp, Value zone) {
    TRY(check_zone(cx, zone));
    if (!zone.is_none()) {
        const Size instant = TRY(utc_instant(cx, timestamp.seconds));
        return from_utc(cx, type, instant + timestamp.microseconds, zone);
    }
    const Size shown = TRY(local_instant(cx, timestamp.seconds));
    Clock clock = clock_at(shown % one_day + timestamp.microseconds);
    clock.fold = TRY(is_repeated(cx, timestamp.seconds, shown));
    return construct_datetime(cx, type, day_at(shown / one_day), clock, none);
}

New<> naive_in_utc(Context& cx, Type& type, Timestamp timestamp) {
    const Size instant = TRY(utc_instant(cx, timestamp.seconds));
    return datetime_at(cx, type, instant + timestamp.microseconds, none);
}

New<> from_timestamp(Context& cx, Type& type, Value timestamp, Value zone) {
    return at_timestamp(cx, type, TRY(read_timestamp(cx, timestamp)), zone);
}

New<> from_utc_timestamp(Context& cx, Type& type, Value timestamp) {
    return naive_in_utc(cx, type, TRY(read_timestamp(cx, timestamp)));
}

New<> combine(Context& cx, Type& type, Date& date, Time& time, Value zone) {
    if (zone.empty()) zone = time.time.zone;
    TRY(check_zone(cx, zone));
    return construct_datetime(cx, type, date.date, time.time.clock, zone);
}

New<> from_iso_format(Context& cx, Type& type, Value text) {
    const Parsed parsed = TRY(parse_datetime(cx, text));
    return construct_datetime(cx, type, parsed.date, parsed.clock, parsed.zone);
}

New<> parse_by_pattern(Context& cx, Type& type, Str& text, Str& pattern) {
    const Ref<> parser = TRY(import_module(cx, "_strptime"));
    return call_method(cx, parser, "_strptime_datetime"_name, type, text, pattern);
}

New<> to_timestamp(Context& cx, DateTime& self) {
    if (self.time.zone.is_none()) {
        const Size seconds = TRY(timestamp_of_local(cx, self.date, self.time.clock));
        const double fraction = static_cast<double>(self.time.clock.microsecond) / one_second;
        return Value::real(static_cast<double>(seconds) + fraction);
    }
    const Offset offset = TRY(offset_of(cx, self));
    if (!offset) return raise<TypeError>(cx, "can't subtract offset-naive and offset-aware datetimes");
    return divide_to_float(cx, self.instant() - *offset - epoch_instant, one_second);
}

// A naive value is taken to be in local time.
Result<Size> instant_in_utc(Context& cx, const DateTime& self) {
    Offset offset = TRY(offset_of(cx, self));
    if (!offset) {
        const Size seconds = TRY(timestamp_of_local(cx, self.date, self.time.clock));
        const Ref<> local = TRY(local_timezone(cx, seconds));
        offset = TRY(offset_in(cx, local, none));
    }
    return self.instant() - offset.value_or(0);
}

New<> as_timezone(Context& cx, DateTime& self, Value zone) {
    TRY(check_zone(cx, zone));
    if (!zone.is_none() && zone == self.time.zone) return self;
    const Size instant = TRY(instant_in_utc(cx, self));
    if (!zone.is_none()) return from_utc(cx, *self.type, instant, zone);
    const Ref<> local = TRY(local_timezone(cx, floor_divide(instant - epoch_instant, one_second)));
    return from_utc(cx, *self.type, instant, local);
}

New<> time_tuple(Context& cx, DateTime& self) {
    const Ref<Delta> saving = TRY(ask_zone(cx, self.time.zone, "dst"_name, self));
    int is_summer = -1;
    if (!saving.empty()) is_summer = saving->total() == 0 ? 0 : 1;
    return make_struct_time(cx, self.date, self.time.clock, is_summer);
}

New<> utc_time_tuple(Context& cx, DateTime& self) {
    const Size instant = self.instant() - TRY(offset_of(cx, self)).value_or(0);
    if (!is_valid_ordinal(instant / one_day)) return raise_date_overflow(cx);
    return make_struct_time(cx, day_at(instant / one_day), clock_at(instant % one_day), 0);
}

New<Str> iso_format(Context& cx, DateTime& self, Str& separator, Str& precision) {
    if (separator.length != 1)
        return raise<TypeError>(cx, "isoformat() argument 1 must be a unicode character, not str");
    ShortText text;
    text.add_day(self.date);
    const std::size_t day_size = text.view().size();
    if (separator.ascii) text.add(separator.latin1());
    TRY(text.add_clock(cx, self.time.clock, &precision));
    text.add_offset(TRY(offset_of(cx, self)));
    if (separator.ascii) return text.finish(cx);
    return format_str(cx, "{}{}{}", text.view().substr(0, day_size), separator, text.view().substr(day_size));
}

New<Str> to_text(Context& cx, DateTime& self) {
    if (is_exactly<DateTime>(self)) return iso_format(cx, self, " "_name, "auto"_name);
    return expect_str(cx, call_method(cx, self, "isoformat"_name, " "_name));
}

New<Str> represent(Context& cx, DateTime& self) { return represent_clock(cx, *self.type, &self.date, self.time); }

void define_constructors(TypeBuilder& type) {
    type.constructor(
        "(year, month=<absent>, day=<absent>, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)",
        create);
    type.class_method("now(tz=None)", [](Context& cx, Type& kind, Value zone) {
        return at_timestamp(cx, kind, present_timestamp(), zone);
    });
    type.class_method("utcnow()", [](Context& cx, Type& kind) { return naive_in_utc(cx, kind, present_timestamp()); });
    type.class_method("fromtimestamp(timestamp, tz=None)", from_timestamp);
    type.class_method("utcfromtimestamp(timestamp, /)", from_utc_timestamp);
    type.class_method("combine(date, time, tzinfo=<absent>)", combine);
    type.class_method("fromisoformat(date_string, /)", from_iso_format);
    type.class_method("strptime(date_string, format, /)", parse_by_pattern);
}

void define_datetime(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("A day and a time on it: datetime(year, month, day), followed by any of the arguments of time().");
    define_constructors(type);
    define_clock_methods<DateTime>(type);
    type.method(
        "replace(year=<absent>, month=<absent>, day=<absent>, hour=<absent>, minute=<absent>, second=<absent>, "
        "microsecond=<absent>, tzinfo=<absent>, *, fold=<absent>)",
        replace);
    type.method("date()", [](Context& cx, DateTime& self) { return make_date(cx, self.date); });
    type.method("time()", [](Context& cx, DateTime& self) { return make_time(cx, self.time.clock, none); });
    type.method("timetz()", [](Context& cx, DateTime& self) { return make_time(cx, self.time.clock, self.time.zone); });
    type.method("timestamp()", to_timestamp);
    type.method("astimezone(tz=None)", as_timezone);
    type.method("timetuple()", time_tuple);
    type.method("utctimetuple()", utc_time_tuple);
    type.method("isoformat(sep='T', timespec='auto')", iso_format);
    type.method("ctime()",
                [](Context& cx, DateTime& self) { return format_like_ctime(cx, self.date, self.time.clock); });
    type.slots.repr = slot<represent>;
    type.slots.str = slot<to_text>;
    type.add("min", make_datetime(type.cx, day_at(1), {}, none));
    type.add("max", make_datetime(type.cx, day_at(max_ordinal), clock_at(one_day - 1), none));
}

const BuiltinType<DateTime> datetime_type{"datetime.datetime", type_for<Date>, define_datetime};

}  // namespace

New<DateTime> make_datetime(Context& cx, Day date, Clock clock, Value zone, Type& type) {
    Ref<DateTime> made = TRY(make_as<DateTime>(cx, type));
    made->date = date;
    made->time.clock = clock;
    made->time.zone.start(zone);
    return made;
}

New<> construct_datetime(Context& cx, Type& type, Day date, Clock clock, Value zone) {
    if (&type == &type_for<DateTime>) return make_datetime(cx, date, clock, zone);
    const auto small = [](Size number) { return Value::small(number); };
    const Ref<Type> held = type;  // the constructor could give the instance that it came from another class
    Ref<> made = TRY(call(cx, held, small(date.year), small(date.month), small(date.day), small(clock.hour),
                          small(clock.minute), small(clock.second), small(clock.microsecond), zone));
    // A subclass's constructor need not take a fold, so it is set afterwards, if nobody else has the value.
    if (clock.fold && is<DateTime>(made) && made.object().count == 1) made.as<DateTime>().time.clock.fold = true;
    return made;
}

New<> datetime_at(Context& cx, Type& type, Size instant, Value zone) {
    const Size ordinal = instant / one_day;
    if (!is_valid_ordinal(ordinal)) return raise_date_overflow(cx);
    return construct_datetime(cx, type, day_at(ordinal), clock_at(instant % one_day), zone);
}

}  // namespace skerry::py::dates
