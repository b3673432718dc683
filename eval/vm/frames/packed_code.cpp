#include "eval/vm/frames/packed_code.hpp"

#include <algorithm>
#include <utility>

#include "eval/compile/opcodes.hpp"
#include "eval/compile/verifier.hpp"

namespace skerry::compile {
namespace {

// Raise it when an opcode or the layout changes its meaning in a way that the table of opcodes does not show.
constexpr int format_version = 1;

// Numbers are written as in CPython's table of positions: six bits to a byte from the lowest, and a bit for "more".
constexpr int digit_bits = 6;
constexpr unsigned digit_mask = (1 << digit_bits) - 1;
constexpr unsigned more_digits = 1 << digit_bits;

struct Malformed {};

struct Writer {
    void byte(unsigned value) { bytes.push_back(static_cast<char>(value)); }
    void number(std::uint64_t value) {
        for (; value > digit_mask; value >>= digit_bits) byte((value & digit_mask) | more_digits);
        byte(value);
    }
    void signed_number(std::int64_t value) { number(value < 0 ? -value * 2 + 1 : value * 2); }

    std::string bytes;
};

// Throws Malformed.
struct Reader {
    unsigned byte() {
        if (rest.empty()) throw Malformed{};
        const auto value = static_cast<unsigned char>(rest.front());
        rest.remove_prefix(1);
        return value;
    }
    template <class Number = std::uint64_t>
    Number number() {
        std::uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += digit_bits) {
            const unsigned digit = byte();
            value |= std::uint64_t{digit & digit_mask} << shift;
            if ((digit & more_digits) == 0) return narrow<Number>(value);
        }
        throw Malformed{};
    }
    std::int64_t signed_number() {
        const std::int64_t folded = number<std::uint32_t>();
        return folded % 2 == 0 ? folded / 2 : -(folded / 2);
    }
    // Of things that take at least a byte each.
    std::size_t count() {
        const std::uint64_t value = number();
        if (value > rest.size()) throw Malformed{};
        return value;
    }
    template <class Number>
    static Number narrow(auto value) {
        if (!std::in_range<Number>(value)) throw Malformed{};
        return static_cast<Number>(value);
    }

    std::string_view rest;
};

// The seal.

void describe_opcodes(Writer& out) {
    out.number(format_version);
    for (std::size_t index = 0; index < opcode_count; ++index) {
        const auto op = static_cast<Op>(index);
        const OpcodeInfo& info = info_of(op);
        if (info.origin != OpcodeInfo::Origin::compiler) continue;
        out.number(index);
        out.bytes += name_of(op);
        out.number(static_cast<unsigned>(info.payload));
        for (const Role role : {info.a, info.b, info.c}) {
            out.number(static_cast<unsigned>(role.access));
            out.number(static_cast<unsigned>(role.extent));
        }
    }
    for (const IntrinsicInfo& intrinsic : intrinsic_table) out.bytes += intrinsic.name;
}

constexpr std::uint64_t empty_checksum = 0xcbf29ce484222325;

// 64-bit FNV-1a.
std::uint64_t checksum(std::string_view bytes, std::uint64_t sum = empty_checksum) {
    constexpr std::uint64_t prime = 0x100000001b3;
    for (const char byte : bytes) sum = (sum ^ static_cast<unsigned char>(byte)) * prime;
    return sum;
}

constexpr std::size_t seal_size = sizeof(std::uint64_t);

std::string seal_for(std::string_view instructions, std::string_view layout) {
    const std::uint64_t sum = checksum(layout, checksum(instructions, format_fingerprint()));
    return {reinterpret_cast<const char*>(&sum), seal_size};
}

// The outline. Tracers look there to tell a call from a resumption, and a return from a yield.

constexpr std::size_t outline_width = 2;
constexpr unsigned cpython_return_value = 83;
constexpr unsigned cpython_yield_value = 86;
constexpr unsigned cpython_resume = 151;
constexpr unsigned unknown_to_cpython = 255;

bool yields(Op op) { return op == Op::yield || op == Op::delegate; }
bool returns(Op op) { return op == Op::return_value || op == Op::return_constant; }

unsigned outline_opcode(Op op, bool follows_yield) {
    if (follows_yield) return cpython_resume;
    if (yields(op)) return cpython_yield_value;
    return returns(op) ? cpython_return_value : unknown_to_cpython;
}

void write_outline(Writer& out, const CodeBlock& code) {
    bool follows_yield = false;
    for (const Instruction& instruction : code.instructions) {
        // CPython's RESUME has an argument of zero only where a frame starts. A `delegate` is resumed in place.
        const bool is_resumed_here = follows_yield || instruction.op == Op::delegate;
        out.byte(outline_opcode(instruction.op, follows_yield));
        out.byte(is_resumed_here ? 1 : 0);
        follows_yield = yields(instruction.op);
    }
}

// Instructions.

// A return counts registers, and is written less the variables: a parameter that is not used must change nothing.
Register bias_of_c(Op op, const CodeBlock& code) { return returns(op) ? code.variables.size() : 0; }

void write_instruction(Writer& out, const Instruction& instruction, const CodeBlock& code) {
    out.byte(static_cast<unsigned>(instruction.op));
    out.byte(instruction.flags);
    out.number(instruction.a);
    out.number(instruction.b);
    out.number(instruction.c - bias_of_c(instruction.op, code));
    out.number(instruction.word);
}

Instruction read_instruction(Reader& in, const CodeBlock& code) {
    Instruction instruction{};
    instruction.op = static_cast<Op>(in.byte());
    instruction.flags = in.byte();
    instruction.a = in.number<Register>();
    instruction.b = in.number<Register>();
    instruction.c = in.number<Register>() + bias_of_c(instruction.op, code);
    instruction.word = in.number();
    return instruction;
}

// The layout.

enum class Shape : std::uint8_t { any, code, tuple };

// Instructions rely on how many cells nested code takes, and on a tuple that may name keyword arguments.
void write_shape(Writer& out, const Literal& constant) {
    if (constant.kind == Literal::Kind::code) {
        out.byte(static_cast<unsigned>(Shape::code));
        out.number(constant.code->free_count);
    } else if (constant.kind == Literal::Kind::tuple) {
        out.byte(static_cast<unsigned>(Shape::tuple));
        out.number(constant.items.size());
        for (const Literal& item : constant.items) out.byte(item.kind == Literal::Kind::str ? 1 : 0);
    } else {
        out.byte(static_cast<unsigned>(Shape::any));
    }
}

Literal read_shape(Reader& in) {
    const auto shape = static_cast<Shape>(in.byte());
    if (shape == Shape::any) return {};
    if (shape == Shape::code) {
        const auto body = std::make_shared<CodeBlock>();
        body->free_count = in.number<std::uint16_t>();
        return {.kind = Literal::Kind::code, .code = body};
    }
    Literal tuple{.kind = Literal::Kind::tuple};
    tuple.items.resize(in.count());
    for (Literal& item : tuple.items) item.kind = in.byte() != 0 ? Literal::Kind::str : Literal::Kind::none;
    return tuple;
}

constexpr unsigned shielded_bit = 1;
constexpr unsigned silent_bit = 2;

void write_handling(Writer& out, const Site& site) {
    out.signed_number(site.handler);
    out.number(site.kept);
    out.byte((site.shielded ? shielded_bit : 0) | (site.silent ? silent_bit : 0));
}

Site read_handling(Reader& in) {
    const auto handler = static_cast<std::int32_t>(in.signed_number());
    const auto kept = in.number<Register>();
    const unsigned bits = in.byte();
    return {-1, -1, -1, -1, handler, kept, (bits & shielded_bit) != 0, (bits & silent_bit) != 0};
}

CodeBlock read_layout(Reader in) {
    CodeBlock code;
    code.flags = in.number<std::uint32_t>();
    for (auto* count : {&code.positional, &code.keyword_only, &code.free_count, &code.register_count})
        *count = in.number<std::uint16_t>();
    code.body_start = in.number<std::int32_t>();
    code.variables.resize(in.count());
    for (Variable& variable : code.variables) variable.kind = static_cast<Variable::Kind>(in.byte());
    code.names.resize(in.count());
    for (Name& name : code.names) name.is_global = in.byte() != 0;
    code.constants.resize(in.count());
    for (Literal& constant : code.constants) constant = read_shape(in);
    code.sites.resize(in.count());
    for (Site& site : code.sites) site = read_handling(in);
    return code;
}

// Positions. CPython has shorter kinds of entry too, which are neither written nor read here.

constexpr unsigned entry_start = 0x80;
constexpr unsigned full_entry = entry_start | 14 << 3;
constexpr unsigned entry_for_no_line = entry_start | 15 << 3;

void read_positions(Reader in, CodeBlock& code) {
    std::int64_t line = code.first_line;
    for (Site& site : code.sites) {
        if (in.rest.empty()) return;
        const unsigned kind = in.byte();
        if (kind == entry_for_no_line) continue;
        if (kind != full_entry) throw Malformed{};
        line += in.signed_number();
        site.line = Reader::narrow<std::int32_t>(line);
        site.end_line = Reader::narrow<std::int32_t>(line + in.number<std::int32_t>());
        site.column = in.number<std::int32_t>() - 1;
        site.end_column = in.number<std::int32_t>() - 1;
    }
}

}  // namespace

std::uint64_t format_fingerprint() {
    static const std::uint64_t sum = [] {
        Writer description;
        describe_opcodes(description);
        return checksum(description.bytes);
    }();
    return sum;
}

std::string pack_instructions(const CodeBlock& code) {
    Writer out;
    write_outline(out, code);
    out.byte(0);  // so that what follows the last instruction is never taken for a RESUME
    for (const Instruction& instruction : code.instructions) write_instruction(out, instruction, code);
    if (out.bytes.size() % outline_width != 0) out.byte(0);
    return out.bytes;
}

std::string pack_layout(const CodeBlock& code) {
    Writer out;
    out.number(code.flags);
    for (const auto count : {code.positional, code.keyword_only, code.free_count, code.register_count})
        out.number(count);
    out.number(code.body_start);
    out.number(code.variables.size());
    for (const Variable& variable : code.variables) out.byte(static_cast<unsigned>(variable.kind));
    out.number(code.names.size());
    for (const Name& name : code.names) out.byte(name.is_global ? 1 : 0);
    out.number(code.constants.size());
    for (const Literal& constant : code.constants) write_shape(out, constant);
    out.number(code.sites.size());
    for (const Site& site : code.sites) write_handling(out, site);
    return out.bytes + seal_for(pack_instructions(code), out.bytes);
}

std::string pack_positions(const CodeBlock& code) {
    Writer out;
    std::int64_t line = code.first_line;
    for (const Site& site : code.sites) {
        out.byte(site.line < 0 ? entry_for_no_line : full_entry);
        if (site.line < 0) continue;
        out.signed_number(site.line - line);
        out.number(std::max(site.end_line, site.line) - site.line);
        out.number(std::max(site.column, -1) + std::int64_t{1});
        out.number(std::max(site.end_column, -1) + std::int64_t{1});
        line = site.line;
    }
    return out.bytes;
}

std::string pack_line_steps(const CodeBlock& code) {
    Writer out;
    std::int64_t line = code.first_line;
    std::int64_t offset_step = 0;
    for (const Site& site : code.sites) {
        // Each pair of bytes moves the offset and then the line. A step that is too long for one takes several.
        while (site.line >= 0 && site.line != line) {
            const std::int64_t offset_part = std::min<std::int64_t>(offset_step, UINT8_MAX);
            offset_step -= offset_part;
            const std::int64_t line_step = offset_step == 0 ? site.line - line : 0;
            const std::int64_t line_part = std::clamp<std::int64_t>(line_step, INT8_MIN, INT8_MAX);
            line += line_part;
            out.byte(offset_part);
            out.byte(line_part);
        }
        offset_step += outline_width;
    }
    return out.bytes;
}

std::optional<CodeBlock> unpack(std::string_view instructions, std::string_view layout) {
    if (layout.size() < seal_size) return std::nullopt;
    const std::string_view contents = layout.substr(0, layout.size() - seal_size);
    if (!layout.ends_with(seal_for(instructions, contents))) return std::nullopt;
    try {
        CodeBlock code = read_layout({contents});
        const std::size_t count = code.sites.size();
        Reader in{instructions.substr(std::min(count * outline_width + 1, instructions.size()))};
        while (code.instructions.size() < count) code.instructions.push_back(read_instruction(in, code));
        if (verify(code)) return std::nullopt;
        return code;
    } catch (const Malformed&) {
        return std::nullopt;
    }
}

bool unpack_positions(std::string_view table, CodeBlock& code) {
    try {
        read_positions({table}, code);
    } catch (const Malformed&) {
        return false;
    }
    return true;
}

}  // namespace skerry::compile
