#include "eval/object/codecs/wide_encodings.hpp"

#include <bit>

#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py::wide {
namespace {

// Whole units in one order. The loops over them that have no branch are meant to be vectorized.
template <int unit, bool is_big_endian>
struct Units {
    using Unit = std::conditional_t<unit == 2, std::uint16_t, std::uint32_t>;

    static Unit reordered(Unit code) {
        if constexpr (is_big_endian == (std::endian::native == std::endian::big)) return code;
        return static_cast<Unit>(unit == 2 ? __builtin_bswap16(code) : __builtin_bswap32(code));
    }
    static Unit load(const char* bytes, Size index) {
        Unit code = 0;
        std::memcpy(&code, bytes + index * unit, unit);
        return reordered(code);
    }
    static void store(char* bytes, Size index, char32_t code) {
        const Unit ordered = reordered(static_cast<Unit>(code));
        std::memcpy(bytes + index * unit, &ordered, unit);
    }
};

// As unicode::is_surrogate, but in the character's own width, of which a vector holds more.
template <class Character>
Character surrogate_flag(Character c) {
    constexpr Character surrogate_count =
        static_cast<Character>(unicode::last_surrogate - unicode::first_high_surrogate + 1);
    const auto distance = static_cast<Character>(c - unicode::first_high_surrogate);
    return sizeof c > 1 && distance < surrogate_count ? 1 : 0;
}

template <class Layout>
void store_with_pairs(char* target, std::u32string_view characters) {
    Size filled = 0;
    for (char32_t c : characters) {
        if (c > unicode::largest_basic) [[unlikely]] {
            Layout::store(target, filled, unicode::high_surrogate_of(c));
            ++filled;
            c = unicode::low_surrogate_of(c);
        }
        Layout::store(target, filled, c);
        ++filled;
    }
}

// Straight into bytes of the right size. Empty if there is a surrogate.
template <int unit, bool is_big_endian, class Character>
New<Bytes> encode_units(Context& cx, const Character* characters, Size length, bool has_mark) {
    using Layout = Units<unit, is_big_endian>;
    constexpr bool needs_pairs = sizeof(Character) > unit;
    Character surrogates = 0;
    Size pairs = 0;
    for (Size index = 0; index < length; ++index) {
        surrogates |= surrogate_flag(characters[index]);
        if constexpr (needs_pairs) pairs += characters[index] > unicode::largest_basic ? 1 : 0;
    }
    if (surrogates != 0) return Ref<Bytes>();
    const Size mark_size = has_mark ? unit : 0;
    Ref<Bytes> made = TRY(allocate_bytes(cx, mark_size + (length + pairs) * unit));
    if (has_mark) Layout::store(made->data, 0, byte_order_mark);
    char* const target = made->data + mark_size;
    if constexpr (needs_pairs) {
        store_with_pairs<Layout>(target, {characters, characters + length});
    } else {
        for (Size index = 0; index < length; ++index) Layout::store(target, index, characters[index]);
    }
    return made;
}

constexpr Size block_size = 8;

// Copies a block of UTF-16, each unit as a character. False if one is a surrogate.
template <class Layout>
bool widen_block(char32_t* target, const char* bytes) {
    std::uint16_t block[block_size];
    std::memcpy(block, bytes, sizeof block);
    std::uint16_t surrogates = 0;
    for (Size index = 0; index < block_size; ++index) {
        const std::uint16_t code = Layout::reordered(block[index]);
        surrogates |= surrogate_flag(code);
        target[index] = code;
    }
    return surrogates == 0;
}

template <class Layout>
Size count_low_surrogates(const char* bytes, Size count) {
    Size total = 0;
    // In stretches whose count fits a unit, so that it is vectorized a unit to a lane.
    for (Size start = 0; start < count; start += UINT16_MAX) {
        const Size stop = smaller(start + UINT16_MAX, count);
        std::uint16_t found = 0;
        for (Size index = start; index < stop; ++index) {
            const std::uint16_t top = Layout::load(bytes, index) >> unicode::surrogate_bits;
            found += top == unicode::first_low_surrogate >> unicode::surrogate_bits ? 1 : 0;
        }
        total += found;
    }
    return total;
}

// UTF-16 that has surrogates. Empty unless all are in pairs.
template <class Layout>
New<Str> decode_with_pairs(Context& cx, const char* bytes, Size count) {
    const Size length = count - count_low_surrogates<Layout>(bytes, count);
    if (length == count || length == 0) return Ref<Str>();
    Ref<Str> made = TRY(allocate_str(cx, length, unicode::largest));
    auto* const target = static_cast<char32_t*>(made->data);
    Size taken = 0;
    for (Size filled = 0; filled < length;) {
        if (smaller(length - filled, count - taken) >= block_size &&
            widen_block<Layout>(target + filled, bytes + taken * 2)) {
            filled += block_size;
            taken += block_size;
            continue;
        }
        // Up to the next pair, and then that.
        char32_t c = 0;
        do {
            if (taken == count) return Ref<Str>();
            c = Layout::load(bytes, taken);
            ++taken;
            target[filled] = c;
            ++filled;
        } while (filled < length && !unicode::is_surrogate(c));
        if (!unicode::is_surrogate(c)) break;
        if (taken == count || !unicode::is_high_surrogate(c)) return Ref<Str>();
        const char32_t low = Layout::load(bytes, taken);
        ++taken;
        if (!unicode::is_low_surrogate(low)) return Ref<Str>();
        target[filled - 1] = unicode::join_surrogates(c, low);
    }
    if (taken != count) return Ref<Str>();  // so there was a pair, and the str is no wider than it must be
    return made;
}

// What is known of some units, in their own width.
template <class Unit>
struct Survey {
    void add(Unit code) {
        bits |= code;
        flaws |= surrogate_flag(code);
        if constexpr (sizeof code == 4) flaws |= code > unicode::largest ? 1 : 0;
    }
    bool operator==(const Survey&) const = default;

    Unit bits = 0;
    Unit flaws = 0;  // not zero if one is no character by itself
};

// Straight into a str of the right size. Empty if an error handler is needed.
template <int unit, bool is_big_endian>
New<Str> decode_units(Context& cx, const char* bytes, Size count) {
    using Layout = Units<unit, is_big_endian>;
    using Unit = typename Layout::Unit;
    Survey<Unit> forecast;
    for (Size index = 0; index < count; ++index) forecast.add(Layout::load(bytes, index));
    if (forecast.flaws != 0) {
        if constexpr (unit == 2) return decode_with_pairs<Layout>(cx, bytes, count);
        return Ref<Str>();
    }
    Ref<Str> made = TRY(allocate_str(cx, count, forecast.bits));
    const Survey<Unit> found = made->with_characters([bytes, count]<class Character>(Character* target) {
        Survey<Unit> survey;
        for (Size index = 0; index < count; ++index) {
            const Unit code = Layout::load(bytes, index);
            survey.add(code);
            target[index] = static_cast<Character>(code);
        }
        return survey;
    });
    // Bytes that are shared may have changed between the passes.
    if (found != forecast) return Ref<Str>();
    return made;
}

template <int unit>
New<Bytes> encode_in_order(Context& cx, const Str& text, int order) {
    return text.with_characters([&](const auto* characters) {
        if (order > 0) return encode_units<unit, true>(cx, characters, text.length, false);
        return encode_units<unit, false>(cx, characters, text.length, order == marked);
    });
}

template <int unit>
New<Str> decode_in_order(Context& cx, std::string_view bytes, int order) {
    if (bytes.size() % unit != 0) return Ref<Str>();
    const Size count = std::ssize(bytes) / unit;
    if (order > 0) return decode_units<unit, true>(cx, bytes.data(), count);
    return decode_units<unit, false>(cx, bytes.data(), count);
}

}  // namespace

int order_from_mark(std::string_view bytes, int unit) {
    using namespace std::string_view_literals;
    if (bytes.starts_with(unit == 2 ? "\xff\xfe"sv : "\xff\xfe\0\0"sv)) return little_endian;
    return bytes.starts_with(unit == 2 ? "\xfe\xff"sv : "\0\0\xfe\xff"sv) ? big_endian : marked;
}

New<Bytes> encode_flawless(Context& cx, const Str& text, int unit, int order) {
    return unit == 2 ? encode_in_order<2>(cx, text, order) : encode_in_order<4>(cx, text, order);
}

New<Str> decode_flawless(Context& cx, std::string_view bytes, int unit, int order) {
    if (order == marked) {
        order = order_from_mark(bytes, unit);
        if (order != marked) bytes.remove_prefix(unit);
    }
    return unit == 2 ? decode_in_order<2>(cx, bytes, order) : decode_in_order<4>(cx, bytes, order);
}

}  // namespace skerry::py::wide
