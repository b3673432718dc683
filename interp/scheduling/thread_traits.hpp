// What a new thread inherits from the one that creates it, and that either can change afterwards. An idle thread may
// stand in for a new one only if its traits are those of the creator.
#pragma once

#include <sched.h>

#include <array>
#include <csignal>

namespace skerry::interp {

class ThreadTraits {
public:
    static ThreadTraits of_this_thread();
    bool operator==(const ThreadTraits& other) const { return acts_like(other) && name_ == other.name_; }
    // Whether they differ at most in their names.
    [[nodiscard]] bool acts_like(const ThreadTraits& other) const;

    // For the thread that began with these: whether a program could take it for a new one still.
    [[nodiscard]] bool is_thread_as_new() const;

private:
    static constexpr std::size_t name_size = 16;  // as PR_GET_NAME requires

    int niceness_ = 0;
    int policy_ = 0;
    int real_time_priority_ = 0;
    long io_priority_ = 0;
    int rounding_ = 0;
    std::array<char, name_size> name_ = {};
    cpu_set_t cores_ = {};
    sigset_t blocked_signals_ = {};
};

}  // namespace skerry::interp
