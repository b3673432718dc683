// `_signal`. The handler that the kernel calls only notes the signal and wakes the monitor, which interrupts the task
// that takes signals. That task runs the program's functions at its next check for interrupts.
#include "modules/system/signal.hpp"

#include <fcntl.h>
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
#include "modules/csp/stuck/search.hpp"
#include "modules/support/paths.hpp"
#include "modules/support/times.hpp"
#include "modules/system/signal_route.hpp"

namespace skerry::py {
namespace {

// A signal handler can be told nothing, so this is the one piece of state that belongs to the process.
constinit struct {
    std::atomic<interp::Monitor*> monitor = nullptr;
    std::atomic<std::uint64_t> arrived = 0;  // a bit for each signal
    std::atomic<std::uint64_t> handled = 0;  // by the program's own functions
    std::atomic<int> wakeup_descriptor = -1;
    std::atomic<bool> warns_when_full = true;
    std::atomic<int> wakeup_error = 0;  // of a write to that descriptor, until it is reported
} process;

constexpr Value default_action = Value::small(0);
constexpr Value ignore = Value::small(1);
constexpr int last_named_signal = SIGSYS;

struct TimerError;

struct Handlers {
    const interp::Task* taker = nullptr;
    Ref<> functions[NSIG];
};

std::uint64_t bit_for(int number) { return std::uint64_t{1} << (number - 1); }

void write_to_wakeup_descriptor(int number) {
    const int descriptor = process.wakeup_descriptor.load();
    const auto byte = static_cast<char>(number);
    if (descriptor < 0 || write(descriptor, &byte, 1) >= 0) return;
    if (errno != EAGAIN || process.warns_when_full.load()) process.wakeup_error = errno;
}

void report_wakeup_error(Context& cx) {
    const int error = process.wakeup_error.exchange(0);
    if (error == 0) return;
    static_cast<void>(raise_os_error(cx, error));
    report_unraisable(cx, none, "Exception ignored when trying to write to the signal wakeup fd");
}

bool is_blocked(int number) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return sigismember(&blocked, number) != 0;
}

void on_signal(int number, siginfo_t* details, void* /*context*/) {
    if (interp::is_nudge(*details) || SignalRoute::send_on(number)) return;
    const int saved = errno;
    process.arrived.fetch_or(bit_for(number));
    write_to_wakeup_descriptor(number);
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

Status print_tasks(Context& cx) {
    const Ref<Str> tasks = TRY(dump_tasks(cx));
    const Ref<Str> lines = TRY(format_str(cx, "{}\n", *tasks));
    return write_to_stderr(cx, *lines);
}

// `function` is empty if the program has never set one.
Status run_handler(Context& cx, int number, Value function) {
    if (function.empty() && number == SIGINT) return raise_with(cx, type_for<KeyboardInterrupt>);
    if (function.empty() && number == SIGQUIT) return print_tasks(cx);
    if (!function.is_object()) return ok;
    ++cx.state<HandlersRun>().count;
    Ref<> frame = none;
    if (cx.frame != nullptr) frame = TRY(frame_object(cx, *cx.frame));
    TRY(call(cx, function, Value::small(number), frame));
    return ok;
}

Status check_number(Context& cx, int number) {
    if (number < 1 || number >= NSIG) return raise<ValueError>(cx, "signal number out of range");
    return ok;
}

Status check_taker(Context& cx, const char* what) {
    if (cx.task == cx.interpreter.state<Handlers>().taker) return ok;
    return raise<ValueError>(cx, "{} only works in main thread of the main interpreter", what);
}

Raised raise_keyboard_interrupt(Context& cx, Value /*number*/, Value /*frame*/) {
    return raise_with(cx, type_for<KeyboardInterrupt>);
}

New<> default_interrupt_handler(Context& cx) { return import_attribute(cx, "_signal", "default_int_handler"); }

New<> get_handler(Context& cx, int number) {
    TRY(check_number(cx, number));
    if (const Value function = cx.interpreter.state<Handlers>().functions[number]; !function.empty()) return function;
    struct sigaction current {};
    sigaction(number, nullptr, &current);
    if (current.sa_handler == SIG_IGN) return ignore;
    if (number == SIGINT) return default_interrupt_handler(cx);
    return default_action;
}

Result<bool> is_own_handler(Context& cx, Value function) {
    if (!function.is_object()) return false;
    const Ref<> standard = TRY(default_interrupt_handler(cx));
    return function != standard;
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
    const bool is_own = TRY(is_own_handler(cx, function));
    if (is_own) {
        process.handled.fetch_or(bit_for(number));
    } else {
        process.handled.fetch_and(~bit_for(number));
    }
    return old;
}

Status raise_signal(Context& cx, int number) {
    TRY(system_call(cx, [&] { return ::raise(number); }));
    return run_signal_handlers(cx);
}

New<> describe_signal(Context& cx, int number) {
    TRY(check_number(cx, number));
    if (number >= SIGRTMIN) return format_str(cx, "Real-time signal {}", number - SIGRTMIN);
    const char* const description = sigdescr_np(number);
    if (description == nullptr) return none;
    return make_str(cx, description);
}

Result<int> set_wakeup_descriptor(Context& cx, int descriptor, bool warns_when_full) {
    TRY(check_taker(cx, "set_wakeup_fd"));
    if (descriptor != -1) {
        const Size flags = TRY(number_from<fcntl>(cx, descriptor, F_GETFL));
        if ((flags & O_NONBLOCK) == 0)
            return raise<ValueError>(cx, "the fd {} must be in non-blocking mode", descriptor);
    }
    process.warns_when_full = warns_when_full;
    return process.wakeup_descriptor.exchange(descriptor);
}

// Waits are Skerry's own, and a signal always interrupts them.
Status set_interrupts(Context& cx, int number, Value /*interrupts*/) { return check_number(cx, number); }

Status wait_for_signal(Context& cx) {
    {
        const SwitchScope switching(cx);
        const int outcome = interp::sleep({*cx.task, interp::distant_future, accepted_interrupts(cx)});
        if (outcome != interp::interrupted) return ok;
    }
    return answer_interrupts_at_wait(cx);
}

Raised raise_timer_error(Context& cx, int number) {
    const Ref<Str> description = TRY(make_str(cx, strerrordesc_np(number)));
    const Ref<> error = TRY(call(cx, type_for<TimerError>, Value::small(number), description));
    return raise_object(cx, error);
}

New<> timer_as_pair(Context& cx, const itimerval& timer) {
    return pack(cx, seconds_in(timer.it_value), seconds_in(timer.it_interval));
}

bool fits_timer(double seconds) {
    constexpr double longest = 1e15;
    return seconds >= 0 && seconds < longest;
}

// Rounds up, since a time of zero would stop the timer. The scale keeps the fraction short of a whole second.
timeval timer_length(double seconds) {
    const double fraction = seconds - __builtin_floor(seconds);
    const double microseconds = __builtin_ceil(fraction * (microseconds_in_second - 1));
    return {static_cast<time_t>(seconds), static_cast<suseconds_t>(microseconds)};
}

New<> set_timer(Context& cx, int which, double first, double interval) {
    if (!fits_timer(first) || !fits_timer(interval)) return raise_timer_error(cx, EINVAL);
    const itimerval wanted{timer_length(interval), timer_length(first)};
    itimerval old{};
    if (setitimer(static_cast<__itimer_which>(which), &wanted, &old) != 0) return raise_timer_error(cx, errno);
    return timer_as_pair(cx, old);
}

New<> get_timer(Context& cx, int which) {
    itimerval current{};
    if (getitimer(static_cast<__itimer_which>(which), &current) != 0) return raise_timer_error(cx, errno);
    return timer_as_pair(cx, current);
}

void interrupt_for_signal(const std::weak_ptr<PythonTask>& taker) {
    if (const std::shared_ptr<PythonTask> task = taker.lock()) task->interrupt(interp::interrupt::signal);
}

// As if the signal had arrived.
Status interrupt_main(Context& cx, int number) {
    TRY(check_number(cx, number));
    if (cx.interpreter.state<Handlers>().taker == nullptr)
        return raise<RuntimeError>(cx, "only the main interpreter takes signals");
    process.arrived.fetch_or(bit_for(number));
    interrupt_for_signal(PythonInterpreter::of(cx).main_task);
    return check_interrupts(cx);
}

void define_constants(ModuleBuilder& module) {
    for (int number = 1; number <= last_named_signal; ++number) {
        // The C library knows SIGIO by its other name, SIGPOLL.
        const char* const abbreviation = number == SIGIO ? "IO" : sigabbrev_np(number);
        module.constant(std::string("SIG").append(abbreviation), number);
    }
    module.constant("SIG_DFL", default_action);
    module.constant("SIG_IGN", ignore);
    SKERRY_CONSTANTS(module, NSIG, SIGCLD, SIGIOT, SIGPOLL, SIGRTMIN, SIGRTMAX, ITIMER_REAL, ITIMER_VIRTUAL,
                     ITIMER_PROF);
}

void define_module(ModuleBuilder& module) {
    define_constants(module);
    module.add_type<TimerError>();
    module.function("getsignal(signalnum, /)", get_handler);
    module.function("signal(signalnum, handler, /)", set_handler);
    module.function("default_int_handler(signalnum, frame, /)", raise_keyboard_interrupt);
    module.function("raise_signal(signalnum, /)", raise_signal);
    module.function("strsignal(signalnum, /)", describe_signal);
    module.function("set_wakeup_fd(fd, /, *, warn_on_full_buffer=True)", set_wakeup_descriptor);
    module.function("siginterrupt(signalnum, flag, /)", set_interrupts);
    module.function("alarm(seconds, /)", [](Context&, unsigned seconds) { return alarm(seconds); });
    module.function("pause()", wait_for_signal);
    module.function("setitimer(which, seconds, interval=0.0, /)", set_timer);
    module.function("getitimer(which, /)", get_timer);
}

void define_in_thread_module(ModuleBuilder& module) { module.function("interrupt_main(signum=2, /)", interrupt_main); }

void define_error(TypeBuilder& type) { type.flags(Type::subclassable); }

const BuiltinType<TimerError, OSError> timer_error_type{"signal.ItimerError", type_for<OSError>, define_error};
const BuiltinModule signal_module{"_signal", define_module};
const BuiltinModule thread_module{"_thread", define_in_thread_module};

}  // namespace

Status run_signal_handlers(Context& cx) {
    const auto& handlers = cx.interpreter.state<Handlers>();
    if (cx.task == handlers.taker) report_wakeup_error(cx);
    for (int number = 1; number < NSIG && cx.task == handlers.taker; ++number) {
        const std::uint64_t bit = bit_for(number);
        if ((process.arrived.load() & bit) == 0) continue;
        const std::uint64_t others = process.arrived.fetch_and(~bit) & ~bit;
        if (others != 0) cx.task->interrupt(interp::interrupt::signal);  // in case this one raises
        const Ref<> function = handlers.functions[number];
        TRY(run_handler(cx, number, function));
    }
    return ok;
}

// The kernel prefers a process's first thread, which in CPython is the one that runs the handlers. So a program counts
// on its handler having run by the time that a signal to itself is sent.
Status signal_process(Context& cx, int process_id, int number) {
    const bool is_taker = cx.task == cx.interpreter.state<Handlers>().taker;
    const bool is_for_caller = is_taker && process_id == getpid() && !is_blocked(number);
    const int result = is_for_caller ? ::raise(number) : kill(process_id, number);
    TRY(check_system_result(cx, result));
    return run_signal_handlers(cx);
}

Status take_signals(Context& cx) {
    cx.interpreter.state<Handlers>().taker = cx.task;
    cx.interpreter.state<SignalHook>().run_handlers = run_signal_handlers;
    interp::Monitor& monitor = cx.interpreter.core->machine.monitor;
    monitor.on_signal([task = PythonInterpreter::of(cx).main_task] { interrupt_for_signal(task); });
    process.monitor = &monitor;
    for (const int number : {SIGPIPE, SIGXFSZ}) leave_signal(number, SIG_IGN);
    interp::allow_nudges();
    for (const int number : {SIGINT, SIGQUIT}) {
        struct sigaction current {};
        sigaction(number, nullptr, &current);
        if (current.sa_handler == SIG_DFL) TRY(effect_of<catch_signal>(cx, number));
        // A signal that the parent process has had ignored stays so, even when interrupt_main() imitates it.
        if (current.sa_handler == SIG_IGN) cx.interpreter.state<Handlers>().functions[number] = ignore;
    }
    return ok;
}

bool has_signal_handlers() { return process.handled.load() != 0; }

}  // namespace skerry::py
