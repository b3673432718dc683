// Whether the calling thread is running a simulation. Code that is hot asks this, so it is kept light.
#pragma once

#include <atomic>

namespace skerry::interp {

class Simulation;

// How many there are in the process. While there is none, asking costs one load.
inline constinit std::atomic<int> simulation_count = 0;

Simulation* simulation_of_thread();

// Null outside one. A simulated task never changes its answer, although it may change its thread.
inline Simulation* current_simulation() {
    if (simulation_count.load(std::memory_order_relaxed) == 0) [[likely]] {
        return nullptr;
    }
    return simulation_of_thread();
}

// While it lives, the calling thread goes by that simulation's clock, and what it starts belongs to the simulation. A
// null one stands for the real world. No task may wait meanwhile, unless it belongs there.
class SimulationScope {
public:
    explicit SimulationScope(Simulation* simulation);
    SimulationScope(const SimulationScope&) = delete;
    SimulationScope& operator=(const SimulationScope&) = delete;
    ~SimulationScope();

private:
    Simulation* const outer_;
};

}  // namespace skerry::interp
