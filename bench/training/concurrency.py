"""Tasks, interpreters and channels."""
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


def train_starting() -> None:
    for number in range(20_000):
        STARTS[number % 20 == 0](lambda: None).join()
