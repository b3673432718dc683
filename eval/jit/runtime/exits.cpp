#include "eval/jit/runtime/exits.hpp"

#include <algorithm>
#include <bit>

#include "eval/jit/engine.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py::jit {
namespace {

// Nothing dies while this works, so a value that is only borrowed stays good until its turn.
class Rebuilder {
public:
    Rebuilder(Context& cx, const Activation& activation, const Exit& exit)
        : cx_(cx), activation_(activation), exit_(exit), next_(exit.entries.begin()) {}

    // False if memory has run out. The frames are then sound, and MemoryError is pending.
    bool rebuild() {
        for (std::size_t depth = 0; depth < exit_.frames.size(); ++depth) {
            const FrameRecipe& recipe = exit_.frames[depth];
            if (depth > 0 && !push(recipe)) return false;
            Frame& frame = *cx_.frame;
            frame.pc = frame.code->instructions + recipe.instruction;
            const std::int32_t end = recipe.first_slot + frame.code->register_count;
            for (; next_ != exit_.entries.end() && next_->slot < end; ++next_)
                frame.registers()[next_->slot - recipe.first_slot] = owned_value(*next_);
        }
        return !has_failed_;
    }

    // After that: lets go of what was meant for frames that could not be made.
    void release_the_rest() {
        for (; next_ != exit_.entries.end(); ++next_) {
            if (next_->is_owned && next_->form == Form::tagged) Value::from_bits(bits_of(*next_)).release();
        }
    }

private:
    [[nodiscard]] std::uint64_t bits_of(const Exit::Entry& entry) const {
        switch (entry.location.kind) {
            case Location::Kind::general: return activation_.general[entry.location.index];
            case Location::Kind::floating: return activation_.floating[entry.location.index];
            case Location::Kind::stack: return activation_.stack[entry.location.index];
            default: return entry.constant;
        }
    }

    New<> box(Form form, std::uint64_t bits) {
        if (form == Form::real) return make_float(cx_, std::bit_cast<double>(bits));
        return form == Form::natural ? make_int(cx_, bits) : make_int(cx_, static_cast<std::int64_t>(bits));
    }

    Value owned_value(const Exit::Entry& entry) {
        const std::uint64_t bits = bits_of(entry);
        if (entry.form == Form::tagged)
            return entry.is_owned ? Value::from_bits(bits) : retained(Value::from_bits(bits));
        New<> boxed = box(entry.form, bits);
        has_failed_ |= boxed.failed();
        return boxed.failed() ? none : boxed.take().leak();
    }

    bool push(const FrameRecipe& recipe) {
        auto& function = Value::from_bits(bits_of(*next_)).as<Function>();
        Result<Frame*> pushed = push_frame(cx_, function);
        if (pushed.failed()) return false;
        if (next_->is_owned) function.drop();
        ++next_;
        Frame& frame = *pushed.take();
        frame.result = recipe.result;
        link_frame(cx_, frame, recipe.caller);
        return true;
    }

    Context& cx_;
    const Activation& activation_;
    const Exit& exit_;
    std::vector<Exit::Entry>::const_iterator next_;
    bool has_failed_ = false;
};

// They see the frame at the instruction that let their objects go, as they would have in the dispatch loop.
void run_finalizers(Frame& frame, HeldFinalizers& held, Place place) {
    compile::Instruction* const next = frame.pc;
    if (place.serial == frame.code->serial) frame.pc = frame.code->instructions + place.instruction;
    held.release();
    frame.pc = next;
}

std::uint64_t version_of_keys(Context& cx, Dict& dict) {
    if (dict.keys_version == 0) dict.keys_version = cx.interpreter.next_version();
    return dict.keys_version;
}

}  // namespace

void NameSlots::refresh(Context& cx, const Frame& frame) {
    globals_version = no_version;
    builtins_version = no_version;
    builtins = frame.function->builtins;
    if (!is_exactly<Dict>(frame.globals) || !is_exactly<Dict>(builtins)) {
        builtins = {};
        return;
    }
    const auto slot_in = [](Dict& dict, const Str& name) {
        const Size index = dict.find_name(name);
        return index >= 0 ? &dict.entries[index].value : nullptr;
    };
    const Tuple& names = *frame.code->names;
    for (Size index = 0; index < names.size; ++index) {
        const auto& name = names[index].as<Str>();
        in_globals[index] = slot_in(*frame.globals, name);
        in_builtins[index] = in_globals[index] == nullptr ? slot_in(builtins.as<Dict>(), name) : nullptr;
    }
    globals_version = version_of_keys(cx, *frame.globals);
    builtins_version = version_of_keys(cx, builtins.as<Dict>());
}

Departure take_exit(Context* cx, const Activation* activation, std::size_t number, Unit* unit) noexcept {
    Exit& exit = unit->exits[number];
    Rebuilder rebuilder(*cx, *activation, exit);
    if (!rebuilder.rebuild()) {
        rebuilder.release_the_rest();
        return {Departure::Kind::raised};
    }
    // The dispatch loop must run this instruction itself, and not come straight back.
    compile::Instruction& next = *cx->frame->pc;
    if (compile::info_of(next.op).has(compile::effect::polls)) next.branch.number = std::max(next.branch.number, 1);
    switch (exit.reason) {
        case ExitReason::raised: return {Departure::Kind::raised};
        case ExitReason::expected: return {Departure::Kind::interpret};
        case ExitReason::finalizers:
            unit->profile.engine.note_surprise(*cx, *unit, exit);
            run_finalizers(*cx->frame, *activation->held, exit.blamed);
            return {Departure::Kind::interpret};
        default: break;
    }
    unit->profile.engine.note_surprise(*cx, *unit, exit);
    return {Departure::Kind::observe};
}

}  // namespace skerry::py::jit
