"""What a stream answers to a message that has an identity.

From nats-server 2.10, a leader notes an identity as soon as it proposes the message to the replicas. Until they agree,
it calls a second attempt a duplicate of number 0. That is no receipt: if the leader is deposed, neither attempt is
stored. If it is then elected again, it still has its note, and refuses every attempt for two minutes. No other server
has the note, so we ask it to step down.
"""
from time import monotonic

from _skerry.cluster.session import Answer, Letter, Session, read_answer

STALE_SECONDS = 5.0  # replicas that are going to agree have done so by then


def is_provisional(answer: Answer) -> bool:
    return bool(answer.get("duplicate")) and not answer.get("seq")


class Receipts:
    def __init__(self, session: Session, stream: str) -> None:
        self.session = session
        self.stream = stream
        # The current run of provisional answers, which a gap of STALE_SECONDS ends.
        self.run_began = self.run_ends = 0.0

    def read(self, letter: Letter) -> Answer | None:
        """None if the attempt should be made again."""
        answer = read_answer(letter)
        if answer is None or not is_provisional(answer):
            return answer
        now = monotonic()
        if now > self.run_ends:
            self.run_began = now
        self.run_ends = now + STALE_SECONDS
        if now - self.run_began > STALE_SECONDS:
            self.session.link.publish(f"$JS.API.STREAM.LEADER.STEPDOWN.{self.stream}", b"")
            self.run_began = now
        return None
