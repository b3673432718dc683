"""The `map` of Python 3.14's executors, with its `buffersize`, and its unordered twin."""
import itertools
import queue
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any


class Feeder:
    """Submits the calls of one map. It holds the pool weakly, so that an unfinished iterator keeps no workers."""

    def __init__(self, pool: Executor, fn: Callable[..., Any], iterables: tuple[Iterable[Any], ...],
                 timeout: float | None, buffersize: int | None) -> None:
        if buffersize is not None and not isinstance(buffersize, int):
            raise TypeError("buffersize must be an integer or None")
        if buffersize is not None and buffersize < 1:
            raise ValueError("buffersize must be None or > 0")
        self.deadline = None if timeout is None else time.monotonic() + timeout
        self.pool = weakref.ref(pool)
        self.fn = fn
        self.rows = zip(*iterables)
        self.is_buffered = buffersize is not None
        self.pending = deque(pool.submit(fn, *row) for row in itertools.islice(self.rows, buffersize))

    def submit_next(self) -> Future[Any] | None:
        pool = self.pool()
        if pool is None:
            return None
        row = next(self.rows, None)
        return None if row is None else pool.submit(self.fn, *row)

    def time_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def results_in_order(self) -> Iterator[Any]:
        pending = self.pending
        try:
            while pending:
                if self.is_buffered and (future := self.submit_next()) is not None:
                    pending.append(future)
                # It stays in `pending` while it is awaited, so that it is cancelled too if the wait fails.
                pending[0].result(self.time_left())
                yield pending.popleft().result()
        finally:
            cancel_all(pending)

    def results_as_they_come(self, done: "queue.SimpleQueue[Future[Any]]") -> Iterator[Any]:
        pending = dict.fromkeys(self.pending)
        self.pending.clear()
        try:
            while pending:
                try:
                    finished = done.get(timeout=self.time_left())
                except queue.Empty:
                    raise TimeoutError(f"{len(pending)} jobs are unfinished") from None
                del pending[finished]
                if self.is_buffered and (future := self.submit_next()) is not None:
                    pending[future] = None
                    future.add_done_callback(done.put)
                yield finished.result()
        finally:
            cancel_all(pending)


def cancel_all(futures: Iterable[Future[Any]]) -> None:
    """The latest first, or each cancel of a running job would let a waiting one begin."""
    for future in reversed(list(futures)):
        future.cancel()


def in_order(pool: Executor, fn: Callable[..., Any], iterables: tuple[Iterable[Any], ...], timeout: float | None,
             buffersize: int | None) -> Iterator[Any]:
    return Feeder(pool, fn, iterables, timeout, buffersize).results_in_order()


def as_they_come(pool: Executor, fn: Callable[..., Any], iterables: tuple[Iterable[Any], ...], timeout: float | None,
                 buffersize: int | None) -> Iterator[Any]:
    feeder = Feeder(pool, fn, iterables, timeout, buffersize)
    done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in feeder.pending:
        future.add_done_callback(done.put)
    return feeder.results_as_they_come(done)
