// The C++ functions that machine code calls without bringing its frames up to date. None runs Python code, answers an
// interrupt, throws, or looks at a frame. Arguments are borrowed and results are owned, unless a comment says
// otherwise.
#pragma once

#include <memory>

#include "eval/compile/opcodes.hpp"
#include "eval/object/core/held_finalizers.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
struct AnySet;
struct Code;
struct Function;
}  // namespace skerry::py

namespace skerry::py::jit::helper {

// Two results that are no values. After `unsure` nothing has been done.
inline constexpr Value raised = Value::from_bits(Value::raised_bits);
inline constexpr Value unsure = Value::from_bits(Value::none_bits + 1);

void dispose(Object* object, HeldFinalizers* held) noexcept;

// Making things.

inline constexpr int most_items = 5;
// These give a function of a Context and so many items, which it takes over unless it raises.
const void* tuple_maker(int count);
const void* list_maker(int count);
Value make_natural(Context* cx, std::uint64_t number) noexcept;
Value make_empty_dict(Context* cx) noexcept;
Value make_instance(Context* cx, Type* type) noexcept;
Value make_cell(Context* cx, Value contents) noexcept;
Value make_function(Context* cx, Code* code, const Function* maker, Value closure) noexcept;
Value make_iterator(Context* cx, Value container) noexcept;  // for a built-in container
Value make_range_iterator(Context* cx, Size start, Size stop, Size step) noexcept;
// Moves the innermost frame into a generator, and pops it.
Value become_generator(Context* cx) noexcept;

// Containers.

Value grow_list(Context* cx, List* list) noexcept;
Value find_value(Context* cx, const Dict* dict, Value key) noexcept;  // borrowed; empty if absent
// For a key that is a tuple of two or three items, which is never made. The third may be empty.
Value find_value_of_items(Context* cx, const Dict* dict, Value first, Value second, Value third) noexcept;
Value contains_items(Context* cx, Value container, Value first, Value second, Value third) noexcept;
Value set_value(Context* cx, Dict* dict, Value key, Value value, HeldFinalizers* held) noexcept;
Value add_to_set(Context* cx, AnySet* set, Value key) noexcept;
Value contains(Context* cx, Value container, Value item) noexcept;
// For a str, bytes, a tuple or a list, and bounds that are small ints or None.
Value slice(Context* cx, Value sequence, Value start, Value stop, Value step) noexcept;
// What latin1_character gives for each of its 256 arguments.
const Value* latin1_characters();
// Whether it only walks a built-in container.
bool is_quiet_iterator(const Type& type);
Value next_item(Context* cx, Object* iterator, HeldFinalizers* held) noexcept;  // empty at the end

// Methods and subscripts of built-in types that run no Python code, and take little time, for these arguments.

// Null unless the method is such a one. Each letter is an argument that it may have: `i` for a small int, `s` for a
// str, and `*` for anything.
const char* quiet_parameters(const NativeSpec& method);
bool is_quiet_call(const char* parameters, Value self, Values arguments);
// For exactly the method's own type. An argument that is absent is empty.
Value call_quietly(Context* cx, const NativeSpec* method, HeldFinalizers* held, Value self, Value first,
                   Value second) noexcept;
// With a small index, and for a store an unboxed number.
bool has_quiet_items(const Type& type);
// Whether an exact str will do for the index too.
bool has_quiet_keys(const Type& type);
Value get_quiet_item(Context* cx, Object* sequence, Value index) noexcept;
Value set_quiet_item(Context* cx, Object* sequence, Value index, Value number, HeldFinalizers* held) noexcept;

// Operators.

// For exact ints, bools and floats: whether it will take no time to speak of.
bool is_quick_operation(BinaryOp op, Value left, Value right);
Value operate_on_numbers(Context* cx, BinaryOp op, Value left, Value right) noexcept;
Value concatenate(Context* cx, Str* left, Str* right) noexcept;
Value equal(Value left, Value right) noexcept;
Size order_of_strs(const Str* left, const Str* right) noexcept;
Value is_instance(Context* cx, Value instance, Value wanted) noexcept;

// Attributes, for an instruction that sees too many shapes to test for each.

struct AttributeCache {
    static constexpr int index_bits = 10;
    struct Entry {
        std::uint64_t key = 0;
        Ref<> name;  // owned, so that no other name can come to have its address
        Value found;
        compile::Register index = 0;
        compile::Op op = {};
        compile::Op general = {};
    };

    std::unique_ptr<Entry[]> entries;  // made when such an instruction is first compiled
};

// Whether the two functions below can do what this opcode does.
bool is_shared_form(compile::Op op);
// The attribute, or the function that takes the object, which is borrowed.
Value find_attribute(Context* cx, AttributeCache::Entry* cache, const compile::Instruction* at,
                     Object* object) noexcept;
// Where the attribute is, if it has been set before.
Value* find_place(Context* cx, AttributeCache::Entry* cache, const compile::Instruction* at, Object* object) noexcept;

}  // namespace skerry::py::jit::helper
