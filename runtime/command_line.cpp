#include "runtime/command_line.hpp"

#include <getopt.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <filesystem>

#include "runtime/library_path.hpp"

namespace skerry {
namespace {

using Source = Invocation::Source;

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
)";

enum LongOption : int { gil = 256, switch_interval, memory_limit, time_limit };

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
    py::Flags& flags = invocation.configuration.flags;
    const std::optional<double> amount = read_amount(argument, letter == memory_limit);
    if (letter > gil && !amount)
        return complain(
            "skerry: '" + argument +
            (letter == memory_limit ? "' is not a size, such as 64M\n" : "' is not a positive number of seconds\n"));
    switch (letter) {
        case 'c':
        case 'm':
            invocation.source = letter == 'c' ? Source::command : Source::module;
            invocation.subject = argument;
            break;
        case 'h': std::printf("%s%s", usage, help); return 0;
        case 'V': std::puts("Skerry 0.1.0 (Python 3.11)"); return 0;
        case 'i': flags.inspect = true; break;
        case 'u': flags.unbuffered = true; break;
        case 'O': ++flags.optimize; break;
        case 'W': invocation.configuration.warn_options.push_back(argument); break;
        case 'X': invocation.configuration.x_options.push_back(argument); break;
        case 'E': flags.ignore_environment = true; break;
        case 'P': flags.safe_path = true; break;
        case 'I': flags.isolated = flags.ignore_environment = flags.safe_path = flags.no_user_site = true; break;
        case 'B': break;
        case 'S': flags.no_site = true; break;
        case 's': flags.no_user_site = true; break;
        case 'q': flags.quiet = true; break;
        case gil:
            if (argument != "classic" && argument != "responsive")
                return complain("skerry: --gil takes classic or responsive, not '" + argument + "'\n");
            invocation.policy = argument == "classic" ? interp::Gil::Policy::classic : interp::Gil::Policy::responsive;
            break;
        case switch_interval:
            invocation.configuration.switch_interval =
                static_cast<interp::Duration>(amount.value_or(0) * interp::second);
            break;
        case memory_limit: invocation.memory_limit = static_cast<std::size_t>(amount.value_or(0)); break;
        case time_limit:
            invocation.time_limit = static_cast<interp::Duration>(amount.value_or(0) * interp::second);
            break;
        default: return complain("");  // getopt has said what is wrong
    }
    return std::nullopt;
}

std::string first_search_folder(const Invocation& invocation) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (invocation.source == Source::module) return fs::current_path(ignored);
    if (invocation.source != Source::script) return "";
    return fs::is_directory(invocation.subject, ignored)
               ? invocation.subject
               : fs::weakly_canonical(fs::absolute(invocation.subject, ignored), ignored).parent_path().string();
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists yet
void complete_configuration(Invocation& invocation) {
    py::Configuration& configuration = invocation.configuration;
    const auto variable = [&](const char* name) {
        return configuration.flags.ignore_environment ? nullptr : std::getenv(name);
    };
    if (!configuration.flags.safe_path) configuration.path.push_back(first_search_folder(invocation));
    split_into(configuration.path, variable("PYTHONPATH"), ':');
    std::vector<std::string> given = std::exchange(configuration.warn_options, {});
    split_into(configuration.warn_options, variable("PYTHONWARNINGS"), ',');
    configuration.warn_options.insert(configuration.warn_options.end(), given.begin(), given.end());
    add_libraries(configuration);

    using Buffering = py::OutputSink::Buffering;
    const bool unbuffered = configuration.flags.unbuffered ||
                            (variable("PYTHONUNBUFFERED") != nullptr && *variable("PYTHONUNBUFFERED") != '\0');
    configuration.standard_output = std::make_shared<py::OutputSink>(1, unbuffered       ? Buffering::off
                                                                        : isatty(1) != 0 ? Buffering::lines
                                                                                         : Buffering::full);
    configuration.standard_error = std::make_shared<py::OutputSink>(2, Buffering::off);
    configuration.code_cache = py::make_code_cache();
}

}  // namespace

Invocation parse_command_line(std::span<char*> arguments) {
    constexpr option long_options[] = {{"help", no_argument, nullptr, 'h'},
                                       {"version", no_argument, nullptr, 'V'},
                                       {"gil", required_argument, nullptr, gil},
                                       {"switch-interval", required_argument, nullptr, switch_interval},
                                       {"memory-limit", required_argument, nullptr, memory_limit},
                                       {"time-limit", required_argument, nullptr, time_limit},
                                       {}};
    Invocation invocation;
    for (int letter = 0; invocation.source == Source::standard_input &&
                         (letter = getopt_long(static_cast<int>(arguments.size()), arguments.data(),
                                               "+c:m:hViuOW:X:EPIBSsq", long_options, nullptr)) != -1;) {
        invocation.exit_status = apply_option(invocation, letter, optarg != nullptr ? optarg : "");
        if (invocation.exit_status) return invocation;
    }
    std::vector<std::string>& argv = invocation.configuration.argv;
    argv.assign(arguments.begin() + optind, arguments.end());
    if (invocation.source != Source::standard_input) {
        argv.emplace(argv.begin(), invocation.source == Source::command ? "-c" : "-m");
    } else if (argv.empty()) {
        argv.emplace_back();
    } else if (argv[0] != "-") {
        invocation.source = Source::script;
        invocation.subject = argv[0];
    }
    invocation.configuration.original_argv.assign(arguments.begin(), arguments.end());
    complete_configuration(invocation);
    return invocation;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace skerry
