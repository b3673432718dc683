// io.TextIOWrapper. UTF-8 is handled here; other encodings go through the codec's incremental classes.
//
// The decoded text that has not been read came from the bytes that start at a known distance before the buffer's
// position. A position from `tell` is that byte offset, plus 2^64 times the number of characters to skip from there.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {

struct TextFile : Stream {
    void visit(Visitor& visit) {
        visit(buffer);
        visit(codec);
        visit(encoder);
        visit(decoder);
    }

    Ref<> buffer;
    Ref<Str> encoding;
    Ref<Str> errors;
    Ref<Str> newline;  // empty for None
    Ref<> codec;       // empty for UTF-8
    Ref<> encoder;
    Ref<> decoder;
    Newlines newlines;
    bool awaits_codec = false;
    bool line_buffering = false;
    bool write_through = false;
    Ref<Str> decoded = ""_name;
    Size taken = 0;
    Vector<char> undecoded;  // the start of a character
    Size source_size = 0;    // the bytes behind `decoded`, with those still held back
};

Status set_encoding_lazily(Context& cx, Value text_file, std::string_view encoding) {
    if (encoding.empty() || classify_encoding(encoding) == NativeEncoding::utf8) return ok;
    auto& self = text_file.as<TextFile>();
    self.encoding = TRY(decode_file_name(cx, encoding));
    self.awaits_codec = true;
    return ok;
}

namespace {

// A standard stream goes by its codec's own name.
Status find_awaited_codec(Context& cx, TextFile& self) {
    if (!self.awaits_codec) return ok;
    const Ref<Bytes> given = TRY(encode_file_name(cx, *self.encoding));
    const Ref<> codec = TRY(lookup_text_codec(cx, given->view(), "codecs.open()"));
    const Ref<Str> name = TRY(to_str(cx, TRY(get_attribute(cx, codec, "name"_name))));
    if (!std::exchange(self.awaits_codec, false)) return ok;  // another task was quicker
    self.codec = codec;
    self.encoding = name;
    return ok;
}

New<> encoding_of(Context& cx, TextFile& self) {
    TRY(find_awaited_codec(cx, self));
    return self.encoding.or_none();
}

New<> buffer_of(Context& cx, Value self) {
    const auto& file = self.as<TextFile>();
    if (file.buffer.empty())
        return raise<ValueError>(cx, file.encoding.empty() ? "I/O operation on uninitialized object"
                                                           : "underlying buffer has been detached");
    return file.buffer;
}

void forget_input(TextFile& self) {
    self.decoded = ""_name;
    self.taken = self.source_size = 0;
    self.undecoded.set_size(0);
    self.newlines.holds_return = false;
    self.decoder.reset();
}

Status configure(Context& cx, TextFile& self, Str* encoding, Str* errors) {
    if (encoding != nullptr || self.encoding.empty()) {
        const Ref<Str> name = encoding == nullptr || encoding->equals("locale") ? &"utf-8"_name : encoding;
        const Utf8 text = TRY(Utf8::of(cx, *name));
        self.codec = classify_encoding(text.view()) == NativeEncoding::utf8
                         ? Ref<>()
                         : TRY(lookup_text_codec(cx, text.view(), "codecs.open()"));
        self.awaits_codec = false;
        self.encoding = name;
        self.errors = "strict"_name;
    }
    if (errors != nullptr) self.errors = errors;
    self.encoder.reset();
    return ok;
}

Status initialize(Context& cx, TextFile& self, Value buffer, Str* encoding, Str* errors, Str* newline,
                  bool line_buffering, bool write_through) {
    TRY(check_newline_argument(cx, newline));
    self.encoding.reset();
    TRY(configure(cx, self, encoding, errors));
    forget_input(self);
    self.buffer = buffer;
    self.newline = newline;
    self.line_buffering = line_buffering;
    self.write_through = write_through;
    return ok;
}

New<Str> decode(Context& cx, TextFile& self, std::string_view bytes, bool final) {
    TRY(find_awaited_codec(cx, self));
    if (self.codec.empty()) {
        Vector<char> input = std::move(self.undecoded);
        TRY(input.append(cx, bytes.data(), static_cast<Size>(bytes.size())));
        Size used = input.size();
        Ref<Str> text = TRY(decode_utf8(cx, {input.begin(), input.end()}, TRY(Utf8::of(cx, *self.errors)).view(),
                                        final ? nullptr : &used));
        TRY(self.undecoded.append(cx, input.data() + used, input.size() - used));
        return text;
    }
    if (self.decoder.empty()) self.decoder = TRY(call_method(cx, self.codec, "incrementaldecoder"_name, self.errors));
    Ref<> text =
        TRY(call_method(cx, Ref<>(self.decoder), "decode"_name, TRY(make_bytes(cx, bytes)), Value::boolean(final)));
    if (!is<Str>(text)) return raise<TypeError>(cx, "decoder should return a string result, not '{}'", type_name(text));
    return Ref<Str>::from(std::move(text));
}

Result<Size> bytes_held_back(Context& cx, TextFile& self) {
    const Size in_decoder =
        self.decoder.empty()
            ? self.undecoded.size()
            : TRY(length_of(cx,
                            TRY(get_item(cx, TRY(call_method(cx, self.decoder, "getstate"_name)), Value::small(0)))));
    return in_decoder + (self.newlines.holds_return ? 1 : 0);
}

// Adds to the unread text. False at the end of the file.
Result<bool> read_more(Context& cx, TextFile& self, bool everything) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    if (!TRY(is_true(cx, TRY(call_method(cx, buffer, "readable"_name))))) return raise_unsupported(cx, "not readable");
    Str& method = !everything && !TRY(find_attribute(cx, buffer, "read1"_name)).empty() ? "read1"_name : "read"_name;
    const Ref<> piece =
        TRY(everything ? call_method(cx, buffer, method)
                       : call_method(cx, buffer, method,
                                     Value::small(larger(default_buffer_size, self.decoded->length - self.taken))));
    if (!has_buffer(piece))
        return raise<TypeError>(cx, "underlying {}() should have returned a bytes-like object, not '{}'", method,
                                type_name(piece));
    const Buffer bytes = TRY(Buffer::of(cx, piece));
    if (self.taken == self.decoded->length) {
        self.source_size = TRY(bytes_held_back(cx, self));
        self.decoded = ""_name;
        self.taken = 0;
    }
    const bool final = everything || bytes.size() == 0;
    Ref<Str> text = TRY(decode(cx, self, bytes.view(), final));
    if (self.newline.empty() || self.newline->length == 0)
        text = TRY(self.newlines.process(cx, *text, self.newline.empty(), final));
    self.source_size += bytes.size();
    if (self.decoded->length == 0) std::swap(self.decoded, text);
    TRY(append_to_str(cx, self.decoded, *text));
    return !final;
}

// Takes all of one piece before it fetches the next, so that the bytes behind `decoded` stay known.
New<Str> take_text(Context& cx, TextFile& self, Size limit, bool one_line) {
    TRY(check_open(cx, TRY(buffer_of(cx, self))));
    StrBuilder gathered(cx);
    for (bool more = true;; more = TRY(read_more(cx, self, !one_line && limit == INT64_MAX))) {
        const Size line_end = one_line ? find_line_end(*self.decoded, self.taken, self.newline.get()) : -1;
        const Size room = limit - gathered.length();
        Size stop = self.taken + smaller(room, (line_end >= 0 ? line_end : self.decoded->length) - self.taken);
        const bool done = !more || line_end >= 0 || stop - self.taken == room;
        if (done && gathered.length() == 0) return substring(cx, *self.decoded, std::exchange(self.taken, stop), stop);
        if (!done && one_line && stop > self.taken && (*self.decoded)[stop - 1] == '\r')
            --stop;  // it may be half of an ending
        TRY(gathered.append(*self.decoded, std::exchange(self.taken, stop), stop));
        if (done) return gathered.finish();
    }
}

Size limit_from(Optional<Size> size) { return size.value_or(-1) < 0 ? INT64_MAX : size.value; }

New<> encode(Context& cx, TextFile& self, Str& text) {
    TRY(find_awaited_codec(cx, self));
    if (self.codec.empty()) return encode_utf8(cx, text, TRY(Utf8::of(cx, *self.errors)).view());
    if (self.encoder.empty()) {
        self.encoder = TRY(call_method(cx, self.codec, "incrementalencoder"_name, self.errors));
        // Only the start of a file gets a byte order mark.
        const bool at_start = TRY(call_method(cx, self.buffer, "seekable"_name)) != true_value ||
                              TRY(call_method(cx, self.buffer, "tell"_name)) == Value::small(0);
        if (!at_start) TRY(call_method(cx, self.encoder, "setstate"_name, Value::small(0)));
    }
    return call_method(cx, Ref<>(self.encoder), "encode"_name, text);
}

Result<Size> write(Context& cx, TextFile& self, Str& text) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    if (is_exactly<BufferedReader>(buffer)) return raise_unsupported(cx, "not writable");
    const bool translates = !self.newline.empty() && self.newline->length > 0 && !self.newline->equals("\n");
    const Ref<> output = translates
                             ? TRY(call(cx, type_for<Str>.lookup(cx, "replace"_name), text, "\n"_name, self.newline))
                             : Ref<>(text);
    TRY(call_method(cx, buffer, "write"_name, TRY(encode(cx, self, output.as<Str>()))));
    if (self.line_buffering && find_line_end(text, 0, &""_name) >= 0) TRY(call_method(cx, buffer, "flush"_name));
    if (self.source_size > 0) forget_input(self);
    return text.length;
}

// How many of these bytes lie behind the text that has been taken; -1 if only decoding them again would tell.
Size bytes_taken(const TextFile& self, Size total) {
    const Str& text = *self.decoded;
    if (!self.codec.empty()) return -1;
    if (text.length == total) return self.taken;
    if (!self.errors->equals("strict")) return -1;
    Size bytes = 0, lines = 0, bytes_before = 0, lines_before = 0;
    for (Size index = 0; index < text.length; ++index) {
        if (index == self.taken) bytes_before = bytes, lines_before = lines;
        const char32_t c = text[index];
        bytes += c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
        lines += c == '\n' ? 1 : 0;
    }
    // Each line may have lost a "\r".
    return bytes == total ? bytes_before : bytes + lines == total ? bytes_before + lines_before : -1;
}

New<> tell(Context& cx, TextFile& self) {
    const Ref<> position = TRY(to_index(cx, TRY(call_method(cx, TRY(buffer_of(cx, self)), "tell"_name))));
    if (self.taken == self.decoded->length)
        return int_subtract(cx, position, Value::small(TRY(bytes_held_back(cx, self))));
    const Ref<> start = TRY(int_subtract(cx, position, Value::small(self.source_size)));
    // Where it can be, the position is a plain offset, as programs expect.
    if (const Size offset = bytes_taken(self, self.source_size - TRY(bytes_held_back(cx, self))); offset >= 0)
        return int_add(cx, start, Value::small(offset));
    return int_add(cx, start, TRY(int_shift_left(cx, Value::small(self.taken), Value::small(64))));
}

New<> seek(Context& cx, TextFile& self, Value given, int whence) {
    const Ref<> buffer = TRY(buffer_of(cx, self)), cookie = TRY(to_index(cx, given));
    if (whence < 0 || whence > 2) return raise<ValueError>(cx, "invalid whence ({}, should be 0, 1 or 2)", whence);
    if (whence != 0 && int_sign(cookie) != 0)
        return raise_unsupported(
            cx, whence == 1 ? "can't do nonzero cur-relative seeks" : "can't do nonzero end-relative seeks");
    if (int_sign(cookie) < 0) return raise<ValueError>(cx, "negative seek position {}", Repr{cookie});
    if (whence == 1) return seek(cx, self, TRY(tell(cx, self)), 0);
    Ref<> position =
        TRY(call_method(cx, buffer, "seek"_name, TRY(make_int(cx, int_low_bits(cookie))), Value::small(whence)));
    // Past the start, a decoder keeps what it has learnt from a byte order mark.
    const Ref<> decoder = position == Value::small(0) ? Ref<>() : self.decoder;
    forget_input(self);
    self.encoder.reset();
    if (!decoder.empty()) {
        const Ref<> mode = TRY(get_item(cx, TRY(call_method(cx, decoder, "getstate"_name)), Value::small(1)));
        TRY(call_method(cx, self.decoder = decoder, "setstate"_name, TRY(pack(cx, make_bytes(cx, {}), mode))));
    }
    if (whence == 2) return position;
    TRY(take_text(cx, self, static_cast<Size>(IntView(cookie).limb(1) & INT32_MAX), false));
    return cookie;
}

Status reconfigure(Context& cx, TextFile& self, Str* encoding, Str* errors, Value newline,
                   Optional<bool> line_buffering, Optional<bool> write_through) {
    if (self.source_size > 0 && (encoding != nullptr || errors != nullptr || !newline.empty())) {
        return raise_unsupported(cx,
                                 "It is not possible to set the encoding or newline of stream after the first read");
    }
    TRY(check_newline_argument(cx, cast<Str>(newline)));
    TRY(call_method(cx, self, "flush"_name));
    TRY(configure(cx, self, encoding, errors));
    if (!newline.empty()) self.newline = cast<Str>(newline);
    self.line_buffering = line_buffering.value_or(self.line_buffering);
    self.write_through = write_through.value_or(self.write_through);
    return ok;
}

New<Str> represent(Context& cx, TextFile& self) {
    StrBuilder text(cx);
    TRY(text.append("<_io.TextIOWrapper"));
    for (Str* name : {&"name"_name, &"mode"_name, &"encoding"_name}) {
        const Ref<> value =
            self.buffer.empty() && name == &"name"_name ? Ref<>() : TRY(find_attribute(cx, self, *name));
        if (!value.empty()) TRY(text.append(*TRY(format_str(cx, " {}={}", *name, Repr{value}))));
    }
    TRY(text.append('>'));
    return text.finish();
}

const BuiltinType<TextFile> text_file_type{
    "_io.TextIOWrapper", type_for<TextStream>, [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<TextFile>();
        type.method(
            "__init__(buffer, encoding=None, errors=None, newline=None, line_buffering=False, write_through=False)",
            initialize);
        type.slots.repr = slot<represent>;
        type.method("read(size=-1, /)", [](Context& cx, TextFile& self, Optional<Size> size) {
            return take_text(cx, self, limit_from(size), false);
        });
        type.method("readline(size=-1, /)", [](Context& cx, TextFile& self, Optional<Size> size) {
            return take_text(cx, self, limit_from(size), true);
        });
        type.method("write(text, /)", write);
        type.method("tell()", tell);
        type.method("seek(cookie, whence=0, /)", seek);
        type.method(
            "reconfigure(*, encoding=None, errors=None, newline=<absent>, line_buffering=None, write_through=None)",
            reconfigure);
        type.method("truncate(pos=None, /)", [](Context& cx, TextFile& self, Value size) -> New<> {
            return call_method(cx, TRY(buffer_of(cx, self)), "truncate"_name, size);
        });
        type.method("close()", [](Context& cx, Value self) -> Status {
            return flush_then_close(cx, self, TRY(buffer_of(cx, self)));
        });
        type.method("detach()", [](Context& cx, TextFile& self) -> New<> {
            TRY(call_method(cx, self, "flush"_name));
            return std::move(self.buffer);
        });
        type.method("_dealloc_warn(source, /)", [](Context& cx, Value self, Value source) -> New<> {
            const Ref<> warn = TRY(find_attribute(cx, TRY(buffer_of(cx, self)), "_dealloc_warn"_name));
            return warn.empty() ? New<>(none) : call(cx, warn, source);
        });
        type.method("flush()", ask_inner<buffer_of, "flush">);
        type.method("fileno()", ask_inner<buffer_of, "fileno">);
        type.method("isatty()", ask_inner<buffer_of, "isatty">);
        type.method("seekable()", ask_inner<buffer_of, "seekable">);
        type.method("readable()", ask_inner<buffer_of, "readable">);
        type.method("writable()", ask_inner<buffer_of, "writable">);
        type.property("closed", attribute_of_inner<buffer_of, "closed">);
        type.property("name", attribute_of_inner<buffer_of, "name">);
        type.property("newlines", [](Context& cx, TextFile& self) { return self.newlines.seen_so_far(cx); });
        type.field("buffer", &TextFile::buffer);
        type.property("encoding", encoding_of);
        type.field("errors", &TextFile::errors);
        type.field("line_buffering", &TextFile::line_buffering);
        type.field("write_through", &TextFile::write_through);
    }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<TextFile>(); }};

}  // namespace
}  // namespace skerry::py
