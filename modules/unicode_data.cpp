// `unicodedata`, over libunistring.
#include <unictype.h>
#include <uninorm.h>
#include <uniwidth.h>

#include <cstdio>
#include <string>

#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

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

New<> fallback_or_error(Context& cx, Value fallback, const char* message) {
    return fallback.empty() ? raise<ValueError>(cx, message) : New<>(fallback);
}

std::string_view category(Context&, Character c) { return uc_general_category_name(uc_general_category(c.code)); }

std::string_view direction(Context& cx, Character c) {
    return category(cx, c) == "Cn" ? "" : uc_bidi_class_name(uc_bidi_class(c.code));
}

bool is_hangul_syllable(char32_t c) { return c >= 0xac00 && c <= 0xd7a3; }

// libunistring gives widths in columns, not the six classes, so these are told apart by their decompositions.
std::string_view east_asian_width(Context&, Character c) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    uc_decomposition(c.code, &tag, parts);
    if (tag == UC_DECOMP_WIDE) return "F";
    if (tag == UC_DECOMP_NARROW || c.code == 0x20a9) return "H";
    if (uc_width(c.code, "UTF-8") == 2) return "W";
    if ((c.code >= ' ' && c.code < 0x7f) ||
        std::u32string_view(U"¢£¥¦¬¯⟦⟧⟨⟩⟪⟫⟬⟭⦅⦆").find(c.code) != std::string_view::npos)
        return "Na";
    return uc_is_property_private_use(c.code) || (c.code > 0xa0 && c.code < 0xff61 && uc_width(c.code, "EUC-JP") == 2 &&
                                                  (c.code < 0x100 || c.code > 0x390))
               ? "A"
               : "N";
}

std::string decomposition(Context&, Character c) {
    constexpr const char* tags[] = {"",         "font",   "noBreak", "initial",  "medial",   "final",
                                    "isolated", "circle", "super",   "sub",      "vertical", "wide",
                                    "narrow",   "small",  "square",  "fraction", "compat"};
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    const int count = is_hangul_syllable(c.code) ? 0 : uc_decomposition(c.code, &tag, parts);
    std::string text;
    if (count > 0 && tag != UC_DECOMP_CANONICAL) text.append("<").append(tags[tag]).append(">");
    for (int index = 0; index < count; ++index) {
        char part[16];
        std::snprintf(part, sizeof part, text.empty() ? "%04X" : " %04X", parts[index]);
        text += part;
    }
    return text;
}

New<> normalize(Context& cx, std::string_view form, Str& text) {
    using enum unicode::NormalForm;
    if (form != "NFC" && form != "NFD" && form != "NFKC" && form != "NFKD")
        return raise<ValueError>(cx, "invalid normalization form");
    if (text.ascii) return text;
    Vector<char32_t> wide;
    TRY(wide.resize(cx, text.length));
    copy_characters(wide.data(), 4, text.data, text.width, text.length);
    const unicode::Normalized result(form == "NFC"    ? nfc
                                     : form == "NFD"  ? nfd
                                     : form == "NFKC" ? nfkc
                                                      : nfkd,
                                     {wide.begin(), wide.end()});
    if (result.out_of_memory()) return raise_no_memory(cx);
    return make_str(cx, result.view().data(), static_cast<Size>(result.view().size()), 4);
}

void define_module(ModuleBuilder& module) {
    module.constant("unidata_version", "14.0.0");
    module.function("category(chr, /)", category);
    module.function("bidirectional(chr, /)", direction);
    module.function("east_asian_width(chr, /)", east_asian_width);
    module.function("decomposition(chr, /)", decomposition);
    module.function("combining(chr, /)", [](Context&, Character c) { return uc_combining_class(c.code); });
    module.function("mirrored(chr, /)", [](Context&, Character c) {
        ucs4_t mirror = 0;
        return uc_mirror_char(c.code, &mirror) ? 1 : 0;
    });
    module.function("decimal(chr, default=<absent>, /)", [](Context& cx, Character c, Value fallback) {
        const int value = unicode::decimal_value(c.code);
        return value >= 0 ? make_int(cx, value) : fallback_or_error(cx, fallback, "not a decimal");
    });
    module.function("digit(chr, default=<absent>, /)", [](Context& cx, Character c, Value fallback) {
        const int value = unicode::digit_value(c.code);
        return value >= 0 ? make_int(cx, value) : fallback_or_error(cx, fallback, "not a digit");
    });
    module.function("numeric(chr, default=<absent>, /)", [](Context& cx, Character c, Value fallback) {
        double value = 0;
        return unicode::numeric_value(c.code, value) ? make_float(cx, value)
                                                     : fallback_or_error(cx, fallback, "not a numeric character");
    });
    module.function("name(chr, default=<absent>, /)", [](Context& cx, Character c, Value fallback) {
        char room[unicode::name_capacity];
        const std::string_view name = unicode::name_of(c.code, room);
        return !name.empty() ? New<>(make_str(cx, name)) : fallback_or_error(cx, fallback, "no such name");
    });
    module.function("lookup(name, /)", [](Context& cx, std::string_view name) {
        const char32_t c = unicode::character_named(name);
        return c != unicode::no_character ? make_character(cx, c)
                                          : raise<KeyError>(cx, "undefined character name '{}'", name);
    });
    module.function("normalize(form, unistr, /)", normalize);
    module.function("is_normalized(form, unistr, /)",
                    [](Context& cx, std::string_view form, Str& text) -> Result<bool> {
                        return TRY(normalize(cx, form, text)).as<Str>().equals(text);
                    });
    // `stringprep`, and so the IDNA codec, ask for Unicode 3.2. They get the one database that there is.
    module.on_import([](Context& cx, Module& own) -> Status {
        const Ref<Module> old = TRY(make_module(cx, "ucd_3_2_0"_name));
        TRY(old->dict().update(cx, own.dict()));
        TRY(old->dict().set(cx, "unidata_version"_name, "3.2.0"_name));
        return own.dict().set(cx, "ucd_3_2_0"_name, old);
    });
}

const BuiltinModule unicodedata_module{"unicodedata", define_module};

}  // namespace
}  // namespace skerry::py
