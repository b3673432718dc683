// Copies plain data into a new region.
//
// A container's node is made when the container is first met, and filled from a stack of its own. So depth costs no C
// stack, and a cycle finds the node that it leads back to. Python code may run between steps, and change the data.
#include <bit>

#include "eval/object/numbers/complex.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "modules/csp/frozen/frozen.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py::frozen {

namespace {

class Freezer {
public:
    Freezer(Context& cx, Region& region, Dict& known) : cx_(cx), region_(region), known_(known) {}

    Result<Item> whole(Value root) {
        const Item item = TRY(item_for(Ref<>(root)));
        while (!open_.empty()) {
            TRY(check_interrupts(cx_));
            TRY(step());
        }
        return item;
    }

private:
    // A container whose node is being filled.
    struct Open {
        Ref<> source;
        Node* node;
        Size started = 0;       // how many elements have been begun
        Size position = 0;      // in the source's table
        Ref<> next_value = {};  // of a dict's latest entry, while its key is being frozen
    };

    // Begins one more item of the innermost open container, or closes it. `item_for` may move the stack.
    Status step() {
        Open& top = open_.back();
        Node& node = *top.node;
        if (!top.next_value.empty()) {
            const Ref<> value = std::move(top.next_value);
            Table::Entry& entry = Table(node).entries[top.started - 1];
            entry.value = TRY(item_for(value));
            return ok;
        }
        if (top.started == node.size) {
            open_.pop();
            return ok;
        }
        return node.is_table() ? start_entry(top) : start_element(top);
    }

    Raised changed_size(const Open& open) {
        return raise<RuntimeError>(cx_, "a {} changed size while it was being frozen", type_name(open.source));
    }

    Status start_element(Open& open) {
        const bool is_list = open.node->kind == Kind::list;
        const Values elements = is_list ? open.source.as<List>().items.values() : open.source.as<Tuple>().values();
        if (elements.size() != open.node->size) return changed_size(open);
        const Size index = open.started++;
        Item& place = open.node->contents<Item>()[index];
        place = TRY(item_for(Ref<>(elements[index])));
        return ok;
    }

    Status start_entry(Open& open) {
        if (open.node->kind != Kind::dict) {
            const auto& source = open.source.as<AnySet>();
            const AnySet::Entry* entry = source.next(open.position);
            if (entry == nullptr || source.size != open.node->size) return changed_size(open);
            return add_key(open, entry->key, entry->hash);
        }
        const auto& source = open.source.as<Dict>();
        const Dict::Entry* entry = source.next(open.position);
        if (entry == nullptr || source.size != open.node->size) return changed_size(open);
        open.next_value = entry->value;
        return add_key(open, entry->key, entry->hash);
    }

    Status add_key(Open& open, const Ref<>& key, std::int64_t hash) {
        const Table table(*open.node);
        Table::Entry& entry = table.entries[open.started];
        ++open.started;
        Table::Probe probe(table, hash);
        while (probe.slot() != 0) probe.advance();
        probe.slot() = static_cast<Table::Slot>(open.started);
        entry = {hash, {}, {}};
        entry.key = TRY(item_for(key));
        return ok;
    }

    // The caller holds a reference, and so does the container. An object with no third cannot be met again.
    Result<Item> item_for(const Ref<>& value) {
        if (!value.is_object()) return Item(Value(value));
        const bool may_repeat = value.object().count > 2 || value.object().immortal();
        if (!may_repeat) return Item(*TRY(node_for(value)));
        const Value key = address_key(&value.object());
        const Ref<> earlier = TRY(known_.get(cx_, key));
        if (!earlier.empty()) {
            Node& node = *nodes_[earlier.as_small()].node;
            node.is_repeated = true;
            return Item(node);
        }
        Node* const node = TRY(node_for(value));
        TRY(known_.set(cx_, key, Value::small(nodes_.size())));
        TRY(nodes_.push(cx_, {value, node}));
        return Item(*node);
    }

    Result<Node*> node_for(Value value) {
        if (is_exactly<Str>(value)) return &str_node(value.as<Str>());
        if (is_exactly<Dict>(value)) return open_table(value, Kind::dict, value.as<Dict>().size);
        if (is_exactly<List>(value)) return open_sequence(value, Kind::list, value.as<List>().size());
        if (is_exactly<Tuple>(value)) return open_sequence(value, Kind::tuple, value.as<Tuple>().size);
        if (is_exactly<py::Set>(value)) return open_table(value, Kind::set, value.as<AnySet>().size);
        if (is_exactly<FrozenSet>(value)) return open_table(value, Kind::frozen_set, value.as<AnySet>().size);
        if (is_exactly<Bytes>(value)) {
            const auto& bytes = value.as<Bytes>();
            return &text_node(Kind::bytes, bytes.size, bytes.data, bytes.size, bytes.shared);
        }
        if (is_exactly<Int>(value)) {
            const auto& number = value.as<BoxedInt>();
            return &copied_node(Kind::big_int, number.signed_size, number.limbs(), number.size() * sizeof(Limb));
        }
        if (is_exactly<Float>(value)) return &copied_node(Kind::nan, 1, &value.as<BoxedFloat>().value, sizeof(double));
        if (is_exactly<Complex>(value))
            return &copied_node(Kind::complex, 1, &value.as<Complex>().value, sizeof(ComplexNumber));
        if (!is_frozen(value)) return refuse(value);
        // A copy, so that regions never hold each other.
        const Ref<> thawed = TRY(thaw(cx_, value));
        const Item copy = TRY(item_for(Ref<>(Value(thawed))));
        return const_cast<Node*>(&copy.node());
    }

    Node& copied_node(Kind kind, Size size, const void* contents, std::size_t byte_count) {
        Node& node = region_.add_node(kind, size, byte_count);
        std::memcpy(node.contents<char>(), contents, byte_count);
        return node;
    }

    Node& text_node(Kind kind, Size size, void* data, Size byte_count, bool is_in_buffer) {
        if (!is_in_buffer) return copied_node(kind, size, data, byte_count);
        interp::SharedBuffer* const buffer = &interp::SharedBuffer::holding(data);
        region_.keep(*buffer);
        Node& node = copied_node(kind, size, &buffer, sizeof(void*));
        node.is_in_buffer = true;
        return node;
    }

    Node& str_node(const Str& text) {
        Node& node = text_node(Kind::str, text.length, text.data, text.length * text.width, text.shared);
        node.width = text.width;
        node.is_ascii = text.ascii;
        return node;
    }

    Result<Node*> open_sequence(Value source, Kind kind, Size size) {
        Node& node = region_.add_node(kind, size, size * sizeof(Item));
        TRY(open_.push(cx_, {source, &node}));
        return &node;
    }

    Result<Node*> open_table(Value source, Kind kind, Size size) {
        if (size > INT32_MAX) return raise_no_memory(cx_);
        const std::size_t slot_count = std::bit_ceil(static_cast<std::size_t>(2 * size));
        const std::size_t entry_bytes = size * sizeof(Table::Entry);
        const std::size_t slot_bytes = slot_count * sizeof(Table::Slot);
        Node& node = region_.add_node(kind, size, entry_bytes + slot_bytes);
        node.log2_slots = static_cast<std::uint8_t>(std::countr_zero(slot_count));
        std::memset(node.contents<char>() + entry_bytes, 0, slot_bytes);
        TRY(open_.push(cx_, {source, &node}));
        return &node;
    }

    // How the path goes on from this container to the element that is being frozen.
    New<Str> step_into(const Open& open) {
        const Size index = open.started - 1;
        if (!open.node->is_table()) return format_str(cx_, "[{}]", index);
        if (open.node->kind != Kind::dict) return " (a member)"_name;
        if (!open.next_value.empty()) return " (a key)"_name;
        const Ref<> key = TRY(copy_whole(cx_, Table(*open.node).entries[index].key));
        return format_str(cx_, "[{}]", Repr{key});
    }

    Raised refuse(Value culprit) {
        StrBuilder path(cx_);
        for (const Open& open : open_) {
            const Ref<Str> next = TRY(step_into(open));
            TRY(path.append(*next));
        }
        const Ref<Str> way = TRY(path.finish());
        return raise<NotShareableError>(cx_,
                                        "value{} is a '{}' object, which cannot be frozen: only None, numbers, str, "
                                        "bytes, list, tuple, dict, set and frozenset can, and not their subclasses",
                                        *way, type_name(culprit));
    }

    // The source is held so that no other object takes its address.
    struct Known {
        Ref<> source;
        Node* node;
    };

    Context& cx_;
    Region& region_;
    Dict& known_;  // from the address of an object to its place in `nodes_`
    Vector<Known> nodes_;
    Vector<Open> open_;
};

}  // namespace

New<> freeze(Context& cx, Value value) {
    if (is_frozen(value)) return value;
    try {
        const Ref<Hold> hold = TRY(make<Hold>(cx));
        const auto region = std::make_shared<Region>(cx.heap);
        hold->region = region;
        const Ref<Dict> known = TRY(make<Dict>(cx));
        const Item root = TRY(Freezer(cx, *region, *known).whole(value));
        return read(cx, *hold, root);
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

}  // namespace skerry::py::frozen
