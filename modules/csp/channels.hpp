// What csp.Channel, `select` and `after` share: paying for a channel, and the two ends of an operation on one.
#pragma once

#include "eval/object/prelude.hpp"
#include "modules/csp/waiting.hpp"

namespace skerry::py {

// A channel that counts against the limit of the interpreter that made it.
struct ChargedChannel : channels::Channel {
    using Channel::Channel;

    // Also notes where it was made. `extra` is what it holds elsewhere. The slots of its ring are charged to senders.
    Status charge_to(Context& cx, std::size_t extra);

    interp::Charge charge;
};

enum class ChannelAction : std::uint8_t { send, receive };

Result<channels::Message> encode_for_channel(Context& cx, const channels::Channel& channel, Value value);

Raised raise_channel_failure(Context& cx, channels::Outcome outcome, const channels::Channel& channel,
                             ChannelAction action);

// Counts an operation that was done, and raises for any other.
inline Status conclude_operation(Context& cx, channels::Outcome outcome, const channels::Channel& channel,
                                 ChannelAction action) {
    if (outcome != channels::Outcome::done) return raise_channel_failure(cx, outcome, channel, action);
    if (action == ChannelAction::send) {
        ++cx.interpreter.core->messages_sent;
    } else {
        ++cx.interpreter.core->messages_received;
    }
    return ok;
}

}  // namespace skerry::py
