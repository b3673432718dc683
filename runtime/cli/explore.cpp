#include "runtime/cli/explore.hpp"

#include <cstdio>

namespace skerry {
namespace {

struct Output {
    std::FILE* stream;
    std::string text;
};

// As a POSIX shell reads it back.
std::string quoted(const std::string& word) {
    constexpr const char* plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (!word.empty() && word.find_first_not_of(plain) == std::string::npos) return word;
    std::string text = "'";
    for (const char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return text + "'";
}

std::string replay_command(const Invocation& invocation, std::uint64_t seed) {
    const std::vector<std::string>& words = invocation.options.original_argv;
    std::string command = quoted(words.front());
    for (std::size_t index = 1; index < words.size(); ++index) {
        if (index == invocation.explore_begin) command += " --simulate " + std::to_string(seed);
        const bool is_explore = invocation.explore_begin <= index && index < invocation.explore_end;
        if (!is_explore) command += " " + quoted(words[index]);
    }
    return command;
}

int run_quietly(const Runtime& runtime, const Invocation& invocation, std::uint64_t seed,
                std::vector<Output>& outputs) {
    Options options = invocation.options;
    options.on_stdout = [&](std::string_view text) { outputs.push_back({stdout, std::string(text)}); };
    options.on_stderr = [&](std::string_view text) { outputs.push_back({stderr, std::string(text)}); };
    Program program = invocation.program;
    program.seed = seed;
    return runtime.create(options).run(program);
}

void show(const std::vector<Output>& outputs) {
    for (const Output& output : outputs) {
        std::fwrite(output.text.data(), 1, output.text.size(), output.stream);
        std::fflush(output.stream);
    }
}

}  // namespace

int explore(const Runtime& runtime, const Invocation& invocation) {
    for (std::uint64_t seed = 0; seed < invocation.runs_to_explore; ++seed) {
        std::vector<Output> outputs;
        const int status = run_quietly(runtime, invocation, seed, outputs);
        if (status == 0) continue;
        if (status == Program::interrupted) return status;
        show(outputs);
        const char* const verdict = status == Program::stopped ? "passed the time limit" : "failed";
        std::fprintf(stderr, "skerry: seed %lu %s. To replay it:\n    %s\n", seed, verdict,
                     replay_command(invocation, seed).c_str());
        return 1;
    }
    std::fprintf(stderr, "skerry: no failure in %lu runs\n", invocation.runs_to_explore);
    return 0;
}

}  // namespace skerry
