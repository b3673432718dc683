"""Teaches `threading` about tasks, and about running out of memory.

Left alone, it takes whichever task first imports it for the main thread, never forgets the dummy thread that stands
for a task, makes a daemon of every thread that a task starts, and waits for ever on a thread that fails as it starts.
"""
import _thread
from typing import Any

_native: Any = _thread


def adapt(threading: Any) -> None:
    find_main_thread(threading)
    forget_ended_tasks(threading)
    notice_failed_starts(threading)


def find_main_thread(threading: Any) -> None:
    main = threading._main_thread
    if main.ident != _native._main_ident():
        del threading._active[main.ident]
        main._ident = _native._main_ident()
        threading._active[main.ident] = main
        # The importer would release its own lock as it ends, and the main thread would seem to have stopped.
        threading._shutdown_locks.discard(main._tstate_lock)
        main._tstate_lock = _thread.allocate_lock()
        main._tstate_lock.acquire()


def forget_ended_tasks(threading: Any) -> None:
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


def notice_failed_starts(threading: Any) -> None:
    def start_new_thread(function: Any, *arguments: Any) -> Any:
        if getattr(function, "__func__", None) is not threading.Thread._bootstrap:
            return _native.start_new_thread(function, *arguments)
        thread = function.__self__
        started = thread._started
        news = _thread.allocate_lock()  # released by the event, or else by the end of the thread
        news.acquire()

        def wait_once() -> None:
            del started.wait
            news.acquire()
            if not started.is_set():
                threading._limbo.pop(thread, None)
                raise RuntimeError("can't start new thread")

        started._cond._waiters.append(news)
        started.wait = wait_once
        try:
            return _native._start_with_notice(function, news)
        except BaseException:
            del started.wait
            raise

    threading._start_new_thread = start_new_thread
