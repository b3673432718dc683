// The families of sockets that only Linux has: their addresses and their constants.
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

// The kernel's headers need those of the C library first.
#include <linux/can.h>
#include <linux/can/bcm.h>
#include <linux/can/j1939.h>
#include <linux/can/raw.h>
#include <linux/if_alg.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/qrtr.h>
#include <linux/vm_sockets.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "modules/socket/addresses.hpp"
#include "modules/support/integers.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// The tuple of an address, read from left to right.
class Fields {
public:
    Fields(Context& cx, const Tuple& items) : cx_(cx), items_(items) {}

    // `shape` describes the tuple, for the error.
    Status expect(Size least, Size most, const char* shape) const {
        if (items_.size >= least && items_.size <= most) return ok;
        return raise<TypeError>(cx_, "the address must be a tuple {}", shape);
    }

    // One that has been left out stays zero.
    template <class Integer>
    Status number(Integer& field) {
        if (next_ < items_.size) field = TRY(to_integer<Integer>(cx_, take()));
        return ok;
    }

    // The empty name stands for any interface.
    Status interface(int& index) {
        const Ref<Bytes> name = TRY(path_as_bytes(cx_, take()));
        if (name->size == 0) return ok;
        index = static_cast<int>(if_nametoindex(name->data));
        if (index == 0) return raise_os_error(cx_, ENODEV);
        return ok;
    }

    template <std::size_t room>
    Status text(unsigned char (&field)[room]) {
        const Ref<Bytes> name = TRY(path_as_bytes(cx_, take()));
        if (name->view().size() >= room) return raise<ValueError>(cx_, "a name in the address is too long");
        std::memcpy(field, name->data, name->size);
        return ok;
    }

    Status hardware_address(sockaddr_ll& address) {
        if (next_ == items_.size) return ok;
        const Buffer bytes = TRY(Buffer::of(cx_, take()));
        if (bytes.view().size() > sizeof address.sll_addr)
            return raise<ValueError>(cx_, "Hardware address must be 8 bytes or less");
        address.sll_halen = bytes.view().copy(reinterpret_cast<char*>(address.sll_addr), sizeof address.sll_addr);
        return ok;
    }

private:
    Value take() { return items_[next_++]; }

    Context& cx_;
    const Tuple& items_;
    Size next_ = 0;
};

template <class Specific>
Specific& shape_as(SocketAddress& address) {
    address.size = sizeof(Specific);
    return address.as<Specific>();
}

Status read_pair(Fields& fields, const char* shape, unsigned& first, unsigned& second) {
    TRY(fields.expect(2, 2, shape));
    TRY(fields.number(first));
    return fields.number(second);
}

Status read_packet(Fields& fields, sockaddr_ll& address) {
    TRY(fields.expect(2, 5, "(ifname, proto[, pkttype[, hatype[, addr]]])"));
    TRY(fields.interface(address.sll_ifindex));
    TRY(fields.number(address.sll_protocol));
    address.sll_protocol = htons(address.sll_protocol);
    TRY(fields.number(address.sll_pkttype));
    TRY(fields.number(address.sll_hatype));
    return fields.hardware_address(address);
}

Status read_algorithm(Fields& fields, sockaddr_alg& address) {
    TRY(fields.expect(2, 4, "(type, name[, feat[, mask]])"));
    TRY(fields.text(address.salg_type));
    TRY(fields.text(address.salg_name));
    TRY(fields.number(address.salg_feat));
    return fields.number(address.salg_mask);
}

Status read_can(Fields& fields, sockaddr_can& address, int protocol) {
    if (protocol == CAN_ISOTP) {
        TRY(fields.expect(3, 3, "(interface, rx_addr, tx_addr)"));
        TRY(fields.interface(address.can_ifindex));
        TRY(fields.number(address.can_addr.tp.rx_id));
        return fields.number(address.can_addr.tp.tx_id);
    }
    if (protocol == CAN_J1939) {
        TRY(fields.expect(4, 4, "(interface, name, pgn, addr)"));
        TRY(fields.interface(address.can_ifindex));
        TRY(fields.number(address.can_addr.j1939.name));
        TRY(fields.number(address.can_addr.j1939.pgn));
        return fields.number(address.can_addr.j1939.addr);
    }
    TRY(fields.expect(1, 1, "(interface, )"));
    return fields.interface(address.can_ifindex);
}

Status read_address(Context& cx, Fields& fields, SocketAddress& address, int protocol, const char* caller) {
    switch (address.storage.ss_family) {
        case AF_NETLINK: {
            auto& netlink = shape_as<sockaddr_nl>(address);
            return read_pair(fields, "(pid, groups)", netlink.nl_pid, netlink.nl_groups);
        }
        case AF_VSOCK: {
            auto& machine = shape_as<sockaddr_vm>(address);
            return read_pair(fields, "(cid, port)", machine.svm_cid, machine.svm_port);
        }
        case AF_QIPCRTR: {
            auto& router = shape_as<sockaddr_qrtr>(address);
            return read_pair(fields, "(node, port)", router.sq_node, router.sq_port);
        }
        case AF_PACKET: return read_packet(fields, shape_as<sockaddr_ll>(address));
        case AF_ALG: return read_algorithm(fields, shape_as<sockaddr_alg>(address));
        case AF_CAN: return read_can(fields, shape_as<sockaddr_can>(address), protocol);
        default: return raise<OSError>(cx, "{}(): bad family", caller);
    }
}

// Empty if there is no such interface.
New<Str> interface_name(Context& cx, int index) {
    char name[IF_NAMESIZE] = {};
    if (index != 0) if_indextoname(index, name);
    return decode_file_name(cx, name);
}

New<> packet_to_python(Context& cx, const sockaddr_ll& address) {
    // A long hardware address runs on into the rest of the storage.
    constexpr Size room = sizeof(sockaddr_storage) - offsetof(sockaddr_ll, sll_addr);
    const char* const hardware = reinterpret_cast<const char*>(&address) + offsetof(sockaddr_ll, sll_addr);
    return pack(cx, interface_name(cx, address.sll_ifindex), ntohs(address.sll_protocol), address.sll_pkttype,
                address.sll_hatype, make_bytes(cx, {hardware, hardware + smaller(address.sll_halen, room)}));
}

New<> can_to_python(Context& cx, const sockaddr_can& address, int protocol) {
    const Ref<Str> name = TRY(interface_name(cx, address.can_ifindex));
    const auto& details = address.can_addr;
    if (protocol == CAN_ISOTP) return pack(cx, name, details.tp.rx_id, details.tp.tx_id);
    if (protocol == CAN_J1939) return pack(cx, name, details.j1939.name, details.j1939.pgn, details.j1939.addr);
    return pack(cx, name);
}

#define BROADCAST_MANAGER(name) module.constant("CAN_BCM_" #name, int{name})

void define_broadcast_manager(ModuleBuilder& module) {
    BROADCAST_MANAGER(CAN_FD_FRAME);
    BROADCAST_MANAGER(RX_ANNOUNCE_RESUME);
    BROADCAST_MANAGER(RX_CHANGED);
    BROADCAST_MANAGER(RX_CHECK_DLC);
    BROADCAST_MANAGER(RX_DELETE);
    BROADCAST_MANAGER(RX_FILTER_ID);
    BROADCAST_MANAGER(RX_NO_AUTOTIMER);
    BROADCAST_MANAGER(RX_READ);
    BROADCAST_MANAGER(RX_RTR_FRAME);
    BROADCAST_MANAGER(RX_SETUP);
    BROADCAST_MANAGER(RX_STATUS);
    BROADCAST_MANAGER(RX_TIMEOUT);
    BROADCAST_MANAGER(SETTIMER);
    BROADCAST_MANAGER(STARTTIMER);
    BROADCAST_MANAGER(TX_ANNOUNCE);
    BROADCAST_MANAGER(TX_COUNTEVT);
    BROADCAST_MANAGER(TX_CP_CAN_ID);
    BROADCAST_MANAGER(TX_DELETE);
    BROADCAST_MANAGER(TX_EXPIRED);
    BROADCAST_MANAGER(TX_READ);
    BROADCAST_MANAGER(TX_RESET_MULTI_IDX);
    BROADCAST_MANAGER(TX_SEND);
    BROADCAST_MANAGER(TX_SETUP);
    BROADCAST_MANAGER(TX_STATUS);
}

void define_constants(ModuleBuilder& module) {
    define_broadcast_manager(module);
    SKERRY_CONSTANTS(
        module, AF_ALG, AF_CAN, AF_NETLINK, AF_PACKET, AF_QIPCRTR, AF_RDS, AF_ROUTE, AF_VSOCK, ALG_OP_DECRYPT,
        ALG_OP_ENCRYPT, ALG_SET_AEAD_ASSOCLEN, ALG_SET_AEAD_AUTHSIZE, ALG_SET_IV, ALG_SET_KEY, ALG_SET_OP, CAN_BCM,
        CAN_EFF_FLAG, CAN_EFF_MASK, CAN_ERR_FLAG, CAN_ERR_MASK, CAN_ISOTP, CAN_J1939, CAN_RAW, CAN_RAW_FD_FRAMES,
        CAN_RAW_FILTER, CAN_RAW_JOIN_FILTERS, CAN_RAW_LOOPBACK, CAN_RAW_RECV_OWN_MSGS, CAN_RTR_FLAG, CAN_SFF_MASK,
        IOCTL_VM_SOCKETS_GET_LOCAL_CID, J1939_EE_INFO_NONE, J1939_EE_INFO_TX_ABORT, J1939_FILTER_MAX, J1939_IDLE_ADDR,
        J1939_MAX_UNICAST_ADDR, J1939_NLA_BYTES_ACKED, J1939_NLA_PAD, J1939_NO_ADDR, J1939_NO_NAME, J1939_NO_PGN,
        J1939_PGN_ADDRESS_CLAIMED, J1939_PGN_ADDRESS_COMMANDED, J1939_PGN_MAX, J1939_PGN_PDU1_MAX, J1939_PGN_REQUEST,
        NETLINK_CRYPTO, NETLINK_DNRTMSG, NETLINK_FIREWALL, NETLINK_IP6_FW, NETLINK_NFLOG, NETLINK_ROUTE,
        NETLINK_USERSOCK, NETLINK_XFRM, PACKET_BROADCAST, PACKET_FASTROUTE, PACKET_HOST, PACKET_LOOPBACK,
        PACKET_MULTICAST, PACKET_OTHERHOST, PACKET_OUTGOING, PF_CAN, PF_PACKET, PF_RDS, SCM_J1939_DEST_ADDR,
        SCM_J1939_DEST_NAME, SCM_J1939_ERRQUEUE, SCM_J1939_PRIO, SOL_ALG, SOL_CAN_BASE, SOL_CAN_RAW, SOL_RDS,
        SO_J1939_ERRQUEUE, SO_J1939_FILTER, SO_J1939_PROMISC, SO_J1939_SEND_PRIO, SO_VM_SOCKETS_BUFFER_MAX_SIZE,
        SO_VM_SOCKETS_BUFFER_MIN_SIZE, SO_VM_SOCKETS_BUFFER_SIZE, VMADDR_CID_ANY, VMADDR_CID_HOST, VMADDR_PORT_ANY);
}

const BuiltinModule constants{"_socket", define_constants};

}  // namespace

Result<SocketAddress> parse_linux_address(Context& cx, int family, int protocol, Value given, const char* caller) {
    if (!is<Tuple>(given)) return raise<TypeError>(cx, "{}(): address must be tuple, not {}", caller, type_name(given));
    SocketAddress address;
    address.storage.ss_family = family;
    Fields fields(cx, given.as<Tuple>());
    TRY(read_address(cx, fields, address, protocol, caller));
    return address;
}

New<> linux_address_to_python(Context& cx, SocketAddress& address, int protocol) {
    switch (address.storage.ss_family) {
        case AF_NETLINK: return pack(cx, address.as<sockaddr_nl>().nl_pid, address.as<sockaddr_nl>().nl_groups);
        case AF_VSOCK: return pack(cx, address.as<sockaddr_vm>().svm_cid, address.as<sockaddr_vm>().svm_port);
        case AF_QIPCRTR: return pack(cx, address.as<sockaddr_qrtr>().sq_node, address.as<sockaddr_qrtr>().sq_port);
        case AF_PACKET: return packet_to_python(cx, address.as<sockaddr_ll>());
        case AF_CAN: return can_to_python(cx, address.as<sockaddr_can>(), protocol);
        default: {
            const std::string_view bytes(address.generic()->sa_data, sizeof sockaddr::sa_data);
            return pack(cx, address.storage.ss_family, make_bytes(cx, bytes));
        }
    }
}

}  // namespace skerry::py
