// What the clocks of one zone show at any time. Times are whole seconds since 1970, in UTC or by the zone's own clock.
#pragma once

#include "modules/datetime/objects.hpp"
#include "modules/zoneinfo/yearly_rule.hpp"

namespace skerry::py::dates {

// One way of keeping time, such as Central European Summer Time.
struct LocalTime {
    Size offset = 0;  // seconds ahead of UTC
    Ref<> utcoffset;  // these three are what the methods of a tzinfo give
    Ref<> dst;
    Ref<> tzname;
};

// It holds only exact timedeltas and strs, so the collector need not know of it.
class ZoneHistory {
public:
    struct Reading {
        const LocalTime* kind;
        bool fold;  // the clock has shown this time before
    };

    // Once only. `file` is a TZif stream, which the library's `zoneinfo._common` unpacks.
    Status load(Context& cx, Value file);

    // Where the clock skips or repeats a time, `fold` chooses between the rule before and the rule after.
    [[nodiscard]] const LocalTime& at_clock(Size time, Size year, bool fold) const;
    [[nodiscard]] Reading at_utc(Size time, Size year) const;
    // Null if the zone has had more than one.
    [[nodiscard]] const LocalTime* only_kind() const { return is_fixed_ ? &standard_ : nullptr; }

private:
    struct Change {
        Size utc;
        Size clock[2];  // when it takes effect, for each value of `fold`
        Size kind;      // an index of `kinds_`
    };

    Status load_kinds(Context& cx, const Tuple& offsets, const Tuple& names);
    Status load_changes(Context& cx, const Tuple& kinds, const Tuple& times);
    Status infer_savings(Context& cx, const Tuple& summer_flags);
    [[nodiscard]] Size saving_at(Size index, const Vector<bool>& is_summer) const;
    Status load_rule(Context& cx, Value text);
    // What is kept after so many changes.
    [[nodiscard]] const LocalTime& kind_after(Size count) const;

    Vector<LocalTime> kinds_;
    Vector<Change> changes_;
    Size first_kind_ = 0;

    // After the last change.
    LocalTime standard_;
    LocalTime summer_;
    YearlyChange summer_start_;
    YearlyChange summer_end_;
    bool has_summer_ = false;
    bool is_fixed_ = false;
};

}  // namespace skerry::py::dates
