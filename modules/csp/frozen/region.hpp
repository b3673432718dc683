// The memory of frozen data. One interpreter fills a region, and from then on any number read it and none writes. So
// its nodes have no counts: a reader keeps the whole region alive, and copies out the strings and numbers that it uses.
#pragma once

#include <cstdint>
#include <vector>

#include "eval/object/core/value.hpp"
#include "interp/memory/charge.hpp"

namespace skerry::interp {
class SharedBuffer;
}

namespace skerry::py::frozen {

enum class Kind : std::uint8_t { str, bytes, big_int, nan, complex, list, tuple, dict, set, frozen_set };

// What follows a node depends on its kind:
//
//     str, bytes         the contents, or the address of a SharedBuffer
//     big_int            the limbs
//     nan, complex       one double, or two
//     list, tuple        an Item for each element
//     dict, sets         a Table
struct Node {
    template <class T>
    [[nodiscard]] T* contents() const {
        return reinterpret_cast<T*>(const_cast<Node*>(this) + 1);
    }
    [[nodiscard]] bool is_container() const { return kind >= Kind::list; }
    [[nodiscard]] bool is_table() const { return kind >= Kind::dict; }

    Size size;  // in characters, bytes, limbs or elements. Negated for a negative int
    Kind kind;
    std::uint8_t width = 1;  // of a character
    bool is_ascii = false;
    bool is_in_buffer = false;
    bool is_repeated = false;     // several items lead here, as they do to some node of any cycle
    std::uint8_t log2_slots = 0;  // of a Table
};

// A value that is no object stands for itself. Any other is the address of a node.
class Item {
public:
    Item() = default;
    explicit Item(Value unboxed) : bits_(unboxed.bits()) {}
    explicit Item(const Node& node) : bits_(reinterpret_cast<std::uintptr_t>(&node)) {}

    [[nodiscard]] bool is_node() const { return unboxed().is_object(); }
    [[nodiscard]] const Node& node() const { return *reinterpret_cast<const Node*>(bits_); }
    [[nodiscard]] Value unboxed() const { return Value::from_bits(bits_); }

private:
    std::uint64_t bits_ = 0;
};

// The entries of a dict or set in their order, and after them an open-addressed table of slots. A slot holds the number
// of an entry, from 1, or is zero. At most half are used. Every interpreter of a process hashes alike, so the hashes
// that the originals had serve all readers.
class Table {
public:
    struct Entry {
        std::int64_t hash;
        Item key;
        Item value;  // unused in a set
    };
    using Slot = std::uint32_t;

    // Walks the slots that a hash may be in. Each step mixes in more of its high bits, and in the end reaches every
    // slot.
    class Probe {
    public:
        Probe(const Table& table, std::int64_t hash)
            : slots_(table.slots_), mask_(table.mask_), place_(hash & mask_), rest_(hash) {}

        [[nodiscard]] Slot& slot() const { return slots_[place_]; }
        void advance() {
            rest_ >>= 5;
            place_ = (place_ * 5 + rest_ + 1) & mask_;
        }

    private:
        Slot* slots_;
        std::size_t mask_;
        std::size_t place_;
        std::size_t rest_;
    };

    explicit Table(const Node& node)
        : entries(node.contents<Entry>()),
          slots_(reinterpret_cast<Slot*>(entries + node.size)),
          mask_((std::size_t{1} << node.log2_slots) - 1) {}

    Entry* entries;

private:
    Slot* slots_;
    std::size_t mask_;
};

// The interpreter that fills it pays for it against its memory limit, for as long as the region lives.
class Region {
public:
    explicit Region(interp::Heap& payer) { meter_.payer = &payer; }
    Region(const Region&) = delete;
    Region& operator=(const Region&) = delete;
    ~Region();

    // These throw std::bad_alloc. A node never moves.
    Node& add_node(Kind kind, Size size, std::size_t content_bytes);
    void keep(interp::SharedBuffer& buffer);

private:
    void* add_block(std::size_t size);

    interp::Meter meter_;
    std::vector<void*> blocks_;
    std::vector<interp::SharedBuffer*> buffers_;
    char* free_ = nullptr;
    std::size_t room_ = 0;
    std::size_t used_ = 0;
};

}  // namespace skerry::py::frozen
