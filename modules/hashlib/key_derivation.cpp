#include "modules/hashlib/key_derivation.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>

#include "eval/vm/tasks/blocking.hpp"

namespace skerry::py {
namespace {

// Calls `step` with each index below `count`, `slice` of them at a time.
template <class Step>
Status run_in_slices(Context& cx, Size count, Size slice, Step step) {
    for (Size start = 0; start < count; start += slice) {
        TRY(check_interrupts(cx));
        const Size stop = smaller(start + slice, count);
        run_aside(cx, [&] {
            for (Size index = start; index < stop; ++index) step(index);
        });
    }
    return ok;
}

// The 64 bytes on which Salsa20 works. RFC 7914 reads them as little-endian words.
using Block = std::array<std::uint32_t, 16>;
static_assert(std::endian::native == std::endian::little);

// NOLINTBEGIN(readability-magic-numbers): the rotations and the order of the words, as RFC 7914 lists them
SKERRY_INLINE void quarter_round(std::uint32_t& a, std::uint32_t& b, std::uint32_t& c, std::uint32_t& d) {
    b ^= std::rotl(a + d, 7);
    c ^= std::rotl(b + a, 9);
    d ^= std::rotl(c + b, 13);
    a ^= std::rotl(d + c, 18);
}

void salsa20_8(Block& block) {
    constexpr int double_rounds = 4;
    Block x = block;
    for (int round = 0; round < double_rounds; ++round) {
        quarter_round(x[0], x[4], x[8], x[12]);
        quarter_round(x[5], x[9], x[13], x[1]);
        quarter_round(x[10], x[14], x[2], x[6]);
        quarter_round(x[15], x[3], x[7], x[11]);
        quarter_round(x[0], x[1], x[2], x[3]);
        quarter_round(x[5], x[6], x[7], x[4]);
        quarter_round(x[10], x[11], x[8], x[9]);
        quarter_round(x[15], x[12], x[13], x[14]);
    }
    for (std::size_t word = 0; word < block.size(); ++word) block[word] += x[word];
}

// NOLINTEND(readability-magic-numbers)

void combine(Block& target, const Block& other) {
    for (std::size_t word = 0; word < target.size(); ++word) target[word] ^= other[word];
}

// The RFC's scryptBlockMix, from one row of `width` blocks to another.
void mix_row(const Block* source, Block* target, Size width) {
    Block mixed = source[width - 1];
    for (Size index = 0; index < width; ++index) {
        combine(mixed, source[index]);
        salsa20_8(mixed);
        target[index / 2 + index % 2 * (width / 2)] = mixed;
    }
}

// One step of the RFC's scryptROMix on a lane. The first `rows` steps fill the table, and as many more read it. The
// table has a spare row at its end.
void mix_lane(Block* lane, Block* table, Size rows, Size width, Size step) {
    Block* const row = table + smaller(step, rows) * width;
    std::copy_n(lane, width, row);
    if (step >= rows) {
        const Block* const chosen = table + (lane[width - 1][0] & (rows - 1)) * width;
        for (Size index = 0; index < width; ++index) combine(row[index], chosen[index]);
    }
    mix_row(row, lane, width);
}

}  // namespace

Status derive_by_pbkdf2(Context& cx, KeyedHash& hash, std::string_view salt, Size rounds, std::span<char> key) {
    constexpr Size rounds_in_slice = 1 << 15;
    constexpr Size salt_in_round = 128;  // hashing this much takes about as long as a round
    const Size width = hash.size();
    const auto key_size = static_cast<Size>(key.size());
    const Size parts = (key_size + width - 1) / width;
    const Size cost_of_part = rounds + static_cast<Size>(salt.size()) / salt_in_round;
    const Size slice = larger(rounds_in_slice * rounds / cost_of_part, 1);

    std::ranges::fill(key, 0);
    char link[KeyedHash::largest_size] = {};
    bool has_failed = false;
    TRY(run_in_slices(cx, parts * rounds, slice, [&](Size step) {
        const Size part = step / rounds;
        if (step % rounds == 0) {
            const std::uint32_t number = htobe32(static_cast<std::uint32_t>(part + 1));
            has_failed |= !hash.sign(salt, {reinterpret_cast<const char*>(&number), sizeof number}, link);
        } else {
            has_failed |= !hash.sign({link, link + width}, {}, link);
        }
        char* const target = key.data() + part * width;
        const Size count = smaller(width, key_size - part * width);
        for (Size index = 0; index < count; ++index) target[index] = static_cast<char>(target[index] ^ link[index]);
    }));
    if (has_failed) return raise<ValueError>(cx, "the hash function failed");
    return ok;
}

Status derive_by_scrypt(Context& cx, KeyedHash& hash, std::string_view salt, ScryptCosts costs, std::span<char> key) {
    constexpr Size blocks_in_slice = 1 << 18;
    const Size width = 2 * costs.block_factor;
    Vector<Block> lanes;
    TRY(lanes.reserve(cx, costs.lanes * width));
    Vector<Block> table;
    TRY(table.reserve(cx, (costs.table_rows + 1) * width));

    const std::span<char> lane_bytes(reinterpret_cast<char*>(lanes.data()), costs.lanes * width * sizeof(Block));
    TRY(derive_by_pbkdf2(cx, hash, salt, 1, lane_bytes));
    const Size steps_in_lane = 2 * costs.table_rows;
    TRY(run_in_slices(cx, costs.lanes * steps_in_lane, larger(blocks_in_slice / width, 1), [&](Size step) {
        Block* const lane = lanes.data() + step / steps_in_lane * width;
        mix_lane(lane, table.data(), costs.table_rows, width, step % steps_in_lane);
    }));
    return derive_by_pbkdf2(cx, hash, {lane_bytes.data(), lane_bytes.size()}, 1, key);
}

}  // namespace skerry::py
