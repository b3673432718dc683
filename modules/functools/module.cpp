// `_functools`: reduce and cmp_to_key. partial and the cache behind lru_cache add themselves from their own files.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> reduce(Context& cx, Value function, Value iterable, Value initial) {
    if (!is_iterable(iterable)) return raise<TypeError>(cx, "reduce() arg 2 must support iteration");
    Ref<> total = initial;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        if (total.empty()) {
            total = item;
        } else {
            total = TRY(call(cx, function, total, item));
        }
        return ok;
    }));
    if (total.empty()) return raise<TypeError>(cx, "reduce() of empty iterable with no initial value");
    return total;
}

// What cmp_to_key gives has no object. Calling it makes one that has, and those compare by the comparator.
struct KeyWrapper : Object {
    void visit(Visitor& visit) { visit(comparator, object); }

    Ref<> comparator;
    Ref<> object;
};

New<> make_key(Context& cx, Value comparator, Value object) {
    Ref<KeyWrapper> made = TRY(make<KeyWrapper>(cx));
    made->comparator = comparator;
    made->object = object;
    return made;
}

New<> call_key(Context& cx, KeyWrapper& self, const Args& args) {
    const Size named = args.keywords != nullptr ? args.keywords->size : 0;
    const bool has_wrong_name = named == 1 && !(*args.keywords)[0].as<Str>().equals("obj");
    if (args.count + named != 1 || has_wrong_name) return raise<TypeError>(cx, "K() takes exactly one argument, obj");
    return make_key(cx, self.comparator, args.values[0]);
}

New<> compare_keys(Context& cx, KeyWrapper& self, Value other, CompareOp op) {
    if (!is<KeyWrapper>(other)) return raise<TypeError>(cx, "other argument must be K instance");
    const Ref<> left = self.object;
    const Ref<> right = other.as<KeyWrapper>().object;
    if (left.empty() || right.empty()) return raise<AttributeError>(cx, "object");
    const Ref<> order = TRY(call(cx, self.comparator, left, right));
    return compare(cx, order, Value::small(0), op);
}

void define_key(TypeBuilder& type) {
    type.writable_field("obj", &KeyWrapper::object);
    type.slots.hash = unhashable;
    type.slots.call = slot<call_key>;
    type.slots.compare = slot<compare_keys>;
}

void define_module(ModuleBuilder& module) {
    module.function("reduce(function, iterable, initial=<absent>, /)", reduce);
    module.function("cmp_to_key(mycmp)", [](Context& cx, Value comparator) { return make_key(cx, comparator, {}); });
}

const BuiltinType<KeyWrapper> key_type{"functools.KeyWrapper", define_key};
const BuiltinModule functools_module{"_functools", define_module};

}  // namespace
}  // namespace skerry::py
