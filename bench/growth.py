"""Work that is easily quadratic. Prints how many times as much ten times the size costs, so linear work gives about 10.

usage: skerry bench/growth.py, or a peer in its place.
"""
import gc
import sys
import time
import types
from collections.abc import Callable


def free_subclasses(count: int) -> None:
    base = type("Base", (), {})
    classes = [type("Derived", (base,), {}) for _ in range(count)]
    classes.clear()
    gc.collect()


def build_traceback(length: int) -> None:
    chain = None
    for _ in range(length):
        chain = types.TracebackType(chain, sys._getframe(), 0, 1)


def chain_contexts(length: int) -> None:
    last = KeyError()
    for _ in range(length):
        try:
            try:
                raise last
            except KeyError:
                raise KeyError()
        except KeyError as error:
            last = error


def delete_oldest_keys(count: int) -> None:
    table = dict.fromkeys(range(count))
    while table:
        del table[next(iter(table))]


def strip_many_characters(length: int) -> None:
    ("a" * length).strip("€" * length + "a")


def hold_a_cancel(size: int) -> None:
    """Both the depth and the number of safe points grow with the size."""
    import csp

    def descend(left: int) -> None:
        if left > 0:
            descend(left - 1)
            return
        for _ in range(10 * size):
            pass

    def work() -> None:
        try:
            pass
        finally:
            handle.cancel()
            descend(size // 100)

    handle: csp.Handle[None] = csp.go(work)
    csp.select(handle)


def cost(work: Callable[[int], None], size: int) -> float:
    before = time.process_time()
    work(size)
    return time.process_time() - before


def main() -> None:
    size, runs = 5000, 3
    cases = [free_subclasses, build_traceback, chain_contexts, delete_oldest_keys, strip_many_characters]
    if "csp" in sys.builtin_module_names:
        cases.append(hold_a_cancel)
    for work in cases:
        small = min(cost(work, size) for _ in range(runs))
        large = min(cost(work, 10 * size) for _ in range(runs))
        print(f"{work.__name__:24}{large / small:8.1f}")


main()
