// `posix`: this process and its environment, and signals to others.
#include <dlfcn.h>
#include <sys/times.h>
#include <sysexits.h>
#include <unistd.h>

#include <csignal>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/environment.hpp"
#include "modules/support/paths.hpp"
#include "modules/system/signal.hpp"

namespace skerry::py {
namespace {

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
        if (is_repeated) continue;
        const Ref<Bytes> value = TRY(make_bytes(cx, text.substr(sign + 1)));
        TRY(variables->set(cx, name, value));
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

double ticks_in_seconds(clock_t ticks) {
    return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

New<> time_used(Context& cx) {
    tms used{};
    const clock_t elapsed = times(&used);
    return pack_struct_sequence<TimesResult>(cx, ticks_in_seconds(used.tms_utime), ticks_in_seconds(used.tms_stime),
                                             ticks_in_seconds(used.tms_cutime), ticks_in_seconds(used.tms_cstime),
                                             ticks_in_seconds(elapsed));
}

Status signal_group(Context& cx, int group, int number) {
    TRY(check_system_result(cx, killpg(group, number)));
    return run_signal_handlers(cx);
}

int run_in_shell(Context& cx, const Path& command) {
    int status = 0;
    run_aside(cx, [&] { status = std::system(command.c_str()); });
    return status;
}

void define_times(TypeBuilder& type) {
    define_struct_sequence(type, "user system children_user children_system elapsed");
}

void define_process(ModuleBuilder& module) {
    module.on_import(copy_environment);
    module.add_type<TimesResult>();
    SKERRY_CONSTANTS(module, EX_OK, EX_USAGE, EX_DATAERR, EX_NOINPUT, EX_NOUSER, EX_NOHOST, EX_UNAVAILABLE, EX_SOFTWARE,
                     EX_OSERR, EX_OSFILE, EX_CANTCREAT, EX_IOERR, EX_TEMPFAIL, EX_PROTOCOL, EX_NOPERM, EX_CONFIG);
    SKERRY_CONSTANTS(module, RTLD_LAZY, RTLD_NOW, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NODELETE, RTLD_NOLOAD, RTLD_DEEPBIND);
    module.function("putenv(name, value, /)", put_variable);
    module.function("unsetenv(name, /)", remove_variable);
    module.function("getpid()", [](Context&) { return getpid(); });
    module.function("getppid()", [](Context&) { return getppid(); });
    module.function("times()", time_used);
    module.function("kill(pid, signal, /)", signal_process);
    module.function("killpg(pgid, signal, /)", signal_group);
    module.function("system(command)", run_in_shell);
    module.function("_exit(status)", [](Context&, int status) { _exit(status); });
    module.function("abort()", [](Context&) { std::abort(); });
}

const BuiltinType<TimesResult, StructSequence> times_type{"posix.times_result", type_for<Tuple>, define_times};
const BuiltinModule process{"posix", define_process};

}  // namespace
}  // namespace skerry::py
