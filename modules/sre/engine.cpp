// All state that a choice may change lives in numbered cells: the marks, and three for each general repeat. A write
// logs the old value on the same stack as the choices, so backtracking undoes it on the way.
#include "modules/sre/engine.hpp"

#include <span>
#include <vector>

#include "eval/object/core/running_program.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py::re {
namespace {

enum Op : Word {
    failure,
    success,
    any,
    any_all,
    look,
    look_not,
    at,
    branch,
    category,
    charset,
    big_charset,
    group_ref,
    group_exists,
    in,
    info,
    jump,
    literal,
    mark,
    max_until,
    min_until,
    not_literal,
    negate,
    range,
    repeat,
    repeat_one,
    subpattern,
    min_repeat_one,
    atomic,
    possessive,
    possessive_one,
    // Then group_ref, in, literal and not_literal, for ASCII, the locale and Unicode in turn, ignoring case.
    first_ignoring,
    range_ignoring = first_ignoring + 12
};

bool is_word(char32_t c, bool wide) {
    return c == '_' || (wide ? unicode::is_alphanumeric(c) : unicode::is_ascii_alphanumeric(c));
}
char32_t folded(Word op, char32_t c) {
    return op < first_ignoring ? c : op < first_ignoring + 8 ? unicode::to_ascii_lower(c) : unicode::to_lower(c);
}
Word plain(Word op) {
    constexpr Word kinds[] = {group_ref, in, literal, not_literal};
    return op < first_ignoring || op >= range_ignoring ? op : kinds[(op - first_ignoring) % 4];
}

bool in_category(Word kind, char32_t c) {
    const bool wide = kind >= 10;
    const Word which = kind == 8 || kind == 9 ? 2 : (wide ? kind - 10 : kind) / 2;
    const bool holds = which == 0   ? (wide ? unicode::is_decimal(c) : unicode::is_ascii_digit(c))
                       : which == 1 ? (wide ? unicode::is_space(c) : unicode::is_ascii_space(c))
                       : which == 2 ? is_word(c, wide)
                       : wide       ? unicode::is_line_break(c)
                                    : c == '\n';
    return holds == (kind % 2 == 0);
}

bool in_set(const Word* set, char32_t c) {
    for (bool wanted = true;;) {
        bool found = false;
        switch (*set++) {
            case failure: return !wanted;
            case negate: wanted = !wanted; break;
            case literal: found = c == *set++; break;
            case category: found = in_category(*set++, c); break;
            case charset:
                found = c < 256 && (set[c / 32] >> c % 32 & 1) != 0;
                set += 8;
                break;
            case big_charset:
                found =
                    c < 0x10000 &&
                    (set[65 + reinterpret_cast<const std::uint8_t*>(set + 1)[c >> 8] * 8 + (c & 255) / 32] >> c % 32 &
                     1) != 0;
                set += 65 + *set * 8;
                break;
            default:
                found = (set[0] <= c && c <= set[1]) ||
                        (set[-1] == range_ignoring && set[0] <= unicode::to_upper(c) && unicode::to_upper(c) <= set[1]);
                set += 2;
        }
        if (found) return wanted;
    }
}

// For the instructions that match one character.
bool works_out_whether_it_accepts(const Word* pc, char32_t c) {
    if (*pc == literal) return c == pc[1];
    if (*pc == in) return in_set(pc + 2, c);
    const bool by_locale = *pc >= first_ignoring + 4 && *pc < first_ignoring + 8;
    switch (plain(*pc)) {
        case any: return c != '\n';
        case any_all: return true;
        case in: return in_set(pc + 2, folded(*pc, c)) || (by_locale && in_set(pc + 2, unicode::to_ascii_upper(c)));
        default: return (folded(*pc, c) == (by_locale ? folded(*pc, pc[1]) : pc[1])) == (plain(*pc) == literal);
    }
}

// A prepared program of N words is followed by N more: for an instruction that matches one character, the distance
// from it to a table of its answers for the first 256. Then come the tables, and last N itself.
constexpr Size table_words = 256 / sizeof(Word);

template <class Char>
class Matcher {
public:
    Matcher(Context& cx, const Vector<Word>& program, const Subject& subject, Vector<Size>& cells)
        : cx_(cx),
          program_(program.data()),
          size_(program.back()),
          text_(static_cast<const Char*>(subject.data)),
          end_(subject.end),
          cells_(cells) {}

    Result<bool> search(Size groups, Size start, Anchor anchor, bool must_advance) {
        last_index_ = 2 * groups + 2;
        current_ = last_index_ + 1;
        whole_ = anchor == Anchor::both;
        const Word* first = *program_ == info ? program_ + 1 + program_[1] : program_;
        const Size last = end_ - (*program_ == info ? program_[3] : 0);
        const bool only_here = anchor != Anchor::none || (*first == at && (first[1] == 0 || first[1] == 2));
        const std::uint8_t* const openers = only_here || *program_ != info ? nullptr : table_of(program_);
        cells_.set_size(0);
        TRY(cells_.reserve(cx_, current_ + 1));
        while (cells_.size() <= current_) cells_.push_reserved(-1);
        for (Size from = start; from <= last; ++from) {
            while (openers != nullptr && from < last && text_[from] < 256 && openers[text_[from]] == 0) ++from;
            forbidden_end_ = must_advance && from == start ? start : -1;
            const Size reached = TRY(run(first, from, true));
            if (reached >= 0) return cells_[0] = from, cells_[1] = reached, true;
            if (only_here) break;
            TRY(check_interrupts(cx_));
        }
        return false;
    }

private:
    [[nodiscard]] SKERRY_INLINE const std::uint8_t* table_of(const Word* pc) const {
        return pc[size_] != 0 ? reinterpret_cast<const std::uint8_t*>(pc + pc[size_]) : nullptr;
    }
    [[nodiscard]] SKERRY_INLINE bool accepts(const Word* pc, char32_t c) const {
        if (*pc == literal) return c == pc[1];
        return c < 256 && pc[size_] != 0 ? table_of(pc)[c] != 0 : works_out_whether_it_accepts(pc, c);
    }
    struct Choice {
        enum Kind : std::uint8_t { undo, drop_cells, resume, next_branch, one_fewer, one_more, lazy_body } kind;
        const Word* pc;
        Size position;  // or the cell's old value
        Size extra;     // the cell, or a limit
    };

    Status set(Size cell, Size value) {
        return stack_.push(cx_, {Choice::undo, nullptr, std::exchange(cells_[cell], value), cell});
    }

    [[nodiscard]] bool is_at(Word place, Size position) const {
        const auto word_at = [&](Size index) {
            return index >= 0 && index < end_ && is_word(text_[index], place >= 10);
        };
        switch (place) {
            case 0:
            case 2: return position == 0;
            case 1: return position == 0 || text_[position - 1] == '\n';
            case 5: return position == end_ || (position == end_ - 1 && text_[position] == '\n');
            case 6: return position == end_ || text_[position] == '\n';
            case 7: return position == end_;
            default:
                return end_ > 0 &&
                       (word_at(position - 1) != word_at(position)) == (place == 3 || place == 8 || place == 10);
        }
    }

    Size run_of(const Word* item, Size position, Word most) const {
        const Size limit = most == unbounded ? end_ : smaller(end_, position + most);
        if (const std::uint8_t* table = table_of(item); table != nullptr && sizeof(Char) == 1) {
            while (position < limit && table[text_[position]] != 0) ++position;
            return position;
        }
        while (position < limit && accepts(item, text_[position])) ++position;
        return position;
    }

    // A repeat's cells: its count, where its last round began, the enclosing repeat's cells, and its instruction.
    Result<const Word*> begin_round(Size position) {
        TRY(check_interrupts(cx_));
        const Size own = cells_[current_];
        TRY(set(own, cells_[own] + 1));
        if (cells_[own] > reinterpret_cast<const Word*>(cells_[own + 3])[2]) TRY(set(own + 1, position));
        return reinterpret_cast<const Word*>(cells_[own + 3]) + 4;
    }

    // Matches a part on its own. Its choices are dropped afterwards, but what it wrote can still be undone.
    Result<Size> run_apart(const Word* pc, Size position) {
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " in a regular expression");
        TRY(check_interrupts(cx_));
        const Size base = stack_.size(), reached = TRY(run(pc, position, false));
        Size kept = base;
        for (Size index = base; index < stack_.size(); ++index) {
            if (stack_[index].kind <= Choice::drop_cells) stack_[kept++] = stack_[index];
        }
        stack_.set_size(kept);
        return reached;
    }

    // One instruction. Gives null for a mismatch.
    SKERRY_INLINE Result<const Word*> step(const Word* pc, Size& position) {
        if (*pc == literal) return position < end_ && text_[position++] == pc[1] ? pc + 2 : nullptr;
        switch (plain(*pc)) {
            case literal:
            case not_literal: return position < end_ && accepts(pc, text_[position++]) ? pc + 2 : nullptr;
            case any:
            case any_all: return position < end_ && accepts(pc, text_[position++]) ? pc + 1 : nullptr;
            case in: return position < end_ && accepts(pc, text_[position++]) ? pc + 1 + pc[1] : nullptr;
            case at: return is_at(pc[1], position) ? pc + 2 : nullptr;
            case info:
            case jump: return pc + 1 + pc[1];
            case mark:
                TRY(set(pc[1] + 2, position));
                if (pc[1] % 2 == 1) TRY(set(last_index_, pc[1] / 2 + 1));
                return pc + 2;
            case branch: return alternative(pc + 1, position);
            case repeat_one:
            case possessive_one: {
                const Size least = position + pc[2];
                position = run_of(pc + 4, position, pc[3]);
                // Giving characters back is no use if what follows is a literal that the item would not have taken.
                const Word* after = pc + 1 + pc[1];
                if (*after == mark) after += 2;
                if (position > least && *pc == repeat_one && (*after != literal || accepts(pc + 4, after[1])))
                    TRY(stack_.push(cx_, {Choice::one_fewer, pc + 1 + pc[1], position, least}));
                return position >= least ? pc + 1 + pc[1] : nullptr;
            }
            case min_repeat_one: {
                const Size start = std::exchange(position, run_of(pc + 4, position, pc[2]));
                if (position < start + pc[2]) return nullptr;
                TRY(stack_.push(
                    cx_, {Choice::one_more, pc, position, pc[3] == unbounded ? end_ : smaller(end_, start + pc[3])}));
                return pc + 1 + pc[1];
            }
            case repeat: {
                const Size own = cells_.size(), fresh[] = {0, -1, cells_[current_], reinterpret_cast<Size>(pc)};
                TRY(cells_.append(cx_, fresh, 4));
                TRY(stack_.push(cx_, {Choice::drop_cells, nullptr, 0, own}));
                TRY(set(current_, own));
                return pc + 1 + pc[1];
            }
            case max_until:
            case min_until: {
                const Size own = cells_[current_];
                const Word* header = reinterpret_cast<const Word*>(cells_[own + 3]);
                if (cells_[own] < header[2]) return begin_round(position);
                const bool may_go_on =
                    (header[3] == unbounded || cells_[own] < header[3]) && cells_[own + 1] != position;
                if (may_go_on)
                    TRY(stack_.push(cx_, {*pc == max_until ? Choice::resume : Choice::lazy_body, pc + 1, position, 0}));
                if (may_go_on && *pc == max_until) return begin_round(position);
                TRY(set(current_, cells_[own + 2]));
                return pc + 1;
            }
            case possessive:
                for (Size count = 0, before = -1;
                     (pc[3] == unbounded || count < pc[3]) && (count < pc[2] || before != position); ++count) {
                    const Size reached = TRY(run_apart(pc + 4, before = position));
                    if (reached < 0) return count < pc[2] ? nullptr : pc + 2 + pc[1];
                    position = reached;
                }
                return pc + 2 + pc[1];
            case atomic: return (position = TRY(run_apart(pc + 2, position))) >= 0 ? pc + 1 + pc[1] : nullptr;
            case look:
            case look_not:
                return (position >= pc[2] && TRY(run_apart(pc + 3, position - pc[2])) >= 0) == (*pc == look)
                           ? pc + 1 + pc[1]
                           : nullptr;
            case group_exists:
                return cells_[2 * pc[1] + 2] >= 0 && cells_[2 * pc[1] + 3] >= cells_[2 * pc[1] + 2] ? pc + 3
                                                                                                    : pc + 1 + pc[2];
            case group_ref: {
                const Size start = cells_[2 * pc[1] + 2], stop = cells_[2 * pc[1] + 3];
                if (start < 0 || stop < start || stop - start > end_ - position) return nullptr;
                for (Size index = start; index < stop; ++index) {
                    if (folded(*pc, text_[index]) != folded(*pc, text_[position++])) return nullptr;
                }
                return pc + 2;
            }
            default: return nullptr;
        }
    }

    Result<const Word*> alternative(const Word* pc, Size position) {
        while (*pc != 0 && (pc[1] == literal || pc[1 + size_] != 0) &&
               (position == end_ || !accepts(pc + 1, text_[position])))
            pc += *pc;
        if (*pc != 0 && pc[*pc] != 0) TRY(stack_.push(cx_, {Choice::next_branch, pc + *pc, position, 0}));
        return *pc != 0 ? pc + 1 : nullptr;
    }

    // Takes up the latest choice. Gives null if that leads nowhere.
    Result<const Word*> take_back(Size& position) {
        Choice choice = stack_.pop();
        if (choice.kind == Choice::undo) cells_[choice.extra] = choice.position;
        if (choice.kind == Choice::drop_cells) cells_.set_size(choice.extra);
        if (choice.kind <= Choice::drop_cells) return nullptr;
        TRY(check_interrupts(cx_));
        position = choice.position;
        if (choice.kind == Choice::next_branch) return alternative(choice.pc, position);
        if (choice.kind == Choice::lazy_body) return begin_round(position);
        if (choice.kind == Choice::resume)
            return set(current_, cells_[cells_[current_] + 2]).failed() ? Result<const Word*>(Raised{}) : choice.pc;
        if (choice.kind == Choice::one_more) {
            if (position >= choice.extra || !accepts(choice.pc + 4, text_[position++])) return nullptr;
            stack_.push_reserved({Choice::one_more, choice.pc, position, choice.extra});
            return choice.pc + 1 + choice.pc[1];
        }
        for (--position; *choice.pc == literal && position > choice.extra && text_[position] != choice.pc[1];)
            --position;
        if (position > choice.extra) stack_.push_reserved({Choice::one_fewer, choice.pc, position, choice.extra});
        return choice.pc;
    }

    // Where the match ends, or -1.
    Result<Size> run(const Word* pc, Size position, bool is_whole_pattern) {
        for (const Size base = stack_.size();;) {
            if (*pc == success && (!is_whole_pattern || (position != forbidden_end_ && (!whole_ || position == end_))))
                return position;
            for (pc = TRY(step(pc, position)); pc == nullptr; pc = TRY(take_back(position))) {
                if (stack_.size() == base) return Size{-1};
            }
        }
    }

    Context& cx_;
    const Word* program_;
    Size size_;
    const Char* text_;
    Size end_;
    Vector<Size>& cells_;
    Vector<Choice> stack_;
    Size last_index_ = 0;
    Size current_ = 0;  // the cell that says which repeat is innermost
    Size forbidden_end_ = -1;
    bool whole_ = false;
};

// Programs nest as the compiler makes them, so each block is checked up to a known end.
class Validator {
public:
    Validator(const Word* program, Size groups) : code_(program), groups_(groups) {}

    mutable std::vector<Size> tests;  // the places of the instructions that match one character

    bool block(Size pc, Size end, int depth) const {
        while (pc >= 0 && pc < end && depth < 1000) pc = instruction(pc, end, depth + 1);
        return pc == end;
    }

private:
    bool set(Size pc, Size end) const {
        while (pc < end - 1) {
            const Word op = code_[pc++];
            const Size blocks = op == big_charset ? code_[pc] : 0;
            for (int index = 0; op == big_charset && index < 256; ++index) {
                if (pc + 65 > end || reinterpret_cast<const std::uint8_t*>(code_ + pc + 1)[index] >= blocks)
                    return false;
            }
            pc += op == negate                          ? 0
                  : op == literal || op == category     ? 1
                  : op == range || op == range_ignoring ? 2
                  : op == charset                       ? 8
                  : op == big_charset                   ? 65 + blocks * 8
                                                        : end;
        }
        return pc == end - 1 && code_[pc] == failure;
    }

    // The next instruction's place, or -1.
    Size instruction(Size pc, Size end, int depth) const {
        const Word op = plain(code_[pc]);
        if (code_[pc] != literal && (op == any || op == any_all || op == in || op == literal || op == not_literal))
            tests.push_back(pc);
        if (op == any || op == any_all || op == failure) return pc + 1;
        if (pc + 1 >= end) return -1;
        const Size operand = code_[pc + 1], next = pc + 1 + operand;
        if (op == literal || op == not_literal || op == at) return pc + 2;
        if (op == mark || op == group_ref) return operand < (op == mark ? 2 * groups_ : groups_) ? pc + 2 : -1;
        if (op == group_exists) return pc + 2 < end && operand < groups_ ? conditional(pc, end, depth) : -1;
        if (next > end || operand < 1) return -1;
        const auto body = [&](Size offset, Size stop) {
            return pc + offset <= stop && stop < end && code_[stop] == success && block(pc + offset, stop, depth);
        };
        switch (op) {
            case info: return operand >= 4 ? next : -1;
            case in: return set(pc + 2, next) ? next : -1;
            case atomic: return body(2, next - 1) ? next : -1;
            case look:
            case look_not: return body(3, next - 1) ? next : -1;
            case possessive: return body(4, next) ? next + 1 : -1;
            case repeat:
                return operand >= 3 && next < end && (code_[next] == max_until || code_[next] == min_until) &&
                               block(pc + 4, next, depth)
                           ? next + 1
                           : -1;
            case repeat_one:
            case min_repeat_one:
            case possessive_one: return operand >= 5 && body(4, next - 1) ? next : -1;
            case branch: return alternatives(pc + 1, end, depth);
            default: return -1;
        }
    }

    Size alternatives(Size pc, Size end, int depth) const {
        Size last = pc;
        while (last < end && code_[last] != 0) last += code_[last];
        for (; last < end && pc < last; pc += code_[pc]) {
            const Size stop = pc + code_[pc] - 2;
            if (stop <= pc || code_[stop] != jump || stop + 1 + code_[stop + 1] != last + 1 ||
                !block(pc + 1, stop, depth))
                return -1;
        }
        return last < end ? last + 1 : -1;
    }

    Size conditional(Size pc, Size end, int depth) const {
        const Size otherwise = pc + 1 + code_[pc + 2];
        if (otherwise > end) return -1;
        if (block(pc + 3, otherwise, depth)) return otherwise;
        const Size after = otherwise - 1 + code_[otherwise - 1];
        return otherwise >= pc + 5 && code_[otherwise - 2] == jump && after <= end &&
                       block(pc + 3, otherwise - 2, depth) && block(otherwise, after, depth)
                   ? after
                   : -1;
    }

    const Word* code_;
    Size groups_;
};

// Marks the characters that a match of the code at `pc` can start with. False if that is not plain to see.
bool find_openers(const Word* pc, std::uint8_t* table, int depth) {
    while (*pc == mark || *pc == at) pc += 2;
    if (depth > 20) return false;
    if (*pc == repeat_one || *pc == min_repeat_one || *pc == possessive_one)
        return find_openers(pc + 4, table, depth + 1) && (pc[2] > 0 || find_openers(pc + 1 + pc[1], table, depth + 1));
    if (*pc == repeat) return pc[2] > 0 && find_openers(pc + 4, table, depth + 1);
    if (*pc == branch) {
        for (++pc; *pc != 0; pc += *pc) {
            if (!find_openers(pc + 1, table, depth + 1)) return false;
        }
        return true;
    }
    if (plain(*pc) != literal && plain(*pc) != in && plain(*pc) != not_literal) return false;
    for (char32_t c = 0; c < 256; ++c) table[c] |= works_out_whether_it_accepts(pc, c) ? 1 : 0;
    return true;
}

}  // namespace

Result<bool> prepare(Context& cx, Vector<Word>& program, Size groups) {
    const Size size = program.size();
    if (size == 0 || size > 1 << 28 || program[size - 1] != success ||
        !Validator(program.data(), groups).block(0, size - 1, 0))
        return false;
    TRY(program.resize(cx, 2 * size));
    TRY(program.push(cx, size));
    return true;
}

Status add_tables(Context& cx, const Vector<Word>& source, Size groups, Vector<Word>& program) {
    const Size size = source.back();
    const Validator validator(source.data(), groups);
    static_cast<void>(validator.block(0, size - 1, 0));
    TRY(program.append(cx, source.data(), 2 * size));
    const auto add_table = [&](Size place) -> Result<std::uint8_t*> {
        program[size + place] = program.size() - place;
        TRY(program.resize(cx, program.size() + table_words));
        return reinterpret_cast<std::uint8_t*>(program.end() - table_words);
    };
    for (const Size place : std::span(validator.tests).first(std::min<std::size_t>(validator.tests.size(), 1000))) {
        std::uint8_t* table = TRY(add_table(place));
        for (char32_t c = 0; c < 256; ++c) table[c] = works_out_whether_it_accepts(&program[place], c) ? 1 : 0;
    }
    // The table of the opening `info` says where a search may start. It is used only if a match is never empty.
    if (program[0] == info && program[3] > 0) {
        std::uint8_t* table = TRY(add_table(0));
        if (!find_openers(&program[1 + program[1]], table, 0)) program[size] = 0;
    }
    return program.push(cx, size);
}

Result<bool> search(Context& cx, const Vector<Word>& program, Size groups, const Subject& subject, Anchor anchor,
                    bool must_advance, Vector<Size>& marks) {
    if (subject.width == 1)
        return Matcher<std::uint8_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
    if (subject.width == 2)
        return Matcher<char16_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
    return Matcher<char32_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
}

}  // namespace skerry::py::re
