// The `skerry` program. It is a host like any other, and uses only the public API.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#if SKERRY_SANITIZED
#include <sanitizer/lsan_interface.h>
#endif

#include "runtime/cli/command_line.hpp"
#include "runtime/cli/explore.hpp"
#include "skerry/runtime.hpp"

namespace skerry {

// Tells runtime/library_path.cpp that this host can serve as sys.executable.
extern const bool is_the_program = true;

namespace {

constexpr int out_of_time = 124;  // as timeout(1) gives
constexpr int signal_base = 128;  // a shell adds the number of the signal to this
constexpr double mebibyte = 1024.0 * 1024.0;

void print_statistics(const Runtime& runtime) {
    std::fputs(
        "interpreter                  cpu s  gil wait s  switches    forced     tasks       sent   received   peak "
        "MiB     turns    steals  shared writes\n",
        stderr);
    for (const Statistics& row : runtime.statistics()) {
        using Seconds = std::chrono::duration<double>;
        std::fprintf(stderr, "%5lu %-18.18s %9.3f %11.3f %9lu %9lu %9lu %10lu %10lu %10.2f %9lu %9lu %14lu\n",
                     row.interpreter, row.name.c_str(), Seconds(row.cpu_time).count(), Seconds(row.gil_wait).count(),
                     row.switches, row.forced_switches, row.tasks, row.messages_sent, row.messages_received,
                     static_cast<double>(row.peak_memory) / mebibyte, row.turns, row.steals, row.shared_writes);
    }
}

int cannot_write(const std::string& path) {
    std::fprintf(stderr, "skerry: cannot write the trace to '%s': %s\n", path.c_str(), std::strerror(errno));
    return 2;
}

// Acts on the two outcomes of a program that are no exit status, and gives one.
int exit_status_for(int status) {
    if (status == Program::stopped) {
        std::fputs("skerry: the program passed its time limit\n", stderr);
        return out_of_time;
    }
    if (status == Program::interrupted) {
        // A shell stops its own script only if the child dies of the signal.
        std::signal(SIGINT, SIG_DFL);
        kill(getpid(), SIGINT);
        return signal_base + SIGINT;
    }
    return status;
}

// Ends the process from within, so that it does not wait for a thread that is stuck in a native call.
int run(const Invocation& invocation) {
    // It is opened first, so that a wrong path does not waste the run.
    std::ofstream trace;
    if (invocation.runtime.trace) {
        trace.open(invocation.trace_file);
        if (!trace) return cannot_write(invocation.trace_file);
    }
    const Runtime runtime(invocation.runtime);
    std::optional<Interpreter> python;
    if (invocation.runs_to_explore == 0) python = runtime.create(invocation.options);
    int status = python ? python->run(invocation.program) : explore(runtime, invocation);
    if (invocation.runtime.statistics) print_statistics(runtime);
    if (invocation.runtime.trace) {
        const TraceFormat format = invocation.trace_file.ends_with(".json") ? TraceFormat::json : TraceFormat::html;
        runtime.write_trace(trace, format);
        trace.flush();
        if (!trace) status = cannot_write(invocation.trace_file);
    }
    const int exit_status = exit_status_for(status);
#if SKERRY_SANITIZED && !SKERRY_THREAD_SANITIZER
    __lsan_do_leak_check();
#endif
    _exit(exit_status);
}

}  // namespace
}  // namespace skerry

#if SKERRY_THREAD_SANITIZER
// A Runtime joins its ended threads when it is destroyed, which this program never does. Nor does it let the others run
// on after its end, as the sanitizer would for a second.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
    return "report_thread_leaks=0:atexit_sleep_ms=0";
}
#endif

int main(int count, char** arguments) {
    const skerry::Invocation invocation = skerry::parse_command_line({arguments, static_cast<std::size_t>(count)});
    if (invocation.exit_status) return *invocation.exit_status;
    try {
        return skerry::run(invocation);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "skerry: %s\n", error.what());
        return 1;
    }
}
