// What the files of the `_io` module share.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

inline constexpr Size default_buffer_size = 8192;

struct Stream : Object {
    bool closed = false;  // as far as `_IOBase.close` knows
};
// The abstract kinds, laid out as Streams.
struct RawStream;
struct BufferedStream;
struct TextStream;
struct UnsupportedOperation;

struct RawFile;
struct BufferedReader;
struct BufferedWriter;
struct BufferedRandom;
struct TextFile;

Raised raise_unsupported(Context& cx, std::string_view what);
Raised raise_closed(Context& cx);
// ValueError if its `closed` attribute is true.
Status check_open(Context& cx, Value stream);
// Runs both, and gives the last error with the first as its context.
Status flush_then_close(Context& cx, Value flushed, Value closed);
// For a stream that wraps another: methods and attributes that only pass the question on.
template <auto inner, NameLiteral name>
New<> ask_inner(Context& cx, Value self) {
    return call_method(cx, TRY(inner(cx, self)), operator""_name<name>());
}
template <auto inner, NameLiteral name>
New<> attribute_of_inner(Context& cx, Value self) {
    return get_attribute(cx, TRY(inner(cx, self)), operator""_name<name>());
}

// How much the write that has just failed did write, if the stream is a FileIO.
Size take_partial_write(Value raw);

// What a decoder does to line endings, and which it has seen.
struct Newlines {
    // Holds back a final "\r", unless `final`. With `translate`, all endings become "\n".
    New<Str> process(Context& cx, Str& text, bool translate, bool final);
    [[nodiscard]] New<> seen_so_far(Context& cx) const;

    bool holds_return = false;
    int seen = 0;
};
// The end of the first line from `start`, or -1. `ending` is the `newline` argument: null for text that is translated.
Size find_line_end(const Str& text, Size start, const Str* ending);
Status check_newline_argument(Context& cx, const Str* newline);

// For a new TextIOWrapper. The codec is looked up at its first use, since that imports modules which need `sys`.
Status set_encoding_lazily(Context& cx, Value text_file, std::string_view encoding);

// sys.stdin, sys.stdout or sys.stderr; None if the descriptor is closed.
New<> open_standard_stream(Context& cx, int descriptor);

}  // namespace skerry::py
