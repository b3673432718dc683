#include "channels/cycles.hpp"

#include <array>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "channels/channel.hpp"

namespace skerry::channels {
namespace {

constexpr std::size_t shard_count = 16;
constexpr std::size_t few_carriers = 64;

// The carriers are spread by their holders, so that traffic on one channel seldom meets another's lock.
struct alignas(interp::cache_line) Shard {
    std::mutex mutex;  // guards the rest. Nothing is destroyed under it.
    interp::LinkedList<Parcel> carriers;
    std::atomic<std::size_t> count = 0;  // read without the lock only to decide when to search
    std::size_t most_before_search = few_carriers;
};

// A channel belongs to no Runtime, and a cycle may span several, so this is the process's.
constinit std::array<Shard, shard_count> shards;

Shard& shard_of(const Channel* holder) {
    constexpr std::size_t prime = 251;  // channels are aligned, so the low bits say nothing
    return shards[reinterpret_cast<std::uintptr_t>(holder) % prime % shard_count];
}

std::size_t count_carriers() {
    std::size_t total = 0;
    for (const Shard& shard : shards) total += shard.count.load(std::memory_order_relaxed);
    return total;
}

std::array<std::unique_lock<std::mutex>, shard_count> lock_all_shards() {
    std::array<std::unique_lock<std::mutex>, shard_count> locks;
    for (std::size_t index = 0; index < shard_count; ++index) locks[index] = std::unique_lock(shards[index].mutex);
    return locks;
}

// Needs the lock of every shard. No carrier can come or go then, so a channel that has no outside reference gains none.
class Search {
public:
    // Takes from the carriers in unused channels all the channels that they hold.
    void run(std::vector<std::shared_ptr<void>>& doomed) {
        for (Shard& shard : shards) add_all(shard.carriers);
        for (auto& [channel, node] : nodes_) {
            if (node.is_held_from_outside()) reach_from(node);
        }
        for (auto& [channel, node] : nodes_) {
            if (node.is_in_use) continue;
            for (Parcel* parcel : node.carriers) take_channels(*parcel, doomed);
        }
    }

private:
    struct Node {
        // A channel that no carrier holds has not had its references read, but must have some.
        [[nodiscard]] bool is_held_from_outside() const {
            return inside_references == 0 || references > inside_references;
        }

        std::vector<Parcel*> carriers;  // that it holds
        long references = 0;
        long inside_references = 0;
        bool is_in_use = false;
    };

    static void take_channels(Parcel& parcel, std::vector<std::shared_ptr<void>>& doomed) {
        for (const std::size_t place : parcel.channel_places) doomed.push_back(std::move(parcel.attachments[place]));
    }

    void add_all(const interp::LinkedList<Parcel>& carriers) {
        for (Parcel* parcel = carriers.first(); parcel != nullptr; parcel = carriers.after(*parcel)) add(*parcel);
    }

    void add(Parcel& parcel) {
        nodes_[parcel.holder].carriers.push_back(&parcel);
        for (const std::size_t place : parcel.channel_places) {
            const Channel* held = counted_channel(parcel.attachments[place]);
            if (held == nullptr) continue;
            Node& node = nodes_[held];
            node.references = parcel.attachments[place].use_count();
            ++node.inside_references;
        }
    }

    void reach_from(Node& root) {
        work_.push_back(&root);
        while (!work_.empty()) {
            Node& node = *work_.back();
            work_.pop_back();
            if (node.is_in_use) continue;
            node.is_in_use = true;
            for (const Parcel* parcel : node.carriers) follow_channels(*parcel);
        }
    }

    void follow_channels(const Parcel& parcel) {
        for (const std::size_t place : parcel.channel_places) {
            const auto* held = static_cast<const Channel*>(parcel.attachments[place].get());
            const auto found = nodes_.find(held);
            if (found != nodes_.end()) work_.push_back(&found->second);
        }
    }

    std::unordered_map<const Channel*, Node> nodes_;
    std::vector<Node*> work_;
};

void break_cycles() {
    std::vector<std::shared_ptr<void>> doomed;  // first, so that it goes after the locks
    const auto locks = lock_all_shards();
    try {
        Search().run(doomed);
    } catch (const std::bad_alloc&) {
        return;  // a later search finds the rest
    }
}

}  // namespace

const Channel* counted_channel(const std::shared_ptr<void>& pointer) {
    const auto* channel = static_cast<const Channel*>(pointer.get());
    if (channel == nullptr) return nullptr;
    const std::weak_ptr<const Channel> owner = channel->weak_from_this();
    const bool is_same_owner = !owner.owner_before(pointer) && !pointer.owner_before(owner);
    return is_same_owner ? channel : nullptr;
}

void survey_carriers(const std::function<void(const Channel* holder, const Channel& held)>& show,
                     const std::function<void()>& at_rest) {
    const auto locks = lock_all_shards();
    for (const Shard& shard : shards) {
        for (const Parcel* parcel = shard.carriers.first(); parcel != nullptr; parcel = shard.carriers.after(*parcel)) {
            for (const std::size_t place : parcel->channel_places) {
                if (const Channel* held = counted_channel(parcel->attachments[place])) show(parcel->holder, *held);
            }
        }
    }
    at_rest();
}

void list_carrier(Parcel& parcel, const Channel& holder) {
    if (holder.capacity() == 0) return;
    Shard& shard = shard_of(&holder);
    std::unique_lock lock(shard.mutex);
    parcel.holder = &holder;
    shard.carriers.insert(parcel);
    const std::size_t count = shard.count.load(std::memory_order_relaxed) + 1;
    shard.count.store(count, std::memory_order_relaxed);
    if (count <= shard.most_before_search) return;
    shard.most_before_search = SIZE_MAX;  // no other thread need search as well
    lock.unlock();
    free_cycles();
}

void forget_carrier(Parcel& parcel) {
    Shard& shard = shard_of(parcel.holder);
    const std::lock_guard lock(shard.mutex);
    shard.carriers.remove(parcel);
    const std::size_t count = shard.count.load(std::memory_order_relaxed) - 1;
    shard.count.store(count, std::memory_order_relaxed);
}

void free_cycles() {
    if (count_carriers() == 0) return;
    break_cycles();
    const std::size_t share = count_carriers() / shard_count;
    for (Shard& shard : shards) {
        const std::lock_guard lock(shard.mutex);
        shard.most_before_search = 2 * shard.count.load(std::memory_order_relaxed) + share + few_carriers;
    }
}

void free_cycles_if_few() {
    if (count_carriers() <= few_carriers) free_cycles();
}

}  // namespace skerry::channels
