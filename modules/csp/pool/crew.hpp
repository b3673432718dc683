// What a csp.Pool shares with its workers: the jobs, from their submission until their outcomes are collected. It holds
// no Python object. _skerry/pool.py keeps the futures, and starts a worker in each Seat.
//
// The channels carry only the numbers of jobs, so a job is cancelled by taking it out of the table. A cancel and a time
// limit find the worker under the same lock as that takes to begin and to finish a job. So neither can strike the job
// that comes after: a worker that has been struck takes no other.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "modules/csp/interpreter_job.hpp"

namespace skerry::py {

struct Seat;

class Crew {
public:
    using Number = Size;
    static constexpr Number no_job = -1;

    struct Outcome {
        channels::Message message;  // the result or the exception
        bool has_failed = false;
    };

    explicit Crew(interp::Machine& machine) : machine_(machine.weak_from_this()) {}

    // For the owner.
    channels::Outcome submit(Number number, channels::Message call);
    // Forgets a job that has not begun. False for any other.
    bool withdraw(Number number);
    // Forgets any job, and stops the worker that is running it.
    void cancel(Number number);
    [[nodiscard]] bool has_begun(Number number);
    // For a number from `finished`. Nothing if the job has been cancelled since.
    std::optional<Outcome> collect(Number number);
    // Once its worker has ended. Gives the job that it took with it, or no_job.
    Number vacate(Seat& seat);

    // For a worker, with a number from `waiting`. Nothing if the job has been cancelled.
    std::optional<channels::Message> begin(const std::shared_ptr<Seat>& seat, Number number);
    // Gives the job its whole time limit from now.
    void start_clock(const std::shared_ptr<Seat>& seat);
    // False if the worker has been struck.
    bool finish(Seat& seat, Outcome outcome);

    channels::Channel waiting{channels::Channel::unbounded};
    channels::Channel finished{channels::Channel::unbounded};
    // These are set before it is shared.
    std::optional<interp::Duration> time_limit;
    Size most_jobs = INT64_MAX;  // for one worker
    interp::Charge charge;       // to the owner, who also pays for outcomes

private:
    enum class Stage : std::uint8_t { waiting, running, finished };
    struct Entry {
        channels::Message message;  // the call, and then the outcome
        Stage stage = Stage::waiting;
        bool has_failed = false;
        std::weak_ptr<Seat> seat;  // while it runs
    };
    using Entries = std::unordered_map<Number, Entry>;

    // These need the lock.
    void set_alarm(Seat& seat, interp::Duration delay, interp::Monitor::Action action);
    void clear_alarm(Seat& seat);
    void enforce_limit(Seat& seat, std::uint64_t clock);

    std::weak_ptr<interp::Machine> machine_;
    std::mutex mutex_;  // guards `entries_` and the seats. No message is destroyed under it
    Entries entries_;
};

// One worker's part of the crew. Its replacement gets a new one.
struct Seat {
    explicit Seat(std::shared_ptr<Crew> own_crew) : crew(std::move(own_crew)) {}

    const std::shared_ptr<Crew> crew;
    // The worker sets these before its first job.
    std::weak_ptr<InterpreterJob> worker;
    std::atomic<bool> is_ready = false;  // its initializer has returned

    Crew::Number job = Crew::no_job;
    bool is_struck = false;
    std::uint64_t clock = 0;  // counts the alarms that have been cleared, since one may be running by then
    std::optional<interp::Monitor::Alarm> alarm;
};

// The whole life of a worker: the function that it is spawned with. The arguments are the carriers of its Seat and of
// the initializer's snapshot, or None.
Status serve_crew(Context& cx, Value seat, Value initializer);

}  // namespace skerry::py
