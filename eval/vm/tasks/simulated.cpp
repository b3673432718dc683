#include "eval/vm/tasks/simulated.hpp"

#include <sys/random.h>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/simulation/simulation.hpp"

namespace skerry::py {
namespace {

using interp::Simulation;

Status join_threads(Context& cx) {
    const Ref<> threading = loaded_module(cx, "threading"_name);
    if (!threading.empty()) TRY(call_method(cx, threading, "_shutdown"_name));
    return ok;
}

void kill_threads(Context& cx) {
    PythonInterpreter::of(cx).for_each_task([](interp::Task& task) {
        if (static_cast<PythonTask&>(task).kind == PythonTask::Kind::thread) task.interrupt(interp::interrupt::kill);
    });
}

interp::Duration read_simulated(const Simulation& simulation, clockid_t clock) {
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) return simulation.cpu_time();
    const bool is_calendar = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
    if (!is_calendar) return simulation.time();
    return Simulation::first_calendar_time + (simulation.time() - Simulation::first_instant);
}

}  // namespace

// The shields are up in an import, a finalizer and the decoding of a message.
void take_simulated_step(Context& cx) {
    Simulation& simulation = *interp::current_simulation();
    const SwitchScope switching(cx);
    if (cx.cancel_shields > 0) {
        simulation.step_quietly();
    } else {
        simulation.step();
    }
}

// Skerry's own library counts on not being switched out between two such calls, as no real run would be.
void step_in_own_code(Context& cx) {
    const bool is_own_code = cx.frame != nullptr && !cx.frame->code->in_library;
    if (is_own_code && cx.host_frames == 0) take_simulated_step(cx);
}

Status conclude_simulation(Context& cx, Status outcome) {
    if (!outcome.failed()) outcome = join_threads(cx);
    if (outcome.failed() && !error_matches(cx, type_for<SystemExit>)) kill_threads(cx);
    interp::current_simulation()->forget_first_task();
    return outcome;
}

int read_program_clock(clockid_t clock, timespec* time) {
    const int result = clock_gettime(clock, time);
    const Simulation* const simulation = interp::current_simulation();
    if (result == 0 && simulation != nullptr) *time = interp::to_timespec(read_simulated(*simulation, clock));
    return result;
}

ssize_t draw_random_bytes(void* target, std::size_t size, unsigned flags) {
    Simulation* const simulation = interp::current_simulation();
    if (simulation == nullptr) return getrandom(target, size, flags);
    for (std::size_t filled = 0; filled < size; filled += sizeof(std::uint64_t)) {
        const std::uint64_t bits = simulation->dice.next();
        std::memcpy(static_cast<char*>(target) + filled, &bits, std::min(sizeof bits, size - filled));
    }
    return static_cast<ssize_t>(size);
}

std::uint64_t draw_weak_seed() {
    Simulation* const simulation = interp::current_simulation();
    return simulation != nullptr ? simulation->dice.next() : interp::real_now();
}

}  // namespace skerry::py
