// `_struct`: values to and from C layouts.
#include <algorithm>
#include <cmath>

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
    return code == 'n' || code == 'N' || code == 'P' ? 0 : code == 'l' || code == 'L' ? 4 : scalar_size(code);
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
        __int128 count = unicode::is_ascii_digit(*next) ? 0 : 1;
        while (unicode::is_ascii_digit(*next) && count <= INT64_MAX) count = count * 10 + (*next++ - '0');
        if (*next == '\0') return raise<StructError>(cx, "repeat count given without format specifier");
        const int size = count > INT64_MAX ? 1 : item_size(*next, format->native);
        if (size == 0) return raise<StructError>(cx, "bad char in struct format");
        const __int128 offset = format->native ? (__int128{format->size} + size - 1) / size * size : format->size;
        if (offset + count * size > INT64_MAX) return raise<StructError>(cx, "total struct size too long");
        format->size = static_cast<Size>(offset + count * size);
        if (*next == 'x') continue;
        const bool is_string = *next == 's' || *next == 'p';
        const auto number = static_cast<Size>(count);
        TRY(format->fields.push(cx,
                                {*next, static_cast<Size>(offset), is_string ? number : size, is_string ? 1 : number}));
        format->item_count += format->fields.back().repeat;
    }
    return format;
}

New<Format> cached_format(Context& cx, Value given) {
    if (!is_exactly<Str>(given)) return parse(cx, given);
    Ref<Dict>& formats = cx.interpreter.state<FormatCache>().formats;
    if (formats.empty() || formats->size >= FormatCache::most) formats = TRY(make<Dict>(cx));
    if (const Value known = formats->get_name(given.as<Str>()); !known.empty()) return known.as<Format>();
    Ref<Format> format = TRY(parse(cx, given));
    TRY(formats->set(cx, given, format));
    return format;
}

// IEEE 754 half precision, rounded to even.
Result<std::uint64_t> half_from(Context& cx, double number) {
    const std::uint64_t sign = std::signbit(number) ? 0x8000 : 0;
    if (!std::isfinite(number)) return sign | (std::isnan(number) ? 0x7e00 : 0x7c00);
    const int exponent = number == 0 ? -14 : std::max(std::ilogb(number), -14);
    const auto bits = static_cast<std::uint64_t>(std::nearbyint(std::ldexp(std::fabs(number), 10 - exponent))) +
                      (static_cast<std::uint64_t>(exponent + 14) << 10);
    if (bits >= 0x7c00) return raise<OverflowError>(cx, "float too large to pack with e format");
    return sign | bits;
}

double half_to_double(std::uint64_t bits) {
    const auto exponent = static_cast<int>(bits >> 10 & 31);
    const auto fraction = static_cast<double>(bits & 1023);
    const double magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                             : exponent == 0 ? std::ldexp(fraction, -24)
                                             : std::ldexp(fraction + 1024, exponent - 25);
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

Result<std::uint64_t> float_bits(Context& cx, const Format& format, char code, Value value) {
    Result<double> converted = to_double(cx, value);
    if (converted.failed()) return TRY(discard_error(cx)), raise<StructError>(cx, "required argument is not a float");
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
    const Limb most = !number.negative ? highest : is_signed ? highest + 1 : field.code == 'P' ? Limb{1} << 63 : 0;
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
    const Size prefix = field.code == 'p' && field.size > 0 ? 1 : 0, size = smaller(bytes.size(), field.size - prefix);
    std::memmove(target + prefix, bytes.data(), size);
    if (prefix != 0) *target = static_cast<char>(smaller(size, 255));
    return ok;
}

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
    if (format.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * field.size);
    std::memcpy(target, &bits, field.size);
    return ok;
}

New<> load(Context& cx, const Format& format, const Field& field, const char* source) {
    if (field.code == 's' || field.size == 0) return make_bytes(cx, {source, source + field.size});
    if (field.code == 'p')
        return make_bytes(cx, {source + 1, source + 1 + smaller(static_cast<std::uint8_t>(*source), field.size - 1)});
    std::uint64_t bits = 0;
    std::memcpy(&bits, source, field.size);
    if (format.big_endian) bits = __builtin_bswap64(bits) >> (64 - 8 * field.size);
    if (field.code == 'e') return make_float(cx, half_to_double(bits));
    const bool is_short_long = (field.code | 0x20) == 'l' && field.size == 4;
    return load_scalar(cx, is_short_long ? static_cast<char>(field.code - 'l' + 'i') : field.code,
                       reinterpret_cast<const char*>(&bits));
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
        for (Size index = 0; index < field.repeat; ++index)
            TRY(store(cx, format, field, target + field.offset + index * field.size, *item++));
    }
    return ok;
}

New<> load_all(Context& cx, const Format& format, const char* source) {
    Ref<Tuple> items = TRY(allocate_tuple(cx, format.item_count));
    Ref<>* item = items->begin();
    for (const Field& field : format.fields) {
        for (Size index = 0; index < field.repeat; ++index)
            *item++ = TRY(load(cx, format, field, source + field.offset + index * field.size));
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
    return raise<StructError>(
        cx, "{} requires a buffer of at least {} bytes for {}packing {} bytes at offset {} (actual buffer size is {})",
        packs ? "pack_into" : "unpack_from", Repr{TRY(make_wide_int(cx, __int128{offset} + format.size))},
        packs ? "" : "un", format.size, offset, available);
}

Status pack_into(Context& cx, Format& format, Values given) {
    if (given.size() < 2)
        return raise<StructError>(cx, "pack_into expected {} argument", given.empty() ? "buffer" : "offset");
    TRY(check_count(cx, format, given.after(2), "pack_into"));
    Result<Buffer> writable = Buffer::writable(cx, given[0]);
    if (writable.failed() && catch_error<BufferError>(cx))
        return raise<TypeError>(cx, "argument must be read-write bytes-like object, not {}", type_name(given[0]));
    const Buffer target = TRY(writable);
    const Size offset = TRY(fit_offset(cx, format, TRY(to_subscript(cx, given[1])), target.size(), true));
    return store_all(cx, format, target.data() + offset, given.after(2));
}

New<> unpack(Context& cx, Format& format, const Buffer& source) {
    if (source.size() != format.size)
        return raise<StructError>(cx, "unpack requires a buffer of {} bytes", format.size);
    return load_all(cx, format, source.data());
}

New<> unpack_from(Context& cx, Format& format, const Buffer& source, Size offset) {
    return load_all(cx, format, source.data() + TRY(fit_offset(cx, format, offset, source.size(), false)));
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
    made->source = TRY(Buffer::of(cx, source));
    if (made->source.size() % format.size != 0)
        return raise<StructError>(cx, "iterative unpacking requires a buffer of a multiple of {} bytes", format.size);
    return made;
}

New<> next_unpacked(Context& cx, UnpackIterator& self) {
    if (self.offset >= self.source.size()) return self.source = Buffer(), Value();
    return load_all(cx, *self.format, self.source.data() + std::exchange(self.offset, self.offset + self.format->size));
}

Size size_of(Context& /*cx*/, Format& format) { return format.size; }

// Each operation is both a method of Struct and a function that takes the format first.
template <auto operation>
struct Forms;
template <class Returned, class... Rest, Returned (*operation)(Context&, Format&, Rest...)>
struct Forms<operation> {
    static New<> method(Context& cx, Struct& self, Rest... rest) {
        if (self.format.empty()) return raise<RuntimeError>(cx, "Struct object is not initialized");
        return to_python(cx, operation(cx, *Ref<Format>(self.format), rest...));
    }
    static New<> function(Context& cx, Value format, Rest... rest) {
        return to_python(cx, operation(cx, *TRY(cached_format(cx, format)), rest...));
    }
};

void define_struct(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.blank_constructor<Struct>();
    type.method("__init__(format)", [](Context& cx, Struct& self, Value format) -> Status {
        return self.format = TRY(parse(cx, format)), ok;
    });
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
    type.method("__length_hint__()", [](Context&, UnpackIterator& self) {
        return larger(self.source.size() - self.offset, 0) / self.format->size;
    });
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
