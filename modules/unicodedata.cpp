// `unicodedata`, over libunistring and the tables that complete it.
#include <unictype.h>
#include <uninorm.h>

#include <cstdio>
#include <string>

#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/syntax/unicode_tables.hpp"

namespace skerry::py {

struct Character {
    char32_t code;
};
template <>
struct Parameter<Character> : HeldParameter<Character> {
    Status load(const Argument& argument) {
        const Str* text = cast<Str>(argument.value);
        if (text == nullptr || text->length != 1) return argument.wrong_type("a unicode character");
        return hold(Character{(*text)[0]});
    }
};

namespace {

// `stringprep`, and so the IDNA codec, ask for Unicode 3.2. That is the present database without the later characters.
enum class Version : std::uint8_t { current, old };
struct OldDatabase;

// A character that the version lacks is answered for as one that will never be assigned.
template <Version version>
char32_t as_known(char32_t c) {
    return version == Version::current || unicode::was_in_version_3_2(c) ? c : unicode::largest;
}

New<> fallback_or_error(Context& cx, Value fallback, const char* message) {
    if (fallback.empty()) return raise<ValueError>(cx, message);
    return fallback;
}

std::string_view category(char32_t c) { return uc_general_category_name(uc_general_category(c)); }
int combining_class(char32_t c) { return uc_combining_class(c); }

std::string_view direction(char32_t c) {
    // libunistring 1.0 has no names for the bidirectional classes of the four isolate controls.
    constexpr char32_t first_isolate = 0x2066;
    constexpr std::string_view isolates[] = {"LRI", "RLI", "FSI", "PDI"};
    if (c - first_isolate < std::size(isolates)) return isolates[c - first_isolate];
    const char* const name = unicode::is_assigned(c) ? uc_bidi_class_name(uc_bidi_class(c)) : nullptr;
    return name != nullptr ? name : "";
}

int is_mirrored(char32_t c) {
    ucs4_t mirror = 0;
    return uc_mirror_char(c, &mirror) ? 1 : 0;
}

std::string decomposition(char32_t c) {
    constexpr const char* tags[] = {"",         "font",   "noBreak", "initial",  "medial",   "final",
                                    "isolated", "circle", "super",   "sub",      "vertical", "wide",
                                    "narrow",   "small",  "square",  "fraction", "compat"};
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    const int count = unicode::is_hangul_syllable(c) ? 0 : uc_decomposition(c, &tag, parts);
    std::string text;
    if (count > 0 && tag != UC_DECOMP_CANONICAL) text.append("<").append(tags[tag]).append(">");
    for (int index = 0; index < count; ++index) {
        char part[16];
        std::snprintf(part, sizeof part, text.empty() ? "%04X" : " %04X", parts[index]);
        text += part;
    }
    return text;
}

New<> decimal(Context& cx, char32_t c, Value fallback) {
    const int value = unicode::decimal_value(c);
    return value >= 0 ? make_int(cx, value) : fallback_or_error(cx, fallback, "not a decimal");
}

New<> digit(Context& cx, char32_t c, Value fallback) {
    const int value = unicode::digit_value(c);
    return value >= 0 ? make_int(cx, value) : fallback_or_error(cx, fallback, "not a digit");
}

New<> numeric(Context& cx, char32_t c, Value fallback) {
    const std::optional<double> value = unicode::numeric_value(c);
    return value ? make_float(cx, *value) : fallback_or_error(cx, fallback, "not a numeric character");
}

New<> character_name(Context& cx, char32_t c, Value fallback) {
    char room[unicode::name_capacity];
    const std::string_view name = unicode::name_of(c, room);
    return !name.empty() ? New<>(make_str(cx, name)) : fallback_or_error(cx, fallback, "no such name");
}

template <Version version>
New<> look_up(Context& cx, Value given) {
    Ref<> encoded = given;
    if (is<Str>(given)) {
        const Utf8 utf8 = TRY(Utf8::of(cx, given.as<Str>()));
        encoded = TRY(make_bytes(cx, utf8.view()));
    }
    const Buffer bytes = TRY(Buffer::of(cx, encoded));
    const std::string_view name = bytes.view();
    if (name.size() > unicode::name_capacity) return raise<KeyError>(cx, "name too long");
    const char32_t c = unicode::character_named(name);
    const bool is_too_new =
        version == Version::old && (as_known<version>(c) != c || !unicode::find_alias(name).empty());
    if (c != unicode::no_character && !is_too_new) return make_character(cx, c);
    const std::u32string_view sequence = unicode::find_named_sequence(name);
    if (sequence.empty() || version == Version::old) return raise<KeyError>(cx, "undefined character name '{}'", name);
    return make_str(cx, sequence.data(), static_cast<Size>(sequence.size()), sizeof(char32_t));
}

Result<unicode::NormalForm> form_named(Context& cx, std::string_view name) {
    if (name == "NFC") return unicode::NormalForm::nfc;
    if (name == "NFD") return unicode::NormalForm::nfd;
    if (name == "NFKC") return unicode::NormalForm::nfkc;
    if (name == "NFKD") return unicode::NormalForm::nfkd;
    return raise<ValueError>(cx, "invalid normalization form");
}

// Whether text that is cut before this character can be normalized in two parts. Only marks, and the vowels and final
// consonants of Hangul, are ever moved, or joined to what comes before them.
bool starts_afresh(char32_t c) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    if (unicode::is_hangul_syllable(c)) return true;
    while (uc_decomposition(c, &tag, parts) > 0) c = parts[0];
    const bool continues_syllable = c >= U'\u1160' && c <= U'\u11ff';
    return !continues_syllable && !uc_is_general_category_withtable(c, UC_CATEGORY_MASK_M);
}

// The normal form of a few characters, as a rule a letter and its marks. It needs no memory but its own.
class Cluster {
public:
    static constexpr Size longest = 12;  // before it is decomposed

    explicit Cluster(unicode::NormalForm form)
        : composes_(form == unicode::NormalForm::nfc || form == unicode::NormalForm::nfkc),
          is_canonical_(form == unicode::NormalForm::nfc || form == unicode::NormalForm::nfd) {}

    void add(char32_t c) {
        ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
        int tag = UC_DECOMP_CANONICAL;
        int count = 0;
        if (c > unicode::largest_ascii)
            count = is_canonical_ ? uc_canonical_decomposition(c, parts) : uc_decomposition(c, &tag, parts);
        if (count <= 0) insert(c);
        for (int index = 0; index < count; ++index) add(parts[index]);
    }

    std::u32string_view finish() {
        if (composes_) compose();
        return {characters_, static_cast<std::size_t>(size_)};
    }

private:
    // A mark goes before any of a higher class that end the cluster.
    void insert(char32_t c) {
        const int rank = c > unicode::largest_ascii ? combining_class(c) : 0;
        Size place = size_;
        for (; rank != 0 && place > 0 && classes_[place - 1] > rank; --place) {
            characters_[place] = characters_[place - 1];
            classes_[place] = classes_[place - 1];
        }
        characters_[place] = c;
        classes_[place] = rank;
        ++size_;
    }

    // Each character joins the last of class zero if it can, unless one of its own class or higher is left between.
    void compose() {
        Size starter = -1;
        Size kept = 0;
        for (Size index = 0; index < size_; ++index) {
            const bool can_reach = starter >= 0 && (starter == kept - 1 || classes_[kept - 1] < classes_[index]);
            const char32_t joined = can_reach ? uc_composition(characters_[starter], characters_[index]) : 0;
            if (joined != 0) {
                characters_[starter] = joined;
                continue;
            }
            if (classes_[index] == 0) starter = kept;
            characters_[kept] = characters_[index];
            classes_[kept] = classes_[index];
            ++kept;
        }
        size_ = kept;
    }

    bool composes_;
    bool is_canonical_;
    Size size_ = 0;
    char32_t characters_[longest * UC_DECOMPOSITION_MAX_LENGTH];
    int classes_[longest * UC_DECOMPOSITION_MAX_LENGTH];
};

// A character's traits are a byte: a bit for each form that leaves it as it is when it stands alone, and these.
constexpr unsigned fresh_start = 1U << 4;
constexpr unsigned worked_out = 1U << 5;
constexpr unsigned kept_by(unicode::NormalForm form) { return 1U << static_cast<int>(form); }

unsigned work_out_traits(char32_t c) {
    using enum unicode::NormalForm;
    unsigned traits = starts_afresh(c) ? worked_out | fresh_start : worked_out;
    for (const unicode::NormalForm form : {nfc, nfd, nfkc, nfkd}) {
        Cluster alone(form);
        alone.add(c);
        if (alone.finish() == std::u32string_view(&c, 1)) traits |= kept_by(form);
    }
    return traits;
}

// The traits of the characters that an interpreter has met, in the first three planes.
class KnownTraits {
public:
    Result<unsigned> of(Context& cx, char32_t c) {
        if (c < table_.size() && table_[c] != 0) return unsigned{table_[c]};
        const unsigned traits = work_out_traits(c);
        if (c > last_remembered) return traits;
        if (c >= table_.size()) TRY(table_.resize(cx, c + 1));
        table_[c] = static_cast<std::uint8_t>(traits);
        return traits;
    }

    // The first index from `start` whose character is not known to have all these traits, or else `stop`.
    [[nodiscard]] Size skip(const Str& text, Size start, Size stop, unsigned traits) const {
        return text.with_characters([&](const auto* characters) {
            Size index = start;
            for (; index < stop; ++index) {
                const Size c = characters[index];
                if (c >= table_.size() || (table_[c] & traits) != traits) break;
            }
            return index;
        });
    }

private:
    static constexpr char32_t last_remembered = 0x2ffff;

    Vector<std::uint8_t> table_;
};

// Normalizes cluster by cluster, and copies the stretches that need no change.
class Normalizer {
public:
    Normalizer(Context& cx, unicode::NormalForm form, Str& text)
        : cx_(cx), form_(form), text_(text), known_(cx.interpreter.state<KnownTraits>()), output_(cx) {}

    // Takes a stretch of the text as if there were nothing on either side. Stretches come in order.
    Status normalize(Size start, Size stop) {
        const unsigned plain = fresh_start | kept_by(form_);
        for (Size next = known_.skip(text_, start, stop, plain); next < stop;) {
            TRY(check_interrupts(cx_));
            const unsigned traits = TRY(known_.of(cx_, text_[next]));
            Size end = next + 1;
            if ((traits & plain) != plain) {
                const bool has_base_before = (traits & fresh_start) == 0 && next > start;
                end = TRY(cluster_end(end, stop));
                TRY(normalize_cluster(has_base_before ? next - 1 : next, end));
            }
            next = known_.skip(text_, end, stop, plain);
        }
        return ok;
    }

    New<Str> finish() {
        if (copied_ == 0) return substring(cx_, text_, 0, text_.length);
        TRY(output_.append(text_, copied_, text_.length));
        return output_.finish();
    }

private:
    Result<Size> cluster_end(Size end, Size stop) {
        for (; end < stop; ++end) {
            const unsigned traits = TRY(known_.of(cx_, text_[end]));
            if ((traits & fresh_start) != 0) break;
        }
        return end;
    }

    Status normalize_cluster(Size start, Size end) {
        if (end - start <= Cluster::longest) {
            Cluster cluster(form_);
            for (Size index = start; index < end; ++index) cluster.add(text_[index]);
            return replace(start, end, cluster.finish());
        }
        // The library sorts a long run of marks in less than quadratic time.
        Vector<char32_t> characters;
        for (Size index = start; index < end; ++index) TRY(characters.push(cx_, text_[index]));
        const unicode::Normalized normal(form_, {characters.begin(), characters.end()});
        if (normal.out_of_memory()) return raise_no_memory(cx_);
        return replace(start, end, normal.view());
    }

    Status replace(Size start, Size end, std::u32string_view normal) {
        bool is_same = std::ssize(normal) == end - start;
        for (Size index = start; is_same && index < end; ++index) is_same = text_[index] == normal[index - start];
        if (is_same) return ok;
        if (start > copied_) TRY(output_.append(text_, copied_, start));
        for (const char32_t c : normal) TRY(output_.append(c));
        copied_ = end;
        return ok;
    }

    Context& cx_;
    unicode::NormalForm form_;
    Str& text_;
    KnownTraits& known_;
    StrBuilder output_;
    Size copied_ = 0;  // how much of the text the output stands for
};

template <Version version>
New<Str> normalize(Context& cx, std::string_view form_name, Str& text) {
    const unicode::NormalForm form = TRY(form_named(cx, form_name));
    // No character of Latin-1 combines with another, or has a composed form but itself.
    if (text.ascii || (text.width == 1 && form == unicode::NormalForm::nfc)) return text;
    Normalizer normalizer(cx, form, text);
    Size start = 0;
    // A character that the version lacks stays as it is, and parts what lies on either side.
    for (Size index = 0; version == Version::old && index < text.length; ++index) {
        if (as_known<version>(text[index]) == text[index]) continue;
        TRY(normalizer.normalize(start, index));
        start = index + 1;
    }
    TRY(normalizer.normalize(start, text.length));
    return normalizer.finish();
}

template <Version version>
Result<bool> is_normalized(Context& cx, std::string_view form, Str& text) {
    const Ref<Str> normal = TRY(normalize<version>(cx, form, text));
    return normal->equals(text);
}

template <Version version, auto property>
auto property_of(Context& /*cx*/, Character c) {
    return property(as_known<version>(c.code));
}

template <Version version, auto property>
New<> property_or_default(Context& cx, Character c, Value fallback) {
    return property(cx, as_known<version>(c.code), fallback);
}

// `add` takes a declaration and a function.
template <Version version, class Add>
void add_functions(Add add) {
    add("category(chr, /)", &property_of<version, category>);
    add("bidirectional(chr, /)", &property_of<version, direction>);
    add("east_asian_width(chr, /)", &property_of<version, unicode::east_asian_width>);
    add("decomposition(chr, /)", &property_of<version, decomposition>);
    add("combining(chr, /)", &property_of<version, combining_class>);
    add("mirrored(chr, /)", &property_of<version, is_mirrored>);
    add("decimal(chr, default=<absent>, /)", property_or_default<version, decimal>);
    add("digit(chr, default=<absent>, /)", property_or_default<version, digit>);
    add("numeric(chr, default=<absent>, /)", property_or_default<version, numeric>);
    add("name(chr, default=<absent>, /)", property_or_default<version, character_name>);
    add("lookup(name, /)", look_up<version>);
    add("normalize(form, unistr, /)", normalize<version>);
    add("is_normalized(form, unistr, /)", is_normalized<version>);
}

void define_old_database(TypeBuilder& type) {
    type.constant("unidata_version", "3.2.0");
    add_functions<Version::old>(
        [&](const char* declaration, auto function) { type.static_method(declaration, function); });
}

Status add_old_database(Context& cx, Module& module) {
    const Ref<Object> old = TRY(make_as<Object>(cx, type_for<OldDatabase>));
    return module.dict().set(cx, "ucd_3_2_0"_name, old);
}

void define_module(ModuleBuilder& module) {
    module.constant("unidata_version", "14.0.0");
    module.add_type<OldDatabase>();
    add_functions<Version::current>(
        [&](const char* declaration, auto function) { module.function(declaration, function); });
    module.on_import(add_old_database);
}

const BuiltinType<OldDatabase, Object> old_database_type{"unicodedata.UCD", define_old_database};
const BuiltinModule unicodedata_module{"unicodedata", define_module};

}  // namespace
}  // namespace skerry::py
