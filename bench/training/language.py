"""Loops over the language's own operations."""
import array
import math
from collections.abc import AsyncIterator, Iterator, Sized
from contextlib import suppress
from typing import NamedTuple


class Shape:
    sides = 0

    def __init__(self, size: float, following: "Shape | None" = None) -> None:
        self.size, self.following, self.marked = size, following, False

    def area(self) -> float:
        return self.size * self.size

    def __add__(self, other: "Shape") -> "Shape":
        return Shape(self.size + other.size)

    def __lt__(self, other: "Shape") -> bool:
        return self.size < other.size

    @property
    def width(self) -> float:
        return 2 * self.size


class Disc(Shape):
    def __init__(self, size: float, following: "Shape | None") -> None:
        super().__init__(size, following)
        self.ratio = math.pi

    def area(self) -> float:
        return self.ratio * self.size**2


class Grid:
    __slots__ = "cells", "width"

    def __init__(self, width: int) -> None:
        self.cells, self.width = array.array("d", [1.0]) * (width * width), width

    def __getitem__(self, place: tuple[int, int]) -> float:
        row, column = place
        return self.cells[row * self.width + column]

    def __setitem__(self, place: tuple[int, int], value: float) -> None:
        self.cells[place[0] * self.width + place[1]] = value


def train_objects() -> None:
    for _ in range(400):
        shape: Shape | None = None
        for index in range(60):
            shape = Disc(index / 7, shape) if index % 3 else Shape(index, shape)
        shapes, total = [], 0.0
        while shape is not None:
            if isinstance(shape, Disc) or not shape.marked and hasattr(shape, "sides"):
                total += shape.area() - shape.width + shape.sides + (shape + shape).size
            shape.marked = total > shape.size
            shapes.append(shape)
            shape = shape.following
        shapes.sort()


def train_numbers() -> None:
    grid = Grid(40)
    for _ in range(12):
        for row in range(1, 39):
            for column in range(1, 39):
                grid[row, column] = 0.5 * (grid[row - 1, column] + grid[row, column + 1]) - grid[row, column] / 9
    state, word, x, y, table = 1, 7, 0.5, -1.5, list(range(256))
    for step in range(150_000):
        state = (state * 1103515245 + step) % 2147483648
        table[step & 255] ^= table[state >> 23] << 1 & 0xffff | state // 3 & 1
        x, y = x * 0.99 - y * y / 50 + 0.01, -y * 0.5 + x
        if step % 4 == 0 or x >= 2.0 or y <= -9:
            word = (word * 0x100000001b3 ^ state) & 0xffffffffffffffff
            x = min(1.0, max(x, math.sqrt(abs(y)) + math.sin(int(x * 8))))
    large = 1
    for step in range(1, 1500):
        large = large * step + large // (step + 7) - math.gcd(step, 360)


def train_containers() -> None:
    for size in range(1500):
        numbers = [(index * 37 + size) % 23 for index in range(size % 30 + 4)]
        counts: dict[object, int] = {}
        for index, number in enumerate(numbers):
            counts[number] = counts.get(number, 0) + 1
            counts[index, number] = len(counts) if number in counts else 0
            numbers[:3] = numbers[2::-1]
        pairs = sorted(zip(numbers, reversed(numbers)), key=lambda pair: pair[1])
        seen = frozenset(numbers[1:] + numbers[:1])
        rest = {first for first, second in pairs if first != second} - seen
        numbers.insert(1, numbers.pop() + sum(value for value in counts.values()) + (rest <= seen))
        first, second, *_ = tuple(map(int, numbers))
        doubled = {key: [value] * 2 for key, value in counts.items()}
        numbers.extend([first, second, any(value > 30 for value in numbers), min(seen), len(doubled)])


def leaves(depth: int) -> Iterator[int]:
    if depth:
        yield from leaves(depth - 1)
        yield from leaves(depth - 1)
    else:
        yield depth


async def halves(size: int) -> int:
    return size if size < 2 else await halves(size // 2) + await halves(size - size // 2)


def train_calls() -> None:
    calls = 0

    def paths(rows: int, columns: int = 9) -> int:
        return 1 if rows == 0 or columns == 0 else paths(rows - 1, columns) + paths(rows, columns - 1)

    def forward(*arguments: int, **keywords: int) -> int:
        nonlocal calls
        calls += 1
        return paths(*arguments, **keywords)

    calls += paths(9) + sum(leaves(14))
    for number in range(15_000):
        try:
            halves(forward(number % 3, columns=1)).send(None)
        except StopIteration as stop:
            calls += stop.value


class Place(NamedTuple):
    row: int
    column: int


class Guard:
    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *details: object) -> None:
        pass

    @classmethod
    def named(cls, name: str, *, strict: bool = False) -> str:
        return cls.__name__ + name if strict else name


async def countdown(start: int) -> AsyncIterator[int]:
    for number in reversed(range(start)):
        yield number


async def add_up(start: int) -> int:
    return sum([number async for number in countdown(start)])


def train_protocols() -> None:
    table: dict[Place, bytes] = {}
    for number in range(12_000):
        place = Place(number % 7, column=-number % 5)
        row, column = place
        first, second, third = [row, str(column), (row,) + place[1:]]
        with Guard() as guard:
            name = guard.named(type(first).__name__, strict=bool(row))
        table[place] = data = name.encode() + bytes([row, column]) * 2
        marks, find = {row, column, data[0]}, table.get
        if row in marks and place in table and find(place) == data[:] and third and second != name:
            marks |= {len(data), len(table), round(float(row) / 3), ~column}
        try:
            name = f"{table[Place(row, column + 1)][1:3].decode()}{row ** 3:>4}"
        except KeyError:
            del table[place]
        if isinstance(marks, Sized) and not isinstance(guard, (int, str)) and "in" in name:
            with suppress(StopIteration):
                add_up(row).send(None)
        for row in range(column, 0, -2):
            marks.discard(getattr(place, "depth", row // 2 % 3))


def train_text() -> None:
    for number in range(8000):
        text = "%s: %d" % ("entry", number) + f" costs {number / 3:.1f} {number!r}, " + str(number)
        words = [word.strip(",:").lower() for word in text.split() if not word.startswith("#")]
        text = "-".join(words).replace("costs", "é").encode().decode()
        for letter in text[2:12]:
            if letter == "-" or letter in "xyz" or letter.isdigit():
                text += chr(ord(letter) + 1)
