// The abstract base classes of streams.
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

template <NameLiteral what>
Raised unsupported(Context& cx, Value /*self*/, const Args& /*args*/) {
    return raise_unsupported(cx, what.text);
}

template <NameLiteral ability>
New<> require(Context& cx, Value self, Values /*message*/) {
    if (TRY(call_method(cx, self, operator""_name<ability>())) == true_value) return true_value;
    return raise_parts(cx, type_for<UnsupportedOperation>, "File or stream is not {}.", {operator""_name<ability>()});
}

New<> open_self(Context& cx, Value self) {
    TRY(check_open(cx, self));
    return self;
}

New<> read_line(Context& cx, Value self, Optional<Size> limit) {
    Vector<char> line;
    while (line.size() != limit.value_or(-1) && (line.empty() || line.back() != '\n')) {
        TRY(check_interrupts(cx));
        const Ref<> byte = TRY(call_method(cx, self, "read"_name, Value::small(1)));
        if (!is<Bytes>(byte))
            return raise<OSError>(cx, "read() should have returned a bytes object, not '{}'", type_name(byte));
        if (byte.as<Bytes>().size == 0) break;
        TRY(line.append(cx, byte.as<Bytes>().data, byte.as<Bytes>().size));
    }
    return make_bytes(cx, {line.begin(), line.end()});
}

New<> read_lines(Context& cx, Value self, Optional<Size> hint) {
    Ref<List> lines = TRY(make<List>(cx));
    const Ref<> iterator = TRY(iterate(cx, self));
    for (Size total = 0; hint.value_or(0) <= 0 || total <= hint.value;) {
        const Ref<> line = TRY(next_item(cx, iterator));
        if (line.empty()) break;
        TRY(lines->append(cx, line));
        total += TRY(length_of(cx, line));
    }
    return lines;
}

Status finalize(Context& cx, Value self) {
    New<> closed = find_attribute(cx, self, "closed"_name);
    if (closed.failed()) return discard_error(cx);
    const Ref<> answer = closed.take();
    if (answer.empty() || TRY(is_true(cx, answer))) return ok;
    if (const Ref<> warn = TRY(find_attribute(cx, self, "_dealloc_warn"_name));
        !warn.empty() && call(cx, warn, self).failed())
        report_unraisable(cx, self);
    return call_method(cx, self, "close"_name).failed() ? discard_error(cx) : ok;
}

const BuiltinType<Stream> stream_type{
    "_io._IOBase", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::weakly_referenceable | Type::finalized_last);
        type.instance_dict();
        type.blank_constructor<Stream>();
        type.slots.finalize = finalize;
        type.slots.iterate = open_self;
        type.slots.next = [](Context& cx, Value self) -> New<> {
            Ref<> line = TRY(call_method(cx, self, "readline"_name));
            return TRY(length_of(cx, line)) == 0 ? Ref<>() : line;
        };
        type.field("closed", &Stream::closed);
        type.method("close()", [](Context& cx, Stream& self) -> Status {
            New<> flushed = self.closed ? New<>(none) : call_method(cx, self, "flush"_name);
            self.closed = true;
            return flushed.failed() ? Raised{} : ok;
        });
        type.method("flush()", [](Context& cx, Stream& self) { return self.closed ? raise_closed(cx) : ok; });
        type.method("seek(*args)", unsupported<"seek">);
        type.method("truncate(*args)", unsupported<"truncate">);
        type.method("fileno(*args)", unsupported<"fileno">);
        type.method("tell()", [](Context& cx, Value self) {
            return call_method(cx, self, "seek"_name, Value::small(0), Value::small(1));
        });
        for (const char* name : {"seekable()", "readable()", "writable()"})
            type.method(name, [](Context&, Value) { return false; });
        type.method("isatty()",
                    [](Context& cx, Value self) -> Result<bool> { return TRY(open_self(cx, self)).empty(); });
        type.method("_checkClosed(*args)", [](Context& cx, Value self, Values) { return check_open(cx, self); });
        type.method("_checkSeekable(*args)", require<"seekable">);
        type.method("_checkReadable(*args)", require<"readable">);
        type.method("_checkWritable(*args)", require<"writable">);
        type.method("__enter__()", open_self);
        type.method("__exit__(*args)",
                    [](Context& cx, Value self, Values) { return call_method(cx, self, "close"_name); });
        type.method("readline(size=-1, /)", read_line);
        type.method("readlines(hint=-1, /)", read_lines);
        type.method("writelines(lines, /)", [](Context& cx, Value self, Value lines) -> Status {
            TRY(check_open(cx, self));
            return for_each(cx, lines, [&](const Ref<>& line) {
                return call_method(cx, self, "write"_name, line).failed() ? Raised{} : ok;
            });
        });
    }};

New<> read_all(Context& cx, Value self) {
    for (Vector<char> all;;) {
        TRY(check_interrupts(cx));
        const Ref<> piece =
            TRY(call_method(cx, self, "read"_name, Value::small(larger(default_buffer_size, all.size()))));
        if (piece.is_none() && all.empty()) return none;
        if (!piece.is_none() && !is<Bytes>(piece)) return raise<TypeError>(cx, "read() should return bytes");
        if (piece.is_none() || piece.as<Bytes>().size == 0) return make_bytes(cx, {all.begin(), all.end()});
        TRY(all.append(cx, piece.as<Bytes>().data, piece.as<Bytes>().size));
    }
}

const BuiltinType<RawStream, Stream> raw_type{
    "_io._RawIOBase", type_for<Stream>, [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.method("readall()", read_all);
        type.method("read(size=-1, /)", [](Context& cx, Value self, Size size) -> New<> {
            if (size < 0) return call_method(cx, self, "readall"_name);
            const Ref<> room = TRY(call(cx, type_for<ByteArray>, TRY(make_int(cx, size)))),
                        count = TRY(call_method(cx, self, "readinto"_name, room));
            if (count.is_none()) return none;
            const Size filled = TRY(to_int64(cx, count));
            return make_bytes(cx, TRY(Buffer::of(cx, room)).view().substr(0, filled));
        });
        for (const char* name : {"readinto(*args)", "write(*args)"})
            type.method(name, [](Context& cx, Value, Values) { return raise_with(cx, type_for<NotImplementedError>); });
    }};

template <NameLiteral method>
Result<Size> read_into(Context& cx, Value self, const WritableBuffer& target) {
    const Ref<> bytes = TRY(call_method(cx, self, operator""_name<method>(), TRY(make_int(cx, target.size()))));
    if (!is<Bytes>(bytes)) return raise<TypeError>(cx, "read() should return bytes");
    if (bytes.as<Bytes>().size > target.size())
        return raise<ValueError>(cx, "read() returned too much data: {} bytes requested, {} returned", target.size(),
                                 bytes.as<Bytes>().size);
    return static_cast<Size>(bytes.as<Bytes>().view().copy(target.data(), target.size()));
}

const BuiltinType<BufferedStream, Stream> buffered_type{"_io._BufferedIOBase", type_for<Stream>, [](TypeBuilder& type) {
                                                            type.flags(Type::subclassable);
                                                            type.method("read(*args)", unsupported<"read">);
                                                            type.method("read1(*args)", unsupported<"read1">);
                                                            type.method("write(*args)", unsupported<"write">);
                                                            type.method("detach(*args)", unsupported<"detach">);
                                                            type.method("readinto(buffer, /)", read_into<"read">);
                                                            type.method("readinto1(buffer, /)", read_into<"read1">);
                                                        }};

const BuiltinType<TextStream, Stream> text_type{"_io._TextIOBase", type_for<Stream>, [](TypeBuilder& type) {
                                                    type.flags(Type::subclassable);
                                                    type.method("read(*args)", unsupported<"read">);
                                                    type.method("readline(*args)", unsupported<"readline">);
                                                    type.method("write(*args)", unsupported<"write">);
                                                    type.method("detach(*args)", unsupported<"detach">);
                                                    for (const char* name : {"encoding", "errors", "newlines"})
                                                        type.property(name, [](Context&, Value) { return none; });
                                                }};

const BuiltinType<UnsupportedOperation, OSError> unsupported_type{
    "io.UnsupportedOperation", type_for<OSError>, type_for<ValueError>,
    [](TypeBuilder& type) { type.flags(Type::subclassable); }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) {
                                  module.add_types<Stream, RawStream, BufferedStream, TextStream, BlockingIOError>();
                                  module.constant("DEFAULT_BUFFER_SIZE", default_buffer_size);
                                  module.add_type<UnsupportedOperation>();
                              }};

}  // namespace

Raised raise_unsupported(Context& cx, std::string_view what) { return raise<UnsupportedOperation>(cx, "{}", what); }
Raised raise_closed(Context& cx) { return raise<ValueError>(cx, "I/O operation on closed file."); }

Status check_open(Context& cx, Value stream) {
    return TRY(is_true(cx, TRY(get_attribute(cx, stream, "closed"_name)))) ? raise_closed(cx) : ok;
}

Status flush_then_close(Context& cx, Value flushed, Value closed) {
    if (TRY(is_true(cx, TRY(get_attribute(cx, closed, "closed"_name))))) return ok;
    const Ref<> first = call_method(cx, flushed, "flush"_name).failed() ? take_error(cx) : Ref<BaseException>();
    if (!call_method(cx, closed, "close"_name).failed()) return first.empty() ? ok : restore_error(cx, first);
    if (!first.empty() && !cx.killed && cx.raised != first) cx.raised.as<BaseException>().follow(first);
    return Raised{};
}

}  // namespace skerry::py
