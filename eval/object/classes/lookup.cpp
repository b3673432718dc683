// Looking an attribute up in a class and its bases.
//
// Answers are kept in a table indexed by the type's version and the name. An entry borrows its value from a class's
// dict. That is safe because any change to a class gives it and its subclasses new versions, so the entry never matches
// again, and nothing has to be cleared.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

// Remembers recent answers of Type::lookup. It lives in the heap, and is freed with it.
struct LookupCache {
    static constexpr std::size_t size = 1024;
    struct Entry {
        std::uint64_t version;
        const Str* name;  // interned and owned, so that no other name can come to have its address
        Value value;
    };
    Entry entries[size];
};

namespace {

// A search may start at any place in the MRO. A version has room for the place in its low bits, up to this one.
constexpr Size last_cached_start = version_step - 1;

Value search(const Type& type, Size first, const Str& name) {
    for (const Value ancestor : type.mro->values().after(first)) {
        if (ancestor.empty()) break;  // the collector is taking it apart
        const Value found = ancestor.as<Type>().dict->get_name(name);
        if (!found.empty()) return found;
    }
    return {};
}

SKERRY_INLINE LookupCache::Entry& entry_for(LookupCache& cache, const Type& type, Size first, const Str& name) {
    const std::uint64_t hash = (type.version / version_step + first) ^ name.cached_hash;
    return cache.entries[hash % LookupCache::size];
}

[[gnu::noinline]] Value search_and_cache(Context& cx, const Type& type, Size first, const Str& name) {
    // An interpreter that uses no classes does without the table.
    LookupCache*& cache = cx.interpreter.lookup_cache;
    if (cache == nullptr && type.has(Type::is_class)) [[unlikely]] {
        if (void* room = cx.heap.allocate(sizeof(LookupCache))) cache = new (room) LookupCache{};
    }
    if (cache == nullptr || !name.interned || first > last_cached_start) [[unlikely]] {
        return search(type, first, name);
    }
    LookupCache::Entry& entry = entry_for(*cache, type, first, name);
    Value(name).retain();
    Value(entry.name).release();
    entry = {type.version + first, &name, search(type, first, name)};
    return entry.value;
}

SKERRY_INLINE Value cached_search(Context& cx, const Type& type, Size first, const Str& name) {
    LookupCache* const cache = cx.interpreter.lookup_cache;
    if (cache != nullptr && first <= last_cached_start) {
        const LookupCache::Entry& entry = entry_for(*cache, type, first, name);
        if (entry.version == type.version + first && entry.name == &name) [[likely]] {
            return entry.value;
        }
    }
    return search_and_cache(cx, type, first, name);
}

}  // namespace

bool Type::inherits_from(const Type& other) const {
    for (const Value ancestor : mro->values()) {
        if (ancestor == other) return true;
    }
    if (mro->size != 0) return false;
    // While `mro()` runs there is only the chain of bases to go by.
    for (const Type* link = base; link != nullptr; link = link->base) {
        if (link == &other) return true;
    }
    return false;
}

Value Type::lookup(Context& cx, const Str& attribute) const { return cached_search(cx, *this, 0, attribute); }

Value lookup_after(Context& cx, const Type& type, const Type& after, const Str& name) {
    const Values mro = type.mro->values();
    for (Size index = 0; index < mro.size(); ++index) {
        if (mro[index] == after) return cached_search(cx, type, index + 1, name);
    }
    return {};
}

// A data descriptor of the metaclass comes first, then the class's own attribute, then anything else of the metaclass.
New<> find_type_attribute(Context& cx, Type& type, Str& name) {
    const Ref<> of_metaclass = type.type->lookup(cx, name);
    if (!of_metaclass.empty()) {
        const Slots& slots = type_of(of_metaclass).slots;
        const bool is_data_descriptor = slots.descriptor_set != nullptr && slots.descriptor_get != nullptr;
        if (is_data_descriptor) return bind_found(cx, of_metaclass, type, *type.type);
    }
    const Value own = type.lookup(cx, name);
    if (!own.empty()) return bind_found(cx, own, {}, type);
    if (of_metaclass.empty()) return Value();
    return bind_found(cx, of_metaclass, type, *type.type);
}

New<> get_type_attribute(Context& cx, Value self, Str& name) {
    Ref<> value = TRY(find_type_attribute(cx, self.as<Type>(), name));
    if (value.empty()) {
        return raise<AttributeError>(cx, "type object '{}' has no attribute '{}'", self.as<Type>(), name);
    }
    return value;
}

}  // namespace skerry::py
