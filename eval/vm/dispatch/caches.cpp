#include "eval/vm/dispatch/caches.hpp"

#include "eval/compile/opcodes.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

using compile::Instruction;
using compile::Op;

// Filling a cache.

// The version of the dict's keys. A dict has none until a cache first relies on it.
std::uint64_t stamp(Context& cx, Dict& dict) {
    if (dict.keys_version == 0) dict.keys_version = cx.interpreter.next_version();
    return dict.keys_version;
}

Cache cache_for_entry(Context& cx, Dict& guarded, Dict& holder, Size index) {
    return {stamp(cx, guarded), reinterpret_cast<std::uintptr_t>(&holder.entries[index].value)};
}

void fill(Instruction* instruction, Op op, Cache cache, Size index = 0) {
    instruction->op = op;
    instruction->c = static_cast<compile::Register>(index);
    Cache::of(instruction) = cache;
}

// Made when a cache is first refilled, so that an interpreter with no such instruction does without. Null if there is
// no memory for it.
SharedCaches* shared_caches_of(Context& cx) {
    SharedCaches*& shared = cx.interpreter.shared_caches;
    if (shared != nullptr) return shared;
    void* const room = cx.heap.allocate(sizeof(SharedCaches));
    if (room != nullptr) shared = new (room) SharedCaches{};
    return shared;
}

// One instruction's look-up of its attribute on one object.
struct Lookup {
    Lookup(Context& context, Instruction* own_instruction, Value own_object, SharedCaches::Use own_use)
        : cx(context),
          instruction(own_instruction),
          object(own_object),
          type(type_of(object)),
          name(Value::from_bits(instruction->word).as<Str>()),
          use(own_use) {}

    [[nodiscard]] bool has_real_dict() const { return object.is_object() && object.object().shape == dict_shape; }

    // The attribute's index among the values of a shaped instance, or in its dict. -1 if it has none such.
    [[nodiscard]] Size own_index() const {
        if (!object.is_object() || object.object().shape == 0) return -1;
        Object& instance = object.object();
        if (has_real_dict()) return static_cast<Dict*>(attribute_word(instance))->find_name(name);
        return instance.type->shapes->index_of(instance.shape, name);
    }

    // Fills the cache for all objects of this type and shape.
    void remember(Op op, std::uint64_t data, Size index = 0) const {
        remember_for(Cache::key_for(object), op, data, index);
    }

    // From its second filling on, an instruction also tells the shared table.
    void remember_for(std::uint64_t key, Op op, std::uint64_t data, Size index) const {
        const bool is_first = Cache::of(instruction).key == Cache::never_filled;
        fill(instruction, op, {key, data}, index);
        if (is_first) return;
        SharedCaches* const shared = shared_caches_of(cx);
        if (shared == nullptr) return;
        SharedCaches::Entry* pair = shared->pair_for(key, instruction->word);
        if (!pair[0].matches(key, instruction->word, use)) std::swap(pair[0], pair[1]);
        store(pair->name, retained(name));
        *pair = {{key, data}, pair->name, op, use, instruction->c};
    }

    Context& cx;
    Instruction* const instruction;
    const Value object;
    const Type& type;
    Str& name;
    const SharedCaches::Use use;
};

// What may be cached.

// The attribute of a class, if neither its metaclass nor a hook has a say.
Value plain_class_attribute(Context& cx, const Type& type, const Str& name) {
    const Type& metaclass = *type.type;
    const bool has_hook =
        metaclass.slots.get_attribute != get_type_attribute &&
        metaclass.lookup(cx, "__getattribute__"_name) != type_for<Type>.lookup(cx, "__getattribute__"_name);
    if (has_hook || !metaclass.lookup(cx, name).empty()) return {};
    return type.lookup(cx, name);
}

bool looks_up_generically(const Type& type) {
    return type.slots.get_attribute == generic_get_attribute || type.slots.get_attribute == get_attribute_or_hook;
}

// Whether it will stay no data descriptor for as long as it lives.
bool is_harmless(Value found) {
    return found.empty() || (type_of(found).slots.descriptor_set == nullptr && !type_of(found).has(Type::is_class));
}

bool is_native_property_of(Value found, const Type& type) {
    return is_exactly<NativeProperty>(found) && type.is_subtype_of(*found.as<NativeProperty>().owner);
}

bool is_class_or_static_method(Value found) {
    return is_exactly<ClassMethod>(found) || is_exactly<StaticMethod>(found);
}

bool binds_as_method(Value found) { return !found.empty() && type_of(found).has(Type::binds_as_method); }

// Its index, if it is one of the `__slots__` of the type that an instruction can name. Otherwise -1.
Size member_index(Value found, const Type& type) {
    if (!is_exactly<Member>(found)) return -1;
    const auto& member = found.as<Member>();
    const bool suits = member.index >= 0 && member.index <= UINT16_MAX && type.is_subtype_of(*member.owner);
    return suits ? member.index : -1;
}

// Reading. Each of these fills the cache if it can, and gives the value if that is at hand.

Value cache_module_attribute(const Lookup& lookup, Op op) {
    if (!is_exactly<Module>(lookup.object) || !type_for<Module>.lookup(lookup.cx, lookup.name).empty()) return {};
    Dict& dict = lookup.object.as<Module>().dict();
    const Size index = dict.find_name(lookup.name);
    if (index < 0) return {};
    fill(lookup.instruction, op, cache_for_entry(lookup.cx, dict, dict, index));
    return dict.entries[index].value;
}

Value cache_class_attribute(const Lookup& lookup) {
    const Type& metaclass = lookup.type;
    const Value of_metaclass = metaclass.lookup(lookup.cx, lookup.name);
    if (is_native_property_of(of_metaclass, metaclass) && metaclass.slots.get_attribute == get_type_attribute)
        lookup.remember(Op::get_native, of_metaclass.bits());
    const auto& type = lookup.object.as<Type>();
    const Value found = plain_class_attribute(lookup.cx, type, lookup.name);
    if (found.empty() || !is_taken_as_it_is(found)) return {};
    fill(lookup.instruction, Op::get_of_type, {type.version, found.bits()});
    return found;
}

Value cache_data_descriptor(const Lookup& lookup, Value found) {
    const Size member = member_index(found, lookup.type);
    if (member >= 0) {
        lookup.remember(Op::get_member, 0, member);
        return member_of(lookup.object.object(), member);
    }
    if (is_exactly<TupleField>(found) && is<Tuple>(lookup.object))
        lookup.remember(Op::get_tuple_field, found.as<TupleField>().index);
    // An AttributeError from a property would have to go on to `__getattr__`.
    if (lookup.type.slots.get_attribute != generic_get_attribute) return {};
    if (is_exactly<Property>(found)) lookup.remember(Op::get_property, found.bits());
    if (is_native_property_of(found, lookup.type)) lookup.remember(Op::get_native, found.bits());
    return {};
}

Value cache_instance_attribute(const Lookup& lookup) {
    const Value found = lookup.type.lookup(lookup.cx, lookup.name);
    if (!is_harmless(found)) return cache_data_descriptor(lookup, found);
    const Size index = lookup.own_index();
    if (lookup.has_real_dict()) {
        const Cache cache{Cache::key_for(lookup.object), static_cast<std::uint64_t>(index)};
        if (index >= 0) fill(lookup.instruction, Op::get_from_dict, cache);
        return {};
    }
    if (index >= 0) {
        lookup.remember(Op::get_shaped, 0, index);
        return shaped_values(lookup.object.object())[index];
    }
    if (!found.empty() && type_of(found).slots.descriptor_get == nullptr) {
        lookup.remember(Op::get_from_class, found.bits());
        return found;
    }
    if (is_exactly<Function>(found) || is_exactly<NativeMethod>(found))
        lookup.remember(Op::get_bound_method, found.bits());
    return {};
}

Value cache_attribute(const Lookup& lookup) {
    if (lookup.type.family == Family::type) return cache_class_attribute(lookup);
    if (!looks_up_generically(lookup.type)) return cache_module_attribute(lookup, Op::get_from_module);
    if (!lookup.object.is_object()) return {};
    return cache_instance_attribute(lookup);
}

// Reading in order to call. These likewise, and they set `self` if the value is a function that takes it.

Value cache_instance_method(const Lookup& lookup, Ref<>& self) {
    const Value found = lookup.type.lookup(lookup.cx, lookup.name);
    const Size index = lookup.own_index();
    if (index < 0 && binds_as_method(found)) {
        lookup.remember(lookup.has_real_dict() ? Op::get_method_unless_own : Op::get_method_of_class, found.bits());
        self = lookup.object;
        return found;
    }
    if (lookup.has_real_dict()) return {};
    if (index < 0 && is_class_or_static_method(found) && lookup.type.has(Type::is_class))
        lookup.remember(Op::get_method_of_own_type, found.bits());
    if (index >= 0 && is_harmless(found)) lookup.remember(Op::get_method_shaped, 0, index);
    return {};
}

void cache_method_of_type(const Lookup& lookup) {
    const auto& type = lookup.object.as<Type>();
    const Value found = plain_class_attribute(lookup.cx, type, lookup.name);
    const bool suits = is_exactly<Function>(found) || is_class_or_static_method(found) ||
                       is_exactly<SlotWrapper>(found) || is_exactly<NativeFunction>(found);
    if (suits) fill(lookup.instruction, Op::get_method_of_type, {type.version, found.bits()});
}

// Nothing is cached for `super()`, but no bound method is made either.
Value find_super_method(const Lookup& lookup, Ref<>& self) {
    const auto& super = lookup.object.as<Super>();
    if (super.instance_type.empty()) return {};
    const Value found = lookup_after(lookup.cx, *super.instance_type, *super.after, lookup.name);
    if (is_exactly<NativeFunction>(found)) return found;
    if (!binds_as_method(found) || super.instance == super.instance_type) return {};
    self = super.instance;
    return found;
}

Value cache_method(const Lookup& lookup, Ref<>& self) {
    if (looks_up_generically(lookup.type)) return cache_instance_method(lookup, self);
    if (is_exactly<Super>(lookup.object)) return find_super_method(lookup, self);
    if (lookup.type.family != Family::type) return cache_module_attribute(lookup, Op::get_method_from_module);
    cache_method_of_type(lookup);
    return {};
}

// Writing.

// For an instance that keeps its attributes by shape. A new one changes the shape, and the key is the shape before.
Status set_shaped_and_cache(const Lookup& lookup, Value value) {
    Object& instance = lookup.object.object();
    const Size index = lookup.own_index();
    if (index >= 0) {
        lookup.remember(Op::set_shaped, 0, index);
        shaped_values(instance)[index] = value;
        return ok;
    }
    const std::uint64_t key_before = Cache::key_for(instance);
    TRY(set_own_attribute(lookup.cx, instance, lookup.name, value));
    if (lookup.has_real_dict()) return ok;
    const Size last_index = lookup.type.shapes->shapes[instance.shape].size - 1;
    lookup.remember_for(key_before, Op::set_new_shaped, instance.shape, last_index);
    return ok;
}

// Fills the cache as setting the attribute would, if some instance has already gone the same way.
void foresee_setting(const Lookup& lookup) {
    const Type& type = lookup.type;
    if (!type.has(Type::is_class) || type.slots.set_attribute != generic_set_attribute) return;
    const Value found = type.lookup(lookup.cx, lookup.name);
    const Size member = member_index(found, type);
    if (member >= 0) lookup.remember(Op::set_member, 0, member);
    if (!is_harmless(found) || !type.has(Type::has_dict) || lookup.has_real_dict()) return;
    const Size index = lookup.own_index();
    if (index >= 0) {
        lookup.remember(Op::set_shaped, 0, index);
        return;
    }
    const Vector<Shape>& shapes = type.shapes->shapes;
    if (shapes.empty()) return;
    std::uint16_t child = shapes[lookup.object.object().shape].first_child;
    while (child != 0 && shapes[child].name.get() != &lookup.name) child = shapes[child].next_sibling;
    if (child != 0) lookup.remember(Op::set_new_shaped, child, shapes[child].size - 1);
}

// For globals or builtins that are not exact dicts, and so may answer as they please.
New<> load_from_mappings(Context& cx, Value globals, Value builtins, Str& name) {
    for (const Value source : {globals, builtins}) {
        New<> value = get_item(cx, source, name);
        if (!value.failed() || !catch_error<KeyError>(cx)) return value;
    }
    return raise_undefined(cx, name);
}

}  // namespace

bool SharedCaches::refill(const Context& cx, Instruction* instruction, Value object, Use use) {
    const std::uint64_t key = Cache::key_for(object);
    if (cx.interpreter.shared_caches == nullptr || Cache::of(instruction).key == key) return false;
    const Entry* entry = cx.interpreter.shared_caches->pair_for(key, instruction->word);
    if (!entry->matches(key, instruction->word, use)) {
        ++entry;
        if (!entry->matches(key, instruction->word, use)) return false;
    }
    fill(instruction, entry->op, entry->cache, entry->index);
    if (instruction->flags < Instruction::most_refills) {
        instruction->flags += Instruction::one_refill;
        return true;
    }
    const bool has_shared_form = entry->op == Op::get_shaped || entry->op == Op::get_method_of_class;
    if (object.is_object() && has_shared_form)
        fill(instruction, use == get ? Op::get_any_shaped : Op::get_method_of_any_class, {});
    return true;
}

Raised raise_undefined(Context& cx, Str& name) {
    const Ref<Str> message = TRY(format_str(cx, "name '{}' is not defined", name));
    return raise_name_error(cx, type_for<NameError>, *message, name);
}

New<> load_from_namespace(Context& cx, Frame& frame, Str& name) {
    const Value locals = frame.name_space();
    if (is_exactly<Dict>(locals)) return locals.as<Dict>().get_name(name);
    New<> value = get_item(cx, locals, name);
    if (value.failed() && catch_error<KeyError>(cx)) return Value();
    return value;
}

// A built-in is guarded by the versions of both dicts, since a new global would hide it.
New<> load_global(Context& cx, Frame& frame, Instruction* instruction) {
    Str& name = global_name(frame, *instruction);
    Dict& globals = *frame.globals;
    const Value builtins = frame.function->builtins;
    if (!is_exactly<Dict>(globals) || !is_exactly<Dict>(builtins))
        return load_from_mappings(cx, globals, builtins, name);
    const Size global_index = globals.find_name(name);
    const bool is_builtin = global_index < 0;
    Dict& holder = is_builtin ? builtins.as<Dict>() : globals;
    const Size index = is_builtin ? holder.find_name(name) : global_index;
    if (index < 0) return raise_undefined(cx, name);
    if (instruction->op != Op::load_name) instruction->op = is_builtin ? Op::load_builtin : Op::load_global;
    instruction->word = is_builtin ? stamp(cx, holder) : 0;
    Cache::of(instruction) = cache_for_entry(cx, globals, holder, index);
    return holder.entries[index].value;
}

Status store_global(Context& cx, Frame& frame, Instruction* instruction, Value value) {
    Str& name = global_name(frame, *instruction);
    Dict& globals = *frame.globals;
    if (instruction->op == Op::store_name && !is_exactly<Dict>(globals)) return set_item(cx, globals, name, value);
    const Size index = globals.find_name(name);
    if (index >= 0) Cache::of(instruction) = cache_for_entry(cx, globals, globals, index);
    return globals.set(cx, name, value);
}

Resolution resolve_attribute(Context& cx, const Instruction& instruction, Value object) {
    const Op general = compile::info_of(instruction.op).general;
    Instruction trial[2] = {instruction, {}};
    trial->op = general;
    Cache::of(trial) = {Cache::never_filled, 0};
    if (general == Op::get_attribute) {
        cache_attribute(Lookup(cx, trial, object, SharedCaches::get));
    } else if (general == Op::get_method) {
        Ref<> self;
        cache_method(Lookup(cx, trial, object, SharedCaches::method), self);
    } else {
        foresee_setting(Lookup(cx, trial, object, SharedCaches::set));
    }
    return {trial->op, trial->c, Cache::of(trial)};
}

New<> get_attribute_and_cache(Context& cx, Instruction* instruction, Value object) {
    const Lookup lookup(cx, instruction, object, SharedCaches::get);
    instruction->op = Op::get_attribute;
    const Value at_hand = cache_attribute(lookup);
    if (!at_hand.empty()) return at_hand;
    return get_attribute(cx, object, lookup.name);
}

New<> get_method_and_cache(Context& cx, Instruction* instruction, Value object, Ref<>& self) {
    const Lookup lookup(cx, instruction, object, SharedCaches::method);
    instruction->op = Op::get_method;
    const Value at_hand = cache_method(lookup, self);
    if (!at_hand.empty()) return at_hand;
    return get_attribute(cx, object, lookup.name);
}

Status set_attribute_and_cache(Context& cx, Instruction* instruction, Value object, Value value) {
    const Lookup lookup(cx, instruction, object, SharedCaches::set);
    const Type& type = lookup.type;
    if (!type.has(Type::is_class) || type.slots.set_attribute != generic_set_attribute)
        return set_attribute(cx, object, lookup.name, value);
    const Value found = type.lookup(cx, lookup.name);
    const Size member = member_index(found, type);
    if (member >= 0) lookup.remember(Op::set_member, 0, member);
    if (!is_harmless(found) || !type.has(Type::has_dict)) return set_attribute(cx, object, lookup.name, value);
    if (lookup.has_real_dict()) return set_own_attribute(cx, object.object(), lookup.name, value);
    return set_shaped_and_cache(lookup, value);
}

}  // namespace skerry::py
