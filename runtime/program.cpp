#include "runtime/program.hpp"

#include <unistd.h>

#include <filesystem>
#include <future>
#include <optional>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/environment.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "interp/scheduling/blocked_signals.hpp"
#include "interp/simulation/simulation.hpp"
#include "modules/system/signal.hpp"
#include "runtime/gate.hpp"

namespace skerry::detail {
namespace {

using namespace py;
using Source = Program::Source;

// As in CPython.
constexpr int status_for_missing_script = 2;
constexpr int status_for_failed_flush = 120;
constexpr int status_mask = 0xff;

Status run_text(Context& cx, std::string_view text, bool is_file, Str& filename) {
    const Ref<Code> code = TRY(compile_source(cx, text, is_file, filename));
    TRY(run_in_main(cx, *code));
    return ok;
}

Status run_module(Context& cx, Str& module, bool sets_argv) {
    // A copy that ran as `__main__` would have no adapter, and would print CPython's folders.
    if (module.equals("sysconfig")) {
        const Ref<> print_all = TRY(import_attribute(cx, "sysconfig", "_main"));
        TRY(call(cx, print_all));
        return ok;
    }
    const Ref<> runner = TRY(import_attribute(cx, "runpy", "_run_module_as_main"));
    TRY(call(cx, runner, module, py::Value::boolean(sets_argv)));
    return ok;
}

Raised refuse_script(Context& cx, Str& path, int error) {
    const Ref<Str> complaint =
        TRY(format_str(cx, "skerry: can't open file {}: [Errno {}] {}\n", Repr{path}, error, strerrordesc_np(error)));
    TRY(write_to_stderr(cx, *complaint));
    return raise_with(cx, type_for<SystemExit>, py::Value::small(status_for_missing_script));
}

// Says whether the file was one that can be run.
Result<bool> run_binary_script(Context& cx, Str& path) {
    const Environment* const environment = environment_of(cx);
    const bool has_program_folder = environment != nullptr && environment->layout.has_program_folder;
    const Ref<> run = TRY(import_attribute(cx, "_skerry.binary_script", "run"));
    const Ref<> has_run = TRY(call(cx, run, path, py::Value::boolean(has_program_folder)));
    return is_true(cx, has_run);
}

Status run_script(Context& cx, const std::string& script) {
    std::error_code ignored;
    if (std::filesystem::is_directory(script, ignored)) return run_module(cx, "__main__"_name, false);
    const std::string absolute = std::filesystem::absolute(script, ignored);
    const Ref<Str> path = TRY(decode_file_name(cx, absolute));
    const Ref<py::Bytes> source = TRY(read_any_file(cx, script.c_str()));
    if (source.empty()) return refuse_script(cx, *path, errno);
    const bool is_binary = source->view().find('\0') != std::string_view::npos;
    if (is_binary && TRY(run_binary_script(cx, *path))) return ok;
    TRY(main_module(cx).dict().set(cx, "__file__"_name, path));
    TRY(main_module(cx).dict().set(cx, "__cached__"_name, none));
    const Ref<Code> code = TRY(compile_file(cx, source->view(), *path));
    TRY(run_in_main(cx, *code));
    return ok;
}

Status run_prompt(Context& cx) {
    // It adds `copyright` and its like to the built-ins.
    if (environment_of(cx) != nullptr && !configuration_of(cx).flags.no_site) TRY(import_module(cx, "site"));
    const Ref<> interact = TRY(import_attribute(cx, "_skerry.prompt", "interact"));
    TRY(call(cx, interact));
    return ok;
}

Status run_standard_input(Context& cx) {
    if (isatty(STDIN_FILENO) != 0) return run_prompt(cx);
    const Ref<> text_stream = TRY(find_sys_attribute(cx, "stdin"_name));
    const Ref<> stream = TRY(get_attribute(cx, text_stream.or_none(), "buffer"_name));
    TRY(main_module(cx).dict().set(cx, "__file__"_name, "<stdin>"_name));
    const Ref<> contents = TRY(call_method(cx, stream, "read"_name));
    const auto source = TRY(to_bytes(cx, contents));
    return run_text(cx, source->view(), true, "<stdin>"_name);
}

Status run_source(Context& cx, const Program& program) {
    if (program.handle_signals) TRY(take_signals(cx));
    // Importing it applies the filters.
    if (!configuration_of(cx).warn_options.empty()) TRY(import_module(cx, "warnings"));
    TRY(run_site_code(cx));
    switch (program.source) {
        case Source::script: return run_script(cx, program.subject);
        case Source::command: return run_text(cx, program.subject, false, "<string>"_name);
        case Source::module: {
            const Ref<Str> module = TRY(decode_file_name(cx, program.subject));
            return run_module(cx, *module, true);
        }
        case Source::standard_input: break;
    }
    // The prompt will read it.
    if (program.prompt_afterwards) return ok;
    return run_standard_input(cx);
}

// Reports what was not caught, and gives the exit status.
int conclude(Context& cx, Status outcome) {
    if (!outcome.failed()) return 0;
    const bool interrupted = error_matches(cx, type_for<KeyboardInterrupt>);
    const int code = report_uncaught(cx);
    return interrupted ? Program::interrupted : code & status_mask;
}

class MainTask final : public PythonTask {
public:
    explicit MainTask(Program program) : program_(std::move(program)) { name = "main"; }

    std::promise<int> status;

private:
    void work(Context& cx) override {
        Status outcome = run_source(cx, program_);
        if (program_.seed) outcome = conclude_simulation(cx, outcome);
        int code = conclude(cx, outcome);
        if (program_.prompt_afterwards && !cx.killed) code = conclude(cx, run_prompt(cx));
        const bool has_flushed = end_program(cx);
        if (!has_flushed) code = status_for_failed_flush;
        configuration_of(cx).standard_output->flush();
        if (program_.handle_signals) discard_blocked_signals();
        status.set_value(cx.killed ? Program::stopped : code);
        end_call();
    }

    void starved(interp::Machine& /*machine*/) override {
        if (const std::shared_ptr<PythonInterpreter> home = own_interpreter.lock())
            report_no_memory(*home->configuration);
        status.set_value(1);
        end_call();
    }

    const Program program_;
};

}  // namespace

New<> run_in_main(Context& cx, Code& code) {
    Dict& globals = main_module(cx).dict();
    return evaluate(cx, code, globals, globals);
}

int run_program(Gate& gate, const Program& program, interp::Duration time_limit) {
    const auto task = std::make_shared<MainTask>(program);
    std::future<int> status = task->status.get_future();
    interp::Monitor& monitor = gate.interpreter()->machine.monitor;
    std::optional<interp::Simulation> simulation;
    if (program.seed) simulation.emplace(gate.interpreter()->machine, *program.seed);
    gate.enter([&](Context& cx) -> Status {
        if (!monitor.start()) return raise<RuntimeError>(cx, "can't start new thread");
        const interp::SimulationScope scope(simulation ? &*simulation : nullptr);
        task->begin_call();
        if (!start_main_task(gate.interpreter(), task)) return raise<RuntimeError>(cx, "can't start new thread");
        gate.hand_over();
        return ok;
    });
    interp::Monitor::Alarm alarm;
    if (time_limit != 0)
        alarm = monitor.set_time_limit(interp::now() + time_limit, [task] { task->kill_interpreter(); });
    // The program's threads have inherited this one's mask by now, and take the signals in its place.
    std::optional<interp::BlockedSignals> waiting;
    if (program.handle_signals && !simulation) waiting.emplace();
    const auto see_to_end = [&] {
        if (simulation) simulation->run();
        status.wait();
    };
    if (Context* caller = InHostCode::caller) {
        const BackInPython back;
        run_aside(*caller, see_to_end);
    } else {
        see_to_end();
    }
    const int code = status.get();
    monitor.cancel_alarm(alarm);
    return code;
}

}  // namespace skerry::detail
