// Functions, methods and properties written in C++, as Python sees them.
#pragma once

#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct NativeSpec;
using ErasedFunction = void (*)();
// `self` is empty for a plain function. Otherwise the caller has checked it against the spec's owner.
using NativeEntry = New<> (*)(Context&, const NativeSpec&, Value self, const Args&);

// A parameter list, parsed from the text that the function was registered with.
struct Signature {
    struct Parameter {
        std::string_view name;
        Value fallback;  // immortal; empty if required or `<absent>`
        bool required = false;
    };

    // Whether it has no parameter that a keyword could name, and no `**kwargs`.
    [[nodiscard]] bool takes_no_keywords() const { return positional_only == size - (rest_index >= 0 ? 1 : 0); }

    const Parameter* parameters = nullptr;  // `*args` and `**kwargs` have their places too
    std::int16_t size = 0;
    std::int16_t positional = 0;
    std::int16_t positional_only = 0;
    std::int16_t required_positional = 0;
    std::int16_t rest_index = -1;
    std::int16_t keywords_index = -1;
    std::int16_t direct_count = -1;  // a call with this many positional arguments needs no matching
    // A call with no keywords and so many arguments needs only the defaults filled in.
    std::int16_t least_plain_count = 0;
    std::int16_t most_plain_count = -1;
};

struct NativeSpec {
    // The commonest functions, whose commonest cases the VM does itself.
    enum class Shortcut : std::uint8_t { none, length, is_instance, append, get };
    New<> call(Context& cx, Value self, const Args& args) const { return entry(cx, *this, self, args); }

    NativeEntry entry = nullptr;
    NativeEntry guarded_entry = nullptr;  // what `entry` goes on to, if that only checks for a sandbox
    ErasedFunction function = nullptr;
    Type* owner = nullptr;  // null for a module's function
    Shortcut shortcut = Shortcut::none;
    Signature signature;
    Str* name = nullptr;
    Str* module = nullptr;  // null for a method
    std::string_view text;  // the parameter list, with its parentheses
    std::string_view doc;
    const void* data = nullptr;  // for entries that are not made from a C++ signature, such as slot wrappers
};

// builtin_function_or_method: a module's function, a static method, or a method bound to `self`.
struct NativeFunction : Object {
    void visit(Visitor& visit) { visit(self); }

    const NativeSpec* spec;
    Ref<> self;
};
// method-wrapper: a bound SlotWrapper. Laid out as a NativeFunction.
struct MethodWrapper;

// method_descriptor.
struct NativeMethod : Object {
    const NativeSpec* spec;
};
// classmethod_descriptor and wrapper_descriptor. Laid out as NativeMethods.
struct NativeClassMethod;
struct SlotWrapper;

// getset_descriptor.
struct NativeProperty : Object {
    using Getter = New<> (*)(Context&, const NativeProperty&, Value self);
    using Setter = Status (*)(Context&, const NativeProperty&, Value self, Value value /* empty deletes */);

    void visit(Visitor& visit) { visit.trace(owner); }

    Getter get = nullptr;
    Setter set = nullptr;  // null if read-only
    ErasedFunction getter_function = nullptr;
    ErasedFunction setter_function = nullptr;
    std::ptrdiff_t field = 0;  // the bytes of a pointer to a member
    Ref<Type> owner;
    Str* name = nullptr;
};

New<> bind_native(Context& cx, const NativeSpec& spec, Value self);
// PermissionError, for what a sandbox takes away.
Raised raise_forbidden(Context& cx, std::string_view what);

// The spec behind a built-in type's `__new__`, or null if `function` is anything else. Calling the spec directly, with
// the type as self, skips the check that the type is a subtype with the right layout.
const NativeSpec* constructor_spec(Value function);
// That check.
bool constructor_suits(const NativeSpec& constructor, const Type& type);

}  // namespace skerry::py
