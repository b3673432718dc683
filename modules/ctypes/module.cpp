// `_ctypes`, which the library's `ctypes` package is built on.
#include <dlfcn.h>

#include <climits>

#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "modules/ctypes/calls.hpp"
#include "modules/ctypes/foreign_call.hpp"
#include "modules/ctypes/passing.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py::ctypes {
namespace {

// Loading and unloading run a library's own code. `work()` gives false for failure, and only its thread is told why.
template <class Work>
Status use_loader(Context& cx, Work work) {
    std::array<char, 2 * PATH_MAX> complaint{};
    bool has_failed = false;
    auto work_and_ask = [&] {
        has_failed = !work();
        const char* const reason = has_failed ? dlerror() : nullptr;
        if (reason != nullptr) std::string_view(reason).copy(complaint.data(), complaint.size() - 1);
    };
    ForeignCall call(cx);
    TRY(call.perform(ForeignCall::Pace::unknown, Errand::of(work_and_ask)));
    if (!has_failed) return ok;
    const Ref<Str> message = TRY(decode_file_name(cx, complaint.data()));
    return raise_with(cx, type_for<OSError>, message);
}

New<> open_library(Context& cx, Value name, int mode) {
    Ref<Bytes> path;
    if (!name.is_none()) path = TRY(path_as_bytes(cx, name));
    const char* const file = path.empty() ? nullptr : path->data;
    void* handle = nullptr;
    TRY(use_loader(cx, [&] {
        handle = dlopen(file, mode | RTLD_NOW);
        return handle != nullptr;
    }));
    return address_as_int(cx, handle);
}

Status close_library(Context& cx, Value number) {
    void* const handle = TRY(address_from(cx, number));
    return use_loader(cx, [&] { return dlclose(handle) == 0; });
}

New<> look_up_symbol(Context& cx, Value number, const char* name) {
    void* const handle = TRY(address_from(cx, number));
    void* address = nullptr;
    TRY(use_loader(cx, [&] {
        address = dlsym(handle, name);
        return address != nullptr;
    }));
    return address_as_int(cx, address);
}

Result<Size> size_of(Context& cx, Value value) {
    if (const CType* type = ctype_of(value)) return type->size;
    if (const CData* data = cast<CData>(value)) return data->size;
    return raise<TypeError>(cx, "this type has no size");
}

Result<Size> alignment_of(Context& cx, Value value) {
    const CType* const type = ctype_of(is<CData>(value) ? Value(type_of(value)) : value);
    if (type == nullptr) return raise<TypeError>(cx, "no alignment info");
    return type->alignment;
}

New<> by_reference(Context& cx, Value value, Size offset) {
    const CData* const data = cast<CData>(value);
    if (data == nullptr)
        return raise<TypeError>(cx, "byref() argument must be a ctypes instance, not '{}'", type_name(value));
    return prepare_address(cx, 'P', data->data + offset, value);
}

New<> address_of(Context& cx, Value value) {
    if (!is<CData>(value)) return raise<TypeError>(cx, "invalid type");
    return address_as_int(cx, value.as<CData>().data);
}

New<> pointer_to(Context& cx, Value value) {
    const Ref<> type = TRY(pointer_type_of(cx, type_of(value)));
    return call(cx, type, value);
}

New<> unpickle(Context& cx, Value type, Tuple& state) {
    Ref<> made = TRY(call_method(cx, type, "__new__"_name, type));
    const Ref<> set_state = TRY(get_attribute(cx, made, "__setstate__"_name));
    TRY(call_unpacked(cx, set_state, state.values(), nullptr));
    return made;
}

New<> describe_buffer(Context& cx, Value value) {
    const CType* const type = ctype_of(is<CData>(value) ? Value(type_of(value)) : value);
    if (type == nullptr) return raise<TypeError>(cx, "not a ctypes type or object");
    const Ref<List> extents = TRY(make<List>(cx));
    for (const Size extent : type->shape) TRY(extents->append(cx, TRY(make_int(cx, extent))));
    return pack(cx, type->format->view(), extents->size(), to_tuple(cx, extents));
}

New<> call_address(Context& cx, Value address, Tuple& arguments) {
    return call_foreign(cx, TRY(address_from(cx, address)), {}, FUNCFLAG_CDECL, arguments.values());
}

New<> object_at(Context& cx, Value address) {
    const char* const identity = TRY(address_from(cx, address));
    ScalarBytes stored = {};
    store_address(stored, identity);
    return Scalar{'O', false}.load(cx, stored);
}

Value hold_object(Context& /*cx*/, Value value) {
    value.retain();
    return value;
}

Value release_object(Context& /*cx*/, Value value) {
    value.release();
    return value;
}

// Much code tries `import ctypes` and does without it, which a refusal half way through that import would break.
Status on_import(Context& cx, Module& module) {
    if (is_sandboxed(cx)) return raise<ImportError>(cx, "ctypes is not allowed in a sandbox");
    TRY(libffi.open<ImportError>(cx));
    cx.interpreter.state<ShapedExporters>().shape_of = buffer_shape;
    return set_attribute(cx, module, "_pointer_type_cache"_name, TRY(pointer_types(cx)));
}

void define_module(ModuleBuilder& module) {
    module.doc("C's data types, and calls of functions in shared libraries.");
    module.constant("__version__", "1.1.0");
    module.constant("CTYPES_MAX_ARGCOUNT", most_arguments);
    SKERRY_CONSTANTS(module, RTLD_LOCAL, RTLD_GLOBAL, FUNCFLAG_CDECL, FUNCFLAG_PYTHONAPI, FUNCFLAG_USE_ERRNO,
                     FUNCFLAG_USE_LASTERROR);
    module.add_types<Simple, Array, Pointer, Structure, Union, FunctionPointer, ArgumentError>();
    add_own_functions(module);

    module.function("dlopen(name, flag=0, /)", open_library);
    module.function("dlclose(handle, /)", close_library);
    module.function("dlsym(handle, name, /)", look_up_symbol);
    module.function("sizeof(value, /)\nThe size in bytes of a C type or instance.", size_of);
    module.function("alignment(value, /)\nThe alignment in bytes of a C type or instance.", alignment_of);
    module.function("byref(value, offset=0, /)\nThe address of an instance, to pass as an argument.", by_reference);
    module.function("addressof(value, /)\nThe address of an instance's memory, as an int.", address_of);
    module.function("resize(value, size, /)\nGives an instance more memory than its type needs.", resize_data);
    module.function("POINTER(type, /)\nThe type of pointers to a C type.", pointer_type_of);
    module.function("pointer(value, /)\nA new pointer to an instance.", pointer_to);
    module.function("get_errno()", [](Context& cx) { return cx.state<SavedErrno>().number; });
    module.function("set_errno(number, /)",
                    [](Context& cx, int number) { return std::exchange(cx.state<SavedErrno>().number, number); });
    module.function("_unpickle(type, state, /)", unpickle);
    module.function("buffer_info(value, /)", describe_buffer);
    module.function("call_function(address, arguments, /)", call_address);
    module.alias("call_cdeclfunction", "call_function");
    module.function("PyObj_FromPtr(address, /)", object_at);
    module.function("Py_INCREF(object, /)", hold_object);
    module.function("Py_DECREF(object, /)", release_object);
    module.on_import(on_import);
}

const BuiltinError<ArgumentError> argument_error{"ctypes.ArgumentError"};
const BuiltinModule ctypes_module{"_ctypes", define_module};

}  // namespace
}  // namespace skerry::py::ctypes
