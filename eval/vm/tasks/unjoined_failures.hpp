// The failures of the tasks and interpreters that one interpreter has started, for as long as nobody has joined them.
// A deadlock report lists them, since one of them is often its cause. Any thread may use this.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <string>

namespace skerry::py {

class UnjoinedFailures {
public:
    // `job` is the identity of the task that failed.
    void add(std::uint64_t job, std::string summary);
    // It has been joined.
    void remove(std::uint64_t job);
    // Its handle is gone, so it never will be. Only the latest of these are kept. Allocates nothing.
    void abandon(std::uint64_t job);
    // Appends a line for each.
    void describe(std::string& text);

private:
    using Summaries = std::list<std::string>;

    std::mutex mutex_;  // guards the rest
    Summaries joinable_;
    std::map<std::uint64_t, Summaries::iterator> joinable_by_job_;
    Summaries abandoned_;
    std::uint64_t forgotten_ = 0;
};

}  // namespace skerry::py
