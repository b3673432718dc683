// operator.itemgetter, attrgetter and methodcaller. One struct serves all three, and so do its repr and its pickle.
#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Getter : Object {
    void visit(Visitor& visit) { visit(arguments, keywords, paths); }

    Ref<Tuple> arguments;  // as they were given
    Ref<Dict> keywords;    // of a methodcaller; may be empty
    Ref<Tuple> paths;      // of an attrgetter: each argument as a tuple of interned names
};
struct ItemGetter;
struct AttributeGetter;
struct MethodCaller;

New<Getter> make_getter(Context& cx, Type& type, Values arguments) {
    if (arguments.empty()) return raise<TypeError>(cx, "{} expected 1 argument, got 0", *type.name);
    Ref<Getter> made = TRY(make_as<Getter>(cx, type));
    made->arguments = TRY(tuple_from(cx, arguments));
    return made;
}

New<Tuple> split_path(Context& cx, Value dotted) {
    if (!is<Str>(dotted)) return raise<TypeError>(cx, "attribute name must be a string");
    const Ref<> plain = TRY(intern(cx, dotted.as<Str>()));  // an exact str, so `split` is the built-in one
    const Ref<> names = TRY(call_method(cx, plain, "split"_name, "."_name));
    Ref<Tuple> path = TRY(to_tuple(cx, names));
    for (Ref<>& part : *path) part = TRY(intern(cx, part.as<Str>()));
    return path;
}

New<> make_attribute_getter(Context& cx, Type& type, Values names) {
    Ref<Getter> made = TRY(make_getter(cx, type, names));
    const Ref<List> paths = TRY(make<List>(cx));
    for (const Value name : names) {
        const Ref<Tuple> path = TRY(split_path(cx, name));
        TRY(paths->append(cx, path));
    }
    made->paths = TRY(to_tuple(cx, paths));
    return made;
}

New<> make_method_caller(Context& cx, Type& type, Values arguments, Keywords keywords) {
    if (arguments.empty()) return raise<TypeError>(cx, "methodcaller needs at least one argument, the method name");
    if (!is<Str>(arguments[0])) return raise<TypeError>(cx, "method name must be a string");
    Ref<Getter> made = TRY(make_getter(cx, type, arguments));
    made->keywords = keywords.dict;
    return made;
}

Result<Value> only_argument(Context& cx, Value self, const Args& args) {
    TRY(refuse_keywords(cx, args, *type_of(self).name));
    if (args.count == 1) return args.values[0];
    return raise<TypeError>(cx, "{} expected 1 argument, got {}", *type_of(self).name, args.count);
}

New<> follow_path(Context& cx, Value start, Value path) {
    Ref<> object = start;
    for (const Value name : path.as<Tuple>()) object = TRY(get_attribute(cx, object, name.as<Str>()));
    return object;
}

// One key gives its result, and several give a tuple.
template <Ref<Tuple> Getter::*keys, BinarySlot get>
New<> call_getter(Context& cx, Value self, const Args& args) {
    const Value subject = TRY(only_argument(cx, self, args));
    const Tuple& wanted = *(self.as<Getter>().*keys);
    if (wanted.size == 1) return get(cx, subject, wanted[0]);
    Ref<Tuple> results = TRY(allocate_tuple(cx, wanted.size));
    for (Size index = 0; index < wanted.size; ++index) (*results)[index] = TRY(get(cx, subject, wanted[index]));
    return results;
}

New<> call_method_caller(Context& cx, Value self, const Args& args) {
    const auto& caller = self.as<Getter>();
    const Value subject = TRY(only_argument(cx, self, args));
    Str& name = (*caller.arguments)[0].as<Str>();
    const Ref<> method = TRY(get_attribute(cx, subject, name));
    return call_unpacked(cx, method, caller.arguments->values().after(1), caller.keywords.get());
}

New<Str> represent(Context& cx, Getter& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return format_str(cx, "{}(...)", *self.type);
    return represent_call(cx, *self.type->display_name, self.arguments->values(), self.keywords.get());
}

New<> reduce(Context& cx, Getter& self) {
    if (self.keywords.empty()) return pack(cx, self.type, self.arguments);
    // A pickle passes no keywords to what it calls, so a partial carries them.
    const Ref<> partial = TRY(import_attribute(cx, "functools", "partial"));
    const Ref<Tuple> bound = TRY(pack(cx, self.type, (*self.arguments)[0]));
    const Ref<> maker = TRY(call_unpacked(cx, partial, bound->values(), self.keywords.get()));
    return pack(cx, maker, tuple_from(cx, self.arguments->values().after(1)));
}

void define_getter(TypeBuilder& type, decltype(Slots::call) call_slot) {
    type.slots.call = call_slot;
    type.slots.repr = slot<represent>;
    type.method("__reduce__()", reduce);
}

void define_item_getter(TypeBuilder& type) {
    type.constructor("(*items)", make_getter);
    define_getter(type, call_getter<&Getter::arguments, get_item>);
}

void define_attribute_getter(TypeBuilder& type) {
    type.constructor("(*attrs)", make_attribute_getter);
    define_getter(type, call_getter<&Getter::paths, follow_path>);
}

void define_method_caller(TypeBuilder& type) {
    type.constructor("(*args, **kwargs)", make_method_caller);
    define_getter(type, call_method_caller);
}

void define_module(ModuleBuilder& module) { module.add_types<ItemGetter, AttributeGetter, MethodCaller>(); }

const BuiltinType<ItemGetter, Getter> item_getter_type{"operator.itemgetter", define_item_getter};
const BuiltinType<AttributeGetter, Getter> attribute_getter_type{"operator.attrgetter", define_attribute_getter};
const BuiltinType<MethodCaller, Getter> method_caller_type{"operator.methodcaller", define_method_caller};
const BuiltinModule operator_module{"_operator", define_module};

}  // namespace
}  // namespace skerry::py
