// From source text to a syntax tree, and the questions about a tree that need no knowledge of scopes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "eval/syntax/error.hpp"
#include "eval/syntax/tree.hpp"

namespace skerry::syntax {

// Beyond these, parsing fails with an Error. The depth of a tree is bounded only by the StackLimit.
inline constexpr std::size_t max_source_size = 1u << 30;
inline constexpr int max_bracket_depth = 200;
inline constexpr int max_indentation_depth = 100;

// The bits of compile()'s `flags`. The two futures are also bits of co_flags.
namespace flag {
inline constexpr std::uint32_t dont_imply_dedent = 0x200;
inline constexpr std::uint32_t only_ast = 0x400;
inline constexpr std::uint32_t type_comments = 0x1000;
inline constexpr std::uint32_t allow_top_level_await = 0x2000;
inline constexpr std::uint32_t allow_incomplete_input = 0x4000;
inline constexpr std::uint32_t future_barry_as_bdfl = 0x400000;
inline constexpr std::uint32_t future_annotations = 0x1000000;
}  // namespace flag

inline constexpr int default_max_int_digits = 4300;
inline constexpr int latest_minor_version = 11;

struct ParseOptions {
    Mode mode = Mode::Module;
    std::uint32_t flags = 0;

    int max_int_digits = default_max_int_digits;  // of a decimal literal; 0 for no limit
    StackLimit stack;
    int minor_version = latest_minor_version;  // what is newer than this Python 3 is refused
};

// `source` is UTF-8 with any line endings (see decoding.hpp for bytes). The tree does not point into it.
// Throws Error; what was added to `warnings` before that should still be issued.
Module* parse(Arena& arena, std::string_view source, const ParseOptions& options, Warnings& warnings);

struct Futures {
    std::uint32_t flags = 0;
    int last_line = -1;  // a `from __future__` import on a later line is misplaced
};

// Reads the `from __future__` imports that open a module. Throws Error.
Futures find_futures(const Module& module);

// The string that opens a body, or null.
const ConstantExpr* find_docstring(Statements body);

// What the four kinds of comprehension have in common.
struct ComprehensionParts {
    Sequence<Comprehension*> clauses;
    const Expr* element;  // or the key, in a dict comprehension
    const Expr* value;    // null in the others
};
ComprehensionParts parts_of_comprehension(const Expr& comprehension);

// The text of an annotation under `from __future__ import annotations`: UTF-8 that may hold surrogates.
std::string unparse(const Expr& expression, StackLimit stack);

}  // namespace skerry::syntax
