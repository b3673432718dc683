"""One interpreter's use of a link: requests, their answers, and JetStream's API, which is requests in JSON.

Any request or answer may be lost. A mailbox serves one request at a time, and is kept for another if that was answered.
"""
import itertools
import json
import os
from collections.abc import Callable
from time import monotonic
from typing import Any

import _cluster
import csp
from _skerry.cluster.steps import NEVER, Steps, T, pause
from _skerry.cluster.values import Reader

Letter = tuple[str, str, str, bytes]  # the status, the reply subject, the version and the body
Answer = dict[str, Any]

# These stand for an answer, and are told by identity.
UNSENT: Letter = "unsent", "", "", b""
UNANSWERED: Letter = "unanswered", "", "", b""

DELIVERY = "$JS.ACK."  # begins the reply subject of a message from a stream
NO_RESPONDERS = "503"
TEMPORARILY_UNAVAILABLE = 10008

SHIELD_SECONDS = 0.5  # how long a cancel may be put off for the sake of an answer
LEAST_PATIENCE = 1.0  # how long the server has to answer, however short the caller's timeout
USUAL_PATIENCE = 2.0  # and before a request is sent again
SLOWEST_BYTES_PER_SECOND = 100_000
RETRY_SECONDS = 0.05
ELECTION_SECONDS = 30  # servers that can be reached may take this long to agree on a leader
ROOM_FOR_HEADERS = 512
MOST_SPARE_MAILBOXES = 64


class Mailbox:
    def __init__(self, session: "Session") -> None:
        self.native = session.link.mailbox(f"_INBOX.{session.new_identity()}")
        self.bell = self.native.bell
        self.stream: str | None = None  # from which it has pulled

    def take(self) -> Letter | None:
        """Passes over a message for an earlier pull, as from a leader that has been replaced. That will come again."""
        while (letter := self.native.take()) is not None:
            if not letter[1].startswith(DELIVERY) or f".{self.stream}." in letter[1]:
                break
        return letter

    def wait(self, deadline: float, shielded_until: float = 0) -> Steps[Letter]:
        while (letter := self.take()) is None:
            now = monotonic()
            if now >= deadline:
                return UNANSWERED
            is_shielded = now < shielded_until
            end = min(deadline, shielded_until) if is_shielded else deadline
            outcome = yield (self.bell,), end - now, is_shielded
            if outcome is not None and outcome[1] is csp.CLOSED:
                return self.take() or UNANSWERED
        return letter


def error_code(answer: Answer) -> int:
    """JetStream's number for the error, or 0."""
    return int(answer["error"].get("err_code", -1)) if "error" in answer else 0


def read_answer(letter: Letter) -> Answer | None:
    """None if it is worth asking again."""
    status, _, _, body = letter
    if status:
        return None
    try:
        answer = json.loads(body.decode())
    except (ValueError, RecursionError):
        return None
    if not isinstance(answer, dict) or error_code(answer) == TEMPORARILY_UNAVAILABLE:
        return None
    return answer


def refusal(action: str, answer: Answer) -> OSError:
    return OSError(f"the server refused to {action}: {answer['error'].get('description')}")


class Session:
    def __init__(self, bell: "csp.Channel[None]", servers: str, timeout: float, reader: Reader) -> None:
        self.link = _cluster.link_of(bell)
        self.servers = servers  # with no passwords
        self.timeout = timeout
        self.reader = reader
        self.lacks_jetstream = False  # by the latest request
        self.prefix = os.urandom(12).hex()
        self.numbers = itertools.count()
        self.spare_mailboxes: list[Mailbox] = []
        self.interrupted: dict[str, list[Any]] = {}  # by stream: see Queue.resume

    def __reduce__(self) -> tuple[object, ...]:
        """Another interpreter shares the link. The bell stands for it, and no pickle can hold a bell."""
        return Session, (self.link.bell, self.servers, self.timeout, self.reader)

    def new_identity(self) -> str:
        return f"{self.prefix}.{next(self.numbers)}"

    def largest_body(self) -> int:
        return self.link.largest_payload - ROOM_FOR_HEADERS

    def check_open(self) -> None:
        if self.link.is_closed:
            raise ConnectionError(f"the connection to {self.servers} is closed{self.complaint()}")

    def complaint(self) -> str:
        return f" (last error: {self.link.complaint})" if self.link.complaint else ""

    def borrow_mailbox(self) -> Mailbox:
        try:
            return self.spare_mailboxes.pop()
        except IndexError:
            return Mailbox(self)

    def return_mailbox(self, mailbox: Mailbox) -> None:
        mailbox.stream = None
        if len(self.spare_mailboxes) < MOST_SPARE_MAILBOXES:
            self.spare_mailboxes.append(mailbox)

    def request(self, subject: str, body: bytes, deadline: float = NEVER, version: str = "", identity: str = "",
                is_shielded: bool = True) -> Steps[Letter]:
        """One attempt."""
        mailbox = self.borrow_mailbox()
        if not self.link.publish(subject, body, mailbox.native, version, identity):
            self.return_mailbox(mailbox)
            self.check_open()
            return UNSENT
        now = monotonic()
        longest = USUAL_PATIENCE + len(body) / SLOWEST_BYTES_PER_SECOND
        patience = max(LEAST_PATIENCE, min(longest, deadline - now))
        letter = yield from mailbox.wait(now + patience, now + SHIELD_SECONDS if is_shielded else 0)
        if letter is not UNANSWERED and letter[0] != NO_RESPONDERS:
            self.return_mailbox(mailbox)
        return letter

    def tell(self, subject: str, body: bytes) -> Steps[bool]:
        """For tidying up: it waits only a moment for the answer, and nothing but Ctrl-C makes it raise."""
        mailbox = self.borrow_mailbox()
        if not self.link.publish(subject, body, mailbox.native):
            self.return_mailbox(mailbox)
            return False
        end = monotonic() + SHIELD_SECONDS
        status, *_ = yield from mailbox.wait(end, end)
        if not status:
            self.return_mailbox(mailbox)
        return not status

    def ask_once(self, path: str, question: object = None, deadline: float = NEVER) -> Steps[Answer | None]:
        body = b"" if question is None else json.dumps(question).encode()
        letter = yield from self.request(f"$JS.API.{path}", body, deadline, is_shielded=False)
        self.lacks_jetstream = letter[0] == NO_RESPONDERS
        return read_answer(letter)

    def ask(self, path: str, question: object = None, deadline: float = NEVER) -> Steps[Answer]:
        return self.persist(lambda end: self.ask_once(path, question, end), deadline)

    def persist(self, attempt: Callable[[float], Steps[T | None]], deadline: float = NEVER) -> Steps[T]:
        """Until `attempt(deadline)` gives something. ConnectionError if that takes too long."""
        last_up = monotonic()
        deadline = min(deadline, last_up + max(self.timeout, ELECTION_SECONDS))
        while (found := (yield from attempt(deadline))) is None:
            now = monotonic()
            if self.link.is_up and not self.lacks_jetstream:
                last_up = now
            if now >= min(deadline, last_up + self.timeout):
                reason = ": start the server with --jetstream" if self.lacks_jetstream else self.complaint()
                raise ConnectionError(f"JetStream does not answer at {self.servers}{reason}")
            yield from pause(RETRY_SECONDS)
        return found
