"""copy.deepcopy of containers and instances."""
import copy


class Settings:
    def __init__(self, number: int) -> None:
        self.number, self.path, self.limits = number, ["usr", "share"], {"low": (1, 2), "high": [3.0, None]}


def main() -> object:
    original = {number: Settings(number) for number in range(50)}
    return sum(copy.deepcopy(original)[number % 50].number for number in range(200))
