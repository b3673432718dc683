// Makes a program ready to run: checks it, since Python code may hand `_sre.compile` anything, and adds its tables.
#include <vector>

#include "eval/object/core/running_program.hpp"
#include "modules/sre/instructions.hpp"

namespace skerry::py::re {
namespace {

constexpr Size longest_program = Size{1} << 28;
constexpr int deepest_nesting = 1000;
constexpr int deepest_opener = 20;
constexpr std::size_t most_tables = 1000;
constexpr Size table_words = table_size / sizeof(Word);

// Programs nest as the compiler makes them, so each block is checked up to a known end. The functions that check an
// instruction give the place of the next one, or `invalid`.
class Validator {
public:
    Validator(const Word* program, Size groups) : code_(program), groups_(groups) {}

    bool block(Size pc, Size end, int depth) {
        while (pc >= 0 && pc < end && depth < deepest_nesting) pc = instruction(pc, end, depth + 1);
        return pc == end;
    }

    std::vector<Size> tests;  // the places of the instructions that match one character

private:
    static constexpr Size invalid = -1;

    static Size only_if(bool is_valid, Size next) { return is_valid ? next : invalid; }

    [[nodiscard]] Size big_set_member(Size operands, Size end) const {
        if (operands + big_charset_header > end) return invalid;
        const Size bitmaps = code_[operands];
        const std::uint8_t* choices = bitmap_choices(code_ + operands);
        for (Word index = 0; index < bitmap_size; ++index) {
            if (choices[index] >= bitmaps) return invalid;
        }
        return operands + big_charset_header + bitmaps * bitmap_words;
    }

    [[nodiscard]] Size set_member(Size pc, Size end) const {
        const Size operands = pc + 1;
        switch (code_[pc]) {
            case negate: return operands;
            case literal:
            case category: return operands + 1;
            case range:
            case range_ignoring: return operands + 2;
            case charset: return operands + bitmap_words;
            case big_charset: return big_set_member(operands, end);
            default: return invalid;
        }
    }

    [[nodiscard]] bool set(Size pc, Size end) const {
        while (pc != invalid && pc < end - 1) pc = set_member(pc, end);
        return pc == end - 1 && code_[pc] == failure;
    }

    Size instruction(Size pc, Size end, int depth) {
        const Word op = plain(code_[pc]);
        const bool tests_one = op == any || op == any_all || op == in || op == literal || op == not_literal;
        if (tests_one && code_[pc] != literal) tests.push_back(pc);
        if (op == any || op == any_all || op == failure) return pc + 1;
        if (pc + 1 >= end) return invalid;
        const Size operand = code_[pc + 1];
        switch (op) {
            case literal:
            case not_literal:
            case at: return pc + 2;
            case mark: return only_if(operand < 2 * groups_, pc + 2);
            case group_ref: return only_if(operand < groups_, pc + 2);
            case group_exists: return conditional(pc, end, depth);
            default: return skipping_instruction(pc, end, depth);
        }
    }

    Size skipping_instruction(Size pc, Size end, int depth) {
        const Size length = code_[pc + 1];
        const Size next = pc + 1 + length;
        if (next > end || length < 1) return invalid;
        // A block that ends in `success`.
        const auto body = [&](Size offset, Size stop) {
            return pc + offset <= stop && stop < end && code_[stop] == success && block(pc + offset, stop, depth);
        };
        switch (plain(code_[pc])) {
            case info: return only_if(length > shortest_operand, next);
            case in: return only_if(set(pc + 2, next), next);
            case atomic: return only_if(body(2, next - 1), next);
            case look:
            case look_not: return only_if(body(3, next - 1), next);
            case possessive: return only_if(body(repeat_header, next), next + 1);
            case repeat: {
                if (length < most_operand || next >= end) return invalid;
                const bool is_closed = code_[next] == max_until || code_[next] == min_until;
                return only_if(is_closed && block(pc + repeat_header, next, depth), next + 1);
            }
            case repeat_one:
            case min_repeat_one:
            case possessive_one: return only_if(length > repeat_header && body(repeat_header, next - 1), next);
            case branch: return alternatives(pc + 1, end, depth);
            default: return invalid;
        }
    }

    // Each is a skip, a block, and a jump past the zero that follows the last.
    Size alternatives(Size pc, Size end, int depth) {
        Size last = pc;
        while (last < end && code_[last] != 0) last += code_[last];
        if (last >= end) return invalid;
        for (; pc < last; pc += code_[pc]) {
            const Size stop = pc + code_[pc] - 2;
            const bool jumps_out = stop > pc && code_[stop] == jump && stop + 1 + code_[stop + 1] == last + 1;
            if (!jumps_out || !block(pc + 1, stop, depth)) return invalid;
        }
        return last + 1;
    }

    // A group, a skip and a block. If there is a second block, the first ends in a jump over it.
    Size conditional(Size pc, Size end, int depth) {
        if (pc + 2 >= end || code_[pc + 1] >= groups_) return invalid;
        const Size first = pc + 3;
        const Size otherwise = pc + 1 + code_[pc + 2];
        if (otherwise > end) return invalid;
        if (block(first, otherwise, depth)) return otherwise;
        const Size exit = otherwise - 2;
        if (exit < first || code_[exit] != jump) return invalid;
        const Size after = exit + 1 + code_[exit + 1];
        return only_if(after <= end && block(first, exit, depth) && block(otherwise, after, depth), after);
    }

    const Word* code_;
    Size groups_;
};

void mark_accepted(const Word* pc, std::uint8_t* table) {
    for (char32_t c = 0; c < table_size; ++c) {
        if (accepts_untabled(pc, c)) table[c] = 1;
    }
}

// Marks the characters that a match of the code at `pc` can start with. False if that is not plain to see.
bool find_openers(const Word* pc, std::uint8_t* table, int depth) {
    while (*pc == mark || *pc == at) pc += 2;
    if (depth > deepest_opener) return false;
    switch (plain(*pc)) {
        case repeat_one:
        case min_repeat_one:
        case possessive_one:
            if (!find_openers(pc + repeat_header, table, depth + 1)) return false;
            return pc[least_operand] > 0 || find_openers(skip(pc), table, depth + 1);
        case repeat: return pc[least_operand] > 0 && find_openers(pc + repeat_header, table, depth + 1);
        case branch:
            for (const Word* alternative = pc + 1; *alternative != 0; alternative += *alternative) {
                if (!find_openers(alternative + 1, table, depth + 1)) return false;
            }
            return true;
        case literal:
        case not_literal:
        case in: mark_accepted(pc, table); return true;
        default: return false;
    }
}

// A table of zeros, for the instruction at `place` in a program of `size` words.
Result<std::uint8_t*> add_table(Context& cx, Vector<Word>& program, Size size, Size place) {
    program[size + place] = program.size() - place;
    TRY(program.resize(cx, program.size() + table_words));
    return reinterpret_cast<std::uint8_t*>(program.end() - table_words);
}

}  // namespace

Result<bool> prepare(Context& cx, Vector<Word>& program, Size groups) {
    const Size size = program.size();
    if (size == 0 || size > longest_program || program[size - 1] != success) return false;
    Validator validator(program.data(), groups);
    if (!validator.block(0, size - 1, 0)) return false;
    TRY(program.resize(cx, 2 * size));
    TRY(program.push(cx, size));
    return true;
}

Status add_tables(Context& cx, const Vector<Word>& source, Size groups, Vector<Word>& program) {
    const Size size = source.back();
    Validator validator(source.data(), groups);
    validator.block(0, size - 1, 0);  // only to find the tests
    if (validator.tests.size() > most_tables) validator.tests.resize(most_tables);
    TRY(program.append(cx, source.data(), 2 * size));
    for (const Size place : validator.tests) {
        std::uint8_t* table = TRY(add_table(cx, program, size, place));
        mark_accepted(&program[place], table);
    }
    // The table of the opening `info` says where a search may start. It is used only if a match is never empty.
    if (program[0] == info && program[shortest_operand] > 0) {
        std::uint8_t* table = TRY(add_table(cx, program, size, 0));
        if (!find_openers(skip(program.data()), table, 0)) program[size] = 0;
    }
    return program.push(cx, size);
}

}  // namespace skerry::py::re
