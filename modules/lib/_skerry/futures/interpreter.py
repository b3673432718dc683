"""An executor whose threads each run their jobs in an interpreter of their own."""
import itertools
import threading
from collections.abc import Callable
from concurrent import interpreters  # type: ignore[attr-defined]
from concurrent.futures import Future, thread
from typing import Any


class BrokenInterpreterPool(thread.BrokenThreadPool):
    """A worker's initializer failed."""


class InterpreterPoolExecutor(thread.ThreadPoolExecutor):
    _numbers = itertools.count()

    def __init__(self, max_workers: int | None = None, thread_name_prefix: str = "",
                 initializer: Callable[..., object] | None = None, initargs: tuple[Any, ...] = ()) -> None:
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        self._worker = threading.local()
        self._interpreters: list[Any] = []
        super().__init__(max_workers, thread_name_prefix or f"InterpreterPoolExecutor-{next(self._numbers)}",
                         _start_worker, (self._worker, self._interpreters, initializer, initargs))

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._broken:
            raise BrokenInterpreterPool(self._broken)
        return super().submit(_run, self._worker, fn, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        while wait and self._interpreters:
            self._interpreters.pop().close()

    def _initializer_failed(self) -> None:
        with self._shutdown_lock:
            reason: Any = "A thread initializer failed, the thread pool is not usable anymore"
            self._broken = reason
            while not self._work_queue.empty():
                if item := self._work_queue.get():
                    item.future.set_exception(BrokenInterpreterPool(reason))


def _start_worker(worker: threading.local, started: list[Any], initializer: Callable[..., object] | None,
                  initargs: tuple[Any, ...]) -> None:
    worker.interpreter = interpreters.create()
    started.append(worker.interpreter)
    if initializer is not None:
        _run(worker, initializer, initargs, {})


def _run(worker: threading.local, fn: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return worker.interpreter._run(fn, args, kwargs, keeps_type=True)
