#include "eval/compile/footprint.hpp"

namespace skerry::compile {
namespace {

template <class Item>
std::size_t size_of_array(const std::vector<Item>& items) {
    return items.capacity() * sizeof(Item);
}

std::size_t size_without_constants(const CodeBlock& block) {
    std::size_t size = sizeof block + block.name.size() + block.qualified_name.size();
    size += size_of_array(block.instructions) + size_of_array(block.sites);
    size += size_of_array(block.variables) + size_of_array(block.names);
    for (const Variable& variable : block.variables) size += variable.name.size();
    for (const Name& name : block.names) size += name.text.size();
    return size;
}

}  // namespace

std::size_t footprint_of(const CodeBlock& block) {
    std::size_t size = size_without_constants(block);
    // Code and tuples may nest deeper than this stack has room for.
    std::vector<const std::vector<Literal>*> unseen{&block.constants};
    while (!unseen.empty()) {
        const std::vector<Literal>& literals = *unseen.back();
        unseen.pop_back();
        size += size_of_array(literals);
        for (const Literal& literal : literals) {
            size += literal.text.size();
            if (!literal.items.empty()) unseen.push_back(&literal.items);
            if (literal.code == nullptr) continue;
            size += size_without_constants(*literal.code);
            unseen.push_back(&literal.code->constants);
        }
    }
    return size;
}

}  // namespace skerry::compile
