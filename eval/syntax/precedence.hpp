// How tightly the operators bind, for reading expressions and for writing them.
#pragma once

#include <cstdint>
#include <string_view>

#include "eval/syntax/tree.hpp"

namespace skerry::syntax {

// From the loosest to the tightest.
enum class Level : std::uint8_t {
    tuple,
    test,
    disjunction,
    conjunction,
    inversion,
    comparison,
    bit_or,
    bit_xor,
    bit_and,
    shift,
    sum,
    term,
    factor,
    power,
    await,
    atom
};

constexpr Level tighter_than(Level level) { return static_cast<Level>(static_cast<int>(level) + 1); }

constexpr Level level_of(Operator op) {
    switch (op) {
        case Operator::BitOr: return Level::bit_or;
        case Operator::BitXor: return Level::bit_xor;
        case Operator::BitAnd: return Level::bit_and;
        case Operator::LShift:
        case Operator::RShift: return Level::shift;
        case Operator::Add:
        case Operator::Sub: return Level::sum;
        case Operator::Pow: return Level::power;
        default: return Level::term;
    }
}

}  // namespace skerry::syntax
