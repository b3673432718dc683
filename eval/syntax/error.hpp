// How the stages from source text to bytecode fail and warn. They run no Python code, so they may throw: an Error (or
// std::bad_alloc) is caught where compilation was asked for, and becomes a Python exception there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "eval/syntax/tree.hpp"

namespace skerry::syntax {

struct Error {
    // Each names the Python exception. Those before Recursion have a place. The first two are SyntaxErrors that more
    // input could mend: of an open bracket and of an open string.
    enum class Kind : std::uint8_t { Unclosed, Unterminated, Syntax, Indentation, Tab, Recursion, Value };

    [[nodiscard]] bool has_place() const { return kind < Kind::Recursion; }
    [[nodiscard]] bool is_left_open() const { return kind == Kind::Unclosed || kind == Kind::Unterminated; }

    Kind kind = Kind::Syntax;
    std::string message;
    Span span;  // SyntaxError's offsets are these columns plus one
    // The parser gives the offending line, and then counts columns in characters. Later stages give neither.
    std::optional<std::string> text = std::nullopt;
};

struct Warning {
    enum class Kind : std::uint8_t { Syntax, Deprecation };

    Kind kind = Kind::Syntax;
    std::string message;
    Span span;  // of the SyntaxError that it becomes if the filters say "error"
};
using Warnings = std::vector<Warning>;

// The place of an error that has no column.
inline Span whole_line(int line) { return {line, Span::unknown, line, Span::unknown}; }

// A name or a token, as messages show it.
std::string quote(std::string_view text);

[[noreturn]] void throw_syntax_error(const Span& span, std::string message);

// The lowest address to which the native stack may grow. Every recursive walk of a tree checks it.
struct StackLimit {
    std::uintptr_t lowest = 0;

    bool is_reached() const { return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < lowest; }
    void check() const {
        if (is_reached()) overflow();
    }
    [[noreturn]] static void overflow();  // throws Kind::Recursion
};

}  // namespace skerry::syntax
