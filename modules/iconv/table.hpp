// Python's table for an encoding that has no shift states.
//
// The C library serves only as a table. It is given one whole character at a time and is then reset, so that nothing
// depends on where a buffer ends, or on its own ideas of what is incomplete.
#pragma once

#include <iconv.h>

#include <bit>
#include <cerrno>
#include <map>
#include <memory>

#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"
#include "modules/iconv/charsets.hpp"

namespace skerry::py::multibyte {

inline constexpr std::size_t supplement_size = 3;

// The bytes of a character or a pair, or the one or two characters of a code. Empty if there are none.
template <class Unit, std::size_t capacity>
struct Few {
    [[nodiscard]] std::basic_string_view<Unit> view() const { return {units, size}; }
    // There must be room.
    void append(std::basic_string_view<Unit> more) { size += more.copy(units + size, capacity - size); }

    Unit units[capacity] = {};
    std::size_t size = 0;
};
using Encoded = Few<char, sizeof(Code)>;
using Decoded = Few<char32_t, 2>;

inline Code code_of(std::string_view bytes) {
    Code code = 0;
    for (const char byte : bytes) code = code << 8 | static_cast<unsigned char>(byte);
    return code;
}

inline Encoded bytes_of(Code code) {
    Encoded bytes;
    bytes.size = (std::bit_width(code | 1) + 7) / 8;
    for (std::size_t place = bytes.size; place > 0; --place) {
        bytes.units[place - 1] = static_cast<char>(code);
        code >>= 8;
    }
    return bytes;
}

class Converter {
public:
    Status open(Context& cx, const char* to, const char* from, std::string_view name) {
        if (handle_ != nullptr) return ok;
        iconv_t opened = iconv_open(to, from);
        if (reinterpret_cast<std::intptr_t>(opened) == -1) {
            if (errno == ENOMEM) return raise_no_memory(cx);
            return raise<LookupError>(cx, "the C library has no converter for the encoding {}", name);
        }
        handle_.reset(opened);
        return ok;
    }

    // Converts all of the input or nothing.
    template <class Output, class Unit>
    [[nodiscard]] Output convert(std::basic_string_view<Unit> input) const {
        Output output;
        char* source = const_cast<char*>(reinterpret_cast<const char*>(input.data()));
        std::size_t left = input.size() * sizeof(Unit);
        char* target = reinterpret_cast<char*>(output.units);
        std::size_t space = sizeof output.units;
        const bool is_converted = iconv(handle_.get(), &source, &left, &target, &space) != SIZE_MAX;
        const bool is_flushed = iconv(handle_.get(), nullptr, nullptr, &target, &space) != SIZE_MAX;
        if (!is_flushed) iconv(handle_.get(), nullptr, nullptr, nullptr, nullptr);
        if (is_converted && is_flushed) output.size = (sizeof output.units - space) / sizeof output.units[0];
        return output;
    }

private:
    struct Closer {
        void operator()(iconv_t handle) const { iconv_close(handle); }
    };
    std::unique_ptr<void, Closer> handle_;
};

class Table {
public:
    explicit Table(const Charset& own_charset) : charset(own_charset) {}

    Status open(Context& cx) {
        TRY(reader_.open(cx, "WCHAR_T", charset.library_name, charset.name));
        TRY(writer_.open(cx, charset.library_name, "WCHAR_T", charset.name));
        if (charset.supplement == nullptr) return ok;
        TRY(supplement_reader_.open(cx, "WCHAR_T", charset.supplement, charset.name));
        return supplement_writer_.open(cx, charset.supplement, "WCHAR_T", charset.name);
    }

    [[nodiscard]] bool stands_for_itself(char32_t c) const {
        if (charset.layout == Layout::shift_jis_2004 && (c == '\\' || c == '~')) return false;
        return c <= unicode::largest_ascii;
    }

    [[nodiscard]] Decoded decode(std::string_view bytes) const {
        const Code code = code_of(bytes);
        if (const Rule* const rule = rule_for_code(charset, code)) {
            if (rule->kind != Rule::both_ways && rule->kind != Rule::decodes) return {};
            return {{static_cast<char32_t>(rule->character + (code - rule->code))}, 1};
        }
        if (bytes.size() == sizeof(Code)) {
            const char32_t syllable = read_spelled_syllable(code);
            return syllable != unicode::no_character ? Decoded{{syllable}, 1} : Decoded{};
        }
        const auto found = reader_.convert<Decoded>(bytes);
        // Otherwise two characters mean that the library took the first byte for a character by itself.
        const bool is_pair = found.size == 2 && starts_pair(found.units[0]);
        if (found.size == 1 || is_pair) return found;
        if (charset.supplement == nullptr || bytes.size() != supplement_size) return {};
        return supplement_reader_.convert<Decoded>(bytes);
    }

    [[nodiscard]] Encoded encode(char32_t c) const {
        if (const Rule* const rule = rule_for_character(charset, c)) {
            if (rule->kind == Rule::no_character) return {};
            return bytes_of(rule->code + (c - rule->character));
        }
        const Encoded found = find_in_library(c);
        if (found.size == 0) {
            const bool can_be_spelled = charset.layout == Layout::euc_kr && unicode::is_hangul_syllable(c);
            return can_be_spelled ? bytes_of(spell_syllable(c)) : found;
        }
        const Code code = code_of(found.view());
        const bool is_lone_lead = found.size == 1 && character_size(charset.layout, found.view()) > 1;
        if (is_lone_lead || rule_for_code(charset, code) != nullptr) return {};
        return charset.layout == Layout::cp932 ? bytes_of(prefer_nec_code(code)) : found;
    }

    [[nodiscard]] bool starts_pair(char32_t c) const {
        return charset.pair_starts.find(c) != std::u32string_view::npos;
    }

    // Empty unless the two have one code.
    [[nodiscard]] Encoded encode_pair(char32_t first, char32_t second) const {
        const char32_t pair[] = {first, second};
        const auto found = writer_.convert<Encoded>(std::u32string_view(pair, 2));
        return found.size == 2 && decode(found.view()).size == 2 ? found : Encoded{};
    }

    const Charset& charset;

private:
    [[nodiscard]] Encoded find_in_library(char32_t c) const {
        const std::u32string_view alone(&c, 1);
        const auto found = writer_.convert<Encoded>(alone);
        if (found.size > 0 || charset.supplement == nullptr) return found;
        const auto other = supplement_writer_.convert<Encoded>(alone);
        return other.size == supplement_size ? other : Encoded{};
    }

    Converter reader_;
    Converter writer_;
    Converter supplement_reader_;
    Converter supplement_writer_;
};

// Opening a converter takes a lock of the whole process, and may load a module, so each interpreter does it once.
struct OpenTables {
    std::map<const Charset*, Table> tables;
};

inline Result<const Table*> open_table(Context& cx, std::string_view name) {
    const Charset* const charset = find_charset(name);
    if (charset == nullptr) return raise<LookupError>(cx, "the encoding {} is not supported", name);
    auto& tables = cx.interpreter.state<OpenTables>().tables;
    Table& table = tables.try_emplace(charset, *charset).first->second;
    TRY(table.open(cx));
    return &table;
}

}  // namespace skerry::py::multibyte
