// `gc`: the controls of the interpreter's cycle collector, and views of what it tracks.
#include "eval/object/core/collection_hooks.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr int oldest_generation = Collector::generation_count - 1;

enum DebugFlag : std::uint8_t {
    DEBUG_STATS = 1,
    DEBUG_COLLECTABLE = 2,
    DEBUG_UNCOLLECTABLE = 4,
    DEBUG_SAVEALL = 32,
    DEBUG_LEAK = DEBUG_COLLECTABLE | DEBUG_UNCOLLECTABLE | DEBUG_SAVEALL
};

Status check_generation(Context& cx, int generation) {
    if (generation < 0 || generation > oldest_generation) return raise<ValueError>(cx, "invalid generation");
    return ok;
}

Result<Size> collect_now(Context& cx, int generation) {
    TRY(check_generation(cx, generation));
    const Size found = collect(cx, generation);
    const bool was_full = generation == oldest_generation;
    if (was_full && cx.heap.may_hold_surplus()) cx.heap.tidy();
    return found;
}

// A tuple of that field, from the youngest generation to the oldest.
template <auto field>
New<> of_each_generation(Context& cx) {
    const auto& [young, middle, old] = cx.interpreter.collector.generations;
    return pack(cx, young.*field, middle.*field, old.*field);
}

void set_thresholds(Context& cx, int for_young, Optional<Size> for_middle, Optional<Size> for_old) {
    auto& [young, middle, old] = cx.interpreter.collector.generations;
    young.threshold = for_young;
    if (for_middle.given) middle.threshold = for_middle.value;
    if (for_old.given) old.threshold = for_old.value;
}

New<> statistics_of(Context& cx, const Collector::Generation& generation) {
    const Ref<Tuple> pairs = TRY(pack(cx, pack(cx, "collections", generation.collections),
                                      pack(cx, "collected", generation.collected), pack(cx, "uncollectable", 0)));
    return call(cx, type_for<Dict>, pairs);
}

New<> all_statistics(Context& cx) {
    Ref<List> all = TRY(make<List>(cx));
    for (const Collector::Generation& generation : cx.interpreter.collector.generations) {
        const Ref<> statistics = TRY(statistics_of(cx, generation));
        TRY(all->append(cx, statistics));
    }
    return all;
}

struct Debugging {
    int flags = 0;
    Ref<List> garbage;  // gc.garbage
};

New<List> garbage_list(Context& cx) {
    Ref<List>& garbage = cx.interpreter.state<Debugging>().garbage;
    if (garbage.empty()) garbage = TRY(make<List>(cx));
    return garbage;
}

void save_garbage(Context& cx, Object& object) {
    New<List> garbage = garbage_list(cx);
    if (garbage.failed() || garbage.take()->append(cx, object).failed()) report_unraisable(cx, none);
}

// DEBUG_UNCOLLECTABLE asks for nothing, since no cycle is uncollectable.
Status set_debug_flags(Context& cx, int flags) {
    if ((flags & (DEBUG_STATS | DEBUG_COLLECTABLE)) != 0)
        return raise<NotImplementedError>(cx, "the collector prints no reports; only DEBUG_SAVEALL is supported");
    cx.interpreter.state<Debugging>().flags = flags;
    cx.interpreter.state<CollectionHooks>().save_garbage = (flags & DEBUG_SAVEALL) != 0 ? save_garbage : nullptr;
    return ok;
}

Size count_frozen(Context& cx) {
    Size count = 0;
    const CollectorLink& frozen = cx.interpreter.collector.frozen;
    for (const CollectorLink* link = frozen.next; link != &frozen; link = link->next) ++count;
    return count;
}

// A tuple that native code is still filling must not be seen.
bool is_presentable(Object& object) {
    if (!is<Tuple>(object)) return true;
    for (const Value item : static_cast<Tuple&>(object).values()) {
        if (item.empty()) return false;
    }
    return true;
}

New<List> all_objects(Context& cx, Optional<int> only) {
    const int first = only.value_or(0);
    const int last = only.value_or(oldest_generation);
    TRY(check_generation(cx, first));
    Ref<List> found = TRY(make<List>(cx));
    for (int generation = first; generation <= last; ++generation) {
        CollectorLink& objects = cx.interpreter.collector.generations[generation].objects;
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

// A visitor is not shown the values that are held directly, such as small ints.
Status append_unboxed_items(Context& cx, Value holder, List& found) {
    const auto offer = [&](Value item) { return item.empty() || item.is_object() ? ok : found.append(cx, item); };
    if (const Tuple* tuple = cast<Tuple>(holder)) {
        for (const Value item : tuple->values()) TRY(offer(item));
    } else if (const List* list = cast<List>(holder)) {
        for (const Value item : list->items) TRY(offer(item));
    } else if (Dict* dict = cast<Dict>(holder)) {
        for (Size position = 0; const Dict::Entry* entry = dict->next(position);) {
            TRY(offer(entry->key));
            TRY(offer(entry->value));
        }
    }
    return ok;
}

New<> referents(Context& cx, Values holders) {
    Ref<List> found = TRY(make<List>(cx));
    bool failed = false;
    for (const Value holder : holders) {
        // The dict of a class is not to be changed behind its back.
        if (is<Type>(holder)) continue;
        for_each_referent(holder, [&](Object& referent) {
            // What is immortal is shared by all interpreters, so only what cannot be changed is handed out.
            const bool may_show = !referent.immortal() || is<Str>(referent) || is<Bytes>(referent);
            if (!failed && may_show) failed = found->append(cx, referent).failed();
        });
        if (failed) return Raised{};
        TRY(append_unboxed_items(cx, holder, *found));
    }
    return found;
}

bool refers_to_any(Value holder, Values targets) {
    bool refers = false;
    for_each_referent(holder, [&](Object& referent) {
        for (const Value target : targets) refers = refers || target == referent;
    });
    return refers;
}

New<> referrers(Context& cx, Values targets) {
    Ref<List> found = TRY(make<List>(cx));
    const Ref<List> all = TRY(all_objects(cx, {}));
    for (const Value holder : all->items) {
        if (holder != found && refers_to_any(holder, targets)) TRY(found->append(cx, holder));
    }
    return found;
}

template <Object::Flag mark>
bool has_mark(Context& /*cx*/, Value value) {
    return value.is_object() && (value.object().marks & mark) != 0;
}

Status add_lists(Context& cx, Module& module) {
    const Ref<List> garbage = TRY(garbage_list(cx));
    TRY(module.dict().set(cx, "garbage"_name, garbage));
    const Ref<List> callbacks = TRY(make<List>(cx));
    cx.interpreter.collector.callbacks = callbacks;
    return module.dict().set(cx, "callbacks"_name, callbacks);
}

void define_module(ModuleBuilder& module) {
    module.on_import(add_lists);
    SKERRY_CONSTANTS(module, DEBUG_STATS, DEBUG_COLLECTABLE, DEBUG_UNCOLLECTABLE, DEBUG_SAVEALL, DEBUG_LEAK);
    module.function("collect(generation=2)", collect_now);
    module.function("enable()", [](Context& cx) { cx.interpreter.collector.enabled = true; });
    module.function("disable()", [](Context& cx) { cx.interpreter.collector.enabled = false; });
    module.function("isenabled()", [](Context& cx) { return cx.interpreter.collector.enabled; });
    module.function("get_count()", of_each_generation<&Collector::Generation::count>);
    module.function("get_threshold()", of_each_generation<&Collector::Generation::threshold>);
    module.function("set_threshold(threshold0, threshold1=None, threshold2=None, /)", set_thresholds);
    module.function("get_stats()", all_statistics);
    module.function("get_debug()", [](Context& cx) { return cx.interpreter.state<Debugging>().flags; });
    module.function("set_debug(flags, /)", set_debug_flags);
    module.function("freeze()", freeze_objects);
    module.function("unfreeze()", unfreeze_objects);
    module.function("get_freeze_count()", count_frozen);
    module.function("get_objects(generation=None)", all_objects);
    module.function("get_referents(*objs)", referents);
    module.function("get_referrers(*objs)", referrers);
    module.function("is_tracked(obj, /)", has_mark<Object::tracked>);
    module.function("is_finalized(obj, /)", has_mark<Object::finalized>);
}

const BuiltinModule gc_module{"gc", define_module};

}  // namespace
}  // namespace skerry::py
