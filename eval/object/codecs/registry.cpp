// Codecs by name: UTF-8, ASCII and Latin-1 here, and the rest through the search functions.
#include "eval/object/codecs/error_handler.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct Registry {
    Ref<List> searchers;
    Ref<Dict> found;
    bool encodings_imported = false;
};

Result<Registry*> registry_of(Context& cx) {
    auto& registry = cx.interpreter.state<Registry>();
    if (registry.found.empty()) {
        registry.searchers = TRY(make<List>(cx));
        registry.found = TRY(make<Dict>(cx));
    }
    return &registry;
}

New<> apply_codec(Context& cx, Value codec, bool decoding, Value subject, std::string_view errors) {
    const Value function = codec.as<Tuple>()[decoding ? 1 : 0];
    const Ref<> answer =
        TRY(errors.empty() ? call(cx, function, subject) : call(cx, function, subject, TRY(make_str(cx, errors))));
    if (is<Tuple>(answer) && answer.as<Tuple>().size == 2) return answer.as<Tuple>()[0];
    return raise<TypeError>(cx, decoding ? "decoder must return a tuple (object,integer)"
                                         : "encoder must return a tuple (object, integer)");
}

New<Bytes> encode_below(Context& cx, Str& text, char32_t limit, std::string_view errors) {
    if (text.ascii || (text.width == 1 && limit == 0x100)) return make_bytes(cx, text.latin1());
    return encode_each(cx, text, limit == 0x80 ? "ascii" : "latin-1", errors,
                       limit == 0x80 ? "ordinal not in range(128)" : "ordinal not in range(256)",
                       [&](char32_t c, Vector<char>& output) -> Result<bool> {
                           if (c < limit) TRY(output.push(cx, static_cast<char>(c)));
                           return c < limit;
                       });
}

// How many bytes at the start could begin a character.
Size plausible_prefix(std::string_view bytes) {
    const unsigned lead = bytes[0] & 0xff;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    Size size = 1;
    unsigned low = lead == 0xe0   ? 0xa0
                   : lead == 0xf0 ? 0x90
                                  : 0x80,
             high = lead == 0xed   ? 0x9f
                    : lead == 0xf4 ? 0x8f
                                   : 0xbf;
    for (; size < static_cast<Size>(bytes.size()) && size < 3 && (bytes[size] & 0xffU) >= low &&
           (bytes[size] & 0xffU) <= high;
         ++size) {
        low = 0x80;
        high = 0xbf;
    }
    return size;
}

const BuiltinModule codecs_module{
    "_codecs", [](ModuleBuilder& module) {
        module.function("register(search_function, /)", [](Context& cx, Value searcher) -> Status {
            if (!is_callable(searcher)) return raise<TypeError>(cx, "argument must be callable");
            return TRY(registry_of(cx))->searchers->append(cx, searcher);
        });
        module.function("unregister(search_function, /)", [](Context& cx, Value searcher) -> Status {
            const Registry& registry = *TRY(registry_of(cx));
            if (TRY(contains(cx, registry.searchers, searcher)))
                TRY(call_method(cx, registry.searchers, "remove"_name, searcher));
            registry.found->clear();
            return ok;
        });
        module.function("lookup(encoding, /)",
                        [](Context& cx, const char* encoding) { return lookup_codec(cx, encoding); });
        module.function("encode(obj, encoding='utf-8', errors='')",
                        [](Context& cx, Value subject, const char* encoding, const char* errors) -> New<> {
                            return apply_codec(cx, TRY(lookup_codec(cx, encoding)), false, subject, errors);
                        });
        module.function("decode(obj, encoding='utf-8', errors='')",
                        [](Context& cx, Value subject, const char* encoding, const char* errors) -> New<> {
                            return apply_codec(cx, TRY(lookup_codec(cx, encoding)), true, subject, errors);
                        });
    }};

}  // namespace

NativeEncoding classify_encoding(std::string_view name) {
    if (name.empty() || name == "utf-8") return NativeEncoding::utf8;
    char letters[16];
    std::size_t size = 0;
    for (const char c : name) {
        if (size < sizeof letters && c != '-' && c != '_' && c != ' ')
            letters[size++] = static_cast<char>(unicode::to_ascii_lower(c));
    }
    const std::string_view bare(letters, size);
    if (bare == "utf8") return NativeEncoding::utf8;
    if (bare == "ascii" || bare == "usascii") return NativeEncoding::ascii;
    return bare == "latin1" || bare == "iso88591" ? NativeEncoding::latin1 : NativeEncoding::other;
}

New<> lookup_codec(Context& cx, std::string_view encoding) {
    Registry& registry = *TRY(registry_of(cx));
    if (!registry.encodings_imported) TRY(import_module(cx, "encodings"));
    registry.encodings_imported = true;
    const Ref<> name = TRY(call_method(cx, TRY(call_method(cx, TRY(make_str(cx, encoding)), "lower"_name)),
                                       "replace"_name, " "_name, "_"_name));
    if (Ref<> known = TRY(registry.found->get(cx, name)); !known.empty()) return known;
    for (Size index = 0; index < registry.searchers->size(); ++index) {
        Ref<> codec = TRY(call(cx, Ref<>(registry.searchers->items[index]), name));
        if (codec.is_none()) continue;
        if (!is<Tuple>(codec) || codec.as<Tuple>().size != 4)
            return raise<TypeError>(cx, "codec search functions must return 4-tuples");
        TRY(registry.found->set(cx, name, codec));
        return codec;
    }
    return raise<LookupError>(cx, "unknown encoding: {}", encoding);
}

New<> lookup_text_codec(Context& cx, std::string_view encoding, std::string_view alternative) {
    Ref<> codec = TRY(lookup_codec(cx, encoding));
    const Ref<> is_text = TRY(find_attribute(cx, codec, "_is_text_encoding"_name));
    if (is_text.empty() || TRY(is_true(cx, is_text))) return codec;
    return raise<LookupError>(cx, "'{}' is not a text encoding; use {} to handle arbitrary codecs", encoding,
                              alternative);
}

New<Bytes> encode_str(Context& cx, Str& text, std::string_view encoding, std::string_view errors) {
    switch (classify_encoding(encoding)) {
        case NativeEncoding::utf8: return encode_utf8(cx, text, errors);
        case NativeEncoding::ascii: return encode_ascii(cx, text, errors);
        case NativeEncoding::latin1: return encode_latin1(cx, text, errors);
        case NativeEncoding::other: break;
    }
    Ref<> bytes = TRY(apply_codec(cx, TRY(lookup_text_codec(cx, encoding, "codecs.encode()")), false, text, errors));
    if (is<Bytes>(bytes)) return Ref<Bytes>::from(std::move(bytes));
    return raise<TypeError>(
        cx, "'{}' encoder returned '{}' instead of 'bytes'; use codecs.encode() to encode to arbitrary types", encoding,
        type_name(bytes));
}

New<Str> decode_bytes(Context& cx, std::string_view bytes, std::string_view encoding, std::string_view errors) {
    switch (classify_encoding(encoding)) {
        case NativeEncoding::utf8: return decode_utf8(cx, bytes, errors);
        case NativeEncoding::ascii: return decode_ascii(cx, bytes, errors);
        case NativeEncoding::latin1: return decode_latin1(cx, bytes);
        case NativeEncoding::other: break;
    }
    const Ref<> subject = TRY(make_bytes(cx, bytes));
    Ref<> text = TRY(apply_codec(cx, TRY(lookup_text_codec(cx, encoding, "codecs.decode()")), true, subject, errors));
    if (is<Str>(text)) return Ref<Str>::from(std::move(text));
    return raise<TypeError>(
        cx, "'{}' decoder returned '{}' instead of 'str'; use codecs.decode() to decode to arbitrary types", encoding,
        type_name(text));
}

std::string lossless_utf8(const Str& text) {
    if (text.ascii) return std::string(text.latin1());
    std::string utf8;
    char bytes[4];
    for (Size index = 0; index < text.length; ++index) utf8.append(bytes, unicode::encode_utf8(text[index], bytes));
    return utf8;
}

New<Bytes> encode_file_name(Context& cx, Str& name) { return encode_utf8(cx, name, "surrogateescape"); }
New<Str> decode_file_name(Context& cx, std::string_view bytes) { return decode_utf8(cx, bytes, "surrogateescape"); }
New<Bytes> encode_ascii(Context& cx, Str& text, std::string_view errors) {
    return encode_below(cx, text, 0x80, errors);
}
New<Bytes> encode_latin1(Context& cx, Str& text, std::string_view errors) {
    return encode_below(cx, text, 0x100, errors);
}
New<Str> decode_latin1(Context& cx, std::string_view bytes) {
    return make_str(cx, bytes.data(), static_cast<Size>(bytes.size()), 1);
}

New<Bytes> encode_utf8(Context& cx, Str& text, std::string_view errors) {
    if (text.ascii) return make_bytes(cx, text.latin1());
    const bool passes = errors == "surrogatepass";
    return encode_each(cx, text, "utf-8", errors, "surrogates not allowed",
                       [&](char32_t c, Vector<char>& output) -> Result<bool> {
                           if (unicode::is_surrogate(c) && !passes) return false;
                           TRY(output.make_room(cx, 4));
                           output.set_size(output.size() + unicode::encode_utf8(c, output.end()));
                           return true;
                       });
}

New<Str> decode_utf8(Context& cx, std::string_view bytes, std::string_view errors, Size* consumed) {
    const auto size = static_cast<Size>(bytes.size());
    if (consumed != nullptr) *consumed = size;
    if (unicode::ascii_prefix_size(bytes) == bytes.size()) return make_ascii_str(cx, bytes);
    StrBuilder text(cx);
    CodecErrors handler(cx, "utf-8", errors);
    for (Size position = 0; position < size;) {
        const std::string_view rest = bytes.substr(position);
        if (const std::size_t plain = unicode::ascii_prefix_size(rest); plain > 0) {
            TRY(text.append_latin1(rest.substr(0, plain)));
            position += static_cast<Size>(plain);
            continue;
        }
        const char* next = rest.data();
        const char32_t c = unicode::decode_utf8(next, rest.end());
        if (c != unicode::no_character && (!unicode::is_surrogate(c) || errors == "surrogatepass")) {
            TRY(text.append(c));
            position += next - rest.data();
            continue;
        }
        const Size begun = plausible_prefix(rest);
        if (consumed != nullptr &&
            (position + begun == size || (rest.size() == 2 && rest[0] == '\xed' && (rest[1] & 0xe0) == 0xa0))) {
            *consumed = position;
            break;
        }
        const char* reason = begun == 0                 ? "invalid start byte"
                             : position + begun == size ? "unexpected end of data"
                                                        : "invalid continuation byte";
        position = TRY(handler.on_decode(bytes, position, position + larger(begun, 1), reason, text));
    }
    return text.finish();
}

New<Str> decode_ascii(Context& cx, std::string_view bytes, std::string_view errors) {
    StrBuilder text(cx);
    CodecErrors handler(cx, "ascii", errors);
    for (Size position = 0;;) {
        const std::size_t plain = unicode::ascii_prefix_size(bytes.substr(position));
        TRY(text.append_latin1(bytes.substr(position, plain)));
        position += static_cast<Size>(plain);
        if (position == static_cast<Size>(bytes.size())) return text.finish();
        position = TRY(handler.on_decode(bytes, position, position + 1, "ordinal not in range(128)", text));
    }
}

}  // namespace skerry::py
