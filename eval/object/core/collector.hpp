// The cycle collector of one interpreter. Reference counts free nearly everything; this finds the groups of containers
// that only refer to each other. It runs at safe points and never inside an allocation, so native code may leave an
// object half built for as long as it calls no Python code. An allocation that meets the memory limit may look
// at the objects, though, so whatever can be destroyed must also be fit to visit.
#pragma once

#include "eval/object/core/value.hpp"
#include "interp/memory/heap.hpp"

namespace skerry::py {

// Lies just before every object whose type can hold references.
struct CollectorLink {
    CollectorLink* previous;
    CollectorLink* next;

    static CollectorLink& of(Object& object) { return reinterpret_cast<CollectorLink*>(&object)[-1]; }
    Object& object() { return *reinterpret_cast<Object*>(this + 1); }
};

// A struct that holds Refs to arbitrary objects lists them once, and the collector uses that both to trace and to
// break cycles:   void visit(Visitor& visit) { visit(key); visit(value); }
// After a cycle is broken no Python code sees the object again, but its destructor must cope with empty Refs.
class Visitor {
public:
    using Callback = void (*)(Object& referent, void* argument);

    Visitor() = default;  // breaks cycles
    Visitor(Callback callback, void* argument) : callback_(callback), argument_(argument) {}

    [[nodiscard]] bool clearing() const { return callback_ == nullptr; }
    void operator()(Ref<>& reference) {
        if (clearing()) {
            reference.reset();
        } else {
            trace(reference);
        }
    }
    template <class... More>
    void operator()(Ref<>& first, Ref<>& second, More&... more) {
        (*this)(first);
        (*this)(second, more...);
    }
    // For an owned reference that must stay in place until its holder is destroyed.
    void trace(Value value) {
        if (!clearing() && value.is_object()) callback_(value.object(), argument_);
    }

private:
    Callback callback_ = nullptr;
    void* argument_ = nullptr;
};

class Collector {
public:
    static constexpr int generation_count = 3;
    static constexpr Size default_young_threshold = 5000;
    struct Generation {
        CollectorLink objects{&objects, &objects};
        Size count = 0;  // the youngest counts allocations less releases; the others, collections of the one before
        Size threshold = 10;
        Size collections = 0;
        Size collected = 0;
    };

    Collector() { generations[0].threshold = default_young_threshold; }
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;

    void track(Object& object) {
        CollectorLink& head = generations[0].objects;
        CollectorLink& link = CollectorLink::of(object);
        CollectorLink* const last = std::exchange(head.previous, &link);
        link = {last, &head};
        last->next = &link;
        object.marks |= Object::tracked;
    }
    static void untrack(Object& object) {
        if ((object.marks & Object::tracked) == 0) return;
        object.marks &= ~Object::tracked;
        const CollectorLink link = CollectorLink::of(object);
        link.previous->next = link.next;
        link.next->previous = link.previous;
    }

    Generation generations[generation_count];
    CollectorLink frozen{&frozen, &frozen};  // never collected
    Size oldest_size = 0;                    // after the last full collection
    Size oldest_growth = 0;
    // For pacing.cpp, which decides when to collect.
    std::size_t settled_bytes = 0;         // what the heap used after the last full collection
    std::int64_t next_outflow_answer = 0;  // an Instant
    std::uint64_t vain_surveys = 0;        // since then, how often the limit was met and no garbage would have helped
    Ref<List> callbacks;                   // gc.callbacks, once `gc` is imported
    bool was_fruitful = true;              // the last full collection
    bool enabled = true;
    bool collecting = false;
    bool is_paced_by_bytes = false;  // the collection that is running
};

// Collects this generation and the younger ones. Returns how many objects were unreachable.
Size collect(Context& cx, int generation = Collector::generation_count - 1);
// Answers Request::collect: collects the generations that are over their thresholds, and sees to the signs of the heap.
void collect_if_due(Context& cx);
extern const interp::Heap::Keeper heap_keeper;
// gc.freeze and gc.unfreeze.
void freeze_objects(Context& cx);
void unfreeze_objects(Context& cx);
// Breaks the references of every tracked object, reachable or not. For an interpreter whose Python code has stopped.
void clear_all_objects(Context& cx);

}  // namespace skerry::py
