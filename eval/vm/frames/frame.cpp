// Frames and tracebacks as Python code sees them.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/virtual_machine.hpp"

namespace skerry::py {
namespace {

using VariableKind = compile::Variable::Kind;

// Where the variable's value is. The first instructions of a frame make its cells, so they may not be there yet.
Value& place_of(const Frame& frame, Size index) {
    Value& reg = frame.registers()[index];
    const bool in_cell = frame.code->block->variables[index].kind > VariableKind::local && is_exactly<Cell>(reg);
    return in_cell ? reg.as<Cell>().value : reg;
}

Status clear_frame(Context& cx, FrameObject& self) {
    if (self.ended) {
        clear(self.frame->registers(), self.frame->code->register_count);
        self.locals.reset();
        return ok;
    }
    if ((self.frame->marks & Frame::in_generator) == 0 ||
        Generator::around(*self.frame).state == Generator::State::running) {
        return raise<RuntimeError>(cx, "cannot clear an executing frame");
    }
    TRY(close_generator(cx, *Ref<Generator>(Generator::around(*self.frame))));
    return self.ended ? clear_frame(cx, self) : ok;
}

Value line_or_none(int line) { return line < 0 ? none : Value::small(line); }

const BuiltinType<FrameObject> frame_type{
    "frame", [](TypeBuilder& type) {
        type.slots.repr = [](Context& cx, Value self) {
            const Frame& frame = *self.as<FrameObject>().frame;
            return format_str(cx, "<frame at 0x{:x}, file {}, line {}, code {}>", identity_of(self),
                              Repr{frame.code->filename}, frame.line(), *frame.code->name);
        };
        type.method("clear()", clear_frame);
        type.property("f_back", frame_before);
        type.property("f_locals", [](Context& cx, FrameObject& self) { return frame_locals(cx, *self.frame); });
        type.property("f_code", [](Context&, FrameObject& self) { return self.frame->code; });
        type.property("f_globals", [](Context&, FrameObject& self) { return self.frame->globals; });
        type.property("f_builtins", [](Context&, FrameObject& self) { return Value(self.frame->function->builtins); });
        type.property("f_lasti", [](Context&, FrameObject& self) { return 2 * self.frame->instruction(); });
        type.property(
            "f_lineno",
            [](Context&, FrameObject& self) {
                return line_or_none(self.shown_line != 0 ? self.shown_line : self.frame->line());
            },
            [](Context& cx, FrameObject&, Value) -> Status {
                return raise<NotImplementedError>(cx, "jumping by setting f_lineno is not supported");
            });
        type.property(
            "f_trace", [](Context&, FrameObject& self) { return Value(self.trace); },
            [](Context&, FrameObject& self, Value tracer) {
                self.trace = tracer.unless_none();
                if (self.traced_instruction < 0 && self.shown_line == 0)
                    self.traced_instruction = static_cast<std::int32_t>(self.frame->instruction());
                return ok;
            });
        type.writable_field("f_trace_lines", &FrameObject::trace_lines);
        type.writable_field("f_trace_opcodes", &FrameObject::trace_opcodes);
    }};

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

const BuiltinType<Traceback> traceback_type{
    "traceback", [](TypeBuilder& type) {
        type.constructor("(tb_next, tb_frame, tb_lasti, tb_lineno)",
                         [](Context& cx, Type&, Value next, FrameObject& frame, int instruction, int line) -> New<> {
                             Ref<Traceback> made = TRY(make<Traceback>(cx));
                             made->frame = frame;
                             made->last_instruction = instruction;
                             made->line = line;
                             made->is_known_first = true;
                             TRY(set_next(cx, *made, next));
                             return made;
                         });
        type.property(
            "tb_next", [](Context&, Traceback& self) { return Value(self.next); }, set_next);
        type.field("tb_frame", &Traceback::frame);
        type.field("tb_lasti", &Traceback::last_instruction);
        type.property("tb_lineno", [](Context&, Traceback& self) { return line_or_none(self.line); });
    }};

}  // namespace

New<FrameObject> frame_before(Context& cx, FrameObject& object) {
    return object.frame->back != nullptr ? frame_object(cx, *object.frame->back) : New<FrameObject>(object.back);
}

New<> frame_locals(Context& cx, Frame& frame) {
    if ((frame.code->block->flags & compile::optimized) == 0)
        return frame.registers()[0].empty() ? Value(frame.globals) : frame.registers()[0];
    const Ref<FrameObject> object = TRY(frame_object(cx, frame));
    if (object->locals.empty()) object->locals = TRY(make<Dict>(cx));
    const Ref<Dict> locals = object->locals;
    // Replacing a value may run a finalizer that ends the frame, which moves it.
    for (Size index = 0; index < object->frame->code->variable_count; ++index) {
        const Value name = (*object->frame->code->variables)[index], value = place_of(*object->frame, index);
        if (value.empty()) TRY(locals->remove(cx, name));
        if (!value.empty()) TRY(locals->set(cx, name, value));
    }
    return locals;
}

void write_locals_back(FrameObject& object) {
    for (Size index = 0; !object.locals.empty() && index < object.frame->code->variable_count; ++index) {
        const Value value = object.locals->get_name((*object.frame->code->variables)[index].as<Str>());
        const bool is_ready = object.frame->code->block->variables[index].kind == VariableKind::local ||
                              object.frame->instruction() >= object.frame->code->block->body_start;
        if (!value.empty() && is_ready) store(place_of(*object.frame, index), retained(value));
    }
}

Status VirtualMachine::find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance) const {
    const Frame* frame = cx.frame;
    if (frame == nullptr || frame->code->block->positional == 0)
        return raise<RuntimeError>(cx, "super(): no arguments");
    instance = place_of(*frame, 0);
    if (instance.empty()) return raise<RuntimeError>(cx, "super(): arg[0] deleted");
    for (Size index = frame->code->variable_count - frame->code->block->free_count; index < frame->code->variable_count;
         ++index) {
        if ((*frame->code->variables)[index] != "__class__"_name) continue;
        type = place_of(*frame, index);
        if (type.empty()) return raise<RuntimeError>(cx, "super(): empty __class__ cell");
        return is<Type>(type) ? ok : raise<RuntimeError>(cx, "super(): __class__ is not a type ({})", type_name(type));
    }
    return raise<RuntimeError>(cx, "super(): __class__ cell not found");
}

// A held cancel asks at every safe point. A frame's callers stand still for as long as it runs, so the frames that one
// walk has passed are marked, and the next walk stops at the first of them.
bool cancel_may_land(const Context& cx, bool at_wait) {
    if (cx.cancel_shields > 0) return false;
    if (!at_wait && cx.frame != nullptr && cx.frame->code->in_library) return false;
    const Frame* holder = cx.frame;
    while (holder != nullptr && (holder->marks & Frame::above_shield) == 0 && !holder->site().shielded)
        holder = holder->back;
    if (holder == nullptr) return true;
    for (Frame* frame = cx.frame; frame != holder; frame = frame->back) frame->marks |= Frame::above_shield;
    return false;
}

}  // namespace skerry::py
