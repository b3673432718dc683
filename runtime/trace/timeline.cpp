#include "runtime/trace/timeline.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace skerry::trace {
namespace {

using interp::Event;
using interp::Instant;

// Follows one thread through its events. Up to three spans are open at a time, one inside the other: what the thread
// does about the GIL, the run of a task, and a collection. An event ends some of those and begins others.
class Follower {
public:
    explicit Follower(Track& track) : track_(track) {}

    void step(const Event& event) {
        time_ = event.time;
        const auto label = static_cast<interp::Label>(event.subject);
        switch (event.kind) {
            case Event::Kind::wait_for_gil: begin(outer_, Activity::waits); break;
            case Event::Kind::request_drop: track_.drop_requests.push_back(time_); break;
            case Event::Kind::take_gil: take_gil(); break;
            case Event::Kind::drop_gil: drop_gil(event.subject != 0); break;
            case Event::Kind::run: switch_to(label); break;
            case Event::Kind::pause: pause(label, event.place); break;
            case Event::Kind::collect: begin(collection_, Activity::collects); break;
            case Event::Kind::collected: finish(collection_); break;
            case Event::Kind::carrier: move_to(static_cast<std::int32_t>(event.subject)); break;
            default: break;
        }
    }
    void end(Instant time) {
        time_ = time;
        finish(run_);
        finish(outer_);
    }

private:
    // What is running goes on in a span of its own, so that each span has one carrier.
    void move_to(std::int32_t carrier) {
        if (carrier == carrier_) return;
        carrier_ = carrier;
        const bool was_running = run_.has_value();
        finish(run_);
        if (outer_ && outer_->activity == Activity::holds) begin(outer_, Activity::holds);
        if (was_running) begin(run_, Activity::runs);
    }
    void take_gil() {
        begin(outer_, Activity::holds);
        const bool task_goes_on = pause_.task != 0 && pause_.reason == 0;
        if (task_goes_on) begin(run_, Activity::runs);
    }
    // Zero stands for no task.
    void switch_to(interp::Label task) {
        pause_ = {.start = 0, .end = 0, .activity = Activity::runs, .task = task};
        if (task != 0) {
            begin(run_, Activity::runs);
        } else {
            finish(run_);
        }
    }
    void drop_gil(bool is_forced) {
        finish(run_);
        if (outer_) {
            outer_->forced = is_forced;
            outer_->place = pause_.place;
        }
        finish(outer_);
        const bool is_blocked = pause_.reason != 0;
        if (pause_.task == 0 || (is_forced && !is_blocked)) return;
        begin(outer_, is_blocked ? Activity::blocked : Activity::native);
        outer_->reason = pause_.reason;
        outer_->place = pause_.place;
    }
    void pause(interp::Label reason, interp::Label place) {
        pause_.reason = reason;
        pause_.place = place;
        if (run_) {
            run_->reason = reason;
            run_->place = place;
        }
        finish(run_);
    }
    void begin(std::optional<Span>& open, Activity activity) {
        finish(open);
        open = Span{.start = time_, .end = time_, .activity = activity, .task = pause_.task};
        const bool needs_core = activity != Activity::waits && activity != Activity::blocked;
        if (needs_core) open->carrier = carrier_;
    }
    void finish(std::optional<Span>& open) {
        if (&open == &run_) finish(collection_);  // a finalizer may block in the middle of one
        if (!open) return;
        open->end = time_;
        track_.spans.push_back(*open);
        open.reset();
    }

    Track& track_;
    Instant time_ = 0;
    std::int32_t carrier_ = no_carrier;
    std::optional<Span> outer_;
    std::optional<Span> run_;
    std::optional<Span> collection_;
    Span pause_{};  // the current task, and where and why it last stopped
};

// A message's number is its lane's in the upper half, and in the lower it counts that lane's sends from 1.
constexpr int lane_shift = 32;

struct Sender {
    std::size_t track;
    std::vector<Instant> times;
};

// By the number of their lane.
std::unordered_map<std::uint64_t, Sender> find_senders(const std::vector<Track>& tracks) {
    std::unordered_map<std::uint64_t, Sender> senders;
    for (std::size_t index = 0; index < tracks.size(); ++index) {
        Sender sender{index, {}};
        std::uint64_t lane = 0;
        for (const Event& event : tracks[index].source.events) {
            if (event.kind != Event::Kind::send) continue;
            lane = event.subject >> lane_shift;
            sender.times.push_back(event.time);
        }
        if (!sender.times.empty()) senders.emplace(lane, std::move(sender));
    }
    return senders;
}

// A message whose sending was not recorded gets no arrow.
std::vector<Arrow> find_arrows(const std::vector<Track>& tracks) {
    const std::unordered_map<std::uint64_t, Sender> senders = find_senders(tracks);
    std::vector<Arrow> arrows;
    for (std::size_t index = 0; index < tracks.size(); ++index) {
        for (const Event& event : tracks[index].source.events) {
            if (event.kind != Event::Kind::receive) continue;
            const auto found = senders.find(event.subject >> lane_shift);
            if (found == senders.end()) continue;
            const Sender& sender = found->second;
            const std::uint32_t place = static_cast<std::uint32_t>(event.subject) - 1;
            if (place < sender.times.size()) arrows.push_back({sender.track, index, sender.times[place], event.time});
        }
    }
    std::ranges::stable_sort(arrows, {}, &Arrow::sent);
    return arrows;
}

Track build_track(interp::Lane& lane, Instant start) {
    Track track{lane.copy(), {}, {}};
    track.spans.reserve(track.source.events.size() / 2);
    Follower follower(track);
    for (Event& event : track.source.events) {
        event.time -= start;
        follower.step(event);
    }
    // Nothing is known of a full lane after its last event.
    const Instant last_event = track.source.events.empty() ? 0 : track.source.events.back().time;
    follower.end(lane.is_full() ? last_event : interp::now() - start);
    return track;
}

}  // namespace

Timeline build_timeline(interp::Recorder& recorder) {
    Timeline timeline;
    for (interp::Lane* lane : recorder.lanes()) {
        timeline.tracks.push_back(build_track(*lane, recorder.start));
        timeline.lost_events += lane->lost();
    }
    timeline.lost_threads = recorder.lost_lanes;
    std::stable_sort(timeline.tracks.begin(), timeline.tracks.end(), [](const Track& left, const Track& right) {
        return left.source.interpreter < right.source.interpreter;
    });
    timeline.arrows = find_arrows(timeline.tracks);
    return timeline;
}

}  // namespace skerry::trace
