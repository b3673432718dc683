#include "eval/object/numbers/scalar.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

bool is_signed_code(char code) { return code >= 'a'; }

template <class T>
T read(const char* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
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
    if (code == 'f' || code == 'd') return make_float(cx, code == 'f' ? read<float>(address) : read<double>(address));
    const int size = scalar_size(code), unused = 64 - 8 * size;
    const std::uint64_t bits = size == 1   ? read<std::uint8_t>(address)
                               : size == 2 ? read<std::uint16_t>(address)
                               : size == 4 ? read<std::uint32_t>(address)
                                           : read<std::uint64_t>(address);
    return is_signed_code(code) ? make_int(cx, static_cast<std::int64_t>(bits << unused) >> unused)
                                : make_int(cx, bits);
}

Status store_scalar(Context& cx, char code, char* address, Value value) {
    if (code == 'c') {
        if (!is<Bytes>(value)) return raise<TypeError>(cx, "a bytes object of length 1 is required");
        if (value.as<Bytes>().size != 1) return raise<OverflowError>(cx, "a bytes object of length 1 is required");
        *address = *value.as<Bytes>().data;
    } else if (code == '?') {
        *address = TRY(is_true(cx, value)) ? 1 : 0;
    } else if (code == 'f' || code == 'd') {
        const double wide = TRY(to_double(cx, value));
        const auto narrow = static_cast<float>(wide);
        std::memcpy(address, code == 'f' ? static_cast<const void*>(&narrow) : &wide, scalar_size(code));
    } else {
        return int_to_bytes(cx, TRY(to_index(cx, value)), address, scalar_size(code), true, is_signed_code(code));
    }
    return ok;
}

}  // namespace skerry::py
