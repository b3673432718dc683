// `_struct`: values to and from C layouts.
#include <algorithm>
#include <cmath>

#include "eval/object/bytes/lease.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct StructError;

// A run of equal items. A string is one item.
struct Field {
    char code;
    Size offset;
    Size size;
    Size repeat;
};

// Never changed once parsed, so Python code that runs while packing cannot pull it away.
struct Format : Object {
    Ref<Str> text;
    Vector<Field> fields;
    Size size = 0;
    Size item_count = 0;
    bool big_endian = false;
    bool native = true;
};

struct Struct : Object {
    Ref<Format> format;
};

struct FormatCache {
    static constexpr Size most = 100;
    Ref<Dict> formats;
};

int item_size(char code, bool native) {
    if (code == 'x' || code == 's' || code == 'p') return 1;
    if (code == 'e') return 2;
    if (native) return scalar_size(code);
    if (code == 'n' || code == 'N' || code == 'P') return 0;
    if (code == 'l' || code == 'L') return 4;
    return scalar_size(code);
}

// Stops once it is past any size, which `add_field` then refuses.
__int128 take_count(const char*& next) {
    if (!unicode::is_ascii_digit(*next)) return 1;
    __int128 count = 0;
    for (; unicode::is_ascii_digit(*next) && count <= INT64_MAX; ++next) count = count * 10 + (*next - '0');
    return count;
}

Status add_field(Context& cx, Format& format, char code, __int128 count) {
    const int size = count > INT64_MAX ? 1 : item_size(code, format.native);
    if (size == 0) return raise<StructError>(cx, "bad char in struct format");
    __int128 offset = format.size;
    if (format.native) offset = (offset + size - 1) / size * size;  // aligned as in C
    const __int128 end = offset + count * size;
    if (end > INT64_MAX) return raise<StructError>(cx, "total struct size too long");
    format.size = static_cast<Size>(end);
    if (code == 'x') return ok;
    Field field{code, static_cast<Size>(offset), size, static_cast<Size>(count)};
    if (code == 's' || code == 'p') {
        field.size = field.repeat;
        field.repeat = 1;
    }
    format.item_count += field.repeat;
    return format.fields.push(cx, field);
}

New<Format> parse(Context& cx, Value given) {
    if (!is<Str>(given) && !is<Bytes>(given))
        return raise<TypeError>(cx, "Struct() argument 1 must be a str or bytes object, not {}", type_name(given));
    const Ref<Bytes> bytes = is<Bytes>(given) ? Ref<Bytes>(given.as<Bytes>()) : TRY(encode_ascii(cx, given.as<Str>()));
    if (bytes->view().find('\0') != std::string_view::npos) return raise<StructError>(cx, "embedded null character");
    Ref<Format> format = TRY(make<Format>(cx));
    format->text = TRY(decode_latin1(cx, bytes->view()));
    const char* next = bytes->data;
    if (*next != '\0' && std::strchr("@=<>!", *next) != nullptr) {
        format->native = *next == '@';
        format->big_endian = *next == '>' || *next == '!';
        ++next;
    }
    for (; *next != '\0'; ++next) {
        if (unicode::is_ascii_space(*next)) continue;
        const __int128 count = take_count(next);
        if (*next == '\0') return raise<StructError>(cx, "repeat count given without format specifier");
        TRY(add_field(cx, *format, *next, count));
    }
    return format;
}

New<Format> cached_format(Context& cx, Value given) {
    if (!is_exactly<Str>(given)) return parse(cx, given);
    Ref<Dict>& formats = cx.interpreter.state<FormatCache>().formats;
    if (formats.empty() || formats->size >= FormatCache::most) formats = TRY(make<Dict>(cx));
    const Value known = formats->get_name(given.as<Str>());
    if (!known.empty()) return known.as<Format>();
    Ref<Format> format = TRY(parse(cx, given));
    TRY(formats->set(cx, given, format));
    return format;
}

// IEEE 754 half precision: a sign, five bits of exponent and ten of fraction.
namespace half {
constexpr std::uint64_t sign = 0x8000;
constexpr std::uint64_t infinity = 0x7c00;
constexpr std::uint64_t not_a_number = 0x7e00;
constexpr int fraction_bits = 10;
constexpr std::uint64_t leading_one = 1 << fraction_bits;
constexpr int least_exponent = -14;
}  // namespace half

// The number is scaled until its last place is 1, and rounded to even there. The leading one of a normal number is
// left in, and so adds one to the exponent field, as does a carry from rounding. That needs no case for subnormals.
Result<std::uint64_t> half_from(Context& cx, double number) {
    const std::uint64_t sign = std::signbit(number) ? half::sign : 0;
    if (std::isnan(number)) return sign | half::not_a_number;
    if (std::isinf(number)) return sign | half::infinity;
    if (number == 0) return sign;
    const int exponent = std::max(std::ilogb(number), half::least_exponent);
    const double scaled = std::ldexp(std::fabs(number), half::fraction_bits - exponent);
    const auto significand = static_cast<std::uint64_t>(std::nearbyint(scaled));
    const auto steps_up = static_cast<std::uint64_t>(exponent - half::least_exponent);
    const std::uint64_t bits = (steps_up << half::fraction_bits) + significand;
    if (bits >= half::infinity) return raise<OverflowError>(cx, "float too large to pack with e format");
    return sign | bits;
}

double half_magnitude(std::uint64_t bits) {
    if (bits == half::infinity) return INFINITY;
    if (bits > half::infinity) return NAN;
    constexpr int least_place = half::least_exponent - half::fraction_bits;
    const auto exponent = static_cast<int>(bits >> half::fraction_bits);
    const std::uint64_t fraction = bits % half::leading_one;
    if (exponent == 0) return std::ldexp(static_cast<double>(fraction), least_place);
    return std::ldexp(static_cast<double>(half::leading_one + fraction), least_place + exponent - 1);
}

double half_to_double(std::uint64_t bits) {
    const double magnitude = half_magnitude(bits & ~half::sign);
    return (bits & half::sign) != 0 ? -magnitude : magnitude;
}

Result<std::uint64_t> float_bits(Context& cx, const Format& format, char code, Value value) {
    Result<double> converted = to_double(cx, value);
    if (converted.failed()) {
        TRY(discard_error(cx));
        return raise<StructError>(cx, "required argument is not a float");
    }
    const double number = converted.take();
    if (code == 'd') return __builtin_bit_cast(std::uint64_t, number);
    if (code == 'e') return half_from(cx, number);
    const auto narrow = static_cast<float>(number);
    if (std::isinf(narrow) && !std::isinf(number) && !format.native)
        return raise<OverflowError>(cx, "float too large to pack with f format");
    return __builtin_bit_cast(std::uint32_t, narrow);
}

Result<std::uint64_t> integer_bits(Context& cx, const Field& field, Value value) {
    if (!has_index(value)) return raise<StructError>(cx, "required argument is not an integer");
    const Ref<> exact = TRY(to_index(cx, value));
    const IntView number(exact);
    const bool is_signed = field.code >= 'a';
    const Limb highest = ~Limb{0} >> (64 - 8 * field.size + (is_signed ? 1 : 0));
    Limb most = highest;  // of the magnitude
    if (number.negative) {
        // A pointer may be given with a sign or without.
        const bool may_be_negative = is_signed || field.code == 'P';
        most = may_be_negative ? Limb{1} << (8 * field.size - 1) : 0;
    }
    if (number.size <= 1 && number.limb(0) <= most) return int_low_bits(exact);
    if (field.size == 8 || number.size > 1) return raise<StructError>(cx, "argument out of range");
    if (field.size == 1) {
        return raise<StructError>(
            cx, is_signed ? "byte format requires -128 <= number <= 127" : "ubyte format requires 0 <= number <= 255");
    }
    return raise<StructError>(cx, "'{}' format requires {} <= number <= {}", std::string_view(&field.code, 1),
                              is_signed ? -static_cast<Size>(highest) - 1 : 0, highest);
}

Status store_string(Context& cx, const Field& field, char* target, Value value) {
    if (!is<Bytes>(value) && !is<ByteArray>(value))
        return raise<StructError>(cx, "argument for '{}' must be a bytes object", std::string_view(&field.code, 1));
    const Buffer bytes = TRY(Buffer::of(cx, value));
    const Size prefix = field.code == 'p' && field.size > 0 ? 1 : 0;  // a Pascal string starts with its length
    const Size size = smaller(bytes.size(), field.size - prefix);
    std::memmove(target + prefix, bytes.data(), size);
    if (prefix != 0) *target = static_cast<char>(smaller(size, 255));
    return ok;
}

// Reverses the low `size` bytes.
std::uint64_t swap_bytes(std::uint64_t bits, Size size) { return __builtin_bswap64(bits) >> (64 - 8 * size); }

Status store(Context& cx, const Format& format, const Field& field, char* target, Value value) {
    std::uint64_t bits = 0;
    switch (field.code) {
        case 's':
        case 'p': return store_string(cx, field, target, value);
        case 'c':
            if (!is<Bytes>(value) || value.as<Bytes>().size != 1)
                return raise<StructError>(cx, "char format requires a bytes object of length 1");
            return store_scalar(cx, 'c', target, value);
        case '?': return store_scalar(cx, '?', target, value);
        case 'e':
        case 'f':
        case 'd': bits = TRY(float_bits(cx, format, field.code, value)); break;
        default: bits = TRY(integer_bits(cx, field, value));
    }
    if (format.big_endian) bits = swap_bytes(bits, field.size);
    std::memcpy(target, &bits, field.size);
    return ok;
}

New<> load(Context& cx, const Format& format, const Field& field, const char* source) {
    if (field.code == 's' || field.size == 0) return make_bytes(cx, {source, source + field.size});
    if (field.code == 'p') {
        const Size length = smaller(static_cast<std::uint8_t>(*source), field.size - 1);
        return make_bytes(cx, {source + 1, source + 1 + length});
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, source, field.size);
    if (format.big_endian) bits = swap_bytes(bits, field.size);
    if (field.code == 'e') return make_float(cx, half_to_double(bits));
    // A long of the standard size is the machine's int.
    char code = field.code;
    if (code == 'l' && field.size == 4) code = 'i';
    if (code == 'L' && field.size == 4) code = 'I';
    return load_scalar(cx, code, reinterpret_cast<const char*>(&bits));
}

Status check_count(Context& cx, const Format& format, Values items, const char* function) {
    if (items.size() == format.item_count) return ok;
    return raise<StructError>(cx, "{} expected {} items for packing (got {})", function, format.item_count,
                              items.size());
}

Status store_all(Context& cx, const Format& format, char* target, Values items) {
    std::memset(target, 0, format.size);
    const Value* item = items.begin();
    for (const Field& field : format.fields) {
        for (Size index = 0; index < field.repeat; ++index, ++item)
            TRY(store(cx, format, field, target + field.offset + index * field.size, *item));
    }
    return ok;
}

New<> load_all(Context& cx, const Format& format, const char* source) {
    Ref<Tuple> items = TRY(allocate_tuple(cx, format.item_count));
    Ref<>* item = items->begin();
    for (const Field& field : format.fields) {
        for (Size index = 0; index < field.repeat; ++index, ++item)
            *item = TRY(load(cx, format, field, source + field.offset + index * field.size));
    }
    return items;
}

New<> pack_bytes(Context& cx, Format& format, Values items) {
    TRY(check_count(cx, format, items, "pack"));
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, format.size));
    TRY(store_all(cx, format, bytes->data, items));
    return bytes;
}

Result<Size> fit_offset(Context& cx, const Format& format, Size offset, Size available, bool packs) {
    if (offset < 0 && offset + format.size > 0) {
        return raise<StructError>(cx, "{} {} bytes at offset {}",
                                  packs ? "no space to pack" : "not enough data to unpack", format.size, offset);
    }
    if (offset < -available)
        return raise<StructError>(cx, "offset {} out of range for {}-byte buffer", offset, available);
    if (offset < 0) return offset + available;
    if (available - offset >= format.size) return offset;
    const Ref<> needed = TRY(make_wide_int(cx, __int128{offset} + format.size));
    return raise<StructError>(
        cx, "{} requires a buffer of at least {} bytes for {}packing {} bytes at offset {} (actual buffer size is {})",
        packs ? "pack_into" : "unpack_from", Repr{needed}, packs ? "" : "un", format.size, offset, available);
}

Status pack_into(Context& cx, Format& format, Values given) {
    if (given.size() < 2)
        return raise<StructError>(cx, "pack_into expected {} argument", given.empty() ? "buffer" : "offset");
    TRY(check_count(cx, format, given.after(2), "pack_into"));
    Result<Buffer> writable = Buffer::writable(cx, given[0]);
    if (writable.failed() && catch_error<BufferError>(cx))
        return raise<TypeError>(cx, "argument must be read-write bytes-like object, not {}", type_name(given[0]));
    const Buffer target = TRY(writable);
    const Size wanted = TRY(to_subscript(cx, given[1]));
    const Size offset = TRY(fit_offset(cx, format, wanted, target.size(), true));
    return store_all(cx, format, target.data() + offset, given.after(2));
}

New<> unpack(Context& cx, Format& format, const Buffer& source) {
    if (source.size() != format.size)
        return raise<StructError>(cx, "unpack requires a buffer of {} bytes", format.size);
    return load_all(cx, format, source.data());
}

New<> unpack_from(Context& cx, Format& format, const Buffer& source, Size offset) {
    const Size start = TRY(fit_offset(cx, format, offset, source.size(), false));
    return load_all(cx, format, source.data() + start);
}

struct UnpackIterator : Object {
    Ref<Format> format;
    Buffer source;
    Size offset = 0;
};

New<> iterate_unpacked(Context& cx, Format& format, Value source) {
    if (format.size == 0) return raise<StructError>(cx, "cannot iteratively unpack with a struct of length 0");
    Ref<UnpackIterator> made = TRY(make<UnpackIterator>(cx));
    made->format = format;
    const Ref<> lasting = TRY(outlast_lease(cx, source));
    made->source = TRY(Buffer::of(cx, lasting));
    if (made->source.size() % format.size != 0)
        return raise<StructError>(cx, "iterative unpacking requires a buffer of a multiple of {} bytes", format.size);
    return made;
}

New<> next_unpacked(Context& cx, UnpackIterator& self) {
    if (self.offset >= self.source.size()) {
        self.source = Buffer();  // so that a bytearray can be resized again
        return Value();
    }
    const char* record = self.source.data() + self.offset;
    self.offset += self.format->size;
    return load_all(cx, *self.format, record);
}

Size records_left(Context& /*cx*/, UnpackIterator& self) {
    return larger(self.source.size() - self.offset, 0) / self.format->size;
}

Status initialize(Context& cx, Struct& self, Value format) {
    self.format = TRY(parse(cx, format));
    return ok;
}

Size size_of(Context& /*cx*/, Format& format) { return format.size; }

// Each operation is both a method of Struct and a function that takes the format first.
template <auto operation>
struct Forms;
template <class Returned, class... Rest, Returned (*operation)(Context&, Format&, Rest...)>
struct Forms<operation> {
    static New<> method(Context& cx, Struct& self, Rest... rest) {
        if (self.format.empty()) return raise<RuntimeError>(cx, "Struct object is not initialized");
        const Ref<Format> format = self.format;  // `__init__` may run again meanwhile
        return to_python(cx, operation(cx, *format, rest...));
    }
    static New<> function(Context& cx, Value text, Rest... rest) {
        const Ref<Format> format = TRY(cached_format(cx, text));
        return to_python(cx, operation(cx, *format, rest...));
    }
};

void define_struct(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.blank_constructor<Struct>();
    type.method("__init__(format)", initialize);
    type.method("pack(*args)", Forms<pack_bytes>::method);
    type.method("pack_into(*args)", Forms<pack_into>::method);
    type.method("unpack(buffer, /)", Forms<unpack>::method);
    type.method("unpack_from(buffer, offset=0)", Forms<unpack_from>::method);
    type.method("iter_unpack(buffer, /)", Forms<iterate_unpacked>::method);
    type.property("size", Forms<size_of>::method);
    type.property("format",
                  [](Context&, Struct& self) { return self.format.empty() ? none : Value(self.format->text); });
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next_unpacked>);
    type.method("__length_hint__()", records_left);
}

void define_module(ModuleBuilder& module) {
    module.doc("Converts between Python values and C structs held in bytes.");
    module.add_types<Struct, StructError>();
    module.function("calcsize(format, /)", Forms<size_of>::function);
    module.function("pack(format, /, *args)", Forms<pack_bytes>::function);
    module.function("pack_into(format, /, *args)", Forms<pack_into>::function);
    module.function("unpack(format, buffer, /)", Forms<unpack>::function);
    module.function("unpack_from(format, /, buffer, offset=0)", Forms<unpack_from>::function);
    module.function("iter_unpack(format, buffer, /)", Forms<iterate_unpacked>::function);
    module.function("_clearcache()", [](Context& cx) { cx.interpreter.state<FormatCache>().formats.reset(); });
}

const BuiltinError<StructError> error_type{"struct.error"};
const BuiltinType<Format> format_type{"_struct.format", [](TypeBuilder&) {}};
const BuiltinType<Struct> struct_type{"_struct.Struct", define_struct};
const BuiltinType<UnpackIterator> iterator_type{"_struct.unpack_iterator", define_iterator};
const BuiltinModule struct_module{"_struct", define_module};

}  // namespace
}  // namespace skerry::py
