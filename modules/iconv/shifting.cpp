// HZ and the ISO 2022 family, which switch between sets of characters and use only seven bits of a byte.
//
// The sets of two bytes are those that the EUC encodings hold with the top bits on, so their tables serve here too.
#include <algorithm>
#include <vector>

#include "modules/iconv/scheme.hpp"

namespace skerry::py::multibyte {
namespace {

constexpr char escape = '\x1b';
constexpr char shift_out = '\x0e';
constexpr char shift_in = '\x0f';
constexpr std::uint8_t top_bit = 0x80;
constexpr char second_plane = '\x8f';  // what EUC puts before such a code

bool is_graphic(char byte) { return byte >= '!' && byte <= '~'; }
bool is_ascii(char32_t c) { return c <= unicode::largest_ascii; }

// 94 rows of 94 characters, as they lie in a table.
struct Plane {
    [[nodiscard]] bool has_row(char row) const {
        return rows.empty() ? is_graphic(row) : rows.find(row) != std::string_view::npos;
    }

    // Whichever part of a table's code is of this plane. Empty if it is of another.
    [[nodiscard]] Encoded lowered(const Encoded& found) const {
        std::string_view code = found.view();
        if (code.starts_with(second_plane) != is_second) return {};
        if (is_second) code.remove_prefix(1);
        if (code.size() != 2) return {};
        const Encoded low{{static_cast<char>(code[0] ^ top_bit), static_cast<char>(code[1] ^ top_bit)}, 2};
        return has_row(low.units[0]) && is_graphic(low.units[1]) ? low : Encoded{};
    }

    [[nodiscard]] Encoded encode(char32_t c) const { return lowered(table->encode(c)); }

    [[nodiscard]] Decoded decode(std::string_view pair) const {
        if (!has_row(pair[0]) || !is_graphic(pair[1])) return {};
        const char code[] = {second_plane, static_cast<char>(pair[0] | top_bit), static_cast<char>(pair[1] | top_bit)};
        return table->decode(std::string_view(code, sizeof code).substr(is_second ? 0 : 1));
    }

    const Table* table = nullptr;
    bool is_second = false;
    std::string_view rows = {};  // empty for all
};

// In EUC, JIS X 0213 leaves the other rows of its second plane to JIS X 0212.
constexpr std::string_view rows_of_plane_2 = "!#$%(,-./nopqrstuvwxyz{|}~";

// `~{` starts GB 2312, and `~}` ends it.
class Hz final : public Scheme {
public:
    explicit Hz(const Table& table) : chinese_{&table} {}

    Writing encode(const Str& text, Size& position, State& state) const override {
        const char32_t c = text[position];
        ++position;
        if (is_ascii(c)) {
            Writing writing = reset(state);
            writing.append(c == '~' ? "~~" : bytes_of(c).view());
            return writing;
        }
        const Encoded code = chinese_.encode(c);
        if (code.size == 0) return {};
        Writing writing;
        if (std::exchange(state[0], 1) == 0) writing.append("~{");
        writing.append(code.view());
        return writing;
    }

    Reading decode(std::string_view bytes, State& state) const override {
        const bool in_chinese = state[0] != 0;
        const char32_t first = static_cast<unsigned char>(bytes[0]);
        if (!is_ascii(first)) return Reading::illegal(1);
        if (first != '~' && !in_chinese) return Reading::of(first);
        if (bytes.size() < 2) return Reading::incomplete();
        if (first != '~') {
            const Decoded found = chinese_.decode(bytes);
            return found.size > 0 ? Reading::of(found.units[0], 2) : Reading::illegal(1);
        }
        if (bytes[1] == (in_chinese ? '}' : '{')) {
            state[0] = in_chinese ? 0 : 1;
            return Reading::nothing(2);
        }
        if (in_chinese) return Reading::illegal(1);
        if (bytes[1] == '~') return Reading::of('~', 2);
        return bytes[1] == '\n' ? Reading::nothing(2) : Reading::illegal(1);
    }

    Writing reset(State& state) const override {
        Writing writing;
        if (std::exchange(state[0], 0) != 0) writing.append("~}");
        return writing;
    }

private:
    Plane chinese_;
};

// A set is known by the last byte of the escape that selects it, with the top bit on if its characters take two bytes.
enum Mark : std::uint8_t {
    ascii = 'B',
    roman = 'J',  // JIS X 0201
    katakana = 'I',
    latin = 'A',
    greek = 'F',
    jis_1978 = '@' | top_bit,
    gb2312 = 'A' | top_bit,
    jis_x_0208 = 'B' | top_bit,
    ks_x_1001 = 'C' | top_bit,
    jis_x_0212 = 'D' | top_bit,
    jis_2000 = 'O' | top_bit,
    jis_plane_2 = 'P' | top_bit,
    jis_2004 = 'Q' | top_bit,
};

bool is_wide(std::uint8_t mark) { return (mark & top_bit) != 0; }

struct Variant {
    std::string_view name;
    std::span<const Mark> marks;  // in the order that the encoder tries them
};
constexpr Mark korean[] = {ks_x_1001};
constexpr Mark japanese[] = {jis_x_0208, roman, jis_1978};
constexpr Mark japanese_1[] = {jis_x_0208, jis_x_0212, roman, jis_1978};
constexpr Mark japanese_2[] = {jis_x_0208, jis_x_0212, ks_x_1001, gb2312, roman, jis_1978, latin, greek};
constexpr Mark japanese_3[] = {jis_x_0208, jis_2000, jis_plane_2};
constexpr Mark japanese_2004[] = {jis_x_0208, jis_2004, jis_plane_2};
constexpr Mark japanese_extended[] = {jis_x_0208, jis_x_0212, roman, katakana, jis_1978};
constexpr Variant variants[] = {{"iso2022_kr", korean},
                                {"iso2022_jp", japanese},
                                {"iso2022_jp_1", japanese_1},
                                {"iso2022_jp_2", japanese_2},
                                {"iso2022_jp_3", japanese_3},
                                {"iso2022_jp_2004", japanese_2004},
                                {"iso2022_jp_ext", japanese_extended}};

// The encoding whose table holds a set of two bytes.
std::string_view table_for(Mark mark, const Variant& variant) {
    if (mark == gb2312) return "gb2312";
    if (mark == ks_x_1001) return "cp949";  // EUC-KR keeps one code to spell syllables with
    if (mark == jis_2000 || mark == jis_2004 || mark == jis_plane_2)
        return variant.name == "iso2022_jp_3" ? "euc_jisx0213" : "euc_jis_2004";
    return "euc_jp";
}

// JIS X 0201 has these two in place of ASCII's backslash and tilde, and in its other half katakana.
constexpr char32_t yen = U'¥';
constexpr char32_t overline = U'‾';
constexpr char32_t first_katakana = U'｡';
constexpr char32_t last_katakana = U'ﾟ';

Encoded encode_narrow(Mark mark, char32_t c) {
    if (mark == roman && c == yen) return bytes_of('\\');
    if (mark == roman && c == overline) return bytes_of('~');
    if (mark == katakana && unicode::is_between(c, first_katakana, last_katakana))
        return bytes_of('!' + c - first_katakana);
    return {};
}

Decoded decode_narrow(Mark mark, char32_t byte) {
    if (mark == roman && byte == '\\') return {{yen}, 1};
    if (mark == roman && byte == '~') return {{overline}, 1};
    if (mark == roman) return {{byte}, 1};
    const char32_t kana = first_katakana + byte - '!';
    if (mark == katakana && unicode::is_between(kana, first_katakana, last_katakana)) return {{kana}, 1};
    return {};
}

// ISO 8859-7 as it was in 1987.
char32_t decode_greek(char32_t byte) {
    constexpr std::u32string_view as_in_latin = U"\u00a0£¦§¨©«¬\u00ad°±²³·»½";
    constexpr std::u32string_view unassigned = U"¤¥ª®Òÿ";
    constexpr char32_t to_greek_block = U'Α' - U'Á';
    if (byte < as_in_latin[0] || as_in_latin.find(byte) != std::u32string_view::npos) return byte;
    if (unassigned.find(byte) != std::u32string_view::npos) return unicode::no_character;
    if (byte == U'¡') return U'‘';
    if (byte == U'¢') return U'’';
    return byte == U'¯' ? U'―' : byte + to_greek_block;
}

// The state holds the marks of the sets that have been put in the places G0, G1 and G2, and then flags. Text is read
// in G0, or in G1 between a shift out and a shift in. `ESC N` takes one character from G2.
class Iso2022 final : public Scheme {
public:
    explicit Iso2022(const Variant& variant) : variant_(variant) {}

    Status open(Context& cx) {
        for (const Mark mark : variant_.marks) {
            Set set{mark, {}};
            if (is_wide(mark)) set.plane.table = TRY(open_table(cx, table_for(mark, variant_)));
            set.plane.is_second = mark == jis_x_0212 || mark == jis_plane_2;
            if (mark == jis_plane_2) set.plane.rows = rows_of_plane_2;
            if (mark == jis_2000 || mark == jis_2004) with_pairs_ = set;
            sets_.push_back(set);
        }
        return ok;
    }

    [[nodiscard]] State first_state(bool decoding) const override {
        State state{ascii, ascii};
        if (decoding) state[g2] = ascii;
        return state;
    }

    [[nodiscard]] bool starts_pair(char32_t c) const override {
        return with_pairs_.plane.table != nullptr && with_pairs_.plane.table->starts_pair(c);
    }

    Writing encode(const Str& text, Size& position, State& state) const override {
        const char32_t c = text[position];
        ++position;
        if (is_ascii(c)) return write(ascii, bytes_of(c), state);
        if (position < text.length && starts_pair(c)) {
            const Encoded pair = with_pairs_.plane.lowered(with_pairs_.plane.table->encode_pair(c, text[position]));
            if (pair.size > 0) {
                ++position;
                return write(with_pairs_.mark, pair, state);
            }
        }
        for (const Set& set : sets_) {
            const Encoded code = is_wide(set.mark) ? set.plane.encode(c) : encode_narrow(set.mark, c);
            if (code.size > 0) return write(set.mark, code, state);
        }
        return {};
    }

    Writing reset(State& state) const override { return write(ascii, {}, state); }

    Reading decode(std::string_view bytes, State& state) const override {
        const char32_t first = static_cast<unsigned char>(bytes[0]);
        if ((state[flags] & in_foreign_escape) != 0) {
            if (ends_escape(bytes[0])) state[flags] &= ~in_foreign_escape;
            return Reading::of(first);
        }
        if (first == escape) return read_escape(bytes, state);
        if (first == '\n' || first == shift_in) state[flags] &= ~shifted;
        if (shifts() && first == shift_out) state[flags] |= shifted;
        if (shifts() && (first == shift_in || first == shift_out)) return Reading::nothing(1);
        if (!is_ascii(first)) return Reading::illegal(1);
        const std::uint8_t mark = state[(state[flags] & shifted) != 0 ? g1 : g0];
        if (first < ' ' || mark == ascii) return Reading::of(first);
        return read_in(mark, bytes);
    }

private:
    enum Place : std::uint8_t { g0, g1, g2, flags = 4 };
    enum Flag : std::uint8_t { shifted = 1, in_foreign_escape = 2 };
    struct Set {
        Mark mark = ascii;
        Plane plane;
    };

    static bool ends_escape(char byte) { return byte >= '@' && byte <= 'Z'; }
    [[nodiscard]] bool shifts() const { return variant_.name == "iso2022_kr"; }
    [[nodiscard]] const Set* find_set(std::uint8_t mark) const {
        const auto found = std::ranges::find(sets_, mark, &Set::mark);
        return found != sets_.end() ? &*found : nullptr;
    }

    // The code, after what it takes to get to its set.
    Writing write(Mark mark, const Encoded& code, State& state) const {
        const Place place = shifts() && mark != ascii ? g1 : g0;
        Writing writing;
        if (std::exchange(state[place], mark) != mark) {
            writing.append({&escape, 1});
            if (is_wide(mark)) writing.append("$");
            // The oldest sets of two bytes have a short form.
            if (mark != jis_x_0208) writing.append(place == g1 ? ")" : "(");
            writing.append(bytes_of(mark & ~top_bit).view());
        }
        const bool is_shifted = (state[flags] & shifted) != 0;
        if (is_shifted != (place == g1)) {
            writing.append({is_shifted ? &shift_in : &shift_out, 1});
            state[flags] ^= shifted;
        }
        writing.append(code.view());
        return writing;
    }

    [[nodiscard]] Reading read_in(std::uint8_t mark, std::string_view bytes) const {
        const std::size_t size = is_wide(mark) ? 2 : 1;
        if (bytes.size() < size) return Reading::incomplete();
        const Set* const set = find_set(mark);  // `setstate` may have put in any mark
        if (set == nullptr) return Reading::illegal(size);
        const Decoded found = is_wide(mark) ? set->plane.decode(bytes) : decode_narrow(set->mark, bytes[0]);
        return found.size > 0 ? Reading{Reading::Outcome::read, size, found} : Reading::illegal(size);
    }

    Reading read_escape(std::string_view bytes, State& state) const {
        constexpr std::string_view selectors = "()$.&";
        if (bytes.size() < 2) return Reading::incomplete();
        if (selectors.find(bytes[1]) != std::string_view::npos) return read_selection(bytes, state);
        if (bytes[1] == 'N' && find_set(latin) != nullptr) return read_single_shift(bytes, state[g2]);
        // Such as a terminal's, which is passed on as it is.
        state[flags] |= in_foreign_escape;
        return Reading::of(escape);
    }

    static Reading read_single_shift(std::string_view bytes, std::uint8_t mark) {
        constexpr std::size_t size = 3;
        if (bytes.size() < size) return Reading::incomplete();
        const char32_t byte = static_cast<unsigned char>(bytes[2]);
        char32_t found = unicode::no_character;
        if (mark == greek) found = decode_greek(byte ^ top_bit);
        if (mark == latin && is_ascii(byte)) found = byte | top_bit;
        if (mark == ascii && is_ascii(byte)) found = byte;
        return found != unicode::no_character ? Reading::of(found, size) : Reading::illegal(size);
    }

    Reading read_selection(std::string_view bytes, State& state) const {
        constexpr std::size_t longest_escape = 16;
        constexpr std::string_view edition_of_1990 = "\x1b&@";  // it may come before the escape for JIS X 0208
        const bool has_edition = !shifts() && bytes.starts_with(edition_of_1990);
        const std::size_t start = has_edition ? edition_of_1990.size() : 0;
        const std::string_view window = bytes.substr(0, longest_escape);
        const auto* const last = std::find_if(window.begin() + start, window.end(), ends_escape);
        if (last == window.end()) return window.size() < longest_escape ? Reading::incomplete() : Reading::illegal(1);
        const std::size_t size = last + 1 - window.begin();
        const std::string_view sequence = window.substr(start, size - start);
        if (has_edition && sequence != "\x1b$B") return Reading::illegal(size);

        const std::string_view middle = sequence.substr(1, sequence.size() - 2);
        const std::uint8_t mark = middle.starts_with('$') ? *last | top_bit : *last;
        if (mark != ascii && find_set(mark) == nullptr) return Reading::illegal(size);
        if (middle == "(" || middle == "$" || middle == "$(") {
            state[g0] = mark;
        } else if (middle == ")" || middle == "$)") {
            state[g1] = mark;
        } else if (middle == "." && find_set(latin) != nullptr) {
            state[g2] = mark;
        } else {
            return Reading::illegal(size);
        }
        return Reading::nothing(size);
    }

    const Variant& variant_;
    std::vector<Set> sets_;
    Set with_pairs_;  // it has no table if there is none
};

}  // namespace

Result<std::unique_ptr<Scheme>> make_shifting_scheme(Context& cx, std::string_view name) {
    std::unique_ptr<Scheme> scheme;
    if (name == "hz") {
        const Table* const table = TRY(open_table(cx, "gb2312"));
        scheme = std::make_unique<Hz>(*table);
    }
    const Variant* const variant = std::ranges::find(variants, name, &Variant::name);
    if (variant != std::end(variants)) {
        auto made = std::make_unique<Iso2022>(*variant);
        TRY(made->open(cx));
        scheme = std::move(made);
    }
    return scheme;
}

}  // namespace skerry::py::multibyte
