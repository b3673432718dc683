// Text on its way to a trace's file.
#pragma once

#include <charconv>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace skerry::trace {

// As a JSON string that is also safe inside a page's script.
std::string quote(std::string_view text);

struct Microseconds {
    std::int64_t nanoseconds;
};

// Faster than a stream, and deaf to its locale. Call `flush` at the end: a host's stream may throw, so no destructor
// does.
class Output {
public:
    explicit Output(std::ostream& stream) : stream_(stream) {}
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;

    template <class... Parts>
    void operator()(const Parts&... parts) {
        (put(parts), ...);  // NOLINT(custom-comma-operator): a fold over the parts
    }
    // Lets `write(char* next)` put up to `most` characters in place. It gives the end of those.
    template <class Write>
    void in_place(std::size_t most, Write write) {
        make_room(most);
        next_ = write(next_);
    }
    void flush();

private:
    static constexpr std::size_t room_size = 32768;

    void make_room(std::size_t size) {
        if (size > static_cast<std::size_t>(std::end(room_) - next_)) flush();
    }
    void put_long(std::string_view raw);
    [[gnu::always_inline]] void put(std::string_view raw) {
        if (raw.size() > sizeof room_) {
            put_long(raw);
            return;
        }
        make_room(raw.size());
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

    std::ostream& stream_;
    char room_[room_size];
    char* next_ = room_;
};

}  // namespace skerry::trace
