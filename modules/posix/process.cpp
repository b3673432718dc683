// `posix`: this process and its environment. Also `errno`.
#include <sys/random.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/environment.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct UnameResult;
struct TimesResult;

Status copy_environment(Context& cx, Module& module) {
    const Ref<Dict> variables = TRY(make<Dict>(cx));
    TRY(module.dict().set(cx, "environ"_name, variables));
    if (cx.interpreter.sandboxed) return ok;
    for (const char* entry : interp::environment_now()) {
        const std::string_view text = entry != nullptr ? entry : "";
        const std::size_t sign = text.find('=');
        if (sign == std::string_view::npos) continue;
        const Ref<Bytes> name = TRY(make_bytes(cx, text.substr(0, sign)));
        const bool is_repeated = !TRY(variables->get(cx, name)).empty();  // getenv finds the first
        if (!is_repeated) TRY(variables->set(cx, name, TRY(make_bytes(cx, text.substr(sign + 1)))));
    }
    return ok;
}

Status put_variable(Context& cx, const Path& given_name, const Path& value) {
    const std::string_view name = given_name.c_str();
    if (name.find('=') != std::string_view::npos) return raise<ValueError>(cx, "illegal environment variable name");
    if (name.empty()) return raise_os_error(cx, EINVAL);
    interp::set_variable(name, value.c_str());
    return ok;
}

Status remove_variable(Context& cx, const Path& given_name) {
    const std::string_view name = given_name.c_str();
    if (name.empty() || name.find('=') != std::string_view::npos) return raise_os_error(cx, EINVAL);
    interp::unset_variable(name);
    return ok;
}

Status check(Context& cx, long result) { return result >= 0 ? ok : raise_os_error(cx, errno); }

const BuiltinType<UnameResult, StructSequence> uname_type{
    "posix.uname_result", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "sysname nodename release version machine"); }};
const BuiltinType<TimesResult, StructSequence> times_type{
    "posix.times_result", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "user system children_user children_system elapsed"); }};

const BuiltinModule posix_module{
    "posix", [](ModuleBuilder& module) {
        module.on_import(copy_environment);
        module.add_types<UnameResult, TimesResult>();
        module.function("putenv(name, value, /)", put_variable);
        module.function("unsetenv(name, /)", remove_variable);
        module.function("getpid()", [](Context&) { return getpid(); });
        module.function("getppid()", [](Context&) { return getppid(); });
        module.function("cpu_count()", [](Context&) { return sysconf(_SC_NPROCESSORS_ONLN); });
        module.function("strerror(code, /)", [](Context& cx, int number) {
            char room[128];
            return make_str(cx, strerror_r(number, room, sizeof room));
        });
        module.function("urandom(size, /)", [](Context& cx, Size size) -> New<> {
            if (size < 0) return raise<ValueError>(cx, "negative argument not allowed");
            Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
            for (Size filled = 0; filled < size;)
                filled += TRY(system_call(cx, [&] { return getrandom(bytes->data + filled, size - filled, 0); }));
            return bytes;
        });
        module.function("uname()", [](Context& cx) {
            utsname names{};
            uname(&names);
            return pack_struct_sequence<UnameResult>(cx, +names.sysname, +names.nodename, +names.release,
                                                     +names.version, +names.machine);
        });
        module.function("times()", [](Context& cx) {
            tms used{};
            const auto seconds = [](clock_t ticks) {
                return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
            };
            const double elapsed = seconds(times(&used));
            return pack_struct_sequence<TimesResult>(cx, seconds(used.tms_utime), seconds(used.tms_stime),
                                                     seconds(used.tms_cutime), seconds(used.tms_cstime), elapsed);
        });
        module.function("kill(pid, signal, /)",
                        [](Context& cx, int process, int number) { return check(cx, kill(process, number)); });
        module.function("killpg(pgid, signal, /)",
                        [](Context& cx, int group, int number) { return check(cx, killpg(group, number)); });
        module.function("_exit(status)", [](Context&, int status) { _exit(status); });
        module.function("system(command)", [](Context& cx, const Path& command) {
            int status = 0;
            run_aside(cx, [&] { status = std::system(command.c_str()); });
            return status;
        });
    }};

const BuiltinModule errno_module{
    "errno", [](ModuleBuilder& module) {
        for (int number = 1; number <= EHWPOISON; ++number) {
            if (strerrorname_np(number) != nullptr) module.constant(strerrorname_np(number), number);
        }
        SKERRY_CONSTANTS(module, EWOULDBLOCK, EDEADLOCK, ENOTSUP);
        module.on_import([](Context& cx, Module& own) -> Status {
            const Ref<Dict> names = TRY(make<Dict>(cx));
            for (int number = 1; number <= EHWPOISON; ++number) {
                if (strerrorname_np(number) != nullptr)
                    TRY(names->set(cx, Value::small(number), TRY(intern(cx, strerrorname_np(number)))));
            }
            return own.dict().set(cx, "errorcode"_name, names);
        });
    }};

}  // namespace
}  // namespace skerry::py
