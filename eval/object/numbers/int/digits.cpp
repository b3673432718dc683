// Short numbers are converted here, and longer ones by GMP. Those past its bound are halved at a power of the base.
#include "eval/object/numbers/int/digits.hpp"

#include <gmp.h>

#include <algorithm>
#include <bit>

#include "eval/object/numbers/int/huge.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr int decimal = 10;

// In such a base GMP takes linear time and no scratch space.
bool is_power_of_two(int base) { return std::has_single_bit(static_cast<unsigned>(base)); }

Size room_for_limbs(Size digits, int base) {
    const auto bits_in_digit = static_cast<Size>(std::bit_width(static_cast<unsigned>(base - 1)));
    return digits * bits_in_digit / limb_bits + 2;
}

// Gives the number of limbs that it wrote.
Size read_short(std::span<const Digit> digits, int base, Limb* limbs) {
    const Limb largest_scale = UINT64_MAX / base;
    Size size = 1;
    limbs[0] = 0;
    for (auto next = digits.begin(); next != digits.end();) {
        Limb group = 0;
        Limb scale = 1;
        for (; next != digits.end() && scale <= largest_scale; ++next) {
            group = group * base + *next;
            scale *= base;
        }
        Limb carry = mpn_mul_1(limbs, limbs, size, scale);
        carry += mpn_add_1(limbs, limbs, size, group);
        if (carry == 0) continue;
        limbs[size] = carry;
        ++size;
    }
    return size;
}

New<> read_piece(Context& cx, std::span<const Digit> digits, int base, bool negative) {
    const Size room = room_for_limbs(std::ssize(digits), base);
    Ref<BoxedInt> result = TRY(allocate_int(cx, room));
    const bool is_short = !is_power_of_two(base) && room <= text_bound.without_malloc;
    if (!is_power_of_two(base)) TRY(prepare_for_gmp(cx, room));
    const Size size = is_short ? read_short(digits, base, result->limbs())
                               : mpn_set_str(result->limbs(), digits.data(), digits.size(), base);
    return finish_int(cx, std::move(result), size, negative);
}

// Writes only the digits that are needed, at the end.
void write_short_decimal(const IntView& view, std::span<Digit> digits) {
    constexpr int digits_in_group = 19;
    constexpr Limb group_scale = 10'000'000'000'000'000'000U;
    Limb rest[text_bound.without_malloc];
    std::copy_n(view.limbs, view.size, rest);
    Size end = std::ssize(digits);
    for (Size size = view.size; size > 0; end -= digits_in_group) {
        Limb group = mpn_divrem_1(rest, 0, rest, size, group_scale);
        if (rest[size - 1] == 0) --size;
        for (Size place = end - 1; group != 0; --place) {
            digits[place] = group % decimal;
            group /= decimal;
        }
    }
}

Status write_piece(Context& cx, Value value, int base, std::span<Digit> digits) {
    const IntView view(value);
    std::ranges::fill(digits, 0);
    if (view.size == 0) return ok;
    if (base == decimal && view.size <= text_bound.without_malloc) {
        write_short_decimal(view, digits);
        return ok;
    }
    Vector<Limb> copy;  // mpn_get_str destroys its input
    TRY(copy.reserve(cx, view.size + 1));
    TRY(copy.append(cx, view.limbs, view.size));
    Vector<Digit> written;  // it asks for room for any number of that many limbs, and may write leading zeros
    TRY(written.reserve(cx, room_for_digits(view.size * limb_bits, base) + 1));
    if (base == decimal) TRY(prepare_for_gmp(cx, view.size));
    const std::size_t count = mpn_get_str(written.data(), base, copy.data(), view.size);
    const std::size_t kept = std::min(count, digits.size());
    std::copy_n(written.data() + count - kept, kept, digits.last(kept).data());
    return ok;
}

// Converts by halves. At level 0 is a piece that GMP may have, and each level has twice the digits of the one below.
class Halving {
public:
    Halving(Context& cx, int base) : cx_(cx), base_(base) {}

    Status prepare(Size count) {
        const Size bound = text_bound.limbs();
        piece_ = count;
        Size levels = 0;
        for (; room_for_limbs(piece_, base_) > bound; ++levels) piece_ = (piece_ + 1) / 2;
        // Refuse at once what would fail only after long work.
        constexpr Size working_copies = 6;
        TRY(require_room(cx_, working_copies * room_for_limbs(count, base_)));
        Ref<> power = TRY(int_power(cx_, Value::small(base_), Value::small(piece_)));
        for (Size level = 0; level < levels; ++level) {
            if (level > 0) power = TRY(int_multiply(cx_, power, power));
            TRY(powers_.push(cx_, power));
            TRY(check_interrupts(cx_));
        }
        return ok;
    }
    [[nodiscard]] Size top_level() const { return powers_.size(); }

    New<> read(std::span<const Digit> digits, Size level) {
        TRY(check_interrupts(cx_));
        if (level == 0) return read_piece(cx_, digits, base_, false);
        const std::size_t half = piece_ << (level - 1);
        if (digits.size() <= half) return read(digits, level - 1);
        Ref<> high = TRY(read(digits.first(digits.size() - half), level - 1));
        high = TRY(int_multiply(cx_, high, powers_[level - 1]));
        const Ref<> low = TRY(read(digits.last(half), level - 1));
        return int_add(cx_, high, low);
    }

    Status write(Value value, std::span<Digit> digits, Size level) {
        TRY(check_interrupts(cx_));
        if (level == 0) return write_piece(cx_, value, base_, digits);
        const std::size_t half = piece_ << (level - 1);
        if (digits.size() <= half) return write(value, digits, level - 1);
        Ref<> high;
        Ref<> low;
        TRY(int_divmod(cx_, value, powers_[level - 1], &high, &low));
        TRY(write(high, digits.first(digits.size() - half), level - 1));
        return write(low, digits.last(half), level - 1);
    }

private:
    Context& cx_;
    int base_;
    Size piece_ = 0;        // the digits at level 0
    Vector<Ref<>> powers_;  // for each level below the top, the base to the power of its digits
};

}  // namespace

New<> int_from_digits(Context& cx, std::span<const Digit> digits, int base, bool negative) {
    const bool is_one_piece = is_power_of_two(base) || text_bound.admits(room_for_limbs(std::ssize(digits), base));
    if (is_one_piece) return read_piece(cx, digits, base, negative);
    Halving halving(cx, base);
    TRY(halving.prepare(std::ssize(digits)));
    const Ref<> magnitude = TRY(halving.read(digits, halving.top_level()));
    return negative ? int_negate(cx, magnitude) : New<>(magnitude);
}

Size room_for_digits(Size bits, int base) {
    constexpr double digits_in_bit = 0.30103;  // a little more than log10(2)
    if (base == decimal) return static_cast<Size>(static_cast<double>(bits) * digits_in_bit) + 1;
    return bits / std::countr_zero(static_cast<unsigned>(base)) + 1;
}

Status write_digits(Context& cx, Value value, int base, std::span<Digit> digits) {
    if (is_power_of_two(base) || text_bound.admits(IntView(value).size)) return write_piece(cx, value, base, digits);
    const Ref<> magnitude = TRY(int_absolute(cx, value));
    Halving halving(cx, base);
    TRY(halving.prepare(std::ssize(digits)));
    return halving.write(magnitude, digits, halving.top_level());
}

}  // namespace skerry::py
