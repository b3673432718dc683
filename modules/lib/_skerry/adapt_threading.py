"""Teaches `threading` about tasks.

Left alone, it takes whichever task first imports it for the main thread, never forgets the dummy thread that stands
for a task, and makes a daemon of every thread that a task starts.
"""
import _thread
from typing import Any

_native: Any = _thread


def adapt(threading: Any) -> None:
    main = threading._main_thread
    if main.ident != _native._main_ident():
        del threading._active[main.ident]
        main._ident = _native._main_ident()
        threading._active[main.ident] = main
        # The importer would release its own lock as it ends, and the main thread would seem to have stopped.
        threading._shutdown_locks.discard(main._tstate_lock)
        main._tstate_lock = _thread.allocate_lock()
        main._tstate_lock.acquire()

    active = threading._active
    until_end = threading.local()
    initialize = threading._DummyThread.__init__

    class Departure:
        def __init__(self, ident: int) -> None:
            self.ident = ident

        def __del__(self) -> None:
            active.pop(self.ident, None)

    def initialize_dummy(self: Any) -> None:
        initialize(self)
        if _native._is_task():
            self._daemonic = False
            until_end.departure = Departure(self.ident)

    threading._DummyThread.__init__ = initialize_dummy
