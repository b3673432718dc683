#include "eval/vm/frames/call_stack.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/accelerator.hpp"
#include "eval/vm/frames/first_chunk.hpp"

namespace skerry::py {
namespace {

// A task's frames lie in a chain of chunks, and never move. A call that crosses into another chunk is slow. So a thread
// starts with a large chunk, and those of a task, which may be one of a million, start small and grow.
constexpr Size first_chunk_of_task = interp::Heap::largest_small;
constexpr Size first_chunk_of_thread = 24 << 10;
constexpr Size least_later_chunk = 4 << 10;
constexpr Size largest_chunk = 256 << 10;
constexpr Size chunk_growth = 4;

Size usual_chunk_size(const Context& cx) {
    if (cx.frame_chunk == nullptr) return cx.is_one_of_many ? first_chunk_of_task : first_chunk_of_thread;
    const Size grown = larger(cx.frame_chunk->size * chunk_growth, least_later_chunk);
    return smaller(grown, largest_chunk);
}

Status open_chunk(Context& cx, Size frame_size) {
    const Size needed = frame_size + Size{sizeof(FrameChunk)};
    FrameChunk* chunk = std::exchange(cx.spare_chunk, nullptr);
    if (chunk == nullptr || chunk->size < needed) {
        free_chunk(chunk);
        const Size size = larger(needed, usual_chunk_size(cx));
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
    Value* const end = frame.registers() + frame.code->register_count;
    for (Value* reg = frame.registers(); reg != end; ++reg) {
        if (!reg->empty()) take(*reg).release();
    }
    frame.function->drop();
    frame.code->drop();
}

// A frame object that outlives its call keeps its f_back. With no memory for that one, it does without.
void remember_caller(Context& cx, FrameObject& object, Frame& caller) {
    const ErrorAside aside(cx);
    New<FrameObject> before = frame_object(cx, caller);
    if (before.failed()) {
        cx.raised.reset();
        return;
    }
    object.back = before.take();
}

// The object has room for the frame after itself. It keeps the variables, but not the temporaries.
void move_into_object(Context& cx, Frame& frame) {
    const auto object = Ref<FrameObject>::from(Ref<>::adopt(frame.object));
    const Code& code = *frame.code;
    Frame* const caller = frame.back;
    Frame& copy = copy_frame(object.get() + 1, frame);
    copy.marks = Frame::has_object;
    object->frame = &copy;
    object->ended = true;
    if (caller != nullptr && object->count > 1) remember_caller(cx, *object, *caller);
    clear(copy.registers() + code.variable_count, code.register_count - code.variable_count);
}

}  // namespace

void keep_first_chunk(Context& cx) {
    // The spare one is large enough for no frame, so this cannot fail.
    if (cx.spare_chunk != nullptr) static_cast<void>(open_chunk(cx, 0));
}

Result<Frame*> push_frame(Context& cx, Function& function) {
    if (cx.depth >= cx.interpreter.recursion_limit) return RecursionGuard::raise_too_deep(cx, "");
    Code& code = *function.code;
    if (code.instructions == nullptr) TRY(code.prepare(cx));
    const bool opens = code.frame_size > cx.frames_end - cx.frames_top;
    if (opens) TRY(open_chunk(cx, code.frame_size));
    function.hold();
    Frame* frame = place_frame(cx, function, code);
    frame->marks = opens ? Frame::opens_chunk : 0;
    for (Size index = 0; index < code.register_count; ++index) frame->registers()[index] = opaque_empty();
    return frame;
}

Result<Frame*> push_call(Context& cx, Function& function, Value first, const Args& args) {
    Code& code = *function.code;
    Frame* frame = nullptr;
    if (code.instructions != nullptr && has_room_to_call(cx, code)) {
        function.hold();
        frame = place_frame(cx, function, code);
        empty_registers(*frame, code, 0);
    } else {
        frame = TRY(push_frame(cx, function));
    }
    const Status bound = bind_arguments(cx, function, frame->registers(), first, args);
    if (!bound.failed()) return frame;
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
    if ((frame.marks & Frame::has_object) == 0) {
        release_contents(frame);
    } else {
        move_into_object(cx, frame);
    }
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
    if ((frame.marks & Frame::has_object) != 0) return frame.object;
    Ref<FrameObject> object = TRY(make_sized<FrameObject>(cx, type_for<FrameObject>, frame.code->frame_size));
    object->frame = &frame;
    object->hold();
    frame.object = object.get();
    frame.marks |= Frame::has_object;
    return object;
}

New<> call_function(Context& cx, Value callable, const Args& args) {
    auto& function = callable.as<Function>();
    Frame* frame = nullptr;
    if (args.keywords == nullptr && can_call_directly(cx, function, args.count)) {
        function.hold();
        frame = place_direct_call(cx, function, args.count);
        for (Size index = 0; index < args.count; ++index) frame->registers()[index] = retained(args.values[index]);
    } else {
        frame = TRY(push_call(cx, function, {}, args));
    }
    link_frame(cx, *frame, Frame::Caller::native);
    const void* const entry = frame->code->entry;
    if (entry != nullptr && may_skip_dispatch(cx)) return run_compiled_frame(cx, entry, {});
    return run_frame(cx);
}

}  // namespace skerry::py
