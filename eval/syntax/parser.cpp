// The parser's entry point, its errors, and what opens a module.
#include "eval/syntax/grammar.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

std::string_view line_of(std::string_view source, int line) {
    while (--line > 0 && source.find('\n') != std::string_view::npos) source.remove_prefix(source.find('\n') + 1);
    return source.substr(0, source.find('\n') == std::string_view::npos ? source.size() : source.find('\n') + 1);
}

int in_characters(std::string_view line, int column) {
    if (column == Span::end_of_line) column = static_cast<int>(line.size()) - 1;
    int characters = column;
    for (const char byte : line.substr(0, column < 0 ? 0 : column)) characters -= (byte & 0xc0) == 0x80 ? 1 : 0;
    return characters;
}

std::string with_plain_line_ends(std::string_view source) {
    std::string text;
    text.reserve(source.size() + 1);
    for (std::size_t found = 0; (found = source.find('\r')) != std::string_view::npos;) {
        text.append(source.substr(0, found)) += '\n';
        source.remove_prefix(source.substr(found).starts_with("\r\n") ? found + 2 : found + 1);
    }
    return text.append(source);
}

void check_encoding(std::string_view text) {
    for (const char* position = text.data();
         (position += unicode::ascii_prefix_size({position, text.end()})) != text.end();) {
        if (unicode::decode_utf8(position, text.end()) != unicode::no_character) continue;
        int line = 1;
        for (const char byte : std::string_view(text.data(), position)) line += byte == '\n' ? 1 : 0;
        const char digits[] = {"0123456789abcdef"[*position >> 4 & 15], "0123456789abcdef"[*position & 15], '\0'};
        throw Error{Error::Kind::Syntax,
                    std::string("Non-UTF-8 code starting with '\\x") + digits + "' on line " + std::to_string(line) +
                        ", but no encoding declared; see https://peps.python.org/pep-0263/ for details",
                    {line, -1, line, -1},
                    ""};
    }
}

}  // namespace

const Token& Parser::read_up_to(std::size_t ahead) {
    while (tokens_.size() <= ahead) tokens_.push_back(lexer_.next());
    return tokens_[ahead];
}

Token Parser::advance() {
    const Token token = peek();
    tokens_.pop_front();
    if (token.kind <= Kind::fixed) last_ = token.span;
    return token;
}

void Parser::fail() {
    if (!at(Kind::indent) && !at(Kind::dedent)) fail("invalid syntax");
    const Span& span = peek().span;
    throw Error{Error::Kind::Indentation,
                at(Kind::indent) ? "unexpected indent" : "unexpected unindent",
                {span.line, span.column - 1, span.line, -2}};
}

Error Parser::refine(Error error) {
    if (error.kind != Error::Kind::Syntax || !error.message.starts_with("invalid syntax")) return error;
    try {
        while (lexer_.next().kind != Kind::end) {
        }
    } catch (Error& later) {
        if (later.kind == Error::Kind::Unclosed ? later.span.line < peek().span.line
                                                : later.kind <= Error::Kind::Syntax)
            return later;
    }
    return error;
}

bool Parser::at_end_of_input() {
    return lexer_.at_end() && (tokens_.empty() || tokens_.front().kind >= Kind::dedent ||
                               (tokens_.front().kind == Kind::newline && tokens_.front().text.empty()));
}

Identifier Parser::name() {
    if (!at(Kind::name)) fail();
    const std::string_view text = advance().text;
    if (unicode::ascii_prefix_size(text) == text.size()) return arena_.copy(text);
    std::u32string characters;
    for (const char* position = text.data(); position != text.end();)
        characters += unicode::decode_utf8(position, text.end());
    const unicode::Normalized normal(unicode::NormalForm::nfkc, characters);
    if (normal.out_of_memory()) throw std::bad_alloc();
    std::string utf8;
    for (char bytes[4]; const char32_t character : normal.view())
        utf8.append(bytes, unicode::encode_utf8(character, bytes));
    return arena_.copy(utf8);
}

Module* Parser::module() {
    auto* result = arena_.make<Module>();
    result->kind = options_.mode;
    barry_ = (options_.flags & flag::future_barry_as_bdfl) != 0;
    if (options_.mode == Mode::Expression) {
        const Span start = peek().span;
        result->expression = tuple_from(expression(), start, &Parser::expression);
        accept(Kind::newline);
    } else if (options_.mode == Mode::Interactive) {
        statement(result->body);
        if (!at(Kind::end)) throw_syntax_error(last_, "multiple statements found while compiling a single statement");
    } else {
        while (!at(Kind::end)) statement(result->body);
    }
    expect(Kind::end);
    return result;
}

Module* parse(Arena& arena, std::string_view source, const ParseOptions& options, Warnings& warnings) {
    if (source.size() > max_source_size) throw Error{Error::Kind::Value, "source code is larger than 1 GiB", {}};
    if (source.find('\0') != std::string_view::npos)
        throw Error{Error::Kind::Value, "source code string cannot contain null bytes", {}};
    std::string text = with_plain_line_ends(source);
    check_encoding(text);
    const bool implies_dedent =
        (options.flags & flag::dont_imply_dedent) == 0 || options.mode != Mode::Interactive || text.ends_with('\n');
    if (options.mode == Mode::Module && !text.ends_with('\n')) text += '\n';
    Parser parser(arena, Lexer(text, implies_dedent, warnings), options, warnings);
    Error error;
    try {
        return parser.module();
    } catch (Error& caught) {
        error = std::move(caught);
    }
    if (error.kind >= Error::Kind::Recursion) throw Error(error);
    const bool could_continue = error.kind < Error::Kind::Syntax || parser.at_end_of_input();
    error = parser.refine(std::move(error));
    if (could_continue && (options.flags & flag::allow_incomplete_input) != 0) error.message = "incomplete input";
    error.text = line_of(text, error.span.line);
    error.span.column = in_characters(*error.text, error.span.column);
    error.span.end_column = in_characters(line_of(text, error.span.end_line), error.span.end_column);
    throw Error(error);
}

const ConstantExpr* find_docstring(Statements body) {
    const auto* first = body.empty() ? nullptr : body[0]->as_if<ExprStmt>();
    const auto* constant = first != nullptr ? first->value->as_if<ConstantExpr>() : nullptr;
    return constant != nullptr && constant->value.kind == Constant::Kind::Str ? constant : nullptr;
}

Futures find_futures(const Module& module) {
    Futures futures;
    for (const Stmt* statement : module.body.from(find_docstring(module.body) != nullptr ? 1 : 0)) {
        const auto* import = statement->as_if<ImportFrom>();
        if (import == nullptr || import->level != 0 || import->module != "__future__") break;
        for (const Alias* alias : import->names) {
            const std::string name(alias->name);
            constexpr std::string_view settled =
                " nested_scopes generators division absolute_import with_statement print_function unicode_literals "
                "generator_stop ";
            if (name == "annotations" || name == "barry_as_FLUFL") {
                futures.flags |= name == "annotations" ? flag::future_annotations : flag::future_barry_as_bdfl;
            } else if (settled.find(" " + name + " ") == std::string_view::npos) {
                throw_syntax_error(statement->span,
                                   name == "braces" ? "not a chance" : "future feature " + name + " is not defined");
            }
        }
        futures.last_line = statement->span.line;
    }
    return futures;
}

std::string describe(const Expr& expression) {
    if (const auto* constant = expression.as_if<ConstantExpr>()) {
        constexpr const char* singletons[] = {"None", "False", "True", "ellipsis"};
        return constant->value.kind <= Constant::Kind::Ellipsis ? singletons[static_cast<int>(constant->value.kind)]
                                                                : "literal";
    }
    constexpr const char* names[] = {"expression",
                                     "named expression",
                                     "expression",
                                     "expression",
                                     "lambda",
                                     "conditional expression",
                                     "dict literal",
                                     "set display",
                                     "list comprehension",
                                     "set comprehension",
                                     "dict comprehension",
                                     "generator expression",
                                     "await expression",
                                     "yield expression",
                                     "yield expression",
                                     "comparison",
                                     "function call",
                                     "f-string expression",
                                     "f-string expression",
                                     "literal",
                                     "attribute",
                                     "subscript",
                                     "starred",
                                     "name",
                                     "list",
                                     "tuple",
                                     "slice"};
    return names[static_cast<int>(expression.kind)];
}

}  // namespace skerry::syntax
