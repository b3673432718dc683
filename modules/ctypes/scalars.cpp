#include "modules/ctypes/scalars.hpp"

#include <cfloat>

namespace skerry::py::ctypes {
namespace {

constexpr Size word_bits = 64;
constexpr char32_t last_character = 0x10ffff;
// An x87 number fills only part of its room, and copying the rest would show what was on the stack.
constexpr std::size_t long_double_bytes = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double);

// A copy of a known size is one instruction.
SKERRY_INLINE void copy_scalar(void* target, const void* source, Size size) {
    switch (size) {
        case 1: std::memcpy(target, source, 1); break;
        case 2: std::memcpy(target, source, 2); break;
        case 4: std::memcpy(target, source, 4); break;
        default: std::memcpy(target, source, 8); break;
    }
}

std::uint64_t load_bits(const char* address, Size size, bool is_swapped) {
    std::uint64_t bits = 0;
    copy_scalar(&bits, address, size);
    return is_swapped ? __builtin_bswap64(bits) >> (word_bits - 8 * size) : bits;
}

void store_bits(char* address, Size size, bool is_swapped, std::uint64_t bits) {
    if (is_swapped) bits = __builtin_bswap64(bits << (word_bits - 8 * size));
    copy_scalar(address, &bits, size);
}

// The number that the lowest `width` bits make.
New<> integer_of(Context& cx, std::uint64_t bits, Size width, bool is_signed) {
    const Size unused = word_bits - width;
    const std::uint64_t at_top = bits << unused;
    if (is_signed) return make_int(cx, static_cast<std::int64_t>(at_top) >> unused);
    return make_int(cx, at_top >> unused);
}

New<> load_pointee(Context& cx, char code, char* target) {
    if (target == nullptr && code == 'O') return raise<ValueError>(cx, "PyObject is NULL");
    if (target == nullptr) return none;
    switch (code) {
        case 'z': return make_bytes(cx, target);
        case 'Z': return load_wide_text(cx, target, wide_length(target));
        case 'O': return value_with_identity(reinterpret_cast<std::uintptr_t>(target));
        default: return address_as_int(cx, target);
    }
}

Result<std::uint64_t> bits_of_byte(Context& cx, Value value) {
    if (is<Bytes>(value) || type_of(value).family == Family::byte_array) {
        const Buffer bytes = TRY(Buffer::of(cx, value));
        if (bytes.size() == 1) return static_cast<std::uint8_t>(*bytes.data());
    } else if (is_int(value)) {
        const Size number = TRY(to_clamped_size(cx, value));
        if (number >= 0 && number <= UINT8_MAX) return number;
    }
    return raise<TypeError>(cx, "one character bytes, bytearray or integer expected");
}

Result<std::uint64_t> bits_of_character(Context& cx, Value value) {
    const Str* text = cast<Str>(value);
    if (text == nullptr)
        return raise<TypeError>(cx, "unicode string expected instead of {} instance", type_name(value));
    if (text->length != 1) return raise<TypeError>(cx, "one character unicode string expected");
    return (*text)[0];
}

// For all but addresses and `long double`.
Result<std::uint64_t> bits_of(Context& cx, char code, Value value) {
    switch (code) {
        case 'c': return bits_of_byte(cx, value);
        case 'u': return bits_of_character(cx, value);
        case '?': return TRY(is_true(cx, value)) ? 1 : 0;
        case 'v': return TRY(is_true(cx, value)) ? UINT64_MAX : 0;
        case 'f': return std::bit_cast<std::uint32_t>(static_cast<float>(TRY(to_double(cx, value))));
        case 'd': return std::bit_cast<std::uint64_t>(TRY(to_double(cx, value)));
        default: return low_bits(cx, value);
    }
}

New<> store_wide_string(Context& cx, char* address, const Str& text) {
    const Size size = (text.length + 1) * Size{sizeof(wchar_t)};
    Ref<Bytes> copy = TRY(allocate_bytes(cx, size + alignof(wchar_t)));
    std::memset(copy->data, 0, copy->size);
    const std::uintptr_t padding = -reinterpret_cast<std::uintptr_t>(copy->data) % alignof(wchar_t);
    store_wide_text(copy->data + padding, size, text);
    store_address(address, copy->data + padding);
    return copy;
}

Raised raise_not_an_address(Context& cx, char code, Value value) {
    if (code == 'P') return raise<TypeError>(cx, "cannot be converted to pointer");
    const char* const wanted = code == 'z' ? "bytes" : "unicode string";
    return raise<TypeError>(cx, "{} or integer address expected instead of {} instance", wanted, type_name(value));
}

New<> store_pointer(Context& cx, char code, char* address, Value value) {
    if (code == 'O') {
        store_bits(address, sizeof(void*), false, identity_of(value));
        return value.unless_none();
    }
    if (code == 'z' && is<Bytes>(value)) {
        store_address(address, value.as<Bytes>().data);
        return value;
    }
    if (code == 'Z' && is<Str>(value)) return store_wide_string(cx, address, value.as<Str>());
    if (!value.is_none() && !is_int(value)) return raise_not_an_address(cx, code, value);
    const char* const target = value.is_none() ? nullptr : TRY(address_from(cx, value));
    store_address(address, target);
    return Value();
}

}  // namespace

Size Scalar::size() const {
    switch (code) {
        case 'c':
        case 'b':
        case 'B':
        case '?': return 1;
        case 'h':
        case 'H':
        case 'v': return sizeof(short);
        case 'i':
        case 'I':
        case 'f':
        case 'u': return sizeof(int);
        case 'g': return sizeof(long double);
        default: return sizeof(std::int64_t);
    }
}

New<> Scalar::load(Context& cx, const char* address) const {
    if (code == 'g') {
        long double number = 0;
        std::memcpy(&number, address, long_double_bytes);
        return make_float(cx, static_cast<double>(number));
    }
    const std::uint64_t bits = load_bits(address, size(), is_swapped);
    switch (code) {
        case 'c': return make_bytes(cx, {address, 1});
        case 'u': return load_wide_text(cx, address, 1);
        case '?':
        case 'v': return Value::boolean(bits != 0);
        case 'f': return make_float(cx, std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        case 'd': return make_float(cx, std::bit_cast<double>(bits));
        case 'z':
        case 'Z':
        case 'P':
        case 'O': return load_pointee(cx, code, load_address(address));
        default: return integer_of(cx, bits, 8 * size(), is_signed());
    }
}

New<> Scalar::store(Context& cx, char* address, Value value) const {
    if (is_address()) return store_pointer(cx, code, address, value);
    if (code == 'g') {
        const long double number = TRY(to_double(cx, value));
        std::memcpy(address, &number, long_double_bytes);
        return Value();
    }
    const std::uint64_t bits = TRY(bits_of(cx, code, value));
    store_bits(address, size(), is_swapped, bits);
    return Value();
}

New<> BitField::load(Context& cx, const char* address) const {
    const std::uint64_t unit = load_bits(address, unit_size, declared.is_swapped);
    Ref<> number = TRY(integer_of(cx, unit >> shift, width, declared.is_signed()));
    if (declared.is_integer()) return number;
    return Value::boolean(number != Value::small(0));
}

Status BitField::store(Context& cx, char* address, Value value) const {
    const std::uint64_t bits = TRY(bits_of(cx, declared.code, value));
    const std::uint64_t mask = UINT64_MAX >> (word_bits - width) << shift;
    const std::uint64_t others = load_bits(address, unit_size, declared.is_swapped) & ~mask;
    store_bits(address, unit_size, declared.is_swapped, others | (bits << shift & mask));
    return ok;
}

Result<std::uint64_t> low_bits(Context& cx, Value value) {
    if (value.is_small()) return value.as_small();
    const Ref<> number = TRY(to_index(cx, value));
    const Ref<> mask = TRY(make_int(cx, UINT64_MAX));
    const Ref<> low = TRY(binary_op(cx, BinaryOp::bit_and, number, mask));
    return to_uint64(cx, low);
}

Result<char*> address_from(Context& cx, Value value) {
    if (!is_int(value)) return raise<TypeError>(cx, "integer expected");
    return reinterpret_cast<char*>(TRY(low_bits(cx, value)));
}

New<> address_as_int(Context& cx, const void* address) {
    return make_int(cx, reinterpret_cast<std::uintptr_t>(address));
}

// The opposite of identity_of, which moves some ints.
Value value_with_identity(std::uint64_t identity) {
    const auto distance = static_cast<std::int64_t>(identity - identity_of(Value::small(0)));
    const bool was_moved = Value::fits_small(distance) && identity_of(Value::small(distance)) == identity;
    return was_moved ? Value::small(distance) : Value::from_bits(identity);
}

New<Str> load_wide_text(Context& cx, const char* address, Size length) {
    StrBuilder text(cx);
    for (Size index = 0; index < length; ++index) {
        const std::uint64_t character = load_bits(address + index * sizeof(wchar_t), sizeof(wchar_t), false);
        if (character > last_character) {
            return raise<ValueError>(cx, "character U+{:x} is not in range [U+0000; U+10ffff]", character);
        }
        TRY(text.append(static_cast<char32_t>(character)));
    }
    return text.finish();
}

Size wide_length(const char* address, Size most) {
    Size length = 0;
    while (length < most && load_bits(address + length * sizeof(wchar_t), sizeof(wchar_t), false) != 0) ++length;
    return length;
}

bool store_wide_text(char* address, Size size, const Str& text) {
    constexpr Size width = sizeof(wchar_t);
    const Size room = size / width;
    if (text.length > room) return false;
    for (Size index = 0; index < text.length; ++index) store_bits(address + index * width, width, false, text[index]);
    if (text.length < room) store_bits(address + text.length * width, width, false, 0);
    return true;
}

}  // namespace skerry::py::ctypes
