// Arithmetic on ints that are too large for one call of GMP.
//
// A call of GMP cannot be interrupted, and it ends the process if malloc refuses it scratch space. So each call has a
// bounded size, and larger work is split into such calls, with a look at interrupts between them. Where the process has
// a limit on its memory, so that malloc may fail at any moment, the bound is so low that GMP works on the stack alone.
#pragma once

#include "eval/object/numbers/int/boxed_int.hpp"

namespace skerry::py {

// The most limbs that one call of GMP is given.
struct GmpBound {
    // The bound that holds now.
    [[nodiscard]] Size limbs() const;
    [[nodiscard]] bool admits(Size size) const { return size <= without_malloc || size <= limbs(); }

    Size without_malloc;  // well below the size at which GMP 6.2 first calls malloc
    Size in_time;         // takes one or two tenths of a second
};
inline constexpr GmpBound product_bound{1000, 1 << 19};   // of both factors
inline constexpr GmpBound dividend_bound{1000, 1 << 18};  // also for square roots
inline constexpr GmpBound gcd_bound{500, 1 << 14};
// GMP calls malloc for nearly any conversion, so up to the first size it is not asked.
inline constexpr GmpBound text_bound{48, 1 << 16};

// Raises MemoryError unless that many more limbs fit in the heap.
Status require_room(Context& cx, Size limbs);
// Call just before handing GMP operands of this many limbs. Checks the stack, which GMP does not, and that its scratch
// space is within the interpreter's memory limit.
Status prepare_for_gmp(Context& cx, Size limbs);

// These need operands that are past the bound. They keep them alive, since other Python code may run meanwhile.
New<> multiply_huge(Context& cx, const Ref<>& left, const Ref<>& right);
// Rounds towards zero. The dividend has no fewer limbs than the divisor.
Status divide_huge(Context& cx, const Ref<>& dividend, const Ref<>& divisor, Ref<>& quotient, Ref<>& remainder);
New<> square_root_of_huge(Context& cx, const Ref<>& value);
New<> gcd_of_huge(Context& cx, const Ref<>& left, const Ref<>& right);

}  // namespace skerry::py
