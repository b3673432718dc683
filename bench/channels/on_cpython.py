"""The concurrent workloads on CPython 3.14 and later: subinterpreters across, asyncio within. See on_skerry.py.

Both ends of a queue poll, which is CPython's best case: a blocking `get` sleeps for 10 ms at a time.
"""
import asyncio
import sys
import threading
import time
from collections.abc import Callable
from concurrent import futures, interpreters  # type: ignore[attr-defined]
from typing import Any

COUNT = int(sys.argv[2])
RECORD = {"id": 7, "user": "ada", "score": 0.5, "tags": ["a", "b", "c"], "at": (3, 4), "ok": True}
POLLING = """
import queue
def take(source):
    while True:
        try: return source.get_nowait()
        except queue.Empty: pass
def give(target, value):
    while True:
        try: return target.put_nowait(value)
        except queue.Full: pass
"""
polling: dict[str, Any] = {}
exec(POLLING, polling)


def resident_kib() -> int:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))


def timed(action: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = action()
    return (time.perf_counter() - start) / COUNT * 1e9, result


def start_interpreters(source: str) -> int:
    for _ in range(COUNT):
        other = interpreters.create()
        other.exec(source)
        other.close()
    return COUNT


def idle_interpreters() -> tuple[float, object]:
    before = resident_kib()
    alive = [interpreters.create() for _ in range(COUNT)]
    return (resident_kib() - before) / COUNT, len(alive)


def beside(source: str, action: Callable[[Any, Any], object]) -> tuple[float, object]:
    """Times the action while another interpreter runs the source. They share the queues `there` and `back`."""
    other, there, back = interpreters.create(), interpreters.create_queue(1024), interpreters.create_queue(1024)
    other.exec(POLLING)
    other.prepare_main(there=there, back=back, count=COUNT)
    thread = threading.Thread(target=other.exec, args=(source,))
    thread.start()
    figure = timed(lambda: action(there, back))
    thread.join()
    return figure


def bounce(there: Any, back: Any) -> int:
    number, take = 0, polling["take"]
    for _ in range(COUNT):
        there.put(number)
        number = take(back)
    return number


def stream(literal: str) -> tuple[float, object]:
    def consume(_there: Any, back: Any) -> int:
        take = polling["take"]
        for _ in range(COUNT):
            take(back)
        return COUNT

    return beside(f"value = {literal}\nfor _ in range(count): give(back, value)", consume)


async def start_tasks() -> int:
    async def nothing() -> None:
        pass

    for _ in range(COUNT):
        await asyncio.create_task(nothing())
    return COUNT


async def idle_tasks() -> tuple[float, object]:
    gate, before = asyncio.Event(), resident_kib()
    alive = [asyncio.create_task(gate.wait()) for _ in range(COUNT)]
    await asyncio.sleep(0)
    return (resident_kib() - before) / COUNT, len(alive)


async def bounce_between_tasks() -> int:
    there: asyncio.Queue[int] = asyncio.Queue(1)
    back: asyncio.Queue[int] = asyncio.Queue(1)

    async def relay() -> None:
        for _ in range(COUNT):
            await back.put(await there.get() + 1)

    peer, number = asyncio.create_task(relay()), 0
    for _ in range(COUNT):
        await there.put(number)
        number = await back.get()
    await peer
    return number


def pool_map() -> int:
    with getattr(futures, "InterpreterPoolExecutor")() as pool:
        return sum(pool.map(abs, range(COUNT)))


WORKLOADS: dict[str, Callable[[], tuple[float, object]]] = {
    "interpreter_start": lambda: timed(lambda: start_interpreters("pass")),
    "interpreter_idle": idle_interpreters,
    "interpreter_imports": lambda: timed(lambda: start_interpreters("import threading, socket, json")),
    "task_start": lambda: timed(lambda: asyncio.run(start_tasks())),
    "task_idle": lambda: asyncio.run(idle_tasks()),
    "round_trip_across": lambda: beside("for _ in range(count): back.put(take(there) + 1)", bounce),
    "round_trip_within": lambda: timed(lambda: asyncio.run(bounce_between_tasks())),
    "stream_ints": lambda: stream("12345"),
    "stream_records": lambda: stream(repr(RECORD)),
    "stream_blobs": lambda: stream("bytes(1 << 20)"),
    "pmap_tiny": lambda: timed(pool_map),
}

if __name__ == "__main__":
    print(*WORKLOADS[sys.argv[1]]())
