// Codecs by name. Each interpreter has its own search functions, and remembers what they have found.
#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"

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

// As the search functions are given it.
New<> normalized_name(Context& cx, std::string_view encoding) {
    Ref<Str> given = TRY(make_str(cx, encoding));
    const auto would_change = [](char c) { return c == ' ' || (c >= 'A' && c <= 'Z'); };
    if (given->ascii && std::ranges::none_of(encoding, would_change)) return given;
    const Ref<> lowered = TRY(call_method(cx, given, "lower"_name));
    return call_method(cx, lowered, "replace"_name, " "_name, "_"_name);
}

}  // namespace

Status register_codec_searcher(Context& cx, Value searcher) {
    if (!is_callable(searcher)) return raise<TypeError>(cx, "argument must be callable");
    const Registry* registry = TRY(registry_of(cx));
    return registry->searchers->append(cx, searcher);
}

Status unregister_codec_searcher(Context& cx, Value searcher) {
    const Registry* registry = TRY(registry_of(cx));
    const bool is_registered = TRY(contains(cx, registry->searchers, searcher));
    if (is_registered) TRY(call_method(cx, registry->searchers, "remove"_name, searcher));
    registry->found->clear();
    return ok;
}

New<> lookup_codec(Context& cx, std::string_view encoding) {
    constexpr Size codec_size = 4;  // an encoder, a decoder, a stream reader and a stream writer
    Registry& registry = *TRY(registry_of(cx));
    if (!registry.encodings_imported) TRY(import_module(cx, "encodings"));
    registry.encodings_imported = true;
    const Ref<> name = TRY(normalized_name(cx, encoding));
    Ref<> known = TRY(registry.found->get(cx, name));
    if (!known.empty()) return known;
    for (Size index = 0; index < registry.searchers->size(); ++index) {
        const Ref<> searcher(registry.searchers->items[index]);  // it may unregister itself
        Ref<> codec = TRY(call(cx, searcher, name));
        if (codec.is_none()) continue;
        if (!is<Tuple>(codec) || codec.as<Tuple>().size != codec_size) {
            return raise<TypeError>(cx, "codec search functions must return 4-tuples");
        }
        TRY(registry.found->set(cx, name, codec));
        return codec;
    }
    return raise<LookupError>(cx, "unknown encoding: {}", encoding);
}

New<> apply_codec(Context& cx, Value codec, CodecDirection direction, Value subject, std::string_view errors) {
    const bool decoding = direction == CodecDirection::decode;
    const Value function = codec.as<Tuple>()[decoding ? 1 : 0];
    Ref<> answer;
    if (errors.empty()) {
        answer = TRY(call(cx, function, subject));
    } else {
        const Ref<Str> handler_name = TRY(make_str(cx, errors));
        answer = TRY(call(cx, function, subject, handler_name));
    }
    if (is<Tuple>(answer) && answer.as<Tuple>().size == 2) return answer.as<Tuple>()[0];
    if (decoding) return raise<TypeError>(cx, "decoder must return a tuple (object,integer)");
    return raise<TypeError>(cx, "encoder must return a tuple (object, integer)");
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
    const Ref<> codec = TRY(lookup_text_codec(cx, encoding, "codecs.encode()"));
    Ref<> bytes = TRY(apply_codec(cx, codec, CodecDirection::encode, text, errors));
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
    const Ref<> codec = TRY(lookup_text_codec(cx, encoding, "codecs.decode()"));
    Ref<> text = TRY(apply_codec(cx, codec, CodecDirection::decode, subject, errors));
    if (is<Str>(text)) return Ref<Str>::from(std::move(text));
    return raise<TypeError>(
        cx, "'{}' decoder returned '{}' instead of 'str'; use codecs.decode() to decode to arbitrary types", encoding,
        type_name(text));
}

}  // namespace skerry::py
