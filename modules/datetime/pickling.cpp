// Pickles of dates, times and zones, in CPython's form. A value is rebuilt by passing its constructor some bytes, most
// significant first, and then its zone if it has one:
//
//     date      year (2), month, day
//     time      hour, minute, second, microsecond (3)
//     datetime  those of a date, then those of a time
//
// From protocol 4 on, the fold is the top bit of a time's hour, or of a datetime's month.
#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {
namespace {

constexpr Size day_size = 4;
constexpr Size clock_size = 6;
constexpr Size month_place = 2;
constexpr std::uint8_t fold_bit = 0x80;
constexpr int first_protocol_with_fold = 4;

using Byte = std::uint8_t;

void write_day(Byte* bytes, Day date) {
    bytes[0] = static_cast<Byte>(date.year >> 8);
    bytes[1] = static_cast<Byte>(date.year);
    bytes[2] = date.month;
    bytes[3] = date.day;
}

void write_clock(Byte* bytes, Clock clock) {
    bytes[0] = clock.hour;
    bytes[1] = clock.minute;
    bytes[2] = clock.second;
    bytes[3] = static_cast<Byte>(clock.microsecond >> 16);
    bytes[4] = static_cast<Byte>(clock.microsecond >> 8);
    bytes[5] = static_cast<Byte>(clock.microsecond);
}

Day day_in(const Byte* bytes) { return {static_cast<std::uint16_t>(bytes[0] << 8 | bytes[1]), bytes[2], bytes[3]}; }

Clock clock_in(const Byte* bytes) {
    const auto microsecond = static_cast<std::uint32_t>(bytes[3] << 16 | bytes[4] << 8 | bytes[5]);
    return {bytes[0], bytes[1], bytes[2], false, microsecond};
}

// Null unless the state has this size. Python 2's pickles give a str, when they are read as Latin-1.
const Byte* bytes_of(Value state, Size size) {
    if (const Bytes* bytes = cast<Bytes>(state); bytes != nullptr && bytes->size == size)
        return reinterpret_cast<const Byte*>(bytes->data);
    if (const Str* text = cast<Str>(state); text != nullptr && text->length == size && text->width == 1)
        return static_cast<const Byte*>(text->data);
    return nullptr;
}

bool is_month(int number) { return number >= 1 && number <= months_in_year; }

// Moves the fold from the field that carries it to the clock.
void take_fold(Byte& field, Clock& clock) {
    clock.fold = (field & fold_bit) != 0;
    field &= ~fold_bit;
}

Result<Value> pickled_zone(Context& cx, Value zone) {
    if (zone.empty() || zone.is_none()) return none;
    if (!is<TzInfo>(zone)) return raise<TypeError>(cx, "bad tzinfo state arg");
    return zone;
}

New<> recipe(Context& cx, Type& type, const Byte* bytes, Size size, Value zone) {
    const Ref<Bytes> state = TRY(make_bytes(cx, std::string_view(reinterpret_cast<const char*>(bytes), size)));
    const Ref<Tuple> arguments = TRY(zone.is_none() ? tuple_of(cx, state) : tuple_of(cx, state, zone));
    return tuple_of(cx, type, arguments);
}

New<> reduce_date(Context& cx, Date& self) {
    Byte bytes[day_size];
    write_day(bytes, self.date);
    return recipe(cx, *self.type, bytes, day_size, none);
}

New<> reduce_time(Context& cx, Time& self, int protocol) {
    Byte bytes[clock_size];
    write_clock(bytes, self.time.clock);
    if (self.time.clock.fold && protocol >= first_protocol_with_fold) bytes[0] |= fold_bit;
    return recipe(cx, *self.type, bytes, clock_size, self.time.zone);
}

New<> reduce_datetime(Context& cx, DateTime& self, int protocol) {
    Byte bytes[day_size + clock_size];
    write_day(bytes, self.date);
    write_clock(bytes + day_size, self.time.clock);
    if (self.time.clock.fold && protocol >= first_protocol_with_fold) bytes[month_place] |= fold_bit;
    return recipe(cx, *self.type, bytes, day_size + clock_size, self.time.zone);
}

New<> reduce_zone(Context& cx, Value self) {
    const Ref<> get_arguments = TRY(find_attribute(cx, self, "__getinitargs__"_name));
    Ref<> arguments = empty_tuple();
    if (!get_arguments.empty()) arguments = TRY(call(cx, get_arguments));
    const Ref<> state = TRY(call_method(cx, self, "__getstate__"_name));
    return tuple_of(cx, type_of(self), arguments, state);
}

New<> timezone_arguments(Context& cx, Timezone& self) {
    if (self.name.empty()) return tuple_of(cx, self.offset);
    return tuple_of(cx, self.offset, self.name);
}

Status restore_members(Context& cx, Value self, Value members) {
    const Ref<Dict> saved = TRY(make<Dict>(cx));
    TRY(saved->update(cx, members));
    for (Size position = 0; const Dict::Entry* entry = saved->next(position);) {
        const Ref<Str> name = TRY(attribute_name(cx, entry->key));
        if (name->equals("_offset") || name->equals("_name")) continue;
        TRY(set_attribute(cx, self, *name, Ref<>(entry->value)));
    }
    return ok;
}

// The library's Python class also saves its slots `_offset` and `_name`, and Skerry has written such pickles. They
// repeat the constructor's arguments, so they are passed over. The rest is a subclass's, and is restored as usual.
Status restore_timezone(Context& cx, Value self, Value state) {
    const Tuple* pair = cast<Tuple>(state);
    const bool has_members = pair != nullptr && pair->size == 2;
    const Value attributes = has_members ? Value((*pair)[0]) : state;
    if (TRY(is_true(cx, attributes))) {
        const Ref<> own = TRY(get_attribute(cx, self, "__dict__"_name));
        TRY(call_method(cx, own, "update"_name, attributes));
    }
    if (!has_members || (*pair)[1].is_none()) return ok;
    return restore_members(cx, self, (*pair)[1]);
}

const BuiltinMethods<Date> date_methods{[](TypeBuilder& type) { type.method("__reduce__()", reduce_date); }};
const BuiltinMethods<Time> time_methods{[](TypeBuilder& type) {
    type.method("__reduce_ex__(protocol, /)", reduce_time);
    type.method("__reduce__()", [](Context& cx, Time& self) { return reduce_time(cx, self, 2); });
}};
const BuiltinMethods<DateTime> datetime_methods{[](TypeBuilder& type) {
    type.method("__reduce_ex__(protocol, /)", reduce_datetime);
    type.method("__reduce__()", [](Context& cx, DateTime& self) { return reduce_datetime(cx, self, 2); });
}};
const BuiltinMethods<TzInfo> zone_methods{[](TypeBuilder& type) { type.method("__reduce__()", reduce_zone); }};
const BuiltinMethods<Timezone> timezone_methods{[](TypeBuilder& type) {
    type.method("__getinitargs__()", timezone_arguments);
    type.method("__setstate__(state, /)", restore_timezone);
}};

}  // namespace

New<> unpickle_date(Context& cx, Type& type, Value state) {
    const Byte* bytes = bytes_of(state, day_size);
    if (bytes == nullptr || !is_month(bytes[month_place])) return Value();
    return make_date(cx, day_in(bytes), type);
}

New<> unpickle_time(Context& cx, Type& type, Value state, Value zone) {
    const Byte* bytes = bytes_of(state, clock_size);
    if (bytes == nullptr) return Value();
    Clock clock = clock_in(bytes);
    take_fold(clock.hour, clock);
    if (clock.hour >= hours_in_day) return Value();
    return make_time(cx, clock, TRY(pickled_zone(cx, zone)), type);
}

New<> unpickle_datetime(Context& cx, Type& type, Value state, Value zone) {
    const Byte* bytes = bytes_of(state, day_size + clock_size);
    if (bytes == nullptr) return Value();
    Day date = day_in(bytes);
    Clock clock = clock_in(bytes + day_size);
    take_fold(date.month, clock);
    if (!is_month(date.month)) return Value();
    return make_datetime(cx, date, clock, TRY(pickled_zone(cx, zone)), type);
}

}  // namespace skerry::py::dates
