// The general and the rare cases of instructions, kept out of the dispatch loop so that it stays small. Each finds its
// operands in the innermost frame's `registers`, and leaves the clearing of temporaries to the loop.
#pragma once

#include "eval/compile/opcodes.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py::slow {

using compile::Instruction;

// slow_operators.cpp

New<> arithmetic(Context& cx, BinaryOp op, const Instruction& instruction, Value* registers, Value right);
// For exact ints, bools and floats.
New<> operate_on_numbers(Context& cx, BinaryOp op, Value left, Value right);
// The name of the left operand's method, if it is a class's and no other can have a say. Otherwise null.
const Str* sole_operator_method(BinaryOp op, Value left, Value right);
// For that method's NotImplemented.
Raised raise_unsupported(Context& cx, const Instruction& instruction, const Value* registers);
// `bounds` are the start, the stop and the step.
New<> get_slice(Context& cx, Value container, const Value* bounds);
Status set_slice(Context& cx, Value container, const Value* bounds, Value value);

// slow_calls.cpp

New<> make_super(Context& cx, Values arguments);
// Spreads `*args` and `**kwargs`. Gives the frame for a Python function, or else null and the call's owned result.
Result<Frame*> call_unpacked(Context& cx, const Instruction& instruction, const Value* registers, Value& result);
// One step of `yield from`, for an iterator that the loop does not resume itself. Sets `finished` with the result.
New<> send(Context& cx, Value iterator, Value sent, bool& finished);
// For messages: "module.function()".
New<Str> describe_callable(Context& cx, Value callable);
Status merge_keywords(Context& cx, Dict& keywords, Value mapping, Value callable);

// slow_paths.cpp

Status unpack(Context& cx, const Instruction& instruction, Value* registers);
New<> build_list(Context& cx, Value* items, Size count);  // takes the items
New<> build_dict(Context& cx, Values items);
New<> format(Context& cx, const Instruction& instruction, const Value* registers);
New<Function> make_nested_function(Context& cx, Code& code, const Function& maker);
New<> make_function(Context& cx, const Instruction& instruction, Frame& frame);
Status prepare_with(Context& cx, const Instruction& instruction, Value* registers);
// For a frame that a kill is leaving at this site: releases the locks and closes the files of its `with` statements.
void run_native_exits(Context& cx, Frame& frame, const compile::Site& site);
Raised raise_unbound(Context& cx, const Frame& frame, Size variable);

// intrinsics.cpp, and matching.cpp for those of `match`

New<> intrinsic(Context& cx, compile::Intrinsic which, Frame& frame, Values arguments);
New<> match(Context& cx, compile::Intrinsic which, Values arguments);

}  // namespace skerry::py::slow
