// Channels and select.
#include "runtime/c/boundary.hpp"
#include "skerry/channel.hpp"

namespace skerry::c {
namespace {

const AnyChannel& channel_in(const skerry_value* handle) { return borrow_as<AnyChannel>(handle, "a channel"); }

// Empty if the time passed first.
std::optional<Selected> perform(std::span<const Case> cases, double timeout, bool* timed_out) {
    std::optional<Selected> selected = detail::select(cases, duration_of(timeout));
    report_wait(!selected, timed_out);
    return selected;
}

// Null if nothing was received.
skerry_value* message_in(std::optional<Selected>& selected) {
    if (!selected || !selected->message) return nullptr;
    return hand_out(std::move(*selected->message));
}

}  // namespace
}  // namespace skerry::c

using namespace skerry;
using namespace skerry::c;

skerry_error* skerry_channel_new(size_t capacity, const char* name, unsigned flags, skerry_value** channel) {
    return attempt([&] {
        skerry_value*& place = emptied(channel, "the place for the channel");
        check_flags(flags, SKERRY_UNORDERED);
        const bool is_ordered = (flags & SKERRY_UNORDERED) == 0;
        place = hand_out(Channel<>(capacity, name != nullptr ? name : "", is_ordered));
    });
}

skerry_error* skerry_channel_send(const skerry_value* channel, skerry_value* message, double timeout, bool* timed_out) {
    Taken taken(message);
    return attempt([&] {
        report_wait(false, timed_out);
        const Case only(channel_in(channel), taken.release());
        perform({&only, 1}, timeout, timed_out);
    });
}

skerry_error* skerry_channel_recv(const skerry_value* channel, double timeout, bool* timed_out,
                                  skerry_value** message) {
    return attempt([&] {
        report_wait(false, timed_out);
        skerry_value*& place = emptied(message, "the place for the message");
        const Case only(channel_in(channel));
        std::optional<Selected> selected = perform({&only, 1}, timeout, timed_out);
        place = message_in(selected);
    });
}

skerry_error* skerry_select(const skerry_case* cases, size_t count, double timeout, bool* timed_out, size_t* index,
                            skerry_value** message) {
    return attempt([&] {
        report_wait(false, timed_out);
        skerry_value*& place = emptied(message, "the place for the message");
        *required(index, "the place for the index") = count;
        std::vector<Case> own;
        for (const skerry_case& given : array_of(cases, count, "cases")) {
            Case& added = own.emplace_back(channel_in(given.channel));
            if (given.message != nullptr) added.message.emplace(borrow(given.message));
        }
        std::optional<Selected> selected = perform(own, timeout, timed_out);
        if (selected) *index = selected->index;
        place = message_in(selected);
    });
}

skerry_error* skerry_channel_close(const skerry_value* channel) {
    return attempt([&] { channel_in(channel).close(); });
}

skerry_error* skerry_channel_closed(const skerry_value* channel, bool* is_closed) {
    return attempt([&] { *required(is_closed, "the place for the result") = channel_in(channel).closed(); });
}

skerry_error* skerry_channel_size(const skerry_value* channel, size_t* size) {
    return attempt([&] { *required(size, "the place for the result") = channel_in(channel).size(); });
}

skerry_error* skerry_channel_descriptor(const skerry_value* channel, int* descriptor) {
    return attempt([&] { *required(descriptor, "the place for the result") = channel_in(channel).descriptor(); });
}
