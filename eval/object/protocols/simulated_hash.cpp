#include "eval/object/protocols/simulated_hash.hpp"

#include "eval/object/prelude.hpp"
#include "interp/simulation/simulation.hpp"

namespace skerry::py {
namespace {

using interp::Dice;
using interp::Simulation;

// No address or string has such a hash, so these are their own aliases, and take no room.
bool is_small(std::int64_t hash) {
    constexpr std::int64_t bound = 1 << 22;
    return -bound < hash && hash < bound;
}

bool is_number(Value key) { return is_int(key) || (is_float(key) && !key.is_object()); }

std::uint64_t hash_contents(std::string_view bytes, std::uint64_t seed) {
    std::uint64_t state = seed;
    for (const unsigned char byte : bytes) state = Dice::scramble(state + byte + 1);
    return state;
}

// A text's depends on nothing else, so it is the same whenever the text is first met. Other keys are numbered.
std::int64_t choose_alias(const Simulation& simulation, Value key, std::int64_t real) {
    if (is_number(key)) return real;
    const std::uint64_t seed = Dice::scramble(simulation.seed);
    std::uint64_t bits = Dice::scramble(seed + simulation.aliases.shown.size() + 1);
    if (is_exactly<Bytes>(key)) bits = hash_contents(key.as<Bytes>().view(), ~seed);
    if (is_exactly<Str>(key)) {
        const Str& text = key.as<Str>();
        const auto size = static_cast<std::size_t>(text.length * text.width);
        bits = hash_contents({reinterpret_cast<const char*>(text.data), size}, ~seed);
    }
    return valid_hash(static_cast<std::int64_t>(bits));
}

void note_alias(Simulation::Aliases& aliases, std::int64_t real, std::int64_t shown) {
    aliases.real.emplace(shown, real);
    aliases.shown.emplace(real, shown);
}

}  // namespace

std::int64_t make_alias(Value key, std::int64_t real) {
    if (is_small(real)) return real;
    Simulation& simulation = *interp::current_simulation();
    const auto found = simulation.aliases.shown.find(real);
    if (found != simulation.aliases.shown.end()) return found->second;
    const std::int64_t shown = choose_alias(simulation, key, real);
    note_alias(simulation.aliases, real, shown);
    return shown;
}

std::int64_t known_alias(std::int64_t real) {
    if (is_small(real)) return real;
    const auto& shown = interp::current_simulation()->aliases.shown;
    const auto found = shown.find(real);
    return found != shown.end() ? found->second : real;
}

// Any other number was computed from aliases, and so follows from the seed as it is.
std::int64_t resolve_alias(std::int64_t shown) {
    if (is_small(shown)) return shown;
    Simulation::Aliases& aliases = interp::current_simulation()->aliases;
    const auto found = aliases.real.find(shown);
    if (found != aliases.real.end()) return found->second;
    note_alias(aliases, shown, shown);
    return shown;
}

}  // namespace skerry::py
