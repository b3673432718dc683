#include "runtime/library_values.hpp"

#include <cmath>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::Status;
using py::operator""_name;  // NOLINT(misc-unused-using-decls): it misses literals

constexpr std::int64_t seconds_per_day = 86'400;
constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr std::int64_t nanoseconds_per_microsecond = 1000;

py::Result<std::int64_t> number_at(Context& cx, py::Value object, py::Str& name) {
    const Ref<> number = TRY(py::get_attribute(cx, object, name));
    return py::to_int64(cx, number);
}

// A naive datetime in local time. Adding a timedelta would lose its `fold`.
New<> make_date(Context& cx, const Time& time) {
    const bool is_before_second = time.nanoseconds < 0;
    const std::int64_t nanoseconds = time.nanoseconds + (is_before_second ? nanoseconds_per_second : 0);
    const Ref<> seconds = TRY(py::make_int(cx, time.seconds - (is_before_second ? 1 : 0)));
    const Ref<> type = TRY(py::import_attribute(cx, "datetime", "datetime"));
    const Ref<> whole = TRY(py::call_method(cx, type, "fromtimestamp"_name, seconds));
    const Ref<py::Tuple> keywords = TRY(py::tuple_of(cx, "microsecond"_name));
    const py::Value arguments[] = {whole, py::Value::small(nanoseconds / nanoseconds_per_microsecond)};
    return py::call_method_with(cx, "replace"_name, {arguments, 1, keywords.get()});
}

py::Result<bool> is_of_class(Context& cx, py::Value object, std::string_view name) {
    const Ref<> type = TRY(py::import_attribute(cx, "datetime", name));
    return py::is_instance(cx, object, type);
}

// A date stands for its midnight.
Status read_date(Context& cx, py::Value object, std::optional<Time>& time) {
    if (!TRY(is_of_class(cx, object, "date"))) return py::ok;
    Ref<> moment = object;
    if (!TRY(is_of_class(cx, object, "datetime"))) {
        const Ref<> type = TRY(py::import_attribute(cx, "datetime", "datetime"));
        const Ref<> day = TRY(py::call_method(cx, object, "toordinal"_name));
        moment = TRY(py::call_method(cx, type, "fromordinal"_name, day));
    }
    const Ref<> stamp = TRY(py::call_method(cx, moment, "timestamp"_name));
    const double rough = TRY(py::to_double(cx, stamp));
    // The float may have been rounded, so it gives only the seconds.
    const auto microseconds = static_cast<int>(TRY(number_at(cx, moment, "microsecond"_name)));
    const std::int64_t nanoseconds = microseconds * nanoseconds_per_microsecond;
    time = {true, std::llround(rough - static_cast<double>(nanoseconds) / nanoseconds_per_second), nanoseconds};
    return py::ok;
}

Status read_duration(Context& cx, py::Value object, std::optional<Time>& time) {
    if (!TRY(is_of_class(cx, object, "timedelta"))) return py::ok;
    // All three fit an int, unless a subclass lies.
    const auto days = static_cast<int>(TRY(number_at(cx, object, "days"_name)));
    const auto seconds = static_cast<int>(TRY(number_at(cx, object, "seconds"_name)));
    const auto microseconds = static_cast<int>(TRY(number_at(cx, object, "microseconds"_name)));
    time = {false, days * seconds_per_day + seconds, microseconds * nanoseconds_per_microsecond};
    return py::ok;
}

Time duration_of(double seconds) {
    constexpr double too_long = 0x1p63;
    if (!(std::abs(seconds) < too_long)) throw Error("OverflowError", "the time does not fit the host's type");
    const double whole = std::trunc(seconds);
    return {false, static_cast<std::int64_t>(whole), std::llround((seconds - whole) * nanoseconds_per_second)};
}

// Both parts get the same sign, so that a coarser type rounds towards zero, as duration_cast does.
Time towards_zero(Time time) {
    if (time.seconds >= 0 || time.nanoseconds <= 0) return time;
    return {time.is_date, time.seconds + 1, time.nanoseconds - nanoseconds_per_second};
}

}  // namespace

New<> make_time(Context& cx, const Time& time) {
    if (time.is_date) return make_date(cx, time);
    const Ref<> type = TRY(py::import_attribute(cx, "datetime", "timedelta"));
    const Ref<> seconds = TRY(py::make_int(cx, time.seconds));
    const py::Value microseconds = py::Value::small(time.nanoseconds / nanoseconds_per_microsecond);
    return py::call(cx, type, py::Value::small(0), seconds, microseconds);
}

New<> make_path(Context& cx, const Path& path) {
    const Ref<> type = TRY(py::import_attribute(cx, "pathlib", "Path"));
    const Ref<> text = TRY(py::decode_file_name(cx, path.native));
    return py::call(cx, type, text);
}

Time time_in(const Value& value, bool is_date) {
    const auto* own = value.find<Time>();
    if (own != nullptr && own->is_date == is_date) return *own;
    const bool is_number = value.find<double>() != nullptr || value.find<std::int64_t>() != nullptr;
    if (is_number && !is_date) return duration_of(value.as<double>());
    std::optional<Time> time;
    if (const auto* live = value.find<Object>()) {
        const auto read = is_date ? read_date : read_duration;
        reach(*live, [&](Context& cx, py::Value self) { return read(cx, self, time); });
    }
    if (!time) mismatch(is_date ? "a datetime" : "a timedelta or a number of seconds", value);
    return towards_zero(*time);
}

std::string path_in(const Value& value) {
    if (const auto* own = value.find<Path>()) return own->native;
    if (const auto* text = value.find<std::string>()) return *text;
    if (const auto* bytes = value.find<Bytes>()) return bytes->data;
    std::optional<std::string> path;
    reach(expect<Object>(value, "a path"), [&](Context& cx, py::Value self) -> Status {
        Ref<> name = self;
        const Ref<> method = TRY(py::find_special(cx, self, "__fspath__"_name));
        if (!method.empty()) name = TRY(py::call(cx, method));
        if (py::is<py::Str>(name)) name = TRY(py::encode_file_name(cx, name.as<py::Str>()));
        if (py::is<py::Bytes>(name)) path = name.as<py::Bytes>().view();
        return py::ok;
    });
    if (!path) mismatch("a path", value);
    return *path;
}

}  // namespace skerry::detail
