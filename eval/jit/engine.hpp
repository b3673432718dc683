// One interpreter's JIT. It decides what is watched, what is compiled, and what is compiled again. It is an attachment
// of the interpreter, made when something first grows warm.
#pragma once

#include <unordered_map>

#include "eval/jit/profile.hpp"
#include "eval/jit/runtime/helpers.hpp"

namespace skerry::py::jit {

struct Settings {
    bool logs = false;            // -X jit_log
    bool logs_graphs = false;     // -X jit_log=graphs
    bool writes_map = false;      // -X perf
    bool is_eager = false;        // -X jit_stress: compiles after one run
    std::uint64_t exit_seed = 0;  // -X jit_stress=SEED: and also exits at places that this chooses
};

// What the interpreters of a Runtime share.
struct Commons {
    Arena arena;
    Stubs stubs;  // zero if the system gives no executable memory
};

class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine();

    void set_up(Context& cx, std::shared_ptr<Commons> own_commons, const Settings& own_settings);
    Accelerator::Advice warm_up(Context& cx, const compile::Instruction& at, std::int32_t& heat);
    bool observe(Context& cx, const compile::Instruction& at);
    // For an exit that was not meant to be taken, once the frames are whole.
    void note_surprise(Context& cx, Unit& unit, Exit& exit) noexcept;

    // Makes it if need be. Null for code that cannot have one.
    Profile* profile_of(Context& cx, Code& code);
    // Null if that Code has died.
    [[nodiscard]] Profile* find(std::uint32_t serial) const;
    void bury(Profile& profile) noexcept;

    std::shared_ptr<Commons> commons;
    Settings settings;
    ObjectSpace* interpreter = nullptr;
    HeldFinalizers* held = nullptr;
    helper::AttributeCache attributes;
    std::uint32_t stress_clock = 0;

private:
    // Null, or why it could not be done.
    const char* compile(Context& cx, Profile& profile, Start& start);
    const char* install(Context& cx, Unit& unit, const Graph& graph);
    void log(const Code& code, std::int32_t instruction, const std::string& message) const;

    std::unordered_map<std::uint32_t, std::unique_ptr<Profile>> profiles_;  // by serial
    // A Code may die while its own machine code is returning, so that is freed later.
    std::vector<decltype(profiles_)::node_type> buried_;
    std::uint32_t last_serial_ = 0;
    int attention_ = 0;  // how many more instructions to observe
};

}  // namespace skerry::py::jit
