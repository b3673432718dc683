// The walk through the bytecode, the simplest instructions, and the general way for any.
#include <algorithm>

#include "eval/compile/operands.hpp"
#include "eval/jit/builder/builder.hpp"
#include "eval/jit/runtime/performers.hpp"

namespace skerry::py::jit {
namespace {

using compile::Access;

constexpr int most_attempts = 16;
// Code that has kept coming to new places will come to more.
constexpr int compilations_that_skip = 8;
constexpr int most_nodes = 30000;

Kinds kinds_made_by(compile::Op op) {
    switch (op) {
        case compile::Op::build_tuple: return kind::tuple;
        case compile::Op::build_list: return kind::list;
        case compile::Op::build_dict: return kind::dict;
        case compile::Op::make_function: return kind::function;
        case compile::Op::make_cell: return kind::cell;
        default: return kind::any;
    }
}

// Whether the code would spend more time going in and out than it would save.
bool keeps_leaving(const Profile& profile, int first, int last) {
    constexpr int cost_of_leaving = 12;  // in instructions
    const compile::CodeBlock& block = *profile.code.block;
    const bool is_asynchronous = (block.flags & (compile::coroutine | compile::async_generator)) != 0;
    int gain = 0;
    for (int index = first; index <= last; index += size_of(block.instructions[index].op)) {
        const compile::Op op = block.instructions[index].op;
        const Feedback& feedback = profile.feedback[index];
        if (!feedback.has(Feedback::has_run)) continue;
        if (op == compile::Op::delegate || (is_asynchronous && info_of(op).has(compile::effect::suspends))) return true;
        gain += feedback.has(Feedback::meets_interpreter) ? -cost_of_leaving : 1;
    }
    return gain < 0 && !profile.engine.settings.is_eager;
}

}  // namespace

const char* build_graph(Profile& profile, const Start& start, Graph& graph) {
    Lessons lessons;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        graph = Graph();
        Builder builder(profile, graph, lessons);
        builder.build(start);
        if (builder.refusal != nullptr || !builder.has_learnt) return builder.refusal;
    }
    return "its loops did not settle";
}

Builder::Scope::Scope(Profile& own_profile, Scope* own_parent, int own_base, int own_id)
    : profile(own_profile),
      block(*profile.code.block),
      parent(own_parent),
      base(own_base),
      id(own_id),
      last(static_cast<int>(block.instructions.size()) - 1) {}

void Builder::build(const Start& start) {
    Scope scope(root_, nullptr, 0, 0);
    scope_ = &scope;
    may_skip_unseen_ = start.compilations <= compilations_that_skip;
    int entry = 0;
    if (start.instruction != Start::of_function) {
        const LoopRange& loop = root_.flow().loop_ending_at(start.instruction);
        scope.first = loop.first;
        scope.last = loop.last;
        entry = loop.header;
    }
    if (keeps_leaving(root_, scope.first, scope.last)) refusal = "it works with `await` or `yield from`";
    block_ = new_block();
    move_to(entry);
    add(Operation::entry, Form::none);
    assume_nothing(entry);
    if (start.instruction == Start::of_function && (scope.block.flags & compile::optimized) != 0) {
        const int stars = std::popcount(scope.block.flags & (compile::takes_rest | compile::takes_keywords));
        const int parameters = scope.block.positional + scope.block.keyword_only + stars;
        for (int reg = 0; reg < root_.code.variable_count; ++reg) {
            slot(reg).kinds = kind::value;
            if (reg >= parameters) slot(reg).value = constant(Value());
        }
    }
    if (start.instruction == Start::of_function) {
        Path unhurried = fork(!Test{Condition::is_quiet});
        depart(Departure::Kind::start);
        resume(std::move(unhurried));
    }
    go(entry);
    build_range(scope.first, scope.last + 1, scope.last + 1);
    if (refusal == nullptr && !scope.waiting.empty()) refusal = "a loop has two ways in";
    scope_ = nullptr;
}

// The walk.

void Builder::move_to(int index) {
    scope_->index = index;
    place_ = {scope_->profile.code.serial, index};
    last_snapshot_ = nullptr;
}

// Only loops that end before `limit` are built as loops.
void Builder::build_range(int first, int end, int limit) {
    const Flow& flow = scope_->profile.flow();
    for (int index = first; index < end && !has_stopped();) {
        if (const LoopRange* const loop = flow.loop_from(index, limit)) {
            build_loop(*loop);
            index = loop->last + 1;
        } else {
            build_at(index);
            index += size_of(scope_->block.instructions[index].op);
        }
    }
}

void Builder::build_round(const LoopRange& loop) {
    const bool starts_at_end = loop.header == loop.last;
    if (starts_at_end) build_at(loop.last);
    build_range(loop.first, loop.last, loop.last);
    if (!starts_at_end && !has_stopped()) build_at(loop.last);
}

void Builder::build_at(int index) {
    if (!gather(index)) return;
    if (graph_.node_count() > most_nodes) refusal = "it is too large";
    if (root_.engine.settings.exit_seed != 0) force_exit();
    if (compile::info_of(now().op).has(compile::effect::polls)) guard({Condition::is_quiet}, ExitReason::expected);
    const bool passes_value_on =
        now().has(Instruction::consumes_b) &&
        (now().op == Op::move || (now().op == Op::return_value && is_inlined() && scope_->caller == Caller::call));
    if (!is_arithmetic(now().op) && !passes_value_on) box_operands();
    if (seen().has(Feedback::runs_finalizers) && performer_for(now().op) != nullptr) {
        perform();
        return;
    }
    if (build_without_feedback()) return;
    if (!seen().has(Feedback::has_run) && may_skip_unseen_) {
        end_with_exit(ExitReason::never_ran);
        return;
    }
    const bool may_guess = seen().has(Feedback::has_run) && seen().failures < Feedback::most_failures;
    if (!may_guess || !specialize()) perform();
}

// For -X jit_stress. The seed chooses the instructions, and each of those exits at some of its visits.
void Builder::force_exit() {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    constexpr std::uint64_t one_in = 4;
    const std::uint64_t site = place_.instruction + (std::uint64_t{place_.serial} << 32);
    const std::uint64_t mixed = (site + root_.engine.settings.exit_seed * golden_ratio) * golden_ratio;
    if ((mixed >> 32) % one_in != 0) return;
    Node* const clock = address(&root_.engine.stress_clock);
    const Field ticks = field::raw(0, alias::unnoted, 4);
    add(Operation::increase, Form::none, {clock, integer(1)})->width = ticks.width;
    Node* const phase = compute(Operation::remainder, load(clock, ticks), integer(7));
    guard({Condition::not_equal, phase, integer(0)}, ExitReason::expected);
}

bool Builder::build_without_feedback() {
    const Instruction& at = now();
    const int variable_count = scope_->profile.code.variable_count;
    switch (at.op) {
        case Op::nop: go_on(); break;
        case Op::jump:
        case Op::loop: go(scope_->index + at.branch.offset); break;
        case Op::load_constant: finish(literal()); break;
        case Op::move:
            // Two registers must not come to hold what would be boxed as two objects.
            if (!at.has(Instruction::consumes_b)) narrow(peek(at.b));
            put(at.a, claim(at.b, at.has(Instruction::consumes_b)));
            go_on();
            break;
        case Op::clear:
            for (int reg = at.a; reg < at.a + at.c; ++reg) {
                drop(reg);
                if (reg < variable_count) put(reg, {constant(Value()), Hold::borrowed});
            }
            go_on();
            break;
        case Op::load_closure: {
            Node* const closure = load(function_in_progress(), field::function_closure);
            for (int index = 0; index < at.c; ++index) {
                Node* const cell = load(closure, field::value(field::tuple_item(index).offset, kind::cell));
                put(at.a + index, {cell, Hold::borrowed});
            }
            go_on();
            break;
        }
        case Op::jump_none: branch(is(peek(at.b), none)); break;
        case Op::jump_is: build_identity(); break;
        case Op::return_value:
        case Op::return_constant: build_return(); break;
        case Op::yield: build_yield(); break;
        case Op::make_generator: build_make_generator(); break;
        default: return false;
    }
    return true;
}

// False, with nothing done but guards, if it takes the general way.
bool Builder::specialize() {
    const Instruction& at = now();
    const Outcome jump = [this](const Test& test) { branch(test); };
    if (is_arithmetic(at.op)) return build_arithmetic();
    if (is_comparing_jump(at.op)) return build_comparison(comparison_of(at.op), jump);
    switch (at.op) {
        case Op::check_bound:
        case Op::make_cell:
        case Op::load_cell:
        case Op::store_cell: build_variable(); return true;
        case Op::build_dict:
            if (at.c != 0) return false;
            finish(checked(call(helper::make_empty_dict, kind::any, {context_}), kind::dict), Hold::owned);
            return true;
        case Op::list_append:
            append(peek(at.a), at.b, at.has(Instruction::consumes_b), [this] { go_on(); });
            return true;
        case Op::set_add:
            if (seen().has(Feedback::unusual)) return false;
            add_to_set(peek(at.a), at.b);
            consume();
            go_on();
            return true;
        case Op::load_global:
        case Op::load_name: return build_global(false);
        case Op::store_global:
        case Op::store_name: return build_global(true);
        case Op::get_attribute:
        case Op::get_method:
        case Op::set_attribute: return build_attribute();
        case Op::get_item:
        case Op::get_item_constant: return build_get_item();
        case Op::set_item: return build_set_item();
        case Op::get_slice: return build_slice();
        case Op::unary: return build_unary();
        case Op::compare:
            return build_comparison(static_cast<CompareOp>(at.word),
                                    [this](const Test& test) { finish(to_boolean(test)); });
        case Op::jump_if: return build_truth(peek(at.b), seen().b, jump);
        case Op::jump_in: return build_membership();
        case Op::iterate: return build_iterate();
        case Op::for_next: return build_for_next();
        case Op::unpack: return build_unpack();
        case Op::build_tuple:
        case Op::build_list: return build_sequence(at.op == Op::build_tuple);
        case Op::make_function: return build_make_function();
        case Op::call:
        case Op::call_method:
        case Op::call_keywords: return build_call();
        default: return false;
    }
}

void Builder::build_variable() {
    const Instruction& at = now();
    if (at.op == Op::store_cell) {
        overwrite(peek(at.a), field::cell_value, nullptr, at.b, at.has(Instruction::consumes_b));
    } else if (at.op == Op::make_cell) {
        Node* const cell = call(helper::make_cell, kind::any, {context_, peek_boxed(at.a)});
        put(at.a, {checked(cell, kind::cell), Hold::owned});
    } else {
        Node* const value = at.op == Op::load_cell ? load(peek(at.b), field::cell_value) : peek(at.a);
        guard(!is(value, Value()));
        if (at.op == Op::load_cell) put(at.a, {value, Hold::borrowed});
    }
    go_on();
}

// What the path knows, narrowed by what has been seen, unless those disagree.
Kinds Builder::likely(const Node* value, Kinds seen_kinds) const {
    if (value->form == Form::integer) return kind::small;
    if (value->form == Form::real) return kind::real;
    if (value->form == Form::natural) return kind::integer;
    const Kinds known = kinds_of(value);
    return may_be(known, seen_kinds) ? known & seen_kinds : known;
}

Node* Builder::function_in_progress() {
    return is_inlined() ? value_in(scope_->base - 1) : load(frame_, field::frame_function);
}

// Ends of instructions.

void Builder::go(int index) {
    release_dying();
    const int own_index = std::exchange(scope_->index, index);
    if (std::exchange(may_hold_finalizers_, false)) guard({Condition::holds_none}, ExitReason::finalizers);
    if (index < scope_->first || index > scope_->last) {
        last_snapshot_ = nullptr;
        leave();
    } else if (is_live()) {
        wait_at(index);
    }
    scope_->index = own_index;
    last_snapshot_ = nullptr;
}

// Puts the instruction's result in a.
void Builder::finish(Node* value, Hold hold) {
    consume();
    put(now().a, {value, hold});
    go_on();
}

void Builder::branch(const Test& test, const std::function<void()>& on_each_path) {
    const auto go_to = [&](int offset) {
        if (on_each_path) on_each_path();
        consume();
        go(scope_->index + offset);
    };
    Path onwards = fork(now().has(Instruction::jumps_if_true) ? test : !test);
    go_to(now().branch.offset);
    resume(std::move(onwards));
    go_to(1);
}

void Builder::guard_sure(Node* result) { guard({Condition::not_equal, result, integer(helper::unsure.bits())}); }

Node* Builder::checked(Node* result, Kinds kinds, bool may_be_unsure) {
    guard({Condition::not_equal, result, integer(helper::raised.bits())}, ExitReason::raised);
    if (may_be_unsure) guard_sure(result);
    result->kinds = kinds;
    return result;
}

// The general way.

// An inlined frame does not exist, so its call has to be built again as a real one.
bool Builder::allow_barrier() {
    if (is_inlined() && is_live()) {
        must_not_inline_ = true;
        block_ = &nowhere_;
    }
    narrow_slots();
    return is_live();
}

void Builder::save_pc(int cells) { initialize(frame_, field::frame_pc, address(&live() + cells)); }

void Builder::perform() {
    const Performer performer = performer_for(now().op);
    if (performer == nullptr) {
        leave();
        return;
    }
    if (!allow_barrier()) return;
    sync();
    const bool jumps = compile::info_of(now().op).jumps();
    Node* const outcome = add(Operation::perform, jumps ? Form::integer : Form::none, {address(&live())},
                              reinterpret_cast<std::intptr_t>(performer));
    pass_barrier();
    if (jumps) {
        Path onwards = fork({Condition::not_equal, outcome, integer(0)});
        note_effects(true);
        go(scope_->index + now().branch.offset);
        resume(std::move(onwards));
    }
    note_effects(false);
    if (compile::falls_through(now())) {
        go_on();
    } else {
        end_with_exit(ExitReason::expected);  // it has raised, so this is never reached
    }
}

// What the dispatch loop's handler has done to the frame.
void Builder::note_effects(bool has_jumped) {
    const auto uses = compile::uses_of(now());
    for (const compile::RegisterUse& use : uses) {
        const bool empties = use.empties() || (use.access == Access::advance && !has_jumped);
        for (int reg = use.first; empties && reg < use.end(); ++reg)
            slot(reg) = reg < root_.code.variable_count ? Slot{constant(Value()), Hold::stored} : Slot{};
    }
    for (const compile::RegisterUse& use : uses) {
        const bool writes = use.writes() || (use.access == Access::receive && has_jumped);
        for (int reg = use.first; writes && reg < use.end(); ++reg)
            slot(reg) = {nullptr, Hold::stored, kinds_made_by(now().op)};
    }
    last_snapshot_ = nullptr;
}

// Hands the instruction, and what follows it, to the dispatch loop.
void Builder::leave() {
    if (!allow_barrier()) return;
    sync();
    save_pc();
    depart(Departure::Kind::interpret);
}

// `recipient` is as field::frame_recipient.
void Builder::depart(Departure::Kind how, Node* recipient, Node* value) {
    Node* first_word = integer(static_cast<std::int64_t>(how));
    if (recipient != nullptr)
        first_word = compute(Operation::bit_or, compute(Operation::shift_left, recipient, integer(32)), first_word);
    end_with(Operation::depart, {first_word, value != nullptr ? value : constant(Value())});
}

}  // namespace skerry::py::jit
