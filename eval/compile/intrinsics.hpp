// The operations that are too rare to earn an opcode. The `intrinsic` opcode runs them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace skerry::compile {

// Each with the least and the most arguments that it takes.
// clang-format off
#define SKERRY_INTRINSICS(X) \
    X(build_class, 0, 0)          /* gives builtins.__build_class__ */ \
    X(import_name, 3, 3)          /* name, from-list, level */ \
    X(import_from, 2, 2)          /* module, name */ \
    X(import_star, 1, 1)          /* module */ \
    X(print_expression, 1, 1)     /* value */ \
    X(set_up_annotations, 0, 0) \
    X(load_class_variable, 2, 2)  /* name, cell: from the namespace of a class body, or else the cell */ \
    X(delete_global, 1, 1)        /* name */ \
    X(delete_name, 1, 1)          /* name */ \
    X(delete_cell, 1, 1)          /* cell */ \
    X(delete_attribute, 2, 2)     /* object, name */ \
    X(delete_item, 2, 2)          /* container, key */ \
    X(make_slice, 3, 3)           /* start, stop, step */ \
    X(make_set, 0, UINT16_MAX)    /* items... */ \
    X(to_tuple, 1, 1)             /* list */ \
    X(list_extend, 2, 2)          /* list, iterable. This and the next three give their first argument. */ \
    X(set_update, 2, 2)           /* set, iterable */ \
    X(dict_update, 2, 2)          /* dict, mapping */ \
    X(merge_keywords, 3, 3)       /* dict, mapping, callable */ \
    X(raise, 1, 2)                /* exception, and perhaps its cause */ \
    X(fail_assertion, 0, 1)       /* perhaps a message */ \
    X(exit_arguments, 1, 1)       /* exception: gives (type, exception, traceback) */ \
    X(split_group, 2, 2)          /* exception, classes: gives (match, rest), and the match is then being handled */ \
    X(combine_group, 2, 2)        /* original, list of what was raised */ \
    X(yield_from_iterator, 1, 1)  /* iterable */ \
    X(awaitable, 2, 2)            /* value, and None or the name of the method that gave it */ \
    X(async_iterate, 1, 1)        /* iterable */ \
    X(async_next, 1, 1)           /* iterator: gives an awaitable */ \
    X(ends_async_for, 1, 1)       /* exception */ \
    X(match_sequence, 3, 3)       /* subject, least length, whether it may be longer */ \
    X(item_from_end, 2, 2)        /* sequence, distance */ \
    X(match_mapping, 2, 2)        /* subject, least length */ \
    X(match_keys, 2, 2)           /* mapping, keys: gives a tuple of values, or None */ \
    X(without_keys, 2, 2)         /* mapping, keys */ \
    X(match_class, 4, 4)          /* subject, class, count of positional patterns, keywords: gives as match_keys */
// clang-format on

enum class Intrinsic : std::uint8_t {
#define SKERRY_ENUMERATE(name, least, most) name,
    SKERRY_INTRINSICS(SKERRY_ENUMERATE)
#undef SKERRY_ENUMERATE
};

struct IntrinsicInfo {
    const char* name;
    std::uint16_t least_arguments;
    std::uint16_t most_arguments;
};

#define SKERRY_DESCRIBE(name, least, most) {#name, least, most},
inline constexpr IntrinsicInfo intrinsic_table[] = {SKERRY_INTRINSICS(SKERRY_DESCRIBE)};
#undef SKERRY_DESCRIBE

inline constexpr std::size_t intrinsic_count = std::size(intrinsic_table);

constexpr const IntrinsicInfo& info_of(Intrinsic which) { return intrinsic_table[static_cast<std::size_t>(which)]; }
constexpr bool always_raises(Intrinsic which) {
    return which == Intrinsic::raise || which == Intrinsic::fail_assertion;
}

}  // namespace skerry::compile
