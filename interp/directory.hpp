// Names by which the interpreters of one machine find what they share. An entry lasts as long as its subject.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace skerry::interp {

class Directory {
public:
    void add(const std::string& name, const std::shared_ptr<void>& subject);
    // Null if there is none.
    std::shared_ptr<void> find(const std::string& name);
    std::vector<std::string> names();
    // Counts from 1.
    std::uint64_t next_number();

private:
    std::mutex mutex_;  // guards the rest
    std::map<std::string, std::weak_ptr<void>> entries_;
    std::size_t sweep_at_ = 0;
    std::uint64_t last_number_ = 0;
};

}  // namespace skerry::interp
