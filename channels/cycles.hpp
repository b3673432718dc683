// Frees channels that are held only by messages in their own buffers, or in each other's.
//
// A carrier is a parcel that holds channels and has been sent to one with a buffer, its holder. All carriers are
// listed. A channel is in use if it has more references than carriers account for, or if a carrier in a channel in use
// holds it. Any other can never be received from, so its carriers may let go of their channels.
//
// That takes no channel's lock, but rests on one rule: whoever sends or receives a message keeps a reference to the
// channel until the message is in the buffer, or is destroyed. A carrier outside a buffer then has a holder in use.
#pragma once

#include <functional>

#include "channels/message.hpp"

namespace skerry::channels {

// Lists a parcel that holds channels. No channel's lock may be held, here or below.
void list_carrier(Parcel& parcel, const Channel& holder);
void forget_carrier(Parcel& parcel);

// Once for each message, before it is sent.
inline void note_destination(Message& message, const Channel& channel) {
    if (message.parcel != nullptr && !message.parcel->channel_places.empty()) list_carrier(*message.parcel, channel);
}

// Takes time in proportion to the carriers of the whole process. It also runs unasked whenever those have doubled.
void free_cycles();
void free_cycles_if_few();

// Null unless the pointer shares the channel's own count. Through any other owner, the channel counts as in use.
const Channel* counted_channel(const std::shared_ptr<void>& pointer);
// Shows each channel that a carrier holds, and then calls `at_rest`. No carrier comes or goes meanwhile, so a channel
// that has no reference from outside gains none. A holder may have been freed.
void survey_carriers(const std::function<void(const Channel* holder, const Channel& held)>& show,
                     const std::function<void()>& at_rest);

}  // namespace skerry::channels
