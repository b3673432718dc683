"""Python 3.14's interface to multiple interpreters, as a layer over `csp`."""
import atexit
import operator
import queue
import threading
import time
from types import CodeType, FunctionType, SimpleNamespace
from weakref import WeakValueDictionary

import _pools
import _served_calls
import csp
from csp import NotShareableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__all__ = ["ExecutionFailed", "Interpreter", "InterpreterError", "InterpreterNotFoundError", "NotShareableError",
           "Queue", "QueueEmpty", "QueueFull", "create", "create_queue", "get_current", "get_main", "is_shareable",
           "list_all"]


class InterpreterError(Exception):
    """An operation on an interpreter failed."""


class InterpreterNotFoundError(InterpreterError):
    """The interpreter has been closed, or never was."""


class ExecutionFailed(InterpreterError):
    """Code in another interpreter raised an exception, which `excinfo` describes."""

    def __init__(self, excinfo: SimpleNamespace) -> None:
        super().__init__(excinfo.formatted)
        self.excinfo = excinfo

    def __str__(self) -> str:
        return f"{self.args[0]}\n\nUncaught in the interpreter:\n\n{self.excinfo.errdisplay}"


class QueueError(RuntimeError):
    """An operation on a queue failed."""


class QueueNotFoundError(QueueError):
    """No queue has that id."""


class QueueEmpty(QueueError, queue.Empty):
    """There was nothing to get in time."""


class QueueFull(QueueError, queue.Full):
    """There was no room in time."""


_known: "WeakValueDictionary[tuple[type, int], Any]" = WeakValueDictionary()
_known_lock = threading.RLock()


def _only(kind: "Any", number: int, *ends: "csp.Channel[Any] | None") -> "Any":
    """Each interpreter has one object for each queue and interpreter."""
    with _known_lock:
        found: Any = _known.get((kind, number))
        if found is None:
            found = _known[kind, number] = object.__new__(kind)
            found._id, found._ends = number, ends
        return found


class _Shared:
    """What every interpreter of the process knows by the same id."""

    _id: int
    _ends: "tuple[Any, ...]"

    def __reduce__(self) -> "tuple[Any, ...]":
        """A pickle holds only the id, so it is good for as long as something else keeps the subject."""
        return type(self), (self._id,)

    def _reduce_for_crossing(self) -> "tuple[Any, ...]":
        return _only, (type(self), self._id, *self._ends)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._id})"

    @property
    def id(self) -> int:
        return self._id


def _checked_id(number: object) -> int:
    if not isinstance(number, int):
        raise TypeError(f"an id must be an int, not {number!r}")
    if number < 0:
        raise ValueError(f"an id cannot be negative, as {number} is")
    return int(number)


class Queue(_Shared):
    """A queue between interpreters."""

    _ends: "tuple[csp.Channel[Any]]"

    def __new__(cls, id: int, /) -> "Any":
        id = _checked_id(id)
        channel = _pools.look_up(f"queue {id}")
        if channel is None:
            raise QueueNotFoundError(f"queue {id} not found")
        return _only(cls, id, channel)

    @property
    def maxsize(self) -> int:
        return self._ends[0].capacity or 0

    def qsize(self) -> int:
        return len(self._ends[0])

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        return self.qsize() == self._ends[0].capacity

    def put(self, obj: object, block: bool = True, timeout: "float | None" = None, *,
            unbounditems: object = None) -> None:
        """Items outlive their sender, so `unbounditems` has nothing to decide."""
        try:
            return self._ends[0].send(_pools.sharing(obj), timeout if block else 0)
        except TimeoutError:
            pass
        raise QueueFull(f"queue {self._id} is full")

    def put_nowait(self, obj: object, *, unbounditems: object = None) -> None:
        self.put(obj, False)

    def get(self, block: bool = True, timeout: "float | None" = None) -> "Any":
        try:
            return self._ends[0].recv(timeout if block else 0)
        except TimeoutError:
            pass
        raise QueueEmpty(f"queue {self._id} is empty")

    def get_nowait(self) -> "Any":
        return self.get(False)


def create_queue(maxsize: int = 0, *, unbounditems: object = None) -> Queue:
    maxsize = operator.index(maxsize)
    number = _pools.next_number()
    channel: csp.Channel[Any] = csp.Channel(maxsize if maxsize > 0 else None, name=f"queue {number}")
    made: Queue = _only(Queue, number, _pools.publish(f"queue {number}", channel))
    return made


# An interpreter's channels: its requests, a token that is there while it is idle, and one that closes as it ends.
_ENDS = "requests", "idle", "ended"
_TAKES_REST_OR_KEYWORDS = 0x04 | 0x08


class Interpreter(_Shared):
    """An interpreter of this process. One from `create` ends when it is closed, or when nothing refers to it."""

    def __new__(cls, id: int, /) -> "Any":
        id = _checked_id(id)
        ends: list[Any] = [_pools.look_up(f"{end} {id}") for end in _ENDS]
        if None not in ends and not ends[0].closed:
            return _only(cls, id, *ends)
        if id not in (0, _pools.current_id()):
            raise InterpreterNotFoundError(f"unrecognized interpreter ID {id}")
        return _only(cls, id)

    @property
    def whence(self) -> str:
        return "_interpreters module" if self._ends else "runtime init" if self._id == 0 else "unknown"

    def _require_open(self) -> None:
        if self._ends and (self._ends[0].closed or self._ends[2].closed):
            raise InterpreterNotFoundError(f"unrecognized interpreter ID {self._id}")

    def is_running(self) -> bool:
        self._require_open()
        return not self._ends or len(self._ends[1]) == 0

    def _require_created(self, purpose: str) -> None:
        if not self._ends:
            raise InterpreterError(f"cannot {purpose} unrecognized interpreter {self._id}")
        self._require_open()

    def close(self) -> None:
        if self._ends and self._id == _pools.current_id():
            raise InterpreterError("cannot destroy the current interpreter")
        self._require_created("destroy")
        requests, idle, ended = self._ends
        if not _served_calls.close_if_idle(requests, idle):
            self._require_open()
            raise InterpreterError("interpreter running")
        csp.select(ended)

    def _run(self, function: "Callable[..., Any]", args: "tuple[Any, ...]", kwargs: "dict[str, Any]",
             keeps_type: bool = False) -> "Any":
        self._require_created("run code in")
        requests, idle, ended = self._ends
        reply = _served_calls.call_in(requests, idle, ended, (function, args, kwargs), keeps_type)
        if reply is False:
            self._require_open()
            raise InterpreterError("interpreter already running")
        if reply is None:
            raise InterpreterError(f"interpreter {self._id} ended while it was running")
        outcome, failure = reply
        if failure is None:
            return outcome
        if not failure:
            raise outcome
        if outcome is None:
            raise _failure(*failure)
        raise outcome from _failure(*failure)

    def prepare_main(self, ns: "dict[str, Any] | None" = None, /, **kwargs: object) -> None:
        names = dict(ns or {}, **kwargs)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("the names for __main__ must be strings")
        self._run(_served_calls.bind, (names,), {})

    def exec(self, code: "str | bytes | CodeType | FunctionType", /) -> None:
        """Runs source, a code object or a function's body in the interpreter's `__main__`."""
        script = code.__code__ if isinstance(code, FunctionType) else code
        if isinstance(script, (str, bytes)):
            script = compile(script, "<script>", "exec", dont_inherit=True)
        if not isinstance(script, CodeType):
            raise TypeError(f"unsupported script {code!r}")
        if script.co_argcount or script.co_kwonlyargcount or script.co_flags & _TAKES_REST_OR_KEYWORDS:
            raise ValueError("code with args not supported")
        if script.co_freevars:
            raise ValueError("closures not supported; use call()")
        self._run(_served_calls.execute, (script,), {})

    def call(self, fn: "Any", /, *args: object, **kwargs: object) -> "Any":
        if not callable(fn):
            raise TypeError(f"expected a callable, got {fn!r}")
        return self._run(fn, args, kwargs)

    def call_in_thread(self, fn: "Any", /, *args: object, **kwargs: object) -> threading.Thread:
        thread = threading.Thread(target=self.call, args=(fn, *args), kwargs=kwargs)
        thread.start()
        return thread


def _failure(name: str, qualified_name: str, module: str, message: str, display: str) -> ExecutionFailed:
    shown = qualified_name if module in ("builtins", "__main__") else f"{module}.{qualified_name}"
    return ExecutionFailed(SimpleNamespace(
        type=SimpleNamespace(__name__=name, __qualname__=qualified_name, __module__=module), msg=message,
        formatted=f"{shown}: {message}", errdisplay=display))


class _Created:
    """The interpreters that this one has created, which end with it. Holding them here does not keep them open."""

    SECONDS_TO_UNWIND = 1.0

    def __init__(self) -> None:
        self.members: "dict[csp.Handle[None], tuple[csp.Channel[Any], csp.Channel[None]]]" = {}
        self.prune_at = 0

    def add(self, handle: "csp.Handle[None]", requests: "csp.Channel[Any]", idle: "csp.Channel[None]") -> None:
        self.members[handle] = requests, idle
        _pools.set_apart(handle)
        if len(self.members) < self.prune_at:
            return
        for member in list(self.members):
            if member.done():
                self.members.pop(member, None)
        self.prune_at = 2 * len(self.members)

    def end_all(self) -> None:
        """An idle one ends as a program does, after its threads.

        A busy one is unwinding a cancelled call, or serves a daemon thread. It is killed with the daemons, so that
        they do not see it fail.
        """
        busy = []
        resting = []
        for handle, (requests, idle) in self.members.copy().items():
            requests.close()
            if len(idle) > 0:
                resting.append(handle)
            else:
                busy.append(handle)
        self.wait_for(busy, self.SECONDS_TO_UNWIND)
        for handle in resting:
            csp.select(handle)

    @staticmethod
    def wait_for(handles: "list[csp.Handle[None]]", seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for handle in handles:
            try:
                csp.select(handle, timeout=max(deadline - time.monotonic(), 0))
            except TimeoutError:
                return


_created = _Created()
# Registered now, so that it runs after the program's own functions, which may still use an interpreter.
atexit.register(_created.end_all)


def create() -> Interpreter:
    requests: csp.Channel[Any] = csp.Channel(1)
    idle: csp.Channel[None] = csp.Channel(1)
    idle.send(None)
    handle = csp.spawn(_served_calls.serve, requests, idle, name="server")
    _created.add(handle, requests, idle)
    number = _pools.id_of(handle)
    ends = [_pools.publish(f"{end} {number}", channel, closes=end == "requests")
            for end, channel in zip(_ENDS, [requests, idle, _pools.completion(handle)])]
    made: Interpreter = _only(Interpreter, number, *ends)
    return made


def list_all() -> list[Interpreter]:
    numbers = {int(name.split()[1]) for name in _pools.published() if name.startswith("requests ")}
    found = []
    for number in sorted(numbers | {0, _pools.current_id()}):
        try:
            found.append(Interpreter(number))
        except InterpreterNotFoundError:
            pass
    return found


def get_current() -> Interpreter:
    return Interpreter(_pools.current_id())


def get_main() -> Interpreter:
    return Interpreter(0)


def is_shareable(obj: object) -> bool:
    """Python 3.14's answer, which goes by the type. Skerry accepts much more than this admits to."""
    return obj is None or type(obj) in (bool, int, float, str, bytes, tuple, memoryview, Queue)
