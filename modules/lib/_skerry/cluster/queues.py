"""A channel or a service as the server has it: a work-queue stream of bytes, and one consumer for all receivers.

The stream refuses a message when it is full, and the sender tries again. Closing it sets its largest message to one
byte, so that the server itself refuses every later send. The server announces neither room nor closing, so whoever
waits looks again, less often the longer it has waited.

Replicas must not refuse a message, since they might not agree: see backlog.py. A replicated stream is therefore closed
by taking away its subject, which only its leader listens to.
"""
import dataclasses
from collections.abc import Iterable, Sequence
from time import monotonic

import _cluster
import csp
from _skerry.cluster.backlog import Backlog
from _skerry.cluster.ledgers import Ledgers
from _skerry.cluster.receipts import Receipts
from _skerry.cluster.session import (DELIVERY, LEAST_PATIENCE, RETRY_SECONDS, SHIELD_SECONDS, UNANSWERED, UNSENT,
                                     Answer, Letter, Mailbox, Session, error_code, refusal)
from _skerry.cluster.steps import NEVER, Steps, pause
from _skerry.cluster.streams import (DUPLICATE_SECONDS, NANOSECONDS, OUT_OF_STORAGE, RETRY_WINDOW, STREAM_NOT_FOUND,
                                     UNLIMITED, escape_name, find_or_create)
from _skerry.cluster.values import VERSION

CONSUMER_NOT_FOUND = 10014
MESSAGE_TOO_LARGE = 10054
STORE_FAILED = 10077

CONSUMER = "receivers"
CLOSED_SIZE = 1
BOUND = "capacity="  # begins the description of a replicated channel
LEASE_SECONDS = 5  # the link renews a lease once a second
MOST_WAITING_RECEIVERS = 100_000

SHORTEST_PULL = 0.02
LONGEST_PULL = 0.5
LATE_SECONDS = 0.1
EXTRA_PULLS = 3
SHORTEST_PAUSE = 0.0005
SHORTEST_PAUSE_AFTER_CENSUS = 0.005  # which costs the servers much more than a refusal
LONGEST_PAUSE = 0.1

UNKNOWN_OUTCOME = "the server's answer was lost, so the outcome is unknown: the message may have been stored"


class Delivery:
    """A message that the server has lent us, until it is acknowledged or its lease runs out."""

    def __init__(self, letter: Letter, claimant: str) -> None:
        _, self.subject, self.version, self.body = letter
        # $JS.ACK.stream.consumer.count.sequence.number.time.pending, where newer servers put two more after "ACK".
        tokens = self.subject.split(".")
        stream, _, count, sequence, _, time, *_ = tokens[2:] if len(tokens) == 9 else tokens[4:]
        self.is_first = count == "1"
        self.key = f"{stream}.{sequence}.{time}"  # the time tells it from a message of a deleted namesake
        self.claimant = claimant.encode()
        self.arrival = monotonic()


@dataclasses.dataclass
class Census:
    is_closed: bool
    is_deleted: bool = False
    messages: int = 0  # with those that are leased
    leased: int = 0
    last: int = 0  # the number in the stream of the latest


def is_reliable(account: Answer) -> bool:
    """While a stream or consumer has no leader, any replica may answer for it, however far behind."""
    return not error_code(account) and ("cluster" not in account or "leader" in account["cluster"])


class Pull:
    """A request for one message, which the server answers within `seconds`, with a notice if it has none."""

    def __init__(self, queue: "Queue", seconds: float) -> None:
        session = queue.session
        self.queue = queue
        self.mailbox: Mailbox = session.borrow_mailbox()
        self.mailbox.stream = queue.stream
        self.due = monotonic() + max(seconds, 0) + LATE_SECONDS
        self.deadline = self.due + LEAST_PATIENCE
        nanoseconds = int(seconds * NANOSECONDS)
        question = b'{"batch":1,"expires":%d}' % nanoseconds if nanoseconds > 0 else b'{"batch":1,"no_wait":true}'
        self.is_open = session.link.publish(queue.pull_subject, question, self.mailbox.native)
        if not self.is_open:
            session.return_mailbox(self.mailbox)
            session.check_open()

    def read(self, letter: Letter) -> Delivery | None:
        is_message = letter[1].startswith(DELIVERY)
        return Delivery(letter, self.queue.session.new_identity()) if is_message else None

    def conclude(self, letter: Letter) -> Delivery | None:
        self.is_open = False
        self.queue.session.return_mailbox(self.mailbox)
        return self.read(letter)

    def wait(self) -> Steps[Delivery | None]:
        if not self.is_open:
            return None
        try:
            letter = yield from self.mailbox.wait(self.due)
            if letter is UNANSWERED:
                # The server ignores a pull on a stream that has been deleted.
                yield from self.queue.check_not_drained(self.deadline)
                letter = yield from self.mailbox.wait(self.deadline)
        except GeneratorExit:
            raise
        except BaseException:
            yield from withdraw([self])
            raise
        if letter is not UNANSWERED:
            return self.conclude(letter)
        yield from withdraw([self], 0)
        return None


def withdraw(pulls: Sequence[Pull], patience: float = SHIELD_SECONDS) -> Steps[None]:
    """A message may be on its way. It is given back before anything else is asked for, so that it keeps its place."""
    waiting = [pull for pull in pulls if pull.is_open]
    for pull in waiting:
        pull.is_open = False
        pull.mailbox.native.withdraw()
    end = monotonic() + patience
    for pull in waiting:
        delivery = pull.read((yield from pull.mailbox.wait(end, end)))
        if delivery is not None:
            yield from pull.queue.spare(delivery)


class Queue:
    def __init__(self, session: Session, sort: str, name: str) -> None:
        token = escape_name(name)
        self.session = session
        self.name = name
        self.title = f"{sort} {name!r}"
        self.stream = f"SKERRY_{sort.upper()}_{token}"
        self.subject = f"skerry.{sort}.{token}"
        self.pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{self.stream}.{CONSUMER}"
        self.is_channel = sort == "channel"
        self.receipts = Receipts(session, self.stream)
        self.adopt(None, 1)

    def adopt(self, capacity: int | None, replicas: int) -> None:
        self.capacity = capacity
        self.replicas = replicas
        self.ledgers = Ledgers(self.session, replicas)
        self.backlog = Backlog(self) if self.is_channel and replicas > 1 else None

    def open(self, capacity: int | None, replicas: int, deadline: float = NEVER) -> Steps[Answer | None]:
        """Takes on the settings that it has, if it exists. Gives the server's answer if that is an error."""
        settings = {"name": self.stream, "subjects": [self.subject], "retention": "workqueue", "storage": "file",
                    "discard": "new", "max_msgs": capacity or UNLIMITED, "num_replicas": replicas,
                    "duplicate_window": DUPLICATE_SECONDS * NANOSECONDS}
        if self.is_channel and replicas > 1:
            settings |= {"retention": "limits", "max_msgs": UNLIMITED, "description": f"{BOUND}{capacity or UNLIMITED}"}
        answer = yield from find_or_create(self.session, settings, deadline)
        if error_code(answer):
            return answer
        found = answer["config"]
        description = found.get("description", "")
        bound = int(description.removeprefix(BOUND)) if description.startswith(BOUND) else found["max_msgs"]
        self.adopt(None if bound == UNLIMITED else bound, found["num_replicas"])
        yield from self.ledgers.create(deadline)
        answer = yield from self.session.ask(f"CONSUMER.INFO.{self.stream}.{CONSUMER}", None, deadline)
        if error_code(answer) == CONSUMER_NOT_FOUND:
            answer = yield from self.session.ask(*self.consumer_creation(), deadline)
        return answer if error_code(answer) else None

    def consumer_creation(self) -> tuple[str, Answer]:
        settings = {"durable_name": CONSUMER, "ack_policy": "explicit", "deliver_policy": "all",
                    "ack_wait": LEASE_SECONDS * NANOSECONDS, "max_deliver": UNLIMITED, "max_ack_pending": UNLIMITED,
                    "max_waiting": MOST_WAITING_RECEIVERS}
        return f"CONSUMER.DURABLE.CREATE.{self.stream}.{CONSUMER}", {"stream_name": self.stream, "config": settings}

    def is_closed(self, settings: Answer) -> bool:
        return settings["max_msg_size"] == CLOSED_SIZE or self.subject not in settings["subjects"]

    def close(self) -> Steps[None]:
        answer = yield from self.session.ask(f"STREAM.INFO.{self.stream}")
        if not error_code(answer) and not self.is_closed(answer["config"]):
            settings = answer["config"]
            if settings["num_replicas"] > 1:
                settings["subjects"] = [f"{self.subject}.closed"]
            else:
                settings["max_msg_size"] = CLOSED_SIZE
            answer = yield from self.session.ask(f"STREAM.UPDATE.{self.stream}", settings)
        if error_code(answer) not in (0, STREAM_NOT_FOUND):
            raise refusal(f"close {self.title}", answer)

    def delete(self) -> Steps[None]:
        answer = yield from self.session.ask(f"STREAM.DELETE.{self.stream}")
        if error_code(answer) not in (0, STREAM_NOT_FOUND):
            raise refusal(f"delete {self.title}", answer)

    def remove(self, sequences: Iterable[int]) -> None:
        """Does not wait, and so may fail."""
        for sequence in sequences:
            question = b'{"seq":%d,"no_erase":true}' % sequence
            self.session.link.publish(f"$JS.API.STREAM.MSG.DELETE.{self.stream}", question)

    def ask_consumer(self, deadline: float) -> Steps[Answer | None]:
        answer = yield from self.session.ask_once(f"CONSUMER.INFO.{self.stream}.{CONSUMER}", None, deadline)
        if answer is not None and error_code(answer) == CONSUMER_NOT_FOUND:
            # Whoever created the stream has died before the next step, or has yet to take it.
            answer = yield from self.session.ask_once(*self.consumer_creation(), deadline)
        return None if answer is None or not is_reliable(answer) else answer

    def take_census(self, deadline: float) -> Steps[Census | None]:
        """None if the server does not say."""
        stream = yield from self.session.ask_once(f"STREAM.INFO.{self.stream}", None, deadline)
        if stream is not None and error_code(stream) == STREAM_NOT_FOUND:
            return Census(is_closed=True, is_deleted=True)
        if stream is None or not is_reliable(stream):
            return None
        is_closed = self.is_closed(stream["config"])
        state = stream["state"]
        if state["messages"] == 0:
            return Census(is_closed, last=state["last_seq"])
        consumer = yield from self.ask_consumer(deadline)
        if consumer is None:
            return None
        # A replicated stream still holds messages that have been acknowledged.
        leased = consumer["num_ack_pending"]
        undelivered = max(state["last_seq"] - consumer["delivered"]["stream_seq"], 0)
        messages = min(state["messages"], undelivered + leased)
        return Census(is_closed, messages=messages, leased=leased, last=state["last_seq"])

    def closed_error(self, verb: str, is_deleted: bool, addition: str = "") -> Exception:
        reason = "it has been deleted" if is_deleted else "it is closed"
        return csp.ChannelClosed(f"cannot {verb} {self.title}: {reason}{addition}")

    def timeout_error(self, verb: str, addition: str = "") -> Exception:
        if not addition and not self.session.link.is_up:
            addition = f": the connection to {self.session.servers} is down"
        return TimeoutError(f"timed out waiting to {verb} {self.title}{addition}")

    def put(self, body: bytes, deadline: float, version: str = VERSION, identity: str | None = None) -> Steps[int]:
        """Gives its number in the stream. Every attempt has the same identity, so that at most one is stored."""
        if identity is None:
            identity = self.session.new_identity()
        if self.backlog is not None:
            yield from self.wait_for_room(self.backlog, deadline)
        first_doubt = NEVER  # when the first attempt was made whose answer has not come
        delay = SHORTEST_PAUSE
        try:
            while True:
                earlier_doubt, first_doubt = first_doubt, min(first_doubt, monotonic())
                letter = yield from self.session.request(self.subject, body, deadline, version, identity)
                answer = self.receipts.read(letter)
                if answer is not None and "error" not in answer:
                    sequence: int = answer["seq"]
                    if self.backlog is not None:
                        self.backlog.note_stored(sequence)
                    return sequence
                if letter is not UNANSWERED:
                    first_doubt = earlier_doubt
                doubt = "" if first_doubt == NEVER else f"; {UNKNOWN_OUTCOME}"
                yield from self.check_may_put(letter, answer, deadline, doubt)
                now = monotonic()
                if now >= min(deadline, first_doubt + RETRY_WINDOW):
                    raise self.timeout_error("send on", doubt)
                yield from pause(min(delay, deadline - now))
                delay = min(2 * delay, LONGEST_PAUSE)
        except BaseException as error:
            if first_doubt != NEVER and UNKNOWN_OUTCOME not in str(error):
                error.add_note(f"While sending on {self.title}, {UNKNOWN_OUTCOME}.")
            raise

    def wait_for_room(self, backlog: Backlog, deadline: float) -> Steps[None]:
        delay = SHORTEST_PAUSE_AFTER_CENSUS
        while not (yield from backlog.has_room(deadline)):
            left = deadline - monotonic()
            if left <= 0:
                raise self.timeout_error("send on")
            yield from pause(min(delay, left))
            delay = min(2 * delay, LONGEST_PAUSE)

    def check_may_put(self, letter: Letter, answer: Answer | None, deadline: float, doubt: str) -> Steps[None]:
        """Raises if there is no point in trying again."""
        if answer is not None:
            code = error_code(answer)
            if code == MESSAGE_TOO_LARGE:
                raise self.closed_error("send on", False, doubt)
            is_full = code == STORE_FAILED and "maximum messages" in answer["error"].get("description", "")
            if code in OUT_OF_STORAGE or code == STORE_FAILED and not is_full and self.replicas == 1:
                raise refusal(f"store a message on {self.title}", answer)
        elif letter is not UNSENT and (letter is not UNANSWERED or monotonic() < deadline):
            census = yield from self.take_census(deadline)
            if census is not None and census.is_closed:
                raise self.closed_error("send on", census.is_deleted, doubt)

    def check_not_drained(self, deadline: float) -> Steps[Census | None]:
        """A leased message may yet come back, so a closed channel is drained only once those are done."""
        census = yield from self.take_census(deadline)
        if census is not None and census.is_closed and census.messages == 0:
            raise self.closed_error("receive from", census.is_deleted)
        return census

    def poll(self, seconds: float, deadline: float) -> Steps[Delivery | None]:
        """Waits at the server for so long, which may be no time. ChannelClosed if nothing will ever come."""
        if self.backlog is not None:
            yield from self.backlog.trim(deadline)
        pull = Pull(self, seconds)
        delivery = yield from pull.wait()
        if delivery is not None or monotonic() >= pull.deadline:
            return delivery
        census = yield from self.check_not_drained(deadline)
        # The consumer hears of a message a moment after the sender does.
        for _ in range(EXTRA_PULLS if census is not None and census.messages > census.leased else 0):
            if delivery := (yield from Pull(self, SHORTEST_PULL).wait()):
                break
        return delivery

    def fetch(self, deadline: float) -> Steps[Delivery]:
        span = SHORTEST_PULL
        while True:
            began = monotonic()
            delivery = yield from self.poll(min(span, deadline - began), deadline)
            if delivery is not None:
                return delivery
            now = monotonic()
            if now >= deadline:
                raise self.timeout_error("receive from")
            was_refused = now - began < span / 2
            if was_refused:
                yield from pause(min(RETRY_SECONDS, deadline - now))
            span = min(2 * span, LONGEST_PULL)

    def hold(self, delivery: Delivery) -> "_cluster.Repetition":
        """Renews its lease until the result is stopped, or goes with its interpreter."""
        return self.session.link.repeat(delivery.subject, b"+WPI")

    def acknowledge(self, delivery: Delivery) -> Steps[bool]:
        return self.session.tell(delivery.subject, b"+ACK")

    def give_back(self, delivery: Delivery) -> Steps[bool]:
        return self.session.tell(delivery.subject, b"-NAK")

    def spare(self, delivery: Delivery) -> Steps[None]:
        """Gives back a message that nobody has tried."""
        if delivery.is_first:
            yield from self.ledgers.note_spared(delivery.key)
        yield from self.give_back(delivery)

    def count_failures(self, delivery: Delivery, deadline: float) -> Steps[int]:
        if delivery.is_first:
            return 0
        try:
            return (yield from self.ledgers.count_leases(delivery.key, deadline))
        except GeneratorExit:
            raise
        except BaseException:
            yield from self.spare(delivery)
            raise

    def resume(self) -> Delivery | None:
        """A message whose claim was cut short. If that was stored, nobody else can have the message."""
        waiting: list[Delivery] | None = self.session.interrupted.get(self.stream)
        try:
            return waiting.pop(0) if waiting else None
        except IndexError:
            return None  # another task was first

    def take(self, delivery: Delivery, deadline: float) -> Steps[bool]:
        """Removes it for good. False if it has gone to someone else."""
        try:
            while True:
                if monotonic() - delivery.arrival > RETRY_WINDOW:
                    return False
                is_ours = yield from self.ledgers.claim(delivery.key, delivery.claimant, deadline)
                if is_ours is not None:
                    break
                if monotonic() >= deadline:
                    raise self.timeout_error("receive from")
                yield from pause(RETRY_SECONDS)
            yield from self.acknowledge(delivery)
            return is_ours
        except BaseException:
            self.session.interrupted.setdefault(self.stream, []).append(delivery)
            raise

    def receive(self, deadline: float) -> Steps[Delivery]:
        while True:
            delivery = self.resume() or (yield from self.fetch(deadline))
            if (yield from self.take(delivery, deadline)):
                return delivery
