#include "eval/compile/jump_plan.hpp"

#include <algorithm>
#include <optional>

#include "eval/compile/liveness.hpp"
#include "eval/compile/operands.hpp"

namespace skerry::compile {
namespace {

// What a statement or expression keeps in temporaries while its parts run.
struct Holding {
    enum class Kind : std::uint8_t {
        value,  // of use only to the code that made it
        iterator,
        async_iterator,
        exit,
        handled,  // an exception that has been dealt with, and in the next register the one before it
        raised,   // the same, but it may yet be matched or raised again
    };

    [[nodiscard]] bool is_exception() const { return kind == Kind::handled || kind == Kind::raised; }
    [[nodiscard]] bool can_stand_for(const Holding& need) const {
        return kind == need.kind || (kind == Kind::raised && need.kind == Kind::handled);
    }

    Kind kind;
    Register reg;
    std::int32_t origin;  // the instruction that wrote it
};
using Kind = Holding::Kind;
using Holdings = std::vector<Holding>;  // the outermost first

struct Landing {
    std::int32_t index;
    Holdings needs;
};

// A copy whose liveness answers two more questions. A variable is live only if it may be read unchecked, and the
// exception of a handler only if more is to be done with it than to let it go.
CodeBlock copy_for_liveness(const CodeBlock& code) {
    CodeBlock copy = code;
    for (std::size_t index = 0; index < code.instructions.size(); index += size_of(code.instructions[index].op)) {
        Instruction& instruction = copy.instructions[index];
        if (instruction.op == Op::check_bound) instruction.op = Op::load_constant;
        if (instruction.op != Op::leave_handler) continue;
        instruction.op = Op::move;
        instruction.b = instruction.a + 1;
    }
    return copy;
}

std::vector<bool> find_reachable(const CodeBlock& code) {
    std::vector<bool> reached(code.instructions.size());
    std::vector<std::int32_t> pending{0};
    while (!pending.empty()) {
        const std::int32_t index = pending.back();
        pending.pop_back();
        if (reached[index]) continue;
        reached[index] = true;
        const Instruction& instruction = code.instructions[index];
        if (falls_through(instruction)) pending.push_back(index + size_of(instruction.op));
        if (info_of(instruction.op).jumps()) pending.push_back(index + instruction.branch.offset);
        if (code.sites[index].handler >= 0) pending.push_back(code.sites[index].handler);
    }
    return reached;
}

// Where the first line that has code, from `line` on, begins. `finally` and the headers of blocks begin more than once.
std::vector<std::int32_t> find_starts(const CodeBlock& code, std::int32_t line) {
    const std::vector<bool> reached = find_reachable(code);
    std::vector<std::int32_t> starts;
    std::int32_t best_line = INT32_MAX;
    std::int32_t previous_line = -1;
    for (std::int32_t index = code.body_start; index < std::ssize(code.sites); ++index) {
        const Site& site = code.sites[index];
        if (!reached[index] || site.silent) continue;
        // A jump to the header of a loop starts it afresh.
        const bool is_start = site.line != previous_line && code.instructions[index].op != Op::for_next;
        previous_line = site.line;
        if (!is_start || site.line < line || site.line > best_line) continue;
        if (site.line < best_line) starts.clear();
        best_line = site.line;
        starts.push_back(index);
    }
    return starts;
}

// Goes through the code in the order of its text. Temporaries are taken and given back as a stack, so one that is in
// use belongs to the last instruction above that wrote it.
class Survey {
public:
    explicit Survey(const CodeBlock& code)
        : code_(code),
          copy_(copy_for_liveness(code)),
          liveness_(copy_, 0, /*is_traced=*/true),
          origins_(code.register_count, -1) {}

    [[nodiscard]] RegisterSet live_at(std::int32_t index) const { return liveness_.before(index); }

    // What is live at an instruction. A loop's iterator is not, on the way to a `break`, so `is_held` may add such.
    Holdings holdings_at(std::int32_t index, const std::function<bool(Register)>& is_held) {
        move_to(index);
        const RegisterSet live = live_at(index);
        Holdings holdings;
        for (auto reg = static_cast<Register>(code_.variables.size()); reg < code_.register_count; ++reg) {
            Holding holding{kind_of(reg), reg, origins_[reg]};
            if (holding.is_exception()) {
                if (live.contains(reg)) holding.kind = Kind::raised;
                ++reg;
            }
            const bool is_kept_by_block = holding.kind != Kind::value && is_held(holding.reg);
            if (live.contains(reg) || holding.kind == Kind::raised || is_kept_by_block) holdings.push_back(holding);
        }
        return holdings;
    }

private:
    void move_to(std::int32_t index) {
        if (index < position_) {
            position_ = 0;
            std::ranges::fill(origins_, -1);
        }
        while (position_ < index) {
            const Instruction& instruction = code_.instructions[position_];
            for (const RegisterUse& use : uses_of(instruction)) {
                const bool is_written = use.writes() || use.access == Access::receive;
                if (is_written) std::fill_n(origins_.begin() + use.first, use.count, position_);
            }
            // Unwinding has put the exception there.
            if (instruction.op == Op::enter_handler) origins_[instruction.a] = position_;
            // The body of a loop lies above the instruction that writes its item.
            if (instruction.op == Op::jump) {
                const Instruction& advance = code_.instructions[position_ + instruction.branch.offset];
                const bool enters_loop =
                    advance.op == Op::for_next && advance.branch.offset == 1 - instruction.branch.offset;
                if (enters_loop) origins_[advance.a] = position_ + instruction.branch.offset;
            }
            position_ += size_of(instruction.op);
        }
    }

    [[nodiscard]] Kind kind_of(Register reg) const {
        if (origins_[reg] < 0) return Kind::value;
        const Instruction& writer = code_.instructions[origins_[reg]];
        if (writer.a != reg) return Kind::value;
        if (writer.op == Op::iterate) return Kind::iterator;
        if (writer.op == Op::prepare_with) return Kind::exit;
        if (writer.op == Op::enter_handler && origins_[reg + 1] == origins_[reg]) return Kind::handled;
        const bool is_async_iterator =
            writer.op == Op::intrinsic && static_cast<Intrinsic>(writer.word) == Intrinsic::async_iterate;
        return is_async_iterator ? Kind::async_iterator : Kind::value;
    }

    const CodeBlock& code_;
    const CodeBlock copy_;
    const Liveness liveness_;
    std::vector<std::int32_t> origins_;  // for each register, as of `position_`
    std::int32_t position_ = 0;
};

// A block that the jump stays in keeps its own. As in CPython, another block takes over from one of its kind at the
// same depth.
Holdings::const_iterator find_supply(const Holding& need, Holdings::const_iterator first,
                                     Holdings::const_iterator end) {
    const auto is_same = [&](const Holding& held) { return held.reg == need.reg && held.origin == need.origin; };
    const auto is_block = [](const Holding& held) { return held.kind != Kind::value; };
    auto found = std::find_if(first, end, is_same);
    if (found == end) found = std::find_if(first, end, is_block);
    return found != end && found->can_stand_for(need) ? found : end;
}

std::optional<JumpPlan> plan_landing(const Holdings& held, const Landing& landing) {
    JumpPlan plan;
    plan.target = landing.index;
    auto unused = held.begin();
    for (const Holding& need : landing.needs) {
        const auto supply = find_supply(need, unused, held.end());
        if (supply == held.end()) return std::nullopt;
        // Handlers end in order, so one cannot be left while something inside it is kept.
        if (std::any_of(unused, supply, std::mem_fn(&Holding::is_exception))) return std::nullopt;
        plan.kept.push_back({supply->reg, need.reg});
        if (need.is_exception()) plan.kept.push_back({Register(supply->reg + 1), Register(need.reg + 1)});
        unused = supply + 1;
    }
    for (; unused != held.end(); ++unused) {
        if (unused->is_exception()) plan.left_handlers.push_back(unused->reg + 1);
    }
    std::ranges::reverse(plan.left_handlers);
    return plan;
}

const char* explain_refusal(const Landing& landing) {
    const Holding& innermost = landing.needs.back();
    if (innermost.is_exception()) return "can't jump into an 'except' block as there's no exception";
    const bool is_loop = innermost.kind == Kind::iterator || innermost.kind == Kind::async_iterator;
    return is_loop ? "can't jump into the body of a for loop" : "incompatible stacks";
}

// Puts first the copies of a line that lie the way that the jump goes, the nearest first, so that a jump within a
// `finally` stays in its own copy.
void order_by_preference(std::vector<Landing>& landings, std::int32_t source, bool goes_forward) {
    const auto is_behind = [&](const Landing& landing) { return landing.index <= source; };
    const auto ahead = std::ranges::partition_point(landings, is_behind);
    std::reverse(landings.begin(), ahead);
    if (goes_forward) std::rotate(landings.begin(), ahead, landings.end());
}

}  // namespace

std::variant<JumpPlan, std::string> plan_jump(const CodeBlock& code, std::int32_t source, std::int32_t line,
                                              const std::function<bool(Register)>& holds_object) {
    const std::vector<std::int32_t> starts = find_starts(code, line);
    if (starts.empty()) return "line " + std::to_string(line) + " comes after the current code block";
    Survey survey(code);
    const Holdings held = survey.holdings_at(source, holds_object);
    std::vector<Landing> landings;
    for (const std::int32_t start : starts)
        landings.push_back({start, survey.holdings_at(start, [](Register) { return false; })});
    const Landing first = landings.front();
    order_by_preference(landings, source, line > code.sites[source].line);

    // The landing that keeps the most wins, so that a jump within `finally` keeps its exception.
    std::optional<JumpPlan> best;
    for (const Landing& landing : landings) {
        std::optional<JumpPlan> plan = plan_landing(held, landing);
        if (plan && (!best || plan->kept.size() > best->kept.size())) best = std::move(plan);
    }
    if (!best) return explain_refusal(first);
    const RegisterSet live = survey.live_at(best->target);
    for (Register variable = 0; variable < code.variables.size(); ++variable) {
        const bool is_plain = code.variables[variable].kind == Variable::Kind::local;
        if (is_plain && live.contains(variable)) best->assumed_variables.push_back(variable);
    }
    return *best;
}

}  // namespace skerry::compile
