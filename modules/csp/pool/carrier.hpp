// Lets a native object cross by reference, as a channel does. It travels as the deleter of a channel that is never
// used, so the encoder needs no tag for it, and the receiver can check its type.
#pragma once

#include "modules/csp/transfer.hpp"

namespace skerry::py {

template <class Cargo>
struct Carried {
    // The deleter lasts as long as any weak pointer does, but the cargo must not.
    void operator()(channels::Channel* channel) {
        delete channel;
        cargo.reset();
    }

    std::shared_ptr<Cargo> cargo;
};

template <class Cargo>
New<> make_carrier(Context& cx, std::shared_ptr<Cargo> cargo) {
    return wrap_channel(cx, {new channels::Channel, Carried<Cargo>{std::move(cargo)}});
}

// Null if the value carries no such thing.
template <class Cargo>
std::shared_ptr<Cargo> cargo_of(Value value) {
    if (!is_exactly<ChannelObject>(value)) return nullptr;
    const auto* carried = std::get_deleter<Carried<Cargo>>(value.as<ChannelObject>().channel);
    return carried != nullptr ? carried->cargo : nullptr;
}

}  // namespace skerry::py
