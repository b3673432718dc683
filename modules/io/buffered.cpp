// io.BufferedReader, BufferedWriter and BufferedRandom. At most one of the two buffers holds anything.
#include <cerrno>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

struct Buffered : Stream {
    void visit(Visitor& visit) { visit(raw); }
    [[nodiscard]] std::string_view unread() const {
        return ahead.empty() ? std::string_view() : ahead->view().substr(taken);
    }

    Ref<> raw;
    Size capacity = 0;
    Ref<Bytes> ahead;
    Size taken = 0;
    Vector<char> unwritten;
    TaskLock lock;
    const Context* user = nullptr;
};

New<> raw_of(Context& cx, Value self) {
    const auto& stream = self.as<Buffered>();
    if (stream.raw.empty())
        return raise<ValueError>(
            cx, stream.capacity > 0 ? "raw stream has been detached" : "I/O operation on uninitialized object");
    return stream.raw;
}

Status require(Context& cx, Value raw, Str& ability) {
    if (TRY(is_true(cx, TRY(call_method(cx, raw, ability))))) return ok;
    return raise_unsupported(cx, TRY(format_str(cx, "File or stream is not {}.", ability))->latin1());
}

// Runs `operation(cx, self, ...)` on an open stream, for one task at a time.
template <auto operation, class... Parameters>
New<> locked(Context& cx, Buffered& self, Parameters... parameters) {
    if (self.user == &cx) return raise<RuntimeError>(cx, "reentrant call inside {}", type_name(self));
    TRY(self.lock.acquire(cx));
    self.user = &cx;
    New<> result = [&]() -> New<> {
        TRY(check_open(cx, TRY(raw_of(cx, self))));
        return to_python(cx, operation(cx, self, parameters...));
    }();
    self.user = nullptr;
    self.lock.release();
    return result;
}

Raised raise_blocked(Context& cx, Size written) {
    return raise_object(cx, TRY(call(cx, type_for<BlockingIOError>, Value::small(EAGAIN),
                                     "write could not complete without blocking"_name, Value::small(written))));
}

void forget_written(Buffered& self, Size count) {
    const Size left = self.unwritten.size() - smaller(count, self.unwritten.size());
    std::memmove(self.unwritten.data(), self.unwritten.end() - left, left);
    self.unwritten.set_size(left);
}

// False if the rest would block.
Result<bool> try_to_write_out(Context& cx, Buffered& self) {
    while (!self.unwritten.empty()) {
        const Ref<Bytes> bytes = TRY(make_bytes(cx, {self.unwritten.begin(), self.unwritten.end()}));
        take_partial_write(self.raw);  // of somebody who wrote past this buffer
        New<> outcome = call_method(cx, self.raw, "write"_name, bytes);
        if (outcome.failed()) forget_written(self, take_partial_write(self.raw));
        const Ref<> answer = TRY(outcome);
        if (answer.is_none()) return false;
        const Size count = TRY(to_int64(cx, answer));
        if (count < 0 || count > bytes->size)
            return raise<OSError>(cx, "raw write() returned invalid length {} (should have been between 0 and {})",
                                  count, bytes->size);
        forget_written(self, count);
    }
    return true;
}

Status write_out(Context& cx, Buffered& self) { return TRY(try_to_write_out(cx, self)) ? ok : raise_blocked(cx, 0); }

// Moves the raw stream back to where the reader has got.
Status give_back_unread(Context& cx, Buffered& self) {
    if (!self.unread().empty())
        TRY(call_method(cx, self.raw, "seek"_name, Value::small(-static_cast<Size>(self.unread().size())),
                        Value::small(1)));
    self.ahead.reset();
    return ok;
}

// Any object with `readinto` serves. None if it would block.
New<> read_through(Context& cx, Value raw, Size size) {
    const Ref<> room = TRY(call(cx, type_for<ByteArray>, Value::small(size)));
    const Ref<> answer = TRY(call_method(cx, raw, "readinto"_name, TRY(make_memory_view(cx, room))));
    if (answer.is_none()) return none;
    const Size count = TRY(to_int64(cx, answer));
    if (count < 0 || count > size)
        return raise<OSError>(cx, "raw readinto() returned invalid length {} (should have been between 0 and {})",
                              count, size);
    return make_bytes(cx, room.as<ByteArray>().view().substr(0, count));
}

// Reads once if nothing is unread. False if that would block; at the end, nothing is unread afterwards.
Result<bool> fill(Context& cx, Buffered& self, Size wanted) {
    if (!self.unread().empty()) return true;
    TRY(check_interrupts(cx));  // a line may be endless
    TRY(write_out(cx, self));
    const Value size = Value::small(smaller(larger(wanted, self.capacity), 1 << 24));
    const Ref<> bytes = TRY(is_exactly<RawFile>(self.raw) ? call_method(cx, self.raw, "read"_name, size)
                                                          : read_through(cx, self.raw, size.as_small()));
    self.ahead = cast<Bytes>(bytes);
    self.taken = 0;
    return !self.ahead.empty();
}

enum class Until : std::uint8_t { size, line_end, first_read };

template <Until until>
New<> read(Context& cx, Buffered& self, Optional<Size> given) {
    if (until == Until::size && given.value_or(-1) < -1)
        return raise<ValueError>(cx, "read length must be non-negative or -1");
    const Size limit = given.value_or(-1) < 0 ? INT64_MAX : given.value;
    if (until == Until::size && limit == INT64_MAX && self.unread().empty() && is_exactly<RawFile>(self.raw)) {
        TRY(write_out(cx, self));
        return call_method(cx, self.raw, "readall"_name);
    }
    Vector<char> gathered;
    for (bool done = limit == 0; !done;) {
        const Size wanted = until == Until::line_end ? 0
                            : limit == INT64_MAX     ? gathered.size()
                                                     : limit - gathered.size();
        if (!TRY(fill(cx, self, wanted)) && gathered.empty() && until == Until::size) return none;
        std::string_view piece = self.unread().substr(0, limit - gathered.size());
        const std::size_t line_end = until == Until::line_end ? piece.find('\n') : std::string_view::npos;
        if (line_end != std::string_view::npos) piece = piece.substr(0, line_end + 1);
        self.taken += static_cast<Size>(piece.size());
        done = piece.empty() || until == Until::first_read || line_end != std::string_view::npos ||
               gathered.size() + static_cast<Size>(piece.size()) == limit;
        if (done && gathered.empty()) return make_bytes(cx, piece);
        TRY(gathered.append(cx, piece.data(), static_cast<Size>(piece.size())));
    }
    return make_bytes(cx, {gathered.begin(), gathered.end()});
}

New<> peek(Context& cx, Buffered& self, Size /*size*/) {
    TRY(fill(cx, self, 0));
    return make_bytes(cx, self.unread());
}

Result<Size> write(Context& cx, Buffered& self, const Buffer& bytes) {
    TRY(give_back_unread(cx, self));
    TRY(self.unwritten.append(cx, bytes.data(), bytes.size()));
    if (self.unwritten.size() <= self.capacity) return bytes.size();
    Result<bool> is_written = try_to_write_out(cx, self);
    // The rest of a write that raised is not kept, or closing would block on it again.
    if (is_written.failed()) self.unwritten.set_size(larger(self.unwritten.size() - bytes.size(), 0));
    if (TRY(is_written)) return bytes.size();
    // What does not fit the buffer stays the caller's, to write again.
    const Size refused = smaller(self.unwritten.size() - self.capacity, bytes.size());
    if (refused <= 0) return bytes.size();
    self.unwritten.set_size(self.unwritten.size() - refused);
    return raise_blocked(cx, bytes.size() - refused);
}

Status flush(Context& cx, Buffered& self) {
    TRY(write_out(cx, self));
    return is<BufferedRandom>(self) ? give_back_unread(cx, self) : ok;
}

Result<Size> tell(Context& cx, Buffered& self) {
    return TRY(to_int64(cx, TRY(call_method(cx, self.raw, "tell"_name)))) - static_cast<Size>(self.unread().size()) +
           self.unwritten.size();
}

New<> seek(Context& cx, Buffered& self, Size offset, int whence) {
    if (whence < 0 || whence > 4) return raise<ValueError>(cx, "whence value {} unsupported", whence);
    TRY(require(cx, self.raw, "seekable"_name));
    TRY(write_out(cx, self));
    Ref<> position = TRY(call_method(
        cx, self.raw, "seek"_name,
        TRY(make_int(cx, offset - (whence == 1 ? static_cast<Size>(self.unread().size()) : 0))), Value::small(whence)));
    self.ahead.reset();
    return position;
}

New<> truncate(Context& cx, Buffered& self, Value size) {
    if (is<BufferedReader>(self)) return raise_unsupported(cx, "truncate");
    TRY(flush(cx, self));
    return call_method(cx, self.raw, "truncate"_name, size);
}

New<> detach(Context& cx, Buffered& self) {
    TRY(flush(cx, self));
    return std::move(self.raw);
}

template <bool reads, bool writes>
void define_buffered(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Buffered>();
    type.method("__init__(raw, buffer_size=8192)", [](Context& cx, Buffered& self, Value raw, Size capacity) -> Status {
        if (reads && writes) TRY(require(cx, raw, "seekable"_name));
        if (reads) TRY(require(cx, raw, "readable"_name));
        if (writes) TRY(require(cx, raw, "writable"_name));
        if (capacity <= 0) return raise<ValueError>(cx, "buffer size must be strictly positive");
        if (self.lock.held()) return raise<RuntimeError>(cx, "{} is in use", type_name(self));
        self.raw = raw;
        self.capacity = capacity;
        return ok;
    });
    type.slots.repr = [](Context& cx, Value self) -> New<Str> {
        const Ref<> name = self.as<Buffered>().raw.empty() ? Ref<>() : TRY(find_attribute(cx, self, "name"_name));
        return name.empty() ? format_str(cx, "<{}>", type_name(self))
                            : format_str(cx, "<{} name={}>", type_name(self), Repr{name});
    };
    type.method("flush()", locked<flush>);
    type.method("tell()", locked<tell>);
    type.method("seek(target, whence=0, /)", locked<seek, Size, int>);
    type.method("truncate(pos=None, /)", locked<truncate, Value>);
    type.method("close()",
                [](Context& cx, Value self) -> Status { return flush_then_close(cx, self, TRY(raw_of(cx, self))); });
    type.method("detach()", locked<detach>);
    type.method("_dealloc_warn(source, /)", [](Context& cx, Buffered& self, Value source) {
        return is<RawFile>(self.raw) ? call_method(cx, self.raw, "_dealloc_warn"_name, source) : New<>(none);
    });
    type.method("fileno()", ask_inner<raw_of, "fileno">);
    type.method("isatty()", ask_inner<raw_of, "isatty">);
    type.method("seekable()", ask_inner<raw_of, "seekable">);
    type.field("raw", &Buffered::raw);
    type.property("closed", attribute_of_inner<raw_of, "closed">);
    type.property("name", attribute_of_inner<raw_of, "name">);
    type.property("mode", attribute_of_inner<raw_of, "mode">);
    if (writes) {
        type.method("writable()", ask_inner<raw_of, "writable">);
        type.method("write(buffer, /)", locked<write, const Buffer&>);
    }
    if (!reads) return;
    type.method("readable()", ask_inner<raw_of, "readable">);
    type.method("read(size=-1, /)", locked<read<Until::size>, Optional<Size>>);
    type.method("read1(size=-1, /)", locked<read<Until::first_read>, Optional<Size>>);
    type.method("readline(size=-1, /)", locked<read<Until::line_end>, Optional<Size>>);
    type.method("peek(size=0, /)", locked<peek, Size>);
}

const BuiltinType<BufferedReader, Buffered> reader_type{"_io.BufferedReader", type_for<BufferedStream>,
                                                        define_buffered<true, false>};
const BuiltinType<BufferedWriter, Buffered> writer_type{"_io.BufferedWriter", type_for<BufferedStream>,
                                                        define_buffered<false, true>};
const BuiltinType<BufferedRandom, Buffered> random_type{"_io.BufferedRandom", type_for<BufferedStream>,
                                                        define_buffered<true, true>};

struct Pair : Stream {
    void visit(Visitor& visit) {
        visit(reader);
        visit(writer);
    }

    Ref<> reader = none;
    Ref<> writer = none;
};

template <Ref<> Pair::*side, NameLiteral name>
void forward_to(TypeBuilder& type, std::string_view declaration) {
    type.method(declaration, [](Context& cx, Pair& self, const Args& args) -> New<> {
        return call_with(cx, TRY(get_attribute(cx, self.*side, operator""_name<name>())), args);
    });
}

const BuiltinType<Pair> pair_type{
    "_io.BufferedRWPair", type_for<BufferedStream>, [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<Pair>();
        type.method("__init__(reader, writer, buffer_size=8192, /)",
                    [](Context& cx, Pair& self, Value reader, Value writer, Value size) -> Status {
                        self.reader = TRY(call(cx, type_for<BufferedReader>, reader, size));
                        self.writer = TRY(call(cx, type_for<BufferedWriter>, writer, size));
                        return ok;
                    });
        forward_to<&Pair::reader, "read">(type, "read(*args)");
        forward_to<&Pair::reader, "read1">(type, "read1(*args)");
        forward_to<&Pair::reader, "readline">(type, "readline(*args)");
        forward_to<&Pair::reader, "peek">(type, "peek(*args)");
        forward_to<&Pair::reader, "readable">(type, "readable(*args)");
        forward_to<&Pair::writer, "write">(type, "write(*args)");
        forward_to<&Pair::writer, "flush">(type, "flush(*args)");
        forward_to<&Pair::writer, "writable">(type, "writable(*args)");
        type.method("isatty()", [](Context& cx, Pair& self) -> New<> {
            Ref<> answer = TRY(call_method(cx, Ref<>(self.writer), "isatty"_name));
            return answer != false_value ? New<>(answer) : call_method(cx, Ref<>(self.reader), "isatty"_name);
        });
        type.property("closed", [](Context& cx, Pair& self) { return get_attribute(cx, self.writer, "closed"_name); });
        type.method("close()", [](Context& cx, Pair& self) -> New<> {
            New<> written = call_method(cx, self.writer, "close"_name);
            const ErrorAside aside(cx);
            TRY(call_method(cx, self.reader, "close"_name));
            return written;
        });
    }};

const BuiltinModule io_module{
    "_io", [](ModuleBuilder& module) { module.add_types<BufferedReader, BufferedWriter, BufferedRandom, Pair>(); }};

}  // namespace
}  // namespace skerry::py
