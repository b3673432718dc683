#include "eval/object/numbers/scalar.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Of the codes for integers, those in lower case are signed.
bool is_signed_code(char code) { return code >= 'a'; }

template <class T>
T read(const char* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
}

template <class T>
void write(char* address, T value) {
    std::memcpy(address, &value, sizeof value);
}

std::uint64_t read_unsigned(const char* address, int size) {
    switch (size) {
        case 1: return read<std::uint8_t>(address);
        case 2: return read<std::uint16_t>(address);
        case 4: return read<std::uint32_t>(address);
        default: return read<std::uint64_t>(address);
    }
}

Status store_byte(Context& cx, char* address, Value value) {
    constexpr const char* complaint = "a bytes object of length 1 is required";
    const Bytes* bytes = cast<Bytes>(value);
    if (bytes == nullptr) return raise<TypeError>(cx, complaint);
    if (bytes->size != 1) return raise<OverflowError>(cx, complaint);
    *address = bytes->data[0];
    return ok;
}

template <class Real>
Status store_real(Context& cx, char* address, Value value) {
    const double number = TRY(to_double(cx, value));
    write(address, static_cast<Real>(number));
    return ok;
}

}  // namespace

int scalar_size(char code) {
    switch (code) {
        case 'b':
        case 'B':
        case 'c':
        case '?': return 1;
        case 'h':
        case 'H': return 2;
        case 'i':
        case 'I':
        case 'f': return 4;
        case 'l':
        case 'L':
        case 'q':
        case 'Q':
        case 'n':
        case 'N':
        case 'P':
        case 'd': return 8;
        default: return 0;
    }
}

New<> load_scalar(Context& cx, char code, const char* address) {
    if (code == 'c') return make_bytes(cx, {address, 1});
    if (code == '?') return Value::boolean(*address != 0);
    if (code == 'f') return make_float(cx, read<float>(address));
    if (code == 'd') return make_float(cx, read<double>(address));
    const int size = scalar_size(code);
    const std::uint64_t bits = read_unsigned(address, size);
    if (!is_signed_code(code)) return make_int(cx, bits);
    // Shifting up and back down spreads the sign.
    const int unused_bits = 64 - 8 * size;
    return make_int(cx, static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
}

Status store_scalar(Context& cx, char code, char* address, Value value) {
    if (code == 'c') return store_byte(cx, address, value);
    if (code == 'f') return store_real<float>(cx, address, value);
    if (code == 'd') return store_real<double>(cx, address, value);
    if (code == '?') {
        const bool truth = TRY(is_true(cx, value));
        write(address, truth);
        return ok;
    }
    const Ref<> number = TRY(to_index(cx, value));
    return int_to_bytes(cx, number, address, scalar_size(code), /*little_endian=*/true, is_signed_code(code));
}

}  // namespace skerry::py
