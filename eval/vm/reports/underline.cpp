#include "eval/vm/reports/underline.hpp"

#include <algorithm>

#include "eval/object/prelude.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::py {
namespace {

Size characters_in(std::string_view utf8) {
    constexpr int kind_bits = 0xc0;
    constexpr int continuation = 0x80;
    return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & kind_bits) != continuation; });
}

std::string marks_for(std::string_view utf8, char mark) { return std::string(characters_in(utf8), mark); }

// The operator of a binary operation, or the brackets of a subscript, as byte offsets. Both are zero if there is none.
struct Anchor {
    std::size_t start = 0;
    std::size_t stop = 0;
};

Anchor operator_in(std::string_view segment, const syntax::BinOp& operation) {
    const std::size_t start = segment.find_first_not_of(" \t\f)", operation.left->span.end_column);
    const char sign = segment[start];
    // A second + or - is the right operand's own.
    const bool has_room = start + 1 < static_cast<std::size_t>(operation.right->span.column);
    const bool is_doubled = has_room && segment[start + 1] == sign && sign != '-' && sign != '+';
    return {start, start + (is_doubled ? 2 : 1)};
}

Anchor find_anchor(Context& cx, std::string_view segment) {
    syntax::Arena arena;
    syntax::Warnings warnings;
    const syntax::StackLimit stack{reinterpret_cast<std::uintptr_t>(cx.stack_limit)};
    const syntax::Expr* top = nullptr;
    try {
        top = syntax::parse(arena, segment, {syntax::Mode::Expression, 0, 0, stack}, warnings)->expression;
    } catch (const syntax::Error&) {
        return {};
    }
    if (const auto* subscript = top->as_if<syntax::Subscript>())
        return {segment.find('[', subscript->value->span.end_column), segment.size()};
    if (const auto* operation = top->as_if<syntax::BinOp>()) return operator_in(segment, *operation);
    return {};
}

// A column of a SyntaxError, which counts from 1, within what is shown.
Size shown_column(const ShownLine& line, Value offset) { return offset.as_small() - 1 - static_cast<Size>(line.first); }

// Where the marks end. Only a plain SyntaxError has more than one.
Size end_of_fault(const ShownLine& line, const SyntaxError& error, Size length) {
    if (!is_exactly<SyntaxError>(error)) return 0;
    const bool runs_on = error.end_line.is_small() && error.end_line.as_small() > error.line.as_small();
    if (runs_on) return length;
    if (!error.end_offset.is_small()) return 0;
    return smaller(shown_column(line, error.end_offset), length);
}

}  // namespace

std::string underline_site(Context& cx, const ShownLine& line, const compile::Site& site) {
    const bool is_on_one_line = site.end_line == site.line;
    const std::size_t start = site.column;
    const std::size_t stop = is_on_one_line ? site.end_column : line.last;
    if (site.column < 0 || start < line.first || stop > line.last || start >= stop) return {};
    const std::string_view segment = line.text.substr(start, stop - start);
    const Anchor anchor = is_on_one_line ? find_anchor(cx, segment) : Anchor();
    const std::string indentation = marks_for(line.text.substr(line.first, start - line.first), ' ');
    if (anchor.stop == 0) {
        const bool is_whole_line = start == line.first && stop == line.last;
        return is_whole_line ? std::string() : indentation + marks_for(segment, '^');
    }
    const std::string before = marks_for(segment.substr(0, anchor.start), '~');
    const std::string under = marks_for(segment.substr(anchor.start, anchor.stop - anchor.start), '^');
    const std::string after = marks_for(segment.substr(anchor.stop), '~');
    return indentation + before + under + after;
}

std::string underline_syntax_error(const ShownLine& line, const SyntaxError& error) {
    if (!error.offset.is_small()) return {};
    const Size start = shown_column(line, error.offset);
    if (start < 0) return {};
    const Size length = characters_in(line.shown());
    const Size width = larger(end_of_fault(line, error, length) - start, 1);
    return std::string(smaller(start, length), ' ') + std::string(width, '^');
}

}  // namespace skerry::py
