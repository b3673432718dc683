// io.BytesIO and io.StringIO.
#include <cstdio>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

// Both keep their contents in a bytearray, in which a character takes four bytes. A BytesIO may instead hold the bytes
// that it was given or has given out, and then copies them before it next changes. Long bytes that are written at
// its end are only held, until something else is done: so collecting pieces for `getvalue` copies each just once.
struct Memory : Stream {
    [[nodiscard]] bool is_open() const { return !contents.empty(); }
    [[nodiscard]] std::string_view view() const { return shared.empty() ? contents->view() : shared->view(); }

    // These are in no cycle. The collector is shown them so that it can weigh garbage.
    void visit(Visitor& visit) {
        visit.trace(contents);
        visit.trace(shared);
        for (const Ref<Bytes>& piece : held) visit.trace(piece);
    }

    Ref<ByteArray> contents;  // null once closed, and of no length while `shared` stands for it
    Ref<Bytes> shared;
    Vector<Ref<Bytes>> held;  // these follow `view()`, and if there are any, the position is at their end
    Size position = 0;        // in items
    Ref<Str> newline;         // of a StringIO; empty for None
    Newlines newlines;
};
struct BytesMemory;
struct TextMemory;

constexpr Size character_size = sizeof(char32_t);

bool is_text(const Memory& self) { return self.type->native == &type_for<TextMemory>; }
Size item_size(const Memory& self) { return is_text(self) ? character_size : 1; }

Status check_not_exported(Context& cx, const Memory& self) {
    if (!self.is_open() || self.contents->exports == 0) return ok;
    return raise<BufferError>(cx, "Existing exports of data: object cannot be re-sized");
}

// Makes the contents its own, or as many of them as are to stay.
Status unshare(Context& cx, Memory& self, std::size_t kept = std::string_view::npos) {
    if (self.shared.empty()) return ok;
    TRY(self.contents->append(cx, self.shared->view().substr(0, kept)));
    self.shared.reset();
    return ok;
}

// Joins the held pieces to the contents.
Status settle(Context& cx, Memory& self) {
    const std::string_view before = self.view();
    // Making new bytes only when they are at least twice as long keeps the cost of many rounds linear.
    const bool makes_bytes = self.position >= 2 * std::ssize(before);
    char* target = nullptr;
    if (makes_bytes) {
        const Ref<Bytes> joined = TRY(allocate_bytes(cx, self.position));
        before.copy(joined->data, before.size());
        self.contents = TRY(make<ByteArray>(cx));
        self.shared = joined;
        target = joined->data + before.size();
    } else {
        TRY(unshare(cx, self));
        TRY(self.contents->resize(cx, self.position));
        target = self.contents->data + before.size();
    }
    for (const Ref<Bytes>& piece : self.held) target += piece->view().copy(target, piece->size);
    self.held.clear();
    return ok;
}

// Whatever reads or changes the contents calls this first.
Result<Size> length_of_open(Context& cx, Memory& self) {
    if (!self.is_open()) return raise_closed(cx);
    if (!self.held.empty()) TRY(settle(cx, self));
    const Size size = std::ssize(self.view());
    return is_text(self) ? size / character_size : size;
}

New<> items_between(Context& cx, const Memory& self, Size start, Size stop) {
    if (!self.shared.empty() && stop - start == self.shared->size) return Value(self.shared);
    const char* first = self.view().data() + start * item_size(self);
    if (is_text(self)) return make_str(cx, first, stop - start, character_size);
    return make_bytes(cx, {first, first + stop - start});
}

// The end of the line that starts at the position, or `stop` if that comes first.
Size line_end(const Memory& self, Size stop) {
    if (!is_text(self)) {
        const std::size_t found = self.view().substr(0, stop).find('\n', self.position);
        return found == std::string_view::npos ? stop : static_cast<Size>(found) + 1;
    }
    // The characters are laid out as those of the widest str are, so they can be searched as one.
    StrFields view{};
    view.data = self.contents->data;
    view.length = stop;
    view.width = character_size;
    const Size found = find_line_end(static_cast<const Str&>(view), self.position, self.newline.get());
    return found < 0 ? stop : smaller(found, stop);
}

template <bool one_line>
New<> read(Context& cx, Memory& self, Optional<Size> size) {
    const Size length = TRY(length_of_open(cx, self));
    if (self.position >= length) return items_between(cx, self, 0, 0);
    const Size start = self.position;
    Size stop = start + smaller(limit_from(size), length - start);
    if (one_line) stop = line_end(self, stop);
    self.position = stop;
    return items_between(cx, self, start, stop);
}

// The target may be a view of these very contents.
Result<Size> read_into(Context& cx, Memory& self, const WritableBuffer& target) {
    const Size length = TRY(length_of_open(cx, self));
    const Size count = smaller(target.size(), length - self.position);
    if (count <= 0) return 0;
    std::memmove(target.data(), self.view().data() + self.position, count);
    self.position += count;
    return count;
}

// Gives the place for `count` items at the position, which moves past them. A gap before it is filled with zeros.
Result<char*> make_room(Context& cx, Memory& self, Size count) {
    constexpr Size furthest_position = INT64_MAX / 8;  // so that the sizes below cannot overflow
    const Size length = TRY(length_of_open(cx, self));
    const Size unit = item_size(self);
    ByteArray& contents = *self.contents;
    TRY(check_not_exported(cx, self));
    if (self.position > furthest_position) return raise<OverflowError>(cx, "new buffer size too large");
    if (count == 0) return contents.data;
    TRY(unshare(cx, self));
    const Size start = self.position;
    const Size stop = start + count;
    if (stop > length) {
        TRY(contents.resize(cx, (stop + 1) * unit));  // a zero item may be read past the end
        if (start > length) std::memset(contents.data + length * unit, 0, (start - length) * unit);
        contents.data[stop * unit] = 0;
        if (unit > 1) std::memset(contents.data + stop * unit, 0, character_size);
        contents.size -= unit;
    }
    self.position = stop;
    return contents.data + start * unit;
}

Result<Size> copy_in(Context& cx, Memory& self, std::string_view bytes) {
    char* const place = TRY(make_room(cx, self, std::ssize(bytes)));
    bytes.copy(place, bytes.size());
    return std::ssize(bytes);
}

Result<Size> write_bytes(Context& cx, Memory& self, Value source) {
    if (!is_exactly<Bytes>(source)) {
        const Buffer bytes = TRY(Buffer::of(cx, source));
        return copy_in(cx, self, bytes.view());
    }
    constexpr Size worth_holding = 512;
    Bytes& piece = source.as<Bytes>();
    const bool may_hold = piece.size >= worth_holding && self.is_open() && self.contents->exports == 0;
    const bool holds = may_hold && (!self.held.empty() || self.position == std::ssize(self.view()));
    if (!holds) return copy_in(cx, self, piece.view());
    TRY(self.held.push(cx, piece));
    self.position += piece.size;
    return piece.size;
}

// A StringIO translates as it is written to, and not as it is read.
New<> translate_endings(Context& cx, Memory& self, Str& text) {
    if (takes_any_ending(self.newline)) return self.newlines.process(cx, text, self.newline.empty(), true);
    if (self.newline->equals("\n")) return text;
    return with_line_ending(cx, text, *self.newline);
}

Result<Size> write_text(Context& cx, Memory& self, Value given) {
    if (!is<Str>(given)) return raise<TypeError>(cx, "string argument expected, got '{}'", type_name(given));
    const Ref<> translated = TRY(translate_endings(cx, self, given.as<Str>()));
    const Str& text = translated.as<Str>();
    char* const place = TRY(make_room(cx, self, text.length));
    copy_characters(place, character_size, text.data, text.width, text.length);
    return given.as<Str>().length;
}

Result<Size> seek(Context& cx, Memory& self, Size offset, int whence) {
    const Size length = TRY(length_of_open(cx, self));
    TRY(check_whence(cx, whence));
    if (whence == SEEK_SET && offset < 0) return raise<ValueError>(cx, "negative seek value {}", offset);
    if (whence != SEEK_SET && offset != 0 && is_text(self))
        return raise<OSError>(cx, "Can't do nonzero cur-relative seeks");
    Size origin = 0;
    if (whence == SEEK_CUR) origin = self.position;
    if (whence == SEEK_END) origin = length;
    Size target = 0;
    if (__builtin_add_overflow(origin, offset, &target)) return raise<OverflowError>(cx, "new position too large");
    self.position = larger(target, 0);
    return self.position;
}

// A long value takes the place of the contents, so that the memory is not held twice.
New<> value_of(Context& cx, Memory& self) {
    const Size length = TRY(length_of_open(cx, self));
    Ref<> value = TRY(items_between(cx, self, 0, length));
    constexpr Size worth_sharing = 1024;
    const bool may_share = !is_text(self) && self.shared.empty() && self.contents->exports == 0;
    if (may_share && length >= worth_sharing) {
        self.contents = TRY(make<ByteArray>(cx));
        self.shared = value.as<Bytes>();
    }
    return value;
}

Status start_afresh(Context& cx, Memory& self) {
    self.contents = TRY(make<ByteArray>(cx));
    self.shared.reset();
    self.held.clear();
    self.position = 0;
    return ok;
}

Status start_with_bytes(Context& cx, Memory& self, Value initial) {
    TRY(start_afresh(cx, self));
    if (is_exactly<Bytes>(initial)) {
        self.shared = initial.as<Bytes>();
    } else if (!initial.is_none()) {
        TRY(write_bytes(cx, self, initial));
    }
    self.position = 0;
    return ok;
}

Status start_with_text(Context& cx, Memory& self, Str* initial, Str* newline) {
    TRY(check_newline_argument(cx, newline));
    TRY(start_afresh(cx, self));
    self.newline = newline;
    if (initial != nullptr) TRY(write_text(cx, self, initial));
    self.position = 0;
    return ok;
}

Result<Size> truncate(Context& cx, Memory& self, Optional<Size> given) {
    const Size length = TRY(length_of_open(cx, self));
    const Size size = given.value_or(self.position);
    if (size < 0) return raise<ValueError>(cx, "negative size value {}", size);
    if (size >= length) return size;
    TRY(check_not_exported(cx, self));
    TRY(unshare(cx, self, size));
    ByteArray& contents = *self.contents;
    const Size unit = item_size(self);
    TRY(contents.resize(cx, (size + 1) * unit));  // a zero item may be read past the end
    contents.size -= unit;
    std::memset(contents.data + contents.size, 0, unit);
    return size;
}

New<> view_of_contents(Context& cx, Memory& self) {
    TRY(length_of_open(cx, self));
    TRY(unshare(cx, self));
    return make_memory_view(cx, self.contents);
}

New<> create(Context& cx, Type& type, const Args& /*args*/) {
    Ref<Memory> made = TRY(make_as<Memory>(cx, type));
    made->contents = TRY(make<ByteArray>(cx));
    return made;
}

// As in CPython, a closed StringIO may still be flushed.
Status flush(Context& cx, Memory& self) {
    if (!self.is_open() && !is_text(self)) return raise_closed(cx);
    return ok;
}

Status close_memory(Context& cx, Memory& self) {
    TRY(check_not_exported(cx, self));
    self.contents.reset();
    self.held.clear();
    self.shared.reset();
    return ok;
}

Result<bool> is_able(Context& cx, Memory& self) {
    if (!self.is_open()) return raise_closed(cx);
    return true;
}

// The state is the value, the `newline` argument if it is text, the position, and the attributes or None.
New<> get_state(Context& cx, Memory& self) {
    const Ref<Dict> own = TRY(copy_own_attributes(cx, self));
    const Value attributes = own->size > 0 ? Value(own) : none;
    const Ref<> value = TRY(value_of(cx, self));
    if (is_text(self)) return pack(cx, value, self.newline, self.position, attributes);
    return pack(cx, value, self.position, attributes);
}

Status restore_text(Context& cx, Memory& self, Value text, Value newline) {
    if (!is<Str>(newline) && !newline.is_none()) return raise<TypeError>(cx, "newline must be str or None");
    TRY(check_newline_argument(cx, cast<Str>(newline)));
    TRY(start_afresh(cx, self));
    self.newline = "\n"_name;  // the text has been translated once already
    TRY(write_text(cx, self, text));
    self.newline = cast<Str>(newline);
    return ok;
}

Status set_state(Context& cx, Memory& self, Tuple& state) {
    if (!self.is_open()) return raise_closed(cx);
    const Size size = is_text(self) ? 4 : 3;
    if (state.size < size)
        return raise<TypeError>(cx, "{}.__setstate__ argument should be {}-tuple", type_name(self), size);
    if (is_text(self)) {
        TRY(restore_text(cx, self, state[0], state[1]));
    } else {
        TRY(start_afresh(cx, self));
        TRY(write_bytes(cx, self, state[0]));
    }
    const Size position = TRY(to_int64(cx, state[size - 2]));
    TRY(seek(cx, self, position, SEEK_SET));
    const Value attributes = state[size - 1];
    if (attributes.is_none()) return ok;
    const Ref<Dict> own = TRY(instance_dict(cx, self));
    return own->update(cx, attributes);
}

void define_memory(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", create);
    type.method("read(size=-1, /)", read<false>);
    type.method("readline(size=-1, /)", read<true>);
    type.slots.next = next_line_directly<Memory, read<true>>;
    type.method("seek(pos, whence=0, /)", seek);
    type.method("getvalue()", value_of);
    type.method("tell()", [](Context& cx, Memory& self) { return seek(cx, self, 0, SEEK_CUR); });
    type.method("flush()", flush);
    type.method("close()", close_memory);
    type.property("closed", [](Context&, Memory& self) { return !self.is_open(); });
    type.method("readable()", is_able);
    type.method("writable()", is_able);
    type.method("seekable()", is_able);
    type.method("truncate(size=None, /)", truncate);
    type.method("__getnewargs__()", [](Context&, Value) { return &empty_tuple(); });
    type.method("__getstate__()", get_state);
    type.method("__setstate__(state, /)", set_state);
}

void define_bytes(TypeBuilder& type) {
    define_memory(type);
    type.method("__init__(initial_bytes=None)", start_with_bytes);
    type.method("write(b, /)", write_bytes);
    type.method("read1(size=-1, /)", read<false>);
    type.method("readinto(buffer, /)", read_into);
    type.method("getbuffer()", view_of_contents);
}

void define_text(TypeBuilder& type) {
    define_memory(type);
    type.method("__init__(initial_value='', newline='\\n')", start_with_text);
    type.method("write(s, /)", write_text);
    type.property("newlines", [](Context& cx, Memory& self) { return self.newlines.seen_so_far(cx); });
    type.constant("line_buffering", false);
}

const BuiltinType<BytesMemory, Memory> bytes_type{"_io.BytesIO", type_for<BufferedStream>, define_bytes};
const BuiltinType<TextMemory, Memory> text_type{"_io.StringIO", type_for<TextStream>, define_text};
const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_types<BytesMemory, TextMemory>(); }};

}  // namespace
}  // namespace skerry::py
