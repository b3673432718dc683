// What all parts of the parser share: the stream of tokens, names and the plainest errors.
#include "eval/syntax/grammar.hpp"

#include "eval/syntax/characters.hpp"

namespace skerry::syntax {
namespace {

std::string normalized(std::string_view text) {
    std::u32string characters;
    const char* position = text.data();
    while (position != text.end()) characters += unicode::decode_utf8(position, text.end());
    const unicode::Normalized normal(unicode::NormalForm::nfkc, characters);
    if (normal.out_of_memory()) throw std::bad_alloc();
    std::string utf8;
    for (const char32_t character : normal.view()) append_utf8(utf8, character);
    return utf8;
}

}  // namespace

const Token& Parser::read_up_to(std::size_t ahead) {
    while (tokens_.size() <= ahead) tokens_.push_back(lexer_.next());
    return tokens_[ahead];
}

Token Parser::advance() {
    const Token token = peek();
    tokens_.pop_front();
    if (!token.is_layout()) last_ = token.span;
    return token;
}

void Parser::fail() {
    if (!at(Kind::indent) && !at(Kind::dedent)) fail("invalid syntax");
    // SyntaxError's end_offset is one more than this, and CPython gives -1 here.
    constexpr int no_end = -2;
    const Span& span = peek().span;
    const char* message = at(Kind::indent) ? "unexpected indent" : "unexpected unindent";
    throw Error{Error::Kind::Indentation, message, {span.line, span.column - 1, span.line, no_end}};
}

Error Parser::refine(Error error) {
    if (error.kind != Error::Kind::Syntax || !error.message.starts_with("invalid syntax")) return error;
    try {
        Token token = lexer_.next();
        while (token.kind != Kind::end) token = lexer_.next();
    } catch (Error& later) {
        // A bracket that is opened on this line or after it cannot be the cause.
        if (later.kind == Error::Kind::Unclosed) return later.span.line < peek().span.line ? later : error;
        if (later.kind == Error::Kind::Unterminated || later.kind == Error::Kind::Syntax) return later;
    }
    return error;
}

bool Parser::at_end_of_input() {
    if (!lexer_.at_end()) return false;
    if (tokens_.empty()) return true;
    const Token& next = tokens_.front();
    const bool is_implied_newline = next.kind == Kind::newline && next.text.empty();
    return is_implied_newline || next.kind == Kind::dedent || next.kind == Kind::end;
}

void Parser::refuse(const Feature& feature) const {
    const std::string version = std::to_string(feature.minor_version);
    throw_syntax_error(last_, std::string(feature.subject) + " only supported in Python 3." + version + " and greater");
}

std::string_view Parser::type_comment() {
    if (!at(Kind::type_comment)) return {};
    return arena_.copy(advance().text);
}

Identifier Parser::name() {
    if (!at(Kind::name)) fail();
    const std::string_view text = advance().text;
    if (unicode::ascii_prefix_size(text) == text.size()) return arena_.copy(text);
    return arena_.copy(normalized(text));
}

}  // namespace skerry::syntax
