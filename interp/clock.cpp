#include "interp/clock.hpp"

#include "interp/scheduling/thread_bound.hpp"

namespace skerry::interp {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local const Instant* simulated_time = nullptr;

}  // namespace

SKERRY_THREAD_BOUND Instant now() { return simulated_time != nullptr ? *simulated_time : real_now(); }

SKERRY_THREAD_BOUND void simulate_time(const Instant* time) { simulated_time = time; }

}  // namespace skerry::interp
