"""What runs inside an interpreter of concurrent.interpreters. It imports nothing from the standard library."""
import sys

import _pools
import csp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHORTEST_WAIT = 1e-6


def serve(requests: "csp.Channel[Any]", idle: "csp.Channel[None]") -> None:
    """Runs each request in the main task. Its caller closes `abandoned` to cancel it."""
    while request := _pools.next_job(requests):
        box, abandoned, replies = request
        reply = perform(box, abandoned)
        idle.send(None)
        with replies:
            replies.send(reply)
        # A result that nobody takes must not last until the next request.
        del request, box, replies, reply


def perform(box: "csp.Channel[Any]",
            abandoned: "csp.Channel[None]") -> "tuple[csp.Channel[Any], tuple[str, ...] | None]":
    """Gives a channel that holds the result or the exception, and for an exception what `excinfo` says of it."""
    outcome: csp.Channel[Any] = csp.Channel(1)
    try:
        result = call_unless_abandoned(box, abandoned)
    except BaseException as error:
        return outcome, () if drop_if_abandoned(abandoned) else report(error, outcome)
    if drop_if_abandoned(abandoned):
        return outcome, ()
    try:
        outcome.send(_pools.sharing(result))
    except Exception as refusal:
        outcome.send(refusal)
        return outcome, ()
    return outcome, None


def call_unless_abandoned(box: "csp.Channel[Any]", abandoned: "csp.Channel[None]") -> object:
    finished: csp.Channel[None] = csp.Channel()
    with finished:
        csp.go(watch, abandoned, finished, name="watcher")
        function, args, kwargs = box.recv()
        return _pools.open_snapshot(function)(*args, **kwargs or {})


def watch(abandoned: "csp.Channel[None]", finished: "csp.Channel[None]") -> None:
    csp.select(abandoned, finished)
    _pools.cancel_main_unless_closed(finished)


def drop_if_abandoned(abandoned: "csp.Channel[None]") -> bool:
    """A call may finish without having met the cancel that was meant for it, which must not reach anything else."""
    if not abandoned.closed:
        return False
    try:
        csp.Channel(0).recv(SHORTEST_WAIT)
    except (csp.Cancelled, TimeoutError):
        pass
    return True


def report(error: BaseException, outcome: "csp.Channel[Any]") -> "tuple[str, ...]":
    while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
        error.__traceback__ = error.__traceback__.tb_next
    try:
        outcome.send(_pools.sharing(error))
    except Exception:
        outcome.send(None)
    kind = type(error)
    display = _pools.format_exception(error).rstrip("\n")
    return kind.__name__, kind.__qualname__, kind.__module__, message_of(error), display


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def execute(code: "Any") -> None:
    exec(code, vars(sys.modules["__main__"]))


def bind(names: "dict[str, Any]") -> None:
    vars(sys.modules["__main__"]).update(names)
