"""An operation is a generator that yields its waits. `run` carries it out in a task, and `run_async` in asyncio.

A wait is a select on local channels. Its outcome is sent back in, or None if its time ran out, and whatever interrupts
it is thrown in. An operation may wait again to tidy up.

A cancel must not land between asking the server to do something and hearing that it has, or a cancelled send might have
happened. So such a wait is *shielded*: the cancel lands at the next wait that is not, or after the operation. A
shielded wait is always short.
"""
import _thread
import math
from collections.abc import Generator
from time import monotonic
from typing import Any, TypeVar

import csp

T = TypeVar("T")
Wait = tuple[tuple[Any, ...], float, bool]  # the cases, the seconds, and whether it is shielded
Outcome = tuple[int, Any] | None
Steps = Generator[Wait, Outcome, T]

NEVER = math.inf

_native: Any = _thread


def deadline_after(timeout: float | None) -> float:
    if timeout is None:
        return NEVER
    if math.isnan(timeout) or timeout < 0:
        raise ValueError("timeout must be None or a non-negative number")
    return monotonic() + float(timeout)


def pause(seconds: float) -> Steps[None]:
    yield (), max(seconds, 0), False


def choose(cases: tuple[Any, ...], seconds: float) -> Outcome:
    try:
        return csp.select(*cases, timeout=seconds)
    except TimeoutError:
        return None


def run(steps: Steps[T]) -> T:
    try:
        cases, seconds, is_shielded = next(steps)
        while True:
            try:
                outcome = _native._call_uncancelled(choose, cases, seconds) if is_shielded else choose(cases, seconds)
            except BaseException as error:
                cases, seconds, is_shielded = steps.throw(error)
            else:
                cases, seconds, is_shielded = steps.send(outcome)
    except StopIteration as end:
        result: T = end.value
        return result


class AsyncRun:
    def __init__(self) -> None:
        import asyncio
        self.cancel_type = asyncio.CancelledError
        self.task = asyncio.current_task()
        self.earlier_cancels = 0 if self.task is None else self.task.cancelling()
        self.held_cancel: BaseException | None = None

    async def choose(self, cases: tuple[Any, ...], seconds: float, is_shielded: bool) -> Outcome:
        if self.held_cancel is not None and not is_shielded:
            cancel, self.held_cancel = self.held_cancel, None
            raise cancel
        end = monotonic() + seconds
        while True:
            try:
                return await csp.select_async(*cases, timeout=max(end - monotonic(), 0))
            except TimeoutError:
                return None
            except self.cancel_type as cancel:
                if not is_shielded:
                    raise
                self.held_cancel = cancel

    def pass_on_cancel(self) -> None:
        """The operation has happened, so the cancel lands at the task's next `await`, as after a local send."""
        from _skerry import awaiting
        if self.held_cancel is None or self.task is None:
            return
        earlier_cancels = min(self.earlier_cancels, self.task.cancelling() - 1)
        porter = awaiting.porters[id(self.task.get_loop())]
        porter.put_off_cancel(self.task, earlier_cancels, *self.held_cancel.args[:1])


async def run_async(steps: Steps[T]) -> T:
    state = AsyncRun()
    try:
        wait = next(steps)
        while True:
            try:
                outcome = await state.choose(*wait)
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(outcome)
    except StopIteration as end:
        state.pass_on_cancel()
        result: T = end.value
        return result
    except Exception:
        if state.held_cancel is not None:
            raise state.held_cancel
        raise
