// Ints of up to two limbs as 128-bit numbers, on which arithmetic is done in registers.
#pragma once

#include "eval/object/numbers/int/boxed_int.hpp"

namespace skerry::py {

using Wide = __int128;
using UnsignedWide = unsigned __int128;
inline constexpr int wide_bits = 2 * limb_bits - 1;  // apart from the sign

// The most negative Wide does not count, so whatever fits can be negated.
SKERRY_INLINE bool fits_wide(const IntView& view) { return view.size <= 2 && view.limb(1) >> (limb_bits - 1) == 0; }

// Needs fits_wide.
SKERRY_INLINE Wide to_wide(const IntView& view) {
    const auto magnitude = static_cast<Wide>(static_cast<UnsignedWide>(view.limb(1)) << limb_bits | view.limb(0));
    return view.negative ? -magnitude : magnitude;
}

}  // namespace skerry::py
