// The methods that str, bytes and bytearray share, written once. A Kind says how to read and make its texts:
//
//     using Self = ...;                                      the struct
//     static Result<Operand> operand(cx, value)              an argument of a like type; `needle` is one to search for
//     static auto with_runs(cx, self, operand, action)       action(Run<Char> text, Run<Char> other), in one width
//     static auto with_run(self, action)
//     static New<> part(cx, self, start, stop)
//     static New<> from(cx, Run<Char>)
//     static New<> padded(cx, self, kept, before, after, fill)
//     static bool is_space(c), is_line_break(c); static char case_of(c)
//
// Reading an argument may run Python code that resizes a bytearray, so its run is taken last.
#pragma once

#include "eval/object/sequences/sequences.hpp"
#include "eval/object/text/algorithms.hpp"

namespace skerry::py::text {

template <class Kind>
struct Methods {
    using Self = typename Kind::Self;

    static Size length(const Self& self) {
        return Kind::with_run(self, [](auto text) { return text.size; });
    }

    static Result<Size> bound(Context& cx, Value given, Size fallback) {
        if (given.is_none()) return fallback;
        if (has_index(given)) return to_clamped_size(cx, given);
        return raise<TypeError>(cx, "slice indices must be integers or None or have an __index__ method");
    }

    enum class Search : std::uint8_t { first, last, count };

    template <Search search, bool must_find>
    static Result<Size> locate(Context& cx, Self& self, Value wanted, Value start, Value stop) {
        const Size from = TRY(bound(cx, start, 0));
        const Size to = TRY(bound(cx, stop, INT64_MAX));
        const auto needle = TRY(Kind::needle(cx, wanted));
        const auto search_window = [&](auto text, auto other) -> Result<Size> {
            const Window window = Window::fit(from, to, text.size);
            if (window.size() < 0) return Size{search == Search::count ? 0 : -1};
            const auto searched = text.slice(window.start, window.stop);
            if (search == Search::count) return count(searched, other);
            const Size offset = search == Search::first ? find(searched, other) : find_last(searched, other);
            return offset < 0 ? -1 : window.start + offset;
        };
        const Size found = TRY(Kind::with_runs(cx, self, needle, search_window));
        if (must_find && found < 0) return raise<ValueError>(cx, "{} not found", Kind::piece_name);
        return found;
    }

    template <bool at_end>
    static Result<bool> has_affix(Context& cx, Self& self, Value affix, Size from, Size to) {
        const auto operand = TRY(Kind::operand(cx, affix));
        return Kind::with_runs(cx, self, operand, [&](auto text, auto other) -> Result<bool> {
            const Window window = Window::fit(from, to, text.size);
            const Size last_place = window.stop - other.size;
            if (last_place < window.start) return false;
            const Size place = at_end ? last_place : window.start;
            return std::memcmp(text.data + place, other.data, other.size * sizeof(other[0])) == 0;
        });
    }

    template <bool at_end>
    static Result<bool> has_any_affix(Context& cx, Self& self, Value affixes, Value start, Value stop) {
        const Size from = TRY(bound(cx, start, 0));
        const Size to = TRY(bound(cx, stop, INT64_MAX));
        const char* name = at_end ? "endswith" : "startswith";
        if (!is<Tuple>(affixes)) {
            if (Kind::accepts(affixes)) return has_affix<at_end>(cx, self, affixes, from, to);
            return raise<TypeError>(cx, "{} first arg must be {} or a tuple of {}, not {}", name, Kind::name,
                                    Kind::name, type_name(affixes));
        }
        for (const Value affix : affixes.as<Tuple>().values()) {
            TRY(check_interrupts(cx));
            if (is<Str>(self) && !is<Str>(affix)) {
                return raise<TypeError>(cx, "tuple for {} must only contain str, not {}", name, type_name(affix));
            }
            if (TRY(has_affix<at_end>(cx, self, affix, from, to))) return true;
        }
        return false;
    }

    template <bool at_end>
    static New<> remove_affix(Context& cx, Self& self, Value affix) {
        const auto operand = TRY(Kind::operand(cx, affix));
        const bool is_present = TRY(has_affix<at_end>(cx, self, affix, 0, INT64_MAX));
        const Size removed = is_present ? Kind::size_of(operand) : 0;
        if (at_end) return Kind::part(cx, self, 0, length(self) - removed);
        return Kind::part(cx, self, removed, length(self));
    }

    // The `emit` of the splitting algorithms.
    static auto collector(Context& cx, Self& self, List& pieces) {
        return [&](Size start, Size stop) -> Status {
            Ref<> piece = TRY(Kind::part(cx, self, start, stop));
            return pieces.append(cx, std::move(piece));
        };
    }

    template <bool backward>
    static New<List> split_at(Context& cx, Self& self, Value separator, Size most) {
        Ref<List> pieces = TRY(make<List>(cx));
        const auto emit = collector(cx, self, *pieces);
        if (separator.is_none()) {
            TRY(Kind::with_run(self, [&](auto text) {
                return backward ? split_words_backward(text, most, Kind::is_space, emit)
                                : split_words(text, most, Kind::is_space, emit);
            }));
        } else {
            if (is<Str>(self) && !is<Str>(separator)) {
                return raise<TypeError>(cx, "must be str or None, not {}", type_name(separator));
            }
            const auto operand = TRY(Kind::operand(cx, separator));
            if (Kind::size_of(operand) == 0) return raise<ValueError>(cx, "empty separator");
            TRY(Kind::with_runs(cx, self, operand, [&](auto text, auto other) {
                return backward ? split_backward(text, other, most, emit) : split(text, other, most, emit);
            }));
        }
        if (backward) pieces->reverse();
        return pieces;
    }

    static New<List> lines(Context& cx, Self& self, Size keep_ends) {
        Ref<List> pieces = TRY(make<List>(cx));
        TRY(Kind::with_run(self, [&](auto text) {
            return split_lines(text, keep_ends != 0, Kind::is_line_break, collector(cx, self, *pieces));
        }));
        return pieces;
    }

    template <bool backward>
    static New<Tuple> partition(Context& cx, Self& self, Value separator) {
        const auto operand = TRY(Kind::operand(cx, separator));
        if (Kind::size_of(operand) == 0) return raise<ValueError>(cx, "empty separator");
        const Size found = TRY(Kind::with_runs(cx, self, operand, [](auto text, auto other) -> Result<Size> {
            return backward ? find_last(text, other) : find(text, other);
        }));
        // A missing separator counts as an empty one, at the far end of the search.
        const Size far_end = backward ? 0 : length(self);
        const Size start = found >= 0 ? found : far_end;
        const Size stop = found >= 0 ? found + Kind::size_of(operand) : far_end;
        return pack(cx, Kind::part(cx, self, 0, start), Kind::part(cx, self, start, stop),
                    Kind::part(cx, self, stop, length(self)));
    }

    template <class Char>
    static Result<Window> strip_set(Context& cx, Run<Char> text, Run<Char> set, Side side) {
        // Searching a longer set for each character would make the cost the product of the two lengths.
        constexpr Size longest_searched = 256;
        if (set.size <= longest_searched) {
            return strip(text, side, [&](Char character) { return find(set, {&character, 1}) >= 0; });
        }
        Size largest = 0;
        for (const Char character : set) largest = larger(largest, Size{character});
        constexpr Size word_bits = 64;
        Vector<std::uint64_t> members;
        TRY(members.resize(cx, largest / word_bits + 1));
        for (const Char character : set) members[character / word_bits] |= std::uint64_t{1} << character % word_bits;
        return strip(text, side, [&](Char character) {
            return Size{character} <= largest && (members[character / word_bits] >> character % word_bits & 1) != 0;
        });
    }

    static constexpr const char* strip_name(Side side) {
        if (side == Side::both) return "strip";
        return side == Side::left ? "lstrip" : "rstrip";
    }

    template <Side side>
    static New<> strip_ends(Context& cx, Self& self, Value characters) {
        Window kept{};
        if (characters.is_none()) {
            kept = Kind::with_run(self, [](auto text) { return strip(text, side, Kind::is_space); });
        } else {
            if (is<Str>(self) && !is<Str>(characters)) {
                return raise<TypeError>(cx, "{} arg must be None or str", strip_name(side));
            }
            const auto operand = TRY(Kind::operand(cx, characters));
            kept = TRY(Kind::with_runs(cx, self, operand,
                                       [&](auto text, auto set) { return strip_set(cx, text, set, side); }));
        }
        return Kind::part(cx, self, kept.start, kept.stop);
    }

    static New<> expand(Context& cx, Self& self, int tab_size) {
        return Kind::with_run(self, [&]<class Char>(Run<Char> text) -> New<> {
            const Size size = expand_tabs<Char>(text, tab_size, nullptr);
            if (size < 0) return raise<OverflowError>(cx, "new string is too long");
            Vector<Char> expanded;
            TRY(expanded.reserve(cx, size));
            expand_tabs(text, tab_size, expanded.data());
            return Kind::from(cx, Run<Char>{expanded.data(), size});
        });
    }

    template <char align>
    static New<> justify(Context& cx, Self& self, Size width, Value fill) {
        const char32_t character = fill.empty() ? ' ' : TRY(Kind::fill_character(cx, fill));
        const Size size = length(self);
        if (width <= size) return Kind::part(cx, self, 0, size);
        Size before = 0;
        if (align == '>') before = width - size;
        if (align == '^') before = center_margin(size, width);
        return Kind::padded(cx, self, 0, before, width - size - before, character);
    }

    static New<> fill_with_zeros(Context& cx, Self& self, Size width) {
        const bool has_sign =
            Kind::with_run(self, [](auto text) { return text.size > 0 && (text[0] == '+' || text[0] == '-'); });
        if (width <= length(self)) return Kind::part(cx, self, 0, length(self));
        return Kind::padded(cx, self, has_sign ? 1 : 0, width - length(self), 0, '0');
    }

    template <bool (*test)(char32_t), bool if_empty = false>
    static bool all_are(Context& /*cx*/, Self& self) {
        return Kind::with_run(self, [](auto text) {
            for (const char32_t character : text) {
                if (!test(character)) return false;
            }
            return if_empty || text.size > 0;
        });
    }

    // islower, isupper and istitle. A case is 'l', 'u' or 't', or zero for a character that has none. In a title, the
    // lower-case characters are just those that follow a cased one.
    template <char wanted>
    static bool has_case(Context& /*cx*/, Self& self) {
        return Kind::with_run(self, [](auto text) {
            bool any = false;
            bool after_cased = false;
            for (const char32_t character : text) {
                const char found = Kind::case_of(character);
                const bool fits = wanted == 't' ? (found == 'l') == after_cased : found == wanted;
                if (found != 0 && !fits) return false;
                after_cased = found != 0;
                any = any || after_cased;
            }
            return any;
        });
    }

    static constexpr bool is_ascii(char32_t character) { return character < 0x80; }

    static void define(TypeBuilder& type) {
        type.method("find(sub, start=None, end=None, /)", locate<Search::first, false>);
        type.method("rfind(sub, start=None, end=None, /)", locate<Search::last, false>);
        type.method("index(sub, start=None, end=None, /)", locate<Search::first, true>);
        type.method("rindex(sub, start=None, end=None, /)", locate<Search::last, true>);
        type.method("count(sub, start=None, end=None, /)", locate<Search::count, false>);
        type.method("startswith(prefix, start=None, end=None, /)", has_any_affix<false>);
        type.method("endswith(suffix, start=None, end=None, /)", has_any_affix<true>);
        type.method("removeprefix(prefix, /)", remove_affix<false>);
        type.method("removesuffix(suffix, /)", remove_affix<true>);
        type.method("split(sep=None, maxsplit=-1)", split_at<false>);
        type.method("rsplit(sep=None, maxsplit=-1)", split_at<true>);
        type.method("splitlines(keepends=False)", lines);
        type.method("partition(sep, /)", partition<false>);
        type.method("rpartition(sep, /)", partition<true>);
        type.method("strip(chars=None, /)", strip_ends<Side::both>);
        type.method("lstrip(chars=None, /)", strip_ends<Side::left>);
        type.method("rstrip(chars=None, /)", strip_ends<Side::right>);
        type.method("expandtabs(tabsize=8)", expand);
        type.method("ljust(width, fillchar=<absent>, /)", justify<'<'>);
        type.method("rjust(width, fillchar=<absent>, /)", justify<'>'>);
        type.method("center(width, fillchar=<absent>, /)", justify<'^'>);
        type.method("zfill(width, /)", fill_with_zeros);
        type.method("isspace()", all_are<Kind::is_space>);
        type.method("isascii()", all_are<is_ascii, true>);
        type.method("islower()", has_case<'l'>);
        type.method("isupper()", has_case<'u'>);
        type.method("istitle()", has_case<'t'>);
    }
};

}  // namespace skerry::py::text
