// Every opcode, with what its `word` holds and what it does. `a`, `b` and `c` are registers unless a count is meant.
// `b...` is `c` consecutive temporaries, which the instruction takes. K is a constant and N a name.
#pragma once

#include "eval/compile/instruction.hpp"

namespace skerry::compile {

// An instruction with an attribute or a global is followed by a cell for its inline cache.
enum class Payload : std::uint8_t { none, constant, branch, attribute, global };

// clang-format off
#define SKERRY_ARITHMETIC(X, name) \
    X(name, none)                         /* a = b op c; the variant is the in-place operator */ \
    X(name##_constant, constant)          /* a = b op K */
#define SKERRY_COMPARISON(X, name) \
    X(jump_##name, branch)                /* jump if (b op c) == jumps_if_true */ \
    X(jump_##name##_small, branch)        /* the same, with `number` for c */

#define SKERRY_OPCODES(X) \
    X(nop, none) \
    X(move, none)                         /* a = b */ \
    X(load_constant, constant)            /* a = K */ \
    X(clear, none)                        /* empties c registers from a */ \
    X(check_bound, none)                  /* raises if variable a is empty */ \
    X(load_global, global)                /* a = N */ \
    X(store_global, global)               /* N = a */ \
    X(load_name, global)                  /* as load_global, but looks first in register 0, if that is not empty */ \
    X(store_name, global) \
    X(make_cell, none)                    /* a = cell(a) */ \
    X(load_closure, none)                 /* the c registers from a = the function's cells */ \
    X(load_cell, none)                    /* a = contents of cell b */ \
    X(store_cell, none)                   /* contents of cell a = b */ \
    X(get_attribute, attribute)           /* a = b.N */ \
    X(get_method, attribute)              /* a, a+1 = function, b; or else b.N, empty */ \
    X(set_attribute, attribute)           /* a.N = b */ \
    X(get_item, none)                     /* a = b[c] */ \
    X(get_item_constant, constant)        /* a = b[K] */ \
    X(get_slice, none)                    /* a = b[c : c+1 : c+2] */ \
    X(set_item, none)                     /* a[b] = c */ \
    X(set_slice, none)                    /* a[c : c+1 : c+2] = b */ \
    SKERRY_ARITHMETIC(X, add) SKERRY_ARITHMETIC(X, subtract) SKERRY_ARITHMETIC(X, multiply) \
    SKERRY_ARITHMETIC(X, true_divide) SKERRY_ARITHMETIC(X, floor_divide) SKERRY_ARITHMETIC(X, remainder) \
    SKERRY_ARITHMETIC(X, power) SKERRY_ARITHMETIC(X, shift_left) SKERRY_ARITHMETIC(X, shift_right) \
    SKERRY_ARITHMETIC(X, bit_and) SKERRY_ARITHMETIC(X, bit_or) SKERRY_ARITHMETIC(X, bit_xor) \
    SKERRY_ARITHMETIC(X, matrix_multiply) \
    X(unary, none)                        /* a = op b, where c is a UnaryOp */ \
    X(compare, none)                      /* a = b op c, where `word` is a CompareOp */ \
    X(jump, branch) \
    X(loop, branch)                       /* jumps back, and is a safe point */ \
    X(jump_if, branch)                    /* jump if bool(b) == jumps_if_true */ \
    X(jump_none, branch)                  /* likewise for `b is None` */ \
    X(jump_is, branch)                    /* `b is c` */ \
    X(jump_in, branch)                    /* `b in c` */ \
    X(jump_matches, branch)               /* `except c:` catches b */ \
    SKERRY_COMPARISON(X, less) SKERRY_COMPARISON(X, less_equal) SKERRY_COMPARISON(X, equal) \
    SKERRY_COMPARISON(X, not_equal) SKERRY_COMPARISON(X, greater) SKERRY_COMPARISON(X, greater_equal) \
    X(iterate, none)                      /* a = iter(b) */ \
    X(for_next, branch)                   /* a safe point; a = next(b) and jump back, or clear b and go on */ \
    X(unpack, none)                       /* the c registers from a = b */ \
    X(unpack_starred, none)               /* the same, where item `word` is the starred one */ \
    X(build_tuple, none)                  /* a = (b...) */ \
    X(build_list, none) \
    X(build_dict, none)                   /* keys and values alternate */ \
    X(build_string, none) \
    X(list_append, none)                  /* a.append(b) */ \
    X(set_add, none) \
    X(format, none)                       /* a = format(b), after conversion `word`; the variant has c to format by */ \
    X(intrinsic, none)                    /* a = Intrinsic `word` of b... */ \
    X(make_function, constant)            /* a = function of code K; from b come the FunctionParts that c names */ \
    X(call, none)                         /* a = b(the c registers after b) */ \
    X(call_method, none)                  /* the same after get_method, whose a+1 is not counted in c */ \
    X(call_keywords, constant)            /* K names the last arguments; the variant follows get_method */ \
    X(call_unpacked, none)                /* a = b(*(b+1)), and **(b+2) in the variant */ \
    X(return_value, none)                 /* return b; registers from c on hold no object */ \
    X(return_constant, constant) \
    X(prepare_with, none)                 /* a, a+1 = b.__exit__, b.__enter__; the variant is `async with` */ \
    X(enter_handler, none)                /* a+1 = the exception being handled, which becomes a */ \
    X(leave_handler, none)                /* undoes that, and clears both */ \
    X(reraise, none)                      /* raises b as it is; the variant raises the one being handled */ \
    X(make_generator, none)               /* moves this frame into a new generator, and returns that */ \
    X(yield, none)                        /* a = yield b; the variant is in an asynchronous generator */ \
    X(delegate, none)                     /* a = yield from b, to which b+1 is sent next */ \
    /* The compiler emits none of the rest. These are a move that goes straight on to the next instruction. */ \
    X(move_twice, none) X(move_and_call, none) X(move_and_call_method, none) \
    X(clear_one, none) \
    /* The VM puts each of these in place of the general one, once its cache is filled. */ \
    X(load_builtin, global) \
    X(get_shaped, attribute)              /* an instance's own attribute */ \
    X(get_any_shaped, attribute)          /* the same, where it sees many shapes */ \
    X(get_member, attribute)               /* one of `__slots__` */ \
    X(get_tuple_field, attribute)         /* of a named tuple */ \
    X(get_from_dict, attribute)            /* from an instance's real dict */ \
    X(get_from_module, attribute) \
    X(get_from_class, attribute)          /* a plain value, through an instance */ \
    X(get_of_type, attribute)             /* a plain value or function, from the class itself */ \
    X(get_property, attribute) \
    X(get_native, attribute)              /* a property written in C++ */ \
    X(get_bound_method, attribute) \
    X(get_method_of_class, attribute) \
    X(get_method_of_any_class, attribute) \
    X(get_method_unless_own, attribute)   /* for an instance with a real dict */ \
    X(get_method_shaped, attribute)       /* an instance's own attribute, to be called */ \
    X(get_method_of_type, attribute)      /* a function, class method or static method, from the class itself */ \
    X(get_method_of_own_type, attribute)  /* a class method or static method, through an instance */ \
    X(get_method_from_module, attribute) \
    X(set_shaped, attribute) \
    X(set_new_shaped, attribute) \
    X(set_member, attribute)
// clang-format on

enum class Op : std::uint8_t {
#define SKERRY_ENUMERATE(name, payload) name,
    SKERRY_OPCODES(SKERRY_ENUMERATE)
#undef SKERRY_ENUMERATE
};

constexpr Payload payload_of(Op op) {
#define SKERRY_PAYLOAD(name, payload) Payload::payload,
    constexpr Payload payloads[] = {SKERRY_OPCODES(SKERRY_PAYLOAD)};
#undef SKERRY_PAYLOAD
    return payloads[static_cast<int>(op)];
}

constexpr bool has_cache(Op op) { return payload_of(op) >= Payload::attribute; }

// In this order.
enum FunctionPart : std::uint8_t {
    with_defaults = 1,
    with_keyword_defaults = 2,
    with_annotations = 4,
    with_closure = 8
};

// The operations that are too rare to earn an opcode, with their arguments.
enum class Intrinsic : std::uint8_t {
    build_class,       // gives builtins.__build_class__
    import_name,       // name, from-list, level
    import_from,       // module, name
    import_star,       // module
    print_expression,  // value
    set_up_annotations,
    load_class_variable,  // name, cell: from the namespace of a class body, or else the cell
    delete_global,        // name
    delete_name,          // name
    delete_cell,          // cell
    delete_attribute,     // object, name
    delete_item,          // container, key
    make_slice,           // start, stop, step
    make_set,             // items...
    to_tuple,             // list
    list_extend,          // list, iterable. This and the next three give their first argument.
    set_update,           // set, iterable
    dict_update,          // dict, mapping
    merge_keywords,       // dict, mapping, callable
    raise,                // exception, and perhaps its cause
    fail_assertion,       // perhaps a message
    exit_arguments,       // exception: gives (type, exception, traceback)
    split_group,          // exception, classes: gives (match, rest), and makes the match the one being handled
    combine_group,        // original, list of what was raised
    yield_from_iterator,  // iterable
    awaitable,            // value, and None or the name of the method that gave it
    async_iterate,        // iterable
    async_next,           // iterator: gives an awaitable
    ends_async_for,       // exception
    match_sequence,       // subject, least length, whether it may be longer
    item_from_end,        // sequence, distance
    match_mapping,        // subject, least length
    match_keys,           // mapping, keys: gives a tuple of values, or None
    without_keys,         // mapping, keys
    match_class,          // subject, class, count of positional patterns, keywords: gives a tuple of values, or None
};

}  // namespace skerry::compile
