// `_socket`: finding addresses from names, and names from addresses. Look-ups run aside, so that a slow one stalls no
// other task.
#include <arpa/inet.h>
#include <netdb.h>
#include <unistd.h>

#include <climits>
#include <memory>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/socket/addresses.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct NameLookupError;
struct HostError;
using Answers = std::unique_ptr<addrinfo, decltype([](addrinfo* answers) { freeaddrinfo(answers); })>;

Raised raise_numbered(Context& cx, Type& type, int number, const char* text) {
    const Ref<Str> message = TRY(make_str(cx, text));
    const Ref<> error = TRY(call(cx, type, Value::small(number), message));
    return raise_object(cx, error);
}

// `look_up` gives a result of getaddrinfo's. A quick one asks no server.
template <class LookUp>
Status run_lookup(Context& cx, bool is_quick, LookUp look_up) {
    int outcome = 0;
    int system_error = 0;
    const auto work = [&] {
        outcome = look_up();
        system_error = errno;
    };
    if (is_quick) {
        work();
    } else {
        run_aside(cx, work);
    }
    if (outcome == EAI_SYSTEM) return raise_os_error(cx, system_error);
    if (outcome != 0) return raise_numbered(cx, type_for<NameLookupError>, outcome, gai_strerror(outcome));
    return ok;
}

addrinfo hints_for(int flags, int family, int kind = 0, int protocol = 0) {
    addrinfo hints{};
    hints.ai_flags = flags;
    hints.ai_family = family;
    hints.ai_socktype = kind;
    hints.ai_protocol = protocol;
    return hints;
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
    address.size = answer.ai_addrlen;
    std::memcpy(&address.storage, answer.ai_addr, address.size);
    return address;
}

New<Bytes> service_bytes(Context& cx, Value port) {
    if (!is_int(port)) return path_as_bytes(cx, port);
    const Ref<> digits = TRY(int_to_str(cx, port));
    return path_as_bytes(cx, digits);
}

const char* text_or_null(const Ref<Bytes>& bytes) { return bytes.empty() ? nullptr : bytes->data; }

New<Tuple> describe_answer(Context& cx, const addrinfo& answer) {
    SocketAddress address = address_of(answer);
    const char* const canonical_name = answer.ai_canonname != nullptr ? answer.ai_canonname : "";
    return pack(cx, answer.ai_family, answer.ai_socktype, answer.ai_protocol, canonical_name,
                address_to_python(cx, address));
}

New<> get_address_info(Context& cx, Value host, Value port, int family, int kind, int protocol, int flags) {
    if (!host.is_none() && !is<Str>(host) && !is<Bytes>(host))
        return raise<TypeError>(cx, "getaddrinfo() argument 1 must be string or None");
    if (!port.is_none() && !is_int(port) && !is<Str>(port) && !is<Bytes>(port))
        return raise<OSError>(cx, "Int or String expected");
    const Ref<Bytes> name = host.is_none() ? Ref<Bytes>() : TRY(host_name_bytes(cx, host));
    const Ref<Bytes> service = port.is_none() ? Ref<Bytes>() : TRY(service_bytes(cx, port));
    const addrinfo hints = hints_for(flags, family, kind, protocol);
    const Answers answers = TRY(find_addresses(cx, text_or_null(name), text_or_null(service), hints));
    Ref<List> entries = TRY(make<List>(cx));
    for (const addrinfo* answer = answers.get(); answer != nullptr; answer = answer->ai_next) {
        const Ref<Tuple> entry = TRY(describe_answer(cx, *answer));
        TRY(entries->append(cx, entry));
    }
    return entries;
}

// The host must be in digits.
Result<int> family_of_address(Context& cx, const Tuple& address) {
    if (address.size < 2 || !is<Str>(address[0]))
        return raise<TypeError>(cx, "getnameinfo(): illegal sockaddr argument");
    const Ref<Bytes> host = TRY(host_name_bytes(cx, address[0]));
    const Answers answers =
        TRY(find_addresses(cx, host->data, nullptr, hints_for(AI_NUMERICHOST, AF_UNSPEC, SOCK_DGRAM)));
    if (answers->ai_family == AF_INET && address.size != 2) return raise<OSError>(cx, "IPv4 sockaddr must be 2 tuple");
    return answers->ai_family;
}

New<> get_name_info(Context& cx, Tuple& given, int flags) {
    const int family = TRY(family_of_address(cx, given));
    SocketAddress address = TRY(parse_address(cx, family, 0, given, "getnameinfo"));
    char host[NI_MAXHOST];
    char service[NI_MAXSERV];
    TRY(run_lookup(cx, (flags & NI_NUMERICHOST) != 0, [&] {
        return getnameinfo(address.generic(), address.size, host, sizeof host, service, sizeof service, flags);
    }));
    return pack(cx, +host, +service);
}

New<> host_by_address(Context& cx, Value host) {
    SocketAddress address = TRY(resolve_host(cx, AF_UNSPEC, host));
    char name[NI_MAXHOST];
    const auto look_up = [&] {
        return getnameinfo(address.generic(), address.size, name, sizeof name, nullptr, 0, NI_NAMEREQD);
    };
    if (run_lookup(cx, false, look_up).failed()) {
        if (!catch_error<NameLookupError>(cx)) return Raised{};
        return raise_numbered(cx, type_for<HostError>, HOST_NOT_FOUND, hstrerror(HOST_NOT_FOUND));
    }
    const Ref<Str> number = TRY(numeric_host(cx, address));
    const Ref<List> numbers = TRY(make<List>(cx));
    TRY(numbers->append(cx, number));
    return pack(cx, +name, make<List>(cx), numbers);
}

New<> host_by_name(Context& cx, Value host) {
    const Ref<Bytes> name = TRY(host_name_bytes(cx, host));
    const addrinfo hints = hints_for(AI_CANONNAME, AF_INET, SOCK_STREAM);
    const Answers answers = TRY(find_addresses(cx, name->data, nullptr, hints));
    Ref<List> numbers = TRY(make<List>(cx));
    for (const addrinfo* answer = answers.get(); answer != nullptr; answer = answer->ai_next) {
        SocketAddress address = address_of(*answer);
        const Ref<Str> number = TRY(numeric_host(cx, address));
        TRY(numbers->append(cx, number));
    }
    return pack(cx, answers->ai_canonname, make<List>(cx), numbers);
}

New<> first_number_of_host(Context& cx, Value host) {
    SocketAddress address = TRY(resolve_host(cx, AF_INET, host));
    return numeric_host(cx, address);
}

New<> own_host_name(Context& cx) {
    char name[HOST_NAME_MAX + 1] = {};
    TRY(check_system_result(cx, gethostname(name, HOST_NAME_MAX)));
    return decode_file_name(cx, name);
}

Status set_host_name(Context& cx, Value given) {
    const Ref<Bytes> name = TRY(path_as_bytes(cx, given));
    return check_system_result(cx, sethostname(name->data, name->size));
}

void define_module(ModuleBuilder& module) {
    module.add_types<NameLookupError, HostError>();
    SKERRY_CONSTANTS(module, AI_PASSIVE, AI_CANONNAME, AI_NUMERICHOST, AI_NUMERICSERV, AI_V4MAPPED, AI_ALL,
                     AI_ADDRCONFIG, NI_NUMERICHOST, NI_NUMERICSERV, NI_NOFQDN, NI_NAMEREQD, NI_DGRAM, NI_MAXHOST,
                     NI_MAXSERV, EAI_ADDRFAMILY, EAI_AGAIN, EAI_BADFLAGS, EAI_FAIL, EAI_FAMILY, EAI_MEMORY, EAI_NODATA,
                     EAI_NONAME, EAI_OVERFLOW, EAI_SERVICE, EAI_SOCKTYPE, EAI_SYSTEM, INADDR_ANY, INADDR_BROADCAST,
                     INADDR_LOOPBACK, INADDR_NONE);
    module.function("getaddrinfo(host, port, family=0, type=0, proto=0, flags=0)", get_address_info);
    module.function("getnameinfo(sockaddr, flags, /)", get_name_info);
    module.function("gethostbyaddr(host, /)", host_by_address);
    module.function("gethostbyname_ex(host, /)", host_by_name);
    module.function("gethostbyname(host, /)", first_number_of_host);
    module.function("sethostname(name, /)", set_host_name);
    module.function("gethostname()", own_host_name);
}

void define_error(TypeBuilder& type) { type.flags(Type::subclassable); }

const BuiltinType<NameLookupError, OSError> lookup_error_type{"socket.gaierror", type_for<OSError>, define_error};
const BuiltinType<HostError, OSError> host_error_type{"socket.herror", type_for<OSError>, define_error};
const BuiltinModule socket_module{"_socket", define_module};

}  // namespace

Result<SocketAddress> resolve_host(Context& cx, int family, Value host) {
    const Ref<Bytes> name = TRY(host_name_bytes(cx, host));
    const char* text = name->data;
    if (name->size == 0) text = nullptr;
    if (name->view() == "<broadcast>") text = "255.255.255.255";
    const Answers answers = TRY(find_addresses(cx, text, "0", hints_for(AI_PASSIVE, family)));
    return address_of(*answers);
}

}  // namespace skerry::py
