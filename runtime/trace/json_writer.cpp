// A timeline in Chrome's trace-event format, which docs/tracing.md describes.
#include <unordered_map>

#include "runtime/trace/output.hpp"
#include "runtime/trace/writers.hpp"

namespace skerry::trace {
namespace {

using interp::Event;
using interp::Lane;

template <class Action>
void for_each_event(const Track& track, Event::Kind kind, Action action) {
    for (const std::span<const Event> block : track.contents.blocks) {
        for (const Event& event : block) {
            if (event.kind == kind) action(event);
        }
    }
}

// The messages whose sending and receiving were both recorded. Only those are written.
class Deliveries {
public:
    explicit Deliveries(const Timeline& timeline) {
        for (const Track& track : timeline.tracks) {
            std::vector<bool>& flags = by_lane_[track.lane->number];
            for_each_event(track, Event::Kind::send, [&](const Event& /*event*/) { flags.push_back(false); });
        }
        for (const Track& track : timeline.tracks) {
            for_each_event(track, Event::Kind::receive, [&](const Event& event) { add(event.subject); });
        }
    }

    [[nodiscard]] bool has(std::uint64_t message) const {
        const auto found = by_lane_.find(message >> Lane::message_bits);
        if (found == by_lane_.end()) return false;
        return index_of(message) < found->second.size() && found->second[index_of(message)];
    }

private:
    // Zero, the number of a message that was not recorded, comes out past any end.
    static std::uint64_t index_of(std::uint64_t message) { return message % (1U << Lane::message_bits) - 1; }

    void add(std::uint64_t message) {
        std::vector<bool>& flags = by_lane_[message >> Lane::message_bits];
        if (index_of(message) < flags.size()) flags[index_of(message)] = true;
    }

    std::unordered_map<std::uint64_t, std::vector<bool>> by_lane_;
};

class TrackWriter final : public Listener {
public:
    // Chrome's format counts processes and threads from 1.
    TrackWriter(Output& output, const Deliveries& deliveries, const Track& track, std::size_t index)
        : output_(output), deliveries_(deliveries), track_(track), lane_(R"(,"pid":)") {
        lane_ += std::to_string(track.lane->description.interpreter + 1);
        lane_ += R"(,"tid":)";
        lane_ += std::to_string(index + 1);
        for (const std::string& text : track.contents.texts) texts_.push_back(quote(text));
    }

    void write_all_but_receipts() {
        output_(R"({"ph":"M","name":"process_name")", lane_, R"(,"args":{"name":)", quote(track_.title()), "}},\n");
        output_(R"({"ph":"M","name":"thread_name")", lane_, R"(,"args":{"name":)", quote(track_.lane->description.name),
                "}},\n");
        follow(track_, *this);
    }
    void write_receipts() {
        for_each_event(track_, Event::Kind::receive, [&](const Event& event) {
            const std::uint64_t message = event.subject;
            if (!deliveries_.has(message)) return;
            output_(R"({"ph":"f","bp":"e","name":"message","cat":"channel","id":)", message, R"(,"ts":)",
                    Microseconds{event.time - track_.start}, lane_, R"(,"args":{"at":)", texts_[event.label], "}},\n");
        });
    }

private:
    void span(const Span& span) override {
        open_span(span);
        if (span.activity == Activity::runs) output_(R"(,"task":)", span.standing.task);
        if (span.activity == Activity::holds) output_(R"(,"forced":)", span.forced ? "true" : "false");
        if (span.carrier != no_carrier) output_(R"(,"carrier":)", span.carrier);
        output_("}},\n");
        if (span.forced) write_instant("forced switch", span.end);
    }
    void blocked(const Span& span, std::span<const Standing> others, std::size_t count) override {
        open_span(span);
        if (count > 0) {
            output_(R"(,"waiting":)", count + 1, R"(,"tasks":[)");
            write_waiter(span.standing);
            for (const Standing& other : others) {
                output_(",");
                write_waiter(other);
            }
            output_("]");
        }
        output_("}},\n");
    }
    void drop_request(interp::Instant time) override { write_instant("drop request", time); }
    void send(const Passage& passage) override {
        if (!deliveries_.has(passage.message)) return;
        output_(R"({"ph":"s","name":"message","cat":"channel","id":)", passage.message, R"(,"ts":)",
                Microseconds{passage.time}, lane_, R"(,"args":{"at":)", texts_[passage.place], R"(,"channel":)",
                texts_[passage.channel], "}},\n");
    }
    void receive(const Passage& /*passage*/) override {}

    // Leaves its `args` open.
    void open_span(const Span& span) {
        static constexpr std::string_view names[] = {
            R"("holds the GIL")",   R"("waits for the GIL")", R"("blocked")", R"("runs without the GIL")", "",
            R"("collects garbage")"};
        static constexpr std::string_view categories[] = {"gil", "gil", "blocked", "native", "task", "collection"};
        const Standing& standing = span.standing;
        const int kind = static_cast<int>(span.activity);
        const std::string_view name = span.activity == Activity::runs ? texts_[standing.name] : names[kind];
        output_(R"({"ph":"X","name":)", name, R"(,"cat":")", categories[kind], R"(","ts":)", Microseconds{span.start},
                R"(,"dur":)", Microseconds{span.end - span.start}, lane_, R"(,"args":{"at":)", texts_[standing.place]);
        if (standing.reason != 0) output_(R"(,"waits":)", texts_[standing.reason]);
    }
    void write_waiter(const Standing& waiter) {
        output_(R"({"task":)", waiter.task, R"(,"name":)", texts_[waiter.name], R"(,"at":)", texts_[waiter.place],
                R"(,"waits":)", texts_[waiter.reason], "}");
    }
    void write_instant(std::string_view name, interp::Instant time) {
        output_(R"({"ph":"i","s":"t","name":")", name, R"(","cat":"gil","ts":)", Microseconds{time}, lane_, "},\n");
    }

    Output& output_;
    const Deliveries& deliveries_;
    const Track& track_;
    std::string lane_;                // the fields that put an event on this track
    std::vector<std::string> texts_;  // quoted
};

// Every other event ends in a comma, so this one is always there. It also tells a viewer of any loss.
void write_last_event(Output& output, const Timeline& timeline) {
    output(R"({"ph":"i","s":"g","pid":1,"tid":1,"ts":0,"name":")");
    if (timeline.lost_events + timeline.lost_threads == 0) {
        output("start");
    } else {
        output("buffers filled: dropped ", timeline.lost_events, " events and ", timeline.lost_threads, " threads");
    }
    output("\"}");
}

}  // namespace

// The receipts come last, so that whoever reads the file in one pass has met the sending of each.
void write_json(const Timeline& timeline, std::ostream& stream) {
    Output output(stream);
    output(R"({"displayTimeUnit":"ms","otherData":{"dropped_events":)", timeline.lost_events, R"(,"dropped_threads":)",
           timeline.lost_threads, "},\"traceEvents\":[\n");
    const Deliveries deliveries(timeline);
    std::deque<TrackWriter> writers;
    for (const Track& track : timeline.tracks) writers.emplace_back(output, deliveries, track, writers.size());
    for (TrackWriter& writer : writers) writer.write_all_but_receipts();
    for (TrackWriter& writer : writers) writer.write_receipts();
    write_last_event(output, timeline);
    output("]}\n");
    output.flush();
}

}  // namespace skerry::trace
