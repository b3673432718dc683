// A timeline as a page. The page does the formatting, so a track goes in as a stream of small numbers.
//
// A number takes a character for every five bits, the lowest first. A character's code is 63, plus those bits, plus 32
// if more follow; none of these can end a script. A record is its tag, the time since the track's last record, and the
// fields that are listed below. page/reading.js reads them.
#include <concepts>

#include "runtime/trace/output.hpp"
#include "runtime/trace/writers.hpp"

namespace skerry::trace {
namespace {

constexpr std::string_view page =
#include <trace_page.inc>
    ;

// A span's tag is its Activity. Its time is its end, and its fields are its length, task, reason and place. After
// those, a blocked one has the number of tasks that wait.
enum class Tag : std::uint8_t {
    forced_switch = static_cast<int>(Activity::collects) + 1,
    drop_request,
    send,     // place, channel
    receive,  // place, the number of the sender's lane, the count of its sends up to this one
    task,     // name. It comes before the first span of the task with the next number
    carrier,  // its number plus one, for the spans that follow
};

constexpr std::size_t longest_number = 13;

char* put_number(char* next, std::uint64_t number) {
    constexpr int bits = 5;
    constexpr std::uint64_t more = 1 << bits;
    constexpr char zero = '?';
    while (number >= more) {
        *next = static_cast<char>(zero + more + number % more);
        ++next;
        number >>= bits;
    }
    *next = static_cast<char>(zero + number);
    return next + 1;
}

template <std::integral... Others>
char* put_numbers(char* next, std::uint64_t first, Others... others) {
    char* const end = put_number(next, first);
    if constexpr (sizeof...(others) == 0) {
        return end;
    } else {
        return put_numbers(end, others...);
    }
}

class RecordWriter final : public Listener {
public:
    explicit RecordWriter(Output& output) : output_(output) {}

private:
    void span(const Span& span) override {
        const Standing& standing = span.standing;
        if (standing.task > tasks_) {
            tasks_ = standing.task;
            write(Tag::task, span.end, standing.name);
        }
        if (span.carrier != carrier_) {
            carrier_ = span.carrier;
            write(Tag::carrier, span.end, carrier_ + 1);
        }
        write(static_cast<Tag>(span.activity), span.end, span.end - span.start, standing.task, standing.reason,
              standing.place);
        if (span.forced) write(Tag::forced_switch, span.end);
    }
    // The page finds out for itself who the others are.
    void blocked(const Span& whole, std::span<const Standing> /*others*/, std::size_t count) override {
        span(whole);
        output_.in_place(longest_number, [&](char* next) { return put_number(next, count + 1); });
    }
    void drop_request(interp::Instant time) override { write(Tag::drop_request, time); }
    void send(const Passage& passage) override { write(Tag::send, passage.time, passage.place, passage.channel); }
    void receive(const Passage& passage) override {
        constexpr std::uint64_t sends_in_lane = 1 << interp::Lane::message_bits;
        write(Tag::receive, passage.time, passage.place, passage.message / sends_in_lane,
              passage.message % sends_in_lane);
    }

    template <std::integral... Fields>
    void write(Tag tag, interp::Instant time, Fields... fields) {
        const interp::Duration step = time - time_;
        time_ = time;
        output_.in_place((2 + sizeof...(fields)) * longest_number, [&](char* next) {
            return put_numbers(next, static_cast<std::uint64_t>(tag), step, fields...);
        });
    }

    Output& output_;
    interp::Instant time_ = 0;
    std::uint32_t tasks_ = 0;
    std::int32_t carrier_ = no_carrier;
};

void describe_track(Output& output, const Track& track) {
    output(R"({"lane":)", track.lane->number, R"(,"group":)", quote(track.title()), R"(,"name":)",
           quote(track.lane->description.name), R"(,"texts":[)");
    std::string_view separator;
    for (const std::string& text : track.contents.texts) {
        output(separator, quote(text));
        separator = ",";
    }
    output("]}");
}

// The first line is JSON, and each of the others has the records of a track.
void write_data(Output& output, const Timeline& timeline) {
    output(R"({"lostEvents":)", timeline.lost_events, R"(,"lostThreads":)", timeline.lost_threads, R"(,"tracks":[)");
    std::string_view separator;
    for (const Track& track : timeline.tracks) {
        output(separator);
        describe_track(output, track);
        separator = ",";
    }
    output("]}");
    for (const Track& track : timeline.tracks) {
        output("\n");
        RecordWriter writer(output);
        follow(track, writer);
    }
}

}  // namespace

void write_page(const Timeline& timeline, std::ostream& stream) {
    constexpr std::string_view marker = "DATA_GOES_HERE";
    const std::size_t place = page.find(marker);
    Output output(stream);
    output(page.substr(0, place));
    write_data(output, timeline);
    output(page.substr(place + marker.size()));
    output.flush();
}

}  // namespace skerry::trace
