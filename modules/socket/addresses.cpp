// `_socket`: addresses and names. Look-ups run aside, so that a slow one stalls no other task.
#include "modules/socket/addresses.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/un.h>
#include <unistd.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct NameLookupError;
struct HostError;
using Answers = std::unique_ptr<addrinfo, decltype([](addrinfo* answers) { freeaddrinfo(answers); })>;

Raised raise_numbered(Context& cx, Type& type, int number, const char* text) {
    return raise_object(cx, TRY(call(cx, type, Value::small(number), TRY(make_str(cx, text)))));
}

// `look_up` gives a result of getaddrinfo's.
template <class LookUp>
Status run_lookup(Context& cx, bool is_quick, LookUp look_up) {
    int outcome = 0, system_error = 0;
    const auto work = [&] {
        outcome = look_up();
        system_error = errno;
    };
    is_quick ? work() : run_aside(cx, work);
    if (outcome == EAI_SYSTEM) return raise_os_error(cx, system_error);
    return outcome == 0 ? ok : raise_numbered(cx, type_for<NameLookupError>, outcome, gai_strerror(outcome));
}

Result<Answers> find_addresses(Context& cx, const char* host, const char* service, const addrinfo& hints) {
    in6_addr parsed{};
    const bool is_numeric =
        host == nullptr || inet_pton(AF_INET, host, &parsed) == 1 || inet_pton(AF_INET6, host, &parsed) == 1;
    addrinfo* found = nullptr;
    TRY(run_lookup(cx, is_numeric, [&] { return getaddrinfo(host, service, &hints, &found); }));
    return Answers(found);
}

SocketAddress address_of(const addrinfo& answer) {
    SocketAddress address;
    std::memcpy(&address.storage, answer.ai_addr, address.size = answer.ai_addrlen);
    return address;
}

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

Result<SocketAddress> resolve_host(Context& cx, int family, Value host) {
    const Ref<Bytes> name = TRY(host_name_bytes(cx, host));
    const char* text = name->size == 0 ? nullptr : name->view() == "<broadcast>" ? "255.255.255.255" : name->data;
    addrinfo hints{};
    hints.ai_family = family;
    hints.ai_flags = AI_PASSIVE;
    return address_of(*TRY(find_addresses(cx, text, "0", hints)));
}

New<Str> numeric_host(Context& cx, SocketAddress& address) {
    char text[INET6_ADDRSTRLEN];
    const int family = address.storage.ss_family;
    const void* bytes = family == AF_INET ? static_cast<void*>(&address.as<sockaddr_in>().sin_addr)
                                          : &address.as<sockaddr_in6>().sin6_addr;
    return make_str(cx, inet_ntop(family, bytes, text, sizeof text));
}

Result<SocketAddress> parse_local_address(Context& cx, Value given) {
    const Buffer path =
        TRY(Buffer::of(cx, is<Str>(given) ? Ref<>(TRY(encode_file_name(cx, given.as<Str>()))) : Ref<>(given)));
    const bool is_abstract = path.size() == 0 || path.data()[0] == '\0';
    const std::size_t size = path.size() + (is_abstract ? 0 : 1);
    if (size > sizeof sockaddr_un::sun_path) return raise<OSError>(cx, "AF_UNIX path too long");
    SocketAddress address;
    address.storage.ss_family = AF_UNIX;
    std::memcpy(address.as<sockaddr_un>().sun_path, path.data(), path.size());
    address.size = offsetof(sockaddr_un, sun_path) + size;
    return address;
}

New<> get_address_info(Context& cx, Value host, Value port, int family, int kind, int protocol, int flags) {
    if (!host.is_none() && !is<Str>(host) && !is<Bytes>(host))
        return raise<TypeError>(cx, "getaddrinfo() argument 1 must be string or None");
    if (!port.is_none() && !is_int(port) && !is<Str>(port) && !is<Bytes>(port))
        return raise<OSError>(cx, "Int or String expected");
    const Ref<Bytes> name = host.is_none() ? Ref<Bytes>() : TRY(host_name_bytes(cx, host));
    const Ref<Bytes> service =
        port.is_none() ? Ref<Bytes>() : TRY(path_as_bytes(cx, is_int(port) ? TRY(int_to_str(cx, port)) : Ref<>(port)));
    const Answers answers =
        TRY(find_addresses(cx, name.empty() ? nullptr : name->data, service.empty() ? nullptr : service->data,
                           {flags, family, kind, protocol, 0, nullptr, nullptr, nullptr}));
    Ref<List> entries = TRY(make<List>(cx));
    for (const addrinfo* answer = answers.get(); answer != nullptr; answer = answer->ai_next) {
        SocketAddress address = address_of(*answer);
        TRY(entries->append(cx, TRY(pack(cx, answer->ai_family, answer->ai_socktype, answer->ai_protocol,
                                         answer->ai_canonname != nullptr ? answer->ai_canonname : "",
                                         address_to_python(cx, address)))));
    }
    return entries;
}

New<> get_name_info(Context& cx, Tuple& given, int flags) {
    const bool is_version_6 =
        given.size > 0 && TRY(host_name_bytes(cx, given[0]))->view().find(':') != std::string::npos;
    SocketAddress address = TRY(parse_address(cx, is_version_6 ? AF_INET6 : AF_INET, given, "getnameinfo"));
    char host[NI_MAXHOST], service[NI_MAXSERV];
    TRY(run_lookup(cx, (flags & NI_NUMERICHOST) != 0, [&] {
        return getnameinfo(address.generic(), address.size, host, sizeof host, service, sizeof service, flags);
    }));
    return pack(cx, +host, +service);
}

New<> host_by_address(Context& cx, Value host) {
    SocketAddress address = TRY(resolve_host(cx, AF_UNSPEC, host));
    char name[NI_MAXHOST];
    if (run_lookup(cx, false, [&] {
            return getnameinfo(address.generic(), address.size, name, sizeof name, nullptr, 0, NI_NAMEREQD);
        }).failed()) {
        if (!catch_error<NameLookupError>(cx)) return Raised{};
        return raise_numbered(cx, type_for<HostError>, HOST_NOT_FOUND, hstrerror(HOST_NOT_FOUND));
    }
    return pack(cx, +name, make<List>(cx), to_list(cx, TRY(pack(cx, numeric_host(cx, address)))));
}

New<> host_by_name(Context& cx, Value host) {
    const Answers answers = TRY(find_addresses(cx, TRY(host_name_bytes(cx, host))->data, nullptr,
                                               {AI_CANONNAME, AF_INET, SOCK_STREAM, 0, 0, nullptr, nullptr, nullptr}));
    Ref<List> numbers = TRY(make<List>(cx));
    for (const addrinfo* answer = answers.get(); answer != nullptr; answer = answer->ai_next) {
        SocketAddress address = address_of(*answer);
        TRY(numbers->append(cx, TRY(numeric_host(cx, address))));
    }
    return pack(cx, answers->ai_canonname, make<List>(cx), numbers);
}

Result<Size> packed_size(Context& cx, int family) {
    if (family != AF_INET && family != AF_INET6) return raise_os_error(cx, EAFNOSUPPORT);
    return family == AF_INET ? 4 : 16;
}

New<> unpack_address(Context& cx, int family, const Buffer& packed) {
    if (family != AF_INET && family != AF_INET6) return raise<ValueError>(cx, "unknown address family {}", family);
    if (packed.size() != TRY(packed_size(cx, family)))
        return raise<ValueError>(cx, "invalid length of packed IP address string");
    char text[INET6_ADDRSTRLEN];
    return make_str(cx, inet_ntop(family, packed.data(), text, sizeof text));
}

void define_conversions(ModuleBuilder& module) {
    module.function("htons(x, /)", [](Context&, std::uint16_t number) { return htons(number); });
    module.function("htonl(x, /)", [](Context&, std::uint32_t number) { return htonl(number); });
    module.alias("ntohs", "htons");
    module.alias("ntohl", "htonl");
    module.function("inet_aton(ip_addr, /)", [](Context& cx, const char* text) -> New<> {
        in_addr packed{};
        if (inet_aton(text, &packed) == 0) return raise<OSError>(cx, "illegal IP address string passed to inet_aton");
        return make_bytes(cx, {reinterpret_cast<char*>(&packed), sizeof packed});
    });
    module.function("inet_ntoa(packed_ip, /)", [](Context& cx, const Buffer& packed) -> New<> {
        if (packed.size() != 4) return raise<OSError>(cx, "packed IP wrong length");
        return unpack_address(cx, AF_INET, packed);
    });
    module.function("inet_pton(af, ip, /)", [](Context& cx, int family, const char* text) -> New<> {
        Ref<Bytes> packed = TRY(allocate_bytes(cx, TRY(packed_size(cx, family))));
        if (inet_pton(family, text, packed->data) != 1)
            return raise<OSError>(cx, "illegal IP address string passed to inet_pton");
        return packed;
    });
    module.function("inet_ntop(af, packed_ip, /)", unpack_address);
}

void define_databases(ModuleBuilder& module) {
    module.function("getservbyname(name, proto=<absent>, /)", [](Context& cx, const char* name, const char* protocol) {
        servent entry{}, *found = nullptr;
        char room[4096];
        getservbyname_r(name, protocol, &entry, room, sizeof room, &found);
        return found != nullptr ? Result<int>(ntohs(entry.s_port)) : raise<OSError>(cx, "service/proto not found");
    });
    module.function(
        "getservbyport(port, proto=<absent>, /)", [](Context& cx, std::uint16_t port, const char* protocol) {
            servent entry{}, *found = nullptr;
            char room[4096];
            getservbyport_r(htons(port), protocol, &entry, room, sizeof room, &found);
            return found != nullptr ? make_str(cx, entry.s_name) : raise<OSError>(cx, "port/proto not found");
        });
    module.function("getprotobyname(name, /)", [](Context& cx, const char* name) {
        protoent entry{}, *found = nullptr;
        char room[4096];
        getprotobyname_r(name, &entry, room, sizeof room, &found);
        return found != nullptr ? Result<int>(entry.p_proto) : raise<OSError>(cx, "protocol not found");
    });
    module.function("if_nameindex()", [](Context& cx) -> New<> {
        const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> all(if_nameindex(),
                                                                                       if_freenameindex);
        if (all == nullptr) return raise_os_error(cx, errno);
        Ref<List> pairs = TRY(make<List>(cx));
        for (const auto* entry = all.get(); entry->if_index != 0; ++entry)
            TRY(pairs->append(cx, TRY(pack(cx, entry->if_index, decode_file_name(cx, entry->if_name)))));
        return pairs;
    });
    module.function("if_nametoindex(name, /)", [](Context& cx, const Path& name) {
        const unsigned index = if_nametoindex(name.c_str());
        return index != 0 ? Result<unsigned>(index) : raise<OSError>(cx, "no interface with this name");
    });
    module.function("if_indextoname(index, /)", [](Context& cx, unsigned index) {
        char name[IF_NAMESIZE];
        return if_indextoname(index, name) != nullptr ? decode_file_name(cx, name) : raise_os_error(cx, errno);
    });
}

void define_module(ModuleBuilder& module) {
    module.add_types<NameLookupError, HostError>();
    SKERRY_CONSTANTS(module, AI_PASSIVE, AI_CANONNAME, AI_NUMERICHOST, AI_NUMERICSERV, AI_V4MAPPED, AI_ALL,
                     AI_ADDRCONFIG, NI_NUMERICHOST, NI_NUMERICSERV, NI_NOFQDN, NI_NAMEREQD, NI_DGRAM, NI_MAXHOST,
                     NI_MAXSERV, EAI_ADDRFAMILY, EAI_AGAIN, EAI_BADFLAGS, EAI_FAIL, EAI_FAMILY, EAI_MEMORY, EAI_NODATA,
                     EAI_NONAME, EAI_OVERFLOW, EAI_SERVICE, EAI_SOCKTYPE, EAI_SYSTEM, INADDR_ANY, INADDR_BROADCAST,
                     INADDR_LOOPBACK, INADDR_NONE);
    define_conversions(module);
    define_databases(module);
    module.function("getaddrinfo(host, port, family=0, type=0, proto=0, flags=0)", get_address_info);
    module.function("getnameinfo(sockaddr, flags, /)", get_name_info);
    module.function("gethostbyaddr(host, /)", host_by_address);
    module.function("gethostbyname_ex(host, /)", host_by_name);
    module.function("gethostbyname(host, /)", [](Context& cx, Value host) -> New<> {
        SocketAddress address = TRY(resolve_host(cx, AF_INET, host));
        return numeric_host(cx, address);
    });
    module.function("gethostname()", [](Context& cx) {
        char name[HOST_NAME_MAX + 1] = {};
        return gethostname(name, HOST_NAME_MAX) == 0 ? decode_file_name(cx, name) : raise_os_error(cx, errno);
    });
}

void define_error(TypeBuilder& type) { type.flags(Type::subclassable); }

const BuiltinType<NameLookupError, OSError> lookup_error_type{"socket.gaierror", type_for<OSError>, define_error};
const BuiltinType<HostError, OSError> host_error_type{"socket.herror", type_for<OSError>, define_error};
const BuiltinModule socket_module{"_socket", define_module};

}  // namespace

Result<SocketAddress> parse_address(Context& cx, int family, Value given, const char* caller) {
    if (family == AF_UNIX) return parse_local_address(cx, given);
    if (family != AF_INET && family != AF_INET6) return raise<OSError>(cx, "{}(): bad family", caller);
    const char* name = family == AF_INET ? "AF_INET" : "AF_INET6";
    const Tuple* parts = cast<Tuple>(given);
    if (parts == nullptr)
        return raise<TypeError>(cx, "{}(): {} address must be tuple, not {}", caller, name, type_name(given));
    if (parts->size < 2 || parts->size > (family == AF_INET ? 2 : 4)) {
        return raise<TypeError>(cx, family == AF_INET
                                        ? "AF_INET address must be a pair (host, port)"
                                        : "AF_INET6 address must be a tuple (host, port[, flowinfo[, scopeid]])");
    }
    Size numbers[3] = {};  // the port, the flow and the scope
    for (Size index = 1; index < parts->size; ++index) numbers[index - 1] = TRY(to_clamped_size(cx, (*parts)[index]));
    if (numbers[0] < 0 || numbers[0] > 0xffff) return raise<OverflowError>(cx, "{}(): port must be 0-65535.", caller);
    if (numbers[1] < 0 || numbers[1] > 0xfffff)
        return raise<OverflowError>(cx, "{}(): flowinfo must be 0-1048575.", caller);
    SocketAddress address = TRY(resolve_host(cx, family, (*parts)[0]));
    address.as<sockaddr_in>().sin_port = htons(numbers[0]);  // at the same place in both families
    if (family == AF_INET6) {
        address.as<sockaddr_in6>().sin6_flowinfo = htonl(numbers[1]);
        if (parts->size == 4) address.as<sockaddr_in6>().sin6_scope_id = numbers[2];
    }
    return address;
}

New<> address_to_python(Context& cx, SocketAddress& address) {
    if (address.size == 0) return none;
    const auto& version_6 = address.as<sockaddr_in6>();
    switch (address.storage.ss_family) {
        case AF_INET: return pack(cx, numeric_host(cx, address), ntohs(address.as<sockaddr_in>().sin_port));
        case AF_INET6:
            return pack(cx, numeric_host(cx, address), ntohs(version_6.sin6_port), ntohl(version_6.sin6_flowinfo),
                        version_6.sin6_scope_id);
        case AF_UNIX: {
            const std::string_view path(address.as<sockaddr_un>().sun_path,
                                        address.size - offsetof(sockaddr_un, sun_path));
            if (path.starts_with('\0')) return make_bytes(cx, path);
            return decode_file_name(cx, path.substr(0, path.find('\0')));
        }
        default: return pack(cx, address.storage.ss_family, make_bytes(cx, {address.generic()->sa_data, 14}));
    }
}

}  // namespace skerry::py
