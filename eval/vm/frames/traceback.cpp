// Tracebacks: the chain of frames that an exception has passed through.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {
namespace {

Value get_next(Context& /*cx*/, Traceback& self) { return self.next; }

// No chain can lead to an entry that is known to be first, so only the others need the search for a loop.
Status set_next(Context& cx, Traceback& self, Value next) {
    if (next.empty()) return raise<TypeError>(cx, "can't delete tb_next attribute");
    if (!next.is_none() && !is<Traceback>(next))
        return raise<TypeError>(cx, "expected traceback object, got '{}'", type_name(next));
    Traceback* const following = cast<Traceback>(next);
    if (following != nullptr) following->is_known_first = false;
    for (const Traceback* link = following; link != nullptr && !self.is_known_first; link = link->next.get()) {
        if (link == &self) return raise<ValueError>(cx, "traceback loop detected");
    }
    self.next = following;
    return ok;
}

New<> create(Context& cx, Type& /*type*/, Value next, FrameObject& frame, int instruction, int line) {
    Ref<Traceback> made = TRY(make<Traceback>(cx));
    made->frame = frame;
    made->last_instruction = instruction;
    made->line = line;
    made->is_known_first = true;
    TRY(set_next(cx, *made, next));
    return made;
}

void define_traceback(TypeBuilder& type) {
    type.constructor("(tb_next, tb_frame, tb_lasti, tb_lineno)", create);
    type.property("tb_next", get_next, set_next);
    type.field("tb_frame", &Traceback::frame);
    type.field("tb_lasti", &Traceback::last_instruction);
    type.property("tb_lineno", [](Context&, Traceback& self) { return line_or_none(self.line); });
}

const BuiltinType<Traceback> traceback_type{"traceback", define_traceback};

Status add_entry(Context& cx, BaseException& error, Frame& frame) {
    Ref<Traceback> entry = TRY(make<Traceback>(cx));
    entry->frame = TRY(frame_object(cx, frame));
    entry->last_instruction = static_cast<std::int32_t>(2 * frame.instruction());
    entry->line = frame.line();
    entry->next = Ref<Traceback>::from(std::move(error.traceback));
    if (!entry->next.empty()) entry->next->is_known_first = false;
    error.traceback = std::move(entry);
    return ok;
}

}  // namespace

New<FrameObject> make_ended_frame(Context& cx, Code& code, Size instruction) {
    const Ref<Dict> globals = TRY(make<Dict>(cx));
    const Ref<Function> function = TRY(make_function(cx, code, *globals));
    Frame& frame = *TRY(push_frame(cx, *function));
    frame.back = nullptr;
    frame.pc += instruction;
    New<FrameObject> object = frame_object(cx, frame);
    end_frame(cx, frame);
    free_frame(cx, frame);
    return object;
}

void record_traceback(Context& cx, Frame& frame) {
    const Ref<BaseException> error = take_error(cx);
    static_cast<void>(add_entry(cx, *error, frame));  // out of memory, the entry is left out
    cx.raised = error;
}

}  // namespace skerry::py
