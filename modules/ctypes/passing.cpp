#include "modules/ctypes/passing.hpp"

namespace skerry::py::ctypes {

constinit SharedLibrary libffi{SKERRY_SONAME, "libffi8"};

namespace {

// libffi writes only to a type whose size is still zero, so all interpreters may share these.
template <class T, int code>
constinit ffi_type described{sizeof(T), alignof(T), code, nullptr};

ffi_type& integer_passing(Size size, bool is_signed) {
    switch (size) {
        case 1: return is_signed ? described<std::int8_t, FFI_TYPE_SINT8> : described<std::uint8_t, FFI_TYPE_UINT8>;
        case 2: return is_signed ? described<std::int16_t, FFI_TYPE_SINT16> : described<std::uint16_t, FFI_TYPE_UINT16>;
        case 4: return is_signed ? described<std::int32_t, FFI_TYPE_SINT32> : described<std::uint32_t, FFI_TYPE_UINT32>;
        default:
            return is_signed ? described<std::int64_t, FFI_TYPE_SINT64> : described<std::uint64_t, FFI_TYPE_UINT64>;
    }
}

// A member that is too large for registers, which keeps its whole record out of them. On x86-64, so does one that is
// not aligned, and libffi has no other way to be told of that.
constinit ffi_type* bytes_alone[] = {&described<std::uint8_t, FFI_TYPE_UINT8>, nullptr};
constinit ffi_type member_in_memory{2 * ByteUses::most_in_registers, 1, FFI_TYPE_STRUCT, bytes_alone};

std::uint8_t uses_within(const ByteUses& uses, Size start, Size size) {
    std::uint8_t found = 0;
    for (Size index = start; index < smaller(start + size, ByteUses::most_in_registers); ++index) {
        found |= uses.bytes[index];
    }
    return found;
}

// A scalar that could stand at this offset of the record, and would take the same kind of register.
ffi_type& stand_in_at(const CType& record, Size offset) {
    const Size word = smaller(record.alignment, sizeof(std::int64_t));
    if (uses_within(record.uses, offset, sizeof(long double)) == ByteUses::long_double) return passing_of({'g', false});
    const Size word_start = offset / word * word;
    const std::uint8_t uses = uses_within(record.uses, word_start, word);
    const bool is_floating = uses != 0 && (uses & (ByteUses::integer | ByteUses::long_double)) == 0;
    if (!is_floating) return integer_passing(word, false);
    const bool is_double = (uses & ByteUses::float64) != 0;
    return passing_of({is_double ? 'd' : 'f', false});
}

// C would take an int of any width, so what fits in 64 bits passes, and is cut to an `int`.
Status check_plain_int(Context& cx, Value number) {
    if (number.is_small()) return ok;
    const bool fails = int_sign(number) < 0 ? to_int64(cx, number).failed() : to_uint64(cx, number).failed();
    if (!fails) return ok;
    TRY(discard_error(cx));
    return raise<OverflowError>(cx, "int too long to convert");
}

// The scalar as which a plain Python value is passed, or zero.
char plain_code(Value value) {
    if (value.is_none()) return 'P';
    if (is_int(value)) return 'i';
    if (is<Bytes>(value)) return 'z';
    return is<Str>(value) ? 'Z' : '\0';
}

}  // namespace

// The real fields will not do, since libffi knows nothing of unions, arrays, bit fields or packing.
PassedRecord::PassedRecord(const CType& record) {
    if (record.size > ByteUses::most_in_registers || record.uses.is_misaligned) {
        elements_.push_back(&member_in_memory);
    } else {
        for (Size offset = 0; offset < record.size; offset += static_cast<Size>(elements_.back()->size)) {
            elements_.push_back(&stand_in_at(record, offset));
        }
    }
    elements_.push_back(nullptr);
    type.size = record.size;
    type.alignment = record.alignment;
    type.type = FFI_TYPE_STRUCT;
    type.elements = elements_.data();
}

ffi_type& passing_of_void() { return described<char, FFI_TYPE_VOID>; }

ffi_type& passing_of(Scalar scalar) {
    if (scalar.is_address()) return described<void*, FFI_TYPE_POINTER>;
    switch (scalar.code) {
        case 'f': return described<float, FFI_TYPE_FLOAT>;
        case 'd': return described<double, FFI_TYPE_DOUBLE>;
        case 'g': return described<long double, FFI_TYPE_LONGDOUBLE>;
        default: return integer_passing(scalar.size(), scalar.is_signed());
    }
}

ffi_type& passing_of(CType& type) {
    if (type.kind == Kind::array) return passing_of({'P', false});
    if (type.kind != Kind::record) return passing_of(type.scalar);
    type.is_final = true;
    if (type.passed == nullptr) type.passed = std::make_shared<PassedRecord>(type);
    return type.passed->type;
}

Status prepare_interface(Context& cx, ffi_cif& interface, ffi_type& result, ffi_type** arguments, Size count) {
    if (FFI(prep_cif)(&interface, FFI_DEFAULT_ABI, count, &result, arguments) == FFI_OK) return ok;
    return raise<RuntimeError>(cx, "ffi_prep_cif failed");
}

Status PassedArguments::convert(Context& cx, Value value, Passed& passed) const {
    passed.source = value;
    if (const PreparedArgument* prepared = cast<PreparedArgument>(value)) {
        passed.type = &passing_of({prepared->code, false});
        std::memcpy(passed.value, prepared->value, sizeof passed.value);
        return ok;
    }
    if (const CData* data = cast<CData>(value)) {
        CType& type = data->layout();
        passed.type = &passing_of(type);
        if (type.kind == Kind::array) {
            store_address(passed.value, data->data);
        } else if (type.kind != Kind::record) {
            std::memcpy(passed.value, data->data, type.size);
        }
        return ok;
    }
    if (const Scalar scalar{plain_code(value), false}; scalar.code != 0) {
        if (scalar.code == 'i') TRY(check_plain_int(cx, value));
        passed.type = &passing_of(scalar);
        passed.source = TRY(scalar.store(cx, passed.value, value));
        return ok;
    }
    const Ref<> stand_in = TRY(find_attribute(cx, value, "_as_parameter_"_name));
    if (stand_in.empty()) return raise<TypeError>(cx, "Don't know how to convert parameter {}", passed_.size() + 1);
    const RecursionGuard guard(cx);
    TRY(guard.check(" while processing _as_parameter_"));
    return convert(cx, stand_in, passed);
}

Status PassedArguments::add(Context& cx, Value value) {
    Passed passed;
    TRY(convert(cx, value, passed));
    return passed_.push(cx, std::move(passed));
}

Status PassedArguments::prepare(Context& cx, ffi_type& result) {
    TRY(types_.reserve(cx, passed_.size()));
    TRY(addresses.reserve(cx, passed_.size()));
    for (Passed& passed : passed_) {
        types_.push_reserved(passed.type);
        const bool is_record = passed.type->type == FFI_TYPE_STRUCT;
        addresses.push_reserved(is_record ? passed.source.as<CData>().data : passed.value);
    }
    return prepare_interface(cx, interface, result, types_.data(), types_.size());
}

New<> receive_value(Context& cx, CType& type, const void* address) {
    const char* const bytes = static_cast<const char*>(address);
    if (type.unwraps()) return type.scalar.load(cx, bytes);
    if (type.kind == Kind::array) return make_data_at(cx, type, load_address(bytes));
    Ref<> made = TRY(call(cx, type));
    if (!type_of(made).is_subtype_of(type)) return raise<TypeError>(cx, "{}() gave no instance of it", type);
    std::memcpy(made.as<CData>().data, bytes, type.size);
    if (type.is_simple('O') && load_address(bytes) != nullptr) {
        const Ref<> held = TRY(type.scalar.load(cx, bytes));
        TRY(keep_alive(cx, made.as<CData>(), 0, held));
    }
    return made;
}

}  // namespace skerry::py::ctypes
