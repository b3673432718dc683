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
    const bool may_have_filters =
        !loaded_module(cx, "warnings"_name).empty() || !configuration_of(cx).warn_options.empty();
    if (may_have_filters) return false;
    if (&category == &type_for<DeprecationWarning>) return !in_main;
    return &category == &type_for<PendingDeprecationWarning> || &category == &type_for<ImportWarning> ||
           &category == &type_for<ResourceWarning>;
}

}  // namespace

Status VirtualMachine::warn_with(Context& cx, Type& category, Str& message, Size stack_level, Value source) const {
    const bool in_main = current_globals(cx) == &main_module(cx).dict();
    if (is_ignored(cx, category, in_main)) return ok;
    const Ref<> warn = TRY(import_attribute(cx, "warnings", "warn"));
    TRY(call(cx, warn, message, category, Value::small(stack_level), source.or_none()));
    return ok;
}

Status warn_at(Context& cx, Type& category, Str& message, Str& filename, int line) {
    if (is_ignored(cx, category, false)) return ok;
    const Ref<> warn_explicit = TRY(import_attribute(cx, "warnings", "warn_explicit"));
    TRY(call(cx, warn_explicit, message, category, filename, Value::small(line)));
    return ok;
}

}  // namespace skerry::py
