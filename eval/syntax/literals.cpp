// Numbers, strings and f-strings.
#include <charconv>

#include "eval/syntax/decimal.hpp"
#include "eval/syntax/escapes.hpp"
#include "eval/syntax/grammar.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {

Expr* Parser::number() {
    auto* node = begin<ConstantExpr>();
    Constant& value = node->value;
    std::string text(advance().text);
    std::erase(text, '_');
    const char letter = text.size() > 1 ? static_cast<char>(text[1] | 0x20) : '\0';
    value.base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    if (value.base == 10 && text.find_first_of(".eEjJ") != std::string::npos) {
        const bool imaginary = (text.back() | 0x20) == 'j';
        value.kind = imaginary ? Constant::Kind::Complex : Constant::Kind::Float;
        (imaginary ? value.imaginary : value.real) = read_decimal(text).value;
        return node;
    }
    if (value.base != 10) text.erase(0, 2);
    value.kind = Constant::Kind::Int;
    if (std::from_chars(text.data(), text.data() + text.size(), value.integer, value.base).ec == std::errc())
        return node;
    if (value.base == 10 && options_.max_int_digits != 0 &&
        text.size() > static_cast<std::size_t>(options_.max_int_digits)) {
        throw_syntax_error({last_.line, -1, last_.line, -1},
                           "Exceeds the limit (" + std::to_string(options_.max_int_digits) +
                               " digits) for integer string conversion: value has " + std::to_string(text.size()) +
                               " digits; use sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal "
                               "for huge integer literals to avoid decimal conversion limits.");
    }
    value.kind = Constant::Kind::BigInt;
    value.text = arena_.copy(text);
    return node;
}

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
        const std::size_t quotes = token.text.size() - quote >= 6 && token.text[quote + 1] == token.text[quote] ? 3 : 1;
        body_ = rest_ = token.text.substr(quote + quotes, token.text.size() - quote - 2 * quotes);
        if (is_bytes && unicode::ascii_prefix_size(body_) != body_.size())
            throw_syntax_error(token.span, "bytes can only contain ASCII literal characters");
    }

    // Inside a format specification, stops at the brace that ends it.
    void read(Pieces& pieces, int depth = 0) {
        while (!rest_.empty()) {
            const char c = rest_[0];
            if (c == '\\' && !raw_) {
                escape(pieces.text);
            } else if (!is_formatted || (c != '{' && c != '}')) {
                pieces.text += take();
            } else if (depth == 0 && rest_.size() > 1 && rest_[1] == c) {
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
        node->value.text = parser_.arena_.copy(std::exchange(pieces.text, {}));
        parser_.add(pieces.values, node);
    }

    bool is_bytes;
    bool is_formatted;

private:
    [[noreturn]] void fail(std::string message) { parser_.fail(std::move(message)); }
    char take() { return std::exchange(rest_, rest_.substr(1))[0]; }
    bool accept(char wanted) { return rest_.starts_with(wanted) && take() != '\0'; }

    void escape(std::string& text) {
        const Escape found = read_escape(rest_, is_bytes);
        if (found.kind == Escape::Kind::malformed) {
            const auto start = static_cast<std::size_t>(rest_.data() - body_.data());
            if (is_bytes) fail("(value error) invalid \\x escape at position " + std::to_string(start));
            fail("(unicode error) 'unicodeescape' codec can't decode bytes in position " + std::to_string(start) + "-" +
                 std::to_string(start + found.size - 1) + ": " + found.complaint);
        }
        const bool bad_octal = found.character > 0377 && unicode::is_ascii_digit(rest_[1]);
        if (((found.kind == Escape::Kind::unknown && (rest_[1] & 0x80) == 0) || bad_octal) &&
            !std::exchange(warned_, true)) {
            parser_.warnings_.push_back({Warning::Kind::Deprecation,
                                         std::string("invalid ") + (bad_octal ? "octal " : "") + "escape sequence '" +
                                             std::string(rest_.substr(0, bad_octal ? 4 : 2)) + "'",
                                         token_.span});
        }
        rest_.remove_prefix(found.size);
        if (found.kind == Escape::Kind::nothing) return;
        char bytes[4] = {static_cast<char>(found.character)};
        text.append(bytes, is_bytes ? 1 : unicode::encode_utf8(found.character, bytes));
    }

    void skip_nested_string() {
        const std::string_view quote =
            rest_.substr(0, rest_.size() > 2 && rest_[1] == rest_[0] && rest_[2] == rest_[0] ? 3 : 1);
        const std::size_t close = rest_.find(quote, quote.size());
        if (rest_.find('\\') < close) fail("f-string expression part cannot include a backslash");
        if (close == std::string_view::npos) fail("f-string: unterminated string");
        rest_.remove_prefix(close + quote.size());
    }

    void skip_expression() {
        std::string open;
        while (!rest_.empty()) {
            const char c = rest_[0];
            if (c == '\\' || c == '#')
                fail(c == '#' ? "f-string expression part cannot include '#'"
                              : "f-string expression part cannot include a backslash");
            if (c == '\'' || c == '"') {
                skip_nested_string();
                continue;
            }
            if (rest_.size() > 1 && rest_[1] == '=' && (c == '!' || c == '=' || c == '<' || c == '>')) {
                take();
            } else if (open.empty() && (c == '!' || c == ':' || c == '=' || c == '}')) {
                return;
            } else if (c == '(' || c == '[' || c == '{') {
                if (open.size() >= max_bracket_depth) fail("f-string: too many nested parenthesis");
                open += c;
            } else if (c == ')' || c == ']' || c == '}') {
                if (open.empty()) fail(std::string("f-string: unmatched '") + c + "'");
                if (open.back() != (c == ')' ? '(' : c - 2))
                    fail(std::string("f-string: closing parenthesis '") + c + "' does not match opening parenthesis '" +
                         open.back() + "'");
                open.pop_back();
            }
            take();
        }
        fail(open.empty() ? "f-string: expecting '}'" : std::string("f-string: unmatched '") + open.back() + "'");
    }

    Expr* parse_expression(std::string_view text) {
        if (text.find_first_not_of(" \t\n\f") == std::string_view::npos) {
            fail(rest_[0] == '}' ? "f-string: empty expression not allowed"
                                 : std::string("f-string: expression required before '") + rest_[0] + "'");
        }
        for (; counted_ != text.data(); ++counted_) {
            if (*counted_ != '\n') continue;
            ++line_;
            line_start_ = counted_ + 1;
        }
        Parser inner(parser_.arena_, Lexer(text, line_, line_start_, parser_.warnings_), parser_.options_,
                     parser_.warnings_);
        try {
            const Span start = inner.peek().span;
            Expr* value = inner.at("yield")
                              ? inner.yield_expression()
                              : inner.tuple_from(inner.star_named_expression(), start, &Parser::star_named_expression);
            if (value->is<Starred>()) throw_syntax_error(value->span, "cannot use starred expression here");
            if (inner.at_comprehension()) {
                auto* generator = inner.begin<GeneratorExp>(start);
                generator->elt = value;
                generator->generators = inner.comprehension_clauses(*value);
                value = inner.end(generator);
            }
            if (!inner.at(Kind::end)) inner.close(")", value);
            return value;
        } catch (Error& error) {
            if (error.kind < Error::Kind::Recursion) error.message.insert(0, "f-string: ");
            throw;
        }
    }

    void field(Pieces& pieces, int depth) {
        if (depth > 1) fail("f-string: expressions nested too deeply");
        take();
        const char* const start = rest_.data();
        skip_expression();
        auto* node = parser_.begin<FormattedValue>(whole_);
        node->value = parse_expression({start, rest_.data()});
        const bool echoes = accept('=');
        while (echoes && !rest_.empty() && unicode::is_ascii_space(rest_[0])) take();
        if (echoes) pieces.text.append(start, rest_.data());
        flush(pieces);
        if (accept('!') && !rest_.empty()) {
            node->conversion = static_cast<unsigned char>(take());
            if (node->conversion != 's' && node->conversion != 'r' && node->conversion != 'a')
                fail("f-string: invalid conversion character: expected 's', 'r', or 'a'");
        }
        if (accept(':')) {
            Pieces inner;
            read(inner, depth + 1);
            flush(inner);
            auto* specification = parser_.begin<JoinedStr>(whole_);
            specification->values = inner.values;
            node->format_spec = specification;
        } else if (echoes && node->conversion == -1) {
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
        formatted = formatted || reader.is_formatted;
        reader.read(pieces);
    }
    if (formatted) {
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
