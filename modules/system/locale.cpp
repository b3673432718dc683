// `_locale`, which acts on the calling interpreter's own locale.
#include <langinfo.h>

#include <climits>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <tuple>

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

Result<std::string> set_locale(Context& cx, int category, const char* name) {
    if (category < 0 || category > LC_ALL) return raise<LocaleError>(cx, "locale query failed");
    if (name != nullptr) {
        const locale_t changed = newlocale(category == LC_ALL ? LC_ALL_MASK : 1 << category, name, Locale::of(cx));
        if (changed == nullptr) return raise<LocaleError>(cx, "unsupported locale setting");
        cx.interpreter.state<Locale>().handle = changed;
    }
    if (category != LC_ALL) return std::string(name_in(cx, category));
    std::string each;
    bool all_alike = true;
    for (int part = 0; part < LC_ALL; ++part) {
        each.append(category_names[part]).append("=").append(name_in(cx, part)).append(";");
        all_alike = all_alike && name_in(cx, part) == name_in(cx, 0);
    }
    return all_alike ? std::string(name_in(cx, 0))
                     : each + "LC_PAPER=C;LC_NAME=C;LC_ADDRESS=C;LC_TELEPHONE=C;LC_MEASUREMENT=C;LC_IDENTIFICATION=C";
}

New<> conventions(Context& cx) {
    using Item = std::pair<const char*, nl_item>;
    Ref<Dict> result = TRY(make<Dict>(cx));
    const auto put = [&](const char* key, New<> value) -> Status {
        return result->set(cx, TRY(intern(cx, key)), TRY(value));
    };
    const auto as_number = [](char byte) { return Value::small(byte == '\xff' ? CHAR_MAX : byte); };
    for (const auto& [key, item] : {Item("decimal_point", RADIXCHAR),
                                    {"thousands_sep", THOUSEP},
                                    {"int_curr_symbol", INT_CURR_SYMBOL},
                                    {"currency_symbol", CURRENCY_SYMBOL},
                                    {"mon_decimal_point", MON_DECIMAL_POINT},
                                    {"mon_thousands_sep", MON_THOUSANDS_SEP},
                                    {"positive_sign", POSITIVE_SIGN},
                                    {"negative_sign", NEGATIVE_SIGN}})
        TRY(put(key, decode_file_name(cx, nl_langinfo_l(item, Locale::of(cx)))));
    for (const auto& [key, item] : {Item("int_frac_digits", INT_FRAC_DIGITS),
                                    {"frac_digits", FRAC_DIGITS},
                                    {"p_cs_precedes", P_CS_PRECEDES},
                                    {"p_sep_by_space", P_SEP_BY_SPACE},
                                    {"n_cs_precedes", N_CS_PRECEDES},
                                    {"n_sep_by_space", N_SEP_BY_SPACE},
                                    {"p_sign_posn", P_SIGN_POSN},
                                    {"n_sign_posn", N_SIGN_POSN}})
        TRY(put(key, as_number(*nl_langinfo_l(item, Locale::of(cx)))));
    for (const auto& [key, item] : {Item("grouping", GROUPING), {"mon_grouping", MON_GROUPING}}) {
        const Ref<List> sizes = TRY(make<List>(cx));
        for (const char size : std::string_view(nl_langinfo_l(item, Locale::of(cx))))
            TRY(sizes->append(cx, as_number(size)));
        if (sizes->size() > 0) TRY(sizes->append(cx, Value::small(0)));
        TRY(put(key, sizes));
    }
    return result;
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
    Vector<wchar_t> key;
    TRY(key.resize(cx, static_cast<Size>(wcsxfrm_l(nullptr, wide.data(), 0, Locale::of(cx))) + 1));
    wcsxfrm_l(key.data(), wide.data(), key.size(), Locale::of(cx));
    return make_str(cx, key.data(), key.size() - 1, sizeof(wchar_t));
}

void define_module(ModuleBuilder& module) {
    module.add_type<LocaleError>();
    SKERRY_CONSTANTS(module, LC_CTYPE, LC_NUMERIC, LC_TIME, LC_COLLATE, LC_MONETARY, LC_MESSAGES, LC_ALL, CHAR_MAX,
                     CODESET, D_T_FMT, D_FMT, T_FMT, T_FMT_AMPM, AM_STR, PM_STR, RADIXCHAR, THOUSEP, YESEXPR, NOEXPR,
                     CRNCYSTR);
    for (const auto& [prefix, first, count] : {std::tuple<const char*, int, int>("DAY_", DAY_1, 7),
                                               {"ABDAY_", ABDAY_1, 7},
                                               {"MON_", MON_1, 12},
                                               {"ABMON_", ABMON_1, 12}}) {
        for (int index = 0; index < count; ++index)
            module.constant(std::string(prefix).append(std::to_string(index + 1)), first + index);
    }
    module.function("setlocale(category, locale=None, /)", set_locale);
    module.function("localeconv()", conventions);
    module.function("getencoding()", [](Context&) { return "UTF-8"; });
    module.function("nl_langinfo(key, /)", [](Context& cx, int item) -> New<> {
        if (item != CODESET && item != RADIXCHAR && item != THOUSEP && item != YESEXPR && item != NOEXPR &&
            item != CRNCYSTR && (item < ABDAY_1 || item > T_FMT_AMPM))
            return raise<ValueError>(cx, "unsupported langinfo constant");
        return decode_file_name(cx, nl_langinfo_l(item, Locale::of(cx)));
    });
    module.function("strxfrm(string, /)", collation_key);
    module.function("strcoll(os1, os2, /)", [](Context& cx, Str& left, Str& right) -> Result<int> {
        return wcscoll_l(TRY(widen(cx, left)).data(), TRY(widen(cx, right)).data(), Locale::of(cx));
    });
}

const BuiltinError<LocaleError> error_type{"locale.Error"};
const BuiltinModule locale_module{"_locale", define_module};

}  // namespace
}  // namespace skerry::py
