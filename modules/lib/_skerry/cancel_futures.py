"""Makes the futures of `concurrent.futures` lose nothing to a task's cancel."""
import _thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_native: "Any" = _thread


def adapt(base: "Any") -> None:
    if base._create_and_install_waiters.__module__ == __name__:
        return
    run_every_callback(base)
    remove_cancelled_waiters(base)


def run_every_callback(base: "Any") -> None:
    """A cancel would land on entry to a callback, which is the program's code, and none of them would ever run."""
    invoke = base.Future._invoke_callbacks

    def _invoke_callbacks(self: "Any") -> None:
        if self._done_callbacks:
            _native._call_uncancelled(invoke, self)

    base.Future._invoke_callbacks = _invoke_callbacks


def remove_cancelled_waiters(base: "Any") -> None:
    """`wait` takes its waiter off the futures only if it returns. `as_completed` always does."""
    install = base._create_and_install_waiters

    class Event(base.threading.Event):  # type: ignore[misc]
        def __init__(self, waiter: "Any", futures: "Any") -> None:
            super().__init__()
            self.installed = (waiter, futures)

        def wait(self, timeout: "float | None" = None) -> "Any":
            waiter, futures = self.installed
            del self.installed  # it is waited for once, and would keep a cycle alive
            try:
                return super().wait(timeout)
            except BaseException:
                for future in futures:
                    with future._condition:
                        future._waiters.remove(waiter)
                raise

    def _create_and_install_waiters(futures: "Any", return_when: str) -> "Any":
        waiter = install(futures, return_when)
        if return_when != base._AS_COMPLETED:
            waiter.event = Event(waiter, futures)  # the caller holds every future's lock, so none has set the old one
        return waiter

    base._create_and_install_waiters = _create_and_install_waiters
