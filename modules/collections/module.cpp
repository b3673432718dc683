// `_collections`. Each type adds itself from its own file here, and the library has the rest in Python.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Whether it is a dict whose `get` and `__setitem__` are dict's own, as a Counter's are.
bool counts_as_a_dict(Context& cx, Value mapping) {
    const Type& type = type_of(mapping);
    const auto is_inherited = [&](Str& name) { return type.lookup(cx, name) == type_for<Dict>.lookup(cx, name); };
    return is<Dict>(mapping) && is_inherited("get"_name) && is_inherited("__setitem__"_name);
}

Status count_in_dict(Context& cx, Dict& counts, Value item) {
    const std::int64_t hash = TRY(hash_of(cx, item));
    const Size index = TRY(counts.find(cx, item, hash));
    if (index < 0) return counts.add_new(cx, item, hash, Value::small(1));
    Value& count = counts.entries[index].value;
    if (count.is_small() && count.as_small() < Value::largest_small) {
        count = Value::small(count.as_small() + 1);
        return ok;
    }
    const Ref<> more = TRY(binary_op(cx, BinaryOp::add, Ref<>(count), Value::small(1)));
    return counts.set_hashed(cx, item, hash, more);
}

Status count_elements(Context& cx, Value mapping, Value iterable) {
    if (counts_as_a_dict(cx, mapping))
        return for_each(cx, iterable, [&](const Ref<>& item) { return count_in_dict(cx, mapping.as<Dict>(), item); });
    const Ref<> get = TRY(get_attribute(cx, mapping, "get"_name));
    return for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        const Ref<> count = TRY(call(cx, get, item, Value::small(0)));
        const Ref<> more = TRY(binary_op(cx, BinaryOp::add, count, Value::small(1)));
        return set_item(cx, mapping, item, more);
    });
}

void define_module(ModuleBuilder& module) {
    // The VM reads the fields of named tuples itself, so their descriptor is among the built-in types.
    module.add_type<TupleField>();
    module.function("_count_elements(mapping, iterable, /)", count_elements);
}

const BuiltinModule collections_module{"_collections", define_module};

}  // namespace
}  // namespace skerry::py
