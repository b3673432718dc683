// What each interpreter of a machine has used, kept also for those that have ended.
#pragma once

#include <map>
#include <string>

#include "interp/gil_domain.hpp"

namespace skerry::interp {

struct Usage {
    std::uint64_t interpreter;
    std::string name;
    Gil::Counters gil;
    std::uint64_t tasks;
    std::uint64_t messages_sent;
    std::uint64_t messages_received;
    std::size_t peak_memory;
    std::uint64_t turns;
    std::uint64_t steals;
    std::uint64_t shared_writes;
};

class Ledger {
public:
    // Needs the interpreter's GIL, or that nothing runs in it.
    void note(GilDomain& interpreter);
    // Takes each GIL in turn, so the caller must hold none.
    std::vector<Usage> read(Machine& machine);

private:
    std::mutex mutex_;
    std::map<std::uint64_t, Usage> entries_;
};

}  // namespace skerry::interp
