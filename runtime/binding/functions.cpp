// Most calls pass numbers, ASCII text and objects by position, to a function with one overload. Those take the quick
// path here, which stores nothing but the Slots. Whatever it does not recognize it leaves, untouched, to
// invocation.cpp.
#include "runtime/binding/functions.hpp"

#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"
#include "runtime/binding/borrowers.hpp"
#include "runtime/binding/invocation.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/binding/signatures.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

using py::Context;
using py::New;
using py::Ref;
using py::operator""_name;  // NOLINT(misc-unused-using-decls): it misses literals

struct HostFunction : py::Object {
    ~HostFunction() { release_in(py::interpreter_of(*this), function); }

    SharedFunction function;
    // What the quick path needs, with no pointers to follow. The count is negative if the function cannot take it.
    py::Size quick_count = -1;
    const Parameter* const* parameters = nullptr;
    void (*run)(void*, Call&) = nullptr;
    void* target = nullptr;
    Passing result = Passing::nothing;
    bool takes_objects = false;
};
// These are laid out as a HostFunction, and bind to an instance.
struct HostMethod;
struct HostInitializer;
struct HostRebuilder;

bool is_object(const Parameter* parameter) {
    return parameter->passing == Passing::object || parameter->passing == Passing::pointer;
}

SKERRY_INLINE bool take_object(py::Value argument, const Parameter& parameter, Slot& slot) {
    HostObject* const wrapper = host_object_in(argument);
    if (wrapper == nullptr || !wrapper->is_at_hand() || wrapper->link != nullptr) return false;
    slot.object = wrapper->as(*parameter.type);
    return slot.object != nullptr && (parameter.is_const || !wrapper->is_const);
}

[[gnu::noinline]] bool take_rarer(Context& cx, py::Value argument, const Parameter& parameter, Slot& slot) {
    if (parameter.passing == Passing::truth) {
        slot.truth = argument == py::true_value;
        return argument.is_bool();
    }
    if (parameter.passing == Passing::text) {
        const auto* text = py::cast<py::Str>(argument);
        if (text == nullptr || !text->ascii) return false;
        slot.items = {const_cast<char*>(text->latin1().data()), text->latin1().size()};
        return true;
    }
    if (parameter.passing == Passing::enumerator) {
        const Enumerator* const member = enumerator_in(cx, argument);
        if (member == nullptr || *member->type != *parameter.type) return false;
        slot.integer = member->number;
        return true;
    }
    slot.object = nullptr;
    return argument.is_none() || take_object(argument, parameter, slot);
}

SKERRY_INLINE bool take_quickly(Context& cx, py::Value argument, const Parameter& parameter, Slot& slot) {
    if (parameter.passing == Passing::integer) {
        slot.integer = argument.as_small();
        return argument.is_small() && fits_integer(slot.integer, parameter.bits, parameter.is_signed);
    }
    if (parameter.passing == Passing::object) return take_object(argument, parameter, slot);
    if (parameter.passing != Passing::real) return take_rarer(cx, argument, parameter, slot);
    slot.real = argument.is_small() ? static_cast<double>(argument.as_small()) : argument.as_real();
    return argument.is_real() || argument.is_small();
}

// Uses each wrapper among the arguments of a quick call. Only the parameters for objects can have taken one.
class UsedObjects {
public:
    SKERRY_INLINE UsedObjects(Context& cx, py::Values arguments) : cx_(cx), arguments_(arguments) {
        for (const py::Value argument : arguments_) {
            if (HostObject* wrapper = host_object_in(argument)) wrapper->begin_use(cx_);
        }
    }
    UsedObjects(const UsedObjects&) = delete;
    UsedObjects& operator=(const UsedObjects&) = delete;
    SKERRY_INLINE ~UsedObjects() {
        for (const py::Value argument : arguments_) {
            if (HostObject* wrapper = host_object_in(argument)) wrapper->end_use(cx_);
        }
    }

private:
    Context& cx_;
    py::Values arguments_;
};

// Raising may run Python code and switch tasks, so it must wait until the C++ handler has ended.
SKERRY_INLINE py::Status run_quickly(Context& cx, const HostFunction& callee, Call& call) {
    std::exception_ptr failure;
    try {
        const InHostCode in_host(cx);
        callee.run(callee.target, call);
    } catch (...) {
        failure = std::current_exception();
    }
    if (failure != nullptr) [[unlikely]]
        return raise_from_host(cx, failure);
    if (cx.killed) [[unlikely]]
        return py::raise_killed(cx);
    return py::ok;
}

[[gnu::noinline]] New<> run_for_value(Context& cx, const HostFunction& callee, py::Values arguments, Call& call) {
    HostResult result(cx);
    call.value = &result.value;
    TRY(run_quickly(cx, callee, call));
    PartsOf owners(*callee.function, arguments);
    return into_python(cx, result.value, &owners);
}

SKERRY_INLINE New<> run_with(Context& cx, const HostFunction& callee, py::Values arguments, const Slot* slots) {
    TRY(require_host_stack(cx));
    Call call;
    call.arguments = slots;
    if (callee.result == Passing::value) return run_for_value(cx, callee, arguments, call);
    TRY(run_quickly(cx, callee, call));
    return scalar_result(cx, callee.result, call.result);
}

New<> call_host(Context& cx, py::Value self, const py::Args& args) {
    const auto& callee = self.as<HostFunction>();
    if (args.count != callee.quick_count || args.keywords != nullptr) return invoke(cx, *callee.function, args);
    Slot slots[most_quick_parameters];
    for (py::Size index = 0; index < args.count; ++index) {
        if (!take_quickly(cx, args.values[index], *callee.parameters[index], slots[index]))
            return invoke(cx, *callee.function, args);
    }
    const UsedObjects used(cx, callee.takes_objects ? args.positional() : py::Values());
    return run_with(cx, callee, args.positional(), slots);
}

New<> initialize(Context& cx, py::Value self, const py::Args& args) {
    const Function& constructor = *self.as<HostFunction>().function;
    HostObject* const wrapper = args.count > 0 ? host_object_in(args.values[0]) : nullptr;
    if (wrapper == nullptr)
        return py::raise<py::TypeError>(cx, "{}.__init__() needs an instance", std::string_view(constructor.name));
    return invoke(cx, constructor, args.without_first(), wrapper);
}

// The instance of a Python subclass is made by that class, and gets its attributes afterwards.
New<> reduce(Context& cx, py::Value self, const py::Args& args) {
    const Ref<> given = TRY(call_host(cx, self, args));
    const Ref<> arguments = TRY(py::to_tuple(cx, given));
    const Ref<> state = TRY(py::call_method(cx, args.values[0], "__getstate__"_name));
    return py::tuple_of(cx, py::type_of(args.values[0]), arguments, state);
}

const Function& function_in(py::Value self) { return *self.as<HostFunction>().function; }

std::string_view name_of(Context& /*cx*/, py::Value self) {
    const Function& function = function_in(self);
    return function.kind == Function::Kind::constructor ? "__init__" : std::string_view(function.name);
}

New<py::Str> qualified_name_of(Context& cx, py::Value self) {
    const std::string_view owner = function_in(self).owner;
    return py::format_str(cx, "{}{}{}", owner, owner.empty() ? "" : ".", name_of(cx, self));
}

New<> text_or_none(Context& cx, std::string_view text) {
    if (text.empty()) return py::none;
    return py::make_str(cx, text);
}

New<py::Str> represent(Context& cx, py::Value self) {
    return py::format_str(cx, "<host function {}>", std::string_view(function_in(self).name));
}

New<> bind_to_instance(Context& cx, py::Value self, py::Value instance, py::Value /*owner*/) {
    if (instance.empty()) return self;
    return py::make_bound_method(cx, self, instance);
}

using CallSlot = New<> (*)(Context&, py::Value, const py::Args&);

template <CallSlot call>
void define_function(py::TypeBuilder& type) {
    type.slots.call = call;
    type.slots.repr = represent;
    // `inspect` and `help` take a callable for a function if it has `__get__`.
    type.slots.descriptor_get = [](Context&, py::Value self, py::Value, py::Value) -> New<> { return self; };
    type.property("__name__", name_of);
    type.property("__qualname__", qualified_name_of);
    type.property("__module__", [](Context& cx, py::Value self) { return text_or_none(cx, function_in(self).module); });
    type.property("__doc__", [](Context& cx, py::Value self) {
        return py::make_str(cx, documentation_of(function_in(self), *catalogue_of(cx)));
    });
    type.property("__text_signature__",
                  [](Context& cx, py::Value self) { return text_or_none(cx, text_signature_of(function_in(self))); });
}

template <CallSlot call>
void define_method(py::TypeBuilder& type) {
    define_function<call>(type);
    type.flags(py::Type::binds_as_method);
    type.slots.descriptor_get = bind_to_instance;
}

const py::BuiltinType<HostFunction> function_type{"host_function", define_function<call_host>};
const py::BuiltinType<HostMethod, HostFunction> method_type{"host_method", define_method<call_host>};
const py::BuiltinType<HostInitializer, HostFunction> initializer_type{"host_initializer", define_method<initialize>};
const py::BuiltinType<HostRebuilder, HostFunction> rebuilder_type{"host_rebuilder", define_method<reduce>};

New<> wrap_as(Context& cx, py::Type& type, SharedFunction function) {
    Ref<HostFunction> made = TRY(py::make_as<HostFunction>(cx, type));
    if (function->is_quick) {
        const Overload& only = function->overloads.front();
        made->quick_count = std::ssize(only.parameters);
        made->parameters = only.parameters.data();
        made->run = only.shape->run;
        made->target = only.target.get();
        made->result = only.shape->result;
        made->takes_objects = std::ranges::any_of(only.parameters, is_object);
    }
    made->function = std::move(function);
    return made;
}

}  // namespace

New<> wrap_function(Context& cx, SharedFunction function) {
    if (function == nullptr) return py::none;
    const Function::Kind kind = function->kind;
    if (kind == Function::Kind::plain) return wrap_as(cx, py::type_for<HostFunction>, std::move(function));
    if (kind == Function::Kind::method) return wrap_as(cx, py::type_for<HostMethod>, std::move(function));
    return wrap_as(cx, py::type_for<HostInitializer>, std::move(function));
}

New<> wrap_rebuilder(Context& cx, SharedFunction arguments_of) {
    return wrap_as(cx, py::type_for<HostRebuilder>, std::move(arguments_of));
}

bool is_host_method(py::Value value) { return py::is_exactly<HostMethod>(value); }

}  // namespace skerry::detail
