#include "modules/mmap/faults.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "interp/scheduling/futex.hpp"

namespace skerry::py::mapped {
namespace {

// Signals belong to the process, and so does this. The handler may take the lock, because a fault is raised by the
// access itself, and nobody touches a mapping while holding it.
struct Watches {
    interp::SpinLock lock;
    interp::LinkedList<FaultWatch> all;
    bool has_installed = false;
    struct sigaction earlier {};
};
constinit Watches watches;

bool repair_any(const char* address) {
    const std::lock_guard lock(watches.lock);
    for (FaultWatch* watch = watches.all.first(); watch != nullptr; watch = watch->links.next) {
        if (watch->repair(address)) return true;
    }
    return false;
}

void pass_on(int number, siginfo_t* details, void* context) {
    const struct sigaction& earlier = watches.earlier;
    const bool was_sent = details->si_code <= 0;
    if (earlier.sa_handler == SIG_IGN && was_sent) return;
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
        // It is blocked for now, and ends the process as the handler returns.
        std::signal(number, SIG_DFL);
        std::raise(number);
    } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
        earlier.sa_sigaction(number, details, context);
    } else {
        earlier.sa_handler(number);
    }
}

void on_bus_error(int number, siginfo_t* details, void* context) {
    const int saved = errno;
    const bool is_repaired = details->si_code == BUS_ADRERR && repair_any(static_cast<const char*>(details->si_addr));
    errno = saved;
    if (!is_repaired) pass_on(number, details, context);
}

// A handler that has since replaced this one is left alone, as it may pass signals on to it.
void install_handler() {
    struct sigaction current {};
    sigaction(SIGBUS, nullptr, &current);
    if (watches.has_installed && current.sa_handler != SIG_DFL) return;
    watches.earlier = current;
    watches.has_installed = true;
    struct sigaction wanted {};
    wanted.sa_sigaction = on_bus_error;
    wanted.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &wanted, nullptr);
}

}  // namespace

FaultWatch::FaultWatch(int protection) : protection_(protection), page_size_(getpagesize()) {
    const std::lock_guard lock(watches.lock);
    install_handler();
    watches.all.insert(*this);
}

FaultWatch::~FaultWatch() {
    const std::lock_guard lock(watches.lock);
    watches.all.remove(*this);
}

void FaultWatch::cover(char* start, std::size_t size) {
    const std::lock_guard lock(watches.lock);
    start_ = start;
    size_ = size;
}

// Replacing all the rest takes one fault and one more of the kernel's mappings, however long the file was.
bool FaultWatch::repair(const char* address) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start_);
    const std::size_t intact = offset / page_size_ * page_size_;
    if (intact >= size_) return false;
    is_damaged_.store(true);
    // Not through the C library, whose function a sanitizer replaces with one that no handler may call.
    constexpr long flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return syscall(SYS_mmap, start_ + intact, size_ - intact, long{protection_}, flags, -1L, 0L) != -1;
}

}  // namespace skerry::py::mapped
