// The counting half of a Heap: its limit, and the signs that it gives to its keeper.
#include <algorithm>
#include <utility>

#include "interp/clock.hpp"
#include "interp/memory/account.hpp"
#include "interp/memory/heap.hpp"
#include "interp/memory/page_pool.hpp"

namespace skerry::interp {
namespace {

// A heap that has never held this much is not worth the time of a tidy.
constexpr std::size_t notable_size = 12 * mebibyte;
// Nor is less than this worth giving back.
constexpr std::size_t least_surplus = 4 * mebibyte;
// Only large blocks are seen to go. When a list dies, that is its array, a small part of all that dies with it.
constexpr std::size_t telling_fraction = 32;
constexpr std::size_t outflow_between_signs = 16 * mebibyte;

// Memory that is given back may have to be faulted in again, so tidying gets only a small share of the time.
constexpr Duration rest_for_each_unit_of_work = 200;
constexpr Duration shortest_rest = second / 2;
constexpr Duration longest_rest = 10 * second;

std::size_t capped_sum(std::size_t first, std::size_t second) { return std::min(first + second, Heap::no_limit); }

}  // namespace

std::size_t Heap::used() const { return account_ != nullptr ? account_->used() : held_; }
std::size_t Heap::ceiling() const { return capped_sum(limit_, credit_); }
std::size_t Heap::room() const { return account_ != nullptr ? account_->room(ceiling()) : no_limit - held_; }

void Heap::set_limit(std::size_t limit) {
    if (account_ == nullptr && limit < no_limit) {
        account_ = new Account(limit);
        account_->overdraw(held_);
        watermark_ = std::min(watermark_, limit / 2);
    }
    limit_ = limit;
}

void Heap::extend_limit(std::size_t more) {
    if (account_ != nullptr) limit_ = capped_sum(limit_, more);
}

bool Heap::count_within(Heap& parent, std::size_t overhead) {
    if (parent.account_ == nullptr) return true;
    if (account_ == nullptr) set_limit(std::min(parent.limit_, no_limit - 1));
    if (!overhead_.add(parent, overhead)) return false;
    account_->set_parent(*parent.account_);
    return true;
}

void Heap::close_account() {
    keeper_ = nullptr;
    overhead_.clear();
    if (account_ == nullptr) return;
    account_->give_back(held_);
    std::exchange(account_, nullptr)->release();
    limit_ = no_limit;
}

void Heap::give_sign(Sign sign) {
    signs_ |= sign;
    if (keeper_ != nullptr) keeper_->notice(client_);
}

// Before it refuses, it tries ever dearer ways to make room: a trim, and then a weighing of the garbage. Nothing may be
// collected inside an allocation, so the garbage stays, and the request may pass the limit by as much. That credit
// lasts until the collection at the next safe point. Weighing takes time, in which other threads may end Charges.
bool Heap::take_room(std::size_t size) {
    if (account_ == nullptr) return size <= no_limit - held_;
    if (account_->take(size, ceiling())) return true;
    if (size > limit_) return false;
    trim();
    if (account_->take(size, ceiling())) return true;
    if (keeper_ == nullptr) return false;

    const std::size_t garbage = std::min(keeper_->find_garbage(client_, size), limit_);
    if (garbage > 0) give_sign(overfull);
    if (account_->take(size, ceiling())) return true;
    if (garbage <= credit_ || !account_->take(size, capped_sum(limit_, garbage))) return false;
    credit_ = garbage;
    return true;
}

bool Heap::admit(std::size_t size) {
    if (!take_room(size)) return false;
    note_total(used());
    return true;
}

void Heap::note_total(std::size_t total) {
    peak_ = std::max(peak_, total);
    if (total <= watermark_) return;
    watermark_ = no_limit;
    give_sign(grown);
}

bool Heap::charge(std::size_t size) {
    if (!take_room(size)) return false;
    held_ += size;
    crest_ = std::max(crest_, held_);
    note_total(used());
    return true;
}

void Heap::refund(std::size_t size) {
    held_ -= size;
    if (account_ != nullptr) account_->give_back(size);
    if (crest_ < notable_size) return;
    const std::size_t telling_drop = std::max(least_surplus / 2, crest_ / telling_fraction);
    if (crest_ - held_ < telling_drop) return;
    earlier_crest_ = std::max(earlier_crest_, crest_);
    crest_ = held_;
    give_sign(shrunk);
}

void Heap::note_outflow(std::size_t size) {
    outflow_ += size;
    if (outflow_ < outflow_between_signs) return;
    outflow_ = 0;
    has_overflowed_ = true;
    give_sign(flowed_out);
}

bool Heap::may_hold_surplus() const { return has_overflowed_ || std::max(crest_, earlier_crest_) >= notable_size; }

void Heap::tidy() {
    const Instant start = now();
    // An idle worker tidies with no task running, whom the keeper could tell.
    const Keeper* const keeper = std::exchange(keeper_, nullptr);
    trim();
    keeper_ = keeper;
    const std::size_t surplus = std::max(crest_, earlier_crest_) - held_;
    if (surplus >= least_surplus || has_overflowed_) {
        pool_.cool();
        return_free_memory();
    }
    crest_ = held_;
    earlier_crest_ = 0;
    has_overflowed_ = false;
    signs_ &= ~shrunk;
    const Instant end = now();
    const Duration earned_rest = (end - start) * rest_for_each_unit_of_work;
    next_tidy_ = end + std::clamp(earned_rest, shortest_rest, longest_rest);
}

}  // namespace skerry::interp
