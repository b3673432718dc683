"""Tasks, interpreters, channels and asyncio."""
import asyncio
from collections.abc import Callable

import csp

STARTS: list[Callable[..., csp.Handle[None]]] = [csp.go, csp.spawn]


def echo(source: csp.Channel[object], target: csp.Channel[object]) -> None:
    for message in source:
        target.send(message)


def train_channels() -> None:
    for start in STARTS:
        for capacity in 0, 100:
            there: csp.Channel[object] = csp.Channel(capacity)
            back: csp.Channel[object] = csp.Channel(capacity)
            with there:
                start(echo, there, back)
                for message in (1, 2.5, None, {"name": "text", "parts": [1, (2, 3)]}) * (4000 // (capacity + 1)):
                    for _ in range(capacity + 1):
                        there.send(message)
                    for _ in range(capacity):
                        back.recv()
                    back.recv() if message else csp.select(back, None)


def train_frozen_data() -> None:
    rows = {key: value for number in range(400)
            for key, value in [(number, f"row {number}"), (str(number), [number, 0.5]), ((number, 1), {"id": number})]}
    for _ in range(10):
        table = csp.freeze(rows)
        for key in [*rows] * 10:
            if key in table and table[key] is not None:
                table.get(key)
        assert table["1"] == [1, 0.5] and csp.thaw(table) == dict(table.items())


def train_event_loop() -> None:
    async def ask(queue: asyncio.Queue[int], number: int) -> int:
        await queue.put(number)
        await asyncio.sleep(0)
        return await queue.get()

    async def ask_all() -> None:
        queue: asyncio.Queue[int] = asyncio.Queue(3)
        for _ in range(100):
            await asyncio.wait([asyncio.create_task(ask(queue, number)) for number in range(20)])

    asyncio.run(ask_all())


def train_starting() -> None:
    for number in range(20_000):
        STARTS[number % 20 == 0](abs, number).join()


def train_importing() -> None:
    """Each interpreter imports this module for the lambda's globals, and so asyncio. More would swamp the profile."""
    for _ in range(8):
        csp.spawn(lambda: None).join()
