// The options of the `skerry` program.
#pragma once

#include <span>

#include "skerry/options.hpp"

namespace skerry {

struct Invocation {
    RuntimeOptions runtime;
    Options options;
    Program program;
    std::string trace_file;
    std::uint64_t runs_to_explore = 0;
    // Which of the words of the command line are --explore and its count.
    std::size_t explore_begin = 0;
    std::size_t explore_end = 0;

    // Set where there is nothing to run: help, the version, or a mistake, which has been printed.
    std::optional<int> exit_status;
};

Invocation parse_command_line(std::span<char*> arguments);

}  // namespace skerry
