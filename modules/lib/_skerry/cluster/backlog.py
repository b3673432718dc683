"""The bound and the clearing of a replicated channel, which its clients must see to.

Each replica of a stream decides for itself whether to store a message. If the stream were a bounded work queue, that
would depend on which acknowledgements the replica had seen so far: on whether it is full, and after a restart on which
identities it remembers. Replicas would then number their messages differently, and some would never be delivered, as
happens on nats-server 2.9.10. So the stream has no bound, and keeps what has been received until no retry can come.
"""
import time
from time import monotonic
from typing import TYPE_CHECKING

from _skerry.cluster.ledgers import NO_MESSAGE_FOUND
from _skerry.cluster.session import error_code
from _skerry.cluster.steps import Steps
from _skerry.cluster.streams import DUPLICATE_SECONDS

if TYPE_CHECKING:
    from _skerry.cluster.queues import Queue

# A sender skips the count if a recent one left this much room.
AMPLE_ROOM = 64
RECENT_SECONDS = 0.05

TRIM_SECONDS = 2
TRIM_GUESSES = 5
TRIM_BLOCK = 1000
SECONDS_BETWEEN_BLOCKS = 0.1


class Backlog:
    def __init__(self, queue: "Queue") -> None:
        self.queue = queue
        self.last_allowed = 0  # the number in the stream at which it is full, by the latest count
        self.last_known = 0
        self.counted_at = 0.0
        self.next_trim = 0.0

    def has_room(self, deadline: float) -> Steps[bool]:
        """Senders that ask at the same moment may all be told yes."""
        queue = self.queue
        if queue.capacity is None:
            return True
        is_recent = monotonic() - self.counted_at < RECENT_SECONDS
        if not is_recent or self.last_allowed - self.last_known < AMPLE_ROOM:
            census = yield from queue.take_census(deadline)
            if census is None:
                return False
            if census.is_closed:
                raise queue.closed_error("send on", census.is_deleted)
            self.counted_at = monotonic()
            self.last_known = census.last
            self.last_allowed = census.last + queue.capacity - census.messages
        self.last_known += 1
        return self.last_known <= self.last_allowed

    def note_stored(self, sequence: int) -> None:
        self.last_known = max(self.last_known, sequence)

    def trim(self, deadline: float) -> Steps[None]:
        """Now and then, removes messages that are both acknowledged and old.

        They go one by one, because on nats-server 2.9.10 a purge makes the consumer forget every lease.
        """
        if monotonic() < self.next_trim:
            return
        self.next_trim = monotonic() + TRIM_SECONDS
        queue, session = self.queue, self.queue.session
        # The server's times are in this form, and so compare as text.
        old = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() - DUPLICATE_SECONDS))
        stream = yield from session.ask_once(f"STREAM.INFO.{queue.stream}", None, deadline)
        if stream is None or error_code(stream) or not stream["state"]["messages"] or stream["state"]["first_ts"] > old:
            return
        consumer = yield from queue.ask_consumer(deadline)
        if consumer is None:
            return
        first = stream["state"]["first_seq"]
        end_of_block = first - first % TRIM_BLOCK + TRIM_BLOCK - 1
        last = min(consumer["ack_floor"]["stream_seq"], end_of_block)
        last = yield from self.find_last_old(first, last, old, deadline)
        # The claim keeps other receivers from doing the same.
        claimant = session.new_identity().encode()
        if last < first or not (yield from queue.ledgers.claim(f"{queue.stream}.trim.{last}", claimant, deadline)):
            return
        queue.remove(range(first, last + 1))
        if last == end_of_block:
            self.next_trim = monotonic() + SECONDS_BETWEEN_BLOCKS

    def find_last_old(self, first: int, last: int, old: str, deadline: float) -> Steps[int]:
        """It may stop short."""
        queue = self.queue
        known_old, guess = first - 1, last
        for _ in range(TRIM_GUESSES):
            if guess <= known_old:
                break
            answer = yield from queue.session.ask_once(f"STREAM.MSG.GET.{queue.stream}", {"seq": guess}, deadline)
            if answer is None or error_code(answer) not in (0, NO_MESSAGE_FOUND):
                break
            if error_code(answer) or answer["message"]["time"] < old:
                known_old = guess
            else:
                last = guess - 1
            guess = (known_old + last + 1) // 2
        return known_old
