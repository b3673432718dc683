// How many cores the process can keep busy: the least of its affinity mask and its cgroup's quota of CPU time.
#pragma once

#include <atomic>
#include <optional>
#include <string>

namespace skerry::interp {

// The tightest quota of the process's cgroup and its ancestors, in cores, rounded up. Both versions of cgroups count.
// Nothing if there is none, or it cannot be read. `root` goes before the name of every file.
std::optional<int> cgroup_quota(const std::string& root = "");

// Reading the quota takes longer than starting an interpreter, so it is left until something depends on it: the size
// of a pool, or whether a thread that has to wait anyway should spin. It is then remembered.
class Cores {
public:
    Cores();

    [[nodiscard]] int count() const {
        const int known = count_.load(std::memory_order_relaxed);
        return known != unread ? known : read_count();
    }
    // Reads nothing, so this is the size of the mask until `count` has been called.
    [[nodiscard]] int estimate() const {
        const int known = count_.load(std::memory_order_relaxed);
        return known != unread ? known : in_mask_;
    }

private:
    static constexpr int unread = 0;

    int read_count() const;

    const int in_mask_;
    mutable std::atomic<int> count_ = unread;  // threads that race to read it store the same
};

}  // namespace skerry::interp
