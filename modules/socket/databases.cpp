// `_socket`: the system's names for services, protocols and network interfaces.
#include <net/if.h>
#include <netdb.h>

#include <memory>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// For the strings of one entry.
constexpr std::size_t entry_room = 4096;

Result<int> port_of_service(Context& cx, const char* name, const char* protocol) {
    servent entry{};
    servent* found = nullptr;
    char room[entry_room];
    getservbyname_r(name, protocol, &entry, room, sizeof room, &found);
    if (found == nullptr) return raise<OSError>(cx, "service/proto not found");
    return ntohs(entry.s_port);
}

New<Str> service_at_port(Context& cx, std::uint16_t port, const char* protocol) {
    servent entry{};
    servent* found = nullptr;
    char room[entry_room];
    getservbyport_r(htons(port), protocol, &entry, room, sizeof room, &found);
    if (found == nullptr) return raise<OSError>(cx, "port/proto not found");
    return make_str(cx, entry.s_name);
}

Result<int> protocol_number(Context& cx, const char* name) {
    protoent entry{};
    protoent* found = nullptr;
    char room[entry_room];
    getprotobyname_r(name, &entry, room, sizeof room, &found);
    if (found == nullptr) return raise<OSError>(cx, "protocol not found");
    return entry.p_proto;
}

New<> list_interfaces(Context& cx) {
    using Interface = struct if_nameindex;
    const std::unique_ptr<Interface, void (*)(Interface*)> all(if_nameindex(), if_freenameindex);
    if (all == nullptr) return raise_os_error(cx, errno);
    Ref<List> pairs = TRY(make<List>(cx));
    for (const Interface* entry = all.get(); entry->if_index != 0; ++entry) {
        const Ref<Tuple> pair = TRY(pack(cx, entry->if_index, decode_file_name(cx, entry->if_name)));
        TRY(pairs->append(cx, pair));
    }
    return pairs;
}

Result<unsigned> interface_index(Context& cx, const Path& name) {
    const unsigned index = if_nametoindex(name.c_str());
    if (index == 0) return raise<OSError>(cx, "no interface with this name");
    return index;
}

New<Str> interface_name(Context& cx, unsigned index) {
    char name[IF_NAMESIZE];
    if (if_indextoname(index, name) == nullptr) return raise_os_error(cx, errno);
    return decode_file_name(cx, name);
}

void define_databases(ModuleBuilder& module) {
    module.function("getservbyname(name, proto=<absent>, /)", port_of_service);
    module.function("getservbyport(port, proto=<absent>, /)", service_at_port);
    module.function("getprotobyname(name, /)", protocol_number);
    module.function("if_nameindex()", list_interfaces);
    module.function("if_nametoindex(name, /)", interface_index);
    module.function("if_indextoname(index, /)", interface_name);
}

const BuiltinModule databases{"_socket", define_databases};

}  // namespace
}  // namespace skerry::py
