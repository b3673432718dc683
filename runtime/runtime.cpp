// A Runtime wires a machine, the libraries and the host's modules together, and makes interpreters from them.
#include "skerry/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "eval/jit/jit.hpp"
#include "eval/object/binding/publication.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/strands/carriers.hpp"
#include "modules/system/signal.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/gate.hpp"
#include "runtime/library_path.hpp"
#include "runtime/site_folders.hpp"
#include "runtime/trace/writers.hpp"
#include "skerry/channel.hpp"

namespace skerry {

struct detail::RuntimeState {
    std::shared_ptr<interp::Machine> machine;
    std::shared_ptr<ModuleShelf> modules = std::make_shared<ModuleShelf>();
    py::Configuration common;
};

namespace {

using Buffering = py::OutputSink::Buffering;

// A machine waits for its threads, so one of them that lets go of it last leaves that to another.
void destroy_machine(interp::Machine* machine) {
    if (machine->is_own_thread()) {
        std::thread([machine] { delete machine; }).detach();
    } else {
        delete machine;
    }
}

// A signal's handler may yet end any wait.
void report_deadlock(interp::Machine& machine) {
    if (!py::has_signal_handlers()) py::answer_stall(machine);
}

// A callback may run code that prints. Each round takes stack that nothing else accounts for, so there is a limit.
std::shared_ptr<py::OutputSink> make_sink(const py::PythonInterpreter& owner,
                                          std::function<void(std::string_view)> callback) {
    constexpr int most_nested_calls = 16;
    return std::make_shared<py::OutputSink>([interpreter = &owner, take = std::move(callback)](std::string_view text) {
        if (detail::AwaitedBy::count(interpreter) >= most_nested_calls)
            throw Error("RecursionError", "an output callback keeps causing output");
        const detail::AwaitedBy awaited(interpreter, detail::AwaitedBy::innermost);
        take(text);
    });
}

Buffering buffering_for(const RuntimeOptions& options) {
    if (!options.buffer_output) return Buffering::off;
    return isatty(STDOUT_FILENO) != 0 ? Buffering::lines : Buffering::full;
}

// What -X int_max_str_digits says, or -1.
int digit_limit_in(const Options& options) {
    constexpr std::string_view prefix = "int_max_str_digits=";
    int digits = -1;
    for (const std::string_view option : options.x_options) {
        if (!option.starts_with(prefix)) continue;
        const auto [end, error] = std::from_chars(option.begin() + prefix.size(), option.end(), digits);
        const bool is_number = error == std::errc() && end == option.end();
        const bool is_allowed = digits == 0 || digits >= py::IntDigitLimit::lowest;
        if (!is_number || !is_allowed) throw Error("ValueError", "-X int_max_str_digits must be 0 or at least 640");
    }
    return digits;
}

py::Flags flags_for(const Options& options) {
    const auto has = [&](char letter) { return options.letters.find(letter) != std::string::npos; };
    return {.optimize = options.optimize,
            .max_str_digits = digit_limit_in(options),
            .bytes_warning = static_cast<int>(std::ranges::count(options.letters, 'b')),
            .dev_mode = std::ranges::count(options.x_options, "dev") > 0,
            .inspect = has('i'),
            .quiet = has('q'),
            .isolated = has('I'),
            .ignore_environment = has('E'),
            .no_site = has('S'),
            .no_user_site = has('s'),
            .safe_path = has('P')};
}

void check_limits(const Options& options) {
    const bool has_no_memory = options.memory_limit == std::size_t{0};
    const bool has_no_time = options.time_limit && options.time_limit->count() <= 0;
    if (has_no_memory || has_no_time || options.switch_interval.count() <= 0)
        throw Error("ValueError", "memory_limit, time_limit and switch_interval must be positive");
}

// Short enough to be added to the present time.
interp::Duration bounded(std::chrono::nanoseconds duration) { return std::min(duration.count(), interp::never / 2); }

std::shared_ptr<py::Configuration> configure(const detail::RuntimeState& runtime, const Options& options) {
    auto configuration = std::make_shared<py::Configuration>(runtime.common);
    configuration->argv = options.argv;
    configuration->original_argv = options.original_argv;
    configuration->path.insert(configuration->path.begin(), options.search_path.begin(), options.search_path.end());
    configuration->warn_options = options.warning_filters;
    configuration->x_options = options.x_options;
    configuration->set_io_encoding(options.io_encoding);
    configuration->flags = flags_for(options);
    if (configuration->flags.dev_mode)
        configuration->warn_options.emplace(configuration->warn_options.begin(), "default");
    if (const int level = configuration->flags.bytes_warning; level > 0)
        configuration->warn_options.emplace_back(level > 1 ? "error::BytesWarning" : "default::BytesWarning");
    configuration->switch_interval = bounded(options.switch_interval);
    if (!options.jit.value_or(!options.sandbox)) configuration->accelerator.reset();
    configuration->importer = std::make_shared<detail::HostImporter>(runtime.modules, options.module_loader);
    if (options.site_packages) find_site_packages(*configuration, options);
    return configuration;
}

std::shared_ptr<py::PythonInterpreter> make_interpreter(const detail::RuntimeState& runtime, const Options& options) {
    using Policy = interp::Gil::Policy;
    const std::shared_ptr<py::Configuration> configuration = configure(runtime, options);
    auto made = std::make_shared<py::PythonInterpreter>(*runtime.machine, configuration);
    if (options.on_stdout) configuration->standard_output = make_sink(*made, options.on_stdout);
    if (options.on_stderr) configuration->standard_error = make_sink(*made, options.on_stderr);
    made->name = options.name;
    made->gil.policy = options.gil == GilPolicy::classic ? Policy::classic : Policy::responsive;
    made->gil.set_interval(configuration->switch_interval);
    made->heap.set_limit(std::min(options.memory_limit.value_or(SIZE_MAX), interp::Heap::no_limit));
    made->python.sandboxed = options.sandbox;
    runtime.machine->register_interpreter(*made);
    return made;
}

Statistics statistics_from(const interp::Usage& usage) {
    return {.interpreter = usage.interpreter,
            .name = usage.name,
            .cpu_time = Timeout(usage.gil.cpu_time),
            .gil_wait = Timeout(usage.gil.waited),
            .switches = usage.gil.switch_number,
            .forced_switches = usage.gil.forced_switches,
            .tasks = usage.tasks,
            .messages_sent = usage.messages_sent,
            .messages_received = usage.messages_received,
            .peak_memory = usage.peak_memory,
            .turns = usage.turns,
            .steals = usage.steals,
            .shared_writes = usage.shared_writes};
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) : state_(std::make_shared<detail::RuntimeState>()) {
    if (const std::string_view mistake = py::publish_builtins(); !mistake.empty())
        throw Error("SystemError", std::string("cannot define the built-in ").append(mistake));
    state_->machine = {new interp::Machine, destroy_machine};
    interp::Machine& machine = *state_->machine;
    if (!machine.monitor.start()) throw Error("RuntimeError", "can't start new thread");
    if (options.detect_deadlocks) machine.monitor.on_stall([&machine] { report_deadlock(machine); });
    if (options.carriers < 0 || options.carriers > interp::Carriers::most_seats)
        throw Error("ValueError", "carriers must be from 0 to " + std::to_string(interp::Carriers::most_seats));
    machine.carriers().wanted_seats = options.carriers;
    if (options.trace) machine.recorder = std::make_unique<interp::Recorder>();
    if (options.statistics) machine.ledger = std::make_unique<interp::Ledger>();
    py::Configuration& common = state_->common;
    find_libraries(common, options.standard_library);
    common.accelerator = py::jit::make_accelerator();
    common.code_cache = py::make_code_cache();
    common.standard_output = std::make_shared<py::OutputSink>(STDOUT_FILENO, buffering_for(options));
    common.standard_error = std::make_shared<py::OutputSink>(STDERR_FILENO, Buffering::off);
}

detail::RuntimeState& Runtime::state() const {
    if (state_ == nullptr) throw Error("ValueError", "the Runtime has been moved from");
    return *state_;
}

void Runtime::add(const Module& module) const { state().modules->add(module); }

Interpreter Runtime::create(const Options& options) const {
    check_limits(options);
    const std::shared_ptr<py::PythonInterpreter> python = make_interpreter(state(), options);
    const interp::Duration time_limit = bounded(options.time_limit.value_or(Timeout::zero()));
    const auto gate = std::make_shared<detail::Gate>(state_->machine, python, time_limit);
    gate->open();
    // From here on, a failure closes it.
    Interpreter interpreter(gate);
    if (!python->configuration->io_encoding.empty()) gate->enter(py::check_io_encoding);
    return interpreter;
}

void Runtime::write_trace(std::ostream& output, TraceFormat format) const {
    if (state().machine->recorder == nullptr)
        throw Error("ValueError", "the Runtime was made without RuntimeOptions::trace");
    const trace::Timeline timeline = trace::build_timeline(*state_->machine->recorder);
    if (format == TraceFormat::json) {
        trace::write_json(timeline, output);
    } else {
        trace::write_page(timeline, output);
    }
}

std::vector<Statistics> Runtime::statistics() const {
    if (state().machine->ledger == nullptr)
        throw Error("ValueError", "the Runtime was made without RuntimeOptions::statistics");
    std::vector<Statistics> all;
    const auto gather = [&] {
        interp::Machine& machine = *state_->machine;
        for (const interp::Usage& usage : machine.ledger->read(machine)) all.push_back(statistics_from(usage));
    };
    if (py::Context* const caller = detail::InHostCode::caller) {
        py::run_aside(*caller, gather);
    } else {
        gather();
    }
    return all;
}

}  // namespace skerry
