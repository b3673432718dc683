// `_socket`: byte order, and IP addresses between their text and their packed form.
#include <arpa/inet.h>

#include <cerrno>

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

bool is_internet(int family) { return family == AF_INET || family == AF_INET6; }

Size packed_size(int family) { return family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr); }

New<> pack_address(Context& cx, int family, const char* text) {
    if (!is_internet(family)) return raise_os_error(cx, EAFNOSUPPORT);
    Ref<Bytes> packed = TRY(allocate_bytes(cx, packed_size(family)));
    if (inet_pton(family, text, packed->data) != 1)
        return raise<OSError>(cx, "illegal IP address string passed to inet_pton");
    return packed;
}

New<> unpack_address(Context& cx, int family, const Buffer& packed) {
    if (!is_internet(family)) return raise<ValueError>(cx, "unknown address family {}", family);
    if (packed.size() != packed_size(family))
        return raise<ValueError>(cx, "invalid length of packed IP address string");
    char text[INET6_ADDRSTRLEN];
    return make_str(cx, inet_ntop(family, packed.data(), text, sizeof text));
}

// Unlike `pack_address`, it takes short forms such as "127.1".
New<> pack_version_4(Context& cx, const char* text) {
    in_addr packed{};
    if (inet_aton(text, &packed) == 0) return raise<OSError>(cx, "illegal IP address string passed to inet_aton");
    return make_bytes(cx, {reinterpret_cast<char*>(&packed), sizeof packed});
}

New<> unpack_version_4(Context& cx, const Buffer& packed) {
    if (packed.size() != packed_size(AF_INET)) return raise<OSError>(cx, "packed IP wrong length");
    return unpack_address(cx, AF_INET, packed);
}

void define_conversions(ModuleBuilder& module) {
    module.function("htons(x, /)", [](Context&, std::uint16_t number) { return htons(number); });
    module.function("htonl(x, /)", [](Context&, std::uint32_t number) { return htonl(number); });
    module.alias("ntohs", "htons");
    module.alias("ntohl", "htonl");
    module.function("inet_aton(ip_addr, /)", pack_version_4);
    module.function("inet_ntoa(packed_ip, /)", unpack_version_4);
    module.function("inet_pton(af, ip, /)", pack_address);
    module.function("inet_ntop(af, packed_ip, /)", unpack_address);
}

const BuiltinModule conversions{"_socket", define_conversions};

}  // namespace
}  // namespace skerry::py
