// A job cannot tell a thread that has had another job from a new one.
#include <catch2/catch.hpp>
#include <csignal>
#include <future>

#include "tests/unit/harness.hpp"

namespace skerry::interp {
namespace {

void mask_signal(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, nullptr);
}

bool is_signal_blocked() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return sigismember(&blocked, SIGUSR1) == 1;
}

TEST_CASE("a job has its creator's signal mask, whatever an earlier job did") {
    std::vector<std::promise<bool>> answers(200);
    Harness harness;
    for (std::size_t round = 0; round < answers.size(); ++round) {
        const bool creator_blocks = round % 8 >= 4;
        const bool job_changes_mask = round % 3 == 0;
        mask_signal(creator_blocks ? SIG_BLOCK : SIG_UNBLOCK);
        std::future<bool> was_blocked = answers[round].get_future();
        harness.spawn([=, &answers](Task&) {
            answers[round].set_value(is_signal_blocked());
            if (job_changes_mask) mask_signal(creator_blocks ? SIG_UNBLOCK : SIG_BLOCK);
        });
        CHECK(was_blocked.get() == creator_blocks);
    }
    mask_signal(SIG_UNBLOCK);
}

}  // namespace
}  // namespace skerry::interp
