"""The concurrent workloads on Skerry. usage: on_skerry.py WORKLOAD COUNT [WORKERS]

Each prints its figure, which is nanoseconds or KiB for each of COUNT items, and then a result to compare.
"""
import sys
import time

import csp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any
    Start = Callable[..., csp.Handle[Any]]

RECORD = {"id": 7, "user": "ada", "score": 0.5, "tags": ["a", "b", "c"], "at": (3, 4), "ok": True}
COUNT, WORKERS = int(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 4


def resident_kib() -> int:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))


def start_and_join(start: "Start") -> int:
    def nothing() -> None:
        pass

    for _ in range(COUNT):
        start(nothing).join()
    return COUNT


def idle(start: "Start") -> None:
    def wait(ready: csp.Channel[None], gate: csp.Channel[None]) -> None:
        ready.send(None)
        csp.select(gate)

    ready: csp.Channel[None] = csp.Channel()
    before, handles = resident_kib(), []
    with csp.Channel[None]() as gate:
        for _ in range(COUNT):
            handles.append(start(wait, ready, gate))
            ready.recv()
        grown = resident_kib() - before
    print(grown / COUNT, len([handle.join() for handle in handles]))
    sys.exit()


def relay(source: csp.Channel[int], target: csp.Channel[int]) -> None:
    for number in source:
        target.send(number + 1)


def ring(start: "Start", size: int, laps: int) -> int:
    links: list[csp.Channel[int]] = [csp.Channel() for _ in range(size + 1)]
    for source, target in zip(links, links[1:]):
        start(relay, source, target)
    first, last, number = links[0], links[-1], 0
    for _ in range(laps):
        first.send(number)
        number = last.recv()
    return number


def produce(out: "csp.Channel[Any]", value: object, count: int) -> None:
    for _ in range(count):
        out.send(value)


def consume(source: "csp.Channel[object]", count: int) -> int:
    for _ in range(count):
        source.recv()
    return count


def stream(value: object, pairs: int = 1, ordered: bool = True) -> int:
    channel: csp.Channel[object] = csp.Channel(1024, ordered=ordered)
    for _ in range(pairs):
        csp.spawn(produce, channel, value, COUNT // pairs)
    others = [csp.spawn(consume, channel, COUNT // pairs) for _ in range(pairs - 1)]
    return consume(channel, COUNT // pairs) + sum(other.join() for other in others)


def choose(width: int) -> int:
    channels: list[csp.Channel[int]] = [csp.Channel(64) for _ in range(width)]
    for channel in channels:
        csp.go(produce, channel, 1, COUNT // width)
    total = 0
    for _ in range(COUNT // width * width):
        total += csp.select(*channels)[1]
    return total


def choose_the_ready_one() -> int:
    quiet: csp.Channel[int] = csp.Channel(1)
    busy: csp.Channel[int] = csp.Channel(1)
    total = 0
    for _ in range(COUNT):
        busy.send(1)
        total += csp.select(quiet, busy)[1]
    return total


def create_and_close() -> int:
    from importlib import import_module
    interpreters = import_module("concurrent.interpreters")
    start = time.perf_counter()
    for _ in range(COUNT):
        made = interpreters.create()
        made.exec("x = 1")
        made.close()
    print((time.perf_counter() - start) / COUNT * 1e9, COUNT)
    sys.exit()


def imports() -> int:
    def load() -> None:
        for name in "threading", "socket", "json":
            __import__(name)

    load()
    start = time.perf_counter()
    for _ in range(COUNT):
        csp.spawn(load).join()
    print((time.perf_counter() - start) / COUNT * 1e9, COUNT)
    sys.exit()


WORKLOADS: "dict[str, Callable[[], object]]" = {
    "interpreter_start": lambda: start_and_join(csp.spawn),
    "interpreter_create": create_and_close,
    "interpreter_idle": lambda: idle(csp.spawn),
    "interpreter_imports": imports,
    "task_start": lambda: start_and_join(csp.go),
    "task_idle": lambda: idle(csp.go),
    "round_trip_across": lambda: ring(csp.spawn, 1, COUNT),
    "round_trip_within": lambda: ring(csp.go, 1, COUNT),
    "ring_of_1000": lambda: ring(csp.spawn, 1000, COUNT // 1000),
    "stream_ints": lambda: stream(12345),
    "stream_records": lambda: stream(RECORD),
    "stream_blobs": lambda: stream(bytes(1 << 20)),
    "many_to_many": lambda: stream(12345, WORKERS),
    "many_to_many_unordered": lambda: stream(12345, WORKERS, ordered=False),
    "select_ready": choose_the_ready_one,
    "select_2": lambda: choose(2),
    "select_16": lambda: choose(16),
    "pmap_tiny": lambda: sum(csp.pmap(int.__abs__, range(COUNT))),
}

began = time.perf_counter()
result = WORKLOADS[sys.argv[1]]()
print((time.perf_counter() - began) / COUNT * 1e9, result)
