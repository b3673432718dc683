// Expressions whose values are known at compile time.
#pragma once

#include <optional>

#include "eval/compile/bytecode.hpp"
#include "eval/syntax/tree.hpp"

namespace skerry::compile {

Literal literal_of(const syntax::Constant& constant);
inline Literal text_literal(std::string_view text) { return {.kind = Literal::Kind::str, .text = std::string(text)}; }
inline Literal integer_literal(std::int64_t number) { return {.kind = Literal::Kind::integer, .integer = number}; }
inline Literal truth_literal(bool truth) { return {.kind = Literal::Kind::boolean, .integer = truth ? 1 : 0}; }

// Constants, their negations, tuples of them, and arithmetic on ints that stays within 64 bits.
std::optional<Literal> fold(const syntax::Expr& expression, int depth = 0);
std::optional<Literal> fold_items(syntax::Expressions items, Literal::Kind kind, int depth = 0);
bool is_constant(const syntax::Expr& expression);

}  // namespace skerry::compile
