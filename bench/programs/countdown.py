"""A bare loop."""


def main() -> object:
    steps = 10_000_000
    while steps > 0:
        steps -= 1
    return steps
