#include "interp/memory/charge.hpp"

#include <algorithm>
#include <utility>

#include "interp/memory/account.hpp"
#include "interp/memory/heap.hpp"

namespace skerry::interp {

bool Charge::add(Heap& heap, std::size_t size) {
    if (!heap.admit(size)) return false;
    heap.note_outflow(size);
    if (heap.account_ == nullptr) return true;
    if (account_ == nullptr) {
        account_ = heap.account_;
        account_->retain();
    }
    size_ += size;
    return true;
}

void Charge::remove(std::size_t size) {
    if (account_ != nullptr) shrink_to(size_ - std::min(size, size_));
}

void Charge::shrink_to(std::size_t size) {
    if (size >= size_) return;
    account_->give_back(size_ - size);
    size_ = size;
}

void Charge::overdraw(Account* account, std::size_t size) {
    clear();
    if (account == nullptr || size == 0) return;
    account_ = account;
    account_->retain();
    account_->overdraw(size);
    size_ = size;
}

void Charge::overdraw_to(Heap& heap, std::size_t size) {
    if (size != size_) overdraw(heap.account_, size);
}

void Charge::move_to_payer_of(const Charge& other, std::size_t size) { overdraw(other.account_, size); }

void Charge::clear() {
    if (account_ == nullptr) return;
    shrink_to(0);
    std::exchange(account_, nullptr)->release();
}

}  // namespace skerry::interp
