// The places in memory that machine code reads and writes, and which of them a store may change.
#pragma once

#include <cstddef>

#include "eval/jit/graph/graph.hpp"
#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterator_adapters.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py::jit {

// Two places can be the same only if these have a bit in common.
using Aliases = std::uint32_t;

namespace alias {

inline constexpr Aliases fixed = 0;  // it changes only at a barrier
inline constexpr Aliases items = 1U << 0;
inline constexpr Aliases sizes = 1U << 1;  // of lists and bytearrays, with where their items lie
inline constexpr Aliases shapes = 1U << 2;
inline constexpr Aliases cells = 1U << 3;
inline constexpr Aliases iterators = 1U << 4;
inline constexpr Aliases keys = 1U << 5;     // of dicts and sets
inline constexpr Aliases unnoted = 1U << 6;  // what is read from it is not remembered
inline constexpr Aliases walks = 1U << 7;    // which sequence an iterator has
inline constexpr Aliases attributes = 0xffU << 8;
inline constexpr Aliases values_in_dicts = 0xffffU << 16;

constexpr Aliases attribute(int index) { return 1U << (8 + index % 8); }

}  // namespace alias

struct Field {
    std::int32_t offset;
    Aliases aliases = alias::fixed;
    Kinds kinds = 0;  // zero for what is no Python value
    std::uint8_t width = sizeof(Value);
    bool is_count = false;  // a bare number, from zero to the largest small int
};

namespace field {

constexpr Field raw(std::size_t offset, Aliases aliases = alias::fixed, std::uint8_t width = sizeof(Value)) {
    return {static_cast<std::int32_t>(offset), aliases, 0, width};
}
constexpr Field value(std::size_t offset, Kinds kinds, Aliases aliases = alias::fixed) {
    return {static_cast<std::int32_t>(offset), aliases, kinds};
}
constexpr Field count(std::size_t offset, Aliases aliases = alias::fixed) {
    return {static_cast<std::int32_t>(offset), aliases, 0, sizeof(Size), true};
}

// A Vector's fields are not public.
struct OpenVector : VectorStorage {
    using VectorStorage::capacity_;
    using VectorStorage::data_;
    using VectorStorage::size_;
};

inline constexpr Field type = value(offsetof(Object, type), kind::other);
inline constexpr Field shape = raw(offsetof(Object, shape), alias::shapes, 2);
inline constexpr Field attribute_word = raw(-(sizeof(CollectorLink) + sizeof(void*)));
inline constexpr Field attribute_capacity = raw(-sizeof(AttributeArray), alias::fixed, 4);
constexpr Field shaped(int index) { return value(index * sizeof(Value), kind::value, alias::attribute(index)); }
constexpr Field member(int index) {
    return value(attribute_word.offset - (index + 1) * sizeof(Value), kind::any, alias::attribute(index));
}

inline constexpr Field version = raw(offsetof(Type, version));
inline constexpr Field family = raw(offsetof(Type, family), alias::fixed, 1);
inline constexpr Field truth_slot = raw(offsetof(Type, slots) + offsetof(Slots, truth));
inline constexpr Field length_slot = raw(offsetof(Type, slots) + offsetof(Slots, length));
inline constexpr Field descriptor_slot = raw(offsetof(Type, slots) + offsetof(Slots, descriptor_get));

inline constexpr Field list_data = raw(offsetof(List, items) + offsetof(OpenVector, data_), alias::sizes);
inline constexpr Field list_size = count(offsetof(List, items) + offsetof(OpenVector, size_), alias::sizes);
inline constexpr Field list_capacity = count(offsetof(List, items) + offsetof(OpenVector, capacity_), alias::sizes);
inline constexpr Field list_item = value(0, kind::value, alias::items);
inline constexpr Field tuple_size = count(offsetof(Tuple, size));
constexpr Field tuple_item(int index = 0) { return value(sizeof(Tuple) + index * sizeof(Value), kind::value); }
inline constexpr Field str_width = raw(offsetof(StrFields, width), alias::fixed, 1);
inline constexpr Field str_interned = raw(offsetof(StrFields, interned), alias::unnoted, 1);
inline constexpr Field keys_version = raw(offsetof(Dict, keys_version), alias::keys);
inline constexpr Field dict_used = count(offsetof(Dict, used), alias::keys);
inline constexpr Field dict_entries = raw(offsetof(Dict, entries), alias::keys);
inline constexpr Field cell_value = value(offsetof(Cell, value), kind::any, alias::cells);

inline constexpr Field range_next = raw(offsetof(RangeIterator, next), alias::iterators);
inline constexpr Field range_step = raw(offsetof(RangeIterator, step));
inline constexpr Field range_remaining = count(offsetof(RangeIterator, remaining), alias::iterators);
inline constexpr Field iterator_index = count(offsetof(IndexIterator, index), alias::iterators);
constexpr Field iterator_sequence(Kinds kinds) {
    return value(offsetof(IndexIterator, sequence), kinds | kind::other | kind::empty, alias::walks);
}

inline constexpr Field function_code = value(offsetof(Function, code), kind::other);
inline constexpr Field function_globals = raw(offsetof(Function, globals));
inline constexpr Field function_builtins = raw(offsetof(Function, builtins));
inline constexpr Field function_closure = value(offsetof(Function, closure), kind::tuple);
inline constexpr Field function_defaults = value(offsetof(Function, defaults), kind::other | kind::tuple | kind::empty);
inline constexpr Field code_serial = raw(offsetof(Code, serial), alias::fixed, 4);

inline constexpr Field innermost_frame = raw(offsetof(Context, frame), alias::unnoted);
inline constexpr Field frames_top = raw(offsetof(Context, frames_top), alias::unnoted);
inline constexpr Field frames_end = raw(offsetof(Context, frames_end), alias::unnoted);
inline constexpr Field depth = raw(offsetof(Context, depth), alias::fixed, 4);
inline constexpr Field handled = raw(offsetof(Context, handled), alias::unnoted);

inline constexpr Field frame_back = raw(offsetof(Frame, back), alias::unnoted);
inline constexpr Field frame_function = value(offsetof(Frame, function), kind::function);
inline constexpr Field frame_code = value(offsetof(Frame, code), kind::other, alias::unnoted);
inline constexpr Field frame_globals = raw(offsetof(Frame, globals));
inline constexpr Field frame_pc = raw(offsetof(Frame, pc), alias::unnoted);
inline constexpr Field frame_caller = raw(offsetof(Frame, caller), alias::unnoted, 1);
inline constexpr Field frame_marks = raw(offsetof(Frame, marks), alias::unnoted, 1);
// Those two and `result`, as a Departure has them.
inline constexpr Field frame_recipient = raw(offsetof(Frame, caller), alias::unnoted, 4);
inline constexpr Field frame_return_address = raw(offsetof(Frame, return_address), alias::unnoted);
constexpr Field frame_register(int index, Kinds kinds = kind::any) {
    return value(sizeof(Frame) + index * sizeof(Value), kinds, alias::unnoted);
}

}  // namespace field

}  // namespace skerry::py::jit
