"""Generator pipelines, delegation, and generator expressions."""
from collections.abc import Iterator


def in_order(low: int, high: int) -> Iterator[int]:
    if low < high:
        middle = (low + high) // 2
        yield from in_order(low, middle)
        yield middle
        yield from in_order(middle + 1, high)


def queens(size: int, placed: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    if len(placed) == size:
        yield placed
    for column in range(size):
        if all(column != other and abs(column - other) != len(placed) - row for row, other in enumerate(placed)):
            yield from queens(size, placed + (column,))


def main() -> object:
    return sum(n * n for n in in_order(0, 150_000) if n % 3), len(list(queens(9)))
