// The classes of `_ast`. Each node's fields are listed once, in fields.hpp, and that list serves to define its class,
// to make objects from a tree, and to read a tree from objects. In all three, what is done for each field or kind is
// kept out of line: there are hundreds of them, and inlined they take minutes to compile.
#pragma once

#include "eval/object/prelude.hpp"
#include "modules/ast/fields.hpp"

namespace skerry::py::ast {

// ast.AST
struct Node : Object {};

// This interpreter's node classes, which programs may change.
struct Classes {
    Ref<Dict> by_name;
    Ref<Dict> singletons;  // the one instance of each operator and context, by its class
};
// They are made on first use.
Result<Classes*> classes_of(Context& cx);
Result<Type*> class_named(Context& cx, std::string_view name);

// The attributes that say where a node lies in the source.
struct Position {
    std::string_view name;
    int syntax::Span::*member;
    Need need;
};
inline constexpr Position positions[] = {{"lineno", &syntax::Span::line, Need::required},
                                         {"col_offset", &syntax::Span::column, Need::required},
                                         {"end_lineno", &syntax::Span::end_line, Need::optional},
                                         {"end_col_offset", &syntax::Span::end_column, Need::optional}};

template <class T>
constexpr bool has_span = requires(T node) {
    node.span;
};

}  // namespace skerry::py::ast
