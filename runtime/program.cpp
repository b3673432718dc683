#include "runtime/program.hpp"

#include <unistd.h>

#include <filesystem>
#include <future>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/system/signal.hpp"
#include "runtime/gate.hpp"

namespace skerry::detail {
namespace {

using namespace py;
using Source = Program::Source;

class MainTask final : public PythonTask {
public:
    explicit MainTask(Program program) : program_(std::move(program)) { name = "main"; }

    std::promise<int> status;

private:
    static Status run_code(Context& cx, New<Code> code) {
        Dict& globals = main_module(cx).dict();
        TRY(evaluate(cx, *TRY(code), globals, globals));
        return ok;
    }

    static Status run_module(Context& cx, Str& module, bool sets_argv) {
        TRY(call(cx, TRY(import_attribute(cx, "runpy", "_run_module_as_main")), module, py::Value::boolean(sets_argv)));
        return ok;
    }

    Status run_script(Context& cx) const {
        std::error_code ignored;
        if (std::filesystem::is_directory(program_.subject, ignored)) return run_module(cx, "__main__"_name, false);
        const Ref<Str> path = TRY(decode_file_name(cx, std::filesystem::absolute(program_.subject, ignored).string()));
        const Ref<py::Bytes> source = TRY(read_any_file(cx, program_.subject.c_str()));
        if (source.empty()) {
            const int error = errno;
            TRY(write_to_stderr(cx, *TRY(format_str(cx, "skerry: can't open file {}: [Errno {}] {}\n", Repr{path},
                                                    error, strerrordesc_np(error)))));
            return raise_with(cx, type_for<SystemExit>, py::Value::small(2));
        }
        TRY(main_module(cx).dict().set(cx, "__file__"_name, path));
        TRY(main_module(cx).dict().set(cx, "__cached__"_name, none));
        return run_code(cx, compile_file(cx, source->view(), *path));
    }

    static Status run_prompt(Context& cx) {
        return call(cx, TRY(import_attribute(cx, "_skerry.prompt", "interact"))).failed() ? Raised{} : ok;
    }

    Status run_source(Context& cx) const {
        if (program_.handle_signals) TRY(take_signals(cx));
        if (!configuration_of(cx).warn_options.empty()) TRY(import_module(cx, "warnings"));
        switch (program_.source) {
            case Source::script: return run_script(cx);
            case Source::module: return run_module(cx, *TRY(decode_file_name(cx, program_.subject)), true);
            case Source::command: return run_code(cx, compile_source(cx, program_.subject, false, "<string>"_name));
            case Source::standard_input: break;
        }
        if (program_.prompt_afterwards) return ok;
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
        return interrupted ? Program::interrupted : code & 0xff;
    }

    void work(Context& cx) override {
        int code = conclude(cx, run_source(cx));
        if (program_.prompt_afterwards && !cx.killed) code = conclude(cx, run_prompt(cx));
        if (!end_program(cx)) code = 120;
        configuration_of(cx).standard_output->flush();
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

int run_program(Gate& gate, const Program& program) {
    const auto task = std::make_shared<MainTask>(program);
    std::future<int> status = task->status.get_future();
    interp::Monitor& monitor = gate.isolate()->machine.monitor;
    gate.enter([&](Context& cx) -> Status {
        task->begin_call();
        if (!start_main_task(gate.isolate(), task)) return raise<RuntimeError>(cx, "can't start new thread");
        gate.hand_over();
        return ok;
    });
    interp::Monitor::Alarm alarm;
    if (gate.time_limit != 0)
        alarm = monitor.set_alarm(interp::now() + gate.time_limit, [task] { task->kill_interpreter(); });
    if (Context* caller = InHostCode::caller) BackInPython(), run_aside(*caller, [&] { status.wait(); });
    const int code = status.get();
    monitor.cancel_alarm(alarm);
    return code;
}

}  // namespace skerry::detail
