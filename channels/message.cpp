#include "channels/message.hpp"

#include <utility>

#include "channels/channel.hpp"
#include "channels/cycles.hpp"

namespace skerry::channels {

Parcel::~Parcel() {
    if (holder != nullptr) forget_carrier(*this);
}

void Parcel::attach_channel(std::shared_ptr<Channel> channel) {
    attachments.push_back(std::move(channel));
    channel_places.push_back(attachments.size() - 1);
}

void ParcelDisposal::operator()(Parcel* parcel) const {
    if (parcel->attachments.empty()) return delete parcel;
    constinit thread_local Parcel* doomed = nullptr;
    constinit thread_local bool is_disposing = false;
    parcel->next_doomed = std::exchange(doomed, parcel);
    if (std::exchange(is_disposing, true)) return;
    while (doomed != nullptr) delete std::exchange(doomed, doomed->next_doomed);
    is_disposing = false;
}

}  // namespace skerry::channels
