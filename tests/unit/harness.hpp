// Runs C++ functions as tasks. Catch2's assertions are for the test's own thread, so tasks only record what they see.
#pragma once

#include <functional>
#include <optional>
#include <thread>

#include "interp/machine.hpp"

namespace skerry::interp {

class FunctionTask : public Task {
public:
    explicit FunctionTask(std::function<void(Task&)> body) : body_(std::move(body)) {}
    void run(const void* /*stack_limit*/) override { body_(*this); }

private:
    std::function<void(Task&)> body_;
};

class Harness {
public:
    // Runs the function in a new interpreter, on a thread of its own.
    std::shared_ptr<Task> spawn(std::function<void(Task&)> body) {
        auto task = std::make_shared<FunctionTask>(std::move(body));
        if (!machine->start_thread(std::make_shared<GilDomain>(*machine), task)) std::abort();
        return task;
    }
    // The same, but returns only once it waits.
    std::shared_ptr<Task> spawn_blocked(std::function<void(Task&)> body) {
        std::shared_ptr<Task> task = spawn(std::move(body));
        while (!task->is_waiting()) std::this_thread::yield();
        return task;
    }
    // Waits for every task to end.
    void finish() { machine.reset(); }

    std::optional<Machine> machine{std::in_place};
};

// Starts another task on the thread of `parent`.
inline std::shared_ptr<Task> go(Task& parent, std::function<void(Task&)> body) {
    auto task = std::make_shared<FunctionTask>(std::move(body));
    if (!parent.worker().start(task)) std::abort();
    return task;
}

}  // namespace skerry::interp
