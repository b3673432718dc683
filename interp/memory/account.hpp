// What a memory limit bounds: the heap of one interpreter, what it has caused to be allocated elsewhere, and the
// accounts of the interpreters that it has started. Any thread may use it, and it lives on while something is charged
// to it. An interpreter with no limit, and no ancestor with one, has no account.
#pragma once

#include <atomic>
#include <cstddef>

namespace skerry::interp {

class Account {
public:
    // It starts with one reference.
    explicit Account(std::size_t limit) : limit_(limit) {}
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
    void release();

    // Once, before the account is shared.
    void set_parent(Account& parent);

    // Adds to this account and its ancestors, or to none. `ceiling` stands in for its own limit. Where that is higher,
    // the limits of its ancestors give way by as much.
    [[nodiscard]] bool take(std::size_t size, std::size_t ceiling);
    // For memory that is already there. It may pass a limit, and then the next `take` fails.
    void overdraw(std::size_t size);
    void give_back(std::size_t size);

    [[nodiscard]] std::size_t used() const { return used_.load(std::memory_order_relaxed); }
    // The most that `take` would grant now.
    [[nodiscard]] std::size_t room(std::size_t ceiling) const;

private:
    ~Account() = default;

    [[nodiscard]] std::size_t ceiling_of(const Account& level, std::size_t own_ceiling) const;
    bool take_here(std::size_t size, std::size_t ceiling);
    void give_back_below(const Account* ancestor, std::size_t size);

    const std::size_t limit_;
    Account* parent_ = nullptr;  // counted
    std::atomic<std::size_t> used_ = 0;
    std::atomic<std::size_t> references_ = 1;
};

}  // namespace skerry::interp
