// What the VM and native modules do differently in a simulation. interp/simulation/ has the scheduler.
#pragma once

#include <ctime>

#include "eval/object/core/errors.hpp"
#include "interp/clock.hpp"
#include "interp/simulation/current.hpp"

namespace skerry::py {

// For a safe point.
void take_simulated_step(Context& cx);
void step_in_own_code(Context& cx);

// Goes before and after an operation through which tasks affect each other, such as a send. Other interpreters run at
// any moment, and not only at safe points, so a simulation may switch here too. Any Python code may run meanwhile.
inline void offer_switch(Context& cx) {
    if (interp::current_simulation() != nullptr) [[unlikely]] {
        step_in_own_code(cx);
    }
}

// For a simulation's first task, once the program's own code has ended in that way. After a success it waits for the
// threads, and a deadlock among them is the outcome. After a failure it kills them.
Status conclude_simulation(Context& cx, Status outcome);

// What clock_gettime and getrandom do, or what stands in for them.
int read_program_clock(clockid_t clock, timespec* time);
ssize_t draw_random_bytes(void* target, std::size_t size, unsigned flags);
// A seed for choices that only need to be fair.
std::uint64_t draw_weak_seed();

}  // namespace skerry::py
