// The iterators of the built-in containers, and the iterator types of `builtins`. Each lets go of its container once
// it is exhausted, and stays exhausted.
#pragma once

#include "eval/object/object.hpp"

namespace skerry::py {

struct ListIterator : Object {
    void visit(Visitor& visit) { visit(list); }

    Ref<List> list;
    Size index = 0;  // never negative
};

struct TupleIterator : Object {
    void visit(Visitor& visit) { visit(tuple); }

    Ref<Tuple> tuple;
    Size index = 0;  // never negative
};

struct Enumerate;
struct Filter;
struct Map;
struct Reversed;
struct Zip;

// Calls `__getitem__` with 0, 1, 2 and so on until IndexError.
New<> make_sequence_iterator(Context& cx, Value sequence);
// iter(callable, sentinel)
New<> make_callable_iterator(Context& cx, Value callable, Value sentinel);

// For the `__reduce__` of any iterator: `(iter, (iterable,), state)`, without the state if that is empty.
New<> reduce_iterator(Context& cx, Value iterable, Value state = {});

}  // namespace skerry::py
