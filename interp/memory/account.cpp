// The counts of bytes publish no other data, so they are relaxed. The count of references orders every use of an
// account before its deletion: each holder releases as it lets go, and the last one acquires.
#include "interp/memory/account.hpp"

#include <algorithm>
#include <cstdint>

namespace skerry::interp {

void Account::release() {
    Account* level = this;
    while (level != nullptr) {
        const std::size_t holders = level->references_.fetch_sub(1, std::memory_order_acq_rel);
        if (holders != 1) return;
        Account* const parent = level->parent_;
        delete level;
        level = parent;
    }
}

void Account::set_parent(Account& parent) {
    parent.retain();
    parent.overdraw(used());
    parent_ = &parent;
}

// No limit or ceiling is above PTRDIFF_MAX, so the sum cannot wrap.
std::size_t Account::ceiling_of(const Account& level, std::size_t own_ceiling) const {
    if (&level == this) return own_ceiling;
    const std::size_t leeway = own_ceiling - std::min(own_ceiling, limit_);
    return level.limit_ + leeway;
}

// A request that fails must never show in the count, where it could make another thread's fail too.
bool Account::take_here(std::size_t size, std::size_t ceiling) {
    if (size > ceiling) return false;
    std::size_t before = used();
    do {
        if (before > ceiling - size) return false;
    } while (!used_.compare_exchange_weak(before, before + size, std::memory_order_relaxed));
    return true;
}

// Takes from each level on the way up, and undoes that if one refuses.
bool Account::take(std::size_t size, std::size_t ceiling) {
    for (Account* level = this; level != nullptr; level = level->parent_) {
        if (level->take_here(size, ceiling_of(*level, ceiling))) continue;
        give_back_below(level, size);
        return false;
    }
    return true;
}

void Account::overdraw(std::size_t size) {
    for (Account* level = this; level != nullptr; level = level->parent_) {
        level->used_.fetch_add(size, std::memory_order_relaxed);
    }
}

void Account::give_back(std::size_t size) { give_back_below(nullptr, size); }

void Account::give_back_below(const Account* ancestor, std::size_t size) {
    for (Account* level = this; level != ancestor; level = level->parent_) {
        level->used_.fetch_sub(size, std::memory_order_relaxed);
    }
}

std::size_t Account::room(std::size_t ceiling) const {
    std::size_t least = SIZE_MAX;
    for (const Account* level = this; level != nullptr; level = level->parent_) {
        const std::size_t most = ceiling_of(*level, ceiling);
        const std::size_t left = most - std::min(most, level->used());
        least = std::min(least, left);
    }
    return least;
}

}  // namespace skerry::interp
