#include "eval/vm/tasks/host_thread.hpp"

#include <pthread.h>
#include <unistd.h>

namespace skerry::py {
namespace {

// A host that calls from a fiber of its own must have this much stack to spare.
constexpr std::size_t foreign_stack = 256 << 10;
constexpr std::size_t stack_margin = 48 << 10;
constexpr std::uint64_t first_host_thread = 1U << 31;

// These are slow to ask for.
struct HostThread {
    const char* lowest = nullptr;
    std::size_t size = 0;
    std::uint32_t number = 0;
};

[[gnu::noinline]] void describe(HostThread& thread) {
    thread.number = gettid();
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void* lowest = nullptr;
    pthread_attr_getstack(&attributes, &lowest, &thread.size);
    pthread_attr_destroy(&attributes);
    thread.lowest = static_cast<const char*>(lowest);
}

const HostThread& this_thread() {
    // Each call from the host asks, and the usual model would call into the dynamic linker.
    [[gnu::tls_model("initial-exec")]] static constinit thread_local HostThread thread;
    if (thread.number == 0) describe(thread);
    return thread;
}

}  // namespace

std::uint64_t host_thread_number() { return first_host_thread + this_thread().number; }

const char* host_stack_limit() {
    const HostThread& thread = this_thread();
    const char* const here = static_cast<char*>(__builtin_frame_address(0));
    const bool is_on_own_stack = static_cast<std::size_t>(here - thread.lowest) < thread.size;
    const char* const lowest = is_on_own_stack ? thread.lowest : here - foreign_stack;
    return lowest + stack_margin;
}

}  // namespace skerry::py
