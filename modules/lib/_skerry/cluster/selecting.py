"""`select`, when a cluster's channel is among the cases.

It first tries each case in turn without waiting, which gives priority and fairness their meaning. Then it asks the
server for a message from each remote channel, and waits for those answers and the local cases together. Only the
winner's message is taken.
"""
import random
from collections.abc import Coroutine, Sequence
from time import monotonic
from typing import Any

import csp
from _skerry.cluster.channel import RemoteChannel
from _skerry.cluster.queues import LONGEST_PULL, SHORTEST_PULL, Delivery, Pull, Queue, withdraw
from _skerry.cluster.steps import Outcome, Steps, deadline_after, run, run_async

_order = random.Random()  # not the program's own generator, which it may have seeded


def check_case(case: object) -> None:
    is_pair = isinstance(case, tuple) and len(case) == 2
    subject = case[0] if isinstance(case, tuple) and is_pair else case
    if is_pair and isinstance(subject, RemoteChannel):
        raise TypeError("a select can receive from a cluster's channel, but cannot send on one")
    allowed = (csp.Channel,) if is_pair else (csp.Channel, RemoteChannel, csp.Handle, type(None))
    if not isinstance(subject, allowed):
        raise TypeError("a case must be a channel, a (channel, value) pair, a handle or None, "
                        f"not {type(case).__name__}")


class Selection:
    def __init__(self, cases: Sequence[Any], timeout: float | None, priority: bool) -> None:
        for case in cases:
            check_case(case)
        self.cases = cases
        self.queues: dict[int, Queue] = {index: case._queue for index, case in enumerate(cases)
                                         if isinstance(case, RemoteChannel)}
        self.deadline = deadline_after(timeout)
        self.priority = priority

    def perform(self) -> Steps[tuple[int, Any]]:
        span = SHORTEST_PULL
        while (outcome := (yield from self.try_each())) is None:
            left = self.deadline - monotonic()
            if left <= 0:
                raise TimeoutError("timed out waiting in a select")
            if outcome := (yield from self.wait_for_any(min(span, left))):
                break
            span = min(2 * span, LONGEST_PULL)
        return outcome

    def take(self, index: int, delivery: Delivery | None) -> Steps[Outcome]:
        queue = self.queues[index]
        if delivery is None or not (yield from queue.take(delivery, self.deadline)):
            return None
        return index, queue.session.reader.decode(delivery.body, delivery.version)

    def try_one(self, index: int) -> Steps[Outcome]:
        if index not in self.queues:
            outcome = yield (self.cases[index],), 0, False
            return None if outcome is None else (index, outcome[1])
        queue = self.queues[index]
        try:
            delivery = queue.resume() or (yield from queue.poll(0, monotonic()))
        except csp.ChannelClosed:
            return index, csp.CLOSED
        return (yield from self.take(index, delivery))

    def try_each(self) -> Steps[Outcome]:
        indices = list(range(len(self.cases)))
        if not self.priority:
            _order.shuffle(indices)
        for index in indices:
            if outcome := (yield from self.try_one(index)):
                return outcome
        return None

    def wait_for_any(self, seconds: float) -> Steps[Outcome]:
        pulls = {index: Pull(queue, seconds) for index, queue in self.queues.items()}
        try:
            outcome = yield from self.race(pulls, monotonic() + seconds)
        except GeneratorExit:
            raise
        except BaseException:
            yield from withdraw(list(pulls.values()))
            raise
        yield from withdraw(list(pulls.values()))
        if outcome is None or outcome[0] not in pulls:
            return outcome
        return (yield from self.take(*outcome))

    def race(self, pulls: dict[int, Pull], end: float) -> Steps[Outcome]:
        """The outcome of a remote case holds its Delivery."""
        while True:
            cases = list(self.cases)
            for index, pull in pulls.items():
                letter = pull.mailbox.take() if pull.is_open else None
                if letter is not None and (delivery := pull.conclude(letter)):
                    return index, delivery
                cases[index] = pull.mailbox.bell if pull.is_open else None
            # The server ends each pull, which is cheaper than withdrawing it.
            last = max((pull.deadline for pull in pulls.values() if pull.is_open), default=end)
            outcome = yield tuple(cases), max(min(last, self.deadline) - monotonic(), 0), False
            if outcome is None or outcome[0] not in pulls:
                return outcome
            if outcome[1] is csp.CLOSED:
                return None


def select(cases: Sequence[Any], timeout: float | None, priority: bool) -> tuple[int, Any]:
    return run(Selection(cases, timeout, priority).perform())


def select_async(cases: Sequence[Any], timeout: float | None, priority: bool) -> Coroutine[Any, Any, tuple[int, Any]]:
    return run_async(Selection(cases, timeout, priority).perform())
