"""Two streams that record what JetStream does not. All queues with the same number of replicas share them.

A server that crashes may forget an acknowledgement that it has confirmed, and deliver the message again. So a receiver
first *claims* a message, with an entry whose identity is the message's. The server stores only one of those.

The server counts deliveries, but a select that is lost also makes one, and is no failure. So each lease after the first
delivery is noted. The first is taken to have been a lease unless it is noted as *spared*, so a message that succeeds at
once costs no entry.
"""
import base64

from _skerry.cluster.receipts import Receipts
from _skerry.cluster.session import UNSENT, Answer, Session, error_code, refusal
from _skerry.cluster.steps import Steps
from _skerry.cluster.streams import DUPLICATE_SECONDS, NANOSECONDS, OUT_OF_STORAGE, STREAM_NOT_FOUND, find_or_create

NO_MESSAGE_FOUND = 10037
LEASES_KEPT_SECONDS = 7 * 24 * 3600
MOST_LEASES_KEPT = 100_000
CREATION_SECONDS = 5


class Ledgers:
    def __init__(self, session: Session, replicas: int) -> None:
        self.session = session
        self.replicas = replicas
        self.claims = f"SKERRY_CLAIMS_{replicas}"
        self.leases = f"SKERRY_LEASES_{replicas}"
        self.claim_subject = f"skerry.claims.{replicas}"
        self.lease_prefix = f"skerry.leases.{replicas}"
        self.receipts = Receipts(session, self.claims)

    def create(self, deadline: float) -> Steps[None]:
        window = DUPLICATE_SECONDS * NANOSECONDS
        claims: Answer = {"name": self.claims, "subjects": [self.claim_subject], "max_age": window,
                          "duplicate_window": window}
        leases: Answer = {"name": self.leases, "subjects": [f"{self.lease_prefix}.>"], "max_msgs": MOST_LEASES_KEPT,
                          "max_age": LEASES_KEPT_SECONDS * NANOSECONDS}
        for settings in claims, leases:
            settings |= {"storage": "file", "num_replicas": self.replicas}
            answer = yield from find_or_create(self.session, settings, deadline)
            if error_code(answer):
                raise refusal(f"create the stream {settings['name']}", answer)

    def restore(self, deadline: float) -> Steps[None]:
        """In case someone has removed them."""
        answer = yield from self.session.ask_once(f"STREAM.INFO.{self.claims}", None, deadline)
        if answer is not None and error_code(answer) == STREAM_NOT_FOUND:
            yield from self.create(deadline + CREATION_SECONDS)

    def claim(self, key: str, claimant: bytes, deadline: float) -> Steps[bool | None]:
        """Whether the message is this claimant's. None if there was no answer, and then it may be tried again."""
        letter = yield from self.session.request(self.claim_subject, claimant, deadline, identity=key)
        answer = self.receipts.read(letter)
        if answer is None:
            if letter is not UNSENT:
                yield from self.restore(deadline)
            return None
        if error_code(answer):
            # Replicas also refuse while they change leader.
            if self.replicas == 1 or error_code(answer) in OUT_OF_STORAGE:
                raise refusal("record a receive", answer)
            return None
        if not answer.get("duplicate"):
            return True
        first = yield from self.session.ask_once(f"STREAM.MSG.GET.{self.claims}", {"seq": answer["seq"]}, deadline)
        if first is None or error_code(first):
            return False if first is not None and error_code(first) == NO_MESSAGE_FOUND else None
        return base64.b64decode(first["message"].get("data", "")) == claimant

    def note_spared(self, key: str) -> Steps[bool]:
        return self.session.tell(f"{self.lease_prefix}.{key}.spared", b"")

    def note_lease(self, key: str) -> Steps[bool]:
        return self.session.tell(f"{self.lease_prefix}.{key}.leased", b"")

    def count_leases(self, key: str, deadline: float) -> Steps[int]:
        """Of a message that has been delivered before. With no answer it gets the benefit of the doubt."""
        prefix = f"{self.lease_prefix}.{key}"
        question = {"subjects_filter": f"{prefix}.*"}
        answer = yield from self.session.ask_once(f"STREAM.INFO.{self.leases}", question, deadline)
        if answer is None or error_code(answer):
            return 0
        counts: dict[str, int] = answer["state"].get("subjects") or {}
        first = 0 if f"{prefix}.spared" in counts else 1
        return first + counts.get(f"{prefix}.leased", 0)
