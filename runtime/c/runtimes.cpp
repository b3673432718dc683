// Runtimes, options, and the lives of interpreters.
#include <sstream>

#include "runtime/c/callbacks.hpp"
#include "runtime/c/interpreter.hpp"

struct skerry_runtime {
    skerry::Runtime runtime;
};

struct skerry_options {
    skerry::Options options;
};

namespace skerry::c {
namespace {

const Runtime& runtime_in(const skerry_runtime* handle) { return required(handle, "runtime")->runtime; }
Options& options_in(skerry_options* handle) { return required(handle, "options")->options; }

RuntimeOptions runtime_options(const char* standard_library, unsigned flags) {
    check_flags(flags, SKERRY_DETECT_DEADLOCKS | SKERRY_BUFFER_OUTPUT | SKERRY_TRACE | SKERRY_STATISTICS);
    return {.standard_library = standard_library != nullptr ? standard_library : "",
            .detect_deadlocks = (flags & SKERRY_DETECT_DEADLOCKS) != 0,
            .buffer_output = (flags & SKERRY_BUFFER_OUTPUT) != 0,
            .trace = (flags & SKERRY_TRACE) != 0,
            .statistics = (flags & SKERRY_STATISTICS) != 0};
}

Value::Dict describe(const Statistics& row) {
    using Seconds = std::chrono::duration<double>;
    return {{"interpreter", row.interpreter},
            {"name", row.name},
            {"cpu_time", Seconds(row.cpu_time).count()},
            {"gil_wait", Seconds(row.gil_wait).count()},
            {"switches", row.switches},
            {"forced_switches", row.forced_switches},
            {"tasks", row.tasks},
            {"messages_sent", row.messages_sent},
            {"messages_received", row.messages_received},
            {"peak_memory", row.peak_memory}};
}

}  // namespace
}  // namespace skerry::c

using namespace skerry;
using namespace skerry::c;

const char* skerry_version() { return SKERRY_VERSION; }

// ---- Runtimes

skerry_error* skerry_runtime_new(const char* standard_library, unsigned flags, skerry_runtime** runtime) {
    return attempt([&] {
        skerry_runtime*& place = emptied(runtime, "the place for the runtime");
        Runtime made(runtime_options(standard_library, flags));
        made.add(pointer_module());
        place = new skerry_runtime{std::move(made)};
    });
}

skerry_error* skerry_runtime_add(const skerry_runtime* runtime, const skerry_module* module) {
    return attempt([&] { runtime_in(runtime).add(module_in(module)); });
}

skerry_error* skerry_runtime_trace(const skerry_runtime* runtime, bool as_html, skerry_value** trace) {
    return attempt([&] {
        skerry_value*& place = emptied(trace, "the place for the trace");
        std::ostringstream text;
        text.exceptions(std::ios::badbit);  // or running out of memory would only cut it short
        runtime_in(runtime).write_trace(text, as_html ? TraceFormat::html : TraceFormat::json);
        place = hand_out({std::in_place, std::move(text).str()});
    });
}

skerry_error* skerry_runtime_statistics(const skerry_runtime* runtime, skerry_value** statistics) {
    return attempt([&] {
        skerry_value*& place = emptied(statistics, "the place for the statistics");
        Value::List rows;
        for (const Statistics& row : runtime_in(runtime).statistics()) rows.emplace_back(std::in_place, describe(row));
        place = hand_out({std::in_place, std::move(rows)});
    });
}

void skerry_runtime_free(skerry_runtime* runtime) { delete runtime; }

// ---- Options

skerry_error* skerry_options_new(skerry_options** options) {
    return attempt([&] {
        skerry_options*& place = emptied(options, "the place for the options");
        place = new skerry_options;
    });
}

skerry_error* skerry_options_set_name(skerry_options* options, const char* name) {
    return attempt([&] { options_in(options).name = required(name, "name"); });
}

skerry_error* skerry_options_set_memory_limit(skerry_options* options, size_t bytes) {
    return attempt([&] { options_in(options).memory_limit = bytes; });
}

skerry_error* skerry_options_set_time_limit(skerry_options* options, double seconds) {
    return attempt([&] { options_in(options).time_limit = duration_of(seconds); });
}

skerry_error* skerry_options_set_sandbox(skerry_options* options, bool is_on) {
    return attempt([&] { options_in(options).sandbox = is_on; });
}

skerry_error* skerry_options_set_jit(skerry_options* options, bool is_on) {
    return attempt([&] { options_in(options).jit = is_on; });
}

skerry_error* skerry_options_set_site_packages(skerry_options* options, bool is_on) {
    return attempt([&] { options_in(options).site_packages = is_on; });
}

skerry_error* skerry_options_set_argv(skerry_options* options, const char* const* arguments, size_t count) {
    return attempt([&] {
        std::vector<std::string> argv;
        for (const char* argument : array_of(arguments, count, "arguments"))
            argv.emplace_back(required(argument, "an argument"));
        options_in(options).argv = std::move(argv);
    });
}

skerry_error* skerry_options_add_search_path(skerry_options* options, const char* folder) {
    return attempt([&] { options_in(options).search_path.emplace_back(required(folder, "folder")); });
}

skerry_error* skerry_options_set_stdout(skerry_options* options, skerry_writer writer, void* data,
                                        skerry_release release) {
    HostData taken(data, release);
    return attempt([&] { options_in(options).on_stdout = adapt(writer, taken); });
}

skerry_error* skerry_options_set_stderr(skerry_options* options, skerry_writer writer, void* data,
                                        skerry_release release) {
    HostData taken(data, release);
    return attempt([&] { options_in(options).on_stderr = adapt(writer, taken); });
}

skerry_error* skerry_options_set_loader(skerry_options* options, skerry_loader loader, void* data,
                                        skerry_release release) {
    HostData taken(data, release);
    return attempt([&] { options_in(options).module_loader = adapt(loader, taken); });
}

void skerry_options_free(skerry_options* options) { delete options; }

// ---- Interpreters

skerry_error* skerry_interpreter_new(const skerry_runtime* runtime, const skerry_options* options,
                                     skerry_interpreter** interpreter) {
    return attempt([&] {
        skerry_interpreter*& place = emptied(interpreter, "the place for the interpreter");
        const Runtime& maker = runtime_in(runtime);
        place = new skerry_interpreter{options != nullptr ? maker.create(options->options) : maker.create()};
    });
}

skerry_error* skerry_interpreter_within(const skerry_interpreter* interpreter, double seconds,
                                        skerry_interpreter** limited) {
    return attempt([&] {
        skerry_interpreter*& place = emptied(limited, "the place for the interpreter");
        place = new skerry_interpreter{interpreter_in(interpreter).within(duration_of(seconds))};
    });
}

skerry_error* skerry_interpreter_interrupt(const skerry_interpreter* interpreter) {
    return attempt([&] { interpreter_in(interpreter).interrupt(); });
}

void skerry_interpreter_close(const skerry_interpreter* interpreter) {
    if (interpreter != nullptr) interpreter->python.close();
}

void skerry_interpreter_free(skerry_interpreter* interpreter) { delete interpreter; }
