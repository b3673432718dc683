#include "eval/vm/frames/function.hpp"

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"

namespace skerry::py {
namespace {

Status check_closure(Context& cx, const Code& code, const Tuple* closure) {
    const Size wanted = code.block->free_count;
    if (closure == nullptr) {
        if (wanted > 0) return raise<TypeError>(cx, "arg 5 (closure) must be tuple");
        return ok;
    }
    if (closure->size != wanted)
        return raise<ValueError>(cx, "{} requires closure of length {}, not {}", *code.name, wanted, closure->size);
    for (const Value cell : closure->values()) {
        if (!is<Cell>(cell)) return raise<TypeError>(cx, "arg 5 (closure) expected cell, found {}", type_name(cell));
    }
    return ok;
}

New<> create(Context& cx, Type& /*type*/, Code& code, Dict& globals, Str* name, Tuple* defaults, Tuple* closure) {
    TRY(check_closure(cx, code, closure));
    Ref<Function> function = TRY(make_function(cx, code, globals));
    if (name != nullptr) function->name = name;
    function->defaults = defaults;
    function->closure = closure;
    return function;
}

New<> bind(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    return make_bound_method(cx, self, instance);
}

New<Str> repr(Context& cx, Value self) {
    return format_str(cx, "<function {} at 0x{:x}>", *self.as<Function>().qualified_name, identity_of(self));
}

template <auto field>
Value get_field(Context& /*cx*/, Function& self) {
    return self.*field;
}

template <Ref<Str> Function::*field, NameLiteral attribute>
Status set_name(Context& cx, Function& self, Value value) {
    if (!is<Str>(value))
        return raise<TypeError>(cx, "{} must be set to a string object", std::string_view(attribute.text));
    self.*field = value.as<Str>();
    return ok;
}

// None, or deleting, leaves the field empty.
template <class T, auto field, NameLiteral attribute>
Status set_optional(Context& cx, Function& self, Value value) {
    const Value given = value.unless_none();
    if (!given.empty() && !is<T>(given)) {
        return raise<TypeError>(cx, "{} must be set to a {} object", std::string_view(attribute.text),
                                *type_for<T>.name);
    }
    self.*field = cast<T>(given);
    return ok;
}

Status set_doc(Context& /*cx*/, Function& self, Value value) {
    self.doc = value.or_none();
    return ok;
}

Status set_code(Context& cx, Function& self, Value value) {
    if (!is<Code>(value)) return raise<TypeError>(cx, "__code__ must be set to a code object");
    const int cells = self.code->block->free_count;
    const int wanted = value.as<Code>().block->free_count;
    if (cells != wanted) {
        return raise<ValueError>(cx, "{}() requires a code object with {} free vars, not {}", *self.name, cells,
                                 wanted);
    }
    TRY(function_doc(cx, self));  // it stays that of the first code
    self.code = value.as<Code>();
    return ok;
}

New<> get_annotations(Context& cx, Function& self) {
    if (self.annotations.empty()) self.annotations = TRY(make<Dict>(cx));
    return self.annotations;
}

// `types` takes the type of the members of `__slots__` from this one, so it must be a Member. Those lie before an
// object and its collector link, and count away from it; a field after them therefore has a negative index.
New<> describe_globals(Context& cx) {
    Ref<Member> member = TRY(make<Member>(cx));
    member->owner = type_for<Function>;
    member->name = "__globals__"_name;
    const auto offset = __builtin_bit_cast(std::ptrdiff_t, &Function::globals);
    const Size words_after_link = (offset + Size{sizeof(CollectorLink)}) / Size{sizeof(Value)};
    member->index = -2 - words_after_link;
    return member;
}

void define_function(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::binds_as_method);
    type.instance_dict();
    type.constructor("(code, globals, name=None, argdefs=None, closure=None)", create);
    type.slots.call = call_function;
    type.slots.descriptor_get = bind;
    type.slots.repr = repr;
    type.property("__name__", get_field<&Function::name>, set_name<&Function::name, "__name__">);
    type.property("__qualname__", get_field<&Function::qualified_name>,
                  set_name<&Function::qualified_name, "__qualname__">);
    type.property("__defaults__", get_field<&Function::defaults>,
                  set_optional<Tuple, &Function::defaults, "__defaults__">);
    type.property("__kwdefaults__", get_field<&Function::keyword_defaults>,
                  set_optional<Dict, &Function::keyword_defaults, "__kwdefaults__">);
    type.add("__globals__", describe_globals(type.cx));
    type.field("__builtins__", &Function::builtins);
    type.field("__closure__", &Function::closure);
    type.writable_field("__module__", &Function::module);
    type.property("__doc__", function_doc, set_doc);
    type.property("__code__", get_field<&Function::code>, set_code);
    type.property("__annotations__", get_annotations, set_optional<Dict, &Function::annotations, "__annotations__">);
}

const BuiltinType<Function> function_type{"function", define_function};

Value builtins_for(Context& cx, const Dict& globals) {
    const Value given = globals.get_name("__builtins__"_name);
    if (given.empty()) return current_builtins(cx);
    if (is<Module>(given)) return given.as<Module>().dict();
    return given;
}

}  // namespace

New<Function> make_function(Context& cx, Code& code, Dict& globals) {
    return make_function(cx, code, globals, builtins_for(cx, globals), globals.get_name("__name__"_name));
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
    function.doc = has_doc ? Value((*code.constants)[0]) : none;
    return function.doc;
}

}  // namespace skerry::py
