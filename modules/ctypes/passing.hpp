// libffi, opened on first use, and how values are described to it.
#pragma once

#include <ffi.h>

#include <vector>

#include "modules/ctypes/objects.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py::ctypes {

extern SharedLibrary libffi;
#define FFI(name) SKERRY_FUNCTION_OF(libffi, ffi_##name)

// A structure or union that is passed by value. It belongs to no heap, since a callback may outlive its interpreter.
class PassedRecord {
public:
    explicit PassedRecord(const CType& record);
    PassedRecord(const PassedRecord&) = delete;
    PassedRecord& operator=(const PassedRecord&) = delete;

    ffi_type type{};

private:
    std::vector<ffi_type*> elements_;
};

ffi_type& passing_of_void();
ffi_type& passing_of(Scalar scalar);
// An array is passed as its address. That of a record lasts as long as its `passed`.
ffi_type& passing_of(CType& type);
// RuntimeError if libffi refuses.
Status prepare_interface(Context& cx, ffi_cif& interface, ffi_type& result, ffi_type** arguments, Size count);

// The arguments of one call, as C values.
class PassedArguments {
public:
    // Takes what a `from_param` may give. It counts from one in messages.
    Status add(Context& cx, Value value);
    // Once all are added.
    Status prepare(Context& cx, ffi_type& result);

    ffi_cif interface {};
    Vector<void*> addresses;

private:
    struct Passed {
        ffi_type* type = nullptr;
        Ref<> source;
        ScalarBytes value = {};
    };

    Status convert(Context& cx, Value value, Passed& passed) const;

    Vector<Passed> passed_;
    Vector<ffi_type*> types_;
};

// A copy of a C value of this type, or what it unwraps to.
New<> receive_value(Context& cx, CType& type, const void* address);

}  // namespace skerry::py::ctypes
