// Where a channel or a lock was made. Reports and traces tell those that have no name apart by this.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace skerry::interp {

struct Origin {
    // Shared by all that an interpreter makes in one file.
    struct Source {
        std::string file;
        std::uint64_t interpreter;
    };

    [[nodiscard]] bool is_known() const { return source != nullptr; }

    std::shared_ptr<const Source> source;
    std::int32_t line = 0;
    std::uint32_t number = 0;  // an interpreter counts what it makes from 1
};

}  // namespace skerry::interp
