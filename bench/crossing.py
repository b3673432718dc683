"""Copies a batch of values as each runtime does between workers. usage: crossing.py KIND

Skerry uses a channel, and CPython the pickling that `multiprocessing` does, without its pipe. It prints the nanoseconds
of CPU time for each value.
"""
import dataclasses
import pickle
import sys
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal

BATCH = 1000
ROUNDS = 300
START = datetime(2020, 1, 1)


@dataclasses.dataclass
class Sale:
    account: str
    day: date
    amount: Decimal


MAKERS: dict[str, Callable[[int], object]] = {
    "decimals": lambda number: Decimal(number) / 100,
    "datetimes": lambda number: START + timedelta(minutes=number),
    "rows": lambda number: (f"account {number}", START + timedelta(minutes=number), Decimal(number) / 100),
    "dataclasses": lambda number: Sale(f"account {number}", date.fromordinal(number + 1), Decimal(number) / 100),
}


def make_copier() -> Callable[[object], object]:
    if sys.implementation.name != "skerry":
        return lambda batch: pickle.loads(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
    import csp
    channel: csp.Channel[object] = csp.Channel(1)

    def copy(batch: object) -> object:
        channel.send(batch)
        return channel.recv()

    return copy


def main(kind: str) -> None:
    batch, copy = [MAKERS[kind](number) for number in range(BATCH)], make_copier()
    assert copy(batch) == batch
    start = time.process_time()
    for _ in range(ROUNDS):
        copy(batch)
    print((time.process_time() - start) / (ROUNDS * BATCH) * 1e9)


main(sys.argv[1])
