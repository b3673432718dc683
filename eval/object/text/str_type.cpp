// The methods of str.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/text/methods.hpp"
#include "eval/object/text/percent_format.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using text::Run;
using unicode::Case;

struct StrIterator;

template <class Char>
Result<Run<Char>> widened(Context& cx, const Str& source, Vector<Char>& room) {
    if (source.width == sizeof(Char)) return Run<Char>{static_cast<Char*>(source.data), source.length};
    TRY(room.reserve(cx, source.length + 1));
    copy_characters(room.data(), sizeof(Char), source.data, source.width, source.length);
    return Run<Char>{room.data(), source.length};
}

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
        return (self.width >= other->width ? self : *other).with_characters([&]<class Char>(Char*) -> Answer {
            Vector<Char> room;  // at most one of the two needs it
            return action(TRY(widened(cx, self, room)), TRY(widened(cx, *other, room)));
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
        if (!is<Str>(fill))
            return raise<TypeError>(cx, "The fill character must be a unicode character, not {}", type_name(fill));
        if (fill.as<Str>().length != 1)
            return raise<TypeError>(cx, "The fill character must be exactly one character long");
        return fill.as<Str>()[0];
    }

    static bool is_space(char32_t c) { return unicode::is_space(c); }
    static bool is_line_break(char32_t c) { return unicode::is_line_break(c); }
    static char case_of(char32_t c) {
        return unicode::is_lower(c) ? 'l' : unicode::is_upper(c) ? 'u' : unicode::is_title(c) ? 't' : '\0';
    }
};
using Shared = text::Methods<Kind>;

New<> create(Context& cx, Type& type, Value object, const char* encoding, const char* errors) {
    Ref<Str> made = ""_name;
    if (!object.empty() && encoding == nullptr && errors == nullptr) {
        made = TRY(to_str(cx, object));
    } else if (!object.empty()) {
        if (is<Str>(object)) return raise<TypeError>(cx, "decoding str is not supported");
        if (!has_buffer(object))
            return raise<TypeError>(cx, "decoding to str: need a bytes-like object, {} found", type_name(object));
        made = TRY(decode_bytes(cx, TRY(Buffer::of(cx, object)).view(), encoding != nullptr ? encoding : "",
                                errors != nullptr ? errors : ""));
    }
    return &type == &type_for<Str> ? New<Str>(made) : copy_str_as(cx, type, *made);
}

New<> subscript(Context& cx, Str& self, Value key) {
    if (has_index(key))
        return make_character(cx, self[TRY(fit_index(cx, TRY(to_subscript(cx, key)), self.length, "string index"))]);
    if (is_exactly<Slice>(key)) return slice_str(cx, self, TRY(key.as<Slice>().bounds(cx)));
    return raise<TypeError>(cx, "string indices must be integers, not '{}'", type_name(key));
}

New<> repeat(Context& cx, Str& self, Size times) {
    if (times == 1) return substring(cx, self, 0, self.length);
    if (times > 0 && self.length > INT64_MAX / times) return raise<OverflowError>(cx, "repeated string is too long");
    Ref<Str> product =
        TRY(allocate_str(cx, self.length * larger(times, 0), self.ascii ? 0x7f : (Size{1} << 8 * self.width) - 1));
    text::fill_repeated(static_cast<char*>(product->data), product->length * self.width, self.data,
                        self.length * self.width);
    return product;
}

New<> replace(Context& cx, Str& self, Str& old_part, Str& new_part, Size most) {
    if (old_part.width > self.width) return substring(cx, self, 0, self.length);
    return (self.width >= new_part.width ? self : new_part).with_characters([&]<class Char>(Char*) -> New<> {
        Vector<Char> rooms[4];
        const Run<Char> whole = TRY(widened(cx, self, rooms[0])), from = TRY(widened(cx, old_part, rooms[1])),
                        to = TRY(widened(cx, new_part, rooms[2]));
        const Size times = text::count(whole, from, most < 0 ? INT64_MAX : most);
        if (times == 0 || &old_part == &new_part) return substring(cx, self, 0, self.length);
        const Size size = text::replaced_size(whole.size, from.size, to.size, times);
        if (size < 0) return raise<OverflowError>(cx, "replace string is too long");
        TRY(rooms[3].reserve(cx, size + 1));
        text::replace(whole, from, to, times, rooms[3].data());
        return make_str(cx, rooms[3].data(), size, sizeof(Char));
    });
}

// A capital sigma becomes the final form at the end of a word.
bool ends_word(const Str& self, Size index) {
    Size before = index - 1, after = index + 1;
    while (before >= 0 && unicode::is_case_ignorable(self[before])) --before;
    while (after < self.length && unicode::is_case_ignorable(self[after])) ++after;
    return before >= 0 && unicode::is_cased(self[before]) && (after == self.length || !unicode::is_cased(self[after]));
}

// `choose(index)` gives the case for each character.
template <class Choose>
New<Str> change_case(Context& cx, Str& self, Choose choose) {
    if (self.ascii) {
        Ref<Str> result = TRY(allocate_str(cx, self.length, 0x7f));
        for (Size index = 0; index < self.length; ++index) {
            const Case target = choose(index);
            const char32_t c = self.latin1()[index];
            static_cast<std::uint8_t*>(result->data)[index] = target == Case::lower || target == Case::folded
                                                                  ? unicode::to_ascii_lower(c)
                                                                  : unicode::to_ascii_upper(c);
        }
        return result;
    }
    StrBuilder result(cx);
    for (Size index = 0; index < self.length; ++index) {
        char32_t mapped[unicode::longest_case_mapping];
        const int count = unicode::map_case(choose(index), self[index], mapped);
        if (self[index] == U'Σ' && choose(index) == Case::lower && ends_word(self, index)) mapped[0] = U'ς';
        for (int part = 0; part < count; ++part) TRY(result.append(mapped[part]));
    }
    return result.finish();
}

template <Case target>
New<Str> in_case(Context& cx, Str& self) {
    return change_case(cx, self, [](Size) { return target; });
}

New<> translate(Context& cx, Str& self, Value table) {
    StrBuilder result(cx);
    for (Size index = 0; index < self.length; ++index) {
        const Value code = Value::small(self[index]);
        New<> found = is_exactly<Dict>(table) ? table.as<Dict>().get(cx, code) : get_item(cx, table, code);
        const Ref<> mapped = found.failed() && catch_error<LookupError>(cx) ? Ref<>() : TRY(found);
        if (mapped.empty()) {
            TRY(result.append(self[index]));
        } else if (is<Str>(mapped)) {
            TRY(result.append(mapped.as<Str>()));
        } else if (is_int(mapped)) {
            const Size character = TRY(to_clamped_size(cx, mapped));
            if (character < 0 || character > unicode::largest)
                return raise<ValueError>(cx, "character mapping must be in range(0x110000)");
            TRY(result.append(static_cast<char32_t>(character)));
        } else if (!mapped.is_none()) {
            return raise<TypeError>(cx, "character mapping must return integer, None or str");
        }
    }
    return result.finish();
}

New<> make_translation(Context& cx, Value source, Str* targets, Str* deleted) {
    Ref<Dict> table = TRY(make<Dict>(cx));
    if (targets == nullptr) {
        if (!is_exactly<Dict>(source))
            return raise<TypeError>(cx, "if you give only one argument to maketrans it must be a dict");
        for (Size position = 0; const Dict::Entry* entry = source.as<Dict>().next(position);) {
            const Str* letter = cast<Str>(entry->key);
            if (letter != nullptr && letter->length != 1)
                return raise<ValueError>(cx, "string keys in translate table must be of length 1");
            if (letter == nullptr && !is_int(entry->key))
                return raise<TypeError>(cx, "keys in translate table must be strings or integers");
            TRY(table->set(cx, Ref<>(letter != nullptr ? Value::small((*letter)[0]) : entry->key),
                           Ref<>(entry->value)));
        }
        return table;
    }
    if (!is<Str>(source))
        return raise<TypeError>(cx, "first maketrans argument must be a string if there is a second argument");
    if (source.as<Str>().length != targets->length)
        return raise<ValueError>(cx, "the first two maketrans arguments must have equal length");
    for (Size index = 0; index < targets->length; ++index)
        TRY(table->set(cx, Value::small(source.as<Str>()[index]), Value::small((*targets)[index])));
    for (Size index = 0; deleted != nullptr && index < deleted->length; ++index)
        TRY(table->set(cx, Value::small((*deleted)[index]), none));
    return table;
}

const BuiltinType<Str> str_type{
    "str", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::matches_self);
        type.constructor("(object=<absent>, encoding=<absent>, errors=<absent>)", create);
        Slots& slots = type.slots;
        slots.get_item = slot<subscript>;
        slots.repeat = slot<repeat>;
        slots.repr = [](Context& cx, Value self) { return repr_of_str(cx, self.as<Str>()); };
        slots.str = [](Context& cx, Value self) { return substring(cx, self.as<Str>(), 0, self.as<Str>().length); };
        slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return self.as<Str>().hash(); };
        slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Str>().length; };
        slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<StrIterator>, self); };
        slots.compare = [](Context&, Value self, Value other, CompareOp op) -> New<> {
            return is<Str>(other) ? Value::boolean(holds(op, compare_strs(self.as<Str>(), other.as<Str>()), 0))
                                  : not_implemented;
        };
        slots.concat = [](Context& cx, Value self, Value other) -> New<> {
            if (!is<Str>(other))
                return raise<TypeError>(cx, "can only concatenate str (not \"{}\") to str", type_name(other));
            return concat_strs(cx, self.as<Str>(), other.as<Str>());
        };
        slots.contains = [](Context& cx, Value self, Value part) -> Result<bool> {
            if (!is<Str>(part))
                return raise<TypeError>(cx, "'in <string>' requires string as left operand, not {}", type_name(part));
            return Kind::with_runs(cx, self.as<Str>(), &part.as<Str>(), [](auto whole, auto wanted) -> Result<bool> {
                return text::find(whole, wanted) >= 0;
            });
        };
        slots.binary[BinaryOp::remainder] = [](Context& cx, Value left, Value right) -> New<> {
            return is<Str>(left) ? New<>(percent_format(cx, left.as<Str>(), right)) : New<>(not_implemented);
        };
        Shared::define(type);
        type.method("isalpha()", Shared::all_are<unicode::is_alphabetic>);
        type.method("isalnum()", Shared::all_are<unicode::is_alphanumeric>);
        type.method("isdecimal()", Shared::all_are<unicode::is_decimal>);
        type.method("isdigit()", Shared::all_are<unicode::is_digit>);
        type.method("isnumeric()", Shared::all_are<unicode::is_numeric>);
        type.method("isprintable()", Shared::all_are<unicode::is_printable, true>);
        type.method("isidentifier()", [](Context&, Str& self) { return is_identifier(self); });
        type.method("lower()", in_case<Case::lower>);
        type.method("upper()", in_case<Case::upper>);
        type.method("casefold()", in_case<Case::folded>);
        type.method("capitalize()", [](Context& cx, Str& self) {
            return change_case(cx, self, [](Size index) { return index == 0 ? Case::title : Case::lower; });
        });
        type.method("title()", [](Context& cx, Str& self) {
            return change_case(cx, self, [&](Size index) {
                return index > 0 && unicode::is_cased(self[index - 1]) ? Case::lower : Case::title;
            });
        });
        type.method("swapcase()", [](Context& cx, Str& self) {
            return change_case(cx, self, [&](Size index) {
                return unicode::is_upper(self[index])   ? Case::lower
                       : unicode::is_lower(self[index]) ? Case::upper
                                                        : Case::title;
            });
        });
        type.method("join(iterable, /)", join_strs);
        type.method("replace(old, new, count=-1, /)", replace);
        type.method("translate(table, /)", translate);
        type.static_method("maketrans(x, y=<absent>, z=<absent>, /)", make_translation);
        type.method("encode(encoding='utf-8', errors='strict')",
                    [](Context& cx, Str& self, const char* encoding, const char* errors) {
                        return encode_str(cx, self, encoding, errors);
                    });
        type.method("__format__(format_spec, /)", format_str_with);
        type.method("__getnewargs__()",
                    [](Context& cx, Str& self) { return pack(cx, substring(cx, self, 0, self.length)); });
        type.method("__sizeof__()", [](Context&, Str& self) { return sizeof(Str) + (self.length + 1) * self.width; });
    }};

const BuiltinType<StrIterator, IndexIterator> iterator_type{
    "str_iterator", [](TypeBuilder& type) {
        define_index_iterator(type, [](Context& cx, Value value) -> New<> {
            auto& self = value.as<IndexIterator>();
            if (self.sequence.empty() || self.index >= self.sequence.as<Str>().length) return self.finish();
            const char32_t character = self.sequence.as<Str>()[self.index++];
            if (character < 0x100) return Ref<>::adopt(latin1_character(character));
            return make_character(cx, character);
        });
    }};

}  // namespace
}  // namespace skerry::py
