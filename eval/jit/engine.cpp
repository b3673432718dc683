#include "eval/jit/engine.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "eval/jit/builder/builder.hpp"
#include "eval/jit/jit.hpp"
#include "eval/vm/tasks/configuration.hpp"

// Clang's sanitizer would look for a signature before the code.
#ifdef __clang__
#define SKERRY_CALLS_MACHINE_CODE [[clang::no_sanitize("function")]]
#else
#define SKERRY_CALLS_MACHINE_CODE
#endif

namespace skerry::py::jit {
namespace {

// Compiling an instruction takes as long as interpreting it a few thousand times, so nothing is compiled much sooner.
// Till then it is watched in short spells, which see more of its ways than one long spell would.
constexpr std::int32_t runs_before_warm = 5000;
constexpr std::int32_t runs_between_rounds = 500;
constexpr int rounds_before_compiling = 10;
constexpr int rounds_before_recompiling = 2;
constexpr int shortest_round = 150;  // in instructions
constexpr int longest_round = 600;
// Each compilation of the same start puts up with more exits than the last.
constexpr std::uint32_t exits_before_recompiling = 16;
constexpr int most_compilations = 16;

constexpr std::size_t most_instructions = 4000;
// The JIT takes none of an interpreter's last megabyte.
constexpr std::size_t least_room = std::size_t{1} << 20;
constexpr std::ptrdiff_t stack_for_compiling = (SKERRY_SANITIZED ? 192 : 48) << 10;

bool has_room_for(const Context& cx, std::size_t size) { return cx.heap.room() > least_room + size; }

bool has_stack_to_compile(const Context& cx) {
    const auto* const here = static_cast<const char*>(__builtin_frame_address(0));
    return here - static_cast<const char*>(cx.stack_limit) > stack_for_compiling;
}

std::string title_of(const Code& code) { return code.block->qualified_name; }

bool has_delegation(const compile::CodeBlock& block) {
    return std::ranges::count(block.instructions, compile::Op::delegate, &compile::Instruction::op) != 0;
}

Exit place_values(const Snapshot& snapshot) {
    Exit exit{.reason = snapshot.reason, .blamed = snapshot.blamed, .frames = snapshot.frames, .entries = {}};
    exit.entries.reserve(snapshot.entries.size());
    for (const auto& [value, slot, is_owned] : snapshot.entries)
        exit.entries.push_back({value->number, slot, value->location, value->form, is_owned});
    return exit;
}

std::size_t footprint_of(const Exit& exit) {
    return sizeof exit + exit.frames.size() * sizeof(FrameRecipe) + exit.entries.size() * sizeof(Exit::Entry);
}

// The format and the place are those that Linux's `perf` looks for.
void add_to_perf_map(const Unit& unit) {
    const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    std::string name = title_of(unit.profile.code);
    std::ranges::replace(name, '\n', ' ');
    const auto address = reinterpret_cast<std::uintptr_t>(unit.pages.data());
    dprintf(file, "%lx %zx py::%s\n", address, unit.pages.size(), name.c_str());
    close(file);
}

// What follows "name=" in the last such option, which is empty for a bare "name".
std::optional<std::string_view> find_option(const Configuration& configuration, std::string_view name) {
    std::optional<std::string_view> value;
    for (const std::string_view option : configuration.x_options) {
        if (option == name) value = "";
        if (option.starts_with(name) && option.substr(name.size()).starts_with('='))
            value = option.substr(name.size() + 1);
    }
    return value;
}

class Jit final : public Accelerator {
public:
    [[nodiscard]] std::int32_t first_heat(Context& cx) const override {
        return stress_of(configuration_of(cx)) ? 0 : runs_before_warm;
    }

    Advice warm_up(Context& cx, const compile::Instruction& at, std::int32_t& heat) override {
        heat = endless_heat;
        try {
            auto& engine = cx.interpreter.state<Engine>();
            if (engine.commons == nullptr) engine.set_up(cx, commons(), settings_of(configuration_of(cx)));
            if (engine.commons->stubs.gate == 0) return {};
            return engine.warm_up(cx, at, heat);
        } catch (const std::bad_alloc&) {
            heat = endless_heat;
            return {};
        }
    }

    bool observe(Context& cx, const compile::Instruction& at) override {
        try {
            return cx.interpreter.state<Engine>().observe(cx, at);
        } catch (const std::bad_alloc&) {
            return false;
        }
    }

private:
    [[nodiscard]] std::optional<std::string_view> stress_of(const Configuration& configuration) const {
        if (const auto option = find_option(configuration, "jit_stress")) return option;
        if (stress_ == nullptr) return std::nullopt;
        return stress_;
    }

    [[nodiscard]] Settings settings_of(const Configuration& configuration) const {
        const auto log = find_option(configuration, "jit_log");
        const auto stress = stress_of(configuration);
        Settings settings{.logs = log.has_value(),
                          .logs_graphs = log == "graphs",
                          .writes_map = find_option(configuration, "perf").has_value(),
                          .is_eager = stress.has_value()};
        if (stress) std::from_chars(stress->data(), stress->data() + stress->size(), settings.exit_seed);
        return settings;
    }

    std::shared_ptr<Commons> commons() {
        const std::lock_guard lock(mutex_);
        if (commons_ != nullptr) return commons_;
        auto made = std::make_shared<Commons>();
        Stubs offsets;
        const Arena::Pages pages = made->arena.install(generate_stubs(offsets).bytes);
        if (!pages.empty()) {
            const auto base = reinterpret_cast<std::uintptr_t>(pages.data());
            made->stubs = {base + offsets.gate, base + offsets.depart, base + offsets.exit,
                           base + offsets.start_interpreted};
        }
        commons_ = made;
        return made;
    }

    // It stands for -X jit_stress, and reaches the processes that a test starts.
    const char* const stress_ = std::getenv("SKERRY_JIT_STRESS");
    std::mutex mutex_;
    std::shared_ptr<Commons> commons_;
};

}  // namespace

std::shared_ptr<Accelerator> make_accelerator() { return std::make_shared<Jit>(); }

// Profiles.

Profile::Profile(Engine& own_engine, Code& own_code)
    : engine(own_engine),
      code(own_code),
      call_entry(reinterpret_cast<const void*>(engine.commons->stubs.start_interpreted)),
      waits_for_others((code.block->flags & compile::coroutine) != 0 || has_delegation(*code.block)),
      feedback(code.block->instructions.size()) {
    names.in_globals.resize(code.names->size);
    names.in_builtins.resize(code.names->size);
}

Profile::~Profile() {
    for (const Unit& unit : units) engine.commons->arena.release(unit.pages);
}

// The profile may be gone by the time that the machine code has stopped.
SKERRY_CALLS_MACHINE_CODE Departure Profile::run(Context& cx, const void* address, Value value) {
    HeldFinalizers& held = *engine.held;
    const auto gate = reinterpret_cast<Gate>(engine.commons->stubs.gate);
    const Departure departure = gate(&cx, address, value, &held, &cx.breaker);
    if (held.has_any) held.release();
    return departure;
}

const void* Profile::loop_entry(Size instruction) const {
    const auto found = std::ranges::find(starts_, instruction, &Start::instruction);
    return found != starts_.end() ? found->address : nullptr;
}

void Profile::orphan() { engine.bury(*this); }

Start& Profile::start_at(std::int32_t instruction) {
    const auto found = std::ranges::find(starts_, instruction, &Start::instruction);
    return found != starts_.end() ? *found : starts_.emplace_back(Start{.instruction = instruction});
}

const Flow& Profile::flow() {
    if (flow_ == nullptr) flow_ = std::make_unique<Flow>(*code.block);
    return *flow_;
}

void Profile::adopt(Unit& unit) {
    unit.start.address = unit.pages.data();
    if (unit.start.instruction == Start::of_function) {
        code.entry = unit.pages.data();
        call_entry = unit.pages.data();
    }
    for (const auto [instruction, offset] : unit.resumptions)
        code.instructions[instruction].word = reinterpret_cast<std::uintptr_t>(unit.pages.data() + offset);
}

void Profile::retire(Unit& unit) {
    unit.is_retired = true;
    unit.start.address = nullptr;
    if (unit.start.instruction == Start::of_function) {
        code.entry = nullptr;
        call_entry = reinterpret_cast<const void*>(engine.commons->stubs.start_interpreted);
    }
    for (const auto [instruction, offset] : unit.resumptions) {
        std::uint64_t& word = code.instructions[instruction].word;
        if (word == reinterpret_cast<std::uintptr_t>(unit.pages.data() + offset)) word = 0;
    }
}

// The engine.

Engine::~Engine() {
    for (const auto& [serial, profile] : profiles_) {
        for (Unit& unit : profile->units) profile->retire(unit);
        profile->code.profile = nullptr;
    }
    profiles_.clear();
    buried_.clear();
}

void Engine::set_up(Context& cx, std::shared_ptr<Commons> own_commons, const Settings& own_settings) {
    interpreter = &cx.interpreter;
    held = &cx.interpreter.state<HeldFinalizers>();
    settings = own_settings;
    commons = std::move(own_commons);
}

Profile* Engine::profile_of(Context& cx, Code& code) {
    if (code.profile != nullptr) return static_cast<Profile*>(code.profile);
    const std::size_t count = code.block->instructions.size();
    if (code.instructions == nullptr || count > most_instructions || code.register_count > Flow::most_registers)
        return nullptr;
    // Most instructions have no target, and few have more than one.
    const std::size_t size = sizeof(Profile) + count * (sizeof(Feedback) + sizeof(Target));
    if (last_serial_ == INT32_MAX || !has_room_for(cx, size)) return nullptr;
    auto made = std::make_unique<Profile>(*this, code);
    if (!made->charge.add(cx.heap, size)) return nullptr;
    Profile* const profile = made.get();
    // So that burying needs no memory.
    const std::size_t total = profiles_.size() + buried_.size() + 1;
    if (buried_.capacity() < total) buried_.reserve(2 * total);
    profiles_.emplace(last_serial_ + 1, std::move(made));
    ++last_serial_;
    code.serial = last_serial_;
    code.profile = profile;
    return profile;
}

Profile* Engine::find(std::uint32_t serial) const {
    const auto found = profiles_.find(serial);
    return found != profiles_.end() ? found->second.get() : nullptr;
}

void Engine::bury(Profile& profile) noexcept {
    auto entry = profiles_.extract(profile.code.serial);
    if (!profile.units.empty()) buried_.push_back(std::move(entry));
}

bool Engine::observe(Context& cx, const compile::Instruction& at) {
    Code& code = *cx.frame->code;
    if (Profile* const profile = profile_of(cx, code))
        record(cx, *this, at, profile->feedback[&at - code.instructions]);
    --attention_;
    return attention_ > 0;
}

Accelerator::Advice Engine::warm_up(Context& cx, const compile::Instruction& at, std::int32_t& heat) {
    buried_.clear();
    Code& code = *cx.frame->code;
    Profile* const profile = profile_of(cx, code);
    if (profile == nullptr) return {};
    const bool is_loop = &heat != &code.heat;
    Start& start = profile->start_at(is_loop ? static_cast<std::int32_t>(&at - code.instructions) : Start::of_function);
    if (start.compilations == most_compilations) return {};
    const int rounds_wanted = start.compilations == 0 ? rounds_before_compiling : rounds_before_recompiling;
    if (start.rounds < (settings.is_eager ? 1 : rounds_wanted) || !has_stack_to_compile(cx)) {
        ++start.rounds;
        const std::int32_t least_heat = is_loop ? 1 : 0;
        heat = settings.is_eager ? least_heat : runs_between_rounds;
        attention_ = std::clamp(3 * static_cast<int>(profile->feedback.size()), shortest_round, longest_round);
        if (settings.is_eager) attention_ = longest_round;
        return {.wants_to_observe = start.rounds <= 2 * rounds_wanted};
    }
    start.rounds = 0;
    ++start.compilations;
    if (const char* const refusal = compile(cx, *profile, start)) {
        log(code, start.instruction, std::string("not compiled: ") + refusal);
        return {};
    }
    heat = 0;
    return {.address = start.address};
}

const char* Engine::compile(Context& cx, Profile& profile, Start& start) {
    Graph graph;
    if (const char* const refusal = build_graph(profile, start, graph)) return refusal;
    graph.prune();
    if (settings.logs_graphs) log(profile.code, start.instruction, "graph\n" + graph.describe());
    if (const std::string fault = graph.find_fault(); !fault.empty()) {
        log(profile.code, start.instruction, "FAULT " + fault);
        if (settings.is_eager) std::abort();
        return "its graph is faulty";
    }
    Unit& unit = profile.units.emplace_back(profile, start);
    if (const char* const refusal = install(cx, unit, graph)) {
        profile.units.pop_back();
        return refusal;
    }
    profile.names.refresh(cx, *cx.frame);
    profile.adopt(unit);
    if (settings.writes_map) add_to_perf_map(unit);
    if (settings.logs)
        log(profile.code, start.instruction, "compiled, to " + std::to_string(graph.position_count / 2) + " nodes");
    return nullptr;
}

const char* Engine::install(Context& cx, Unit& unit, const Graph& graph) {
    const Allocation allocation(graph, register_file());
    if (allocation.fault() != nullptr) {
        log(unit.profile.code, unit.start.instruction, std::string("FAULT ") + allocation.fault());
        if (settings.is_eager) std::abort();
        return "its graph is faulty";
    }
    if (allocation.is_out_of_room()) return "too many values are live at once";
    MachineCode machine_code = generate_code(graph, allocation, commons->stubs, unit);
    if (machine_code.bytes.empty()) return "it could not be assembled";
    std::size_t size = Arena::rounded(machine_code.bytes.size());
    unit.exits.reserve(machine_code.exits.size());
    for (const Snapshot* snapshot : machine_code.exits)
        size += footprint_of(unit.exits.emplace_back(place_values(*snapshot)));
    if (!has_room_for(cx, size) || !unit.profile.charge.add(cx.heap, size)) return "the memory limit is near";
    unit.resumptions = std::move(machine_code.resumptions);
    unit.pages = commons->arena.install(machine_code.bytes);
    return unit.pages.empty() ? "the system gives no executable memory" : nullptr;
}

void Engine::note_surprise(Context& cx, Unit& unit, Exit& exit) noexcept {
    // Adding a name is no fault of the code's, unless it goes on and on.
    constexpr std::uint32_t patience_with_names = 64;
    constexpr std::uint32_t patience_with_finalizers = 32;
    std::uint32_t patience =
        settings.is_eager ? 1 : exits_before_recompiling << std::min(unit.start.compilations - 1, 8);
    if (exit.reason == ExitReason::stale_names) {
        static_cast<Profile*>(cx.frame->code->profile)->names.refresh(cx, *cx.frame);
        patience *= patience_with_names;
    }
    // The last unit is kept, so that rare exits cannot in the end cost a long-lived program its machine code.
    if (unit.start.compilations == most_compilations) return;
    if (exit.reason == ExitReason::finalizers) {
        patience *= patience_with_finalizers;
    } else {
        attention_ = shortest_round;
    }
    ++exit.count;
    if (unit.is_retired || exit.count < patience) return;
    unit.profile.retire(unit);
    Profile* const blamed = find(exit.blamed.serial);
    if (blamed == nullptr) return;
    Feedback& feedback = blamed->feedback[exit.blamed.instruction];
    if (exit.reason == ExitReason::finalizers) {
        feedback.signs |= Feedback::runs_finalizers;
    } else if (exit.reason != ExitReason::never_ran && feedback.failures < Feedback::most_failures) {
        ++feedback.failures;
    }
    if (!settings.logs) return;
    try {
        const char* const opcode = compile::name_of(blamed->code.block->instructions[exit.blamed.instruction].op);
        log(blamed->code, exit.blamed.instruction,
            std::string("exits at ") + opcode + ": " + jit::name_of(exit.reason));
    } catch (const std::bad_alloc&) {
        // The line is lost.
    }
}

void Engine::log(const Code& code, std::int32_t instruction, const std::string& message) const {
    if (!settings.logs) return;
    const int line = instruction == Start::of_function ? code.first_line : code.line_of(instruction);
    std::fprintf(stderr, "jit: %s, line %d: %s\n", title_of(code).c_str(), line, message.c_str());
}

}  // namespace skerry::py::jit
