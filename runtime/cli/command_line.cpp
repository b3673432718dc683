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
  -b, -bb                    warn where bytes are taken for text; or raise an error
  -O, -OO                    drop asserts; and docstrings too
  -W filter                  add a warnings filter
  -X option                  add to sys._xoptions
  -E                         ignore PYTHONPATH and Python's other variables
  -P                         keep the script's folder off sys.path
  -S                         use no site packages
  -s                         leave out the user's site packages
  -I                         -E, -P and -s
  -q                         show no banner at the prompt
  -B                         accepted; `import` writes no bytecode
  --gil classic|responsive   the policy of the main interpreter and those it starts
  --jit on|off               whether hot code is compiled to machine code
  --switch-interval SECONDS  how long a busy thread may keep the GIL; 0.005
  --carriers COUNT           how many threads run spawned interpreters at one time; one for each core
  --memory-limit SIZE        for the main interpreter, as in 64M or 2G
  --time-limit SECONDS       for the main interpreter
  --trace FILE               record a timeline: .json for Perfetto, or .html to open in a browser
  --simulate SEED            run on a schedule and a clock that depend on the seed alone
  --explore RUNS             simulate that many seeds, and show the first that fails
  --stats                    print a table of what each interpreter did, at exit
)";

// These lie beyond the letters.
enum LongOption : int {
    trace = 256,
    stats,
    gil,
    jit,
    switch_interval,
    memory_limit,
    time_limit,
    carriers,
    simulate,
    explore
};

constexpr int most_carriers = 4096;

constexpr const char* short_options = "+c:m:hVbiuOW:X:EPIBSsq";  // the "+" stops at the script's name
constexpr option long_options[] = {{"help", no_argument, nullptr, 'h'},
                                   {"version", no_argument, nullptr, 'V'},
                                   {"trace", required_argument, nullptr, trace},
                                   {"stats", no_argument, nullptr, stats},
                                   {"gil", required_argument, nullptr, gil},
                                   {"jit", required_argument, nullptr, jit},
                                   {"switch-interval", required_argument, nullptr, switch_interval},
                                   {"memory-limit", required_argument, nullptr, memory_limit},
                                   {"time-limit", required_argument, nullptr, time_limit},
                                   {"carriers", required_argument, nullptr, carriers},
                                   {"simulate", required_argument, nullptr, simulate},
                                   {"explore", required_argument, nullptr, explore},
                                   {}};

// Set if the command line ends here, with nothing to run.
using ExitStatus = std::optional<int>;

// Empty unless the whole text is a positive number, no greater than `most`.
std::optional<double> read_amount(std::string_view text, double most) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
    const bool is_number = error == std::errc() && end == text.end();
    if (is_number && amount > 0 && amount <= most) return amount;
    return std::nullopt;
}

// The bytes that a size's last letter stands for, or 1 if that is no unit.
double unit_of(std::string_view size) {
    constexpr double kibibyte = 1024;
    if (size.ends_with('k') || size.ends_with('K')) return kibibyte;
    if (size.ends_with('m') || size.ends_with('M')) return kibibyte * kibibyte;
    if (size.ends_with('g') || size.ends_with('G')) return kibibyte * kibibyte * kibibyte;
    return 1;
}

void split_into(std::vector<std::string>& parts, std::string_view text, char separator) {
    while (!text.empty()) {
        const std::string_view part = text.substr(0, text.find(separator));
        parts.emplace_back(part);
        text.remove_prefix(std::min(part.size() + 1, text.size()));
    }
}

int complain(const std::string& mistake) {
    std::fprintf(stderr, "%s%sTry `skerry -h' for more information.\n", mistake.c_str(), usage);
    return 2;
}

ExitStatus set_size(std::optional<std::size_t>& target, const std::string& argument) {
    constexpr double most_bytes = 1e18;
    const double unit = unit_of(argument);
    std::string_view number = argument;
    if (unit > 1) number.remove_suffix(1);
    const std::optional<double> units = read_amount(number, most_bytes / unit);
    if (!units) return complain("skerry: '" + argument + "' is not a size, such as 64M\n");
    target = static_cast<std::size_t>(*units * unit);
    return std::nullopt;
}

ExitStatus set_duration(std::chrono::nanoseconds& target, const std::string& argument) {
    constexpr double most_seconds = 1e9;
    const std::optional<double> seconds = read_amount(argument, most_seconds);
    if (!seconds) return complain("skerry: '" + argument + "' is not a positive number of seconds\n");
    target = std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(*seconds));
    return std::nullopt;
}

template <class Integer>
ExitStatus set_count(Integer& target, const std::string& argument, Integer least, Integer most) {
    const char* const last = argument.data() + argument.size();
    const auto [end, error] = std::from_chars(argument.data(), last, target);
    if (error == std::errc() && end == last && target >= least && target <= most) return std::nullopt;
    const std::string range = std::to_string(least) + " to " + std::to_string(most);
    return complain("skerry: '" + argument + "' is not a whole number from " + range + "\n");
}

ExitStatus set_trace(Invocation& invocation, const std::string& file) {
    if (!file.ends_with(".json") && !file.ends_with(".html"))
        return complain("skerry: --trace takes a file that ends in .json or .html, not '" + file + "'\n");
    invocation.runtime.trace = true;
    invocation.trace_file = file;
    return std::nullopt;
}

ExitStatus set_policy(GilPolicy& target, const std::string& name) {
    if (name != "classic" && name != "responsive")
        return complain("skerry: --gil takes classic or responsive, not '" + name + "'\n");
    target = name == "classic" ? GilPolicy::classic : GilPolicy::responsive;
    return std::nullopt;
}

ExitStatus set_jit(Options& options, const std::string& setting) {
    if (setting != "on" && setting != "off") return complain("skerry: --jit takes on or off, not '" + setting + "'\n");
    options.jit = setting == "on";
    return std::nullopt;
}

ExitStatus apply_option(Invocation& invocation, int letter, const std::string& argument) {
    Options& options = invocation.options;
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
        case 'b':
        case 'i':
        case 'u':
        case 'E':
        case 'P':
        case 'B':
        case 'S':
        case 's':
        case 'q': options.letters += static_cast<char>(letter); break;
        case stats: invocation.runtime.statistics = true; break;
        case carriers: return set_count(invocation.runtime.carriers, argument, 1, most_carriers);
        case simulate: return set_count<std::uint64_t>(invocation.program.seed.emplace(), argument, 0, INT64_MAX);
        case explore: return set_count<std::uint64_t>(invocation.runs_to_explore, argument, 1, INT64_MAX);
        case trace: return set_trace(invocation, argument);
        case gil: return set_policy(options.gil, argument);
        case jit: return set_jit(options, argument);
        case switch_interval: return set_duration(options.switch_interval, argument);
        case memory_limit: return set_size(options.memory_limit, argument);
        case time_limit: return set_duration(options.time_limit.emplace(), argument);
        default: return complain("");  // getopt has said what is wrong
    }
    return std::nullopt;
}

// Its count is a word of its own, unless it follows an equals sign.
void note_place_of_explore(Invocation& invocation, std::span<char*> arguments) {
    invocation.explore_end = optind;
    const bool has_two_words = optarg == arguments[optind - 1];
    invocation.explore_begin = invocation.explore_end - (has_two_words ? 2 : 1);
}

ExitStatus check_simulation(const Invocation& invocation) {
    const bool explores = invocation.runs_to_explore > 0;
    const Program& program = invocation.program;
    if (explores && program.seed) return complain("skerry: --explore chooses the seeds, so leave out --simulate\n");
    if (explores && invocation.runtime.trace)
        return complain("skerry: --trace shows one run: find its seed with --explore, and trace --simulate SEED\n");
    if ((explores || program.seed) && (program.source == Source::standard_input || program.prompt_afterwards))
        return complain("skerry: a simulation needs a script, -c or -m, and has no prompt\n");
    return std::nullopt;
}

// What follows -c or -m belongs to the program.
ExitStatus read_options(Invocation& invocation, std::span<char*> arguments) {
    const auto count = static_cast<int>(arguments.size());
    while (invocation.program.source == Source::standard_input) {
        const int letter = getopt_long(count, arguments.data(), short_options, long_options, nullptr);
        if (letter == -1) break;
        const ExitStatus status = apply_option(invocation, letter, optarg != nullptr ? optarg : "");
        if (status) return status;
        if (letter == explore) note_place_of_explore(invocation, arguments);
    }
    return std::nullopt;
}

// `rest` is what follows the options. It makes `sys.argv`, and starts with the script if no option named a program.
void read_program_arguments(Invocation& invocation, std::span<char*> rest) {
    Program& program = invocation.program;
    std::vector<std::string>& argv = invocation.options.argv;
    argv.assign(rest.begin(), rest.end());
    if (program.source != Source::standard_input) {
        argv.emplace(argv.begin(), program.source == Source::command ? "-c" : "-m");
    } else if (argv.empty()) {
        argv.emplace_back();
    } else if (argv[0] != "-") {
        program.source = Source::script;
        program.subject = argv[0];
    }
}

// Its `__main__` is run, so it must be on the path whatever the options.
bool is_folder(const Program& program) {
    std::error_code ignored;
    return program.source == Source::script && std::filesystem::is_directory(program.subject, ignored);
}

std::string first_search_folder(const Program& program) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (program.source == Source::module) return fs::current_path(ignored);
    if (program.source != Source::script) return "";
    if (is_folder(program)) return program.subject;
    const fs::path script = fs::weakly_canonical(fs::absolute(program.subject, ignored), ignored);
    return script.parent_path();
}

bool has_letter(const Options& options, char letter) { return options.letters.find(letter) != std::string::npos; }

// Empty if it is not set, or -E hides it.
std::string_view python_variable(const Options& options, const char* name) {
    if (has_letter(options, 'E')) return {};
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

// The path by which the program was started, with its links, since they lead from a virtual environment. Whoever starts
// a program may call it anything, so this is empty if the name leads to no such path.
std::string find_invoked_path(const std::string& name) {
    const char* const wrapper = std::getenv("PYTHONEXECUTABLE");
    if (wrapper != nullptr && *wrapper != '\0') return wrapper;
    const auto is_this_program = [](const std::filesystem::path& file) {
        std::error_code ignored;
        return access(file.c_str(), X_OK) == 0 && std::filesystem::equivalent(file, "/proc/self/exe", ignored);
    };
    if (name.find('/') != std::string::npos) return is_this_program(name) ? name : "";
    const char* const search_path = std::getenv("PATH");
    std::vector<std::string> folders;
    split_into(folders, search_path != nullptr ? search_path : "", ':');
    for (const std::string& folder : folders) {
        const std::filesystem::path file = std::filesystem::path(folder) / name;
        if (is_this_program(file)) return file;
    }
    return "";
}

// The variables that stand for options. An option that was given prevails.
void read_option_variables(Options& options) {
    const auto variable = [&](const char* name) { return python_variable(options, name); };
    const auto add_x_option = [&](std::string option) {
        options.x_options.insert(options.x_options.begin(), std::move(option));
    };
    if (!variable("PYTHONDEVMODE").empty()) add_x_option("dev");
    if (!variable("PYTHONWARNDEFAULTENCODING").empty()) add_x_option("warn_default_encoding");
    const std::string_view digits = variable("PYTHONINTMAXSTRDIGITS");
    if (!digits.empty()) add_x_option("int_max_str_digits=" + std::string(digits));
    const std::string_view optimize = variable("PYTHONOPTIMIZE");
    if (optimize.empty()) return;
    int level = 1;  // for what is no number
    std::from_chars(optimize.begin(), optimize.end(), level);
    options.optimize = std::max(options.optimize, level);
}

void read_environment(Invocation& invocation) {
    Options& options = invocation.options;
    read_option_variables(options);
    const auto variable = [&](const char* name) { return python_variable(options, name); };
    if (!variable("PYTHONSAFEPATH").empty()) options.letters += 'P';
    if (!variable("PYTHONNOUSERSITE").empty()) options.letters += 's';
    if (!has_letter(options, 'P') || is_folder(invocation.program))
        options.program_folder = first_search_folder(invocation.program);
    split_into(options.search_path, variable("PYTHONPATH"), ':');

    // Those of -W come last, and so prevail.
    const std::vector<std::string> given = std::exchange(options.warning_filters, {});
    split_into(options.warning_filters, variable("PYTHONWARNINGS"), ',');
    options.warning_filters.insert(options.warning_filters.end(), given.begin(), given.end());

    options.io_encoding = variable("PYTHONIOENCODING");
    invocation.runtime.buffer_output = !has_letter(options, 'u') && variable("PYTHONUNBUFFERED").empty();
}

}  // namespace

Invocation parse_command_line(std::span<char*> arguments) {
    Invocation invocation;
    invocation.exit_status = read_options(invocation, arguments);
    if (invocation.exit_status) return invocation;
    read_program_arguments(invocation, arguments.subspan(optind));
    read_environment(invocation);
    invocation.options.original_argv.assign(arguments.begin(), arguments.end());
    invocation.options.site_packages = true;
    invocation.options.executable = find_invoked_path(arguments[0]);
    invocation.program.prompt_afterwards = has_letter(invocation.options, 'i');
    // The program has the process to itself.
    invocation.program.handle_signals = true;
    invocation.runtime.detect_deadlocks = true;
    invocation.exit_status = check_simulation(invocation);
    return invocation;
}

}  // namespace skerry
