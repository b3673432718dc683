"""csp.pmap. Every worker imports this module, so it imports nothing from the standard library.

A batch travels in a channel of its own, a box, so that whoever fails to open it still knows which batch it was.
"""
from time import perf_counter

import _pools
import csp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

BATCH_SECONDS = 0.002  # long enough to hide a message, and short enough to keep the workers level
LARGEST_BATCH = 4096
BATCHES_AHEAD = 32  # for each worker: how many finished batches may wait for a slow one before them


def pmap(fn: "Callable[[Any], Any]", iterable: "Iterable[Any]", workers: "int | None") -> "Iterator[Any]":
    if not callable(fn):
        raise TypeError(f"'{type(fn).__name__}' object is not callable")
    if workers is not None and workers.__index__() < 1:
        raise ValueError("workers must be at least 1")
    return Pool(fn, iterable, workers or _pools.cores()).run()


def boxed(value: object) -> "csp.Channel[Any]":
    box: csp.Channel[Any] = csp.Channel(1)
    box.send(value)
    return box


def sendable_start(values: "list[Any]") -> "tuple[list[Any], Exception | None]":
    """The values before the first that cannot cross, and why it cannot."""
    for index, value in enumerate(values):
        try:
            boxed(value)
        except Exception as error:
            return values[:index], error
    return values, None


def apply(fn: "Callable[[Any], Any]", items: "list[Any]") -> "tuple[list[Any], BaseException | None]":
    """Stops early if the items prove slow, so that the rest can be shared out."""
    values: list[Any] = []
    give_up = perf_counter() + 10 * BATCH_SECONDS
    try:
        for item in items:
            values.append(fn(item))
            if perf_counter() > give_up:
                break
    except csp.Cancelled:
        raise
    except BaseException as error:
        return values, error
    return values, None


def work(fn: "Callable[[Any], Any]", jobs: "csp.Channel[Any]", results: "csp.Channel[Any]") -> None:
    while job := _pools.next_job(jobs):
        (start, box), began = job, perf_counter()
        try:
            values, error = apply(fn, box.recv())
        except csp.ReceiveError as unopened:
            results.send((start, boxed((None, unopened)), 0.0))
            continue
        try:
            box = boxed((values, error))
        except Exception as refusal:
            values, error = sendable_start(values)
            box = boxed((values, error or refusal))
        results.send((start, box, perf_counter() - began))


class Pool:
    def __init__(self, fn: "Callable[[Any], Any]", iterable: "Iterable[Any]", size: int) -> None:
        self.fn, self.size, self.source = fn, size, iter(iterable)
        self.is_stored = type(iterable) in (list, tuple, range, str, bytes, dict, set)
        self.jobs: csp.Channel[Any] = csp.Channel(None, name="pmap jobs")
        self.results: csp.Channel[Any] = csp.Channel(None, name="pmap results")
        self.workers: list[csp.Handle[None]] = []
        # Both are keyed by the index of a batch's first item.
        self.running: dict[int, list[Any]] = {}
        self.finished: dict[int, tuple[list[Any], BaseException | None]] = {}
        self.taken, self.batch_size, self.exhausted = 0, 1, False

    def run(self) -> "Iterator[Any]":
        position = 0
        try:
            while not self.exhausted or self.running or self.finished:
                if position in self.finished:
                    if self.is_stored and self.has_room():
                        self.feed()
                    values, error = self.finished.pop(position)
                    yield from values
                    if error is not None:
                        raise error
                    position += len(values)
                elif len(self.results) or not (self.has_room() and self.feed()):
                    self.collect()
        finally:
            self.jobs.close()
            for worker in self.workers:
                worker.cancel()

    def has_room(self) -> bool:
        return (not self.exhausted and len(self.running) < 3 * self.size
                and len(self.finished) < BATCHES_AHEAD * self.size)

    def feed(self) -> bool:
        """Takes a batch from the source. False if results came before anything could be taken."""
        items: list[Any] = []
        try:
            self.take_from_channel(items) if isinstance(self.source, csp.Channel) else self.take(items)
        except Exception as error:
            self.finished[self.taken + len(items)], self.exhausted = ([], error), True
        self.submit(self.taken, items)
        self.taken += len(items)
        return bool(items) or self.exhausted

    def take(self, items: "list[Any]") -> None:
        left, enough = self.batch_size, perf_counter() + BATCH_SECONDS
        for item in self.source:
            items.append(item)
            left -= 1
            if not left or not self.is_stored and perf_counter() > enough:
                return
        self.exhausted = True

    def take_from_channel(self, items: "list[Any]") -> None:
        """Never waits for an item while results wait: the next item may depend on them."""
        source: Any = self.source
        index, value = csp.select(source, self.results, *self.workers)
        if index > 0:
            return self.accept(index > 1, value)
        try:
            while value is not csp.CLOSED:
                items.append(value)
                if len(items) == self.batch_size:
                    return
                value = csp.select(source, timeout=0)[1]
            self.exhausted = True
        except TimeoutError:
            pass

    def submit(self, start: int, items: "list[Any]") -> None:
        if not items:
            return
        try:
            box = boxed(items)
        except Exception as refusal:
            items, error = sendable_start(items)
            self.finished[start + len(items)], self.exhausted = ([], error or refusal), True
            return self.submit(start, items) if error else None
        self.running[start] = items
        self.jobs.send((start, box))
        if len(self.workers) < min(self.size, len(self.running)):
            self.workers.append(csp.spawn(work, self.fn, self.jobs, self.results, name="pmap worker"))

    def collect(self) -> None:
        if self.running:
            index, value = csp.select(self.results, *self.workers, priority=True)
            self.accept(index > 0, value)

    def accept(self, is_worker: bool, value: "Any") -> None:
        if is_worker:
            value.join()
            raise csp.Stopped("a worker of pmap ended early")
        start, box, seconds = value
        items = self.running.pop(start)
        try:
            values, error = box.recv()
        except csp.ReceiveError as unopened:
            values, error = [], unopened
        if values is None and len(items) > 1:
            return self.share_out(start, items, 1)
        self.finished[start] = values or [], error
        if error is not None:
            self.exhausted = True
            return
        fitting = int(len(values) * BATCH_SECONDS / (seconds + 1e-9))
        self.batch_size = max(1, min(fitting, 4 * len(values), LARGEST_BATCH))
        self.share_out(start + len(values), items[len(values):], self.batch_size)

    def share_out(self, start: int, items: "list[Any]", batch_size: int) -> None:
        for offset in range(0, len(items), batch_size):
            self.submit(start + offset, items[offset:offset + batch_size])
