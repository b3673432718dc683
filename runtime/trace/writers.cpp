#include "runtime/trace/writers.hpp"

#include <charconv>
#include <ostream>
#include <utility>

namespace skerry::trace {
namespace {

constexpr std::string_view page =
#include <trace_page.inc>
    ;

struct Microseconds {
    interp::Instant nanoseconds;
};

// "<" is escaped so that no text can end a script, and a lone surrogate, which is not UTF-8, is replaced.
std::string quote(std::string_view text) {
    std::string quoted(1, '"');
    for (std::size_t index = 0; index < text.size(); ++index) {
        const auto c = static_cast<unsigned char>(text[index]);
        if (c == 0xed && index + 2 < text.size() && (text[index + 1] & 0x20) != 0) {
            quoted += "\\ufffd";
            index += 2;
        } else if (c < ' ' || c == '"' || c == '\\' || c == '<') {
            quoted.append("\\u00").append({"0123456789abcdef"[c >> 4], "0123456789abcdef"[c & 15]});
        } else {
            quoted += static_cast<char>(c);
        }
    }
    quoted += '"';
    return quoted;
}

// Faster than a stream, and deaf to its locale. Call `flush` at the end: a host's stream may throw, so no destructor
// does.
class Json {
public:
    explicit Json(std::ostream& output) : output_(output) {}
    Json(const Json&) = delete;
    Json& operator=(const Json&) = delete;

    template <class... Parts>
    void operator()(const Parts&... parts) {
        (put(parts), ...);
    }
    void flush() {
        output_.write(room_, next_ - room_);
        next_ = room_;
    }

private:
    void make_room(std::size_t size) {
        if (size > static_cast<std::size_t>(std::end(room_) - next_)) flush();
    }
    [[gnu::always_inline]] void put(std::string_view raw) {
        make_room(raw.size());
        if (raw.size() > sizeof room_) {
            output_ << raw;
            return;
        }
        next_ += raw.copy(next_, raw.size());
    }
    void put(std::integral auto number) {
        constexpr std::size_t longest_number = 24;
        make_room(longest_number);
        next_ = std::to_chars(next_, std::end(room_), +number).ptr;
    }
    // Adding 1000 keeps the zeros of the fraction, and the point then takes the place of that 1.
    void put(Microseconds time) {
        put(time.nanoseconds / 1000);
        put(1000 + time.nanoseconds % 1000);
        next_[-4] = '.';
    }

    std::ostream& output_;
    char room_[1 << 15];
    char* next_ = room_;
};

std::string title_of(const Track& track) {
    return std::string("interpreter ")
        .append(std::to_string(track.source.interpreter))
        .append(": ")
        .append(track.source.interpreter_name);
}

// The texts are already quoted.
void write_span(Json& json, const std::vector<std::string>& texts, const Span& span, const std::string& lane) {
    constexpr std::string_view names[] = {
        R"("holds the GIL")",   R"("waits for the GIL")", R"("blocked")", R"("runs without the GIL")", "",
        R"("collects garbage")"};
    constexpr std::string_view categories[] = {"gil", "gil", "blocked", "native", "task", "collection"};
    const int kind = static_cast<int>(span.activity);
    json(R"({"ph":"X","name":)", span.activity == Activity::runs ? texts[span.task] : names[kind], R"(,"cat":")",
         categories[kind], R"(","ts":)", Microseconds{span.start}, R"(,"dur":)", Microseconds{span.end - span.start},
         lane, R"(,"args":{"at":)", texts[span.place]);
    if (span.reason != 0) json(R"(,"waits":)", texts[span.reason]);
    if (span.activity == Activity::holds) json(R"(,"forced":)", span.forced ? "true" : "false");
    json("}},\n");
    if (span.forced)
        json(R"({"ph":"i","s":"t","name":"forced switch","cat":"gil","ts":)", Microseconds{span.end}, lane, "},\n");
}

}  // namespace

void write_json(const Timeline& timeline, std::ostream& output) {
    Json json(output);
    json(R"({"displayTimeUnit":"ms","otherData":{"dropped_events":)", timeline.lost_events, R"(,"dropped_threads":)",
         timeline.lost_threads, "},\"traceEvents\":[\n");
    std::vector<std::string> lanes;
    for (const Track& track : timeline.tracks) {
        const std::string& lane = lanes.emplace_back(std::string(R"(,"pid":)")
                                                         .append(std::to_string(track.source.interpreter + 1))
                                                         .append(R"(,"tid":)")
                                                         .append(std::to_string(lanes.size() + 1)));
        json(R"({"ph":"M","name":"process_name")", lane, R"(,"args":{"name":)", quote(title_of(track)), "}},\n");
        json(R"({"ph":"M","name":"thread_name")", lane, R"(,"args":{"name":)", quote(track.source.name), "}},\n");
        std::vector<std::string> texts;
        texts.reserve(track.source.texts.size());
        for (const std::string& text : track.source.texts) texts.push_back(quote(text));
        for (const Span& span : track.spans) write_span(json, texts, span, lane);
        for (const interp::Instant time : track.drop_requests)
            json(R"({"ph":"i","s":"t","name":"drop request","cat":"gil","ts":)", Microseconds{time}, lane, "},\n");
    }
    for (const Arrow& arrow : timeline.arrows) {
        const auto id = &arrow - timeline.arrows.data() + 1;
        json(R"({"ph":"s","name":"message","cat":"channel","id":)", id, R"(,"ts":)", Microseconds{arrow.sent},
             lanes[arrow.from_track], "},\n");
        json(R"({"ph":"f","bp":"e","name":"message","cat":"channel","id":)", id, R"(,"ts":)",
             Microseconds{arrow.received}, lanes[arrow.to_track], "},\n");
    }
    json(R"({"ph":"i","s":"g","pid":1,"tid":1,"ts":0,"name":")");
    if (timeline.lost_events + timeline.lost_threads == 0) {
        json("start");
    } else {
        json("buffers filled: dropped ", timeline.lost_events, " events and ", timeline.lost_threads, " threads");
    }
    json("\"}]}\n");
    json.flush();
}

// Spans and arrows are flat runs of numbers, in the order that page.html reads them.
void write_page(const Timeline& timeline, std::ostream& output) {
    constexpr std::string_view marker = "DATA_GOES_HERE";
    Json json(output);
    json(page.substr(0, page.find(marker)), R"({"lostEvents":)", timeline.lost_events, R"(,"lostThreads":)",
         timeline.lost_threads, R"(,"tracks":[)");
    const auto comma = [](const auto& item, const auto& all) { return &item == all.data() ? "" : ","; };
    for (const Track& track : timeline.tracks) {
        json(comma(track, timeline.tracks), R"({"group":)", quote(title_of(track)), R"(,"name":)",
             quote(track.source.name), R"(,"texts":[)");
        for (const std::string& text : track.source.texts) json(comma(text, track.source.texts), quote(text));
        json(R"(],"requests":[)");
        for (const interp::Instant& time : track.drop_requests) json(comma(time, track.drop_requests), time);
        json(R"(],"spans":[)");
        for (const Span& span : track.spans)
            json(comma(span, track.spans), span.start, ",", span.end - span.start, ",", static_cast<int>(span.activity),
                 ",", span.forced, ",", span.task, ",", span.reason, ",", span.place);
        json("]}");
    }
    json(R"(],"arrows":[)");
    for (const Arrow& arrow : timeline.arrows)
        json(comma(arrow, timeline.arrows), arrow.sent, ",", arrow.received, ",", arrow.from_track, ",",
             arrow.to_track);
    json("]}", page.substr(page.find(marker) + marker.size()));
    json.flush();
}

}  // namespace skerry::trace
