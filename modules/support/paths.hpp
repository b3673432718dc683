// File names and descriptors as arguments, and system calls that may be interrupted.
#pragma once

#include <cerrno>

#include "eval/object/binding/binding.hpp"
#include "eval/object/bytes/bytes.hpp"
#include "eval/object/core/running_program.hpp"

namespace skerry::py {

// os.fspath
New<> file_system_path(Context& cx, Value path);
New<Str> path_as_str(Context& cx, Value path);
// ValueError if it holds a zero byte.
New<Bytes> path_as_bytes(Context& cx, Value path);

// As a parameter type: a str, bytes or path-like object.
struct Path {
    [[nodiscard]] const char* c_str() const { return bytes.empty() ? "" : bytes->data; }

    Value given;       // for messages
    Ref<Bytes> bytes;  // empty for a descriptor
    bool wants_bytes = false;
};
// The same, or a descriptor.
struct PathOrDescriptor : Path {
    [[nodiscard]] bool is_descriptor() const { return descriptor >= 0; }

    int descriptor = -1;
};
template <>
struct Parameter<const PathOrDescriptor&> : HeldParameter<PathOrDescriptor> {
    Status load(const Argument& argument);

protected:
    Status load_name(const Argument& argument, bool takes_descriptors);

private:
    Ref<> plain_;  // what `given` borrows
};
template <>
struct Parameter<const Path&> : Parameter<const PathOrDescriptor&> {
    Status load(const Argument& argument) { return load_name(argument, false); }
};

// From an int, or an object with `fileno`.
Result<int> descriptor_of(Context& cx, Value file);

// Raises OSError from errno if a call, which is not to be repeated, has given a negative number.
inline Status check_system_result(Context& cx, Size result) {
    if (result < 0) return raise_os_error(cx, errno);
    return ok;
}

// Calls `attempt()` until it is not interrupted by a signal, and raises OSError if it gives a negative number.
template <class Attempt>
Result<Size> system_call(Context& cx, Attempt attempt, Value filename = {}, Value second_filename = {}) {
    while (true) {
        const Size result = attempt();
        if (result >= 0) return result;
        if (errno != EINTR) return raise_os_error(cx, errno, filename, second_filename);
        TRY(check_interrupts(cx));
    }
}

// A function of integers that gives -1 for failure.
template <auto function, class... Integers>
Result<Size> number_from(Context& cx, Integers... arguments) {
    return system_call(cx, [&] { return function(arguments...); });
}
template <auto function, class... Integers>
Status effect_of(Context& cx, Integers... arguments) {
    TRY(number_from<function>(cx, arguments...));
    return ok;
}

}  // namespace skerry::py
