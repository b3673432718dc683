// What the files of the `_io` module share.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

inline constexpr Size default_buffer_size = 8192;
inline constexpr Size unlimited = INT64_MAX;

// A size to read that is negative or None means all that there is.
inline Size limit_from(Optional<Size> size) { return size.value_or(-1) < 0 ? unlimited : size.value; }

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
// Whether it is a FileIO that is open, or a buffer round one, and no subclass. That takes no call to find out.
bool is_open_raw_file(Value stream);
bool is_open_buffered_file(Value stream);
// Adds the bytes to such a buffer, if that is all that its `write` would do. False if it has to be called.
Result<bool> try_to_buffer(Context& cx, Value stream, std::string_view bytes);
// The `next` of any stream, which calls `readline`.
New<> next_line(Context& cx, Value self);
// The same for a type that can skip that call, unless a subclass may have overridden it.
template <class Self, auto read_line>
New<> next_line_directly(Context& cx, Value self) {
    if (type_of(self).has(Type::is_class)) return next_line(cx, self);
    Ref<> line = TRY(read_line(cx, self.as<Self>(), Optional<Size>()));
    const bool has_ended = is<Str>(line) ? line.as<Str>().length == 0 : line.as<Bytes>().size == 0;
    if (has_ended) return Value();
    return line;
}
// Calls a method that takes no arguments, such as `readable`, and gives the truth of its answer.
Result<bool> has_ability(Context& cx, Value stream, Str& ability);
// ValueError unless it is SEEK_SET, SEEK_CUR or SEEK_END.
Status check_whence(Context& cx, int whence);
// For `do_both`. Either error may be absent.
Status raise_after(Context& cx, const Ref<>& earlier, bool has_failed);
// Calls both, and gives the last error with the first as its context.
template <class First, class Second>
Status do_both(Context& cx, First first, Second second) {
    Ref<> earlier;
    if (first().failed()) earlier = take_error(cx);
    return raise_after(cx, earlier, second().failed());
}
// Both, unless it is closed already.
Status flush_then_close(Context& cx, Value flushed, Value closed);
// For a repr. Empty if there is none, or a stream beneath has been detached.
New<> attribute_to_show(Context& cx, Value stream, Str& name);
// Gives an EncodingWarning, if the program has asked for those.
Status warn_of_default_encoding(Context& cx, Size stack_level);

// For a stream that wraps another: methods and attributes that only pass the question on.
template <auto inner, NameLiteral name>
New<> ask_inner(Context& cx, Value self) {
    const Ref<> wrapped = TRY(inner(cx, self));
    return call_method(cx, wrapped, operator""_name<name>());
}

template <auto inner, NameLiteral name>
New<> attribute_of_inner(Context& cx, Value self) {
    const Ref<> wrapped = TRY(inner(cx, self));
    return get_attribute(cx, wrapped, operator""_name<name>());
}

template <auto inner>
Status close_with_inner(Context& cx, Value self) {
    const Ref<> wrapped = TRY(inner(cx, self));
    return flush_then_close(cx, self, wrapped);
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
// With a `newline` argument of None or "", any ending ends a line.
inline bool takes_any_ending(const Ref<Str>& newline) { return newline.empty() || newline->length == 0; }
// The text with `ending` in place of each "\n".
New<> with_line_ending(Context& cx, Str& text, Str& ending);
// TypeError unless what a decoder gave is a str.
Status check_decoded(Context& cx, Value text);

// For a new TextIOWrapper. The codec is looked up at its first use, since that imports modules which need `sys`.
Status set_encoding_lazily(Context& cx, Value text_file, std::string_view encoding);

// sys.stdin, sys.stdout or sys.stderr; None if the descriptor is closed.
New<> open_standard_stream(Context& cx, int descriptor);

}  // namespace skerry::py
