"""Seeded text for the applications to work on."""
import hashlib
from collections.abc import Iterator

WORDS = ("harbour tide rope gull island keel north lantern weather chart anchor sound ferry stone kelp mast "
         "salt beacon current shore").split()


def words() -> Iterator[str]:
    state = 1
    while True:
        state = state * 48271 % 2147483647
        yield WORDS[state % len(WORDS)]


def phrase(source: Iterator[str], length: int) -> str:
    return " ".join(next(source) for _ in range(length))


def orders(count: int) -> list[dict[str, object]]:
    source = words()
    return [{"number": number, "buyer": phrase(source, 2) + " & <sons>", "paid": number % 3 == 0,
             "lines": [{"name": phrase(source, 3), "price": number * line % 97} for line in range(1, 5)]}
            for number in range(count)]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
