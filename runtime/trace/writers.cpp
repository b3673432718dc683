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

constexpr std::size_t surrogate_size = 3;

// Python's text may hold a lone surrogate, whose three bytes are not UTF-8.
bool starts_with_surrogate(std::string_view text) {
    constexpr char lead = '\xed';
    constexpr int upper_half = 0x20;  // in the second byte
    return text.size() >= surrogate_size && text[0] == lead && (text[1] & upper_half) != 0;
}

// "<" is escaped so that no text can end a script.
void append_escaped(std::string& quoted, unsigned char byte) {
    constexpr std::string_view hex_digits = "0123456789abcdef";
    const bool needs_escape = byte < ' ' || byte == '"' || byte == '\\' || byte == '<';
    if (!needs_escape) {
        quoted += static_cast<char>(byte);
        return;
    }
    quoted += "\\u00";
    quoted += hex_digits[byte / hex_digits.size()];
    quoted += hex_digits[byte % hex_digits.size()];
}

std::string quote(std::string_view text) {
    std::string quoted(1, '"');
    while (!text.empty()) {
        if (starts_with_surrogate(text)) {
            quoted += "\\ufffd";
            text.remove_prefix(surrogate_size);
        } else {
            append_escaped(quoted, text.front());
            text.remove_prefix(1);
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
        (put(parts), ...);  // NOLINT(custom-comma-operator): a fold over the parts
    }
    void flush() {
        output_.write(room_, next_ - room_);
        next_ = room_;
    }

private:
    static constexpr std::size_t room_size = 32768;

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
        constexpr int fraction_digits = 3;
        *(next_ - fraction_digits - 1) = '.';
    }

    std::ostream& output_;
    char room_[room_size];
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
    const std::string_view name = span.activity == Activity::runs ? std::string_view(texts[span.task]) : names[kind];
    json(R"({"ph":"X","name":)", name, R"(,"cat":")", categories[kind], R"(","ts":)", Microseconds{span.start},
         R"(,"dur":)", Microseconds{span.end - span.start}, lane, R"(,"args":{"at":)", texts[span.place]);
    if (span.reason != 0) json(R"(,"waits":)", texts[span.reason]);
    if (span.carrier != no_carrier) json(R"(,"carrier":)", span.carrier);
    if (span.activity == Activity::holds) json(R"(,"forced":)", span.forced ? "true" : "false");
    json("}},\n");
    if (span.forced)
        json(R"({"ph":"i","s":"t","name":"forced switch","cat":"gil","ts":)", Microseconds{span.end}, lane, "},\n");
}

// The fields that put an event on a track. Chrome's format counts both from 1.
std::string lane_fields(const Track& track, std::size_t index) {
    std::string fields = R"(,"pid":)";
    fields += std::to_string(track.source.interpreter + 1);
    fields += R"(,"tid":)";
    fields += std::to_string(index + 1);
    return fields;
}

void write_track(Json& json, const Track& track, const std::string& lane) {
    json(R"({"ph":"M","name":"process_name")", lane, R"(,"args":{"name":)", quote(title_of(track)), "}},\n");
    json(R"({"ph":"M","name":"thread_name")", lane, R"(,"args":{"name":)", quote(track.source.name), "}},\n");
    std::vector<std::string> texts;
    texts.reserve(track.source.texts.size());
    for (const std::string& text : track.source.texts) texts.push_back(quote(text));
    for (const Span& span : track.spans) write_span(json, texts, span, lane);
    for (const interp::Instant time : track.drop_requests)
        json(R"({"ph":"i","s":"t","name":"drop request","cat":"gil","ts":)", Microseconds{time}, lane, "},\n");
}

void write_arrows(Json& json, const std::vector<Arrow>& arrows, const std::vector<std::string>& lanes) {
    std::size_t id = 0;
    for (const Arrow& arrow : arrows) {
        ++id;
        json(R"({"ph":"s","name":"message","cat":"channel","id":)", id, R"(,"ts":)", Microseconds{arrow.sent},
             lanes[arrow.from_track], "},\n");
        json(R"({"ph":"f","bp":"e","name":"message","cat":"channel","id":)", id, R"(,"ts":)",
             Microseconds{arrow.received}, lanes[arrow.to_track], "},\n");
    }
}

// Every other event ends in a comma, so this one is always there. It also tells a viewer of any loss.
void write_last_event(Json& json, const Timeline& timeline) {
    json(R"({"ph":"i","s":"g","pid":1,"tid":1,"ts":0,"name":")");
    if (timeline.lost_events + timeline.lost_threads == 0) {
        json("start");
    } else {
        json("buffers filled: dropped ", timeline.lost_events, " events and ", timeline.lost_threads, " threads");
    }
    json("\"}");
}

// Writes a JSON array, with `write_item` for each of its items.
template <class Item, class WriteItem>
void write_array(Json& json, const std::vector<Item>& items, WriteItem write_item) {
    json("[");
    for (const Item& item : items) {
        if (&item != items.data()) json(",");
        write_item(item);
    }
    json("]");
}

// On the page, spans and arrows are flat runs of numbers, in the order that page.html reads them.
void write_page_track(Json& json, const Track& track) {
    json(R"({"group":)", quote(title_of(track)), R"(,"name":)", quote(track.source.name), R"(,"texts":)");
    write_array(json, track.source.texts, [&](const std::string& text) { json(quote(text)); });
    json(R"(,"requests":)");
    write_array(json, track.drop_requests, [&](interp::Instant time) { json(time); });
    json(R"(,"spans":)");
    write_array(json, track.spans, [&](const Span& span) {
        json(span.start, ",", span.end - span.start, ",", static_cast<int>(span.activity), ",", span.forced, ",");
        json(span.task, ",", span.reason, ",", span.place, ",", span.carrier);
    });
    json("}");
}

}  // namespace

void write_json(const Timeline& timeline, std::ostream& output) {
    Json json(output);
    json(R"({"displayTimeUnit":"ms","otherData":{"dropped_events":)", timeline.lost_events, R"(,"dropped_threads":)",
         timeline.lost_threads, "},\"traceEvents\":[\n");
    std::vector<std::string> lanes;
    for (const Track& track : timeline.tracks) {
        lanes.push_back(lane_fields(track, lanes.size()));
        write_track(json, track, lanes.back());
    }
    write_arrows(json, timeline.arrows, lanes);
    write_last_event(json, timeline);
    json("]}\n");
    json.flush();
}

void write_page(const Timeline& timeline, std::ostream& output) {
    constexpr std::string_view marker = "DATA_GOES_HERE";
    const std::size_t place = page.find(marker);
    Json json(output);
    json(page.substr(0, place));
    json(R"({"lostEvents":)", timeline.lost_events, R"(,"lostThreads":)", timeline.lost_threads, R"(,"tracks":)");
    write_array(json, timeline.tracks, [&](const Track& track) { write_page_track(json, track); });
    json(R"(,"arrows":)");
    write_array(json, timeline.arrows, [&](const Arrow& arrow) {
        json(arrow.sent, ",", arrow.received, ",", arrow.from_track, ",", arrow.to_track);
    });
    json("}");
    json(page.substr(place + marker.size()));
    json.flush();
}

}  // namespace skerry::trace
