// The general and the rare cases of instructions, kept out of the dispatch loop so that it stays small. Each finds its
// operands through the innermost frame's registers `r`, and leaves the clearing of temporaries to the loop.
#pragma once

#include "eval/compile/opcodes.hpp"
#include "eval/vm/call_stack.hpp"

namespace skerry::py::slow {

using compile::Instruction;

New<> arithmetic(Context& cx, BinaryOp op, const Instruction& instruction, Value* r, Value right);
New<> get_slice(Context& cx, Value container, const Value* bounds);
Status set_slice(Context& cx, Value container, const Value* bounds, Value value);
New<> make_super(Context& cx, Values arguments);
Status unpack(Context& cx, const Instruction& instruction, Value* r);
New<> build_list(Context& cx, Value* items, Size count);  // takes the items
New<> build_dict(Context& cx, Values items);
New<> format(Context& cx, const Instruction& instruction, const Value* r);
New<> make_function(Context& cx, const Instruction& instruction, Frame& frame);
Status prepare_with(Context& cx, const Instruction& instruction, Value* r);
// For a frame that a kill is leaving at this site: releases the locks and closes the files of its `with` statements.
void run_native_exits(Context& cx, Frame& frame, const compile::Site& site);
Raised raise_unbound(Context& cx, const Frame& frame, Size variable);

// Spreads `*args` and `**kwargs`. Gives the frame for a Python function, or else null and the call's result.
Result<Frame*> call_unpacked(Context& cx, const Instruction& instruction, Value* r, Value& result);
// One step of `yield from`, for an iterator that the loop does not resume itself. Sets `finished` with the result.
New<> send(Context& cx, Value iterator, Value sent, bool& finished);

New<> intrinsic(Context& cx, compile::Intrinsic which, Frame& frame, Values arguments);
// The intrinsics of `match`.
New<> match(Context& cx, compile::Intrinsic which, Values arguments);
// For messages: "module.function()".
New<Str> describe_callable(Context& cx, Value callable);
Status merge_keywords(Context& cx, Dict& keywords, Value mapping, Value callable);

}  // namespace skerry::py::slow
