// io.BufferedReader, BufferedWriter and BufferedRandom. At most one of the two buffers holds anything.
#include <cerrno>
#include <cstdio>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/core/attributes.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

constexpr Size largest_read = 1 << 24;
// A buffer grows as it is used, but one that could not fit in an address space is refused at once.
constexpr Size largest_capacity = Size{1} << 47;

struct Buffered : Stream {
    void visit(Visitor& visit) { visit(raw); }
    [[nodiscard]] std::string_view unread() const {
        return ahead.empty() ? std::string_view() : ahead->view().substr(taken);
    }

    Ref<> raw;  // empty before `__init__` and after `detach`
    Size capacity = 0;
    Ref<Bytes> ahead;  // the last piece read from `raw`
    Size taken = 0;    // how much of it has been handed out
    Vector<char> unwritten;
    TaskLock lock;
    const Context* user = nullptr;  // who holds `lock`
};

New<> raw_of(Context& cx, Value self) {
    const auto& stream = self.as<Buffered>();
    if (!stream.raw.empty()) return stream.raw;
    if (stream.capacity > 0) return raise<ValueError>(cx, "raw stream has been detached");
    return raise<ValueError>(cx, "I/O operation on uninitialized object");
}

Status require(Context& cx, Value raw, Str& ability) {
    const bool is_able = TRY(has_ability(cx, raw, ability));
    if (is_able) return ok;
    const Ref<Str> message = TRY(format_str(cx, "File or stream is not {}.", ability));
    return raise_unsupported(cx, message->latin1());
}

Status check_raw_is_open(Context& cx, Buffered& self) {
    if (is_open_raw_file(self.raw)) return ok;
    const Ref<> raw = TRY(raw_of(cx, self));
    return check_open(cx, raw);
}

template <auto operation, class... Parameters>
New<> if_open(Context& cx, Buffered& self, const Parameters&... parameters) {
    TRY(check_raw_is_open(cx, self));
    return to_python(cx, operation(cx, self, parameters...));
}

template <class Action>
New<> with_lock(Context& cx, Buffered& self, Action action) {
    if (self.user == &cx) return raise<RuntimeError>(cx, "reentrant call inside {}", type_name(self));
    TRY(self.lock.acquire(cx));
    self.user = &cx;
    New<> result = action();
    self.user = nullptr;
    self.lock.release();
    return result;
}

// Runs `operation(cx, self, ...)` on an open stream, for one task at a time.
template <auto operation, class... Parameters>
New<> locked(Context& cx, Buffered& self, Parameters... parameters) {
    return with_lock(cx, self, [&] { return if_open<operation>(cx, self, parameters...); });
}

Raised raise_blocked(Context& cx, Size written) {
    Str& message = "write could not complete without blocking"_name;
    const Ref<> error = TRY(call(cx, type_for<BlockingIOError>, Value::small(EAGAIN), message, Value::small(written)));
    return raise_object(cx, error);
}

// The count that a raw stream's `method` gave, which was to move at most `most` bytes.
Result<Size> checked_count(Context& cx, const char* method, Value answer, Size most) {
    const Size count = TRY(to_int64(cx, answer));
    if (count >= 0 && count <= most) return count;
    return raise<OSError>(cx, "raw {}() returned invalid length {} (should have been between 0 and {})", method, count,
                          most);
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
        const Size count = TRY(checked_count(cx, "write", answer, bytes->size));
        forget_written(self, count);
    }
    return true;
}

Status write_out(Context& cx, Buffered& self) {
    const bool is_written = TRY(try_to_write_out(cx, self));
    if (!is_written) return raise_blocked(cx, 0);
    return ok;
}

// Moves the raw stream back to where the reader has got.
Status give_back_unread(Context& cx, Buffered& self) {
    const Size unread = std::ssize(self.unread());
    if (unread > 0) TRY(call_method(cx, self.raw, "seek"_name, Value::small(-unread), Value::small(SEEK_CUR)));
    self.ahead.reset();
    return ok;
}

Raised raise_for_wrong_count(Context& cx, Value answer) {
    static_cast<void>(to_index(cx, answer));
    const Ref<> cause = take_error(cx);
    const Ref<> error = TRY(call(cx, type_for<OSError>, "raw readinto() failed"_name));
    TRY(set_attribute(cx, error, "__cause__"_name, cause));
    return raise_object(cx, error);
}

// Any object with `readinto` serves, and a FileIO is spared the copy. None if it would block.
New<> read_from_raw(Context& cx, Value raw, Size size) {
    if (is_exactly<RawFile>(raw)) return call_method(cx, raw, "read"_name, Value::small(size));
    const Ref<> room = TRY(call(cx, type_for<ByteArray>, Value::small(size)));
    const Ref<> view = TRY(make_memory_view(cx, room));
    const Ref<> answer = TRY(call_method(cx, raw, "readinto"_name, view));
    if (answer.is_none()) return none;
    if (!has_index(answer)) return raise_for_wrong_count(cx, answer);
    const Size count = TRY(checked_count(cx, "readinto", answer, size));
    return make_bytes(cx, room.as<ByteArray>().view().substr(0, count));
}

// Reads once if nothing is unread. False if that would block; at the end, nothing is unread afterwards.
Result<bool> fill(Context& cx, Buffered& self, Size wanted) {
    if (!self.unread().empty()) return true;
    TRY(check_interrupts(cx));  // a line may be endless
    TRY(write_out(cx, self));
    const Size size = smaller(larger(wanted, self.capacity), largest_read);
    const Ref<> bytes = TRY(read_from_raw(cx, self.raw, size));
    self.ahead = cast<Bytes>(bytes);
    self.taken = 0;
    return !self.ahead.empty();
}

enum class Until : std::uint8_t { size, line_end, first_read };

// How much to ask of the raw stream, if that is more than a buffer's worth. With no limit, the reads double.
template <Until until>
Size size_to_fetch(Size limit, Size gathered) {
    if (until == Until::line_end) return 0;
    return limit == unlimited ? gathered : limit - gathered;
}

// Takes pieces of the buffer, filling it between them. An answer that is all in one piece is copied only once.
template <Until until>
New<> gather(Context& cx, Buffered& self, Size limit) {
    Vector<char> gathered;
    bool is_done = limit == 0;
    while (!is_done) {
        const Size wanted = size_to_fetch<until>(limit, gathered.size());
        const bool would_block = !TRY(fill(cx, self, wanted));
        if (until == Until::size && would_block && gathered.empty()) return none;
        const Size room = limit - gathered.size();
        std::string_view piece = self.unread().substr(0, room);
        const std::size_t line_end = until == Until::line_end ? piece.find('\n') : std::string_view::npos;
        const bool ends_line = line_end != std::string_view::npos;
        if (ends_line) piece = piece.substr(0, line_end + 1);
        self.taken += std::ssize(piece);
        is_done = piece.empty() || until == Until::first_read || ends_line || std::ssize(piece) == room;
        if (is_done && gathered.empty()) return make_bytes(cx, piece);
        TRY(gathered.append(cx, piece.data(), std::ssize(piece)));
    }
    return make_bytes(cx, {gathered.begin(), gathered.end()});
}

template <Until until>
New<> read_until(Context& cx, Buffered& self, Optional<Size> size) {
    return gather<until>(cx, self, limit_from(size));
}

New<> read(Context& cx, Buffered& self, Optional<Size> size) {
    if (size.value_or(-1) < -1) return raise<ValueError>(cx, "read length must be non-negative or -1");
    const Size limit = limit_from(size);
    // A FileIO knows how much is left, and reads it straight into the result.
    if (limit == unlimited && self.unread().empty() && is_exactly<RawFile>(self.raw)) {
        TRY(write_out(cx, self));
        return call_method(cx, self.raw, "readall"_name);
    }
    return gather<Until::size>(cx, self, limit);
}

Size copy_unread(Buffered& self, char* target, Size room) {
    const auto count = static_cast<Size>(self.unread().copy(target, room));
    self.taken += count;
    return count;
}

// With `once`, it reads from the raw stream at most once, and after a start from the buffer only if much is wanted.
template <bool once>
New<> read_into(Context& cx, Buffered& self, const WritableBuffer& target) {
    Size filled = copy_unread(self, target.data(), target.size());
    const bool has_enough = once && filled > 0 && target.size() - filled <= self.capacity;
    while (filled < target.size() && !has_enough) {
        const bool would_block = !TRY(fill(cx, self, target.size() - filled));
        if (would_block && filled == 0) return none;
        const Size count = copy_unread(self, target.data() + filled, target.size() - filled);
        filled += count;
        if (count == 0 || once) break;
    }
    return make_int(cx, filled);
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
    if (is<BufferedRandom>(self)) return give_back_unread(cx, self);
    return ok;
}

Result<Size> checked_position(Context& cx, Value answer) {
    const Size position = TRY(to_int64(cx, answer));
    if (position < 0) return raise<OSError>(cx, "Raw stream returned invalid position {}", position);
    return position;
}

Result<Size> tell(Context& cx, Buffered& self) {
    const Ref<> answer = TRY(call_method(cx, self.raw, "tell"_name));
    const Size raw_position = TRY(checked_position(cx, answer));
    return raw_position - std::ssize(self.unread()) + self.unwritten.size();
}

Result<Size> seek(Context& cx, Buffered& self, Size offset, int whence) {
    if (whence < SEEK_SET || whence > SEEK_HOLE) return raise<ValueError>(cx, "whence value {} unsupported", whence);
    TRY(require(cx, self.raw, "seekable"_name));
    TRY(write_out(cx, self));
    // The raw stream is ahead of the reader.
    if (whence == SEEK_CUR) offset -= std::ssize(self.unread());
    const Ref<> target = TRY(make_int(cx, offset));
    const Ref<> answer = TRY(call_method(cx, self.raw, "seek"_name, target, Value::small(whence)));
    self.ahead.reset();
    return checked_position(cx, answer);
}

New<> truncate(Context& cx, Buffered& self, Value size) {
    if (is<BufferedReader>(self)) return raise_unsupported(cx, "truncate");
    TRY(flush(cx, self));
    return call_method(cx, self.raw, "truncate"_name, size);
}

// The lock is held while the raw stream closes, or another task's write could still be taken, and then lost.
Status close_buffered(Context& cx, Buffered& self) {
    const Ref<> raw = TRY(raw_of(cx, self));
    const Ref<> closed = TRY(get_attribute(cx, raw, "closed"_name));
    if (TRY(is_true(cx, closed))) return ok;
    const auto flush_all = [&] { return call_method(cx, self, "flush"_name); };
    const auto close_raw = [&] { return call_method(cx, raw, "close"_name); };
    // The flush has waited for the lock once. If that wait was cancelled, there must not be another.
    const auto close_in_turn = [&] { return self.lock.held() ? close_raw() : with_lock(cx, self, close_raw); };
    return do_both(cx, flush_all, close_in_turn);
}

New<> detach(Context& cx, Buffered& self) {
    TRY(flush(cx, self));
    return std::move(self.raw);
}

template <bool reads, bool writes>
Status initialize(Context& cx, Buffered& self, Value raw, Size capacity) {
    if (self.lock.held()) return raise<RuntimeError>(cx, "{} is in use", type_name(self));
    self.capacity = 0;
    self.raw.reset();
    if (reads && writes) TRY(require(cx, raw, "seekable"_name));
    if (reads) TRY(require(cx, raw, "readable"_name));
    if (writes) TRY(require(cx, raw, "writable"_name));
    if (capacity <= 0) return raise<ValueError>(cx, "buffer size must be strictly positive");
    if (capacity > largest_capacity) return raise_no_memory(cx);
    if (self.lock.held()) return raise<RuntimeError>(cx, "{} is in use", type_name(self));
    self.ahead.reset();
    self.unwritten.clear();
    self.raw = raw;
    self.capacity = capacity;
    return ok;
}

New<Str> represent(Context& cx, Value self) {
    const Ref<> name = TRY(attribute_to_show(cx, self, "name"_name));
    if (name.empty()) return format_str(cx, "<{}>", type_name(self));
    return format_str(cx, "<{} name={}>", type_name(self), Repr{name});
}

New<> warn_if_open(Context& cx, Buffered& self, Value source) {
    if (!is<RawFile>(self.raw)) return none;
    return call_method(cx, self.raw, "_dealloc_warn"_name, source);
}

void define_reading(TypeBuilder& type) {
    type.method("readable()", ask_inner<raw_of, "readable">);
    type.method("read(size=-1, /)", locked<read, Optional<Size>>);
    type.method("read1(size=-1, /)", locked<read_until<Until::first_read>, Optional<Size>>);
    type.method("readline(size=-1, /)", locked<read_until<Until::line_end>, Optional<Size>>);
    type.slots.next = next_line_directly<Buffered, locked<read_until<Until::line_end>, Optional<Size>>>;
    type.method("readinto(buffer, /)", locked<read_into<false>, const WritableBuffer&>);
    type.method("readinto1(buffer, /)", locked<read_into<true>, const WritableBuffer&>);
    type.method("peek(size=0, /)", locked<peek, Size>);
}

void define_writing(TypeBuilder& type) {
    type.method("writable()", ask_inner<raw_of, "writable">);
    type.method("write(buffer, /)", locked<write, const Buffer&>);
}

template <bool reads, bool writes>
void define_buffered(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Buffered>();
    type.method("__init__(raw, buffer_size=8192)", initialize<reads, writes>);
    type.slots.repr = represent;
    type.method("flush()", locked<flush>);
    type.method("tell()", locked<tell>);
    type.method("seek(target, whence=0, /)", locked<seek, Size, int>);
    type.method("truncate(pos=None, /)", locked<truncate, Value>);
    type.method("close()", close_buffered);
    type.method("detach()", locked<detach>);
    type.method("_dealloc_warn(source, /)", warn_if_open);
    type.method("fileno()", ask_inner<raw_of, "fileno">);
    type.method("isatty()", ask_inner<raw_of, "isatty">);
    type.method("seekable()", ask_inner<raw_of, "seekable">);
    type.field("raw", &Buffered::raw);
    type.property("closed", attribute_of_inner<raw_of, "closed">);
    type.property("name", attribute_of_inner<raw_of, "name">);
    type.property("mode", attribute_of_inner<raw_of, "mode">);
    if (writes) define_writing(type);
    if (reads) define_reading(type);
}

void define_module(ModuleBuilder& module) { module.add_types<BufferedReader, BufferedWriter, BufferedRandom>(); }

const BuiltinType<BufferedReader, Buffered> reader_type{"_io.BufferedReader", type_for<BufferedStream>,
                                                        define_buffered<true, false>};
const BuiltinType<BufferedWriter, Buffered> writer_type{"_io.BufferedWriter", type_for<BufferedStream>,
                                                        define_buffered<false, true>};
const BuiltinType<BufferedRandom, Buffered> random_type{"_io.BufferedRandom", type_for<BufferedStream>,
                                                        define_buffered<true, true>};
const BuiltinModule io_module{"_io", define_module};

}  // namespace

bool is_open_buffered_file(Value stream) {
    const bool is_buffered =
        is_exactly<BufferedReader>(stream) || is_exactly<BufferedWriter>(stream) || is_exactly<BufferedRandom>(stream);
    return is_buffered && is_open_raw_file(stream.as<Buffered>().raw);
}

Result<bool> try_to_buffer(Context& cx, Value stream, std::string_view bytes) {
    if (!is_exactly<BufferedWriter>(stream)) return false;
    auto& self = stream.as<Buffered>();
    const bool may_have_own_write = attribute_word(self) != nullptr;
    const bool fits = self.unwritten.size() + std::ssize(bytes) <= self.capacity;
    if (may_have_own_write || !fits || self.lock.held() || !is_open_raw_file(self.raw)) return false;
    TRY(self.unwritten.append(cx, bytes.data(), std::ssize(bytes)));
    return true;
}

}  // namespace skerry::py
