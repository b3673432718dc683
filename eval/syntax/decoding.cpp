#include "eval/syntax/decoding.hpp"

#include "eval/syntax/error.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

std::string_view coding_in(std::string_view comment) {
    for (std::size_t found = 0; (found = comment.find("coding")) != std::string_view::npos;) {
        comment.remove_prefix(found + 6);
        if (!comment.starts_with(':') && !comment.starts_with('=')) continue;
        const std::size_t start = comment.find_first_not_of(" \t", 1);
        std::size_t stop = start;
        while (stop < comment.size() && (unicode::is_ascii_alphanumeric(comment[stop]) || comment[stop] == '-' ||
                                         comment[stop] == '_' || comment[stop] == '.'))
            ++stop;
        if (stop != start) return comment.substr(start, stop - start);
    }
    return {};
}

}  // namespace

EncodedSource detect_encoding(std::string_view bytes) {
    const bool marked = bytes.starts_with("\xef\xbb\xbf");
    EncodedSource source{bytes.substr(marked ? 3 : 0), {}};
    std::string_view rest = source.bytes;
    for (int number = 0; number < 2 && source.encoding.empty(); ++number) {
        const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
        const std::size_t first = line.find_first_not_of(" \t\f");
        if (first != std::string_view::npos && line[first] != '#') break;
        source.encoding = coding_in(line);
        rest.remove_prefix(line.size());
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    }
    std::string normal;
    for (const char c : source.encoding) normal += c == '_' ? '-' : static_cast<char>(unicode::to_ascii_lower(c));
    if (normal == "utf-8" || normal.starts_with("utf-8-")) source.encoding.clear();
    if (normal.starts_with("latin-1-") || normal.starts_with("iso-8859-1-")) source.encoding = "iso-8859-1";
    if (marked && !source.encoding.empty())
        throw_syntax_error({1, -1, 1, -1}, "encoding problem: " + source.encoding + " with BOM");
    return source;
}

}  // namespace skerry::syntax
