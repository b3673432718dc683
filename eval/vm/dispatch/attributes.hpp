// The opcodes that read and write attributes: the three general forms, each followed by those that caches.cpp puts in
// its place. A specialised form falls back to the general one when a guard fails, and that fills the cache anew.
#pragma once

#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"

namespace skerry::py::dispatch {

// The guards.

SKERRY_INLINE bool has_cached_shape(const Loop& vm, Value object) {
    return object.is_object() && Cache::key_for(object.object()) == Cache::of(vm.pc).key;
}

SKERRY_INLINE bool is_cached_type(const Loop& vm, Value object) {
    return is<Type>(object) && object.as<Type>().version == Cache::of(vm.pc).key;
}

SKERRY_INLINE bool is_cached_module(const Loop& vm, Value object) {
    return is_exactly<Module>(object) && object.as<Module>().dict().keys_version == Cache::of(vm.pc).key;
}

// Of an instance whose shape says that it has one.
SKERRY_INLINE const Dict& real_dict_of(Value object) { return *static_cast<Dict*>(attribute_word(object.object())); }

// Reading.

// The result is owned before the object in b is consumed, since it may die with that.
SKERRY_INLINE Step finish_get(Loop& vm, Value owned) {
    vm.consume_b();
    return vm.finish_cached(owned);
}

SKERRY_INLINE Step op_get_attribute(Loop& vm) {
    if (SharedCaches::refill(vm.cx, vm.pc, vm.b(), SharedCaches::get)) return Step::redo_as(vm.pc->op);
    vm.save_pc();
    const Value value = TRY(get_attribute_and_cache(vm.cx, vm.pc, vm.b())).leak();
    return finish_get(vm, value);
}

SKERRY_INLINE Step op_get_shaped(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) [[unlikely]]
        return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(shaped_values(object.object())[vm.pc->c]));
}

SKERRY_INLINE Step op_get_any_shaped(Loop& vm) {
    const Value object = vm.b();
    const auto* entry = vm.cx.interpreter.shared_caches->find(object, vm.pc->word, Op::get_shaped);
    if (entry == nullptr) [[unlikely]]
        return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(shaped_values(object.object())[entry->index]));
}

SKERRY_INLINE Step op_get_member(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) [[unlikely]]
        return Step::redo_as(Op::get_attribute);
    const Value member = member_of(object.object(), vm.pc->c);
    if (member.empty()) [[unlikely]]
        return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(member));
}

SKERRY_INLINE Step op_get_tuple_field(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_attribute);
    const auto index = static_cast<Size>(Cache::of(vm.pc).data);
    if (!is_index_below(index, object.as<Tuple>().size)) return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(object.as<Tuple>()[index]));
}

SKERRY_INLINE Step op_get_from_dict(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_attribute);
    const Dict& dict = real_dict_of(object);
    const auto index = static_cast<Size>(Cache::of(vm.pc).data);
    if (index >= dict.used || dict.entries[index].key != vm.constant()) return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(dict.entries[index].value));
}

SKERRY_INLINE Step op_get_from_module(Loop& vm) {
    if (!is_cached_module(vm, vm.b())) return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(Cache::of(vm.pc).slot()));
}

SKERRY_INLINE Step op_get_from_class(Loop& vm) {
    if (!has_cached_shape(vm, vm.b())) return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(Cache::of(vm.pc).value()));
}

SKERRY_INLINE Step op_get_of_type(Loop& vm) {
    if (!is_cached_type(vm, vm.b())) return Step::redo_as(Op::get_attribute);
    const Value found = Cache::of(vm.pc).value();
    if (!is_taken_as_it_is(found)) return Step::redo_as(Op::get_attribute);
    return finish_get(vm, retained(found));
}

SKERRY_INLINE Step op_get_native(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_attribute);
    const auto& property = Cache::of(vm.pc).value().as<NativeProperty>();
    vm.save_pc();
    const Value value = TRY(property.get(vm.cx, property, object)).leak();
    return finish_get(vm, value);
}

SKERRY_INLINE Step op_get_bound_method(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_attribute);
    const Value function = Cache::of(vm.pc).value();
    const auto bind = function.object().type->slots.descriptor_get;
    vm.save_pc();
    const Value method = TRY(bind(vm.cx, function, object, object.object().type)).leak();
    return finish_get(vm, method);
}

SKERRY_INLINE Step op_get_property(Loop& vm) {
    constexpr int cells = compile::size_of(Op::get_property);
    if (!has_cached_shape(vm, vm.b())) return Step::redo_as(Op::get_attribute);
    const Value getter = Cache::of(vm.pc).value().as<Property>().getter;
    if (!is_exactly<Function>(getter)) return Step::redo_as(Op::get_attribute);
    if (can_call_directly(vm.cx, getter.as<Function>(), 1)) {
        Frame& callee = place_method_call(vm.cx, getter.as<Function>(), vm.claim_b(), {});
        return enter(vm, callee, Caller::call, cells);
    }
    vm.save_pc();
    Frame& callee = *TRY(push_call(vm.cx, getter.as<Function>(), vm.b(), {}));
    vm.consume_b();
    return enter(vm, callee, Caller::call, cells);
}

// Reading in order to call. The callable goes to a, and what must be passed first to a+1, so that no bound method is
// made. The object in b is a variable, or else is in a itself.

// Both are owned, and `self` is empty for a callable that takes none.
SKERRY_INLINE Step finish_get_method(Loop& vm, Value callable, Value self) {
    vm.store(vm.a(1), self);
    return vm.finish_cached(callable);
}

// For a borrowed function that takes the object itself.
SKERRY_INLINE Step finish_instance_method(Loop& vm, Value function) {
    function.retain();
    const Value self = vm.pc->a == vm.pc->b ? take(vm.b()) : retained(vm.b());
    return finish_get_method(vm, function, self);
}

// For what is cached from `type`: a class method, a static method, or anything that is called as it is.
SKERRY_INLINE Step finish_method_of_type(Loop& vm, Value type) {
    const Value found = Cache::of(vm.pc).value();
    if (is_exactly<ClassMethod>(found)) {
        const Value function = found.as<StaticMethod>().callable;  // they have one layout
        if (!is_exactly<Function>(function)) return Step::redo_as(Op::get_method);
        return finish_get_method(vm, retained(function), retained(type));
    }
    const Value callable = is_exactly<StaticMethod>(found) ? Value(found.as<StaticMethod>().callable) : found;
    if (callable.empty()) return Step::redo_as(Op::get_method);
    return finish_get_method(vm, retained(callable), {});
}

SKERRY_INLINE Step op_get_method(Loop& vm) {
    if (SharedCaches::refill(vm.cx, vm.pc, vm.b(), SharedCaches::method)) return Step::redo_as(vm.pc->op);
    vm.save_pc();
    Ref<> self;
    const Value callable = TRY(get_method_and_cache(vm.cx, vm.pc, vm.b(), self)).leak();
    return finish_get_method(vm, callable, self.leak());
}

SKERRY_INLINE Step op_get_method_of_class(Loop& vm) {
    const Cache& cache = Cache::of(vm.pc);
    if (Cache::key_for(vm.b()) != cache.key) [[unlikely]]
        return Step::redo_as(Op::get_method);
    return finish_instance_method(vm, cache.value());
}

SKERRY_INLINE Step op_get_method_of_any_class(Loop& vm) {
    const auto* entry = vm.cx.interpreter.shared_caches->find(vm.b(), vm.pc->word, Op::get_method_of_class);
    if (entry == nullptr) [[unlikely]]
        return Step::redo_as(Op::get_method);
    return finish_instance_method(vm, entry->cache.value());
}

SKERRY_INLINE Step op_get_method_unless_own(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_method);
    const bool is_shadowed = real_dict_of(object).find_name(vm.constant().as<Str>()) >= 0;
    if (is_shadowed) return Step::redo_as(Op::get_method);
    return finish_instance_method(vm, Cache::of(vm.pc).value());
}

SKERRY_INLINE Step op_get_method_shaped(Loop& vm) {
    const Value object = vm.b();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::get_method);
    return finish_get_method(vm, retained(shaped_values(object.object())[vm.pc->c]), {});
}

SKERRY_INLINE Step op_get_method_of_type(Loop& vm) {
    if (!is_cached_type(vm, vm.b())) return Step::redo_as(Op::get_method);
    return finish_method_of_type(vm, vm.b());
}

SKERRY_INLINE Step op_get_method_of_own_type(Loop& vm) {
    if (!has_cached_shape(vm, vm.b())) return Step::redo_as(Op::get_method);
    return finish_method_of_type(vm, vm.b().object().type);
}

SKERRY_INLINE Step op_get_method_from_module(Loop& vm) {
    if (!is_cached_module(vm, vm.b())) return Step::redo_as(Op::get_method);
    return finish_get_method(vm, retained(Cache::of(vm.pc).slot()), {});
}

// Writing.

SKERRY_INLINE Step finish_set(Loop& vm) {
    vm.consume_a();
    return vm.next_after_cache();
}

SKERRY_INLINE Step op_set_attribute(Loop& vm) {
    if (SharedCaches::refill(vm.cx, vm.pc, vm.a(), SharedCaches::set)) return Step::redo_as(vm.pc->op);
    vm.save_pc();
    TRY(set_attribute_and_cache(vm.cx, vm.pc, vm.a(), vm.b()));
    vm.consume_b();
    return finish_set(vm);
}

SKERRY_INLINE Step op_set_shaped(Loop& vm) {
    const Value object = vm.a();
    if (!has_cached_shape(vm, object)) [[unlikely]]
        return Step::redo_as(Op::set_attribute);
    vm.store(shaped_values(object.object())[vm.pc->c], vm.claim_b());
    return finish_set(vm);
}

SKERRY_INLINE Step op_set_new_shaped(Loop& vm) {
    if (!has_cached_shape(vm, vm.a())) [[unlikely]]
        return Step::redo_as(Op::set_attribute);
    Object& object = vm.a().object();
    void* const values = attribute_word(object);
    const bool has_room = values != nullptr && vm.pc->c < AttributeArray::of(values).capacity;
    if (!has_room) return Step::redo_as(Op::set_attribute);
    static_cast<Value*>(values)[vm.pc->c] = vm.claim_b();
    object.shape = static_cast<std::uint16_t>(Cache::of(vm.pc).data);
    return finish_set(vm);
}

SKERRY_INLINE Step op_set_member(Loop& vm) {
    const Value object = vm.a();
    if (!has_cached_shape(vm, object)) return Step::redo_as(Op::set_attribute);
    vm.store(member_of(object.object(), vm.pc->c), vm.claim_b());
    return finish_set(vm);
}

}  // namespace skerry::py::dispatch
