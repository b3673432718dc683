// `gc` and `_weakref`.
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Collector::Generation* generations(Context& cx) { return cx.interpreter.collector.generations; }

Status check_generation(Context& cx, int generation) {
    return generation >= 0 && generation < Collector::generation_count ? ok
                                                                       : raise<ValueError>(cx, "invalid generation");
}

// A tuple that native code is still filling must not be seen.
bool is_presentable(Object& object) {
    for (const Value item : is<Tuple>(object) ? static_cast<Tuple&>(object).values() : Values()) {
        if (item.empty()) return false;
    }
    return true;
}

New<List> all_objects(Context& cx, Optional<int> only) {
    TRY(check_generation(cx, only.value_or(0)));
    Ref<List> found = TRY(make<List>(cx));
    for (int generation = only.value_or(0); generation <= only.value_or(Collector::generation_count - 1);
         ++generation) {
        CollectorLink& objects = generations(cx)[generation].objects;
        for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
            if (found != link->object() && is_presentable(link->object())) TRY(found->append(cx, link->object()));
        }
    }
    return found;
}

// Calls `action(Object&)` for each object that this one refers to.
template <class Action>
void for_each_referent(Value holder, Action action) {
    Visitor visit([](Object& referent, void* erased) { (*static_cast<Action*>(erased))(referent); }, &action);
    if (holder.is_object() && !holder.object().immortal()) visit_object(holder.object(), visit);
}

New<> referents(Context& cx, Values holders) {
    Ref<List> found = TRY(make<List>(cx));
    bool failed = false;
    for (const Value holder : holders) {
        // The dict of a class is not to be changed behind its back.
        for_each_referent(is<Type>(holder) ? Value() : holder, [&](Object& referent) {
            failed = failed || (!referent.immortal() && found->append(cx, referent).failed());
        });
    }
    return failed ? Raised{} : New<>(found);
}

New<> referrers(Context& cx, Values targets) {
    Ref<List> found = TRY(make<List>(cx));
    for (const Ref<List> all = TRY(all_objects(cx, {})); const Value holder : all->items) {
        bool refers = false;
        for_each_referent(holder, [&](Object& referent) {
            for (const Value target : targets) refers = refers || target == referent;
        });
        if (refers && holder != found) TRY(found->append(cx, holder));
    }
    return found;
}

bool has_mark(Value value, Object::Flag mark) { return value.is_object() && (value.object().marks & mark) != 0; }

const BuiltinModule gc_module{
    "gc", [](ModuleBuilder& module) {
        module.on_import([](Context& cx, Module& own) -> Status {
            TRY(own.dict().set(cx, "garbage"_name, TRY(make<List>(cx))));
            return own.dict().set(cx, "callbacks"_name, cx.interpreter.collector.callbacks = TRY(make<List>(cx)));
        });
        module.function("collect(generation=2)", [](Context& cx, int generation) -> Result<Size> {
            TRY(check_generation(cx, generation));
            const Size found = collect(cx, generation);
            const bool was_full = generation == Collector::generation_count - 1;
            if (was_full && cx.heap.may_hold_surplus()) cx.heap.tidy();
            return found;
        });
        module.function("enable()", [](Context& cx) { cx.interpreter.collector.enabled = true; });
        module.function("disable()", [](Context& cx) { cx.interpreter.collector.enabled = false; });
        module.function("isenabled()", [](Context& cx) { return cx.interpreter.collector.enabled; });
        module.function("get_count()", [](Context& cx) {
            return pack(cx, generations(cx)[0].count, generations(cx)[1].count, generations(cx)[2].count);
        });
        module.function("get_threshold()", [](Context& cx) {
            return pack(cx, generations(cx)[0].threshold, generations(cx)[1].threshold, generations(cx)[2].threshold);
        });
        module.function("set_threshold(threshold0, threshold1=None, threshold2=None, /)",
                        [](Context& cx, int young, Optional<Size> middle, Optional<Size> old) {
                            generations(cx)[0].threshold = young;
                            generations(cx)[1].threshold = middle.value_or(generations(cx)[1].threshold);
                            generations(cx)[2].threshold = old.value_or(generations(cx)[2].threshold);
                        });
        module.function("get_stats()", [](Context& cx) -> New<> {
            Ref<List> all = TRY(make<List>(cx));
            for (const Collector::Generation& each : cx.interpreter.collector.generations) {
                TRY(all->append(
                    cx, TRY(call(cx, type_for<Dict>,
                                 TRY(pack(cx, pack(cx, "collections", each.collections),
                                          pack(cx, "collected", each.collected), pack(cx, "uncollectable", 0)))))));
            }
            return all;
        });
        enum : std::uint8_t {
            DEBUG_STATS = 1,
            DEBUG_COLLECTABLE = 2,
            DEBUG_UNCOLLECTABLE = 4,
            DEBUG_SAVEALL = 32,
            DEBUG_LEAK = 38
        };
        SKERRY_CONSTANTS(module, DEBUG_STATS, DEBUG_COLLECTABLE, DEBUG_UNCOLLECTABLE, DEBUG_SAVEALL, DEBUG_LEAK);
        module.function("get_debug()", [](Context&) { return 0; });
        module.function("set_debug(flags, /)", [](Context& cx, int bits) {
            return bits == 0 ? ok : raise<NotImplementedError>(cx, "the collector has no debugging flags");
        });
        module.function("freeze()", freeze_objects);
        module.function("unfreeze()", unfreeze_objects);
        module.function("get_freeze_count()", [](Context& cx) {
            Size count = 0;
            const CollectorLink& frozen = cx.interpreter.collector.frozen;
            for (const CollectorLink* link = frozen.next; link != &frozen; link = link->next) ++count;
            return count;
        });
        module.function("get_objects(generation=None)", all_objects);
        module.function("get_referents(*objs)", referents);
        module.function("get_referrers(*objs)", referrers);
        module.function("is_tracked(obj, /)", [](Context&, Value value) { return has_mark(value, Object::tracked); });
        module.function("is_finalized(obj, /)",
                        [](Context&, Value value) { return has_mark(value, Object::finalized); });
    }};

New<List> references_to(Context& cx, Value object) {
    Ref<List> found = TRY(make<List>(cx));
    for (WeakReference* link = first_weak_reference(cx, object); link != nullptr; link = link->next) {
        if (link->count != 0) TRY(found->append(cx, link));
    }
    return found;
}

const BuiltinModule weakref_module{
    "_weakref", [](ModuleBuilder& module) {
        module.add_types<WeakReference, WeakProxy, CallableWeakProxy>();
        module.alias("ref", "ReferenceType");
        module.function("proxy(object, callback=None, /)", make_weak_proxy);
        module.function("getweakrefs(object, /)", references_to);
        module.function("getweakrefcount(object, /)", [](Context& cx, Value object) -> Result<Size> {
            return TRY(references_to(cx, object))->size();
        });
        module.function("_remove_dead_weakref(dct, key, /)", [](Context& cx, Dict& dict, Value key) -> Status {
            if (const Ref<> found = TRY(dict.get(cx, key));
                is<WeakReference>(found) && found.as<WeakReference>().get().empty())
                TRY(dict.remove(cx, key));
            return ok;
        });
    }};

}  // namespace
}  // namespace skerry::py
