// `_weakref`: the functions on weak references. The types themselves are built in.
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Leaves out a reference that is itself being freed.
New<List> references_to(Context& cx, Value object) {
    Ref<List> found = TRY(make<List>(cx));
    for (WeakReference* link = first_weak_reference(cx, object); link != nullptr; link = link->next) {
        if (link->count != 0) TRY(found->append(cx, link));
    }
    return found;
}

Result<Size> count_references_to(Context& cx, Value object) {
    const Ref<List> references = TRY(references_to(cx, object));
    return references->size();
}

// For the callbacks of a WeakValueDictionary, where the key may have been given a live value since.
Status remove_if_dead(Context& cx, Dict& dict, Value key) {
    const Ref<> found = TRY(dict.get(cx, key));
    const bool is_dead = is<WeakReference>(found) && found.as<WeakReference>().get().empty();
    if (is_dead) TRY(dict.remove(cx, key));
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.add_types<WeakReference, WeakProxy, CallableWeakProxy>();
    module.alias("ref", "ReferenceType");
    module.function("proxy(object, callback=None, /)", make_weak_proxy);
    module.function("getweakrefs(object, /)", references_to);
    module.function("getweakrefcount(object, /)", count_references_to);
    module.function("_remove_dead_weakref(dct, key, /)", remove_if_dead);
}

const BuiltinModule weakref_module{"_weakref", define_module};

}  // namespace
}  // namespace skerry::py
