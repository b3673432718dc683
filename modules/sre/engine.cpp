// All state that a choice may change lives in numbered cells: the marks, and four for each general repeat. A write
// logs the old value on the same stack as the choices, so backtracking undoes it on the way.
#include "modules/sre/engine.hpp"

#include "eval/object/core/running_program.hpp"
#include "modules/sre/instructions.hpp"

namespace skerry::py::re {
namespace {

// The cells of a general repeat, from its first.
enum RepeatCell : std::uint8_t { rounds_cell, round_start_cell, enclosing_cell, header_cell, repeat_cells };

// An entry of the backtracking stack. The first two kinds only restore the cells; the others are ways to go on.
struct Choice {
    enum Kind : std::uint8_t {
        undo,         // gives cell `extra` its old value
        drop_cells,   // forgets the cells from `extra` on
        resume,       // leaves a greedy repeat without its last round
        next_branch,  // tries the alternatives from `pc` on
        one_fewer,    // a greedy repeat of one character gives one back, down to position `extra`
        one_more,     // a lazy one takes another, up to position `extra`
        lazy_body     // a lazy repeat runs another round
    } kind;
    const Word* pc;
    Size position;  // or the cell's old value
    Size extra;
};

// The instruction to go on with, or null for a mismatch. After a mismatch the position means nothing.
using Next = Result<const Word*>;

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
        const bool has_info = *program_ == info;
        const Word* first = has_info ? skip(program_) : program_;
        const Size last = end_ - (has_info ? program_[shortest_operand] : 0);
        const bool is_anchored = *first == at && (first[1] == beginning || first[1] == beginning_of_text);
        const bool only_here = anchor != Anchor::none || is_anchored;
        const std::uint8_t* const openers = has_info && !only_here ? table_of(program_) : nullptr;
        cells_.set_size(0);
        TRY(cells_.reserve(cx_, current_ + 1));
        while (cells_.size() <= current_) cells_.push_reserved(-1);
        for (Size from = start; from <= last; ++from) {
            if (openers != nullptr) from = next_opener(openers, from, last);
            forbidden_end_ = must_advance && from == start ? start : -1;
            const Size reached = TRY(run(first, from, true));
            if (reached >= 0) {
                cells_[0] = from;
                cells_[1] = reached;
                return true;
            }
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
        if (c < table_size && pc[size_] != 0) return table_of(pc)[c] != 0;
        return accepts_untabled(pc, c);
    }
    [[nodiscard]] SKERRY_INLINE Size next_opener(const std::uint8_t* openers, Size from, Size last) const {
        while (from < last && text_[from] < table_size && openers[text_[from]] == 0) ++from;
        return from;
    }

    Status set(Size cell, Size value) {
        const Size old = std::exchange(cells_[cell], value);
        return stack_.push(cx_, {Choice::undo, nullptr, old, cell});
    }

    [[nodiscard]] bool is_at(Word place, Size position) const {
        switch (place) {
            case beginning:
            case beginning_of_text: return position == 0;
            case beginning_of_line: return position == 0 || text_[position - 1] == '\n';
            case ending: return position == end_ || (position == end_ - 1 && text_[position] == '\n');
            case end_of_line: return position == end_ || text_[position] == '\n';
            case end_of_text: return position == end_;
            default: break;
        }
        if (end_ <= 0) return false;
        const auto word_at = [&](Size index) {
            return index >= 0 && index < end_ && is_word(text_[index], place >= unicode_boundary);
        };
        const bool is_boundary = word_at(position - 1) != word_at(position);
        const bool wants_boundary = place == word_boundary || place == locale_boundary || place == unicode_boundary;
        return is_boundary == wants_boundary;
    }

    [[nodiscard]] SKERRY_INLINE Size limit_of(Size position, Word most) const {
        return most == unbounded ? end_ : smaller(end_, position + most);
    }

    // Where the characters that `item` accepts come to an end.
    Size run_of(const Word* item, Size position, Word most) const {
        const Size limit = limit_of(position, most);
        if (const std::uint8_t* table = table_of(item); table != nullptr && sizeof(Char) == 1) {
            while (position < limit && table[text_[position]] != 0) ++position;
            return position;
        }
        while (position < limit && accepts(item, text_[position])) ++position;
        return position;
    }

    [[nodiscard]] SKERRY_INLINE const Word* header_of(Size own) const {
        return reinterpret_cast<const Word*>(cells_[own + header_cell]);
    }

    // Of the innermost repeat. An optional round notes where it began, so that one that takes nothing is the last.
    Next begin_round(Size position) {
        TRY(check_interrupts(cx_));
        const Size own = cells_[current_];
        const Size rounds = cells_[own + rounds_cell] + 1;
        TRY(set(own + rounds_cell, rounds));
        const Word* header = header_of(own);
        if (rounds > header[least_operand]) TRY(set(own + round_start_cell, position));
        return header + repeat_header;
    }

    // Matches a part on its own. Its choices are dropped afterwards, but what it wrote can still be undone.
    Result<Size> run_apart(const Word* pc, Size position) {
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " in a regular expression");
        TRY(check_interrupts(cx_));
        const Size base = stack_.size();
        const Size reached = TRY(run(pc, position, false));
        Size kept = base;
        for (Size index = base; index < stack_.size(); ++index) {
            if (stack_[index].kind > Choice::drop_cells) continue;
            stack_[kept] = stack_[index];
            ++kept;
        }
        stack_.set_size(kept);
        return reached;
    }

    SKERRY_INLINE Next step(const Word* pc, Size& position) {
        if (*pc == literal) return take_one(pc, position) ? pc + 2 : nullptr;
        switch (plain(*pc)) {
            case literal:
            case not_literal: return take_one(pc, position) ? pc + 2 : nullptr;
            case any:
            case any_all: return take_one(pc, position) ? pc + 1 : nullptr;
            case in: return take_one(pc, position) ? skip(pc) : nullptr;
            case at: return is_at(pc[1], position) ? pc + 2 : nullptr;
            case info:
            case jump: return skip(pc);
            case mark: return set_mark(pc, position);
            case branch: return alternative(pc + 1, position);
            case repeat_one:
            case possessive_one: return take_most(pc, position);
            case min_repeat_one: return take_least(pc, position);
            case repeat: return enter_repeat(pc);
            case max_until:
            case min_until: return end_round(pc, position);
            case possessive: return repeat_possessively(pc, position);
            case atomic: position = TRY(run_apart(pc + 2, position)); return position >= 0 ? skip(pc) : nullptr;
            case look:
            case look_not: return look_around(pc, position);
            case group_exists: return choose_by_group(pc);
            case group_ref: return take_group(pc, position) ? pc + 2 : nullptr;
            default: return nullptr;
        }
    }

    SKERRY_INLINE bool take_one(const Word* item, Size& position) const {
        if (position >= end_) return false;
        const char32_t c = text_[position];
        ++position;
        return accepts(item, c);
    }

    // A program counts marks and groups from the first parenthesis; the cells start with the whole match.
    SKERRY_INLINE Next set_mark(const Word* pc, Size position) {
        const Word number = pc[1];
        TRY(set(number + 2, position));
        const bool closes_group = number % 2 == 1;
        if (closes_group) TRY(set(last_index_, number / 2 + 1));
        return pc + 2;
    }
    [[nodiscard]] SKERRY_INLINE Size group_start(Word group) const { return cells_[2 * group + 2]; }
    [[nodiscard]] SKERRY_INLINE Size group_stop(Word group) const { return cells_[2 * group + 3]; }

    SKERRY_INLINE const Word* choose_by_group(const Word* pc) const {
        const Size start = group_start(pc[1]);
        const bool took_part = start >= 0 && group_stop(pc[1]) >= start;
        return took_part ? pc + 3 : pc + 1 + pc[2];
    }

    SKERRY_INLINE bool take_group(const Word* pc, Size& position) const {
        const Size start = group_start(pc[1]);
        const Size stop = group_stop(pc[1]);
        if (start < 0 || stop < start || stop - start > end_ - position) return false;
        for (Size index = start; index < stop; ++index, ++position) {
            if (folded(*pc, text_[index]) != folded(*pc, text_[position])) return false;
        }
        return true;
    }

    // A repeat of one character needs no cells, and a single choice stands for all its lengths.
    SKERRY_INLINE Next take_most(const Word* pc, Size& position) {
        const Word* item = pc + repeat_header;
        const Size least = position + pc[least_operand];
        position = run_of(item, position, pc[most_operand]);
        if (position < least) return nullptr;
        if (position == least || *pc == possessive_one) return skip(pc);
        // Giving characters back is no use if what follows is a literal that the item would not have taken.
        const Word* after = skip(pc);
        if (*after == mark) after += 2;
        if (*after != literal || accepts(item, after[1]))
            TRY(stack_.push(cx_, {Choice::one_fewer, skip(pc), position, least}));
        return skip(pc);
    }

    SKERRY_INLINE Next take_least(const Word* pc, Size& position) {
        const Size start = position;
        position = run_of(pc + repeat_header, start, pc[least_operand]);
        if (position < start + pc[least_operand]) return nullptr;
        const Size limit = limit_of(start, pc[most_operand]);
        TRY(stack_.push(cx_, {Choice::one_more, pc, position, limit}));
        return skip(pc);
    }

    // Goes to the instruction that closes the repeat, which decides on every round, the first too.
    SKERRY_INLINE Next enter_repeat(const Word* pc) {
        const Size own = cells_.size();
        const Size fresh[repeat_cells] = {0, -1, cells_[current_], reinterpret_cast<Size>(pc)};
        TRY(cells_.append(cx_, fresh, repeat_cells));
        TRY(stack_.push(cx_, {Choice::drop_cells, nullptr, 0, own}));
        TRY(set(current_, own));
        return skip(pc);
    }

    SKERRY_INLINE Next leave_repeat(const Word* after) {
        const Size own = cells_[current_];
        TRY(set(current_, cells_[own + enclosing_cell]));
        return after;
    }

    // Where another round is optional, a greedy repeat runs it and keeps leaving as a choice; a lazy one the reverse.
    SKERRY_INLINE Next end_round(const Word* pc, Size position) {
        const Size own = cells_[current_];
        const Size rounds = cells_[own + rounds_cell];
        const Word* header = header_of(own);
        if (rounds < header[least_operand]) return begin_round(position);
        const bool is_below_most = header[most_operand] == unbounded || rounds < header[most_operand];
        if (is_below_most && cells_[own + round_start_cell] != position) {
            const bool is_greedy = *pc == max_until;
            TRY(stack_.push(cx_, {is_greedy ? Choice::resume : Choice::lazy_body, pc + 1, position, 0}));
            if (is_greedy) return begin_round(position);
        }
        return leave_repeat(pc + 1);
    }

    SKERRY_INLINE Next repeat_possessively(const Word* pc, Size& position) {
        const Word* after = skip(pc) + 1;
        Size before = -1;
        for (Size rounds = 0; pc[most_operand] == unbounded || rounds < pc[most_operand]; ++rounds) {
            const bool is_required = rounds < pc[least_operand];
            if (!is_required && before == position) break;
            before = position;
            const Size reached = TRY(run_apart(pc + repeat_header, position));
            if (reached < 0) return is_required ? nullptr : after;
            position = reached;
        }
        return after;
    }

    SKERRY_INLINE Next look_around(const Word* pc, Size position) {
        const Size start = position - pc[2];  // a look behind has a fixed width
        bool matches = false;
        if (start >= 0) matches = TRY(run_apart(pc + 3, start)) >= 0;
        return matches == (*pc == look) ? skip(pc) : nullptr;
    }

    // Whether the first instruction of an alternative is a quick test, and fails.
    SKERRY_INLINE bool fails_at_once(const Word* first, Size position) const {
        const bool is_quick = *first == literal || first[size_] != 0;
        return is_quick && (position == end_ || !accepts(first, text_[position]));
    }

    // `pc` is at the skip of an alternative, or at the zero after the last.
    Next alternative(const Word* pc, Size position) {
        while (*pc != 0 && fails_at_once(pc + 1, position)) pc += *pc;
        if (*pc == 0) return nullptr;
        const Word* following = pc + *pc;
        if (*following != 0) TRY(stack_.push(cx_, {Choice::next_branch, following, position, 0}));
        return pc + 1;
    }

    // Takes up the latest choice. Gives null if that leads nowhere.
    Next take_back(Size& position) {
        const Choice choice = stack_.pop();
        if (choice.kind == Choice::undo) cells_[choice.extra] = choice.position;
        if (choice.kind == Choice::drop_cells) cells_.set_size(choice.extra);
        if (choice.kind <= Choice::drop_cells) return nullptr;
        TRY(check_interrupts(cx_));
        position = choice.position;
        if (choice.kind == Choice::next_branch) return alternative(choice.pc, position);
        if (choice.kind == Choice::lazy_body) return begin_round(position);
        if (choice.kind == Choice::resume) return leave_repeat(choice.pc);
        if (choice.kind == Choice::one_more) return take_one_more(choice, position);
        return give_one_back(choice, position);
    }

    SKERRY_INLINE const Word* take_one_more(const Choice& choice, Size& position) {
        if (position >= choice.extra || !accepts(choice.pc + repeat_header, text_[position])) return nullptr;
        ++position;
        stack_.push_reserved({Choice::one_more, choice.pc, position, choice.extra});
        return skip(choice.pc);
    }

    // If a literal follows, it gives back all as far as the last place where that stands.
    SKERRY_INLINE const Word* give_one_back(const Choice& choice, Size& position) {
        --position;
        while (*choice.pc == literal && position > choice.extra && text_[position] != choice.pc[1]) --position;
        if (position > choice.extra) stack_.push_reserved({Choice::one_fewer, choice.pc, position, choice.extra});
        return choice.pc;
    }

    [[nodiscard]] SKERRY_INLINE bool may_end_at(Size position) const {
        return position != forbidden_end_ && (!whole_ || position == end_);
    }

    // Where the match ends, or -1.
    Result<Size> run(const Word* pc, Size position, bool is_whole_pattern) {
        const Size base = stack_.size();
        while (true) {
            if (*pc == success && (!is_whole_pattern || may_end_at(position))) return position;
            pc = TRY(step(pc, position));
            while (pc == nullptr) {
                if (stack_.size() == base) return Size{-1};
                pc = TRY(take_back(position));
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
    Size last_index_ = 0;  // the cell for `lastindex`
    Size current_ = 0;     // the cell that says which repeat is innermost
    Size forbidden_end_ = -1;
    bool whole_ = false;
};

}  // namespace

Result<bool> search(Context& cx, const Vector<Word>& program, Size groups, const Subject& subject, Anchor anchor,
                    bool must_advance, Vector<Size>& marks) {
    if (subject.width == 1)
        return Matcher<std::uint8_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
    if (subject.width == 2)
        return Matcher<char16_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
    return Matcher<char32_t>(cx, program, subject, marks).search(groups, subject.start, anchor, must_advance);
}

}  // namespace skerry::py::re
