// A GilDomain is an interpreter, as far as it is known without Python: a heap, a GIL, and the tasks that share them.
#pragma once

#include <functional>

#include "interp/memory/heap.hpp"
#include "interp/scheduling/gil.hpp"
#include "interp/scheduling/task.hpp"
#include "interp/tally.hpp"

namespace skerry::interp {

class Machine;
class Simulation;

class GilDomain : public std::enable_shared_from_this<GilDomain> {
public:
    explicit GilDomain(Machine& own_machine);
    virtual ~GilDomain();

    // Any thread may call these. The action must not start or end a task.
    void for_each_task(const std::function<void(Task&)>& action);
    // Interrupts all its tasks with a kill, and any that start later.
    void kill();

    void add_task(Task& task);
    void remove_task(Task& task);

    Machine& machine;
    const std::uint64_t id;
    std::atomic<const Simulation*> simulation = nullptr;  // that runs it. It is only compared, and may be gone
    Heap heap;
    Gil gil;
    Links<GilDomain> links;
    std::string name;  // set before it runs

    // The GIL guards these.
    std::uint64_t tasks_started = 0;
    std::uint64_t messages_sent = 0;
    std::uint64_t messages_received = 0;

    // Whoever has its strand adds to these: how often a carrier took it up, stole it, and wrote for its sake to the
    // shared queue or to another's.
    Tally turns;
    Tally steals;
    Tally shared_writes;

private:
    std::mutex mutex_;  // guards the rest
    LinkedList<Task, &Task::in_interpreter> tasks_;
    bool killed_ = false;
};

}  // namespace skerry::interp
