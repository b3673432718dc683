"""Exact arithmetic with fractions.Fraction."""
from fractions import Fraction


def main() -> object:
    count = 0
    for top in range(1, 250):
        for bottom in range(1, 150):
            share = Fraction(top, bottom)
            count += share * share - share / 3 > Fraction(1, 2) + 1
    return count
