// Warnings from native code go to the library's `warnings`. Until a program has imported that, it has
// changed no filter, so the kinds that are ignored by default need no import.
#include "eval/vm/reports/warnings.hpp"

#include <algorithm>

#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {
namespace {

struct InheritedFilters {
    bool are_waiting = false;
};

struct FirstFilters {
    Ref<Tuple> filters;
};

New<Tuple> make_filter(Context& cx, const char* action, Type& category, Value module) {
    constexpr int any_line = 0;
    return pack(cx, action, none, category, module, any_line);
}

bool is_ignored(Context& cx, const Type& category, bool in_main) {
    const bool may_have_filters = !loaded_module(cx, "warnings"_name).empty() || has_waiting_filters(cx);
    if (may_have_filters) return false;
    if (&category == &type_for<DeprecationWarning>) return !in_main;
    return &category == &type_for<PendingDeprecationWarning> || &category == &type_for<ImportWarning> ||
           &category == &type_for<ResourceWarning>;
}

}  // namespace

bool has_inherited_filters(Context& cx) {
    const InheritedFilters* const inherited = cx.interpreter.attachments.find<InheritedFilters>();
    return inherited != nullptr && inherited->are_waiting;
}

void set_inherited_filters(Context& cx, bool are_waiting) {
    cx.interpreter.state<InheritedFilters>().are_waiting = are_waiting;
}

bool has_waiting_filters(Context& cx) {
    return has_inherited_filters(cx) || !configuration_of(cx).warn_options.empty();
}

New<List> make_first_filters(Context& cx) {
    const Ref<Tuple> filters = TRY(pack(cx, make_filter(cx, "default", type_for<DeprecationWarning>, "__main__"_name),
                                        make_filter(cx, "ignore", type_for<DeprecationWarning>, none),
                                        make_filter(cx, "ignore", type_for<PendingDeprecationWarning>, none),
                                        make_filter(cx, "ignore", type_for<ImportWarning>, none),
                                        make_filter(cx, "ignore", type_for<ResourceWarning>, none)));
    cx.interpreter.state<FirstFilters>().filters = filters;
    return list_from(cx, filters->values());
}

bool are_first_filters(Context& cx, Values filters) {
    const Tuple* const first = cx.interpreter.state<FirstFilters>().filters.get();
    if (first == nullptr || !configuration_of(cx).warn_options.empty()) return false;
    const Values expected = first->values();
    return std::equal(filters.begin(), filters.end(), expected.begin(), expected.end());
}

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
