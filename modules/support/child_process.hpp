// Starting a program in a child. Between fork and exec the child runs no Python code and takes no lock, since the
// other threads of the process are not there to release one. So all that it is to do is worked out beforehand.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <vector>

#include "modules/support/c_strings.hpp"

namespace skerry::py {

struct ChildPlan {
    CStrings programs;  // the paths to try, in order
    CStrings arguments;
    CStrings variables;

    std::array<int, 3> streams{-1, -1, -1};  // what become its standard streams; -1 leaves one as it is
    std::vector<int> kept;                   // descriptors to hand on, in ascending order
    bool closes_others = false;
    const char* folder = nullptr;
    int umask = -1;
    bool restores_signals = false;  // the two that Python ignores
    bool starts_session = false;
    pid_t process_group = -1;
    std::optional<std::vector<gid_t>> extra_groups;
    std::optional<gid_t> group;
    std::optional<uid_t> user;
    bool allows_vfork = true;
    // A descriptor, closed by exec, on which a failure is told in the words that `subprocess` reads. It is in `kept`.
    int report = -1;
};

// The child's status if its program could not be started.
inline constexpr int status_of_failed_start = 127;

Result<pid_t> start_child_process(Context& cx, const ChildPlan& plan);

}  // namespace skerry::py
