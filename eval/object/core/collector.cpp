// An object is garbage if all its references come from other garbage. So: subtract from each count the references that
// come from inside the set being collected; whatever still has a count is reachable, and so is all that it leads to.
// While this runs, a link's `previous` holds first that count and then the work list.
#include "channels/cycles.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/core/collection_hooks.hpp"
#include "eval/object/core/pacing.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr int oldest = Collector::generation_count - 1;
// A full collection is fruitful if it finds more than one dead object for this many survivors.
constexpr Size survivors_for_each_find = 16;

struct LinkList : CollectorLink {
    LinkList() : CollectorLink{this, this} {}
    LinkList(const LinkList&) = delete;
    LinkList& operator=(const LinkList&) = delete;
};

void append(CollectorLink& list, CollectorLink& link) {
    link.previous = list.previous;
    link.next = &list;
    list.previous->next = &link;
    list.previous = &link;
}

void move_to(CollectorLink& list, CollectorLink& link) {
    link.previous->next = link.next;
    link.next->previous = link.previous;
    append(list, link);
}

void splice(CollectorLink& list, CollectorLink& from) {
    if (from.next == &from) return;
    list.previous->next = from.next;
    from.next->previous = list.previous;
    list.previous = from.previous;
    list.previous->next = &list;
    from = {&from, &from};
}

// Following a list is one cache miss after another, in a heap that is larger than the cache. But objects that were made
// in turn mostly lie in turn, so what is a page further on will soon be wanted.
void prefetch_beyond(const CollectorLink& link) {
    __builtin_prefetch(reinterpret_cast<const char*>(&link) + interp::Heap::page_size, 1);
}

CollectorLink* after(const CollectorLink& link) {
    prefetch_beyond(link);
    return link.next;
}

std::intptr_t& outside_count(CollectorLink& link) { return reinterpret_cast<std::intptr_t&>(link.previous); }
bool is_candidate(const Object& object) { return (object.marks & Object::collector_mark) != 0; }

// A tuple of things that hold no references can be in no cycle.
bool is_inert(Object& object) {
    if (object.type != &type_for<Tuple>) return false;
    for (const Value item : static_cast<Tuple&>(object).values()) {
        if (item.empty() || (item.is_object() && (item.object().marks & Object::tracked) != 0)) return false;
    }
    return true;
}

void discount_reference(Object& referent, void* /*argument*/) {
    if (is_candidate(referent)) --outside_count(CollectorLink::of(referent));
}

// Makes each object a candidate, and notes how many of its references come from outside the list.
void count_outside_references(CollectorLink& objects) {
    for (CollectorLink* link = objects.next; link != &objects; link = after(*link)) {
        link->object().marks |= Object::collector_mark;
        outside_count(*link) = link->object().immortal() ? INTPTR_MAX : link->object().count;
    }
    Visitor subtract(discount_reference, nullptr);
    for (CollectorLink* link = objects.next; link != &objects; link = after(*link)) {
        visit_object(link->object(), subtract);
    }
}

// Overwrites the object's outside count, which no longer matters once it is known to be reachable.
void push_reached(Object& referent, void* work_list) {
    if (!is_candidate(referent)) return;
    referent.marks &= ~Object::collector_mark;
    CollectorLink& link = CollectorLink::of(referent);
    link.previous = std::exchange(*static_cast<CollectorLink**>(work_list), &link);
}

// Leaves the garbage marked, and every `previous` in disorder. The work list runs through the objects themselves, so
// marking needs neither memory nor stack, however deep the structure.
void mark_garbage(CollectorLink& objects) {
    count_outside_references(objects);
    CollectorLink* work = nullptr;
    Visitor reach(push_reached, static_cast<void*>(&work));
    for (CollectorLink* link = objects.next; link != &objects; link = after(*link)) {
        if (is_candidate(link->object()) && outside_count(*link) > 0) reach.trace(link->object());
        while (work != nullptr) {
            Object& reached = work->object();
            work = work->previous;
            visit_object(reached, reach);
        }
    }
}

// Empties `objects` into the other two lists. The garbage keeps its mark. Returns how many were reachable.
Size separate(CollectorLink& objects, CollectorLink& reachable, CollectorLink& garbage) {
    mark_garbage(objects);
    Size survivors = 0;
    CollectorLink* next = nullptr;
    for (CollectorLink* link = objects.next; link != &objects; link = next) {
        next = after(*link);
        if (is_candidate(link->object())) {
            append(garbage, *link);
        } else if (is_inert(link->object())) {
            link->object().marks &= ~Object::tracked;
        } else {
            append(reachable, *link);
            ++survivors;
        }
    }
    objects = {&objects, &objects};
    return survivors;
}

Size unmark(CollectorLink& objects) {
    Size count = 0;
    for (CollectorLink* link = objects.next; link != &objects; link = after(*link)) {
        link->object().marks &= ~Object::collector_mark;
        ++count;
    }
    return count;
}

// Applies `action` to each object, which may free any of them. Those that remain end in `done`.
template <class Action>
void drain(CollectorLink& objects, CollectorLink& done, Action action) {
    while (objects.next != &objects) {
        prefetch_beyond(*objects.next);
        const Ref<Object> object = objects.next->object();
        move_to(done, *objects.next);
        action(*object);
    }
}

void break_references(Object& object) {
    Visitor breaker;
    visit_object(object, breaker);
}

void break_or_save(Context& cx, CollectorLink& garbage, CollectorLink& survivors) {
    const auto* hooks = cx.interpreter.attachments.find<CollectionHooks>();
    const auto save = hooks != nullptr ? hooks->save_garbage : nullptr;
    if (save == nullptr) {
        drain(garbage, survivors, break_references);
    } else {
        drain(garbage, survivors, [&](Object& object) { save(cx, object); });
    }
}

// A weak reference that is itself garbage gets no callback, which could otherwise reach the rest.
void kill_weak_references(Context& cx, Object& garbage, WeakCallbacks& callbacks) {
    if ((garbage.marks & Object::weakly_referenced) != 0) callbacks.detach_from(cx, garbage);
}

// Kills the weak references to the garbage, runs its finalizers, and breaks its cycles. A finalizer may make some of it
// reachable again, so it is searched a second time if any has run. Returns how many objects stayed dead.
Size dispose(Context& cx, CollectorLink& garbage, CollectorLink& survivors) {
    bool has_finalizers = false;
    WeakCallbacks callbacks;
    for (CollectorLink* link = garbage.next; link != &garbage; link = after(*link)) {
        kill_weak_references(cx, link->object(), callbacks);
        if (disposal::awaits_finalizer(link->object())) has_finalizers = true;
    }
    Size found = unmark(garbage);
    callbacks.run(cx);
    if (has_finalizers) {
        LinkList finalized;
        drain(garbage, finalized, [&](Object& object) { finalize_once(cx, object); });
        found -= separate(finalized, survivors, garbage);
        // The finalizers may have made new ones, through which later code would meet an object that is taken apart.
        WeakCallbacks later;
        for (CollectorLink* link = garbage.next; link != &garbage; link = after(*link))
            kill_weak_references(cx, link->object(), later);
        unmark(garbage);
        later.run(cx);
    }
    break_or_save(cx, garbage, survivors);
    return found;
}

New<> tell_callback(Context& cx, Value callback, Str& phase, int generation, Size collected) {
    const Ref<Dict> details = TRY(make<Dict>(cx));
    TRY(details->set(cx, "generation"_name, Value::small(generation)));
    TRY(details->set(cx, "collected"_name, Value::small(collected)));
    TRY(details->set(cx, "uncollectable"_name, Value::small(0)));
    return call(cx, callback, phase, details);
}

void tell_callbacks(Context& cx, Str& phase, int generation, Size collected) {
    const Ref<List> callbacks = cx.interpreter.collector.callbacks;
    if (callbacks.empty()) return;
    for (Size index = 0; index < callbacks->size(); ++index) {
        const Ref<> callback = callbacks->items[index];
        if (tell_callback(cx, callback, phase, generation, collected).failed()) report_unraisable(cx, callback);
    }
}

void run_hooks(Context& cx) {
    const auto* hooks = cx.interpreter.attachments.find<CollectionHooks>();
    if (hooks == nullptr) return;
    // By index, since a finalizer that a hook sets off may add another.
    for (Size index = 0; index < std::ssize(hooks->before_full); ++index) hooks->before_full[index](cx);
}

// The survivors move to the next generation. Returns how many objects were unreachable.
Size collect_generations(Context& cx, int generation) {
    Collector& collector = cx.interpreter.collector;
    LinkList objects;
    LinkList garbage;
    for (int index = generation; index >= 0; --index) {
        splice(objects, collector.generations[index].objects);
        collector.generations[index].count = 0;
    }
    Collector::Generation& next = collector.generations[smaller(generation + 1, oldest)];
    const Size survivors = separate(objects, next.objects, garbage);
    if (generation == oldest) {
        collector.oldest_size = survivors;
        collector.oldest_growth = 0;
    } else {
        ++next.count;
        if (generation == oldest - 1) collector.oldest_growth += survivors;
    }
    const Size found = dispose(cx, garbage, next.objects);
    if (generation == oldest) {
        collector.was_fruitful = found > survivors / survivors_for_each_find;
        channels::free_cycles();
        pace_after_full_collection(cx, found);
    }
    return found;
}

}  // namespace

Size collect(Context& cx, int generation) {
    Collector& collector = cx.interpreter.collector;
    if (collector.collecting) return 0;
    collector.collecting = true;
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    tell_callbacks(cx, "start"_name, generation, 0);
    trace_collection(cx, true);
    if (generation == oldest) run_hooks(cx);
    const Size found = collect_generations(cx, generation);
    ++collector.generations[generation].collections;
    collector.generations[generation].collected += found;
    trace_collection(cx, false);
    tell_callbacks(cx, "stop"_name, generation, found);
    collector.collecting = false;
    return found;
}

void show_garbage(Collector& collector, void (*inspect)(CollectorLink& objects, void* argument), void* argument) {
    // Each object goes back to its own generation, so first note where each of those ends.
    LinkList objects;
    CollectorLink* last[Collector::generation_count];
    for (int index = 0; index < Collector::generation_count; ++index) {
        splice(objects, collector.generations[index].objects);
        last[index] = objects.previous;
    }
    mark_garbage(objects);
    inspect(objects, argument);
    CollectorLink* link = &objects;
    CollectorLink* next = objects.next;
    for (int index = 0; index < Collector::generation_count; ++index) {
        while (link != last[index]) {
            link = next;
            next = link->next;
            link->object().marks &= ~Object::collector_mark;
            append(collector.generations[index].objects, *link);
        }
    }
}

void freeze_objects(Context& cx) {
    Collector& collector = cx.interpreter.collector;
    for (Collector::Generation& generation : collector.generations) splice(collector.frozen, generation.objects);
}

void unfreeze_objects(Context& cx) {
    Collector& collector = cx.interpreter.collector;
    splice(collector.generations[oldest].objects, collector.frozen);
}

void clear_all_objects(Context& cx) {
    unfreeze_objects(cx);
    Collector& collector = cx.interpreter.collector;
    LinkList done;
    for (Collector::Generation& generation : collector.generations) drain(generation.objects, done, break_references);
    splice(collector.generations[0].objects, done);
    channels::free_cycles_if_few();
}

}  // namespace skerry::py
