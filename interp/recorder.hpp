// The raw material of a trace. Each thread writes what happens to it into a bounded Lane of its own.
//
// Recording an event stores 16 bytes and takes no lock. A text, such as a source line or a channel's name, is made only
// the first time that a lane meets its key. All other formatting is left to runtime/trace.
#pragma once

#include <bit>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "interp/scheduling/futex.hpp"

namespace skerry::interp {

class Recorder;
class Task;

using Label = std::uint32_t;  // the index of a text in its lane; zero is the empty text

// Stands for a text, and is quicker to find than that is. It is a hash of whatever the text depends on.
class LabelKey {
public:
    template <class... Parts>
    explicit LabelKey(Parts... parts) {
        (add(static_cast<std::uint64_t>(parts)), ...);  // NOLINT(custom-comma-operator): a fold over the parts
    }
    void add(std::uint64_t part) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
        constexpr int half_bits = 32;
        hash_ = std::rotl((hash_ ^ part) * golden_ratio, half_bits);
    }
    [[nodiscard]] std::uint64_t hash() const { return hash_; }

private:
    std::uint64_t hash_ = 1;
};

struct Event {
    enum class Kind : std::uint8_t {
        wait_for_gil,
        request_drop,
        take_gil,
        drop_gil,  // `subject` is 1 if it was forced to
        run,       // `subject` numbers the task, from 1, and `label` is its name. Zero: the task has ended
        pause,     // the task stops at `label`, and `subject` labels what it waits for, if anything
        collect,
        collected,
        send,     // at `label`, and `subject` labels the channel
        receive,  // at `label`, and `subject` numbers the message
        carrier,  // from now the lane runs on the carrier whose number is `subject`
    };
    static constexpr std::uint32_t no_carrier = UINT32_MAX;  // it has a thread of its own

    Instant time;
    std::uint64_t subject : 36;
    std::uint64_t label : 24;
    Kind kind : 4;
};

class Lane {
public:
    static constexpr std::size_t most_events = 1 << 19;
    // A message's number has its lane's above these bits, and in them it counts that lane's sends from 1.
    static constexpr int message_bits = 20;

    struct Description {
        std::uint64_t interpreter;
        std::string interpreter_name;
        std::string name;
    };
    // All that had been recorded at some moment. The events are still the lane's.
    struct Contents {
        std::vector<std::span<const Event>> blocks;
        std::vector<std::string> texts;
    };

    Lane(Recorder& recorder, std::uint64_t own_number, Description own_description)
        : number(own_number), description(std::move(own_description)), recorder_(recorder) {}

    // These are for its own thread. Once it is full, they only count what is lost.
    void record(Event::Kind kind, std::uint64_t subject = 0, Label label = 0);
    // For an event that comes straight after the last. Reading the clock would cost more than all the rest.
    void record_at_once(Event::Kind kind, std::uint64_t subject, Label label);
    // Null stands for no task.
    void record_run(Task* task);
    // `has_successor`: another task is ready, and so will run at once.
    void record_pause(const Task& task, bool waits, bool has_successor);
    // Gives the number of the message.
    std::uint64_t record_send(Label channel, Label place);
    // `describe()` gives the text, if the key is new.
    template <class Describe>
    Label label(LabelKey key, Describe describe) {
        const Label known = slot_for(key.hash()).label;
        return known != 0 ? known : label_anew(key.hash(), describe);
    }

    // For any thread.
    Contents contents();
    [[nodiscard]] std::uint64_t lost() const { return lost_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_full() const { return lost() != 0; }

    const std::uint64_t number;
    const Description description;

private:
    struct Slot {
        std::uint64_t hash = 0;
        Label label = 0;  // zero while the slot is free
    };
    struct Block {
        std::unique_ptr<Event[]> events;
        std::size_t size;
    };
    static constexpr std::size_t first_slots = 16;

    // The one that has this hash, or else the free one where it belongs.
    Slot& slot_for(std::uint64_t hash) {
        const std::size_t mask = slots_.size() - 1;
        std::size_t index = hash & mask;
        while (slots_[index].label != 0 && slots_[index].hash != hash) index = (index + 1) & mask;
        return slots_[index];
    }
    template <class Describe>
    [[gnu::noinline]] Label label_anew(std::uint64_t hash, Describe describe) {
        try {
            return is_full() ? 0 : add_label(hash, describe());
        } catch (const std::bad_alloc&) {
            return 0;
        }
    }
    Label add_label(std::uint64_t hash, std::string text);
    [[gnu::noinline]] bool add_block();
    void count_loss();

    // Only its own thread touches these.
    Recorder& recorder_;
    Event* next_ = nullptr;
    Event* end_ = nullptr;  // of the newest block
    Instant last_time_ = 0;
    std::uint64_t sends_ = 0;
    std::uint32_t tasks_ = 0;
    const Task* handing_over_ = nullptr;    // whose pause is the last event, if it has a successor
    std::vector<Slot> slots_{first_slots};  // a power of two, and at most half are taken

    std::atomic<std::size_t> count_ = 0;  // of events. Its store releases them to `contents`
    std::atomic<std::uint64_t> lost_ = 0;
    SpinLock lock_;  // guards changes to the rest, and reading by other threads
    std::vector<Block> blocks_;
    std::vector<std::string> texts_{""};
};

class Recorder {
public:
    static constexpr std::size_t most_events = 1 << 22;
    static constexpr std::size_t most_lanes = 1 << 14;

    // Null past the limit.
    Lane* add_lane(Lane::Description description);
    std::vector<Lane*> lanes();
    // Whether a lane may have room for so many more.
    [[nodiscard]] bool grant(std::size_t events) {
        const std::size_t before = granted_.fetch_add(events);
        return before + events <= most_events;
    }

    const Instant start = real_now();
    std::atomic<std::uint64_t> lost_lanes = 0;

private:
    std::atomic<std::size_t> granted_ = 0;
    std::mutex mutex_;  // guards the rest
    std::deque<Lane> lanes_;
};

}  // namespace skerry::interp
