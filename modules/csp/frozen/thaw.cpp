// Copies out of a region into ordinary objects.
#include "eval/object/numbers/complex.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::frozen {
namespace {

// Like freezing, this keeps a stack of its own. An element goes into its container only once it is whole, since a key
// must be whole to be compared. Only a cycle can lead to an unfinished container, and a key is in none.
class Thawer {
public:
    Thawer(Context& cx, Dict& known) : cx_(cx), known_(known) {}

    New<> whole(Item root) {
        Ref<> finished = TRY(start(root));
        while (!open_.empty()) {
            if (!finished.empty()) TRY(put(open_.back(), std::move(finished)));
            TRY(check_interrupts(cx_));
            finished = TRY(step());
        }
        return finished;
    }

private:
    struct Open {
        const Node* node;
        Ref<> made;
        Size filled = 0;
        Ref<> key = {};  // while its value is being copied
    };

    // Gives an object that has become whole, or else nothing.
    New<> step() {
        const Open& top = open_.back();
        const Node& node = *top.node;
        if (top.filled == node.size) return open_.pop().made;
        if (!node.is_table()) return start(node.contents<Item>()[top.filled]);
        const Table::Entry& entry = Table(node).entries[top.filled];
        return start(top.key.empty() ? entry.key : entry.value);
    }

    // Likewise.
    New<> start(Item item) {
        if (!item.is_node()) return item.unboxed();
        const Node& node = item.node();
        if (node.is_repeated) {
            Ref<> earlier = TRY(known_.get(cx_, address_key(&node)));
            if (!earlier.empty()) return earlier;
        }
        Ref<> made = TRY(node.is_container() ? blank_container(node) : copy_leaf(cx_, node));
        if (node.is_repeated) TRY(known_.set(cx_, address_key(&node), made));
        if (!node.is_container()) return made;
        TRY(open_.push(cx_, {&node, std::move(made)}));
        return Value();
    }

    New<> blank_container(const Node& node) {
        if (node.kind == Kind::set) return make<py::Set>(cx_);
        if (node.kind == Kind::frozen_set) return make<FrozenSet>(cx_);
        if (node.kind == Kind::dict) {
            Ref<Dict> dict = TRY(make<Dict>(cx_));
            TRY(dict->reserve(cx_, node.size));
            return dict;
        }
        if (node.kind == Kind::list) {
            Ref<List> list = TRY(make<List>(cx_));
            TRY(list->items.reserve(cx_, node.size));
            return list;
        }
        // Python code may come upon it, through the collector, before it is filled.
        Ref<Tuple> tuple = TRY(allocate_tuple(cx_, node.size));
        for (Ref<>& element : *tuple) element = none;
        return tuple;
    }

    Status put(Open& open, Ref<> element) {
        const Kind kind = open.node->kind;
        if (kind == Kind::dict && open.key.empty()) {
            open.key = std::move(element);
            return ok;
        }
        const Size index = open.filled++;
        if (kind == Kind::list) return open.made.as<List>().append(cx_, std::move(element));
        if (kind == Kind::tuple) {
            open.made.as<Tuple>()[index] = std::move(element);
            return ok;
        }
        if (kind != Kind::dict) return open.made.as<AnySet>().add(cx_, element);
        const Ref<> key = std::move(open.key);
        return open.made.as<Dict>().set(cx_, key, element);
    }

    Context& cx_;
    Dict& known_;  // from the address of a repeated node to its copy
    Vector<Open> open_;
};

}  // namespace

New<> copy_leaf(Context& cx, const Node& node) {
    if (node.kind == Kind::str) return copy_str(cx, node);
    if (node.kind == Kind::nan) return make_float(cx, *node.contents<double>());
    if (node.kind == Kind::complex) return make_complex(cx, *node.contents<ComplexNumber>());
    if (node.kind == Kind::big_int)
        return int_from_limbs(cx, node.contents<Limb>(), larger(node.size, -node.size), node.size < 0);
    if (node.is_in_buffer) return share_bytes(cx, buffer_of(node), node.size);
    return make_bytes(cx, text_of(node));
}

New<> copy_whole(Context& cx, Item item) {
    if (!item.is_node()) return item.unboxed();
    if (!item.node().is_container()) return copy_leaf(cx, item.node());
    const Ref<Dict> known = TRY(make<Dict>(cx));
    return Thawer(cx, *known).whole(item);
}

// An ordinary container may have frozen parts, as a slice does. Freezing it finds them all.
New<> thaw(Context& cx, Value value) {
    Ref<> frozen = TRY(freeze(cx, value));
    if (!is_frozen(frozen)) return frozen;
    return copy_whole(cx, Item(*frozen.as<Proxy>().node));
}

}  // namespace skerry::py::frozen
