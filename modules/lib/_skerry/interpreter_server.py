"""What runs inside an interpreter of concurrent.interpreters. It imports nothing from the standard library."""
import sys

import _pools
import csp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve(requests: "csp.Channel[Any]", idle: "csp.Channel[None]") -> None:
    """Each request runs as a task, so that it can be cancelled when its caller closes `abandoned`."""
    while request := _pools.next_job(requests):
        box, abandoned, replies = request
        task = csp.go(perform, box, name="call")
        if csp.select(task, abandoned)[0]:
            task.cancel()
            csp.select(task)
        idle.send(None)
        with replies:
            if not abandoned.closed:
                replies.send(task.join())


def perform(box: "csp.Channel[Any]") -> "tuple[csp.Channel[Any], tuple[str, ...] | None]":
    """Gives a channel that holds the result or the exception, and for an exception what `excinfo` says of it."""
    outcome: csp.Channel[Any] = csp.Channel(1)
    try:
        function, args, kwargs = box.recv()
        result = function(*args, **kwargs)
    except BaseException as error:
        while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
            error.__traceback__ = error.__traceback__.tb_next
        try:
            outcome.send(error)
        except Exception:
            outcome.send(None)
        kind = type(error)
        return outcome, (kind.__name__, kind.__qualname__, kind.__module__, message_of(error),
                         _pools.format_exception(error).rstrip("\n"))
    try:
        outcome.send(result)
    except Exception as refusal:
        outcome.send(refusal)
        return outcome, ()
    return outcome, None


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def execute(code: "Any") -> None:
    exec(code, vars(sys.modules["__main__"]))


def bind(names: "dict[str, Any]") -> None:
    vars(sys.modules["__main__"]).update(names)
