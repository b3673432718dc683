"""Tasks, interpreters and channels."""
import csp


def echo(source: csp.Channel[object], target: csp.Channel[object]) -> None:
    for message in source:
        target.send(message)


def train_channels() -> None:
    for start in csp.go, csp.spawn:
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
        (csp.go if number % 20 else csp.spawn)(lambda: None).join()
