// All that the JIT keeps for one Code: its feedback, and the units of machine code that were made from it.
#pragma once

#include <list>
#include <memory>

#include "eval/jit/arena.hpp"
#include "eval/jit/back_end.hpp"
#include "eval/jit/builder/flow.hpp"
#include "eval/jit/feedback.hpp"

namespace skerry::py::jit {

class Profile;

// A Snapshot, once its values have their places.
struct Exit {
    struct Entry {
        std::int64_t constant;  // for one that is nowhere
        std::int32_t slot;
        Location location;
        Form form;
        bool is_owned;
    };

    ExitReason reason;
    std::uint32_t count = 0;
    Place blamed;
    std::vector<FrameRecipe> frames;
    std::vector<Entry> entries;
};

// Where a unit may start: at a new frame, or in a loop.
struct Start {
    static constexpr std::int32_t of_function = -1;

    std::int32_t instruction = of_function;  // otherwise that of the loop's jump back
    int rounds = 0;                          // of observation
    int compilations = 0;
    const void* address = nullptr;
};

// The machine code of a function or of one loop. Every guess in it is checked as it runs, so it is never wrong, and a
// frame that is in it may go on there even after it has been retired. It lasts as long as its Code.
class Unit {
public:
    Unit(Profile& own_profile, Start& own_start) : profile(own_profile), start(own_start) {}

    Profile& profile;
    Start& start;
    Arena::Pages pages;
    std::vector<Exit> exits;
    std::vector<MachineCode::Resumption> resumptions;
    bool is_retired = false;
};

// Where the values of a Code's names lie. It holds for as long as the dicts have these versions of their keys.
struct NameSlots {
    static constexpr std::uint64_t no_version = 1;

    // For the namespaces of this frame.
    void refresh(Context& cx, const Frame& frame);

    std::uint64_t globals_version = no_version;
    std::uint64_t builtins_version = no_version;
    Value builtins;
    // By the index of the name, and null where it is absent or hidden.
    std::vector<Value*> in_globals;
    std::vector<Value*> in_builtins;
};

class Profile final : public CodeProfile {
public:
    Profile(Engine& own_engine, Code& own_code);
    Profile(const Profile&) = delete;
    Profile& operator=(const Profile&) = delete;
    ~Profile() override;

    Departure run(Context& cx, const void* address, Value value) override;
    [[nodiscard]] const void* loop_entry(Size instruction) const override;
    void orphan() override;

    Start& start_at(std::int32_t instruction);
    const Flow& flow();
    // Sends frames into the unit from now on, or no longer.
    void adopt(Unit& unit);
    void retire(Unit& unit);

    Engine& engine;
    Code& code;
    const void* call_entry;       // where a compiled call goes: the function's unit, or else a stub
    const bool waits_for_others;  // it is a coroutine, or has a `yield from`
    int failed_inlinings = 0;
    NameSlots names;
    std::vector<Feedback> feedback;  // for each instruction
    std::list<Unit> units;
    interp::Charge charge;

private:
    std::list<Start> starts_;
    std::unique_ptr<Flow> flow_;
};

}  // namespace skerry::py::jit
