#include "runtime/trace/timeline.hpp"

#include <algorithm>
#include <optional>

#include "interp/linked_list.hpp"

namespace skerry::trace {
namespace {

using interp::Event;
using interp::Instant;
using interp::Label;

// The tasks of a lane that are waiting, the latest first.
class Waiters {
public:
    void add(const Standing& standing) {
        remove(standing.task);
        while (entries_.size() <= standing.task) entries_.emplace_back();
        Entry& entry = entries_[standing.task];
        entry.standing = standing;
        list_.insert(entry, list_.first());
        ++count_;
    }
    void remove(std::uint32_t task) {
        if (task >= entries_.size() || !entries_[task].links.listed) return;
        list_.remove(entries_[task]);
        --count_;
    }
    [[nodiscard]] std::size_t count() const { return count_; }
    // Gives the part of `room` that it has filled.
    [[nodiscard]] std::span<const Standing> latest(std::span<Standing> room) const {
        std::size_t size = 0;
        for (const Entry* entry = list_.first(); entry != nullptr && size < room.size(); entry = list_.after(*entry)) {
            room[size] = entry->standing;
            ++size;
        }
        return room.first(size);
    }

private:
    struct Entry {
        Standing standing;
        interp::Links<Entry> links;
    };

    std::deque<Entry> entries_;  // by the number of the task
    interp::LinkedList<Entry> list_;
    std::size_t count_ = 0;
};

// Follows one thread through its events. Up to three spans are open at a time, one inside the other: what the thread
// does about the GIL, the run of a task, and a collection. An event ends some of those and begins others.
class Follower {
public:
    Follower(const Track& track, Listener& listener)
        : listener_(listener), origin_(track.start), last_message_(track.lane->number << interp::Lane::message_bits) {}

    void step(const Event& event) {
        advance_to(event.time);
        const auto subject = static_cast<std::uint32_t>(event.subject);
        const auto label = static_cast<Label>(event.label);
        switch (event.kind) {
            case Event::Kind::wait_for_gil: begin_outer(Activity::waits); break;
            case Event::Kind::request_drop: listener_.drop_request(time_); break;
            case Event::Kind::take_gil: take_gil(); break;
            case Event::Kind::drop_gil: drop_gil(subject != 0); break;
            case Event::Kind::run: switch_to({.task = subject, .name = label}); break;
            case Event::Kind::pause: pause(subject, label); break;
            case Event::Kind::collect: begin_collection(); break;
            case Event::Kind::collected: finish(collection_); break;
            case Event::Kind::send: send(subject, label); break;
            case Event::Kind::receive: listener_.receive({time_, event.subject, label}); break;
            case Event::Kind::carrier: move_to(static_cast<std::int32_t>(subject)); break;
        }
    }
    void end(Instant time) {
        advance_to(time);
        finish_run();
        finish_outer();
    }

private:
    static constexpr std::size_t most_named_waiters = 8;

    void advance_to(Instant time) { time_ = std::max(time_, time - origin_); }
    void send(Label channel, Label place) {
        ++last_message_;
        listener_.send({time_, last_message_, place, channel});
    }
    // What is running goes on in a span of its own, so that each span has one carrier.
    void move_to(std::int32_t carrier) {
        if (carrier == carrier_) return;
        carrier_ = carrier;
        const bool was_running = run_.has_value();
        finish_run();
        if (outer_ && outer_->activity == Activity::holds) begin_outer(Activity::holds);
        if (was_running) begin_run();
    }
    void take_gil() {
        begin_outer(Activity::holds);
        const bool task_goes_on = current_.task != 0 && current_.reason == 0;
        if (task_goes_on) begin_run();
    }
    void switch_to(const Standing& next) {
        finish_run();
        current_ = next;
        if (next.task == 0) return;
        waiters_.remove(next.task);
        begin_run();
    }
    void drop_gil(bool is_forced) {
        finish_run();
        if (outer_) {
            outer_->forced = is_forced;
            outer_->standing = {.place = current_.place};
        }
        finish_outer();
        const bool has_running_task = current_.task != 0 && current_.reason == 0;
        if (has_running_task && !is_forced) begin_outer(Activity::native);
        if (!has_running_task && waiters_.count() > 0) begin_outer(Activity::blocked);
    }
    void pause(Label reason, Label place) {
        if (current_.task == 0) return;
        current_.reason = reason;
        current_.place = place;
        if (run_) run_->standing = current_;
        finish_run();
        if (reason != 0) waiters_.add(current_);
    }

    [[nodiscard]] Span new_span(Activity activity) const {
        const bool needs_core = activity != Activity::waits && activity != Activity::blocked;
        Span span{.start = time_, .end = time_, .activity = activity, .carrier = needs_core ? carrier_ : no_carrier};
        span.standing = {.task = current_.task, .name = current_.name};
        if (activity == Activity::native) span.standing.place = current_.place;
        return span;
    }
    void begin_outer(Activity activity) {
        finish_outer();
        outer_ = new_span(activity);
    }
    void begin_run() {
        finish_run();
        run_ = new_span(Activity::runs);
    }
    void begin_collection() {
        finish(collection_);
        collection_ = new_span(Activity::collects);
    }

    void finish(std::optional<Span>& open) {
        if (!open) return;
        open->end = time_;
        listener_.span(*open);
        open.reset();
    }
    void finish_run() {
        finish(collection_);  // a finalizer may block in the middle of one
        finish(run_);
    }
    // No task runs while its thread is blocked, so the waiters are still those that the span began with.
    void finish_outer() {
        if (!outer_ || outer_->activity != Activity::blocked || waiters_.count() == 0) {
            finish(outer_);
            return;
        }
        Standing room[most_named_waiters];
        const std::span<const Standing> latest = waiters_.latest(room);
        outer_->end = time_;
        outer_->standing = latest.front();
        listener_.blocked(*outer_, latest.subspan(1), waiters_.count() - 1);
        outer_.reset();
    }

    Listener& listener_;
    const Instant origin_;
    Instant time_ = 0;
    std::uint64_t last_message_;
    std::int32_t carrier_ = no_carrier;
    std::optional<Span> outer_;
    std::optional<Span> run_;
    std::optional<Span> collection_;
    Standing current_;
    Waiters waiters_;
};

Track build_track(interp::Lane& lane, Instant start) {
    Track track{&lane, lane.contents(), start, start};
    // Nothing is known of a full lane after its last event, which is where a Follower then stops.
    if (!lane.is_full()) track.end = interp::real_now();
    return track;
}

}  // namespace

std::string Track::title() const {
    const interp::Lane::Description& description = lane->description;
    return std::string("interpreter ")
        .append(std::to_string(description.interpreter))
        .append(": ")
        .append(description.interpreter_name);
}

Timeline build_timeline(interp::Recorder& recorder) {
    Timeline timeline;
    for (interp::Lane* lane : recorder.lanes()) {
        timeline.tracks.push_back(build_track(*lane, recorder.start));
        timeline.lost_events += lane->lost();
    }
    timeline.lost_threads = recorder.lost_lanes;
    std::stable_sort(timeline.tracks.begin(), timeline.tracks.end(), [](const Track& left, const Track& right) {
        return left.lane->description.interpreter < right.lane->description.interpreter;
    });
    return timeline;
}

void follow(const Track& track, Listener& listener) {
    Follower follower(track, listener);
    for (const std::span<const Event> block : track.contents.blocks) {
        for (const Event& event : block) follower.step(event);
    }
    follower.end(track.end);
}

}  // namespace skerry::trace
