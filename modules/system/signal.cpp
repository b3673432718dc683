// `_signal`
#include "modules/system/signal.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/descriptors/nudge.hpp"
#include "interp/machine.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// A signal handler can be told nothing, so this is the one piece of state that belongs to the process.
constinit struct {
    std::atomic<interp::Monitor*> monitor = nullptr;
    std::atomic<std::uint64_t> arrived = 0;  // a bit for each signal
    std::atomic<std::uint64_t> handled = 0;  // by the program's own functions
    std::atomic<int> wakeup_descriptor = -1;
} process;

constexpr Value default_action = Value::small(0), ignore = Value::small(1);

struct Handlers {
    const interp::Task* taker = nullptr;
    Ref<> functions[NSIG];
};

std::uint64_t bit_for(int number) { return std::uint64_t{1} << (number - 1); }

void on_signal(int number, siginfo_t* details, void* /*context*/) {
    if (interp::is_nudge(*details)) return;
    const int saved = errno;
    process.arrived.fetch_or(bit_for(number));
    const auto byte = static_cast<char>(number);
    if (const int descriptor = process.wakeup_descriptor.load(); descriptor >= 0) [[maybe_unused]]
        const ssize_t written = write(descriptor, &byte, 1);
    if (interp::Monitor* monitor = process.monitor.load()) monitor->post_signal();
    errno = saved;
}

int catch_signal(int number) {
    struct sigaction wanted {};
    wanted.sa_sigaction = on_signal;
    wanted.sa_flags = SA_SIGINFO;
    return sigaction(number, &wanted, nullptr);
}

// `action` is SIG_DFL or SIG_IGN. Both ignore the signal that nudges, which must still interrupt.
int leave_signal(int number, void (*action)(int)) {
    if (number == interp::nudge_signal) return interp::ignore_nudges();
    struct sigaction wanted {};
    wanted.sa_handler = action;
    return sigaction(number, &wanted, nullptr);
}

Status run_handlers(Context& cx) {
    const auto& handlers = cx.interpreter.state<Handlers>();
    for (int number = 1; number < NSIG && cx.task == handlers.taker; ++number) {
        if ((process.arrived.load() & bit_for(number)) == 0) continue;
        if ((process.arrived.fetch_and(~bit_for(number)) & ~bit_for(number)) != 0)
            cx.task->interrupt(interp::interrupt::signal);  // in case this one raises
        const Ref<> function = handlers.functions[number];
        if (function.empty() && number == SIGINT) return raise_with(cx, type_for<KeyboardInterrupt>);
        if (function.empty() && number == SIGQUIT)
            TRY(write_to_stderr(cx, *TRY(format_str(cx, "{}\n", *TRY(describe_tasks(cx, "tasks"))))));
        if (!function.is_object()) continue;
        ++cx.state<HandlersRun>().count;
        const Ref<> frame = cx.frame != nullptr ? Ref<>(TRY(frame_object(cx, *cx.frame))) : Ref<>(none);
        TRY(call(cx, function, Value::small(number), frame));
    }
    return ok;
}

Status check_number(Context& cx, int number) {
    return number >= 1 && number < NSIG ? ok : raise<ValueError>(cx, "signal number out of range");
}

Status check_taker(Context& cx, const char* what) {
    return cx.task == cx.interpreter.state<Handlers>().taker
               ? ok
               : raise<ValueError>(cx, "{} only works in main thread of the main interpreter", what);
}

New<> get_handler(Context& cx, int number) {
    TRY(check_number(cx, number));
    if (const Value function = cx.interpreter.state<Handlers>().functions[number]; !function.empty()) return function;
    struct sigaction current {};
    sigaction(number, nullptr, &current);
    return current.sa_handler == SIG_IGN ? New<>(ignore)
           : number == SIGINT            ? import_attribute(cx, "_signal", "default_int_handler")
                                         : New<>(default_action);
}

New<> set_handler(Context& cx, int number, Value function) {
    TRY(check_taker(cx, "signal"));
    Ref<> old = TRY(get_handler(cx, number));
    if (function != default_action && function != ignore && !is_callable(function))
        return raise<TypeError>(cx, "signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object");
    TRY(system_call(cx, [&] {
        if (function.is_object()) return catch_signal(number);
        return leave_signal(number, function == ignore ? SIG_IGN : SIG_DFL);
    }));
    cx.interpreter.state<Handlers>().functions[number] = function;
    const bool is_own = function.is_object() && function != TRY(import_attribute(cx, "_signal", "default_int_handler"));
    if (is_own) {
        process.handled.fetch_or(bit_for(number));
    } else {
        process.handled.fetch_and(~bit_for(number));
    }
    return old;
}

New<> timer_as_pair(Context& cx, const itimerval& timer) {
    const auto seconds = [](timeval time) {
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    };
    return pack(cx, seconds(timer.it_value), seconds(timer.it_interval));
}

const BuiltinModule signal_module{
    "_signal", [](ModuleBuilder& module) {
        for (int number = 1; number < SIGSYS + 1; ++number)
            module.constant("SIG" + std::string(number == SIGIO ? "IO" : sigabbrev_np(number)), number);
        for (const auto& [name, number] : {std::pair("NSIG", NSIG),
                                           {"SIG_DFL", 0},
                                           {"SIG_IGN", 1},
                                           {"SIG_BLOCK", SIG_BLOCK},
                                           {"SIG_UNBLOCK", SIG_UNBLOCK},
                                           {"SIG_SETMASK", SIG_SETMASK},
                                           {"ITIMER_REAL", ITIMER_REAL},
                                           {"ITIMER_VIRTUAL", ITIMER_VIRTUAL},
                                           {"ITIMER_PROF", ITIMER_PROF}})
            module.constant(name, number);
        module.function("getsignal(signalnum, /)", get_handler);
        module.function("signal(signalnum, handler, /)", set_handler);
        module.function("default_int_handler(signalnum, frame, /)",
                        [](Context& cx, Value, Value) { return raise_with(cx, type_for<KeyboardInterrupt>); });
        module.function("raise_signal(signalnum, /)", [](Context& cx, int number) -> Status {
            TRY(system_call(cx, [&] { return ::raise(number); }));
            return run_handlers(cx);
        });
        module.function("strsignal(signalnum, /)", [](Context& cx, int number) -> New<> {
            TRY(check_number(cx, number));
            return sigdescr_np(number) != nullptr ? New<>(make_str(cx, sigdescr_np(number))) : New<>(none);
        });
        module.function("set_wakeup_fd(fd, /, *, warn_on_full_buffer=True)",
                        [](Context& cx, int descriptor, bool) -> Result<int> {
                            TRY(check_taker(cx, "set_wakeup_fd"));
                            return process.wakeup_descriptor.exchange(descriptor);
                        });
        module.function("siginterrupt(signalnum, flag, /)",
                        [](Context& cx, int number, Value) { return check_number(cx, number); });
        module.function("alarm(seconds, /)", [](Context&, unsigned seconds) { return alarm(seconds); });
        module.function("pause()", [](Context& cx) -> Status {
            {
                const SwitchScope switching(cx);
                const int outcome = interp::sleep({*cx.task, interp::never - 1, accepted_interrupts(cx)});
                if (outcome != interp::interrupted) return ok;
            }
            return answer_interrupts_at_wait(cx);
        });
        module.function(
            "setitimer(which, seconds, interval=0.0, /)",
            [](Context& cx, int which, double first, double interval) -> New<> {
                if (!(first >= 0 && first < 1e15 && interval >= 0 && interval < 1e15))
                    return raise_os_error(cx, EINVAL);
                const auto time = [](double seconds) {
                    return timeval{
                        static_cast<time_t>(seconds),
                        static_cast<suseconds_t>(__builtin_ceil((seconds - __builtin_floor(seconds)) * 999999))};
                };
                const itimerval wanted{time(interval), time(first)};
                itimerval old{};
                TRY(system_call(cx, [&] { return setitimer(static_cast<__itimer_which>(which), &wanted, &old); }));
                return timer_as_pair(cx, old);
            });
        module.function("getitimer(which, /)", [](Context& cx, int which) -> New<> {
            itimerval current{};
            TRY(effect_of<getitimer>(cx, static_cast<__itimer_which>(which), &current));
            return timer_as_pair(cx, current);
        });
        module.function("valid_signals()", [](Context& cx) -> New<> {
            return call(cx, TRY(find_builtin(cx, "set"_name)),
                        TRY(call(cx, TRY(find_builtin(cx, "range"_name)), Value::small(1), Value::small(SIGSYS + 1))));
        });
    }};

const BuiltinModule thread_module{
    "_thread", [](ModuleBuilder& module) {
        module.function("interrupt_main(signum=2, /)", [](Context& cx, int number) -> Status {
            TRY(check_number(cx, number));
            if (cx.interpreter.state<Handlers>().taker == nullptr)
                return raise<RuntimeError>(cx, "only the main interpreter takes signals");
            process.arrived.fetch_or(bit_for(number));
            if (const std::shared_ptr<PythonTask> main = PythonInterpreter::of(cx).main_task.lock())
                main->interrupt(interp::interrupt::signal);
            return check_interrupts(cx);
        });
    }};

}  // namespace

Status take_signals(Context& cx) {
    cx.interpreter.state<Handlers>().taker = cx.task;
    cx.interpreter.state<SignalHook>().run_handlers = run_handlers;
    interp::Monitor& monitor = cx.interpreter.core->machine.monitor;
    monitor.on_signal([task = PythonInterpreter::of(cx).main_task] {
        if (const std::shared_ptr<PythonTask> main = task.lock()) main->interrupt(interp::interrupt::signal);
    });
    process.monitor = &monitor;
    for (const int number : {SIGPIPE, SIGXFSZ}) leave_signal(number, SIG_IGN);
    interp::allow_nudges();
    for (const int number : {SIGINT, SIGQUIT}) {
        struct sigaction current {};
        if (sigaction(number, nullptr, &current) == 0 && current.sa_handler == SIG_DFL)
            TRY(system_call(cx, [&] { return catch_signal(number); }));
    }
    return ok;
}

bool has_signal_handlers() { return process.handled.load() != 0; }

}  // namespace skerry::py
