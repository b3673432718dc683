"""Raising, catching, `finally` and `with`."""


class Invalid(ValueError):
    pass


class Counter:
    exits = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, *details: object) -> None:
        self.exits += 1


def check(number: int) -> int:
    if number % 3 == 0:
        raise Invalid(number)
    return {1: 1}[number % 3]


def main() -> object:
    counter, total = Counter(), 0
    for number in range(400_000):
        try:
            with counter:
                total += check(number)
        except Invalid as error:
            total += error.args[0]
        except KeyError:
            total -= 1
        finally:
            total += 1
    return total, counter.exits
