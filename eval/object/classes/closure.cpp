#include "eval/object/classes/closure.hpp"

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<Str> represent_method(Context& cx, BoundMethod& self) {
    Ref<> name = TRY(find_attribute(cx, self.function, "__qualname__"_name));
    if (name.empty()) name = TRY(find_attribute(cx, self.function, "__name__"_name));
    return format_str(cx, "<bound method {} of {}>", is<Str>(name) ? name.as<Str>() : "?"_name, Repr{self.self});
}

const BuiltinType<BoundMethod> method_type{
    "method", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable);
        type.constructor("(function, instance, /)", [](Context& cx, Type&, Value function, Value instance) -> New<> {
            if (!is_callable(function)) return raise<TypeError>(cx, "first argument must be callable");
            if (instance.is_none()) return raise<TypeError>(cx, "instance must not be None");
            return make_bound_method(cx, function, instance);
        });
        type.slots.call = [](Context& cx, Value self, const Args& args) {
            return call_with_first(cx, self.as<BoundMethod>().function, self.as<BoundMethod>().self, args);
        };
        type.slots.get_attribute = [](Context& cx, Value self, Str& name) -> New<> {
            const Value found = type_for<BoundMethod>.lookup(cx, name);
            if (!found.empty()) return bind_found(cx, found, self, type_for<BoundMethod>);
            if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
            return get_attribute(cx, self.as<BoundMethod>().function, name);
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<BoundMethod>(other) || !is_equality(op)) return not_implemented;
            const auto &left = self.as<BoundMethod>(), &right = other.as<BoundMethod>();
            return Value::boolean((left.self == right.self && TRY(same_or_equal(cx, left.function, right.function))) ==
                                  (op == CompareOp::equal));
        };
        type.slots.hash = [](Context& cx, Value self) -> Result<std::int64_t> {
            return valid_hash(hash_identity(self.as<BoundMethod>().self) ^
                              TRY(hash_of(cx, self.as<BoundMethod>().function)));
        };
        type.slots.repr = slot<represent_method>;
        type.field("__func__", &BoundMethod::function);
        type.field("__self__", &BoundMethod::self);
        type.property("__doc__",
                      [](Context& cx, BoundMethod& self) { return get_attribute(cx, self.function, "__doc__"_name); });
        type.method("__reduce__()", [](Context& cx, BoundMethod& self) -> New<> {
            const Ref<> name = TRY(get_attribute(cx, self.function, "__name__"_name));
            return reduce_to_attribute(cx, self.self, *TRY(attribute_name(cx, name)));
        });
    }};

const BuiltinType<Cell> cell_type{
    "cell", [](TypeBuilder& type) {
        type.constructor("(contents=<absent>, /)",
                         [](Context& cx, Type&, Value contents) { return make_cell(cx, contents); });
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Cell>(other)) return not_implemented;
            const Ref<> left = self.as<Cell>().value, right = other.as<Cell>().value;
            if (left.empty() || right.empty()) return Value::boolean(holds(op, !left.empty(), !right.empty()));
            return compare(cx, left, right, op);
        };
        type.slots.repr = [](Context& cx, Value self) {
            const Value value = self.as<Cell>().value;
            if (value.empty()) return format_str(cx, "<cell at 0x{:x}: empty>", identity_of(self));
            return format_str(cx, "<cell at 0x{:x}: {} object at 0x{:x}>", identity_of(self), type_name(value),
                              identity_of(value));
        };
        type.property(
            "cell_contents",
            [](Context& cx, Cell& self) -> New<> {
                if (self.value.empty()) return raise<ValueError>(cx, "Cell is empty");
                return self.value;
            },
            [](Context&, Cell& self, Value value) {
                self.value = value;
                return ok;
            });
    }};

}  // namespace
}  // namespace skerry::py
