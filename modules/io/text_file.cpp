// io.TextIOWrapper. UTF-8 is handled here; other encodings go through the codec's incremental classes.
//
// The decoded text that has not been read came from the bytes that start at a known distance before the buffer's
// position. A position from `tell` is that byte offset, plus 2^64 times the number of characters to skip from there.
#include <cstdio>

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
    Size chunk_size = default_buffer_size;  // the least that it asks its buffer for
    Ref<Str> decoded = ""_name;
    Size taken = 0;          // how many characters of it have been handed out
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

// Where the count of characters to skip starts in a position: the second limb of the int.
constexpr int skip_shift = 64;

// A standard stream goes by its codec's own name.
Status find_awaited_codec(Context& cx, TextFile& self) {
    if (!self.awaits_codec) return ok;
    const Ref<Bytes> given = TRY(encode_file_name(cx, *self.encoding));
    const Ref<> codec = TRY(lookup_text_codec(cx, given->view(), "codecs.open()"));
    const Ref<> own_name = TRY(get_attribute(cx, codec, "name"_name));
    const Ref<Str> name = TRY(to_str(cx, own_name));
    if (!self.awaits_codec) return ok;  // another task was quicker
    self.awaits_codec = false;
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
    if (!file.buffer.empty()) return file.buffer;
    if (file.encoding.empty()) return raise<ValueError>(cx, "I/O operation on uninitialized object");
    return raise<ValueError>(cx, "underlying buffer has been detached");
}

void forget_input(TextFile& self) {
    self.decoded = ""_name;
    self.taken = 0;
    self.source_size = 0;
    self.undecoded.set_size(0);
    self.newlines.holds_return = false;
    self.decoder.reset();
}

// Empty for UTF-8.
New<> codec_for(Context& cx, Str& name) {
    const Utf8 text = TRY(Utf8::of(cx, name));
    if (classify_encoding(text.view()) == NativeEncoding::utf8) return Value();
    return lookup_text_codec(cx, text.view(), "codecs.open()");
}

// What is null stays as it is, except that a new encoding brings strict errors with it.
Status configure(Context& cx, TextFile& self, Str* encoding, Str* errors) {
    if (encoding != nullptr || self.encoding.empty()) {
        const bool is_default = encoding == nullptr || encoding->equals("locale");
        const Ref<Str> name = is_default ? &"utf-8"_name : encoding;
        self.codec = TRY(codec_for(cx, *name));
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
    self.buffer.reset();
    self.encoding.reset();
    if (encoding == nullptr) TRY(warn_of_default_encoding(cx, 1));
    TRY(check_newline_argument(cx, newline));
    TRY(configure(cx, self, encoding, errors));
    forget_input(self);
    self.buffer = buffer;
    self.newline = newline;
    self.line_buffering = line_buffering;
    self.write_through = write_through;
    return ok;
}

New<Str> decode_natively(Context& cx, TextFile& self, std::string_view bytes, bool final) {
    Vector<char> input = std::move(self.undecoded);
    TRY(input.append(cx, bytes.data(), std::ssize(bytes)));
    const Utf8 errors = TRY(Utf8::of(cx, *self.errors));
    Size used = input.size();
    Ref<Str> text = TRY(decode_utf8(cx, {input.begin(), input.end()}, errors.view(), final ? nullptr : &used));
    TRY(self.undecoded.append(cx, input.data() + used, input.size() - used));
    return text;
}

New<Str> decode(Context& cx, TextFile& self, std::string_view bytes, bool final) {
    TRY(find_awaited_codec(cx, self));
    if (self.codec.empty()) return decode_natively(cx, self, bytes, final);
    if (self.decoder.empty()) self.decoder = TRY(call_method(cx, self.codec, "incrementaldecoder"_name, self.errors));
    const Ref<> decoder = self.decoder;
    const Ref<Bytes> input = TRY(make_bytes(cx, bytes));
    Ref<> text = TRY(call_method(cx, decoder, "decode"_name, input, Value::boolean(final)));
    TRY(check_decoded(cx, text));
    return Ref<Str>::from(std::move(text));
}

// The parts of what an incremental decoder's `getstate` gives.
enum class StatePart : std::uint8_t { held_bytes, mode };

New<> decoder_state(Context& cx, Value decoder, StatePart part) {
    const Ref<> state = TRY(call_method(cx, decoder, "getstate"_name));
    return get_item(cx, state, Value::small(static_cast<int>(part)));
}

// The bytes that have been read from the buffer, and are not yet text.
Result<Size> bytes_held_back(Context& cx, TextFile& self) {
    Size count = self.undecoded.size();
    if (!self.decoder.empty()) {
        const Ref<> held = TRY(decoder_state(cx, self.decoder, StatePart::held_bytes));
        count = TRY(length_of(cx, held));
    }
    return count + (self.newlines.holds_return ? 1 : 0);
}

// `read1` gives what there is without waiting for more, as a reader of a pipe or a terminal needs.
Result<Buffer> fetch_bytes(Context& cx, TextFile& self, Value buffer, bool everything) {
    const bool reads_once = !everything && !TRY(find_attribute(cx, buffer, "read1"_name)).empty();
    Str& method = reads_once ? "read1"_name : "read"_name;
    const Size wanted = larger(self.chunk_size, self.decoded->length - self.taken);
    const Ref<> piece =
        TRY(everything ? call_method(cx, buffer, method) : call_method(cx, buffer, method, Value::small(wanted)));
    if (has_buffer(piece)) return Buffer::of(cx, piece);
    return raise<TypeError>(cx, "underlying {}() should have returned a bytes-like object, not '{}'", method,
                            type_name(piece));
}

// Adds to the unread text. False at the end of the file.
Result<bool> read_more(Context& cx, TextFile& self, bool everything) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    const bool is_readable = TRY(has_ability(cx, buffer, "readable"_name));
    if (!is_readable) return raise_unsupported(cx, "not readable");
    const Buffer bytes = TRY(fetch_bytes(cx, self, buffer, everything));
    if (self.taken == self.decoded->length) {
        self.source_size = TRY(bytes_held_back(cx, self));
        self.decoded = ""_name;
        self.taken = 0;
    }
    const bool final = everything || bytes.size() == 0;
    Ref<Str> text = TRY(decode(cx, self, bytes.view(), final));
    if (takes_any_ending(self.newline)) text = TRY(self.newlines.process(cx, *text, self.newline.empty(), final));
    self.source_size += bytes.size();
    if (self.decoded->length == 0) std::swap(self.decoded, text);
    TRY(append_to_str(cx, self.decoded, *text));
    return !final;
}

Status check_buffer_is_open(Context& cx, TextFile& self) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    return check_open(cx, buffer);
}

// Takes all of one piece before it fetches the next, so that the bytes behind `decoded` stay known.
New<Str> take_text(Context& cx, TextFile& self, Size limit, bool one_line) {
    TRY(check_buffer_is_open(cx, self));
    const bool wants_everything = !one_line && limit == unlimited;
    StrBuilder gathered(cx);
    bool has_more = true;
    while (true) {
        Str& piece = *self.decoded;
        const Size start = self.taken;
        const Size line_end = one_line ? find_line_end(piece, start, self.newline.get()) : -1;
        const bool ends_line = line_end >= 0;
        const Size available = (ends_line ? line_end : piece.length) - start;
        const Size room = limit - gathered.length();
        const bool is_done = !has_more || ends_line || available >= room;
        Size stop = start + smaller(room, available);
        const bool may_split_ending = !is_done && one_line && stop > start && piece[stop - 1] == '\r';
        if (may_split_ending) --stop;
        self.taken = stop;
        if (is_done && gathered.length() == 0) return substring(cx, piece, start, stop);
        TRY(gathered.append(piece, start, stop));
        if (is_done) return gathered.finish();
        has_more = TRY(read_more(cx, self, wants_everything));
    }
}

template <bool one_line>
New<Str> read(Context& cx, TextFile& self, Optional<Size> size) {
    return take_text(cx, self, limit_from(size), one_line);
}

// A stream that cannot tell is taken to be at its start.
Result<bool> is_at_start(Context& cx, TextFile& self) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    const bool is_seekable = TRY(call_method(cx, buffer, "seekable"_name)) == true_value;
    if (!is_seekable) return true;
    const Ref<> position = TRY(call_method(cx, buffer, "tell"_name));
    return position == Value::small(0);
}

New<> encode(Context& cx, TextFile& self, Str& text) {
    TRY(find_awaited_codec(cx, self));
    if (self.codec.empty()) {
        if (text.ascii) return make_bytes(cx, text.latin1());
        const Utf8 errors = TRY(Utf8::of(cx, *self.errors));
        return encode_utf8(cx, text, errors.view());
    }
    if (self.encoder.empty()) {
        self.encoder = TRY(call_method(cx, self.codec, "incrementalencoder"_name, self.errors));
        // Only the start of a file gets a byte order mark.
        const bool at_start = TRY(is_at_start(cx, self));
        if (!at_start) TRY(call_method(cx, self.encoder, "setstate"_name, Value::small(0)));
    }
    const Ref<> encoder = self.encoder;
    return call_method(cx, encoder, "encode"_name, text);
}

Status pass_on(Context& cx, TextFile& self, Value buffer, Str& text) {
    const bool is_its_own_encoding = text.ascii && self.codec.empty() && !self.awaits_codec;
    if (is_its_own_encoding && TRY(try_to_buffer(cx, buffer, text.latin1()))) return ok;
    const Ref<> bytes = TRY(encode(cx, self, text));
    TRY(call_method(cx, buffer, "write"_name, bytes));
    return ok;
}

Result<Size> write(Context& cx, TextFile& self, Str& text) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    if (is_exactly<BufferedReader>(buffer)) return raise_unsupported(cx, "not writable");
    const bool translates = !takes_any_ending(self.newline) && !self.newline->equals("\n");
    const Ref<> output = translates ? TRY(with_line_ending(cx, text, *self.newline)) : Ref<>(text);
    TRY(pass_on(cx, self, buffer, output.as<Str>()));
    if (self.line_buffering && find_line_end(text, 0, &""_name) >= 0) TRY(call_method(cx, buffer, "flush"_name));
    if (self.source_size > 0) forget_input(self);
    return text.length;
}

// What a stretch of text takes in UTF-8, with one byte to each ending, and how many endings it has.
struct Extent {
    Size bytes = 0;
    Size lines = 0;
};

Extent extent_of(const Str& text, Size start, Size stop) {
    constexpr char32_t first_of_each_longer_form[] = {0x80, 0x800, 0x10000};
    Extent extent;
    for (Size index = start; index < stop; ++index) {
        const char32_t character = text[index];
        ++extent.bytes;
        for (const char32_t first : first_of_each_longer_form) extent.bytes += character >= first ? 1 : 0;
        extent.lines += character == '\n' ? 1 : 0;
    }
    return extent;
}

// How many of these bytes lie behind the text that has been taken; -1 if only decoding them again would tell.
//
// Strict UTF-8 can be measured from the text, except that translation may have dropped a "\r" from any line. The total
// shows whether none or all of the lines lost one, and then the part that has been taken is known too.
Size bytes_taken(const TextFile& self, Size total) {
    const Str& text = *self.decoded;
    if (!self.codec.empty()) return -1;
    if (text.length == total) return self.taken;
    if (!self.errors->equals("strict")) return -1;
    const Extent taken = extent_of(text, 0, self.taken);
    const Extent rest = extent_of(text, self.taken, text.length);
    const Size dropped = total - (taken.bytes + rest.bytes);
    if (dropped == 0) return taken.bytes;
    if (dropped == taken.lines + rest.lines) return taken.bytes + taken.lines;
    return -1;
}

New<> buffer_position(Context& cx, TextFile& self) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    const Ref<> answer = TRY(call_method(cx, buffer, "tell"_name));
    return to_index(cx, answer);
}

New<> tell(Context& cx, TextFile& self) {
    const Ref<> position = TRY(buffer_position(cx, self));
    const Size held_back = TRY(bytes_held_back(cx, self));
    if (self.taken == self.decoded->length) return int_subtract(cx, position, Value::small(held_back));
    const Ref<> start = TRY(int_subtract(cx, position, Value::small(self.source_size)));
    // Where it can be, the position is a plain offset, as programs expect.
    const Size offset = bytes_taken(self, self.source_size - held_back);
    if (offset >= 0) return int_add(cx, start, Value::small(offset));
    const Ref<> skip = TRY(int_shift_left(cx, Value::small(self.taken), Value::small(skip_shift)));
    return int_add(cx, start, skip);
}

// Takes the decoder on again, with its mode but without the bytes that it held.
Status resume_decoder(Context& cx, TextFile& self, Value decoder) {
    const Ref<> mode = TRY(decoder_state(cx, decoder, StatePart::mode));
    const Ref<Tuple> state = TRY(pack(cx, make_bytes(cx, {}), mode));
    self.decoder = decoder;
    TRY(call_method(cx, decoder, "setstate"_name, state));
    return ok;
}

Status check_seek(Context& cx, Value cookie, int whence) {
    TRY(check_whence(cx, whence));
    const int sign = int_sign(cookie);
    if (whence == SEEK_CUR && sign != 0) return raise_unsupported(cx, "can't do nonzero cur-relative seeks");
    if (whence == SEEK_END && sign != 0) return raise_unsupported(cx, "can't do nonzero end-relative seeks");
    if (sign < 0) return raise<ValueError>(cx, "negative seek position {}", Repr{cookie});
    return ok;
}

New<> seek(Context& cx, TextFile& self, Value given, int whence) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    const Ref<> cookie = TRY(to_index(cx, given));
    TRY(check_seek(cx, cookie, whence));
    if (whence == SEEK_CUR) {
        const Ref<> here = TRY(tell(cx, self));
        return seek(cx, self, here, SEEK_SET);
    }
    const Ref<> offset = TRY(make_int(cx, int_low_bits(cookie)));
    Ref<> position = TRY(call_method(cx, buffer, "seek"_name, offset, Value::small(whence)));
    // Past the start, a decoder keeps what it has learnt from a byte order mark.
    const Ref<> decoder = position == Value::small(0) ? Ref<>() : self.decoder;
    forget_input(self);
    self.encoder.reset();
    if (!decoder.empty()) TRY(resume_decoder(cx, self, decoder));
    if (whence == SEEK_END) return position;
    const auto skip = static_cast<Size>(IntView(cookie).limb(1) & INT32_MAX);
    TRY(take_text(cx, self, skip, false));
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
    if (self.encoding.empty()) TRY(buffer_of(cx, self));
    StrBuilder text(cx);
    TRY(text.append("<_io.TextIOWrapper"));
    for (Str* name : {&"name"_name, &"mode"_name, &"encoding"_name}) {
        const Ref<> value = TRY(attribute_to_show(cx, self, *name));
        if (value.empty()) continue;
        const Ref<Str> setting = TRY(format_str(cx, " {}={}", *name, Repr{value}));
        TRY(text.append(*setting));
    }
    TRY(text.append('>'));
    return text.finish();
}

Status set_chunk_size(Context& cx, TextFile& self, Value given) {
    if (given.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    const Size size = TRY(to_clamped_size(cx, given));
    if (size <= 0) return raise<ValueError>(cx, "a strictly positive integer is required");
    self.chunk_size = smaller(size, INT32_MAX);
    return ok;
}

New<> truncate(Context& cx, TextFile& self, Value size) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    return call_method(cx, buffer, "truncate"_name, size);
}

New<> detach(Context& cx, TextFile& self) {
    TRY(call_method(cx, self, "flush"_name));
    return std::move(self.buffer);
}

New<> warn_if_open(Context& cx, Value self, Value source) {
    const Ref<> buffer = TRY(buffer_of(cx, self));
    const Ref<> warn = TRY(find_attribute(cx, buffer, "_dealloc_warn"_name));
    if (warn.empty()) return none;
    return call(cx, warn, source);
}

void define_text_file(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<TextFile>();
    type.method("__init__(buffer, encoding=None, errors=None, newline=None, line_buffering=False, write_through=False)",
                initialize);
    type.slots.repr = slot<represent>;
    type.method("read(size=-1, /)", read<false>);
    type.method("readline(size=-1, /)", read<true>);
    type.slots.next = next_line_directly<TextFile, read<true>>;
    type.method("write(text, /)", write);
    type.method("tell()", tell);
    type.method("seek(cookie, whence=0, /)", seek);
    type.method("reconfigure(*, encoding=None, errors=None, newline=<absent>, line_buffering=None, write_through=None)",
                reconfigure);
    type.method("truncate(pos=None, /)", truncate);
    type.method("close()", close_with_inner<buffer_of>);
    type.method("detach()", detach);
    type.method("_dealloc_warn(source, /)", warn_if_open);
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
    type.property(
        "_CHUNK_SIZE", [](Context&, TextFile& self) { return self.chunk_size; }, set_chunk_size);
    type.field("errors", &TextFile::errors);
    type.field("line_buffering", &TextFile::line_buffering);
    type.field("write_through", &TextFile::write_through);
}

const BuiltinType<TextFile> text_file_type{"_io.TextIOWrapper", type_for<TextStream>, define_text_file};
const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<TextFile>(); }};

}  // namespace
}  // namespace skerry::py
