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

// Whether text that is cut before this character can be normalized in two parts. Only marks and Hangul letters are
// ever moved, or joined to what comes before them.
bool starts_afresh(char32_t c) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    if (unicode::is_hangul_syllable(c)) return true;
    while (uc_decomposition(c, &tag, parts) > 0) c = parts[0];
    const bool is_hangul_letter = c >= U'\u1100' && c <= U'\u11ff';
    return !is_hangul_letter && !uc_is_general_category_withtable(c, UC_CATEGORY_MASK_M);
}

// Appends the normal form of `piece`, and empties that.
Status normalize_piece(Context& cx, unicode::NormalForm form, Vector<char32_t>& piece, StrBuilder& output) {
    if (piece.empty()) return ok;
    const unicode::Normalized result(form, {piece.begin(), piece.end()});
    if (result.out_of_memory()) return raise_no_memory(cx);
    for (const char32_t c : result.view()) TRY(output.append(c));
    piece.set_size(0);
    return check_interrupts(cx);
}

// In pieces, since the library's memory is not counted against the limit and its work cannot be interrupted.
template <Version version>
New<Str> normalize(Context& cx, std::string_view form_name, Str& text) {
    constexpr Size piece_length = 4096;
    const unicode::NormalForm form = TRY(form_named(cx, form_name));
    // No character of Latin-1 combines with another, or has a composed form but itself.
    if (text.ascii || (text.width == 1 && form == unicode::NormalForm::nfc)) return text;
    StrBuilder output(cx);
    Vector<char32_t> piece;
    for (Size index = 0; index < text.length; ++index) {
        const char32_t c = text[index];
        const bool is_known = as_known<version>(c) == c;
        const bool ends_piece = !is_known || (piece.size() >= piece_length && starts_afresh(c));
        if (ends_piece) TRY(normalize_piece(cx, form, piece, output));
        if (is_known) {
            TRY(piece.push(cx, c));
        } else {
            TRY(output.append(c));
        }
    }
    TRY(normalize_piece(cx, form, piece, output));
    return output.finish();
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
