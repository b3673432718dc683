// What objects need from the program that runs on them. The layer above implements the interface, so this one neither
// includes nor links anything of the VM's. Call it through the functions that follow it.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// Where native code has found the eval breaker set. vm/tasks/safe_points.hpp says what is answered at each.
enum class NativePlace : std::uint8_t {
    operation,       // in a comparison, a hash, a repr or another recursion
    loop,            // between two rounds of a loop
    endless_source,  // before an item is drawn from a Type::endless_source
};

// It has no state of its own: all that is reached from the Context.
class RunningProgram {
public:
    virtual New<> import_module(Context& cx, Str& name) const = 0;
    virtual New<> find_sys_attribute(Context& cx, Str& name) const = 0;
    virtual Dict* current_globals(Context& cx) const = 0;
    virtual Status find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance) const = 0;
    virtual Status warn_with(Context& cx, Type& category, Str& message, Size stack_level, Value source) const = 0;
    virtual void report_unraisable(Context& cx, Value culprit, std::string_view message) const = 0;
    virtual void trace_collection(Context& cx, bool starts) const = 0;
    virtual Status answer_in_native_code(Context& cx, NativePlace place) const = 0;

protected:
    ~RunningProgram() = default;
};

// Imports by absolute name, and gives the module itself, not its top package.
New<> import_module(Context& cx, std::string_view name);
// `from module import name`.
New<> import_attribute(Context& cx, std::string_view module, std::string_view name);
// An attribute of `builtins`; AttributeError if it has been deleted.
New<> find_builtin(Context& cx, Str& name);
// An attribute of `sys`, or empty.
New<> find_sys_attribute(Context& cx, Str& name);

// The globals of the innermost Python frame, or null.
Dict* current_globals(Context& cx);
// What `super()` with no arguments means in the innermost Python frame.
Status find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance);

// Fails if the filters make the warning an error. `source` is for ResourceWarning.
Status warn_with(Context& cx, Type& category, Str& message, Size stack_level = 1, Value source = {});
template <class Category, class... Parts>
Status warn(Context& cx, std::string_view pattern, const Parts&... parts) {
    const Ref<Str> message = TRY(format_str(cx, pattern, parts...));
    return warn_with(cx, type_for<Category>, *message);
}

// Hands the pending exception, which has nowhere to go, to sys.unraisablehook and clears it. A kill is not reported.
// `message` replaces "Exception ignored in".
void report_unraisable(Context& cx, Value culprit, std::string_view message = {});

// Marks the start or the end of a collection in the trace, if there is one.
void trace_collection(Context& cx, bool starts);

Status answer_in_native_code(Context& cx, NativePlace place);
// For native loops that may run long: lets a kill or Ctrl-C in, and after a while other tasks, threads and a cancel.
// So it may run any Python code, and the caller must be as ready for that as for a call.
inline Status check_interrupts(Context& cx) {
    if (!cx.breaker.any()) return ok;
    return answer_in_native_code(cx, NativePlace::loop);
}

}  // namespace skerry::py
