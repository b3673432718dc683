// Frozen data as Python sees it: csp.freeze, csp.thaw, and the objects through which an interpreter reads a region.
#pragma once

#include <memory>

#include "eval/object/prelude.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "modules/csp/frozen/region.hpp"
#include "modules/csp/stored_text.hpp"

namespace skerry::py::frozen {

// One interpreter's share of a region. Its proxies count their references here, and so never touch the atomic count.
struct Hold : Object {
    ~Hold();

    std::shared_ptr<void> region;
};

// A container, or a view of one. It can be in no cycle, so the collector is not told of it.
struct Proxy : Object {
    Ref<Hold> hold;
    const Node* node;
};

// The types of the containers.
struct Mapping;
struct Sequence;
struct Set;

inline bool is_frozen(Value value) {
    return is_exactly<Mapping>(value) || is_exactly<Sequence>(value) || is_exactly<Set>(value);
}

New<> freeze(Context& cx, Value value);
New<> thaw(Context& cx, Value value);

// A container crosses as the address of its node, which owns the region.
inline std::shared_ptr<void> share(const Proxy& proxy) { return {proxy.hold->region, const_cast<Node*>(proxy.node)}; }
New<> receive(Context& cx, const std::shared_ptr<void>& shared_node);

// An address as the key of a dict. Its low bits, which never vary, are left out.
inline Value address_key(const void* address) {
    return Value::small(static_cast<Size>(reinterpret_cast<std::uintptr_t>(address) / alignof(void*)));
}

inline interp::SharedBuffer& buffer_of(const Node& node) { return **node.contents<interp::SharedBuffer*>(); }
// The characters of a str, or the contents of bytes.
inline std::string_view text_of(const Node& node) {
    const void* first = node.is_in_buffer ? buffer_of(node).data() : node.contents<char>();
    return {static_cast<const char*>(first), static_cast<std::size_t>(node.size * node.width)};
}
SKERRY_INLINE New<Str> copy_str(Context& cx, const Node& node) {
    if (node.is_in_buffer) return share_str(cx, buffer_of(node), node.size, node.width, node.is_ascii);
    return restore_str(cx, text_of(node), node.size, node.width, node.is_ascii);
}
// An ordinary object for a node that is no container.
New<> copy_leaf(Context& cx, const Node& node);
// An ordinary copy of all that the item leads to.
New<> copy_whole(Context& cx, Item item);

inline New<> make_proxy(Context& cx, Type& type, Hold& hold, const Node& node) {
    Ref<Proxy> proxy = TRY(make_as<Proxy>(cx, type));
    proxy->hold.start(hold);
    proxy->node = &node;
    return proxy;
}

// What a program gets for an item: a proxy for a container, and otherwise a copy.
SKERRY_INLINE New<> read(Context& cx, Hold& hold, Item item) {
    if (!item.is_node()) return item.unboxed();
    const Node& node = item.node();
    if (node.kind == Kind::str) return copy_str(cx, node);
    if (!node.is_container()) return copy_leaf(cx, node);
    if (!node.is_table()) return make_proxy(cx, type_for<Sequence>, hold, node);
    Type& type = node.kind == Kind::dict ? type_for<Mapping> : type_for<Set>;
    return make_proxy(cx, type, hold, node);
}

// Gives the element at an index of a container or view.
using ElementAt = New<> (*)(Context&, const Proxy&, Size index);

// What all proxies have: a length, iteration both ways, and a class of collections.abc.
New<> make_iterator(Context& cx, Proxy& proxy, ElementAt element_at, bool is_reversed);
template <ElementAt element_at>
void define_collection(TypeBuilder& type, std::string_view abstract_base) {
    type.constant("_abc_base", abstract_base);
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Proxy>().node->size; };
    type.slots.iterate = [](Context& cx, Value self) { return make_iterator(cx, self.as<Proxy>(), element_at, false); };
    type.method("__reversed__()",
                [](Context& cx, Value self) { return make_iterator(cx, self.as<Proxy>(), element_at, true); });
}

// What the three containers have besides. `changes` names the methods by which the original could be changed.
void define_container(TypeBuilder& type, std::initializer_list<std::string_view> changes);

}  // namespace skerry::py::frozen
