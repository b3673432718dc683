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

// The outermost disposal on a thread works through a list, and those that it sets off only add to that list.
void ParcelDisposal::operator()(Parcel* parcel) const {
    if (parcel->attachments.empty()) {
        delete parcel;
        return;
    }
    constinit thread_local Parcel* doomed = nullptr;
    constinit thread_local bool is_disposing = false;
    parcel->next_doomed = doomed;
    doomed = parcel;
    if (is_disposing) return;
    is_disposing = true;
    while (Parcel* const first = doomed) {
        doomed = first->next_doomed;
        delete first;
    }
    is_disposing = false;
}

}  // namespace skerry::channels
