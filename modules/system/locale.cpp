// `_locale`, which acts on the calling interpreter's own locale.
#include <langinfo.h>

#include <climits>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/text/locale.hpp"

namespace skerry::py {
namespace {

struct LocaleError;
constexpr const char* category_names[] = {"LC_CTYPE",   "LC_NUMERIC",  "LC_TIME",
                                          "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES"};
static_assert(LC_CTYPE == 0 && LC_MESSAGES == 5 && LC_ALL == 6);

std::string_view name_in(Context& cx, int category) { return nl_langinfo_l(_NL_LOCALE_NAME(category), Locale::of(cx)); }

// The name of them all if they are alike, and otherwise a list in the C library's own form, which it takes back.
std::string name_of_whole(Context& cx) {
    std::string each;
    bool all_alike = true;
    for (int part = 0; part < LC_ALL; ++part) {
        each.append(category_names[part]).append("=").append(name_in(cx, part)).append(";");
        all_alike = all_alike && name_in(cx, part) == name_in(cx, 0);
    }
    if (all_alike) return std::string(name_in(cx, 0));
    return each + "LC_PAPER=C;LC_NAME=C;LC_ADDRESS=C;LC_TELEPHONE=C;LC_MEASUREMENT=C;LC_IDENTIFICATION=C";
}

Result<std::string> set_locale(Context& cx, int category, const char* name) {
    if (category < 0 || category > LC_ALL) return raise<LocaleError>(cx, "locale query failed");
    if (name != nullptr) {
        const int mask = category == LC_ALL ? LC_ALL_MASK : 1 << category;
        const locale_t changed = newlocale(mask, name, Locale::of(cx));
        if (changed == nullptr) return raise<LocaleError>(cx, "unsupported locale setting");
        cx.interpreter.state<Locale>().handle = changed;
    }
    if (category == LC_ALL) return name_of_whole(cx);
    return std::string(name_in(cx, category));
}

New<> read_text(Context& cx, const char* bytes) { return decode_file_name(cx, bytes); }

// A byte of all ones says that the locale has no such number.
Value byte_as_number(char byte) { return Value::small(byte == '\xff' ? CHAR_MAX : byte); }

New<> read_number(Context& /*cx*/, const char* bytes) { return byte_as_number(*bytes); }

// The sizes of the groups of digits. Python's list keeps the zero that ends them.
New<> read_grouping(Context& cx, const char* bytes) {
    Ref<List> sizes = TRY(make<List>(cx));
    for (const char size : std::string_view(bytes)) TRY(sizes->append(cx, byte_as_number(size)));
    if (sizes->size() > 0) TRY(sizes->append(cx, Value::small(0)));
    return sizes;
}

struct Convention {
    const char* key;
    nl_item item;
    New<> (*read)(Context&, const char*);
};

constexpr Convention all_conventions[] = {
    {"decimal_point", RADIXCHAR, read_text},
    {"thousands_sep", THOUSEP, read_text},
    {"int_curr_symbol", INT_CURR_SYMBOL, read_text},
    {"currency_symbol", CURRENCY_SYMBOL, read_text},
    {"mon_decimal_point", MON_DECIMAL_POINT, read_text},
    {"mon_thousands_sep", MON_THOUSANDS_SEP, read_text},
    {"positive_sign", POSITIVE_SIGN, read_text},
    {"negative_sign", NEGATIVE_SIGN, read_text},
    {"int_frac_digits", INT_FRAC_DIGITS, read_number},
    {"frac_digits", FRAC_DIGITS, read_number},
    {"p_cs_precedes", P_CS_PRECEDES, read_number},
    {"p_sep_by_space", P_SEP_BY_SPACE, read_number},
    {"n_cs_precedes", N_CS_PRECEDES, read_number},
    {"n_sep_by_space", N_SEP_BY_SPACE, read_number},
    {"p_sign_posn", P_SIGN_POSN, read_number},
    {"n_sign_posn", N_SIGN_POSN, read_number},
    {"grouping", GROUPING, read_grouping},
    {"mon_grouping", MON_GROUPING, read_grouping},
};

New<> conventions(Context& cx) {
    Ref<Dict> result = TRY(make<Dict>(cx));
    for (const Convention& convention : all_conventions) {
        const char* const bytes = nl_langinfo_l(convention.item, Locale::of(cx));
        const Ref<> value = TRY(convention.read(cx, bytes));
        const Ref<Str> key = TRY(intern(cx, convention.key));
        TRY(result->set(cx, key, value));
    }
    return result;
}

// The other items are not all text.
bool is_supported(int item) {
    const bool is_about_time = item >= ABDAY_1 && item <= T_FMT_AMPM;
    const bool is_about_eras = item == ERA || item == ERA_D_FMT || item == ERA_D_T_FMT || item == ERA_T_FMT;
    return is_about_time || is_about_eras || item == ALT_DIGITS || item == _DATE_FMT || item == CODESET ||
           item == RADIXCHAR || item == THOUSEP || item == YESEXPR || item == NOEXPR || item == CRNCYSTR;
}

New<> language_information(Context& cx, int item) {
    if (!is_supported(item)) return raise<ValueError>(cx, "unsupported langinfo constant");
    return read_text(cx, nl_langinfo_l(item, Locale::of(cx)));
}

Result<Vector<wchar_t>> widen(Context& cx, const Str& text) {
    Vector<wchar_t> wide;
    TRY(wide.resize(cx, text.length + 1));
    copy_characters(wide.data(), sizeof(wchar_t), text.data, text.width, text.length);
    if (static_cast<Size>(std::wcslen(wide.data())) != text.length)
        return raise<ValueError>(cx, "embedded null character");
    return wide;
}

New<> collation_key(Context& cx, Str& text) {
    const Vector<wchar_t> wide = TRY(widen(cx, text));
    const auto length = static_cast<Size>(wcsxfrm_l(nullptr, wide.data(), 0, Locale::of(cx)));
    Vector<wchar_t> key;
    TRY(key.resize(cx, length + 1));
    wcsxfrm_l(key.data(), wide.data(), key.size(), Locale::of(cx));
    return make_str(cx, key.data(), length, sizeof(wchar_t));
}

Result<int> collate(Context& cx, Str& left, Str& right) {
    const Vector<wchar_t> wide_left = TRY(widen(cx, left));
    const Vector<wchar_t> wide_right = TRY(widen(cx, right));
    return wcscoll_l(wide_left.data(), wide_right.data(), Locale::of(cx));
}

// Constants such as DAY_1 to DAY_7.
void add_series(ModuleBuilder& module, std::string_view prefix, int first, int last) {
    for (int item = first; item <= last; ++item) {
        const std::string name = std::string(prefix).append(std::to_string(item - first + 1));
        module.constant(name, item);
    }
}

void define_module(ModuleBuilder& module) {
    module.add_type<LocaleError>();
    SKERRY_CONSTANTS(module, LC_CTYPE, LC_NUMERIC, LC_TIME, LC_COLLATE, LC_MONETARY, LC_MESSAGES, LC_ALL, CHAR_MAX,
                     CODESET, D_T_FMT, D_FMT, T_FMT, T_FMT_AMPM, AM_STR, PM_STR, RADIXCHAR, THOUSEP, YESEXPR, NOEXPR,
                     CRNCYSTR, ERA, ERA_D_FMT, ERA_D_T_FMT, ERA_T_FMT, ALT_DIGITS, _DATE_FMT);
    add_series(module, "DAY_", DAY_1, DAY_7);
    add_series(module, "ABDAY_", ABDAY_1, ABDAY_7);
    add_series(module, "MON_", MON_1, MON_12);
    add_series(module, "ABMON_", ABMON_1, ABMON_12);
    module.function("setlocale(category, locale=None, /)", set_locale);
    module.function("localeconv()", conventions);
    module.function("getencoding()", [](Context&) { return "UTF-8"; });
    module.function("nl_langinfo(key, /)", language_information);
    module.function("strxfrm(string, /)", collation_key);
    module.function("strcoll(os1, os2, /)", collate);
}

const BuiltinError<LocaleError> error_type{"locale.Error"};
const BuiltinModule locale_module{"_locale", define_module};

}  // namespace
}  // namespace skerry::py
