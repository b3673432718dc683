#include "eval/object/codecs/builtin_handlers.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

// The handlers are the static methods of a hidden type, so that all interpreters share them.
struct BuiltinHandlers;

enum class Takes : std::uint8_t { encoding_errors, codec_errors, all_errors };

// The part of an error's object that is at fault.
struct Fault {
    static Result<Fault> of(Context& cx, Value value, Takes takes = Takes::all_errors) {
        const bool decoding = is<UnicodeDecodeError>(value);
        const bool is_taken = is<UnicodeEncodeError>(value) || (decoding && takes != Takes::encoding_errors) ||
                              (is<UnicodeTranslateError>(value) && takes == Takes::all_errors);
        if (!is_taken) return raise<TypeError>(cx, "don't know how to handle {} in error callback", type_name(value));
        const auto& error = value.as<CodecError>();
        if (decoding && !is<Bytes>(error.object)) return raise<TypeError>(cx, "object attribute must be bytes");
        if (!decoding && !is<Str>(error.object)) return raise<TypeError>(cx, "object attribute must be unicode");
        // A program may set the positions to anything.
        const Size length = decoding ? error.object.as<Bytes>().size : error.object.as<Str>().length;
        const Size start = larger(smaller(error.start, length - 1), 0);
        const Size end = smaller(larger(error.end, 1), length);
        return Fault{error.object, start, end, decoding};
    }
    char32_t operator[](Size index) const {
        if (decoding) return static_cast<std::uint8_t>(object.as<Bytes>().data[index]);
        return object.as<Str>()[index];
    }

    Ref<> object;
    Size start;
    Size end;
    bool decoding;
};

Raised raise_again(Context& cx, Value error) {
    if (!is<BaseException>(error)) return raise<TypeError>(cx, "codec must pass exception instance");
    return raise_object(cx, error);
}

template <Takes takes, Status (*write)(Context&, StrBuilder&, char32_t)>
New<> replace_each(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, takes));
    StrBuilder text(cx);
    for (Size index = fault.start; index < fault.end; ++index) TRY(write(cx, text, fault[index]));
    return pack(cx, text.finish(), fault.end);
}

Status write_nothing(Context& /*cx*/, StrBuilder& /*text*/, char32_t /*character*/) { return ok; }

Status write_escape(Context& /*cx*/, StrBuilder& text, char32_t character) { return text.append_escape(character); }

Status write_reference(Context& cx, StrBuilder& text, char32_t character) {
    const Ref<Str> reference = TRY(format_str(cx, "&#{};", std::uint32_t{character}));
    return text.append(*reference);
}

Status write_name(Context& cx, StrBuilder& text, char32_t character) {
    char room[unicode::name_capacity];
    const std::string_view name = unicode::name_of(character, room);
    if (name.empty()) return text.append_escape(character);
    const Ref<Str> escape = TRY(format_str(cx, "\\N{{}}", name));
    return text.append(*escape);
}

New<> replace_with_mark(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error));
    const char32_t mark = is<UnicodeEncodeError>(error) ? '?' : unicode::replacement_character;
    const Size count = fault.decoding ? 1 : fault.end - fault.start;
    StrBuilder text(cx);
    TRY(text.append_repeated(mark, count));
    return pack(cx, text.finish(), fault.end);
}

// "surrogateescape" keeps a byte that is not ASCII as the low surrogate with the same low bits, and turns it back.
New<> escape_surrogates(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, Takes::codec_errors));
    const char32_t base = fault.decoding ? 0 : unicode::first_low_surrogate;
    StrBuilder text(cx);
    Size index = fault.start;
    for (; index < fault.end; ++index) {
        const char32_t byte = fault[index] - base;
        if (!unicode::is_between(byte, unicode::largest_ascii + 1, unicode::largest_latin1)) break;
        TRY(text.append(fault.decoding ? unicode::first_low_surrogate + byte : byte));
    }
    if (index == fault.start) return raise_object(cx, error);
    if (fault.decoding) return pack(cx, text.finish(), index);
    if (index < fault.end) return raise_object(cx, error);
    const Ref<Str> bytes = TRY(text.finish());
    return pack(cx, make_bytes(cx, bytes->latin1()), index);
}

// How "surrogatepass" writes a surrogate: as if it were any other character of UTF-8, UTF-16 or UTF-32.
struct SurrogateForm {
    static constexpr int utf8_size = 3;

    // The size is zero for any other encoding.
    static SurrogateForm in(std::string_view encoding) {
        const bool big_endian = encoding.ends_with("be");
        if (encoding.starts_with("utf-16")) return {sizeof(char16_t), big_endian};
        if (encoding.starts_with("utf-32")) return {sizeof(char32_t), big_endian};
        return {classify_encoding(encoding) == NativeEncoding::utf8 ? utf8_size : 0, false};
    }

    [[nodiscard]] int shift_of(int index) const { return 8 * (big_endian ? size - 1 - index : index); }

    [[nodiscard]] char32_t read(const char* bytes) const {
        if (size == utf8_size) return unicode::decode_utf8(bytes, bytes + size);
        char32_t character = 0;
        for (int index = 0; index < size; ++index) {
            const char32_t byte = static_cast<std::uint8_t>(bytes[index]);
            character |= byte << shift_of(index);
        }
        return character;
    }

    void write(char32_t surrogate, char* bytes) const {
        if (size == utf8_size) {
            unicode::encode_utf8(surrogate, bytes);
            return;
        }
        for (int index = 0; index < size; ++index) bytes[index] = static_cast<char>(surrogate >> shift_of(index));
    }

    int size;
    bool big_endian;
};

New<> decode_surrogate(Context& cx, Value error, const Fault& fault, SurrogateForm form) {
    const std::string_view rest = fault.object.as<Bytes>().view().substr(fault.start);
    if (std::ssize(rest) < form.size) return raise_object(cx, error);
    const char32_t character = form.read(rest.data());
    if (!unicode::is_surrogate(character)) return raise_object(cx, error);
    return pack(cx, make_character(cx, character), fault.start + form.size);
}

New<> encode_surrogates(Context& cx, Value error, const Fault& fault, SurrogateForm form) {
    const Size count = larger(fault.end - fault.start, 0);
    const Ref<Bytes> bytes = TRY(allocate_bytes(cx, count * form.size));
    for (Size index = 0; index < count; ++index) {
        const char32_t character = fault[fault.start + index];
        if (!unicode::is_surrogate(character)) return raise_object(cx, error);
        form.write(character, bytes->data + index * form.size);
    }
    return pack(cx, bytes, fault.end);
}

New<> pass_surrogates(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, Takes::codec_errors));
    const Ref<> encoding(error.as<CodecError>().encoding.or_none());
    const Ref<Str> name = TRY(to_str(cx, encoding));
    const SurrogateForm form = SurrogateForm::in(name->ascii ? name->latin1() : "");
    if (form.size == 0) return raise_object(cx, error);
    if (fault.decoding) return decode_surrogate(cx, error, fault, form);
    return encode_surrogates(cx, error, fault, form);
}

void define_handlers(TypeBuilder& type) {
    type.static_method("strict(error, /)", raise_again);
    type.static_method("ignore(error, /)", replace_each<Takes::all_errors, write_nothing>);
    type.static_method("replace(error, /)", replace_with_mark);
    type.static_method("backslashreplace(error, /)", replace_each<Takes::all_errors, write_escape>);
    type.static_method("xmlcharrefreplace(error, /)", replace_each<Takes::encoding_errors, write_reference>);
    type.static_method("namereplace(error, /)", replace_each<Takes::encoding_errors, write_name>);
    type.static_method("surrogateescape(error, /)", escape_surrogates);
    type.static_method("surrogatepass(error, /)", pass_surrogates);
}

const BuiltinType<BuiltinHandlers, Object> handlers_type{"_codecs._handlers", define_handlers};

}  // namespace

Value find_builtin_handler(Str& name) {
    const Value found = type_for<BuiltinHandlers>.dict->get_name(name);
    return is<NativeFunction>(found) ? found : Value();
}

}  // namespace skerry::py
