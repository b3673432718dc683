// `datetime.timedelta`: making one, and showing it.
#include <cmath>

#include "modules/datetime/text.hpp"

namespace skerry::py::dates {
namespace {

Raised raise_far_too_long(Context& cx) { return raise<OverflowError>(cx, "Python int too large to convert to C int"); }

// Adds up the constructor's arguments, in microseconds. Whole numbers are exact, and the total is rounded once.
class Sum {
public:
    explicit Sum(Context& cx) : cx_(cx) {}

    SKERRY_INLINE Status add(Value amount, Size unit, std::string_view name) {
        if (!amount.is_small()) return add_slowly(amount, unit, name);
        whole_ += Wide{amount.as_small()} * unit;
        return ok;
    }

    New<Delta> finish(Type& type) {
        if (!huge_.empty()) {
            const Ref<> total = TRY(binary_op(cx_, BinaryOp::add, huge_, TRY(make_wide_int(cx_, whole_))));
            whole_ = TRY(delta_from_int(cx_, total))->total();
        }
        if (fraction_ != 0) {
            // `nearbyint` takes a half to an even number, so it must see whether the whole part is odd.
            const auto odd = static_cast<int>(whole_ & 1);
            const bool is_half = std::fabs(fraction_ - std::trunc(fraction_)) == 0.5;
            const double rounded = is_half ? std::nearbyint(fraction_ + odd) - odd : std::round(fraction_);
            whole_ += static_cast<Size>(rounded);
        }
        return delta_from_total(cx_, whole_, type);
    }

private:
    Status add_slowly(Value amount, Size unit, std::string_view name) {
        if (is_int(amount)) return add_int(TRY(to_index(cx_, amount)), unit);
        if (!is_float(amount))
            return raise<TypeError>(cx_, "unsupported type for timedelta {} component: {}", name, type_name(amount));
        double units = 0;
        const double part_of_unit = std::modf(float_value(amount), &units);
        const Ref<> whole_units = TRY(to_int(cx_, TRY(make_float(cx_, units))));
        TRY(add_int(whole_units, unit));
        double microseconds = 0;
        fraction_ += std::modf(part_of_unit * static_cast<double>(unit), &microseconds);
        whole_ += static_cast<Size>(microseconds);
        return ok;
    }

    Status add_int(Value amount, Size unit) {
        if (amount.is_small()) {
            whole_ += Wide{amount.as_small()} * unit;
            return ok;
        }
        const Ref<> product = TRY(binary_op(cx_, BinaryOp::multiply, amount, Value::small(unit)));
        huge_ = huge_.empty() ? product : TRY(binary_op(cx_, BinaryOp::add, huge_, product));
        return ok;
    }

    Context& cx_;
    Wide whole_ = 0;
    Ref<> huge_;  // an int for the amounts that might not fit `whole_`, and may yet cancel out; empty if there are none
    double fraction_ = 0;
};

New<Delta> create(Context& cx, Type& type, Value days, Value seconds, Value microseconds, Value milliseconds,
                  Value minutes, Value hours, Value weeks) {
    Sum sum(cx);
    TRY(sum.add(microseconds, 1, "microseconds"));
    TRY(sum.add(milliseconds, one_millisecond, "milliseconds"));
    TRY(sum.add(seconds, one_second, "seconds"));
    TRY(sum.add(minutes, one_minute, "minutes"));
    TRY(sum.add(hours, one_hour, "hours"));
    TRY(sum.add(days, one_day, "days"));
    TRY(sum.add(weeks, one_week, "weeks"));
    return sum.finish(type);
}

New<Str> represent(Context& cx, Delta& self) {
    const std::pair<std::string_view, Size> fields[] = {
        {"days=", self.days}, {"seconds=", self.seconds}, {"microseconds=", self.microseconds}};
    StrBuilder arguments(cx);
    for (const auto& [label, number] : fields) {
        if (number == 0) continue;
        if (arguments.length() > 0) TRY(arguments.append(", "));
        TRY(arguments.append(label));
        TRY(arguments.append_repr(Value::small(number)));
    }
    if (arguments.length() == 0) TRY(arguments.append('0'));
    return format_str(cx, "{}({})", *self.type, *TRY(arguments.finish()));
}

New<Str> to_text(Context& cx, Delta& self) {
    ShortText text;
    TRY(text.add_clock(cx, clock_at(self.seconds * one_second + self.microseconds), nullptr));
    std::string_view clock = text.view();
    if (clock.front() == '0') clock.remove_prefix(1);
    if (self.days == 0) return make_ascii_str(cx, clock);
    const std::string_view unit = std::abs(self.days) == 1 ? "day" : "days";
    return format_str(cx, "{} {}, {}", self.days, unit, clock);
}

New<> reduce(Context& cx, Delta& self) {
    return pack(cx, self.type, pack(cx, self.days, self.seconds, self.microseconds));
}

void define_delta(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("A length of time, to the microsecond. It is kept as days, seconds and microseconds.");
    type.constructor("(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)", create);
    type.field("days", &Delta::days);
    type.field("seconds", &Delta::seconds);
    type.field("microseconds", &Delta::microseconds);
    type.method("total_seconds()",
                [](Context& cx, Delta& self) { return divide_to_float(cx, self.total(), one_second); });
    type.method("__reduce__()", reduce);
    type.slots.repr = slot<represent>;
    type.slots.str = slot<to_text>;
    type.add("min", make_delta(type.cx, -Delta::most_days, 0, 0));
    type.add("max", make_delta(type.cx, Delta::most_days + 1, 0, -1));
    type.add("resolution", make_delta(type.cx, 0, 0, 1));
}

const BuiltinType<Delta> delta_type{"datetime.timedelta", define_delta};

}  // namespace

New<Delta> make_delta(Context& cx, Size days, Size seconds, Size microseconds, Type& type) {
    seconds += floor_divide(microseconds, one_second);
    days += floor_divide<Size>(seconds, seconds_in_day);
    if (days < -Delta::most_days || days > Delta::most_days) {
        if (!std::in_range<int>(days)) return raise_far_too_long(cx);
        return raise<OverflowError>(cx, "days={}; must have magnitude <= {}", days, Delta::most_days);
    }
    Ref<Delta> made = TRY(make_as<Delta>(cx, type));
    made->days = static_cast<std::int32_t>(days);
    made->seconds = static_cast<std::int32_t>(floor_modulo<Size>(seconds, seconds_in_day));
    made->microseconds = static_cast<std::int32_t>(floor_modulo(microseconds, one_second));
    return made;
}

New<Delta> delta_from_total(Context& cx, Wide microseconds, Type& type) {
    // Half of what a Size holds, so that rounding down to a second cannot overflow.
    constexpr Size narrow_limit = INT64_MAX / 2;
    if (microseconds > -narrow_limit && microseconds < narrow_limit)
        return make_delta(cx, 0, 0, static_cast<Size>(microseconds), type);
    const Wide days = microseconds / one_day;
    if (days < INT32_MIN || days > INT32_MAX) return raise_far_too_long(cx);
    return make_delta(cx, static_cast<Size>(days), 0, static_cast<Size>(microseconds % one_day), type);
}

New<Delta> delta_from_int(Context& cx, Value microseconds, Type& type) {
    if (!is_int(microseconds)) return raise<TypeError>(cx, "a timedelta cannot be {}", type_name(microseconds));
    const IntView view(microseconds);
    if (!fits_wide(view)) return raise_far_too_long(cx);
    return delta_from_total(cx, to_wide(view), type);
}

}  // namespace skerry::py::dates
