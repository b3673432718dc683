"""cluster.serve. Each worker of the pool has a task that leases one call at a time, so an idle server gets the next."""
import operator
import re
from collections.abc import Callable
from typing import Any

import _pools
import csp
from _skerry.cluster import answering
from _skerry.cluster.channel import MOST_FAILURES, TOO_FEW_SERVERS
from _skerry.cluster.queues import Delivery, Queue
from _skerry.cluster.session import Session, error_code, refusal
from _skerry.cluster.steps import NEVER, Steps, run
from _skerry.cluster.values import VERSION

REPLICAS = 3
FAILURES_BEFORE_SPLITTING = 2
# A call must not be able to make a server publish to a channel, or to JetStream's API.
REPLY_SUBJECT = re.compile(r"_INBOX(\.[A-Za-z0-9_-]{1,64}){1,8}")
LARGEST_CALL_NUMBER = 2**64 - 1


def open_service(queue: Queue) -> Steps[None]:
    """It is replicated if there are servers enough."""
    failure = yield from queue.open(None, REPLICAS)
    if failure is not None and error_code(failure) in TOO_FEW_SERVERS:
        failure = yield from queue.open(None, 1)
    if failure is not None:
        raise refusal(f"open {queue.title}", failure)


def restore_service(queue: Queue) -> Steps[None]:
    """After its stream has gone. The caller tries again if there is no answer."""
    try:
        yield from open_service(queue)
    except ConnectionError:
        queue.session.check_open()


def read_call(session: Session, delivery: Delivery) -> tuple[str, int, list[bytes]] | None:
    try:
        call = session.reader.decode(delivery.body, delivery.version)
    except csp.ReceiveError:
        return None
    match call:
        case {"reply": str(subject), "call": int(number), "items": list(items)}:
            is_sound = 0 <= number <= LARGEST_CALL_NUMBER and all(type(item) is bytes for item in items)
            if is_sound and REPLY_SUBJECT.fullmatch(subject):
                return subject, number, items
    return None


class Server:
    def __init__(self, queue: Queue, pool: csp.Pool, workers: int) -> None:
        self.queue = queue
        self.session = queue.session
        self.pool = pool
        self.workers = workers

    def run(self) -> None:
        try:
            with self.pool, csp.Group() as group:
                for _ in range(self.workers):
                    group.go(self.answer_calls, name=f"serve {self.queue.name}")
        except ExceptionGroup as failures:
            first = failures.exceptions[0]  # they all fail alike
        raise first

    def answer_calls(self) -> None:
        while True:
            try:
                delivery = run(self.queue.fetch(NEVER))
            except csp.ChannelClosed:
                run(restore_service(self.queue))
                continue
            failures = run(self.queue.count_failures(delivery, NEVER))
            renewal = self.queue.hold(delivery)
            try:
                self.answer(delivery, failures)
            except BaseException as error:
                run(self.queue.give_back(delivery))
                has_lost_worker = isinstance(error, (MemoryError, csp.Stopped))
                if not has_lost_worker:
                    raise
            finally:
                renewal.stop()

    def answer(self, delivery: Delivery, failures: int) -> None:
        """Neither the replies nor the acknowledgement is confirmed. The caller asks again for what it has not had."""
        link = self.session.link
        call = read_call(self.session, delivery)
        if call is not None:
            subject, number, items = call
            if not delivery.is_first:
                run(self.queue.ledgers.note_lease(delivery.key))
            for reply in self.compute(number, items, failures):
                link.publish(subject, reply, None, VERSION)
        link.publish(delivery.subject, b"+ACK")

    def compute(self, number: int, items: list[bytes], failures: int) -> list[bytes]:
        limit = self.session.largest_body()
        if len(items) > 1 and failures >= FAILURES_BEFORE_SPLITTING:
            # One of them may be what kills servers. With no results, the caller sends each alone.
            return [answering.reply(number, 0, [], limit, seconds=0.0)]
        if failures >= MOST_FAILURES:
            message = f"{failures} servers ended while they had this item"
            failure = {"type": "Stopped", "message": message, "traceback": ""}
            return [answering.reply(number, 0, [], limit, seconds=0.0, error=failure)]
        future = self.pool.submit(answering.answer, number, items, self.session.reader, limit)
        try:
            return future.result()
        finally:
            future.cancel()


def serve(session: Session, name: str, fn: Callable[[Any], object], workers: int | None) -> "csp.Handle[None]":
    if not callable(fn):
        raise TypeError(f"'{type(fn).__name__}' object is not callable")
    count = _pools.cores() if workers is None else operator.index(workers)
    if count < 1:
        raise ValueError(f"workers must be None or at least 1, not {count}")
    queue = Queue(session, "service", name)
    run(open_service(queue))
    pool = csp.Pool(count, initializer=answering.install, initargs=(fn,))
    return csp.go(Server(queue, pool, count).run, name=f"serve {name}")
