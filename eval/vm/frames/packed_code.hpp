// A block of code as the three strings of bytes that a Python 3.11 code object has, so that whatever takes code apart
// and builds it again (marshal, cloudpickle, a template cache) works without knowing the format.
//
//   co_code            An outline of two bytes for each instruction, which `f_lasti` indexes, and then the
//   instructions.
//                      It says nothing of lines, names or constants, so equal bodies have equal bytes, as in CPython.
//   co_exceptiontable  The handlers, and the layout: all else that the instructions rely on. A seal ends it.
//   co_linetable       The positions, in CPython's format.
//
// The VM trusts its instructions further than the verifier can check: that a register holds a cell, for one. So only
// what the compiler made may be unpacked. The seal is a checksum of the first two strings and of the table of opcodes,
// and catches damage, editing and other versions. It is no secret, which is why a sandbox may not unpack at all.
#pragma once

#include <optional>
#include <string_view>

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

// It changes when packed code can no longer be read.
std::uint64_t format_fingerprint();

std::string pack_instructions(const CodeBlock& code);
std::string pack_layout(const CodeBlock& code);
std::string pack_positions(const CodeBlock& code);
// co_lnotab, which has only the lines.
std::string pack_line_steps(const CodeBlock& code);

// Gives nothing unless the seal holds. The block has no positions, its names are blank, and each constant is only an
// example of the shape that the instructions need.
std::optional<CodeBlock> unpack(std::string_view instructions, std::string_view layout);
// Says whether the table could be read. The instructions that it does not reach are left on no line.
bool unpack_positions(std::string_view table, CodeBlock& code);

}  // namespace skerry::compile
