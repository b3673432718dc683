#include "modules/ctypes/calls.hpp"

#include <cerrno>

#include "eval/vm/tasks/tasks.hpp"
#include "modules/ctypes/callbacks.hpp"
#include "modules/ctypes/foreign_call.hpp"
#include "modules/ctypes/passing.hpp"

namespace skerry::py::ctypes {
namespace {

using Pace = ForeignCall::Pace;

// Gives C a `py_object` of what `make(cx)` gives, or null. Only a call that has kept the GIL may ask for one.
template <class Make>
std::uint64_t give_object(Make make) {
    ForeignCall* const call = ForeignCall::current;
    if (call == nullptr || !call->holds_gil()) return 0;
    Context& cx = call->cx;
    const auto make_and_keep = [&]() -> Result<std::uint64_t> {
        const Ref<> made = TRY(make(cx));
        TRY(hand_out(cx, made));
        return identity_of(made);
    };
    ForeignCall::current = nullptr;
    Result<std::uint64_t> identity = or_memory_error(cx, make_and_keep);
    ForeignCall::current = call;
    if (!identity.failed()) return identity.take();
    call->keep_error();
    return 0;
}

std::uint64_t cast_function(void* address, std::uint64_t source, std::uint64_t type) {
    return give_object(
        [&](Context& cx) { return cast_to(cx, address, value_with_identity(source), value_with_identity(type)); });
}

constexpr int up_to_zero = -1;

Status check_string(Context& cx, const char* address, int size) {
    if (size < up_to_zero) return raise<SystemError>(cx, "Negative size passed to string_at");
    if (address == nullptr && size != 0) return raise<ValueError>(cx, "NULL pointer access");
    return ok;
}

std::uint64_t string_at_function(const char* address, int size) {
    return give_object([&](Context& cx) -> New<> {
        TRY(check_string(cx, address, size));
        return make_bytes(cx, {address, size == up_to_zero ? std::strlen(address) : size});
    });
}

std::uint64_t wide_string_at_function(const char* address, int size) {
    return give_object([&](Context& cx) -> New<> {
        TRY(check_string(cx, address, size));
        return load_wide_text(cx, address, size == up_to_zero ? wide_length(address) : size);
    });
}

void* move_function(void* target, const void* source, std::size_t size) {
    return size == 0 ? target : std::memmove(target, source, size);
}

void* fill_function(void* target, int byte, std::size_t size) {
    return size == 0 ? target : std::memset(target, byte, size);
}

Pace pace_of(void* function, Size flags) {
    if ((flags & FUNCFLAG_PYTHONAPI) != 0) return Pace::with_gil;
    const bool is_own =
        function == reinterpret_cast<void*>(move_function) || function == reinterpret_cast<void*>(fill_function);
    return is_own ? Pace::brief : Pace::unknown;
}

Raised raise_bad_argument(Context& cx, Size index) {
    if (!error_matches(cx, type_for<Exception>) || error_matches(cx, type_for<MemoryError>)) return Raised{};
    const Ref<BaseException> cause = take_error(cx);
    return raise<ArgumentError>(cx, "argument {}: {}: {}", index + 1, *cause->type->name, StrOf{cause});
}

Status add_argument(Context& cx, PassedArguments& passed, Value converter, Value argument) {
    if (converter.empty()) return passed.add(cx, argument);
    const Ref<> converted = TRY(call(cx, converter, argument));
    return passed.add(cx, converted);
}

Status convert_arguments(Context& cx, PassedArguments& passed, const Tuple* converters, Values arguments) {
    if (arguments.size() > most_arguments) {
        return raise<ArgumentError>(cx, "too many arguments ({}), maximum is {}", arguments.size(), most_arguments);
    }
    const Size declared = converters != nullptr ? converters->size : 0;
    if (arguments.size() < declared) {
        return raise<TypeError>(cx, "this function takes at least {} argument{} ({} given)", declared,
                                declared == 1 ? "" : "s", arguments.size());
    }
    for (Size index = 0; index < arguments.size(); ++index) {
        const Value converter = index < declared ? Value((*converters)[index]) : Value();
        if (add_argument(cx, passed, converter, arguments[index]).failed()) return raise_bad_argument(cx, index);
    }
    return ok;
}

// A result type that is no C type is a function of an `int`.
New<> convert_result(Context& cx, const Prototype& prototype, const char* returned) {
    if (prototype.result_type.is_none()) return none;
    CType* const type = ctype_of(prototype.result_type.or_none());
    if (type == nullptr) {
        Ref<> number = TRY(Scalar{'i', false}.load(cx, returned));
        if (prototype.result_type.empty()) return number;
        return call(cx, prototype.result_type, number);
    }
    Ref<> result = TRY(receive_value(cx, *type, returned));
    if (type->is_simple('O'))
        take_back(cx, value_with_identity(reinterpret_cast<std::uintptr_t>(load_address(returned))));
    if (prototype.result_check.empty()) return result;
    return call(cx, prototype.result_check, result);
}

ffi_type& passing_of_result(Value result_type) {
    if (result_type.is_none()) return passing_of_void();
    CType* const type = ctype_of(result_type.or_none());
    return type != nullptr ? passing_of(*type) : passing_of({'i', false});
}

}  // namespace

New<> call_foreign(Context& cx, void* function, const Prototype& prototype, Size flags, Values arguments) {
    PassedArguments passed;
    TRY(convert_arguments(cx, passed, prototype.converters.get(), arguments));
    ffi_type& result_type = passing_of_result(prototype.result_type);
    TRY(passed.prepare(cx, result_type));
    if (function == nullptr) return raise<ValueError>(cx, "NULL function pointer");

    // libffi stores whole registers, so there is always room for them.
    alignas(long double) char small_result[ByteUses::most_in_registers] = {};
    Ref<CData> large_result;
    if (result_type.size > sizeof small_result) large_result = TRY(make_data(cx, prototype.result_type.as<CType>()));
    char* const returned = large_result.empty() ? small_result : large_result->data;

    int* const saved_errno = (flags & FUNCFLAG_USE_ERRNO) != 0 ? &cx.state<SavedErrno>().number : nullptr;
    const auto make_call = FFI(call);
    auto work = [&] {
        if (saved_errno != nullptr) std::swap(errno, *saved_errno);
        make_call(&passed.interface, FFI_FN(function), returned, passed.addresses.data());
        if (saved_errno != nullptr) std::swap(errno, *saved_errno);
    };
    ForeignCall call(cx);
    TRY(call.perform(pace_of(function, flags), Errand::of(work)));
    return convert_result(cx, prototype, returned);
}

void add_own_functions(ModuleBuilder& module) {
    module.constant("_memmove_addr", reinterpret_cast<std::uintptr_t>(move_function));
    module.constant("_memset_addr", reinterpret_cast<std::uintptr_t>(fill_function));
    module.constant("_string_at_addr", reinterpret_cast<std::uintptr_t>(string_at_function));
    module.constant("_wstring_at_addr", reinterpret_cast<std::uintptr_t>(wide_string_at_function));
    module.constant("_cast_addr", reinterpret_cast<std::uintptr_t>(cast_function));
}

}  // namespace skerry::py::ctypes
