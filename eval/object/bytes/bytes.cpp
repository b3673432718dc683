// The bytes type, and the conversions to and from bytes that bytearray and memoryview use too.
#include "eval/object/bytes/bytes_methods.hpp"
#include "eval/object/bytes/bytes_warnings.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "interp/memory/shared_buffer.hpp"

namespace skerry::py {
namespace {

struct BytesIterator;

// Long contents lie apart, in a SharedBuffer, so that they can cross to another interpreter without a copy.
SKERRY_INLINE New<Bytes> allocate_as(Context& cx, Type& type, Size size) {
    constexpr Size longest = INT64_MAX - 64;  // leaves room for the struct
    if (size > longest) return raise<OverflowError>(cx, "byte string is too large");
    const bool apart = size >= static_cast<Size>(interp::SharedBuffer::worthwhile_size);
    Ref<Bytes> bytes = TRY(make_sized<Bytes>(cx, type, apart ? 0 : size + 1));
    bytes->size = size;
    bytes->cached_hash = -1;
    bytes->shared = false;  // until there is a buffer for the destructor to release
    bytes->data = apart ? TRY(allocate_shared(cx, size + 1)) : reinterpret_cast<char*>(bytes.get() + 1);
    bytes->shared = apart;
    bytes->data[size] = '\0';
    return bytes;
}

SKERRY_INLINE New<Bytes> copy_as(Context& cx, Type& type, std::string_view contents) {
    Ref<Bytes> bytes = TRY(allocate_as(cx, type, static_cast<Size>(contents.size())));
    contents.copy(bytes->data, contents.size());
    return bytes;
}

// Empty if there is no `__bytes__`.
New<Bytes> apply_hook(Context& cx, Value source) {
    const Ref<> hook = TRY(find_special(cx, source, "__bytes__"_name));
    if (hook.empty()) return Ref<Bytes>();
    Ref<> bytes = TRY(call(cx, hook));
    if (!is<Bytes>(bytes)) return raise<TypeError>(cx, "__bytes__ returned non-bytes (type {})", type_name(bytes));
    return Ref<Bytes>::from(std::move(bytes));
}

New<> create(Context& cx, Type& type, Value source, const char* encoding, const char* errors) {
    Ref<Bytes> made;
    if (!source.empty() && encoding == nullptr && errors == nullptr) made = TRY(apply_hook(cx, source));
    if (made.empty()) made = TRY(bytes_from_arguments(cx, "bytes", source, encoding, errors));
    if (&type == &type_for<Bytes>) return made;
    return copy_as(cx, type, made->view());
}

Result<std::int64_t> hash(Context& /*cx*/, Bytes& self) {
    if (self.cached_hash == -1) self.cached_hash = hash_bytes(self.data, self.size);
    return self.cached_hash;
}

Status export_buffer(Context& /*cx*/, Bytes& self, BufferInfo& info) {
    info = {self.data, self.size};
    return ok;
}

New<> decline_comparison(Context& cx, Value self, Value other, CompareOp op) {
    if (!is_equality(op)) return not_implemented;
    const char* const with_text =
        is<Bytes>(self) ? "Comparison between bytes and string" : "Comparison between bytearray and string";
    if (is<Str>(other)) TRY(warn_of_bytes(cx, with_text));
    if (is<Bytes>(self) && is_int(other)) TRY(warn_of_bytes(cx, "Comparison between bytes and int"));
    return not_implemented;
}

void define_bytes(TypeBuilder& type) {
    BytesKind<Bytes>::define(type);
    type.flags(Type::variable_size);
    type.constructor("(source=<absent>, encoding=<absent>, errors=<absent>)", create);
    type.slots.repr = [](Context& cx, Value self) { return repr_of_bytes(cx, self.as<Bytes>().view()); };
    type.slots.str = [](Context& cx, Value self) -> New<Str> {
        TRY(warn_of_bytes(cx, "str() on a bytes instance"));
        return repr_of_bytes(cx, self.as<Bytes>().view());
    };
    type.slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<BytesIterator>, self); };
    type.slots.hash = slot<hash>;
    type.slots.get_buffer = slot<export_buffer>;
    type.method("__bytes__()", [](Context& cx, Bytes& self) { return BytesKind<Bytes>::part(cx, self, 0, self.size); });
    type.method("__getnewargs__()", [](Context& cx, Bytes& self) { return pack(cx, make_bytes(cx, self.view())); });
    type.method("__sizeof__()", [](Context&, Bytes& self) { return sizeof(Bytes) + self.size; });
}

void define_iterator(TypeBuilder& type) { define_index_iterator(type, BytesKind<Bytes>::next_byte); }

const BuiltinType<Bytes> bytes_type{"bytes", define_bytes};
const BuiltinType<BytesIterator, IndexIterator> iterator_type{"bytes_iterator", define_iterator};

// What follows the backslash, if a literal in these quotes has a short escape for the byte. Otherwise zero.
char short_escape_for(char byte, char quote) {
    switch (byte) {
        case '\n': return 'n';
        case '\r': return 'r';
        case '\t': return 't';
        case '\\': return '\\';
        default: return byte == quote ? quote : '\0';
    }
}

Status append_as_in_literal(StrBuilder& text, char byte, char quote) {
    const char escape = short_escape_for(byte, quote);
    if (escape != '\0') {
        TRY(text.append('\\'));
        return text.append(escape);
    }
    const char32_t shown = unsigned_byte(byte);
    const bool is_printable = shown >= ' ' && shown <= '~';
    return is_printable ? text.append(shown) : text.append_escape(shown);
}

Result<char32_t> read_hex_separator(Context& cx, Value separator) {
    constexpr char32_t first_past_ascii = 0x80;
    const Size length = TRY(length_of(cx, separator));
    if (length != 1) return raise<ValueError>(cx, "sep must be length 1.");
    if (!is<Str>(separator) && !is<Bytes>(separator)) return raise<TypeError>(cx, "sep must be str or bytes.");
    const char32_t character =
        is<Str>(separator) ? separator.as<Str>()[0] : unsigned_byte(separator.as<Bytes>().data[0]);
    if (character >= first_past_ascii) return raise<ValueError>(cx, "sep must be ASCII.");
    return character;
}

// Groups of a positive size are counted from the end, and those of a negative size from the start.
bool starts_later_group(Size index, Size size, int group) {
    if (index == 0 || group == 0) return false;
    const Size distance = group > 0 ? size - index : index;
    return distance % group == 0;
}

}  // namespace

Bytes::~Bytes() {
    if (shared) release_shared(*this, data);
}

New<Bytes> allocate_bytes(Context& cx, Size size) { return allocate_as(cx, type_for<Bytes>, size); }
New<Bytes> make_bytes(Context& cx, std::string_view contents) { return copy_as(cx, type_for<Bytes>, contents); }

New<Bytes> truncate_bytes(Context& cx, Ref<Bytes> bytes, Size size) {
    if (size < bytes->size / 2) return make_bytes(cx, bytes->view().substr(0, size));
    bytes->size = size;
    bytes->data[size] = '\0';
    return bytes;
}

New<Bytes> share_bytes(Context& cx, interp::SharedBuffer& buffer, Size size) {
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, 0));
    bytes->data = TRY(retain_shared(cx, buffer));
    bytes->size = size;
    bytes->shared = true;
    return bytes;
}

Result<char> to_byte(Context& cx, Value value, const char* complaint) {
    const Size number = TRY(to_clamped_size(cx, value));
    if (number < 0 || number >= byte_values) return raise<ValueError>(cx, complaint);
    return static_cast<char>(number);
}

New<Bytes> collect_bytes(Context& cx, Value source, const char* callee) {
    if (is_exactly<Bytes>(source)) return source.as<Bytes>();
    if (is_exactly<MemoryView>(source)) {  // which need not be contiguous
        Ref<> contents = TRY(call_method(cx, source, "tobytes"_name));
        return Ref<Bytes>::from(std::move(contents));
    }
    if (has_buffer(source)) {
        const Buffer contents = TRY(Buffer::of(cx, source));
        return make_bytes(cx, contents.view());
    }
    if (is<Str>(source) || !is_iterable(source))
        return raise<TypeError>(cx, "cannot convert '{}' object to {}", type_name(source), callee);
    const char* complaint =
        std::string_view(callee) == "bytes" ? "bytes must be in range(0, 256)" : "byte must be in range(0, 256)";
    Vector<char> bytes;
    TRY(for_each(cx, source, [&](const Ref<>& item) -> Status {
        const char byte = TRY(to_byte(cx, item, complaint));
        return bytes.push(cx, byte);
    }));
    return make_bytes(cx, {bytes.begin(), bytes.end()});
}

New<Bytes> to_bytes(Context& cx, Value source) {
    if (is_exactly<Bytes>(source)) return source.as<Bytes>();
    Ref<Bytes> converted = TRY(apply_hook(cx, source));
    if (!converted.empty()) return converted;
    return collect_bytes(cx, source, "bytes");
}

New<Bytes> bytes_from_arguments(Context& cx, const char* callee, Value source, const char* encoding,
                                const char* errors) {
    if (is<Str>(source)) {
        if (encoding == nullptr) return raise<TypeError>(cx, "string argument without an encoding");
        return encode_str(cx, source.as<Str>(), encoding, errors != nullptr ? errors : "");
    }
    if (encoding != nullptr || errors != nullptr)
        return raise<TypeError>(cx, "{} without a string argument", encoding != nullptr ? "encoding" : "errors");
    if (source.empty()) return make_bytes(cx, {});
    if (!has_index(source)) return collect_bytes(cx, source, callee);
    Result<Size> counted = to_repeat_count(cx, source);
    if (counted.failed() && catch_error<TypeError>(cx)) return collect_bytes(cx, source, callee);
    const Size size = TRY(counted);
    if (size < 0) return raise<ValueError>(cx, "negative count");
    Ref<Bytes> zeros = TRY(allocate_bytes(cx, size));
    std::memset(zeros->data, 0, size);
    return zeros;
}

New<Str> repr_of_bytes(Context& cx, std::string_view bytes, bool always_escapes_quote) {
    const bool has_single_quote = bytes.find('\'') != std::string_view::npos;
    const bool wants_double_quotes = has_single_quote && bytes.find('"') == std::string_view::npos;
    const char quote = wants_double_quotes ? '"' : '\'';
    const char escaped_quote = always_escapes_quote ? '\'' : quote;
    StrBuilder text(cx);
    TRY(text.append('b'));
    TRY(text.append(quote));
    for (const char byte : bytes) TRY(append_as_in_literal(text, byte, escaped_quote));
    TRY(text.append(quote));
    return text.finish();
}

New<Str> bytes_to_hex(Context& cx, std::string_view bytes, Value separator, int group) {
    constexpr std::string_view digits = "0123456789abcdef";
    const bool is_separated = !separator.empty();
    const char32_t between = is_separated ? TRY(read_hex_separator(cx, separator)) : 0;
    const auto size = static_cast<Size>(bytes.size());
    const Size separators = is_separated && group != 0 && size > 0 ? (size - 1) / std::abs(Size{group}) : 0;
    Ref<Str> text = TRY(allocate_str(cx, 2 * size + separators, separators > 0 ? between : 0));
    auto* target = static_cast<char*>(text->data);
    for (Size index = 0; index < size; ++index) {
        if (separators > 0 && starts_later_group(index, size, group)) {
            *target = static_cast<char>(between);
            ++target;
        }
        const std::uint8_t byte = unsigned_byte(bytes[index]);
        target[0] = digits[byte / digits.size()];
        target[1] = digits[byte % digits.size()];
        target += 2;
    }
    return text;
}

New<Bytes> bytes_from_hex(Context& cx, const Str& text) {
    const auto raise_bad_digit = [&](Size index) {
        return raise<ValueError>(cx, "non-hexadecimal number found in fromhex() arg at position {}", index);
    };
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, text.length / 2));
    Size size = 0;
    for (Size index = 0; index < text.length; ++index) {
        if (unicode::is_ascii_space(text[index])) continue;
        const int high = unicode::hex_digit_value(text[index]);
        if (high < 0) return raise_bad_digit(index);
        ++index;  // perhaps to the zero that follows a str, which is no digit
        const int low = unicode::hex_digit_value(text[index]);
        if (low < 0) return raise_bad_digit(index);
        bytes->data[size] = static_cast<char>(high << 4 | low);
        ++size;
    }
    return truncate_bytes(cx, std::move(bytes), size);
}

New<> compare_bytes(Context& cx, Value self, Value other, CompareOp op) {
    if (is<Bytes>(self)) {
        if (!is<Bytes>(other)) return decline_comparison(cx, self, other, op);
        const int order = self.as<Bytes>().view().compare(other.as<Bytes>().view());
        return Value::boolean(holds(op, order, 0));
    }
    if (!has_buffer(other) || is_exactly<MemoryView>(other)) return decline_comparison(cx, self, other, op);
    const Buffer right = TRY(Buffer::of(cx, other));
    const int order = self.as<ByteArray>().view().compare(right.view());
    return Value::boolean(holds(op, order, 0));
}

New<Bytes> make_byte_translation(Context& cx, const Buffer& from, const Buffer& to) {
    if (from.size() != to.size()) return raise<ValueError>(cx, "maketrans arguments must have same length");
    Ref<Bytes> table = TRY(allocate_bytes(cx, byte_values));
    for (Size index = 0; index < byte_values; ++index) table->data[index] = static_cast<char>(index);
    for (Size index = 0; index < from.size(); ++index)
        table->data[unsigned_byte(from.data()[index])] = to.data()[index];
    return table;
}

}  // namespace skerry::py
