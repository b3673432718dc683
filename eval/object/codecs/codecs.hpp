// Encoding and decoding by name. UTF-8, ASCII and Latin-1, and the built-in error handlers, need no
// import; `encodings` is imported on the first look-up of anything else. An empty name means "utf-8" or "strict".
#pragma once

#include <string>

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

// str.encode and bytes.decode. These take text encodings only.
New<Bytes> encode_str(Context& cx, Str& text, std::string_view encoding = {}, std::string_view errors = {});
New<Str> decode_bytes(Context& cx, std::string_view bytes, std::string_view encoding = {},
                      std::string_view errors = {});

// The file-system encoding, which is always UTF-8 with "surrogateescape".
New<Bytes> encode_file_name(Context& cx, Str& name);
New<Str> decode_file_name(Context& cx, std::string_view bytes);

// For plain C++ code: UTF-8 in which surrogates are encoded like any other character. It touches no heap.
std::string lossless_utf8(const Str& text);

enum class NativeEncoding : std::uint8_t { other, utf8, ascii, latin1 };
NativeEncoding classify_encoding(std::string_view name);

New<Bytes> encode_utf8(Context& cx, Str& text, std::string_view errors = {});
New<Bytes> encode_ascii(Context& cx, Str& text, std::string_view errors = {});
New<Bytes> encode_latin1(Context& cx, Str& text, std::string_view errors = {});
// Given `consumed`, more input may follow: an unfinished character at the end is left, and is no error.
New<Str> decode_utf8(Context& cx, std::string_view bytes, std::string_view errors = {}, Size* consumed = nullptr);
New<Str> decode_ascii(Context& cx, std::string_view bytes, std::string_view errors = {});
New<Str> decode_latin1(Context& cx, std::string_view bytes);

// codecs.lookup. A text codec is one that does not deny `_is_text_encoding`; the error names `alternative`,
// such as "codecs.open()".
New<> lookup_codec(Context& cx, std::string_view encoding);
New<> lookup_text_codec(Context& cx, std::string_view encoding, std::string_view alternative);
// Calls one of the two functions of what lookup_codec gave for `encoding`, and drops the count from its answer.
enum class CodecDirection : std::uint8_t { encode, decode };
New<> apply_codec(Context& cx, Value codec, std::string_view encoding, CodecDirection direction, Value subject,
                  std::string_view errors);
// codecs.register and codecs.unregister
Status register_codec_searcher(Context& cx, Value searcher);
Status unregister_codec_searcher(Context& cx, Value searcher);
// codecs.lookup_error
New<> lookup_error_handler(Context& cx, std::string_view name);

}  // namespace skerry::py
