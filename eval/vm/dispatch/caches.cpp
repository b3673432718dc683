#include "eval/vm/dispatch/caches.hpp"

#include "eval/compile/opcodes.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

using compile::Instruction;
using compile::Op;

std::uint64_t stamp(Context& cx, Dict& dict) {
    if (dict.keys_version == 0) dict.keys_version = cx.interpreter.next_version();
    return dict.keys_version;
}

std::uint64_t address_of(Dict& dict, Size index) {
    return reinterpret_cast<std::uintptr_t>(&dict.entries[index].value);
}

Str& name_in(const Instruction* instruction) { return Value::from_bits(instruction->word).as<Str>(); }

void fill(Instruction* instruction, Op op, std::uint64_t key, std::uint64_t data, Size index = 0) {
    instruction->op = op;
    instruction->c = static_cast<compile::Register>(index);
    Cache::of(instruction) = {key, data};
}

// For a key that is a type's version and a shape.
void fill_and_share(Context& cx, Instruction* instruction, SharedCaches::Use use, Op op, std::uint64_t key,
                    std::uint64_t data, Size index = 0) {
    const bool is_first = Cache::of(instruction).key == ~std::uint64_t{0};
    fill(instruction, op, key, data, index);
    SharedCaches*& shared = cx.interpreter.shared_caches;
    if (void* room = shared == nullptr && !is_first ? cx.heap.allocate(sizeof *shared) : nullptr)
        shared = new (room) SharedCaches{};
    if (shared == nullptr || is_first) return;
    SharedCaches::Entry* pair = shared->pair_for(key, instruction->word);
    if (!pair[0].matches(key, instruction->word, use)) std::swap(pair[0], pair[1]);
    store(pair->name, retained(name_in(instruction)));
    *pair = {{key, data}, pair->name, op, use, instruction->c};
}

// The attribute of a class, if neither its metaclass nor a hook has a say.
Value plain_class_attribute(Context& cx, const Type& type, const Str& name) {
    const Type& metaclass = *type.type;
    if (metaclass.slots.get_attribute != get_type_attribute &&
        metaclass.lookup(cx, "__getattribute__"_name) != type_for<Type>.lookup(cx, "__getattribute__"_name))
        return {};
    return metaclass.lookup(cx, name).empty() ? type.lookup(cx, name) : Value();
}

bool looks_up_generically(const Type& type) {
    return type.slots.get_attribute == generic_get_attribute || type.slots.get_attribute == get_attribute_or_hook;
}

// Whether it will stay no data descriptor for as long as it lives.
bool is_harmless(Value found) {
    return found.empty() || (type_of(found).slots.descriptor_set == nullptr && !type_of(found).has(Type::is_class));
}

const Member* member_for(Value found, const Type& type) {
    return is_exactly<Member>(found) && found.as<Member>().index >= 0 && type.is_subtype_of(*found.as<Member>().owner)
               ? &found.as<Member>()
               : nullptr;
}

// The index of an attribute among the values of a shaped instance, or in its dict; -1 if it has none such.
Size own_index(Value object, const Str& name) {
    if (!object.is_object() || object.object().shape == 0) return -1;
    Object& instance = object.object();
    return instance.shape == dict_shape ? static_cast<Dict*>(attribute_word(instance))->find_name(name)
                                        : instance.type->shapes->index_of(instance.shape, name);
}

bool cache_module_attribute(Context& cx, Instruction* instruction, Value object, Op op) {
    if (!is_exactly<Module>(object) || !type_for<Module>.lookup(cx, name_in(instruction)).empty()) return false;
    Dict& dict = object.as<Module>().dict();
    const Size index = dict.find_name(name_in(instruction));
    if (index >= 0) fill(instruction, op, stamp(cx, dict), address_of(dict, index));
    return index >= 0;
}

// Gives the value if it is at hand.
Value cache_attribute(Context& cx, Instruction* instruction, Value object) {
    const Type& type = type_of(object);
    const Str& name = name_in(instruction);
    if (type.family == Family::type) {
        if (const Value own = type.lookup(cx, name); is_exactly<NativeProperty>(own) &&
                                                     type.slots.get_attribute == get_type_attribute &&
                                                     type.is_subtype_of(*own.as<NativeProperty>().owner))
            fill_and_share(cx, instruction, SharedCaches::get, Op::get_native, Cache::key_for(object), own.bits());
        const Value found = plain_class_attribute(cx, object.as<Type>(), name);
        if (found.empty() || !is_taken_as_it_is(found)) return {};
        fill(instruction, Op::get_of_type, object.as<Type>().version, found.bits());
        return found;
    }
    if (!looks_up_generically(type))
        return cache_module_attribute(cx, instruction, object, Op::get_from_module) ? Cache::of(instruction).slot()
                                                                                    : Value();
    if (!object.is_object()) return {};
    const std::uint64_t key = Cache::key_for(object);
    const Value found = type.lookup(cx, name);
    if (const Member* member = member_for(found, type); member != nullptr && member->index <= UINT16_MAX) {
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_member, key, 0, member->index);
        return member_of(object.object(), member->index);
    }
    if (is_exactly<TupleField>(found) && is<Tuple>(object))
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_tuple_field, key, found.as<TupleField>().index);
    if (is_exactly<Property>(found) && type.slots.get_attribute == generic_get_attribute)
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_property, key, found.bits());
    if (is_exactly<NativeProperty>(found) && type.is_subtype_of(*found.as<NativeProperty>().owner) &&
        type.slots.get_attribute == generic_get_attribute)
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_native, key, found.bits());
    if (!is_harmless(found)) return {};
    const Size index = own_index(object, name);
    if (object.object().shape == dict_shape) {
        if (index >= 0) fill(instruction, Op::get_from_dict, key, index);
    } else if (index >= 0) {
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_shaped, key, 0, index);
        return shaped_values(object.object())[index];
    } else if (!found.empty() && type_of(found).slots.descriptor_get == nullptr) {
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_from_class, key, found.bits());
        return found;
    } else if (is_exactly<Function>(found) || is_exactly<NativeMethod>(found)) {
        fill_and_share(cx, instruction, SharedCaches::get, Op::get_bound_method, key, found.bits());
    }
    return {};
}

}  // namespace

bool SharedCaches::refill(const Context& cx, Instruction* instruction, Value object, Use use) {
    const std::uint64_t key = Cache::key_for(object);
    if (cx.interpreter.shared_caches == nullptr || Cache::of(instruction).key == key) return false;
    const Entry* entry = cx.interpreter.shared_caches->pair_for(key, instruction->word);
    if (!entry->matches(key, instruction->word, use) && !(++entry)->matches(key, instruction->word, use)) return false;
    fill(instruction, entry->op, key, entry->cache.data, entry->index);
    if (instruction->flags < Instruction::most_refills) {
        instruction->flags += Instruction::one_refill;
    } else if (object.is_object() && (entry->op == Op::get_shaped || entry->op == Op::get_method_of_class)) {
        fill(instruction, use == get ? Op::get_any_shaped : Op::get_method_of_any_class, 0, 0);
    }
    return true;
}

Raised raise_undefined(Context& cx, Str& name) {
    return raise_name_error(cx, type_for<NameError>, *TRY(format_str(cx, "name '{}' is not defined", name)), name);
}

New<> load_from_namespace(Context& cx, Frame& frame, Str& name) {
    const Value locals = frame.registers()[0].empty() ? Value(frame.globals) : frame.registers()[0];
    if (is_exactly<Dict>(locals)) return locals.as<Dict>().get_name(name);
    New<> value = get_item(cx, locals, name);
    if (value.failed() && catch_error<KeyError>(cx)) return Value();
    return value;
}

New<> load_global(Context& cx, Frame& frame, Instruction* instruction) {
    Str& name = global_name(frame, *instruction);
    Dict& globals = *frame.globals;
    const Value builtins = frame.function->builtins;
    if (!is_exactly<Dict>(globals) || !is_exactly<Dict>(builtins)) {
        for (const Value source : {Value(globals), builtins}) {
            New<> value = get_item(cx, source, name);
            if (!value.failed() || !catch_error<KeyError>(cx)) return value;
        }
        return raise_undefined(cx, name);
    }
    const Size own = globals.find_name(name), index = own >= 0 ? own : builtins.as<Dict>().find_name(name);
    if (index < 0) return raise_undefined(cx, name);
    Dict& holder = own >= 0 ? globals : builtins.as<Dict>();
    if (instruction->op != Op::load_name) instruction->op = own >= 0 ? Op::load_global : Op::load_builtin;
    instruction->word = own >= 0 ? 0 : stamp(cx, holder);
    Cache::of(instruction) = {stamp(cx, globals), address_of(holder, index)};
    return holder.entries[index].value;
}

Status store_global(Context& cx, Frame& frame, Instruction* instruction, Value value) {
    Str& name = global_name(frame, *instruction);
    Dict& globals = *frame.globals;
    if (instruction->op == Op::store_name && !is_exactly<Dict>(globals)) return set_item(cx, globals, name, value);
    if (const Size index = globals.find_name(name); index >= 0)
        Cache::of(instruction) = {stamp(cx, globals), address_of(globals, index)};
    return globals.set(cx, name, value);
}

New<> get_attribute_and_cache(Context& cx, Instruction* instruction, Value object) {
    instruction->op = Op::get_attribute;
    const Value value = cache_attribute(cx, instruction, object);
    return value.empty() ? get_attribute(cx, object, name_in(instruction)) : New<>(value);
}

New<> get_method_and_cache(Context& cx, Instruction* instruction, Value object, Ref<>& self) {
    const Type& type = type_of(object);
    Str& name = name_in(instruction);
    instruction->op = Op::get_method;
    if (looks_up_generically(type)) {
        const Value found = type.lookup(cx, name);
        if (!found.empty() && type_of(found).has(Type::binds_as_method) && own_index(object, name) < 0) {
            const bool could_be_shadowed = object.is_object() && object.object().shape == dict_shape;
            fill_and_share(cx, instruction, SharedCaches::method,
                           could_be_shadowed ? Op::get_method_unless_own : Op::get_method_of_class,
                           Cache::key_for(object), found.bits());
            self = object;
            return found;
        }
        if ((is_exactly<ClassMethod>(found) || is_exactly<StaticMethod>(found)) && type.has(Type::is_class) &&
            object.object().shape != dict_shape && own_index(object, name) < 0)
            fill_and_share(cx, instruction, SharedCaches::method, Op::get_method_of_own_type, Cache::key_for(object),
                           found.bits());
        if (const Size index = own_index(object, name);
            index >= 0 && object.object().shape != dict_shape && is_harmless(found))
            fill_and_share(cx, instruction, SharedCaches::method, Op::get_method_shaped, Cache::key_for(object), 0,
                           index);
    } else if (type.family == Family::type) {
        const Value found = plain_class_attribute(cx, object.as<Type>(), name);
        if (is_exactly<Function>(found) || is_exactly<ClassMethod>(found) || is_exactly<StaticMethod>(found) ||
            is_exactly<SlotWrapper>(found) || is_exactly<NativeFunction>(found))
            fill(instruction, Op::get_method_of_type, object.as<Type>().version, found.bits());
    } else if (is_exactly<Super>(object) && !object.as<Super>().instance_type.empty()) {
        const auto& super = object.as<Super>();
        const Value found = lookup_after(cx, *super.instance_type, *super.after, name);
        if (is_exactly<NativeFunction>(found)) return found;
        if (!found.empty() && type_of(found).has(Type::binds_as_method) && super.instance != super.instance_type) {
            self = super.instance;
            return found;
        }
    } else if (cache_module_attribute(cx, instruction, object, Op::get_method_from_module)) {
        return Cache::of(instruction).slot();
    }
    return get_attribute(cx, object, name);
}

Status set_attribute_and_cache(Context& cx, Instruction* instruction, Value object, Value value) {
    const Type& type = type_of(object);
    Str& name = name_in(instruction);
    if (!type.has(Type::is_class) || type.slots.set_attribute != generic_set_attribute)
        return set_attribute(cx, object, name, value);
    const Value found = type.lookup(cx, name);
    const std::uint64_t key = Cache::key_for(object);
    if (const Member* member = member_for(found, type); member != nullptr && member->index <= UINT16_MAX)
        fill_and_share(cx, instruction, SharedCaches::set, Op::set_member, key, 0, member->index);
    if (!is_harmless(found) || !type.has(Type::has_dict)) return set_attribute(cx, object, name, value);
    if (object.object().shape == dict_shape) return set_own_attribute(cx, object.object(), name, value);
    if (const Size index = own_index(object, name); index >= 0) {
        fill_and_share(cx, instruction, SharedCaches::set, Op::set_shaped, key, 0, index);
        shaped_values(object.object())[index] = value;
        return ok;
    }
    TRY(set_own_attribute(cx, object.object(), name, value));
    if (const std::uint16_t shape = object.object().shape; shape != dict_shape)
        fill_and_share(cx, instruction, SharedCaches::set, Op::set_new_shaped, key, shape,
                       type.shapes->shapes[shape].size - 1);
    return ok;
}

}  // namespace skerry::py
