// The methods of str that map each character to others: changes of case, and translate.
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using unicode::Case;

// A capital sigma becomes the final form at the end of a word.
bool ends_word(const Str& self, Size index) {
    Size before = index - 1;
    while (before >= 0 && unicode::is_case_ignorable(self[before])) --before;
    Size after = index + 1;
    while (after < self.length && unicode::is_case_ignorable(self[after])) ++after;
    const bool follows_letter = before >= 0 && unicode::is_cased(self[before]);
    return follows_letter && (after == self.length || !unicode::is_cased(self[after]));
}

char32_t map_ascii_case(Case target, char32_t character) {
    const bool lowers = target == Case::lower || target == Case::folded;
    return lowers ? unicode::to_ascii_lower(character) : unicode::to_ascii_upper(character);
}

// ASCII maps to ASCII one for one, so the result can be filled in place.
template <class Choose>
New<Str> change_ascii_case(Context& cx, const Str& self, Choose choose) {
    Ref<Str> result = TRY(allocate_str(cx, self.length, unicode::largest_ascii));
    for (Size index = 0; index < self.length; ++index) {
        static_cast<std::uint8_t*>(result->data)[index] = map_ascii_case(choose(index), self.latin1()[index]);
    }
    return result;
}

// Text has few different letters, so the mappings to one character that have been looked up are kept.
class RecentMappings {
public:
    // Zero if it is not here.
    [[nodiscard]] char32_t find(Case target, char32_t character) const {
        const Entry& entry = entries_[character % std::size(entries_)];
        return entry.key == key_of(target, character) ? entry.mapped : 0;
    }
    void note(Case target, char32_t character, char32_t mapped) {
        entries_[character % std::size(entries_)] = {key_of(target, character), mapped};
    }

private:
    struct Entry {
        char32_t key;
        char32_t mapped;
    };

    static char32_t key_of(Case target, char32_t character) { return character << 2 | static_cast<char32_t>(target); }

    Entry entries_[64] = {};
};

// Text that is not ASCII is mapped in pieces of this many characters, on the stack.
constexpr Size piece_length = 512;

template <class Choose>
New<Str> change_case_of_piece(Context& cx, const Str& self, Size start, Choose choose, RecentMappings& recent) {
    const Size stop = smaller(start + piece_length, self.length);
    char32_t piece[piece_length * unicode::longest_case_mapping];
    char32_t* end = piece;
    self.with_characters([&](const auto* characters) {
        for (Size index = start; index < stop; ++index) {
            const Case target = choose(index);
            const char32_t character = characters[index];
            if (character <= unicode::largest_ascii) {
                *end = map_ascii_case(target, character);
                ++end;
                continue;
            }
            if (const char32_t known = recent.find(target, character); known != 0) {
                *end = known;
                ++end;
                continue;
            }
            char32_t mapped[unicode::longest_case_mapping];
            const int count = unicode::map_case(target, character, mapped);
            if (count == 1 && character != U'Σ') recent.note(target, character, mapped[0]);
            if (character == U'Σ' && target == Case::lower && ends_word(self, index)) mapped[0] = U'ς';
            end[0] = mapped[0];
            if (count > 1) std::memcpy(end, mapped, sizeof mapped);
            end += count;
        }
    });
    return make_str(cx, piece, end - piece, sizeof(char32_t));
}

// `choose(index)` gives the case for each character.
template <class Choose>
New<Str> change_case(Context& cx, const Str& self, Choose choose) {
    if (self.ascii) return change_ascii_case(cx, self, choose);
    RecentMappings recent;
    if (self.length <= piece_length) return change_case_of_piece(cx, self, 0, choose, recent);
    StrBuilder result(cx);
    for (Size start = 0; start < self.length; start += piece_length) {
        const Ref<Str> piece = TRY(change_case_of_piece(cx, self, start, choose, recent));
        TRY(result.append(*piece));
    }
    return result.finish();
}

template <Case target>
New<Str> in_case(Context& cx, Str& self) {
    return change_case(cx, self, [](Size) { return target; });
}

New<Str> capitalize(Context& cx, Str& self) {
    return change_case(cx, self, [](Size index) { return index == 0 ? Case::title : Case::lower; });
}

New<Str> in_title_case(Context& cx, Str& self) {
    return change_case(cx, self, [&](Size index) {
        const bool is_within_word = index > 0 && unicode::is_cased(self[index - 1]);
        return is_within_word ? Case::lower : Case::title;
    });
}

New<Str> swap_case(Context& cx, Str& self) {
    return change_case(cx, self, [&](Size index) {
        if (unicode::is_upper(self[index])) return Case::lower;
        return unicode::is_lower(self[index]) ? Case::upper : Case::title;
    });
}

// Empty where the table has no entry.
New<> find_translation(Context& cx, Value table, char32_t character) {
    const Value code = Value::small(character);
    New<> found = is_exactly<Dict>(table) ? table.as<Dict>().get(cx, code) : get_item(cx, table, code);
    if (found.failed() && catch_error<LookupError>(cx)) return Value();
    return found;
}

Status append_translation(Context& cx, StrBuilder& result, Value mapped) {
    if (is<Str>(mapped)) return result.append(mapped.as<Str>());
    if (mapped.is_none()) return ok;
    if (!is_int(mapped)) return raise<TypeError>(cx, "character mapping must return integer, None or str");
    const Size character = TRY(to_clamped_size(cx, mapped));
    if (character < 0 || character > unicode::largest) {
        return raise<ValueError>(cx, "character mapping must be in range(0x110000)");
    }
    return result.append(static_cast<char32_t>(character));
}

// As in CPython, the table is asked only once about an ASCII character that it keeps, drops or makes another.
class AsciiTranslations {
public:
    static constexpr std::int8_t unknown = -1;
    static constexpr std::int8_t dropped = -2;

    AsciiTranslations() { std::memset(known_, unknown, sizeof known_); }

    [[nodiscard]] std::int8_t find(char32_t character) const {
        return character <= unicode::largest_ascii ? known_[character] : unknown;
    }
    void note(char32_t character, Value mapped) {
        if (character > unicode::largest_ascii) return;
        std::int8_t& known = known_[character];
        if (mapped.empty()) known = static_cast<std::int8_t>(character);
        if (mapped.is_none()) known = dropped;
        Size code = mapped.is_small() ? mapped.as_small() : -1;
        if (is<Str>(mapped) && mapped.as<Str>().length == 1) code = mapped.as<Str>()[0];
        if (code >= 0 && code <= unicode::largest_ascii) known = static_cast<std::int8_t>(code);
    }

private:
    std::int8_t known_[unicode::largest_ascii + 1];
};

New<> translate(Context& cx, Str& self, Value table) {
    StrBuilder result(cx);
    AsciiTranslations ascii;
    // CPython remembers only in text that is all ASCII, and any table but a dict could tell.
    const bool remembers = self.ascii || is_exactly<Dict>(table);
    for (Size index = 0; index < self.length; ++index) {
        const char32_t character = self[index];
        const std::int8_t known = ascii.find(character);
        if (known >= 0) TRY(result.append(static_cast<char32_t>(known)));
        if (known != AsciiTranslations::unknown) continue;
        const Ref<> mapped = TRY(find_translation(cx, table, character));
        if (remembers) ascii.note(character, mapped);
        TRY(mapped.empty() ? result.append(character) : append_translation(cx, result, mapped));
    }
    return result.finish();
}

New<> translation_key(Context& cx, Value given) {
    if (is_int(given)) return given;
    const Str* letter = cast<Str>(given);
    if (letter == nullptr) return raise<TypeError>(cx, "keys in translate table must be strings or integers");
    if (letter->length != 1) return raise<ValueError>(cx, "string keys in translate table must be of length 1");
    return Value::small((*letter)[0]);
}

New<> translation_from_dict(Context& cx, Value source) {
    if (!is_exactly<Dict>(source)) {
        return raise<TypeError>(cx, "if you give only one argument to maketrans it must be a dict");
    }
    Ref<Dict> table = TRY(make<Dict>(cx));
    for (Size position = 0; const Dict::Entry* entry = source.as<Dict>().next(position);) {
        // Both are held, since hashing the key may run code that changes the source.
        const Ref<> key = TRY(translation_key(cx, entry->key));
        const Ref<> value(entry->value);
        TRY(table->set(cx, key, value));
    }
    return table;
}

New<> make_translation(Context& cx, Value source, Str* targets, Str* deleted) {
    if (targets == nullptr) return translation_from_dict(cx, source);
    const Str* sources = cast<Str>(source);
    if (sources == nullptr) {
        return raise<TypeError>(cx, "first maketrans argument must be a string if there is a second argument");
    }
    if (sources->length != targets->length) {
        return raise<ValueError>(cx, "the first two maketrans arguments must have equal length");
    }
    Ref<Dict> table = TRY(make<Dict>(cx));
    for (Size index = 0; index < targets->length; ++index) {
        TRY(table->set(cx, Value::small((*sources)[index]), Value::small((*targets)[index])));
    }
    if (deleted == nullptr) return table;
    for (Size index = 0; index < deleted->length; ++index) TRY(table->set(cx, Value::small((*deleted)[index]), none));
    return table;
}

void define_methods(TypeBuilder& type) {
    type.method("lower()", in_case<Case::lower>);
    type.method("upper()", in_case<Case::upper>);
    type.method("casefold()", in_case<Case::folded>);
    type.method("capitalize()", capitalize);
    type.method("title()", in_title_case);
    type.method("swapcase()", swap_case);
    type.method("translate(table, /)", translate);
    type.static_method("maketrans(x, y=<absent>, z=<absent>, /)", make_translation);
}

const BuiltinMethods<Str> mapping_methods{define_methods};

}  // namespace
}  // namespace skerry::py
