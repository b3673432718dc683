#include "runtime/trace/writers.hpp"

#include <charconv>
#include <ostream>

namespace skerry::trace {
namespace {

constexpr std::string_view page =
#include <trace_page.inc>
    ;

struct Quoted {
    std::string_view text;
};
struct Microseconds {
    interp::Instant nanoseconds;
};

// Faster than a stream, and deaf to its locale.
class Json {
public:
    explicit Json(std::ostream& output) : output_(output) {}
    Json(const Json&) = delete;
    Json& operator=(const Json&) = delete;
    ~Json() { output_ << text_; }

    template <class... Parts>
    void operator()(const Parts&... parts) {
        (put(parts), ...);
        if (text_.size() > 1 << 16) output_ << text_, text_.clear();
    }

private:
    void put(std::string_view raw) { text_ += raw; }
    void put(std::integral auto number) {
        char room[24];
        text_.append(room, std::to_chars(room, room + sizeof room, +number).ptr);
    }
    void put(Microseconds time) {
        put(time.nanoseconds / 1000);
        put(1000 + time.nanoseconds % 1000);
        text_[text_.size() - 4] = '.';
    }
    // "<" is escaped so that no text can end a script, and a lone surrogate, which is not UTF-8, is replaced.
    void put(Quoted quoted) {
        text_ += '"';
        for (std::size_t index = 0; index < quoted.text.size(); ++index) {
            const auto c = static_cast<unsigned char>(quoted.text[index]);
            if (c == 0xed && index + 2 < quoted.text.size() && (quoted.text[index + 1] & 0x20) != 0) {
                text_ += "\\ufffd", index += 2;
            } else if (c < ' ' || c == '"' || c == '\\' || c == '<') {
                text_.append("\\u00").append({"0123456789abcdef"[c >> 4], "0123456789abcdef"[c & 15]});
            } else {
                text_ += static_cast<char>(c);
            }
        }
        text_ += '"';
    }

    std::ostream& output_;
    std::string text_;
};

std::string title_of(const Track& track) {
    return std::string("interpreter ")
        .append(std::to_string(track.source.interpreter))
        .append(": ")
        .append(track.source.interpreter_name);
}

void write_span(Json& json, const Track& track, const Span& span, const std::string& lane) {
    constexpr const char* names[] = {"holds the GIL",   "waits for the GIL", "blocked", "runs without the GIL", "",
                                     "collects garbage"};
    constexpr const char* categories[] = {"gil", "gil", "blocked", "native", "task", "collection"};
    const std::vector<std::string>& texts = track.source.texts;
    const int kind = static_cast<int>(span.activity);
    json(R"({"ph":"X","name":)",
         Quoted{span.activity == Activity::runs ? std::string_view(texts[span.task]) : names[kind]}, R"(,"cat":")",
         categories[kind], R"(","ts":)", Microseconds{span.start}, R"(,"dur":)", Microseconds{span.end - span.start},
         lane, R"(,"args":{"at":)", Quoted{texts[span.place]});
    if (span.reason != 0) json(R"(,"waits":)", Quoted{texts[span.reason]});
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
        json(R"({"ph":"M","name":"process_name")", lane, R"(,"args":{"name":)", Quoted{title_of(track)}, "}},\n");
        json(R"({"ph":"M","name":"thread_name")", lane, R"(,"args":{"name":)", Quoted{track.source.name}, "}},\n");
        for (const Span& span : track.spans) write_span(json, track, span, lane);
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
    timeline.lost_events + timeline.lost_threads == 0
        ? json("start")
        : json("buffers filled: dropped ", timeline.lost_events, " events and ", timeline.lost_threads, " threads");
    json("\"}]}\n");
}

// Spans and arrows are flat runs of numbers, in the order that page.html reads them.
void write_page(const Timeline& timeline, std::ostream& output) {
    constexpr std::string_view marker = "DATA_GOES_HERE";
    Json json(output);
    json(page.substr(0, page.find(marker)), R"({"lostEvents":)", timeline.lost_events, R"(,"lostThreads":)",
         timeline.lost_threads, R"(,"tracks":[)");
    const auto comma = [](const auto& item, const auto& all) { return &item == all.data() ? "" : ","; };
    for (const Track& track : timeline.tracks) {
        json(comma(track, timeline.tracks), R"({"group":)", Quoted{title_of(track)}, R"(,"name":)",
             Quoted{track.source.name}, R"(,"texts":[)");
        for (const std::string& text : track.source.texts) json(comma(text, track.source.texts), Quoted{text});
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
}

}  // namespace skerry::trace
