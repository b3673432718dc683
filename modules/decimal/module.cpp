// `_decimal`: the current context, the ready-made ones, and the module's constants.
#include "modules/contextvars.hpp"
#include "modules/decimal/objects.hpp"

namespace skerry::py::decimals {
namespace {

ModuleState& state_of(Context& cx) { return cx.interpreter.state<ModuleState>(); }

New<DecimalContext> make_standard_context(Context& cx, Rounding rounding, Conditions traps) {
    constexpr Size standard_precision = 9;
    Ref<DecimalContext> made = TRY(make<DecimalContext>(cx));
    made->settings.precision = standard_precision;
    made->settings.rounding = rounding;
    made->traps = traps;
    return made;
}

// The ready-made contexts are patterns: arithmetic gets a copy, so that it does not set their flags.
New<DecimalContext> install(Context& cx, Ref<DecimalContext> context) {
    ModuleState& state = state_of(cx);
    if (context == state.default_context || context == state.basic_context || context == state.extended_context) {
        context = TRY(copy_context(cx, *context));
        context->flags = 0;
    }
    if (state.variable.empty()) state.variable = TRY(make_context_variable(cx, "current_context"_name));
    TRY(set_context_value(cx, state.variable, context));
    return context;
}

Status set_current_context(Context& cx, Value context) {
    if (!is<DecimalContext>(context)) return raise<TypeError>(cx, "argument must be a context");
    TRY(install(cx, context.as<DecimalContext>()));
    return ok;
}

// What `localcontext` gives.
struct ContextManager : Object {
    void visit(Visitor& visit) { visit(inner, outer); }

    Ref<> inner;
    Ref<> outer;
};

New<> local_context(Context& cx, Value given, Keywords changes) {
    const Ref<DecimalContext> inner = TRY(copy_context(cx, *TRY(context_or_current(cx, given))));
    if (changes.dict != nullptr) {
        TRY(call_unpacked(cx, TRY(get_attribute(cx, inner, "__init__"_name)), {}, changes.dict));
    }
    Ref<ContextManager> manager = TRY(make<ContextManager>(cx));
    manager->inner = inner;
    manager->outer = TRY(current_context(cx));
    return manager;
}

void define_manager(TypeBuilder& type) {
    type.method("__enter__()", [](Context& cx, ContextManager& self) -> New<> {
        TRY(set_current_context(cx, self.inner));
        return self.inner;
    });
    type.method("__exit__(*args)",
                [](Context& cx, ContextManager& self, Values) { return set_current_context(cx, self.outer); });
}

New<> make_tuple_class(Context& cx) {
    const Ref<> factory = TRY(import_attribute(cx, "collections", "namedtuple"));
    Ref<> made = TRY(call(cx, factory, "DecimalTuple"_name, "sign digits exponent"_name));
    TRY(set_attribute(cx, made, "__module__"_name, "decimal"_name));
    return made;
}

Status add_own_objects(Context& cx, Module& module) {
    ModuleState& state = state_of(cx);
    if (state.extended_context.empty()) {
        const Conditions basic_traps = usual_traps | condition::underflow | condition::clamped;
        state.basic_context = TRY(make_standard_context(cx, Rounding::half_up, basic_traps));
        state.extended_context = TRY(make_standard_context(cx, Rounding::half_even, 0));
    }
    TRY(module.dict().set(cx, "DefaultContext"_name, TRY(default_context(cx))));
    TRY(module.dict().set(cx, "BasicContext"_name, state.basic_context));
    TRY(module.dict().set(cx, "ExtendedContext"_name, state.extended_context));
    TRY(module.dict().set(cx, "DecimalTuple"_name, TRY(decimal_tuple_class(cx))));
    return register_as_number(cx);
}

void define_module(ModuleBuilder& module) {
    module.doc("Decimal floating-point arithmetic, with a precision and rounding of the program's choice.");
    module.add_type<Decimal>();
    module.function("getcontext()", current_context);
    module.function("setcontext(context, /)", set_current_context);
    module.function("localcontext(ctx=None, **kwargs)", local_context);
    module.constant("MAX_PREC", max_precision);
    module.constant("MAX_EMAX", max_emax);
    module.constant("MIN_EMIN", min_emin);
    module.constant("MIN_ETINY", min_etiny);
    module.constant("HAVE_THREADS", true);
    module.constant("HAVE_CONTEXTVAR", true);
    // The version of the specification, and that of the library whose behaviour this has. `decimal` imports both.
    module.constant("__version__", "1.70");
    module.constant("__libmpdec_version__", "2.5.1");
    module.on_import(add_own_objects);
}

const BuiltinType<ContextManager> manager_type{"decimal.ContextManager", define_manager};
const BuiltinModule decimal_module{"_decimal", define_module};

}  // namespace

Status register_as_number(Context& cx) {
    if (state_of(cx).is_registered) return ok;
    const Ref<> number_class = TRY(import_attribute(cx, "numbers", "Number"));
    TRY(call_method(cx, number_class, "register"_name, type_for<Decimal>));
    state_of(cx).is_registered = true;
    return ok;
}

New<DecimalContext> default_context(Context& cx) {
    TRY(register_as_number(cx));
    Ref<DecimalContext>& context = state_of(cx).default_context;
    if (context.empty()) context = TRY(make<DecimalContext>(cx));
    return context;
}

New<DecimalContext> current_context(Context& cx) {
    const Value variable = state_of(cx).variable;
    const Value found = variable.empty() ? Value() : TRY(find_context_value(cx, variable));
    if (is<DecimalContext>(found)) return found.as<DecimalContext>();
    // A program can find the variable by listing a `contextvars.Context`, and set it to anything.
    if (!found.empty()) return raise<TypeError>(cx, "the current decimal context is not a context");
    return install(cx, TRY(default_context(cx)));
}

New<DecimalContext> context_or_current(Context& cx, Value given) {
    if (given.is_none()) return current_context(cx);
    if (!is<DecimalContext>(given)) return raise<TypeError>(cx, "optional argument must be a context");
    return given.as<DecimalContext>();
}

New<> decimal_tuple_class(Context& cx) {
    Ref<>& known = state_of(cx).tuple_class;
    if (!known.empty()) return known;
    const Ref<> made = TRY(make_tuple_class(cx));
    // Another thread may have been quicker.
    if (known.empty()) known = made;
    return known;
}

}  // namespace skerry::py::decimals
