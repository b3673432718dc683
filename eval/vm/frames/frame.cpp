// Frames as Python code sees them, and what other code asks of the running ones.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/frames/tracing.hpp"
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

Str& name_of_variable(const Frame& frame, Size index) { return (*frame.code->variables)[index].as<Str>(); }

bool is_executing(Frame& frame) {
    return (frame.marks & Frame::in_generator) == 0 || Generator::around(frame).state == Generator::State::running;
}

Status clear_frame(Context& cx, FrameObject& self) {
    if (!self.ended) {
        if (is_executing(*self.frame)) return raise<RuntimeError>(cx, "cannot clear an executing frame");
        const Ref<Generator> generator = Generator::around(*self.frame);
        TRY(close_generator(cx, *generator));
    }
    if (!self.ended) return ok;
    clear(self.frame->registers(), self.frame->code->register_count);
    self.locals.reset();
    return ok;
}

New<Str> repr(Context& cx, Value self) {
    const Frame& frame = *self.as<FrameObject>().frame;
    return format_str(cx, "<frame at 0x{:x}, file {}, line {}, code {}>", identity_of(self), Repr{frame.code->filename},
                      frame.line(), *frame.code->name);
}

Value get_line(Context& /*cx*/, FrameObject& self) {
    return line_or_none(self.shown_line != 0 ? self.shown_line : self.frame->line());
}

Value get_tracer(Context& /*cx*/, FrameObject& self) { return self.trace; }

// A tracer that is set in the middle of a line is not told of that line.
Status set_tracer(Context& /*cx*/, FrameObject& self, Value tracer) {
    self.trace = tracer.unless_none();
    if (self.traced_instruction < 0 && self.shown_line == 0)
        self.traced_instruction = static_cast<std::int32_t>(self.frame->instruction());
    return ok;
}

void define_frame(TypeBuilder& type) {
    type.slots.repr = repr;
    type.method("clear()", clear_frame);
    type.property("f_back", frame_before);
    type.property("f_locals", [](Context& cx, FrameObject& self) { return frame_locals(cx, *self.frame); });
    type.property("f_code", [](Context&, FrameObject& self) { return self.frame->code; });
    type.property("f_globals", [](Context&, FrameObject& self) { return self.frame->globals; });
    type.property("f_builtins", [](Context&, FrameObject& self) { return Value(self.frame->function->builtins); });
    type.property("f_lasti", [](Context&, FrameObject& self) { return 2 * self.frame->instruction(); });
    type.property("f_lineno", get_line, jump_to_line);
    type.property("f_trace", get_tracer, set_tracer);
    type.writable_field("f_trace_lines", &FrameObject::trace_lines);
    type.writable_field("f_trace_opcodes", &FrameObject::trace_opcodes);
}

const BuiltinType<FrameObject> frame_type{"frame", define_frame};

}  // namespace

New<FrameObject> frame_before(Context& cx, FrameObject& object) {
    if (object.frame->back == nullptr) return object.back;
    return frame_object(cx, *object.frame->back);
}

New<> frame_locals(Context& cx, Frame& frame) {
    if (!frame.is_function()) return frame.name_space();
    const Ref<FrameObject> object = TRY(frame_object(cx, frame));
    if (object->locals.empty()) object->locals = TRY(make<Dict>(cx));
    const Ref<Dict> locals = object->locals;
    // Replacing a value may run a finalizer that ends the frame, which moves it.
    for (Size index = 0; index < object->frame->code->variable_count; ++index) {
        const Str& name = name_of_variable(*object->frame, index);
        const Value value = place_of(*object->frame, index);
        if (value.empty()) {
            TRY(locals->remove(cx, name));
        } else {
            TRY(locals->set(cx, name, value));
        }
    }
    return locals;
}

void write_locals_back(FrameObject& object) {
    // As above, and a finalizer may clear the snapshot too.
    for (Size index = 0; !object.locals.empty() && index < object.frame->code->variable_count; ++index) {
        const Frame& frame = *object.frame;
        const compile::CodeBlock& block = *frame.code->block;
        const Value value = object.locals->get_name(name_of_variable(frame, index));
        const bool has_place =
            block.variables[index].kind == VariableKind::local || frame.instruction() >= block.body_start;
        if (!value.empty() && has_place) store(place_of(frame, index), retained(value));
    }
}

Dict* VirtualMachine::current_globals(Context& cx) const { return cx.frame != nullptr ? cx.frame->globals : nullptr; }

Status VirtualMachine::find_super_arguments(Context& cx, Ref<>& type, Ref<>& instance) const {
    const Frame* frame = cx.frame;
    if (frame == nullptr || frame->code->block->positional == 0)
        return raise<RuntimeError>(cx, "super(): no arguments");
    instance = place_of(*frame, 0);
    if (instance.empty()) return raise<RuntimeError>(cx, "super(): arg[0] deleted");
    const Size end = frame->code->variable_count;
    const Size first_free = end - frame->code->block->free_count;
    for (Size index = first_free; index < end; ++index) {
        if (&name_of_variable(*frame, index) != &"__class__"_name) continue;
        type = place_of(*frame, index);
        if (type.empty()) return raise<RuntimeError>(cx, "super(): empty __class__ cell");
        if (!is<Type>(type)) return raise<RuntimeError>(cx, "super(): __class__ is not a type ({})", type_name(type));
        return ok;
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
