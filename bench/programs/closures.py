"""Closures, lambdas and decorators."""
from collections.abc import Callable


def counted(function: Callable[..., int]) -> Callable[..., int]:
    calls = 0

    def wrapper(*args: int, **kwargs: int) -> int:
        nonlocal calls
        calls += 1
        return function(*args, **kwargs) + calls % 2
    return wrapper


def adder(amount: int) -> Callable[[int], int]:
    return lambda number: number + amount


@counted
def scale(number: int, factor: int = 2) -> int:
    return number * factor


def main() -> object:
    total = 0
    for number in range(250_000):
        total += adder(number)(scale(number)) + scale(number, factor=3) + sum(map(adder(1), (1, 2, 3)))
    return total
