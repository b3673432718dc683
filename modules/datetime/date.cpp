// `datetime.date`, and the tuple that its `isocalendar` gives.
#include "modules/datetime/iso_parser.hpp"
#include "modules/datetime/local_time.hpp"
#include "modules/datetime/text.hpp"

namespace skerry::py::dates {
namespace {

struct IsoCalendarDate;

New<> make_iso_date(Context& cx, Type& type, int year, int week, int weekday) {
    const Value fields[] = {Value::small(year), Value::small(week), Value::small(weekday)};
    return tuple_from(cx, {fields, 3}, type);
}

template <Size index>
Result<Value> iso_field(Context& cx, Tuple& self) {
    return Value(self[TRY(fit_index(cx, index, self.size, "tuple index"))]);
}

New<Str> represent_iso_date(Context& cx, Tuple& self) {
    const Value weekday = TRY(iso_field<2>(cx, self));
    return format_str(cx, "{}(year={}, week={}, weekday={})", *self.type, Repr{self[0]}, Repr{self[1]}, Repr{weekday});
}

void define_iso_date(TypeBuilder& type) {
    type.doc("A day as its ISO year, week and weekday.");
    type.constructor("(year, week, weekday)", make_iso_date);
    type.property("year", iso_field<0>);
    type.property("week", iso_field<1>);
    type.property("weekday", iso_field<2>);
    type.slots.repr = slot<represent_iso_date>;
    // No module has the type, so it is pickled as a plain tuple.
    type.method("__reduce__()", [](Context& cx, Tuple& self) {
        return pack(cx, type_for<Tuple>, pack(cx, tuple_from(cx, self.values())));
    });
}

New<> iso_calendar(Context& cx, Date& self) {
    const Size ordinal = ordinal_of(self.date);
    int year = self.date.year + 1;
    while (start_of_iso_year(year) > ordinal) --year;
    const auto days = static_cast<int>(ordinal - start_of_iso_year(year));
    return make_iso_date(cx, type_for<IsoCalendarDate>, year, days / days_in_week + 1, days % days_in_week + 1);
}

// A subclass is called, as it may have a constructor of its own.
New<> construct_date(Context& cx, Type& type, Day date) {
    if (&type == &type_for<Date>) return make_date(cx, date);
    if (&type == &type_for<DateTime>) return make_datetime(cx, date, {}, none);
    const Ref<Type> held = type;  // the constructor could give the instance that it came from another class
    return call(cx, held, Value::small(date.year), Value::small(date.month), Value::small(date.day));
}

New<> create(Context& cx, Type& type, Value year, Value month, Value day) {
    if (month.empty() && day.empty()) {
        Ref<> unpickled = TRY(unpickle_date(cx, type, year));
        if (!unpickled.empty()) return unpickled;
    }
    return make_date(cx, TRY(read_day(cx, {year, month, day})), type);
}

New<> replace(Context& cx, Date& self, Value year, Value month, Value day) {
    const Day changed = TRY(change_day(cx, self.date, {year, month, day}));
    return make_date(cx, changed, *self.type);
}

New<> from_timestamp(Context& cx, Type& type, Value timestamp) {
    const Size seconds = TRY(read_whole_timestamp(cx, timestamp));
    const Size instant = TRY(local_instant(cx, seconds));
    return construct_date(cx, type, day_at(instant / one_day));
}

// It asks `time.time`, which programs replace in their tests.
New<> today(Context& cx, Type& type) {
    const Ref<> time_module = TRY(import_module(cx, "time"));
    const Ref<> now = TRY(call_method(cx, time_module, "time"_name));
    return call_method(cx, type, "fromtimestamp"_name, now);
}

New<> from_ordinal(Context& cx, Type& type, int ordinal) {
    if (ordinal < 1) return raise<ValueError>(cx, "ordinal must be >= 1");
    if (ordinal > max_ordinal) return raise_year_out_of_range(cx, year_of(ordinal));
    return construct_date(cx, type, day_at(ordinal));
}

New<> from_iso_format(Context& cx, Type& type, Value text) {
    return construct_date(cx, type, TRY(parse_date(cx, text)));
}

Result<Size> read_iso_field(Context& cx, Value given) {
    const Size number = TRY(to_clamped_size(cx, TRY(to_index(cx, given))));
    if (!std::in_range<int>(number)) return raise<ValueError>(cx, "ISO calendar component out of range");
    return number;
}

New<> from_iso_calendar(Context& cx, Type& type, Value given_year, Value given_week, Value given_day) {
    const Size year = TRY(read_iso_field(cx, given_year));
    const Size week = TRY(read_iso_field(cx, given_week));
    const Size weekday = TRY(read_iso_field(cx, given_day));
    return construct_date(cx, type, TRY(day_of_iso_week(cx, year, week, weekday)));
}

bool is_plain_date(Value value) { return is_exactly<Date>(value) || (is<Date>(value) && !is<DateTime>(value)); }

New<> shift(Context& cx, const Date& start, Size days) {
    const Size ordinal = ordinal_of(start.date) + days;
    if (!is_valid_ordinal(ordinal)) return raise_date_overflow(cx);
    return construct_date(cx, *start.type, day_at(ordinal));
}

New<> add(Context& cx, Value left, Value right) {
    if (is_plain_date(left) && is<Delta>(right)) return shift(cx, left.as<Date>(), right.as<Delta>().days);
    if (is_plain_date(right) && is<Delta>(left)) return shift(cx, right.as<Date>(), left.as<Delta>().days);
    return not_implemented;
}

New<> subtract(Context& cx, Value left, Value right) {
    if (!is_plain_date(left)) return not_implemented;
    const auto& start = left.as<Date>();
    if (is_plain_date(right)) return make_delta(cx, ordinal_of(start.date) - ordinal_of(right.as<Date>().date), 0, 0);
    if (is<Delta>(right)) return shift(cx, start, -Size{right.as<Delta>().days});
    return not_implemented;
}

New<> compare_dates(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is<Date>(other)) return not_implemented;
    return Value::boolean(holds(op, rank_of(self.as<Date>().date), rank_of(other.as<Date>().date)));
}

New<Str> iso_format(Context& cx, Date& self) {
    ShortText text;
    text.add_day(self.date);
    return text.finish(cx);
}

New<Str> to_text(Context& cx, Date& self) {
    if (is_exactly<Date>(self)) return iso_format(cx, self);
    return expect_str(cx, call_method(cx, self, "isoformat"_name));
}

New<Str> represent(Context& cx, Date& self) {
    return format_str(cx, "{}({}, {}, {})", *self.type, self.date.year, self.date.month, self.date.day);
}

// What `timetuple` gives, though as a plain tuple where nobody could tell.
New<> fields_to_format(Context& cx, Date& self, const ZonedClock* time) {
    const bool is_naive = time == nullptr || time->zone.is_none();
    if (!is_naive || self.type->has(Type::is_class)) return call_method(cx, self, "timetuple"_name);
    return time_fields(cx, self.date, time == nullptr ? Clock{} : time->clock, -1);
}

// Datetimes inherit this.
New<> format_date(Context& cx, Date& self, Str& pattern) {
    const DateTime* moment = cast<DateTime>(self);
    const ZonedClock* time = moment == nullptr ? nullptr : &moment->time;
    const Ref<> fields = TRY(fields_to_format(cx, self, time));
    return format_by_pattern(cx, pattern, fields, time, self);
}

void define_date(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("A day of the Gregorian calendar: date(year, month, day).");
    type.constructor("(year, month=<absent>, day=<absent>)", create);
    type.class_method("today()", today);
    type.class_method("fromtimestamp(timestamp, /)", from_timestamp);
    type.class_method("fromordinal(ordinal, /)", from_ordinal);
    type.class_method("fromisoformat(date_string, /)", from_iso_format);
    type.class_method("fromisocalendar(year, week, day)", from_iso_calendar);
    type.property("year", [](Context&, Date& self) { return int{self.date.year}; });
    type.property("month", [](Context&, Date& self) { return int{self.date.month}; });
    type.property("day", [](Context&, Date& self) { return int{self.date.day}; });
    type.method("replace(year=<absent>, month=<absent>, day=<absent>)", replace);
    type.method("toordinal()", [](Context&, Date& self) { return ordinal_of(self.date); });
    type.method("weekday()", [](Context&, Date& self) { return weekday_at(ordinal_of(self.date)); });
    type.method("isoweekday()", [](Context&, Date& self) { return weekday_at(ordinal_of(self.date)) + 1; });
    type.method("isocalendar()", iso_calendar);
    type.method("timetuple()", [](Context& cx, Date& self) { return make_struct_time(cx, self.date, {}, -1); });
    type.method("isoformat()", iso_format);
    type.method("ctime()", [](Context& cx, Date& self) { return format_like_ctime(cx, self.date, {}); });
    type.method("strftime(format)", format_date);
    type.method("__format__(format_spec, /)", format_by_specification);
    type.slots.repr = slot<represent>;
    type.slots.str = slot<to_text>;
    type.slots.compare = compare_dates;
    type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
        return hash_count(rank_of(self.as<Date>().date));
    };
    type.slots.binary[BinaryOp::add] = add;
    type.slots.binary[BinaryOp::subtract] = subtract;
    type.add("min", make_date(type.cx, day_at(1)));
    type.add("max", make_date(type.cx, day_at(max_ordinal)));
    type.add("resolution", make_delta(type.cx, 1, 0, 0));
}

const BuiltinType<Date> date_type{"datetime.date", define_date};
const BuiltinType<IsoCalendarDate, Tuple> iso_date_type{"datetime.IsoCalendarDate", type_for<Tuple>, define_iso_date};

}  // namespace

New<Date> make_date(Context& cx, Day date, Type& type) {
    // `date.replace` may be applied to a datetime, which is larger.
    if (type.native == &type_for<DateTime>) return make_datetime(cx, date, {}, none, type);
    Ref<Date> made = TRY(make_as<Date>(cx, type));
    made->date = date;
    return made;
}

Raised raise_date_overflow(Context& cx) { return raise<OverflowError>(cx, "date value out of range"); }

New<Tuple> time_fields(Context& cx, Day date, Clock clock, int is_summer) {
    const auto small = [](Size number) { return Value::small(number); };
    return tuple_of(cx, small(date.year), small(date.month), small(date.day), small(clock.hour), small(clock.minute),
                    small(clock.second), small(weekday_at(ordinal_of(date))), small(day_of_year(date)),
                    small(is_summer));
}

New<> make_struct_time(Context& cx, Day date, Clock clock, int is_summer) {
    const Ref<Tuple> fields = TRY(time_fields(cx, date, clock, is_summer));
    const Ref<> time_module = TRY(import_module(cx, "time"));
    return call_method(cx, time_module, "struct_time"_name, fields);
}

}  // namespace skerry::py::dates
