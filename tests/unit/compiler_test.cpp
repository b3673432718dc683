// From source to tokens, trees and bytecode, and the verifier and liveness on that bytecode.
#include <catch2/catch.hpp>

#include "eval/compile/compiler.hpp"
#include "eval/compile/disassembler.hpp"
#include "eval/compile/liveness.hpp"
#include "eval/compile/operands.hpp"
#include "eval/compile/verifier.hpp"
#include "eval/syntax/lexer.hpp"
#include "eval/syntax/parser.hpp"

namespace {

using namespace skerry;
using compile::CodeBlock;
using compile::Instruction;
using compile::Op;

std::string tokens_of(const std::string& source) {
    // In the order of Token::Kind.
    constexpr const char* kinds[] = {"name:", "number:", "string:", "type:", "", "NEWLINE", "INDENT", "DEDENT"};
    syntax::Warnings warnings;
    syntax::Lexer lexer(source, true, warnings);
    std::string shown;
    for (syntax::Token token = lexer.next(); token.kind != syntax::Token::Kind::end; token = lexer.next()) {
        if (!shown.empty()) shown += ' ';
        shown += kinds[static_cast<int>(token.kind)];
        if (!token.is_layout()) shown += token.text;
    }
    return shown;
}

// The tree as text, which has parentheses only where the tree needs them.
std::string reparsed(const std::string& expression) {
    syntax::Arena arena;
    syntax::Warnings warnings;
    syntax::ParseOptions options;
    options.mode = syntax::Mode::Expression;
    return syntax::unparse(*syntax::parse(arena, expression, options, warnings)->expression, {});
}

// A copy of the code of the first function that the source defines.
CodeBlock function_in(const std::string& source) {
    syntax::Arena arena;
    syntax::Warnings warnings;
    const syntax::Module* tree = syntax::parse(arena, source, {}, warnings);
    const compile::SharedCode module = compile::compile_tree(arena, *tree, {}, warnings);
    for (const compile::Literal& constant : module->constants) {
        if (constant.code != nullptr) return *constant.code;
    }
    return {};
}

std::string error_in(const std::string& source) {
    try {
        function_in(source);
    } catch (const syntax::Error& error) {
        return std::to_string(error.span.line) + ": " + error.message;
    }
    return "none";
}

// With single spaces, and none at the start of a line.
std::string listing_of(const std::string& source) {
    std::string listing = "\n";
    for (const char c : compile::disassemble(function_in(source))) {
        const bool is_padding = c == ' ' && (listing.back() == ' ' || listing.back() == '\n');
        if (!is_padding) listing += c;
    }
    return listing;
}

int index_of(const CodeBlock& code, Op op) {
    const auto found = std::ranges::find(code.instructions, op, &Instruction::op);
    REQUIRE(found != code.instructions.end());
    return static_cast<int>(found - code.instructions.begin());
}

std::string flaw_in(const CodeBlock& code) {
    const std::optional<compile::Flaw> flaw = compile::verify(code);
    return flaw ? flaw->message : "none";
}

std::string variables_live_before(const CodeBlock& code, Op op) {
    const compile::RegisterSet live = compile::Liveness(code).before(index_of(code, op));
    std::string names;
    for (int reg = 0; reg < std::ssize(code.variables); ++reg) {
        if (live.contains(reg)) names += code.variables[reg].name;
    }
    return names;
}

}  // namespace

TEST_CASE("the lexer gives tokens and layout", "[lexer]") {
    CHECK(tokens_of("if x:\n  y **= 0x_f # c\n\nz") ==
          "if name:x : NEWLINE INDENT name:y **= number:0x_f NEWLINE DEDENT name:z NEWLINE");
    CHECK(tokens_of("(1.e-3j,\n Rb'\\'')->...\n") == "( number:1.e-3j , string:Rb'\\'' ) -> ... NEWLINE");
    CHECK(error_in("x = 0o8") == "1: invalid digit '8' in octal literal");
    CHECK(error_in("x = (1,\n2]") == "2: closing parenthesis ']' does not match opening parenthesis '(' on line 1");
    CHECK(error_in("if x:\n\ty\n        z") == "3: inconsistent use of tabs and spaces in indentation");
}

TEST_CASE("the parser groups as Python does", "[parser]") {
    CHECK(reparsed("(a - b) - (c - d)") == "a - b - (c - d)");
    CHECK(reparsed("(a ** b) ** (c ** d)") == "(a ** b) ** c ** d");
    CHECK(reparsed("(-a) ** b * (-(c ** d))") == "(-a) ** b * -c ** d");
    CHECK(reparsed("(not (a is not b)) or (c and d)") == "not a is not b or c and d");
    CHECK(reparsed("f(*a, k=[x for x in y if x])[1:, ::2]") == "f(*a, k=[x for x in y if x])[1:, ::2]");
    CHECK(reparsed("'a' f'{b = }{c:>{d}}'") == "f'ab = {b!r}{c:>{d}}'");
    CHECK(error_in("f(a b)") == "1: invalid syntax. Perhaps you forgot a comma?");
    CHECK(error_in("def f(a=1, b): pass") == "1: non-default argument follows default argument");
}

TEST_CASE("the parser gives nodes their kinds, contexts and spans", "[parser]") {
    syntax::Arena arena;
    syntax::Warnings warnings;
    const syntax::Module* tree = syntax::parse(arena, "pass\na.b = 1 + 2 * 3\n", {}, warnings);
    REQUIRE(tree->body.size() == 2);
    REQUIRE(tree->body[1]->is<syntax::Assign>());
    const auto& assignment = tree->body[1]->as<syntax::Assign>();
    CHECK(assignment.targets[0]->as<syntax::Attribute>().ctx == syntax::ExprContext::Store);
    const auto& product = assignment.value->as<syntax::BinOp>().right->as<syntax::BinOp>();
    CHECK(product.op == syntax::Operator::Mult);
    CHECK(product.span.line == 2);
    CHECK(product.span.column == 10);
    CHECK(product.span.end_column == 15);
}

TEST_CASE("the compiler uses variables in place, and folds constants", "[compiler]") {
    CHECK(listing_of("def f(a):\n if a < 3:\n  return g(a + 2 * 3)") == R"(
2 0 jump_less_small %a, 3, to 6 if false
3 1 load_global %1, g
3 add_constant %2, %a, 6
4 call %1, %1..%2!, 1
5 return_value %1!, 2
6 return_constant 1, None ; silent
)");
}

TEST_CASE("a loop is tested at its bottom", "[compiler]") {
    CHECK(listing_of("def f(a, n):\n for x in a:\n  n += x") == R"(
2 0 iterate %3, %a
1 jump to 3 ; silent
3 2 add %n, %n, %x, in_place
2 3 for_next %x, %3, to 2
4 return_constant 3, None ; silent
)");
}

TEST_CASE("the verifier rejects broken code", "[verifier]") {
    CodeBlock code = function_in("def f(a):\n try:\n  for x in a: g(x, 1)\n except E: pass");
    REQUIRE(flaw_in(code) == "none");
    const auto first = [&](Op op) -> Instruction& { return code.instructions[index_of(code, op)]; };
    std::string expected;
    SECTION("an opcode of the VM's") {
        first(Op::move).op = Op::move_twice;
        expected = "only the VM may use this opcode";
    }
    SECTION("too many arguments") {
        first(Op::call).c = code.register_count;
        expected = "a register lies outside the frame";
    }
    SECTION("a missing constant") {
        first(Op::load_constant).word = code.constants.size();
        expected = "no such constant";
    }
    SECTION("a jump into a cache") {
        first(Op::jump).branch.offset = index_of(code, Op::load_global) + 1 - index_of(code, Op::jump);
        expected = "jumps to no instruction";
    }
    SECTION("a loop that cannot be interrupted") {
        first(Op::jump).branch.offset = 0;
        expected = "jumps back without a safe point";
    }
    SECTION("a consumed variable") {
        first(Op::move).flags |= Instruction::consumes_b;
        expected = "consumes a variable";
    }
    SECTION("no return") {
        code.instructions.back() = {};
        expected = "runs off the end";
    }
    SECTION("an argument that is never loaded") {
        first(Op::load_constant) = {};
        expected = "a temporary may be read before it is written";
    }
    SECTION("an iterator that is cleared in its loop") {
        first(Op::clear).a = first(Op::for_next).b;
        expected = "empties a temporary that may be read later";
    }
    CHECK(flaw_in(code) == expected);
}

TEST_CASE("liveness follows loops and handlers", "[liveness]") {
    const CodeBlock loop = function_in("def f(a, n, k):\n for x in a:\n  n = n * k + x\n return n");
    CHECK(variables_live_before(loop, Op::iterate) == "ank");
    CHECK(variables_live_before(loop, Op::add) == "kx");
    CHECK(variables_live_before(loop, Op::for_next) == "nk");
    CHECK(variables_live_before(loop, Op::return_value) == "n");

    // If the addition raises, the handler sees the old value.
    const CodeBlock attempt = function_in("def f(a, b):\n try: b = a + a\n except: return b");
    CHECK(variables_live_before(attempt, Op::add) == "ab");
}

TEST_CASE("moves are fused only within a line", "[compiler]") {
    CHECK(compile::prepared_form(function_in("def f(a): b = a; c = a"), 0) == Op::move_twice);
    CHECK(compile::prepared_form(function_in("def f(a):\n b = a\n c = a"), 0) == Op::move);
}
