"""List indexing, slicing and swapping."""
import itertools


def main() -> object:
    most = 0
    for order in itertools.permutations(range(9)):
        cards, flips = list(order), 0
        while top := cards[0]:
            cards[:top + 1] = cards[top::-1]
            flips += 1
        most = max(most, flips)
    return most
