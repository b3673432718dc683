// The arithmetic, ordering and hashing of datetimes. Two with the same tzinfo object are related by what their clocks
// show, and any others through UTC.
#include "modules/datetime/clock_methods.hpp"

namespace skerry::py::dates {
namespace {

New<> shift(Context& cx, const DateTime& start, Wide microseconds) {
    constexpr Size all_of_time = max_ordinal * one_day;
    if (microseconds < -all_of_time || microseconds > all_of_time) return raise_date_overflow(cx);
    return datetime_at(cx, *start.type, start.instant() + static_cast<Size>(microseconds), start.time.zone);
}

// In microseconds. Nothing if just one of them is naive.
Result<std::optional<Size>> difference_of(Context& cx, const DateTime& left, const DateTime& right) {
    const Size shown = left.instant() - right.instant();
    if (left.time.zone == right.time.zone) return std::optional(shown);
    const Offset left_offset = TRY(offset_of(cx, left));
    const Offset right_offset = TRY(offset_of(cx, right));
    if (left_offset.has_value() != right_offset.has_value()) return std::optional<Size>();
    return std::optional(shown - left_offset.value_or(0) + right_offset.value_or(0));
}

New<> add(Context& cx, Value left, Value right) {
    if (is<DateTime>(left) && is<Delta>(right)) return shift(cx, left.as<DateTime>(), right.as<Delta>().total());
    if (is<DateTime>(right) && is<Delta>(left)) return shift(cx, right.as<DateTime>(), left.as<Delta>().total());
    return not_implemented;
}

New<> subtract(Context& cx, Value left, Value right) {
    if (!is<DateTime>(left)) return not_implemented;
    if (is<DateTime>(right)) {
        const std::optional<Size> difference = TRY(difference_of(cx, left.as<DateTime>(), right.as<DateTime>()));
        if (!difference) return raise<TypeError>(cx, "can't subtract offset-naive and offset-aware datetimes");
        return make_delta(cx, 0, 0, *difference);
    }
    if (is<Delta>(right)) return shift(cx, left.as<DateTime>(), -right.as<Delta>().total());
    return not_implemented;
}

bool has_fixed_offset(const DateTime& self) { return self.time.zone.is_none() || is_exactly<Timezone>(self.time.zone); }

Result<Offset> offset_with_fold(Context& cx, const DateTime& self, bool fold) {
    if (self.time.clock.fold == fold || has_fixed_offset(self)) return offset_of(cx, self);
    Clock clock = self.time.clock;
    clock.fold = fold;
    const Ref<DateTime> twin = TRY(make_datetime(cx, self.date, clock, self.time.zone, *self.type));
    return offset_of(cx, *twin);
}

Result<bool> depends_on_fold(Context& cx, const DateTime& self) {
    if (has_fixed_offset(self)) return false;
    const Offset earlier = TRY(offset_with_fold(cx, self, false));
    const Offset later = TRY(offset_with_fold(cx, self, true));
    return earlier != later;
}

// A hash ignores the fold. So that equal values still hash alike, one whose offset depends on its fold equals nothing
// in another zone, as PEP 495 says.
Result<bool> are_equal_across_zones(Context& cx, const DateTime& left, const DateTime& right) {
    if (TRY(difference_of(cx, left, right)) != 0) return false;
    if (TRY(depends_on_fold(cx, left))) return false;
    return !TRY(depends_on_fold(cx, right));
}

New<> compare_datetimes(Context& cx, Value self, Value other, CompareOp op) {
    if (!is<DateTime>(other)) {
        if (!is<Date>(other)) return not_implemented;
        // Left to answer, the date would compare the days alone.
        if (is_equality(op)) return equality_answer(op, false);
        return raise<TypeError>(cx, "can't compare {} to {}", type_name(self), type_name(other));
    }
    const auto& left = self.as<DateTime>();
    const auto& right = other.as<DateTime>();
    if (left.time.zone == right.time.zone) {
        const Size days_apart = rank_of(left.date) - rank_of(right.date);
        if (days_apart != 0) return Value::boolean(holds<Size>(op, days_apart, 0));
        return Value::boolean(holds(op, since_midnight(left.time.clock), since_midnight(right.time.clock)));
    }
    if (is_equality(op)) return equality_answer(op, TRY(are_equal_across_zones(cx, left, right)));
    const std::optional<Size> difference = TRY(difference_of(cx, left, right));
    if (!difference) return raise<TypeError>(cx, "can't compare offset-naive and offset-aware datetimes");
    return Value::boolean(holds<Size>(op, *difference, 0));
}

Result<std::int64_t> hash(Context& cx, DateTime& self) {
    if (self.time.cached_hash != -1) return self.time.cached_hash;
    const Offset offset = TRY(offset_with_fold(cx, self, false));
    return remember_hash(self, self.instant() - offset.value_or(0));
}

void define_operators(TypeBuilder& type) {
    type.slots.binary[BinaryOp::add] = add;
    type.slots.binary[BinaryOp::subtract] = subtract;
    type.slots.compare = compare_datetimes;
    type.slots.hash = slot<hash>;
}

const BuiltinMethods<DateTime> datetime_operators{define_operators};

}  // namespace
}  // namespace skerry::py::dates
