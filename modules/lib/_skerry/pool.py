"""csp.Pool. The jobs are in a native crew, from which the workers take them: see modules/csp/pool/crew.hpp.

The pool has no thread in its owner. One task collects the outcomes, and one for each worker replaces it when it ends.
A job's future stays in `futures` until it is settled, and whoever takes it out of there is the one to settle it.
"""
import functools
import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures._base import FINISHED, PENDING

import _pools
import csp
from _skerry import executor_maps, snapshots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# After one of these, nobody wants to wait for the jobs.
INTERRUPTIONS = KeyboardInterrupt, csp.Cancelled, csp.Deadlock

# Orders the making of a future's condition with the settling of a future that has none.
_condition_lock = threading.RLock()


class Future(futures.Future):  # type: ignore[type-arg]
    """A condition costs more than a small job. So it is made only when someone waits, or adds a callback."""

    _state: str = PENDING
    _result: object = None
    _exception: BaseException | None = None
    _made_condition: threading.Condition | None = None

    def __init__(self, foreman: "Foreman", number: int) -> None:
        self._foreman = foreman
        self._number = number

    @property
    def _condition(self) -> threading.Condition:
        with _condition_lock:
            if self._made_condition is None:
                self._waiters: list[object] = []
                self._done_callbacks: list[object] = []
                self._made_condition = threading.Condition()
            return self._made_condition

    def _settle(self, has_failed: bool, value: "Any") -> None:
        if has_failed:
            self.set_exception(value)
            return
        with _condition_lock:
            if self._made_condition is None:
                self._result = value
                self._state = FINISHED
                return
        self.set_result(value)

    def result(self, timeout: float | None = None) -> "Any":
        if self._state is FINISHED and self._exception is None:
            return self._result
        try:
            return super().result(timeout)
        finally:
            del self  # or the exception's traceback would make a cycle with it

    def done(self) -> bool:
        return self._state is not PENDING

    def running(self) -> bool:
        return self._foreman.crew.has_begun(self._number)

    def cancel(self) -> bool:
        """Also cancels a job that is running."""
        if self._foreman.futures.pop(self._number, None) is None:
            return self.cancelled()
        self._foreman.crew.cancel(self._number)
        try:
            return super().cancel()
        finally:
            self.set_running_or_notify_cancel()

    def __repr__(self) -> str:
        return super().__repr__().replace("state=pending", "state=running") if self.running() else super().__repr__()


class Foreman:
    """The working part of a pool. Its tasks keep it alive, and not the Pool, which can therefore be collected."""

    def __init__(self, crew: "_pools.Crew", initializer: "_pools.Snapshot | None", memory_limit: int | None) -> None:
        self.crew = crew
        self.initializer = None if initializer is None else initializer.carrier
        self.memory_limit = memory_limit
        self.futures: dict[int, Future] = {}
        self.numbers = itertools.count()
        self.is_closed = False
        self.breakage: tuple[str, BaseException] | None = None
        # The collector ends when this comes to zero. It counts `start` too, while that runs.
        self.keepers = 1
        self.keepers_lock = threading.Lock()
        self.collector = csp.go(self.collect, name="pool collector")

    def start(self, workers: int) -> None:
        _foremen.add(self)
        try:
            for _ in range(workers):
                seat, worker = self.start_worker()
                with self.keepers_lock:
                    csp.go(self.keep, seat, worker, name="pool keeper")
                    self.keepers += 1
            # A task that is cancelled before it begins tidies nothing up. Tasks begin in turn, so now these all have.
            csp.go(int).join()
        except BaseException:
            self.close()
            raise
        finally:
            self.leave()

    def close(self) -> None:
        self.is_closed = True
        self.crew.close()

    def leave(self) -> None:
        with self.keepers_lock:
            self.keepers -= 1
            if self.keepers == 0:
                self.crew.disband()

    def start_worker(self) -> "tuple[object, csp.Handle[None]]":
        seat = self.crew.new_seat()
        worker = csp.spawn(_pools.serve, seat, self.initializer, name="pool worker", memory_limit=self.memory_limit)
        return seat, worker

    def keep(self, seat: object, worker: "csp.Handle[None]") -> None:
        try:
            while True:
                self.see_off(seat, worker)
                if self.breakage is not None or self.crew.is_drained():
                    return
                seat, worker = self.start_worker()
        except Exception as error:
            self.break_down("a worker could not be replaced", error)
        finally:
            self.leave()

    def see_off(self, seat: object, worker: "csp.Handle[None]") -> None:
        _pools.next_job(_pools.completion(worker))  # unlike `join`, this wait is no sign of a deadlock
        was_ready, lost_job = self.crew.vacate(seat)
        try:
            worker.join()
        except BaseException as error:
            if not was_ready:
                self.break_down("a worker failed as it started", error)
            self.settle(lost_job, True, error.with_traceback(None))

    def collect(self) -> None:
        try:
            for number, has_failed, value in iter(self.crew.next_outcome, None):
                future = self.futures.pop(number, None)
                if future is not None:
                    future._settle(has_failed, value)
                del future, value  # an idle pool must keep no result alive
        except BaseException as error:
            is_cancel = isinstance(error, csp.Cancelled)
            self.break_down("the program is ending" if is_cancel else "an outcome could not be delivered", error)
            for number in list(self.futures):
                self.crew.cancel(number)
                self.settle(number, True, self.refusal())
        finally:
            _foremen.discard(self)

    def settle(self, number: int, has_failed: bool, value: object) -> None:
        future = self.futures.pop(number, None)
        if future is not None:
            future._settle(has_failed, value)

    def break_down(self, reason: str, cause: BaseException) -> None:
        """Fails the jobs that wait. Those that other workers are running may finish."""
        self.breakage = self.breakage or (reason, cause)
        self.close()
        for number in list(self.futures):
            if self.crew.withdraw(number):
                self.settle(number, True, self.refusal())

    def refusal(self) -> RuntimeError:
        if self.breakage is None:
            return RuntimeError("cannot schedule new futures after shutdown")
        reason, cause = self.breakage
        error = futures.BrokenExecutor(f"the pool cannot be used: {reason}")
        error.__cause__ = cause
        return error

    def cancel_waiting_jobs(self) -> None:
        for number, future in reversed(list(self.futures.items())):
            if self.crew.withdraw(number):
                future.cancel()

    def abandon(self) -> None:
        self.close()
        executor_maps.cancel_all(self.futures.copy().values())


_foremen: set[Foreman] = set()


def _finish_jobs() -> None:
    """As with the library's executors, a program does not end before the jobs that it has submitted."""
    while unfinished := [future for foreman in _foremen.copy() for future in foreman.futures.copy().values()]:
        futures.wait(unfinished)


try:
    threading._register_atexit(_finish_jobs)  # type: ignore[attr-defined]
except RuntimeError:
    pass  # The main code has ended already, and this is one of the threads that are waited for.


def _check_positive(name: str, count: int | None) -> None:
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"{name} must be None or at least 1, not {count}")


class Pool(futures.Executor):
    """An executor whose workers are interpreters, with limits for each job."""

    __module__ = "csp"

    def __init__(self, workers: int | None = None, *, initializer: Callable[..., object] | None = None,
                 initargs: Iterable[object] = (), memory_limit: int | None = None, time_limit: float | None = None,
                 max_jobs: int | None = None) -> None:
        _check_positive("workers", workers)
        _check_positive("memory_limit", memory_limit)
        _check_positive("max_jobs", max_jobs)
        if time_limit is not None and not time_limit > 0:
            raise ValueError(f"time_limit must be None or a positive number of seconds, not {time_limit}")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        start = None if initializer is None else _pools.Snapshot(functools.partial(initializer, *initargs), False)
        self._snapshots = snapshots.Snapshots(shares_memory=False)
        self._foreman = Foreman(_pools.Crew(time_limit, max_jobs), start, memory_limit)
        self._foreman.start(_pools.cores() if workers is None else workers)

    def __del__(self) -> None:
        if hasattr(self, "_foreman"):
            self._foreman.close()
            self._snapshots.clear()

    def submit(self, fn: "Callable[..., Any]", /, *args: object, **kwargs: object) -> Future:
        foreman = self._foreman
        if foreman.is_closed:
            raise foreman.refusal()
        number = next(foreman.numbers)
        future = foreman.futures[number] = Future(foreman, number)
        try:
            is_taken = foreman.crew.submit(number, self._snapshots.prepare(fn, args, kwargs))
        except Exception as error:
            foreman.settle(number, True, error)
            return future
        except BaseException:
            future.cancel()
            raise
        if not is_taken:
            future.cancel()
            raise foreman.refusal()
        return future

    def map(self, fn: "Callable[..., Any]", *iterables: "Iterable[Any]", timeout: float | None = None,
            chunksize: int = 1, buffersize: int | None = None) -> "Iterator[Any]":
        """With a `buffersize`, only so many calls are submitted ahead of the results that have been taken."""
        return executor_maps.in_order(self, self._snapshots.for_many_jobs(fn), iterables, timeout, buffersize)

    def map_unordered(self, fn: "Callable[..., Any]", *iterables: "Iterable[Any]", timeout: float | None = None,
                      chunksize: int = 1, buffersize: int | None = None) -> "Iterator[Any]":
        """As `map`, but gives each result as soon as it is there."""
        return executor_maps.as_they_come(self, self._snapshots.for_many_jobs(fn), iterables, timeout, buffersize)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        foreman = self._foreman
        foreman.close()
        self._snapshots.clear()
        if cancel_futures:
            foreman.cancel_waiting_jobs()
        if not wait:
            return
        try:
            foreman.collector.join()
        except csp.Stopped:
            pass  # The program is ending, and has killed its tasks.
        except INTERRUPTIONS:
            foreman.abandon()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, INTERRUPTIONS):
            self._foreman.abandon()
        self.shutdown()
