#include "eval/vm/frames/function.hpp"

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"

namespace skerry::py {
namespace {

New<> create(Context& cx, Type& /*type*/, Code& code, Dict& globals, Str* name, Tuple* defaults, Tuple* closure) {
    const Size cells = closure != nullptr ? closure->size : 0;
    if (closure == nullptr && code.block->free_count > 0) return raise<TypeError>(cx, "arg 5 (closure) must be tuple");
    if (cells != code.block->free_count)
        return raise<ValueError>(cx, "{} requires closure of length {}, not {}", *code.name, code.block->free_count,
                                 cells);
    for (Size index = 0; index < cells; ++index) {
        if (!is<Cell>((*closure)[index]))
            return raise<TypeError>(cx, "arg 5 (closure) expected cell, found {}", type_name((*closure)[index]));
    }
    Ref<Function> function = TRY(make_function(cx, code, globals));
    if (name != nullptr) function->name = name;
    function->defaults = defaults;
    function->closure = closure;
    return function;
}

template <class T, auto field, NameLiteral attribute, bool optional>
void define_typed(TypeBuilder& type) {
    type.property(
        attribute.text, [](Context&, Function& self) { return Value(self.*field); },
        [](Context& cx, Function& self, Value value) -> Status {
            if (optional) value = value.unless_none();
            if (!is<T>(value) && !(optional && value.empty())) {
                return raise<TypeError>(cx, "{} must be set to a {} object", std::string_view(attribute.text),
                                        std::is_same_v<T, Str> ? "string"_name : *type_for<T>.name);
            }
            self.*field = cast<T>(value);
            return ok;
        });
}

// `types` takes the type of the members of `__slots__` from this one.
New<> describe_globals(Context& cx) {
    Ref<Member> member = TRY(make<Member>(cx));
    member->owner = type_for<Function>;
    member->name = "__globals__"_name;
    const auto offset = __builtin_bit_cast(std::ptrdiff_t, &Function::globals);
    member->index = -2 - (offset + Size{sizeof(CollectorLink)}) / Size{sizeof(Value)};
    return member;
}

const BuiltinType<Function> function_type{
    "function", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable | Type::binds_as_method);
        type.instance_dict();
        type.constructor("(code, globals, name=None, argdefs=None, closure=None)", create);
        type.slots.call = call_function;
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) {
            return instance.empty() ? New<>(self) : New<>(make_bound_method(cx, self, instance));
        };
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<function {} at 0x{:x}>", *self.as<Function>().qualified_name, identity_of(self));
        };
        define_typed<Str, &Function::name, "__name__", false>(type);
        define_typed<Str, &Function::qualified_name, "__qualname__", false>(type);
        define_typed<Tuple, &Function::defaults, "__defaults__", true>(type);
        define_typed<Dict, &Function::keyword_defaults, "__kwdefaults__", true>(type);
        type.add("__globals__", describe_globals(type.cx));
        type.field("__builtins__", &Function::builtins);
        type.field("__closure__", &Function::closure);
        type.writable_field("__module__", &Function::module);
        type.property("__doc__", function_doc, [](Context&, Function& self, Value value) {
            self.doc = value.or_none();
            return ok;
        });
        type.property(
            "__code__", [](Context&, Function& self) { return Value(self.code); },
            [](Context& cx, Function& self, Value value) -> Status {
                if (!is<Code>(value)) return raise<TypeError>(cx, "__code__ must be set to a code object");
                const int cells = self.code->block->free_count, wanted = value.as<Code>().block->free_count;
                if (cells != wanted)
                    return raise<ValueError>(cx, "{}() requires a code object with {} free vars, not {}", *self.name,
                                             cells, wanted);
                TRY(function_doc(cx, self));
                self.code = value.as<Code>();
                return ok;
            });
        type.property(
            "__annotations__",
            [](Context& cx, Function& self) -> New<> {
                if (self.annotations.empty()) self.annotations = TRY(make<Dict>(cx));
                return self.annotations;
            },
            [](Context& cx, Function& self, Value value) -> Status {
                if (!value.unless_none().empty() && !is<Dict>(value))
                    return raise<TypeError>(cx, "__annotations__ must be set to a dict object");
                self.annotations = value.unless_none();
                return ok;
            });
    }};

}  // namespace

New<Function> make_function(Context& cx, Code& code, Dict& globals) {
    const Value given = globals.get_name("__builtins__"_name);
    const Value builtins = given.empty()       ? current_builtins(cx)
                           : is<Module>(given) ? Value(given.as<Module>().dict())
                                               : given;
    return make_function(cx, code, globals, builtins, globals.get_name("__name__"_name));
}

New<Function> make_function(Context& cx, Code& code, Dict& globals, Value builtins, Value module) {
    Ref<Function> function = TRY(make<Function>(cx));
    function->code.start(code);
    function->globals.start(globals);
    function->builtins.start(builtins);
    function->name.start(*code.name);
    function->qualified_name.start(*code.qualified_name);
    function->module.start(module);
    return function;
}

New<> function_doc(Context& cx, Function& function) {
    if (!function.doc.empty()) return function.doc;
    Code& code = *function.code;
    TRY(code.load_tables(cx));
    const bool has_doc = (code.block->flags & compile::optimized) != 0 && is<Str>((*code.constants)[0]);
    return function.doc = has_doc ? Value((*code.constants)[0]) : none;
}

}  // namespace skerry::py
