// `_signal`: blocking signals, waiting for blocked ones, and sending them to a thread. A mask belongs to a thread, so
// its tasks share one.
#include "modules/system/signal_sets.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "modules/support/owned_descriptor.hpp"
#include "modules/support/paths.hpp"
#include "modules/system/signal.hpp"
#include "modules/system/threads.hpp"

namespace skerry::py {
namespace {

struct SignalDetails;

// A bit for each signal that the program has ever blocked. Like the signals, it belongs to the process.
constinit std::atomic<std::uint64_t> ever_blocked = 0;

bool holds(const sigset_t& signals, int number) { return sigismember(&signals, number) == 1; }

New<> to_python_set(Context& cx, const sigset_t& signals) {
    Ref<Set> numbers = TRY(make<Set>(cx));
    for (int number = 1; number < NSIG; ++number) {
        if (holds(signals, number)) TRY(numbers->add(cx, Value::small(number)));
    }
    return numbers;
}

New<> valid_signals(Context& cx) {
    sigset_t all;
    sigfillset(&all);
    return to_python_set(cx, all);
}

New<> pending_signals(Context& cx) {
    sigset_t pending;
    sigemptyset(&pending);
    TRY(effect_of<sigpending>(cx, &pending));
    return to_python_set(cx, pending);
}

// Gives an errno, or zero.
int change_mask(Context& cx, int how, const sigset_t& signals, sigset_t* earlier) {
    const int error = pthread_sigmask(how, &signals, earlier);
    cx.task->worker().poller.read_signal_mask();
    return error;
}

New<> exchange_mask(Context& cx, int how, Value numbers) {
    const sigset_t signals = TRY(to_signal_set(cx, numbers));
    const bool only_asks = how != SIG_SETMASK && sigisemptyset(&signals) == 1;
    if (!only_asks) TRY(pin_to_thread(cx));
    sigset_t earlier{};
    const int error = change_mask(cx, how, signals, &earlier);
    if (error != 0) return raise_os_error(cx, error);
    for (int number = 1; number < NSIG && how != SIG_UNBLOCK; ++number) {
        if (holds(signals, number)) ever_blocked.fetch_or(std::uint64_t{1} << (number - 1));
    }
    TRY(run_signal_handlers(cx));
    return to_python_set(cx, earlier);
}

// As sigwait(3) takes a signal that is not blocked too, those are blocked for as long as the wait lasts.
class HeldSignals {
public:
    HeldSignals(Context& cx, const sigset_t& wanted) : cx_(cx), added_(wanted) {
        sigset_t earlier{};
        change_mask(cx, SIG_BLOCK, wanted, &earlier);
        for (int number = 1; number < NSIG; ++number) {
            if (holds(earlier, number)) sigdelset(&added_, number);
        }
    }
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    ~HeldSignals() { change_mask(cx_, SIG_UNBLOCK, added_, nullptr); }

private:
    Context& cx_;
    sigset_t added_;
};

// Its number, or a negative one if none is pending.
int take_pending(const sigset_t& wanted, siginfo_t* details) {
    const timespec no_time{};
    return sigtimedwait(&wanted, details, &no_time);
}

// False at the deadline. The descriptor only tells when to look, since a read of it would give fewer details.
Result<bool> wait_for_one_of(Context& cx, Value numbers, interp::Instant deadline, siginfo_t& details) {
    const sigset_t wanted = TRY(to_signal_set(cx, numbers));
    TRY(pin_to_thread(cx));
    const HeldSignals held(cx, wanted);
    const OwnedDescriptor arrivals(signalfd(-1, &wanted, SFD_CLOEXEC));
    TRY(check_system_result(cx, arrivals.number));
    while (take_pending(wanted, &details) < 0) {
        const bool has_arrived = TRY(wait_for_descriptor(cx, arrivals.number, POLLIN, deadline));
        if (!has_arrived) return false;
    }
    return true;
}

Result<int> wait_for_number(Context& cx, Value numbers) {
    siginfo_t details{};
    TRY(wait_for_one_of(cx, numbers, interp::never, details));
    return details.si_signo;
}

New<> wait_for_details(Context& cx, Value numbers, interp::Instant deadline) {
    siginfo_t details{};
    const bool has_arrived = TRY(wait_for_one_of(cx, numbers, deadline, details));
    if (!has_arrived) return none;
    return pack_struct_sequence<SignalDetails>(cx, details.si_signo, details.si_code, details.si_errno, details.si_pid,
                                               details.si_uid, details.si_status, details.si_band);
}

New<> wait_without_timeout(Context& cx, Value numbers) { return wait_for_details(cx, numbers, interp::never); }

New<> wait_with_timeout(Context& cx, Value numbers, Value timeout) {
    if (timeout.is_none()) return raise<TypeError>(cx, "timeout must be a number");
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    return wait_for_details(cx, numbers, deadline);
}

Status signal_thread(Context& cx, std::uint64_t identity, int number) {
    TRY(pin_to_thread(cx));
    const int error = with_thread_of(cx, identity, [&](pthread_t thread) { return pthread_kill(thread, number); });
    if (error != 0) return raise_os_error(cx, error);
    return run_signal_handlers(cx);
}

Status signal_through_descriptor(Context& cx, int descriptor, int number, Value details, int flags) {
    if (!details.is_none()) return raise<TypeError>(cx, "siginfo must be None");
    TRY(check_system_result(cx, syscall(SYS_pidfd_send_signal, descriptor, number, nullptr, flags)));
    return run_signal_handlers(cx);
}

void define_details(TypeBuilder& type) {
    define_struct_sequence(type, "si_signo si_code si_errno si_pid si_uid si_status si_band");
}

void define_module(ModuleBuilder& module) {
    module.add_type<SignalDetails>();
    SKERRY_CONSTANTS(module, SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK);
    module.function("valid_signals()", valid_signals);
    module.function("sigpending()", pending_signals);
    module.function("pthread_sigmask(how, mask, /)", exchange_mask);
    module.function("sigwait(sigset, /)", wait_for_number);
    module.function("sigwaitinfo(sigset, /)", wait_without_timeout);
    module.function("sigtimedwait(sigset, timeout, /)", wait_with_timeout);
    module.function("pthread_kill(thread_id, signalnum, /)", signal_thread);
    module.function("pidfd_send_signal(pidfd, signalnum, siginfo=None, flags=0, /)", signal_through_descriptor);
}

const BuiltinType<SignalDetails, StructSequence> details_type{"signal.struct_siginfo", type_for<Tuple>, define_details};
const BuiltinModule signal_module{"_signal", define_module};

}  // namespace

Result<sigset_t> to_signal_set(Context& cx, Value numbers) {
    sigset_t signals{};
    TRY(for_each(cx, numbers, [&](const Ref<>& item) -> Status {
        const Size number = TRY(to_clamped_size(cx, item));
        if (number < 1 || number >= NSIG)
            return raise<ValueError>(cx, "signal number {} out of range [1; {}]", Repr{item}, NSIG - 1);
        // It refuses the two that the C library keeps for itself.
        if (sigaddset(&signals, static_cast<int>(number)) == 0) return ok;
        return warn<RuntimeWarning>(cx, "invalid signal number {}, please use valid_signals()", number);
    }));
    return signals;
}

void discard_blocked_signals() {
    const std::uint64_t bits = ever_blocked.exchange(0);
    if (bits == 0) return;
    sigset_t blocked{};
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (int number = 1; number < NSIG; ++number) {
        if ((bits >> (number - 1) & 1) == 0) sigdelset(&blocked, number);
    }
    while (take_pending(blocked, nullptr) > 0) continue;
}

}  // namespace skerry::py
