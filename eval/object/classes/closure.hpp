// The two small objects that tie a value to a function: bound methods and cells.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct Function;  // see vm/frames/function.hpp

struct BoundMethod : Object {
    void visit(Visitor& visit) {
        visit(function);
        visit(self);
    }

    Ref<> function;  // any callable
    Ref<> self;
};

inline New<BoundMethod> make_bound_method(Context& cx, Value function, Value self) {
    Ref<BoundMethod> method = TRY(make<BoundMethod>(cx));
    method->function.start(function);
    method->self.start(self);
    return method;
}

struct Cell : Object {
    void visit(Visitor& visit) { visit(value); }

    Ref<> value;  // empty while unbound
};

inline New<Cell> make_cell(Context& cx, Value value = {}) {
    Ref<Cell> cell = TRY(make<Cell>(cx));
    cell->value.start(value);
    return cell;
}

}  // namespace skerry::py
