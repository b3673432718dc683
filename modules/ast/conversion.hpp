// Converts between a syntax tree and the objects of the `_ast` module.
#pragma once

#include "eval/object/core/errors.hpp"
#include "eval/syntax/tree.hpp"

namespace skerry::py {

// isinstance(value, ast.AST)
bool is_ast_object(Context& cx, Value value);

New<> tree_to_objects(Context& cx, const syntax::Module& module);

// The tree is validated, so that the code generator may trust it as it does the parser's.
Result<syntax::Module*> objects_to_tree(Context& cx, syntax::Arena& arena, Value node, syntax::Mode mode);

}  // namespace skerry::py
