#include "eval/syntax/decoding.hpp"

#include "eval/syntax/characters.hpp"
#include "eval/syntax/error.hpp"

namespace skerry::syntax {
namespace {

bool is_in_encoding_name(char c) { return unicode::is_ascii_alphanumeric(c) || c == '-' || c == '_' || c == '.'; }

// The name after "coding:" or "coding=", or nothing.
std::string_view coding_in(std::string_view comment) {
    constexpr std::string_view marker = "coding";
    while (true) {
        const std::size_t found = comment.find(marker);
        if (found == std::string_view::npos) return {};
        comment.remove_prefix(found + marker.size());
        if (!comment.starts_with(':') && !comment.starts_with('=')) continue;
        const std::size_t start = comment.find_first_not_of(" \t", 1);
        std::size_t stop = start;
        while (stop < comment.size() && is_in_encoding_name(comment[stop])) ++stop;
        if (stop != start) return comment.substr(start, stop - start);
    }
}

// It may be on either of the first two lines, so long as no code comes before it.
std::string_view declared_encoding(std::string_view source) {
    constexpr int lines_searched = 2;
    for (int number = 0; number < lines_searched; ++number) {
        const std::string_view line = source.substr(0, source.find_first_of("\r\n"));
        const std::size_t first = line.find_first_not_of(" \t\f");
        if (first != std::string_view::npos && line[first] != '#') break;
        const std::string_view name = coding_in(line);
        if (!name.empty()) return name;
        source.remove_prefix(line.size());
        if (source.starts_with('\r')) source.remove_prefix(1);
        if (source.starts_with('\n')) source.remove_prefix(1);
    }
    return {};
}

// Editors add endings to these two names, as in "utf-8-unix". UTF-8 is given as nothing.
std::string canonical_name(std::string_view name) {
    std::string normal;
    for (const char c : name) normal += c == '_' ? '-' : lowercase(c);
    if (normal == "utf-8" || normal.starts_with("utf-8-")) return {};
    if (normal.starts_with("latin-1-") || normal.starts_with("iso-8859-1-")) return "iso-8859-1";
    return std::string(name);
}

}  // namespace

EncodedSource detect_encoding(std::string_view bytes) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    const bool is_marked = bytes.starts_with(byte_order_mark);
    if (is_marked) bytes.remove_prefix(byte_order_mark.size());
    const std::string encoding = canonical_name(declared_encoding(bytes));
    if (is_marked && !encoding.empty())
        throw_syntax_error(whole_line(1), "encoding problem: " + encoding + " with BOM");
    return {bytes, encoding};
}

}  // namespace skerry::syntax
