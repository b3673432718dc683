#include "eval/object/binding/unreplayable.hpp"

#include "eval/object/binding/word_list.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Refusal {
    std::string_view module;
    std::string_view members;  // functions and types
    std::string_view subject;
};

// A sandbox refuses all these too, and they are looked up by way of its guard.
constexpr Refusal refusals[] = {
    {"_socket", "socket socketpair", "a socket"},
    {"_socket", "getaddrinfo getnameinfo gethostbyaddr gethostbyname gethostbyname_ex", "a name look-up"},
    {"csp", "connect", "a cluster"},
    {"_cluster", "open_link link_of", "a cluster"},
    {"_posixsubprocess", "fork_exec", "a child process"},
    {"posix", "system posix_spawn posix_spawnp spawnv spawnvp spawnve spawnvpe execv execve", "a child process"},
    {"posix", "wait waitpid waitid wait3 wait4", "a child process"},
    {"_multiprocessing", "SemLock", "a semaphore between processes"},
    {"_signal", "alarm setitimer pause sigwait sigwaitinfo sigtimedwait", "a signal"},
};

}  // namespace

Raised raise_unreplayable(Context& cx, std::string_view what) {
    return raise<RuntimeError>(cx, "{} cannot be replayed, so it is not allowed in a simulation", what);
}

std::string_view unreplayable_subject(std::string_view module, std::string_view member) {
    for (auto [own_module, members, subject] : refusals) {
        if (own_module != module) continue;
        while (!members.empty()) {
            if (take_word(members) == member) return subject;
        }
    }
    return {};
}

}  // namespace skerry::py
