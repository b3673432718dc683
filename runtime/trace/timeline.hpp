// Recorded events, turned into spans and messages. These go to a writer one by one, so a trace needs little more memory
// than its events. Times are in nanoseconds from the start of the recording.
#pragma once

#include "interp/recorder.hpp"

namespace skerry::trace {

// Within a lane, a collection lies inside a run, and a run inside a hold. The other kinds lie between holds.
enum class Activity : std::uint8_t { holds, waits, blocked, native, runs, collects };

inline constexpr std::int32_t no_carrier = static_cast<std::int32_t>(interp::Event::no_carrier);  // -1

// A task, and where it last stopped.
struct Standing {
    std::uint32_t task = 0;  // its number in the lane, or zero for none
    interp::Label name = 0;
    interp::Label reason = 0;  // what it waits for, if anything
    interp::Label place = 0;
};

struct Span {
    interp::Instant start;
    interp::Instant end;
    Activity activity;
    bool forced = false;                // a hold that ended in a forced switch
    std::int32_t carrier = no_carrier;  // the shared OS thread that ran it
    Standing standing = {};             // as a hold or a run ended, and as anything else began
};

// The sending or the receiving of a message.
struct Passage {
    interp::Instant time;
    std::uint64_t message;  // see Lane::message_bits
    interp::Label place;
    interp::Label channel = 0;  // only for a send
};

// Hears what happened in one lane, in order. A span is told of as it ends, and so after all that lies within it.
class Listener {
public:
    virtual void span(const Span& span) = 0;
    // The span names the task that began to wait last. `others` are the latest few of the rest, who number `count`.
    virtual void blocked(const Span& span, std::span<const Standing> others, std::size_t count) = 0;
    virtual void drop_request(interp::Instant time) = 0;
    virtual void send(const Passage& passage) = 0;
    virtual void receive(const Passage& passage) = 0;

protected:
    ~Listener() = default;
};

struct Track {
    // "interpreter 1: name"
    [[nodiscard]] std::string title() const;

    const interp::Lane* lane;
    interp::Lane::Contents contents;
    interp::Instant start;  // of the recording, by the clock
    interp::Instant end;    // of what is known of the lane, likewise
};

struct Timeline {
    std::vector<Track> tracks;  // grouped by interpreter
    std::uint64_t lost_events = 0;
    std::uint64_t lost_threads = 0;
};

// It refers to the recorder's events, which may go on growing meanwhile.
Timeline build_timeline(interp::Recorder& recorder);
void follow(const Track& track, Listener& listener);

}  // namespace skerry::trace
