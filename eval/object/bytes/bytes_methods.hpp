// What bytes and bytearray share, for bytes.cpp and byte_array.cpp.
#pragma once

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/text/methods.hpp"
#include "eval/object/text/percent_format.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {

// How many values a byte can have, and so the size of a table for `translate`.
constexpr Size byte_values = 256;

// A byte as Python sees it, whether or not `char` is signed.
SKERRY_INLINE std::uint8_t unsigned_byte(char byte) { return static_cast<std::uint8_t>(byte); }

Result<char> to_byte(Context& cx, Value value, const char* complaint = "byte must be in range(0, 256)");
// The arguments of bytes() or bytearray().
New<Bytes> bytes_from_arguments(Context& cx, const char* callee, Value source, const char* encoding,
                                const char* errors);
// From a buffer or an iterable of ints.
New<Bytes> collect_bytes(Context& cx, Value source, const char* callee);
// A bytearray escapes a single quote even between double ones.
New<Str> repr_of_bytes(Context& cx, std::string_view bytes, bool always_escapes_quote = false);
New<Bytes> bytes_from_hex(Context& cx, const Str& text);
New<> compare_bytes(Context& cx, Value self, Value other, CompareOp op);
New<Bytes> make_byte_translation(Context& cx, const Buffer& from, const Buffer& to);

enum class CaseChange : std::uint8_t { lower, upper, swap, capitalize, title };

// The methods of `Struct`, which is Bytes or ByteArray. Those that str has too are in text::Methods, and the first
// members here are what that asks of a kind of text.
template <class Struct>
struct BytesKind {
    using Self = Struct;
    using Shared = text::Methods<BytesKind>;
    static constexpr const char* name = "bytes";
    static constexpr const char* piece_name = "subsection";

    static New<Self> allocate(Context& cx, Size size) {
        if constexpr (std::is_same_v<Self, Bytes>) {
            return allocate_bytes(cx, size);
        } else {
            return allocate_byte_array(cx, size);
        }
    }
    static bool accepts(Value value) { return has_buffer(value); }
    static Result<Buffer> operand(Context& cx, Value value) { return Buffer::of(cx, value); }
    static Result<Buffer> needle(Context& cx, Value value) {
        if (has_buffer(value)) return Buffer::of(cx, value);
        if (!has_index(value))
            return raise<TypeError>(cx, "argument should be integer or bytes-like object, not '{}'", type_name(value));
        const char byte = TRY(to_byte(cx, value));
        const Ref<Bytes> single = TRY(make_bytes(cx, {&byte, 1}));
        return Buffer::of(cx, single);
    }
    static Size size_of(const Buffer& buffer) { return buffer.size(); }
    static auto with_run(const Self& self, auto action) { return action(text::run_of(self.view())); }
    static auto with_runs(Context& /*cx*/, const Self& self, const Buffer& other, auto action) {
        return action(text::run_of(self.view()), text::run_of(other.view()));
    }

    static New<> from(Context& cx, text::ByteRun run) {
        Ref<Self> made = TRY(allocate(cx, run.size));
        text::copy_run(run, reinterpret_cast<std::uint8_t*>(made->data));
        return made;
    }
    static New<> part(Context& cx, Self& self, Size start, Size stop) {
        if (stop - start == self.size && is_exactly<Bytes>(self)) return self;
        return from(cx, text::run_of(self.view()).slice(start, stop));
    }
    static New<> padded(Context& cx, Self& self, Size kept, Size before, Size after, char32_t fill) {
        Ref<Self> made = TRY(allocate(cx, before + self.size + after));
        std::memset(made->data, static_cast<int>(fill), made->size);
        std::memcpy(made->data, self.data, kept);
        std::memcpy(made->data + kept + before, self.data + kept, self.size - kept);
        return made;
    }
    static Result<char32_t> fill_character(Context& cx, Value fill) {
        if (is<Bytes>(fill) || is<ByteArray>(fill)) {
            const Buffer given = TRY(Buffer::of(cx, fill));
            if (given.size() == 1) return static_cast<char32_t>(unsigned_byte(*given.data()));
        }
        return raise<TypeError>(cx, "argument 2 must be a byte string of length 1, not {}", type_name(fill));
    }
    static bool is_space(char32_t c) { return unicode::is_ascii_space(c); }
    static bool is_line_break(char32_t c) { return c == '\n' || c == '\r'; }
    static char case_of(char32_t c) {
        if (unicode::is_ascii_lower(c)) return 'l';
        return unicode::is_ascii_upper(c) ? 'u' : '\0';
    }

    static New<> subscript(Context& cx, Self& self, Value key) {
        constexpr bool is_bytes = std::is_same_v<Self, Bytes>;
        if (has_index(key)) {
            const Size given = TRY(to_subscript(cx, key));
            const Size index = TRY(fit_index(cx, given, self.size, is_bytes ? "index" : "bytearray index"));
            return Value::small(unsigned_byte(self.data[index]));
        }
        if (!is_exactly<Slice>(key)) {
            return raise<TypeError>(cx, "{} indices must be integers or slices, not {}",
                                    is_bytes ? "byte" : "bytearray", type_name(key));
        }
        SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
        const Size count = bounds.fit(self.size);
        if (bounds.step == 1) return part(cx, self, bounds.start, bounds.start + count);
        Ref<Self> made = TRY(allocate(cx, count));
        for (Size index = 0; index < count; ++index) made->data[index] = self.data[bounds.at(index)];
        return made;
    }

    static New<> concatenate(Context& cx, Self& self, Value other) {
        if (!has_buffer(other)) return raise<TypeError>(cx, "can't concat {} to {}", type_name(other), type_name(self));
        const Buffer tail = TRY(Buffer::of(cx, other));
        Ref<Self> made = TRY(allocate(cx, self.size + tail.size()));
        std::memcpy(made->data, self.data, self.size);
        std::memcpy(made->data + self.size, tail.data(), tail.size());
        return made;
    }

    static New<> repeat(Context& cx, Self& self, Size times) {
        if (times == 1) return part(cx, self, 0, self.size);
        const Size size = TRY(repeated_size(cx, self.size, times));
        Ref<Self> made = TRY(allocate(cx, size));
        text::fill_repeated(made->data, made->size, self.data, self.size);
        return made;
    }

    static Result<Size> joined_size(Context& cx, Size separator_size, const Tuple& pieces) {
        Size total = 0;
        for (Size index = 0; index < pieces.size; ++index) {
            const Value piece = pieces[index];
            if (!has_buffer(piece)) {
                return raise<TypeError>(cx, "sequence item {}: expected a bytes-like object, {} found", index,
                                        type_name(piece));
            }
            const Buffer contents = TRY(Buffer::of(cx, piece));
            if (index > 0) total += separator_size;
            total += contents.size();
        }
        return total;
    }

    static New<> join(Context& cx, Self& self, Value iterable) {
        if (!is_iterable(iterable)) return raise<TypeError>(cx, "can only join an iterable");
        const Buffer separator = TRY(Buffer::of(cx, self));  // so that the iterable cannot resize it
        const Ref<Tuple> pieces = TRY(to_tuple(cx, iterable));
        if (pieces->size == 1 && is_exactly<Bytes>((*pieces)[0]) && is<Bytes>(self)) return (*pieces)[0];
        const Size total = TRY(joined_size(cx, self.size, *pieces));
        Ref<Self> made = TRY(allocate(cx, total));
        char* target = made->data;
        for (Size index = 0; index < pieces->size; ++index) {
            if (index > 0) target += self.view().copy(target, total);
            const Buffer piece = TRY(Buffer::of(cx, (*pieces)[index]));
            target += piece.view().copy(target, total);
        }
        return made;
    }

    static New<> replace(Context& cx, Self& self, const Buffer& old_part, const Buffer& new_part, Size most) {
        const text::ByteRun whole = text::run_of(self.view());
        const text::ByteRun from = text::run_of(old_part.view());
        const Size times = text::count(whole, from, most < 0 ? INT64_MAX : most);
        if (times == 0) return part(cx, self, 0, self.size);
        const Size size = text::replaced_size(whole.size, from.size, new_part.size(), times);
        if (size < 0) return raise<OverflowError>(cx, "replace bytes is too long");
        Ref<Self> made = TRY(allocate(cx, size));
        text::replace(whole, from, text::run_of(new_part.view()), times, reinterpret_cast<std::uint8_t*>(made->data));
        return made;
    }

    static New<> translate(Context& cx, Self& self, Value table, const Buffer& deleted) {
        const Buffer mapping = table.is_none() ? Buffer() : TRY(Buffer::of(cx, table));
        if (!table.is_none() && mapping.size() != byte_values)
            return raise<ValueError>(cx, "translation table must be 256 characters long");
        Vector<std::uint8_t> kept;
        TRY(kept.reserve(cx, self.size));
        for (const char byte : self.view()) {
            const bool is_deleted = deleted.view().find(byte) != std::string_view::npos;
            if (is_deleted) continue;
            kept.push_reserved(table.is_none() ? byte : mapping.data()[unsigned_byte(byte)]);
        }
        return from(cx, {kept.data(), kept.size()});
    }

    template <CaseChange change>
    SKERRY_INLINE static bool becomes_upper(const char* bytes, Size index) {
        switch (change) {
            case CaseChange::lower: return false;
            case CaseChange::upper: return true;
            case CaseChange::swap: return unicode::is_ascii_lower(unsigned_byte(bytes[index]));
            case CaseChange::capitalize: return index == 0;
            case CaseChange::title: return index == 0 || !unicode::is_ascii_letter(unsigned_byte(bytes[index - 1]));
        }
        return false;
    }

    template <CaseChange change>
    static New<> change_case(Context& cx, Self& self) {
        Ref<Self> made = TRY(allocate(cx, self.size));
        for (Size index = 0; index < self.size; ++index) {
            const char32_t c = unsigned_byte(self.data[index]);
            const bool up = becomes_upper<change>(self.data, index);
            made->data[index] = static_cast<char>(up ? unicode::to_ascii_upper(c) : unicode::to_ascii_lower(c));
        }
        return made;
    }

    static Result<bool> contains(Context& cx, Self& self, Value item) {
        const Buffer wanted = TRY(has_index(item) ? needle(cx, item) : operand(cx, item));
        return text::find(text::run_of(self.view()), text::run_of(wanted.view())) >= 0;
    }

    static New<> percent_format(Context& cx, Value left, Value right) {
        if (!is<Self>(left)) return not_implemented;
        const auto formatted = TRY(percent_format_bytes(cx, left.as<Self>().view(), right));
        return from(cx, text::run_of(formatted->view()));
    }

    static New<Str> decode(Context& cx, Value self, const char* encoding, const char* errors) {
        const Buffer contents = TRY(Buffer::of(cx, self));
        return decode_bytes(cx, contents.view(), encoding, errors);
    }

    static New<Str> to_hex(Context& cx, Value self, Value separator, int group) {
        const Buffer contents = TRY(Buffer::of(cx, self));
        return bytes_to_hex(cx, contents.view(), separator, group);
    }

    static New<> from_hex(Context& cx, Type& type, Str& digits) {
        const Ref<Bytes> bytes = TRY(bytes_from_hex(cx, digits));
        return call(cx, type, bytes);
    }

    static void define(TypeBuilder& type) {
        type.flags(Type::subclassable | Type::matches_self);
        Shared::define(type);
        Slots& slots = type.slots;
        slots.get_item = slot<subscript>;
        slots.concat = slot<concatenate>;
        slots.repeat = slot<repeat>;
        slots.compare = compare_bytes;
        slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Self>().size; };
        slots.contains = slot<contains>;
        slots.binary[BinaryOp::remainder] = percent_format;
        type.method("isalpha()", Shared::template all_are<unicode::is_ascii_letter>);
        type.method("isalnum()", Shared::template all_are<unicode::is_ascii_alphanumeric>);
        type.method("isdigit()", Shared::template all_are<unicode::is_ascii_digit>);
        type.method("lower()", change_case<CaseChange::lower>);
        type.method("upper()", change_case<CaseChange::upper>);
        type.method("swapcase()", change_case<CaseChange::swap>);
        type.method("capitalize()", change_case<CaseChange::capitalize>);
        type.method("title()", change_case<CaseChange::title>);
        type.method("join(iterable_of_bytes, /)", join);
        type.method("replace(old, new, count=-1, /)", replace);
        type.method("translate(table, /, delete=b'')", translate);
        type.static_method("maketrans(frm, to, /)", make_byte_translation);
        type.method("decode(encoding='utf-8', errors='strict')", decode);
        type.method("hex(sep=<absent>, bytes_per_sep=1)", to_hex);
        type.class_method("fromhex(string, /)", from_hex);
    }

    static New<> next_byte(Context& /*cx*/, Value value) {
        auto& self = value.as<IndexIterator>();
        if (self.sequence.empty() || self.index >= self.sequence.as<Self>().size) return self.finish();
        const char byte = self.sequence.as<Self>().data[self.index];
        ++self.index;
        return Value::small(unsigned_byte(byte));
    }
};

}  // namespace skerry::py
