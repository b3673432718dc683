#include "eval/vm/frames/tracing.hpp"

#include <algorithm>

#include "eval/compile/jump_plan.hpp"
#include "eval/compile/opcodes.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py {
namespace {

using compile::Op;

// Calls a trace or profile function, which is not itself traced. If it raises, its `setting` is switched off.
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

// The task's trace function hears of calls, and chooses the one that hears the rest of that frame's events.
Status tell_tracer(Context& cx, Str& event, Value argument) {
    auto& tracers = cx.state<Tracers>();
    if (tracers.trace.empty()) return ok;
    const Ref<FrameObject> frame = TRY(frame_object(cx, *cx.frame));
    const Value tracer = &event == &"call"_name ? tracers.trace : frame->trace;
    if (tracer.empty()) return ok;
    tracers.event = &event;
    tracers.traced = &*frame;
    New<> answer = notify(cx, tracers.trace, tracer, *frame, event, argument);
    tracers.traced = nullptr;
    const Ref<> next = TRY(std::move(answer));
    if (!next.is_none()) frame->trace = next;
    return ok;
}

Status tell_profiler(Context& cx, Str& event, Value argument) {
    auto& tracers = cx.state<Tracers>();
    if (tracers.profile.empty()) return ok;
    const Ref<FrameObject> frame = TRY(frame_object(cx, *cx.frame));
    TRY(notify(cx, tracers.profile, tracers.profile, *frame, event, argument));
    return ok;
}

// Meanwhile the frame shows `line`, unless that is zero.
Status tell_both(Context& cx, Str& event, Value argument, int line) {
    const Ref<FrameObject> frame = TRY(frame_object(cx, *cx.frame));
    frame->shown_line = line;
    Status status = tell_tracer(cx, event, argument);
    if (!status.failed()) status = tell_profiler(cx, event, argument);
    frame->shown_line = 0;
    return status;
}

// The call that only makes a generator is no event.
bool is_visible(const Frame& frame) {
    constexpr std::uint32_t makes_generator = compile::generator | compile::coroutine | compile::async_generator;
    return (frame.marks & Frame::in_generator) != 0 || (frame.code->block->flags & makes_generator) == 0;
}

bool is_on_own_line(const Frame& frame) { return !frame.site().silent && frame.line() >= 0; }

// A line is reported when it is reached from another, and again when a jump goes back into it. A loop's own jumps would
// report its header twice, so those count only where `for_next` closes a round.
bool starts_line(const Frame& frame, std::int32_t previous) {
    if (previous < 0 || frame.code->line_of(previous) != frame.line()) return true;
    const Size index = frame.instruction();
    if (frame.pc->op == Op::for_next) return previous >= index + frame.pc->branch.offset;
    if (frame.pc->op == Op::loop) return true;  // it stands for a constant test
    if (index > previous || frame.pc->op == Op::delegate) return false;
    const Op jumped_by = frame.code->block->instructions[previous].op;
    return jumped_by != Op::for_next && jumped_by != Op::loop;
}

// The built-in function that a profiler is shown for this call, or empty if it is shown none.
New<> profiled_function(Context& cx, Value callable, const Args& args) {
    Value self = args.count > 0 ? args.values[0] : Value();
    if (is_exactly<BoundMethod>(callable)) {
        self = callable.as<BoundMethod>().self;
        callable = callable.as<BoundMethod>().function;
    }
    if (is_exactly<NativeFunction>(callable)) return callable;
    if (!is_exactly<NativeMethod>(callable) || self.empty()) return Value();
    const NativeSpec& method = *callable.as<NativeMethod>().spec;
    if (!type_of(self).is_subtype_of(*method.owner)) return Value();
    return bind_native(cx, method, self);
}

// CPython's `with` does not call `__enter__` as a program would, so profilers do not expect it.
bool is_entering_with(const Frame& frame, const NativeFunction& function) {
    return frame.site().shielded && function.spec->name == &"__enter__"_name;
}

// Code that was compiled to read a variable unchecked must find a value there, even if its assignment was jumped over.
Status bind_skipped_variables(Context& cx, Frame& frame, const compile::JumpPlan& plan) {
    const auto is_unbound = [&](compile::Register variable) { return frame.registers()[variable].empty(); };
    const auto count = std::ranges::count_if(plan.assumed_variables, is_unbound);
    if (count == 0) return ok;
    TRY(warn<RuntimeWarning>(cx, "assigning None to {} unbound local{}", count, count == 1 ? "" : "s"));
    for (const compile::Register variable : plan.assumed_variables) {
        if (is_unbound(variable)) frame.registers()[variable] = none;
    }
    return ok;
}

// No finalizer runs until the frame is whole again.
Status move_frame(Context& cx, Frame& frame, const compile::JumpPlan& plan) {
    const Size first = frame.code->variable_count;
    Vector<Ref<>> before;
    TRY(before.resize(cx, frame.code->register_count));
    for (Size reg = first; reg < before.size(); ++reg) before[reg] = Ref<>::adopt(take(frame.registers()[reg]));
    for (const auto [from, to] : plan.kept) frame.registers()[to] = before[from].leak();
    for (const compile::Register outer : plan.left_handlers) std::swap(cx.handled->exception, before[outer]);
    frame.pc = frame.code->instructions + plan.target;
    frame.object->traced_instruction = plan.target;
    return ok;
}

Status jump(Context& cx, Frame& frame, std::int32_t line) {
    const auto holds_object = [&](compile::Register reg) { return frame.registers()[reg].is_object(); };
    const auto source = static_cast<std::int32_t>(frame.instruction());
    const std::int32_t block_line = line - frame.code->first_line + frame.code->block->first_line;
    const auto outcome = compile::plan_jump(*frame.code->block, source, block_line, holds_object);
    const auto* plan = std::get_if<compile::JumpPlan>(&outcome);
    if (plan == nullptr) return raise<ValueError>(cx, "{}", std::string_view(std::get<std::string>(outcome)));
    TRY(bind_skipped_variables(cx, frame, *plan));
    return move_frame(cx, frame, *plan);
}

}  // namespace

Status jump_to_line(Context& cx, FrameObject& frame, Value line) {
    if (line.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    if (!is_int(line) || line.is_bool()) return raise<ValueError>(cx, "lineno must be an integer");
    auto& tracers = cx.state<Tracers>();
    if (tracers.traced != &frame) return raise<ValueError>(cx, "f_lineno can only be set by a trace function");
    if (tracers.event == &"call"_name)
        return raise<ValueError>(cx, "can't jump from the 'call' trace event of a new frame");
    if (tracers.event != &"line"_name) return raise<ValueError>(cx, "can only jump from a 'line' trace event");
    if (!line.is_small() || !std::in_range<std::int32_t>(line.as_small()))
        return raise<ValueError>(cx, "lineno out of range");
    const auto number = static_cast<std::int32_t>(line.as_small());
    if (number < frame.frame->code->first_line)
        return raise<ValueError>(cx, "line {} comes before the current code block", number);
    // A warning or a finalizer may run meanwhile, and must not start another jump.
    tracers.traced = nullptr;
    const Status status = jump(cx, *frame.frame, number);
    tracers.traced = &frame;
    return status;
}

void update_tracing(Context& cx) {
    const auto& tracers = cx.state<Tracers>();
    const bool is_set = !tracers.trace.empty() || !tracers.profile.empty();
    cx.tracing = is_set && !tracers.busy;
}

Status trace_entry(Context& cx) {
    const Frame& frame = *cx.frame;
    if (!is_visible(frame)) return ok;
    // Until the event is over, the frame shows the line of its `def`, or of the `yield` that it resumes from.
    const bool is_starting = frame.instruction() <= frame.code->block->body_start;
    const int line = is_starting ? frame.code->first_line : frame.code->line_of(frame.instruction() - 1);
    if (!is_starting) {
        // The rest of that line is no new one, even to a tracer that has only now come to this frame.
        const Ref<FrameObject> object = TRY(frame_object(cx, *cx.frame));
        if (object->traced_instruction < 0)
            object->traced_instruction = static_cast<std::int32_t>(frame.instruction() - 1);
    }
    return tell_both(cx, "call"_name, none, line);
}

Status trace_instruction(Context& cx) {
    const Frame& frame = *cx.frame;
    const auto index = static_cast<std::int32_t>(frame.instruction());
    const bool has_tracer = (frame.marks & Frame::has_object) != 0 && !frame.object->trace.empty();
    if (!has_tracer || index < frame.code->block->body_start || !is_on_own_line(frame)) return ok;
    const std::int32_t previous = std::exchange(frame.object->traced_instruction, index);
    if (frame.object->trace_lines && starts_line(frame, previous)) TRY(tell_tracer(cx, "line"_name, none));
    if (!frame.object->trace_opcodes) return ok;
    return tell_tracer(cx, "opcode"_name, none);
}

Status trace_return(Context& cx, Value result) {
    const Frame& frame = *cx.frame;
    const std::int32_t last_traced = (frame.marks & Frame::has_object) != 0 ? frame.object->traced_instruction : -1;
    // A way out that is no line of its own is shown at the last line that was.
    const bool borrows_line = !is_on_own_line(frame) && last_traced >= 0;
    const int line = borrows_line ? frame.code->line_of(last_traced) : 0;
    return tell_both(cx, "return"_name, result, line);
}

void trace_exception(Context& cx) {
    Ref<BaseException> error = take_error(cx);
    New<Tuple> details = tuple_of(cx, error->type, error, error->traceback.or_none());
    if (details.failed() || tell_tracer(cx, "exception"_name, details.take()).failed()) return;
    cx.raised = std::move(error);
}

Status trace_finish(Context& cx, Value iterator, Value result) {
    const bool is_plain_end = result.is_none() && !is_exactly<Coroutine>(iterator) && !is_exactly<AsyncStep>(iterator);
    if (is_plain_end || cx.state<Tracers>().trace.empty()) return ok;
    Type& stop = type_for<StopIteration>;
    const Ref<> error = TRY(result.is_none() ? call(cx, stop) : call(cx, stop, result));
    const Ref<Tuple> details = TRY(tuple_of(cx, stop, error, none));
    return tell_tracer(cx, "exception"_name, details);
}

void trace_stop(Context& cx) {
    if (error_matches(cx, type_for<StopIteration>)) trace_exception(cx);
}

void trace_throw(Context& cx) {
    Ref<> error = take_error(cx);
    const Frame& frame = *cx.frame;
    const bool is_starting = frame.instruction() < frame.code->block->body_start;
    if (tell_both(cx, "call"_name, none, is_starting ? frame.code->first_line : 0).failed()) return;
    cx.raised = std::move(error);
}

New<> call_with_tracing(Context& cx, Value callable, Tuple& arguments) {
    auto& tracers = cx.state<Tracers>();
    const Str* const event = tracers.event;
    const FrameObject* const traced = std::exchange(tracers.traced, nullptr);
    const bool was_busy = std::exchange(tracers.busy, false);
    update_tracing(cx);
    New<> result = call_unpacked(cx, callable, arguments.values(), nullptr);
    tracers.event = event;
    tracers.traced = traced;
    tracers.busy = was_busy;
    update_tracing(cx);
    return result;
}

void trace_unwind(Context& cx) {
    Ref<> error = take_error(cx);
    if (is_visible(*cx.frame) && trace_return(cx, none).failed()) return;
    cx.raised = std::move(error);
}

New<> call_profiled(Context& cx, Value callable, const Args& args) {
    if (cx.state<Tracers>().profile.empty()) return call_with(cx, callable, args);
    const Ref<> function = TRY(profiled_function(cx, callable, args));
    if (function.empty() || is_entering_with(*cx.frame, function.as<NativeFunction>()))
        return call_with(cx, callable, args);
    TRY(tell_profiler(cx, "c_call"_name, function));
    New<> result = call_with(cx, callable, args);
    if (cx.killed) return result;
    if (!result.failed()) {
        TRY(tell_profiler(cx, "c_return"_name, function));
        return result;
    }
    Ref<> error = take_error(cx);
    TRY(tell_profiler(cx, "c_exception"_name, function));
    cx.raised = std::move(error);
    return Raised{};
}

}  // namespace skerry::py
