#include "interp/memory/account.hpp"

#include <algorithm>
#include <cstdint>

namespace skerry::interp {

void Account::release() {
    Account* level = this;
    while (level != nullptr && level->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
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

bool Account::take(std::size_t size, std::size_t ceiling) {
    Account* refuser = this;
    while (refuser != nullptr && refuser->take_here(size, ceiling_of(*refuser, ceiling))) refuser = refuser->parent_;
    if (refuser == nullptr) return true;
    for (Account* level = this; level != refuser; level = level->parent_)
        level->used_.fetch_sub(size, std::memory_order_relaxed);
    return false;
}

void Account::overdraw(std::size_t size) {
    for (Account* level = this; level != nullptr; level = level->parent_)
        level->used_.fetch_add(size, std::memory_order_relaxed);
}

void Account::give_back(std::size_t size) {
    for (Account* level = this; level != nullptr; level = level->parent_)
        level->used_.fetch_sub(size, std::memory_order_relaxed);
}

std::size_t Account::room(std::size_t ceiling) const {
    std::size_t least = SIZE_MAX;
    for (const Account* level = this; level != nullptr; level = level->parent_) {
        const std::size_t most = ceiling_of(*level, ceiling);
        least = std::min(least, most - std::min(most, level->used()));
    }
    return least;
}

}  // namespace skerry::interp
