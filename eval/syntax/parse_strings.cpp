// Strings, bytes and f-strings. As in Python 3.11, an f-string is one token: the extent of each field is found by
// scanning its text, and a parser of its own then reads the expression.
#include "eval/syntax/characters.hpp"
#include "eval/syntax/escapes.hpp"
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

constexpr const char* backslash_in_field = "f-string expression part cannot include a backslash";

}  // namespace

// Reads one token into a run of literal text and replacement fields.
class Parser::StringReader {
public:
    struct Pieces {
        Expressions values;
        std::string text;  // the literal that follows them
    };

    StringReader(Parser& parser, const Token& token, const Span& whole)
        : parser_(parser), token_(token), whole_(whole) {
        const std::size_t quote = token.text.find_first_of("'\"");
        const std::string_view prefix = token.text.substr(0, quote);
        raw_ = prefix.find_first_of("rR") != std::string_view::npos;
        is_bytes = prefix.find_first_of("bB") != std::string_view::npos;
        is_formatted = prefix.find_first_of("fF") != std::string_view::npos;
        const std::string_view quoted = token.text.substr(quote);
        const std::size_t quotes = opening_quotes(quoted).size();
        body_ = quoted.substr(quotes, quoted.size() - 2 * quotes);
        rest_ = body_;
        if (is_bytes && unicode::ascii_prefix_size(body_) != body_.size()) {
            throw_syntax_error(token.span, "bytes can only contain ASCII literal characters");
        }
    }

    // `depth` counts the format specifications that it is inside. In one, it stops at the brace that ends it.
    void read(Pieces& pieces, int depth = 0) {
        while (!rest_.empty()) {
            const char c = rest_[0];
            if (c == '\\' && !raw_) {
                escape(pieces.text);
            } else if (!is_formatted || (c != '{' && c != '}')) {
                pieces.text += take();
            } else if (depth == 0 && second_is(c)) {
                pieces.text += take();
                take();
            } else if (c == '{') {
                field(pieces, depth);
            } else {
                if (depth == 0) fail("f-string: single '}' is not allowed");
                return;
            }
        }
    }

    void flush(Pieces& pieces) {
        if (pieces.text.empty()) return;
        auto* node = parser_.begin<ConstantExpr>(whole_);
        node->value.kind = Constant::Kind::Str;
        node->value.text = parser_.arena_.copy(pieces.text);
        pieces.text.clear();
        parser_.add(pieces.values, node);
    }

    bool is_bytes;
    bool is_formatted;

private:
    [[noreturn]] void fail(std::string message) { parser_.fail(std::move(message)); }
    [[nodiscard]] bool second_is(char wanted) const { return rest_.size() > 1 && rest_[1] == wanted; }
    char take() {
        const char taken = rest_[0];
        rest_.remove_prefix(1);
        return taken;
    }
    bool accept(char wanted) {
        if (!rest_.starts_with(wanted)) return false;
        take();
        return true;
    }

    [[noreturn]] void refuse_escape(const Escape& found) {
        const auto start = static_cast<std::size_t>(rest_.data() - body_.data());
        if (is_bytes) fail("(value error) invalid \\x escape at position " + std::to_string(start));
        fail("(unicode error) 'unicodeescape' codec can't decode bytes in position " + std::to_string(start) + "-" +
             std::to_string(start + found.size - 1) + ": " + found.complaint);
    }

    // Only the first in a token gets a warning.
    void warn_if_deprecated(const Escape& found) {
        const bool is_large_octal = found.character > UCHAR_MAX && unicode::is_ascii_digit(rest_[1]);
        const bool is_unknown = found.kind == Escape::Kind::unknown && is_ascii(rest_[1]);
        if (warned_ || (!is_large_octal && !is_unknown)) return;
        warned_ = true;
        const std::string_view shown = rest_.substr(0, is_unknown ? found.size + 1 : found.size);
        const char* complaint = is_unknown ? "invalid escape sequence " : "invalid octal escape sequence ";
        parser_.warnings_.push_back({Warning::Kind::Deprecation, complaint + quote(shown), token_.span});
    }

    void escape(std::string& text) {
        const Escape found = read_escape(rest_, is_bytes);
        if (found.kind == Escape::Kind::malformed) refuse_escape(found);
        warn_if_deprecated(found);
        rest_.remove_prefix(found.size);
        if (found.kind == Escape::Kind::nothing) return;
        if (is_bytes) {
            text += static_cast<char>(found.character);
        } else {
            append_utf8(text, found.character);
        }
    }

    void skip_nested_string() {
        const std::string_view quotes = opening_quotes(rest_);
        const std::size_t close = rest_.find(quotes, quotes.size());
        if (rest_.substr(0, close).find('\\') != std::string_view::npos) fail(backslash_in_field);
        if (close == std::string_view::npos) fail("f-string: unterminated string");
        rest_.remove_prefix(close + quotes.size());
    }

    // `open` holds the brackets that are not yet closed.
    void track_bracket(char c, std::string& open) {
        if (is_opening_bracket(c)) {
            if (open.size() >= max_bracket_depth) fail("f-string: too many nested parenthesis");
            open += c;
        } else if (is_closing_bracket(c)) {
            if (open.empty()) fail("f-string: unmatched " + quote({&c, 1}));
            if (!is_bracket_pair(open.back(), c)) fail("f-string: " + describe_mismatch(open.back(), c));
            open.pop_back();
        }
    }

    // Stops at the first `!`, `:`, `=` or `}` that is outside brackets and strings, and not part of a comparison.
    void skip_expression() {
        std::string open;
        while (!rest_.empty()) {
            const char c = rest_[0];
            if (c == '\\') fail(backslash_in_field);
            if (c == '#') fail("f-string expression part cannot include '#'");
            if (is_quote(c)) {
                skip_nested_string();
                continue;
            }
            const bool starts_comparison = second_is('=') && (c == '!' || c == '=' || c == '<' || c == '>');
            const bool ends_expression = c == '!' || c == ':' || c == '=' || c == '}';
            if (ends_expression && !starts_comparison && open.empty()) return;
            track_bracket(c, open);
            take();
            if (starts_comparison) take();
        }
        if (open.empty()) fail("f-string: expecting '}'");
        fail("f-string: unmatched " + quote({&open.back(), 1}));
    }

    void count_lines_up_to(const char* position) {
        for (; counted_ != position; ++counted_) {
            if (*counted_ != '\n') continue;
            ++line_;
            line_start_ = counted_ + 1;
        }
    }

    Expr* parse_expression(std::string_view text) {
        if (text.find_first_not_of(" \t\n\f") == std::string_view::npos) {
            if (rest_[0] == '}') fail("f-string: empty expression not allowed");
            fail("f-string: expression required before " + quote(rest_.substr(0, 1)));
        }
        count_lines_up_to(text.data());
        Parser inner(parser_.arena_, Lexer(text, line_, line_start_, parser_.warnings_), parser_.options_,
                     parser_.warnings_);
        try {
            return inner.field_expression();
        } catch (Error& error) {
            if (error.has_place()) error.message.insert(0, "f-string: ");
            throw;
        }
    }

    int conversion() {
        const char letter = take();
        if (letter != 's' && letter != 'r' && letter != 'a') {
            fail("f-string: invalid conversion character: expected 's', 'r', or 'a'");
        }
        return letter;
    }

    Expr* specification(int depth) {
        Pieces pieces;
        read(pieces, depth + 1);
        flush(pieces);
        auto* node = parser_.begin<JoinedStr>(whole_);
        node->values = pieces.values;
        return node;
    }

    // {expression=!conversion:specification}, of which all but the expression are optional.
    void field(Pieces& pieces, int depth) {
        if (depth > 1) fail("f-string: expressions nested too deeply");
        take();
        const char* const start = rest_.data();
        skip_expression();
        auto* node = parser_.begin<FormattedValue>(whole_);
        node->value = parse_expression({start, rest_.data()});
        const bool echoes = accept('=');
        if (echoes) parser_.require(feature::echoing_field);
        if (echoes) {
            while (!rest_.empty() && unicode::is_ascii_space(rest_[0])) take();
            pieces.text.append(start, rest_.data());
        }
        flush(pieces);
        const bool converts = accept('!') && !rest_.empty();
        if (converts) node->conversion = conversion();
        if (accept(':')) {
            node->format_spec = specification(depth);
        } else if (echoes && !converts) {
            node->conversion = 'r';
        }
        if (!accept('}')) fail("f-string: expecting '}'");
        parser_.add(pieces.values, node);
    }

    Parser& parser_;
    const Token& token_;
    Span whole_;
    std::string_view body_;
    std::string_view rest_;
    bool raw_;
    bool warned_ = false;
    const char* counted_ = token_.text.data();  // how far `line_` has got
    const char* line_start_ = counted_ - token_.span.column;
    int line_ = token_.span.line;
};

// All of this parser's text, as if it were in parentheses.
Expr* Parser::field_expression() {
    const Span start = peek().span;
    Expr* value = at("yield") ? yield_expression() : one_or_tuple(&Parser::star_named_expression);
    if (value->is<Starred>()) throw_syntax_error(value->span, "cannot use starred expression here");
    if (at_comprehension()) value = end(comprehension<GeneratorExp>(start, value));
    if (!at(Kind::end)) close(")", value);
    return value;
}

// Neighbouring strings make one node.
Expr* Parser::strings() {
    std::vector<Token> tokens;
    while (at(Kind::string)) tokens.push_back(advance());
    const Span whole = between(tokens[0].span, last_);
    StringReader::Pieces pieces;
    StringReader first(*this, tokens[0], whole);
    bool formatted = false;
    for (const Token& token : tokens) {
        StringReader reader(*this, token, whole);
        if (reader.is_bytes != first.is_bytes) fail("cannot mix bytes and nonbytes literals");
        if (reader.is_formatted) formatted = true;
        reader.read(pieces);
    }
    if (formatted) {
        require(feature::format_string);
        first.flush(pieces);
        auto* node = begin<JoinedStr>(whole);
        node->values = pieces.values;
        return node;
    }
    auto* node = begin<ConstantExpr>(whole);
    node->value.kind = first.is_bytes ? Constant::Kind::Bytes : Constant::Kind::Str;
    node->value.text = arena_.copy(pieces.text);
    if (tokens[0].text[0] == 'u') node->prefix = "u";
    return node;
}

}  // namespace skerry::syntax
