#include "eval/jit/runtime/performers.hpp"

#include "eval/jit/feedback.hpp"
#include "eval/vm/dispatch/attributes.hpp"
#include "eval/vm/dispatch/branches.hpp"
#include "eval/vm/dispatch/building.hpp"
#include "eval/vm/dispatch/calls.hpp"
#include "eval/vm/dispatch/exceptions.hpp"
#include "eval/vm/dispatch/items.hpp"
#include "eval/vm/dispatch/iteration.hpp"
#include "eval/vm/dispatch/variables.hpp"

namespace skerry::py::jit {
namespace {

using namespace dispatch;
using Kind = Departure::Kind;
using Handler = Step (*)(Loop&);

// A Loop only compares these.
const void* const tables[2] = {};

SKERRY_INLINE Performance departing(Kind kind) { return {static_cast<std::uintptr_t>(kind)}; }
SKERRY_INLINE bool is_step(Step step, Step::Shared which) { return step.index() == Step(which).index(); }

// The instruction has entered a frame.
SKERRY_INLINE Performance follow(Loop& vm, Step step, const void* return_address) {
    Frame& callee = *vm.cx.frame;
    callee.caller = static_cast<Caller>(static_cast<std::uint8_t>(callee.caller) | Frame::compiled_bit);
    callee.return_address = return_address;
    if (is_step(step, Step::Shared::run_compiled)) return {reinterpret_cast<std::uintptr_t>(vm.address), vm.outcome};
    if ((callee.marks & Frame::in_generator) != 0) return departing(Kind::interpret);
    if (callee.code->entry == nullptr || vm.cx.tracing) return departing(Kind::start);
    return {reinterpret_cast<std::uintptr_t>(callee.code->entry)};
}

// Runs `action(Loop&)` at the instruction, which is `cells` long.
template <class Action>
SKERRY_INLINE Performance run(Context& cx, Instruction* at, int cells, const void* return_address, Action action) {
    Loop vm(cx, &tables[0], &tables[1], &tables[0]);
    vm.pc = at;
    const Frame* const frame = cx.frame;
    try {
        const Step step = action(vm);
        if (is_step(step, Step::Shared::raise)) return departing(Kind::raised);
        if (cx.frame != frame) return follow(vm, step, return_address);
    } catch (const std::bad_alloc&) {
        static_cast<void>(raise_no_memory(cx));
        return departing(Kind::raised);
    }
    if (cx.tracing) [[unlikely]] {
        vm.save_pc();
        return departing(Kind::interpret);
    }
    return {vm.pc != at + cells ? 1U : 0U};
}

template <Handler handler, int cells = 1>
Performance perform(Context* cx, Instruction* at, const void* return_address) noexcept {
    return run(
        *cx, at, cells, return_address, [](Loop & vm) __attribute__((always_inline)) { return handler(vm); });
}

// These stand for whole families of the dispatch loop's handlers.

// clang-format off
#define SKERRY_ATTRIBUTE_FORMS(X) \
    X(get_attribute) X(get_shaped) X(get_any_shaped) X(get_member) X(get_tuple_field) X(get_from_dict) \
    X(get_from_module) X(get_from_class) X(get_of_type) X(get_property) X(get_native) X(get_bound_method) \
    X(get_method) X(get_method_of_class) X(get_method_of_any_class) X(get_method_unless_own) X(get_method_shaped) \
    X(get_method_of_type) X(get_method_of_own_type) X(get_method_from_module) \
    X(set_attribute) X(set_shaped) X(set_new_shaped) X(set_member)
// clang-format on

SKERRY_INLINE Step attribute_as(Loop& vm, Op op) {
#define SKERRY_CASE(name) \
    case Op::name: return op_##name(vm);
    switch (op) {
        SKERRY_ATTRIBUTE_FORMS(SKERRY_CASE)
        default: __builtin_trap();
    }
#undef SKERRY_CASE
}

SKERRY_INLINE Step any_attribute(Loop& vm) {
    Step step = Step::redo_as(vm.pc->op);
    while (step.index() - opcode_count < opcode_count)
        step = attribute_as(vm, static_cast<Op>(step.index() - opcode_count));
    return step;
}

SKERRY_INLINE Step any_call(Loop& vm) {
    const Step step = call_positionally(vm, vm.pc->op == Op::call_method ? method_arguments(vm) : plain_arguments(vm));
    return is_step(step, Step::Shared::general_call) ? general_call(vm) : step;
}

SKERRY_INLINE Step any_global(Loop& vm) {
    return vm.pc->op == Op::load_builtin ? op_load_builtin(vm) : op_load_global(vm);
}

template <BinaryOp op>
SKERRY_INLINE Step any_arithmetic(Loop& vm) {
    return arithmetic<op>(vm, compile::payload_of(vm.pc->op) == compile::Payload::constant ? vm.constant() : vm.c());
}

template <std::size_t... ops>
Performer arithmetic_performer(BinaryOp op, std::index_sequence<ops...> /*all*/) {
    static constexpr Performer performers[] = {perform<any_arithmetic<static_cast<BinaryOp>(ops)>>...};
    return performers[static_cast<int>(op)];
}

SKERRY_INLINE Step any_comparing_jump(Loop& vm) {
    const CompareOp op = comparison_of(vm.pc->op);
    const bool has_number = compile::payload_of(vm.pc->op) == compile::Payload::branch_and_number;
    const Value left = vm.b();
    const Value right = has_number ? Value::small(vm.pc->branch.number) : vm.c();
    if (Value::is_small_pair(left, right)) return vm.branch(holds(op, left.bits(), right.bits()));
    if (is_equality(op) && is_decided_by_identity(left, right))
        return finish_test(vm, holds(op, left.bits(), right.bits()));
    vm.save_pc();
    const bool truth = TRY(compare_truth(vm.cx, left, right, op));
    return finish_test(vm, truth);
}

// A call leaves its callable's register empty, unless an instance waits there for `__init__`.
SKERRY_INLINE Step take_result(Loop& vm, Op general, Value value) {
    if (general == Op::for_next) return value.empty() ? end_for_loop(vm) : continue_for_loop(vm, value);
    if (general == Op::get_attribute) return vm.finish_cached(value);
    const bool is_call = general == Op::call || general == Op::call_method || general == Op::call_keywords;
    if (is_call && !vm.b().empty()) return end_construction(vm, value);
    return vm.finish(value);
}

}  // namespace

Performer performer_for(Op op) {
    if (is_arithmetic(op))
        return arithmetic_performer(operator_of(op), std::make_index_sequence<static_cast<int>(BinaryOp::divmod)>());
    if (is_comparing_jump(op)) return perform<any_comparing_jump>;
#define SKERRY_CASE(name) \
    case Op::name: return perform<op_##name, compile::size_of(Op::name)>;
    switch (op) {
        // clang-format off
        SKERRY_CASE(move) SKERRY_CASE(load_constant) SKERRY_CASE(clear)
        SKERRY_CASE(check_bound) SKERRY_CASE(store_global) SKERRY_CASE(load_name) SKERRY_CASE(store_name)
        SKERRY_CASE(make_cell) SKERRY_CASE(load_cell) SKERRY_CASE(store_cell)
        SKERRY_CASE(get_item) SKERRY_CASE(get_item_constant) SKERRY_CASE(get_slice)
        SKERRY_CASE(set_item) SKERRY_CASE(set_slice) SKERRY_CASE(unary) SKERRY_CASE(compare)
        SKERRY_CASE(jump_if) SKERRY_CASE(jump_none) SKERRY_CASE(jump_is) SKERRY_CASE(jump_in) SKERRY_CASE(jump_matches)
        SKERRY_CASE(iterate) SKERRY_CASE(unpack) SKERRY_CASE(unpack_starred)
        SKERRY_CASE(build_tuple) SKERRY_CASE(build_list) SKERRY_CASE(build_dict) SKERRY_CASE(build_string)
        SKERRY_CASE(list_append) SKERRY_CASE(set_add) SKERRY_CASE(format) SKERRY_CASE(intrinsic)
        SKERRY_CASE(make_function) SKERRY_CASE(call_keywords) SKERRY_CASE(call_unpacked) SKERRY_CASE(prepare_with)
            // clang-format on
            case Op::load_global : return perform<any_global, 2>;
        case Op::get_attribute:
        case Op::get_method:
        case Op::set_attribute: return perform<any_attribute, 2>;
        case Op::call:
        case Op::call_method: return perform<any_call>;
        case Op::for_next: return perform<advance_for_loop>;
        default: return nullptr;
    }
#undef SKERRY_CASE
}

Performance finish_performing(Context* cx, Instruction* instruction, Value value) noexcept {
    const Op general = compile::info_of(instruction->op).general;
    const auto finish = [&](Loop & vm) __attribute__((always_inline)) { return take_result(vm, general, value); };
    return run(*cx, instruction, compile::size_of(general), nullptr, finish);
}

}  // namespace skerry::py::jit
