// The dispatch loop. Its hazards:
//
// - `r` points at the registers of the innermost frame, and changes at every call, return, resumption and yield.
// - The frame's `pc` is stale until SAVE. Anything that can raise, or run Python code that looks, needs it first.
// - Releasing a value may run a finalizer, and so a collection. Every register must own its value by then.
// - No handler may hold an object with a destructor across a jump: computed gotos would skip it.
// - Outside a handler's own lines, `result` is owned, and `failure` in it means that an exception is pending.
#include "eval/object/class.hpp"
#include "eval/object/descriptors.hpp"
#include "eval/object/iterators.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/range.hpp"
#include "eval/object/set.hpp"
#include "eval/vm/caches.hpp"
#include "eval/vm/fast_arithmetic.hpp"
#include "eval/vm/generator.hpp"
#include "eval/vm/quick_paths.hpp"
#include "eval/vm/safe_points.hpp"
#include "eval/vm/slow_paths.hpp"
#include "eval/vm/tracing.hpp"

namespace skerry::py {
namespace {

using compile::Instruction;
using Caller = Frame::Caller;

constexpr Value failure = Value::from_bits(1);

template <class T>
SKERRY_INLINE Value owned(New<T>&& result) {
    return result.take().leak();
}

// A borrowed operand as an owned value.
SKERRY_INLINE Value claim(const Instruction* pc, Value& reg, Instruction::Flag consumed) {
    return pc->has(consumed) ? take(reg) : retained(reg);
}

SKERRY_INLINE void store_each(Value* first, Values borrowed) {
    for (const Value value : borrowed) store(*first++, retained(value));
}

SKERRY_INLINE void consume(const Instruction* pc, Value& reg, Instruction::Flag consumed) {
    if (pc->has(consumed)) take(reg).release();
}

}  // namespace

// clang-format off
#define FRAME (reinterpret_cast<Frame*>(r) - 1)
#define SAVE() FRAME->pc = pc
#define DISPATCH() goto *table[static_cast<int>(pc->op)]
#define ADVANCE(cells) do { pc += (cells); DISPATCH(); } while (false)
#define NEXT() ADVANCE(1)
#define CHECK(status) do { SAVE(); if ((status).failed()) [[unlikely]] goto raised; } while (false)
#define COMPUTE(...) do { SAVE(); result = owned(__VA_ARGS__); if (result == failure) [[unlikely]] goto raised; } while (false)
#define CONSUME(operand) consume(pc, r[pc->operand], Instruction::consumes_##operand)
#define CLAIM(operand) claim(pc, r[pc->operand], Instruction::consumes_##operand)
#define MOVE() do { store(r[pc->a], CLAIM(b)); ++pc; } while (false)
#define CONSTANT Value::from_bits(pc->word)
#define BRANCH(truth) do { if ((truth) == pc->has(Instruction::jumps_if_true)) ADVANCE(pc->branch.offset); NEXT(); } while (false)
#define DECIDE(...) do { SAVE(); Result<bool> answer = (__VA_ARGS__); if (answer.failed()) goto raised; truth = answer.take(); goto decided; } while (false)
#define SAFE_POINT() do { if (cx.breaker.any()) [[unlikely]] CHECK(at_safe_point(cx)); } while (false)
// The value is borrowed from the object in b, which may die as it is consumed.
#define FINISH_GET(value) do { result = retained(value); CONSUME(b); store(r[pc->a], result); ADVANCE(2); } while (false)
#define FINISH_METHOD(function) do { \
        result = retained(function); \
        store(r[pc->a + 1], pc->a == pc->b ? take(r[pc->b]) : retained(r[pc->b])); \
        store(r[pc->a], result); \
        ADVANCE(2); \
    } while (false)
#define HAS_CACHED_SHAPE(operand) (r[pc->operand].is_object() && Cache::key_for(r[pc->operand].object()) == Cache::of(pc).key)

#define CALL_DIRECTLY(first, given) do { \
        SAVE(); \
        Value* const source = (first); \
        Frame* const frame = place_direct_call(cx, take(r[pc->b]).as<Function>(), (given)); \
        for (Size index = 0, total = (given); index < total; ++index) frame->registers()[index] = take(source[index]); \
        frame->result = pc->a; \
        link_frame(cx, *frame, Caller::call); \
        r = frame->registers(); \
        pc = frame->pc; \
        if (cx.breaker.any() || table != plain_table) [[unlikely]] goto entered; \
        DISPATCH(); \
    } while (false)
#define CALLED() do { \
        if (cx.tracing) [[unlikely]] table = tracing_table; \
        if (result == failure) [[unlikely]] goto raised; \
        clear(arguments, count); \
        take(r[pc->b]).release(); \
        store(r[pc->a], result); \
        if (cx.breaker.any()) [[unlikely]] goto called_meanwhile; \
        NEXT(); \
    } while (false)

#define ARITHMETIC_WITH(label, name, right) \
    label: { \
        const Value quick = fast::name(r[pc->b], right); \
        if (!quick.empty()) [[likely]] { store(r[pc->a], quick); NEXT(); } \
        COMPUTE(slow::arithmetic(cx, BinaryOp::name, *pc, r, right)); \
        goto computed; \
    }
#define ARITHMETIC(name) ARITHMETIC_WITH(name, name, r[pc->c]) ARITHMETIC_WITH(name##_constant, name, CONSTANT)
#define COMPARISON(name, op) \
    jump_##name: \
        if (Value::is_small_pair(r[pc->b], r[pc->c])) [[likely]] BRANCH(r[pc->b].bits() op r[pc->c].bits()); \
        if (r[pc->b].is_real() && r[pc->c].is_real()) BRANCH(r[pc->b].as_real() op r[pc->c].as_real()); \
        if (is_equality(CompareOp::name) && is_decided_by_identity(r[pc->b], r[pc->c])) { truth = r[pc->b].bits() op r[pc->c].bits(); goto decided; } \
DECIDE(compare_truth(cx, r[pc->b], r[pc->c], CompareOp::name)); \
    jump_##name##_small: \
        if (r[pc->b].is_small()) [[likely]] BRANCH(r[pc->b].as_small() op pc->branch.number); \
        if (r[pc->b].is_real()) BRANCH(r[pc->b].as_real() op pc->branch.number); \
        DECIDE(compare_truth(cx, r[pc->b], Value::small(pc->branch.number), CompareOp::name));
// clang-format on

// NOLINTNEXTLINE(readability-function-size,readability-function-cognitive-complexity): threaded code is one function
[[gnu::noinline]] static New<> dispatch(Context& cx, bool throwing) {
#define SKERRY_LABEL(name, payload) &&name,
#define SKERRY_TRACED(name, payload) &&traced,
    static const void* const plain_table[] = {SKERRY_OPCODES(SKERRY_LABEL)};
    static const void* const tracing_table[] = {SKERRY_OPCODES(SKERRY_TRACED)};
    const void* const* table = cx.tracing ? tracing_table : plain_table;
    Value* r = cx.frame->registers();
    Instruction* pc = cx.frame->pc;
    Value result;
    bool truth = false;
    // Of a call: the callable is in b, and `count` values start at `arguments`.
    Value* arguments = nullptr;
    Size count = 0;
    Tuple* keywords = nullptr;
    Frame* callee = nullptr;
    Caller caller = Caller::call;
    if (throwing) goto raised;

entered:
    if (cx.breaker.any() || table != plain_table) [[unlikely]] {
        if (cx.tracing) CHECK(trace_entry(cx));
        SAFE_POINT();
    }
    DISPATCH();
traced:
    table = cx.tracing ? tracing_table : plain_table;
    if (cx.tracing) CHECK(trace_instruction(cx));
    goto* plain_table[static_cast<int>(pc->op)];

    // Variables.
nop:
    NEXT();
move_twice:
    MOVE();
move:
    MOVE();
    DISPATCH();
move_and_call:
    MOVE();
    goto call;
move_and_call_method:
    MOVE();
    goto call_method;
load_constant:
    store(r[pc->a], retained(CONSTANT));
    NEXT();
clear:
    SAVE();
    clear(r + pc->a, pc->c);
    NEXT();
clear_one:
    SAVE();
    take(r[pc->a]).release();
    NEXT();
check_bound:
    if (r[pc->a].empty()) [[unlikely]]
        CHECK(Status(slow::raise_unbound(cx, *FRAME, pc->a)));
    NEXT();
load_name:
    if (!r[0].empty()) {
        COMPUTE(load_from_namespace(cx, *FRAME, global_name(*FRAME, *pc)));
        if (!result.empty()) goto loaded;
    }
    if (pc->word == 0) goto load_global;
load_builtin:
    if (!is_exactly<Dict>(FRAME->function->builtins) || FRAME->function->builtins.as<Dict>().keys_version != pc->word)
        [[unlikely]]
        goto look_up_global;
load_global:
    if (FRAME->globals->keys_version == Cache::of(pc).key) [[likely]] {
        store(r[pc->a], retained(Cache::of(pc).slot()));
        ADVANCE(2);
    }
look_up_global:
    COMPUTE(load_global(cx, *FRAME, pc));
loaded:
    store(r[pc->a], result);
    ADVANCE(2);
store_name:
    if (r[0].empty()) goto store_global;
    CHECK(set_item(cx, r[0], global_name(*FRAME, *pc), r[pc->a]));
    CONSUME(a);
    ADVANCE(2);
store_global:
    if (FRAME->globals->keys_version == Cache::of(pc).key) [[likely]] {
        store(Cache::of(pc).slot(), CLAIM(a));
        ADVANCE(2);
    }
    CHECK(store_global(cx, *FRAME, pc, r[pc->a]));
    CONSUME(a);
    ADVANCE(2);
make_cell:
    COMPUTE(make_cell(cx, r[pc->a]));
    store(r[pc->a], result);
    NEXT();
load_closure:
    store_each(r + pc->a, {FRAME->function->closure->begin(), pc->c});
    NEXT();
load_cell:
    if (r[pc->b].as<Cell>().value.empty()) [[unlikely]]
        CHECK(Status(slow::raise_unbound(cx, *FRAME, pc->b)));
    store(r[pc->a], retained(r[pc->b].as<Cell>().value));
    NEXT();
store_cell:
    store(r[pc->a].as<Cell>().value, CLAIM(b));
    NEXT();

    // Attributes.
get_shaped:
    if (HAS_CACHED_SHAPE(b)) [[likely]]
        FINISH_GET(shaped_values(r[pc->b].object())[pc->c]);
get_attribute:
    if (SharedCaches::refill(cx, pc, r[pc->b], SharedCaches::get)) goto* plain_table[static_cast<int>(pc->op)];
    COMPUTE(get_attribute_and_cache(cx, pc, r[pc->b]));
    CONSUME(b);
    goto loaded;
get_any_shaped:
    if (const auto* entry = cx.interpreter.shared_caches->find(r[pc->b], pc->word, compile::Op::get_shaped)) [[likely]]
        FINISH_GET(shaped_values(r[pc->b].object())[entry->index]);
    goto get_attribute;
get_member:
    if (HAS_CACHED_SHAPE(b) && !member_of(r[pc->b].object(), pc->c).empty()) [[likely]]
        FINISH_GET(member_of(r[pc->b].object(), pc->c));
    goto get_attribute;
get_tuple_field:
    if (HAS_CACHED_SHAPE(b) && Cache::of(pc).data < static_cast<std::uint64_t>(r[pc->b].as<Tuple>().size))
        FINISH_GET(r[pc->b].as<Tuple>()[static_cast<Size>(Cache::of(pc).data)]);
    goto get_attribute;
get_from_dict:
    if (HAS_CACHED_SHAPE(b)) {
        const Dict& dict = *static_cast<Dict*>(attribute_word(r[pc->b].object()));
        const auto index = static_cast<Size>(Cache::of(pc).data);
        if (index < dict.used && dict.entries[index].key == CONSTANT) FINISH_GET(dict.entries[index].value);
    }
    goto get_attribute;
get_from_module:
    if (is_exactly<Module>(r[pc->b]) && r[pc->b].as<Module>().dict().keys_version == Cache::of(pc).key)
        FINISH_GET(Cache::of(pc).slot());
    goto get_attribute;
get_from_class:
    if (HAS_CACHED_SHAPE(b)) FINISH_GET(Cache::of(pc).value());
    goto get_attribute;
get_of_type:
    if (is<Type>(r[pc->b]) && r[pc->b].as<Type>().version == Cache::of(pc).key &&
        is_taken_as_it_is(Cache::of(pc).value()))
        FINISH_GET(Cache::of(pc).value());
    goto get_attribute;
get_native:
    if (!HAS_CACHED_SHAPE(b)) goto get_attribute;
    COMPUTE(Cache::of(pc).value().as<NativeProperty>().get(cx, Cache::of(pc).value().as<NativeProperty>(), r[pc->b]));
    CONSUME(b);
    goto loaded;
get_bound_method:
    if (!HAS_CACHED_SHAPE(b)) goto get_attribute;
    result = Cache::of(pc).value();
    COMPUTE(result.object().type->slots.descriptor_get(cx, result, r[pc->b], r[pc->b].object().type));
    CONSUME(b);
    goto loaded;
get_property:
    if (!HAS_CACHED_SHAPE(b) || !is_exactly<Function>(Cache::of(pc).value().as<Property>().getter)) goto get_attribute;
    if (auto& getter = Cache::of(pc).value().as<Property>().getter.as<Function>(); can_call_directly(cx, getter, 1)) {
        callee = place_direct_call(cx, retained(getter).as<Function>(), 1);
        callee->registers()[0] = CLAIM(b);
    } else {
        SAVE();
        Result<Frame*> pushed = push_call(cx, getter, r[pc->b], {});
        if (pushed.failed()) goto raised;
        callee = pushed.take();
        CONSUME(b);
    }
    callee->result = pc->a;
    FRAME->pc = pc + 1;
    caller = Caller::call;
    goto enter;
get_method_shaped:
    if (!HAS_CACHED_SHAPE(b)) goto get_method;
    result = retained(shaped_values(r[pc->b].object())[pc->c]);
    store(r[pc->a + 1], {});
    goto loaded;
get_method_of_own_type:
    if (!HAS_CACHED_SHAPE(b)) goto get_method;
    goto found_on_type;
get_method_of_type:
    if (!is<Type>(r[pc->b]) || r[pc->b].as<Type>().version != Cache::of(pc).key) goto get_method;
found_on_type:
    result = Cache::of(pc).value();
    truth = is_exactly<ClassMethod>(result);
    if (truth || is_exactly<StaticMethod>(result)) result = result.as<StaticMethod>().callable;
    if (result.empty() || (truth && !is_exactly<Function>(result))) goto get_method;
    result.retain();
    store(r[pc->a + 1],
          truth ? retained(pc->op == compile::Op::get_method_of_type ? r[pc->b] : type_of(r[pc->b])) : Value());
    goto loaded;
get_method_unless_own:
    if (HAS_CACHED_SHAPE(b) &&
        static_cast<Dict*>(attribute_word(r[pc->b].object()))->find_name(CONSTANT.as<Str>()) >= 0)
        goto get_method;
get_method_of_class:
    if (Cache::key_for(r[pc->b]) == Cache::of(pc).key) [[likely]] {
        FINISH_METHOD(Cache::of(pc).value());
    }
get_method : {
    if (SharedCaches::refill(cx, pc, r[pc->b], SharedCaches::method)) goto* plain_table[static_cast<int>(pc->op)];
    Value self;
    COMPUTE(get_method_and_cache(cx, pc, r[pc->b], reinterpret_cast<Ref<>&>(self)));
    store(r[pc->a + 1], self);
    goto loaded;
}
get_method_of_any_class:
    if (const auto* entry = cx.interpreter.shared_caches->find(r[pc->b], pc->word, compile::Op::get_method_of_class))
        [[likely]]
        FINISH_METHOD(entry->cache.value());
    goto get_method;
get_method_from_module:
    if (!is_exactly<Module>(r[pc->b]) || r[pc->b].as<Module>().dict().keys_version != Cache::of(pc).key)
        goto get_method;
    result = retained(Cache::of(pc).slot());
    store(r[pc->a + 1], {});
    goto loaded;
set_shaped:
    if (HAS_CACHED_SHAPE(a)) [[likely]] {
        store(shaped_values(r[pc->a].object())[pc->c], CLAIM(b));
        CONSUME(a);
        ADVANCE(2);
    }
set_attribute:
    if (SharedCaches::refill(cx, pc, r[pc->a], SharedCaches::set)) goto* plain_table[static_cast<int>(pc->op)];
    CHECK(set_attribute_and_cache(cx, pc, r[pc->a], r[pc->b]));
    CONSUME(b);
    CONSUME(a);
    ADVANCE(2);
set_new_shaped:
    if (HAS_CACHED_SHAPE(a)) [[likely]] {
        Object& object = r[pc->a].object();
        if (attribute_word(object) == nullptr || pc->c >= AttributeArray::of(attribute_word(object)).capacity)
            goto set_attribute;
        static_cast<Value*>(attribute_word(object))[pc->c] = CLAIM(b);
        object.shape = static_cast<std::uint16_t>(Cache::of(pc).data);
        CONSUME(a);
        ADVANCE(2);
    }
    goto set_attribute;
set_member:
    if (!HAS_CACHED_SHAPE(a)) goto set_attribute;
    store(member_of(r[pc->a].object(), pc->c), CLAIM(b));
    CONSUME(a);
    ADVANCE(2);

    // Items and operators.
get_item:
    result = retained(quick_item(r[pc->b], r[pc->c]));
    if (result.empty()) {
        if (Function* method = python_method(cx, r[pc->b], "__getitem__"_name, 2)) {
            SAVE();
            callee = place_direct_call(cx, retained(*method).as<Function>(), 2);
            callee->registers()[0] = retained(r[pc->b]);
            callee->registers()[1] = CLAIM(c);
            CONSUME(b);
            callee->result = pc->a;
            caller = Caller::call;
            goto enter;
        }
        result = retained(quick_value(r[pc->b], r[pc->c]));
        if (result.empty()) COMPUTE(get_item(cx, r[pc->b], r[pc->c]));
        goto computed;
    }
    CONSUME(b);
    store(r[pc->a], result);
    NEXT();
get_item_constant:
    result = retained(quick_item(r[pc->b], CONSTANT));
    if (result.empty()) result = retained(quick_value(r[pc->b], CONSTANT));
    if (result.empty()) COMPUTE(get_item(cx, r[pc->b], CONSTANT));
    CONSUME(b);
    store(r[pc->a], result);
    NEXT();
get_slice:
    COMPUTE(slow::get_slice(cx, r[pc->b], r + pc->c));
    clear(r + pc->c, 3);
computed:
    CONSUME(b);
    CONSUME(c);
    store(r[pc->a], result);
    NEXT();
set_slice:
    CHECK(slow::set_slice(cx, r[pc->a], r + pc->c, r[pc->b]));
    clear(r + pc->c, 3);
    CONSUME(b);
    CONSUME(a);
    NEXT();
set_item:
    if (Value* slot = list_slot(r[pc->a], r[pc->b])) {
        store(*slot, CLAIM(c));
    } else {
        CHECK(is_exactly<Dict>(r[pc->a]) ? r[pc->a].as<Dict>().set(cx, r[pc->b], r[pc->c])
                                         : set_item(cx, r[pc->a], r[pc->b], r[pc->c]));
        CONSUME(c);
        CONSUME(b);
    }
    CONSUME(a);
    NEXT();
    // clang-format off
    ARITHMETIC(add) ARITHMETIC(subtract) ARITHMETIC(multiply) ARITHMETIC(true_divide) ARITHMETIC(floor_divide)
    ARITHMETIC(remainder) ARITHMETIC(power) ARITHMETIC(shift_left) ARITHMETIC(shift_right) ARITHMETIC(bit_and)
    ARITHMETIC(bit_or) ARITHMETIC(bit_xor) ARITHMETIC(matrix_multiply)
    COMPARISON(less, <) COMPARISON(less_equal, <=) COMPARISON(equal, ==)
    COMPARISON(not_equal, !=) COMPARISON(greater, >) COMPARISON(greater_equal, >=)
        // clang-format on
        unary : result = static_cast<UnaryOp>(pc->c) == UnaryOp::negative ? fast::multiply(r[pc->b], Value::small(-1))
                                                                          : Value();
    if (result.empty()) COMPUTE(unary_op(cx, static_cast<UnaryOp>(pc->c), r[pc->b]));
    goto computed;
compare:
    if (Value::is_small_pair(r[pc->b], r[pc->c])) {
        result = Value::boolean(holds(static_cast<CompareOp>(pc->word), r[pc->b].bits(), r[pc->c].bits()));
    } else {
        COMPUTE(compare(cx, r[pc->b], r[pc->c], static_cast<CompareOp>(pc->word)));
    }
    goto computed;

    // Branches and loops.
loop:
    SAFE_POINT();
jump:
    ADVANCE(pc->branch.offset);
jump_if:
    if (r[pc->b].is_bool()) BRANCH(r[pc->b] == true_value);
    if (r[pc->b].is_small()) BRANCH(r[pc->b] != Value::small(0));
    if (const int quick = quick_truth(r[pc->b]); quick >= 0) {
        truth = quick != 0;
        CONSUME(b);
        BRANCH(truth);
    }
    DECIDE(is_true_slowly(cx, r[pc->b]));
jump_none:
    truth = r[pc->b].is_none();
    CONSUME(b);
    BRANCH(truth);
jump_is:
    truth = r[pc->b] == r[pc->c];
decided:
    CONSUME(b);
    CONSUME(c);
    BRANCH(truth);
jump_in:
    if (const Size index = is_exactly<Dict>(r[pc->c]) ? r[pc->c].as<Dict>().find_quickly(r[pc->b]) : Dict::unsure;
        index != Dict::unsure) {
        truth = index >= 0;
        goto decided;
    }
    if ((is_exactly<Set>(r[pc->c]) || is_exactly<FrozenSet>(r[pc->c])) && cast_any_set(r[pc->b]) == nullptr)
        DECIDE(r[pc->c].as<AnySet>().contains(cx, r[pc->b]));
    DECIDE(contains(cx, r[pc->c], r[pc->b]));
jump_matches:
    DECIDE(exception_matches(cx, r[pc->b], r[pc->c]));
iterate:
    if (is_exactly<List>(r[pc->b]) || is_exactly<Tuple>(r[pc->b])) {
        COMPUTE(make_index_iterator(cx, is_exactly<List>(r[pc->b]) ? type_for<ListIterator> : type_for<TupleIterator>,
                                    r[pc->b]));
    } else {
        COMPUTE(iterate(cx, r[pc->b]));
    }
    goto computed;
for_next:
    SAFE_POINT();
    if (is_exactly<RangeIterator>(r[pc->b])) {
        auto& range = r[pc->b].as<RangeIterator>();
        if (range.remaining == 0) goto exhausted;
        --range.remaining;
        store(r[pc->a], Value::small(std::exchange(range.next, range.next + range.step)));
        ADVANCE(pc->branch.offset);
    }
    if (is_exactly<ListIterator>(r[pc->b])) {
        auto& walk = r[pc->b].as<ListIterator>();
        if (!walk.sequence.empty() && walk.index < walk.sequence.as<List>().size()) {
            store(r[pc->a], retained(walk.sequence.as<List>().items[walk.index++]));
            ADVANCE(pc->branch.offset);
        }
        if (walk.count == 1) goto abandoned;
    } else if (is_exactly<TupleIterator>(r[pc->b])) {
        auto& walk = r[pc->b].as<TupleIterator>();
        if (!walk.sequence.empty() && walk.index < walk.sequence.as<Tuple>().size) {
            store(r[pc->a], retained(walk.sequence.as<Tuple>()[walk.index++]));
            ADVANCE(pc->branch.offset);
        }
        if (walk.count == 1) goto abandoned;
    } else if (is_exactly<Generator>(r[pc->b]) && can_resume(cx, r[pc->b].as<Generator>())) {
        result = none;
        caller = Caller::iterate;
        goto resume;
    }
    SAVE();
    if (const UnarySlot next = type_of(r[pc->b]).slots.next; next == nullptr) {
        COMPUTE(next_item(cx, r[pc->b]));
    } else if (result = owned(next(cx, r[pc->b])); result == failure) {
        if (!catch_error<StopIteration>(cx)) goto raised;
        goto exhausted;
    }
    if (!result.empty()) {
        store(r[pc->a], result);
        ADVANCE(pc->branch.offset);
    }
abandoned:
    SAVE();
exhausted:
    take(r[pc->b]).release();
    NEXT();

    // Building and unpacking.
unpack:
    if (is_exactly<Tuple>(r[pc->b]) && r[pc->b].as<Tuple>().size == pc->c) {
        result = CLAIM(b);
        store_each(r + pc->a, result.as<Tuple>().values());
        result.release();
        NEXT();
    }
unpack_starred:
    CHECK(slow::unpack(cx, *pc, r));
    CONSUME(b);
    NEXT();
build_tuple:
    COMPUTE(pc->c == 0 ? New<Tuple>(empty_tuple()) : fill_tuple<true>(cx, r + pc->b, pc->c));
    store(r[pc->a], result);
    NEXT();
build_list:
    COMPUTE(slow::build_list(cx, r + pc->b, pc->c));
    store(r[pc->a], result);
    NEXT();
build_dict:
    COMPUTE(slow::build_dict(cx, {r + pc->b, pc->c}));
built:
    clear(r + pc->b, pc->c);
    store(r[pc->a], result);
    NEXT();
build_string:
    COMPUTE(concat_strs(cx, {r + pc->b, pc->c}));
    goto built;
intrinsic:
    if (static_cast<compile::Intrinsic>(pc->word) == compile::Intrinsic::awaitable && is_exactly<Coroutine>(r[pc->b]) &&
        r[pc->b].as<Generator>().state == Generator::State::created) {
        result = take(r[pc->b]);
        goto built;
    }
    COMPUTE(slow::intrinsic(cx, static_cast<compile::Intrinsic>(pc->word), *FRAME, {r + pc->b, pc->c}));
    goto built;
list_append:
    if (auto& items = r[pc->a].as<List>().items; items.size() < items.capacity()) [[likely]] {
        items.push_reserved(Ref<>::adopt(CLAIM(b)));
        NEXT();
    }
    CHECK(r[pc->a].as<List>().append(cx, Ref<>::adopt(CLAIM(b))));
    NEXT();
set_add:
    CHECK(r[pc->a].as<Set>().add(cx, r[pc->b]));
    CONSUME(b);
    NEXT();
format:
    COMPUTE(slow::format(cx, *pc, r));
    goto computed;
make_function:
    COMPUTE(slow::make_function(cx, *pc, *FRAME));
    store(r[pc->a], result);
    NEXT();

    // Calls.
call_keywords:
    count = pc->c + (pc->has(Instruction::variant) && !r[pc->b + 1].empty() ? 1 : 0);
    arguments = r + pc->b + (pc->has(Instruction::variant) && count == pc->c ? 2 : 1);
    keywords = &CONSTANT.as<Tuple>();
    goto call_in_general;
call_method:
    if (!r[pc->b + 1].empty()) [[likely]] {
        if (is_exactly<Function>(r[pc->b]) && can_call_directly(cx, r[pc->b].as<Function>(), pc->c + 1))
            CALL_DIRECTLY(r + pc->b + 1, pc->c + 1);
        count = pc->c + 1;
        arguments = r + pc->b + 1;
        goto call_other;
    }
    count = pc->c;
    arguments = r + pc->b + 2;
    if (is_exactly<Function>(r[pc->b]) && can_call_directly(cx, r[pc->b].as<Function>(), count))
        CALL_DIRECTLY(arguments, count);
    goto call_other;
call:
    if (is_exactly<Function>(r[pc->b]) && can_call_directly(cx, r[pc->b].as<Function>(), pc->c))
        CALL_DIRECTLY(r + pc->b + 1, pc->c);
    count = pc->c;
    arguments = r + pc->b + 1;
call_other:
    keywords = nullptr;
    if (is_exactly<NativeFunction>(r[pc->b])) {
        const auto& native = r[pc->b].as<NativeFunction>();
        SAVE();
        result = native.self.empty() ? take_shortcut(native.spec->shortcut, arguments, count) : Value();
        if (result.empty()) result = owned(native.spec->call(cx, native.self, {arguments, count}));
        CALLED();
    }
    if (is_exactly<NativeMethod>(r[pc->b]) && count > 0 &&
        type_of(arguments[0]).native == r[pc->b].as<NativeMethod>().spec->owner) {
        const NativeSpec& spec = *r[pc->b].as<NativeMethod>().spec;
        SAVE();
        result = take_shortcut(spec.shortcut, arguments, count);
        if (result.empty()) result = owned(spec.call(cx, arguments[0], {arguments + 1, count - 1}));
        CALLED();
    }
    if (is<Type>(r[pc->b])) {
        SAVE();
        if (is_plain_class(r[pc->b]) &&
            can_call_directly(cx, r[pc->b].as<Type>().init_function.as<Function>(), count + 1)) {
            // The instance takes the place of its class, and waits there for `__init__` to return.
            COMPUTE(make_instance(cx, r[pc->b].as<Type>()));
            callee = place_direct_call(cx, retained(r[pc->b].as<Type>().init_function).as<Function>(), count + 1);
            callee->registers()[0] = retained(result);
            store(r[pc->b], result);
            caller = Caller::construct;
            goto enter_with_first;
        }
        if (r[pc->b] == type_for<Type> && count == 1) {
            result = retained(type_of(arguments[0]));
        } else if (r[pc->b] == type_for<Int> && count == 1 && arguments[0].is_real() &&
                   __builtin_fabs(arguments[0].as_real()) < 1e15) {
            result = Value::small(static_cast<Size>(arguments[0].as_real()));
        } else if (r[pc->b] == type_for<Super>) {
            result = owned(slow::make_super(cx, {arguments, count}));
        } else if (const NativeSpec* constructor = sole_constructor(r[pc->b].as<Type>())) {
            result = owned(construct(cx, r[pc->b].as<Type>(), *constructor, {arguments, count}));
        } else {
            if (type_of(r[pc->b]).slots.call != call_type || is_plain_class(r[pc->b])) goto call_in_general;
            result = owned(call_with(cx, r[pc->b], {arguments, count}));
        }
        CALLED();
    }
    if (!is_exactly<BoundMethod>(r[pc->b]) || !is_exactly<Function>(r[pc->b].as<BoundMethod>().function) ||
        !can_call_directly(cx, r[pc->b].as<BoundMethod>().function.as<Function>(), count + 1))
        goto call_in_general;
    SAVE();
    callee = place_direct_call(cx, retained(r[pc->b].as<BoundMethod>().function).as<Function>(), count + 1);
    callee->registers()[0] = retained(r[pc->b].as<BoundMethod>().self);
    take(r[pc->b]).release();
    caller = Caller::call;
enter_with_first:
    for (Size index = 0; index < count; ++index) callee->registers()[index + 1] = take(arguments[index]);
    callee->result = pc->a;
    goto enter;
call_in_general : {
    SAVE();
    Value callable = r[pc->b];
    Value first;
    const Args args{arguments, keywords == nullptr ? count : count - keywords->size, keywords};
    caller = Caller::call;
    if (is_exactly<BoundMethod>(callable)) {
        first = callable.as<BoundMethod>().self;
        callable = callable.as<BoundMethod>().function;
    } else if (callable.is_object() && is_plain_class(callable)) {
        COMPUTE(make_instance(cx, callable.as<Type>()));
        callable = callable.as<Type>().init_function;
        store(r[pc->b], first = result);
        caller = Caller::construct;
    }
    if (!is_exactly<Function>(callable)) {
        result = owned(call_with(cx, r[pc->b], args));
        goto called;
    }
    Result<Frame*> pushed = push_call(cx, callable.as<Function>(), first, args);
    if (pushed.failed()) goto raised;
    callee = pushed.take();
    callee->result = pc->a;
    clear(arguments, count);
    if (caller == Caller::call) take(r[pc->b]).release();
}
enter:
    link_frame(cx, *callee, caller);
    r = callee->registers();
    pc = callee->pc;
    if (cx.breaker.any() || table != plain_table) [[unlikely]]
        goto entered;
    DISPATCH();
called:
    CALLED();
called_meanwhile:
    // A signal that came during a call is raised by that call, inside the `try` that guards it.
    if (!FRAME->code->block->sites[pc - FRAME->code->instructions].shielded) CHECK(handle_interrupts(cx));
    NEXT();
call_unpacked : {
    SAVE();
    Value returned;
    Result<Frame*> pushed = slow::call_unpacked(cx, *pc, r, returned);
    if (pushed.failed()) goto raised;
    callee = pushed.take();
    result = returned;
    arguments = r + pc->b + 1;
    count = pc->has(Instruction::variant) ? 2 : 1;
    if (callee == nullptr) goto called;
    clear(r + pc->b, count + 1);
    callee->result = pc->a;
    caller = Caller::call;
    goto enter;
}
return_constant:
    result = retained(CONSTANT);
    goto returning;
return_value:
    result = CLAIM(b);
returning:
    if (FRAME->marks == 0 && table == plain_table) [[likely]] {
        Frame* frame = FRAME;
        cx.frame = frame->back;
        --cx.depth;
        if (SKERRY_SANITIZED && !can_fill(r + pc->c, frame->code->register_count - pc->c)) __builtin_trap();
        for (const Value* reg = r + pc->c; r != reg; ++r) r->release();
        frame->function->drop();
        frame->code->drop();
        cx.frames_top = reinterpret_cast<char*>(frame);
        if (frame->caller != Caller::call) {
            caller = frame->caller;
            count = frame->result;
            goto returned;
        }
        r = frame->back->registers();
        pc = frame->back->pc;
        store(r[frame->result], result);
        NEXT();
    }
    SAVE();
    if (cx.tracing && trace_return(cx, result).failed()) std::exchange(result, failure).release();
ending : {
    // With `failure`, an exception is on its way out.
    Frame& frame = *FRAME;
    caller = frame.caller;
    count = frame.result;
    if ((frame.marks & Frame::in_generator) != 0) {
        Generator::around(frame).leave(cx, Generator::State::finished);
        Generator::around(frame).marks |= Object::finalized;  // there is nothing left to clean up
        Generator::around(frame).handled.exception.reset();
        if (result == failure) convert_stop(cx, Generator::around(frame));
        end_frame(cx, frame);
    } else {
        cx.frame = frame.back;
        --cx.depth;
        end_frame(cx, frame);
        free_frame(cx, frame);
    }
}
returned:
    if (caller == Caller::native) return Ref<>::adopt(result);
    r = cx.frame->registers();
    pc = cx.frame->pc;
    if (result == failure) goto raised;
    if (caller == Caller::iterate) {
        result.release();
        goto exhausted;
    }
    if (caller == Caller::delegate) goto delegated;
    if (caller == Caller::construct) {
        if (!result.is_none())
            CHECK(Status(
                raise<TypeError>(cx, "__init__() should return None, not '{}'", type_name(Ref<>::adopt(result)))));
        result = take(r[pc->b]);
    }
    store(r[count], result);
    NEXT();

    // Generators.
make_generator : {
    COMPUTE(make_generator(cx, *FRAME));
    Frame& frame = *FRAME;
    caller = frame.caller;
    count = frame.result;
    cx.frame = frame.back;
    --cx.depth;
    free_frame(cx, frame);
    goto returned;
}
resume : {
    // Sends `result` into the generator in b.
    SAVE();
    auto& generator = r[pc->b].as<Generator>();
    generator.enter(cx, caller);
    generator.receive(result);
    r = generator.frame().registers();
    pc = generator.frame().pc;
    if (table != plain_table) [[unlikely]]
        goto entered;
    DISPATCH();
}
yield:
    result = CLAIM(b);
    Generator::around(*FRAME).yielded_item = pc->has(Instruction::variant);
yielding:
    SAVE();
    if (cx.tracing && trace_return(cx, result).failed()) [[unlikely]] {
        result.release();
        goto raised;
    }
    caller = FRAME->caller;
    Generator::around(*FRAME).leave(cx, Generator::State::suspended);
    if (caller == Caller::native) return Ref<>::adopt(result);
    r = cx.frame->registers();
    pc = cx.frame->pc;
    if (caller == Caller::iterate) {
        store(r[pc->a], result);
        ADVANCE(pc->branch.offset);
    }
passing_on:
    Generator::around(*FRAME).yielded_item = false;
    goto yielding;
delegate:
    if ((is_exactly<Generator>(r[pc->b]) || is_exactly<Coroutine>(r[pc->b])) &&
        can_resume(cx, r[pc->b].as<Generator>()) &&
        (r[pc->b + 1].is_none() || r[pc->b].as<Generator>().state == Generator::State::suspended)) {
        result = take(r[pc->b + 1]);
        caller = Caller::delegate;
        goto resume;
    }
    {
        bool finished = false;
        COMPUTE(slow::send(cx, r[pc->b], r[pc->b + 1], finished));
        if (!finished) goto passing_on;
    }
delegated:
    clear(r + pc->b, 2);
    store(r[pc->a], result);
    NEXT();

    // Exceptions.
prepare_with:
    CHECK(slow::prepare_with(cx, *pc, r));
    NEXT();
enter_handler:
    store(r[pc->a + 1], std::exchange(static_cast<Value&>(cx.handled->exception), retained(r[pc->a])));
    NEXT();
leave_handler:
    store(cx.handled->exception, take(r[pc->a + 1]));
    take(r[pc->a]).release();
    NEXT();
reraise:
    cx.raised = pc->has(Instruction::variant) ? handled_exception(cx) : r[pc->b];
    if (cx.raised.empty()) CHECK(Status(raise<RuntimeError>(cx, "No active exception to reraise")));
    // The frame goes on showing the last line that was its own.
    if (FRAME->code->line_of(pc - FRAME->code->instructions) >= 0) SAVE();
    goto unwinding;
raised:
    if (!cx.killed) record_traceback(cx, *FRAME);
    if (cx.tracing && !cx.killed) trace_exception(cx);
unwinding : {
    const Code& code = *FRAME->code;
    const compile::Site& site = code.block->sites[pc - code.instructions];
    if (site.handler < 0 || cx.killed) {
        if (cx.tracing && !cx.killed) trace_unwind(cx);
        if (cx.killed) slow::run_native_exits(cx, *FRAME, site);
        result = failure;
        goto ending;
    }
    result = cx.raised.leak();
    clear(r + site.kept, code.register_count - site.kept);
    r[site.kept] = result;
    pc = code.instructions + site.handler;
    DISPATCH();
}
}

// All that the loop needs to go on is in the frames, so a C++ container that cannot grow is a MemoryError there.
New<> run_frame(Context& cx, bool throwing) {
    for (;; throwing = true) {
        try {
            return dispatch(cx, throwing);
        } catch (const std::bad_alloc&) {
            static_cast<void>(raise_no_memory(cx));
        }
    }
}

}  // namespace skerry::py
