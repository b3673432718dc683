// The parser's entry point: it prepares the text, and gives an error its line.
#include <algorithm>
#include <cstdio>

#include "eval/syntax/characters.hpp"
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

// With its newline. A number past the end gives the last line.
std::string_view line_of(std::string_view source, int line) {
    std::size_t end = source.find('\n');
    for (; line > 1 && end != std::string_view::npos; --line) {
        source.remove_prefix(end + 1);
        end = source.find('\n');
    }
    return end == std::string_view::npos ? source : source.substr(0, end + 1);
}

bool continues_character(char byte) {
    constexpr int tag_bits = 0b1100'0000;
    constexpr int continuation_tag = 0b1000'0000;
    return (byte & tag_bits) == continuation_tag;
}

int in_characters(std::string_view line, int column) {
    if (column == Span::end_of_line) column = static_cast<int>(line.size()) - 1;
    if (column < 0) return column;
    return column - static_cast<int>(std::ranges::count_if(line.substr(0, column), continues_character));
}

std::string with_plain_line_ends(std::string_view source) {
    std::string text;
    text.reserve(source.size() + 1);
    for (std::size_t end = source.find('\r'); end != std::string_view::npos; end = source.find('\r')) {
        text += source.substr(0, end);
        text += '\n';
        source.remove_prefix(end + 1);
        if (source.starts_with('\n')) source.remove_prefix(1);
    }
    text += source;
    return text;
}

[[noreturn]] void refuse_byte(std::string_view text, const char* position) {
    const int line = 1 + static_cast<int>(std::count(text.data(), position, '\n'));
    char escape[sizeof "\\xff"];
    std::snprintf(escape, sizeof escape, "\\x%02x", static_cast<unsigned char>(*position));
    const std::string message = "Non-UTF-8 code starting with " + quote(escape) + " on line " + std::to_string(line) +
                                ", but no encoding declared; see https://peps.python.org/pep-0263/ for details";
    throw Error{Error::Kind::Syntax, message, whole_line(line), ""};
}

void check_encoding(std::string_view text) {
    const char* position = text.data();
    while (true) {
        position += unicode::ascii_prefix_size({position, text.end()});
        if (position == text.end()) return;
        const char32_t character = unicode::decode_utf8(position, text.end());
        if (character == unicode::no_character) refuse_byte(text, position);
    }
}

// Makes an error from the parser into the one that the user sees.
Error explain(Error error, Parser& parser, std::string_view text, std::uint32_t flags) {
    if (!error.has_place()) return error;
    const bool could_continue = error.is_left_open() || parser.at_end_of_input();
    error = parser.refine(std::move(error));
    if (could_continue && (flags & flag::allow_incomplete_input) != 0) error.message = "incomplete input";
    error.text = line_of(text, error.span.line);
    error.span.column = in_characters(*error.text, error.span.column);
    error.span.end_column = in_characters(line_of(text, error.span.end_line), error.span.end_column);
    return error;
}

}  // namespace

Module* parse(Arena& arena, std::string_view source, const ParseOptions& options, Warnings& warnings) {
    if (source.size() > max_source_size) throw Error{Error::Kind::Value, "source code is larger than 1 GiB", {}};
    if (source.find('\0') != std::string_view::npos) {
        throw Error{Error::Kind::Value, "source code string cannot contain null bytes", {}};
    }
    std::string text = with_plain_line_ends(source);
    check_encoding(text);
    // At a prompt, a block stays open until an empty line ends it.
    const bool at_prompt = options.mode == Mode::Interactive && (options.flags & flag::dont_imply_dedent) != 0;
    const bool implies_dedent = !at_prompt || text.ends_with('\n');
    if (options.mode == Mode::Module && !text.ends_with('\n')) text += '\n';
    constexpr int reserves_async = 7;
    Lexer lexer(text, implies_dedent, warnings);
    if ((options.flags & flag::type_comments) != 0) lexer.read_type_comments();
    if (options.minor_version < reserves_async) lexer.free_async_words();
    Parser parser(arena, std::move(lexer), options, warnings);
    try {
        return parser.module();
    } catch (Error& error) {
        throw explain(std::move(error), parser, text, options.flags);
    }
}

}  // namespace skerry::syntax
