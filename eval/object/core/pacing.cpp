// When to collect. Counts of objects set the usual pace. A few objects can hold much memory, so bytes set another: a
// full collection is due when the heap has doubled, or has used half the room that was left under its limit.
//
// That cannot foresee a request for which only garbage leaves no room, and an allocation may not collect. So it weighs
// the garbage, the heap grants that much on credit, and the next safe point collects.
#include "eval/object/core/pacing.hpp"

#include <algorithm>
#include <bit>

#include "channels/cycles.hpp"
#include "eval/object/prelude.hpp"
#include "interp/clock.hpp"

namespace skerry::py {
namespace {

using interp::Heap;

constexpr int oldest = Collector::generation_count - 1;
// Growth by less than this for each tracked object is left to the counts, which then come due about as soon.
constexpr std::size_t bytes_for_each_object = 256;
// Close to the limit, collections come no more often than this fraction of it is allocated.
constexpr std::size_t least_fraction_of_limit = 64;

bool is_automatic(const Collector& collector) { return collector.enabled && collector.generations[0].threshold != 0; }

// Roughly.
std::size_t count_tracked(const Collector& collector) {
    const Collector::Generation& young = collector.generations[0];
    const Size middle = collector.generations[1].count * larger(young.threshold, 0);
    return collector.oldest_size + collector.oldest_growth + middle + young.count;
}

std::size_t growth_worth_collecting(const Collector& collector) {
    const std::size_t by_objects = count_tracked(collector) * bytes_for_each_object;
    return std::max({Heap::first_watermark, collector.settled_bytes, by_objects});
}

void set_watermark(Heap& heap, std::size_t growth) {
    const std::size_t by_limit = std::max(heap.room() / 2, heap.limit() / least_fraction_of_limit);
    heap.set_watermark(heap.used() + std::min(growth, by_limit));
}

// The watermark was set when there were fewer objects, and perhaps more room.
bool is_due_by_growth(const Collector& collector, Heap& heap) {
    const std::size_t growth = heap.used() - std::min(heap.used(), collector.settled_bytes);
    const std::size_t enough = growth_worth_collecting(collector);
    if (is_automatic(collector) && (growth >= enough || growth >= heap.room())) return true;
    set_watermark(heap, growth < enough ? enough - growth : enough);
    return false;
}

// Channels in garbage may hold what has flowed out. Most of it is simply received, and sharing a buffer takes no time
// however large it is, so these collections get only a small share of the time.
void answer_outflow(Context& cx) {
    constexpr interp::Duration rest_for_each_unit_of_work = 100;
    channels::free_cycles_if_few();
    Collector& collector = cx.interpreter.collector;
    const interp::Instant start = interp::now();
    if (start < collector.next_outflow_answer) return;
    collect(cx, oldest);
    collector.next_outflow_answer = start + (interp::now() - start) * rest_for_each_unit_of_work;
}

void collect_by_counts(Context& cx) {
    const Collector& collector = cx.interpreter.collector;
    const auto is_due = [&](int index) {
        return collector.generations[index].count > collector.generations[index].threshold;
    };
    if (!is_due(0) && !interp::stress::collects()) return;
    // A full collection waits for the heap to grow by half, which keeps the total work linear. While collections find
    // hardly anything, it waits for the heap to double.
    const Size enough = collector.oldest_size / (collector.was_fruitful ? 2 : 1);
    if (is_due(oldest) && collector.oldest_growth > enough) {
        collect(cx, oldest);
    } else {
        collect(cx, is_due(1) ? 1 : 0);
    }
}

void notice(void* client) {
    const auto& interpreter = *static_cast<ObjectSpace*>(client);
    if (interpreter.python_stopped || interpreter.current == nullptr) return;
    interpreter.current->breaker.set(interp::Request::collect);
}

// A program that stays at its limit must not walk a large heap at each failure, so it does so ever more rarely.
bool is_worth_surveying(const Collector& collector, std::size_t wanted) {
    constexpr std::uint64_t free_tries = 8;
    if (collector.vain_surveys <= free_tries || std::has_single_bit(collector.vain_surveys)) return true;
    return wanted >= count_tracked(collector) * sizeof(Value);
}

std::size_t find_garbage(void* client, std::size_t wanted) {
    auto& interpreter = *static_cast<ObjectSpace*>(client);
    Collector& collector = interpreter.collector;
    if (interpreter.python_stopped || collector.collecting) return 0;
    ++collector.vain_surveys;
    if (!is_worth_surveying(collector, wanted)) return 0;
    channels::free_cycles();
    return is_automatic(collector) ? weigh_garbage(collector) : 0;
}

}  // namespace

constinit const Heap::Keeper heap_keeper{notice, find_garbage};

void pace_after_full_collection(Context& cx, Size found) {
    Collector& collector = cx.interpreter.collector;
    Heap& heap = cx.heap;
    // Small blocks count until their pages are given up, and the watermark must not rise on what is free.
    const bool is_by_bytes = std::exchange(collector.is_paced_by_bytes, false);
    if (is_by_bytes && found > 0) heap.trim();
    heap.take_sign(Heap::grown);
    heap.take_sign(Heap::overfull);
    heap.end_credit();
    collector.settled_bytes = heap.used();
    if (found > 0) collector.vain_surveys = 0;
    set_watermark(heap, growth_worth_collecting(collector));
}

void collect_if_due(Context& cx) {
    Collector& collector = cx.interpreter.collector;
    Heap& heap = cx.heap;
    // The signs keep until the collection that is running has ended.
    if (collector.collecting) return;
    const bool is_overfull = heap.take_sign(Heap::overfull);
    const bool has_grown = heap.take_sign(Heap::grown) && is_due_by_growth(collector, heap);
    const bool has_flowed_out = heap.take_sign(Heap::flowed_out);
    if (is_overfull || has_grown) {
        collector.is_paced_by_bytes = true;
        collect(cx, oldest);
    } else if (is_automatic(collector)) {
        if (has_flowed_out) answer_outflow(cx);
        collect_by_counts(cx);
    }
    if (heap.take_sign(Heap::shrunk) && interp::now() >= heap.next_tidy()) {
        heap.tidy();
        collector.settled_bytes = std::min(collector.settled_bytes, heap.used());
        set_watermark(heap, 0);  // so that the next growth is judged afresh
    }
}

}  // namespace skerry::py
