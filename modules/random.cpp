// `_random`: the Mersenne Twister, MT19937, seeded as CPython seeds it so that a seed gives the same numbers.

#include <cerrno>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/simulated.hpp"

namespace skerry::py {
namespace {

constexpr int word_bits = 32;

// The state is 624 words. They are handed out in turn, each scrambled a little ("tempered"), and when all are used the
// next 624 are made from them by a linear recurrence (the "twist"). Every constant is Matsumoto and Nishimura's.
struct Random : Object {
    static constexpr int size = 624;
    static constexpr std::uint32_t top_bit = 0x80000000;

    std::uint32_t next() {
        if (position >= size) twist();
        const std::uint32_t word = words[position];
        ++position;
        return tempered(word);
    }

    static std::uint32_t tempered(std::uint32_t word) {
        // NOLINTBEGIN(readability-magic-numbers): the shifts and masks that define MT19937
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c5680;
        word ^= (word << 15) & 0xefc60000;
        return word ^ (word >> 18);
        // NOLINTEND(readability-magic-numbers)
    }

    void twist() {
        constexpr int middle_distance = 397;
        constexpr std::uint32_t matrix_row = 0x9908b0df;
        for (int index = 0; index < size; ++index) {
            const std::uint32_t joined = (words[index] & top_bit) | (words[(index + 1) % size] & ~top_bit);
            const std::uint32_t twisted = (joined >> 1) ^ ((joined & 1) * matrix_row);
            words[index] = words[(index + middle_distance) % size] ^ twisted;
        }
        position = 0;
    }

    // Fills the state from a fixed seed, mixes in the key, and then mixes once more.
    void seed(const std::uint32_t* key, Size key_size) {
        constexpr std::uint32_t fixed_seed = 19650218;
        constexpr std::uint32_t fill_factor = 1812433253;
        constexpr std::uint32_t key_factor = 1664525;
        constexpr std::uint32_t final_factor = 1566083941;
        words[0] = fixed_seed;
        for (int index = 1; index < size; ++index) words[index] = fill_factor * spread_before(index) + index;
        int index = 1;
        for (Size step = 0; step < larger(size, key_size); ++step) {
            const Size place = step % key_size;
            words[index] = (words[index] ^ (spread_before(index) * key_factor)) + key[place] + place;
            index = step_round(index);
        }
        for (int step = 1; step < size; ++step) {
            words[index] = (words[index] ^ (spread_before(index) * final_factor)) - index;
            index = step_round(index);
        }
        words[0] = top_bit;  // so that the state is not all zeros
        position = size;
    }

    // The word before, with its top two bits folded into its lowest.
    [[nodiscard]] std::uint32_t spread_before(int index) const {
        return words[index - 1] ^ (words[index - 1] >> (word_bits - 2));
    }

    // The next index for seeding, which goes round and round with the first word as a copy of the last.
    int step_round(int index) {
        if (index + 1 < size) return index + 1;
        words[0] = words[index];
        return 1;
    }

    std::uint32_t words[size] = {};
    int position = size;
};

Status seed_from_system(Context& cx, Random& self) {
    std::uint32_t key[64];  // getrandom gives up to 256 bytes whole
    if (draw_random_bytes(key, sizeof key, 0) < 0) return raise_os_error(cx, errno);
    self.seed(key, std::ssize(key));
    return ok;
}

// The key is the magnitude of an int, or of the hash of anything else.
Status seed(Context& cx, Random& self, Value given) {
    if (given.is_none()) return seed_from_system(cx, self);
    Ref<> number = given;
    if (!is_int(given)) {
        const std::int64_t hash = TRY(hash_of(cx, given));
        number = TRY(make_int(cx, static_cast<Limb>(hash)));
    }
    const IntView key(number);
    const Limb zero = 0;
    const Limb* const limbs = key.size == 0 ? &zero : key.limbs;
    const Size key_size = larger((key.bit_length() + word_bits - 1) / word_bits, 1);
    self.seed(reinterpret_cast<const std::uint32_t*>(limbs), key_size);
    return ok;
}

// The 53 bits of a double, from the tops of two words.
double uniform(Context& /*cx*/, Random& self) {
    constexpr int high_bits = 27;
    constexpr int low_bits = 26;
    constexpr double last_place = 0x1p-53;
    const std::uint64_t high = self.next() >> (word_bits - high_bits);
    const std::uint64_t low = self.next() >> (word_bits - low_bits);
    return static_cast<double>(high << low_bits | low) * last_place;
}

// The least significant word is drawn first, and the last gives only its top bits.
New<> random_bits(Context& cx, Random& self, int count) {
    if (count < 0) return raise<ValueError>(cx, "number of bits must be non-negative");
    if (count == 0) return Value::small(0);
    if (count <= word_bits) return Value::small(self.next() >> (word_bits - count));
    const Size limbs = (Size{count} + limb_bits - 1) / limb_bits;
    Ref<BoxedInt> number = TRY(allocate_int(cx, limbs));
    number->limbs()[limbs - 1] = 0;
    auto* word = reinterpret_cast<std::uint32_t*>(number->limbs());
    for (int left = count; left > 0; left -= word_bits) {
        *word = self.next() >> larger(word_bits - left, 0);
        ++word;
    }
    return finish_int(cx, std::move(number), limbs, false);
}

New<> get_state(Context& cx, Random& self) {
    Ref<Tuple> state = TRY(allocate_tuple(cx, Random::size + 1));
    for (int index = 0; index < Random::size; ++index) (*state)[index] = Value::small(self.words[index]);
    (*state)[Random::size] = Value::small(self.position);
    return state;
}

Status set_state(Context& cx, Random& self, Value given) {
    const Tuple* state = cast<Tuple>(given);
    if (state == nullptr) return raise<TypeError>(cx, "state vector must be a tuple");
    if (state->size != Random::size + 1) return raise<ValueError>(cx, "state vector is the wrong size");
    std::uint32_t words[Random::size];
    for (int index = 0; index < Random::size; ++index) words[index] = TRY(to_uint64(cx, (*state)[index]));
    const Size position = TRY(to_int64(cx, (*state)[Random::size]));
    if (position < 0 || position > Random::size) return raise<ValueError>(cx, "invalid state");
    std::memcpy(self.words, words, sizeof words);
    self.position = static_cast<int>(position);
    return ok;
}

void define_random(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Random>();
    type.method("__init__(seed=None, /)", seed);
    type.method("seed(n=None, /)", seed);
    type.method("random()\nA number in [0, 1).", uniform);
    type.method("getrandbits(k, /)\nAn int of k random bits.", random_bits);
    type.method("getstate()", get_state);
    type.method("setstate(state, /)", set_state);
}

const BuiltinType<Random> random_type{"_random.Random", define_random};
const BuiltinModule random_module{"_random", [](ModuleBuilder& module) { module.add_type<Random>(); }};

}  // namespace
}  // namespace skerry::py
