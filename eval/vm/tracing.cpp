#include "eval/vm/tracing.hpp"

#include "eval/compile/opcodes.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A tracer that raises is switched off.
New<> notify(Context& cx, Ref<>& setting, Ref<> tracer, FrameObject& frame, Str& event, Value argument) {
    auto& tracers = cx.state<Tracers>();
    if (!frame.locals.empty()) TRY(frame_locals(cx, *frame.frame));
    tracers.busy = true;
    update_tracing(cx);
    New<> result = call(cx, tracer, frame, event, argument);
    tracers.busy = false;
    if (result.failed()) setting.reset();
    update_tracing(cx);
    write_locals_back(frame);
    return result;
}

Status report(Context& cx, Str& event, Value argument, bool also_profile) {
    auto& tracers = cx.state<Tracers>();
    const Ref<FrameObject> frame = TRY(frame_object(cx, *cx.frame));
    if (const Value tracer = &event == &"call"_name ? tracers.trace : frame->trace;
        !tracer.empty() && !tracers.trace.empty()) {
        const Ref<> next = TRY(notify(cx, tracers.trace, tracer, *frame, event, argument));
        if (!next.is_none()) frame->trace = next;
    }
    if (also_profile && !tracers.profile.empty())
        TRY(notify(cx, tracers.profile, tracers.profile, *frame, event, argument));
    return ok;
}

bool is_visible(const Frame& frame) {
    return (frame.marks & Frame::in_generator) != 0 ||
           (frame.code->block->flags & (compile::generator | compile::coroutine | compile::async_generator)) == 0;
}

}  // namespace

void update_tracing(Context& cx) {
    const auto& tracers = cx.state<Tracers>();
    cx.tracing = !tracers.busy && !(tracers.trace.empty() && tracers.profile.empty());
}

Status trace_entry(Context& cx) {
    Frame& frame = *cx.frame;
    if (!is_visible(frame)) return ok;
    // Until the event is over, the frame shows the line of its `def`, or of the `yield` that it resumes from.
    TRY(frame_object(cx, frame))->shown_line = frame.instruction() <= frame.code->block->body_start
                                                   ? frame.code->first_line
                                                   : frame.code->line_of(frame.instruction() - 1);
    const Status status = report(cx, "call"_name, none, true);
    frame.object->shown_line = 0;
    return status;
}

Status trace_instruction(Context& cx) {
    Frame& frame = *cx.frame;
    const auto index = static_cast<std::int32_t>(frame.instruction());
    if ((frame.marks & Frame::has_object) == 0 || frame.object->trace.empty() || index < frame.code->block->body_start)
        return ok;
    if (frame.site().silent || frame.line() < 0) return ok;
    const std::int32_t previous = std::exchange(frame.object->traced_instruction, index);
    const bool came_back = index <= previous && frame.pc->op != compile::Op::delegate &&
                           frame.pc->op != compile::Op::for_next &&
                           frame.code->block->instructions[previous].op != compile::Op::for_next &&
                           frame.code->block->instructions[previous].op != compile::Op::loop;
    const bool repeats = frame.pc->op == compile::Op::for_next && previous >= index + frame.pc->branch.offset;
    if (frame.object->trace_lines &&
        (previous < 0 || came_back || repeats || frame.code->line_of(previous) != frame.line()))
        TRY(report(cx, "line"_name, none, false));
    return frame.object->trace_opcodes ? report(cx, "opcode"_name, none, false) : ok;
}

Status trace_return(Context& cx, Value result) {
    const Ref<FrameObject> frame = TRY(frame_object(cx, *cx.frame));
    // A way out that is no line of its own is shown at the last line that was.
    if ((cx.frame->site().silent || cx.frame->line() < 0) && frame->traced_instruction >= 0)
        frame->shown_line = cx.frame->code->line_of(frame->traced_instruction);
    const Status status = report(cx, "return"_name, result, true);
    frame->shown_line = 0;
    return status;
}

void trace_exception(Context& cx) {
    Ref<BaseException> error = take_error(cx);
    New<Tuple> details = tuple_of(cx, error->type, error, error->traceback.or_none());
    if (!details.failed() && !report(cx, "exception"_name, details.take(), false).failed())
        cx.raised = std::move(error);
}

void trace_unwind(Context& cx) {
    Ref<> error = take_error(cx);
    if (!is_visible(*cx.frame) || !trace_return(cx, none).failed()) cx.raised = std::move(error);
}

}  // namespace skerry::py
