#include "eval/vm/frames/call_stack.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/evaluate.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {

namespace {

// A call that crosses into another chunk is slow. So a thread starts with a large chunk, and those of a task, which may
// be one of a million, start small and grow fourfold.
constexpr Size first_chunk_of_task = interp::Heap::largest_small;
constexpr Size first_chunk_of_thread = 24 << 10;
constexpr Size largest_chunk = 256 << 10;

Status open_chunk(Context& cx, Size needed) {
    needed += sizeof(FrameChunk);
    FrameChunk* chunk = std::exchange(cx.spare_chunk, nullptr);
    if (chunk == nullptr || chunk->size < needed) {
        free_chunk(chunk);
        const Size first = cx.is_one_of_many ? first_chunk_of_task : first_chunk_of_thread;
        const Size size = larger(
            needed, cx.frame_chunk == nullptr ? first : smaller(larger(cx.frame_chunk->size * 4, 4096), largest_chunk));
        chunk = static_cast<FrameChunk*>(cx.heap.allocate(size));
        if (chunk == nullptr) return raise_no_memory(cx);
        chunk->size = size;
    }
    chunk->previous = std::exchange(cx.frame_chunk, chunk);
    chunk->previous_top = std::exchange(cx.frames_top, reinterpret_cast<char*>(chunk + 1));
    chunk->previous_end = std::exchange(cx.frames_end, reinterpret_cast<char*>(chunk) + chunk->size);
    return ok;
}

void release_contents(Frame& frame) {
    for (Value *reg = frame.registers(), *const end = reg + frame.code->register_count; reg != end; ++reg) {
        if (!reg->empty()) take(*reg).release();
    }
    frame.function->drop();
    frame.code->drop();
}

}  // namespace

Result<Frame*> push_frame(Context& cx, Function& function) {
    if (cx.depth >= cx.interpreter.recursion_limit) return RecursionGuard::raise_too_deep(cx, "");
    Code& code = *function.code;
    if (code.instructions == nullptr) TRY(code.prepare(cx));
    const bool opens = code.frame_size > cx.frames_end - cx.frames_top;
    if (opens) TRY(open_chunk(cx, code.frame_size));
    Frame* frame = place_frame(cx, retained(function).as<Function>(), code);
    frame->marks = opens ? Frame::opens_chunk : 0;
    for (Size index = 0; index < code.register_count; ++index) frame->registers()[index] = opaque_empty();
    return frame;
}

Result<Frame*> push_call(Context& cx, Function& function, Value first, const Args& args) {
    Frame* frame = nullptr;
    if (Code& code = *function.code; code.instructions != nullptr && has_room_to_call(cx, code)) {
        function.hold();
        frame = place_frame(cx, function, code);
        empty_registers(*frame, code, 0);
    } else {
        frame = TRY(push_frame(cx, function));
    }
    if (!bind_arguments(cx, function, frame->registers(), first, args).failed()) return frame;
    release_contents(*frame);
    free_frame(cx, *frame);
    return Raised{};
}

void free_frame(Context& cx, Frame& frame) {
    cx.frames_top = reinterpret_cast<char*>(&frame);
    if ((frame.marks & Frame::opens_chunk) == 0) return;
    FrameChunk* chunk = std::exchange(cx.frame_chunk, cx.frame_chunk->previous);
    cx.frames_top = chunk->previous_top;
    cx.frames_end = chunk->previous_end;
    // Keep the larger, so that a task settles on a chunk that holds its usual depth.
    if (cx.spare_chunk == nullptr || cx.spare_chunk->size < chunk->size) std::swap(chunk, cx.spare_chunk);
    free_chunk(chunk);
}

void end_frame(Context& cx, Frame& frame) {
    if ((frame.marks & Frame::has_object) == 0) return release_contents(frame);
    const auto object = Ref<FrameObject>::from(Ref<>::adopt(frame.object));
    Frame* const back = frame.back;
    object->frame =
        static_cast<Frame*>(std::memcpy(static_cast<void*>(object.get() + 1), &frame, frame.code->frame_size));
    object->frame->back = nullptr;
    object->frame->marks = Frame::has_object;
    object->ended = true;
    if (back != nullptr && object->count > 1) {
        const ErrorAside aside(cx);
        New<FrameObject> before = frame_object(cx, *back);
        if (before.failed()) cx.raised.reset();
        if (!before.failed()) object->back = before.take();
    }
    clear(object->frame->registers() + frame.code->variable_count,
          frame.code->register_count - frame.code->variable_count);
}

void visit_frame(const Frame& frame, Visitor& visit) {
    visit.trace(frame.function);
    visit.trace(frame.code);
    for (Size index = 0; index < frame.code->register_count; ++index)
        visit(reinterpret_cast<Ref<>&>(frame.registers()[index]));
}

FrameObject::~FrameObject() {
    if (ended) release_contents(*frame);
}

void FrameObject::visit(Visitor& visit) {
    visit(trace);
    visit(back);
    visit(locals);
    if (ended) visit_frame(*frame, visit);
}

New<FrameObject> frame_object(Context& cx, Frame& frame) {
    if ((frame.marks & Frame::has_object) == 0) {
        frame.object =
            &TRY(make_sized<FrameObject>(cx, type_for<FrameObject>, frame.code->frame_size)).leak().as<FrameObject>();
        frame.object->frame = &frame;
        frame.marks |= Frame::has_object;
    }
    return frame.object;
}

New<FrameObject> make_ended_frame(Context& cx, Code& code, Size instruction) {
    Frame& frame = *TRY(push_frame(cx, *TRY(make_function(cx, code, *TRY(make<Dict>(cx))))));
    frame.back = nullptr;
    frame.pc += instruction;
    New<FrameObject> object = frame_object(cx, frame);
    end_frame(cx, frame);
    free_frame(cx, frame);
    return object;
}

void record_traceback(Context& cx, Frame& frame) {
    const Ref<BaseException> error = take_error(cx);
    const auto record = [&]() -> Status {
        Ref<Traceback> entry = TRY(make<Traceback>(cx));
        entry->frame = TRY(frame_object(cx, frame));
        entry->last_instruction = static_cast<std::int32_t>(2 * frame.instruction());
        entry->line = frame.line();
        entry->next = Ref<Traceback>::from(std::move(error->traceback));
        if (!entry->next.empty()) entry->next->is_known_first = false;
        error->traceback = std::move(entry);
        return ok;
    };
    static_cast<void>(record());  // out of memory, the entry is left out
    cx.raised = error;
}

New<> call_function(Context& cx, Value function, const Args& args) {
    const bool is_direct = args.keywords == nullptr && can_call_directly(cx, function.as<Function>(), args.count);
    Frame* frame = is_direct ? place_direct_call(cx, retained(function).as<Function>(), args.count)
                             : TRY(push_call(cx, function.as<Function>(), {}, args));
    for (Size index = 0; is_direct && index < args.count; ++index)
        frame->registers()[index] = retained(args.values[index]);
    link_frame(cx, *frame, Frame::Caller::native);
    return run_frame(cx);
}

New<> evaluate(Context& cx, Code& code, Dict& globals, Value locals, Tuple* closure) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    const Ref<Function> function = TRY(make_function(cx, code, globals));
    function->closure = closure;
    return call_with_namespace(cx, *function, locals);
}

New<> call_with_namespace(Context& cx, Function& function, Value locals) {
    if ((function.code->block->flags & compile::optimized) != 0) return call(cx, function);
    Frame& frame = *TRY(push_frame(cx, function));
    if (locals != function.globals) frame.registers()[0] = retained(locals);
    link_frame(cx, frame, Frame::Caller::native);
    return run_frame(cx);
}

Value current_builtins(Context& cx) {
    return cx.frame != nullptr ? Value(cx.frame->function->builtins) : Value(cx.interpreter.builtins);
}

Dict* VirtualMachine::current_globals(Context& cx) const { return cx.frame != nullptr ? cx.frame->globals : nullptr; }

}  // namespace skerry::py
