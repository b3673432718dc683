#include "eval/compile/disassembler.hpp"

#include "eval/compile/operands.hpp"
#include "eval/syntax/literal_text.hpp"

namespace skerry::compile {
namespace {

constexpr std::size_t line_width = 4;
constexpr std::size_t index_width = 5;
constexpr std::size_t opcode_width = 24;

std::string right_aligned(std::string text, std::size_t width) {
    if (text.size() < width) text.insert(0, width - text.size(), ' ');
    return text;
}

std::string show_literal(const Literal& literal);

std::string show_items(const Literal& collection) {
    std::vector<std::string> items;
    for (const Literal& item : collection.items) items.push_back(show_literal(item));
    if (collection.kind == Literal::Kind::tuple) return syntax::tuple_text(items);
    return "frozenset({" + syntax::joined(items, ", ") + "})";
}

std::string show_literal(const Literal& literal) {
    using Kind = Literal::Kind;
    switch (literal.kind) {
        case Kind::none: return "None";
        case Kind::ellipsis: return "Ellipsis";
        case Kind::boolean: return literal.integer != 0 ? "True" : "False";
        case Kind::integer: return std::to_string(literal.integer);
        case Kind::big_integer: return literal.text;
        case Kind::real: return syntax::float_text(literal.real);
        case Kind::complex:
            return "complex(" + syntax::float_text(literal.real) + ", " + syntax::float_text(literal.imaginary) + ")";
        case Kind::str: return syntax::str_text(literal.text);
        case Kind::bytes: return syntax::bytes_text(literal.text);
        case Kind::tuple:
        case Kind::frozen_set: return show_items(literal);
        case Kind::code: return "<code " + literal.code->qualified_name + ">";
    }
    return {};
}

class Disassembler {
public:
    Disassembler(const CodeBlock& code, const ListingOptions& options) : code_(code), options_(options) {}

    [[nodiscard]] std::string listing() const {
        std::string text;
        const Site* previous = nullptr;
        for (int index = 0; index < size(); index += size_of(code_.instructions[index].op)) {
            const Site& site = code_.sites[index];
            const bool starts_line = previous == nullptr || previous->line != site.line;
            text += right_aligned(starts_line ? line_label(site) : "", line_width);
            text += instruction_line(index);
            previous = &site;
        }
        return text + handlers();
    }

private:
    [[nodiscard]] int size() const { return static_cast<int>(code_.instructions.size()); }

    [[nodiscard]] std::string line_label(const Site& site) const {
        return site.line < 0 ? "-" : std::to_string(std::int64_t{site.line} + options_.line_shift);
    }

    [[nodiscard]] std::string instruction_line(int index) const {
        const Instruction& instruction = code_.instructions[index];
        const bool is_current = options_.current >= index && options_.current < index + size_of(instruction.op);
        std::string text = is_current ? " -->" : "    ";
        text += right_aligned(std::to_string(index), index_width);
        text += "  ";
        std::string opcode = name_of(instruction.op);
        const std::string operands = syntax::joined(operand_texts(index), ", ");
        if (!operands.empty() && opcode.size() < opcode_width) opcode.resize(opcode_width, ' ');
        text += opcode;
        if (!operands.empty()) text += " " + operands;
        if (code_.sites[index].silent) text += "  ; silent";
        if (code_.sites[index].shielded) text += "  ; shielded";
        return text + '\n';
    }

    [[nodiscard]] std::vector<std::string> operand_texts(int index) const {
        const Instruction& instruction = code_.instructions[index];
        std::vector<std::string> texts;
        for (const RegisterUse& use : uses_of(instruction)) {
            if (use.access == Access::count) texts.push_back(std::to_string(use.first));
            if (use.count > 0) texts.push_back(register_range(use));
        }
        add_payload(texts, index);
        if (instruction.has(Instruction::variant)) texts.emplace_back(info_of(instruction.op).variant);
        return texts;
    }

    [[nodiscard]] std::string register_name(int reg) const {
        const bool is_named = reg < std::ssize(code_.variables) && !code_.variables[reg].name.empty();
        return "%" + (is_named ? code_.variables[reg].name : std::to_string(reg));
    }

    [[nodiscard]] std::string register_range(const RegisterUse& use) const {
        std::string text = register_name(use.first);
        if (use.count > 1) text += ".." + register_name(use.end() - 1);
        if (use.access == Access::take) text += '!';
        return text;
    }

    void add_payload(std::vector<std::string>& texts, int index) const {
        constexpr const char* comparisons[] = {"<", "<=", "==", "!=", ">", ">="};
        const Instruction& instruction = code_.instructions[index];
        const std::uint64_t word = instruction.word;
        switch (payload_of(instruction.op)) {
            case Payload::none: return;
            case Payload::number: texts.push_back(std::to_string(word)); break;
            case Payload::comparison: texts.push_back(comparisons[word]); break;
            case Payload::conversion:
                if (word != 0) texts.push_back({'!', static_cast<char>(word)});
                return;
            case Payload::intrinsic: texts.push_back(info_of(static_cast<Intrinsic>(word)).name); break;
            case Payload::branch_and_number:
                texts.push_back(std::to_string(instruction.branch.number));
                texts.push_back(jump_text(index));
                break;
            case Payload::branch: texts.push_back(jump_text(index)); break;
            case Payload::constant: texts.push_back(constant_text(word)); break;
            case Payload::attribute:
            case Payload::global: texts.push_back(name_text(word)); break;
        }
    }

    [[nodiscard]] std::string constant_text(std::size_t index) const {
        return options_.constants.empty() ? show_literal(code_.constants[index]) : options_.constants[index];
    }

    [[nodiscard]] std::string name_text(std::size_t index) const {
        return options_.names.empty() ? code_.names[index].text : options_.names[index];
    }

    [[nodiscard]] std::string jump_text(int index) const {
        const Instruction& instruction = code_.instructions[index];
        std::string text = "to " + std::to_string(index + instruction.branch.offset);
        if (!info_of(instruction.op).has(effect::tests)) return text;
        return text + (instruction.has(Instruction::jumps_if_true) ? " if true" : " if false");
    }

    // One line for each run of instructions that share a handler.
    [[nodiscard]] std::string handlers() const {
        std::string text;
        int end = 0;
        while (end < size()) {
            const int first = end;
            const Site& site = code_.sites[first];
            while (end < size() && code_.sites[end].handler == site.handler) ++end;
            if (site.handler < 0) continue;
            if (text.empty()) text = "Handlers:\n";
            text += "  " + std::to_string(first) + ".." + std::to_string(end - 1);
            text += " to " + std::to_string(site.handler) + ", with " + register_name(site.kept) + '\n';
        }
        return text;
    }

    const CodeBlock& code_;
    const ListingOptions& options_;
};

}  // namespace

std::string disassemble(const CodeBlock& code, const ListingOptions& options) {
    return Disassembler(code, options).listing();
}

}  // namespace skerry::compile
