#include "interp/gil_domain.hpp"

#include "interp/machine.hpp"

namespace skerry::interp {

GilDomain::GilDomain(Machine& own_machine)
    : machine(own_machine), id(machine.next_interpreter_id()), heap(machine.pages) {}

GilDomain::~GilDomain() {
    if (machine.ledger != nullptr) machine.ledger->note(*this);
    machine.unregister(*this);
}

void GilDomain::for_each_task(const std::function<void(Task&)>& action) {
    const std::lock_guard lock(mutex_);
    for (Task* task = tasks_.first(); task != nullptr; task = tasks_.after(*task)) action(*task);
}

void GilDomain::kill() {
    const std::lock_guard lock(mutex_);
    killed_ = true;
    for (Task* task = tasks_.first(); task != nullptr; task = tasks_.after(*task)) task->interrupt(interrupt::kill);
}

void GilDomain::add_task(Task& task) {
    const std::lock_guard lock(mutex_);
    tasks_.insert(task);
    if (killed_) task.interrupt(interrupt::kill);
}

void GilDomain::remove_task(Task& task) {
    const std::lock_guard lock(mutex_);
    tasks_.remove(task);
}

}  // namespace skerry::interp
