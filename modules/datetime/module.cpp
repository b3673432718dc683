// `_datetime`, from which the library's `datetime` takes all that it has.
#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {
namespace {

void define_module(ModuleBuilder& module) {
    module.doc("Dates, times of day, lengths of time and time zones.");
    module.add_types<Date, Time, DateTime, Delta, TzInfo, Timezone>();
    module.constant("MINYEAR", min_year);
    module.constant("MAXYEAR", max_year);
    module.constant("UTC", utc_zone());
}

const BuiltinModule datetime_module{"_datetime", define_module};

}  // namespace
}  // namespace skerry::py::dates
