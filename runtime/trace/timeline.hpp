// Recorded events, turned into spans and arrows. Times are in nanoseconds from the start of the recording.
#pragma once

#include "interp/recorder.hpp"

namespace skerry::trace {

// Within a lane, a collection lies inside a run, and a run inside a hold. The other kinds lie between holds.
enum class Activity : std::uint8_t { holds, waits, blocked, native, runs, collects };

inline constexpr std::int32_t no_carrier = -1;

struct Span {
    interp::Instant start;
    interp::Instant end;
    Activity activity;
    bool forced = false;  // a hold that ended in a forced switch
    interp::Label task = 0;
    interp::Label reason = 0;  // what the task waits for, or went on to wait for
    interp::Label place = 0;
    std::int32_t carrier = no_carrier;  // the shared OS thread that ran it
};

struct Track {
    interp::Lane::Contents source;
    std::vector<Span> spans;
    std::vector<interp::Instant> drop_requests;
};

struct Arrow {
    std::size_t from_track;
    std::size_t to_track;
    interp::Instant sent;
    interp::Instant received;
};

struct Timeline {
    std::vector<Track> tracks;  // grouped by interpreter
    std::vector<Arrow> arrows;  // by the time of sending
    std::uint64_t lost_events = 0;
    std::uint64_t lost_threads = 0;
};

Timeline build_timeline(interp::Recorder& recorder);

}  // namespace skerry::trace
