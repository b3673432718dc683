#include <cmath>
#include <ctime>
#include <mutex>

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/object/text/locale.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct StructTime;

// The time zone belongs to the process. mktime and strftime load it again when TZ has changed, and use parts of it,
// such as `tzname`, outside the C library's own lock.
constinit std::mutex zone_mutex;

template <class Call>
auto with_zone(Call call) {
    const std::lock_guard lock(zone_mutex);
    return call();
}

Result<Size> read_nanoseconds(Context& cx, int clock) {
    timespec time{};
    TRY(system_call(cx, [&] { return clock_gettime(clock, &time); }));
    return time.tv_sec * interp::second + time.tv_nsec;
}
Result<double> read_seconds(Context& cx, int clock) {
    return static_cast<double>(TRY(read_nanoseconds(cx, clock))) / interp::second;
}

template <int clock>
void add_clock(ModuleBuilder& module, std::string_view in_seconds, std::string_view in_nanoseconds) {
    module.function(in_seconds, [](Context& cx) { return read_seconds(cx, clock); });
    module.function(in_nanoseconds, [](Context& cx) { return read_nanoseconds(cx, clock); });
}

Status sleep(Context& cx, Value duration) {
    const double seconds = TRY(to_double(cx, duration));
    if (!(seconds >= 0))
        return raise<ValueError>(
            cx, std::isnan(seconds) ? "Invalid value NaN (not a number)" : "sleep length must be non-negative");
    if (seconds > 9e9) return raise<OverflowError>(cx, "timestamp too large to convert to C _PyTime_t");
    if (seconds > 0 || cx.task->pending() != 0) return sleep_until(cx, TRY(deadline_after(cx, duration)));
    cx.task->worker().yield();
    const WithoutGil released(cx);
    sched_yield();
    return ok;
}

template <tm* (*convert)(const time_t*, tm*)>
Result<tm> broken_down(Context& cx, Optional<double> seconds) {
    if (std::isnan(seconds.value)) return raise<ValueError>(cx, "Invalid value NaN (not a number)");
    if (std::fabs(seconds.value) > 9e18) return raise<OverflowError>(cx, "timestamp out of range for platform time_t");
    const time_t time = seconds.given ? static_cast<time_t>(std::floor(seconds.value))
                                      : TRY(read_nanoseconds(cx, CLOCK_REALTIME)) / interp::second;
    tm parts{};
    if (with_zone([&] { return convert(&time, &parts); }) == nullptr) return raise_os_error(cx, EOVERFLOW);
    return parts;
}

template <tm* (*convert)(const time_t*, tm*)>
New<> as_struct(Context& cx, Optional<double> seconds) {
    const tm time = TRY(broken_down<convert>(cx, seconds));
    return pack_struct_sequence<StructTime>(cx, time.tm_year + Size{1900}, time.tm_mon + 1, time.tm_mday, time.tm_hour,
                                            time.tm_min, time.tm_sec, (time.tm_wday + 6) % 7, time.tm_yday + 1,
                                            time.tm_isdst, convert == gmtime_r ? "UTC" : time.tm_zone, time.tm_gmtoff);
}

Result<tm> from_tuple(Context& cx, Value given, bool checked) {
    if (given.empty()) return broken_down<localtime_r>(cx, {});
    if (!is<Tuple>(given) || given.as<Tuple>().size != 9)
        return raise<TypeError>(cx, "Tuple or struct_time argument required");
    constexpr struct {
        const char* name;
        int low;
        int high;
    } ranges[] = {{"year", INT32_MIN + 1900, INT32_MAX},
                  {"month", 0, 12},
                  {"day of month", 0, 31},
                  {"hour", 0, 23},
                  {"minute", 0, 59},
                  {"seconds", 0, 61},
                  {"day of week", -1, INT32_MAX - 1},
                  {"day of year", 0, 366},
                  {"isdst", INT32_MIN, INT32_MAX}};
    int fields[9];
    for (int index = 0; index < 9; ++index) {
        const Size number = TRY(to_int64(cx, given.as<Tuple>()[index]));
        if (number < INT32_MIN + 1900 || number > INT32_MAX - (index == 0 ? 0 : 1))
            return raise<OverflowError>(cx, "{} out of range", ranges[index].name);
        if (checked && (number < ranges[index].low || number > ranges[index].high))
            return raise<ValueError>(cx, "{} out of range", ranges[index].name);
        fields[index] =
            static_cast<int>(checked && number == 0 && (index == 1 || index == 2 || index == 7) ? 1 : number);
    }
    tm time{fields[5],
            fields[4],
            fields[3],
            fields[2],
            fields[1] - 1,
            fields[0] - 1900,
            (fields[6] + 1) % 7,
            fields[7] - 1,
            static_cast<int>(larger(smaller(fields[8], 1), -1)),
            0,
            nullptr};
    if (!is<StructTime>(given)) return time;
    const auto& whole = given.as<StructSequence>();
    if (is<Str>(whole.field(9)) && whole.field(9).as<Str>().ascii)
        time.tm_zone = whole.field(9).as<Str>().latin1().data();
    if (whole.field(10).is_small()) time.tm_gmtoff = whole.field(10).as_small();
    return time;
}

New<Str> format_time(Context& cx, const char* pattern, const tm& time, locale_t locale) {
    Vector<char> text;
    TRY(text.reserve(cx, 256 + 64 * static_cast<Size>(std::strlen(pattern))));
    const std::size_t size =
        with_zone([&] { return strftime_l(text.data(), text.capacity(), pattern, &time, locale); });
    return decode_file_name(cx, {text.data(), size});
}

Status read_zone(Context& cx, Module& module) {
    with_zone(tzset);
    constexpr double year = 365.25 * 86400;
    const double start = std::floor(TRY(read_seconds(cx, CLOCK_REALTIME)) / year) * year;
    tm winter = TRY(broken_down<localtime_r>(cx, {start, true})),
       summer = TRY(broken_down<localtime_r>(cx, {start + year / 2, true}));
    if (winter.tm_gmtoff > summer.tm_gmtoff) std::swap(winter, summer);
    TRY(module.dict().set(cx, "timezone"_name, Value::small(-winter.tm_gmtoff)));
    TRY(module.dict().set(cx, "altzone"_name, Value::small(-summer.tm_gmtoff)));
    TRY(module.dict().set(cx, "daylight"_name, Value::small(winter.tm_gmtoff != summer.tm_gmtoff ? 1 : 0)));
    return module.dict().set(cx, "tzname"_name, TRY(pack(cx, winter.tm_zone, summer.tm_zone)));
}

New<> clock_information(Context& cx, std::string_view name) {
    if (name != "time" && name != "monotonic" && name != "perf_counter" && name != "process_time" &&
        name != "thread_time")
        return raise<ValueError>(cx, "unknown clock");
    Ref<> information = TRY(make_namespace(cx));
    TRY(set_attribute(cx, information, "adjustable"_name, Value::boolean(name == "time")));
    TRY(set_attribute(cx, information, "implementation"_name, "clock_gettime()"_name));
    TRY(set_attribute(cx, information, "monotonic"_name, Value::boolean(name != "time")));
    TRY(set_attribute(cx, information, "resolution"_name, Value::real(1e-9)));
    return information;
}

const BuiltinType<StructTime, StructSequence> struct_time_type{
    "time.struct_time", type_for<Tuple>, [](TypeBuilder& type) {
        define_struct_sequence(type, "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst",
                               "tm_zone tm_gmtoff");
    }};

const BuiltinModule time_module{
    "time", [](ModuleBuilder& module) {
        constexpr const char* classic = "%a %b %e %H:%M:%S %Y";
        module.on_import(read_zone);
        module.add_type<StructTime>();
        module.constant("_STRUCT_TM_ITEMS", 11);
        SKERRY_CONSTANTS(module, CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME,
                         CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID);
        add_clock<CLOCK_REALTIME>(module, "time()", "time_ns()");
        add_clock<CLOCK_MONOTONIC>(module, "monotonic()", "monotonic_ns()");
        add_clock<CLOCK_MONOTONIC>(module, "perf_counter()", "perf_counter_ns()");
        add_clock<CLOCK_PROCESS_CPUTIME_ID>(module, "process_time()", "process_time_ns()");
        add_clock<CLOCK_THREAD_CPUTIME_ID>(module, "thread_time()", "thread_time_ns()");
        module.function("clock_gettime(clk_id, /)", read_seconds);
        module.function("clock_gettime_ns(clk_id, /)", read_nanoseconds);
        module.function("clock_getres(clk_id, /)", [](Context& cx, int clock) -> Result<double> {
            timespec step{};
            TRY(system_call(cx, [&] { return clock_getres(clock, &step); }));
            return static_cast<double>(step.tv_sec) + static_cast<double>(step.tv_nsec) / interp::second;
        });
        module.function("get_clock_info(name, /)", clock_information);
        module.function("sleep(seconds, /)", sleep);
        module.function("gmtime(seconds=None, /)", as_struct<gmtime_r>);
        module.function("localtime(seconds=None, /)", as_struct<localtime_r>);
        module.function("mktime(tuple, /)", [](Context& cx, Value given) -> Result<double> {
            tm time = TRY(from_tuple(cx, given, false));
            time.tm_wday = -1;
            const time_t seconds = with_zone([&] { return mktime(&time); });
            if (time.tm_wday == -1) return raise<OverflowError>(cx, "mktime argument out of range");
            return static_cast<double>(seconds);
        });
        module.function(
            "strftime(format, tuple=<absent>, /)", [](Context& cx, const char* pattern, Value given) -> New<Str> {
                return format_time(cx, pattern, TRY(from_tuple(cx, given, true)), Locale::for_formatting(cx));
            });
        module.function("asctime(tuple=<absent>, /)", [](Context& cx, Value given) -> New<Str> {
            return format_time(cx, classic, TRY(from_tuple(cx, given, true)), plain_locale());
        });
        module.function("ctime(seconds=None, /)", [](Context& cx, Optional<double> seconds) -> New<Str> {
            return format_time(cx, classic, TRY(broken_down<localtime_r>(cx, seconds)), plain_locale());
        });
        module.function("strptime(*args)", [](Context& cx, Values arguments) -> New<> {
            return call_unpacked(cx, TRY(import_attribute(cx, "_strptime", "_strptime_time")), arguments, nullptr);
        });
        module.function("tzset()", [](Context& cx) -> Status {
            const Ref<> own = TRY(import_module(cx, "time"));
            return is<Module>(own) ? read_zone(cx, own.as<Module>()) : ok;
        });
    }};

}  // namespace
}  // namespace skerry::py
