// The options of the `skerry` program.
#pragma once

#include <optional>
#include <span>

#include "eval/vm/configuration.hpp"
#include "interp/gil.hpp"

namespace skerry {

struct Invocation {
    enum class Source : std::uint8_t { standard_input, script, command, module };

    Source source = Source::standard_input;
    std::string subject;  // the script's path, the command or the module's name
    py::Configuration configuration;
    interp::Gil::Policy policy = interp::Gil::Policy::classic;
    std::optional<std::size_t> memory_limit;
    std::optional<interp::Duration> time_limit;

    // Set where there is nothing to run: help, the version, or a mistake, which has been printed.
    std::optional<int> exit_status;
};

Invocation parse_command_line(std::span<char*> arguments);

}  // namespace skerry
