// Warnings from native code go to the library's `warnings`. Until a program has imported that, no filter can have been
// changed, so the kinds that are ignored by default need no import.
#include "eval/vm/reports/warnings.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {
namespace {

bool is_ignored(Context& cx, const Type& category, bool in_main) {
    if (!loaded_module(cx, "warnings"_name).empty() || !configuration_of(cx).warn_options.empty()) return false;
    return (&category == &type_for<DeprecationWarning> && !in_main) ||
           &category == &type_for<PendingDeprecationWarning> || &category == &type_for<ImportWarning> ||
           &category == &type_for<ResourceWarning>;
}

}  // namespace

Status VirtualMachine::warn_with(Context& cx, Type& category, Str& message, Size stack_level, Value source) const {
    if (is_ignored(cx, category, current_globals(cx) == &main_module(cx).dict())) return ok;
    TRY(call(cx, TRY(import_attribute(cx, "warnings", "warn")), message, category, Value::small(stack_level),
             source.or_none()));
    return ok;
}

Status warn_at(Context& cx, Type& category, Str& message, Str& filename, int line) {
    if (!is_ignored(cx, category, false))
        TRY(call(cx, TRY(import_attribute(cx, "warnings", "warn_explicit")), message, category, filename,
                 Value::small(line)));
    return ok;
}

}  // namespace skerry::py
