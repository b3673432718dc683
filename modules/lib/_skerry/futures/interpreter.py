"""An executor whose threads each run their jobs in an interpreter of their own."""
import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import interpreters  # type: ignore[attr-defined]
from concurrent.futures import Future, thread
from typing import Any

import _pools
from _skerry import executor_maps, snapshots

# The default size is Python 3.14's, with the cores that the process can really use.
SPARE_WORKERS = 4
MOST_DEFAULT_WORKERS = 32


class BrokenInterpreterPool(thread.BrokenThreadPool):
    """A worker's initializer failed."""


class InterpreterPoolExecutor(thread.ThreadPoolExecutor):
    _numbers = itertools.count()

    def __init__(self, max_workers: int | None = None, thread_name_prefix: str = "",
                 initializer: Callable[..., object] | None = None, initargs: tuple[Any, ...] = ()) -> None:
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if max_workers is None:
            max_workers = min(MOST_DEFAULT_WORKERS, _pools.cores() + SPARE_WORKERS)
        self._worker = threading.local()
        self._interpreters: list[Any] = []
        self._snapshots = snapshots.Snapshots(shares_memory=True)
        super().__init__(max_workers, thread_name_prefix or f"InterpreterPoolExecutor-{next(self._numbers)}",
                         _start_worker, (self._worker, self._interpreters, initializer, initargs))

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        call: Any
        try:
            call = (_run, self._worker, *self._snapshots.prepare(fn, args, kwargs))
        except Exception as refusal:
            call = (_raise, refusal)
        try:
            return super().submit(*call)
        except thread.BrokenThreadPool:
            pass
        raise BrokenInterpreterPool(self._broken)

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], timeout: float | None = None, chunksize: int = 1,
            buffersize: int | None = None) -> Iterator[Any]:
        """With a `buffersize`, only so many calls are submitted ahead of the results that have been taken."""
        return executor_maps.in_order(self, fn, iterables, timeout, buffersize)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._snapshots.clear()
        while self._interpreters:
            interpreter = self._interpreters.pop()
            # Otherwise only its thread holds it now, and they end together.
            if wait:
                interpreter.close()

    def _initializer_failed(self) -> None:
        with self._shutdown_lock:
            reason: Any = "A thread initializer failed, the thread pool is not usable anymore"
            self._broken = reason
            while True:
                try:
                    item = self._work_queue.get_nowait()
                except queue.Empty:
                    return
                if item is not None and item.future.set_running_or_notify_cancel():
                    item.future.set_exception(BrokenInterpreterPool(reason))


def _raise(error: Exception) -> None:
    raise error


def _start_worker(worker: threading.local, started: list[Any], initializer: Callable[..., object] | None,
                  initargs: tuple[Any, ...]) -> None:
    worker.interpreter = interpreters.create()
    started.append(worker.interpreter)
    if initializer is not None:
        _run(worker, initializer, initargs, {})


def _run(worker: threading.local, fn: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return worker.interpreter._run(fn, args, kwargs, keeps_type=True)
