#include "modules/csp/crossing/registry.hpp"

#include <algorithm>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/core/collection_hooks.hpp"
#include "modules/csp/crossing/census.hpp"

namespace skerry::py::wire {
namespace {

using Entry = Registry::Entry;
using Kind = Registry::Kind;

// References that are released together once the tables are in order, since releasing one may run any code.
using Doomed = std::vector<Ref<>>;

bool can_be_watched(Value value) {
    if (!value.is_object() || value.object().immortal()) return false;
    return type_of(value).has(Type::weakly_referenceable) || is<List>(value) || is<Dict>(value) || is<ByteArray>(value);
}

Kind kind_of(Value object) {
    if (is<Type>(object)) return Kind::type;
    return is<Dict>(object) ? Kind::globals : Kind::marker;
}

bool is_current(const Dependency& dependency) {
    if (dependency.name.empty()) return version_of(dependency.holder.as<Type>()) == dependency.version;
    return dependency.value.saw(dependency.holder.as<Dict>().get_name(*dependency.name));
}

void trace_entry(const Entry& entry, Visitor& visitor) {
    visitor.trace(entry.object);
    for (const auto& [name, binding] : entry.bindings) binding.value.trace(visitor);
    for (const Dependency& dependency : entry.dependencies) {
        visitor.trace(dependency.holder);
        dependency.value.trace(visitor);
    }
}

// A definition is only a cache, and holds claims of its own, even on its class.
void drop_definition(Entry& entry, Doomed& doomed) {
    entry.definition.reset();
    for (Dependency& dependency : entry.dependencies) {
        doomed.push_back(dependency.holder);
        Ref<>& place = doomed.emplace_back();
        place = dependency.value.forget();
    }
    entry.dependencies.clear();
}

void update_claim(Entry& entry) {
    if (!Census::is_in_use(entry.object)) {
        entry.claim.reset();
    } else if (entry.claim == nullptr) {
        entry.claim = std::make_shared<Claim>(entry.identity);
    }
}

}  // namespace

Result<Witness> Witness::of(Context& cx, Value value) {
    Witness made;
    if (can_be_watched(value)) {
        made.held_ = TRY(watch_object(cx, value.object()));
        made.hold_ = Hold::weak;
    } else {
        made.held_ = value;
    }
    return made;
}

bool Witness::saw(Value current) const {
    if (hold_ == Hold::weak) return !current.empty() && held_.as<WeakReference>().get() == current;
    return hold_ == Hold::strong && held_ == current;
}

Ref<> Witness::forget() {
    hold_ = Hold::forgotten;
    return std::exchange(held_, {});
}

bool Registry::Entry::has_current_definition() const {
    return definition != nullptr && std::ranges::all_of(dependencies, is_current);
}

Registry& Registry::of(Context& cx) {
    if (Registry* known = cx.interpreter.attachments.find<Registry>()) return *known;
    cx.interpreter.state<CollectionHooks>().before_full.push_back([](Context& own) { of(own).sweep(own); });
    return cx.interpreter.state<Registry>();
}

Entry& Registry::entry_for(Value object) {
    const auto found = by_address_.find(object.bits());
    if (found == by_address_.end()) {
        Entry& made = add(object, std::make_shared<Claim>(std::make_shared<Identity>()));
        made.is_original = true;
        return made;
    }
    Entry& known = *found->second;
    if (known.claim == nullptr) known.claim = std::make_shared<Claim>(known.identity);
    return known;
}

Entry* Registry::find(const std::shared_ptr<Claim>& claim) {
    const auto found = entries_.find(claim->identity.get());
    if (found == entries_.end()) return nullptr;
    Entry& known = found->second;
    if (known.claim == nullptr) known.claim = claim;
    return &known;
}

Entry& Registry::add(Value object, const std::shared_ptr<Claim>& claim) {
    // Another task may have built the same thing meanwhile. Its copy stays the one that is known.
    if (Entry* known = find(claim)) return *known;
    Entry& entry = entries_[claim->identity.get()];
    entry.object = object;
    entry.kind = kind_of(object);
    entry.identity = claim->identity;
    entry.claim = claim;
    by_address_[object.bits()] = &entry;
    ++additions_;
    return entry;
}

void Registry::sweep(Context& cx) {
    if (is_sweeping_) return;
    is_sweeping_ = true;
    additions_ = 0;
    try {
        forget_stale_values();
        drop_unclaimed(cx);
    } catch (const std::bad_alloc&) {
        // What is left waits for the next sweep.
        additions_before_sweep_ = fewest_additions;
    }
    is_sweeping_ = false;
}

void Registry::forget_stale_values() {
    Doomed doomed;
    for (auto& [identity, entry] : entries_) {
        if (!entry.has_current_definition()) drop_definition(entry, doomed);
        for (auto& [name, binding] : entry.bindings) {
            if (binding.value.saw(entry.object.as<Dict>().get_name(*name))) continue;
            Ref<>& place = doomed.emplace_back();
            place = binding.value.forget();
        }
    }
}

// Takes a census from the entries, gives up the claims on what it finds unused, and drops the entries that no
// interpreter or message claims any longer.
void Registry::drop_unclaimed(Context& cx) {
    // These are destroyed after the census.
    Doomed doomed;
    std::vector<decltype(entries_)::node_type> dropped;
    Census census(cx);
    census.take([&](Visitor& visitor) {
        for (const auto& [identity, entry] : entries_) trace_entry(entry, visitor);
    });
    for (auto& [identity, entry] : entries_) {
        if (!Census::is_in_use(entry.object)) drop_definition(entry, doomed);
    }
    for (const Kind kind : {Kind::globals, Kind::type, Kind::marker}) settle_claims(census, kind);
    for (auto next = entries_.begin(); next != entries_.end();) {
        const auto place = next++;
        if (place->first->claims > 0) continue;
        auto& node = dropped.emplace_back();
        by_address_.erase(place->second.object.bits());
        node = entries_.extract(place);
    }
    plan_next_sweep(census.size());
}

// All the claims of one kind are settled before any of them is kept, so that none is in use on its own account.
void Registry::settle_claims(Census& census, Kind kind) {
    for (auto& [identity, entry] : entries_) {
        if (entry.kind == kind) update_claim(entry);
    }
    for (const auto& [identity, entry] : entries_) {
        if (entry.kind == kind && identity->claims > 0) census.use(entry.object);
    }
}

// The wait grows with the work of a sweep, to keep the total linear. Entries that only await another interpreter's
// sweep count for little, or two interpreters would each wait longer because the other had.
void Registry::plan_next_sweep(Size objects_seen) {
    constexpr Size awaiting_per_addition = 4;
    constexpr Size objects_per_addition = 64;
    constexpr Size most_for_objects = 4096;
    const Size used = std::ranges::count_if(entries_, [](const auto& each) { return each.second.claim != nullptr; });
    const Size awaiting = std::ssize(entries_) - used;
    const Size for_objects = smaller(objects_seen / objects_per_addition, most_for_objects);
    additions_before_sweep_ = fewest_additions + used / 2 + awaiting / awaiting_per_addition + for_objects;
}

void tidy_after_crossings(Context& cx) {
    if (Registry* registry = cx.interpreter.attachments.find<Registry>()) registry->sweep_if_due(cx);
    take_back_loans(cx);
}

}  // namespace skerry::py::wire
