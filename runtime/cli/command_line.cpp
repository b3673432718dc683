#include "runtime/cli/command_line.hpp"

#include <getopt.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace skerry {
namespace {

using Source = Program::Source;

constexpr const char* usage = "usage: skerry [options] [script.py | -c code | -m module | -] [args]\n";
constexpr const char* help = R"(
  -c code                    run this code
  -m module                  run this module as a script
  -h, --help                 show this help
  -V, --version              show the version
  -i                         go to the prompt after the program
  -u                         do not buffer the output
  -O, -OO                    drop asserts; and docstrings too
  -W filter                  add a warnings filter
  -X option                  add to sys._xoptions
  -E                         ignore PYTHONPATH and Python's other variables
  -P                         keep the script's folder off sys.path
  -I                         -E and -P
  -B, -S, -s, -q             accepted; Skerry writes no bytecode and has no site packages
  --gil classic|responsive   the policy of the main interpreter and those it starts
  --switch-interval SECONDS  how long a busy thread may keep the GIL; 0.005
  --memory-limit SIZE        for the main interpreter, as in 64M or 2G
  --time-limit SECONDS       for the main interpreter
  --trace FILE               record a timeline: .json for Perfetto, or .html to open in a browser
  --stats                    print a table of what each interpreter did, at exit
)";

enum LongOption : int { trace = 256, stats, gil, switch_interval, memory_limit, time_limit };

// A positive number, times what its suffix stands for, if `sized`.
std::optional<double> read_amount(std::string_view text, bool sized) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
    const std::size_t power =
        sized && end + 1 == text.end() ? std::string_view("kmg").find(static_cast<char>(*end | 0x20)) + 1 : 0;
    amount *= static_cast<double>(std::size_t{1} << 10 * power);
    if (error != std::errc() || (end != text.end() && power == 0) || !(amount > 0) || amount > (sized ? 1e18 : 1e9))
        return std::nullopt;
    return amount;
}

void split_into(std::vector<std::string>& parts, const char* text, char separator) {
    for (std::string_view rest = text != nullptr ? text : ""; !rest.empty();) {
        parts.emplace_back(rest.substr(0, rest.find(separator)));
        rest.remove_prefix(std::min(parts.back().size() + 1, rest.size()));
    }
}

int complain(const std::string& mistake) {
    std::fprintf(stderr, "%s%sTry `skerry -h' for more information.\n", mistake.c_str(), usage);
    return 2;
}

// An exit status, if this is the end.
std::optional<int> apply_option(Invocation& invocation, int letter, const std::string& argument) {
    Options& options = invocation.options;
    const std::optional<double> amount = read_amount(argument, letter == memory_limit);
    if (letter > gil && !amount)
        return complain(
            "skerry: '" + argument +
            (letter == memory_limit ? "' is not a size, such as 64M\n" : "' is not a positive number of seconds\n"));
    const auto duration = std::chrono::ceil<std::chrono::nanoseconds>(
        std::chrono::duration<double>(letter == memory_limit ? 0 : amount.value_or(0)));
    switch (letter) {
        case 'c':
        case 'm':
            invocation.program.source = letter == 'c' ? Source::command : Source::module;
            invocation.program.subject = argument;
            break;
        case 'h': std::printf("%s%s", usage, help); return 0;
        case 'V': std::puts("Skerry 0.1.0 (Python 3.11)"); return 0;
        case 'O': ++options.optimize; break;
        case 'W': options.warning_filters.push_back(argument); break;
        case 'X': options.x_options.push_back(argument); break;
        case 'I': options.letters += "IEPs"; break;
        case 'i':
        case 'u':
        case 'E':
        case 'P':
        case 'B':
        case 'S':
        case 's':
        case 'q': options.letters += static_cast<char>(letter); break;
        case trace:
            if (!argument.ends_with(".json") && !argument.ends_with(".html"))
                return complain("skerry: --trace takes a file that ends in .json or .html, not '" + argument + "'\n");
            invocation.runtime.trace = true;
            invocation.trace_file = argument;
            break;
        case stats: invocation.runtime.statistics = true; break;
        case gil:
            if (argument != "classic" && argument != "responsive")
                return complain("skerry: --gil takes classic or responsive, not '" + argument + "'\n");
            options.gil = argument == "classic" ? GilPolicy::classic : GilPolicy::responsive;
            break;
        case switch_interval: options.switch_interval = duration; break;
        case memory_limit: options.memory_limit = static_cast<std::size_t>(amount.value_or(0)); break;
        case time_limit: options.time_limit = duration; break;
        default: return complain("");  // getopt has said what is wrong
    }
    return std::nullopt;
}

std::string first_search_folder(const Program& program) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (program.source == Source::module) return fs::current_path(ignored);
    if (program.source != Source::script) return "";
    return fs::is_directory(program.subject, ignored)
               ? program.subject
               : fs::weakly_canonical(fs::absolute(program.subject, ignored), ignored).parent_path().string();
}

void complete(Invocation& invocation) {
    Options& options = invocation.options;
    const auto has = [&](char letter) { return options.letters.find(letter) != std::string::npos; };
    const auto variable = [&](const char* name) { return has('E') ? nullptr : std::getenv(name); };
    const auto is_set = [&](const char* name) { return variable(name) != nullptr && *variable(name) != '\0'; };
    if (!has('P') && !is_set("PYTHONSAFEPATH")) options.search_path.push_back(first_search_folder(invocation.program));
    split_into(options.search_path, variable("PYTHONPATH"), ':');
    const std::vector<std::string> given = std::exchange(options.warning_filters, {});
    split_into(options.warning_filters, variable("PYTHONWARNINGS"), ',');
    options.warning_filters.insert(options.warning_filters.end(), given.begin(), given.end());
    if (is_set("PYTHONIOENCODING")) options.io_encoding = variable("PYTHONIOENCODING");
    invocation.runtime.buffer_output = !has('u') && !is_set("PYTHONUNBUFFERED");
    invocation.runtime.detect_deadlocks = invocation.program.handle_signals = true;
    invocation.program.prompt_afterwards = has('i');
}

}  // namespace

Invocation parse_command_line(std::span<char*> arguments) {
    constexpr option long_options[] = {{"help", no_argument, nullptr, 'h'},
                                       {"version", no_argument, nullptr, 'V'},
                                       {"trace", required_argument, nullptr, trace},
                                       {"stats", no_argument, nullptr, stats},
                                       {"gil", required_argument, nullptr, gil},
                                       {"switch-interval", required_argument, nullptr, switch_interval},
                                       {"memory-limit", required_argument, nullptr, memory_limit},
                                       {"time-limit", required_argument, nullptr, time_limit},
                                       {}};
    Invocation invocation;
    Program& program = invocation.program;
    for (int letter = 0; program.source == Source::standard_input &&
                         (letter = getopt_long(static_cast<int>(arguments.size()), arguments.data(),
                                               "+c:m:hViuOW:X:EPIBSsq", long_options, nullptr)) != -1;) {
        invocation.exit_status = apply_option(invocation, letter, optarg != nullptr ? optarg : "");
        if (invocation.exit_status) return invocation;
    }
    std::vector<std::string>& argv = invocation.options.argv;
    argv.assign(arguments.begin() + optind, arguments.end());
    if (program.source != Source::standard_input) {
        argv.emplace(argv.begin(), program.source == Source::command ? "-c" : "-m");
    } else if (argv.empty()) {
        argv.emplace_back();
    } else if (argv[0] != "-") {
        program.source = Source::script;
        program.subject = argv[0];
    }
    invocation.options.original_argv.assign(arguments.begin(), arguments.end());
    complete(invocation);
    return invocation;
}

}  // namespace skerry
