#include "eval/object/classes/closure.hpp"

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<Str> represent_method(Context& cx, BoundMethod& self) {
    Ref<> name = TRY(find_attribute(cx, self.function, "__qualname__"_name));
    if (name.empty()) name = TRY(find_attribute(cx, self.function, "__name__"_name));
    const Str& shown = is<Str>(name) ? name.as<Str>() : "?"_name;
    return format_str(cx, "<bound method {} of {}>", shown, Repr{self.self});
}

New<> create_method(Context& cx, Type& /*type*/, Value function, Value instance) {
    if (!is_callable(function)) return raise<TypeError>(cx, "first argument must be callable");
    if (instance.is_none()) return raise<TypeError>(cx, "instance must not be None");
    return make_bound_method(cx, function, instance);
}

New<> call_bound_method(Context& cx, BoundMethod& self, const Args& args) {
    return call_with_first(cx, self.function, self.self, args);
}

// What the method type lacks is looked for on the function, which may be a method again.
New<> get_method_attribute(Context& cx, BoundMethod& self, Str& name) {
    const Value found = type_for<BoundMethod>.lookup(cx, name);
    if (!found.empty()) return bind_found(cx, found, self, type_for<BoundMethod>);
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    return get_attribute(cx, self.function, name);
}

// The instances are compared by identity, and the functions by equality.
New<> compare_methods(Context& cx, BoundMethod& self, Value other, CompareOp op) {
    if (!is<BoundMethod>(other) || !is_equality(op)) return not_implemented;
    const auto& right = other.as<BoundMethod>();
    if (self.self != right.self) return equality_answer(op, false);
    const bool same_function = TRY(same_or_equal(cx, self.function, right.function));
    return equality_answer(op, same_function);
}

Result<std::int64_t> hash_method(Context& cx, BoundMethod& self) {
    const std::int64_t function_hash = TRY(hash_of(cx, self.function));
    return valid_hash(hash_identity(self.self) ^ function_hash);
}

New<> reduce_method(Context& cx, BoundMethod& self) {
    const Ref<> name = TRY(get_attribute(cx, self.function, "__name__"_name));
    Str* const attribute = TRY(attribute_name(cx, name));
    return reduce_to_attribute(cx, self.self, *attribute);
}

void define_method(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable);
    type.constructor("(function, instance, /)", create_method);
    type.slots.call = slot<call_bound_method>;
    type.slots.get_attribute = slot<get_method_attribute>;
    type.slots.compare = slot<compare_methods>;
    type.slots.hash = slot<hash_method>;
    type.slots.repr = slot<represent_method>;
    type.field("__func__", &BoundMethod::function);
    type.field("__self__", &BoundMethod::self);
    type.property("__doc__",
                  [](Context& cx, BoundMethod& self) { return get_attribute(cx, self.function, "__doc__"_name); });
    type.method("__reduce__()", reduce_method);
}

const BuiltinType<BoundMethod> method_type{"method", define_method};

// An empty cell is less than a full one.
New<> compare_cells(Context& cx, Cell& self, Value other, CompareOp op) {
    if (!is<Cell>(other)) return not_implemented;
    const Ref<> left = self.value;
    const Ref<> right = other.as<Cell>().value;
    if (left.empty() || right.empty()) return Value::boolean(holds(op, !left.empty(), !right.empty()));
    return compare(cx, left, right, op);
}

New<Str> represent_cell(Context& cx, Cell& self) {
    if (self.value.empty()) return format_str(cx, "<cell at 0x{:x}: empty>", identity_of(self));
    return format_str(cx, "<cell at 0x{:x}: {} object at 0x{:x}>", identity_of(self), type_name(self.value),
                      identity_of(self.value));
}

New<> get_cell_contents(Context& cx, Cell& self) {
    if (self.value.empty()) return raise<ValueError>(cx, "Cell is empty");
    return self.value;
}

Status set_cell_contents(Context& /*cx*/, Cell& self, Value value) {
    self.value = value;
    return ok;
}

void define_cell(TypeBuilder& type) {
    type.constructor("(contents=<absent>, /)",
                     [](Context& cx, Type&, Value contents) { return make_cell(cx, contents); });
    type.slots.compare = slot<compare_cells>;
    type.slots.repr = slot<represent_cell>;
    type.property("cell_contents", get_cell_contents, set_cell_contents);
}

const BuiltinType<Cell> cell_type{"cell", define_cell};

}  // namespace
}  // namespace skerry::py
