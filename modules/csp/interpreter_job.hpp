// The job that runs a function as the main task of a new interpreter. The call goes there as a message, and the result
// or the exception comes back as one, which outlasts that interpreter.
#pragma once

#include <optional>

#include "interp/machine.hpp"
#include "modules/csp/job.hpp"
#include "modules/csp/lineage.hpp"

namespace skerry::py {

class InterpreterJob final : public Job {
public:
    // These may come in either order, on different threads. A failure is reported by whichever comes second.
    enum Event : std::uint8_t { has_finished = 1, is_abandoned = 2 };

    void note(Event event);
    bool wait_until_ended(const interp::Wait& wait) override;
    // For the parent's tasks, once it has ended. The message goes when one has read it, since it may hold a socket
    // open.
    New<> take_outcome(Context& cx);

    std::shared_ptr<const Configuration> configuration;
    Inheritance inheritance;
    channels::Message message;  // the call, and then the result or the exception
    bool leads_simulation = false;
    std::atomic<bool> timed_out = false;
    std::optional<interp::Monitor::Alarm> time_limit;

private:
    void work(Context& cx) override;
    void starved(interp::Machine& machine) override;
    void finished() override;

    New<> run_function(Context& cx);
    void encode_outcome(Context& cx, Ref<> outcome);
    void describe_failure(Context& cx, Value error);

    std::string report_;  // the traceback, for the case that nobody joins it
    std::atomic<int> events_ = 0;
    int readers_ = 0;  // of the outcome; the parent's GIL guards it
};

}  // namespace skerry::py
