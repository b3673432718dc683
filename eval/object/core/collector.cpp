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

// Leaves the garbage marked, and every `previous` in disorder.
void mark_garbage(CollectorLink& objects) {
    for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
        link->object().marks |= Object::collector_mark;
        outside_count(*link) = link->object().immortal() ? INTPTR_MAX : link->object().count;
    }
    Visitor subtract(
        [](Object& referent, void*) {
            if (is_candidate(referent)) --outside_count(CollectorLink::of(referent));
        },
        nullptr);
    for (CollectorLink* link = objects.next; link != &objects; link = link->next)
        visit_object(link->object(), subtract);

    CollectorLink* work = nullptr;
    Visitor reach(
        [](Object& referent, void* list) {
            if (!is_candidate(referent)) return;
            referent.marks &= ~Object::collector_mark;
            CollectorLink& link = CollectorLink::of(referent);
            link.previous = std::exchange(*static_cast<CollectorLink**>(list), &link);
        },
        static_cast<void*>(&work));
    for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
        if (is_candidate(link->object()) && outside_count(*link) > 0) reach.trace(link->object());
        while (work != nullptr) visit_object(std::exchange(work, work->previous)->object(), reach);
    }
}

// Empties `objects` into the other two lists. The garbage keeps its mark. Returns how many were reachable.
Size separate(CollectorLink& objects, CollectorLink& reachable, CollectorLink& garbage) {
    mark_garbage(objects);
    Size survivors = 0;
    for (CollectorLink *link = objects.next, *next = nullptr; link != &objects; link = next) {
        next = link->next;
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
    for (CollectorLink* link = objects.next; link != &objects; link = link->next, ++count)
        link->object().marks &= ~Object::collector_mark;
    return count;
}

// Applies `action` to each object, which may free any of them. Those that remain end in `done`.
template <class Action>
void drain(CollectorLink& objects, CollectorLink& done, Action action) {
    while (objects.next != &objects) {
        const Ref<Object> object = objects.next->object();
        move_to(done, *objects.next);
        action(*object);
    }
}

void break_references(Object& object) {
    Visitor breaker;
    visit_object(object, breaker);
}

Size dispose(Context& cx, CollectorLink& garbage, CollectorLink& survivors) {
    // A weak reference that is itself garbage gets no callback, which could otherwise reach the rest.
    WeakCallbacks callbacks;
    bool has_finalizers = false;
    for (CollectorLink* link = garbage.next; link != &garbage; link = link->next) {
        Object& object = link->object();
        if ((object.marks & Object::weakly_referenced) != 0) callbacks.detach_from(cx, object);
        has_finalizers =
            has_finalizers || (object.type->slots.finalize != nullptr && (object.marks & Object::finalized) == 0);
    }
    Size found = unmark(garbage);
    callbacks.run(cx);
    if (has_finalizers) {
        LinkList finalized;
        drain(garbage, finalized, [&](Object& object) { finalize_once(cx, object); });
        found -= separate(finalized, survivors, garbage);
        unmark(garbage);
    }
    drain(garbage, survivors, break_references);
    return found;
}

void tell_callbacks(Context& cx, Str& phase, int generation, Size collected) {
    const Ref<List> callbacks = cx.interpreter.collector.callbacks;
    for (Size index = 0; !callbacks.empty() && index < callbacks->size(); ++index) {
        const Ref<> callback = callbacks->items[index];
        const auto tell = [&]() -> New<> {
            const Ref<Dict> details = TRY(make<Dict>(cx));
            TRY(details->set(cx, "generation"_name, Value::small(generation)));
            TRY(details->set(cx, "collected"_name, Value::small(collected)));
            TRY(details->set(cx, "uncollectable"_name, Value::small(0)));
            return call(cx, callback, phase, details);
        };
        if (tell().failed()) report_unraisable(cx, callback);
    }
}

void run_hooks(Context& cx) {
    const auto* hooks = cx.interpreter.attachments.find<CollectionHooks>();
    if (hooks == nullptr) return;
    // By index, since a finalizer that a hook sets off may add another.
    for (Size index = 0; index < std::ssize(hooks->before_full); ++index) hooks->before_full[index](cx);
}

}  // namespace

Size collect(Context& cx, int generation) {
    Collector& collector = cx.interpreter.collector;
    if (std::exchange(collector.collecting, true)) return 0;
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    tell_callbacks(cx, "start"_name, generation, 0);
    trace_collection(cx, true);
    constexpr int oldest = Collector::generation_count - 1;
    if (generation == oldest) run_hooks(cx);
    LinkList objects, garbage;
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
        collector.was_fruitful = found > survivors / 16;
        channels::free_cycles();
        pace_after_full_collection(cx, found);
    }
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
    for (Collector::Generation& generation : cx.interpreter.collector.generations)
        splice(cx.interpreter.collector.frozen, generation.objects);
}

void unfreeze_objects(Context& cx) {
    splice(cx.interpreter.collector.generations[Collector::generation_count - 1].objects,
           cx.interpreter.collector.frozen);
}

void clear_all_objects(Context& cx) {
    unfreeze_objects(cx);
    LinkList done;
    for (Collector::Generation& generation : cx.interpreter.collector.generations)
        drain(generation.objects, done, break_references);
    splice(cx.interpreter.collector.generations[0].objects, done);
    channels::free_cycles_if_few();
}

}  // namespace skerry::py
