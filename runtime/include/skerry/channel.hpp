// Channels between the host's threads and any interpreters. A channel belongs to no Runtime.
#pragma once

#include <chrono>
#include <iterator>

#include "skerry/convert.hpp"

namespace skerry {

using Timeout = std::chrono::nanoseconds;

// One operation of a select: a receive, or with a message a send.
struct Case {
    Case(AnyChannel source) : channel(std::move(source)) {}
    Case(AnyChannel target, Value sent) : channel(std::move(target)), message(std::move(sent)) {}

    AnyChannel channel;
    std::optional<Value> message;
};

struct Selected {
    std::size_t index;
    std::optional<Value> message;  // empty for a send, and for a channel that is closed and drained
};

namespace detail {
SKERRY_API std::optional<Selected> select(std::span<const Case> cases, Timeout timeout);
}

// Performs exactly one case, chosen evenly among those that are ready. Sending on a closed channel throws an Error
// whose type is "ChannelClosed". With no cases it would never end, and throws a ValueError.
inline Selected select(const std::vector<Case>& cases) { return *detail::select(cases, Timeout::max()); }
// Empty if the time passed first, and then nothing has happened.
inline std::optional<Selected> select(const std::vector<Case>& cases, Timeout timeout) {
    return detail::select(cases, timeout);
}

inline constexpr std::size_t unbounded = SIZE_MAX;

// Copies refer to the same channel.
template <class T = Value>
class Channel : public AnyChannel {
public:
    class Iterator;

    // Capacity 0 is a rendezvous.
    explicit Channel(std::size_t capacity = 0, detail::Text name = {}, bool ordered = true)
        : AnyChannel(capacity, ordered, name) {}
    explicit Channel(const AnyChannel& any) : AnyChannel(any) {}

    void send(const T& value) const { static_cast<void>(send_for(value, Timeout::max())); }
    [[nodiscard]] bool try_send(const T& value) const { return send_for(value, {}); }
    [[nodiscard]] bool send_for(const T& value, Timeout timeout) const {
        const Case only(*this, value);
        return detail::select({&only, 1}, timeout).has_value();
    }

    // Empty once the channel is closed and drained.
    std::optional<T> recv() const { return recv_for(Timeout::max()); }
    // These are empty also if nothing came in time.
    std::optional<T> try_recv() const { return recv_for({}); }
    std::optional<T> recv_for(Timeout timeout) const {
        const Case only(*this);
        const std::optional<Selected> selected = detail::select({&only, 1}, timeout);
        if (!selected || !selected->message) return std::nullopt;
        return std::optional<T>(std::in_place, selected->message->template as<T>());
    }

    [[nodiscard]] Iterator begin() const { return {this, recv()}; }
    [[nodiscard]] std::default_sentinel_t end() const { return {}; }
};

template <class T>
class Channel<T>::Iterator {
public:
    Iterator(const Channel* channel, std::optional<T> first) : channel_(channel), message_(std::move(first)) {}

    T& operator*() { return *message_; }
    Iterator& operator++() {
        message_ = channel_->recv();
        return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return !message_; }

private:
    const Channel* channel_;
    std::optional<T> message_;
};

template <class T>
struct Convert<Channel<T>> : detail::Verbatim<AnyChannel> {
    static constexpr detail::Hint hint{"csp.Channel", detail::hints_of<T>};
    static Channel<T> from(const Value& value) { return Channel<T>(value.as<AnyChannel>()); }
};

}  // namespace skerry
