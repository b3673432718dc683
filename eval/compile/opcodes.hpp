// The one definition of every opcode. The emitter, the verifier, liveness, the disassembler and the VM's jump table all
// derive from it. effects.hpp explains the words.
//
// An entry gives the roles of `a`, `b` and `c`, then what `word` holds, then the effects. In the comments, K is a
// constant, N is a name, and `b...` is all the registers that b stands for.
#pragma once

#include <array>
#include <cstddef>

#include "eval/compile/effects.hpp"
#include "eval/compile/intrinsics.hpp"

namespace skerry::compile {

// clang-format off
#define SKERRY_ARITHMETIC(X, name) \
    /* a = b op c, and a = b op K */ \
    X(name,             uses(write, read, read).it(runs_python).varies("in_place")) \
    X(name##_constant,  uses(write, read).with(constant).it(runs_python).varies("in_place"))

#define SKERRY_COMPARISON(X, name) \
    /* tests b op c, and b op the number beside the offset */ \
    X(jump_##name,          uses(unused, read, read).with(branch).it(tests | runs_python)) \
    X(jump_##name##_small,  uses(unused, read).with(branch_and_number).it(tests | runs_python))

#define SKERRY_OPCODES(X) \
    X(nop,                  uses()) \
    /* a = b */ \
    X(move,                 uses(write, read)) \
    /* a = K */ \
    X(load_constant,        uses(write).with(constant)) \
    /* empties a... */ \
    X(clear,                uses({clear, counted}, unused, count)) \
    /* raises if variable a is empty */ \
    X(check_bound,          uses(borrow).it(raises)) \
    /* a = N, and N = a, among the globals */ \
    X(load_global,          uses(write).with(global).it(runs_python)) \
    X(store_global,         uses(read).with(global).it(runs_python)) \
    /* the same, but first in the namespace of a module or class body */ \
    X(load_name,            uses(write).with(global).it(runs_python | reads_namespace)) \
    X(store_name,           uses(read).with(global).it(runs_python | reads_namespace)) \
    /* a = a new cell that holds a, which may be empty */ \
    X(make_cell,            uses(update).it(raises)) \
    /* a... = the function's cells */ \
    X(load_closure,         uses({write, counted}, unused, count)) \
    /* a = contents of cell b, and contents of cell a = b */ \
    X(load_cell,            uses(write, borrow).it(raises)) \
    X(store_cell,           uses(borrow, read)) \
    /* a = b.N */ \
    X(get_attribute,        uses(write, read).with(attribute).it(runs_python)) \
    /* a... = a function and b; or else b.N and nothing */ \
    X(get_method,           uses({write, two}, borrow).with(attribute).it(runs_python)) \
    /* a.N = b */ \
    X(set_attribute,        uses(read, read).with(attribute).it(runs_python)) \
    /* a = b[c], a = b[K], and a = b[c : c+1 : c+2] */ \
    X(get_item,             uses(write, read, read).it(runs_python)) \
    X(get_item_constant,    uses(write, read).with(constant).it(runs_python)) \
    X(get_slice,            uses(write, read, {take, three}).it(runs_python)) \
    /* a[b] = c, and a[c : c+1 : c+2] = b */ \
    X(set_item,             uses(read, read, read).it(runs_python)) \
    X(set_slice,            uses(read, read, {take, three}).it(runs_python)) \
    SKERRY_ARITHMETIC(X, add) SKERRY_ARITHMETIC(X, subtract) SKERRY_ARITHMETIC(X, multiply) \
    SKERRY_ARITHMETIC(X, true_divide) SKERRY_ARITHMETIC(X, floor_divide) SKERRY_ARITHMETIC(X, remainder) \
    SKERRY_ARITHMETIC(X, power) SKERRY_ARITHMETIC(X, shift_left) SKERRY_ARITHMETIC(X, shift_right) \
    SKERRY_ARITHMETIC(X, bit_and) SKERRY_ARITHMETIC(X, bit_or) SKERRY_ARITHMETIC(X, bit_xor) \
    SKERRY_ARITHMETIC(X, matrix_multiply) \
    /* a = op b, where c is a UnaryArithmetic */ \
    X(unary,                uses(write, read, count).it(runs_python)) \
    /* a = b op c */ \
    X(compare,              uses(write, read, read).with(comparison).it(runs_python)) \
    /* jumps forward, and jumps back */ \
    X(jump,                 uses().with(branch).it(ends)) \
    X(loop,                 uses().with(branch).it(ends | polls | runs_python)) \
    /* test bool(b), `b is None`, `b is c`, `b in c`, and whether `except c:` catches b */ \
    X(jump_if,              uses(unused, read).with(branch).it(tests | runs_python)) \
    X(jump_none,            uses(unused, read).with(branch).it(tests)) \
    X(jump_is,              uses(unused, read, read).with(branch).it(tests)) \
    X(jump_in,              uses(unused, read, read).with(branch).it(tests | runs_python)) \
    X(jump_matches,         uses(unused, read, read).with(branch).it(tests | raises)) \
    SKERRY_COMPARISON(X, less) SKERRY_COMPARISON(X, less_equal) SKERRY_COMPARISON(X, equal) \
    SKERRY_COMPARISON(X, not_equal) SKERRY_COMPARISON(X, greater) SKERRY_COMPARISON(X, greater_equal) \
    /* a = iter(b) */ \
    X(iterate,              uses(write, read).it(runs_python)) \
    /* a = next(b) and jumps back, or else empties b and goes on */ \
    X(for_next,             uses(receive, advance).with(branch).it(polls | runs_python)) \
    /* a... = b. In the second, item `word` is the starred one. */ \
    X(unpack,               uses({write, counted}, read, count).it(runs_python)) \
    X(unpack_starred,       uses({write, counted}, read, count).with(number).it(runs_python)) \
    /* a = a collection of b... For a dict, keys and values alternate. */ \
    X(build_tuple,          uses(write, {take, counted}, count).it(raises)) \
    X(build_list,           uses(write, {take, counted}, count).it(raises)) \
    X(build_dict,           uses(write, {take, counted}, count).it(runs_python)) \
    X(build_string,         uses(write, {take, counted}, count).it(raises)) \
    /* a.append(b), and a.add(b) */ \
    X(list_append,          uses(borrow, read).it(raises)) \
    X(set_add,              uses(borrow, read).it(runs_python)) \
    /* a = format(b, c), after the conversion */ \
    X(format,               uses(write, read, {read, one_in_variant}).with(conversion).it(runs_python) \
                                .varies("specified")) \
    /* a = intrinsic(b...) */ \
    X(intrinsic,            uses(write, {take, counted}, count).with(intrinsic).it(runs_python | reads_namespace)) \
    /* a = a function of code K, where b... are the FunctionParts that c names */ \
    X(make_function,        uses(write, {take, function_parts}, count).with(constant).it(raises)) \
    /* a = b(the c arguments). The second follows get_method. In the third, K names the last arguments. */ \
    X(call,                 uses(write, {take, call}, count).it(runs_python)) \
    X(call_method,          uses(write, {take, method_call}, count).it(runs_python)) \
    X(call_keywords,        uses(write, {take, either_call}, count).with(constant).it(runs_python).varies("method")) \
    /* a = b(*(b+1), **(b+2)) */ \
    X(call_unpacked,        uses(write, {take, unpacked_call}).it(runs_python).varies("keywords")) \
    /* return b, and return K. The registers from c on hold no object. */ \
    X(return_value,         uses(unused, read, count).it(ends)) \
    X(return_constant,      uses(unused, unused, count).with(constant).it(ends)) \
    /* a... = b.__exit__, b.__enter__ */ \
    X(prepare_with,         uses({write, two}, borrow).it(runs_python).varies("async")) \
    /* a becomes the exception being handled, and b, which is a+1, keeps the one that was */ \
    X(enter_handler,        uses(borrow, write)) \
    /* undoes that */ \
    X(leave_handler,        uses({take, two})) \
    /* raises b as it is, or in the variant the exception being handled */ \
    X(reraise,              uses(unused, {borrow, one_unless_variant}).it(raises | ends).varies("handled")) \
    /* moves this frame into a new generator, and returns that */ \
    X(make_generator,       uses().it(suspends | raises)) \
    /* a = yield b */ \
    X(yield,                uses(write, read).it(suspends | runs_python).varies("async")) \
    /* a = yield from b, to which b+1 is sent next */ \
    X(delegate,             uses(write, {take, two}).it(suspends | runs_python)) \
    /* The compiler emits none of the rest. A fusion goes straight on to the next instruction, with no dispatch. */ \
    X(move_twice,               fusion_of(Op::move, Op::move)) \
    X(move_and_call,            fusion_of(Op::move, Op::call)) \
    X(move_and_call_method,     fusion_of(Op::move, Op::call_method)) \
    X(clear_one,                single(Op::clear)) \
    X(load_builtin,             cached(Op::load_global)) \
    X(get_shaped,               cached(Op::get_attribute))  /* an instance's own attribute */ \
    X(get_any_shaped,           cached(Op::get_attribute))  /* the same, where it sees many shapes */ \
    X(get_member,               cached(Op::get_attribute))  /* one of `__slots__` */ \
    X(get_tuple_field,          cached(Op::get_attribute))  /* of a named tuple */ \
    X(get_from_dict,            cached(Op::get_attribute))  /* from an instance's real dict */ \
    X(get_from_module,          cached(Op::get_attribute)) \
    X(get_from_class,           cached(Op::get_attribute))  /* a plain value, through an instance */ \
    X(get_of_type,              cached(Op::get_attribute))  /* a plain value or function, from the class itself */ \
    X(get_property,             cached(Op::get_attribute)) \
    X(get_native,               cached(Op::get_attribute))  /* a property written in C++ */ \
    X(get_bound_method,         cached(Op::get_attribute)) \
    X(get_method_of_class,      cached(Op::get_method)) \
    X(get_method_of_any_class,  cached(Op::get_method)) \
    X(get_method_unless_own,    cached(Op::get_method))     /* for an instance with a real dict */ \
    X(get_method_shaped,        cached(Op::get_method))     /* an instance's own attribute, to be called */ \
    X(get_method_of_type,       cached(Op::get_method))     /* any kind of method, from the class itself */ \
    X(get_method_of_own_type,   cached(Op::get_method))     /* a class or static method, through an instance */ \
    X(get_method_from_module,   cached(Op::get_method)) \
    X(set_shaped,               cached(Op::set_attribute)) \
    X(set_new_shaped,           cached(Op::set_attribute)) \
    X(set_member,               cached(Op::set_attribute))
// clang-format on

enum class Op : std::uint8_t {
#define SKERRY_ENUMERATE(name, description) name,
    SKERRY_OPCODES(SKERRY_ENUMERATE)
#undef SKERRY_ENUMERATE
};

// The description of each opcode, in the order of Op.
namespace opcode_table {

using Origin = OpcodeInfo::Origin;

constexpr OpcodeInfo uses(Role a = {}, Role b = {}, Role c = {}) { return {.a = a, .b = b, .c = c}; }
constexpr OpcodeInfo single(Op general) { return {.origin = Origin::single, .general = general}; }
constexpr OpcodeInfo cached(Op general) { return {.origin = Origin::cache, .general = general}; }
constexpr OpcodeInfo fusion_of(Op general, Op follower) {
    return {.origin = Origin::fusion, .general = general, .follower = follower};
}

constexpr auto as_written() {
    using namespace effect;
    using enum Access;
    using enum Extent;
    using enum Payload;
#define SKERRY_DESCRIBE(name, description) description,
    return std::to_array<OpcodeInfo>({SKERRY_OPCODES(SKERRY_DESCRIBE)});
#undef SKERRY_DESCRIBE
}

// An opcode that stands in for another has that one's operands and effects.
constexpr auto completed() {
    auto table = as_written();
    for (std::size_t index = 0; index < table.size(); ++index) {
        const OpcodeInfo own = table[index];
        if (own.origin == Origin::compiler) {
            table[index].general = static_cast<Op>(index);
            continue;
        }
        OpcodeInfo& general = table[static_cast<std::size_t>(own.general)];
        if (own.origin != Origin::cache) general.has_prepared_form = true;
        table[index] = general;
        table[index].origin = own.origin;
        table[index].follower = own.follower;
        table[index].has_prepared_form = false;
    }
    return table;
}

inline constexpr auto entries = completed();

#define SKERRY_SPELL(name, description) #name,
inline constexpr const char* names[] = {SKERRY_OPCODES(SKERRY_SPELL)};
#undef SKERRY_SPELL

}  // namespace opcode_table

inline constexpr std::size_t opcode_count = opcode_table::entries.size();

constexpr const OpcodeInfo& info_of(Op op) { return opcode_table::entries[static_cast<std::size_t>(op)]; }
constexpr const char* name_of(Op op) { return opcode_table::names[static_cast<std::size_t>(op)]; }
constexpr Payload payload_of(Op op) { return info_of(op).payload; }
constexpr bool has_cache(Op op) { return payload_of(op) == Payload::attribute || payload_of(op) == Payload::global; }
// How many cells an instruction takes up, with its cache.
constexpr int size_of(Op op) { return has_cache(op) ? 2 : 1; }

// The bits of make_function's c. The parts lie in registers in this order.
enum FunctionPart : std::uint8_t {
    with_defaults = 1 << 0,
    with_keyword_defaults = 1 << 1,
    with_annotations = 1 << 2,
    with_closure = 1 << 3,
};

// These two are numbered as the object model's CompareOp and UnaryOp, which this layer may not see.
enum class RichComparison : std::uint8_t { less, less_equal, equal, not_equal, greater, greater_equal };
enum class UnaryArithmetic : std::uint8_t { negative, positive, invert };

}  // namespace skerry::compile
