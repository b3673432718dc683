#include "modules/socket/addresses.hpp"

#include <arpa/inet.h>
#include <sys/un.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Size greatest_port = 0xffff;
constexpr Size greatest_flow = 0xfffff;

// The places in the tuple of an address. IPv4 has only the first two.
namespace place {
enum : std::uint8_t { host, port, flow, scope, count };
}

// A name in Linux's abstract namespace starts with a zero byte, and does not end with one.
Result<SocketAddress> parse_local_address(Context& cx, Value given) {
    Ref<> encoded = given;
    if (is<Str>(given)) encoded = TRY(encode_file_name(cx, given.as<Str>()));
    const Buffer path = TRY(Buffer::of(cx, encoded));
    const bool is_abstract = path.size() == 0 || path.data()[0] == '\0';
    const std::size_t size = path.size() + (is_abstract ? 0 : 1);
    if (size > sizeof sockaddr_un::sun_path) return raise<OSError>(cx, "AF_UNIX path too long");
    SocketAddress address;
    address.storage.ss_family = AF_UNIX;
    std::memcpy(address.as<sockaddr_un>().sun_path, path.data(), path.size());
    address.size = offsetof(sockaddr_un, sun_path) + size;
    return address;
}

Status check_shape(Context& cx, int family, Value given, const char* caller) {
    const Tuple* parts = cast<Tuple>(given);
    if (parts == nullptr) {
        const char* name = family == AF_INET ? "AF_INET" : "AF_INET6";
        return raise<TypeError>(cx, "{}(): {} address must be tuple, not {}", caller, name, type_name(given));
    }
    if (family == AF_INET && parts->size != 2)
        return raise<TypeError>(cx, "AF_INET address must be a pair (host, port)");
    if (parts->size < 2 || parts->size > place::count)
        return raise<TypeError>(cx, "AF_INET6 address must be a tuple (host, port[, flowinfo[, scopeid]])");
    return ok;
}

// Zero if the tuple stops short of it.
Result<Size> number_at(Context& cx, const Tuple& parts, Size index) {
    if (index >= parts.size) return 0;
    return to_clamped_size(cx, parts[index]);
}

Result<SocketAddress> parse_internet_address(Context& cx, int family, Value given, const char* caller) {
    TRY(check_shape(cx, family, given, caller));
    const Tuple& parts = given.as<Tuple>();
    const Size port = TRY(number_at(cx, parts, place::port));
    const Size flow = TRY(number_at(cx, parts, place::flow));
    const Size scope = TRY(number_at(cx, parts, place::scope));
    if (port < 0 || port > greatest_port) return raise<OverflowError>(cx, "{}(): port must be 0-65535.", caller);
    if (flow < 0 || flow > greatest_flow) return raise<OverflowError>(cx, "{}(): flowinfo must be 0-1048575.", caller);
    SocketAddress address = TRY(resolve_host(cx, family, parts[place::host]));
    address.as<sockaddr_in>().sin_port = htons(port);  // at the same place in both families
    if (family == AF_INET6) {
        address.as<sockaddr_in6>().sin6_flowinfo = htonl(flow);
        // Otherwise the scope is that of the name, as in "fe80::1%eth0".
        if (parts.size > place::scope) address.as<sockaddr_in6>().sin6_scope_id = scope;
    }
    return address;
}

New<> local_address_to_python(Context& cx, SocketAddress& address) {
    const std::string_view path(address.as<sockaddr_un>().sun_path, address.size - offsetof(sockaddr_un, sun_path));
    if (path.starts_with('\0')) return make_bytes(cx, path);
    return decode_file_name(cx, path.substr(0, path.find('\0')));
}

}  // namespace

New<Bytes> host_name_bytes(Context& cx, Value host) {
    Ref<Bytes> bytes;
    if (Str* text = cast<Str>(host)) {
        bytes = TRY(encode_str(cx, *text, text->ascii ? "ascii" : "idna"));
    } else if (is<Bytes>(host) || is<ByteArray>(host)) {
        bytes = TRY(to_bytes(cx, host));
    } else {
        return raise<TypeError>(cx, "str, bytes or bytearray expected, not {}", type_name(host));
    }
    if (bytes->view().find('\0') != std::string_view::npos)
        return raise<TypeError>(cx, "host name must not contain null character");
    return bytes;
}

New<Str> numeric_host(Context& cx, SocketAddress& address) {
    const int family = address.storage.ss_family;
    const void* packed = &address.as<sockaddr_in6>().sin6_addr;
    if (family == AF_INET) packed = &address.as<sockaddr_in>().sin_addr;
    char text[INET6_ADDRSTRLEN];
    return make_str(cx, inet_ntop(family, packed, text, sizeof text));
}

Result<SocketAddress> parse_address(Context& cx, int family, int protocol, Value given, const char* caller) {
    if (family == AF_UNIX) return parse_local_address(cx, given);
    if (family == AF_RDS) return parse_internet_address(cx, AF_INET, given, caller);
    if (family != AF_INET && family != AF_INET6) return parse_linux_address(cx, family, protocol, given, caller);
    return parse_internet_address(cx, family, given, caller);
}

New<> address_to_python(Context& cx, SocketAddress& address, int protocol) {
    if (address.size == 0) return none;
    const auto& version_6 = address.as<sockaddr_in6>();
    switch (address.storage.ss_family) {
        case AF_INET: return pack(cx, numeric_host(cx, address), ntohs(address.as<sockaddr_in>().sin_port));
        case AF_INET6:
            return pack(cx, numeric_host(cx, address), ntohs(version_6.sin6_port), ntohl(version_6.sin6_flowinfo),
                        version_6.sin6_scope_id);
        case AF_UNIX: return local_address_to_python(cx, address);
        default: return linux_address_to_python(cx, address, protocol);
    }
}

}  // namespace skerry::py
