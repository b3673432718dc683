// The type str and its iterator. See also methods.hpp, character_maps.cpp and field_format.cpp.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/text/methods.hpp"
#include "eval/object/text/percent_format.hpp"
#include "eval/object/text/widths.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using text::Run;

// The characters at a width no less than their own. If that takes a copy, it is made in `room`.
template <class Char>
Result<Run<Char>> widened(Context& cx, const Str& source, Vector<Char>& room) {
    if (source.width == sizeof(Char)) return Run<Char>{static_cast<Char*>(source.data), source.length};
    TRY(room.reserve(cx, source.length + 1));
    copy_characters(room.data(), sizeof(Char), source.data, source.width, source.length);
    return Run<Char>{room.data(), source.length};
}

// What text::Methods needs to know of str.
struct Kind {
    using Self = Str;
    static constexpr const char* name = "str";
    static constexpr const char* piece_name = "substring";

    static bool accepts(Value value) { return is<Str>(value); }
    static Result<Str*> operand(Context& cx, Value value) {
        if (!is<Str>(value)) return raise<TypeError>(cx, "must be str, not {}", type_name(value));
        return &value.as<Str>();
    }
    static Result<Str*> needle(Context& cx, Value value) { return operand(cx, value); }
    static Size size_of(const Str* operand) { return operand->length; }

    static auto with_run(const Str& self, auto action) {
        return self.with_characters([&]<class Char>(Char* first) { return action(Run<Char>{first, self.length}); });
    }
    template <class Action>
    static auto with_runs(Context& cx, const Str& self, const Str* other, Action action) {
        using Answer = decltype(action(Run<char32_t>(), Run<char32_t>()));
        const Str& wider = self.width >= other->width ? self : *other;
        return wider.with_characters([&]<class Char>(Char*) -> Answer {
            Vector<Char> room;  // at most one of the two needs it
            const Run<Char> own_run = TRY(widened(cx, self, room));
            const Run<Char> other_run = TRY(widened(cx, *other, room));
            return action(own_run, other_run);
        });
    }

    static New<> part(Context& cx, Str& self, Size start, Size stop) { return substring(cx, self, start, stop); }
    template <class Char>
    static New<> from(Context& cx, Run<Char> run) {
        return make_str(cx, run.data, run.size, sizeof(Char));
    }
    // The padding before the text goes after its first `kept` characters.
    static New<> padded(Context& cx, Str& self, Size kept, Size before, Size after, char32_t fill) {
        StrBuilder result(cx);
        TRY(result.append(self, 0, kept));
        TRY(result.append_repeated(fill, before));
        TRY(result.append(self, kept, self.length));
        TRY(result.append_repeated(fill, after));
        return result.finish();
    }
    static Result<char32_t> fill_character(Context& cx, Value fill) {
        const Str* text = cast<Str>(fill);
        if (text == nullptr) {
            return raise<TypeError>(cx, "The fill character must be a unicode character, not {}", type_name(fill));
        }
        if (text->length != 1) return raise<TypeError>(cx, "The fill character must be exactly one character long");
        return (*text)[0];
    }

    static bool is_space(char32_t c) { return unicode::is_space(c); }
    static bool is_line_break(char32_t c) { return unicode::is_line_break(c); }
    static char case_of(char32_t c) {
        if (unicode::is_lower(c)) return 'l';
        if (unicode::is_upper(c)) return 'u';
        return unicode::is_title(c) ? 't' : '\0';
    }
};
using Shared = text::Methods<Kind>;

New<Str> exact(Context& cx, Value self) { return substring(cx, self.as<Str>(), 0, self.as<Str>().length); }

New<Str> text_of(Context& cx, Value object, const char* encoding, const char* errors) {
    if (object.empty()) return ""_name;
    if (encoding == nullptr && errors == nullptr) return to_str(cx, object);
    if (is<Str>(object)) return raise<TypeError>(cx, "decoding str is not supported");
    if (!has_buffer(object)) {
        return raise<TypeError>(cx, "decoding to str: need a bytes-like object, {} found", type_name(object));
    }
    const Buffer bytes = TRY(Buffer::of(cx, object));
    return decode_bytes(cx, bytes.view(), encoding != nullptr ? encoding : "", errors != nullptr ? errors : "");
}

New<> create(Context& cx, Type& type, Value object, const char* encoding, const char* errors) {
    Ref<Str> made = TRY(text_of(cx, object, encoding, errors));
    if (&type == &type_for<Str>) return made;
    return copy_str_as(cx, type, *made);
}

New<> subscript(Context& cx, Str& self, Value key) {
    if (has_index(key)) {
        const Size given = TRY(to_subscript(cx, key));
        const Size index = TRY(fit_index(cx, given, self.length, "string index"));
        return make_character(cx, self[index]);
    }
    if (!is_exactly<Slice>(key)) {
        return raise<TypeError>(cx, "string indices must be integers, not '{}'", type_name(key));
    }
    const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    return slice_str(cx, self, bounds);
}

New<> repeat(Context& cx, Str& self, Size times) {
    if (times == 1) return exact(cx, self);
    if (times > 0 && self.length > INT64_MAX / times) return raise<OverflowError>(cx, "repeated string is too long");
    const Size length = self.length * larger(times, 0);
    Ref<Str> product = TRY(allocate_str(cx, length, text::range_of(self)));
    text::fill_repeated(static_cast<char*>(product->data), length * self.width, self.data, self.length * self.width);
    return product;
}

// Char is wide enough for all three strings.
template <class Char>
New<> replace_as(Context& cx, Str& self, Str& old_part, Str& new_part, Size most) {
    Vector<Char> rooms[3];
    const Run<Char> whole = TRY(widened(cx, self, rooms[0]));
    const Run<Char> old_run = TRY(widened(cx, old_part, rooms[1]));
    const Run<Char> new_run = TRY(widened(cx, new_part, rooms[2]));
    const Size times = text::count(whole, old_run, most < 0 ? INT64_MAX : most);
    if (times == 0 || &old_part == &new_part) return exact(cx, self);
    const Size size = text::replaced_size(whole.size, old_run.size, new_run.size, times);
    if (size < 0) return raise<OverflowError>(cx, "replace string is too long");
    Vector<Char> replaced;
    TRY(replaced.reserve(cx, size + 1));
    text::replace(whole, old_run, new_run, times, replaced.data());
    return make_str(cx, replaced.data(), size, sizeof(Char));
}

New<> replace(Context& cx, Str& self, Str& old_part, Str& new_part, Size most) {
    const bool cannot_occur = old_part.width > self.width;
    if (cannot_occur) return exact(cx, self);
    const Str& widest = self.width >= new_part.width ? self : new_part;
    return widest.with_characters(
        [&]<class Char>(Char*) { return replace_as<Char>(cx, self, old_part, new_part, most); });
}

New<> compare_with(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is<Str>(other)) return not_implemented;
    const int order = compare_strs(self.as<Str>(), other.as<Str>());
    return Value::boolean(holds(op, order, 0));
}

New<> concatenate(Context& cx, Value self, Value other) {
    if (is<Str>(other)) return concat_strs(cx, self.as<Str>(), other.as<Str>());
    return raise<TypeError>(cx, "can only concatenate str (not \"{}\") to str", type_name(other));
}

Result<bool> has_part(Context& cx, Value self, Value part) {
    if (!is<Str>(part)) {
        return raise<TypeError>(cx, "'in <string>' requires string as left operand, not {}", type_name(part));
    }
    const auto occurs = [](auto whole, auto wanted) -> Result<bool> { return text::find(whole, wanted) >= 0; };
    return Kind::with_runs(cx, self.as<Str>(), &part.as<Str>(), occurs);
}

New<> interpolate(Context& cx, Value left, Value right) {
    if (!is<Str>(left)) return not_implemented;
    return percent_format(cx, left.as<Str>(), right);
}

New<Bytes> encode(Context& cx, Str& self, const char* encoding, const char* errors) {
    return encode_str(cx, self, encoding, errors);
}

void define_slots(Slots& slots) {
    slots.get_item = slot<subscript>;
    slots.repeat = slot<repeat>;
    slots.repr = [](Context& cx, Value self) { return repr_of_str(cx, self.as<Str>()); };
    slots.str = exact;
    slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return self.as<Str>().hash(); };
    slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Str>().length; };
    slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<StrIterator>, self); };
    slots.compare = compare_with;
    slots.concat = concatenate;
    slots.contains = has_part;
    slots.binary[BinaryOp::remainder] = interpolate;
}

void define_str(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::matches_self);
    type.constructor("(object=<absent>, encoding=<absent>, errors=<absent>)", create);
    define_slots(type.slots);
    Shared::define(type);
    type.method("isalpha()", Shared::all_are<unicode::is_alphabetic>);
    type.method("isalnum()", Shared::all_are<unicode::is_alphanumeric>);
    type.method("isdecimal()", Shared::all_are<unicode::is_decimal>);
    type.method("isdigit()", Shared::all_are<unicode::is_digit>);
    type.method("isnumeric()", Shared::all_are<unicode::is_numeric>);
    type.method("isprintable()", Shared::all_are<unicode::is_printable, true>);
    type.method("isidentifier()", [](Context&, Str& self) { return is_identifier(self); });
    type.method("join(iterable, /)", join_strs);
    type.method("replace(old, new, count=-1, /)", replace);
    type.method("encode(encoding='utf-8', errors='strict')", encode);
    type.method("__format__(format_spec, /)", format_str_with);
    type.method("__getnewargs__()", [](Context& cx, Str& self) { return pack(cx, exact(cx, self)); });
    type.method("__sizeof__()", [](Context&, Str& self) { return sizeof(Str) + (self.length + 1) * self.width; });
}

New<> next_character(Context& cx, Value iterator) {
    auto& self = iterator.as<IndexIterator>();
    if (self.sequence.empty() || self.index >= self.sequence.as<Str>().length) return self.finish();
    const char32_t character = self.sequence.as<Str>()[self.index];
    ++self.index;
    // These are immortal, so they need no count.
    if (character <= unicode::largest_latin1) return Ref<>::adopt(latin1_character(character));
    return make_character(cx, character);
}

void define_iterator(TypeBuilder& type) { define_index_iterator(type, next_character); }

const BuiltinType<Str> str_type{"str", define_str};
const BuiltinType<StrIterator, IndexIterator> iterator_type{"str_iterator", define_iterator};

}  // namespace
}  // namespace skerry::py
