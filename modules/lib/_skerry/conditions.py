"""Methods for `threading.Condition`, on which Semaphore, Event, Barrier, Queue and Future are built.

The waiters are still a deque of held locks, from which the library's `notify` releases the first. Three things differ:

- A waiter that was notified and leaves by an exception, such as a cancel, passes the notification on.
- A waiter gives up in constant time, wherever it stands in the queue.
- A waiter that is notified, and finds that a running task has taken what it was woken for, does not lose for ever.
"""
import _thread
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _thread
allocate_lock = _thread.allocate_lock

SHORT_QUEUE = 16
# In seconds. Giving way costs a switch of threads, so it is rationed. It is also bounded, since the favoured waiter may
# be held up by the very task that gives way, as in a signal handler.
PAUSE_BETWEEN_FAVOURS = 0.001
LONGEST_GIVING_WAY = 0.05

# The first values of the attributes that these methods add. The condition's lock guards them.
DEFAULTS = {
    "_broadcasts": 0,
    "_notified_at": None,  # `_broadcasts` as it was, while the holder of the lock has a notification of its own
    "_withdrawn": 0,  # at least the number of waiters in the queue that have given up
    "_favoured": None,  # a waiter that was passed over, and a lock that is held until it has had its turn
    "_next_favour": 0.0,
}


def __enter__(self: "Any") -> "Any":
    if self._favoured is not None:
        give_way(self)
    return self._lock.__enter__()


def __exit__(self: "Any", *args: "Any") -> "Any":
    if self._notified_at is not None:
        # The cancel may have landed between the wait and what the notification was about.
        if args and args[0] is _native._Cancelled and self._is_owned():
            pass_on(self, self._notified_at)
        self._notified_at = None
    return self._lock.__exit__(*args)


def wait(self: "Any", timeout: "float | None" = None) -> bool:
    if not self._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    waiter = allocate_lock()
    waiter.acquire()
    turn = ask_favour(self, waiter) if self._notified_at is not None else None
    broadcasts = self._broadcasts
    self._waiters.append(waiter)
    lock_state = self._release_save()
    is_notified = False
    try:
        try:
            is_notified = waiter.acquire() if timeout is None else waiter.acquire(True, max(timeout, 0))
        finally:
            self._acquire_restore(lock_state)
            if turn is not None:
                self._favoured = None
                turn.release()
            # A notification may have come after the wait ended, and before the lock was back.
            is_notified = is_notified or not waiter.locked()
            if not is_notified:
                withdraw(self, waiter)
        if is_notified and broadcasts == self._broadcasts:
            _native._answer_cancel()
            self._notified_at = broadcasts
    except BaseException:
        if is_notified:
            pass_on(self, broadcasts)
        raise
    return is_notified


def notify_all(self: "Any") -> None:
    self.notify(len(self._waiters))
    self._broadcasts += 1


METHODS = (__enter__, __exit__, wait, notify_all)


def pass_on(condition: "Any", broadcasts: int) -> None:
    """After a `notify_all`, whoever waits has come later, and must not be woken: an Event would take that for `set`."""
    if broadcasts == condition._broadcasts:
        condition.notify()


def withdraw(condition: "Any", waiter: _thread.LockType) -> None:
    waiters = condition._waiters
    waiter.release()  # so that `notify` skips it
    condition._withdrawn += 1
    if len(waiters) <= SHORT_QUEUE or 2 * condition._withdrawn > len(waiters):
        remaining = [each for each in waiters if each.locked()]
        waiters.clear()
        waiters.extend(remaining)
        condition._withdrawn = 0


def ask_favour(condition: "Any", waiter: _thread.LockType) -> "_thread.LockType | None":
    """For a task that waits again straight after a notification. Gives the lock to release once it has had its turn."""
    condition._notified_at = None
    time = monotonic()
    if condition._favoured is not None or time < condition._next_favour:
        return None
    turn = allocate_lock()
    turn.acquire()
    condition._favoured = (waiter, turn)
    condition._next_favour = time + PAUSE_BETWEEN_FAVOURS
    return turn


def give_way(condition: "Any") -> None:
    """Lets the favoured waiter have the lock first, if it has been notified. This runs without that lock."""
    favoured = condition._favoured
    if favoured is None:
        return
    waiter, turn = favoured
    if waiter.locked() or condition._is_owned():
        return
    if not _native._pass_through(turn, True, LONGEST_GIVING_WAY):
        condition._favoured = None
