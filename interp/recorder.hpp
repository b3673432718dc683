// The raw material of a trace. Each thread writes what happens to it into a bounded Lane of its own.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "interp/scheduling/futex.hpp"

namespace skerry::interp {

using Label = std::uint32_t;  // the index of a text in its lane; zero is the empty text

struct Event {
    enum class Kind : std::uint8_t {
        wait_for_gil,
        request_drop,
        take_gil,
        drop_gil,  // `subject` is 1 if it was forced to
        run,       // `subject` labels the task
        pause,     // the task stops at `place`, and `subject` labels what it waits for, if anything
        collect,
        collected,
        send,  // `subject` numbers the message
        receive,
        carrier,  // from now the lane runs on the carrier whose number is `subject`
    };

    Instant time;
    std::uint64_t subject;
    Label place;
    Kind kind;
};

class Recorder;

class Lane {
public:
    static constexpr std::size_t most_events = 1 << 19;

    struct Contents {
        std::uint64_t interpreter;
        std::string interpreter_name;
        std::string name;
        std::vector<Event> events = {};
        std::vector<std::string> texts = {""};
    };

    Lane(Recorder& recorder, std::uint64_t number, Contents contents)
        : recorder_(recorder), last_message_(number << message_bits), contents_(std::move(contents)) {}

    // These are for its own thread. Once it is full, they only count what is lost.
    void record(Event::Kind kind, std::uint64_t subject = 0, Label place = 0);
    Label label(const std::string& text);
    [[nodiscard]] bool is_full() const { return lost_.load(std::memory_order_relaxed) != 0; }
    std::uint64_t next_message() { return ++last_message_; }

    // For any thread.
    Contents copy();
    [[nodiscard]] std::uint64_t lost() const { return lost_.load(std::memory_order_relaxed); }

private:
    // A message's number has its lane's above these bits, so lanes number their messages without meeting.
    static constexpr int message_bits = 32;

    bool make_room();

    Recorder& recorder_;
    std::uint64_t last_message_;
    std::unordered_map<std::string, Label> labels_;
    std::atomic<std::uint64_t> lost_ = 0;
    SpinLock lock_;  // guards the rest
    Contents contents_;
};

class Recorder {
public:
    static constexpr std::size_t most_events = 1 << 22;
    static constexpr std::size_t most_lanes = 1 << 14;

    // Null past the limit.
    Lane* add_lane(Lane::Contents description);
    std::vector<Lane*> lanes();
    // Whether a lane may have room for so many more.
    [[nodiscard]] bool grant(std::size_t events) {
        const std::size_t before = granted_.fetch_add(events);
        return before + events <= most_events;
    }

    const Instant start = now();
    std::atomic<std::uint64_t> lost_lanes = 0;

private:
    std::atomic<std::size_t> granted_ = 0;
    std::mutex mutex_;  // guards the rest
    std::deque<Lane> lanes_;
};

}  // namespace skerry::interp
