#include "eval/vm/tasks/unjoined_failures.hpp"

namespace skerry::py {
namespace {

constexpr std::size_t most_abandoned = 20;

}  // namespace

void UnjoinedFailures::add(std::uint64_t job, std::string summary) {
    Summaries added;
    added.push_back(std::move(summary));
    const std::lock_guard lock(mutex_);
    const bool is_new = joinable_by_job_.emplace(job, added.begin()).second;
    if (is_new) joinable_.splice(joinable_.end(), added);
}

void UnjoinedFailures::remove(std::uint64_t job) {
    const std::lock_guard lock(mutex_);
    const auto entry = joinable_by_job_.extract(job);
    if (!entry.empty()) joinable_.erase(entry.mapped());
}

void UnjoinedFailures::abandon(std::uint64_t job) {
    const std::lock_guard lock(mutex_);
    const auto entry = joinable_by_job_.extract(job);
    if (entry.empty()) return;
    abandoned_.splice(abandoned_.end(), joinable_, entry.mapped());
    if (abandoned_.size() <= most_abandoned) return;
    abandoned_.pop_front();
    ++forgotten_;
}

void UnjoinedFailures::describe(std::string& text) {
    const std::lock_guard lock(mutex_);
    if (forgotten_ > 0) text += "\n  earlier failures that nobody joined: " + std::to_string(forgotten_);
    for (const Summaries* summaries : {&abandoned_, &joinable_}) {
        for (const std::string& summary : *summaries) text += "\n  " + summary + ", and nobody has joined it";
    }
}

}  // namespace skerry::py
