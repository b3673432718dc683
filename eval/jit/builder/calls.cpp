// Calls of Python functions, which are inlined or else made directly; returns; and generators.
#include <algorithm>

#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {
namespace {

using Way = Target::Way;

constexpr int longest_inlined = 150;
constexpr int most_inlined_instructions = 900;
constexpr int deepest_inlining = 5;
constexpr int most_failed_inlinings = 2;
constexpr std::uint32_t makes_generator = compile::generator | compile::coroutine | compile::async_generator;

// A field of a generator, as it is reached from its frame.
constexpr Field of_generator(std::size_t offset, std::uint8_t width = sizeof(Value)) {
    return field::raw(offset - sizeof(Generator), alias::unnoted, width);
}
constexpr Field generator_state = of_generator(offsetof(Generator, state), 1);
constexpr Field outer_handled = of_generator(offsetof(Generator, handled) + offsetof(HandledException, outer));

bool is_plain_generator(const Code& code) {
    return ((code.flags | code.block->flags) & makes_generator) == compile::generator;
}

}  // namespace

// Choosing the callee.

Profile* Builder::callee_of(const Target& target) const { return root_.engine.find(target.serial); }

void Builder::expect_code(Node* function, const Target& target) {
    Node* const code = load(expect(function, kind::function), field::function_code);
    guard_field(code, field::code_serial, integer(target.serial));
}

bool Builder::build_call() {
    const Instruction& at = now();
    const std::vector<Target>& targets = seen().targets;
    if (targets.empty() || seen().has(Feedback::many_targets)) return false;
    const bool follows_method =
        at.op == Op::call_method || (at.op == Op::call_keywords && at.has(Instruction::variant));
    const bool has_self = seen().has(Feedback::with_self);
    if (has_self && seen().has(Feedback::without_self)) return false;
    const auto is_function = [](const Target& target) { return target.way == Way::function; };
    if (targets.size() > 1 && !std::ranges::all_of(targets, is_function)) return false;
    if (follows_method) guard(has_self ? !is(peek(at.b + 1), Value()) : is(peek(at.b + 1), Value()));

    std::vector<int> registers;
    const int end = at.b + at.c + (follows_method ? 2 : 1);
    for (int reg = end - at.c - (has_self ? 1 : 0); reg < end; ++reg) registers.push_back(reg);
    if (targets[0].way == Way::native)
        return at.op != Op::call_keywords && build_native_call(targets[0].found.value, registers);
    std::vector<Source> arguments;
    for (const int reg : registers) arguments.push_back({nullptr, reg});
    if (targets.size() == 1) {
        call_target(targets[0], std::move(arguments));
        return true;
    }
    Node* const serial = load(load(expect(peek(at.b), kind::function), field::function_code), field::code_serial);
    for (const Target& target : targets) {
        Path others = fork({Condition::equal, serial, integer(target.serial)});
        if (is_live() && !has_stopped()) call_target(target, arguments);
        resume(std::move(others));
    }
    end_with_exit(ExitReason::wrong_guess);
    return true;
}

void Builder::call_target(const Target& target, std::vector<Source> arguments) {
    Node* const callable = peek(now().b);
    Call call{callee_of(target), {nullptr, now().b}, std::move(arguments)};
    if (call.callee == nullptr) {
        perform();
        return;
    }
    if (now().op == Op::call_keywords) call.keywords = &Value::from_bits(live().word).as<Tuple>();
    if (target.way == Way::bound_method) {
        guard({Condition::has_type, box(callable), constant(type_for<BoundMethod>)});
        call.function = {load(callable, field::value(offsetof(BoundMethod, function), kind::value))};
        call.arguments.insert(call.arguments.begin(),
                              {load(callable, field::value(offsetof(BoundMethod, self), kind::value))});
        call.drops_callable = true;
    } else if (target.way == Way::plain_class) {
        expect_class(callable, target.key);
        // Its version does not change with its metaclass, or with whether it is abstract.
        Node* const metaclass = load(callable, field::type);
        guard_field(metaclass, field::raw(offsetof(Type, slots) + offsetof(Slots, call)),
                    address(reinterpret_cast<const void*>(call_type)));
        guard(!Test{Condition::shares_bits, load(callable, field::raw(offsetof(Type, flags), alias::fixed, 4)),
                    integer(Type::is_abstract)});
        call.function = {sighted(target.found)};
        call.arguments.insert(call.arguments.begin(), {nullptr, now().b, false});
        call.caller = Caller::construct;
        call.instance_type = callable;
    }
    if (seen().targets.size() == 1)
        expect_code(call.function.value != nullptr ? call.function.value : callable, target);
    call_python(std::move(call));
}

// An operator or a subscript, on an instance of one class. An operator's operands stay where they are.
bool Builder::build_special_method(Caller caller) {
    const Instruction& at = now();
    if (seen().targets.size() != 1 || seen().has(Feedback::unusual)) return false;
    const Target& target = seen().targets[0];
    Profile* const callee = callee_of(target);
    if (callee == nullptr) return false;
    Node* const type = load(expect(peek(at.b), kind::object), field::type);
    guard_field(type, field::version, integer(static_cast<std::int64_t>(target.key)));
    Node* const right = right_operand();
    narrow(right);
    if (caller == Caller::operate) {
        const Kinds kinds = likely(right, seen().c);
        if (kinds != kind::other && kinds != kind::small && kinds != kind::real) return false;
        expect(right, kinds == kind::other ? kind::object : kinds);
        if (kinds == kind::other) guard_field(right, field::type, type);
    }
    Node* const function = sighted(target.found);
    expect_code(function, target);
    const bool takes = caller == Caller::call;
    Source second{nullptr, at.c, takes && at.has(Instruction::consumes_c)};
    if (payload_of(at.op) == compile::Payload::constant) second = {right};
    call_python({callee, {function}, {{nullptr, at.b, takes && at.has(Instruction::consumes_b)}, second}, caller});
    return true;
}

// The function is known to have the callee's code.
void Builder::call_python(Call call) {
    if (!is_live()) return;
    if (!bind(call)) {
        perform();
        return;
    }
    if (suits_inlining(call) && try_inlining(call)) return;
    if (call.caller == Caller::call && !call.drops_callable) {
        call_directly(call);
    } else {
        perform();
    }
}

// Puts the arguments in the order of the parameters, with the defaults. False if it is not that simple.
bool Builder::bind(Call& call) {
    const Code& code = call.callee->code;
    const int keyword_count = call.keywords != nullptr ? static_cast<int>(call.keywords->size) : 0;
    const int positional = static_cast<int>(call.arguments.size()) - keyword_count;
    if (code.direct_count < positional) return false;
    std::vector<std::optional<Source>> bound(call.arguments.begin(), call.arguments.begin() + positional);
    bound.resize(code.direct_count);
    for (int which = 0; which < keyword_count; ++which) {
        const auto* const names = code.variables->begin();
        const auto* const name =
            std::find(names + code.block->positional_only, names + code.direct_count, (*call.keywords)[which]);
        if (name - names == code.direct_count || bound[name - names]) return false;
        bound[name - names] = call.arguments[positional + which];
    }
    call.arguments.clear();
    for (int index = 0; index < code.direct_count; ++index) {
        if (!bound[index]) {
            Node* const function = call.function.value != nullptr ? call.function.value : peek(call.function.reg);
            Node* const defaults = load(function, field::function_defaults);
            guard(!is(defaults, Value()));
            Node* const position =
                compute(Operation::subtract, load(defaults, field::tuple_size), integer(code.direct_count - index));
            guard({Condition::greater_equal, position, integer(0)});
            bound[index] = {load(defaults, field::tuple_item(), position)};
        }
        call.arguments.push_back(*bound[index]);
    }
    return true;
}

// Takes them from the caller: the function, and then the parameters.
std::vector<Slot> Builder::pass_arguments(const Call& call) {
    const auto pass = [&](const Source& source) {
        return source.value != nullptr ? Slot{source.value, Hold::borrowed} : claim(source.reg, source.is_taken);
    };
    std::vector<Slot> passed{pass(call.function)};
    for (const Source& argument : call.arguments) passed.push_back(pass(argument));
    if (call.drops_callable) drop(now().b);
    // That is empty after a get_method that gave no `self`.
    const bool follows_method =
        now().op == Op::call_method || (now().op == Op::call_keywords && now().has(Instruction::variant));
    if (follows_method) drop(now().b + 1);
    return passed;
}

// There must be room under the recursion limit for one more frame than there now are.
void Builder::guard_depth() {
    int inlined = 0;
    for (const Scope* scope = scope_; scope->parent != nullptr; scope = scope->parent) ++inlined;
    Node* const limit = load(address(&root_.engine.interpreter->recursion_limit), field::raw(0, alias::fixed, 4));
    guard({Condition::less, compute(Operation::add, load(context_, field::depth), integer(inlined)), limit},
          ExitReason::expected);
}

// Inlining.

bool Builder::suits_inlining(const Call& call) const {
    const Profile& callee = *call.callee;
    const auto size = static_cast<int>(callee.feedback.size());
    const std::uint32_t flags = callee.code.block->flags;
    if ((flags & makes_generator) != 0 || (flags & compile::optimized) == 0) return false;
    if (callee.failed_inlinings >= most_failed_inlinings) return false;
    if (size > longest_inlined || inlined_instructions_ + size > most_inlined_instructions) return false;
    int depth = 0;
    for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
        if (&scope->profile == &callee) return false;
        ++depth;
    }
    return depth <= deepest_inlining && !lessons_.not_inlined.contains({scope_->id, scope_->index, callee.code.serial});
}

bool Builder::try_inlining(const Call& call) {
    Profile& callee = *call.callee;
    const Lessons::Call site{scope_->id, scope_->index, callee.code.serial};
    Path before{block_, state_};
    const std::size_t node_count = block_->nodes.size();
    const std::size_t block_count = graph_.layout.size();
    const int first_arrival = arrivals_;
    const int budget_spent = inlined_instructions_;
    inlined_instructions_ += static_cast<int>(callee.feedback.size());

    guard_depth();
    for (const Source& argument : call.arguments) {
        if (argument.value == nullptr && !argument.is_taken) narrow(peek(argument.reg));
    }
    if (call.instance_type != nullptr) {
        Node* const instance =
            checked(this->call(helper::make_instance, kind::any, {context_, call.instance_type}), kind::other);
        note_contents(instance, field::type, call.instance_type);
        note_contents(instance, field::shape, integer(0));
        put(now().b, {instance, Hold::owned});
    }
    const std::vector<Slot> passed = pass_arguments(call);
    const int id = lessons_.scopes.try_emplace(site, lessons_.scopes.size() + 1).first->second;
    Scope scope(callee, scope_, static_cast<int>(state_.slots.size()) + 1, id);
    scope.caller = call.caller;
    state_.slots.insert(state_.slots.end(), passed.begin(), passed.end());
    state_.slots.resize(scope.base + callee.code.variable_count, {constant(Value()), Hold::borrowed});
    state_.slots.resize(scope.base + callee.code.register_count);
    scope_ = &scope;
    go(0);
    build_range(0, scope.last + 1, scope.last + 1);
    const bool has_failed = std::exchange(must_not_inline_, false) || !scope.waiting.empty();
    scope_ = scope.parent;
    move_to(scope_->index);
    if (!has_failed) return true;

    lessons_.not_inlined.insert(site);
    // Deeper down it may have failed only for want of room.
    if (!is_inlined() && budget_spent < most_inlined_instructions / 2) ++callee.failed_inlinings;
    std::erase_if(scope_->waiting, [&](const Arrival& arrival) { return arrival.number >= first_arrival; });
    graph_.layout.resize(block_count);
    before.block->nodes.resize(node_count);
    before.block->successors.clear();
    inlined_instructions_ = budget_spent;
    dying_.clear();
    may_hold_finalizers_ = false;
    resume(std::move(before));
    return false;
}

// With more than one result, they go straight to the targets of the caller's `unpack`.
void Builder::return_from_inlined(std::vector<Slot> results) {
    Scope& callee = *scope_;
    for (int reg = 0; reg < callee.profile.code.register_count; ++reg) drop(reg);
    drop(-1);
    state_.slots.resize(callee.base - 1);
    scope_ = callee.parent;
    move_to(scope_->index);
    const int next = scope_->index + size_of(now().op);
    if (callee.caller == Caller::construct) results[0] = take(now().b);
    if (callee.caller == Caller::operate) consume();
    const int first_target = results.size() == 1 ? now().a : scope_->block.instructions[next].a;
    for (int index = 0; index < std::ssize(results); ++index) put(first_target + index, results[index]);
    go(results.size() == 1 ? next : next + 1);
    scope_ = &callee;
    move_to(callee.index);
}

// At a build_tuple: `return a, b` to a caller that unpacks it at once makes no tuple.
bool Builder::try_returning_items() {
    if (!is_inlined() || scope_->caller != Caller::call || now().c < 2) return false;
    const Instruction& next = scope_->block.instructions[scope_->index + 1];
    const Scope& caller = *scope_->parent;
    const Instruction& call = caller.block.instructions[caller.index];
    const Instruction& unpack = caller.block.instructions[caller.index + size_of(call.op)];
    if (next.op != Op::return_value || next.b != now().a || !next.has(Instruction::consumes_b)) return false;
    if (unpack.op != Op::unpack || unpack.c != now().c || unpack.b != call.a || !unpack.has(Instruction::consumes_b))
        return false;
    std::vector<Slot> items;
    for (int reg = now().b; reg < now().b + now().c; ++reg) items.push_back(take(reg));
    return_from_inlined(std::move(items));
    return true;
}

// Real calls.

void Builder::call_directly(const Call& call) {
    if (!allow_barrier()) return;
    const Code& code = call.callee->code;
    guard_depth();
    Node* const frame = load(context_, field::frames_top);
    Node* const top = compute(Operation::add, frame, integer(code.frame_size));
    Path has_room = fork({Condition::greater, top, load(context_, field::frames_end)});
    perform();
    resume(std::move(has_room));

    const std::vector<Slot> passed = pass_arguments(call);
    for (int reg = 0; reg < code.register_count; ++reg) {
        const bool is_parameter = reg + 1 < std::ssize(passed);
        initialize(frame, field::frame_register(reg), is_parameter ? keep(passed[reg + 1]) : constant(Value()));
    }
    Node* const function = keep(passed[0]);
    initialize(frame, field::frame_function, function);
    initialize(frame, field::frame_globals, load(function, field::function_globals));
    // No code object is immortal, and none has so many references that its count has overflowed.
    add(Operation::increase, Form::none, {address(&code), integer(1)})->width = sizeof code.count;
    initialize(frame, field::raw(offsetof(Frame, code)), address(&code));
    initialize(frame, field::frame_pc, address(code.instructions));
    const std::uint32_t recipient = static_cast<std::uint32_t>(Caller::compiled_call) | std::uint32_t{now().a} << 16;
    initialize(frame, field::frame_recipient, integer(recipient));
    sync();
    save_pc(size_of(now().op) - 1);
    initialize(context_, field::frames_top, top);
    link(frame);
    Node* const entry = load(address(&call.callee->call_entry), field::raw(0, alias::unnoted));
    Node* const result = add(Operation::enter, Form::tagged, {frame, entry});
    result->kinds = kind::value;
    pass_barrier();
    put(now().a, {result, Hold::owned});
    go_on();
}

void Builder::link(Node* frame) {
    initialize(frame, field::frame_back, frame_);
    initialize(context_, field::innermost_frame, frame);
    add(Operation::increase, Form::none, {context_, integer(1)}, field::depth.offset)->width = field::depth.width;
}

// Gives the frame before.
Node* Builder::unlink() {
    Node* const back = load(frame_, field::frame_back);
    initialize(context_, field::innermost_frame, back);
    add(Operation::increase, Form::none, {context_, integer(-1)}, field::depth.offset)->width = field::depth.width;
    return back;
}

void Builder::build_return() {
    const Instruction& at = now();
    const bool has_value = at.op == Op::return_value;
    Node* const value = has_value ? peek(at.b) : literal();
    const auto claim_result = [&] {
        return has_value ? claim(at.b, at.has(Instruction::consumes_b)) : Slot{value, Hold::borrowed};
    };
    if (is_inlined()) {
        if (scope_->caller == Caller::construct) guard(is(value, none), ExitReason::expected);
        if (scope_->caller == Caller::operate) guard(!is(value, not_implemented), ExitReason::expected);
        return_from_inlined({claim_result()});
        return;
    }
    if ((scope_->block.flags & makes_generator) != 0) {
        leave();
        return;
    }
    narrow(value);
    guard_field(frame_, field::frame_marks, integer(0), ExitReason::expected);
    // Nothing will look at the frame again, so its registers need not be emptied.
    for (int reg = 0; reg < std::ssize(state_.slots); ++reg) {
        if (slot(reg).hold == Hold::stored && reg < at.c && may_hold_object(slot(reg)))
            slot(reg) = {peek(reg), Hold::owned};
    }
    state_.slots.push_back(claim_result());
    for (int reg = 0; reg < at.c; ++reg) drop(reg);
    state_.slots.erase(state_.slots.begin(), state_.slots.end() - 1);
    release_dying();
    may_hold_finalizers_ = false;
    Node* const result = box(keep(state_.slots[0]));
    release(load(frame_, field::frame_function));
    release(load(frame_, field::frame_code));
    initialize(context_, field::frames_top, frame_);
    Node* const back = unlink();
    Node* const recipient = load(frame_, field::frame_recipient);
    Path must_finalize = fork({Condition::holds_none});
    hand_back(result, back, recipient, nullptr);
    resume(std::move(must_finalize));
    depart(Departure::Kind::returned, recipient, result);
}

// The frame has gone. The address is null if it can still be read from where that was.
void Builder::hand_back(Node* value, Node* back, Node* recipient, Node* return_address) {
    Path is_interpreted = fork({Condition::shares_bits, recipient, integer(Frame::compiled_bit)});
    if (return_address == nullptr) return_address = load(frame_, field::frame_return_address);
    end_with(Operation::transfer, {back, return_address, value});
    resume(std::move(is_interpreted));
    depart(now().op == Op::yield ? Departure::Kind::yielded : Departure::Kind::returned, recipient, value);
}

bool Builder::build_make_function() {
    const Instruction& at = now();
    if ((at.c != 0 && at.c != compile::with_closure) || (scope_->block.flags & compile::optimized) == 0) return false;
    Node* const closure = at.c != 0 ? peek(at.b) : constant(Value());
    Node* const function =
        call(helper::make_function, kind::any, {context_, literal(), function_in_progress(), closure});
    finish(checked(function, kind::function), Hold::owned);
    return true;
}

// Generators.

bool Builder::build_resume(Node* generator) {
    if (!allow_barrier()) return true;
    Node* const frame = compute(Operation::add, expect(generator, kind::generator), integer(sizeof(Generator)));
    guard(
        {Condition::less_equal, load(frame, generator_state), integer(static_cast<int>(Generator::State::suspended))});
    guard_depth();
    Node* const entry = load(load(frame, field::frame_pc), field::raw(offsetof(Instruction, word), alias::unnoted));
    Path is_compiled = fork({Condition::equal, entry, integer(0)});
    perform();
    resume(std::move(is_compiled));
    sync();
    save_pc();
    // As Generator::enter.
    initialize(frame, generator_state, integer(static_cast<int>(Generator::State::running)));
    initialize(frame, outer_handled, load(context_, field::handled));
    initialize(context_, field::handled, compute(Operation::add, generator, integer(offsetof(Generator, handled))));
    initialize(frame, field::frame_marks,
               compute(Operation::bit_and, load(frame, field::frame_marks), integer(~Frame::above_shield)));
    initialize(frame, field::frame_caller, integer(static_cast<int>(Caller::compiled_iterate)));
    link(frame);
    Node* const item = add(Operation::enter, Form::tagged, {frame, entry, constant(none)});
    pass_barrier();
    Path has_ended = fork(!is(item, Value()));
    put(now().a, {item, Hold::owned});
    go(scope_->index + now().branch.offset);
    resume(std::move(has_ended));
    end_for_loop();
    return true;
}

// The dispatch loop may have brought the generator here as well, so nothing is known.
void Builder::start_resumption() {
    block_ = new_block();
    Node* const sent = add(Operation::resume, Form::tagged, {}, scope_->index);
    sent->kinds = kind::value;
    state_ = {};
    assume_nothing(scope_->index);
    if (now().op == Op::yield) {
        if (now().has(Instruction::consumes_b)) slot(now().b) = {};
        put(now().a, {sent, Hold::owned});
    }
    go_on();
}

void Builder::build_yield() {
    if (!is_plain_generator(root_.code)) {
        leave();
        return;
    }
    if (!allow_barrier()) return;
    Node* const item = box(keep(claim(now().b, now().has(Instruction::consumes_b))));
    sync();
    save_pc();
    // As Generator::leave.
    initialize(frame_, generator_state, integer(static_cast<int>(Generator::State::suspended)));
    initialize(context_, field::handled, load(frame_, outer_handled));
    Node* const back = unlink();
    initialize(frame_, field::frame_back, integer(0));
    hand_back(item, back, load(frame_, field::frame_recipient), nullptr);
    start_resumption();
}

void Builder::build_make_generator() {
    if (!is_plain_generator(root_.code)) {
        leave();
        return;
    }
    if (!allow_barrier()) return;
    sync();
    save_pc();
    Node* const back = load(frame_, field::frame_back);
    Node* const recipient = load(frame_, field::frame_recipient);
    Node* const return_address = load(frame_, field::frame_return_address);
    hand_back(checked(call(helper::become_generator, kind::any, {context_}), kind::generator), back, recipient,
              return_address);
    start_resumption();
}

}  // namespace skerry::py::jit
