#include "interp/ledger.hpp"

#include "interp/machine.hpp"

namespace skerry::interp {

void Ledger::note(GilDomain& interpreter) {
    const std::lock_guard lock(mutex_);
    entries_[interpreter.id] = {
        .interpreter = interpreter.id,
        .name = interpreter.name,
        .gil = interpreter.gil.counters(),
        .tasks = interpreter.tasks_started,
        .messages_sent = interpreter.messages_sent,
        .messages_received = interpreter.messages_received,
        .peak_memory = interpreter.heap.peak(),
        .turns = interpreter.turns.read(),
        .steals = interpreter.steals.read(),
        .shared_writes = interpreter.shared_writes.read(),
    };
}

std::vector<Usage> Ledger::read(Machine& machine) {
    for (const std::shared_ptr<GilDomain>& each : machine.interpreters()) {
        each->gil.inspect([&] { note(*each); });
    }
    const std::lock_guard lock(mutex_);
    std::vector<Usage> all;
    for (const auto& [id, usage] : entries_) all.push_back(usage);
    return all;
}

}  // namespace skerry::interp
