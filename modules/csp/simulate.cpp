// csp.simulate and csp.explore: a job in a new interpreter, whose scheduler is a simulation that the caller runs.
#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/prelude.hpp"
#include "interp/simulation/simulation.hpp"
#include "modules/csp/interpreter_job.hpp"

namespace skerry::py {
namespace {

// The simulation pauses while the caller answers an interrupt, and is killed only if that raises.
Status run_to_end(Context& cx, interp::Simulation& simulation) {
    while (true) {
        const std::uint32_t accepted = accepted_interrupts(cx);
        bool has_ended = false;
        run_aside(cx, [&] { has_ended = simulation.run(cx.task, accepted); });
        if (has_ended) return ok;
        const Status answered = or_memory_error(cx, [&] { return answer_interrupts_at_wait(cx); });
        if (!answered.failed()) continue;
        run_aside(cx, [&] {
            simulation.kill();
            simulation.run();
        });
        return answered;
    }
}

New<> simulate_seed(Context& cx, Values call, std::uint64_t seed) {
    TRY(require_replayable(cx, "another simulation"));
    interp::Simulation simulation(cx.interpreter.core->machine, seed);
    const SpawnOptions options{.name = nullptr, .memory_limit = {}, .time_limit = none, .policy = nullptr};
    const Ref<Handle> handle = TRY(start_interpreter_job(cx, call, options, nullptr, &simulation));
    const Status status = run_to_end(cx, simulation);
    handle->joined = true;  // a failure that the kill caused is not worth reporting
    TRY(status);
    handle->joined = false;
    return join_handle(cx, *handle, none);
}

New<> simulate(Context& cx, Values call, Size seed) { return simulate_seed(cx, call, seed); }

Status mark_with_seed(Context& cx, Value error, Size seed) {
    const Ref<> number = TRY(make_int(cx, seed));
    TRY(set_attribute(cx, error, "seed"_name, number));
    const Ref<Str> note = TRY(format_str(cx, "Found with seed {}. csp.simulate(..., seed={}) replays it.", seed, seed));
    TRY(call_method(cx, error, "add_note"_name, note));
    return ok;
}

// What interrupts the caller is no failure of the program's.
bool is_failure_of_run(Context& cx) {
    return !cx.killed && !error_matches(cx, type_for<Cancelled>) && !error_matches(cx, type_for<KeyboardInterrupt>);
}

Status explore(Context& cx, Values call, Size runs) {
    if (runs < 1) return raise<ValueError>(cx, "runs must be at least 1");
    for (Size seed = 0; seed < runs; ++seed) {
        if (!simulate_seed(cx, call, seed).failed()) continue;
        if (!is_failure_of_run(cx)) return Raised{};
        const Ref<BaseException> error = take_error(cx);
        // An exception may refuse attributes, and is still what the caller must see.
        if (mark_with_seed(cx, error, seed).failed()) TRY(discard_error(cx));
        return restore_error(cx, error);
    }
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.function(
        "simulate(*args, seed=0)\n"
        "Runs args[0](*args[1:]) in a new interpreter, on a schedule and a clock that depend on the seed alone.",
        simulate);
    module.function(
        "explore(*args, runs=1000)\nSimulates the seeds from 0 up, and raises the first failure with its `seed`.",
        explore);
}

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
