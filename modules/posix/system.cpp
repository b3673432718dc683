// `posix`: facts about the machine, and its source of random bytes.
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct UnameResult;

New<> system_names(Context& cx) {
    utsname names{};
    uname(&names);
    return pack_struct_sequence<UnameResult>(cx, +names.sysname, +names.nodename, +names.release, +names.version,
                                             +names.machine);
}

New<> load_averages(Context& cx) {
    double loads[3];
    TRY(effect_of<getloadavg>(cx, +loads, 3));
    return pack(cx, loads[0], loads[1], loads[2]);
}

New<> describe_error(Context& cx, int number) {
    constexpr std::size_t longest_description = 128;
    char room[longest_description];
    return make_str(cx, strerror_r(number, room, sizeof room));
}

New<> random_bytes(Context& cx, Size size) {
    if (size < 0) return raise<ValueError>(cx, "negative argument not allowed");
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    Size filled = 0;
    while (filled < size) filled += TRY(number_from<draw_random_bytes>(cx, bytes->data + filled, size - filled, 0));
    return bytes;
}

// One call of getrandom(2), which may give fewer than were asked for.
New<> some_random_bytes(Context& cx, Size size, int flags) {
    if (size < 0) return raise_os_error(cx, EINVAL);
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    const Size count = TRY(number_from<draw_random_bytes>(cx, bytes->data, size, flags));
    return truncate_bytes(cx, bytes, count);
}

void define_names(TypeBuilder& type) { define_struct_sequence(type, "sysname nodename release version machine"); }

void define_facts(ModuleBuilder& module) {
    module.add_type<UnameResult>();
    SKERRY_CONSTANTS(module, GRND_NONBLOCK, GRND_RANDOM);
    module.function("uname()", system_names);
    module.function("cpu_count()", [](Context&) { return sysconf(_SC_NPROCESSORS_ONLN); });
    module.function("getloadavg()", load_averages);
    module.function("strerror(code, /)", describe_error);
    module.function("urandom(size, /)", random_bytes);
    module.function("getrandom(size, flags=0)", some_random_bytes);
}

const BuiltinType<UnameResult, StructSequence> uname_type{"posix.uname_result", type_for<Tuple>, define_names};
const BuiltinModule facts{"posix", define_facts};

}  // namespace
}  // namespace skerry::py
