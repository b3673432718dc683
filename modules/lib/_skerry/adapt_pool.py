"""Keeps a `ThreadPool` from starting a process, as the named semaphores of `spawn` would for their tracker."""
import multiprocessing.context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adapt(pool: "Any") -> None:
    def __init__(self: "Any", processes: "int | None" = None, initializer: "Any" = None, initargs: "Any" = ()) -> None:
        # The semaphores of this context have no names, and a pool of threads asks it for nothing else.
        pool.Pool.__init__(self, processes, initializer, initargs, context=multiprocessing.context.ForkContext())

    pool.ThreadPool.__init__ = __init__
