// `time`: clocks, sleeping, and the calendar.
#include <algorithm>
#include <cmath>
#include <ctime>

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/object/text/locale.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/support/paths.hpp"
#include "modules/support/time_zone.hpp"
#include "modules/system/threads.hpp"

namespace skerry::py {
namespace {

struct StructTime;

// The places in a `struct_time`. Those from `zone` on are attributes only.
namespace place {
enum : std::uint8_t { year, month, day, hour, minute, second, weekday, day_of_year, is_summer, zone, offset, count };
}
constexpr Size tuple_size = place::zone;

// C counts years from 1900, months and days of the year from 0, and weekdays from Sunday. Python counts them from 0, 1
// and Monday.
constexpr int first_year = 1900;
constexpr int days_in_week = 7;

// Round numbers a little short of what 64 bits hold, of nanoseconds and of seconds.
constexpr double longest_sleep = 9e9;
constexpr double furthest_time = 9e18;

constexpr const char* classic_pattern = "%a %b %e %H:%M:%S %Y";

Result<Size> read_thread_time(Context& cx) {
    TRY(pin_to_thread(cx));
    return interp::thread_cpu_time() - cx.task->worker().cpu_time_of_others();
}

Result<Size> read_nanoseconds(Context& cx, int clock) {
    if (clock == CLOCK_THREAD_CPUTIME_ID && interp::current_simulation() == nullptr) return read_thread_time(cx);
    timespec time{};
    TRY(effect_of<read_program_clock>(cx, clock, &time));
    return time.tv_sec * interp::second + time.tv_nsec;
}

Result<double> read_seconds(Context& cx, int clock) {
    const Size nanoseconds = TRY(read_nanoseconds(cx, clock));
    return static_cast<double>(nanoseconds) / interp::second;
}

Result<double> clock_resolution(Context& cx, int clock) {
    timespec step{};
    TRY(effect_of<clock_getres>(cx, clock, &step));
    return static_cast<double>(step.tv_sec) + static_cast<double>(step.tv_nsec) / interp::second;
}

Status set_nanoseconds(Context& cx, int clock, Size nanoseconds) {
    const timespec time{nanoseconds / interp::second, nanoseconds % interp::second};
    return effect_of<clock_settime>(cx, clock, &time);
}

Status set_seconds(Context& cx, int clock, double seconds) {
    if (std::isnan(seconds)) return raise<ValueError>(cx, "Invalid value NaN (not a number)");
    if (std::fabs(seconds) > longest_sleep)
        return raise<OverflowError>(cx, "timestamp too large to convert to C _PyTime_t");
    return set_nanoseconds(cx, clock, static_cast<Size>(seconds * interp::second));
}

Result<clockid_t> clock_of_thread(Context& cx, std::uint64_t identity) {
    TRY(pin_to_thread(cx));
    clockid_t clock = 0;
    const int error =
        with_thread_of(cx, identity, [&](pthread_t thread) { return pthread_getcpuclockid(thread, &clock); });
    if (error != 0) return raise_os_error(cx, error);
    return clock;
}

template <int clock>
void add_clock(ModuleBuilder& module, std::string_view in_seconds, std::string_view in_nanoseconds) {
    module.function(in_seconds, [](Context& cx) { return read_seconds(cx, clock); });
    module.function(in_nanoseconds, [](Context& cx) { return read_nanoseconds(cx, clock); });
}

Status sleep(Context& cx, Value duration) {
    const double seconds = TRY(to_double(cx, duration));
    if (std::isnan(seconds)) return raise<ValueError>(cx, "Invalid value NaN (not a number)");
    if (seconds < 0) return raise<ValueError>(cx, "sleep length must be non-negative");
    if (seconds > longest_sleep) return raise<OverflowError>(cx, "timestamp too large to convert to C _PyTime_t");
    if (seconds > 0 || cx.task->pending() != 0) {
        const interp::Instant deadline = TRY(deadline_after(cx, duration));
        return sleep_until(cx, deadline);
    }
    // A sleep of no length gives a turn to the thread's other tasks, and then to other threads.
    {
        const SwitchScope switching(cx);
        cx.task->worker().yield();
    }
    if (interp::current_simulation() != nullptr) return ok;
    const WithoutGil released(cx);
    sched_yield();
    return ok;
}

// The present, if none is given.
Result<time_t> whole_seconds(Context& cx, Optional<double> seconds) {
    if (!seconds.given) return TRY(read_nanoseconds(cx, CLOCK_REALTIME)) / interp::second;
    if (std::isnan(seconds.value)) return raise<ValueError>(cx, "Invalid value NaN (not a number)");
    if (std::fabs(seconds.value) > furthest_time)
        return raise<OverflowError>(cx, "timestamp out of range for platform time_t");
    return static_cast<time_t>(std::floor(seconds.value));
}

template <tm* (*convert)(const time_t*, tm*)>
Result<tm> broken_down(Context& cx, Optional<double> seconds) {
    const time_t time = TRY(whole_seconds(cx, seconds));
    tm parts{};
    const tm* const converted = with_zone([&] { return convert(&time, &parts); });
    if (converted == nullptr) return raise_os_error(cx, EOVERFLOW);
    return parts;
}

template <tm* (*convert)(const time_t*, tm*)>
New<> as_struct(Context& cx, Optional<double> seconds) {
    const tm time = TRY(broken_down<convert>(cx, seconds));
    const Size year = time.tm_year + Size{first_year};
    const int weekday = (time.tm_wday + days_in_week - 1) % days_in_week;
    const char* const zone = convert == gmtime_r ? "UTC" : time.tm_zone;
    return pack_struct_sequence<StructTime>(cx, year, time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min,
                                            time.tm_sec, weekday, time.tm_yday + 1, time.tm_isdst, zone,
                                            time.tm_gmtoff);
}

struct FieldRange {
    const char* name;
    int low;
    int high;
    bool counts_from_one = false;  // zero is then taken for one
};

constexpr FieldRange field_ranges[tuple_size] = {
    {"year", INT32_MIN + first_year, INT32_MAX},
    {"month", 0, 12, true},
    {"day of month", 0, 31, true},
    {"hour", 0, 23},
    {"minute", 0, 59},
    {"seconds", 0, 61},
    {"day of week", -1, INT32_MAX - 1},
    {"day of year", 0, 366, true},
    {"isdst", INT32_MIN, INT32_MAX},
};

// Unless it is `checked`, a field need only leave room in an int for the change to C's way of counting: mktime carries
// what is out of range into the next field.
Result<int> read_field(Context& cx, const Tuple& fields, Size index, bool checked) {
    const FieldRange& range = field_ranges[index];
    const Size number = TRY(to_int64(cx, fields[index]));
    const Size greatest = index == place::year ? INT32_MAX : INT32_MAX - 1;
    if (number < INT32_MIN + first_year || number > greatest)
        return raise<OverflowError>(cx, "{} out of range", range.name);
    if (!checked) return static_cast<int>(number);
    if (number < range.low || number > range.high) return raise<ValueError>(cx, "{} out of range", range.name);
    if (number == 0 && range.counts_from_one) return 1;
    return static_cast<int>(number);
}

// `time` borrows the name of the zone from `whole`.
void copy_zone(const StructSequence& whole, tm& time) {
    const Str* const zone = cast<Str>(whole.field(place::zone));
    if (zone != nullptr && zone->ascii) time.tm_zone = zone->latin1().data();
    const Value offset = whole.field(place::offset);
    if (offset.is_small()) time.tm_gmtoff = offset.as_small();
}

Result<tm> from_tuple(Context& cx, Value given, bool checked) {
    if (given.empty()) return broken_down<localtime_r>(cx, {});
    if (!is<Tuple>(given) || given.as<Tuple>().size != tuple_size)
        return raise<TypeError>(cx, "Tuple or struct_time argument required");
    int fields[tuple_size];
    for (Size index = 0; index < tuple_size; ++index)
        fields[index] = TRY(read_field(cx, given.as<Tuple>(), index, checked));
    tm time{};
    time.tm_year = fields[place::year] - first_year;
    time.tm_mon = fields[place::month] - 1;
    time.tm_mday = fields[place::day];
    time.tm_hour = fields[place::hour];
    time.tm_min = fields[place::minute];
    time.tm_sec = fields[place::second];
    time.tm_wday = (fields[place::weekday] + 1) % days_in_week;
    time.tm_yday = fields[place::day_of_year] - 1;
    time.tm_isdst = std::clamp(fields[place::is_summer], -1, 1);
    if (is<StructTime>(given)) copy_zone(given.as<StructSequence>(), time);
    return time;
}

Result<double> seconds_from_tuple(Context& cx, Value given) {
    tm time = TRY(from_tuple(cx, given, false));
    // A result of -1 may be a true time, so failure shows only in that the weekday has not been set.
    time.tm_wday = -1;
    const time_t seconds = with_zone([&] { return mktime(&time); });
    if (time.tm_wday == -1) return raise<OverflowError>(cx, "mktime argument out of range");
    return static_cast<double>(seconds);
}

// strftime cannot say how much room it needs, so it is given plenty.
New<Str> format_time(Context& cx, const char* pattern, const tm& time, locale_t locale) {
    constexpr Size least_room = 256;
    constexpr Size room_for_each_byte = 64;
    const auto pattern_size = static_cast<Size>(std::strlen(pattern));
    Vector<char> text;
    TRY(text.reserve(cx, least_room + room_for_each_byte * pattern_size));
    const std::size_t size =
        with_zone([&] { return strftime_l(text.data(), text.capacity(), pattern, &time, locale); });
    return decode_file_name(cx, {text.data(), size});
}

New<Str> format_tuple(Context& cx, const char* pattern, Value given) {
    const tm time = TRY(from_tuple(cx, given, true));
    return format_time(cx, pattern, time, Locale::for_formatting(cx));
}

New<Str> tuple_as_text(Context& cx, Value given) {
    const tm time = TRY(from_tuple(cx, given, true));
    return format_time(cx, classic_pattern, time, plain_locale());
}

New<Str> seconds_as_text(Context& cx, Optional<double> seconds) {
    const tm time = TRY(broken_down<localtime_r>(cx, seconds));
    return format_time(cx, classic_pattern, time, plain_locale());
}

New<> parse_time(Context& cx, Values arguments) {
    const Ref<> parser = TRY(import_attribute(cx, "_strptime", "_strptime_time"));
    return call_unpacked(cx, parser, arguments, nullptr);
}

// Samples the zone at the start and in the middle of this year. In the south, the first of those is the summer.
Status read_zone(Context& cx, Module& module) {
    with_zone(tzset);
    constexpr double year = 365.25 * 86400;
    const double now = TRY(read_seconds(cx, CLOCK_REALTIME));
    const double start = std::floor(now / year) * year;
    tm winter = TRY(broken_down<localtime_r>(cx, {start, true}));
    tm summer = TRY(broken_down<localtime_r>(cx, {start + year / 2, true}));
    if (winter.tm_gmtoff > summer.tm_gmtoff) std::swap(winter, summer);
    TRY(module.dict().set(cx, "timezone"_name, Value::small(-winter.tm_gmtoff)));
    TRY(module.dict().set(cx, "altzone"_name, Value::small(-summer.tm_gmtoff)));
    TRY(module.dict().set(cx, "daylight"_name, Value::small(winter.tm_gmtoff != summer.tm_gmtoff ? 1 : 0)));
    const Ref<Tuple> names = TRY(pack(cx, winter.tm_zone, summer.tm_zone));
    return module.dict().set(cx, "tzname"_name, names);
}

Status reload_zone(Context& cx) {
    const Ref<> module = TRY(import_module(cx, "time"));
    if (!is<Module>(module)) return ok;
    return read_zone(cx, module.as<Module>());
}

New<> clock_information(Context& cx, std::string_view name) {
    constexpr std::string_view known[] = {"time", "monotonic", "perf_counter", "process_time", "thread_time"};
    constexpr double resolution = 1e-9;
    if (std::ranges::find(known, name) == std::end(known)) return raise<ValueError>(cx, "unknown clock");
    Ref<> information = TRY(make_namespace(cx));
    TRY(set_attribute(cx, information, "adjustable"_name, Value::boolean(name == "time")));
    TRY(set_attribute(cx, information, "implementation"_name, "clock_gettime()"_name));
    TRY(set_attribute(cx, information, "monotonic"_name, Value::boolean(name != "time")));
    TRY(set_attribute(cx, information, "resolution"_name, Value::real(resolution)));
    return information;
}

void define_struct_time(TypeBuilder& type) {
    define_struct_sequence(type, "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst",
                           "tm_zone tm_gmtoff");
}

void define_module(ModuleBuilder& module) {
    module.on_import(read_zone);
    module.add_type<StructTime>();
    module.constant("_STRUCT_TM_ITEMS", int{place::count});
    SKERRY_CONSTANTS(module, CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI,
                     CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID);
    add_clock<CLOCK_REALTIME>(module, "time()", "time_ns()");
    add_clock<CLOCK_MONOTONIC>(module, "monotonic()", "monotonic_ns()");
    add_clock<CLOCK_MONOTONIC>(module, "perf_counter()", "perf_counter_ns()");
    add_clock<CLOCK_PROCESS_CPUTIME_ID>(module, "process_time()", "process_time_ns()");
    add_clock<CLOCK_THREAD_CPUTIME_ID>(module, "thread_time()", "thread_time_ns()");
    module.function("clock_gettime(clk_id, /)", read_seconds);
    module.function("clock_gettime_ns(clk_id, /)", read_nanoseconds);
    module.function("clock_settime(clk_id, time, /)", set_seconds);
    module.function("clock_settime_ns(clk_id, time, /)", set_nanoseconds);
    module.function("pthread_getcpuclockid(thread_id, /)", clock_of_thread);
    module.function("clock_getres(clk_id, /)", clock_resolution);
    module.function("get_clock_info(name, /)", clock_information);
    module.function("sleep(seconds, /)", sleep);
    module.function("gmtime(seconds=None, /)", as_struct<gmtime_r>);
    module.function("localtime(seconds=None, /)", as_struct<localtime_r>);
    module.function("mktime(tuple, /)", seconds_from_tuple);
    module.function("strftime(format, tuple=<absent>, /)", format_tuple);
    module.function("asctime(tuple=<absent>, /)", tuple_as_text);
    module.function("ctime(seconds=None, /)", seconds_as_text);
    module.function("strptime(*args)", parse_time);
    module.function("tzset()", reload_zone);
}

const BuiltinType<StructTime, StructSequence> struct_time_type{"time.struct_time", type_for<Tuple>, define_struct_time};
const BuiltinModule time_module{"time", define_module};

}  // namespace
}  // namespace skerry::py
