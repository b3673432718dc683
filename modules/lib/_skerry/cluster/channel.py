"""A cluster's channel as users see it, and its leases."""
import operator
import sys
from collections.abc import Coroutine
from time import monotonic
from typing import Any

import _pools
import csp
from _skerry.cluster.queues import Census, Delivery, Queue
from _skerry.cluster.session import RETRY_SECONDS, Session, error_code, refusal
from _skerry.cluster.steps import NEVER, Steps, deadline_after, pause, run, run_async
from _skerry.cluster.streams import FAILED_SUFFIX, NANOSECONDS
from _skerry.cluster.values import encode

MOST_FAILURES = 5
MOST_REPLICAS = 5  # JetStream's limit
LARGEST_CAPACITY = 2**63 - 1
TOO_FEW_SERVERS = 10005, 10023, 10074
SETTLING_SECONDS = 2  # how long the end of a lease may take. After that the message comes again


def open_queue(session: Session, name: str, capacity: int | None, replicas: int, deadline: float) -> Steps[Queue]:
    queue = Queue(session, "channel", name)
    failure = yield from queue.open(capacity, replicas, deadline)
    if failure is None:
        return queue
    if replicas > 1 and error_code(failure) in TOO_FEW_SERVERS:
        raise ValueError(f"{queue.title} cannot have {replicas} replicas: {failure['error'].get('description')}")
    raise refusal(f"open {queue.title}", failure)


def open_channel(session: Session, name: str, capacity: int | None, replicas: int) -> Steps["RemoteChannel"]:
    capacity = None if capacity is None else operator.index(capacity)
    replicas = operator.index(replicas)
    if capacity is not None and not 1 <= capacity <= LARGEST_CAPACITY:
        raise ValueError(f"capacity must be None or at least 1, and below 2**63, not {capacity}")
    if not 1 <= replicas <= MOST_REPLICAS:
        raise ValueError(f"replicas must be from 1 to {MOST_REPLICAS}, not {replicas}")
    if isinstance(name, str) and name.endswith(FAILED_SUFFIX):
        # It has no bound, so that it never holds up its source. Its reader need not know its settings.
        return RemoteChannel((yield from open_queue(session, name, None, replicas, NEVER)))
    queue = yield from open_queue(session, name, capacity, replicas, NEVER)
    if (queue.capacity, queue.replicas) != (capacity, replicas):
        raise ValueError(f"{queue.title} exists with capacity={queue.capacity} and replicas={queue.replicas}, "
                         f"not capacity={capacity} and replicas={replicas}")
    if replicas > 1:
        # Now, since it could not be created while one of the servers is down.
        yield from open_queue(session, name + FAILED_SUFFIX, None, replicas, NEVER)
    return RemoteChannel(queue)


def reopen(session: Session, name: str, capacity: int | None, replicas: int) -> "RemoteChannel":
    queue = Queue(session, "channel", name)
    queue.adopt(capacity, replicas)
    return RemoteChannel(queue)


def move_to_failed(queue: Queue, delivery: Delivery) -> Steps[None]:
    """If that cannot be done now, the message comes again after a while, and it is tried again."""
    session, deadline = queue.session, monotonic() + SETTLING_SECONDS
    # The identity keeps two who move it from storing it twice, but another writer's message may leave no room for one.
    identity = delivery.key if len(delivery.body) <= session.largest_body() else ""
    try:
        failed = yield from open_queue(session, queue.name + FAILED_SUFFIX, None, queue.replicas, deadline)
        yield from failed.put(delivery.body, deadline, delivery.version, identity)
    except (OSError, ValueError, csp.ChannelClosed):
        yield from session.tell(delivery.subject, b'-NAK {"delay":%d}' % (SETTLING_SECONDS * NANOSECONDS))
    else:
        yield from queue.acknowledge(delivery)


class Lease:
    """One message, held from `channel.lease()` to the end of the `with` block."""

    def __init__(self, queue: Queue, deadline: float) -> None:
        self._queue = queue
        self._deadline = deadline
        self._is_held = False
        self._is_entered = False

    def _begin(self) -> Steps[None]:
        queue = self._queue
        while True:
            delivery = yield from queue.fetch(self._deadline)
            self._failures = yield from queue.count_failures(delivery, self._deadline)
            if self._failures < MOST_FAILURES:
                break
            yield from move_to_failed(queue, delivery)
        self._delivery = delivery
        self._renewal = queue.hold(delivery)
        try:
            self._value = queue.session.reader.decode(delivery.body, delivery.version)
        except csp.ReceiveError:
            self._renewal.stop()
            yield from move_to_failed(queue, delivery)
            raise
        if not delivery.is_first:
            yield from queue.ledgers.note_lease(delivery.key)
        self._is_held = True

    def _enter(self) -> Steps[Any]:
        if self._is_entered:
            raise RuntimeError("a lease serves one `with` block: call lease() again for the next message")
        self._is_entered = True
        if not self._is_held:
            yield from self._begin()
        return self._value

    def _end(self, has_failed: bool) -> Steps[None]:
        queue, delivery = self._queue, self._delivery
        self._renewal.stop()
        if not has_failed:
            deadline = monotonic() + SETTLING_SECONDS
            while not (yield from queue.acknowledge(delivery)):
                if monotonic() >= deadline or queue.session.link.is_closed:
                    return
                yield from pause(RETRY_SECONDS)
        elif self._failures + 1 >= MOST_FAILURES:
            yield from move_to_failed(queue, delivery)
        else:
            yield from queue.give_back(delivery)

    def __enter__(self) -> Any:
        return run(self._enter())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        run(self._end(kind is not None))

    async def __aenter__(self) -> Any:
        return await run_async(self._enter())

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        await run_async(self._end(kind is not None))


def is_in_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and asyncio._get_running_loop() is not None


class RemoteChannel(_pools.Remote):
    """Carries data between machines. `cluster.channel` gives one."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def __reduce__(self) -> tuple[object, ...]:
        queue = self._queue
        return reopen, (queue.session, queue.name, queue.capacity, queue.replicas)

    def _receive(self, deadline: float) -> Steps[Any]:
        delivery = yield from self._queue.receive(deadline)
        return self._queue.session.reader.decode(delivery.body, delivery.version)

    def _census(self) -> Census:
        queue = self._queue
        return run(queue.session.persist(queue.take_census))

    def send(self, value: object, timeout: float | None = None) -> None:
        """Encodes the value now, then waits until the server has stored it."""
        deadline = deadline_after(timeout)
        body = encode(value, self._queue.session.largest_body())
        run(self._queue.put(body, deadline))

    def recv(self, timeout: float | None = None) -> Any:
        """Waits for a message, which nobody else then gets."""
        return run(self._receive(deadline_after(timeout)))

    def send_async(self, value: object, timeout: float | None = None) -> Coroutine[Any, Any, None]:
        """Encodes the value now, and gives a coroutine that sends it."""
        deadline_after(timeout)
        body = encode(value, self._queue.session.largest_body())

        async def send() -> None:
            await run_async(self._queue.put(body, deadline_after(timeout)))

        return send()

    async def recv_async(self, timeout: float | None = None) -> Any:
        """Waits for a message, which nobody else then gets."""
        return await run_async(self._receive(deadline_after(timeout)))

    def lease(self, timeout: float | None = None) -> Lease:
        """For `with` or `async with`: the next message, which goes back to the channel unless the block succeeds."""
        lease = Lease(self._queue, deadline_after(timeout))
        # A task cannot be cancelled in `__enter__`, so it waits here. A coroutine must not block, so it waits later.
        if not is_in_event_loop():
            run(lease._begin())
        return lease

    def close(self) -> None:
        """For every machine. What is stored can still be received."""
        run(self._queue.close())

    def __iter__(self) -> "RemoteChannel":
        return self

    def __next__(self) -> Any:
        try:
            return self.recv()
        except csp.ChannelClosed:
            raise StopIteration from None

    def __aiter__(self) -> "RemoteChannel":
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.recv_async()
        except csp.ChannelClosed:
            raise StopAsyncIteration from None

    def __enter__(self) -> "RemoteChannel":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._census().messages

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RemoteChannel):
            return NotImplemented
        return self.name == other.name and self._queue.session.servers == other._queue.session.servers

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<csp channel {self.name!r} at {self._queue.session.servers}>"

    @property
    def name(self) -> str:
        return self._queue.name

    @property
    def capacity(self) -> int | None:
        return self._queue.capacity

    @property
    def closed(self) -> bool:
        return self._census().is_closed
