"""Frozen data against what it replaces. usage: frozen.py frozen|plain WORK SIZE. Prints nanoseconds for each step."""
import random
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import csp

STEPS = 1_500_000
TABLES: dict[str, Callable[[int], dict[Any, Any]]] = {
    "int_to_int": lambda size: {n: n for n in range(size)},
    "str_to_int": lambda size: {f"key{n}": n for n in range(size)},
    "str_to_str": lambda size: {f"key{n}": f"value{n}" for n in range(size)},
    "str_to_record": lambda size: {f"key{n}": {"n": n, "tags": ["a", "b"]} for n in range(size)},
}


def look_up(table: Mapping[Any, Any], keys: list[Any]) -> int:
    found = 0
    for key in keys:
        if table[key] is not None:
            found += 1
    return found


def cross(value: object, count: int) -> int:
    channel: csp.Channel[object] = csp.Channel(64)
    receiver = csp.spawn(lambda: sum(1 for _ in channel))
    for _ in range(count):
        channel.send(value)
    channel.close()
    return int(receiver.join())


def prepare(is_frozen: bool, work: str, size: int) -> Callable[[], int]:
    if work == "crossing":
        value = csp.freeze(TABLES["str_to_record"](size)) if is_frozen else size
        return lambda: cross(value, STEPS)
    original = TABLES[work](size)
    table = csp.freeze(original) if is_frozen else original
    # As when they are read from a file, the keys are equal to the table's without being the same objects.
    keys = random.Random(1).choices(list(TABLES[work](size)), k=STEPS)
    return lambda: look_up(table, keys)


run = prepare(sys.argv[1] == "frozen", sys.argv[2], int(sys.argv[3]))
start = time.perf_counter()
steps = run()
print((time.perf_counter() - start) / steps * 1e9, steps)
