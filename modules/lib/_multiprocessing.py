"""What `multiprocessing.pool.ThreadPool` needs. With no fork, these locks serve only one interpreter's threads."""
import threading

RECURSIVE = 0


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind, self.maxvalue, self.name, self.handle = kind, maxvalue, None, id(self)
        self._changed, self._value, self._held, self._owner = threading.Condition(), value, 0, 0

    @staticmethod
    def _rebuild(*state: object) -> "SemLock":
        raise NotImplementedError("Skerry cannot share a lock with another process; use csp")

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == RECURSIVE and self._is_mine()):
                if not self._changed.wait_for(lambda: self._value > 0, timeout if block else 0):
                    return False
                self._value, self._owner = self._value - 1, threading.get_ident()
            self._held += 1
            return True

    def release(self) -> None:
        with self._changed:
            if self.kind == RECURSIVE and not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self._value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self._held -= 1
            if self.kind != RECURSIVE or self._held == 0:
                self._value += 1
                self._changed.notify()

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _count(self) -> int:
        return self._held

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return self._value == 0


def sem_unlink(name: str) -> None:
    raise FileNotFoundError(f"no semaphore has a name: {name}")
