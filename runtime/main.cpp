// The `skerry` program: runs the main interpreter, and ends as CPython would.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <future>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/evaluate.hpp"
#include "eval/vm/import.hpp"
#include "eval/vm/report.hpp"
#include "eval/vm/source.hpp"
#include "eval/vm/tasks.hpp"
#include "interp/machine.hpp"
#include "modules/signals.hpp"
#include "runtime/command_line.hpp"

namespace skerry {
namespace {

using namespace py;
using Source = Invocation::Source;

constexpr int ended_by_interrupt = -1;
constexpr int out_of_time = 124;  // as timeout(1) gives

class Program final : public PythonTask {
public:
    explicit Program(const Invocation& invocation) : invocation_(invocation) { name = "main"; }

    std::promise<int> status;

private:
    static Status run_code(Context& cx, New<Code> code) {
        Dict& globals = main_module(cx).dict();
        TRY(evaluate(cx, *TRY(code), globals, globals));
        return ok;
    }

    static Status run_module(Context& cx, Str& module, bool sets_argv) {
        TRY(call(cx, TRY(import_attribute(cx, "runpy", "_run_module_as_main")), module, Value::boolean(sets_argv)));
        return ok;
    }

    Status run_script(Context& cx) const {
        std::error_code ignored;
        if (std::filesystem::is_directory(invocation_.subject, ignored)) return run_module(cx, "__main__"_name, false);
        const Ref<Str> path =
            TRY(decode_file_name(cx, std::filesystem::absolute(invocation_.subject, ignored).string()));
        const Ref<Bytes> source = TRY(read_file(cx, *path));
        if (source.empty()) {
            const int error = errno;
            TRY(write_to_stderr(cx, *TRY(format_str(cx, "skerry: can't open file {}: [Errno {}] {}\n", Repr{path},
                                                    error, strerrordesc_np(error)))));
            return raise_with(cx, type_for<SystemExit>, Value::small(2));
        }
        TRY(main_module(cx).dict().set(cx, "__file__"_name, path));
        TRY(main_module(cx).dict().set(cx, "__cached__"_name, none));
        return run_code(cx, compile_file(cx, source->view(), *path));
    }

    static Status run_prompt(Context& cx) {
        return call(cx, TRY(import_attribute(cx, "_skerry.prompt", "interact"))).failed() ? Raised{} : ok;
    }

    Status run_program(Context& cx) const {
        TRY(take_signals(cx));
        if (!invocation_.configuration.warn_options.empty()) TRY(import_module(cx, "warnings"));
        switch (invocation_.source) {
            case Source::script: return run_script(cx);
            case Source::module: return run_module(cx, *TRY(decode_file_name(cx, invocation_.subject)), true);
            case Source::command: return run_code(cx, compile_source(cx, invocation_.subject, false, "<string>"_name));
            case Source::standard_input: break;
        }
        if (invocation_.configuration.flags.inspect) return ok;
        if (isatty(0) != 0) return run_prompt(cx);
        const Ref<> stream = TRY(get_attribute(cx, TRY(find_sys_attribute(cx, "stdin"_name)).or_none(), "buffer"_name));
        TRY(main_module(cx).dict().set(cx, "__file__"_name, "<stdin>"_name));
        return run_code(cx, compile_source(cx, TRY(to_bytes(cx, TRY(call_method(cx, stream, "read"_name))))->view(),
                                           true, "<stdin>"_name));
    }

    static int conclude(Context& cx, Status outcome) {
        if (!outcome.failed()) return 0;
        const bool interrupted = error_matches(cx, type_for<KeyboardInterrupt>);
        const int code = report_uncaught(cx);
        return interrupted ? ended_by_interrupt : code;
    }

    void work(Context& cx, Status set_up) override {
        int code = conclude(cx, set_up.failed() ? set_up : run_program(cx));
        if (invocation_.configuration.flags.inspect && !cx.killed) code = conclude(cx, run_prompt(cx));
        if (!end_program(cx)) code = 120;
        status.set_value(cx.killed ? out_of_time : code);
    }

    const Invocation& invocation_;
};

int run(const Invocation& invocation) {
    if (const std::string_view mistake = publish_builtins(); !mistake.empty()) {
        std::fprintf(stderr, "skerry: cannot define the built-in %.*s\n", static_cast<int>(mistake.size()),
                     mistake.data());
        return 1;
    }
    // Never destroyed: the process ends without waiting for a thread that is stuck in a native call.
    interp::Machine& machine = *new interp::Machine;
    const auto isolate = std::make_shared<Isolate>(machine, std::make_shared<Configuration>(invocation.configuration));
    isolate->gil.policy = invocation.policy;
    isolate->gil.set_interval(invocation.configuration.switch_interval);
    isolate->heap.set_limit(invocation.memory_limit.value_or(interp::Heap::no_limit));
    const auto program = std::make_shared<Program>(invocation);
    machine.monitor.on_stall([&machine, program] {
        if (!has_signal_handlers() && any_task_waits_in_csp(machine)) program->interrupt(interp::interrupt::deadlock);
    });
    if (invocation.time_limit)
        machine.monitor.set_alarm(interp::now() + *invocation.time_limit, [isolate] { isolate->kill(); });
    std::future<int> status = program->status.get_future();
    if (!start_interpreter(isolate, program)) {
        std::fputs("skerry: cannot start a thread\n", stderr);
        return 1;
    }
    const int code = status.get();
    invocation.configuration.standard_output->flush();
    if (code == out_of_time && (program->pending() & interp::interrupt::kill) != 0)
        std::fputs("skerry: the program passed its time limit\n", stderr);
    if (code != ended_by_interrupt) return code;
    // A shell stops its own script only if the child dies of the signal.
    std::signal(SIGINT, SIG_DFL);
    kill(getpid(), SIGINT);
    return 128 + SIGINT;
}

}  // namespace
}  // namespace skerry

int main(int count, char** arguments) {
    const skerry::Invocation invocation = skerry::parse_command_line({arguments, static_cast<std::size_t>(count)});
    if (invocation.exit_status) return *invocation.exit_status;
    _exit(skerry::run(invocation));
}
