#include "eval/jit/arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace skerry::py::jit {

Arena::~Arena() {
    for (const Pages block : blocks_) munmap(block.data(), block.size());
}

std::size_t Arena::rounded(std::size_t size) {
    const auto page = static_cast<std::size_t>(getpagesize());
    return (size + page - 1) / page * page;
}

Arena::Pages Arena::take(std::size_t size) {
    constexpr std::size_t usual_block = std::size_t{1} << 20;
    const std::lock_guard lock(mutex_);
    if (const auto fit = spare_.lower_bound(size); fit != spare_.end()) {
        const Pages found(fit->second, fit->first);
        if (found.size() > size) spare_.emplace(found.size() - size, found.data() + size);
        spare_.erase(fit);
        return found.first(size);
    }
    if (untouched_.size() < size) {
        if (!untouched_.empty()) spare_.emplace(untouched_.size(), untouched_.data());
        untouched_ = {};
        blocks_.reserve(blocks_.size() + 1);
        const std::size_t wanted = std::max(size, usual_block);
        void* const block = mmap(nullptr, wanted, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (block == MAP_FAILED) return {};
        untouched_ = blocks_.emplace_back(static_cast<std::uint8_t*>(block), wanted);
    }
    const Pages taken = untouched_.first(size);
    untouched_ = untouched_.subspan(size);
    return taken;
}

Arena::Pages Arena::install(std::span<const std::uint8_t> code) {
    if (code.empty()) return {};
    const Pages pages = take(rounded(code.size()));
    if (pages.empty()) return {};
    if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) == 0) {
        std::ranges::copy(code, pages.begin());
        if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_EXEC) == 0) return pages;
    }
    release(pages);
    return {};
}

void Arena::release(Pages pages) noexcept {
    if (pages.empty()) return;
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
    const std::lock_guard lock(mutex_);
    try {
        spare_.emplace(pages.size(), pages.data());
    } catch (const std::bad_alloc&) {
        // Only their addresses are lost.
    }
}

}  // namespace skerry::py::jit
