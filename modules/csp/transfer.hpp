// Values to messages and back: the receiver gets a copy, taken at the call.
#pragma once

#include "channels/channel.hpp"
#include "eval/object/core/errors.hpp"

namespace skerry::py {

struct NotShareableError;
struct ReceiveError;

struct ChannelObject : Object {
    std::shared_ptr<channels::Channel> channel;
};
New<> wrap_channel(Context& cx, std::shared_ptr<channels::Channel> channel);

enum class Audience : std::uint8_t {
    any,              // a class may go as the definition that was encoded for an earlier message
    new_interpreter,  // everything is encoded as it is now
    borrower,         // as for `any`, and a memoryview shares its memory
};

// Sending one of these sends its value, to a borrower.
struct Sharing : Object {
    void visit(Visitor& visit) { visit(value); }

    Ref<> value;
};

// `root` starts the path in a NotShareableError, as in "message['rows'][3].lock". A trace names the
// message by its destination, or else by `root`.
Result<channels::Message> encode_message(Context& cx, Value value, std::string_view root,
                                         Audience audience = Audience::any,
                                         const channels::Channel* destination = nullptr);

// For a trace, which need not read the clock for a message that has only just woken its receiver.
enum class Arrival : std::uint8_t { unknown, with_wake_up };

// Raises ReceiveError from whatever goes wrong.
New<> decode_message(Context& cx, const channels::Message& message, Arrival arrival = Arrival::unknown);

}  // namespace skerry::py
