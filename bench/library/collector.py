"""The cycle collector: freeing rings, and walking a large heap that stays alive."""
import gc


class Link:
    def __init__(self) -> None:
        self.before = self.after = self


def make_ring(size: int) -> None:
    first = last = Link()
    for _ in range(size):
        last.after = Link()
        last.after.before = last
        last = last.after
    last.after = first


def main() -> object:
    for _ in range(15_000):
        make_ring(20)
    levels: list[object] = []
    for size in range(700):
        levels = [levels] * size
    records = [{"id": number, "parts": [number]} for number in range(30_000)]
    for _ in range(15):
        gc.collect()
    return len(levels) + len(records)
