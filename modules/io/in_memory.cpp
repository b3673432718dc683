// io.BytesIO and io.StringIO.
#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

// Both keep their contents in a bytearray, in which a character takes four bytes. A BytesIO may instead hold the bytes
// that it was given or has given out, and then copies them before it next changes.
struct Memory : Stream {
    [[nodiscard]] bool is_open() const { return !contents.empty(); }
    [[nodiscard]] std::string_view view() const { return shared.empty() ? contents->view() : shared->view(); }

    // These are in no cycle. The collector is shown them so that it can weigh garbage.
    void visit(Visitor& visit) {
        visit.trace(contents);
        visit.trace(shared);
    }

    Ref<ByteArray> contents;  // null once closed, and of no length while `shared` stands for it
    Ref<Bytes> shared;
    Size position = 0;  // in items
    Ref<Str> newline;   // of a StringIO; empty for None
    Newlines newlines;
};
struct BytesMemory;
struct TextMemory;

Size item_size(const Memory& self) { return self.type->native == &type_for<TextMemory> ? 4 : 1; }

Result<Size> length_of_open(Context& cx, const Memory& self) {
    if (!self.is_open()) return raise_closed(cx);
    return static_cast<Size>(self.view().size()) / item_size(self);
}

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

New<> items_between(Context& cx, const Memory& self, Size start, Size stop) {
    if (!self.shared.empty() && stop - start == self.shared->size) return Value(self.shared);
    const char* first = self.view().data() + start * item_size(self);
    if (item_size(self) == 1) return make_bytes(cx, {first, first + stop - start});
    return make_str(cx, first, stop - start, 4);
}

Size line_end(const Memory& self, Size stop) {
    if (item_size(self) == 1) {
        const std::size_t found = self.view().substr(0, stop).find('\n', self.position);
        return found == std::string_view::npos ? stop : static_cast<Size>(found) + 1;
    }
    StrFields view{};
    view.data = self.contents->data;
    view.length = stop;
    view.width = 4;
    const Size found = find_line_end(static_cast<const Str&>(view), self.position, self.newline.get());
    return found < 0 ? stop : smaller(found, stop);
}

template <bool one_line>
New<> read(Context& cx, Memory& self, Optional<Size> size) {
    const Size length = TRY(length_of_open(cx, self));
    if (self.position >= length) return items_between(cx, self, 0, 0);
    Size stop = size.value_or(-1) < 0 ? length : self.position + smaller(size.value, length - self.position);
    if (one_line) stop = line_end(self, stop);
    return items_between(cx, self, std::exchange(self.position, stop), stop);
}

// Gives the place for `count` items at the position, which moves past them.
Result<char*> make_room(Context& cx, Memory& self, Size count) {
    const Size length = TRY(length_of_open(cx, self)), unit = item_size(self);
    ByteArray& contents = *self.contents;
    TRY(check_not_exported(cx, self));
    if (self.position > INT64_MAX / 8) return raise<OverflowError>(cx, "new buffer size too large");
    if (count > 0) TRY(unshare(cx, self));
    if (count > 0 && self.position + count > length) {
        TRY(contents.resize(cx, (self.position + count + 1) * unit));  // a zero item may be read past the end
        std::memset(contents.data + length * unit, 0, contents.size - length * unit);
        contents.size -= unit;
    }
    return contents.data + (count > 0 ? std::exchange(self.position, self.position + count) * unit : 0);
}

Result<Size> write_bytes(Context& cx, Memory& self, const Buffer& bytes) {
    return static_cast<Size>(bytes.view().copy(TRY(make_room(cx, self, bytes.size())), bytes.size()));
}

Result<Size> write_text(Context& cx, Memory& self, Value given) {
    if (!is<Str>(given)) return raise<TypeError>(cx, "string argument expected, got '{}'", type_name(given));
    Ref<> text = given;
    if (self.newline.empty() || self.newline->length == 0) {
        text = TRY(self.newlines.process(cx, given.as<Str>(), self.newline.empty(), true));
    } else if (!self.newline->equals("\n")) {
        text = TRY(call(cx, type_for<Str>.lookup(cx, "replace"_name), given, "\n"_name, self.newline));
    }
    copy_characters(TRY(make_room(cx, self, text.as<Str>().length)), 4, text.as<Str>().data, text.as<Str>().width,
                    text.as<Str>().length);
    return given.as<Str>().length;
}

Result<Size> seek(Context& cx, Memory& self, Size offset, int whence) {
    const Size length = TRY(length_of_open(cx, self));
    if (whence < 0 || whence > 2) return raise<ValueError>(cx, "invalid whence ({}, should be 0, 1 or 2)", whence);
    if (whence == 0 && offset < 0) return raise<ValueError>(cx, "negative seek value {}", offset);
    if (whence != 0 && offset != 0 && item_size(self) != 1)
        return raise<OSError>(cx, "Can't do nonzero cur-relative seeks");
    if (__builtin_add_overflow(offset, whence == 0 ? 0 : whence == 1 ? self.position : length, &offset))
        return raise<OverflowError>(cx, "new position too large");
    return self.position = larger(offset, 0);
}

New<> value_of(Context& cx, Memory& self) {
    const Size length = TRY(length_of_open(cx, self));
    Ref<> value = TRY(items_between(cx, self, 0, length));
    constexpr Size worth_sharing = 1024;
    const bool may_share = item_size(self) == 1 && self.shared.empty() && self.contents->exports == 0;
    if (may_share && length >= worth_sharing) {
        self.contents = TRY(make<ByteArray>(cx));
        self.shared = value.as<Bytes>();
    }
    return value;
}

Status start_afresh(Context& cx, Memory& self) {
    self.contents = TRY(make<ByteArray>(cx));
    self.shared.reset();
    self.position = 0;
    return ok;
}

Status start_with_bytes(Context& cx, Memory& self, Value initial) {
    TRY(start_afresh(cx, self));
    if (is_exactly<Bytes>(initial)) {
        self.shared = initial.as<Bytes>();
    } else if (!initial.is_none()) {
        TRY(write_bytes(cx, self, TRY(Buffer::of(cx, initial))));
    }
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
    if (!self.is_open()) return raise_closed(cx);
    TRY(unshare(cx, self));
    return make_memory_view(cx, self.contents);
}

void define_memory(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", [](Context& cx, Type& kind, const Args&) -> New<> {
        Ref<Memory> made = TRY(make_as<Memory>(cx, kind));
        made->contents = TRY(make<ByteArray>(cx));
        return made;
    });
    type.method("read(size=-1, /)", read<false>);
    type.method("readline(size=-1, /)", read<true>);
    type.method("seek(pos, whence=0, /)", seek);
    type.method("getvalue()", value_of);
    type.method("tell()", [](Context& cx, Memory& self) { return seek(cx, self, 0, 1); });
    type.method("flush()", [](Context& cx, Memory& self) {
        return self.contents.empty() && item_size(self) == 1 ? raise_closed(cx) : ok;
    });
    type.method("close()", [](Context& cx, Memory& self) -> Status {
        TRY(check_not_exported(cx, self));
        self.contents.reset();
        self.shared.reset();
        return ok;
    });
    type.property("closed", [](Context&, Memory& self) { return self.contents.empty(); });
    for (const char* name : {"readable()", "writable()", "seekable()"})
        type.method(name, [](Context& cx, Memory& self) -> Result<bool> { return TRY(length_of_open(cx, self)) >= 0; });
    type.method("truncate(size=None, /)", truncate);
    type.method("__getnewargs__()", [](Context&, Value) { return &empty_tuple(); });
    type.method("__getstate__()", [](Context& cx, Memory& self) -> New<> {
        const Ref<Dict> own = TRY(copy_own_attributes(cx, self));
        const Value attributes = own->size > 0 ? Value(own) : none;
        return item_size(self) == 1 ? pack(cx, value_of(cx, self), self.position, attributes)
                                    : pack(cx, value_of(cx, self), self.newline, self.position, attributes);
    });
    type.method("__setstate__(state, /)", [](Context& cx, Memory& self, Tuple& state) -> Status {
        const bool is_text = item_size(self) != 1;
        const Size size = is_text ? 4 : 3;
        if (state.size < size)
            return raise<TypeError>(cx, "{}.__setstate__ argument should be {}-tuple", type_name(self), size);
        if (is_text && !is<Str>(state[1]) && !state[1].is_none())
            return raise<TypeError>(cx, "newline must be str or None");
        if (is_text) TRY(check_newline_argument(cx, cast<Str>(state[1])));
        TRY(start_afresh(cx, self));
        self.newline = "\n"_name;
        TRY(is_text ? write_text(cx, self, state[0]) : write_bytes(cx, self, TRY(Buffer::of(cx, state[0]))));
        self.newline = is_text ? cast<Str>(state[1]) : nullptr;
        TRY(seek(cx, self, TRY(to_int64(cx, state[size - 2])), 0));
        return state[size - 1].is_none() ? ok : TRY(instance_dict(cx, self))->update(cx, state[size - 1]);
    });
}

const BuiltinType<BytesMemory, Memory> bytes_type{"_io.BytesIO", type_for<BufferedStream>, [](TypeBuilder& type) {
                                                      define_memory(type);
                                                      type.method("__init__(initial_bytes=None)", start_with_bytes);
                                                      type.method("write(b, /)", write_bytes);
                                                      type.method("read1(size=-1, /)", read<false>);
                                                      type.method("getbuffer()", view_of_contents);
                                                  }};

const BuiltinType<TextMemory, Memory> text_type{
    "_io.StringIO", type_for<TextStream>, [](TypeBuilder& type) {
        define_memory(type);
        type.method("__init__(initial_value='', newline='\\n')",
                    [](Context& cx, Memory& self, Str* initial, Str* newline) -> Status {
                        TRY(check_newline_argument(cx, newline));
                        TRY(start_afresh(cx, self));
                        self.newline = newline;
                        if (initial != nullptr) TRY(write_text(cx, self, initial));
                        self.position = 0;
                        return ok;
                    });
        type.method("write(s, /)", write_text);
        type.property("newlines", [](Context& cx, Memory& self) { return self.newlines.seen_so_far(cx); });
        type.constant("line_buffering", false);
    }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_types<BytesMemory, TextMemory>(); }};

}  // namespace
}  // namespace skerry::py
