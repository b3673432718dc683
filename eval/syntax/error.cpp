// The throwing of errors, kept out of line.
#include "eval/syntax/error.hpp"

namespace skerry::syntax {

std::string quote(std::string_view text) {
    std::string quoted = "'";
    quoted += text;
    quoted += '\'';
    return quoted;
}

void throw_syntax_error(const Span& span, std::string message) {
    throw Error{Error::Kind::Syntax, std::move(message), span};
}

void StackLimit::overflow() {
    throw Error{Error::Kind::Recursion, "maximum recursion depth exceeded during compilation", {}};
}

}  // namespace skerry::syntax
