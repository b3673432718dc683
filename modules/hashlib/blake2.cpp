// `_blake2`, by RFC 7693. OpenSSL 3.0 has the function, but none of its parameters.
#include <bit>
#include <string>

#include "modules/hashlib/digest.hpp"

namespace skerry::py {
namespace {

constexpr std::uint64_t initial[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                                      0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
// The order of the message words in each round, as hexadecimal digits.
constexpr std::uint64_t schedule[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
                                        0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
                                        0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

// BLAKE2b has words of 64 bits, and BLAKE2s of 32.
template <class Word>
struct Blake {
    static constexpr bool wide = sizeof(Word) == 8;
    static constexpr Size block = 16 * sizeof(Word);
    static constexpr Size longest = 8 * sizeof(Word);
    static constexpr Size salt_size = 2 * sizeof(Word);
    static constexpr int rounds = wide ? 12 : 10;
    static constexpr int rotations[4] = {wide ? 32 : 16, wide ? 24 : 12, wide ? 16 : 8, wide ? 63 : 7};
    // The working state is four rows of four words. The last row takes in the count of bytes, and the two flags.
    static constexpr int last_row = 12;

    static constexpr Word initial_word(int index) { return initial[index] >> (wide ? 0 : 32); }

    [[nodiscard]] SKERRY_INLINE Word message_word(int round, int place) const {
        const std::uint64_t order = schedule[round % std::size(schedule)];
        const int shift = 64 - 4 * (place + 1);
        return pending[(order >> shift) % 16];
    }

    // The RFC's function G.
    SKERRY_INLINE static void mix(Word& a, Word& b, Word& c, Word& d, Word first, Word second) {
        a += b + first;
        d = std::rotr<Word>(d ^ a, rotations[0]);
        c += d;
        b = std::rotr<Word>(b ^ c, rotations[1]);
        a += b + second;
        d = std::rotr<Word>(d ^ a, rotations[2]);
        c += d;
        b = std::rotr<Word>(b ^ c, rotations[3]);
    }

    // The loops are unrolled so that every index is a constant, and the state can stay in registers.
    void compress(bool is_last) {
        Word work[16];
        for (int index = 0; index < 8; ++index) {
            work[index] = chain[index];
            work[index + 8] = initial_word(index);
        }
        work[last_row] ^= static_cast<Word>(total);
        if (!wide) work[last_row + 1] ^= total >> 32;
        if (is_last) work[last_row + 2] = ~work[last_row + 2];
        if (is_last && is_last_node) work[last_row + 3] = ~work[last_row + 3];
#pragma GCC unroll 12
        for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 8
            for (int step = 0; step < 8; ++step) {
                const int slant = step / 4;  // the columns, then the diagonals
                Word& a = work[step % 4];
                Word& b = work[4 + (step + slant) % 4];
                Word& c = work[8 + (step + 2 * slant) % 4];
                Word& d = work[last_row + (step + 3 * slant) % 4];
                mix(a, b, c, d, message_word(round, 2 * step), message_word(round, 2 * step + 1));
            }
        }
        for (int index = 0; index < 8; ++index) chain[index] ^= work[index] ^ work[index + 8];
        filled = 0;
    }
    // A full block waits for more input, since the last one is compressed differently.
    bool absorb(std::string_view bytes) {
        while (!bytes.empty()) {
            if (filled == block) compress(false);
            const std::size_t taken = bytes.copy(reinterpret_cast<char*>(pending) + filled, block - filled);
            filled += static_cast<Size>(taken);
            total += taken;
            bytes.remove_prefix(taken);
        }
        return true;
    }
    bool finish(char* target, Size size) {
        std::memset(reinterpret_cast<char*>(pending) + filled, 0, block - filled);
        compress(true);
        std::memcpy(target, chain, size);
        return true;
    }
    bool copy_from(const Blake& other) {
        *this = other;
        return true;
    }
    [[nodiscard]] Size digest_size() const { return result_size; }
    [[nodiscard]] Size block_size() const { return block; }
    [[nodiscard]] const char* name() const { return wide ? "blake2b" : "blake2s"; }

    Word chain[8] = {};
    Word pending[16] = {};
    Size filled = 0;
    std::uint64_t total = 0;
    Size result_size = 0;
    bool is_last_node = false;
};

Result<std::uint64_t> in_range(Context& cx, Value given, const char* name, Size least, std::uint64_t most) {
    const Ref<> number = TRY(to_index(cx, given));
    const std::uint64_t value = int_sign(number) < 0 ? 0 : TRY(to_uint64(cx, number));
    if (int_sign(number) >= least && value <= most) return value;
    if (int_sign(number) > 0 && most > 255) return raise<OverflowError>(cx, "{} is too large", name);
    const Ref<> highest = TRY(make_int(cx, most));
    return raise<ValueError>(cx, "{} must be between {} and {}", name, least, Repr{highest});
}

template <class Word>
New<> create(Context& cx, Type& type, Value data, Value size, const Buffer& key, const Buffer& salt,
             const Buffer& person, Value fanout, Value depth, Value leaf_size, Value node_offset, Value node_depth,
             Value inner_size, bool is_last_node, bool /*for_security*/) {
    using State = Blake<Word>;
    Ref<Digest<State>> hash = TRY(make_as<Digest<State>>(cx, type));
    State& state = hash->state;
    if (key.size() > State::longest) return raise<ValueError>(cx, "maximum key length is {} bytes", State::longest);
    if (larger(salt.size(), person.size()) > State::salt_size)
        return raise<ValueError>(cx, "maximum salt and person length is {} bytes", State::salt_size);
    // The chain starts as the block of parameters, combined with the initial words.
    auto* parameters = reinterpret_cast<char*>(state.chain);
    const auto put = [&](std::uint64_t value, int bytes) {
        std::memcpy(parameters, &value, bytes);
        parameters += bytes;
    };
    state.result_size = static_cast<Size>(TRY(in_range(cx, size, "digest_size", 1, State::longest)));
    put(state.result_size, 1);
    put(key.size(), 1);
    put(TRY(in_range(cx, fanout, "fanout", 0, 255)), 1);
    put(TRY(in_range(cx, depth, "depth", 1, 255)), 1);
    put(TRY(in_range(cx, leaf_size, "leaf_size", 0, UINT32_MAX)), 4);
    put(TRY(in_range(cx, node_offset, "node_offset", 0, UINT64_MAX >> (State::wide ? 0 : 16))), State::wide ? 8 : 6);
    put(TRY(in_range(cx, node_depth, "node_depth", 0, 255)), 1);
    put(TRY(in_range(cx, inner_size, "inner_size", 0, State::longest)), 1);
    std::memcpy(state.chain + 4, salt.data(), salt.size());
    std::memcpy(state.chain + 6, person.data(), person.size());
    for (int index = 0; index < 8; ++index) state.chain[index] ^= State::initial_word(index);
    state.is_last_node = is_last_node;
    char padded_key[State::block] = {};
    std::memcpy(padded_key, key.data(), key.size());
    if (key.size() > 0) state.absorb({padded_key, sizeof padded_key});
    TRY(Digest<State>::update(cx, *hash, data));
    return hash;
}

template <class Word>
void add_sizes(NamespaceBuilder& builder, const std::string& prefix) {
    builder.constant(builder.keep(prefix + "SALT_SIZE"), Blake<Word>::salt_size);
    builder.constant(builder.keep(prefix + "PERSON_SIZE"), Blake<Word>::salt_size);
    builder.constant(builder.keep(prefix + "MAX_KEY_SIZE"), Blake<Word>::longest);
    builder.constant(builder.keep(prefix + "MAX_DIGEST_SIZE"), Blake<Word>::longest);
}

template <class Word>
void define_hash(TypeBuilder& type) {
    Digest<Blake<Word>>::define(type);
    add_sizes<Word>(type, "");
    type.constructor(type.keep("(data=b'', /, *, digest_size=" + std::to_string(Blake<Word>::longest) +
                               ", key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, node_offset=0, "
                               "node_depth=0, inner_size=0, last_node=False, usedforsecurity=True)"),
                     create<Word>);
}

using Wide = Digest<Blake<std::uint64_t>>;
using Narrow = Digest<Blake<std::uint32_t>>;

void define_module(ModuleBuilder& module) {
    module.add_types<Wide, Narrow>();
    add_sizes<std::uint64_t>(module, "BLAKE2B_");
    add_sizes<std::uint32_t>(module, "BLAKE2S_");
}

const BuiltinType<Wide> wide_type{"_blake2.blake2b", define_hash<std::uint64_t>};
const BuiltinType<Narrow> narrow_type{"_blake2.blake2s", define_hash<std::uint32_t>};
const BuiltinModule blake_module{"_blake2", define_module};

}  // namespace
}  // namespace skerry::py
