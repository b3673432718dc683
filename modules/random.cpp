// `_random`: the Mersenne Twister, MT19937, seeded as CPython seeds it so that a seed gives the same numbers.
#include <sys/random.h>

#include <cerrno>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Random : Object {
    static constexpr int size = 624;

    std::uint32_t next() {
        if (position >= size) twist();
        std::uint32_t word = words[position++];
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c5680;
        word ^= (word << 15) & 0xefc60000;
        return word ^ (word >> 18);
    }
    void twist() {
        for (int index = 0; index < size; ++index) {
            const std::uint32_t mixed = (words[index] & 0x80000000) | (words[(index + 1) % size] & 0x7fffffff);
            words[index] = words[(index + 397) % size] ^ (mixed >> 1) ^ ((mixed & 1) * 0x9908b0df);
        }
        position = 0;
    }
    void seed(const std::uint32_t* key, Size key_size) {
        const auto spread = [&](int index) { return words[index - 1] ^ (words[index - 1] >> 30); };
        words[0] = 19650218;
        for (int index = 1; index < size; ++index) words[index] = 1812433253 * spread(index) + index;
        int index = 1;
        const auto store = [&](std::uint32_t word) {
            words[index] = word;
            if (++index == size) words[0] = word, index = 1;
        };
        for (Size step = 0; step < larger(size, key_size); ++step)
            store((words[index] ^ (spread(index) * 1664525)) + key[step % key_size] + step % key_size);
        for (int step = 1; step < size; ++step) store((words[index] ^ (spread(index) * 1566083941)) - index);
        words[0] = 0x80000000;
        position = size;
    }

    std::uint32_t words[size] = {};
    int position = size;
};

Status seed(Context& cx, Random& self, Value given) {
    if (given.is_none()) {
        std::uint32_t key[64];  // getrandom gives up to 256 bytes whole
        if (getrandom(key, sizeof key, 0) < 0) return raise_os_error(cx, errno);
        self.seed(key, 64);
        return ok;
    }
    const Ref<> number = is_int(given) ? Ref<>(given) : TRY(make_int(cx, static_cast<Limb>(TRY(hash_of(cx, given)))));
    const IntView key(number);
    const Limb zero = 0;
    self.seed(reinterpret_cast<const std::uint32_t*>(key.size == 0 ? &zero : key.limbs),
              larger((key.bit_length() + 31) / 32, 1));
    return ok;
}

double uniform(Context& /*cx*/, Random& self) {
    const std::uint64_t high = self.next() >> 5, low = self.next() >> 6;
    return static_cast<double>(high << 26 | low) * 0x1p-53;
}

New<> random_bits(Context& cx, Random& self, int count) {
    if (count < 0) return raise<ValueError>(cx, "number of bits must be non-negative");
    if (count <= 32) return Value::small(count == 0 ? 0 : self.next() >> (32 - count));
    const Size limbs = (Size{count} + limb_bits - 1) / limb_bits;
    Ref<BoxedInt> number = TRY(allocate_int(cx, limbs));
    number->limbs()[limbs - 1] = 0;
    for (auto* word = reinterpret_cast<std::uint32_t*>(number->limbs()); count > 0; count -= 32)
        *word++ = self.next() >> larger(32 - count, 0);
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
