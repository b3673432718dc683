// Codecs by name. Each interpreter has its own search functions, and remembers what they have found.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/codecs/wide_encodings.hpp"
#include "eval/object/prelude.hpp"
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

// As the search functions are given it: in lower case, with one underscore for whatever lies between two words.
New<Str> normalized_name(Context& cx, std::string_view encoding) {
    StrBuilder name(cx);
    bool has_word = false;
    bool has_gap = false;
    for (const char character : encoding) {
        if (!unicode::is_ascii_alphanumeric(character) && character != '.') {
            has_gap = has_word;
            continue;
        }
        if (std::exchange(has_gap, false)) TRY(name.append('_'));
        TRY(name.append(unicode::to_ascii_lower(character)));
        has_word = true;
    }
    return name.finish();
}

// Whether an exception holds no more than a message, so that a new one of its class can take its place.
Result<bool> is_only_message(Context& cx, BaseException& error) {
    const Values arguments = error.arguments->values();
    if (arguments.size() > 1 || (arguments.size() == 1 && !is_exactly<Str>(arguments[0]))) return false;
    for (Str* maker : {&"__init__"_name, &"__new__"_name}) {
        const Ref<> own = TRY(get_attribute(cx, *error.type, *maker));
        const Ref<> plain = TRY(get_attribute(cx, type_for<Exception>, *maker));
        if (own != plain) return false;
    }
    const Ref<> state = TRY(call_method(cx, type_for<Object>, "__getstate__"_name, error));
    return state.is_none();
}

// Makes the pending exception say which codec it came from.
Raised blame_codec(Context& cx, std::string_view encoding, bool decoding) {
    const bool is_of_codec = error_matches(cx, type_for<Exception>) && !error_matches(cx, type_for<MemoryError>) &&
                             !error_matches(cx, type_for<RecursionError>);
    if (!is_of_codec) return Raised{};
    const Ref<BaseException> error = take_error(cx);
    if (!TRY(is_only_message(cx, *error))) return restore_error(cx, error);
    const std::string_view work = decoding ? "decoding" : "encoding";
    static_cast<void>(raise_parts(cx, *error->type, "{} with '{}' codec failed ({}: {})",
                                  {work, encoding, *error->type->name, StrOf{error}}));
    return caused_by(cx, error);
}

// The size of a code unit, for the usual names of UTF-16 and UTF-32. As in CPython, they need no look-up. Else zero.
int wide_unit_of(std::string_view encoding) {
    if (!encoding.starts_with("utf") && !encoding.starts_with("UTF")) return 0;
    encoding.remove_prefix(3);
    if (encoding.starts_with('-') || encoding.starts_with('_')) encoding.remove_prefix(1);
    if (encoding == "16") return 2;
    return encoding == "32" ? 4 : 0;
}

New<> call_codec(Context& cx, Value function, Value subject, std::string_view errors) {
    if (errors.empty()) return call(cx, function, subject);
    const Ref<Str> handler_name = TRY(make_str(cx, errors));
    return call(cx, function, subject, handler_name);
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

New<> apply_codec(Context& cx, Value codec, std::string_view encoding, CodecDirection direction, Value subject,
                  std::string_view errors) {
    const bool decoding = direction == CodecDirection::decode;
    const Value function = codec.as<Tuple>()[decoding ? 1 : 0];
    New<> outcome = call_codec(cx, function, subject, errors);
    if (outcome.failed()) return blame_codec(cx, encoding, decoding);
    const Ref<> answer = outcome.take();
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
    if (const int unit = wide_unit_of(encoding); unit != 0) {
        Ref<Bytes> flawless = TRY(wide::encode_flawless(cx, text, unit, wide::marked));
        if (!flawless.empty()) return flawless;
    }
    const Ref<> codec = TRY(lookup_text_codec(cx, encoding, "codecs.encode()"));
    Ref<> bytes = TRY(apply_codec(cx, codec, encoding, CodecDirection::encode, text, errors));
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
    if (const int unit = wide_unit_of(encoding); unit != 0) {
        Ref<Str> flawless = TRY(wide::decode_flawless(cx, bytes, unit, wide::marked));
        if (!flawless.empty()) return flawless;
    }
    const Ref<> subject = TRY(make_bytes(cx, bytes));
    const Ref<> codec = TRY(lookup_text_codec(cx, encoding, "codecs.decode()"));
    Ref<> text = TRY(apply_codec(cx, codec, encoding, CodecDirection::decode, subject, errors));
    if (is<Str>(text)) return Ref<Str>::from(std::move(text));
    return raise<TypeError>(
        cx, "'{}' decoder returned '{}' instead of 'str'; use codecs.decode() to decode to arbitrary types", encoding,
        type_name(text));
}

}  // namespace skerry::py
