"""cluster.map. Items go to the service's queue in batches, and the replies come straight to the caller's mailbox.

The queue gives a call to another server if its holder dies. A reply is not stored, so the caller keeps each call until
it is answered, and sends it again if it has left the queue unanswered. Only the first whole answer counts.
"""
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

import csp
from _skerry.cluster.answering import BATCH_SECONDS, ROOM_FOR_ENVELOPE, ROOM_FOR_HEAD
from _skerry.cluster.channel import RemoteChannel
from _skerry.cluster.errors import RemoteError
from _skerry.cluster.ledgers import NO_MESSAGE_FOUND
from _skerry.cluster.queues import Queue
from _skerry.cluster.serving import open_service, restore_service
from _skerry.cluster.session import Mailbox, Session, error_code
from _skerry.cluster.steps import NEVER, choose, run
from _skerry.cluster.streams import STREAM_NOT_FOUND
from _skerry.cluster.values import encode

LARGEST_BATCH = 1024
TAKING_SECONDS = 0.005  # how long a batch waits for a slow source
LEAST_WINDOW = 4
CALLS_FOR_EACH_WORKER = 2
FINISHED_AHEAD = 8  # windows of finished batches that may wait for a slow one before them
FIRST_REVIEW_SECONDS = 0.1
REVIEW_SECONDS = 1.0


@dataclasses.dataclass
class Call:
    start: int  # the index of its first item
    items: list[bytes]
    results: list[bytes] = dataclasses.field(default_factory=list)
    sequence: int = 0  # in the stream
    was_missing: bool = False  # at the last review


class Map:
    def __init__(self, session: Session, name: str, iterable: Iterable[object]) -> None:
        self.session = session
        self.queue = Queue(session, "service", name)
        self.source = iter(iterable)
        self.is_stored = type(iterable) in (list, tuple, range, str, bytes, dict, set)
        self.room = session.largest_body() - ROOM_FOR_ENVELOPE
        self.numbers = itertools.count()
        self.running: dict[int, Call] = {}
        self.finished: dict[int, tuple[list[bytes], BaseException | None]] = {}  # by their start
        self.taken = 0
        self.is_exhausted = False
        self.batch_size = 1
        self.window = LEAST_WINDOW
        self.review_interval = FIRST_REVIEW_SECONDS
        self.next_review = 0.0

    def run(self) -> Iterator[Any]:
        run(open_service(self.queue))
        self.mailbox = Mailbox(self.session)
        decode = self.session.reader.decode
        position = 0
        try:
            while not self.is_exhausted or self.running or self.finished:
                self.read_replies()
                if position in self.finished:
                    if self.is_stored and self.has_room():
                        self.feed()
                    results, error = self.finished.pop(position)
                    for result in results:
                        yield decode(result)
                    if error is not None:
                        raise error
                    position += len(results)
                elif monotonic() >= self.next_review:
                    self.review()
                elif self.has_room():
                    self.feed()
                else:
                    choose((self.mailbox.bell,), self.time_to_review())
                    self.session.check_open()
        finally:
            # This may run as the iterator is collected, so it must not wait.
            self.queue.remove(call.sequence for call in self.running.values())

    def time_to_review(self) -> float:
        return max(self.next_review - monotonic(), 0)

    def has_room(self) -> bool:
        return (not self.is_exhausted and len(self.running) < self.window
                and len(self.finished) < FINISHED_AHEAD * self.window)

    def feed(self) -> None:
        items: list[bytes] = []
        try:
            if isinstance(self.source, (csp.Channel, RemoteChannel)):
                self.take_from_channel(self.source, items)
            else:
                self.take(items)
        except Exception as error:
            self.finished[self.taken + len(items)] = [], error
            self.is_exhausted = True
        self.share_out(self.taken, items, self.batch_size)
        self.taken += len(items)

    def take(self, items: list[bytes]) -> None:
        count = self.batch_size
        if self.is_stored:
            # Batches shrink towards the end, so that the workers finish together.
            count = min(count, max(operator.length_hint(self.source) // self.window, count // 4, 1))
        size = 0
        enough = NEVER if self.is_stored else monotonic() + TAKING_SECONDS
        for value in self.source:
            item = encode(value, self.room)
            items.append(item)
            size += len(item)
            if len(items) >= count or size >= self.room or monotonic() > enough:
                return
        self.is_exhausted = True

    def take_from_channel(self, source: Any, items: list[bytes]) -> None:
        """Never waits for an item while a reply waits: the next item may depend on its results."""
        outcome = choose((source, self.mailbox.bell), self.time_to_review())
        self.session.check_open()
        size = 0
        while outcome is not None and outcome[0] == 0:
            if outcome[1] is csp.CLOSED:
                self.is_exhausted = True
                return
            items.append(encode(outcome[1], self.room))
            size += len(items[-1])
            if len(items) >= self.batch_size or size >= self.room:
                return
            outcome = choose((source,), 0)

    def share_out(self, start: int, items: list[bytes], batch_size: int) -> None:
        for offset in range(0, len(items), batch_size):
            batch = items[offset:offset + batch_size]
            size = sum(map(len, batch)) + ROOM_FOR_HEAD * len(batch)
            if size > self.room and len(batch) > 1:
                self.share_out(start + offset, batch, (len(batch) + 1) // 2)
                continue
            number = next(self.numbers)
            self.running[number] = Call(start + offset, batch)
            self.submit(number)

    def submit(self, number: int) -> None:
        call = self.running[number]
        call.was_missing = False
        envelope = {"reply": self.mailbox.native.subject, "call": number, "items": call.items}
        body = encode(envelope, self.room + ROOM_FOR_ENVELOPE)
        while True:
            try:
                # With no identity, which the replicas of a work queue might not all remember.
                call.sequence = run(self.queue.put(body, NEVER, identity=""))
                return
            except csp.ChannelClosed:
                run(restore_service(self.queue))
            except TimeoutError:
                pass  # It may have been stored, but a second copy does no harm.

    def read_replies(self) -> None:
        while (letter := self.mailbox.take()) is not None:
            _, _, version, body = letter
            try:
                reply = self.session.reader.decode(body, version)
            except csp.ReceiveError:
                continue
            match reply:
                case {"call": int(number), "offset": int(offset), "results": list(results)} if number in self.running:
                    self.accept(number, offset, results, reply)

    def accept(self, number: int, offset: int, results: list[Any], reply: dict[str, Any]) -> None:
        call = self.running[number]
        follows = offset in (0, len(call.results)) and offset + len(results) <= len(call.items)
        if not follows or not all(type(result) is bytes for result in results):
            return
        call.results[offset:] = results
        match reply:
            case {"error": {"type": str(type_name), "message": str(message), "traceback": str(traceback)}}:
                del self.running[number]
                self.finished[call.start] = call.results, RemoteError(type_name, message, traceback)
                self.is_exhausted = True
            case {"seconds": float(seconds) | int(seconds)}:
                del self.running[number]
                self.finish(call, seconds)

    def finish(self, call: Call, seconds: float) -> None:
        done = len(call.results)
        if done == 0:
            self.share_out(call.start, call.items, 1)
            return
        self.finished[call.start] = call.results, None
        size = sum(map(len, call.results)) + ROOM_FOR_HEAD * done
        by_time = done * BATCH_SECONDS / seconds if seconds > 0 else LARGEST_BATCH
        by_size = done * self.room / size
        self.batch_size = max(1, round(min(by_time, by_size, 4 * done, LARGEST_BATCH)))
        self.share_out(call.start + done, call.items[done:], self.batch_size)

    def review(self) -> None:
        """Fits the window to the workers that there now are, and looks for calls that have been lost."""
        consumer = run(self.queue.ask_consumer(NEVER))
        settled = 0
        if consumer is not None:
            workers = consumer["num_waiting"] + consumer["num_ack_pending"]
            self.window = LEAST_WINDOW + CALLS_FOR_EACH_WORKER * workers
            settled = consumer["ack_floor"]["stream_seq"]
        if self.review_interval >= REVIEW_SECONDS:
            self.resubmit_lost(settled)
        self.next_review = monotonic() + self.review_interval
        self.review_interval = min(2 * self.review_interval, REVIEW_SECONDS)

    def resubmit_lost(self, settled: int) -> None:
        """The earliest call holds up the rest, so the search ends at the first that is still in the queue."""
        for number, call in sorted(self.running.items(), key=lambda entry: entry[1].start):
            if call.was_missing:
                self.submit(number)
                continue
            # Its reply may be on the way, and has until the next review.
            call.was_missing = call.sequence <= settled or self.has_left_queue(call)
            if not call.was_missing:
                return

    def has_left_queue(self, call: Call) -> bool:
        answer = run(self.session.ask_once(f"STREAM.MSG.GET.{self.queue.stream}", {"seq": call.sequence}))
        return answer is not None and error_code(answer) in (NO_MESSAGE_FOUND, STREAM_NOT_FOUND)
