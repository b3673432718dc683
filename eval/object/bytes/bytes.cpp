#include "eval/object/bytes/bytes_methods.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "interp/memory/shared_buffer.hpp"

namespace skerry::py {
namespace {

struct BytesIterator;

SKERRY_INLINE New<Bytes> allocate_as(Context& cx, Type& type, Size size) {
    if (size > INT64_MAX - 64) return raise<OverflowError>(cx, "byte string is too large");
    const bool apart = size >= static_cast<Size>(interp::SharedBuffer::worthwhile_size);
    Ref<Bytes> bytes = TRY(make_sized<Bytes>(cx, type, apart ? 0 : size + 1));
    bytes->size = size;
    bytes->cached_hash = -1;
    bytes->shared = false;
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
    Ref<> bytes = hook.empty() ? hook : TRY(call(cx, hook));
    if (!bytes.empty() && !is<Bytes>(bytes))
        return raise<TypeError>(cx, "__bytes__ returned non-bytes (type {})", type_name(bytes));
    return Ref<Bytes>::from(std::move(bytes));
}

const BuiltinType<Bytes> bytes_type{
    "bytes", [](TypeBuilder& type) {
        BytesKind<Bytes>::define(type);
        type.flags(Type::variable_size);
        type.constructor("(source=<absent>, encoding=<absent>, errors=<absent>)",
                         [](Context& cx, Type& kind, Value source, const char* encoding, const char* errors) -> New<> {
                             Ref<Bytes> made = source.empty() || encoding != nullptr || errors != nullptr
                                                   ? Ref<Bytes>()
                                                   : TRY(apply_hook(cx, source));
                             if (made.empty()) made = TRY(bytes_from_arguments(cx, "bytes", source, encoding, errors));
                             return &kind == &type_for<Bytes> ? New<Bytes>(made) : copy_as(cx, kind, made->view());
                         });
        type.slots.repr =
            type.slots.str = [](Context& cx, Value self) { return repr_of_bytes(cx, self.as<Bytes>().view()); };
        type.slots.iterate = [](Context& cx, Value self) {
            return make_index_iterator(cx, type_for<BytesIterator>, self);
        };
        type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
            const auto& bytes = self.as<Bytes>();
            if (bytes.cached_hash == -1) bytes.cached_hash = hash_bytes(bytes.data, bytes.size);
            return bytes.cached_hash;
        };
        type.slots.get_buffer = [](Context&, Value self, BufferInfo& info) {
            info = {self.as<Bytes>().data, self.as<Bytes>().size};
            return ok;
        };
        type.method("__bytes__()",
                    [](Context& cx, Bytes& self) { return BytesKind<Bytes>::part(cx, self, 0, self.size); });
        type.method("__getnewargs__()", [](Context& cx, Bytes& self) { return pack(cx, make_bytes(cx, self.view())); });
        type.method("__sizeof__()", [](Context&, Bytes& self) { return sizeof(Bytes) + self.size; });
    }};

const BuiltinType<BytesIterator, IndexIterator> iterator_type{
    "bytes_iterator", [](TypeBuilder& type) { define_index_iterator(type, BytesKind<Bytes>::next_byte); }};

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
    if (number < 0 || number > 0xff) return raise<ValueError>(cx, complaint);
    return static_cast<char>(number);
}

New<Bytes> collect_bytes(Context& cx, Value source, const char* callee) {
    if (is_exactly<Bytes>(source)) return source.as<Bytes>();
    if (is_exactly<MemoryView>(source)) return Ref<Bytes>::from(TRY(call_method(cx, source, "tobytes"_name)));
    if (has_buffer(source)) return make_bytes(cx, TRY(Buffer::of(cx, source)).view());
    if (is<Str>(source) || !is_iterable(source))
        return raise<TypeError>(cx, "cannot convert '{}' object to {}", type_name(source), callee);
    const char* complaint =
        std::string_view(callee) == "bytes" ? "bytes must be in range(0, 256)" : "byte must be in range(0, 256)";
    Vector<char> bytes;
    TRY(for_each(cx, source,
                 [&](const Ref<>& item) -> Status { return bytes.push(cx, TRY(to_byte(cx, item, complaint))); }));
    return make_bytes(cx, {bytes.begin(), bytes.end()});
}

New<Bytes> to_bytes(Context& cx, Value source) {
    Ref<Bytes> converted = is_exactly<Bytes>(source) ? Ref<Bytes>() : TRY(apply_hook(cx, source));
    return converted.empty() ? collect_bytes(cx, source, "bytes") : New<Bytes>(converted);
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

New<Str> repr_of_bytes(Context& cx, std::string_view bytes) {
    const char quote =
        bytes.find('\'') != std::string_view::npos && bytes.find('"') == std::string_view::npos ? '"' : '\'';
    StrBuilder text(cx);
    TRY(text.append('b'));
    TRY(text.append(quote));
    for (const char byte : bytes) {
        const bool escaped = byte == quote || byte == '\\' || byte == '\n' || byte == '\r' || byte == '\t';
        if (escaped) TRY(text.append('\\'));
        const char32_t shown = byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte == '\t' ? 't' : byte & 0xff;
        TRY(shown - ' ' < 95 ? text.append(shown) : text.append_escape(shown));
    }
    TRY(text.append(quote));
    return text.finish();
}

New<Str> bytes_to_hex(Context& cx, std::string_view bytes, Value separator, int group) {
    char32_t between = 0;
    if (!separator.empty()) {
        if (TRY(length_of(cx, separator)) != 1) return raise<ValueError>(cx, "sep must be length 1.");
        if (!is<Str>(separator) && !is<Bytes>(separator)) return raise<TypeError>(cx, "sep must be str or bytes.");
        between = is<Str>(separator) ? separator.as<Str>()[0] : separator.as<Bytes>().data[0] & 0xff;
        if (between >= 0x80) return raise<ValueError>(cx, "sep must be ASCII.");
    }
    StrBuilder text(cx);
    for (Size index = 0, size = static_cast<Size>(bytes.size()); index < size; ++index) {
        if (index > 0 && !separator.empty() && group != 0 && (group > 0 ? size - index : index) % group == 0)
            TRY(text.append(between));
        for (const int shift : {4, 0}) TRY(text.append("0123456789abcdef"[bytes[index] >> shift & 15]));
    }
    return text.finish();
}

New<Bytes> bytes_from_hex(Context& cx, const Str& text) {
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, text.length / 2));
    Size size = 0;
    for (Size index = 0; index < text.length; ++index) {
        if (unicode::is_ascii_space(text[index])) continue;
        const int high = unicode::hex_digit_value(text[index]);
        const int low = high < 0 ? -1 : unicode::hex_digit_value(text[++index]);
        if (low < 0)
            return raise<ValueError>(cx, "non-hexadecimal number found in fromhex() arg at position {}", index);
        bytes->data[size++] = static_cast<char>(high << 4 | low);
    }
    return truncate_bytes(cx, std::move(bytes), size);
}

New<> compare_bytes(Context& cx, Value self, Value other, CompareOp op) {
    if (is<Bytes>(self) && is<Bytes>(other))
        return Value::boolean(holds(op, self.as<Bytes>().view().compare(other.as<Bytes>().view()), 0));
    if (is<Bytes>(self) || !has_buffer(other) || is_exactly<MemoryView>(other)) return not_implemented;
    return Value::boolean(holds(op, self.as<ByteArray>().view().compare(TRY(Buffer::of(cx, other)).view()), 0));
}

New<Bytes> make_byte_translation(Context& cx, const Buffer& from, const Buffer& to) {
    if (from.size() != to.size()) return raise<ValueError>(cx, "maketrans arguments must have same length");
    Ref<Bytes> table = TRY(allocate_bytes(cx, 256));
    for (int index = 0; index < 256; ++index) table->data[index] = static_cast<char>(index);
    for (Size index = 0; index < from.size(); ++index) table->data[from.data()[index] & 0xff] = to.data()[index];
    return table;
}

}  // namespace skerry::py
