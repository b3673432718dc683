#include "runtime/trace/timeline.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace skerry::trace {
namespace {

using interp::Event;
using interp::Instant;

// Follows one thread through its events.
class Follower {
public:
    explicit Follower(Track& track) : track_(track) {}

    void step(const Event& event) {
        time_ = event.time;
        const auto label = static_cast<interp::Label>(event.subject);
        switch (event.kind) {
            case Event::Kind::wait_for_gil: return begin(outer_, Activity::waits);
            case Event::Kind::request_drop: return track_.drop_requests.push_back(time_);
            case Event::Kind::take_gil:
                begin(outer_, Activity::holds);
                if (pause_.reason == 0 && pause_.task != 0) begin(run_, Activity::runs);
                return;
            case Event::Kind::drop_gil: return drop_gil(event.subject != 0);
            case Event::Kind::run:
                pause_ = {.start = 0, .end = 0, .activity = Activity::runs, .task = label};
                return label != 0 ? begin(run_, Activity::runs) : finish(run_);
            case Event::Kind::pause: return pause(label, event.place);
            case Event::Kind::collect: return begin(collection_, Activity::collects);
            case Event::Kind::collected: return finish(collection_);
            default: return;
        }
    }
    void end(Instant time) {
        time_ = time;
        finish(run_);
        finish(outer_);
    }

private:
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
    }
    void finish(std::optional<Span>& open) {
        if (&open == &run_) finish(collection_);  // a finalizer may block in the middle of one
        if (!open) return;
        open->end = time_;
        track_.spans.push_back(*std::exchange(open, std::nullopt));
    }

    Track& track_;
    Instant time_ = 0;
    std::optional<Span> outer_, run_, collection_;
    Span pause_{};  // the current task, and where and why it last stopped
};

std::vector<Arrow> find_arrows(const std::vector<Track>& tracks) {
    // A message's number is its lane's in the upper half, and in the lower it counts that lane's sends from 1.
    constexpr int lane_shift = 32;
    struct Sender {
        std::size_t track;
        std::vector<Instant> times;
    };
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
    std::vector<Arrow> arrows;
    for (std::size_t index = 0; index < tracks.size(); ++index) {
        for (const Event& event : tracks[index].source.events) {
            if (event.kind != Event::Kind::receive) continue;
            const auto sender = senders.find(event.subject >> lane_shift);
            const std::uint32_t place = static_cast<std::uint32_t>(event.subject) - 1;
            if (sender != senders.end() && place < sender->second.times.size())
                arrows.push_back({sender->second.track, index, sender->second.times[place], event.time});
        }
    }
    std::ranges::stable_sort(arrows, {}, &Arrow::sent);
    return arrows;
}

}  // namespace

Timeline build_timeline(interp::Recorder& recorder) {
    Timeline timeline;
    std::vector<interp::Lane*> lanes = recorder.lanes();
    for (interp::Lane* lane : lanes) {
        Track& track = timeline.tracks.emplace_back(Track{lane->copy(), {}, {}});
        track.spans.reserve(track.source.events.size() / 2);
        Follower follower(track);
        for (Event& event : track.source.events) {
            event.time -= recorder.start;
            follower.step(event);
        }
        // Nothing is known of a full lane after its last event.
        const Instant last_event = track.source.events.empty() ? 0 : track.source.events.back().time;
        follower.end(lane->is_full() ? last_event : interp::now() - recorder.start);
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
