// The iterators of the built-in containers, and the iterator types of `builtins`. Each lets go of its container once
// it is exhausted, and stays exhausted.
#pragma once

#include "eval/object/object.hpp"

namespace skerry::py {

// Walks a sequence by position.
struct IndexIterator : Object {
    void visit(Visitor& visit) { visit(sequence); }
    New<> finish() {
        sequence.reset();
        return Value();
    }

    Ref<> sequence;  // empty once exhausted
    Size index = 0;  // negative only in one that runs backwards
};
struct ListIterator : IndexIterator {};
struct TupleIterator : IndexIterator {};
struct ListReverseIterator;

class TypeBuilder;
// Gives a forward IndexIterator its `next` slot, its length hint and its pickling.
void define_index_iterator(TypeBuilder& type, UnarySlot next);
New<> make_index_iterator(Context& cx, Type& type, Value sequence);

struct Enumerate;
struct Filter;
struct Map;
struct Reversed;
struct Zip;

// Calls `__getitem__` with 0, 1, 2 and so on until IndexError.
New<> make_sequence_iterator(Context& cx, Value sequence);
// iter(callable, sentinel)
New<> make_callable_iterator(Context& cx, Value callable, Value sentinel);

// An iterator over each.
New<Tuple> iterate_each(Context& cx, Values iterables);

// For the `__reduce__` of any iterator: `(iter, (iterable,), state)`, without the state if that is empty.
New<> reduce_iterator(Context& cx, Value iterable, Value state = {});

}  // namespace skerry::py
