#include "eval/vm/frames/evaluate.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {

New<> evaluate(Context& cx, Code& code, Dict& globals, Value locals, Tuple* closure) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    const Ref<Function> function = TRY(make_function(cx, code, globals));
    function->closure = closure;
    return call_with_namespace(cx, *function, locals);
}

New<> call_with_namespace(Context& cx, Function& function, Value locals) {
    const bool has_own_variables = (function.code->block->flags & compile::optimized) != 0;
    if (has_own_variables) return call(cx, function);
    Frame& frame = *TRY(push_frame(cx, function));
    if (locals != function.globals) frame.registers()[0] = retained(locals);
    link_frame(cx, frame, Frame::Caller::native);
    return run_frame(cx);
}

Value current_builtins(Context& cx) {
    if (cx.frame == nullptr) return cx.interpreter.builtins;
    return cx.frame->function->builtins;
}

}  // namespace skerry::py
