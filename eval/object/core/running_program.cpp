#include "eval/object/core/running_program.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

const RunningProgram& program_of(const Context& cx) { return *cx.interpreter.program; }

}  // namespace

New<> import_module(Context& cx, std::string_view name) {
    const Ref<Str> interned = TRY(intern(cx, name));
    return program_of(cx).import_module(cx, *interned);
}

New<> import_attribute(Context& cx, std::string_view module, std::string_view name) {
    const Ref<> imported = TRY(import_module(cx, module));
    const Ref<Str> interned = TRY(intern(cx, name));
    return get_attribute(cx, imported, *interned);
}

New<> find_builtin(Context& cx, Str& name) {
    const Value found = cx.interpreter.builtins->get_name(name);
    if (found.empty()) return raise_with(cx, type_for<AttributeError>, name);
    return found;
}

New<> find_sys_attribute(Context& cx, Str& name) { return program_of(cx).find_sys_attribute(cx, name); }

Dict* current_globals(Context& cx) { return program_of(cx).current_globals(cx); }

Status find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance) {
    return program_of(cx).find_super_arguments(cx, type, instance);
}

Status warn_with(Context& cx, Type& category, Str& message, Size stack_level, Value source) {
    return program_of(cx).warn_with(cx, category, message, stack_level, source);
}

void report_unraisable(Context& cx, Value culprit, std::string_view message) {
    program_of(cx).report_unraisable(cx, culprit, message);
}

void trace_collection(Context& cx, bool starts) { program_of(cx).trace_collection(cx, starts); }

Status answer_in_native_code(Context& cx, NativePlace place) { return program_of(cx).answer_in_native_code(cx, place); }

}  // namespace skerry::py
