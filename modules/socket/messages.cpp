// `sendmsg` and `recvmsg`: data in several buffers, with ancillary data such as descriptors beside it.
#include <linux/if_alg.h>

#include <climits>
#include <string>

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/prelude.hpp"
#include "modules/socket/socket.hpp"
#include "modules/support/buffer_list.hpp"

namespace skerry::py {
namespace {

constexpr Size most_ancillary = INT_MAX;

// Its elements keep the headers aligned.
using Ancillary = Vector<std::size_t>;
static_assert(CMSG_ALIGN(1) == sizeof(std::size_t));

Status append_ancillary(Context& cx, Ancillary& ancillary, Value item) {
    const Ref<Tuple> parts = TRY(to_tuple(cx, item));
    if (parts->size != 3) return raise<TypeError>(cx, "ancillary data must be (level, type, data)");
    const Size level = TRY(to_int64(cx, (*parts)[0]));
    const Size kind = TRY(to_int64(cx, (*parts)[1]));
    if (!std::in_range<int>(level) || !std::in_range<int>(kind))
        return raise<OverflowError>(cx, "the level or type of ancillary data does not fit in an int");
    const Buffer data = TRY(Buffer::of(cx, (*parts)[2]));
    const Size start = ancillary.size();
    TRY(ancillary.resize(cx, start + static_cast<Size>(CMSG_SPACE(data.size()) / sizeof(std::size_t))));
    auto* header = new (&ancillary[start]) cmsghdr;
    header->cmsg_len = CMSG_LEN(data.size());
    header->cmsg_level = static_cast<int>(level);
    header->cmsg_type = static_cast<int>(kind);
    data.view().copy(reinterpret_cast<char*>(CMSG_DATA(header)), data.size());
    return ok;
}

void point_at(msghdr& message, const BufferList& list) {
    message.msg_iov = list.pieces().data();
    message.msg_iovlen = list.pieces().size();
}

Result<Size> send_message(Context& cx, Socket& self, Value buffers, Value items, int flags, Value address) {
    msghdr message{};
    SocketAddress peer;
    if (!address.is_none()) {
        peer = TRY(parse_address(cx, self.family, self.protocol, address, "sendmsg"));
        message.msg_name = peer.generic();
        message.msg_namelen = peer.size;
    }
    BufferList list;
    TRY(list.fill(cx, buffers, false));
    Ancillary ancillary;
    TRY(for_each(cx, items, [&](const Ref<>& item) { return append_ancillary(cx, ancillary, item); }));
    message.msg_control = ancillary.data();
    message.msg_controllen = ancillary.size() * sizeof(std::size_t);
    SocketCall call(self, POLLOUT, flags);
    const Size size = list.size();
    const auto attempt = [&] { return sendmsg(self.descriptor, &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL); };
    Size count = 0;
    do {
        point_at(message, list);
        count = TRY(call.step(cx, attempt));
        list.advance(count);
        message.msg_controllen = 0;  // it has gone with the first piece
    } while (self.sends_all(flags) && count > 0 && list.size() > 0);
    return size - list.size();
}

// One item of ancillary data for the kernel's ciphers: a word, and then any bytes.
Status add_cipher_setting(Context& cx, List& items, int kind, std::uint32_t word, std::string_view rest = {}) {
    std::string data(reinterpret_cast<const char*>(&word), sizeof word);
    const Ref<Tuple> item = TRY(pack(cx, SOL_ALG, kind, make_bytes(cx, data.append(rest))));
    return items.append(cx, item);
}

Result<Size> send_to_cipher(Context& cx, Socket& self, Value buffers, Optional<int> operation, Value vector,
                            Optional<int> associated_size, int flags) {
    if (self.family != AF_ALG) return raise<OSError>(cx, "algset is only supported for AF_ALG");
    if (operation.value_or(-1) < 0) return raise<TypeError>(cx, "Invalid or missing argument 'op'");
    if (associated_size.value_or(0) < 0) return raise<TypeError>(cx, "assoclen must be positive");
    const Ref<List> items = TRY(make<List>(cx));
    TRY(add_cipher_setting(cx, *items, ALG_SET_OP, operation.value));
    if (!vector.empty()) {
        const Buffer bytes = TRY(Buffer::of(cx, vector));
        TRY(add_cipher_setting(cx, *items, ALG_SET_IV, bytes.size(), bytes.view()));
    }
    if (associated_size.given) TRY(add_cipher_setting(cx, *items, ALG_SET_AEAD_ASSOCLEN, associated_size.value));
    return send_message(cx, self, buffers, items, flags, none);
}

New<> ancillary_to_python(Context& cx, msghdr& message) {
    Ref<List> items = TRY(make<List>(cx));
    for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
        const std::string_view data(reinterpret_cast<char*>(CMSG_DATA(header)), header->cmsg_len - CMSG_LEN(0));
        const Ref<Tuple> item = TRY(pack(cx, header->cmsg_level, header->cmsg_type, make_bytes(cx, data)));
        TRY(items->append(cx, item));
    }
    return items;
}

// Gives the count, the ancillary data, the flags and the address.
New<Tuple> receive_into(Context& cx, Socket& self, BufferList& list, Size room, int flags) {
    if (room < 0 || room > most_ancillary) return raise<ValueError>(cx, "invalid ancillary data buffer length");
    Ancillary ancillary;
    TRY(ancillary.resize(cx, static_cast<Size>(CMSG_ALIGN(room) / sizeof(std::size_t))));
    SocketAddress peer;
    msghdr message{};  // of the last step that succeeded
    SocketCall call(self, events_to_receive(flags), flags);
    const auto attempt = [&]() -> Size {
        msghdr next{};
        next.msg_name = peer.generic();
        next.msg_namelen = sizeof peer.storage;
        next.msg_control = ancillary.data();
        next.msg_controllen = room;
        point_at(next, list);
        const Size result = recvmsg(self.descriptor, &next, flags | MSG_DONTWAIT);
        if (result >= 0) message = next;
        return call.finds_shutdown(result) ? 0 : result;
    };
    Size total = 0;
    while (true) {
        const Size count = TRY(call.step(cx, attempt));
        total += count;
        list.advance(smaller(count, list.size()));  // MSG_TRUNC counts what did not fit
        const bool wants_more = self.receives_all(flags) && count > 0 && list.size() > 0;
        // Filling stops at ancillary data, as the kernel's does.
        const bool is_plain = message.msg_controllen == 0 && message.msg_flags == 0;
        if (!wants_more || !is_plain) break;
    }
    peer.size = message.msg_namelen;
    return pack(cx, total, ancillary_to_python(cx, message), message.msg_flags,
                address_to_python(cx, peer, self.protocol));
}

New<> receive_message(Context& cx, Socket& self, Size size, Size room, int flags) {
    if (size < 0) return raise<ValueError>(cx, "negative buffer size in recvmsg()");
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    BufferList list;
    TRY(list.add(cx, bytes->data, size));
    Ref<Tuple> result = TRY(receive_into(cx, self, list, room, flags));
    (*result)[0] = TRY(truncate_bytes(cx, std::move(bytes), size - list.size()));
    return result;
}

New<> receive_scattered(Context& cx, Socket& self, Value buffers, Size room, int flags) {
    BufferList list;
    if (list.fill(cx, buffers, true).failed()) {
        if (!catch_error<BufferError>(cx)) return Raised{};
        return raise<TypeError>(cx, "recvmsg_into() needs read-write buffers");
    }
    return receive_into(cx, self, list, room, flags);
}

template <bool padded>
Result<Size> ancillary_size(Context& cx, Size size) {
    constexpr auto overhead = static_cast<Size>(padded ? CMSG_SPACE(1) : CMSG_LEN(0));
    if (size < 0 || size > most_ancillary - overhead)
        return raise<OverflowError>(cx, "{}() argument out of range", padded ? "CMSG_SPACE" : "CMSG_LEN");
    return static_cast<Size>(padded ? CMSG_SPACE(size) : CMSG_LEN(size));
}

void define_methods(TypeBuilder& type) {
    type.method("sendmsg(buffers, ancdata=(), flags=0, address=None, /)", send_message);
    type.method("sendmsg_afalg(msg=(), *, op=<absent>, iv=<absent>, assoclen=<absent>, flags=0)", send_to_cipher);
    type.method("recvmsg(bufsize, ancbufsize=0, flags=0, /)", receive_message);
    type.method("recvmsg_into(buffers, ancbufsize=0, flags=0, /)", receive_scattered);
}

void define_module(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, SCM_RIGHTS, SCM_CREDENTIALS, SO_PASSCRED, MSG_CMSG_CLOEXEC, MSG_ERRQUEUE, IPV6_PKTINFO,
                     IPV6_RECVPKTINFO, IPV6_HOPLIMIT, IPV6_RECVHOPLIMIT, IPV6_TCLASS, IPV6_RECVTCLASS, IP_RECVTOS);
    module.function("CMSG_LEN(length, /)", ancillary_size<false>);
    module.function("CMSG_SPACE(length, /)", ancillary_size<true>);
}

const BuiltinMethods<Socket> methods{define_methods};
const BuiltinModule messages{"_socket", define_module};

}  // namespace
}  // namespace skerry::py
