// `__build_class__`, which every `class` statement calls.
#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/frames/frame.hpp"

namespace skerry::py {
namespace {

// A base that is not a class, such as `list[int]`, names with `__mro_entries__` those that are to stand for it. If none
// does, the result is `given` itself.
New<Tuple> resolve_bases(Context& cx, Tuple& given) {
    const Ref<List> bases = TRY(make<List>(cx));
    bool changed = false;
    for (const Value base : given.values()) {
        const Ref<> hook = is<Type>(base) ? Ref<>() : TRY(find_attribute(cx, base, "__mro_entries__"_name));
        if (hook.empty()) {
            TRY(bases->append(cx, base));
            continue;
        }
        const Ref<> entries = TRY(call(cx, hook, given));
        if (!is<Tuple>(entries)) return raise<TypeError>(cx, "__mro_entries__ must return a tuple");
        TRY(bases->extend(cx, entries));
        changed = true;
    }
    if (!changed) return given;
    return to_tuple(cx, bases);
}

// Takes `metaclass` out of the keywords. One that is not a class, such as a function, is used as it is.
New<> find_metaclass(Context& cx, Tuple& bases, Dict* keywords) {
    Ref<> metaclass;
    if (keywords != nullptr) metaclass = TRY(keywords->remove(cx, "metaclass"_name));
    if (metaclass.empty()) metaclass = bases.size == 0 ? type_for<Type> : type_of(bases[0]);
    if (is<Type>(metaclass)) metaclass = TRY(choose_metaclass(cx, metaclass.as<Type>(), bases));
    return metaclass;
}

// The mapping that the class's body runs in.
New<> prepare_namespace(Context& cx, Value metaclass, Str& name, Tuple& bases, Dict* keywords) {
    const Ref<> prepare = TRY(find_attribute(cx, metaclass, "__prepare__"_name));
    if (prepare.empty()) return make<Dict>(cx);
    Value arguments[] = {name, bases};
    Ref<> contents = TRY(call_unpacked(cx, prepare, {arguments, std::ssize(arguments)}, keywords));
    if (type_of(contents).slots.get_item != nullptr) return contents;
    Str& owner = is<Type>(metaclass) ? *metaclass.as<Type>().name : "<metaclass>"_name;
    return raise<TypeError>(cx, "{}.__prepare__() must return a mapping, not {}", owner, type_name(contents));
}

// A body whose methods use `__class__` or `super()` gives its cell, which `type.__new__` should have filled.
Status check_class_cell(Context& cx, Value cell, Str& name, Value made) {
    if (!is<Type>(made) || !is<Cell>(cell)) return ok;
    const Ref<> held = cell.as<Cell>().value;
    if (held == made) return ok;
    if (held.empty()) {
        return raise<RuntimeError>(cx,
                                   "__class__ not set defining {} as {}. Was __classcell__ propagated to type.__new__?",
                                   Repr{name}, Repr{made});
    }
    return raise<TypeError>(cx, "__class__ set to {} defining {} as {}", Repr{held}, Repr{name}, Repr{made});
}

New<> build_class(Context& cx, Function& body, Str& name, Values listed, Keywords keywords) {
    const Ref<Tuple> given = TRY(tuple_from(cx, listed));
    const Ref<Tuple> bases = TRY(resolve_bases(cx, *given));
    const Ref<> metaclass = TRY(find_metaclass(cx, *bases, keywords.dict));
    const Ref<> contents = TRY(prepare_namespace(cx, metaclass, name, *bases, keywords.dict));
    const Ref<> cell = TRY(call_with_namespace(cx, body, contents));
    if (bases != given) TRY(set_item(cx, contents, "__orig_bases__"_name, given));
    Value arguments[] = {name, bases, contents};
    Ref<> made = TRY(call_unpacked(cx, metaclass, {arguments, std::ssize(arguments)}, keywords.dict));
    TRY(check_class_cell(cx, cell, name, made));
    return made;
}

void define_build_class(ModuleBuilder& module) {
    module.function("__build_class__(func, name, /, *bases, **kwargs)", build_class);
}

const BuiltinModule builtins_module{"builtins", define_build_class};

}  // namespace
}  // namespace skerry::py
