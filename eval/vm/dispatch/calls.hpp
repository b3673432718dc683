// The opcodes that call. The callable is in b, and its arguments are temporaries after it. A Python function gets a
// frame in the same loop, as does the `__init__` of a plain class. Anything else is native code, and has returned
// before the handler does.
#pragma once

#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::dispatch {

SKERRY_INLINE Arguments plain_arguments(const Loop& vm) { return {&vm.b(1), vm.pc->c}; }

// After get_method, which has left `self` in b+1, or else nothing.
SKERRY_INLINE Arguments method_arguments(const Loop& vm) {
    if (!vm.b(1).empty()) [[likely]]
        return {&vm.b(1), vm.pc->c + 1};
    return {&vm.b(2), vm.pc->c};
}

// Native calls.

// What a native call gave: an owned value, or else an exception is pending. It is a New<> that can stay in a machine
// register, because it has no destructor.
class Outcome {
public:
    SKERRY_INLINE Outcome(Value owned) : value_(owned) {}
    SKERRY_INLINE Outcome(New<>&& result) : value_(result.take().leak()) {}

    [[nodiscard]] SKERRY_INLINE bool failed() const { return value_ == Value::from_bits(Value::raised_bits); }
    [[nodiscard]] SKERRY_INLINE Value take() const { return value_; }

private:
    Value value_;
};

SKERRY_INLINE Step finish_native_call(Loop& vm, Arguments arguments, Outcome outcome) {
    vm.notice_new_tracer();
    const Value result = TRY(outcome);
    vm.clear(arguments.first, arguments.count);
    vm.clear(vm.b());
    vm.store(vm.a(), result);
    // A signal that came during the call is raised by that call, inside the `try` that guards it.
    if (vm.cx.breaker.any()) [[unlikely]] {
        if (!vm.site().shielded) TRY(handle_interrupts(vm.cx));
    }
    return vm.next();
}

SKERRY_INLINE Outcome call_native_function(Context& cx, const NativeFunction& function, Arguments arguments) {
    if (function.self.empty()) {
        const Value quick = take_shortcut(function.spec->shortcut, arguments.first, arguments.count);
        if (!quick.empty()) return quick;
    }
    return function.spec->call(cx, function.self, arguments.args());
}

// Whether the first argument needs no check by the method.
SKERRY_INLINE bool is_method_of_first(Value callable, Arguments arguments) {
    return is_exactly<NativeMethod>(callable) && arguments.count > 0 &&
           type_of(arguments.first[0]).native == callable.as<NativeMethod>().spec->owner;
}

SKERRY_INLINE Outcome call_native_method(Context& cx, const NativeSpec& method, Arguments arguments) {
    const Value quick = take_shortcut(method.shortcut, arguments.first, arguments.count);
    if (!quick.empty()) return quick;
    return method.call(cx, arguments.first[0], arguments.args().without_first());
}

// Calls a type by its `sole_constructor`, which may still give an instance of a subclass.
SKERRY_INLINE New<> construct(Context& cx, Type& type, const NativeSpec& constructor, const Args& args) {
    Ref<> made = TRY(constructor.call(cx, type, args));
    if (!made.is_object() || made.object().type->immortal()) return made;
    return initialize_instance(cx, type, std::move(made), args);
}

// For a type whose metaclass has no `__call__` of its own.
SKERRY_INLINE Outcome call_native_type(Context& cx, Type& type, Arguments arguments) {
    if (arguments.count == 1) {
        const Value quick = quick_conversion(type, arguments.first[0]);
        if (!quick.empty()) return quick;
    }
    if (&type == &type_for<Super>) return slow::make_super(cx, arguments.args().positional());
    if (const NativeSpec* constructor = sole_constructor(type))
        return construct(cx, type, *constructor, arguments.args());
    return call_with(cx, type, arguments.args());
}

// Calls that enter a frame.

SKERRY_INLINE bool is_direct_call(const Context& cx, Value callable, Size count) {
    return is_exactly<Function>(callable) && can_call_directly(cx, callable.as<Function>(), count);
}

// Puts a new instance in the place of the plain class in b, where it waits for `__init__` to return. It holds its
// class, so what is borrowed from that stays alive.
SKERRY_INLINE Result<Value> begin_construction(Loop& vm) {
    const Value instance = TRY(make_instance(vm.cx, vm.b().as<Type>())).leak();
    vm.store(vm.b(), instance);
    return instance;
}

SKERRY_INLINE Step call_plain_class(Loop& vm, Type& type, Arguments arguments) {
    auto& initializer = type.init_function.as<Function>();
    if (!can_call_directly(vm.cx, initializer, arguments.count + 1)) return Step::Shared::general_call;
    const Value instance = TRY(begin_construction(vm));
    Frame& callee = place_method_call(vm.cx, initializer, retained(instance), arguments);
    return enter(vm, callee, Caller::construct);
}

SKERRY_INLINE Step call_bound_method(Loop& vm, const BoundMethod& method, Arguments arguments) {
    if (!is_direct_call(vm.cx, method.function, arguments.count + 1)) return Step::Shared::general_call;
    Frame& callee = place_method_call(vm.cx, method.function.as<Function>(), retained(method.self), arguments);
    vm.clear(vm.b());
    return enter(vm, callee, Caller::call);
}

// Tries the commonest kinds of callable in turn, for a call with no keywords.
SKERRY_INLINE Step call_positionally(Loop& vm, Arguments arguments) {
    Context& cx = vm.cx;
    const Value callable = vm.b();
    if (is_direct_call(cx, callable, arguments.count)) {
        Frame& callee = place_call(cx, take(vm.b()).as<Function>(), arguments);
        return enter(vm, callee, Caller::call);
    }
    vm.save_pc();
    if (is_exactly<NativeFunction>(callable)) {
        const Outcome outcome = call_native_function(cx, callable.as<NativeFunction>(), arguments);
        return finish_native_call(vm, arguments, outcome);
    }
    if (is_method_of_first(callable, arguments)) {
        const Outcome outcome = call_native_method(cx, *callable.as<NativeMethod>().spec, arguments);
        return finish_native_call(vm, arguments, outcome);
    }
    if (is<Type>(callable) && has_usual_call(callable)) {
        if (is_plain_class(callable)) return call_plain_class(vm, callable.as<Type>(), arguments);
        const Outcome outcome = call_native_type(cx, callable.as<Type>(), arguments);
        return finish_native_call(vm, arguments, outcome);
    }
    if (is_exactly<BoundMethod>(callable)) return call_bound_method(vm, callable.as<BoundMethod>(), arguments);
    return Step::Shared::general_call;
}

// For any callable. The last arguments are named by `keywords`, unless that is null.
SKERRY_INLINE Step call_in_general(Loop& vm, Arguments arguments, Tuple* keywords) {
    Context& cx = vm.cx;
    vm.save_pc();
    const Size keyword_count = keywords == nullptr ? 0 : keywords->size;
    const Args args{arguments.first, arguments.count - keyword_count, keywords};
    Value function = vm.b();
    Value self;
    Caller caller = Caller::call;
    if (is_exactly<BoundMethod>(function)) {
        self = function.as<BoundMethod>().self;
        function = function.as<BoundMethod>().function;
    } else if (function.is_object() && is_plain_class(function)) {
        function = function.as<Type>().init_function;
        self = TRY(begin_construction(vm));
        caller = Caller::construct;
    }
    if (!is_exactly<Function>(function)) {
        const Outcome outcome = call_from_frame(cx, vm.b(), args);
        return finish_native_call(vm, arguments, outcome);
    }
    Frame& callee = *TRY(push_call(cx, function.as<Function>(), self, args));
    vm.clear(arguments.first, arguments.count);
    if (caller == Caller::call) vm.clear(vm.b());
    return enter(vm, callee, caller);
}

// Shared::general_call.
SKERRY_INLINE Step general_call(Loop& vm) {
    const Arguments arguments = vm.pc->op == Op::call_method ? method_arguments(vm) : plain_arguments(vm);
    return call_in_general(vm, arguments, nullptr);
}

SKERRY_INLINE Step op_call(Loop& vm) { return call_positionally(vm, plain_arguments(vm)); }
SKERRY_INLINE Step op_call_method(Loop& vm) { return call_positionally(vm, method_arguments(vm)); }

SKERRY_INLINE Step op_call_keywords(Loop& vm) {
    const Arguments arguments = vm.is_variant() ? method_arguments(vm) : plain_arguments(vm);
    return call_in_general(vm, arguments, &vm.constant().as<Tuple>());
}

SKERRY_INLINE Step op_call_unpacked(Loop& vm) {
    const Arguments spread{&vm.b(1), vm.is_variant() ? 2 : 1};  // `*args`, and perhaps `**kwargs`
    vm.save_pc();
    Value returned;
    Frame* const callee = TRY(slow::call_unpacked(vm.cx, *vm.pc, vm.registers, returned));
    if (callee == nullptr) return finish_native_call(vm, spread, returned);
    vm.clear(&vm.b(), 1 + spread.count);
    return enter(vm, *callee, Caller::call);
}

}  // namespace skerry::py::dispatch
