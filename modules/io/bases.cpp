// The abstract base classes of streams. Their methods are written in terms of one another, for subclasses to override.
#include <cstdio>

#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

template <NameLiteral what>
Raised unsupported(Context& cx, Value /*self*/, const Args& /*args*/) {
    return raise_unsupported(cx, what.text);
}

// Raises unless the method of that name gives True.
template <NameLiteral ability>
New<> require(Context& cx, Value self, Values /*message*/) {
    Str& method = operator""_name<ability>();
    const bool is_able = TRY(call_method(cx, self, method)) == true_value;
    if (is_able) return true_value;
    return raise_parts(cx, type_for<UnsupportedOperation>, "File or stream is not {}.", {method});
}

Result<bool> is_closed(Context& cx, Value stream) {
    const Ref<> closed = TRY(get_attribute(cx, stream, "closed"_name));
    return is_true(cx, closed);
}

New<> open_self(Context& cx, Value self) {
    TRY(check_open(cx, self));
    return self;
}

// A byte at a time, since what is read cannot be put back.
New<> read_line(Context& cx, Value self, Optional<Size> size) {
    const Size limit = size.value_or(-1);
    Vector<char> line;
    while (line.size() != limit && (line.empty() || line.back() != '\n')) {
        TRY(check_interrupts(cx));
        const Ref<> byte = TRY(call_method(cx, self, "read"_name, Value::small(1)));
        if (!is<Bytes>(byte))
            return raise<OSError>(cx, "read() should have returned a bytes object, not '{}'", type_name(byte));
        if (byte.as<Bytes>().size == 0) break;
        TRY(line.append(cx, byte.as<Bytes>().data, byte.as<Bytes>().size));
    }
    return make_bytes(cx, {line.begin(), line.end()});
}

// Stops once the lines are longer in all than a positive hint.
New<> read_lines(Context& cx, Value self, Optional<Size> hint) {
    Ref<List> lines = TRY(make<List>(cx));
    const Ref<> iterator = TRY(iterate(cx, self));
    const bool has_hint = hint.value_or(0) > 0;
    Size total = 0;
    while (!has_hint || total <= hint.value) {
        const Ref<> line = TRY(next_item(cx, iterator));
        if (line.empty()) break;
        TRY(lines->append(cx, line));
        total += TRY(length_of(cx, line));
    }
    return lines;
}

Status write_lines(Context& cx, Value self, Value lines) {
    TRY(check_open(cx, self));
    return for_each(cx, lines, [&](const Ref<>& line) -> Status {
        TRY(call_method(cx, self, "write"_name, line));
        return ok;
    });
}

// The stream is closed even if the flush fails.
Status close_stream(Context& cx, Stream& self) {
    if (self.closed) return ok;
    New<> flushed = call_method(cx, self, "flush"_name);
    self.closed = true;
    TRY(flushed);
    return ok;
}

Status flush_stream(Context& cx, Stream& self) {
    if (self.closed) return raise_closed(cx);
    return ok;
}

New<> tell(Context& cx, Value self) {
    return call_method(cx, self, "seek"_name, Value::small(0), Value::small(SEEK_CUR));
}

bool is_never_able(Context& /*cx*/, Value /*self*/) { return false; }

Result<bool> is_terminal(Context& cx, Value self) {
    TRY(check_open(cx, self));
    return false;
}

New<> leave_with(Context& cx, Value self, Values /*exception*/) { return call_method(cx, self, "close"_name); }

// Closes a stream that has been dropped while open. One that is only half made may fail to say whether it is.
Status finalize(Context& cx, Value self) {
    New<> closed = find_attribute(cx, self, "closed"_name);
    if (closed.failed()) return discard_error(cx);
    const Ref<> answer = closed.take();
    if (answer.empty() || TRY(is_true(cx, answer))) return ok;
    const Ref<> warn = TRY(find_attribute(cx, self, "_dealloc_warn"_name));
    if (!warn.empty() && call(cx, warn, self).failed()) report_unraisable(cx, self);
    if (call_method(cx, self, "close"_name).failed()) return discard_error(cx);
    return ok;
}

void define_stream(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::finalized_last);
    type.instance_dict();
    type.blank_constructor<Stream>();
    type.slots.finalize = finalize;
    type.slots.iterate = open_self;
    type.slots.next = next_line;
    type.field("closed", &Stream::closed);
    type.method("close()", close_stream);
    type.method("flush()", flush_stream);
    type.method("seek(*args)", unsupported<"seek">);
    type.method("truncate(*args)", unsupported<"truncate">);
    type.method("fileno(*args)", unsupported<"fileno">);
    type.method("tell()", tell);
    type.method("seekable()", is_never_able);
    type.method("readable()", is_never_able);
    type.method("writable()", is_never_able);
    type.method("isatty()", is_terminal);
    type.method("_checkClosed(*args)", [](Context& cx, Value self, Values) { return check_open(cx, self); });
    type.method("_checkSeekable(*args)", require<"seekable">);
    type.method("_checkReadable(*args)", require<"readable">);
    type.method("_checkWritable(*args)", require<"writable">);
    type.method("__enter__()", open_self);
    type.method("__exit__(*args)", leave_with);
    type.method("readline(size=-1, /)", read_line);
    type.method("readlines(hint=-1, /)", read_lines);
    type.method("writelines(lines, /)", write_lines);
}

// Each read asks for as much as has come so far, so that their number grows only as the logarithm of the length.
New<> read_all(Context& cx, Value self) {
    Vector<char> all;
    while (true) {
        TRY(check_interrupts(cx));
        const Size wanted = larger(default_buffer_size, all.size());
        const Ref<> piece = TRY(call_method(cx, self, "read"_name, Value::small(wanted)));
        const bool would_block = piece.is_none();
        if (would_block && all.empty()) return none;
        if (would_block) break;
        if (!is<Bytes>(piece)) return raise<TypeError>(cx, "read() should return bytes");
        const Bytes& bytes = piece.as<Bytes>();
        if (bytes.size == 0) break;
        TRY(all.append(cx, bytes.data, bytes.size));
    }
    return make_bytes(cx, {all.begin(), all.end()});
}

New<> read_raw(Context& cx, Value self, Size size) {
    if (size < 0) return call_method(cx, self, "readall"_name);
    const Ref<> length = TRY(make_int(cx, size));
    const Ref<> room = TRY(call(cx, type_for<ByteArray>, length));
    const Ref<> count = TRY(call_method(cx, self, "readinto"_name, room));
    if (count.is_none()) return none;
    const Size filled = TRY(to_int64(cx, count));
    const Buffer bytes = TRY(Buffer::of(cx, room));
    return make_bytes(cx, bytes.view().substr(0, filled));
}

Raised not_implemented_here(Context& cx, Value /*self*/, Values /*arguments*/) {
    return raise_with(cx, type_for<NotImplementedError>);
}

void define_raw(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.method("readall()", read_all);
    type.method("read(size=-1, /)", read_raw);
    type.method("readinto(*args)", not_implemented_here);
    type.method("write(*args)", not_implemented_here);
}

template <NameLiteral method>
Result<Size> read_into(Context& cx, Value self, const WritableBuffer& target) {
    const Ref<> wanted = TRY(make_int(cx, target.size()));
    const Ref<> answer = TRY(call_method(cx, self, operator""_name<method>(), wanted));
    if (!is<Bytes>(answer)) return raise<TypeError>(cx, "read() should return bytes");
    const Bytes& bytes = answer.as<Bytes>();
    if (bytes.size > target.size()) {
        return raise<ValueError>(cx, "read() returned too much data: {} bytes requested, {} returned", target.size(),
                                 bytes.size);
    }
    bytes.view().copy(target.data(), target.size());
    return bytes.size;
}

// What buffered and text streams both leave to their subclasses.
void define_layer(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.method("read(*args)", unsupported<"read">);
    type.method("write(*args)", unsupported<"write">);
    type.method("detach(*args)", unsupported<"detach">);
}

void define_buffered(TypeBuilder& type) {
    define_layer(type);
    type.method("read1(*args)", unsupported<"read1">);
    type.method("readinto(buffer, /)", read_into<"read">);
    type.method("readinto1(buffer, /)", read_into<"read1">);
}

void define_text(TypeBuilder& type) {
    define_layer(type);
    type.method("readline(*args)", unsupported<"readline">);
    for (const char* name : {"encoding", "errors", "newlines"})
        type.property(name, [](Context&, Value) { return none; });
}

void define_error(TypeBuilder& type) { type.flags(Type::subclassable); }

void define_module(ModuleBuilder& module) {
    module.add_types<Stream, RawStream, BufferedStream, TextStream, BlockingIOError>();
    module.constant("DEFAULT_BUFFER_SIZE", default_buffer_size);
    module.add_type<UnsupportedOperation>();
}

const BuiltinType<Stream> stream_type{"_io._IOBase", define_stream};
const BuiltinType<RawStream, Stream> raw_type{"_io._RawIOBase", type_for<Stream>, define_raw};
const BuiltinType<BufferedStream, Stream> buffered_type{"_io._BufferedIOBase", type_for<Stream>, define_buffered};
const BuiltinType<TextStream, Stream> text_type{"_io._TextIOBase", type_for<Stream>, define_text};
const BuiltinType<UnsupportedOperation, OSError> unsupported_type{"io.UnsupportedOperation", type_for<OSError>,
                                                                  type_for<ValueError>, define_error};
const BuiltinModule io_module{"_io", define_module};

}  // namespace

Raised raise_unsupported(Context& cx, std::string_view what) { return raise<UnsupportedOperation>(cx, "{}", what); }
Raised raise_closed(Context& cx) { return raise<ValueError>(cx, "I/O operation on closed file."); }

New<> next_line(Context& cx, Value self) {
    Ref<> line = TRY(call_method(cx, self, "readline"_name));
    const Size length = TRY(length_of(cx, line));
    if (length == 0) return Value();
    return line;
}

Status check_open(Context& cx, Value stream) {
    if (is_open_raw_file(stream) || is_open_buffered_file(stream)) return ok;
    const bool closed = TRY(is_closed(cx, stream));
    if (closed) return raise_closed(cx);
    return ok;
}

Result<bool> has_ability(Context& cx, Value stream, Str& ability) {
    const Ref<> answer = TRY(call_method(cx, stream, ability));
    return is_true(cx, answer);
}

Status check_whence(Context& cx, int whence) {
    if (whence < SEEK_SET || whence > SEEK_END)
        return raise<ValueError>(cx, "invalid whence ({}, should be 0, 1 or 2)", whence);
    return ok;
}

Status flush_then_close(Context& cx, Value flushed, Value closed) {
    const bool is_done = TRY(is_closed(cx, closed));
    if (is_done) return ok;
    const auto flush = [&] { return call_method(cx, flushed, "flush"_name); };
    const auto close = [&] { return call_method(cx, closed, "close"_name); };
    return do_both(cx, flush, close);
}

Status raise_after(Context& cx, const Ref<>& earlier, bool has_failed) {
    if (has_failed) {
        const bool has_context = !earlier.empty() && !cx.killed && cx.raised != earlier;
        if (has_context) cx.raised.as<BaseException>().follow(earlier);
        return Raised{};
    }
    if (!earlier.empty()) return restore_error(cx, earlier);
    return ok;
}

New<> attribute_to_show(Context& cx, Value stream, Str& name) {
    New<> found = find_attribute(cx, stream, name);
    if (found.failed() && catch_error<ValueError>(cx)) return Value();
    return found;
}

}  // namespace skerry::py
