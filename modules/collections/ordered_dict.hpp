// collections.OrderedDict: a dict, and beside it a doubly linked list of its keys.
//
// A program can change the dict behind the list's back, as with `dict.__delitem__(ordered, key)`. So nothing here
// relies on the two agreeing: such use gives a KeyError or a slow search, as it may in CPython.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

class KeyOrder {
public:
    // An index of `nodes_`. The list is a ring through the node `ends`, which holds no key.
    using Link = std::uint32_t;
    static constexpr Link ends = 0;

    struct Node {
        Ref<> key;  // empty while the node is free
        std::int64_t hash = 0;
        Link previous = ends;
        Link next = ends;
    };

    void visit(Visitor& visit);

    [[nodiscard]] const Node& operator[](Link link) const { return nodes_[link]; }
    // The neighbour of a node. That of `ends` is the first node, or the last.
    [[nodiscard]] Link step(Link link, bool backwards) const {
        if (nodes_.empty()) return ends;
        return backwards ? nodes_[link].previous : nodes_[link].next;
    }
    // While this stays the same, so do all links.
    [[nodiscard]] std::uint64_t changes() const { return changes_; }
    [[nodiscard]] Size size_in_memory() const;

    // Adds to both the dict and the list, just after Dict::find has missed.
    Status add(Context& cx, Dict& dict, Value key, std::int64_t hash, Value value);
    // These take the index of one of the dict's entries. The first takes it out of both, and gives its value.
    Ref<> remove(Dict& dict, Size entry);
    bool move(const Dict& dict, Size entry, bool to_back);  // false if the list lacks it
    void clear(Dict& dict);

private:
    Link find(const Dict& dict, Size entry);
    void attach(Link link, Link after);
    void detach(Link link);

    Vector<Node> nodes_;
    Vector<Link> hints_;  // for each of the dict's entries, its node; `ends` for a deleted one
    Link first_free_ = ends;
    std::uint64_t changes_ = 0;
};

struct OrderedDict : Dict {
    void visit(Visitor& visit) {
        Dict::visit(visit);
        order.visit(visit);
    }

    KeyOrder order;
};

New<> iterate_in_order(Context& cx, OrderedDict& dict, DictPart part, bool backwards = false);
New<> make_ordered_view(Context& cx, OrderedDict& dict, DictPart part);

}  // namespace skerry::py
