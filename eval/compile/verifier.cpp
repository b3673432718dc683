// There are two stages. The checks of form see one instruction at a time: its operands lie within the frame and the
// tables, and it leads only to other instructions. That makes it safe to follow the flow, and to check that no
// temporary is read while empty. A temporary is empty at the start, after an instruction empties it, and above what a
// handler keeps, so it is enough that none is live at those places. Variables are left out: check_bound guards them at
// run time.
#include "eval/compile/verifier.hpp"

#include "eval/compile/liveness.hpp"
#include "eval/compile/operands.hpp"

namespace skerry::compile {
namespace {

class Verifier {
public:
    explicit Verifier(const CodeBlock& code)
        : code_(code),
          size_(static_cast<int>(code.instructions.size())),
          first_temporary_(static_cast<int>(code.variables.size())) {}

    // Throws Flaw.
    void run() {
        require(size_ > 0, "there are no instructions");
        require(code_.sites.size() == code_.instructions.size(), "the sites do not match the instructions");
        require(first_temporary_ <= code_.register_count, "there are more variables than registers");
        find_instructions();
        require(is_instruction(code_.body_start), "the body does not start at an instruction");
        for (index_ = 0; index_ < size_; ++index_) {
            if (is_instruction(index_)) check_form(code_.instructions[index_]);
        }
        check_flow();
    }

private:
    void require(bool holds, const char* complaint) const {
        if (!holds) throw Flaw{index_, complaint};
    }
    [[nodiscard]] bool is_instruction(std::int64_t index) const {
        return index >= 0 && index < size_ && starts_[index] != 0;
    }

    void find_instructions() {
        starts_.resize(size_);
        for (index_ = 0; index_ < size_; index_ += size_of(code_.instructions[index_].op)) {
            const Op op = code_.instructions[index_].op;
            require(static_cast<std::size_t>(op) < opcode_count, "unknown opcode");
            require(info_of(op).origin == OpcodeInfo::Origin::compiler, "only the VM may use this opcode");
            starts_[index_] = 1;
        }
        index_ = -1;
    }

    void check_form(const Instruction& instruction) const {
        check_flags(instruction);
        check_registers(instruction);
        check_payload(instruction);
        check_particulars(instruction);
        if (falls_through(instruction)) require(index_ + size_of(instruction.op) < size_, "runs off the end");
        const Site& site = code_.sites[index_];
        if (site.handler < 0) return;
        require(is_instruction(site.handler), "its handler is not an instruction");
        require(site.kept >= first_temporary_ && site.kept < code_.register_count,
                "its handler's exception is not in a temporary");
    }

    void check_flags(const Instruction& instruction) const {
        const OpcodeInfo& info = info_of(instruction.op);
        int allowed = 0;
        if (info.a.access == Access::read) allowed |= Instruction::consumes_a;
        if (info.b.access == Access::read) allowed |= Instruction::consumes_b;
        if (info.c.access == Access::read) allowed |= Instruction::consumes_c;
        if (info.variant != nullptr) allowed |= Instruction::variant;
        if (info.has(effect::tests)) allowed |= Instruction::jumps_if_true;
        require((instruction.flags & ~allowed) == 0, "has a flag that means nothing for this opcode");
    }

    void check_registers(const Instruction& instruction) const {
        for (const RegisterUse& use : uses_of(instruction)) {
            if (use.count == 0) continue;
            require(use.end() <= code_.register_count, "a register lies outside the frame");
            const bool consumes = use.access == Access::take || use.access == Access::advance;
            require(!consumes || use.first >= first_temporary_, "consumes a variable");
        }
    }

    void check_payload(const Instruction& instruction) const {
        const std::uint64_t word = instruction.word;
        switch (payload_of(instruction.op)) {
            case Payload::none:
            case Payload::number: return;
            case Payload::comparison:
                require(word <= static_cast<std::uint64_t>(RichComparison::greater_equal), "unknown comparison");
                break;
            case Payload::conversion:
                require(word == 0 || word == 's' || word == 'r' || word == 'a', "unknown conversion");
                break;
            case Payload::intrinsic: check_intrinsic(instruction); break;
            case Payload::branch:
            case Payload::branch_and_number: check_branch(instruction); break;
            case Payload::constant: require(word < code_.constants.size(), "no such constant"); break;
            case Payload::attribute:
            case Payload::global: require(word < code_.names.size(), "no such name"); break;
        }
    }

    void check_intrinsic(const Instruction& instruction) const {
        require(instruction.word < intrinsic_count, "unknown intrinsic");
        const IntrinsicInfo& info = info_of(static_cast<Intrinsic>(instruction.word));
        require(instruction.c >= info.least_arguments && instruction.c <= info.most_arguments,
                "the intrinsic has the wrong number of arguments");
    }

    void check_branch(const Instruction& instruction) const {
        const std::int64_t offset = instruction.branch.offset;
        require(is_instruction(index_ + offset), "jumps to no instruction");
        require(offset > 0 || info_of(instruction.op).has(effect::polls), "jumps back without a safe point");
    }

    // What single opcodes need, beyond what the table can say.
    void check_particulars(const Instruction& instruction) const {
        if (info_of(instruction.op).has(effect::suspends)) {
            require((code_.flags & (generator | coroutine | async_generator)) != 0, "suspends a plain function");
        }
        switch (instruction.op) {
            case Op::make_function: check_function(instruction); break;
            case Op::call_keywords: check_keywords(instruction); break;
            case Op::unpack_starred: require(instruction.word < instruction.c, "the star is past the targets"); break;
            case Op::build_dict: require(instruction.c % 2 == 0, "a key has no value"); break;
            case Op::load_closure: require(instruction.c == code_.free_count, "the closure has another size"); break;
            case Op::enter_handler: require(instruction.b == instruction.a + 1, "its registers are no pair"); break;
            case Op::unary:
                require(instruction.c <= static_cast<int>(UnaryArithmetic::invert), "unknown operator");
                break;
            case Op::return_value:
            case Op::return_constant:
                require(instruction.c >= first_temporary_ && instruction.c <= code_.register_count,
                        "releases the wrong number of registers");
                break;
            default: return;
        }
    }

    void check_function(const Instruction& instruction) const {
        const Literal& body = code_.constants[instruction.word];
        require(body.kind == Literal::Kind::code && body.code != nullptr, "the constant is not code");
        const bool has_closure = (instruction.c & with_closure) != 0;
        require(has_closure == (body.code->free_count > 0), "the closure does not match the code");
    }

    void check_keywords(const Instruction& instruction) const {
        const Literal& names = code_.constants[instruction.word];
        require(names.kind == Literal::Kind::tuple && names.items.size() <= instruction.c,
                "the keywords do not match the arguments");
        for (const Literal& name : names.items) require(name.kind == Literal::Kind::str, "a keyword is not a str");
    }

    void check_flow() {
        const Liveness liveness(code_, first_temporary_);
        index_ = 0;
        require(!liveness.before(0).lowest_from(first_temporary_), "a temporary may be read before it is written");
        int checked_handler = -1;
        liveness.for_each([&](int index, const RegisterSet& after) {
            index_ = index;
            check_emptied(liveness, after);
            const Site& site = code_.sites[index];
            if (site.handler < 0 || site.handler == checked_handler) return;
            checked_handler = site.handler;
            require(!liveness.before(site.handler).lowest_from(site.kept + 1),
                    "its handler reads a register that is not kept");
        });
    }

    void check_emptied(const Liveness& liveness, const RegisterSet& after) const {
        constexpr const char* complaint = "empties a temporary that may be read later";
        const auto uses = uses_of(code_.instructions[index_]);
        const RegisterUse& result = uses[0];
        for (const RegisterUse& use : uses) {
            if (use.access == Access::advance) require(!liveness.before(index_ + 1).contains(use.first), complaint);
            if (!use.empties()) continue;
            for (int reg = use.first; reg < use.end(); ++reg) {
                const bool is_refilled = result.writes() && reg >= result.first && reg < result.end();
                require(is_refilled || !after.contains(reg), complaint);
            }
        }
    }

    const CodeBlock& code_;
    const int size_;
    const int first_temporary_;
    std::vector<char> starts_;  // whether each cell is an instruction, and not a cache
    int index_ = -1;
};

}  // namespace

std::optional<Flaw> verify(const CodeBlock& code) {
    try {
        Verifier(code).run();
    } catch (Flaw& flaw) {
        return std::move(flaw);
    }
    return std::nullopt;
}

}  // namespace skerry::compile
