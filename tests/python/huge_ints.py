"""Ints that are too large for one call of GMP, which Skerry splits. Under a limit on memory it splits much sooner."""
import math
import random
import resource
import sys

from checks import equal, run_tests

LIMB = 64
SIZES = 1, 2, 9, 47, 49, 400, 501, 999, 1001, 1500, 2300  # in limbs, around the bounds
PRIME = 2 ** 61 - 1
chance = random.Random(3)


def numbers(limbs):
    """One at random, and those that make for the longest carries."""
    bits = limbs * LIMB
    return chance.getrandbits(bits) | 1 << bits - 1, (1 << bits) - 1, -(1 << bits - LIMB)


def same_when_split(function, *arguments):
    whole = function(*arguments)
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 60, before[1]))
    try:
        assert function(*arguments) == whole, (function, [hex(argument)[:20] for argument in arguments])
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
    return whole


def test_products_and_quotients():
    for first_size in SIZES[-5:]:
        for second_size in SIZES:
            for left in numbers(first_size):
                for right in numbers(second_size):
                    product = same_when_split(int.__mul__, left, right)
                    equal(same_when_split(divmod, product, right), (left, 0))
                    same_when_split(divmod, product - 1, left)


def test_squares_and_roots():
    for size in SIZES:
        for root in map(abs, numbers(size)):
            square = same_when_split(pow, root, 2)
            equal(same_when_split(math.isqrt, square), root)
            equal(same_when_split(math.isqrt, square - 1), root - 1)
            equal(same_when_split(math.isqrt, square + 2 * root), root)


def test_common_divisors():
    for common, first, second in (1, 700, 700), (300, 900, 880), (900, 2, 3), (2, 1500, 9), (40, 1200, 600):
        for factor, left, right in zip(numbers(common), numbers(first), numbers(second)):
            equal(same_when_split(math.gcd, left * factor, right * factor) % factor, 0)
    small, large = 0, 1
    for _ in range(50000):  # neighbours in Fibonacci's sequence take the most steps
        small, large = large, small + large
    equal(same_when_split(math.gcd, small * PRIME, large * PRIME), PRIME)


def test_text():
    sys.set_int_max_str_digits(0)
    for size in SIZES:
        for number in *numbers(size), 10 ** (19 * size), 10 ** (19 * size) - 1:
            text = same_when_split(str, number)
            equal(same_when_split(lambda: int(text)), number)
            for prefixed in hex(number), oct(number), bin(number):
                equal(int(prefixed, 0), number)
    for digits in *range(1, 60), 925, 5000:
        equal(same_when_split(str, 10 ** digits), "1" + "0" * digits)
        for base in 3, 7, 36:
            equal(same_when_split(lambda: int("0" * digits + "1" + "0" * digits, base)), base ** digits)


def test_powers_and_counts():
    modulus = numbers(700)[0]
    same_when_split(pow, modulus // 3, 1000, modulus)
    equal(same_when_split(pow, 3, 100000) % PRIME, pow(3, 100000, PRIME))
    equal(same_when_split(math.comb, 20000, 9000) * math.factorial(9000), same_when_split(math.perm, 20000, 9000))
    equal([math.lcm(), math.lcm(-4, 6), math.lcm(0, 0), math.lcm(3, 0, 5)], [1, 12, 0, 0])


run_tests(globals())
