#include "modules/zoneinfo/history.hpp"

#include <algorithm>

namespace skerry::py::dates {
namespace {

// The places in what `zoneinfo._common.load_data` gives.
enum FilePart : std::uint8_t { change_kinds, change_times, offsets, summer_flags, names, rule_text, part_count };

// Far outside the years of a datetime, and far enough inside a Size that adding an offset is safe.
constexpr Size most_seconds = Size{1} << 60;

Raised raise_bad_data(Context& cx) { return raise<ValueError>(cx, "Invalid data in time zone file"); }

Result<Size> to_seconds(Context& cx, Value number) {
    if (!is_exact_int(number)) return raise_bad_data(cx);
    return std::clamp(TRY(to_clamped_size(cx, number)), -most_seconds, most_seconds);
}

Status describe(Context& cx, LocalTime& kind, Size offset, Size saving, Value name) {
    kind.offset = offset;
    kind.utcoffset = TRY(make_delta(cx, 0, offset, 0));
    kind.dst = TRY(make_delta(cx, 0, saving, 0));
    kind.tzname = name;
    return ok;
}

// South of the equator, summer spans the new year.
bool is_in_summer(Size time, Size start, Size end) {
    if (start < end) return time >= start && time < end;
    return time < end || time >= start;
}

}  // namespace

Status ZoneHistory::load(Context& cx, Value file) {
    const Ref<> unpack = TRY(import_attribute(cx, "zoneinfo._common", "load_data"));
    const Ref<> data = TRY(call(cx, unpack, file));
    if (!is_exactly<Tuple>(data) || data.as<Tuple>().size != part_count) return raise_bad_data(cx);
    Ref<Tuple> parts[rule_text];
    for (int part = 0; part < rule_text; ++part) parts[part] = TRY(to_tuple(cx, data.as<Tuple>()[part]));
    TRY(load_kinds(cx, *parts[offsets], *parts[names]));
    TRY(load_changes(cx, *parts[change_kinds], *parts[change_times]));
    TRY(infer_savings(cx, *parts[summer_flags]));
    TRY(load_rule(cx, data.as<Tuple>()[rule_text]));
    if (has_summer_ || kinds_.size() > 1) return ok;
    is_fixed_ = kinds_.empty() || (kinds_[0].offset == standard_.offset &&
                                   kinds_[0].dst.as<Delta>().total() == standard_.dst.as<Delta>().total() &&
                                   kinds_[0].tzname.as<Str>().equals(standard_.tzname.as<Str>()));
    return ok;
}

Status ZoneHistory::load_kinds(Context& cx, const Tuple& offsets, const Tuple& names) {
    if (offsets.size != names.size) return raise_bad_data(cx);
    TRY(kinds_.resize(cx, offsets.size));
    for (Size index = 0; index < offsets.size; ++index) {
        const Size offset = TRY(to_seconds(cx, offsets[index]));
        if (!std::in_range<std::int32_t>(offset) || !is_exactly<Str>(names[index])) return raise_bad_data(cx);
        TRY(describe(cx, kinds_[index], offset, 0, names[index]));
    }
    return ok;
}

Status ZoneHistory::load_changes(Context& cx, const Tuple& kinds, const Tuple& times) {
    if (kinds.size != times.size) return raise_bad_data(cx);
    TRY(changes_.reserve(cx, times.size));
    Size former_kind = 0;
    for (Size index = 0; index < times.size; ++index) {
        const Size kind = TRY(to_int64(cx, kinds[index]));
        if (kind < 0 || kind >= kinds_.size())
            return raise<ValueError>(cx, "Invalid transition index found while reading: {}", kind);
        const Size utc = TRY(to_seconds(cx, times[index]));
        const auto [low, high] = std::minmax(kinds_[former_kind].offset, kinds_[kind].offset);
        changes_.push_reserved({utc, {utc + high, utc + low}, kind});
        former_kind = kind;
    }
    return ok;
}

// How far the summer time that starts at this change is ahead of the standard time before it, or else after it. Zero if
// neither tells. Like Python, it does not look after the kind that the file lists last.
Size ZoneHistory::saving_at(Size index, const Vector<bool>& is_summer) const {
    const Size kind = changes_[index].kind;
    const bool looks_after = index + 1 < changes_.size() && kind + 1 < kinds_.size();
    for (const Size neighbour : {index - 1, looks_after ? index + 1 : index}) {
        const Size other = changes_[neighbour].kind;
        const Size saving = kinds_[kind].offset - kinds_[other].offset;
        if (!is_summer[other] && saving != 0) return saving;
    }
    return 0;
}

// A file says which kinds are summer time, but not how much they save. An hour is the guess where no change tells.
Status ZoneHistory::infer_savings(Context& cx, const Tuple& summer_flags) {
    if (summer_flags.size != kinds_.size()) return raise_bad_data(cx);
    Vector<bool> is_summer;
    for (const Value flag : summer_flags) TRY(is_summer.push(cx, TRY(is_true(cx, flag))));
    Vector<Size> savings;
    TRY(savings.resize(cx, kinds_.size()));
    for (Size index = 1; index < changes_.size(); ++index) {
        const Size kind = changes_[index].kind;
        if (is_summer[kind] && savings[kind] == 0) savings[kind] = saving_at(index, is_summer);
    }
    for (Size kind = 0; kind < kinds_.size(); ++kind) {
        if (!is_summer[kind]) continue;
        kinds_[kind].dst = TRY(make_delta(cx, 0, savings[kind] != 0 ? savings[kind] : seconds_in_hour, 0));
    }
    const bool* const first_standard = std::find(is_summer.begin(), is_summer.end(), false);
    first_kind_ = first_standard == is_summer.end() ? 0 : first_standard - is_summer.begin();
    return ok;
}

Status ZoneHistory::load_rule(Context& cx, Value text) {
    const Bytes* const bytes = cast<Bytes>(text);
    if (bytes == nullptr || bytes->size == 0) {
        if (kinds_.empty()) return raise<ValueError>(cx, "No time zone information found.");
        standard_ = changes_.empty() ? kinds_.back() : kinds_[changes_.back().kind];
        return ok;
    }
    const std::optional<YearlyRule> rule = YearlyRuleParser::parse(bytes->view());
    if (!rule) return raise<ValueError>(cx, "Invalid TZ string: {}", Repr{text});
    TRY(describe(cx, standard_, rule->standard_offset, 0, TRY(make_ascii_str(cx, rule->standard_name))));
    if (rule->summer_name.empty()) return ok;
    const Size saving = rule->summer_offset - rule->standard_offset;
    TRY(describe(cx, summer_, rule->summer_offset, saving, TRY(make_ascii_str(cx, rule->summer_name))));
    summer_start_ = rule->start;
    summer_end_ = rule->end;
    has_summer_ = true;
    return ok;
}

const LocalTime& ZoneHistory::kind_after(Size count) const {
    return kinds_[count == 0 ? first_kind_ : changes_[count - 1].kind];
}

const LocalTime& ZoneHistory::at_clock(Size time, Size year, bool fold) const {
    const int side = fold ? 1 : 0;
    if (!changes_.empty() && time <= changes_.back().clock[side]) {
        const auto has_come = [&](const Change& change) { return change.clock[side] <= time; };
        return kind_after(std::partition_point(changes_.begin(), changes_.end(), has_come) - changes_.begin());
    }
    if (!has_summer_) return standard_;
    // Each change has two readings, by the clocks before and after it. Without `fold` the later one counts.
    const Size saving = summer_.offset - standard_.offset;
    const Size start = summer_start_.time_in(year) + (fold ? smaller(saving, 0) : larger(saving, 0));
    const Size end = summer_end_.time_in(year) + (fold ? smaller(-saving, 0) : larger(-saving, 0));
    return is_in_summer(time, start, end) ? summer_ : standard_;
}

ZoneHistory::Reading ZoneHistory::at_utc(Size time, Size year) const {
    const bool is_after_changes = changes_.empty() || time > changes_.back().utc;
    if (is_after_changes && has_summer_) {
        const Size saving = summer_.offset - standard_.offset;
        const Size start = summer_start_.time_in(year) - standard_.offset;
        const Size end = summer_end_.time_in(year) - summer_.offset;
        const Size put_back = saving > 0 ? end : start;
        const bool fold = time >= put_back && time < put_back + std::abs(saving);
        return {is_in_summer(time, start, end) ? &summer_ : &standard_, fold};
    }
    if (changes_.empty()) return {&standard_, false};
    const auto has_come = [&](const Change& change) { return change.utc <= time; };
    const Size count = std::partition_point(changes_.begin(), changes_.end(), has_come) - changes_.begin();
    const LocalTime& kind = kind_after(count);
    if (count == 0) return {&kind, false};
    const Size put_back_by = kind_after(count - 1).offset - kind.offset;
    return {&kind, time - changes_[count - 1].utc < put_back_by};
}

}  // namespace skerry::py::dates
