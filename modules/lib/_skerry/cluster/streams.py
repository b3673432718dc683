"""Naming and creating JetStream's streams."""
import re
from time import monotonic

from _skerry.cluster.session import ELECTION_SECONDS, Answer, Session, error_code
from _skerry.cluster.steps import Steps, pause

NO_SUITABLE_PEERS = 10005
STREAM_NAME_IN_USE = 10058
STREAM_NOT_FOUND = 10059
OUT_OF_STORAGE = 10002, 10023, 10047

NANOSECONDS = 10**9
DUPLICATE_SECONDS = 120  # how long the server remembers the identity of a message
RETRY_WINDOW = 100  # and how long we rely on that
JOINING_SECONDS = 0.25
UNLIMITED = -1

FAILED_SUFFIX = ".failed"
LONGEST_NAME = 180  # the server makes a folder of it


def escape_name(name: str) -> str:
    """Any name becomes one token of a subject, and no two become the same."""
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if not name:
        raise ValueError("a name must not be empty")
    stem = name.removesuffix(FAILED_SUFFIX)
    token = re.sub(rb"[^A-Za-z0-9_-]", lambda found: b"~%02X" % found[0][0], stem.encode()).decode()
    if len(token) > LONGEST_NAME:
        raise ValueError(f"the name is too long: it takes {len(token)} characters on the server, of {LONGEST_NAME}")
    return token if stem == name else f"{token}~2Efailed"


def find_or_create(session: Session, settings: Answer, deadline: float) -> Steps[Answer]:
    """The server's account of the stream, which keeps any settings that it had, or its error."""
    name = settings["name"]
    # Servers that have just started may have a leader before they have all joined.
    last_try = min(deadline, monotonic() + min(session.timeout, ELECTION_SECONDS))
    while True:
        answer = yield from session.ask(f"STREAM.INFO.{name}", None, deadline)
        if error_code(answer) != STREAM_NOT_FOUND:
            return answer
        answer = yield from session.ask(f"STREAM.CREATE.{name}", settings, deadline)
        if error_code(answer) == NO_SUITABLE_PEERS and monotonic() < last_try:
            yield from pause(JOINING_SECONDS)
        elif error_code(answer) != STREAM_NAME_IN_USE:
            return answer
