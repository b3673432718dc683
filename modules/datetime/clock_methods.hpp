// The properties and methods that `time` and `datetime` have in common.
#pragma once

#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {

// What a zone is told when it is asked about this value.
inline Value moment_of(const Time& /*self*/) { return none; }
inline Value moment_of(const DateTime& self) { return self; }

template <class Self>
Result<Offset> offset_of(Context& cx, const Self& self) {
    return offset_in(cx, self.time.zone, moment_of(self));
}

// An immortal value, such as `time.min`, is shared by all interpreters and must not be written.
template <class Self>
std::int64_t remember_hash(Self& self, Size count) {
    const std::int64_t hash = hash_count(count);
    if (!self.immortal()) self.time.cached_hash = hash;
    return hash;
}

template <class Self>
void define_clock_methods(TypeBuilder& type) {
    type.property("hour", [](Context&, Self& self) { return int{self.time.clock.hour}; });
    type.property("minute", [](Context&, Self& self) { return int{self.time.clock.minute}; });
    type.property("second", [](Context&, Self& self) { return int{self.time.clock.second}; });
    type.property("microsecond", [](Context&, Self& self) { return static_cast<int>(self.time.clock.microsecond); });
    type.property("fold", [](Context&, Self& self) { return self.time.clock.fold ? 1 : 0; });
    type.property("tzinfo", [](Context&, Self& self) { return Value(self.time.zone); });
    type.method("utcoffset()", [](Context& cx, Self& self) -> New<> {
        return ask_zone(cx, self.time.zone, "utcoffset"_name, moment_of(self));
    });
    type.method("dst()", [](Context& cx, Self& self) -> New<> {
        return ask_zone(cx, self.time.zone, "dst"_name, moment_of(self));
    });
    type.method("tzname()",
                [](Context& cx, Self& self) -> New<> { return name_in(cx, self.time.zone, moment_of(self)); });
    type.add("resolution", make_delta(type.cx, 0, 0, 1));
}

}  // namespace skerry::py::dates
