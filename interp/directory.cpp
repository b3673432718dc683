#include "interp/directory.hpp"

namespace skerry::interp {

// Dead entries are swept out whenever the table has doubled, which costs a constant time for each entry added.
void Directory::add(const std::string& name, const std::shared_ptr<void>& subject) {
    constexpr std::size_t least_between_sweeps = 16;
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= sweep_at_) {
        std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
        sweep_at_ = 2 * entries_.size() + least_between_sweeps;
    }
    entries_[name] = subject;
}

std::shared_ptr<void> Directory::find(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : found->second.lock();
}

std::vector<std::string> Directory::names() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> living;
    for (const auto& [name, subject] : entries_) {
        if (!subject.expired()) living.push_back(name);
    }
    return living;
}

std::uint64_t Directory::next_number() {
    const std::lock_guard lock(mutex_);
    return ++last_number_;
}

}  // namespace skerry::interp
