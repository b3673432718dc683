#include "eval/object/core/attachments.hpp"

#include <algorithm>
#include <utility>

namespace skerry::py {

std::size_t Attachments::next_index() {
    static constinit std::size_t count = 0;
    return count++;
}

void Attachments::put(std::size_t index, Entry entry) {
    if (index >= size_) {
        auto* grown = new Entry[index + 1];
        std::copy_n(entries_, size_, grown);
        delete[] std::exchange(entries_, grown);
        size_ = index + 1;
    }
    entries_[index] = entry;
}

void Attachments::clear() {
    // A destructor may make more state, so go round until a whole pass finds none.
    bool found = size_ > 0;
    while (found) {
        found = false;
        for (std::size_t index = 0; index < size_; ++index) {
            const Entry entry = std::exchange(entries_[index], {});
            if (entry.state == nullptr) continue;
            entry.destroy(entry.state);
            found = true;
        }
    }
    delete[] std::exchange(entries_, nullptr);
    size_ = 0;
}

}  // namespace skerry::py
