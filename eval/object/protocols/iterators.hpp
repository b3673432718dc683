// The iterators of the built-in containers, and the iterator types of `builtins`. Each lets go of its container once
// it is exhausted, and stays exhausted.
#pragma once

#include "eval/object/protocols/operations.hpp"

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
struct StrIterator;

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

// For an iterator that draws from several: while this lives, it holds an item that a cancel would lose. So the later
// draws are not the prompt places to switch or cancel that they would be otherwise.
class ItemInHand {
public:
    explicit ItemInHand(Context& cx, bool holds_one = true) : cx_(cx), count_(holds_one ? 1 : 0) {
        cx_.items_in_hand += count_;
    }
    ItemInHand(const ItemInHand&) = delete;
    ItemInHand& operator=(const ItemInHand&) = delete;
    ~ItemInHand() { cx_.items_in_hand -= count_; }

private:
    Context& cx_;
    int count_;
};

// An iterator over each.
New<Tuple> iterate_each(Context& cx, Values iterables);

// For the `__reduce__` of any iterator: `(iter, (iterable,), state)`, without the state if that is empty.
New<> reduce_iterator(Context& cx, Value iterable, Value state = {});

}  // namespace skerry::py
