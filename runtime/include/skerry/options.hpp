// How a Runtime, an interpreter and a whole program are set up.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skerry {

struct RuntimeOptions {
    // The folder of Python 3.11's library. By default it is SKERRY_STDLIB, or else the one that came with Skerry.
    std::string standard_library{};
    // Raises csp.Deadlock when every task waits. Skerry cannot know what the host's own threads might yet send.
    bool detect_deadlocks = false;
    // Collects what goes to descriptor 1 into blocks, or lines for a terminal, as Python does.
    bool buffer_output = false;
    // These record what Runtime::write_trace and Runtime::statistics report.
    bool trace = false;
    bool statistics = false;
    // How many threads run spawned interpreters at one time. Zero stands for the number of usable cores.
    int carriers = 0;
};

enum class GilPolicy { classic, responsive };

// Every member has an initializer, so that `{.sandbox = true}` draws no warning from GCC.
struct Options {
    std::optional<std::size_t> memory_limit{};             // in bytes
    std::optional<std::chrono::nanoseconds> time_limit{};  // for each call from the host
    bool sandbox = false;

    // Each gets one write at a time, without the GIL. By default the text goes to descriptor 1 or 2.
    std::function<void(std::string_view)> on_stdout{};
    std::function<void(std::string_view)> on_stderr{};
    // Gives the source of the module with this full name, or nothing. It is asked before the search path.
    std::function<std::optional<std::string>(std::string_view)> module_loader{};
    std::vector<std::string> search_path{};  // comes before the standard library
    std::vector<std::string> argv{""};

    GilPolicy gil = GilPolicy::classic;
    std::chrono::nanoseconds switch_interval = std::chrono::milliseconds(5);

    // As on Python's command line.
    int optimize = 0;                            // -O
    std::vector<std::string> warning_filters{};  // -W
    std::vector<std::string> x_options{};        // -X
    std::string letters{};                       // which of b, i, q, I, E, S, s and P sys.flags reports
    std::vector<std::string> original_argv{};
    // Of the standard streams, as in PYTHONIOENCODING: "encoding", "encoding:errors" or ":errors".
    std::string io_encoding{};

    // Adds the site folders to the search path, as Python does unless `letters` has S. The import lines of .pth files,
    // and `sitecustomize`, are run by Interpreter::run. The two fields below have no effect without this.
    bool site_packages = false;
    std::string executable{};                     // name a virtual environment's bin/python to use that environment
    std::optional<std::string> program_folder{};  // goes first on sys.path, but is hidden from that start-up code

    // Whether hot code is compiled to machine code, where Skerry can. By default it is, except in a sandbox.
    std::optional<bool> jit{};

    std::string name = "main";  // in traces, statistics and reports
};

// A whole program, for Interpreter::run.
struct Program {
    enum class Source { standard_input, script, command, module };

    // What `run` gives for a program that ended with KeyboardInterrupt, and for one that was stopped.
    static constexpr int interrupted = -1;
    static constexpr int stopped = -2;

    Source source = Source::standard_input;
    std::string subject{};  // the script's path, the command or the module's name
    bool prompt_afterwards = false;
    bool handle_signals = false;          // installs handlers for SIGINT and SIGQUIT, and ignores SIGPIPE
    std::optional<std::uint64_t> seed{};  // simulates it, on the calling thread, as csp.simulate does a function
};

}  // namespace skerry
