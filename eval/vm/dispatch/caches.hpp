// Inline caches. The general form of an instruction does the whole look-up, fills the cell that follows it, and puts a
// specialised opcode in its own place. That checks the cache's key and acts, or else falls back to the general form.
// A cache borrows what it holds: the key changes before anything in it can die.
#pragma once

#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {

struct Cache {
    static constexpr std::uint64_t never_filled = ~std::uint64_t{0};  // a key that nothing has

    SKERRY_INLINE static Cache& of(compile::Instruction* instruction) {
        return *reinterpret_cast<Cache*>(instruction + 1);
    }
    SKERRY_INLINE static std::uint64_t key_for(const Object& object) { return object.type->version | object.shape; }
    SKERRY_INLINE static std::uint64_t key_for(Value value) {
        return value.is_object() ? key_for(value.object()) : type_of_unboxed(value).version;
    }
    [[nodiscard]] SKERRY_INLINE Value value() const { return Value::from_bits(data); }
    [[nodiscard]] SKERRY_INLINE Value& slot() const { return *reinterpret_cast<Value*>(data); }

    std::uint64_t key;   // a type's version and a shape, or a dict's keys_version
    std::uint64_t data;  // a value, the address of one in a dict, or a new shape. An index goes in operand c.
};
static_assert(sizeof(Cache) == sizeof(compile::Instruction));

// Whether a class's attribute is read from the class as the value itself. That may change with its own class.
SKERRY_INLINE bool is_taken_as_it_is(Value found) {
    return !found.is_object() || found.object().type->slots.descriptor_get == nullptr || is_exactly<Function>(found);
}

// What any instruction of an interpreter has lately cached. One that sees several shapes refills itself from here, and
// after a few times gives up its own cache and reads this one.
struct SharedCaches {
    enum Use : std::uint8_t { get, method, set };
    struct Entry {
        [[nodiscard]] bool matches(std::uint64_t key, std::uint64_t name_bits, Use wanted) const {
            return cache.key == key && name.bits() == name_bits && use == wanted;
        }

        Cache cache;
        Value name;  // owned, so that no other name can come to have its address
        compile::Op op;
        Use use;
        compile::Register index;
    };

    // Two entries, the newer first.
    SKERRY_INLINE Entry* pair_for(std::uint64_t key, std::uint64_t name) {
        // Fibonacci hashing: the top bits of the product depend on all the bits below.
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
        return entries[(key ^ name) * golden_ratio >> (64 - index_bits)];
    }
    // Null unless this opcode is what suits the object.
    SKERRY_INLINE const Entry* find(Value object, std::uint64_t name, compile::Op op) {
        if (!object.is_object()) return nullptr;
        const std::uint64_t key = Cache::key_for(object.object());
        const Entry* entry = pair_for(key, name);
        const auto fits = [&] { return entry->cache.key == key && entry->name.bits() == name && entry->op == op; };
        if (fits()) [[likely]]
            return entry;
        ++entry;
        return fits() ? entry : nullptr;
    }
    // Makes the instruction ready for this object, if that is known how to do.
    static bool refill(const Context& cx, compile::Instruction* instruction, Value object, Use use);

    static constexpr int index_bits = 9;
    Entry entries[1 << index_bits][2];
};

// An instruction with a global keeps the index of its name in b and c. Its `word` is the version of the builtins.
inline Str& global_name(const Frame& frame, const compile::Instruction& instruction) {
    const Size index = instruction.b | instruction.c << 16;
    return (*frame.code->names)[index].as<Str>();
}

New<> load_global(Context& cx, Frame& frame, compile::Instruction* instruction);
Status store_global(Context& cx, Frame& frame, compile::Instruction* instruction, Value value);
New<> load_from_namespace(Context& cx, Frame& frame, Str& name);  // empty if absent
Raised raise_undefined(Context& cx, Str& name);

// What an instruction's cache would become for this object. It runs no Python code, and changes no instruction.
struct Resolution {
    compile::Op op;  // the general one, if nothing would be cached
    compile::Register index;
    Cache cache;
};
Resolution resolve_attribute(Context& cx, const compile::Instruction& instruction, Value object);

New<> get_attribute_and_cache(Context& cx, compile::Instruction* instruction, Value object);
// Gives the function, and sets `self`, or else gives the attribute.
New<> get_method_and_cache(Context& cx, compile::Instruction* instruction, Value object, Ref<>& self);
Status set_attribute_and_cache(Context& cx, compile::Instruction* instruction, Value object, Value value);

}  // namespace skerry::py
