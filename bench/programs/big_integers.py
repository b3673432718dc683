"""Digits of pi by Machin's formula, and a modular power."""


def arctangent(inverse: int, unit: int) -> int:
    total, term, divisor = 0, unit // inverse, 1
    while term:
        total += term // divisor if divisor % 4 == 1 else -(term // divisor)
        term //= inverse * inverse
        divisor += 2
    return total


def main() -> object:
    unit = 10**12000
    pi = 4 * (4 * arctangent(5, unit) - arctangent(239, unit))
    return pi // 10**11980, pow(3, pi % 10**600, 10**600 + 7) % 10**9
