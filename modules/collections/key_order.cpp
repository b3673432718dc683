// The list that keeps an OrderedDict's order.
#include <algorithm>

#include "modules/collections/ordered_dict.hpp"

namespace skerry::py {

void KeyOrder::visit(Visitor& visit) {
    if (visit.clearing()) ++changes_;
    for (Node& node : nodes_) visit(node.key);
}

Size KeyOrder::size_in_memory() const {
    return static_cast<Size>(nodes_.capacity() * sizeof(Node) + hints_.capacity() * sizeof(Link));
}

Status KeyOrder::add(Context& cx, Dict& dict, Value key, std::int64_t hash, Value value) {
    // All that can fail comes before any change.
    if (nodes_.empty()) TRY(nodes_.push(cx, {}));
    if (first_free_ == ends) TRY(nodes_.make_room(cx, 1));
    TRY(hints_.make_room(cx, larger(0, dict.used + 1 - hints_.size())));
    const bool closes_gaps = dict.room == 0;
    TRY(dict.add_new(cx, key, hash, value));

    if (closes_gaps) hints_.set_size(std::remove(hints_.begin(), hints_.end(), ends) - hints_.begin());
    while (hints_.size() < dict.used) hints_.push_reserved(ends);
    hints_.set_size(dict.used);

    if (first_free_ == ends) {
        first_free_ = static_cast<Link>(nodes_.size());
        nodes_.push_reserved({});
    }
    const Link link = std::exchange(first_free_, nodes_[first_free_].next);
    nodes_[link].key.start(key);
    nodes_[link].hash = hash;
    hints_.back() = link;
    attach(link, nodes_[ends].previous);
    return ok;
}

Ref<> KeyOrder::remove(Dict& dict, Size entry) {
    const Link link = find(dict, entry);
    if (entry < hints_.size()) hints_[entry] = ends;
    if (link == ends) return dict.remove_at(entry);
    detach(link);
    nodes_[link].next = std::exchange(first_free_, link);
    // The dict still holds the key, so no finalizer runs until it has gone from both.
    nodes_[link].key.reset();
    return dict.remove_at(entry);
}

bool KeyOrder::move(const Dict& dict, Size entry, bool to_back) {
    const Link link = find(dict, entry);
    if (link == ends) return false;
    if (link == step(ends, to_back)) return true;
    detach(link);
    attach(link, to_back ? nodes_[ends].previous : ends);
    return true;
}

void KeyOrder::clear(Dict& dict) {
    const Vector<Node> old = std::move(nodes_);  // freed last, so that a finalizer finds both empty
    hints_.clear();
    first_free_ = ends;
    ++changes_;
    dict.clear();
}

KeyOrder::Link KeyOrder::find(const Dict& dict, Size entry) {
    const Value key = dict.entries[entry].key;
    const bool has_hint = entry < hints_.size();
    if (has_hint && nodes_[hints_[entry]].key == key) return hints_[entry];
    Link link = step(ends, false);
    while (link != ends && nodes_[link].key != key) link = nodes_[link].next;
    if (has_hint) hints_[entry] = link;
    return link;
}

void KeyOrder::attach(Link link, Link after) {
    const Link before = std::exchange(nodes_[after].next, link);
    nodes_[before].previous = link;
    nodes_[link].previous = after;
    nodes_[link].next = before;
    ++changes_;
}

void KeyOrder::detach(Link link) {
    const Node& node = nodes_[link];
    nodes_[node.previous].next = node.next;
    nodes_[node.next].previous = node.previous;
    ++changes_;
}

}  // namespace skerry::py
