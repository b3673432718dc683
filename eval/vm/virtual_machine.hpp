// The VM as the objects see it. Each method is defined beside the code that it belongs with.
#pragma once

#include "eval/object/core/running_program.hpp"

namespace skerry::py {

class VirtualMachine final : public RunningProgram {
public:
    // loading/import.cpp
    New<> import_module(Context& cx, Str& name) const override;
    // frames/
    Dict* current_globals(Context& cx) const override;
    Status find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance) const override;
    // reports/
    Status warn_with(Context& cx, Type& category, Str& message, Size stack_level, Value source) const override;
    void report_unraisable(Context& cx, Value culprit, std::string_view message) const override;
    // tasks/
    New<> find_sys_attribute(Context& cx, Str& name) const override;
    void trace_collection(Context& cx, bool starts) const override;
    Status answer_in_native_code(Context& cx, NativePlace place) const override;
};

inline constexpr VirtualMachine virtual_machine;

}  // namespace skerry::py
