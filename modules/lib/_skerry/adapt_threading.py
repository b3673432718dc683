"""Teaches `threading` about tasks, about cancels, and about running out of memory.

Left alone, it takes whichever task first imports it for the main thread, never forgets the dummy thread that stands
for a task, makes a daemon of every thread that a task starts, and waits for ever on a thread that fails as it starts.
A cancel would swallow a notification, or make a running thread seem to have ended.
"""
import _thread
import sys

from _skerry import conditions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _thread


def adapt(threading: "Any") -> None:
    find_main_thread(threading)
    show_tasks_as_threads(threading)
    find_native_ids_late(threading)
    offer_task_failures(threading)
    notice_failed_starts(threading)
    join_without_taking(threading)
    mend_conditions(threading.Condition)


def find_main_thread(threading: "Any") -> None:
    main = threading._main_thread
    if main.ident != _native._main_ident():
        del threading._active[main.ident]
        main._ident = _native._main_ident()
        threading._active[main.ident] = main
        # The importer would release its own lock as it ends, and the main thread would seem to have stopped.
        threading._shutdown_locks.discard(main._tstate_lock)
        main._tstate_lock = _thread.allocate_lock()
        main._tstate_lock.acquire()


def show_tasks_as_threads(threading: "Any") -> None:
    active = threading._active
    until_end = threading.local()
    initialize = threading._DummyThread.__init__

    class Departure:
        def __init__(self, ident: int) -> None:
            self.ident = ident

        def __del__(self) -> None:
            active.pop(self.ident, None)

    def initialize_dummy(self: "Any") -> None:
        initialize(self)
        if _native._is_task():
            self._name = _native._task_name() or self._name
            self._daemonic = False
            until_end.departure = Departure(self.ident)

    threading._DummyThread.__init__ = initialize_dummy


def find_native_ids_late(threading: "Any") -> None:
    """A spawned interpreter has no OS thread of its own until it asks for one's id."""
    def native_id(self: "Any") -> "int | None":
        if self._native_id is None and self._ident is not None:
            self._native_id = _native._pinned_native_id() or None
        found: int | None = self._native_id
        return found

    threading.Thread.native_id = property(native_id, doc=threading.Thread.native_id.__doc__)


def offer_task_failures(threading: "Any") -> None:
    def offer(name: str, ident: int, error: BaseException) -> bool:
        """Called for a task that has failed, and that nobody can join any more. False leaves the printing to `csp`."""
        hook = threading.excepthook
        if hook is None or hook is threading.__excepthook__:
            return False
        ended = threading.Thread(name=name, daemon=False)
        ended._ident = ident
        ended._is_stopped = True
        ended._started.set()
        try:
            hook(threading.ExceptHookArgs([type(error), error, error.__traceback__, ended]))
        except Exception as failure:
            print("Exception in threading.excepthook:", file=sys.stderr, flush=True)
            sys.excepthook(type(failure), failure, failure.__traceback__)
        return True

    threading._offer_task_failure = offer


def notice_failed_starts(threading: "Any") -> None:
    def start_new_thread(function: "Any", *arguments: "Any") -> "Any":
        if getattr(function, "__func__", None) is not threading.Thread._bootstrap:
            return _native.start_new_thread(function, *arguments)
        thread = function.__self__
        started = thread._started
        news = _thread.allocate_lock()  # released by the event, or else by the end of the thread
        news.acquire()

        def wait_once() -> None:
            del started.wait
            _native._call_uncancelled(news.acquire)  # the thread runs in any case, so its starter must learn of it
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


def join_without_taking(threading: "Any") -> None:
    """After an exception the library releases the thread's lock, in case the joiner had taken it. Here none does."""
    def _wait_for_tstate_lock(self: "Any", block: bool = True, timeout: float = -1) -> None:
        lock = self._tstate_lock
        if lock is not None and _native._pass_through(lock, block, timeout):
            self._stop()

    threading.Thread._wait_for_tstate_lock = _wait_for_tstate_lock


def mend_conditions(condition: "Any") -> None:
    for name, value in conditions.DEFAULTS.items():
        setattr(condition, name, value)
    for method in conditions.METHODS:
        original = getattr(condition, method.__name__)
        # As functools.update_wrapper does, which is slow to import.
        for name in "__module__", "__qualname__", "__doc__":
            setattr(method, name, getattr(original, name))
        vars(method)["__wrapped__"] = original
        setattr(condition, method.__name__, method)
