"""Carries out an operation of `csp` in an asyncio task. channels/standby.hpp says how one waits.

A receive happens only while its coroutine runs, so a cancel always finds it undone. A send may be taken by another
thread at any moment. If that was before the cancel, the send returns, and the cancel lands at the task's next `await`.
"""
import asyncio
import contextvars
from weakref import WeakValueDictionary

import _pools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Another core can keep a channel ready for ever. So the loop gets a round after this many operations.
OPERATIONS_IN_A_TURN = 64


class Waiter(asyncio.Future):  # type: ignore[type-arg]
    """Withdraws its operation as it is cancelled, and not only when its task next runs."""

    operation: "_pools.Operation"

    def cancel(self, msg: object = None) -> bool:
        if not self.done():
            self.operation.withdraw()
        return super().cancel(msg)


class Porter:
    """Answers the doorbell of one event loop. The loop keeps it, as a reader, until it is closed."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.doorbell = _pools.Doorbell()
        self.waiters: dict[int, Waiter] = {}
        self.left_of_turn = OPERATIONS_IN_A_TURN
        # In an empty context, or the reader would keep the variables of whichever task came first.
        contextvars.Context().run(loop.add_reader, self.doorbell.fileno(), self.answer)

    def answer(self) -> None:
        for ticket in self.doorbell.answer():
            self.wake(ticket)

    def wake(self, ticket: int) -> None:
        waiter = self.waiters.get(ticket)
        if waiter is not None and not waiter.done():
            waiter.set_result(None)

    async def wait(self, operation: "_pools.Operation", timeout: "float | None") -> None:
        """Until it is decided, or the time is up."""
        ticket = id(operation)
        deadline = None if timeout is None else self.loop.time() + float(timeout)
        timer = None
        task = asyncio.current_task(self.loop)
        earlier_cancels = 0 if task is None else task.cancelling()
        try:
            while not operation.attempt(self.doorbell):
                if deadline is not None:
                    if self.loop.time() >= deadline:
                        return
                    if timer is not None:
                        timer.cancel()
                    timer = self.loop.call_at(deadline, self.wake, ticket)
                waiter = self.waiters[ticket] = Waiter(loop=self.loop)
                waiter.operation = operation
                await waiter
        except asyncio.CancelledError as cancel:
            if not operation.withdraw() or task is None:
                raise
            self.put_off_cancel(task, min(earlier_cancels, task.cancelling() - 1), *cancel.args[:1])
        finally:
            operation.withdraw()
            self.waiters.pop(ticket, None)
            if timer is not None:
                timer.cancel()

    def put_off_cancel(self, task: "asyncio.Task[Any]", earlier_cancels: int, message: object = None) -> None:
        def cancel_again() -> None:
            # `asyncio.timeout` takes its request back as its block ends. One that stands must not count twice.
            if task.cancelling() > earlier_cancels and task.cancel(message):
                task.uncancel()

        self.loop.call_soon(cancel_again)
        self.left_of_turn = 0  # so that the task cannot get another operation in first


# By the id of the loop, which its porter keeps alive.
porters: "WeakValueDictionary[int, Porter]" = WeakValueDictionary()


async def perform(operation: "_pools.Operation", timeout: "float | None") -> "Any":
    loop = asyncio.get_running_loop()
    porter = porters.get(id(loop))
    if porter is None:
        porter = porters[id(loop)] = Porter(loop)
    porter.left_of_turn -= 1
    if porter.left_of_turn < 0:
        porter.left_of_turn = OPERATIONS_IN_A_TURN
        await asyncio.sleep(0)
    if not operation.attempt(None) and timeout != 0:
        await porter.wait(operation, timeout)
    return operation.result()
